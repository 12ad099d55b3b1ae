"""How amounts scatter about their mean: Poisson, Tweedie, gamma and the negative binomial."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import betaln, log_wright_bessel, xlogy

_POWERS = {"poisson": 1.0, "gamma": 2.0}
# Nearer 1, the likelihood of whole numbers has many peaks.
POWER_LIMITS = (1.05, 1.95)
_THETA_LIMITS = (1e-3, 1e6)
_ROWS_FOR_THE_POWER = 2000


class Family(NamedTuple):
    """The variance is φ × mean ** `power`, or for the negative binomial, mean + mean² / `theta`.

    One that `is_open` has a first guess of that number, which a fit is to estimate.
    """

    name: str
    power: float | None = None
    theta: float | None = None
    is_open: bool = False

    @classmethod
    def named(cls, name: str, power: float | None = None) -> Family:
        if name == "negative_binomial":
            return cls(name, theta=2.0, is_open=True)
        power = _POWERS.get(name, power)
        return cls(name, power or 1.5, is_open=power is None)

    @property
    def shape(self) -> dict[str, float]:
        """The number that its name leaves open."""
        if self.theta:
            return {"theta": self.theta}
        return {"power": float(self.power or 0)} if self.name == "tweedie" else {}

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean + mean**2 / self.theta if self.theta else mean ** (self.power or 0)

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Of each row."""
        if theta := self.theta:
            return 2 * (xlogy(y, y / mean) - (y + theta) * np.log1p((y - mean) / (mean + theta)))
        if self.power == 1:
            return 2 * (xlogy(y, y / mean) - y + mean)
        if self.power == 2:
            return 2 * (y / mean - np.log(y / mean) - 1)
        one, two = 1 - (self.power or 0), 2 - (self.power or 0)
        return 2 * (y**two / (one * two) - (y / one - mean / two) * mean**one)

    def estimated(self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> Family:
        """With the power or theta of the greatest likelihood at these means."""
        if self.theta:
            return self._replace(theta=_likeliest_theta(y, mean, weights))
        rows = np.random.default_rng(0).permutation(len(y))[:_ROWS_FOR_THE_POWER]
        return self._replace(power=self._likeliest_power(y[rows], mean[rows], weights[rows]))

    def _likeliest_power(self, y: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> float:
        y, mean = y / mean.mean(), mean / mean.mean()

        def loss(point: np.ndarray) -> float:
            return -tweedie_log_density(y, mean, point[0], np.exp(point[1]) / weights).mean()

        start = np.log(max(np.mean(weights * self.deviance(y, mean)), 1e-4))
        bounds = [POWER_LIMITS, (start - 5, start + 5)]
        return float(minimize(loss, [self.power, start], bounds=bounds, tol=1e-5).x[0])


def tweedie_log_density(
    y: np.ndarray, mean: np.ndarray, power: float, dispersion: np.ndarray
) -> np.ndarray:
    """A Poisson number of gamma amounts, whose series is Wright's generalised Bessel function."""
    one, two, is_caught = power - 1, 2 - power, y > 0
    logs = -(y * mean**-one / one + mean**two / two) / dispersion
    caught, own = y[is_caught], dispersion[is_caught]
    argument = (caught / (one * own)) ** (two / one) / (two * own)
    logs[is_caught] += log_wright_bessel(two / one, 0, argument) - np.log(caught)
    return logs


def _likeliest_theta(y: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> float:
    def loss(log_theta: float) -> float:
        theta = np.exp(log_theta)
        ways = -betaln(theta, y + 1) - np.log(theta + y)
        return -weights @ (ways - theta * np.log1p(mean / theta) - y * np.log1p(theta / mean))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_THETA_LIMITS), method="bounded").x))

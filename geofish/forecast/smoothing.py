"""Exponential smoothing with additive errors: ETS(A, N or Ad, N or A), chosen by AICc."""

from itertools import product

import numpy as np

from geofish.core.compiling import njit

_DAMPING = 0.9
# A season needs so many years of values, and a trend so many values.
_YEARS_FOR_A_SEASON, _VALUES_FOR_A_TREND = 2, 16


def smoothed(values: np.ndarray, period: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Each step's one-step prediction, and the forecasts after the last. Gaps are passed over."""
    count = int(np.count_nonzero(~np.isnan(values)))
    in_seasons = np.bincount(np.flatnonzero(~np.isnan(values)) % period, minlength=period)
    periods = [1, *[period] * int(in_seasons.min() >= _YEARS_FOR_A_SEASON)]
    middle, ahead = np.nanmean(values), np.full(horizon, np.nan)
    centred, fits = np.concatenate([values - middle, ahead]), []
    for seasons, has_trend in product(periods, (False, True)[: 1 + (count >= _VALUES_FOR_A_TREND)]):
        errors, predicted = _best_fit(centred, seasons, has_trend)
        parameters = 2 + seasons + (seasons > 1) + 2 * has_trend
        spare = max(count - parameters - 1, 0.1)
        fits.append((count * np.log(errors + 1e-20) + 2 * parameters * count / spare, predicted))
    predicted = middle + min(fits, key=lambda fit: fit[0])[1]
    return predicted[: len(values)], predicted[len(values) :]


@njit(nogil=True, cache=True)
def _best_fit(values: np.ndarray, seasons: int, has_trend: bool) -> tuple[float, np.ndarray]:
    """A compass search of the three rates, each as a share of its usual range."""
    shares, step = np.array([0.4, 0.1 * has_trend, 0.2 * (seasons > 1)]), 0.2
    least, predicted = fit_at(values, seasons, has_trend, shares)
    while step > 0.005:
        before = least
        for axis in range(3):
            for sign in (-1, 1):
                trial = shares.copy()
                trial[axis] = min(max(shares[axis] + sign * step, 0), 1)
                if (True, has_trend, seasons > 1)[axis] and trial[axis] != shares[axis]:
                    errors, own = fit_at(values, seasons, has_trend, trial)
                    if errors < least:
                        least, predicted, shares = errors, own, trial
                        break
        step /= 1 + (least == before)
    return least, predicted


@njit(nogil=True, cache=True)
def fit_at(
    values: np.ndarray, seasons: int, has_trend: bool, shares: np.ndarray
) -> tuple[float, np.ndarray]:
    """The sum of squared errors and the predictions, from the best first states.

    Predictions are linear in the first states, so each state is carried as its coefficients on
    those, then on the values; least squares then finds them.
    """
    alpha, size = shares[0], seasons + has_trend
    beta, gamma = alpha * shares[1], (1 - alpha) * shares[2]
    level, trend, season = np.zeros(size + 1), np.zeros(size + 1), np.eye(seasons, size + 1)
    trend[seasons] = has_trend
    terms, normal = np.empty((len(values), size + 1)), 1e-9 * np.eye(size + 1)
    error = np.zeros(size + 1)
    for step, value in enumerate(values):
        own, is_known = step % seasons, not np.isnan(value)
        for n in range(size + 1):
            trend[n] *= _DAMPING
            terms[step, n] = level[n] + trend[n] + season[own, n]
            error[n] = (value * (n == size) - terms[step, n]) if is_known else 0
            level[n] += trend[n] + alpha * error[n]
            trend[n] += beta * error[n]
            season[own, n] += gamma * error[n]
        for i in range(size + 1):
            for j in range(size + 1):
                normal[i, j] += error[i] * error[j]
    first = np.append(np.linalg.solve(normal[:size, :size], -normal[:size, size]), 1.0)
    predicted = terms @ first
    return np.nansum((values - predicted) ** 2), predicted

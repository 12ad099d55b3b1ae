"""How sure a difference between two predictions of the same rows is.

Whole clusters of related rows are resampled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geofish.validation.metrics import indicators

RESAMPLES = 2000
# A score that must go through the rows again gets fewer, the more rows there are.
_ROWS_RESAMPLED, _FEWEST_RESAMPLES = 20_000_000, 200
# With fewer cells than this, a bootstrap interval is too narrow to be believed.
FEWEST_CLUSTERS = 10


class Gain(NamedTuple):
    """How much better a model is than a baseline, with a 95% interval."""

    value: float
    low: float
    high: float


def paired_gain(
    observed: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray,
    clusters: np.ndarray,
    seed: int,
) -> Gain:
    """The share by which the root mean squared error is below the baseline's."""
    labels, truth = np.unique(clusters, return_inverse=True)[1], indicators(observed, predicted)
    squares = (
        ((p - truth) ** 2).reshape(len(labels), -1).sum(axis=1) for p in (predicted, baseline)
    )
    own, other = (np.bincount(labels, values) for values in squares)
    return _resampled(
        lambda times: 1 - np.sqrt(own @ times / (other @ times)), len(own), RESAMPLES, seed
    )


def paired_difference(
    difference: Callable[[np.ndarray], float], clusters: np.ndarray, seed: int
) -> Gain:
    """For any `difference` that is a function of the rows' weights."""
    labels = np.unique(clusters, return_inverse=True)[1]
    resamples = int(np.clip(_ROWS_RESAMPLED // len(labels), _FEWEST_RESAMPLES, RESAMPLES // 2))
    count = int(labels.max()) + 1
    return _resampled(lambda times: difference(times[labels]), count, resamples, seed)


def _resampled(
    statistic: Callable[[np.ndarray], float], clusters: int, resamples: int, seed: int
) -> Gain:
    generator = np.random.default_rng(seed)
    draws = (generator.integers(clusters, size=clusters) for _ in range(resamples))
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(np.ones(clusters)))
        values = np.array([statistic(np.bincount(draw, minlength=clusters)) for draw in draws])
    if clusters < FEWEST_CLUSTERS or not np.isfinite(values).all():
        return Gain(value, np.nan, np.nan)
    return Gain(value, *map(float, np.quantile(values, [0.025, 0.975])))

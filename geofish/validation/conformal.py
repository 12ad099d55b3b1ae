"""Prediction intervals from the errors of held-out predictions."""

from math import ceil
from typing import NamedTuple

import numpy as np

from geofish.core.errors import InputError

USUAL_LEVEL = 0.9
# Errors grow with the prediction, so each band of predictions has its own: with this many errors
# beyond each end of its interval, if there are as many.
_IN_A_TAIL, _MOST_BANDS = 10, 12


class Bands(NamedTuple):
    """At each of some predictions, how far below and above it the interval ends."""

    predicted: np.ndarray
    below: np.ndarray
    above: np.ndarray

    def around(self, predicted: np.ndarray, floor: float | None) -> tuple[np.ndarray, np.ndarray]:
        return self.end(predicted, floor, 0), self.end(predicted, floor, 1)

    def end(self, predicted: np.ndarray, floor: float | None, side: int) -> np.ndarray:
        end = predicted + np.interp(predicted, self.predicted, (self.below, self.above)[side])
        return end if floor is None else np.maximum(end, floor)


def fewest_errors(level: float) -> int:
    return ceil(round(2 / (1 - level), 9)) - 1


def fit_bands(predicted: np.ndarray, observed: np.ndarray, level: float = USUAL_LEVEL) -> Bands:
    """Split conformal: of n signed errors, the ⌈(n + 1)(1 + level) / 2⌉-th from either end."""
    if not 0 < level < 1:
        raise InputError(f"`level` is {level}; expected a share between 0 and 1, such as 0.9.")
    if len(predicted) < fewest_errors(level):
        raise InputError(
            f"A {level:.0%} interval needs {fewest_errors(level)} held-out errors, and there are "
            f"{len(predicted)}. Fit the model with `compare`, which keeps those of its validation."
        )
    count = int(np.clip(len(predicted) * (1 - level) / 2 // _IN_A_TAIL, 1, _MOST_BANDS))
    cuts = np.quantile(predicted, np.arange(1, count) / count, method="lower")
    band, rows = np.searchsorted(cuts, predicted), []
    for own in (band == number for number in np.unique(band)):
        errors = np.sort(observed[own] - predicted[own])
        rank = min(ceil(round((len(errors) + 1) * (1 + level) / 2, 9)), len(errors))
        rows.append((np.median(predicted[own]), errors[-rank], errors[rank - 1]))
    return Bands(*np.array(rows).T)

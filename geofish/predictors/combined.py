"""Models made of other models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.links import linked
from geofish.predictors import Predictor

# A member that is certain, as few neighbours often are, must not outvote all the others.
_LEAST_DOUBT = 0.01


@dataclass(frozen=True, eq=False)
class Stacked:
    """link(intercept + Σ weight × each member's value, or its log-odds)."""

    members: tuple[Predictor, ...]
    weights: np.ndarray
    intercept: float
    link: str

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        pairs = zip(self.weights, self.members, strict=True)
        votes = (weight * vote_of(member(matrix)) for weight, member in pairs)
        return linked(sum(votes, np.full(len(matrix), self.intercept))[:, None], self.link)


def vote_of(outputs: np.ndarray) -> np.ndarray:
    if outputs.shape[1] == 1:
        return outputs[:, 0]
    share = outputs[:, 1].clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
    return np.log(share / (1 - share))


@dataclass(frozen=True, eq=False)
class Hurdle:
    """The probability of any catch, times the mean of the catches that are not zero."""

    occurrence: Predictor
    amount: Predictor

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return self.occurrence(matrix)[:, -1:].clip(0, 1) * self.amount(matrix).clip(0)


@dataclass(frozen=True, eq=False)
class Ratio:
    """link(above / below), as a weighted mean is a ratio of plain ones."""

    above: Predictor
    below: Predictor
    link: str

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return linked(self.above(matrix) / self.below(matrix), self.link)


@dataclass(frozen=True, eq=False)
class OneAgainstRest:
    """A member for each class, with their probabilities scaled to a sum of 1."""

    members: tuple[Predictor, ...]

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        shares = np.stack([member(matrix)[:, 1] for member in self.members], axis=1) + 1e-12
        return shares / shares.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Grouped:
    """The last feature chooses the member, which sees the others.

    A value that is not among `groups` goes to one more member, at the end, which sees the
    `pooled_columns`. `shares` are the members' shares of the training rows, and `envelopes` their
    features' ranges there.
    """

    groups: np.ndarray
    members: tuple[Predictor, ...]
    pooled_columns: np.ndarray
    shares: np.ndarray
    envelopes: np.ndarray

    def columns(self, member: int) -> np.ndarray:
        is_pooled = member == len(self.groups)
        return self.pooled_columns if is_pooled else np.arange(self.envelopes.shape[1] - 1)

    def rows_by_member(self, matrix: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        chosen = np.full(len(matrix), len(self.groups))
        for number, group in enumerate(self.groups):
            chosen[matrix[:, -1] == group] = number
        for number in np.flatnonzero(np.bincount(chosen)).tolist():
            yield number, np.flatnonzero(chosen == number)

    def by_member(
        self, function: Callable[[int, np.ndarray], np.ndarray], matrix: np.ndarray
    ) -> np.ndarray:
        """`function` of each member's number and its rows, put back in the rows' order."""
        parts = [(rows, function(n, matrix[rows])) for n, rows in self.rows_by_member(matrix)]
        result = np.empty((len(matrix), *parts[0][1].shape[1:]), parts[0][1].dtype)
        for rows, values in parts:
            result[rows] = values
        return result

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return self.by_member(lambda n, rows: self.members[n](rows[:, self.columns(n)]), matrix)


@dataclass(frozen=True, eq=False)
class Foreign:
    """An estimator of the user's own, which predicts for itself from columns of these `names`."""

    estimator: Any
    names: np.ndarray
    is_classifier: bool

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        method = self.estimator.predict_proba if self.is_classifier else self.estimator.predict
        named = pd.DataFrame(matrix.astype(np.float64), columns=self.names.tolist())
        return np.asarray(method(named)).reshape(len(matrix), -1)

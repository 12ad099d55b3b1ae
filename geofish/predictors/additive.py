"""Models made of one curve for each feature: GLM, GAM and the suitability index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geofish.core.compiling import njit
from geofish.core.links import linked

# Four values within a piece settle its cubic.
_PROBES = np.array([1, 3, 5, 7]) / 8


class Knots(NamedTuple):
    """`count` pieces of one `width` from `low`."""

    low: float
    width: float
    pieces: int
    is_cyclic: bool = False

    @property
    def high(self) -> float:
        return self.low + self.pieces * self.width

    @classmethod
    def over(cls, values: np.ndarray, pieces: int, period: float | None = None) -> Knots:
        if period:
            return cls(0.0, period / pieces, pieces, True)
        return cls(float(values.min()), float(np.ptp(values) or 1) / pieces, pieces)

    @classmethod
    def of_levels(cls, codes: np.ndarray) -> Knots:
        return cls(-0.5, 1.0, int(codes.max()) + 1)


@dataclass(frozen=True, eq=False)
class Curves:
    """A piecewise cubic for each feature.

    A feature's rows of `cubics` begin at its entry of `starts`. Each has the coefficients of
    1, t, t² and t³, with t from 0 to 1 across the piece. The first and the last go on without end.
    """

    low: np.ndarray
    width: np.ndarray
    is_cyclic: np.ndarray
    starts: np.ndarray
    cubics: np.ndarray

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        values = np.empty(matrix.shape[::-1])
        for number, column in enumerate(matrix.T):
            pieces = self.cubics[self.starts[number] : self.starts[number + 1]]
            knots = self.low[number], self.width[number], self.is_cyclic[number]
            _evaluate(np.ascontiguousarray(column, np.float64), *knots, pieces, values[number])
        return values.T

    @classmethod
    def through(cls, curves: Sequence[tuple[Knots, Callable]]) -> Curves:
        """From functions that are cubics, or less, between their knots and beyond them."""
        parts = []
        for knots, curve in curves:
            places = np.arange(-1, knots.pieces + 1)[:, None] + _PROBES
            values = curve(knots.low + knots.width * places.ravel()).reshape(places.shape)
            pieces = np.linalg.solve(np.vander(_PROBES, increasing=True), values.T).T
            # Rounding would bend a straight line, far from the data.
            parts.append(np.where(np.abs(pieces) > 1e-11 * np.abs(values).max(), pieces, 0))
        low, width, _, is_cyclic = map(np.array, zip(*(knots for knots, _ in curves), strict=True))
        return cls(low, width, is_cyclic, np.cumsum([0, *map(len, parts)]), np.concatenate(parts))


@dataclass(frozen=True, eq=False)
class Additive:
    """link(intercept + the sum of the curves); `means` are the curves' means in training."""

    curves: Curves
    means: np.ndarray
    intercept: float
    link: str

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return linked(self.intercept + self.curves(matrix).sum(axis=1, keepdims=True), self.link)


@dataclass(frozen=True, eq=False)
class Suitability:
    """link(intercept + slope × index), where the index is a mean of curves from 0 to 1."""

    curves: Curves
    is_geometric: bool
    intercept: float
    slope: float
    link: str

    def index(self, matrix: np.ndarray) -> np.ndarray:
        shares = self.curves(matrix).clip(0, 1)
        if self.is_geometric:
            return shares.prod(axis=1) ** (1 / shares.shape[1])
        return shares.mean(axis=1)

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return linked(self.intercept + self.slope * self.index(matrix)[:, None], self.link)


@njit(nogil=True, cache=True, boundscheck=True)
def _evaluate(
    values: np.ndarray,
    low: float,
    width: float,
    is_cyclic: bool,
    pieces: np.ndarray,
    result: np.ndarray,
) -> None:
    count = len(pieces) - 2
    for row in range(len(values)):
        place = (values[row] - low) / width
        place = place % count if is_cyclic else place
        piece = int(min(max(place + 1, 0.0), count + 1))
        t = place + 1 - piece
        upper = pieces[piece, 2] + t * pieces[piece, 3]
        result[row] = pieces[piece, 0] + t * (pieces[piece, 1] + t * upper)

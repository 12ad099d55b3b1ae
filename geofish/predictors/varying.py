"""Linear models whose coefficients change from place to place.

The last two columns of their rows are the place.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geofish.core.compiling import njit
from geofish.predictors.layers import Layer
from geofish.predictors.places import distances, distinct, tiles
from geofish.predictors.surroundings import Surroundings, Weights

# Keeps collinear features solvable, as a share of the weights' sum.
_RIDGE = 1e-10


@dataclass(frozen=True, eq=False)
class Varying:
    """Fitted on a 1 and on (feature − `middles`) / `spreads`."""

    middles: np.ndarray
    spreads: np.ndarray
    is_planar: bool

    def scaled_coefficients(self, places: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def coefficients(self, places: np.ndarray) -> np.ndarray:
        """At each place the intercept, then the slopes, in the features' own units."""
        unique, which = distinct(places, self.is_planar)
        return (self.scaled_coefficients(unique) @ self.unscaling.T)[which]

    @property
    def unscaling(self) -> np.ndarray:
        matrix = np.diag(np.r_[1, 1 / self.spreads])
        matrix[0, 1:] = -self.middles / self.spreads
        return matrix

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        local = self.coefficients(matrix[:, -2:])
        return (local[:, 0] + np.einsum("rf,rf->r", local[:, 1:], matrix[:, :-2]))[:, None]


def corrected_aic(squared_errors: float, rows: float, parameters: float) -> float:
    if (spare := rows - parameters - 2) <= 0:
        return np.inf
    variance = max(squared_errors / rows, 1e-300)
    return float(rows * (np.log(2 * np.pi * variance) + (rows + parameters) / spare))


def least_weight(shrinkage: float, rows: int) -> float:
    """Never none, so that beyond a fixed kernel's reach, the regression of all the rows is left."""
    return max(shrinkage, 1e-9) / rows


class Moments(NamedTuple):
    """Triangles of sums of z zᵀ, where z is a row's 1, its scaled features and its target."""

    packed: np.ndarray

    @classmethod
    def by_site(cls, rows: np.ndarray, site: np.ndarray) -> Moments:
        pairs = zip(*np.triu_indices(rows.shape[1]), strict=True)
        return cls(np.stack([np.bincount(site, rows[:, i] * rows[:, j]) for i, j in pairs], axis=1))

    @property
    def full(self) -> np.ndarray:
        size = int(np.sqrt(2 * self.packed.shape[1]))
        places = np.zeros((size, size), int)
        places[np.triu_indices(size)] = np.arange(self.packed.shape[1])
        return self.packed.take(np.maximum(places, places.T), axis=1)

    def solved(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of least squares, and the inverse of XᵀWX."""
        swept = _swept(self.full)
        return swept[:, :-1, -1], swept[:, :-1, :-1]

    def squared_errors(self, coefficients: np.ndarray) -> np.ndarray:
        both = np.column_stack([coefficients, np.full(len(coefficients), -1.0)])
        return np.einsum("si,si->s", both, np.einsum("sij,sj->si", self.full, both)).clip(0)


@njit(nogil=True, cache=True, error_model="numpy")
def _swept(full: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination in place, of all but the last row and column."""
    size = full.shape[1]
    for matrix in full:
        ridge = _RIDGE * max(abs(matrix[0, 0]), 1e-100)
        for pivot in range(size - 1):
            inverse, matrix[pivot, pivot] = 1 / (matrix[pivot, pivot] + ridge), 1
            for column in range(size):
                matrix[pivot, column] *= inverse
            for row in range(size - 1):
                if row != pivot:
                    factor, matrix[row, pivot] = matrix[row, pivot], 0
                    for column in range(size):
                        matrix[row, column] -= factor * matrix[pivot, column]
    return full


@dataclass(frozen=True, eq=False)
class LocalRegression(Varying):
    """Weighted least squares at any place, from the `moments` of the training rows at each site.

    Every row weighs what the `kernel` gives it, plus an equal part of `shrinkage`. `errors` are the
    sites' sums of squared residuals, and `variance` is that of the noise. The target is counted
    from `level`. `parameters` is the trace of the hat matrix.
    """

    sites: np.ndarray
    moments: np.ndarray
    errors: np.ndarray
    kernel: str
    bandwidth: float
    is_adaptive: bool
    shrinkage: float
    variance: float
    level: float
    parameters: float

    def summary(self) -> dict[str, float]:
        rows = float(self._counts.sum())
        aicc = corrected_aic(float(self.errors.sum()), rows, self.parameters)
        return {
            "bandwidth": self.bandwidth,
            "shrinkage": self.shrinkage,
            "effective_parameters": self.parameters,
            "aicc": aicc,
        }

    def scaled_coefficients(self, places: np.ndarray) -> np.ndarray:
        parts = (
            self._sums(self._weights(places[t]), self.moments)
            for t in tiles(len(places), len(self.sites))
        )
        local = np.concatenate([Moments(sums).solved()[0] for sums in parts])
        local[:, 0] += self.level
        return local

    def with_diagnostics(self, places: np.ndarray) -> np.ndarray:
        """At each place the coefficients, then their standard errors, then the local R²."""
        unique, which = distinct(places, self.is_planar)
        parts = [
            self._diagnosed(self._weights(unique[t])) for t in tiles(len(unique), len(self.sites))
        ]
        return np.concatenate(parts)[which]

    def _diagnosed(self, weights: Weights) -> np.ndarray:
        local = Moments(self._sums(weights, self.moments))
        scaled, inverse = local.solved()
        scaled[:, 0] += self.level
        half, floor = self.unscaling @ inverse, self._floor
        # (w + floor)² is w² + floor × (2 (w + floor) − floor).
        squares = weights.sums(self.moments, 2) + floor * (2 * local.packed - floor * self._totals)
        variances = np.einsum("sij,sij->si", half @ Moments(squares).full[:, :-1, :-1], half)
        full, errors = local.full, self._sums(weights, self.errors[:, None])[:, 0]
        spread = full[:, -1, -1] - full[:, 0, -1] ** 2 / full[:, 0, 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            fit = np.where(spread > 0, 1 - errors / spread, np.nan)
        return np.column_stack(
            [scaled @ self.unscaling.T, np.sqrt(self.variance * variances.clip(0)), fit]
        )

    def _weights(self, places: np.ndarray) -> Weights:
        apart = distances(places, self.sites, self.is_planar)
        return Surroundings(apart, self._counts if self.is_adaptive else None).weights(
            self.bandwidth, self.kernel
        )

    def _sums(self, weights: Weights, of_sites: np.ndarray) -> np.ndarray:
        totals = self._totals if of_sites is self.moments else of_sites.sum(axis=0)
        return weights.sums(of_sites) + self._floor * totals

    @cached_property
    def _floor(self) -> float:
        return least_weight(self.shrinkage, self._counts.sum())

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.moments.sum(axis=0)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.moments[:, 0].round().astype(np.int32)


@dataclass(frozen=True, eq=False)
class CoefficientNetworks(Varying):
    """The mean of networks that take a place's distances to the `anchors` to its coefficients.

    All but the last of the `layers` are followed by a leaky rectifier of this `slope`.
    """

    anchors: np.ndarray
    layers: tuple[Layer, ...]
    slope: float

    def scaled_coefficients(self, places: np.ndarray) -> np.ndarray:
        parts = []
        for tile in tiles(len(places), 1000):
            values = distances(places[tile], self.anchors, self.is_planar)
            for layer in self.layers[:-1]:
                values = layer(values)
                np.maximum(values, self.slope * values, out=values)
            parts.append(self.layers[-1](values).mean(axis=0))
        return np.concatenate(parts)

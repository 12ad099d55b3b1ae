"""The generalised linear model, the GAM and the habitat suitability index."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from geofish.learners.base import Classifier, Count, Estimator, Positive, Regressor, Sample
from geofish.learners.penalised import (
    Penalty,
    ridge,
    solve,
    solve_amounts,
    standardising,
    with_intercept,
)
from geofish.predictors import Predictor
from geofish.predictors.additive import Additive, Curves, Knots, Suitability

_DEGREE = 3


@dataclass(eq=False, repr=False, kw_only=True)
class _Penalised(Estimator):
    reads_families: ClassVar[bool] = True

    def _solved(
        self,
        design: np.ndarray | csr_array,
        sample: Sample,
        penalties: list[Penalty],
        stiffness: float = 1.0,
    ) -> np.ndarray:
        if sample.family is None:
            return solve(
                design,
                sample.y,
                sample.link,
                penalties,
                weights=sample.weights,
                stiffness=stiffness,
            ).coefficients
        solution, self.family_ = solve_amounts(design, sample.amounts, penalties, stiffness)
        return solution.coefficients


@dataclass(eq=False, repr=False, kw_only=True)
class Linear(_Penalised):
    """A regression on each feature's powers. Squares allow it an optimum."""

    degree: Annotated[Count, Field(le=3)] = 2
    penalty: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.01

    def _fit(self, sample: Sample) -> Predictor:
        middles, spreads = standardising(sample.X)
        powers = ((sample.X - middles) / spreads)[:, :, None] ** np.arange(1, self.degree + 1)
        design = with_intercept(powers.reshape(len(powers), -1))
        penalty = ridge(1, design.shape[1] - 1, self.penalty)
        beta = self._solved(design, sample, [penalty])
        curves = [
            (
                Knots(middle, spread, 1),
                np.polynomial.Polynomial([0, *own], (middle, middle + spread), (0, 1)),
            )
            for middle, spread, own in zip(
                middles, spreads, beta[1:].reshape(-1, self.degree), strict=True
            )
        ]
        return _additive(curves, beta[0], sample)


class _Term(NamedTuple):
    """A feature's part of a GAM's design: for each row, its `values` in some of `size` columns."""

    knots: Knots
    size: int
    columns: np.ndarray
    values: np.ndarray
    penalties: list[Penalty]
    curve: Callable[..., np.ndarray]


@dataclass(eq=False, repr=False, kw_only=True)
class Gam(_Penalised):
    """Cubic B-splines on even knots, with a penalty on their coefficients' second differences.

    Without `smoothing`, each curve gets its own, and can shrink to nothing. Levels are random
    effects.
    """

    splines: Annotated[Count, Field(ge=4, le=100)] = 20
    smoothing: Positive | None = None
    stiffness: Positive = 1.4

    own_scaling: ClassVar[str] = "none"
    reads_cycles: ClassVar[bool] = True
    reads_levels: ClassVar[bool] = True

    def _fit(self, sample: Sample) -> Predictor:
        terms = [self._term(number, values) for number, values in enumerate(sample.X.T)]
        starts, rows = np.cumsum([1, *(term.size for term in terms)]), len(sample.y)
        placed = list(zip(starts[:-1], terms, strict=True))
        columns = [np.zeros((rows, 1), int), *(start + term.columns for start, term in placed)]
        values = np.hstack([np.ones((rows, 1)), *(term.values for term in terms)])
        design = csr_array(
            (
                values.ravel(),
                np.hstack(columns, dtype=np.int32).ravel(),
                np.arange(0, values.size + 1, values.shape[1], dtype=np.int32),
            ),
            (rows, starts[-1]),
        )
        penalties = [p._replace(start=start) for start, term in placed for p in term.penalties]
        beta = self._solved(design, sample, penalties, self.stiffness)
        curves = [(t.knots, partial(t.curve, beta[start : start + t.size])) for start, t in placed]
        return _additive(curves, beta[0], sample)

    def _term(self, number: int, values: np.ndarray) -> _Term:
        if number in self.categorical:
            knots, codes = Knots.of_levels(values), values.astype(int)[:, None]
            penalties = [ridge(0, knots.pieces, self.smoothing)]
            return _Term(knots, knots.pieces, codes, np.ones(codes.shape), penalties, _of_level)
        period = (self.periods or {}).get(number)
        size = max(min(self.splines, len(np.unique(values))), 4) if period else self.splines
        knots = Knots.over(values, size if period else size - _DEGREE, period)
        places = ((values % period if period else values) - knots.low) / knots.width
        basis = BSpline.design_matrix(places.clip(0, knots.pieces), _unit_knots(knots), _DEGREE)
        columns, weights = (a.reshape(len(values), -1) for a in (basis.indices % size, basis.data))
        penalties = _smoothness(size, knots.is_cyclic, self.smoothing)
        return _Term(knots, size, columns, weights, penalties, partial(_spline, knots))


def _smoothness(size: int, is_cyclic: bool, strength: float | None) -> list[Penalty]:
    each = np.eye(size)
    bends = np.diff(np.vstack([each, each[:2]]) if is_cyclic else each, 2, axis=0)
    # A curve's level is the intercept's to fit.
    level = Penalty(0, np.ones((size, size)), 1, 1.0)
    penalties = [level, Penalty(0, bends.T @ bends, size - 2 + is_cyclic, strength)]
    if strength is None and not is_cyclic:
        slope = np.arange(size) - (size - 1) / 2
        # The cheapest way to take the slope from a bent curve is to twist its ends, where a
        # scenario reads it. So a slope never costs more than the gentlest bend.
        ceiling = np.linalg.eigvalsh(bends @ bends.T)[0]
        penalties.append(Penalty(0, np.outer(slope, slope) / (slope @ slope), 1, ceiling=ceiling))
    return penalties


def _unit_knots(knots: Knots) -> np.ndarray:
    return np.arange(-_DEGREE, knots.pieces + _DEGREE + 1.0)


def _spline(knots: Knots, beta: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Beyond its knots, a spline goes straight on."""
    spline = BSpline(_unit_knots(knots), np.resize(beta, knots.pieces + _DEGREE), _DEGREE)
    places = (values - knots.low) / knots.width
    inside = places.clip(0, knots.pieces)
    return spline(inside) + spline(inside, 1) * (places - inside)


def _of_level(by_level: np.ndarray, codes: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    return np.append(by_level, otherwise)[np.rint(codes).astype(int)]


def _additive(curves: list, intercept: float, sample: Sample) -> Additive:
    joined = Curves.through(curves)
    return Additive(joined, joined(sample.X).mean(axis=0), float(intercept), sample.link)


@dataclass(eq=False, repr=False, kw_only=True)
class Index(Estimator):
    """The mean of one suitability curve for each feature.

    A curve is the target's smoothed mean along its feature, scaled from 0 at its lowest to 1 at its
    highest. A regression on the index puts it in the target's unit, so that it can be scored.
    """

    bins: Annotated[Count, Field(ge=2, le=200)] = 20
    mean: Literal["arithmetic", "geometric"] = "arithmetic"

    own_scaling: ClassVar[str] = "none"
    reads_cycles: ClassVar[bool] = True
    reads_levels: ClassVar[bool] = True

    def _fit(self, sample: Sample) -> Predictor:
        curves = [self._curve(number, values, sample) for number, values in enumerate(sample.X.T)]
        model = Suitability(Curves.through(curves), self.mean == "geometric", 0, 1, sample.link)
        design = with_intercept(model.index(sample.X))
        beta = solve(design, sample.y, sample.link, weights=sample.weights).coefficients
        return replace(model, intercept=float(beta[0]), slope=float(beta[1]))

    def _curve(self, number: int, values: np.ndarray, sample: Sample) -> tuple[Knots, Callable]:
        period, is_level = (self.periods or {}).get(number), number in self.categorical
        knots = Knots.of_levels(values) if is_level else Knots.over(values, self.bins, period)
        if is_level:
            places, weights = np.arange(knots.pieces), values[:, None] == np.arange(knots.pieces)
        else:
            places = knots.low + knots.width * np.arange(knots.pieces + 1)
            apart = np.abs(values[:, None] - places)
            apart = np.minimum(apart % period, -apart % period) if period else apart
            weights = np.exp(-0.5 * (apart / knots.width) ** 2)
        own = sample.row_weights
        # One record at the overall mean keeps a stretch with hardly any from setting the scale.
        means = ((own * sample.y) @ weights + sample.mean) / (own @ weights + 1)
        low, span = means.min(), np.ptp(means)
        if span <= 1e-12 * np.abs(means).max():
            low, span = low - 1, 1
        shares = (means - low) / span
        if is_level:
            return knots, partial(_of_level, shares, otherwise=(sample.mean - low) / span)
        return knots, partial(np.interp, xp=places, fp=shares)


class LinearRegressor(Linear, Regressor): ...


class LinearClassifier(Linear, Classifier): ...


class GamRegressor(Gam, Regressor): ...


class GamClassifier(Gam, Classifier): ...


class IndexRegressor(Index, Regressor): ...


class IndexClassifier(Index, Classifier): ...

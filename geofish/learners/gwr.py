"""Geographically weighted regression."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from geofish.core.errors import InputError
from geofish.learners.base import Positive, Regressor, Sample, SpatialEstimator
from geofish.learners.penalised import standardising
from geofish.predictors import Predictor
from geofish.predictors.places import distances, distinct
from geofish.predictors.surroundings import Surroundings
from geofish.predictors.varying import LocalRegression, Moments, corrected_aic, least_weight

# With more pairs of sites than this, a bandwidth is judged at a random part of the sites.
_MOST_PAIRS = 26_000_000
_PAIRS_AT_ONCE, _FEW_SITES = 1_600_000, 1000
_SHRINKAGES = (1.0, 4.0, 16.0)
_GOLDEN, _MOST_STEPS = 0.38197, 200


class _Score(NamedTuple):
    """`parameters` is the trace of the hat matrix. `errors` are the sites' squared residuals."""

    value: float
    shrinkage: float
    parameters: float
    errors: np.ndarray


@dataclass(eq=False, repr=False, kw_only=True)
class WeightedRegression(SpatialEstimator):
    """A linear regression at each place, in which nearer rows weigh more.

    An adaptive `bandwidth` is a number of rows, and a fixed one a distance. `shrinkage` is a number
    of rows' worth of weight that is spread over all the rows. It pulls a local fit that its
    neighbours cannot settle towards the global one. Unless given, both are chosen by `criterion`.
    """

    kernel: Literal["bisquare", "gaussian", "exponential"] = "bisquare"
    adaptive: bool = True
    bandwidth: Positive | None = None
    criterion: Literal["aicc", "cv"] = "aicc"
    shrinkage: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    own_scaling: ClassVar[str] = "none"

    def _fit(self, sample: Sample) -> Predictor:
        X, (sites, site) = sample.X[:, :-2], distinct(sample.X[:, -2:], self.is_planar)
        middles, spreads = standardising(X)
        level = float(sample.y.mean())
        rows = np.column_stack([np.ones(len(X)), (X - middles) / spreads, sample.y - level])
        moments = Moments.by_site(rows * np.sqrt(sample.row_weights)[:, None], site)
        with ThreadPoolExecutor(max(self.n_jobs, 1)) as pool:
            search = _Search(
                self,
                sites,
                moments,
                pool.map if self.n_jobs > 1 and len(sites) > _FEW_SITES else map,
            )
            bandwidth = self.bandwidth or _golden_section(
                search.value, *search.limits, self.adaptive
            )
            if self.bandwidth and not self.adaptive and bandwidth < search.limits[0] / 2:
                raise InputError(
                    f"The `bandwidth` is {bandwidth:g}, but the nearest two sites are "
                    f"{2 * search.limits[0]:.3g} apart. It is in "
                    f"{'their own unit' if self.is_planar else 'km'}; give a wider one."
                )
            score = search.score(bandwidth)
        keys: Any = {
            "kernel": self.kernel,
            "is_adaptive": self.adaptive,
            "shrinkage": score.shrinkage,
        }
        model = LocalRegression(
            middles,
            spreads,
            self.is_planar,
            sites,
            moments.packed,
            np.zeros(len(sites)),
            bandwidth=bandwidth,
            variance=0.0,
            level=0.0,
            parameters=0.0,
            **keys,
        )
        errors = score.errors
        if len(errors) < len(sites):
            errors = moments.squared_errors(model.scaled_coefficients(sites))
        variance = float(errors.sum() / max(len(X) - score.parameters, 1))
        return replace(
            model, errors=errors, variance=variance, level=level, parameters=score.parameters
        )


class _Search:
    """Scores of bandwidths, from distances that are sorted once."""

    def __init__(
        self, settings: WeightedRegression, sites: np.ndarray, moments: Moments, each: Callable
    ) -> None:
        """`each` is a `map`, which may work on several threads."""
        self.settings, self.moments, self.each = settings, moments.packed, each
        counts = moments.packed[:, 0].round().astype(np.int32)
        order = np.random.default_rng(settings.random_state).permutation(len(sites))
        judged = np.sort(order[: max(_MOST_PAIRS // len(sites), 100)])
        self.rows, self.totals = int(counts.sum()), moments.packed.sum(axis=0)
        self.scale = self.rows / counts[judged].sum()

        def part(own: np.ndarray) -> tuple[Moments, Surroundings]:
            apart = distances(sites[own], sites, settings.is_planar)
            return Moments(moments.packed[own]), Surroundings(
                apart, counts if settings.adaptive else None
            )

        self.parts = list(
            each(part, np.array_split(judged, -(-len(judged) * len(sites) // _PAIRS_AT_ONCE)))
        )
        self.score = cache(self._score)

    @property
    def limits(self) -> tuple[float, float]:
        if self.settings.adaptive:
            return min(40 + 2 * (self.parts[0][0].full.shape[1] - 1), self.rows // 2 + 1), self.rows
        apart = (around.apart for _, around in self.parts)
        ends = np.array([(own[own > 0].min(initial=np.inf), own.max()) for own in apart])
        nearest, farthest = ends[:, 0].min(), ends[:, 1].max()
        return (nearest / 2, 2 * farthest) if farthest else (1.0, 2.0)

    def value(self, bandwidth: float) -> float:
        return self.score(bandwidth).value

    def _score(self, bandwidth: float) -> _Score:
        given = self.settings.shrinkage
        shrinkages = _SHRINKAGES if given is None else (given,)

        def of_part(part: tuple[Moments, Surroundings]) -> list[np.ndarray]:
            local = part[1].weights(bandwidth, self.settings.kernel).sums(self.moments)
            return [self._at_sites(part[0], local, shrinkage) for shrinkage in shrinkages]

        found = np.concatenate(list(self.each(of_part, self.parts)), axis=2)
        scores = []
        for shrinkage, (errors, judged, leverages) in zip(shrinkages, found, strict=True):
            total, trace = self.scale * judged.sum(), float(self.scale * leverages.sum())
            value = (
                total / self.rows
                if self.settings.criterion == "cv"
                else corrected_aic(total, self.rows, trace)
            )
            scores.append(_Score(float(value), shrinkage, trace, errors))
        return min(scores, key=lambda score: score.value)

    def _at_sites(self, own: Moments, local: np.ndarray, shrinkage: float) -> np.ndarray:
        """Each site's squared residuals, those that the criterion counts, and its leverage."""
        floor = least_weight(shrinkage, self.rows)
        local = local + floor * self.totals
        coefficients, inverse = Moments(local).solved()
        errors = judged = own.squared_errors(coefficients)
        if self.settings.criterion == "cv":
            # A site's rows are left out together, as they would otherwise predict one another.
            judged = own.squared_errors(Moments(local - own.packed).solved()[0])
        return np.stack(
            [errors, judged, (1 + floor) * np.einsum("sij,sij->s", inverse, own.full[:, :-1, :-1])]
        )


def _golden_section(
    score: Callable[[float], float], low: float, high: float, is_whole: bool
) -> float:
    """Where both probes are beyond scoring, as for too few neighbours, it moves up."""
    left, right = low + _GOLDEN * (high - low), high - _GOLDEN * (high - low)
    for _ in range(_MOST_STEPS):
        left, right = (round(left), round(right)) if is_whole else (left, right)
        first, second = score(left), score(right)
        if first <= second and first < np.inf:
            best, high, right = left, right, left
            left = low + _GOLDEN * abs(high - low)
        else:
            best, low, left = right, left, right
            right = high - _GOLDEN * abs(high - low)
        if abs(first - second) <= 1e-6:
            break
    return float(best)


class WeightedRegressionRegressor(WeightedRegression, Regressor): ...

"""The geographical random forest, and the Gaussian process with a spatial term."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import minimize

from geofish.learners.base import Classifier, Count, Regressor, Sample, Share, SpatialEstimator
from geofish.learners.nearness import fit_process
from geofish.learners.penalised import inverted, standardising
from geofish.predictors import Predictor
from geofish.predictors.places import NearestSites, as_points, bisquare_shares, distinct, spread_out
from geofish.predictors.regional import LocalForests, SpatialKernel, SpatialProcess
from geofish.trees.growing import grow_trees

_MOST_IN_A_LOCAL_TREE, _MOST_IN_THE_OVERALL = 256, 2000
_OVERALL_TREES = 200
_ROWS_FOR_THE_KERNEL = 400


@dataclass(eq=False, repr=False, kw_only=True)
class GeographicalForest(SpatialEstimator):
    """A forest of all the rows, mixed with a small one for each site.

    A site's trees draw from its `bandwidth` nearest rows, by a bisquare of their distance.
    """

    bandwidth: Annotated[Count, Field(ge=2)] | None = None
    local_share: Annotated[float, Field(ge=0, le=1)] = 0.7
    n_estimators: Annotated[Count, Field(le=500)] = 15
    max_features: Share = 0.5
    min_samples_leaf: Count = 2
    blend: Annotated[Count, Field(le=100)] = 6
    most_sites: Annotated[Count, Field(le=5000)] = 500

    own_scaling: ClassVar[str] = "none"
    reads_cycles: ClassVar[bool] = True

    def _fit(self, sample: Sample) -> Predictor:
        X, places, rows = (
            sample.X[:, :-2],
            sample.X[:, -2:],
            len(sample.y),
        )
        generator, tried = (
            np.random.default_rng(self.random_state),
            int(np.ceil(self.max_features * X.shape[1])),
        )
        sites = spread_out(distinct(places, self.is_planar)[0], self.most_sites, self.is_planar)
        count = min(self.bandwidth or min(30 * rows // len(sites), 5000), rows)
        apart, nearest = NearestSites(places, self.is_planar)(sites, count)
        weights = bisquare_shares(apart)
        if sample.weights is not None:
            weights *= sample.weights[nearest]
            weights /= weights.sum(axis=1, keepdims=True)
        shape = self.n_estimators, min(count, _MOST_IN_A_LOCAL_TREE)
        draws = [generator.choice(own, shape, p=w) for own, w in zip(nearest, weights, strict=True)]
        overall = generator.choice(
            rows, (_OVERALL_TREES, min(rows, _MOST_IN_THE_OVERALL)), p=sample.chances
        )
        forests = (
            grow_trees(
                X,
                sample.y / trees,
                samples,
                tried,
                self.min_samples_leaf,
                int(generator.integers(2**32)),
            )
            for samples, trees in ((overall, _OVERALL_TREES), (np.vstack(draws), self.n_estimators))
        )
        return LocalForests(
            next(forests),
            next(forests),
            sites,
            self.blend,
            self.local_share,
            self.is_planar,
            sample.link_of_means,
        )


@dataclass(eq=False, repr=False, kw_only=True)
class Kriging(SpatialEstimator):
    """A process over the features, one over space, and their product.

    Each feature's length, the reach in space and the three variances maximise the marginal
    likelihood of up to 400 rows, under a weak prior. The process is then spanned by `centres` rows.
    """

    centres: Annotated[Count, Field(le=5000)] = 500
    most_rows: Count = 20_000

    def _fit(self, sample: Sample) -> Predictor:
        kernel, noise = self._kernel(sample.at_most(_ROWS_FOR_THE_KERNEL, self.random_state))
        sample = sample.at_most(self.most_rows, self.random_state)
        centres = np.random.default_rng(self.random_state).permutation(np.unique(sample.X, axis=0))[
            : self.centres
        ]
        weights, intercept, _ = fit_process(
            kernel, centres, sample, None if sample.is_classification else noise
        )
        return SpatialProcess(kernel, centres, weights, intercept, sample.link)

    def _kernel(self, sample: Sample) -> tuple[SpatialKernel, float]:
        X, y = sample.X, (sample.y - sample.y.mean()) / (sample.y.std() or 1)
        squares = (X.T[:-2, :, None] - X.T[:-2, None, :]) ** 2
        extent = np.sqrt(as_points(X[:, -2:], self.is_planar).var(axis=0).sum()) or 1.0
        spreads = standardising(X[:, :-2])[1]
        usual = np.log(np.r_[spreads * np.sqrt(len(spreads)), extent, 0.3, 0.3, 0.3, 0.2])

        def kernel_at(logs: np.ndarray) -> SpatialKernel:
            values = np.exp(logs)
            return SpatialKernel(values[:-5], float(values[-5]), values[-4:-1], self.is_planar)

        apart = replace(kernel_at(usual), reach=1.0).parts(X, X)[1]

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            *lengths, reach, a, b, c, noise = np.exp(logs)
            inverse_squares = 1 / np.square(lengths)
            alike, near = (
                np.exp(-0.5 * np.tensordot(inverse_squares, squares, 1)),
                np.exp(-apart / reach),
            )
            parts = a * alike, b * near, c * alike * near
            inverse, log_determinant = inverted(sum(parts) + noise * np.eye(len(y)))
            weights = inverse @ y
            slope = inverse - np.outer(weights, weights)
            gradient = np.r_[
                np.tensordot(squares, slope * (parts[0] + parts[2]), 2) * inverse_squares,
                np.vdot(slope * apart, parts[1] + parts[2]) / reach,
                [np.vdot(slope, part) for part in parts],
                noise * np.trace(slope),
            ]
            shift = logs - usual
            return (y @ weights + log_determinant + shift @ shift) / 2, gradient / 2 + shift

        bounds = np.column_stack([usual - 7, usual + 7])
        best = minimize(
            loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}
        ).x
        return kernel_at(best), float(np.exp(best[-1]))


class GeographicalForestRegressor(GeographicalForest, Regressor): ...


class GeographicalForestClassifier(GeographicalForest, Classifier): ...


class KrigingRegressor(Kriging, Regressor): ...


class KrigingClassifier(Kriging, Classifier): ...

"""Support vectors, the Gaussian process, nearest neighbours and water types."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, cast

import numpy as np
from pydantic import Field

from geofish.learners.base import Classifier, Count, Estimator, Positive, Regressor, Sample
from geofish.learners.foreign import kernel_sum
from geofish.learners.penalised import ridge, solve, solve_amounts, with_intercept
from geofish.predictors import Predictor
from geofish.predictors.combined import Ratio
from geofish.predictors.nearness import KernelSum, Neighbours, WaterTypes, kernel_factors

# The length scales that a Gaussian process tries, as shares of the features' total spread.
_LENGTHS = (0.35, 0.7, 1.4)
_CALIBRATION_FOLDS, _FEWEST_TO_FOLD = 3, 30


@dataclass(eq=False, repr=False, kw_only=True)
class SupportVectors(Estimator):
    """An RBF kernel. Its cost grows with the square of the rows, so it takes `most_rows` of them.

    A regression's target is standardised. Probabilities come from Platt's sigmoid, fitted to
    out-of-fold decisions.
    """

    C: Positive = 1.0
    gamma: Positive | None = None
    epsilon: Positive = 0.1
    most_rows: Count = 10_000

    reads_families: ClassVar[bool] = True

    def _fit(self, sample: Sample) -> Predictor:
        """Its loss aims near the median, which for amounts lies far below their mean. So a
        regression takes its values to the mean: a line, or a GLM of the family from roots."""
        if sample.family is None:
            machine = self._machine(sample)
            is_amount = not sample.is_classification and sample.y.min() >= 0
            return _at_the_mean(machine, sample) if is_amount else machine
        rooted = replace(sample.as_rates(), y=np.cbrt(sample.y), family=None)
        roots = self._machine(rooted)
        # At its own rows it is too sure, and would teach the GLM too steep a slope.
        scores = self._held_out(rooted) if len(sample.y) >= _FEWEST_TO_FOLD else roots(sample.X)
        middle, spread = scores.mean(), scores.std() or 1.0
        design = with_intercept((scores - middle) / spread)
        solution, self.family_ = solve_amounts(design, sample.amounts, [ridge(1, 1, 1.0)])
        slope = max(solution.coefficients[1], 0) / spread
        rates = np.average(np.exp(slope * (scores[:, 0] - middle)), weights=rooted.weights)
        level = np.log(np.average(sample.y, weights=rooted.weights) / rates)
        intercept = level + slope * (roots.intercept - middle)
        return replace(roots, weights=slope * roots.weights, intercept=intercept, link="log")

    def _held_out(self, sample: Sample) -> np.ndarray:
        fold = sample.even_folds(_CALIBRATION_FOLDS, self.random_state)
        scores = np.empty((len(fold), 1))
        for is_held in (fold == number for number in range(_CALIBRATION_FOLDS)):
            scores[is_held] = self._machine(sample.take(~is_held))(sample.X[is_held])
        return scores

    def _machine(self, sample: Sample) -> KernelSum:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.model_selection import StratifiedKFold
        from sklearn.svm import SVC, SVR

        sample = sample.at_most(self.most_rows, self.random_state)
        X, y = sample.X, sample.y
        settings = {"C": self.C, "gamma": self.gamma or 1 / (X.var(axis=0).sum() or 1)}
        if not sample.is_classification:
            middle, spread = y.mean(), y.std() or 1.0
            machine = SVR(**settings, epsilon=self.epsilon).fit(
                X, (y - middle) / spread, sample.weights
            )
            model = cast(KernelSum, kernel_sum(machine))
            intercept = middle + spread * model.intercept
            return replace(model, weights=spread * model.weights, intercept=intercept)
        folds: Any = [(np.arange(len(y)),) * 2]
        if min(y.sum(), len(y) - y.sum()) >= _CALIBRATION_FOLDS:
            folds = StratifiedKFold(
                _CALIBRATION_FOLDS, shuffle=True, random_state=self.random_state
            )
        calibrated = CalibratedClassifierCV(SVC(**settings), cv=folds, ensemble=False)
        return cast(KernelSum, kernel_sum(calibrated.fit(X, y, sample.weights)))


def _at_the_mean(machine: KernelSum, sample: Sample) -> KernelSum:
    """By least squares, so that its total is that of the rows."""
    scores, weights = machine(sample.X)[:, 0], sample.row_weights
    middle = np.average(scores, weights=weights)
    spread = weights @ (scores - middle) ** 2
    slope = max(weights @ ((scores - middle) * sample.y) / spread, 0) if spread else 0
    # No steeper than a mere change of scale, or the poorest places would fall below zero.
    slope = min(slope, max(sample.mean / middle, 1)) if middle > 0 else slope
    intercept = sample.mean + slope * (machine.intercept - middle)
    return replace(machine, weights=slope * machine.weights, intercept=float(intercept))


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianProcess(Estimator):
    """An RBF process, spanned by `centres` of the rows; with as many centres as rows, it is exact.

    The length scale and `noise`, the ratio of the noise's variance to the signal's, are chosen by
    marginal likelihood unless given. A probability is that of the posterior's mode.
    """

    centres: Annotated[Count, Field(le=5000)] = 200
    length_scale: Positive | None = None
    noise: Positive | None = None
    most_rows: Count = 20_000

    def _fit(self, sample: Sample) -> Predictor:
        sample = sample.at_most(self.most_rows, self.random_state)
        distinct = np.unique(sample.X, axis=0)
        centres = np.random.default_rng(self.random_state).permutation(distinct)[: self.centres]
        spread = np.sqrt(sample.X.var(axis=0).sum()) or 1.0
        lengths = [self.length_scale] if self.length_scale else spread * np.array(_LENGTHS)
        fits = [self._at_length(sample, centres, 0.5 / length**2) for length in lengths]
        return max(fits, key=lambda fit: fit[0])[1]

    def _at_length(
        self, sample: Sample, centres: np.ndarray, gamma: float
    ) -> tuple[float, KernelSum]:
        def kernel(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
            return np.exp(np.matmul(*kernel_factors(rows, others, gamma)))

        weights, intercept, evidence = fit_process(kernel, centres, sample, self.noise)
        return evidence, KernelSum(centres, weights, gamma, intercept, sample.link)


def fit_process(
    kernel: Callable[..., np.ndarray], centres: np.ndarray, sample: Sample, noise: float | None
) -> tuple[np.ndarray, float, float]:
    """Each centre's weight, the intercept, and the log marginal likelihood."""
    variances, directions = np.linalg.eigh(kernel(centres, centres))
    is_kept = variances > 1e-7 * variances[-1]
    whitening = directions[:, is_kept] / np.sqrt(variances[is_kept])
    design = with_intercept(kernel(sample.X, centres) @ whitening)
    prior = ridge(1, whitening.shape[1], noise)
    beta, evidence, _ = solve(
        design, sample.y, sample.link, [prior], weights=sample.weights, tolerance=0.02
    )
    return whitening @ beta[1:], float(beta[0]), evidence


@dataclass(eq=False, repr=False, kw_only=True)
class NearestNeighbours(Estimator):
    n_neighbors: Annotated[Count, Field(le=1000)] | None = None

    def _fit(self, sample: Sample) -> Predictor:
        count = self.n_neighbors or int(np.clip(np.sqrt(len(sample.y)) / 2, 1, 50))
        points, link = np.ascontiguousarray(sample.X), sample.link_of_means
        if sample.weights is None:
            return Neighbours(points, sample.y, count, link)
        sums = (sample.weights * sample.y, sample.weights)
        above, below = (Neighbours(points, values, count, "identity") for values in sums)
        return Ratio(above, below, link)


@dataclass(eq=False, repr=False, kw_only=True)
class Mixture(Estimator):
    """Water types: a Gaussian mixture of the ocean's cells, or without those, of the records.

    A type predicts the mean target of its records; one without any, that of the nearest type that
    has some. `blur` is added to each type's variances, or it would collapse onto a month or two.
    """

    types: Annotated[Count, Field(le=100)] = 9
    blur: Positive = 0.03

    def _rows_to_scale(self, sample: Sample) -> np.ndarray:
        return sample.X if sample.cells is None else sample.cells

    def _fit(self, sample: Sample) -> Predictor:
        from sklearn.mixture import GaussianMixture

        cells = (
            sample.at_most(20_000, self.random_state).X if sample.cells is None else sample.cells
        )
        count = min(self.types, len(np.unique(cells, axis=0)))
        blur = self.blur * (cells.var(axis=0).mean() or 1)
        mixture = GaussianMixture(
            count, reg_covar=blur, max_iter=500, random_state=self.random_state
        )
        whitening = mixture.fit(cells).precisions_cholesky_
        heights = np.log(mixture.weights_) + np.log(np.einsum("kii->ki", whitening)).sum(axis=1)
        model = WaterTypes(mixture.means_, whitening, heights, heights, sample.link_of_means)
        types = model.types(sample.X)
        sums, records = (np.bincount(types, v * sample.row_weights, count) for v in (sample.y, 1))
        sampled = np.flatnonzero(records)
        nearest = sampled[model.log_densities(model.means)[sampled].argmax(axis=0)]
        source = np.where(records > 0, np.arange(count), nearest)
        return replace(model, values=sums[source] / records[source])


class SupportVectorsRegressor(SupportVectors, Regressor): ...


class SupportVectorsClassifier(SupportVectors, Classifier): ...


class GaussianProcessRegressor(GaussianProcess, Regressor): ...


class GaussianProcessClassifier(GaussianProcess, Classifier): ...


class NearestNeighboursRegressor(NearestNeighbours, Regressor): ...


class NearestNeighboursClassifier(NearestNeighbours, Classifier): ...


class MixtureRegressor(Mixture, Regressor):
    def __sklearn_tags__(self) -> Any:
        """Types that never saw the target cannot follow it closely."""
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class MixtureClassifier(Mixture, Classifier): ...

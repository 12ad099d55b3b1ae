"""What the registry's estimators share: scikit-learn's contract, around one method that fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from geofish.learners.batching import Batch
from geofish.learners.families import Family
from geofish.learners.penalised import Amounts, ridge, solve_amounts, standardising, with_intercept
from geofish.predictors import Predictor
from geofish.predictors.combined import OneAgainstRest
from geofish.predictors.encoding import Encoded, fit_encoding

Count = Annotated[int, Field(ge=1, le=100_000, strict=True)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, le=1)]
_libraries = cache(ThreadpoolController)


@dataclass(frozen=True)
class Sample:
    """Encoded rows to fit.

    `y` holds numbers, or classes counted from 0. Rows of one of the `groups` are related, and stay
    together in any inner fold. `cells` are rows of the ocean itself, which have no target.
    A learner that fits many at once waits for the `batch`.

    `weights` have a mean near 1. With an `exposure`, `y` is a rate, and it is the amount, `y` ×
    `exposure`, that follows the `family`.
    """

    X: np.ndarray
    y: np.ndarray
    is_classification: bool
    groups: np.ndarray | None
    cells: np.ndarray | None
    batch: Batch | None = None
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    family: Family | None = None

    @property
    def link(self) -> str:
        return "logistic" if self.is_classification else "log" if self.family else "identity"

    @property
    def link_of_means(self) -> str:
        return "share" if self.is_classification else "identity"

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def chances(self) -> np.ndarray | None:
        """Each row's, if they are drawn by weight."""
        return None if self.weights is None else self.weights / self.weights.sum()

    @property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weights))

    @property
    def amounts(self) -> Amounts:
        assert self.family is not None
        exposure = np.ones(len(self.y)) if self.exposure is None else self.exposure
        return Amounts(self.y * exposure, self.row_weights, exposure, self.family)

    def as_rates(self) -> Sample:
        """For a learner that has no offset: each rate weighs by how sure its exposure makes it.

        A family's open shape comes from a quadratic GLM. Weights that also followed that GLM's
        means would pull any learner that shrinks towards the poor places, and its total down.
        """
        amounts = self.amounts
        if (family := amounts.family).is_open:
            middles, spreads = standardising(self.X)
            columns = (self.X - middles) / spreads
            design = with_intercept(np.hstack([columns, columns**2]))
            family = solve_amounts(design, amounts, [ridge(1, design.shape[1] - 1, 1.0)])[1]
        variances = family.variance(amounts.level * amounts.exposure) / amounts.exposure**2
        weights = amounts.weights / variances
        return replace(self, weights=weights / weights.mean(), exposure=None, family=family)

    def take(self, rows: np.ndarray) -> Sample:
        own = {name: getattr(self, name) for name in ("X", "y", "groups", "weights", "exposure")}
        return replace(self, batch=None, **{k: v[rows] for k, v in own.items() if v is not None})

    def even_folds(self, count: int, seed: int | None) -> np.ndarray:
        """Each row's fold: at random, but alike in their targets."""
        chance = np.random.default_rng(seed).random(len(self.y))
        return np.argsort(np.lexsort((chance, self.y))) % count

    def at_most(self, count: int, seed: int | None) -> Sample:
        """A random part, in which every class is present."""
        if len(self.y) <= count:
            return self
        order = np.random.default_rng(seed).permutation(len(self.y))
        firsts = np.unique(self.y[order] * self.is_classification, return_index=True)[1]
        return self.take(np.unique(np.append(order[:count], order[firsts])))


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """Fits a `predictor_` of plain arrays, and predicts from that.

    Parameters
    ----------
    scaling : {"none", "standard", "minmax", "quantile"}, optional
        By default the learner's own.
    periods : mapping of column number to the period of a cyclic feature
    categorical : numbers of the columns that hold levels, counted from 0
    is_planar : bool
        For a spatial learner, whose last two columns are the place: x and y, not lon and lat.
    """

    scaling: str | None = None
    periods: Mapping[int, float] | None = None
    categorical: Sequence[int] = ()
    is_planar: bool = False
    random_state: int | None = 0
    n_jobs: int = 1

    own_scaling: ClassVar[str] = "standard"
    # Cycles go on a circle and levels into columns, unless the learner has its own way with them.
    reads_cycles: ClassVar[bool] = False
    reads_levels: ClassVar[bool] = False
    reads_many_classes: ClassVar[bool] = False
    fits_many: ClassVar[bool] = False
    # Any other fits the same mean, by least squares.
    reads_families: ClassVar[bool] = False
    # A learner that grows, by trees or by epochs: the setting that counts them, and how many of its
    # stages without gain a search should wait.
    stage_setting: ClassVar[str | None] = None
    idle_stages: ClassVar[int] = 0

    def staged(
        self, X: np.ndarray, y: np.ndarray, rows: np.ndarray, observed: np.ndarray
    ) -> Iterator[tuple[dict[str, int], np.ndarray]]:
        """A regression's predictions of `rows` as it grows, each with the setting that stops there.

        The columns must be scaled already. `observed` may only tell it when to give up.
        """
        sample = Sample(X, y, False, None, None)
        if self.stage_setting is None:
            yield {}, self._fit_sample(sample)(rows)[:, 0]
        else:
            for count, predicted in self._stages(sample, rows):
                yield {self.stage_setting: count}, predicted

    def _stages(self, sample: Sample, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        raise NotImplementedError

    def _reads_place(self) -> bool:
        return False

    def _fit(self, sample: Sample) -> Predictor:
        raise NotImplementedError

    def _fitted(self, sample: Sample) -> Self:
        # On matrices this small, the threads of NumPy's and SciPy's BLAS only fight each other.
        with _libraries().limit(limits=1):
            self.predictor_ = self._fit_sample(sample)
        return self

    def _fit_sample(self, sample: Sample) -> Predictor:
        periods = self.periods or {}
        untouched = [*periods] * self.reads_cycles + [*self.categorical] * self.reads_levels
        if self._reads_place():
            if (count := sample.X.shape[1]) < 2:
                raise ValueError(f"Found n_features = {count}; the last two must be the place.")
            untouched += [count - 2, count - 1]
        encoding = fit_encoding(
            self._rows_to_scale(sample),
            self.scaling or self.own_scaling,
            periods=periods,
            categorical=self.categorical,
            untouched=untouched,
        )
        cells = None if sample.cells is None else encoding(sample.cells)
        sample, y = replace(sample, X=encoding(sample.X), cells=cells), sample.y
        if sample.family and not y.any():
            # An inner fold without any catch has no logarithm.
            sample = replace(sample, family=None, exposure=None)
        if sample.family and not self.reads_families:
            sample = replace(self._settled(sample.as_rates()), family=None)
        if sample.is_classification and y.max() > 1 and not self.reads_many_classes:
            targets = ((y == number).astype(float) for number in range(int(y.max()) + 1))
            inner: Any = OneAgainstRest(
                tuple(self._fit(replace(sample, y=each, batch=None)) for each in targets)
            )
        elif self.fits_many and sample.batch:
            inner = sample.batch.add(self, replace(sample, batch=None))
        else:
            inner = self._fit(sample)
        return inner if encoding.is_identity else Encoded(encoding, inner)

    def _settled(self, sample: Sample) -> Sample:
        """Keeps what the family's shape came to, as `family_`."""
        self.family_ = sample.family
        return sample

    def _rows_to_scale(self, sample: Sample) -> np.ndarray:
        return sample.X

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.predictor_(validate_data(self, X, reset=False, dtype=[np.float64, np.float32]))


@dataclass(eq=False, repr=False, kw_only=True)
class SpatialEstimator(Estimator):
    def _reads_place(self) -> bool:
        return True


class Regressor(RegressorMixin, Estimator):
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        cells: Any = None,
        batch: Any = None,
        weights: Any = None,
        exposure: Any = None,
        family: Family | None = None,
    ) -> Self:
        """`Sample` says what the further arguments hold."""
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, ensure_min_samples=2)
        others = groups, cells, batch, weights, exposure, family
        return self._fitted(Sample(X, y.astype(np.float64), False, *others))

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0]


class Classifier(ClassifierMixin, Estimator):
    def fit(
        self, X: Any, y: Any, groups: Any = None, cells: Any = None, weights: Any = None
    ) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("These rows hold one class; a classifier needs two or more.")
        return self._fitted(Sample(X, codes.astype(float), True, groups, cells, weights=weights))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self._outputs(X).argmax(axis=1)
        return self.classes_[likeliest]

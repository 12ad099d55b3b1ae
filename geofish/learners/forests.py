"""Random forest and XGBoost."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from geofish.learners.base import Classifier, Count, Estimator, Regressor, Sample, Share
from geofish.predictors import Predictor
from geofish.trees.ensemble import TreeEnsemble
from geofish.trees.flattening import flatten
from geofish.trees.growing import grow_trees

# More rows than this in a tree's sample cost time and add little at a capped depth.
MOST_ROWS_IN_A_TREE = 50_000
_ROWS_WORTH_THREADS = 5000
# On fewer rows, scikit-learn spends nearly all its time on making each tree's object.
_ROWS_WORTH_THE_LIBRARY = 200
ROUNDS_IN_A_STAGE = 10
# Folds are held out in turn until they have had this many rows.
_FOLDS, _ROWS_HELD_OUT = 4, 4000
_SHARES_OF_ROUNDS = np.geomspace(1 / 8, 1, 7)
_FEWEST_CATCHES = 20
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(eq=False, repr=False, kw_only=True)
class Trees(Estimator):
    own_scaling: ClassVar[str] = "none"
    reads_cycles: ClassVar[bool] = True
    reads_many_classes: ClassVar[bool] = True
    stage_setting: ClassVar[str | None] = "n_estimators"
    idle_stages: ClassVar[int] = 3

    def _threads(self, sample: Sample) -> int:
        return self.n_jobs if len(sample.y) >= _ROWS_WORTH_THREADS else 1

    def _flattened(self, estimator: Any, sample: Sample) -> TreeEnsemble:
        estimator.set_params(random_state=self.random_state, n_jobs=self._threads(sample))
        trees = flatten(estimator.fit(sample.X, sample.y, sample_weight=sample.weights))
        assert trees is not None
        return trees


@dataclass(eq=False, repr=False, kw_only=True)
class Boosted(Trees):
    """Fits a family by its library's objective of the nearest variance, with a log link.

    `n_estimators` is then the most rounds that it takes.
    """

    n_estimators: Count = 300

    reads_families: ClassVar[bool] = True
    highest_power: ClassVar[float] = 2.0

    def _grown(self, sample: Sample, power: float | None) -> TreeEnsemble:
        """`power` is that of the Tweedie objective, of which 1 is Poisson's and 2 the gamma."""
        raise NotImplementedError

    def _fit(self, sample: Sample) -> Predictor:
        if sample.family is None:
            return self._grown(sample, None)
        sample = self._settled(sample.as_rates())
        power = min(sample.amounts.family.power or 1.0, self.highest_power)
        # At a mean of 1, the settings mean the same in any unit of catch.
        relative = replace(sample, y=sample.y / sample.mean)
        if np.count_nonzero(sample.y) < _FEWEST_CATCHES:
            trees = self._grown(relative, power)
            level = np.average(trees(sample.X)[:, 0], weights=sample.weights)
        else:
            rounds, level = self._rounds_and_level(relative, power)
            trees = replace(self, n_estimators=rounds)._grown(relative, power)
        return replace(trees, base=trees.base + np.log(sample.mean / level))

    def _rounds_and_level(self, sample: Sample, power: float) -> tuple[int, float]:
        """The rounds that best predict unseen rows, and their mean there over the training mean.

        On a log scale, trees soon chase the small catches everywhere, and reach the large ones
        only at their own rows. So a total that is right in training is still too low on a map.
        """
        counts = np.unique(np.ceil(self.n_estimators * _SHARES_OF_ROUNDS).astype(int))
        fold = sample.even_folds(_FOLDS, self.random_state)
        numbers = range(min(_FOLDS, ceil(_ROWS_HELD_OUT * _FOLDS / len(fold))))
        rates = np.zeros((len(counts), len(fold)))
        for is_held in (fold == number for number in numbers):
            rest = sample.take(~is_held)
            trees = self._grown(rest, power)
            for own, count in zip(rates, counts, strict=True):
                own[is_held] = _first(trees, count)(sample.X[is_held])[:, 0] / rest.mean
        held, rates = sample.take(fold < len(numbers)), rates[:, fold < len(numbers)]
        levels = np.average(rates, axis=1, weights=held.weights)
        # Poisson's likelihood, which a few rates near zero cannot sway as they do a Tweedie's.
        best = np.argmax(np.log(rates / levels[:, None]) @ (held.y * held.row_weights))
        # The shortfall is that of fewer rows, and shrinks about as their square root grows.
        return int(counts[best]), float(levels[best] ** np.sqrt(1 - 1 / _FOLDS))


@dataclass(eq=False, repr=False, kw_only=True)
class Forest(Trees):
    n_estimators: Count = 200
    # Deeper trees make maps slow and explanations out of reach.
    max_depth: Annotated[Count, Field(le=16)] = 12
    min_samples_leaf: Count | None = None
    max_features: Count | Share = 0.6

    # More trees never do harm, so there is nothing to search for.
    stage_setting: ClassVar[str | None] = None

    def _fit(self, sample: Sample) -> Predictor:
        (rows, count), seed = sample.X.shape, self.random_state or 0
        if sample.is_classification or rows > _ROWS_WORTH_THE_LIBRARY:
            return self._flattened(self._forest(sample), sample)
        draws = np.random.default_rng([seed, 1]).choice(
            rows, (self.n_estimators, rows), p=sample.chances
        )
        tried = (
            self.max_features
            if isinstance(self.max_features, int)
            else int(self.max_features * count)
        )
        leaf = self.min_samples_leaf or leaf_size(rows, 5)
        return grow_trees(
            sample.X,
            sample.y / len(draws),
            draws,
            min(max(tried, 1), count),
            leaf,
            seed,
            self.max_depth,
        )

    def _forest(self, sample: Sample) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        rows = len(sample.y)
        return (RandomForestClassifier if sample.is_classification else RandomForestRegressor)(
            n_estimators=self.n_estimators,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf or leaf_size(rows, 5),
            max_features=min(self.max_features, sample.X.shape[1]),
            max_samples=MOST_ROWS_IN_A_TREE if rows > MOST_ROWS_IN_A_TREE else None,
        )


@dataclass(eq=False, repr=False, kw_only=True)
class Boosting(Boosted):
    max_depth: Annotated[Count, Field(le=64)] = 5
    learning_rate: Share = 0.04
    subsample: Share = 0.8
    colsample_bytree: Share = 1.0
    min_child_weight: Amount | None = None
    reg_lambda: Amount = 1.0

    def _grown(self, sample: Sample, power: float | None) -> TreeEnsemble:
        from xgboost import XGBClassifier, XGBRegressor

        kind = XGBClassifier if sample.is_classification else XGBRegressor
        objectives: dict[Any, dict[str, Any]] = {
            None: {},
            1: {"objective": "count:poisson"},
            2: {"objective": "reg:gamma"},
        }
        tweedie = {"objective": "reg:tweedie", "tweedie_variance_power": power}
        settings = self._settings(sample) | objectives.get(power, tweedie)
        return self._flattened(kind(n_estimators=self.n_estimators, **settings), sample)

    def _stages(self, sample: Sample, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        from xgboost import Booster, DMatrix, QuantileDMatrix

        training, others = QuantileDMatrix(sample.X, sample.y, nthread=1), DMatrix(rows, nthread=1)
        settings = self._settings(sample) | {"seed": self.random_state, "nthread": 1}
        booster = Booster(settings, [training, others])
        for stage in in_stages(self.n_estimators, ROUNDS_IN_A_STAGE):
            for number in stage:
                booster.update(training, number)
            yield stage.stop, booster.predict(others).astype(float)

    def _settings(self, sample: Sample) -> dict[str, Any]:
        usual_weight = 1 if sample.is_classification else leaf_size(len(sample.y), 10)
        return {
            "max_depth": self.max_depth,
            "learning_rate": self.learning_rate,
            "subsample": self.subsample,
            "colsample_bytree": self.colsample_bytree,
            "min_child_weight": usual_weight
            if self.min_child_weight is None
            else self.min_child_weight,
            "reg_lambda": self.reg_lambda,
        }


def _first(trees: TreeEnsemble, count: int) -> TreeEnsemble:
    if count >= len(trees.roots):
        return trees
    names = ("feature", "threshold", "left", "missing_goes_right", "value", "cover")
    nodes = {name: getattr(trees, name)[: trees.roots[count]] for name in names}
    return replace(trees, roots=trees.roots[:count], **nodes)


def in_stages(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def leaf_size(rows: int, usual: int) -> int:
    return min(usual, max(rows // 100, 1))


class ForestRegressor(Forest, Regressor): ...


class ForestClassifier(Forest, Classifier): ...


class BoostingRegressor(Boosting, Regressor): ...


class BoostingClassifier(Boosting, Classifier): ...

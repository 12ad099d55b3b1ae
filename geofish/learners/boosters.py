"""LightGBM and CatBoost, each from an extra of its name."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from geofish.core.errors import InputError
from geofish.learners.base import Classifier, Count, Regressor, Sample, Share
from geofish.learners.families import POWER_LIMITS
from geofish.learners.forests import ROUNDS_IN_A_STAGE, Amount, Boosted, in_stages, leaf_size
from geofish.trees.ensemble import TreeEnsemble
from geofish.trees.flattening import from_catboost

_SPLITS_TRIED = 254
# In a table so small that every value could be a split, this many serve as well.
_FEW_ROWS, _FEW_SPLITS = 500, 16


@dataclass(eq=False, repr=False, kw_only=True)
class LightBoosting(Boosted):
    max_depth: Annotated[Count, Field(le=16)] = 5
    learning_rate: Share = 0.04
    subsample: Share = 0.8
    colsample_bytree: Share = 1.0
    min_child_samples: Count | None = None
    reg_lambda: Amount = 1.0

    def _settings(self, sample: Sample) -> dict[str, Any]:
        return {
            "max_depth": self.max_depth,
            "learning_rate": self.learning_rate,
            # A bag of no rows is an error.
            "subsample": max(self.subsample, min(2 / len(sample.y), 1)),
            "subsample_freq": 1,
            "colsample_bytree": self.colsample_bytree,
            "min_child_samples": self.min_child_samples or leaf_size(len(sample.y), 20),
            "reg_lambda": self.reg_lambda,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }

    def _grown(self, sample: Sample, power: float | None) -> TreeEnsemble:
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMClassifier if sample.is_classification else LGBMRegressor
        objectives: dict[Any, dict[str, Any]] = {
            None: {},
            1: {"objective": "poisson"},
            2: {"objective": "gamma"},
        }
        tweedie = {"objective": "tweedie", "tweedie_variance_power": power}
        settings = self._settings(sample) | objectives.get(power, tweedie)
        return self._flattened(kind(n_estimators=self.n_estimators, **settings), sample)

    def _stages(self, sample: Sample, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        from lightgbm import Booster, Dataset

        settings = self._settings(sample) | {
            "objective": "regression",
            "seed": self.random_state,
            "n_jobs": 1,
        }
        booster = Booster(settings, Dataset(sample.X, sample.y, params=settings))
        for stage in in_stages(self.n_estimators, ROUNDS_IN_A_STAGE):
            for _ in stage:
                booster.update()
            yield stage.stop, np.asarray(booster.predict(rows, num_threads=1))


@dataclass(eq=False, repr=False, kw_only=True)
class SymmetricBoosting(Boosted):
    max_depth: Annotated[Count, Field(le=10)] = 5
    learning_rate: Share = 0.06
    reg_lambda: Amount = 3.0

    reads_many_classes: ClassVar[bool] = False
    # It has no gamma objective.
    highest_power: ClassVar[float] = POWER_LIMITS[1]

    def _booster(self, sample: Sample, power: float | None = None) -> Any:
        from catboost import CatBoost

        loss = {None: "RMSE", 1.0: "Poisson"}.get(power, f"Tweedie:variance_power={power}")
        return CatBoost(
            {
                "loss_function": "Logloss" if sample.is_classification else loss,
                "iterations": self.n_estimators,
                "depth": self.max_depth,
                "learning_rate": self.learning_rate,
                "l2_leaf_reg": self.reg_lambda,
                "border_count": _FEW_SPLITS if len(sample.y) < _FEW_ROWS else _SPLITS_TRIED,
                "random_seed": self.random_state or 0,
                "thread_count": self._threads(sample),
                "logging_level": "Silent",
                "allow_writing_files": False,
                "allow_const_label": True,
            }
        )

    def _grown(self, sample: Sample, power: float | None) -> TreeEnsemble:
        booster = self._booster(sample, power).fit(
            _with_spread(sample.X), sample.y, sample_weight=sample.weights
        )
        with TemporaryDirectory() as folder:
            booster.save_model(path := Path(folder, "model.json"), "json")
            return from_catboost(json.loads(path.read_text()), sample.link)

    def staged(
        self, X: np.ndarray, y: np.ndarray, rows: np.ndarray, observed: np.ndarray
    ) -> Iterator[tuple[dict[str, int], np.ndarray]]:
        """CatBoost cannot pause, so it stops by itself when `observed` is predicted no better."""
        booster = self._booster(Sample(X, y, False, None, None)).fit(
            _with_spread(X),
            y,
            eval_set=(rows, observed),
            use_best_model=False,
            early_stopping_rounds=self.idle_stages * ROUNDS_IN_A_STAGE,
        )
        stages = booster.staged_predict(rows, eval_period=ROUNDS_IN_A_STAGE, thread_count=1)
        for stage, predicted in zip(
            in_stages(booster.tree_count_, ROUNDS_IN_A_STAGE), stages, strict=True
        ):
            yield {"n_estimators": stage.stop}, predicted


def _with_spread(X: np.ndarray) -> np.ndarray:
    if not np.ptp(X, axis=0).any():
        raise InputError("Every feature is constant in these rows, which CatBoost cannot fit.")
    return X


class LightBoostingRegressor(LightBoosting, Regressor): ...


class LightBoostingClassifier(LightBoosting, Classifier): ...


class SymmetricBoostingRegressor(SymmetricBoosting, Regressor): ...


class SymmetricBoostingClassifier(SymmetricBoosting, Classifier): ...

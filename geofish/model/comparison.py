"""`compare`: choose among learners without the test rows, and score all beside the baselines."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.period import When
from geofish.model.coverage import Splits, coverage_table, intervals_in, with_errors
from geofish.model.design import BASELINE, MEAN, SELECTED, Design, design_comparison
from geofish.model.fitted import Model
from geofish.model.fitting import logged
from geofish.model.independent import INDEPENDENT, OWN_YEAR
from geofish.model.reference import with_reference
from geofish.model.scoring import criterion
from geofish.model.trials import Trials
from geofish.validation.intervals import Gain, paired_gain
from geofish.validation.metrics import likeliest

DEFAULT_MODELS = ("random_forest", "xgboost")


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. The gains are on the test rows, or without any, in validation.

    Attributes
    ----------
    models : dict of name to Model
        Each fitted on all the training rows, and on no test row.
    selected : str
        The one with the best `criterion` in validation.
    table : DataFrame
        The rows used, with their `split`: train, test or test_independent.
    metrics, predictions : DataFrame
        As in a run's `metrics.csv` and `predictions.csv`.
    schemes : dict
        Each validation split's folds, in words.
    group : str or None
        The column over whose values each score is averaged.
    gains, gains_over_mean : dict of name to Gain
        The share by which each model's RMSE is below the climatology's, and below that of the
        training mean for the month. With few records in a cell the climatology is so noisy that a
        model without any skill beats it; the mean shows that.
    differences : dict of metric to Gain
        The selected classifier's accuracy and AUC, less the climatology's.
    independent_gains, independent_gains_over_mean : dict of name to Gain
        The same, on the independent records.
    """

    models: dict[str, Model]
    selected: str
    criterion: str
    table: pd.DataFrame
    metrics: pd.DataFrame
    predictions: pd.DataFrame
    schemes: dict[str, str]
    group: str | None
    gains: dict[str, Gain]
    gains_over_mean: dict[str, Gain]
    differences: dict[str, Gain]
    independent_gains: dict[str, Gain]
    independent_gains_over_mean: dict[str, Gain]

    @property
    def model(self) -> Model:
        return self.models[self.selected]

    @property
    def gain(self) -> Gain:
        return self.gains[SELECTED]

    @property
    def gain_over_mean(self) -> Gain:
        return self.gains_over_mean[SELECTED]

    @property
    def judged_on(self) -> str:
        return "test" if (self.table["split"] == "test").any() else "validation"

    def score(
        self, model: str, split: str, metric: str, group: Any = "all", label: Any = ""
    ) -> float:
        """One score over a whole split; NaN if there is none. `label` is a class."""
        return self._totals.get((model, split, metric, str(group), str(label)), np.nan)

    def fold_scores(self, model: str, split: str, metric: str, group: Any = "all") -> np.ndarray:
        """The same for each fold. Those of `train` are of the folds' own training rows."""
        return self._folds.get((model, split, metric, str(group)), np.empty(0))

    @cached_property
    def _folds(self) -> dict[Any, np.ndarray]:
        folds = self.metrics[self.metrics["fold"].notna() & self.metrics["class"].isna()]
        return {
            key: own.to_numpy()
            for key, own in folds.groupby(["model", "split", "metric", "group"])["value"]
        }

    @cached_property
    def _totals(self) -> dict[tuple, float]:
        totals = self.metrics[self.metrics["fold"].isna()].fillna({"class": ""})
        return totals.set_index(["model", "split", "metric", "group", "class"])["value"].to_dict()


def compare(
    table: pd.DataFrame,
    target: str = "cpue",
    features: Sequence[str] | None = None,
    models: Sequence[Any] | Mapping[str, Any] = DEFAULT_MODELS,
    *,
    test_start: When | None = None,
    test_end: When | None = None,
    grades: Any = None,
    categorical: Collection[str] = (),
    cube: Any = None,
    substitute: pd.DataFrame | None = None,
    independent: pd.DataFrame | None = None,
    units: Mapping[str, str] | None = None,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Fit several learners, select one by blocked validation, and test it on other years.

    Parameters
    ----------
    models : sequence or mapping
        Names or estimators. A mapping gives them your own names, and each may then be a mapping of
        a `model`, its `features` and any options of `fit`.
    test_start, test_end : year or date, optional
        The test period; by default the last fifth of the years. All other rows train.
    substitute : DataFrame, optional
        The same rows with a cube's values in place of measured ones. Each model is also scored on
        those, in splits that end in `_cube`.
    independent : DataFrame, optional
        Matched records of another period, on which the finished models are also scored, as the
        split `test_independent`. That is how the models of a climatology meet a single year.
    **options
        Of validation: `test=False`, `scheme`, `folds`, `degrees`, `also`, `group`, `metric` and
        `map_degrees`. Any option of `fit` applies to all the models. See docs/validation.md.
    """
    if test_start is not None or test_end is not None:
        options["test"] = {"start": test_start, "end": test_end}
    design = design_comparison(
        table,
        target,
        features,
        models,
        grades,
        categorical,
        options,
        independent=independent,
        units=units,
        seed=int(seed),
    )
    trials = Trials(design, cube, substitute)
    splits, judged = trials.splits(), "test" if "test" in design.split else "validation"
    model, rows = trials.models[trials.selected], design.rows
    training, folds = rows.take(design.is_training), design.schemes["validation"]
    models = {
        name: with_errors(with_reference(each, training, folds), splits[name, "validation"])
        for name, each in trials.models.items()
    }
    intervals = intervals_in(splits, models | {SELECTED: models[trials.selected]})
    scores = design.judge.table(splits, class_labels(model), trials.fitted_folds())

    def gains_over(baseline: str, split: str = judged) -> dict[str, Gain]:
        other = splits[baseline, split]
        return {
            name: paired_gain(
                other.observed,
                splits[name, split].predicted,
                other.predicted,
                rows.cell[other.rows],
                seed,
            )
            for name in (*trials.models, SELECTED)
        }

    differences, own = {}, splits[SELECTED, judged]
    if rows.is_classification:
        differences = design.judge.differences(
            own, splits[BASELINE, judged], rows.cell[own.rows], seed
        )
    return Comparison(
        models={name: logged(each) for name, each in models.items()},
        selected=trials.selected,
        criterion=criterion(design.validation.metric, rows.is_classification)[0],
        table=design.table.assign(split=design.split),
        metrics=pd.concat([scores, coverage_table(splits, intervals)], ignore_index=True),
        predictions=_predictions(design, splits, model, intervals),
        schemes={split: folds.description for split, folds in design.schemes.items()},
        group=design.group,
        gains=gains_over(BASELINE),
        gains_over_mean=gains_over(MEAN),
        differences=differences,
        independent_gains={} if independent is None else gains_over(BASELINE, INDEPENDENT),
        independent_gains_over_mean={} if independent is None else gains_over(MEAN, INDEPENDENT),
    )


def class_labels(model: Model) -> list[str]:
    """The classes as the tables name them."""
    if model.grading:
        return list(model.grading.names)
    return [str(c) for c in model.shown_classes] or ["0", "1"] * (model.classes is not None)


def _predictions(design: Design, splits: Splits, model: Model, intervals: dict) -> pd.DataFrame:
    table, groups = design.table, design.judge.groups
    dating = ("time", "time_end") if "time" in table else ("year", "quarter", "month", "day")
    keys = {k: table[k].array for k in (*dating, OWN_YEAR, "lon", "lat", "cell_size") if k in table}
    parts = []
    for (name, split), held in [pair for pair in splits.items() if pair[0][1] != "train"]:
        values = {"predicted": held.predicted}
        if held.predicted.ndim == 2:
            labels = (f"probability_{label}" for label in class_labels(model))
            values = {
                "predicted": likeliest(held.predicted),
                **dict(zip(labels, held.predicted.T, strict=True)),
            }
        if (name, split) in intervals:
            values |= dict(zip(("low", "high"), intervals[name, split].T, strict=True))
        columns = {
            "model": name,
            "group": "all" if groups is None else np.asarray(groups)[held.rows],
            "split": split,
            "fold": pd.arrays.IntegerArray(np.array(held.fold), held.fold == 0),
            "observed": held.observed,
        }
        parts.append(pd.DataFrame(columns | values | {k: v[held.rows] for k, v in keys.items()}))
    return pd.concat(parts, ignore_index=True)

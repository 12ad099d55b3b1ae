"""`compare`: choose among learners without the test rows, and score all beside the baseline."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from geofish.core import progress
from geofish.core.errors import InputError, listing
from geofish.core.period import When
from geofish.core.steps import month_of
from geofish.learners.baselines import Climatology
from geofish.learners.registry import learner_named
from geofish.model.fitted import Model
from geofish.model.fitting import complete_rows, feature_names, fit, is_classification, model_name
from geofish.model.inputs import column_values, feature_matrix, record_cells
from geofish.records.ledger import drop_rows
from geofish.records.placing import is_dated, record_spans
from geofish.validation.metrics import Gain, classification_scores, paired_gain, regression_scores
from geofish.validation.splits import hold_out, year_folds

BASELINE, SELECTED = "climatology", "selected"
DEFAULT_MODELS = ("random_forest", "xgboost")
DEFAULT_FOLDS = 4
METRIC_COLUMNS = ["model", "group", "split", "fold", "horizon", "class", "metric", "value"]
_TEST = -1

# Predictions of every row, by model and by the folds that the model was fitted without.
Fits = dict[tuple[str, tuple[int, ...]], np.ndarray]


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    models : dict of name to Model
        Each fitted on all the training rows, and on no test row.
    selected : str
        The one with the least squared error in validation.
    table : DataFrame
        The rows used, with their `split`: train or test.
    metrics, predictions : DataFrame
        As in a run's `metrics.csv` and `predictions.csv`.
    gain, gain_over_mean : Gain
        How far the selected model's test RMSE is below the baseline's, and below that of always
        predicting the training mean, each with a 95% interval. With few records in a cell the
        baseline is so noisy that a model without any skill beats it; the mean shows that.
    """

    models: dict[str, Model]
    selected: str
    table: pd.DataFrame
    metrics: pd.DataFrame
    predictions: pd.DataFrame
    gain: Gain
    gain_over_mean: Gain

    @property
    def model(self) -> Model:
        return self.models[self.selected]

    def score(self, model: str, split: str, metric: str) -> float:
        """One score over a whole split; NaN if there is none."""
        totals = self.metrics[self.metrics["fold"].isna()].set_index(["model", "split", "metric"])
        return float(totals["value"].get((model, split, metric), np.nan))


def compare(
    table: pd.DataFrame,
    target: str = "cpue",
    features: Sequence[str] | None = None,
    models: Sequence[Any] | Mapping[str, Any] = DEFAULT_MODELS,
    *,
    test_start: When | None = None,
    test_end: When | None = None,
    folds: int = DEFAULT_FOLDS,
    units: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Comparison:
    """Fit several learners, select one by year-blocked validation, and test it on other years.

    Parameters
    ----------
    target : str
        A column of numbers, or of 0 and 1 for classification.
    models : sequence or mapping
        Names or estimators; a mapping gives them your own names.
    test_start, test_end : year or date, optional
        The test period; by default the last fifth of the years. All other rows train.
    folds : int
        The training years are cut into this many runs of consecutive years, or one a year.
    """
    learners = _named(models)
    names = feature_names(table, target, features)
    table = complete_rows(table, target, names)
    table = drop_rows(table, record_cells(table).isna().any(axis=1), "without a position")
    classify = _classifies(table, target, learners)
    table, fold = _split_rows(table, test_start, test_end, folds)
    observed, fold_count = column_values(table, target), int(fold.max()) + 1
    task = "classification" if classify else "regression"
    cells = record_cells(table)
    places = np.stack([cells["lon"], cells["lat"], month_of(record_spans(table).starts)], axis=1)
    effort = column_values(table, "effort") if target == "cpue" and "effort" in table else None

    def fit_without(name: str, left_out: tuple[int, ...]) -> tuple[Model | None, np.ndarray]:
        rows = ~np.isin(fold, (*left_out, _TEST))
        if name == BASELINE:
            return None, _baseline(places, observed, effort, rows)
        model = fit(
            table[rows], target, names, learners[name], task=task, units=units, seed=seed, threads=1
        )
        wanted = np.isin(fold, left_out) if left_out else np.ones(len(fold), bool)
        predicted = np.full(len(fold), np.nan)
        predicted[wanted] = model.evaluate(
            feature_matrix(table[wanted], model.features, model.seam)
        )
        return model if not left_out else None, predicted

    # Leaving out pairs of folds lets each fold's own choice of model be made without that fold.
    is_nested = len(learners) > 1 and fold_count > 2
    omissions = [
        out for size in range(2 + is_nested) for out in combinations(range(fold_count), size)
    ]
    jobs = [(name, out) for name in learners for out in omissions]
    jobs += [(BASELINE, out) for out in omissions if len(out) < 2]
    results = dict(zip(jobs, _in_parallel(fit_without, jobs), strict=True))
    fits = {job: predicted for job, (_, predicted) in results.items()}

    selected = _best(fits, list(learners), observed, fold, without=())
    chosen = {name: [name] * fold_count for name in (*learners, BASELINE)}
    if len(learners) == 1:
        chosen[SELECTED] = [selected] * fold_count
    elif is_nested:
        chosen[SELECTED] = [
            _best(fits, list(learners), observed, fold, (k,)) for k in range(fold_count)
        ]
    rows = _all_predictions(fits, chosen, selected, table, observed, fold)
    tested = fold == _TEST
    clusters = cells[tested].groupby(["lon", "lat"]).ngroup().to_numpy()

    def gain_over(other: np.ndarray) -> Gain:
        return paired_gain(
            observed[tested], fits[selected, ()][tested], other[tested], clusters, seed
        )

    return Comparison(
        models={name: model for (name, _), (model, _) in results.items() if model},
        selected=selected,
        table=table.assign(split=np.where(tested, "test", "train")),
        metrics=_metrics(rows, classification_scores if classify else regression_scores),
        predictions=rows[rows["split"] != "train"].reset_index(drop=True),
        gain=gain_over(fits[BASELINE, ()]),
        gain_over_mean=gain_over(np.full(len(fold), observed[~tested].mean())),
    )


def check_comparison(
    records: pd.DataFrame,
    target: str,
    models: Sequence[Any],
    test_start: When | None,
    test_end: When | None,
    folds: int,
) -> np.ndarray:
    """Raise what `compare` would, as far as the records alone can tell; gives each row's fold."""
    column_values(records, target)
    records = records[records[target].notna()]
    if records[target].nunique() < 2:
        raise InputError(
            f"The target '{target}' has the same value, or none, in all {len(records):,} records "
            "of the study, so there is nothing to learn. Check the species and the columns."
        )
    _classifies(records, target, _named(models))
    return _split_rows(records, test_start, test_end, folds)[1]


def _split_rows(
    table: pd.DataFrame, test_start: When | None, test_end: When | None, folds: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The usable rows, and each one's fold: from 0 for training rows, -1 for test rows."""
    if not is_dated(table):
        raise InputError(
            f"The records have the columns {listing(table)}; validation by years needs `time`."
        )
    table = drop_rows(table, np.isnat(record_spans(table).starts), "without a date")
    holdout = hold_out(record_spans(table), test_start, test_end)
    is_used = holdout.train | holdout.test
    table = drop_rows(table, ~is_used, "astride the edge of the test period")
    fold, train = np.full(len(table), _TEST), holdout.train[is_used]
    fold[train] = year_folds(record_spans(table).starts[train], folds)
    return table, fold


def _named(models: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    models = [models] if isinstance(models, str) or hasattr(models, "fit") else models
    named = dict(models) if isinstance(models, Mapping) else {model_name(m): m for m in models}
    if not named or len(named) < len(models) or {BASELINE, SELECTED} & set(named):
        raise InputError(
            f"`models` must hold one or more learners with different names, other than "
            f"{BASELINE} and {SELECTED}, which are always scored."
        )
    for model in named.values():
        if isinstance(model, str):
            learner_named(model)
    return named


def _classifies(table: pd.DataFrame, target: str, learners: dict[str, Any]) -> bool:
    kinds = {is_classification(table, target, model, None) for model in learners.values()}
    if len(kinds) > 1 or (True in kinds and not table[target].isin([0, 1]).all()):
        raise InputError(
            f"Cannot compare these models on '{target}': expected all to be regressors, or all "
            "classifiers of a target that is 0 or 1."
        )
    return kinds.pop()


def _in_parallel(work: Callable[..., Any], jobs: list[tuple]) -> list[Any]:
    """Whole fits side by side use the cores better than one fit at a time on several threads."""
    results = []
    pool = ThreadPoolExecutor(CPU_COUNT)
    try:
        with progress.track("Fitting models") as update:
            for result in pool.map(lambda job: work(*job), jobs):
                results.append(result)
                update(len(results), len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _baseline(
    places: np.ndarray, observed: np.ndarray, effort: np.ndarray | None, rows: np.ndarray
) -> np.ndarray:
    weight = effort[rows] if effort is not None and np.all(effort[rows] > 0) else None
    return Climatology().fit(places[rows], observed[rows], weight).predict(places)


def _best(
    fits: Fits, names: list[str], observed: np.ndarray, fold: np.ndarray, without: tuple[int, ...]
) -> str:
    """The learner with the least cross-validated squared error, as if `without` did not exist."""

    def error(name: str) -> float:
        return sum(
            np.sum((fits[name, tuple(sorted((k, *without)))] - observed)[fold == k] ** 2)
            for k in range(fold.max() + 1)
            if k not in without
        )

    return min(names, key=error)


def _all_predictions(
    fits: Fits,
    chosen: dict[str, list[str]],
    selected: str,
    table: pd.DataFrame,
    observed: np.ndarray,
    fold: np.ndarray,
) -> pd.DataFrame:
    dating = ("time", "time_end") if "time" in table else ("year", "quarter", "month", "day")
    keys = {
        key: table[key].to_numpy() for key in (*dating, "lon", "lat", "cell_size") if key in table
    }

    def part(
        name: str, split: str, number: int | None, rows: np.ndarray, predicted: np.ndarray
    ) -> pd.DataFrame:
        labels = {"model": name, "group": "all", "split": split, "fold": number}
        values = {"observed": observed, "predicted": predicted, **keys}
        return pd.DataFrame({**labels, **{k: v[rows] for k, v in values.items()}}).astype(
            {"fold": "Int64"}
        )

    parts = []
    for name in dict.fromkeys((*chosen, SELECTED)):
        final = fits[selected if name == SELECTED else name, ()]
        parts.append(part(name, "train", None, fold != _TEST, final))
        for k, learner in enumerate(chosen.get(name, ())):
            parts.append(part(name, "validation", k + 1, fold == k, fits[learner, (k,)]))
        parts.append(part(name, "test", None, fold == _TEST, final))
    return pd.concat(parts, ignore_index=True)


def _metrics(rows: pd.DataFrame, scores: Callable[..., dict[str, float]]) -> pd.DataFrame:
    """Scores of each split as a whole, then of each of its folds."""
    found = []
    for (name, split), of_split in rows.groupby(["model", "split"], sort=False):
        for number, part in [(None, of_split), *of_split.groupby("fold")]:
            values = scores(part["observed"].to_numpy(), part["predicted"].to_numpy())
            found += [(name, "all", split, number, None, None, *score) for score in values.items()]
    return pd.DataFrame(found, columns=METRIC_COLUMNS).astype({"fold": "Int64"})

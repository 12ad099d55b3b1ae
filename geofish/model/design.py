"""A comparison before any fitting: its methods, rows and folds, all checked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geofish.core.documents import validated
from geofish.core.errors import InputError, require_choice
from geofish.core.feature import POSITION
from geofish.core.steps import CYCLES
from geofish.model.independent import INDEPENDENT, appended, comparable_with
from geofish.model.inputs import level_names, record_cells
from geofish.model.methods import (
    categorical_names,
    checked_grades,
    checked_method,
    classifies,
    inputs_of,
    seasons_of,
)
from geofish.model.options import Method, TestPeriod, Validation
from geofish.model.rows import Rows, complete_rows, feature_names, rows_of
from geofish.model.scoring import FEWEST_SCORED, Judge, require_criterion
from geofish.records.ledger import drop_rows
from geofish.records.placing import is_dated, record_spans
from geofish.validation.splits import Folds, hold_out

BASELINE, MEAN, SELECTED = "climatology", "training_mean", "selected"
BASELINES = (BASELINE, MEAN)


class Design(NamedTuple):
    """`split` says whether each row is to train, or for which test.

    `schemes` has the folds of the training rows, by the name of their split.
    """

    methods: dict[str, Method]
    validation: Validation
    table: pd.DataFrame
    rows: Rows
    split: np.ndarray
    schemes: dict[str, Folds]
    group: str | None
    judge: Judge
    seed: int

    @property
    def is_training(self) -> np.ndarray:
        return self.split == "train"


def design_comparison(
    table: pd.DataFrame,
    target: str,
    features: Sequence[str] | None,
    models: Any,
    grades: Any,
    categorical: Collection[str],
    options: Mapping[str, Any],
    *,
    independent: pd.DataFrame | None = None,
    units: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Design:
    for key in options:
        require_choice("option", key, [*Validation.model_fields, *Method.model_fields])
    own = {key: value for key, value in options.items() if key in Validation.model_fields}
    validation, grading = validated(Validation, own, "The validation"), checked_grades(grades)
    common = {"features": features} | {k: v for k, v in options.items() if k not in own}
    methods = {
        name: checked_method(
            common | keys | {"features": feature_names(table, target, (common | keys)["features"])},
            f"The model '{name}'",
        )
        for name, keys in named_models(models).items()
    }
    names = feature_names(table, target, inputs_of(methods.values()))
    levelled = categorical_names(categorical, methods.values())
    seasons = [name for name in (*seasons_of(grading), options.get("by")) if name in CYCLES]
    group = validation.group or next(iter(seasons), None) or "all"
    groups = [] if group == "all" else [group]
    needed = [*names, *seasons_of(grading), *groups]
    with_effort = any(method.effort for method in methods.values())

    def usable(own: pd.DataFrame) -> pd.DataFrame:
        texts = levelled | (set(groups) - {*names, *CYCLES})
        own = complete_rows(own, target, needed, texts, with_effort=with_effort)
        return drop_rows(own, record_cells(own).isna().any(axis=1), "without a position")

    table, is_test = _set_aside(usable(table), validation.test, seed)
    split = np.where(is_test, "test", "train")
    if independent is not None:
        try:
            independent = usable(comparable_with(table, independent, target, levelled))
        except InputError as error:
            raise type(error)(f"The independent records: {error}") from None
        table, split = appended(table, independent), np.r_[split, [INDEPENDENT] * len(independent)]
    is_classification = classifies(table, target, methods.values(), grading)
    rows = rows_of(
        table,
        target,
        names,
        is_classification=is_classification,
        grades=grading,
        categorical=levelled,
        units=units,
        is_training=split == "train",
        with_effort=with_effort,
    )
    rows.attrs["has_offset"] = any(method.effort == "offset" for method in methods.values())
    for metric in (validation.metric, *(m.tune.metric for m in methods.values() if m.tune)):
        require_criterion(metric, rows)
    schemes = _schemes(rows.take(split == "train"), validation, seed)
    if not is_test.any() and len(methods) > 1 and len(schemes["validation"].scored) < 3:
        raise InputError(
            "Without a test period, the choice among models can only be judged with three folds or "
            "more. Raise `folds`, use another `scheme`, or give one model."
        )
    rows = replace(rows, groups=_groups(table, group) if groups else None)
    judge = Judge(rows, validation.map_degrees)
    return Design(
        methods, validation, table, rows, split, schemes, group if groups else None, judge, seed
    )


def named_models(models: Any) -> dict[str, dict[str, Any]]:
    """Each model's keys, by its name."""
    models = [models] if isinstance(models, str) or hasattr(models, "fit") else models
    named = models if isinstance(models, Mapping) else {Method(model=m).name: m for m in models}
    if not named or len(named) < len(models) or {*BASELINES, SELECTED} & set(named):
        raise InputError(
            "`models` must hold one or more learners with different names, other than "
            f"{BASELINE}, {MEAN} and {SELECTED}, which are always scored."
        )
    return {
        name: {"model": name, **(own or {})}
        if own is None or isinstance(own, Mapping)
        else {"model": own}
        for name, own in named.items()
    }


def _set_aside(
    table: pd.DataFrame, test: TestPeriod | bool | None, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The usable rows, and which of them are for the test."""
    if is_dated(table):
        table = drop_rows(table, np.isnat(record_spans(table).starts), "without a date")
    if isinstance(test, TestPeriod) and test.share:
        cell = record_cells(table).groupby(list(POSITION)).ngroup().to_numpy()
        order = np.random.default_rng(seed).permutation(cell.max() + 1)
        if len(order) < 2:
            raise InputError(
                "All the records lie in one cell, so none can be set aside for a test."
            )
        return table, order[cell] < max(round(test.share * len(order)), 1)
    if test and not is_dated(table):
        raise InputError(
            "The records have no `time`, so no period can be set aside for a test. Set aside a "
            "`share` of the cells, or test on an `independent` period."
        )
    if test is False or not is_dated(table):
        return table, np.zeros(len(table), bool)
    holdout = hold_out(record_spans(table), **(test.keys() if isinstance(test, TestPeriod) else {}))
    is_used = holdout.train | holdout.test
    return drop_rows(table, ~is_used, "astride the edge of the test period"), holdout.test[is_used]


def _schemes(rows: Rows, validation: Validation, seed: int) -> dict[str, Folds]:
    first, *others = (
        rows.folds(scheme, validation.folds, validation.degrees, seed)
        for scheme in (validation.scheme, *validation.also)
    )
    return {"validation": first} | {
        f"validation_{f.scheme}": f for f in others if f.scheme != first.scheme
    }


def _groups(table: pd.DataFrame, name: str) -> pd.Categorical:
    groups = level_names(table, name)
    if groups.value_counts().median() < FEWEST_SCORED:
        raise InputError(
            f"'{name}' makes {len(groups.categories):,} groups of {len(groups):,} rows, too small "
            "to be scored. Group by a season or a column of levels, or set `group: all`."
        )
    if "all" in groups.categories:
        raise InputError(f"A group of '{name}' is called 'all', as their mean is. Rename it.")
    # So that month 2 comes before month 10.
    return groups.reorder_categories(
        sorted(groups.categories, key=lambda g: g.zfill(20) if g.isdigit() else g)
    )

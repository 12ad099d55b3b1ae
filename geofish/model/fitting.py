"""`fit`: from a matched table to a `Model`."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd
from dask.system import CPU_COUNT

from geofish.core.errors import listing
from geofish.model.choosing import choose_and_train
from geofish.model.fitted import Model
from geofish.model.methods import (
    categorical_names,
    checked_grades,
    checked_method,
    classifies,
    inputs_of,
    seasons_of,
    with_ocean_for,
)
from geofish.model.reference import with_reference
from geofish.model.rows import complete_rows, feature_names, rows_of
from geofish.model.training import Context

log = logging.getLogger("geofish")


def fit(
    table: pd.DataFrame,
    target: str = "cpue",
    features: Sequence[str] | None = None,
    model: Any = "xgboost",
    *,
    task: str | None = None,
    grades: Any = None,
    categorical: Collection[str] = (),
    cube: Any = None,
    units: Mapping[str, str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Fit a learner to every complete row of a table.

    Parameters
    ----------
    features : sequence of str, optional
        Columns of the table; by default all that `match` added. `lon`, `lat`, `month`,
        `quarter` and `year` may be among them.
    model : str or scikit-learn estimator
        A learner's name, or an estimator of your own, which is cloned.
    task : {"regression", "classification"}, optional
        By default classification if the target is text or holds only 0 and 1.
    grades : quantiles, or a mapping of `quantiles` and `by`, optional
        Classify by these quantiles of the target, in each month or quarter if `by` says so.
    categorical : collection of str
        The features that hold levels, such as a fleet.
    cube : Dataset, optional
        The ocean in which to find water types.
    units : mapping, optional
        Each column's unit, for a table that has lost the `attrs` that `match` gave it.
    threads : int, optional
        Every core by default.
    **options
        `settings`, `by`, `scaling`, `cyclic`, `screen` and `tune`; see docs/models.md. For
        amounts, `family`, `power`, `effort` and `map_effort`; see docs/abundance.md.
    """
    keys = {"model": model, "features": feature_names(table, target, features), **options}
    methods, grading = [checked_method(keys, "The options of `fit`")], checked_grades(grades)
    names = feature_names(table, target, inputs_of(methods))
    levelled = categorical_names(categorical, methods)
    with_effort = methods[0].effort is not None
    table = complete_rows(
        table, target, [*names, *seasons_of(grading)], levelled, with_effort=with_effort
    )
    rows = rows_of(
        table,
        target,
        names,
        is_classification=classifies(table, target, methods, grading, task),
        grades=grading,
        categorical=levelled,
        units=units,
        with_effort=with_effort,
    )
    rows = with_ocean_for(rows, methods, cube, seed)
    trained = choose_and_train(rows, methods[0], Context(int(seed), threads or CPU_COUNT))
    return logged(with_reference(trained, rows))


def logged(model: Model) -> Model:
    """Say what was decided for the user."""
    for name, reason in model.training.get("screened_out", {}).items():
        log.info("%s leaves out %s: %s.", model.name, name, reason)
    if model.training.get("has_likelihood") is False:
        log.info(
            "%s has no likelihood. It fits the same mean, and the family only says how much a "
            "row's effort counts under an offset.",
            model.name,
        )
    if pooled := model.training.get("pooled_groups"):
        log.warning(
            "%s %s: too few records, or classes, for a model of their own; that of all rows "
            "serves.",
            model.training["by"],
            listing(pooled),
        )
    return model

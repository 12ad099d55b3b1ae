"""`fit`: from a matched table to a `Model`."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from geofish.core.axes import longitude_seam
from geofish.core.errors import InputError, listing, require_choice, require_type, suggestion
from geofish.core.feature import Feature
from geofish.core.quantities import identify_quantity
from geofish.core.units import infer_unit
from geofish.learners.registry import Problem, learner_named
from geofish.model.fitted import Model
from geofish.model.inputs import column_values, feature_matrix, record_cells
from geofish.records.cpue import require_one_effort_unit
from geofish.records.ledger import describe_dropped, drop_rows
from geofish.records.placing import holds_numbers, record_spans
from geofish.trees.flattening import flatten

log = logging.getLogger("geofish")
TASKS = ("regression", "classification")
MOST_CLASSES = 50
# Each of these gives away the others.
_OUTCOMES = {"catch", "cpue", "presence", "cpue_recorded"}


def fit(
    table: pd.DataFrame,
    target: str = "cpue",
    features: Sequence[str] | None = None,
    model: Any = "xgboost",
    *,
    task: str | None = None,
    units: Mapping[str, str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Model:
    """Fit a learner to every complete row of a table.

    Parameters
    ----------
    features : sequence of str, optional
        Columns of the table; by default all that `match` added. `lon`, `lat`, `month`,
        `quarter` and `year` may be among them.
    model : str or scikit-learn estimator
        "xgboost", "random_forest", or an estimator of your own, which is cloned.
    task : {"regression", "classification"}, optional
        By default classification if the target is text or holds only 0 and 1.
    units : mapping, optional
        Each column's unit, for a table that has lost the `attrs` that `match` gave it.
    threads : int, optional
        For a named learner; every core by default.
    """
    names = feature_names(table, target, features)
    table = complete_rows(table, target, names)
    units = {**table.attrs.get("units", {}), **_checked_units(units, [target, *names])}
    seam = longitude_seam(column_values(table, "lon")) if "lon" in names else -180.0
    matrix = feature_matrix(table, [Feature(name) for name in names], seam)
    envelope = np.stack([matrix.min(axis=0), matrix.max(axis=0)], axis=1)
    for name in [name for name, (low, high) in zip(names, envelope, strict=True) if low == high]:
        log.warning("The feature '%s' is constant, so the model learns nothing from it.", name)

    classes, observed = _encode_target(table, target, is_classification(table, target, model, task))
    problem = Problem(classes is not None, len(table), seed, threads or CPU_COUNT)
    estimator = _estimator(model, problem)
    if isinstance(model, str):
        estimator.fit(matrix, observed)
    else:
        # A pipeline of the user's own may pick its columns by name.
        estimator.fit(pd.DataFrame(matrix.astype(np.float64), columns=names), observed)

    # Boosted trees can undershoot; a negative catch rate is never meant.
    is_bounded = isinstance(model, str) or target in _OUTCOMES
    has_place = {"lon", "lat"} <= set(table)
    return Model(
        name=model_name(model),
        target=target,
        target_unit=units.get(target) if classes is None else "1",
        features=tuple(
            _feature(n, units, limits) for n, limits in zip(names, envelope, strict=True)
        ),
        envelope=envelope,
        classes=classes,
        predictor=flatten(estimator) or estimator,
        step=table.attrs.get("step"),
        seam=seam,
        floor=0.0 if classes is None and is_bounded and observed.min() >= 0 else None,
        cells=record_cells(table if has_place else pd.DataFrame({"lon": [], "lat": []}))
        .dropna()
        .drop_duplicates(),
        training=_describe_training(table, seed),
    )


def model_name(model: Any) -> str:
    return model if isinstance(model, str) else type(model).__name__


def feature_names(table: pd.DataFrame, target: str, features: Sequence[str] | None) -> list[str]:
    require_type("`table`", table, pd.DataFrame, "a table, as match gives")
    if target not in table:
        raise InputError(f"The table has no target '{target}'. {suggestion(target, table.columns)}")
    features = table.attrs.get("features", []) if features is None else features
    names = [features] if isinstance(features, str) else list(dict.fromkeys(features))
    if not names:
        raise InputError(f"No features are named. Give `features`, from: {listing(table.columns)}.")
    if leaks := [name for name in names if name == target or {name, target} <= _OUTCOMES]:
        raise InputError(
            f"The feature {listing(leaks)} gives away the target '{target}', so its skill would "
            "mean nothing. Leave it out."
        )
    return names


def complete_rows(table: pd.DataFrame, target: str, names: Sequence[str]) -> pd.DataFrame:
    """The rows with a target and every feature; the others are counted."""
    if target == "cpue":
        require_one_effort_unit(table)
    observed = table[target]
    is_numeric = holds_numbers(observed)
    is_known = np.isfinite(column_values(table, target)) if is_numeric else observed.notna()
    table = drop_rows(table, ~is_known, f"without a value of {target}")
    for name in names:
        table = drop_rows(
            table, ~np.isfinite(column_values(table, name)), f"without a value of {name}"
        )
    if len(table) < 2:
        raise InputError(
            f"{len(table)} rows have the target and every feature, too few to fit a model. "
            f"Rows left out: {describe_dropped(table)}."
        )
    return table


def is_classification(table: pd.DataFrame, target: str, model: Any, task: str | None) -> bool:
    if task is not None:
        require_choice("task", task, TASKS)
    if not isinstance(model, str):
        from sklearn.base import BaseEstimator, is_classifier

        if not isinstance(model, BaseEstimator):
            raise InputError(f"`model` is {model!r}; expected a name or a scikit-learn estimator.")
        if task is not None and is_classifier(model) != (task == "classification"):
            raise InputError(f"{model_name(model)} is not an estimator for {task}.")
        return bool(is_classifier(model))
    if task is not None:
        return task == "classification"
    if target in ("catch", "cpue"):
        return False
    return not holds_numbers(table[target]) or bool(table[target].isin([0, 1]).all())


def _encode_target(
    table: pd.DataFrame, target: str, classify: bool
) -> tuple[tuple | None, np.ndarray]:
    if not classify:
        return None, column_values(table, target)
    codes, labels = pd.factorize(table[target], sort=True)
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise InputError(
            f"The target '{target}' has {len(labels)} distinct value(s) in these rows "
            f"({listing(labels)}); a classifier needs 2 to {MOST_CLASSES}. Presence needs "
            "absences too, and numbers must not be stored as text."
        )
    return tuple(v if isinstance(v, int | float) else str(v) for v in labels.tolist()), codes


def _estimator(model: Any, problem: Problem) -> Any:
    if isinstance(model, str):
        return learner_named(model).build(problem)
    from sklearn.base import clone

    if problem.is_classification and not hasattr(model, "predict_proba"):
        raise InputError(
            f"{model_name(model)} gives no probabilities, which maps need. Wrap it in "
            "sklearn.calibration.CalibratedClassifierCV."
        )
    estimator = clone(model)
    unseeded = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, problem.seed))


def _checked_units(units: Mapping[str, str] | None, names: list[str]) -> Mapping[str, str]:
    known = {*names, *(Feature.from_name(name).variable for name in names)}
    if units and not known & set(units):
        raise InputError(f"`units` names {listing(units)}; expected some of {listing(names)}.")
    return units or {}


def _feature(name: str, units: Mapping[str, str], limits: np.ndarray) -> Feature:
    """A known quantity whose unit was lost gets it back, if its values allow only one."""
    variable = Feature.from_name(name).variable
    quantity = identify_quantity(variable)
    inferred = infer_unit(quantity, *limits) if quantity else None
    unit = units.get(name) or units.get(variable) or inferred
    return Feature.from_name(name, unit)


def _describe_training(table: pd.DataFrame, seed: int) -> dict[str, Any]:
    training: dict[str, Any] = {
        "rows": len(table),
        "seed": int(seed),
        "simulated": bool(table.attrs.get("simulated")),
    }
    if "time" in table and pd.api.types.is_datetime64_any_dtype(table["time"]):
        days = record_spans(table).starts.astype("datetime64[D]")
        training |= {"first": str(np.nanmin(days)), "last": str(np.nanmax(days))}
    return training

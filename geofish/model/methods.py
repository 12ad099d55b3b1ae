"""Users' options as checked methods, before any fitting."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from geofish.core.documents import validated
from geofish.core.errors import InputError, listing, require_choice, require_extra
from geofish.core.steps import CYCLES
from geofish.learners.registry import EXTRAS, learner_named
from geofish.model.amounts import models_amounts, require_amounts, require_consistent
from geofish.model.choosing import grid_values, search_space
from geofish.model.options import Grades, Method
from geofish.model.rows import Rows
from geofish.model.scoring import criterion
from geofish.records.placing import holds_numbers

log = logging.getLogger("geofish")
TASKS = ("regression", "classification")


def checked_method(keys: Mapping[str, Any], origin: str) -> Method:
    """`keys` must hold the `model` and its `features`."""
    method = validated(Method, dict(keys), origin)
    features = method.features or []
    method = method.changed(settings=_checked_settings(method, method.settings))
    require_consistent(method)
    for extra in filter(method.wants, EXTRAS):
        require_extra(extra, extra, f"Fitting {method.name}")
    if method.features == [method.by]:
        raise InputError(f"'{method.by}' makes the groups, so their models need another feature.")
    for name in method.cyclic or ():
        require_choice("cyclic feature", name, features)
    for name in (*method.screen.keep, *method.screen.prefer) if method.screen else ():
        require_choice("feature in `screen`", name, features)
    for name, values in search_space(method, method.tune).items() if method.tune else ():
        for value in grid_values(values):
            _checked_settings(method, {name: value})
    return method


def checked_grades(grades: Any) -> Grades | None:
    if grades is None:
        return None
    return validated(
        Grades, grades if isinstance(grades, Mapping) else {"quantiles": grades}, "`grades`"
    )


def seasons_of(grades: Grades | None) -> list[str]:
    """The column that the grades go by, if any."""
    return [grades.by] if grades and grades.by else []


def inputs_of(methods: Iterable[Method]) -> list[str]:
    """Every feature, and every column that gives a place or makes groups."""
    return list(
        {name: None for m in methods for name in (*(m.features or ()), *m.place, m.by) if name}
    )


def categorical_names(named: str | Collection[str], methods: Collection[Method]) -> set[str]:
    """Those that are `named`, and any column but a season by which a model is fitted."""
    names = {named} if isinstance(named, str) else set(named)
    for name in names:
        if name not in inputs_of(methods):
            raise InputError(
                f"'{name}' is `categorical`, but is not among the features "
                f"({listing(inputs_of(methods))}). Add it to `features`."
            )
        if name in CYCLES:
            raise InputError(
                f"A map follows its own {name}, so that cannot be held at one level. Leave it out "
                f"of `categorical`, or fit a model for each with `by: {name}`."
            )
    return names | {method.by for method in methods if method.by and method.by not in CYCLES}


def classifies(
    table: pd.DataFrame,
    target: str,
    methods: Collection[Method],
    grades: Grades | None,
    task: str | None = None,
) -> bool:
    if task is not None:
        require_choice("task", task, TASKS)
    claims = {"`task`": task == "classification"} if task else {}
    claims |= {"`grades`": True} if grades else {}
    for method in [method for method in methods if not isinstance(method.model, str)]:
        from sklearn.base import is_classifier

        claims[method.name] = is_classifier(method.model)
    if sequences := [method.name for method in methods if method.wants("window")]:
        raise InputError(
            f"{listing(sequences)} can only forecast series. For a table's rows, use mlp."
        )
    if len(set(claims.values())) > 1:
        kinds = (f"{name} is for {TASKS[claim]}" for name, claim in claims.items())
        raise InputError(f"Expected one task, but {listing(kinds)}.")
    if claims:
        result = any(claims.values())
    else:
        values = table[target].dropna()
        is_amount = target in ("catch", "cpue") or any(map(models_amounts, methods))
        result = not is_amount and (not holds_numbers(values) or bool(values.isin([0, 1]).all()))
    if result and (unable := [method.name for method in methods if method.wants("numbers")]):
        raise InputError(
            f"{listing(unable)} can only predict numbers, but '{target}' has classes. Use "
            "geographical_forest or spatial_process."
        )
    for tune in [method.tune for method in methods if method.tune]:
        criterion(tune.metric, result)
    for method in methods:
        require_amounts(table, target, method, result)
    return result


def with_ocean_for(rows: Rows, methods: Collection[Method], cube: Any, seed: int) -> Rows:
    """The rows with cells of the cube, if any of the methods learns from those."""
    wanting = [method for method in methods if method.wants("cells")]
    if not wanting:
        return rows
    names: Sequence[str] = list({n: None for m in wanting for n in (*m.plain_features, *m.place)})
    if levelled := [name for name in names if rows.feature(name).levels]:
        raise InputError(
            f"Water has no {listing(levelled)}. Give water types `features` without it."
        )
    if cube is None:
        log.warning("No cube has all the features, so water types are found among the records.")
        return rows
    return rows.with_ocean(cube, names, seed)


def _checked_settings(method: Method, settings: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(method.model, str):
        return learner_named(method.model).checked(settings)
    from sklearn.base import BaseEstimator, is_classifier

    if not isinstance(method.model, BaseEstimator):
        raise InputError(
            f"`model` is {method.model!r}; expected a name or a scikit-learn estimator."
        )
    if is_classifier(method.model) and not hasattr(method.model, "predict_proba"):
        raise InputError(
            f"{method.name} gives no probabilities, which maps need. Wrap it in "
            "sklearn.calibration.CalibratedClassifierCV."
        )
    for name in settings:
        require_choice(f"setting of {method.name}", name, method.model.get_params())
    return dict(settings)

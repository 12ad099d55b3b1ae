"""A recipe's models as the arguments of `compare`, checked on the records alone."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.errors import InputError, RecipeError, require_choice
from geofish.core.feature import COORDINATE_FEATURES, POSITION, Feature
from geofish.model.design import Design, design_comparison
from geofish.model.inputs import column_values
from geofish.model.options import Fitting, Method
from geofish.model.rows import OUTCOMES
from geofish.records.matching import list_features
from geofish.study.recipe import Recipe


def comparisons_of(recipe: Recipe, cube: xr.Dataset) -> list[dict[str, Any]]:
    """For the recipe's features; then for the maps, if those need other features."""
    lags = {name: variable.lags for name, variable in recipe.variables.items()}
    features = recipe.features
    if features is None:
        own = [feature.name for feature in list_features(cube, None, lags)]
        features = [*(recipe.measured or own), *recipe.categorical]
    models = {name: method.model_dump(exclude_unset=True) for name, method in recipe.models.items()}
    named = [*features, *(name for keys in models.values() for name in keys.get("features") or ())]
    _require_known(named, recipe, [*recipe.measured])
    _require_known(recipe.map_features or [], recipe, [])
    outcomes = {recipe.target, recipe.prepare.presence and recipe.prepare.presence.column}
    outcomes |= OUTCOMES if recipe.target in OUTCOMES else set()
    for name, section in recipe.measured.items():
        if name in named and (section.column or name) in outcomes:
            raise RecipeError(f"The measured '{name}' gives away the target. Leave it out.")
    if all(name in COORDINATE_FEATURES for name in recipe.map_features or named):
        raise RecipeError("`features` names no variable of the cube; expected at least one.")
    for name in recipe.categorical:
        if name not in (*named, *(recipe.map_features or ())):
            raise RecipeError(f"'{name}' is `categorical`, but no feature. Add it to `features`.")
    common = recipe.model_dump(include=set(Fitting.model_fields), exclude_unset=True)
    common |= recipe.validation.model_dump(exclude_unset=True, exclude={"independent"})
    common |= {
        "grades": recipe.grades and recipe.grades.keys(),
        "categorical": [*recipe.categorical],
    }
    first = common | {"categorical": [name for name in recipe.categorical if name in named]}
    comparisons = [first | {"features": features, "models": models}]
    if names := recipe.map_features:
        models = {name: _kept_to(keys, names) for name, keys in models.items()}
        comparisons.append(_kept_to(common, names) | {"features": names, "models": models})
    if recipe.scenarios and not recipe.keep_position:
        last = comparisons[-1]
        if (unplaced := _without_position(last)) != last:
            comparisons[1:] = [unplaced]
    return comparisons


def _without_position(keys: dict[str, Any]) -> dict[str, Any]:
    """A spatial learner cannot do without it; if no other is left, XGBoost serves."""

    def unplaced(own: dict[str, Any]) -> dict[str, Any]:
        names = own.get("features") or keys["features"]
        kept = [name for name in names if name not in POSITION]
        if kept == names:
            return own
        return _kept_to(own, kept) | ({"features": kept} if "features" in own else {})

    models = {
        name: unplaced(own)
        for name, own in keys["models"].items()
        if not Method(**{"model": name} | own).wants("place")
        and set(own.get("features") or keys["features"]) - set(COORDINATE_FEATURES)
    }
    return unplaced(keys) | {"models": models or {"xgboost": {}}}


def _kept_to(keys: dict[str, Any], features: list[str]) -> dict[str, Any]:
    """A model's keys for the second comparison, without mention of the first one's features."""
    keys = {key: value for key, value in keys.items() if key != "features"}
    if "categorical" in keys:
        keys["categorical"] = [name for name in keys["categorical"] if name in features]
    if keys.get("cyclic"):
        keys["cyclic"] = {name: v for name, v in keys["cyclic"].items() if name in features}
    if screen := keys.get("screen"):
        lists = {
            key: [n for n in screen.get(key, ()) if n in features] for key in ("keep", "prefer")
        }
        keys["screen"] = screen | lists
    return keys


def _require_known(names: list[str], recipe: Recipe, measured: list[str]) -> None:
    plain = [*recipe.variables, *COORDINATE_FEATURES, *measured, *recipe.categorical]
    for feature in map(Feature.from_name, names):
        require_choice("feature", feature.variable, recipe.variables if feature.lag else plain)


def rehearsed(
    records: pd.DataFrame, independent: pd.DataFrame | None, recipe: Recipe, keys: dict[str, Any]
) -> Design:
    """The comparison's design, with row numbers standing in for the cube's values."""
    if pd.Series(column_values(records, recipe.target)).nunique() < 2:
        raise InputError(
            f"The target '{recipe.target}' has the same value, or none, in all {len(records):,} "
            "records of the study, so there is nothing to learn. Check the species and the columns."
        )
    options = dict(keys)
    features, models, grades, categorical = (
        options.pop(k) for k in ("features", "models", "grades", "categorical")
    )
    names = [*features, *(name for own in models.values() for name in own.get("features") or ())]
    of_cube = [
        n
        for n in names
        if Feature.from_name(n).variable in recipe.variables and n not in recipe.measured
    ]

    def filled(own: pd.DataFrame) -> pd.DataFrame:
        return own.assign(**dict.fromkeys(of_cube, np.arange(len(own))))

    return design_comparison(
        filled(records),
        recipe.target,
        features,
        models,
        grades,
        categorical,
        options,
        independent=None if independent is None else filled(independent),
        seed=recipe.seed,
    )

"""Everything that can be checked about a recipe before any long work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.errors import RecipeError, require_choice
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.files import input_stamp
from geofish.cube.building import CubePlan, plan_cube
from geofish.maps.layers import require_seasons_within
from geofish.maps.scenarios import check_scenarios
from geofish.model.comparison import check_comparison
from geofish.records.matching import list_features
from geofish.study.observations import study_records
from geofish.study.recipe import Recipe


@dataclass(frozen=True)
class StudyPlan:
    """A lazy cube, the records that lie in it, and the features that the models will get."""

    recipe: Recipe
    cube: CubePlan
    records: pd.DataFrame
    zones: Any
    records_stamp: list[str]
    features: list[str]
    folds: np.ndarray

    @property
    def lags(self) -> dict[str, list[int]]:
        """The lags of each variable that the features are made from."""
        lags: dict[str, list[int]] = {}
        for feature in map(Feature.from_name, self.features):
            if feature.name not in COORDINATE_FEATURES:
                lags.setdefault(feature.variable, []).extend([feature.lag] if feature.lag else [])
        return lags

    @property
    def inputs(self) -> list[Path]:
        return [*self.cube.inputs, *self.recipe.record_files(), *self.recipe.zone_files()]


def with_area(recipe: Recipe) -> tuple[Recipe, Any]:
    """The recipe with a grid that has bounds, and its zones if it has any."""
    if recipe.zones is None:
        return recipe, None
    from geofish.study.area import with_zones

    return with_zones(recipe)


def plan_recipe_cube(recipe: Recipe) -> CubePlan:
    plan = plan_cube(
        recipe.grid.value(), recipe.period.value(), recipe.variable_keys(), recipe.catalogs
    )
    plan.attrs["title"] = recipe.title
    if recipe.simulated:
        plan.attrs["comment"] = "Made from simulated data."
    return plan


def plan_study(recipe: Recipe) -> StudyPlan:
    if not recipe.records:
        raise RecipeError(
            "The recipe has no `records`, so there is nothing to fit. Add them, or build the "
            "cube alone with `geofish cube`."
        )
    # Taken before the files are read, so that an edit made meanwhile is not missed next time.
    stamp = [input_stamp(file) for file in recipe.zone_files()]
    recipe, zones = with_area(recipe)
    cube = plan_recipe_cube(recipe)
    features = _features(recipe, cube.dataset)
    require_seasons_within(features, recipe.period.step)
    used = [Feature.from_name(name).variable for name in features]
    check_scenarios(recipe.scenario_changes(), list(recipe.variables), used)
    if recipe.target in recipe.variables:
        raise RecipeError(
            f"The target '{recipe.target}' is a variable; expected a column of the records."
        )

    stamp += [input_stamp(file) for file in recipe.record_files()]
    records = study_records(recipe, zones)
    test = recipe.validation.test
    folds = check_comparison(
        records, recipe.target, recipe.models, test.start, test.end, recipe.validation.folds
    )
    plan = StudyPlan(recipe, cube, records, zones, stamp, features, folds)
    list_features(cube.dataset, list(plan.lags), plan.lags)
    return plan


def _features(recipe: Recipe, cube: xr.Dataset) -> list[str]:
    if recipe.features is None:
        lags = {name: variable.lags for name, variable in recipe.variables.items()}
        return [feature.name for feature in list_features(cube, None, lags)]
    for feature in map(Feature.from_name, recipe.features):
        allowed = recipe.variables if feature.lag else [*recipe.variables, *COORDINATE_FEATURES]
        require_choice("feature", feature.variable, allowed)
    if all(name in COORDINATE_FEATURES for name in recipe.features):
        raise RecipeError("`features` names no variable of the cube; expected at least one.")
    return list(dict.fromkeys(recipe.features))

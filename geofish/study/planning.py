"""Everything that can be checked about a recipe before any long work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.errors import InputError, RecipeError, require_choice
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.files import input_stamp
from geofish.core.grid import describe_box
from geofish.core.steps import format_time
from geofish.cube.building import CubePlan, plan_cube
from geofish.maps.layers import require_seasons_within
from geofish.maps.scenarios import check_scenarios
from geofish.model.comparison import check_comparison
from geofish.records.ledger import drop_rows
from geofish.records.matching import list_features
from geofish.records.placing import place_records, record_spans
from geofish.records.reading import read_records
from geofish.spatial.regridding import MIN_INSIDE, grid_coordinates
from geofish.study.recipe import Recipe


@dataclass(frozen=True)
class StudyPlan:
    """A lazy cube, the records that lie in it, and the features that the models will get."""

    recipe: Recipe
    cube: CubePlan
    records: pd.DataFrame
    records_stamp: str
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
        assert self.recipe.records is not None
        return [*self.cube.inputs, Path(self.recipe.records.path)]


def plan_recipe_cube(recipe: Recipe) -> CubePlan:
    plan = plan_cube(
        recipe.grid.value(), recipe.period.value(), recipe.variable_keys(), recipe.catalogs
    )
    plan.attrs["title"] = recipe.title
    if recipe.simulated:
        plan.attrs["comment"] = "Made from simulated data."
    return plan


def plan_study(recipe: Recipe) -> StudyPlan:
    if recipe.records is None:
        raise RecipeError(
            "The recipe has no `records`, so there is nothing to fit. Add them, or build the "
            "cube alone with `geofish cube`."
        )
    cube = plan_recipe_cube(recipe)
    features = _features(recipe, cube.dataset)
    require_seasons_within(features, recipe.period.step)
    used = [Feature.from_name(name).variable for name in features]
    check_scenarios(recipe.scenario_changes(), list(recipe.variables), used)
    if recipe.target in recipe.variables:
        raise RecipeError(
            f"The target '{recipe.target}' is a variable; expected a column of the records."
        )

    # Taken before the file is read, so that an edit made meanwhile is not missed next time.
    stamp = input_stamp(Path(recipe.records.path))
    records = _with_target(read_records(**recipe.records.keys("coast_km")), recipe.target)
    records = _in_study(records, recipe)
    records.attrs["simulated"] = recipe.simulated
    test = recipe.validation.test
    folds = check_comparison(
        records, recipe.target, recipe.models, test.start, test.end, recipe.validation.folds
    )
    plan = StudyPlan(recipe, cube, records, stamp, features, folds)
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


def _with_target(records: pd.DataFrame, target: str) -> pd.DataFrame:
    """Presence may follow from the catch."""
    amount = next((name for name in ("catch", "cpue") if name in records), None)
    if target == "presence" and target not in records and amount:
        return records.assign(
            presence=(records[amount] > 0).astype(float).where(records[amount].notna())
        )
    if target == "cpue" and target not in records:
        raise InputError(
            "The target is cpue, but the records have no catch and effort to compute it from "
            f"(found: {', '.join(records)}). Name them with `columns`, such as "
            "{catch: weight, effort: hours}, or set another `target`."
        )
    require_choice("target", target, records.columns)
    return records


def _in_study(records: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    grid, period = recipe.grid.value(), recipe.period.value()
    if "time" not in records:
        raise InputError("The records have no year; a study needs one to hold out test years.")
    starts, ends = record_spans(records)
    lon, lat = records["lon"], records["lat"]
    extent = describe_box(lon.min(), lon.max(), lat.min(), lat.max())
    dates = f"{format_time(starts.min(), 'month')} to {format_time(starts.max(), 'month')}"

    is_in_period = (starts >= period.start) & (starts < period.stop) & (ends <= period.stop)
    records = drop_rows(records, ~is_in_period, "outside the period")
    if len(records):
        places = place_records(records, xr.Dataset(coords=grid_coordinates(grid)))
        records = drop_rows(records, places.inside < MIN_INSIDE, "outside the grid")
    if records.empty:
        raise InputError(
            f"No record lies in the study ({grid}; {period}). The records span {extent}, from "
            f"{dates}. Change the grid or the period."
        )
    return records

"""Everything that can be checked about a recipe before any long work."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.errors import RecipeError, listing, require_choice
from geofish.core.feature import COORDINATE_FEATURES, POSITION, Feature
from geofish.core.hashes import input_stamp
from geofish.core.period import parse_when
from geofish.core.steps import shift_time, time_spans
from geofish.cube.building import CubePlan, plan_cube
from geofish.cube.specs import read_spec
from geofish.cube.temporal import climatology
from geofish.maps.layers import require_seasons_within
from geofish.model.design import Design
from geofish.model.methods import inputs_of
from geofish.records.ledger import quietly
from geofish.records.matching import list_features
from geofish.records.selecting import level_name
from geofish.sources.catalog import load_catalog
from geofish.study.comparisons import comparisons_of, rehearsed
from geofish.study.measured import measured_columns, with_measured
from geofish.study.observations import study_records
from geofish.study.projection_planning import ProjectionPlan, plan_projection
from geofish.study.recipe import OF_THE_CUBE, WITHOUT_POSITION, CubeRecipe, Recipe


@dataclass(frozen=True)
class StudyPlan:
    """A lazy cube, the records that lie in it, and the comparisons that will be made.

    `comparisons` has the arguments of `compare`: for the recipe's features, then for the maps if
    those need others. The last draws the maps. `design` is the
    first, as far as the records alone can tell.
    """

    recipe: Recipe
    cube: CubePlan
    projection: ProjectionPlan
    records: pd.DataFrame
    independent: pd.DataFrame | None
    zones: Any
    records_stamp: list[str]
    comparisons: list[dict[str, Any]]
    design: Design

    @property
    def features(self) -> list[str]:
        """Of all the models."""
        of_maps = self.comparisons[-1]["features"] if len(self.comparisons) > 1 else ()
        return list(dict.fromkeys([*inputs_of(self.design.methods.values()), *of_maps]))

    @property
    def lags(self) -> dict[str, list[int]]:
        """The lags of each of the cube's variables that the features are made from."""
        lags: dict[str, list[int]] = {}
        for feature in map(Feature.from_name, self.features):
            if feature.variable in self.recipe.variables:
                lags.setdefault(feature.variable, []).extend([feature.lag] if feature.lag else [])
        return lags

    def ocean(self, cube: xr.Dataset) -> xr.Dataset:
        """What the models learn from and map: the cube, or for a climatology, its usual year."""
        if not self.recipe.prepare.climatology or "time" not in cube.dims:
            return cube
        if period := self.recipe.independent_period():
            cube = cube.isel(time=period.spans.holding(time_spans(cube).starts) < 0)
        step = self.recipe.period.step
        return climatology(cube, step).drop_dims("time", errors="ignore").assign_attrs(step=step)

    @property
    def endings(self) -> list[str]:
        """What each comparison adds to its models' names."""
        return ["", OF_THE_CUBE if self.recipe.map_features else WITHOUT_POSITION][
            : len(self.comparisons)
        ]

    @property
    def runs(self) -> dict[str, CubePlan]:
        return self.projection.cubes

    @property
    def cubes(self) -> list[CubePlan]:
        return [self.cube, *self.runs.values()]

    @property
    def inputs(self) -> list[Path]:
        fields = dict.fromkeys(file for cube in self.cubes for file in cube.inputs)
        return [*fields, *self.recipe.record_files(), *self.recipe.zone_files()]


def with_area[Kind: CubeRecipe](recipe: Kind) -> tuple[Kind, dict[str, Any]]:
    """The recipe with a grid that has bounds, and each set of its zones."""
    if not recipe.zones:
        return recipe, {}
    from geofish.study.area import with_zones

    return with_zones(recipe)


def plan_recipe_cube(recipe: CubeRecipe) -> CubePlan:
    if not recipe.variables:
        raise RecipeError("The recipe has no `variables`, so there is no cube to build.")
    plan = plan_cube(
        recipe.grid.value(),
        recipe.period.value(),
        recipe.variable_keys(),
        recipe.catalogs,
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
    if recipe.target in recipe.variables:
        raise RecipeError(
            f"The target '{recipe.target}' is a variable; expected a column of the records."
        )
    # Taken before the files are read, so that an edit made meanwhile is not missed next time.
    stamp = [input_stamp(file) for file in recipe.zone_files([*recipe.zone_sets().values()])]
    recipe, zone_sets = with_area(recipe)
    zones = zone_sets.get("")
    cube = plan_recipe_cube(recipe)
    comparisons = comparisons_of(recipe, cube.dataset)
    stamp += [input_stamp(file) for file in recipe.record_files()]
    records, independent = study_records(recipe, zones)
    measured, others = (
        own if own is None else with_measured(own, measured_columns(recipe, own, cube.dataset))
        for own in (records, independent)
    )
    # The rows that are left out here are counted when the models are fitted.
    with quietly():
        designs = [rehearsed(measured, others, recipe, keys) for keys in comparisons]
    projection = plan_projection(recipe, cube.dataset, designs[-1], zones)
    plan = StudyPlan(
        recipe, cube, projection, records, independent, zones, stamp, comparisons, designs[0]
    )
    list_features(cube.dataset, list(plan.lags), plan.lags)
    _check_maps(plan, designs[-1])
    return plan


def _check_maps(plan: StudyPlan, design: Design) -> None:
    recipe, cube, features = plan.recipe, plan.cube.dataset, design.rows.features
    used = [feature.variable for feature in features if not feature.levels]
    if lacking := [name for name in used if name not in (*recipe.variables, *COORDINATE_FEATURES)]:
        raise RecipeError(
            f"The measured {listing(lacking)} cannot be mapped, as the cube has no such variable. "
            "Add one, or name the features of a second model, for the maps, in `map_features`."
        )
    require_seasons_within(used, recipe.period.step)
    for name in [name for name in used if recipe.prepare.climatology and name in recipe.variables]:
        spec = read_spec(
            name,
            recipe.variable_keys()[name],
            recipe.period.value(),
            partial(load_catalog, recipe.catalogs),
        )
        if any(step.name == "anomaly" for step in spec.derive):
            raise RecipeError(
                f"'{name}' is an anomaly, whose usual year is nothing but noise. Use the variable "
                "itself, or leave out `prepare: {climatology: true}`."
            )
    for feature in [feature for feature in features if recipe.categorical.get(feature.name)]:
        require_choice(
            f"level of {feature.name}", level_name(recipe.categorical[feature.name]), feature.levels
        )
    report = recipe.report
    for name in filter(None, (*report.models, *(report.explained or ()), report.geoshapley)):
        require_choice("model of the report", name, recipe.models)
        if name not in design.methods:
            raise RecipeError(
                f"The report's model {name} needs position, but the maps of a study with scenarios "
                "are drawn without. Name another, or set `keep_position: true`."
            )
    if report.geoshapley and not set(POSITION) <= set(
        inputs_of([design.methods[report.geoshapley]])
    ):
        raise RecipeError(
            f"GeoShapley needs the place, which {report.geoshapley} does not use. Add lon and lat "
            "to its features, or name a spatial learner; with scenarios, set `keep_position: true`."
        )
    if recipe.report.year is not None:
        has_series = any("time" in plan.ocean(cube)[name].dims for name in used if name in cube)
        _check_year(recipe, recipe.report.year, max(f.lag for f in features), has_series)


def _check_year(recipe: Recipe, year: int, lag: int, has_series: bool) -> None:
    """Part of a year would differ from the others by its season alone."""
    period, (first, stop) = recipe.period.value(), parse_when(year)
    mapped = shift_time(np.array([period.start]), period.step, lag)[0], period.stop
    if not has_series or first < mapped[0] or stop > mapped[1] or (first, stop) == mapped:
        raise RecipeError(
            f"Cannot hold {year} against the other years. That needs a period with all of it and "
            "more in it, and a feature that is a series, not a climatology."
        )

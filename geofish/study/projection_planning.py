"""A recipe's scenarios and outlook: the fields that they read, all checked before any long work."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import xarray as xr

from geofish.core.errors import InputError, RecipeError, require_choice
from geofish.core.feature import Feature
from geofish.core.grid import Box, Grid
from geofish.core.hashes import digest, input_stamp
from geofish.core.lineage import lineage_of
from geofish.core.period import Period
from geofish.cube.building import CubePlan, plan_cube
from geofish.maps.ensembles import require_members
from geofish.maps.projection import BASELINE_SCENARIO, felt_effects
from geofish.model.design import Design
from geofish.model.resampling import blocks_of, require_replicates
from geofish.scenarios.changes import CONTENT
from geofish.scenarios.perturbing import Changes
from geofish.scenarios.reach import Steps, box_among, reached_inputs, subject_of
from geofish.scenarios.remaking import as_derive, keys_of_run
from geofish.sources.fields import list_fields
from geofish.spatial.regridding import empty_map
from geofish.study.projection_sections import ChangeSection
from geofish.study.recipe import Recipe
from geofish.study.sections import VariableSection

log = logging.getLogger("geofish")

# The one variable of a cube that holds a field of changes.
_AMOUNT = "change"
# Such a field is read on cells no larger than this, in degrees, and averaged from there.
_COARSEST = 1.0


@dataclass(frozen=True)
class ProjectionPlan:
    """`cubes` has each further cube to build, by what it is for. `zones` are the indicators'."""

    recipe: Recipe
    used: list[str]
    zones: Any
    cubes: dict[str, CubePlan] = field(default_factory=dict)

    def changes(self, name: str, build: Callable[[str], xr.Dataset]) -> Changes:
        """A scenario as `perturb` takes it, with its fields from `build`, which gets a label."""
        changes = {}
        for variable, section in self.recipe.scenarios[name].items():
            changes[variable] = keys = section.keys(*section.fields())
            for key, own in section.fields().items():
                if key == "replace":
                    keys[key] = _given(own)
                    continue
                plan = self.cubes[label := label_of(key, variable, name)]
                stamps = [input_stamp(file) for file in plan.inputs]
                content = digest(plan.makings[_AMOUNT], stamps)
                keys[key] = build(label)[_AMOUNT].assign_attrs({CONTENT: content})
        return changes


def label_of(key: str, variable: str, scenario: str = "the outlook") -> str:
    return f"{scenario} ({key} of {variable})"


def plan_projection(recipe: Recipe, cube: xr.Dataset, design: Design, zones: Any) -> ProjectionPlan:
    used = list(dict.fromkeys(f.variable for f in design.rows.features if f.variable in cube))
    plan = ProjectionPlan(recipe, used, _indicator_zones(recipe, zones))
    for name in recipe.scenarios:
        _plan_scenario(plan, name, cube, design)
    require_choice("reference", recipe.reference, [BASELINE_SCENARIO, *recipe.scenarios])
    for members in recipe.ensembles.values():
        require_members(members, [name for name in recipe.scenarios if name != recipe.reference])
    if (wanted := recipe.uncertainty) and wanted.replicates:
        require_replicates(wanted.replicates)
        blocks_of(design.table[design.is_training], wanted.blocks, wanted.degrees)
    has_series = not recipe.prepare.climatology and any("time" in cube[name].dims for name in used)
    is_yearly = recipe.indicators and recipe.indicators.by == "year"
    if not has_series and (recipe.outlook or recipe.composites or is_yearly):
        raise RecipeError(
            "An outlook, composites and indicators by year need maps that change from year to "
            "year, but every feature is a climatology or static."
        )
    if recipe.composites:
        indices = [name for name in recipe.variables if cube[name].dims == ("time",)]
        require_choice("index (a variable without a place)", recipe.composites.index, indices)
    if recipe.outlook:
        with _within("The outlook"):
            _plan_outlook(plan, cube)
    return plan


@contextmanager
def _within(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{what}: {error}") from None


def _given(section: VariableSection) -> dict[str, Any]:
    return section.model_dump(exclude_unset=True, exclude={"lags"})


def _plan_scenario(plan: ProjectionPlan, name: str, cube: xr.Dataset, design: Design) -> None:
    recipe = plan.recipe
    for variable, section in recipe.scenarios[name].items():
        for key in [key for key in section.fields() if key != "replace"]:
            with _within(f"Scenario '{name}', `{key}` of '{variable}'"):
                keys = {"regrid": "linear"} | _amount_keys(cube, variable, section, key)
                plan.cubes[label_of(key, variable, name)] = plan_cube(
                    _amount_grid(plan, cube, variable),
                    recipe.period.value(),
                    {_AMOUNT: keys},
                    recipe.catalogs,
                )
    changes = plan.changes(name, lambda label: plan.cubes[label].dataset)
    effects = felt_effects(name, cube, changes, plan.used)
    for variable, effect in effects.items():
        for number, own in enumerate(effect.plans):
            plan.cubes[label_of(("run", "unchanged run")[number], variable, name)] = own
    for label, method in design.methods.items():
        if not set(effects) & {Feature.from_name(own).variable for own in method.features or ()}:
            log.warning("The run will stop if %s is selected: it cannot feel '%s'.", label, name)


def _amount_grid(plan: ProjectionPlan, cube: xr.Dataset, variable: str) -> Grid:
    """The cube's, with the boxes of any indices that are made from the variable."""
    subject, grid = subject_of(variable, cube), plan.recipe.grid.value()
    grid = Grid(*grid.box, grid.resolution / ceil(grid.resolution / _COARSEST - 1e-9))
    for lineage in (lineage_of(cube[name]) for name in plan.used):
        box = box_among(lineage.steps[len(subject.steps) :])
        if box and any(reached_inputs(subject, lineage, knows_depth=True)):
            grid = _holding(grid, box)
    return grid


def _holding(grid: Grid, box: Box) -> Grid:
    """Wider by whole cells, the short way round."""

    def more(wanted: float, room: float) -> float:
        cells = min(ceil(wanted / grid.resolution - 1e-9), int(room / grid.resolution + 1e-9))
        return max(cells, 0) * grid.resolution

    turn = 360 * round((grid.west + grid.east - box.west - box.east) / 720)
    west = grid.west - more(grid.west - box.west - turn, 360 - (grid.east - grid.west))
    east = grid.east + more(box.east + turn - grid.east, 360 - (grid.east - west))
    south = grid.south - more(grid.south - box.south, grid.south + 90)
    north = grid.north + more(box.north - grid.north, 90 - grid.north)
    return Grid(west % 360, west % 360 + east - west, south, north, grid.resolution)


def _amount_keys(
    cube: xr.Dataset, variable: str, section: ChangeSection, key: str
) -> dict[str, Any]:
    """A climate model's field is made as the variable is. Any other is taken as it comes."""
    keys = _given(section.fields()[key])
    if key not in ("future", "historical"):
        names = list_fields(keys["path"]) if "path" in keys and "variable" not in keys else []
        only = {"variable": names[0] if len(names) == 1 else variable}
        # A change of 2 K is not a temperature of -271 °C.
        return only | {"quantity": "other"} | keys
    if key == "historical" and section.future and not {"path", "source"} & set(keys):
        if "climatology" not in keys:
            raise InputError("Give its own files, or its years, as `climatology: {start, end}`.")
        keys = keys_of_run(_given(section.future), keys)
    subject = subject_of(variable, cube)
    origins = subject.origins if subject.variable else subject.origins[:1]
    depth = None if not origins or origins[0].depth == "column" else origins[0].depth
    at_the_surface = {"temperature": "sst", "salinity": "sss"} if depth == 0 else {}
    names = [at_the_surface.get(o.quantity or "", o.quantity or o.variable) for o in origins]
    own = {"variable": names, "depth": depth, "derive": as_derive(_plain(subject.steps))}
    return own | {"climatology": True} | keys


def _plain(steps: Steps) -> Steps:
    """What is the same in both of two fields drops out of their difference."""
    return [step for step in steps if step[0] not in ("anomaly", "fill_gaps")]


def _plan_outlook(plan: ProjectionPlan, cube: xr.Dataset) -> None:
    recipe, period = plan.recipe, plan.recipe.period.value()
    assert recipe.outlook is not None
    for variable, section in recipe.outlook.variables.items():
        require_choice("variable", variable, recipe.variables)
        ahead = Period(period.stop.astype("datetime64[D]"), str(recipe.outlook.end), period.step)
        own = recipe.variable_keys()[variable]
        own |= {"derive": as_derive(_plain(lineage_of(cube[variable]).steps))}
        forecast = keys_of_run(own, _given(section.forecast))
        past = keys_of_run(forecast, _given(section.hindcast or section.forecast))
        for key, keys, times in (
            ("forecast", forecast, ahead),
            ("hindcast", past | {"partial": True}, period),
        ):
            why = "" if key == "forecast" else ", which must overlap the period to show the bias"
            with _within(f"the {key} of '{variable}'{why}"):
                plan.cubes[label_of(key, variable)] = plan_cube(
                    recipe.grid.value(), times, {variable: keys}, recipe.catalogs
                )


def _indicator_zones(recipe: Recipe, study_zones: Any) -> Any:
    if not (section := recipe.indicators and recipe.indicators.zones):
        return study_zones
    from geofish.spatial.zones.coverage import coverage_of
    from geofish.spatial.zones.statistics import require_inside
    from geofish.study.area import zones_of

    zones = zones_of(section)
    require_inside(coverage_of(zones, empty_map(recipe.grid.value())), "the grid", section.partial)
    return zones

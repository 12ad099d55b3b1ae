"""A variable made again: from its source, or from the cube's variable that it came of."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.documents import merged
from geofish.core.errors import InputError, UnitsError, listing
from geofish.core.grid import Grid
from geofish.core.lineage import Lineage, LostFile, lineage_of
from geofish.core.period import Period
from geofish.core.steps import cube_step, time_step, timing_of
from geofish.core.units import normalise_unit
from geofish.cube.building import CubePlan, plan_cube
from geofish.cube.derivations import DERIVATIONS
from geofish.cube.reducing import parts_of
from geofish.scenarios.reach import Steps

# Relative and absolute.
_ALIKE = 1e-4, 1e-6
_FUNCTIONS = {
    key: own.function for name, own in DERIVATIONS.items() for key in (name, own.function.__name__)
}


def keys_of_run(keys: Mapping[str, Any], run: Mapping[str, Any]) -> dict[str, Any]:
    """A variable's keys under another run's, whose files or source take the place of its own."""
    origins = ("path", "source") * bool({"path", "source"} & set(run))
    return merged({key: value for key, value in keys.items() if key not in origins}, dict(run))


def as_derive(steps: Steps) -> list[dict[str, Any]]:
    return [{name: settings} for name, settings in steps]


def planned_again(
    cube: xr.Dataset, lineage: Lineage, run: Mapping[str, Any], changes: tuple[Any, ...] = ()
) -> CubePlan:
    """Over the times that the cube has now."""
    assert lineage.built is not None
    start, end, step = lineage.built["period"]
    if "time" in cube.coords and cube_step(cube) == step:
        start, end = np.sort(np.atleast_1d(cube["time"].values).astype("datetime64[D]"))[[0, -1]]
    keys = keys_of_run(lineage.built["keys"] | {"derive": as_derive(lineage.steps)}, run)
    catalogs = lineage.built["catalogs"] if "source" in keys else []
    if lost := [file.name for file in (*keys.values(), *catalogs) if isinstance(file, LostFile)]:
        raise InputError(
            f"'{lineage.name}' must be derived again from {listing(lost)}, but this copy of the "
            "cube does not know where that is. Build the cube again, or give "
            f"'{lineage.name}' a change of its own; {{add: 0}} holds it fixed."
        )
    grid, period = Grid(*lineage.built["grid"]), Period(start, end, step)
    return plan_cube(grid, period, {str(lineage.name): keys}, catalogs, changes)


def require_as_built(cube: xr.Dataset, name: str) -> None:
    """Else whatever has happened to it or its source since would pass for a scenario's effect."""
    own = cube[name]
    again = planned_again(cube, lineage_of(own), {}).fetched().dataset[name]
    if not np.allclose(*_last_maps(own, stand_in(cube, name, cut_like(again, own))), *_ALIKE):
        raise InputError(
            f"'{name}' must be derived again, but its source no longer gives the cube's values: "
            "one of the two has been changed. Build the cube again, or give "
            f"'{name}' a change of its own; {{add: 0}} holds it fixed."
        )


def redone(field: xr.DataArray, steps: Steps) -> xr.DataArray:
    for name, settings in steps:
        field = parts_of(_FUNCTIONS[name](field, **settings))[""]
    return field


def is_made_from(own: xr.DataArray, parent: xr.DataArray, steps: Steps) -> bool:
    """Whether the steps still give the variable's last map."""
    try:
        again = redone(parent, steps)
    except InputError, TypeError:
        return False
    if again.sizes != own.sizes:
        return False
    ours, theirs = _last_maps(own, again)
    return bool(ours.size and np.allclose(ours, theirs, *_ALIKE))


def _last_maps(own: xr.DataArray, again: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """In the cells that both have."""
    last = {timing: -1} if (timing := timing_of(own)) else {}
    ours, theirs = (
        field.isel(last).transpose(*own.isel(last).dims).values for field in (own, again)
    )
    is_known = np.isfinite(ours + theirs)
    return ours[is_known], theirs[is_known]


def cut_like(field: xr.DataArray, own: xr.DataArray) -> xr.DataArray:
    """A variable that was built again, cut as the cube has been since."""
    for dim in [dim for dim in field.dims if dim in own.coords and dim != timing_of(field)]:
        places = field.indexes[dim].get_indexer(np.atleast_1d(own[dim]), "nearest", tolerance=1e-6)
        if places.min() >= 0 and not np.array_equal(places, np.arange(field.sizes[dim])):
            field = field.isel({dim: places if dim in own.dims else places[0]})
    if "clipped to zones" in own.attrs.get("processing", "") and field.sizes == own.sizes:
        field = field.where(own.notnull().any(timing_of(own) or []).variable)
    return field


def stand_in(cube: xr.Dataset, name: str, field: xr.DataArray) -> xr.DataArray:
    """`field` on the cube's own coordinates. A series may run longer than the cube's."""
    own, unit = cube[name], cube[name].attrs.get("units")
    if unit and normalise_unit(field.attrs.get("units", "")) != normalise_unit(unit):
        raise UnitsError(
            f"'{name}' is in {unit}, but its replacement is in "
            f"{field.attrs.get('units', 'no stated unit')}. "
            "Open both with open_field, or convert it and set its `units`."
        )
    timing = timing_of(field)
    if timing == "time":
        is_covered = "time" in cube.coords and np.isin(cube["time"], field["time"]).all()
        if not is_covered or time_step(field) != cube_step(cube):
            raise InputError(
                f"The replacement of '{name}' has other times than the cube. Resample it to the "
                "cube's steps, or give its usual year, from climatology."
            )
        field = field.sel(time=cube["time"])
    space = [dim for dim in own.dims if dim != timing_of(own)]
    if set(field.dims) - {timing} != set(space) or not all(
        field.sizes[dim] == own.sizes[dim] and np.allclose(field[dim], own[dim], 0, 1e-6)
        for dim in space
    ):
        raise InputError(f"The replacement of '{name}' is not on the cube's grid. Regrid it first.")
    return field.reset_coords(drop=True).assign_coords({dim: own[dim] for dim in space})

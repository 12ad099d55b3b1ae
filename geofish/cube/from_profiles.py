"""A cube's variable from Argo files, reduced one float at a time."""

from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.errors import InputError
from geofish.core.grid import Grid
from geofish.core.hashes import digest, input_stamp
from geofish.core.steps import Spans, all_seasons, season_of
from geofish.cube.gridding import as_gridded, binned
from geofish.cube.reducing import Parts, derived_parts, parts_of
from geofish.cube.specs import VariableSpec, require_named_years
from geofish.sources.profiles import best_copies, no_profiles, profile_quantity, read_float

STEPS_IN_A_BLOCK = 12
FILES_IN_A_TASK = 8


def profile_quantities(spec: VariableSpec) -> list[str]:
    return [profile_quantity(name) for name in spec.inputs]


def gridded_profiles(
    files: list[Path], spec: VariableSpec, grid: Grid, steps: Spans, step: str
) -> Parts:
    """The mean, count and standard error in each cell and step, lazily."""
    if spec.depth is None and not spec.steps("column"):
        raise InputError(
            "Profiles have no common levels. Give a `depth`, or `derive` one value from each."
        )
    for unfit in spec.steps("map"):
        if unfit.name not in ("log", "log10"):
            raise InputError(
                f"'{unfit.name}' needs a gridded source, not profiles. Use boa or roemmich_gilson."
            )
    if spec.step_named("rolling_mean"):
        raise InputError(
            "A running mean of profiles would have no true count or error. Use a longer `step` "
            "in the period, or a gridded source."
        )
    require_named_years(spec)
    like = _values(no_profiles(profile_quantities(spec)), spec)
    token = digest([input_stamp(file) for file in files], spec, grid)
    tables = [
        dask.delayed(partial(_table_of, spec))(
            files[start : start + FILES_IN_A_TASK],
            dask_key_name=f"profiles-{token}-{start}",
        )
        for start in range(0, max(len(files), 1), FILES_IN_A_TASK)
    ]
    table = dask.delayed(_joined, pure=True)(tables)
    blocks = []
    for start in range(0, len(steps.starts), STEPS_IN_A_BLOCK):
        part = Spans(*(times[start : start + STEPS_IN_A_BLOCK] for times in steps))
        lazy = dask.delayed(partial(binned, grid=grid, spans=part))(
            table, dask_key_name=f"binned-{digest(token, part.starts.tolist(), step)}"
        )
        blocks.append(da.from_delayed(lazy, (3, len(part.starts), *grid.shape), np.float32))
    return parts_of(as_gridded(like, da.concatenate(blocks, 1), grid, steps, step))


def usual_profiles(parts: Parts, cycle: str) -> Parts:
    """The mean of each season's years that have a profile, with their number and its error.

    Floats visit a cell in few of the years, so no least share of them is asked for.
    """
    seasons = xr.DataArray(season_of(parts[""]["time"].values, cycle), dims="time", name=cycle)

    def summed(values: xr.DataArray) -> xr.DataArray:
        sums = [
            values.isel(time=seasons.values == season).sum("time") for season in all_seasons(cycle)
        ]
        return xr.concat(sums, xr.DataArray(all_seasons(cycle), dims=cycle, name=cycle))

    years = summed(parts[""].notnull())
    years = years.where(years > 0)
    mean = summed(parts[""]) / years
    spread = (
        summed(parts[""].astype(np.float64) ** 2) - years * mean.astype(np.float64) ** 2
    ).clip(min=0)
    error = (spread / (years - 1).where(years > 1) / years) ** 0.5
    how = f"{parts[''].attrs['processing']}; {cycle}ly climatology of the years with profiles"
    results = {"": mean, "count": summed(parts["count"]), "error": error}
    attrs = {suffix: part.attrs for suffix, part in parts.items()} | {
        "": {**parts[""].attrs, "processing": how}
    }
    return {
        suffix: values.astype(np.float32).drop_attrs(deep=False).assign_attrs(attrs[suffix])
        for suffix, values in results.items()
    }


def _values(profiles: xr.Dataset, spec: VariableSpec) -> xr.DataArray:
    return derived_parts(list(profiles.values()), spec)[""]


def _table_of(spec: VariableSpec, files: list[Path]) -> pd.DataFrame:
    quantities = profile_quantities(spec)
    floats = [read_float(file, quantities) for file in files] or [no_profiles(quantities)]
    return pd.concat(
        [_values(profiles, spec).rename("value").to_dataframe() for profiles in floats]
    )


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return best_copies(pd.concat(tables, ignore_index=True))

"""Values of scattered profiles as means over cells and steps, with counts and standard errors."""

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import EDGE_TOLERANCE, coordinate, wrap_longitudes
from geofish.core.errors import InputError, require_type
from geofish.core.grid import Grid
from geofish.core.lineage import derived, with_ancillaries
from geofish.core.period import Period
from geofish.core.steps import Spans
from geofish.spatial.regridding import grid_coordinates


def grid_profiles(values: xr.DataArray, grid: Grid, period: Period) -> xr.Dataset:
    """The mean of one value a profile, such as ``at_depth(profiles["temperature"], 150)``.

    The result also has NAME_count, and NAME_error, the standard error of the mean. For a cell with
    one profile, that is the spread within the step's other cells. A cell without any is NaN.
    """
    require_type("`grid`", grid, Grid)
    require_type("`period`", period, Period)
    require_type("`values`", values, xr.DataArray, "one variable of the profiles")
    if values.ndim != 1 or not {"time", "lat", "lon"} <= set(values.coords):
        raise InputError(
            f"'{values.name}' has the dimensions {values.dims}; expected one value for each "
            "profile, with its time, lat and lon. Take it `at_depth` first."
        )
    table = values.rename("value").to_dataframe()
    return as_gridded(values, binned(table, grid, period.spans), grid, period.spans, period.step)


def binned(table: pd.DataFrame, grid: Grid, spans: Spans) -> np.ndarray:
    """Mean, count and standard error of the table's `value`, as (3, time, lat, lon)."""
    time, lon, lat, value = (table[name].to_numpy() for name in ("time", "lon", "lat", "value"))
    step = spans.holding(time)
    row = np.searchsorted(grid.lat_edges, lat + EDGE_TOLERANCE, side="right") - 1
    east = wrap_longitudes(lon + EDGE_TOLERANCE, grid.west)
    column = np.searchsorted(grid.lon_edges, east, side="right") - 1
    is_used = np.isfinite(value) & (step >= 0)
    is_used &= (row >= 0) & (row < grid.shape[0]) & (column < grid.shape[1])
    shape = (len(spans.starts), *grid.shape)
    cell = np.ravel_multi_index((step[is_used], row[is_used], column[is_used]), shape)

    def summed(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cell, weights, np.prod(shape)).reshape(shape)

    count = summed(None)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = summed(value[is_used]) / count
        squares, freedom = summed((value[is_used] - mean.flat[cell]) ** 2), np.maximum(count - 1, 0)
        pooled = squares.sum(axis=(1, 2), keepdims=True) / freedom.sum(axis=(1, 2), keepdims=True)
        error = np.sqrt(np.where(count > 1, squares / freedom, pooled) / count)
    return np.stack([mean, count, np.where(count > 0, error, np.nan)]).astype(np.float32)


def as_gridded(
    like: xr.DataArray, stacked: np.ndarray, grid: Grid, spans: Spans, step: str
) -> xr.Dataset:
    coords = {"time": coordinate("time", spans.starts, step=step), **grid_coordinates(grid)}
    how = f"mean of the profiles in each {grid.resolution:.4g}° cell and {step}"
    attrs = (
        derived(like, how),
        {"long_name": "number of profiles", "units": "1"},
        {"long_name": "standard error of the mean", "units": like.attrs.get("units", "1")},
    )
    mean, count, error = (
        xr.DataArray(stacked[part], coords, tuple(coords), like.name, attrs[part])
        for part in range(3)
    )
    return with_ancillaries(mean, count=count, error=error)

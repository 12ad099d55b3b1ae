"""Moving a field onto a `Grid`."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import (
    Cells,
    coordinate,
    curvilinear_axes,
    find_axis,
    horizontal_axes,
    horizontal_cells,
)
from geofish.core.errors import InputError, require_choice, require_share, require_type
from geofish.core.grid import Grid, describe_box
from geofish.core.lineage import derived
from geofish.spatial.curvilinear import mean_on_grid
from geofish.spatial.mesh import Mesh
from geofish.spatial.reduction import Result, weighted_mean
from geofish.spatial.weights import area_weights, linear_weights, nearest_weights

# A tenth keeps the coastal cells where fleets fish. A quarter is the least weight that bilinear
# interpolation gives the source cell that holds the point, so no sea is lost.
MIN_VALID = {"conservative": 0.1, "linear": 0.25, "bilinear": 0.25, "patch": 0.25, "nearest": 1.0}
# A cell needs half its width and height inside the data; the poleward half of a row has a little
# less than half its area.
MIN_INSIDE = 0.45


def regrid[Data: (xr.DataArray, xr.Dataset)](
    field: Data, grid: Grid, method: str = "conservative", *, min_valid: float | None = None
) -> Data:
    """`field` on `grid`, as float32; lazy if `field` is.

    Missing cells (land, cloud) are left out and the other weights scaled up, at every step.

    Parameters
    ----------
    field : xarray.DataArray or Dataset
        On a latitude-longitude grid, in any order and longitude convention, or a curvilinear one.
    method : {"conservative", "linear", "nearest", "patch"}
        "conservative" is the mean over each target cell, by exact areas on the sphere. "linear"
        is also called "bilinear". "patch", and "conservative" from a curvilinear grid, need xESMF.
    min_valid : float, optional
        A cell whose `valid_fraction` is below this is NaN. 0.1 for "conservative" and 0.25 for
        "linear" and "patch" by default.
    """
    require_type("`field`", field, xr.DataArray | xr.Dataset, "a field, as open_field gives")
    require_choice("regridding method", method, MIN_VALID)
    min_valid = MIN_VALID[method] if min_valid is None else min_valid
    require_share("min_valid", min_valid)
    if isinstance(field, xr.Dataset):
        # Variables along one horizontal axis only, such as cell bounds, have no place on the grid.
        variables = {
            name: regrid(variable, grid, method, min_valid=min_valid)
            if is_map(variable)
            else variable
            for name, variable in field.data_vars.items()
            if is_map(variable) or not set(variable.dims) & set(plane_of(field))
        }
        return xr.Dataset(variables, attrs=field.attrs)
    regridded = _apply(field, grid, method, min_valid, "mean")
    how = f"{method} regridding to {grid.resolution:.4g}° (valid fraction {min_valid:g} or more)"
    return regridded.assign_attrs(derived(field, how))


def valid_fraction(field: xr.DataArray, grid: Grid, method: str = "conservative") -> xr.DataArray:
    """Share of each cell of `grid` that has data: not land, not a gap, not outside the source."""
    require_choice("regridding method", method, MIN_VALID)
    fraction = _apply(field, grid, method, 0, "fraction").rename("valid_fraction")
    return fraction.assign_attrs(long_name="share of the cell that has data", units="1")


def grid_coordinates(grid: Grid) -> dict[str, tuple]:
    return {
        "lat": coordinate("lat", grid.lat, cell_size=grid.resolution),
        "lon": coordinate("lon", grid.lon, cell_size=grid.resolution),
    }


def empty_map(grid: Grid) -> xr.Dataset:
    """The grid's cells, for what takes them from data."""
    return xr.Dataset(coords=grid_coordinates(grid))


def grid_weights(lat: Cells, lon: Cells, grid: Grid, method: str) -> tuple[csr_array, csr_array]:
    """Weights along latitude and longitude, or an error if the grid misses the cells."""
    rows = _axis_weights(lat, grid.lat_edges, method, is_lon=False)
    columns = _axis_weights(lon, grid.lon_edges, method, is_lon=True)
    if rows.nnz == 0 or columns.nnz == 0:
        raise InputError(
            f"The grid ({grid}) lies outside the data ({describe_cells(lat, lon)}). "
            "Check the signs of its bounds: south and west are negative."
        )
    return rows, columns


def describe_cells(lat: Cells, lon: Cells) -> str:
    return describe_box(lon.lower[0], lon.upper[-1], lat.lower[0], lat.upper[-1])


def is_map(field: xr.DataArray | xr.Dataset) -> bool:
    return all(find_axis(field, role) for role in ("lat", "lon"))


def plane_of(field: xr.DataArray | xr.Dataset) -> tuple[str, ...]:
    """The dimensions of a map's rows and columns."""
    names = curvilinear_axes(field) or horizontal_axes(field)
    return tuple(dict.fromkeys(str(dim) for name in names for dim in field[name].dims))


def _axis_weights(cells: Cells, edges: np.ndarray, method: str, *, is_lon: bool) -> csr_array:
    if method == "conservative" or cells.is_point:
        return area_weights(cells, edges[:-1], edges[1:], is_lon=is_lon)
    weigh = nearest_weights if method == "nearest" else linear_weights
    return weigh(cells, (edges[:-1] + edges[1:]) / 2, is_lon=is_lon)


def _apply(
    field: xr.DataArray, grid: Grid, method: str, min_valid: float, result: Result
) -> xr.DataArray:
    require_type("`grid`", grid, Grid)
    if "depth" in field.coords and field["depth"].ndim > 1:
        raise InputError(
            f"The levels of '{field.name}' lie at other depths in every cell, so they cannot be "
            "averaged across cells. Take a `depth` or derive one value for each column first."
        )
    if not curvilinear_axes(field):
        field = field.expand_dims([n for n in horizontal_axes(field) if field[n].ndim == 0])
    plane = plane_of(field)
    field = field.transpose(..., *plane)
    if curvilinear_axes(field) or method == "patch":
        values = mean_on_grid(field.data, Mesh.of(field), grid, method, min_valid, result)
    else:
        rows, columns = grid_weights(*horizontal_cells(field), grid, method)
        weights = {field.ndim - 2: rows, field.ndim - 1: columns}
        values = weighted_mean(field.data, weights, min_valid, result)
    kept = {
        name: values for name, values in field.coords.items() if not set(values.dims) & set(plane)
    }
    return xr.DataArray(
        values,
        dims=(*field.dims[:-2], "lat", "lon"),
        coords={**kept, **grid_coordinates(grid)},
    ).rename(field.name)

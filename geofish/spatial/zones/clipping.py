"""`clip`: a field, a cube or maps, missing outside some zones."""

from typing import Any

import numpy as np
import shapely
import xarray as xr

from geofish.core.axes import curvilinear_axes, horizontal_axes, horizontal_cells, wrap_longitudes
from geofish.core.errors import InputError, require_share, require_type
from geofish.core.lineage import derived
from geofish.spatial.regridding import is_map, plane_of
from geofish.spatial.zones.coverage import coverage_of
from geofish.spatial.zones.reading import ZonesLike, read_zones
from geofish.spatial.zones.statistics import require_inside


def clip(data: Any, zones: ZonesLike, *, min_share: float = 0, crop: bool = True) -> Any:
    """`data` with NaN in each cell that the zones do not touch; lazy if it is.

    Parameters
    ----------
    min_share : float
        Keep only the cells that have at least this share of their area in the zones.
    crop : bool
        Also cut the maps down to the rows and columns that are kept.
    """
    require_type("`data`", data, xr.DataArray | xr.Dataset, "a field, a cube or maps")
    require_share("min_share", min_share)
    shares = share_in_zones(data, zones)
    is_kept = (shares > 0) & (shares >= min_share - 1e-6)
    if not is_kept.any():
        raise InputError(
            f"No cell has {min_share:.0%} of its area in the zones; the most is "
            f"{shares.max():.0%}. Lower `min_share`, or use finer data."
        )
    mask = xr.Variable(plane_of(data), is_kept)
    if crop:
        window = _window(data, mask)
        data, mask = _rising(_with_cell_sizes(data).isel(window)), mask.isel(window)

    def masked(field: xr.DataArray) -> xr.DataArray:
        if not is_map(field):
            return field
        return field.where(mask).assign_attrs(derived(field, "clipped to zones")).drop_encoding()

    if isinstance(data, xr.DataArray):
        return masked(data)
    return data.assign({name: masked(field) for name, field in data.items()})


def share_in_zones(data: xr.DataArray | xr.Dataset, zones: ZonesLike) -> np.ndarray:
    """A map of the share of each cell that lies in any of the zones."""
    zones = read_zones(zones)
    require_inside(coverage_of(zones, data), "the data", partial=True)
    coverage = coverage_of(shapely.union_all(zones.geometry), data)
    return coverage.shares.toarray().reshape(coverage.cells.shape)


def _window(data: xr.DataArray | xr.Dataset, mask: xr.Variable) -> dict[Any, Any]:
    rows, columns = (np.flatnonzero(mask.values.any(axis=axis)) for axis in (1, 0))
    # A curvilinear cell's corners follow from its neighbours, so those stay.
    margin = int(curvilinear_axes(data) is not None)
    window: list[Any] = [
        slice(max(used[0] - margin, 0), used[-1] + 1 + margin) for used in (rows, columns)
    ]
    if not curvilinear_axes(data):
        lon = horizontal_cells(data)[1]
        ranks, count = np.flatnonzero(np.isin(lon.order, columns)), len(lon.order)
        # On a whole circle the zones may lie across the data's own seam.
        first = np.argmax(np.diff(ranks, prepend=ranks[-1] - count)) if lon.is_circle else 0
        width = (ranks[first - 1] - ranks[first]) % count + 1
        order = lon.order[(ranks[first] + np.arange(width)) % count]
        if np.any(np.abs(np.diff(order)) != 1):
            window[1] = order
        else:
            window[1] = slice(order.min(), order.max() + 1)
    return dict(zip(mask.dims, window, strict=True))


def _with_cell_sizes(data: Any) -> Any:
    """One row or column that is left has no neighbour to show its width."""
    if curvilinear_axes(data):
        return data
    sizes = (cells.median_width for cells in horizontal_cells(data))
    axes = zip(horizontal_axes(data), sizes, strict=True)
    return data.assign_coords(
        {name: data[name].assign_attrs(cell_size=size) for name, size in axes}
    )


def _rising(data: Any) -> Any:
    if curvilinear_axes(data):
        return data
    lon = data[horizontal_axes(data)[1]]
    if np.all(np.abs(np.diff(lon)) < 180):
        return data
    first = wrap_longitudes(lon.values[:1], -180)[0]
    return data.assign_coords({lon.name: lon.copy(data=wrap_longitudes(lon.values, first - 1e-6))})

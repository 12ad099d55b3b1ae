"""The mean over a box."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import (
    EARTH_RADIUS_KM,
    curvilinear_axes,
    horizontal_cells,
)
from geofish.core.errors import InputError
from geofish.core.grid import Box
from geofish.core.lineage import derived, traced
from geofish.cube.derived.inputs import (
    require_field,
)
from geofish.spatial.mesh import Mesh
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.regridding import describe_cells, plane_of
from geofish.spatial.weights import box_weights

# An index from less of its box than this would be another index.
MIN_BOX_INSIDE = 0.9
MIN_BOX_VALID = 0.1


def box_of(west: float, east: float, south: float, north: float) -> Box:
    if not (-90 <= south < north <= 90 and west != east and abs(east - west) <= 360):
        raise InputError(
            f"The box has west {west:g}, east {east:g}, south {south:g} and north {north:g}; "
            "expected two different longitudes, and south below north."
        )
    return Box(west, east if east > west else east + 360, south, north)


@traced
def box_mean(
    field: xr.DataArray, west: float, east: float, south: float, north: float
) -> xr.DataArray:
    """The area-weighted mean over a box that runs eastward from `west`, such as Niño 3.4."""
    require_field(field)
    box, maps = box_of(west, east, south, north), field.transpose(..., *plane_of(field))
    if curvilinear_axes(maps):
        mesh = Mesh.of(maps)
        areas = np.where(
            box.holds(mesh.lon, mesh.lat), np.nan_to_num(np.multiply(*mesh.cell_sizes_km())), 0
        )
        band = np.diff(np.sin(np.radians([south, north])))[0] * np.radians(box.east - box.west)
        inside, extent = areas.sum() / (band * EARTH_RADIUS_KM**2), str(mesh.box)
        data = maps.data.reshape((*maps.shape[:-2], -1))
        weights = {data.ndim - 1: csr_array(areas.reshape(1, -1) / max(areas.sum(), 1e-9))}
    else:
        lat, lon = horizontal_cells(maps)
        rows, columns = box_weights(lat, lon, box)
        inside, extent = rows.sum() * columns.sum(), describe_cells(lat, lon)
        data, weights = maps.data, {maps.ndim - 2: rows, maps.ndim - 1: columns}
    if inside < MIN_BOX_INSIDE:
        raise InputError(
            f"The box ({box}) reaches beyond '{field.name}' ({extent}). Use wider data."
        )
    mean = weighted_mean(data, weights, MIN_BOX_VALID).reshape(maps.shape[:-2])
    template = maps.isel(dict.fromkeys(maps.dims[-2:], 0), drop=True).drop_encoding()
    return template.copy(data=mean).assign_attrs(derived(field, f"mean over {box}"))

"""The sea floor, distances to the coast and the shelf break, and the mean over a box."""

from collections.abc import Iterable
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import (
    EARTH_RADIUS_KM,
    KM_PER_DEGREE,
    chord_to_km,
    curvilinear_axes,
    horizontal_cells,
    km_to_chord,
    unit_vectors,
)
from geofish.core.errors import InputError, require_type
from geofish.core.grid import Box, Grid
from geofish.core.lineage import derived
from geofish.core.quantities import identify_quantity
from geofish.cube.derived.inputs import as_quantity, labelled, require_field, require_positive
from geofish.spatial.coast import coast_points, land_mask
from geofish.spatial.mesh import Mesh
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.regridding import describe_cells, grid_coordinates, plane_of, regrid
from geofish.spatial.weights import area_weights

# A cell of the grid is sampled at least this finely, in degrees, for its distance to the coast.
COAST_SAMPLING = 0.25
FURTHEST_SHELF_KM = 1000.0
# An index from less of its box than this would be another index.
MIN_BOX_INSIDE = 0.9
MIN_BOX_VALID = 0.1


def sea_floor_depth(relief: xr.DataArray) -> xr.DataArray:
    """Metres of water, from an elevation or a depth. Land is NaN, so that it lowers no mean."""
    depth = _depth_of(relief)
    label = "sea-floor depth"
    return labelled(
        depth.where(depth > 0), relief, label, label, "m", quantity="sea_floor_depth"
    ).rename("sea_floor_depth")


def distance_to_coast(grid: Grid, min_island_km2: float = 0) -> xr.DataArray:
    """The mean distance of each cell's sea from the nearest land, in km; 0 for a cell of land.

    The coast is GSHHG's at about 1 km, without islands smaller than `min_island_km2`. Lazy.
    """
    require_type("`grid`", grid, Grid)
    parts = int(np.ceil(grid.resolution / COAST_SAMPLING - 1e-9))
    fine = Grid(grid.west, grid.east, grid.south, grid.north, grid.resolution / parts)
    lazy = dask.delayed(_coast_distances, pure=True, traverse=False)(
        *fine.box, fine.resolution, min_island_km2
    )
    sampled = xr.DataArray(da.from_delayed(lazy, fine.shape, np.float32), grid_coordinates(fine))
    smallest = f", without islands under {min_island_km2:g} km²" if min_island_km2 else ""
    attrs = {
        "long_name": "distance to the coast",
        "units": "km",
        "quantity": "other",
        "lower_bound": "0",
    }
    attrs |= {"source": "GSHHG", "source_variable": "the coastline"}
    attrs["processing"] = f"great-circle distance to the nearest land{smallest}"
    mean = regrid(sampled, grid, min_valid=0).fillna(np.float32(0))
    return mean.drop_attrs(deep=False).assign_attrs(attrs).rename("distance_to_coast")


def distance_to_shelf_break(
    relief: xr.DataArray, depth: float = 200, max_km: float = FURTHEST_SHELF_KM
) -> xr.DataArray:
    """The distance to the nearest contour of `depth` metres, in km: negative on the shelf.

    Land is NaN. Anything further than `max_km` gets that. Only contours within `relief` count.
    """
    require_positive(depth=depth, max_km=max_km)
    floor = _depth_of(relief)
    if floor.ndim != 2:
        raise InputError(
            f"'{relief.name}' has the dimensions {relief.dims}; expected one static map."
        )
    floor = floor.transpose(*plane_of(floor))
    lat, lon = (floor[name].values for name in curvilinear_axes(floor) or floor.dims)
    lon, lat = np.broadcast_arrays(lon, lat if lat.ndim == 2 else lat[:, None])
    arguments = (floor.data, lon, lat, depth, max_km)
    if isinstance(floor.data, da.Array):
        values = da.from_delayed(
            dask.delayed(_shelf_distances, pure=True)(*arguments), floor.shape, np.float32
        )
    else:
        values = _shelf_distances(*arguments)
    label = f"distance to the {depth:g} m contour"
    how = f"{label}, negative on the shelf, up to {max_km:g} km"
    return labelled(floor.copy(data=values), relief, how, label, "km").rename(
        "distance_to_shelf_break"
    )


def box_of(west: float, east: float, south: float, north: float) -> Box:
    if not (-90 <= south < north <= 90 and west != east and abs(east - west) <= 360):
        raise InputError(
            f"The box has west {west:g}, east {east:g}, south {south:g} and north {north:g}; "
            "expected two different longitudes, and south below north."
        )
    return Box(west, east if east > west else east + 360, south, north)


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
        rows = area_weights(lat, np.array([south]), np.array([north]), is_lon=False)
        columns = area_weights(lon, np.array([box.west]), np.array([box.east]), is_lon=True)
        inside, extent = rows.sum() * columns.sum(), describe_cells(lat, lon)
        data, weights = maps.data, {maps.ndim - 2: rows, maps.ndim - 1: columns}
    if inside < MIN_BOX_INSIDE:
        raise InputError(
            f"The box ({box}) reaches beyond '{field.name}' ({extent}). Use wider data."
        )
    mean = weighted_mean(data, weights, MIN_BOX_VALID).reshape(maps.shape[:-2])
    template = maps.isel(dict.fromkeys(maps.dims[-2:], 0), drop=True).drop_encoding()
    return template.copy(data=mean).assign_attrs(derived(field, f"mean over {box}"))


def _depth_of(relief: xr.DataArray) -> xr.DataArray:
    require_field(relief)
    quantity = identify_quantity(relief.name, relief.attrs)
    if quantity is None or quantity.name not in ("elevation", "sea_floor_depth"):
        raise InputError(
            f"Cannot tell whether '{relief.name}' is positive up or down. Say which with "
            "`quantity`: elevation or sea_floor_depth."
        )
    metres = as_quantity(relief, quantity.name)
    return -metres if quantity.name == "elevation" else metres


def _nearest_km(
    features: np.ndarray, positions: Iterable[np.ndarray], max_km: float
) -> list[np.ndarray]:
    from scipy.spatial import KDTree

    # Boxes that hug a line make far searches many times faster than the default's.
    tree = KDTree(features, leafsize=32, balanced_tree=False, compact_nodes=True)
    reach = km_to_chord(max_km) + 1e-9
    chords = (tree.query(part, distance_upper_bound=reach, workers=-1)[0] for part in positions)
    return [np.minimum(chord_to_km(chord), max_km) for chord in chords]


def _coast_distances(
    west: float, east: float, south: float, north: float, resolution: float, min_island_km2: float
) -> np.ndarray:
    grid = Grid(west, east, south, north, resolution)
    is_sea = ~land_mask(grid, min_island_km2)
    distances = np.full(grid.shape, np.nan, np.float32)
    # No sea is 2,700 km from an island, but a continent may be half the world away.
    for degrees in (5, 25, 180):
        rows, columns = np.nonzero(is_sea & np.isnan(distances))
        if rows.size and len(coast := coast_points(grid.box.widened(degrees), min_island_km2)):
            limit = degrees * KM_PER_DEGREE
            (km,) = _nearest_km(coast, [unit_vectors(grid.lon[columns], grid.lat[rows])], limit)
            distances[rows, columns] = np.where(km < limit, km, np.nan)
    if np.isnan(distances[is_sea]).any():
        raise InputError(
            f"There is no land of {min_island_km2:g} km² or more. Lower `min_island_km2`."
        )
    return distances


def _shelf_distances(
    floor: Any, lon: np.ndarray, lat: np.ndarray, depth: float, max_km: float
) -> np.ndarray:
    is_sea = floor > 0
    # Land counts as shallow, so a coast without a shelf is its own break.
    beyond = np.where(is_sea, floor, 0) - np.float32(depth)
    crossings = []
    for step in ((1, 0), (0, 1)):
        size = np.subtract(beyond.shape, step)
        first = np.nonzero((beyond[: size[0], : size[1]] < 0) != (beyond[step[0] :, step[1] :] < 0))
        second = (first[0] + step[0], first[1] + step[1])
        share = (beyond[first] / (beyond[first] - beyond[second]))[:, None]
        start, stop = (unit_vectors(lon[cells], lat[cells]) for cells in (first, second))
        crossings.append(start + share * (stop - start))
    contour = np.concatenate(crossings)
    contour = contour[np.isfinite(contour[:, 0])]
    contour /= np.linalg.norm(contour, axis=1, keepdims=True)
    is_sea &= np.isfinite(lat)
    bands = [slice(top, top + 256) for top in range(0, len(floor), 256)]
    positions = (unit_vectors(lon[band][is_sea[band]], lat[band][is_sea[band]]) for band in bands)
    distances = np.full(floor.shape, np.nan, np.float32)
    distances[is_sea] = np.concatenate(_nearest_km(contour, positions, max_km))
    return np.where(beyond < 0, -distances, distances)

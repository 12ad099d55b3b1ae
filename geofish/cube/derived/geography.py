"""The sea floor, and distances to the coast and the shelf break."""

from functools import partial
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import List, Task, TaskRef
from dask.tokenize import tokenize

from geofish.core.axes import (
    KM_PER_DEGREE,
    chord_to_km,
    curvilinear_axes,
    unit_vectors,
)
from geofish.core.compiling import vectorize
from geofish.core.errors import InputError, require_type
from geofish.core.grid import Grid
from geofish.core.lineage import traced
from geofish.core.quantities import identify_quantity
from geofish.core.tasks import array_of_tasks, computed_after
from geofish.cube.derived.inputs import (
    as_quantity,
    blockwise,
    labelled,
    require_field,
    require_positive,
)
from geofish.spatial.coast import coast_points, land_mask
from geofish.spatial.nearest import nearest_places
from geofish.spatial.regridding import grid_coordinates, plane_of, regrid

# A cell of the grid is sampled at least this finely, in degrees, for its distance to the coast.
COAST_SAMPLING = 0.25
FURTHEST_SHELF_KM = 1000.0
# In degrees. No sea is 2,700 km from an island, but a continent may be half the world away.
_COAST_SEARCHES = (5, 25, 180)
_CELLS_IN_A_BAND = 500_000


@traced
def sea_floor_depth(relief: xr.DataArray) -> xr.DataArray:
    """Metres of water, from an elevation or a depth. Land is NaN, so that it lowers no mean."""
    metres, sign = _downward(relief)
    depth, label = blockwise(_under_water, metres, sign=sign), "sea-floor depth"
    return labelled(depth, relief, label, label, "m", quantity="sea_floor_depth").rename(
        "sea_floor_depth"
    )


def distance_to_coast(grid: Grid, min_island_km2: float = 0) -> xr.DataArray:
    """The mean distance of each cell's sea from the nearest land, in km; 0 for a cell of land.

    The coast is GSHHG's at about 1 km, without islands smaller than `min_island_km2`. Lazy.
    """
    require_type("`grid`", grid, Grid)
    parts = int(np.ceil(grid.resolution / COAST_SAMPLING - 1e-9))
    fine = Grid(grid.west, grid.east, grid.south, grid.north, grid.resolution / parts)
    sampled = xr.DataArray(_coast_distances(fine, min_island_km2), grid_coordinates(fine))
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


@traced
def distance_to_shelf_break(
    relief: xr.DataArray, depth: float = 200, max_km: float = FURTHEST_SHELF_KM
) -> xr.DataArray:
    """The distance to the nearest contour of `depth` metres, in km: negative on the shelf.

    Land is NaN. Anything further than `max_km` gets that. Only contours within `relief` count.
    """
    require_positive(depth=depth, max_km=max_km)
    floor = np.multiply(*_downward(relief))
    if floor.ndim != 2:
        raise InputError(
            f"'{relief.name}' has the dimensions {relief.dims}; expected one static map."
        )
    floor = floor.transpose(*plane_of(floor))
    lat, lon = (floor[name].values for name in curvilinear_axes(floor) or floor.dims)
    values = _shelf_distances(
        floor.data, lon, lat if lat.ndim == 2 else lat[:, None], depth, max_km
    )
    if not isinstance(floor.data, da.Array):
        values = values.compute()
    label = f"distance to the {depth:g} m contour"
    how = f"{label}, negative on the shelf, up to {max_km:g} km"
    return labelled(floor.copy(data=values), relief, how, label, "km").rename(
        "distance_to_shelf_break"
    )


def _downward(relief: xr.DataArray) -> tuple[Any, np.float32]:
    """The relief in metres, and the sign that makes it a depth."""
    require_field(relief)
    quantity = identify_quantity(relief.name, relief.attrs)
    if quantity is None or quantity.name not in ("elevation", "sea_floor_depth"):
        raise InputError(
            f"Cannot tell whether '{relief.name}' is positive up or down. Say which with "
            "`quantity`: elevation or sea_floor_depth."
        )
    return as_quantity(relief, quantity.name), np.float32(-1 if quantity.name == "elevation" else 1)


@vectorize(cache=True)
def _depth_or_nan(metres: Any, sign: Any) -> Any:
    return metres * sign if metres * sign > 0 else np.float32(np.nan)


def _under_water(metres: np.ndarray, sign: np.float32, out: np.ndarray) -> None:
    with np.errstate(invalid="ignore"):
        _depth_or_nan(metres.astype(np.float32, copy=False), sign, out=out)


def _bands(shape: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    return da.core.normalize_chunks((max(_CELLS_IN_A_BAND // shape[1], 8), -1), shape)


def _coast_distances(grid: Grid, min_island_km2: float) -> da.Array:
    name = f"to-the-coast-{tokenize(grid.box, grid.resolution, min_island_km2)}"
    is_land = Task(f"land-{name}", partial(land_mask, grid, min_island_km2))
    near = Task(f"coast-{name}", partial(_coast_around, grid, _COAST_SEARCHES[0], min_island_km2))
    chunks, tasks = _bands(grid.shape), [is_land, near]
    for band, rows in enumerate(pairwise(np.cumsum([0, *chunks[0]]).tolist())):
        search = partial(_to_coast, grid, slice(*rows), min_island_km2)
        tasks.append(Task((name, band, 0), search, is_land.ref(), near.ref()))
    return array_of_tasks(name, tasks, chunks, [])


def _coast_around(grid: Grid, degrees: float, min_island_km2: float) -> np.ndarray:
    return coast_points(grid.box.widened(degrees), min_island_km2)


def _to_coast(
    grid: Grid, rows: slice, min_island_km2: float, is_land: np.ndarray, near: np.ndarray
) -> np.ndarray:
    cells, is_open = unit_vectors(grid.lon, grid.lat[rows, None]), ~is_land[rows]
    distances = np.full(is_open.shape, np.nan, np.float32)
    for search, degrees in enumerate(_COAST_SEARCHES):
        coast = _coast_around(grid, degrees, min_island_km2) if search else near
        found, chords = nearest_places(coast, cells, is_open, degrees * KM_PER_DEGREE)
        distances[found >= 0] = chord_to_km(chords[found >= 0])
        is_open &= found < 0
        if not is_open.any():
            return distances
    raise InputError(f"There is no land of {min_island_km2:g} km² or more. Lower `min_island_km2`.")


def _shelf_distances(
    floor: Any, lon: np.ndarray, lat: np.ndarray, depth: float, max_km: float
) -> da.Array:
    """The relief is read twice, a band at a time: for its contour, and then for the distances."""
    floor = da.asarray(floor).rechunk(_bands(floor.shape))
    name = f"to-the-shelf-{tokenize(floor.name, lon, lat, depth, max_km)}"
    edges, last = np.cumsum([0, *floor.chunks[0]]), floor.numblocks[0] - 1

    def positions(top: int, bottom: int) -> tuple[np.ndarray, np.ndarray]:
        return lon[top:bottom] if lon.ndim == 2 else lon, lat[top:bottom]

    pieces = [
        Task(
            (f"contour-{name}", band),
            partial(_contour, depth, *positions(top, bottom + 1)),
            *(TaskRef((floor.name, each, 0)) for each in range(band, min(band + 1, last) + 1)),
        )
        for band, (top, bottom) in enumerate(pairwise(edges))
    ]
    joined = Task((f"joined-{name}", 0, 0), np.concatenate, List(*(each.ref() for each in pieces)))
    contour = array_of_tasks(f"joined-{name}", [*pieces, joined], ((np.nan,), (3,)), [floor], float)
    again = computed_after(floor, [contour])
    tasks = [
        Task(
            (name, band, 0),
            partial(_to_contour, depth, max_km, *positions(top, bottom)),
            TaskRef((again.name, band, 0)),
            joined.ref(),
        )
        for band, (top, bottom) in enumerate(pairwise(edges))
    ]
    return array_of_tasks(name, tasks, floor.chunks, [again, contour])


def _contour(
    depth: float, lon: np.ndarray, lat: np.ndarray, band: np.ndarray, *next_band: np.ndarray
) -> np.ndarray:
    """Unit vectors where the floor passes `depth` between neighbouring cells."""
    floor = np.concatenate([band, *(each[:1] for each in next_band)])
    lon, lat = np.broadcast_arrays(lon, lat)
    is_deep, crossings = floor >= depth, []
    for step in ((1, 0), (0, 1)):
        size = np.subtract(floor.shape, step)
        differs = is_deep[: size[0], : size[1]] != is_deep[step[0] :, step[1] :]
        first = np.unravel_index(np.flatnonzero(differs), differs.shape)
        second = (first[0] + step[0], first[1] + step[1])
        # Land counts as shallow, so a coast without a shelf is its own break.
        one, other = (np.fmax(floor[cells], 0) for cells in (first, second))
        start, stop = (unit_vectors(lon[cells], lat[cells]) for cells in (first, second))
        crossings.append(start + ((depth - one) / (other - one))[:, None] * (stop - start))
    contour = np.concatenate(crossings)
    contour = contour[np.isfinite(contour[:, 0])]
    return contour / np.linalg.norm(contour, axis=1, keepdims=True)


def _to_contour(
    depth: float, max_km: float, lon: np.ndarray, lat: np.ndarray, floor: Any, contour: np.ndarray
) -> np.ndarray:
    is_sea = (floor > 0) & np.isfinite(lat)
    chords = nearest_places(contour, unit_vectors(lon, lat), is_sea, max_km)[1]
    km = np.minimum(chord_to_km(chords.astype(np.float32)), np.float32(max_km))
    return np.where(is_sea, np.where(floor < depth, -km, km), np.float32(np.nan))

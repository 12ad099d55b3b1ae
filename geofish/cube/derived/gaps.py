"""Filling gaps, only as far as asked and with a mark on each value that was made up."""

from math import prod
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.array.overlap import ensure_minimum_chunksize
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from geofish.core.compiling import anew, njit
from geofish.core.errors import InputError
from geofish.core.lineage import derived, traced, with_ancillaries
from geofish.core.steps import all_seasons
from geofish.core.tasks import array_of_tasks
from geofish.cube.derived.history import is_unbroken, require_steps
from geofish.cube.derived.inputs import blockwise, require_field
from geofish.sources.cellwise import Packed, unread
from geofish.spatial.kernels import TILE
from geofish.spatial.mesh import Mesh
from geofish.spatial.nearest import nearest_places, rim_of
from geofish.spatial.regridding import plane_of

MOST_KM = 1000
_NAN, _ZERO, _ONE = (np.float32(n) for n in (np.nan, 0, 1))


@traced
def fill_gaps(field: xr.DataArray, steps: int | None = None, km: float | None = None) -> xr.Dataset:
    """The field with gaps filled, and NAME_filled, which is 1 for each value that was.

    Parameters
    ----------
    steps : int, optional
        Interpolate across runs of up to so many missing steps. A longer run, or one at either end
        of a series, stays missing. The result uses later values, so it is no input to a forecast.
    km : float, optional
        Then take the nearest value within this distance. That also reaches onto land.
    """
    require_field(field)
    if steps is None and km is None:
        raise InputError("Filling gaps needs a bound: `steps`, `km` or both.")
    if km is not None and not 0 < km <= MOST_KM:
        raise InputError(f"`km` is {km}; expected a distance above 0, up to {MOST_KM:,}.")
    filled, how = field.astype(np.float32, copy=False), []
    if steps is not None:
        filled = _in_time(filled, steps)
        how.append(f"of up to {steps} step(s) interpolated")
    if km is not None:
        filled = _in_space(filled, km)
        how.append(f"filled from the nearest cell within {km:g} km")
    mark = blockwise(_mark, filled, field).drop_attrs(deep=False)
    mark.attrs = {"long_name": "1 where the value fills a gap", "units": "1"}
    return with_ancillaries(
        filled.assign_attrs(derived(field, f"gaps {', then '.join(how)}")), filled=mark
    )


def _mark(filled: np.ndarray, original: np.ndarray, out: np.ndarray) -> None:
    np.add(np.isnan(original), np.float32(0) * filled, out=out)


def _in_time(field: xr.DataArray, steps: int) -> xr.DataArray:
    timing = require_steps(field, steps)
    if timing == "time":
        is_regular = is_unbroken(field)
    else:
        is_regular = np.array_equal(field[timing], all_seasons(timing))
    if not is_regular:
        raise InputError(f"'{field.name}' lacks some steps altogether. `resample` it first.")
    series = field.transpose(timing, ...)
    data, longest = series.data, int(steps)
    if not isinstance(data, da.Array):
        values: Any = _interpolated(longest, *[data] * (1 if timing == "time" else 3))
    elif timing != "time":
        whole = data.rechunk({0: -1})
        values = da.map_blocks(_interpolated, longest, whole, whole, whole, meta=data._meta)
    else:
        values = _between_neighbours(data, longest)
    return series.copy(data=values).transpose(*field.dims)


def _between_neighbours(series: da.Array, longest: int) -> da.Array:
    """Each block is filled from the ends of those beside it, without joining them."""
    series = series.rechunk(
        {0: ensure_minimum_chunksize(min(longest, len(series)), series.chunks[0])}
    )
    if blocks := unread([series]):
        # A block waits for its neighbours, and does so in half the memory while it is packed.
        series = blocks[0].map_blocks(Packed, meta=series._meta)
    name, tasks = f"bridged-{tokenize(series.name, longest)}", []
    for step, *place in np.ndindex(series.numblocks):
        beside = [
            TaskRef((series.name, other, *place)) if 0 <= other < series.numblocks[0] else None
            for other in (step, step - 1, step + 1)
        ]
        tasks.append(Task((name, step, *place), _interpolated, longest, *beside))
    return array_of_tasks(name, tasks, series.chunks, [series])


def _interpolated(
    longest: int,
    own: np.ndarray | Packed,
    before: np.ndarray | Packed | None = None,
    after: np.ndarray | Packed | None = None,
) -> np.ndarray:
    block = own[:]
    result = np.empty(block.shape, np.float32)
    parts = (
        block[:0] if before is None else before[-longest:],
        block,
        block[:0] if after is None else after[:longest],
        result,
    )
    cells = prod(block.shape[1:])
    _bridge(longest, *(np.ascontiguousarray(part).reshape(len(part), cells) for part in parts))
    return result


@njit(nogil=True, cache=True, error_model="numpy")
def _bridge(
    longest: int, before: np.ndarray, block: np.ndarray, after: np.ndarray, result: np.ndarray
) -> None:
    """Carry the last value and its age forward, then the next one's back, a tile at a time."""
    ages, widest = np.empty((len(block), TILE), np.float32), np.float32(longest + 1)
    for left in range(0, block.shape[1], TILE):
        width = min(TILE, block.shape[1] - left)
        value, age = np.full(width, np.nan, np.float32), np.zeros(width, np.float32)
        for step in range(len(before)):
            _carry(before[step, left:], value, age)
        for step in range(len(block)):
            _carry(block[step, left:], value, age)
            row, own_ages = result[step, left:], ages[step]
            for x in range(width):
                row[x], own_ages[x] = value[x], age[x]
        value[:] = np.nan
        for step in range(len(after) - 1, -1, -1):
            _carry(after[step, left:], value, age)
        for step in range(len(block) - 1, -1, -1):
            _carry(block[step, left:], value, age)
            row, own_ages = result[step, left:], ages[step]
            for x in range(width):
                span = own_ages[x] + age[x]
                rise = (value[x] - row[x]) * own_ages[x] / span
                row[x] += _ZERO if span == 0 else rise if span <= widest else _NAN


@njit(nogil=True, cache=True)
def _carry(row: np.ndarray, value: np.ndarray, age: np.ndarray) -> None:
    for x in range(len(value)):
        own, last, older = row[x], value[x], age[x] + _ONE
        value[x] = anew(last if np.isnan(own) else own)
        age[x] = older if np.isnan(own) else _ZERO


def _in_space(field: xr.DataArray, km: float) -> xr.DataArray:
    maps = field.transpose(..., *plane_of(field))
    data: Any = maps.data
    settings: dict[str, Any] = {"points": Mesh.of(maps).points, "km": km}
    if isinstance(data, da.Array):
        whole = data.rechunk({data.ndim - 2: -1, data.ndim - 1: -1})
        values = whole.map_blocks(_from_nearest, meta=data._meta, **settings)
    else:
        values = _from_nearest(data, **settings)
    return maps.copy(data=values).transpose(*field.dims)


def _from_nearest(block: np.ndarray, points: np.ndarray, km: float) -> np.ndarray:
    result, is_placed = np.array(block, order="C"), np.isfinite(points[..., 0])
    known, gaps, sources = None, np.zeros(0, int), np.zeros(0, int)
    for plane in result.reshape(-1, *block.shape[-2:]):
        has_value = np.isfinite(plane) & is_placed
        # Where only land is missing, one search serves every step.
        if known is None or not np.array_equal(has_value, known):
            known, rim = has_value, rim_of(has_value)
            found = nearest_places(points.reshape(-1, 3)[rim], points, is_placed & ~known, km)[0]
            gaps = np.flatnonzero(found >= 0)
            sources = rim[found.ravel()[gaps]]
        plane.ravel()[gaps] = plane.ravel()[sources]
    return result

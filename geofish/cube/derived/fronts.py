"""Front strength: the gradient after Belkin and O'Reilly's contextual median filter."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import KM_PER_DEGREE, curvilinear_axes, horizontal_cells
from geofish.core.compiling import njit
from geofish.core.errors import InputError
from geofish.core.lineage import traced
from geofish.cube.derived.inputs import label_of, labelled, require_field
from geofish.spatial.mesh import Mesh
from geofish.spatial.regridding import plane_of

MOST_PASSES = 20


def front_reach(passes: int = 1) -> int:
    """How many cells away a value can still change the result."""
    return 2 * passes + 1


@traced
def front_strength(field: xr.DataArray, passes: int = 1) -> xr.DataArray:
    """The size of the horizontal gradient, in the field's unit a km; NaN beside land or a gap.

    Each of `passes` first replaces a cell that is an extreme of its 3 × 3 window, but not a peak
    five cells wide, by that window's median. Take the `log` of chlorophyll first.
    """
    require_field(field)
    if passes not in range(MOST_PASSES + 1):
        raise InputError(f"`passes` is {passes}; expected a whole number from 0 to {MOST_PASSES}.")
    maps = field.transpose(..., *plane_of(field))
    heights, widths, is_circle = _spacing(maps)
    settings = (heights, widths, int(passes), is_circle)
    if isinstance(maps.data, da.Array):
        values: Any = _in_bands(maps.data, settings)
    else:
        values = _of_rows(maps.data, 0, *settings)
    result = maps.copy(data=values).drop_encoding().transpose(*field.dims)
    how = f"front strength (Sobel gradient after a contextual median, {passes}×)"
    unit = f"{field.attrs.get('units', '1')} km-1"
    return labelled(result, field, how, f"gradient of {label_of(field)}", unit, lower_bound="0")


def _spacing(maps: xr.DataArray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The km from row to row and from column to column, at every cell."""
    if min(maps.shape[-2:]) < 3:
        raise InputError(f"'{maps.name}' has {maps.shape[-2:]} cells; a gradient needs 3 × 3.")
    if curvilinear_axes(maps):
        mesh = Mesh.of(maps)
        heights, widths = mesh.cell_sizes_km()
        is_circle = mesh.repeated_columns == 0
    else:
        lat, lon = horizontal_cells(maps)
        lat_jumps, lon_jumps = (np.sum(np.abs(np.diff(cells.order)) != 1) for cells in (lat, lon))
        has_seam = lon.is_circle and len(lon.order) == maps.shape[-1]
        if lat_jumps or lon_jumps > has_seam:
            raise InputError(
                f"The cells of '{maps.name}' are out of order. Open it with open_field."
            )
        rows, columns = (
            KM_PER_DEGREE * np.gradient(cells.centres)[np.argsort(cells.order)]
            for cells in (lat, lon)
        )
        narrowing = np.cos(np.radians(lat.centres[np.argsort(lat.order)]))
        heights, widths = np.broadcast_arrays(rows[:, None], narrowing[:, None] * columns)
        is_circle = lon.is_circle
    return heights.astype(np.float32), widths.astype(np.float32), is_circle


def _in_bands(maps: da.Array, settings: tuple) -> da.Array:
    """Bands of whole rows, each with enough of its neighbours' to give the same result."""
    axis, reach = maps.ndim - 2, front_reach(settings[2])
    maps, meta = maps.rechunk({axis + 1: -1}), np.empty((0,) * maps.ndim, np.float32)
    if maps.shape[axis] <= 2 * reach:
        maps = maps.rechunk({axis: -1})
    if maps.numblocks[axis] == 1:
        return da.map_blocks(_of_band, maps, tops=(0,), settings=settings, meta=meta)
    maps = maps.rechunk({axis: da.overlap.ensure_minimum_chunksize(reach, maps.chunks[axis])})
    tops = tuple(np.maximum(np.cumsum([0, *maps.chunks[axis][:-1]]) - reach, 0).tolist())
    widened = da.overlap.overlap(maps, {axis: reach}, "none")
    result = da.map_blocks(_of_band, widened, tops=tops, settings=settings, meta=meta)
    return da.overlap.trim_internal(result, {axis: reach}, "none")


def _of_band(band: np.ndarray, tops: tuple, settings: tuple, block_id: Any = None) -> np.ndarray:
    return _of_rows(band, tops[block_id[-2]], *settings)


def _of_rows(
    maps: np.ndarray,
    top: int,
    heights: np.ndarray,
    widths: np.ndarray,
    passes: int,
    is_circle: bool,
) -> np.ndarray:
    rows, reach = slice(top, top + maps.shape[-2]), front_reach(passes) * is_circle
    planes = np.ascontiguousarray(maps, np.float32).reshape(-1, *maps.shape[-2:])
    result = np.empty_like(planes)
    for plane, strengths in zip(planes, result, strict=True):
        if is_circle:
            plane = np.pad(plane, ((0, 0), (reach, reach)), "wrap")
        for _ in range(passes):
            plane = _without_spikes(plane)
        _sobel(plane, reach, heights[rows], widths[rows], strengths)
    return result.reshape(maps.shape)


@njit(nogil=True, cache=True)
def _without_spikes(plane: np.ndarray) -> np.ndarray:
    height, width = plane.shape
    result, is_extreme = plane.copy(), np.zeros(width, np.bool_)
    for y in range(1, height - 1):
        above, row, below = plane[y - 1], plane[y], plane[y + 1]
        for x in range(width - 2):
            centre, is_highest, is_lowest = row[x + 1], True, True
            for other in (
                above[x],
                above[x + 1],
                above[x + 2],
                row[x],
                row[x + 2],
                below[x],
                below[x + 1],
                below[x + 2],
            ):
                is_highest &= centre > other
                is_lowest &= centre < other
            is_extreme[x + 1] = is_highest | is_lowest
        for x in range(1, width - 1):
            if is_extreme[x] and not _is_wide_peak(plane, y, x):
                result[y, x] = _median_of_window(above, row, below, x)
    return result


@njit(nogil=True, cache=True, inline="always")
def _is_wide_peak(plane: np.ndarray, y: int, x: int) -> bool:
    """Whether an extreme of its window is also one along all four lines of five cells."""
    if not (2 <= y < plane.shape[0] - 2 and 2 <= x < plane.shape[1] - 2):
        return False
    centre, is_high, count = plane[y, x], plane[y, x] > plane[y, x - 1], 0
    for row in range(y - 2, y + 3, 2):
        for column in range(x - 2, x + 3, 2):
            count += (centre > plane[row, column]) if is_high else (centre < plane[row, column])
    return count == 8


@njit(nogil=True, cache=True, inline="always")
def _median_of_window(above: np.ndarray, row: np.ndarray, below: np.ndarray, x: int) -> float:
    """The middle one of: the rows' highest low, their middle median, and their lowest high."""
    a, b, c = (
        _sorted(above[x - 1], above[x], above[x + 1]),
        _sorted(row[x - 1], row[x], row[x + 1]),
        _sorted(below[x - 1], below[x], below[x + 1]),
    )
    return _sorted(max(a[0], b[0], c[0]), _sorted(a[1], b[1], c[1])[1], min(a[2], b[2], c[2]))[1]


@njit(nogil=True, cache=True, inline="always")
def _sorted(a: float, b: float, c: float) -> tuple[float, float, float]:
    return min(a, b, c), max(min(a, b), min(max(a, b), c)), max(a, b, c)


@njit(nogil=True, cache=True, error_model="numpy")
def _sobel(
    plane: np.ndarray, margin: int, heights: np.ndarray, widths: np.ndarray, result: np.ndarray
) -> None:
    """`plane` has `margin` more columns on each side than `result`."""
    result[:] = np.nan
    edge = 0 if margin else 1
    for y in range(1, len(plane) - 1):
        left = margin + edge - 1
        above, row, below = plane[y - 1, left:], plane[y, left:], plane[y + 1, left:]
        out, tall, wide = result[y, edge:], heights[y, edge:], widths[y, edge:]
        for x in range(result.shape[1] - 2 * edge):
            across, upward = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            east = (above[x + 2] - above[x]) + across + across + (below[x + 2] - below[x])
            north = (below[x] - above[x]) + upward + upward + (below[x + 2] - above[x + 2])
            east, north = east / wide[x], north / tall[x]
            # The centre has no weight, but a gap there is still a gap.
            out[x] = np.sqrt(east * east + north * north) / np.float32(8) + (
                row[x + 1] - row[x + 1]
            )

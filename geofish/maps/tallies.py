"""Maps reduced, step by step, to the sums from which their indicators follow."""

from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import EARTH_RADIUS_KM, Cells, horizontal_cells
from geofish.core.compiling import njit

# Sums over a zone's cells, of the area times each of these.
SUMS = ("area", "amount", "squares", "suitable", "gain", "loss", "novel", "negative", "mapped")
_CELLS_IN_A_TASK = 4_000_000


class Tallies(NamedTuple):
    """Each is (..., side, *): of the scenario, and of the reference on the cells that they share.

    `zones` is then (zone, sum), with the whole map first; `rows` and `columns` have the amount in
    each band of latitude and longitude, in rising order.
    """

    zones: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class Plane(NamedTuple):
    """`sea` is the share of each cell that counts, and `zones` has no more than that of any."""

    lat: Cells
    lon: Cells
    sea: np.ndarray
    zones: csr_array

    @classmethod
    def of(cls, maps: xr.DataArray, sea: Any, shares: csr_array | None) -> Plane:
        sea = np.ascontiguousarray(np.broadcast_to(sea, maps.shape[-2:]), np.float64)
        zones = csr_array((0, sea.size)) if shares is None else shares.copy()
        zones.data = np.minimum(zones.data, sea.ravel()[zones.indices])
        return cls(*horizontal_cells(maps), sea, zones)

    def areas(self) -> tuple[np.ndarray, np.ndarray]:
        """A cell's km² are its row's value times its column's; a repeated column has none."""
        heights, widths = (np.zeros(cells.order.max() + 1) for cells in (self.lat, self.lon))
        heights[self.lat.order] = np.diff(
            np.sin(np.radians([self.lat.lower, self.lat.upper])), axis=0
        )
        widths[self.lon.order] = np.radians(self.lon.upper - self.lon.lower)
        return heights * EARTH_RADIUS_KM**2, widths

    def unpacked(self, sums: np.ndarray) -> Tallies:
        count = (1 + self.zones.shape[0]) * len(SUMS)
        zones, rows, columns = np.split(sums, [count, count + self.lat.order.max() + 1], axis=-1)
        zones = zones.reshape(*zones.shape[:-1], -1, len(SUMS))
        return Tallies(zones, rows[..., self.lat.order], columns[..., self.lon.order])


def tallied(values: Any, reference: Any, novel: Any, threshold: float, plane: Plane) -> da.Array:
    """Lazy sums for `Plane.unpacked`, from arrays of (..., lat, lon) that broadcast."""
    values = da.asarray(values)
    steps = max(_CELLS_IN_A_TASK // (values.shape[-2] * values.shape[-1]), 1)
    chunks = [tuple(n for own in sizes for n in _split(own, steps)) for sizes in values.chunks[:-2]]
    chunks += [(size,) for size in values.shape[-2:]]
    arrays = [
        da.broadcast_to(da.asarray(own), values.shape).rechunk(tuple(chunks))
        for own in (values, reference, *([] if novel is None else [novel]))
    ]
    size = (1 + plane.zones.shape[0]) * len(SUMS) + sum(map(len, plane.areas()))
    function = partial(_of_block, float(np.float32(threshold)), size)
    meta = np.empty((0,) * values.ndim)
    carried = dask.delayed(plane, traverse=False)
    sums = da.map_blocks(
        function, carried, *arrays, chunks=(*chunks[:-2], (2,), (size,)), meta=meta
    )
    # Else dask would finish one scenario first, and hold the whole reference for the next.
    return sums.rechunk({axis: -1 for axis, n in enumerate(reference.shape[:-2]) if n == 1})


def _split(length: int, most: int) -> list[int]:
    return [min(most, length - start) for start in range(0, length, most)]


def _of_block(threshold: float, size: int, plane: Plane, *blocks: np.ndarray) -> np.ndarray:
    zones = plane.zones
    cells = zones.indptr.astype(np.int64), zones.indices.astype(np.int64), zones.data
    shape = blocks[0].shape
    result = np.zeros((*shape[:-2], 2, size))
    for index in np.ndindex(shape[:-2]):
        maps = [np.ascontiguousarray(block[index], np.float32) for block in blocks]
        novel = maps[2] if len(maps) > 2 else np.zeros((0, 0), np.float32)
        _tally(maps[0], maps[1], novel, threshold, *plane.areas(), plane.sea, *cells, result[index])
    return result


@njit(nogil=True, cache=True, inline="always")
def _add(
    sums: np.ndarray, at: int, area: float, own: float, other: float, novel: float, threshold: float
) -> None:
    if np.isnan(other):
        return
    sums[0, at + 8] += area
    if np.isnan(own):
        return
    for side in range(2):
        value = other if side else own
        sums[side, at] += area
        sums[side, at + 1] += area * value
        sums[side, at + 2] += area * value * value
        sums[side, at + 3] += area * (value >= threshold)
        sums[side, at + 7] += area * (value < 0)
    sums[0, at + 4] += area * (own >= threshold > other)
    sums[0, at + 5] += area * (other >= threshold > own)
    sums[0, at + 6] += area * (novel > 0)


@njit(nogil=True, cache=True)
def _tally(
    own: np.ndarray,
    other: np.ndarray,
    novel: np.ndarray,
    threshold: float,
    heights: np.ndarray,
    widths: np.ndarray,
    sea: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> None:
    rows = len(starts) * len(SUMS)
    columns = rows + len(heights)
    for y in range(len(heights)):
        for x in range(len(widths)):
            area = heights[y] * widths[x] * sea[y, x]
            _add(sums, 0, area, own[y, x], other[y, x], novel[y, x] if novel.size else 0, threshold)
            if not np.isnan(own[y, x] + other[y, x]):
                for side in range(2):
                    amount = area * (other[y, x] if side else own[y, x])
                    sums[side, rows + y] += amount
                    sums[side, columns + x] += amount
    for zone in range(len(starts) - 1):
        for entry in range(starts[zone], starts[zone + 1]):
            y, x = divmod(cells[entry], own.shape[1])
            area, at = heights[y] * widths[x] * shares[entry], (zone + 1) * len(SUMS)
            _add(
                sums, at, area, own[y, x], other[y, x], novel[y, x] if novel.size else 0, threshold
            )

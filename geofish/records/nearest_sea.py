"""Each point's value; on a cell without data, that of the nearest cell with some.

The search goes on in the same pass that reads the points' own cells, so that it costs no second
reading of the cube.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geofish.core.axes import EARTH_RADIUS_KM, KM_PER_DEGREE, Cells
from geofish.core.compiling import njit
from geofish.spatial.footprints import blocks_touched, over_blocks

# In place of a distance: the point's own cell has a value.
_OWN = -1.0


class _Axis(NamedTuple):
    """Cells by rank, in radians, and how many on either side may be within reach."""

    order: np.ndarray
    middle: np.ndarray
    half: np.ndarray
    steps: int
    is_circle: bool

    @classmethod
    def of(cls, cells: Cells, degrees: float, is_circle: bool) -> _Axis:
        widths = cells.upper - cells.lower
        narrowest = max(np.median(widths) / 2, widths.min(), 1e-9)
        steps = min(int(np.ceil(degrees / narrowest)), len(widths) - 1)
        middle, half = np.radians(cells.lower + widths / 2), np.radians(widths / 2)
        return cls(cells.order.astype(np.int64), middle, half, steps, is_circle)

    def within(self, steps: int) -> csr_array:
        """For each rank, the cells that are up to so many steps from it."""
        count = len(self.order)
        ranks = np.arange(count)[:, None] + np.arange(-steps, steps + 1)
        ranks = ranks % count if self.is_circle else ranks.clip(0, count - 1)
        starts = np.arange(count + 1) * ranks.shape[1]
        return csr_array((np.ones(ranks.size), self.order[ranks].ravel(), starts))


def point_values(
    maps: Any,
    cells: np.ndarray,
    positions: np.ndarray,
    axes: tuple[Cells, Cells],
    reach_km: float,
    description: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's value, and how far the edge of its cell is; 0 for its own.

    `cells` has each point's step, and the ranks of its row and column in `axes`. `positions` has
    its latitude and longitude.
    """
    degrees = reach_km / KM_PER_DEGREE
    narrowing = np.cos(np.radians(min(np.abs(positions[:, 0]).max() + degrees, 89.9)))
    lat, lon = (
        _Axis.of(axes[0], degrees, False),
        _Axis.of(axes[1], degrees / narrowing, axes[1].is_circle),
    )
    values, km = np.full(len(cells), np.nan), np.full(len(cells), np.inf)

    def search(owners: np.ndarray, blocks: np.ndarray) -> None:
        rows, shared = (cells, positions), (lat, lon, float(reach_km))
        owners, (found, distances) = over_blocks(
            _in_block, maps, owners, blocks, rows, shared, description
        )
        np.minimum.at(km, owners, distances)
        is_best = (distances == km[owners]) & (distances < np.inf)
        values[owners[is_best]] = found[is_best]

    owners, blocks = blocks_touched(maps, cells, lat.within(lat.steps), lon.within(lon.steps))
    is_read = np.ones(len(blocks), bool)
    if len(blocks) > len(cells):
        is_own = np.zeros(blocks.max() + 1, bool)
        is_own[blocks_touched(maps, cells, lat.within(0), lon.within(0))[1]] = True
        is_read = is_own[blocks]
    search(owners[is_read], blocks[is_read])
    # A chunk that holds no point is read only for a point that turns out to need it.
    if (is_needed := ~is_read & (km[owners] != _OWN)).any():
        search(owners[is_needed], blocks[is_needed])
    # A point right on the edge is still marked as moved.
    return values, np.where((km == _OWN) | np.isinf(km), 0, np.maximum(km, 0.001))


@njit(nogil=True, cache=True)
def _in_block(
    block: np.ndarray,
    corner: np.ndarray,
    cells: np.ndarray,
    positions: np.ndarray,
    lat: _Axis,
    lon: _Axis,
    reach_km: float,
) -> np.ndarray:
    """The value and the distance of each point's nearest cell with data in one block."""
    found = np.full((2, len(cells)), np.inf)
    for point in range(len(cells)):
        plane, row, column = block[cells[point, 0] - corner[0]], cells[point, 1], cells[point, 2]
        own = _value(plane, lat.order[row] - corner[1], lon.order[column] - corner[2])
        if abs(own) < np.inf:
            found[0, point], found[1, point] = own, _OWN
            continue
        north, east = np.radians(positions[point, 0]), np.radians(positions[point, 1])
        for y in range(max(row - lat.steps, 0), min(row + lat.steps + 1, len(lat.order))):
            for rank in range(column - lon.steps, column + lon.steps + 1):
                x = rank % len(lon.order)
                if x == rank or lon.is_circle:
                    value = _value(plane, lat.order[y] - corner[1], lon.order[x] - corner[2])
                    if abs(value) < np.inf and reach_km > 0:
                        km = _km_to_cell(north, east, lat, y, lon, x)
                        if km <= reach_km and km < found[1, point]:
                            found[0, point], found[1, point] = value, km
    return found


@njit(nogil=True, cache=True, inline="always")
def _value(plane: np.ndarray, y: int, x: int) -> Any:
    is_in = 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1]
    return plane[y, x] if is_in else np.float32(np.nan)


@njit(nogil=True, cache=True, inline="always")
def _km_to_cell(north: float, east: float, lat: _Axis, y: int, lon: _Axis, x: int) -> float:
    edge = min(max(north, lat.middle[y] - lat.half[y]), lat.middle[y] + lat.half[y])
    across = max(abs((lon.middle[x] - east + np.pi) % (2 * np.pi) - np.pi) - lon.half[x], 0.0)
    haversine = (
        np.sin((edge - north) / 2) ** 2 + np.cos(north) * np.cos(edge) * np.sin(across / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(min(haversine, 1.0)))

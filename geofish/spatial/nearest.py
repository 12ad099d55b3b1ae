"""The nearest of many places, for every cell of a map.

The map is halved again and again. Each part keeps only the places that could be nearest to one of
its cells, so that a small tile is left with a handful. A tree would search anew for each cell.
"""

import numpy as np

from geofish.core.axes import km_to_chord
from geofish.core.compiling import njit
from geofish.core.errors import InputError

_TILE = 8
# By default a place without data reaches one cell's height for some, within these limits.
DEFAULT_REACH_KM = (25.0, 120.0)
MOST_REACH_KM = 1000


def default_reach_km(cell_km: float) -> float:
    return float(np.clip(np.ceil(cell_km), *DEFAULT_REACH_KM))


def require_reach(coast_km: float | None) -> None:
    if coast_km is not None and not 0 <= coast_km <= MOST_REACH_KM:
        raise InputError(f"`coast_km` is {coast_km}; expected 0 to {MOST_REACH_KM} km.")


def nearest_places(
    places: np.ndarray, cells: np.ndarray, is_wanted: np.ndarray, max_km: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted cell, the index of its nearest place and the chord to it; else -1 and inf.

    `places` (n, 3) and `cells` (rows, columns, 3) are unit vectors. Any grid will do.
    """
    found, chords = np.full(is_wanted.shape, -1, np.int32), np.full(is_wanted.shape, np.inf)
    places, cells, is_wanted = map(np.ascontiguousarray, (places, cells, is_wanted))
    _search(places, cells, is_wanted, (float(km_to_chord(max_km)) + 1e-9) ** 2, found, chords)
    return found, chords


def rim_of(has_value: np.ndarray) -> np.ndarray:
    """Flat indices of the cells at the edge of each patch; no other is nearest to a gap."""
    inner = np.pad(has_value, 1)
    inner = inner[:-2] & inner[1:-1] & inner[2:]
    return np.flatnonzero(has_value & ~(inner[:, :-2] & inner[:, 1:-1] & inner[:, 2:]))


@njit(nogil=True, cache=True)
def _search(
    places: np.ndarray,
    cells: np.ndarray,
    is_wanted: np.ndarray,
    reach_squared: float,
    found: np.ndarray,
    chords: np.ndarray,
) -> None:
    boxes = _boxes_of_tiles(cells, is_wanted)
    # Those of a part lie right behind those of the part that it was cut from.
    halvings = int(np.log2(boxes.size + 1)) + 2
    candidates = np.empty((halvings + 2) * len(places), np.int32)
    candidates[: len(places)] = np.arange(len(places))
    pending = [(0, boxes.shape[0], 0, boxes.shape[1], 0, len(places))]
    box = np.empty(6)
    while pending:
        top, bottom, left, right, start, stop = pending.pop()
        box[:] = np.inf
        for row in range(top, bottom):
            for column in range(left, right):
                for side in range(6):
                    box[side] = min(box[side], boxes[row, column, side])
        if box[0] == np.inf or start == stop:
            continue
        end = _keep_contenders(places, candidates, start, stop, box, reach_squared)
        if bottom - top > right - left:
            middle = (top + bottom) // 2
            pending.append((top, middle, left, right, stop, end))
            pending.append((middle, bottom, left, right, stop, end))
        elif right - left > 1:
            middle = (left + right) // 2
            pending.append((top, bottom, left, middle, stop, end))
            pending.append((top, bottom, middle, right, stop, end))
        else:
            for y in range(top * _TILE, min(bottom * _TILE, cells.shape[0])):
                for x in range(left * _TILE, min(right * _TILE, cells.shape[1])):
                    if is_wanted[y, x]:
                        point = cells[y, x, 0], cells[y, x, 1], cells[y, x, 2]
                        best, squared = _nearest_of(places, candidates, stop, end, point)
                        if squared <= reach_squared:
                            found[y, x], chords[y, x] = best, np.sqrt(squared)


@njit(nogil=True, cache=True)
def _boxes_of_tiles(cells: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """The least x, y, z, -x, -y and -z of the wanted cells in each tile."""
    rows, columns = is_wanted.shape
    boxes = np.full((-(-rows // _TILE), -(-columns // _TILE), 6), np.inf)
    for y in range(rows):
        for x in range(columns):
            if is_wanted[y, x]:
                row, column = y // _TILE, x // _TILE
                for axis in range(3):
                    value = cells[y, x, axis]
                    boxes[row, column, axis] = min(boxes[row, column, axis], value)
                    boxes[row, column, axis + 3] = min(boxes[row, column, axis + 3], -value)
    return boxes


@njit(nogil=True, cache=True, inline="always")
def _nearest_of(
    places: np.ndarray, candidates: np.ndarray, start: int, stop: int, point: tuple
) -> tuple[int, float]:
    best, least = -1, np.inf
    for entry in range(start, stop):
        place = np.uint32(candidates[np.uint64(entry)])
        squared = 0.0
        for axis in range(3):
            squared += (places[place, axis] - point[axis]) ** 2
        if squared < least:
            best, least = int(place), squared
    return best, least


@njit(nogil=True, cache=True, inline="always")
def _keep_contenders(
    places: np.ndarray,
    candidates: np.ndarray,
    start: int,
    stop: int,
    box: np.ndarray,
    reach_squared: float,
) -> int:
    """Append those within reach that beat the centre's nearest place somewhere in the box."""
    centre = (box[0] - box[3]) / 2, (box[1] - box[4]) / 2, (box[2] - box[5]) / 2
    half = centre[0] - box[0], centre[1] - box[1], centre[2] - box[2]
    best, end = _nearest_of(places, candidates, start, stop, centre)[0], stop
    for entry in range(start, stop):
        place = np.uint32(candidates[np.uint64(entry)])
        lead = apart = 0.0
        for axis in range(3):
            step = places[place, axis] - places[best, axis]
            midway = (places[place, axis] + places[best, axis]) / 2
            lead += step * (centre[axis] - midway) + abs(step) * half[axis]
            apart += max(abs(places[place, axis] - centre[axis]) - half[axis], 0.0) ** 2
        candidates[np.uint64(end)] = place
        end += ((lead > 0) | (place == best)) & (apart <= reach_squared)
    return end

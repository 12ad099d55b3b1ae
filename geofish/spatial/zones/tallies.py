"""The sums and extremes of a field in each zone, chunk by chunk."""

from collections.abc import Callable
from functools import partial
from itertools import product
from math import prod
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from geofish.core.steps import timing_of
from geofish.core.tasks import array_of_tasks, computed_after, shared
from geofish.spatial.kernels import Rows, extremes_over_cells, sums_over_cells
from geofish.spatial.zones.borrowing import Weights, cells_in_reach, with_nearest_sea
from geofish.spatial.zones.coverage import Coverage

# Only a zone without a value in so many steps, spread over the series, is checked at every step.
STEPS_THAT_SHOW_LAND = 8
# What a block gives for a zone: the sum by area, its weight, the sum by share, and the extremes.
TOTAL, VALID, SUM, LEAST, MOST = range(5)


def _land_sample(maps: xr.DataArray) -> Any:
    if (timing := timing_of(maps)) is None:
        return maps.data
    steps = np.linspace(0, maps.sizes[timing] - 1, STEPS_THAT_SHOW_LAND).round().astype(int)
    return maps.isel({timing: np.unique(steps)}).data


def _has_value(block: Any) -> Any:
    return np.isfinite(block).any(axis=tuple(range(block.ndim - 2)))


def _ever_valid(data: Any, corner: tuple, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each cell has a value at any step. `data` begins at the map's cell `corner`."""
    top, left = rows.min(), columns.min()
    window = data[
        ...,
        top - corner[0] : rows.max() + 1 - corner[0],
        left - corner[1] : columns.max() + 1 - corner[1],
    ]
    (has_value,) = dask.compute(_has_value(window), scheduler="threads")
    return has_value[rows - top, columns - left]


def tallies_at_once(
    maps: xr.DataArray, coverage: Coverage, km: float, with_extremes: bool
) -> tuple[np.ndarray, np.ndarray]:
    weights = _own(coverage)
    if km:
        is_sea = _has_value(_land_sample(maps)).ravel()
        weights = with_nearest_sea(
            coverage, is_sea, km, str(maps.name), partial(_ever_valid, maps.data, (0, 0))
        )
    window = tuple(slice(0, size) for size in coverage.cells.shape)
    return _tally(with_extremes, maps.data, _in_window(coverage, window, weights)), weights.km


def lazy_tallies(
    maps: xr.DataArray, coverage: Coverage, km: float, with_extremes: bool
) -> tuple[da.Array, da.Array]:
    """Each chunk that a zone may use is summed where it lies; no other is read."""
    is_needed = np.zeros(coverage.cells.shape, bool)
    is_needed.flat[coverage.shares.indices] = True
    for zone in range(len(coverage.names)) if km else ():
        is_needed.flat[cells_in_reach(coverage, zone, km)] = True
    cut = [slice(*np.flatnonzero(is_needed.any(axis=axis))[[0, -1]] + (0, 1)) for axis in (1, 0)]
    maps = maps[..., *cut]
    edges = [
        part.start + np.cumsum([0, *n]) for part, n in zip(cut, maps.data.chunks[-2:], strict=True)
    ]
    windows = {
        (row, column): window
        for row, column in product(*map(range, maps.data.numblocks[-2:]))
        if is_needed[
            window := (slice(*edges[0][row : row + 2]), slice(*edges[1][column : column + 2]))
        ].any()
    }
    token = tokenize(maps.data.name, coverage.key, km)
    weights, reached = _lazy_weights(
        maps, coverage, km, windows, (cut[0].start, cut[1].start), token
    )
    # Otherwise dask would read on, and hold every chunk until the weights are known.
    data = computed_after(maps.data, [reached]) if km else maps.data

    name = f"zonal-{tokenize(token, with_extremes)}"
    carried = shared(f"coverage-{coverage.key}", coverage)
    local = {
        place: Task((f"cells-{name}", *place), _in_window, carried.ref(), window, weights)
        for place, window in windows.items()
    }
    tasks = [carried, *local.values()]
    for index in np.ndindex(data.numblocks[:-2]):
        parts = [
            Task(
                (f"part-{name}", *index, *place),
                _tally,
                with_extremes,
                TaskRef((data.name, *index, *place)),
                rows.ref(),
            )
            for place, rows in local.items()
        ]
        tasks += [*parts, Task((name, *index, 0, 0), _merge, *(part.ref() for part in parts))]
    chunks = (*data.chunks[:-2], (len(coverage.names),), (_width(with_extremes),))
    return array_of_tasks(name, tasks, chunks, [data, reached], float), reached


def _lazy_weights(
    maps: xr.DataArray, coverage: Coverage, km: float, windows: dict, corner: tuple, token: str
) -> tuple[TaskRef, da.Array]:
    """The task that gives the `Weights`, and their distances, whose graph holds it."""
    name, sources, masks = f"reached-{token}", [], []
    weights = Task(f"weights-{token}", partial(_own, coverage))
    if km:
        has_value = _has_value(_land_sample(maps))
        sources, masks = [has_value], [TaskRef((has_value.name, *place)) for place in windows]
        check = partial(_ever_valid, maps.data, corner)
        borrow = partial(_borrowed, coverage, km, str(maps.name), check, list(windows.values()))
        weights = Task(weights.key, borrow, *masks)
    tasks = [weights, Task((name, 0), getattr, weights.ref(), "km")]
    return weights.ref(), array_of_tasks(name, tasks, ((len(coverage.names),),), sources, float)


def _own(coverage: Coverage) -> Weights:
    return Weights(coverage.shares, np.zeros(len(coverage.names)))


def _borrowed(
    coverage: Coverage, km: float, variable: str, check: Callable, windows: list, *masks: np.ndarray
) -> Weights:
    is_sea = np.zeros(coverage.cells.shape, bool)
    for window, mask in zip(windows, masks, strict=True):
        is_sea[window] = mask
    return with_nearest_sea(coverage, is_sea.ravel(), km, variable, check)


def _in_window(coverage: Coverage, window: tuple, weights: Weights) -> tuple[Rows, np.ndarray]:
    """Weights by area on the flat cells of one block, and the shares that go with them."""
    shares, (top, bottom), (left, right) = weights.shares, *((p.start, p.stop) for p in window)
    row, column = np.divmod(shares.indices.astype(np.int64), coverage.cells.shape[1])
    is_in = (row >= top) & (row < bottom) & (column >= left) & (column < right)
    starts = np.append(0, np.cumsum(is_in))[shares.indptr]
    cells = ((row - top) * (right - left) + column - left)[is_in]
    areas = shares.data[is_in] * coverage.cells.areas(shares.indices[is_in])
    return Rows(starts, cells, areas), shares.data[is_in]


def _width(with_extremes: bool) -> int:
    return 1 + (MOST if with_extremes else SUM)


def _tally(with_extremes: bool, block: np.ndarray, local: tuple[Rows, np.ndarray]) -> np.ndarray:
    (rows, shares), steps = local, block.shape[:-2]
    values = np.ascontiguousarray(block, np.float32).reshape(prod(steps), prod(block.shape[-2:]))
    sums = np.zeros((len(values), len(rows.starts) - 1, _width(with_extremes)))
    sums_over_cells(values, rows, shares, sums[..., :LEAST])
    if with_extremes:
        extremes_over_cells(values, rows, sums[..., LEAST:])
    return sums.reshape(*steps, *sums.shape[1:])


def _merge(*parts: np.ndarray) -> np.ndarray:
    merged = np.sum(parts, axis=0)
    if merged.shape[-1] > LEAST:
        merged[..., LEAST] = np.min([part[..., LEAST] for part in parts], axis=0)
        merged[..., MOST] = np.max([part[..., MOST] for part in parts], axis=0)
    return merged

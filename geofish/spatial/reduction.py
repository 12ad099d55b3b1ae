"""The weighted mean over arrays of any size.

Each chunk of the source is reduced where it lies, and the parts are merged. Nothing is rechunked
along a reduced axis, so memory follows the chunk whatever its shape.
"""

from collections.abc import Mapping
from itertools import pairwise, product
from math import prod
from typing import Any, Literal, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from scipy.sparse import csr_array

from geofish.core.tasks import array_of_tasks, shared
from geofish.spatial.kernels import (
    WEIGHT_TOLERANCE,
    Rows,
    mean_along_axis,
    mean_over_plane,
    merge_means,
)

Result = Literal["mean", "fraction"]
MOST_CELLS_IN_A_BLOCK = 8_000_000


class _Part(NamedTuple):
    mean: np.ndarray
    fraction: np.ndarray


class _Band(NamedTuple):
    """A run of targets along one axis, with its weights on each source chunk that it touches."""

    size: int
    by_chunk: dict[int, Rows | TaskRef]


def weighted_mean(
    array: Any, weights: Mapping[int, csr_array], min_valid: float, result: Result = "mean"
) -> Any:
    """Mean of the valid cells under each target; lazy if `array` is.

    Parameters
    ----------
    array : numpy or dask array
    weights : mapping of axis to a matrix of targets by sources
        For any one axis, or for the last two.
    min_valid : float
        Targets whose valid cells carry less weight than this are NaN.
    result : {"mean", "fraction"}
        "fraction" gives that valid weight itself.
    """
    weights = dict(sorted(weights.items()))
    if not isinstance(array, da.Array):
        rows = {axis: Rows.of(matrix) for axis, matrix in weights.items()}
        return _reduce_whole(array, rows, min_valid, result)

    array, weights = _cut_to_weights(array, weights)
    array, bands = _plan_blocks(array, weights)
    parts = [(axis, m.shape, m.indptr, m.indices, m.data) for axis, m in weights.items()]
    # A mean and a fraction that are computed together share the parts that they are merged from.
    token = tokenize(array.name, parts)
    name = f"weighted-{result}-{tokenize(token, min_valid)}"
    chunks = tuple(
        tuple(band.size for band in bands[axis]) if axis in bands else sizes
        for axis, sizes in enumerate(array.chunks)
    )
    tasks = _share_rows(bands, token, prod(map(len, chunks)))
    for index in product(*(range(len(sizes)) for sizes in chunks)):
        touching = {axis: bands[axis][index[axis]] for axis in bands}
        tasks += _block_tasks((name, *index), token, array.name, touching, min_valid, result)
    return array_of_tasks(name, tasks, chunks, [array])


def _cut_to_weights(
    array: da.Array, weights: dict[int, csr_array]
) -> tuple[da.Array, dict[int, csr_array]]:
    """Slice off what has no weight; dask hands a single slice down to the file's reader."""
    window = [slice(None)] * array.ndim
    for axis, matrix in weights.items():
        used = matrix.indices if matrix.nnz else np.zeros(1, int)
        window[axis] = slice(int(used.min()), int(used.max()) + 1)
    return array[tuple(window)], {axis: m[:, window[axis]] for axis, m in weights.items()}


def _plan_blocks(
    array: da.Array, weights: dict[int, csr_array]
) -> tuple[da.Array, dict[int, list[_Band]]]:
    """Group the targets into blocks, which stay small even when targets outnumber sources."""
    cuts = {axis: _cuts(matrix, array.chunks[axis]) for axis, matrix in weights.items()}
    sizes = [
        int(np.diff(cuts[axis]).max()) if axis in cuts else max(chunks)
        for axis, chunks in enumerate(array.chunks)
    ]
    for axis in range(max(array.ndim - 1, 1)):
        room = max(MOST_CELLS_IN_A_BLOCK * sizes[axis] // max(prod(sizes), 1), 1)
        if room >= sizes[axis]:
            break
        sizes[axis] = room
        if axis in cuts:
            cuts[axis] = _no_longer_than(cuts[axis], room)
        else:
            edges = _no_longer_than(np.cumsum([0, *array.chunks[axis]]), room)
            array = array.rechunk({axis: tuple(np.diff(edges).tolist())})
    return array, {axis: _bands(weights[axis], cuts[axis], array.chunks[axis]) for axis in cuts}


def _no_longer_than(edges: np.ndarray, room: int) -> np.ndarray:
    pieces = [np.arange(start, stop, room) for start, stop in pairwise(edges)]
    return np.concatenate([*pieces, edges[-1:]])


def _cuts(matrix: csr_array, chunks: tuple[int, ...]) -> np.ndarray:
    """Edges of the runs of targets that begin in the same source chunk."""
    filled = np.flatnonzero(np.diff(matrix.indptr))
    entries = [matrix.indptr[filled]]
    if matrix.shape[0] >= matrix.shape[1]:
        # Merging parts would cost more than the mean, so only targets that straddle chunks do it.
        entries.append(matrix.indptr[filled + 1] - 1)
    chunk_of = np.searchsorted(np.cumsum(chunks), matrix.indices[entries], "right")
    changes = filled[1:][np.diff(chunk_of).any(axis=0)]
    return np.array([0, *changes, matrix.shape[0]])


def chunks_touched(weights: csr_array, edges: np.ndarray) -> list[int]:
    """The source chunks that carry some weight; the first, if none does."""
    return np.unique(np.searchsorted(edges, weights.indices, "right") - 1).tolist() or [0]


def _bands(matrix: csr_array, cuts: np.ndarray, chunks: tuple[int, ...]) -> list[_Band]:
    edges = np.cumsum([0, *chunks])
    bands = []
    for start, stop in pairwise(cuts.tolist()):
        rows = matrix[start:stop]
        touched = chunks_touched(rows, edges)
        by_chunk: Any = {n: Rows.of(rows[:, edges[n] : edges[n + 1]]) for n in touched}
        bands.append(_Band(stop - start, by_chunk))
    return bands


def _share_rows(bands: dict[int, list[_Band]], name: str, blocks: int) -> list[Task]:
    """Put references in place of the weights that several blocks use; gives what they refer to."""
    nodes: list[Any] = []
    for axis in [axis for axis, own in bands.items() if len(own) < blocks]:
        for band in bands[axis]:
            for chunk, rows in band.by_chunk.items():
                nodes.append(shared(f"weights-{tokenize(name, len(nodes))}", rows))
                band.by_chunk[chunk] = nodes[-1].ref()
    return nodes


def _block_tasks(
    key: tuple, token: str, source: str, bands: dict[int, _Band], min_valid: float, result: Result
) -> list[Task]:
    inputs = []
    for touched in product(*(band.by_chunk for band in bands.values())):
        chunk_of = dict(zip(bands, touched, strict=True))
        index = (chunk_of.get(axis, position) for axis, position in enumerate(key[1:]))
        rows = (bands[axis].by_chunk[chunk] for axis, chunk in chunk_of.items())
        inputs.append((TaskRef((source, *index)), Task(None, _by_axis, tuple(bands), *rows)))
    if len(inputs) == 1:
        return [Task(key, _reduce_whole, *inputs[0], min_valid, result)]

    tasks: list[Task] = []

    def add(*call: Any) -> TaskRef:
        tasks.append(Task((f"part-{token}", *key[1:], len(tasks)), *call))
        return TaskRef(tasks[-1].key)

    # In pairs, few parts wait at a time. Behind one running sum, they would queue up.
    level = [add(_reduce, block, rows, 0.0) for block, rows in inputs]
    while len(level) > 1:
        pairs = [level[start : start + 2] for start in range(0, len(level), 2)]
        level = [add(_merge, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return [*tasks, Task(key, _finish, level[0], min_valid, result)]


def _by_axis(axes: tuple[int, ...], *rows: Rows) -> dict[int, Rows]:
    return dict(zip(axes, rows, strict=True))


def _reduce(
    block: np.ndarray, rows: dict[int, Rows], min_valid: float, with_fraction: bool = True
) -> _Part:
    block = np.ascontiguousarray(block, dtype=np.float32)
    shape = [
        len(rows[axis].starts) - 1 if axis in rows else n for axis, n in enumerate(block.shape)
    ]
    means = np.empty(shape, np.float32)
    part = _Part(means, np.empty_like(means) if with_fraction else means)
    first = min(rows)
    values, mean, fraction = (
        array.reshape(prod(array.shape[:first]), array.shape[first], prod(array.shape[first + 1 :]))
        for array in (block, *part)
    )
    if len(rows) == 1:
        mean_along_axis(values, rows[first], float(min_valid), mean, fraction)
    else:
        mean_over_plane(values, rows[first], rows[first + 1], float(min_valid), mean, fraction)
    return part


def _reduce_whole(
    block: np.ndarray, rows: dict[int, Rows], min_valid: float, result: Result
) -> np.ndarray:
    part = _reduce(block, rows, min_valid, result == "fraction")
    return part.mean if result == "mean" else part.fraction


def _merge(first: _Part, second: _Part) -> _Part:
    merged = _Part(np.empty_like(first.mean), np.empty_like(first.mean))
    merge_means(*(array.reshape(-1) for part in (first, second, merged) for array in part))
    return merged


def _finish(part: _Part, min_valid: float, result: Result) -> np.ndarray:
    if result == "fraction":
        return part.fraction
    return np.where(part.fraction > min_valid - WEIGHT_TOLERANCE, part.mean, np.float32(np.nan))


def mean_of_sums(total: np.ndarray, valid: np.ndarray, min_valid: float) -> np.ndarray:
    """`total` / `valid`, or NaN where the valid weight falls short."""
    enough = valid > np.maximum(min_valid - WEIGHT_TOLERANCE, 0)
    return np.divide(total, valid, out=np.full(total.shape, np.nan), where=enough)

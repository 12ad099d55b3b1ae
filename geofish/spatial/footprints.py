"""Weighted sums over many small footprints, reading only the chunks that they touch."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from scipy.sparse import csr_array

from geofish.core import progress
from geofish.core.tasks import array_of_tasks, shared
from geofish.spatial.kernels import Rows, sums_over_footprints
from geofish.spatial.weights import entries_of_rows


def footprint_sums(
    array: Any, footprints: np.ndarray, rows: csr_array, columns: csr_array, description: str
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted sum of the valid cells in each footprint, and their weight.

    Parameters
    ----------
    array : numpy or dask array of (step, lat, lon)
    footprints : integer array of (footprint, 3)
        Each one's step, its row in `rows` and its row in `columns`.
    rows, columns : sparse matrices
        Weights along latitude and longitude.
    """
    owners, blocks = blocks_touched(array, footprints, rows, columns)
    weights = Rows.of(rows), Rows.of(columns)
    owners, sums = over_blocks(
        sums_over_footprints, array, owners, blocks, [footprints], weights, description
    )
    total, valid = (np.bincount(owners, part, len(footprints)) for part in sums)
    return total, valid


def over_blocks(
    kernel: Callable[..., np.ndarray],
    array: Any,
    owners: np.ndarray,
    blocks: np.ndarray,
    by_owner: Sequence[np.ndarray],
    common: tuple,
    description: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Two numbers for each pair of an owner and a block, and the owners in that order.

    `kernel` gets a block, its first index, its owners' rows of each of `by_owner`, and `common`.
    """

    def task(corner: np.ndarray, group: np.ndarray) -> Callable[[tuple, np.ndarray], np.ndarray]:
        rows = [values.take(group, axis=0) for values in by_owner]
        return partial(_on_block, kernel, (corner, *rows))

    if len(owners) == 0:
        return owners, np.zeros((2, 0))
    if not isinstance(array, da.Array):
        return owners, task(np.zeros(3, np.int64), owners)(common, array)
    order = np.argsort(blocks.astype(np.min_scalar_type(array.npartitions)), kind="stable")
    owners, blocks = owners[order], blocks[order]
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    edges, groups = _edges(array), np.split(owners, starts[1:])
    name = f"footprints-{uuid.uuid4().hex}"
    tasks = [shared(f"common-{name}", common)]
    for number, (flat_index, group) in enumerate(zip(blocks[starts], groups, strict=True)):
        index = [int(i) for i in np.unravel_index(flat_index, array.numblocks)]
        corner = np.array([edge[i] for edge, i in zip(edges, index, strict=True)])
        block = TaskRef((array.name, *index))
        tasks.append(Task((name, 0, number), task(corner, group), tasks[0].ref(), block))
    chunks = ((2,), tuple(len(group) for group in groups))
    (numbers,) = progress.compute(description, array_of_tasks(name, tasks, chunks, [array], float))
    return owners, numbers


def _on_block(
    kernel: Callable[..., np.ndarray], own: tuple, common: tuple, block: np.ndarray
) -> np.ndarray:
    return kernel(np.ascontiguousarray(block, np.float32), *own, *common)


def blocks_touched(
    array: Any, footprints: np.ndarray, rows: csr_array, columns: csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a footprint and a block under it; blocks are numbered in C order."""
    owners, edges = np.arange(len(footprints)), _edges(array)
    blocks = _chunk_of_cell(edges[0])[footprints[:, 0]]
    for axis, weights in ((1, rows), (2, columns)):
        chunk_count = len(edges[axis]) - 1
        entries = weights.tocoo()
        where = (entries.row, _chunk_of_cell(edges[axis])[entries.col])
        touched = csr_array((entries.data, where), shape=(weights.shape[0], chunk_count))
        if np.all(np.diff(touched.indptr) == 1):
            blocks = blocks * chunk_count + touched.indices[footprints[owners, axis]]
        else:
            repeated, places = entries_of_rows(touched, footprints[owners, axis])
            chunks = touched.indices[places]
            owners, blocks = owners[repeated], blocks[repeated] * chunk_count + chunks
    return owners, blocks


def _edges(array: Any) -> list[np.ndarray]:
    chunks = array.chunks if isinstance(array, da.Array) else [[size] for size in array.shape]
    return [np.cumsum([0, *sizes]) for sizes in chunks]


def _chunk_of_cell(edges: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))

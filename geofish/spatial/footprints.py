"""Weighted sums over many small footprints, reading only the chunks that they touch."""

from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from scipy.sparse import csr_array

from geofish.core import progress
from geofish.core.tasks import array_of_tasks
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
    weights = Rows.of(rows), Rows.of(columns)
    if not isinstance(array, da.Array):
        total, valid = _block_sums(array, np.zeros(3, np.int64), footprints, *weights)
        return total, valid

    edges = [np.cumsum([0, *chunks]) for chunks in array.chunks]
    owners, blocks = _blocks_touched(footprints, rows, columns, edges)
    if len(owners) == 0:
        return np.zeros(len(footprints)), np.zeros(len(footprints))
    order = np.argsort(blocks.astype(np.min_scalar_type(array.npartitions)), kind="stable")
    owners, blocks = owners[order], blocks[order]
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))

    name = f"footprints-{tokenize(array.name, footprints, weights)}"
    tasks = []
    groups = np.split(footprints[owners], starts[1:])
    for number, (flat_index, group) in enumerate(zip(blocks[starts], groups, strict=True)):
        index = [int(i) for i in np.unravel_index(flat_index, array.numblocks)]
        corner = np.array([edge[i] for edge, i in zip(edges, index, strict=True)])
        block = TaskRef((array.name, *index))
        tasks.append(Task((name, 0, number), _block_sums, block, corner, group, *weights))
    chunks = ((2,), tuple(len(group) for group in groups))
    (sums,) = progress.compute(description, array_of_tasks(name, tasks, chunks, [array], float))
    total, valid = (np.bincount(owners, part, len(footprints)) for part in sums)
    return total, valid


def _block_sums(
    block: np.ndarray, corner: np.ndarray, footprints: np.ndarray, rows: Rows, columns: Rows
) -> np.ndarray:
    block = np.ascontiguousarray(block, dtype=np.float32)
    return sums_over_footprints(block, corner, np.ascontiguousarray(footprints), rows, columns)


def _blocks_touched(
    footprints: np.ndarray, rows: csr_array, columns: csr_array, edges: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a footprint and a block under it; blocks are numbered in C order."""
    owners = np.arange(len(footprints))
    blocks = _chunk_of_cell(edges[0])[footprints[:, 0]]
    for axis, weights in ((1, rows), (2, columns)):
        chunk_count = len(edges[axis]) - 1
        entries = weights.tocoo()
        where = (entries.row, _chunk_of_cell(edges[axis])[entries.col])
        touched = csr_array((entries.data, where), shape=(weights.shape[0], chunk_count))
        repeated, places = entries_of_rows(touched, footprints[owners, axis])
        chunks = touched.indices[places]
        owners, blocks = owners[repeated], blocks[repeated] * chunk_count + chunks
    return owners, blocks


def _chunk_of_cell(edges: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))

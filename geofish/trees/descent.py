"""The compiled descent of rows through trees.

A walk from node to node waits for memory at every step. So the top of each tree is swept instead:
one node at a time for a whole tile of rows, on the features' ranks among the thresholds, which are
small enough for the processor to compare dozens at once. Only what lies below is walked.
"""

from typing import NamedTuple

import numpy as np

from geofish.core.compiling import njit

# Enough rows to repay loading a large tree into the cache, and few enough to stay there too.
TILE = 16_384
# Seven whole levels, whose nodes can still be numbered in a byte.
MOST_SWEPT = 127
# Nodes that are swept in one pass over the tile.
_TOGETHER = 4
# So often, the rows that have reached a leaf are taken out of the walk.
_LEVELS_BETWEEN_SORTINGS = 4


class Sweeps(NamedTuple):
    """For each tree, from `starts`: the splits that are swept, and the levels left to walk.

    `node` and `left` count from the tree's root. `cuts` has each feature's thresholds, padded with
    infinity to a power of two, and `rank` is a split's place among them.
    """

    starts: np.ndarray
    node: np.ndarray
    left: np.ndarray
    feature: np.ndarray
    rank: np.ndarray
    cuts: np.ndarray
    levels_below: np.ndarray


def plan_sweeps(
    roots: np.ndarray, features: np.ndarray, thresholds: np.ndarray, lefts: np.ndarray
) -> Sweeps:
    splits, starts, below = _top_splits(roots, lefts, _heights(lefts))
    is_split = splits >= 0
    feature, threshold = features[splits], thresholds[splits]
    distinct = [
        np.unique(threshold[is_split & (feature == f)]) for f in range(feature.max(initial=0) + 1)
    ]
    most = max(map(len, distinct))
    cuts = np.full((len(distinct), 1 << most.bit_length()), np.inf, np.float32)
    kind = np.min_scalar_type(most)
    rank = np.zeros(len(splits), kind)
    for number, values in enumerate(distinct):
        cuts[number, : len(values)] = values
        is_own = is_split & (feature == number)
        rank[is_own] = np.searchsorted(values, threshold[is_own])
    roots = np.repeat(roots.astype(np.int64), np.diff(starts))
    # No row is ever at the node that pads a pass.
    node = np.where(is_split, splits - roots, 255).astype(kind)
    left = np.where(is_split, lefts[splits] - roots, 0).astype(kind)
    return Sweeps(starts, node, left, np.where(is_split, feature, 0), rank, cuts, below)


@njit(nogil=True, cache=True)
def _heights(left: np.ndarray) -> np.ndarray:
    heights = np.zeros(len(left), np.int64)
    for node in range(len(left) - 1, -1, -1):
        if left[node] != node:
            heights[node] = 1 + max(heights[left[node]], heights[left[node] + 1])
    return heights


@njit(nogil=True, cache=True)
def outputs_of_trees(roots: np.ndarray, left: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether each tree has a leaf that adds to each output."""
    adds = values.T != 0
    for node in range(len(left) - 1, -1, -1):
        for output in range(len(values) * (left[node] != node)):
            adds[node, output] = adds[left[node], output] | adds[left[node] + 1, output]
    return adds[roots]


@njit(nogil=True, cache=True)
def _top_splits(
    roots: np.ndarray, left: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Parents before their children, and -1 to fill each tree's last pass."""
    splits = np.full(len(roots) * (MOST_SWEPT + _TOGETHER), -1, np.int64)
    starts, below = np.zeros(len(roots) + 1, np.int64), np.zeros(len(roots), np.int64)
    for tree in range(len(roots)):
        root, count, reached, place = np.int64(roots[tree]), 0, [np.int64(roots[tree])], 0
        while place < len(reached):
            node, child = reached[place], np.int64(left[reached[place]])
            place += 1
            if child != node and count < MOST_SWEPT and child + 1 - root < 255:
                splits[starts[tree] + count] = node
                reached.extend([child, child + 1])
                count += 1
            else:
                below[tree] = max(below[tree], heights[node])
        starts[tree + 1] = starts[tree] + -(-count // _TOGETHER) * _TOGETHER
    return splits[: starts[-1]], starts, below


@njit(nogil=True, cache=True)
def add_leaves(
    columns: np.ndarray,
    sweeps: Sweeps,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    values: np.ndarray,
    has_output: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`columns` is (feature, row), without NaN; `values` (output, node); `sums` (output, row)."""
    size = min(TILE, columns.shape[1])
    tile = np.zeros((len(columns), size), np.float32)
    ranks = np.zeros((len(sweeps.cuts), size), sweeps.rank.dtype)
    at, nodes = np.zeros(size, sweeps.rank.dtype), np.zeros(size, np.uint32)
    moving = np.zeros(size, np.uint32)
    for start in range(0, columns.shape[1], TILE):
        width = min(TILE, columns.shape[1] - start)
        for number in range(len(columns)):
            for row in range(width):
                tile[number, row] = columns[number, start + row]
        for number in range(len(sweeps.cuts)):
            _rank(tile[number, :width], sweeps.cuts[number], nodes, ranks[number])
        for tree in range(len(roots)):
            for row in range(width):
                at[row] = 0
            for split in range(sweeps.starts[tree], sweeps.starts[tree + 1], _TOGETHER):
                _sweep(sweeps, split, ranks, at[:width])
            root, levels = np.int64(roots[tree]), sweeps.levels_below[tree]
            if levels:
                for row in range(width):
                    nodes[row] = root + at[row]
                _walk(tile, feature, threshold, left, nodes[:width], moving, levels)
            for output in range(len(values)):
                if has_output[tree, output]:
                    totals = sums[output, start : start + width]
                    if levels:
                        _add(values[output], nodes, totals)
                    else:
                        _add(values[output][root:], at, totals)


@njit(nogil=True, cache=True, forceinline=True)
def _rank(values: np.ndarray, cuts: np.ndarray, found: np.ndarray, ranks: np.ndarray) -> None:
    """How many cuts lie below each value, by a bisection without branches."""
    for row in range(len(values)):
        found[row] = 0
    step = np.uint32(len(cuts) // 2)
    while step:
        for row in range(len(values)):
            probe = np.uint32(found[row] + step)
            found[row] = probe if cuts[np.uint32(probe - 1)] < values[row] else found[row]
        step = np.uint32(step // 2)
    for row in range(len(values)):
        ranks[row] = found[row]


@njit(nogil=True, cache=True, forceinline=True)
def _sweep(sweeps: Sweeps, first: int, ranks: np.ndarray, at: np.ndarray) -> None:
    a, b = _split(sweeps, first, ranks), _split(sweeps, first + 1, ranks)
    c, d = _split(sweeps, first + 2, ranks), _split(sweeps, first + 3, ranks)
    for row in range(len(at)):
        at[row] = _step(d, row, _step(c, row, _step(b, row, _step(a, row, at[row]))))


@njit(nogil=True, cache=True, forceinline=True)
def _split(sweeps: Sweeps, index: int, ranks: np.ndarray) -> tuple:
    left = sweeps.left[index]
    right = sweeps.left.dtype.type(left + 1)
    return sweeps.node[index], ranks[sweeps.feature[index]], sweeps.rank[index], left, right


@njit(nogil=True, cache=True, forceinline=True)
def _step(split: tuple, row: int, at: int) -> int:
    node, ranks, rank, left, right = split
    child = right if ranks[row] > rank else left
    return child if at == node else at


@njit(nogil=True, cache=True, forceinline=True)
def _walk(
    tile: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    nodes: np.ndarray,
    moving: np.ndarray,
    levels: int,
) -> None:
    """The rows go down together, so that the processor overlaps their memory reads."""
    count = len(nodes)
    for place in range(count):
        moving[place] = place
    for level in range(levels):
        if level % _LEVELS_BETWEEN_SORTINGS == 0 and levels - level > _LEVELS_BETWEEN_SORTINGS:
            kept = 0
            for place in range(count):
                row = moving[place]
                moving[np.uint64(kept)] = row
                kept += left[nodes[row]] != nodes[row]
            count = kept
        for place in range(count):
            row = moving[place]
            node = nodes[row]
            nodes[row] = left[node] + np.uint32(tile[feature[node], row] > threshold[node])


@njit(nogil=True, cache=True, forceinline=True)
def _add(values: np.ndarray, leaves: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(totals)):
        totals[row] += values[leaves[row]]


@njit(nogil=True, cache=True)
def add_leaves_with_gaps(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    missing_goes_right: np.ndarray,
    value: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The plain walk, for (row, feature) with NaN into (row, output)."""
    for root in roots:
        for row in range(len(rows)):
            node = root
            while left[node] != node:
                own = rows[row, feature[node]]
                goes_right = missing_goes_right[node] if np.isnan(own) else own > threshold[node]
                node = np.uint32(left[node] + goes_right)
            for output in range(value.shape[1]):
                sums[row, output] += value[node, output]

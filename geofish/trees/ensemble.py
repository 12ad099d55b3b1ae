"""Any ensemble of trees as plain arrays, and prediction from those."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numba import njit

from geofish.core.errors import InputError

LINKS = ("identity", "logistic", "softmax")
# Rows walk down a tree together, so that the processor overlaps their memory reads.
ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """output = link(base + the sum over trees of the value of the leaf that a row reaches).

    The nodes of all trees stand in one list, children after their parent. A row goes to `left`
    if its float32 value of `feature` is at most `threshold`, else to the node after `left`.
    A leaf is its own `left`, and has an infinite threshold. `cover` is the training weight that
    reached each node.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    base: np.ndarray
    link: str

    def arrays(self) -> dict[str, np.ndarray]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "link"}

    def check(self, feature_count: int) -> None:
        """Refuse arrays that would send compiled code outside its memory."""
        nodes = np.arange(self.left.size)
        is_leaf = self.left == nodes
        is_sound = (
            self.link in LINKS
            and all(a.dtype == np.uint32 for a in (self.roots, self.feature, self.left))
            and all(a.shape == nodes.shape for a in (self.feature, self.threshold, self.left))
            and self.roots.ndim == self.base.ndim == 1
            and self.value.shape == (len(nodes), len(self.base))
            and np.all(self.roots < len(nodes))
            and np.all(self.feature < feature_count)
            and np.all(self.threshold[is_leaf] == np.inf)
            and np.all(is_leaf | ((self.left > nodes) & (self.left < len(nodes) - 1)))
        )
        if not is_sound:
            raise InputError("its trees are not consistent")

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """Outputs for finite rows: one column for a regression, else one for each class."""
        sums = np.tile(self.base.astype(np.float64), (len(matrix), 1))
        matrix = np.ascontiguousarray(matrix, np.float32)
        _add_leaves(
            matrix,
            self.roots,
            self._depths,
            self.feature,
            self.threshold,
            self.left,
            self.value,
            sums,
        )
        if self.link == "identity":
            return sums
        if self.link == "logistic":
            sums = np.hstack([np.zeros_like(sums), sums])
        odds = np.exp(sums - sums.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    @cached_property
    def _depths(self) -> np.ndarray:
        return _heights(self.left)[self.roots]


@njit(nogil=True, cache=True)
def _heights(left: np.ndarray) -> np.ndarray:
    heights = np.zeros(len(left), np.int64)
    for node in range(len(left) - 1, -1, -1):
        if left[node] != node:
            heights[node] = 1 + max(heights[left[node]], heights[left[node] + 1])
    return heights


@njit(nogil=True, cache=True)
def _add_leaves(
    matrix: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    sums: np.ndarray,
) -> None:
    nodes = np.empty(ROWS_AT_ONCE, np.uint32)
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        rows, totals = matrix[start : start + ROWS_AT_ONCE], sums[start : start + ROWS_AT_ONCE]
        for tree in range(len(roots)):
            for row in range(len(rows)):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(rows)):
                    node = nodes[row]
                    nodes[row] = left[node] + np.uint32(rows[row, feature[node]] > threshold[node])
            for output in range(value.shape[1]):
                for row in range(len(rows)):
                    totals[row, output] += value[nodes[row], output]

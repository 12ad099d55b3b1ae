"""Any ensemble of trees as plain arrays, and prediction from those."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from geofish.core.errors import InputError
from geofish.trees.descent import (
    Sweeps,
    add_leaves,
    add_leaves_with_gaps,
    outputs_of_trees,
    plan_sweeps,
)

LINKS = ("identity", "logistic", "softmax")


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """output = link(base + the sum over trees of the value of the leaf that a row reaches).

    The nodes of all trees stand in one list, children after their parent. A row goes to `left`
    if its float32 value of `feature` is at most `threshold`, else to the node after `left`.
    A missing value follows `missing_goes_right`. A leaf is its own `left`, and has an infinite
    threshold. `cover` is the training weight that reached each node.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    missing_goes_right: np.ndarray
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
            and self.threshold.dtype == np.float32
            and (self.missing_goes_right.dtype, self.missing_goes_right.shape)
            == (bool, nodes.shape)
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
        """Outputs for rows of features: one column for a regression, else one for each class."""
        columns = np.ascontiguousarray(matrix.T, np.float32)
        sums = np.repeat(self.base.astype(np.float64)[:, None], len(matrix), axis=1)
        splits = self.roots, self.feature, self.threshold, self.left
        add_leaves(columns, self._sweeps, *splits, *self._outputs, sums)
        if (gaps := np.flatnonzero(np.isnan(columns).any(axis=0))).size:
            again = np.tile(self.base.astype(np.float64), (len(gaps), 1))
            rows = np.ascontiguousarray(columns[:, gaps].T)
            add_leaves_with_gaps(rows, *splits, self.missing_goes_right, self.value, again)
            sums[:, gaps] = again.T
        if self.link == "identity":
            return sums.T
        if self.link == "logistic":
            sums = np.vstack([np.zeros_like(sums), sums])
        odds = np.exp(sums - sums.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    @cached_property
    def _sweeps(self) -> Sweeps:
        return plan_sweeps(self.roots, self.feature, self.threshold, self.left)

    @cached_property
    def _outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """The values by output, and the outputs of each tree; a booster's tree has only one."""
        values = np.ascontiguousarray(self.value.T, np.float64)
        return values, outputs_of_trees(self.roots, self.left, values)

"""Models that lean on the training rows nearby. A row's last two columns are its place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geofish.core.compiling import njit
from geofish.core.links import linked
from geofish.predictors.layers import Layer
from geofish.predictors.nearness import kernel_factors
from geofish.predictors.places import NearestSites, as_points, bisquare_shares, distinct, tiles
from geofish.trees.ensemble import TreeEnsemble


@dataclass(frozen=True, eq=False)
class LocalForests:
    """`local_share` of the nearest sites' own forests, and the rest of the `overall` one.

    `local` has as many trees for each of the `sites`, in their order. The `blend` nearest sites
    weigh by a bisquare that ends at the next.
    """

    overall: TreeEnsemble
    local: TreeEnsemble
    sites: np.ndarray
    blend: int
    local_share: float
    is_planar: bool
    link: str

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        features, (places, which) = matrix[:, :-2], distinct(matrix[:, -2:], self.is_planar)
        apart, nearest = self._nearest(places, self.blend + 1)
        weights = bisquare_shares(apart)
        trees, local = self.local, np.zeros(len(matrix))
        roots = trees.roots.reshape(len(self.sites), -1)
        nodes = trees.feature, trees.threshold, trees.left, trees.value[:, 0]
        _add_local(trees.columns_of(features).T, which, nearest, weights, roots, *nodes, local)
        mixed = self.local_share * local + (1 - self.local_share) * self.overall(features)[:, 0]
        return linked((mixed.clip(0, 1) if self.link == "share" else mixed)[:, None], self.link)

    @cached_property
    def _nearest(self) -> NearestSites:
        return NearestSites(self.sites, self.is_planar)


@njit(nogil=True, cache=True)
def _add_local(
    rows: np.ndarray,
    place: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(rows)):
        for rank in range(nearest.shape[1]):
            for node in roots[nearest[place[row], rank]]:
                while left[node] != node:
                    node = np.uint32(left[node] + (rows[row, feature[node]] > threshold[node]))
                sums[row] += weights[place[row], rank] * value[node]


@dataclass(frozen=True, eq=False)
class SpatialKernel:
    """With E = exp(−½ Σ (Δfeature / length)²) and S = exp(−distance / reach): a E + b S + c E S.

    On the globe, the distance is the chord of a unit sphere, for which this is a true covariance.
    """

    lengths: np.ndarray
    reach: float
    amounts: np.ndarray
    is_planar: bool

    def parts(self, rows: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """E, and the distances in units of the reach."""
        from scipy.spatial.distance import cdist

        scaled = (each[:, :-2] / self.lengths for each in (rows, others))
        points = (as_points(each[:, -2:], self.is_planar) / self.reach for each in (rows, others))
        return np.exp(np.matmul(*kernel_factors(next(scaled), next(scaled), 0.5))), cdist(*points)

    def __call__(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        (alike, apart), (a, b, c) = self.parts(rows, others), self.amounts
        return a * alike + np.exp(-apart) * (b + c * alike)


@dataclass(frozen=True, eq=False)
class SpatialProcess:
    """link(intercept + Σ weight × the `kernel` with its centre)."""

    kernel: SpatialKernel
    centres: np.ndarray
    weights: np.ndarray
    intercept: float
    link: str

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        parts = (matrix[tile] for tile in tiles(len(matrix), 20 * len(self.centres)))
        sums = np.concatenate([self.kernel(part, self.centres) @ self.weights for part in parts])
        return linked(self.intercept + sums[:, None], self.link)


@dataclass(frozen=True, eq=False)
class SiteGraph:
    """Each of the training `sites` with the means of its rows' scaled features, then of the target.

    A row's edges go to the `count` nearest, other than its own site. `reach` is a usual distance.
    """

    sites: np.ndarray
    means: np.ndarray
    count: int
    reach: float
    is_planar: bool

    def edges(self, matrix: np.ndarray) -> np.ndarray:
        """(row, edge, value): the row's features, the site's less those, distance, target."""
        features, (places, which) = matrix[:, None, :-2], distinct(matrix[:, -2:], self.is_planar)
        apart, nearest = self._nearest(places, self.count + 1)
        ranks = np.arange(self.count) + (apart[:, :1] < 1e-4 * self.reach)
        apart, nearest = (np.take_along_axis(a, ranks, 1)[which] for a in (apart, nearest))
        own, means = np.repeat(features, self.count, axis=1), self.means[nearest]
        closeness = np.log1p(apart / self.reach)[..., None]
        return np.concatenate([own, means[..., :-1] - own, closeness, means[..., -1:]], axis=2)

    @cached_property
    def _nearest(self) -> NearestSites:
        return NearestSites(self.sites, self.is_planar)


def passed_messages(edges: Any, layers: Any, xp: Any) -> Any:
    """(network, row) from (network or 1, row, edge, value), by NumPy or torch.

    Each edge makes a message, and attention pools the messages and the neighbours' targets.
    """
    message, attention, hidden, output = layers
    rows, count, values = edges.shape[1:]
    messages = message(edges.reshape(len(edges), rows * count, values)).clip(min=0)
    scores = attention(messages).reshape(-1, rows, count).clip(-20, 20) - 4 * edges[..., -2]
    shares = xp.exp(scores) / xp.exp(scores).sum(-1)[..., None]
    pooled = (shares[..., None] * messages.reshape(*shares.shape, -1)).sum(-2)
    return (shares * edges[..., -1]).sum(-1) + output(hidden(pooled).clip(min=0))[..., 0]


@dataclass(frozen=True, eq=False)
class GraphNetworks:
    """link(level + spread × the mean of the networks)."""

    graph: SiteGraph
    layers: tuple[Layer, ...]
    level: float
    spread: float
    link: str

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        parts = (self.graph.edges(matrix[tile])[None] for tile in tiles(len(matrix), 2000))
        means = np.concatenate([passed_messages(e, self.layers, np).mean(axis=0) for e in parts])
        return linked(self.level + self.spread * means[:, None], self.link)

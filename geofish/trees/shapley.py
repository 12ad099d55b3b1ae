"""Exact Shapley values of trees, where an unknown feature follows the training rows down a split.

Take a leaf of value v, and the distinct features on its path. Feature i lets a share z_i of the
training rows through, and a given row either passes its splits or fails them. For the set m of
those that it fails,

    I[m] = ∫₀¹ Π_(i not in m) (z_i + t (1 − z_i)) × Π_(i in m) z_i (1 − t) / (1 − t) dt,

which Gauss's rule gives exactly. A feature j in m gets −v I[m] from the leaf, and any other
v I[m with j] (1 − z_j) / z_j. So each leaf has a table by m, and a row only looks its m up.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from geofish.core.compiling import njit
from geofish.trees.ensemble import TreeEnsemble

TILE = 8192
# Features in one vector, and leaves added in one pass over the tile.
_LANES = _TOGETHER = 8
# With more features on a path, its table outgrows the cache, and each row is worked out alone.
_MOST_TABLED = 12
MOST_ON_A_PATH = 63
_LEAST_SHARE = 1e-12


class TreeShares:
    """Called on (row, feature), it gives (row, feature, output) for the chosen sums of `trees`."""

    def __init__(self, trees: TreeEnsemble, outputs: range, features: int) -> None:
        self.trees, self.outputs, self.features = trees, outputs, features
        self.passing, reach, depth, above = _from_the_roots(trees.left, trees.feature, trees.cover)
        is_leaf = trees.left == np.arange(len(trees.left))
        self.values = np.ascontiguousarray(trees.value.T[outputs] * is_leaf)
        self.base = trees.base[outputs] + (self.values * reach).sum(axis=1)
        self.height = int(depth.max(initial=0))
        self.longest = min(self.height, features)
        self.rules = _gauss_rules(self.longest // 2 + 1)
        on_path = np.bitwise_count(above).astype(float)
        tabled = -(-features // _LANES) * (0.35 + 2.0 ** np.minimum(on_path, _MOST_TABLED) / 600)
        nanoseconds = np.where(on_path <= _MOST_TABLED, tabled, 0.5 * on_path**2)
        self.seconds_a_row = float(1e-9 * ((self.values != 0) * nanoseconds).sum())

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        trees, columns = self.trees, self.trees.columns_of(matrix)
        shares = np.zeros((len(self.outputs), self.features, len(matrix)))
        kind = np.uint16 if self.longest <= 16 else np.uint64
        failed = np.zeros((self.height + 1 + _TOGETHER, min(TILE, len(matrix))), kind)
        nodes = trees.feature, trees.threshold, trees.left, self.passing
        for output, values, own in zip(self.outputs, self.values, shares, strict=True):
            roots = trees.roots[trees.has_output[:, output]]
            _add_shares(columns, roots, *nodes, values, self.rules, failed, own)
        return shares.T


def _gauss_rules(most: int) -> np.ndarray:
    """For each count of points, their places from 0 to 1, and their weights."""
    rules = np.zeros((most + 1, 2, most))
    for count in range(1, most + 1):
        places, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (places + 1) / 2, weights / 2
    return rules


@njit(nogil=True, cache=True)
def _from_the_roots(left: np.ndarray, feature: np.ndarray, cover: np.ndarray) -> tuple:
    """Each node's share of its parent's rows and of its tree's, its depth, and a bit for each
    feature above it."""
    above = np.zeros(len(left), np.int64)
    passing, reach, depth = np.ones(len(left)), np.ones(len(left)), np.zeros(len(left), np.int64)
    for node in range(len(left)):
        if left[node] != node:
            first = np.int64(left[node])
            both = np.float64(cover[first]) + cover[first + 1]
            for child in range(first, first + 2):
                passing[child] = max(cover[child] / both, _LEAST_SHARE) if both > 0 else 0.5
                reach[child], depth[child] = reach[node] * passing[child], depth[node] + 1
                above[child] = above[node] | 1 << feature[node] % 63
    return passing, reach, depth, above


@njit(nogil=True, cache=True)
def _add_shares(
    columns: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    passing: np.ndarray,
    values: np.ndarray,
    rules: np.ndarray,
    failed: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Depth first. `failed` has each row's m at each level, then at each leaf that waits."""
    levels, vectors = len(failed) - _TOGETHER, -(-len(columns) // _LANES)
    longest = min(levels - 1, len(columns))
    entries = 1 << min(longest, _MOST_TABLED)
    tables = np.zeros((vectors, _TOGETHER, entries, _LANES), np.float32)
    scratch = np.zeros((2, max(entries, 2 * longest + 2)))
    sums = np.zeros((vectors, failed.shape[1], _LANES))
    # At each level: the node, its next child, and the path's distinct features with their z.
    node, side, count = np.zeros((3, levels), np.int64)
    on_path, z = np.zeros((levels, longest + 1), np.int64), np.ones((levels, longest + 1))
    for start in range(0, columns.shape[1], TILE):
        width, waiting = min(TILE, columns.shape[1] - start), 0
        for root in roots:
            level, node[0], side[0] = 0, root, 0
            while level >= 0 and left[root] != root:
                if side[level] == 2:
                    level -= 1
                    continue
                parent, goes_right, below = node[level], side[level] == 1, level + 1
                child = left[parent] + side[level]
                side[level] += 1
                slot = _extend_path(on_path, z, count, level, feature[parent], passing[child])
                own, cut = columns[feature[parent], start : start + width], threshold[parent]
                is_leaf = left[child] == child
                marks = failed[levels + waiting if is_leaf else below]
                _mark(own, cut, goes_right, marks.dtype.type(1 << slot), failed[level], marks)
                if not is_leaf:
                    level, node[below], side[below] = below, child, 0
                    continue
                path, passes = on_path[below, : count[below]], z[below, : count[below]]
                if len(path) > _MOST_TABLED or 1 << len(path) > 4 * width:
                    _add_singly(path, passes, values[child], rules, marks[:width], scratch, sums)
                    continue
                _fill_table(path, passes, values[child], rules, scratch, tables, waiting)
                waiting += 1
                if waiting == _TOGETHER:
                    _add_tabled(tables, failed[levels:], width, sums)
                    waiting = 0
        _clear_slots(waiting, tables, failed[levels:])
        _add_tabled(tables, failed[levels:], width, sums)
        _move_out(sums, start, width, shares)


@njit(nogil=True, cache=True, forceinline=True)
def _extend_path(
    on_path: np.ndarray, z: np.ndarray, count: np.ndarray, level: int, feature: int, share: float
) -> int:
    """Write the path one level down; gives the feature's place on it."""
    slot = count[level]
    z[level + 1, slot] = 1
    for place in range(count[level]):
        on_path[level + 1, place], z[level + 1, place] = on_path[level, place], z[level, place]
        slot = place if on_path[level, place] == feature else slot
    on_path[level + 1, slot], count[level + 1] = feature, max(count[level], slot + 1)
    z[level + 1, slot] *= share
    return slot


@njit(nogil=True, cache=True, forceinline=True)
def _mark(
    values: np.ndarray, cut: float, goes_right: bool, bit: int, above: np.ndarray, marks: np.ndarray
) -> None:
    for row in range(len(values)):
        marks[row] = above[row] if (values[row] > cut) == goes_right else above[row] | bit


@njit(nogil=True, cache=True, error_model="numpy")
def _fill_table(
    path: np.ndarray,
    z: np.ndarray,
    value: float,
    rules: np.ndarray,
    scratch: np.ndarray,
    tables: np.ndarray,
    slot: int,
) -> None:
    size, points = 1 << len(path), (len(path) + 1) // 2
    integrals, products = scratch[0], scratch[1]
    for m in range(size):
        integrals[m] = 0
    for point in range(points):
        t = rules[points, 0, point]
        products[0] = value * rules[points, 1, point] / (1 - t)
        for place in range(len(path)):
            passed, missed, half = z[place] + t * (1 - z[place]), z[place] * (1 - t), 1 << place
            for m in range(half):
                products[half + m] = products[m] * missed
                products[m] *= passed
        for m in range(size):
            integrals[m] += products[m]
    for vector in range(len(tables)):
        for m in range(size):
            for lane in range(_LANES):
                tables[vector, slot, m, lane] = 0
    for place in range(len(path)):
        table, lane = tables[path[place] // _LANES, slot], path[place] % _LANES
        bit, odds = 1 << place, (1 - z[place]) / z[place]
        for m in range(size):
            table[m, lane] = integrals[m | bit] * (-1.0 if m & bit else odds)


@njit(nogil=True, cache=True, error_model="numpy")
def _add_singly(
    path: np.ndarray,
    z: np.ndarray,
    value: float,
    rules: np.ndarray,
    marks: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The same integrals for each row's own m: the whole product, less one factor at a time."""
    points = (len(path) + 1) // 2
    factors, slopes = scratch[0], scratch[1]
    for point in range(points):
        t = rules[points, 0, point]
        for place in range(len(path)):
            factors[2 * place], factors[2 * place + 1] = (
                z[place] + t * (1 - z[place]),
                z[place] * (1 - t),
            )
            slopes[2 * place], slopes[2 * place + 1] = (
                (1 - z[place]) / factors[2 * place],
                -1 / (1 - t),
            )
        for row in range(len(marks)):
            m, product = np.int64(marks[row]), value * rules[points, 1, point]
            for place in range(len(path)):
                product *= factors[2 * place + (m >> place & 1)]
            for place in range(len(path)):
                share = product * slopes[2 * place + (m >> place & 1)]
                sums[path[place] // _LANES, row, path[place] % _LANES] += share


@njit(nogil=True, cache=True)
def _add_tabled(tables: np.ndarray, marks: np.ndarray, width: int, sums: np.ndarray) -> None:
    for vector in range(len(tables)):
        _add_vectors(tables[vector], marks, width, sums[vector])  # type: ignore[call-arg]


@njit(nogil=True, cache=True)
def _clear_slots(first: int, tables: np.ndarray, marks: np.ndarray) -> None:
    for slot in range(first, _TOGETHER):
        marks[slot].fill(0)
        for vector in range(len(tables)):
            tables[vector, slot, 0].fill(0)


@njit(nogil=True, cache=True)
def _move_out(sums: np.ndarray, start: int, width: int, shares: np.ndarray) -> None:
    for feature in range(len(shares)):
        for row in range(width):
            shares[feature, start + row] = sums[feature // _LANES, row, feature % _LANES]
    sums.fill(0)


@intrinsic
def _add_vectors(_: Any, tables: Any, marks: Any, width: Any, sums: Any) -> Any:
    """`sums[row] += Σ tables[slot, marks[slot, row]]` for each row, a whole vector at a time.

    numba would add the lanes one by one.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def place(number: int, indices: list, element: Any = None) -> Any:
            kind = signature.args[number]
            array = context.make_array(kind)(context, builder, arguments[number])
            pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
            return builder.bitcast(pointer, element.as_pointer()) if element else pointer

        singles, doubles = (
            ir.VectorType(each, _LANES) for each in (ir.FloatType(), ir.DoubleType())
        )
        zero, *slots = (cgutils.intp_t(number) for number in (0, *range(_TOGETHER)))
        with cgutils.for_range(builder, arguments[2]) as loop:
            parts = []
            for slot in slots:
                m = builder.zext(builder.load(place(1, [slot, loop.index])), cgutils.intp_t)
                parts.append(builder.load(place(0, [slot, m, zero], singles), align=4))
            while len(parts) > 1:
                parts = [*parts[2:], builder.fadd(*parts[:2])]
            target = place(3, [loop.index, zero], doubles)
            total = builder.fadd(builder.load(target, align=8), builder.fpext(parts[0], doubles))
            builder.store(total, target, align=8)

    return types.void(tables, marks, types.intp, sums), generate

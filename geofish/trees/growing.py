"""Thousands of small regression trees at once, where a library would spend its time on calls."""

import numpy as np

from geofish.core.compiling import njit
from geofish.trees.ensemble import TreeEnsemble


def grow_trees(
    X: np.ndarray,
    y: np.ndarray,
    samples: np.ndarray,
    tried: int,
    leaf_size: int,
    seed: int,
    depth: int = 1000,
) -> TreeEnsemble:
    """A tree for each row of row numbers in `samples`; each split tries so many random features."""
    columns = np.ascontiguousarray(X.T, np.float32)
    generator = np.random.default_rng(seed)
    roots, feature, threshold, left, value, cover = _grown(
        columns, y, samples.copy(), tried, leaf_size, depth, generator
    )
    goes_right = np.zeros(len(left), bool)
    return TreeEnsemble(
        roots, feature, threshold, left, goes_right, value[:, None], cover, np.zeros(1), "identity"
    )


@njit(nogil=True, cache=True)
def _grown(
    columns: np.ndarray,
    y: np.ndarray,
    samples: np.ndarray,
    tried: int,
    leaf_size: int,
    depth: int,
    generator: np.random.Generator,
) -> tuple:
    """Breadth first. A node's rows are a run of its tree's sample, which each split sorts."""
    most = 2 * max(samples.shape[1] // leaf_size, 1)
    size = len(samples) * most
    roots, feature, left = (
        np.zeros(len(samples), np.uint32),
        np.zeros(size, np.uint32),
        np.zeros(size, np.uint32),
    )
    threshold, cover, value = (
        np.full(size, np.inf, np.float32),
        np.zeros(size, np.float32),
        np.zeros(size),
    )
    runs, order, count = np.zeros((most, 3), np.int64), np.arange(len(columns)), 0
    least_gain = 1e-12 * y.var() + 1e-24 * y.mean() ** 2
    for tree in range(len(samples)):
        root = node = count
        roots[tree], runs[0, 0], runs[0, 1], count = root, 0, samples.shape[1], count + 1
        while node < count:
            start, stop, level = runs[node - root]
            rows, best, chosen, cut = samples[tree, start:stop], least_gain, 0, 0
            value[node], cover[node], left[node] = y[rows].mean(), len(rows), node
            for number in range(tried * (len(rows) >= 2 * leaf_size and level < depth)):
                other = number + int(generator.random() * (len(order) - number))
                order[number], order[other] = order[other], order[number]
                gain, place = _best_cut(columns[order[number]], y, rows, value[node], leaf_size)
                if gain > best:
                    best, chosen, cut = gain, order[number], place
            if cut:
                _sort(rows, columns[chosen])
                low, high = columns[chosen, rows[cut - 1]], columns[chosen, rows[cut]]
                middle = np.float32(low / 2 + high / 2)
                feature[node], threshold[node], left[node] = (
                    chosen,
                    middle if middle < high else low,
                    count,
                )
                runs[count - root, 0], runs[count - root, 1] = start, start + cut
                runs[count - root + 1, 0], runs[count - root + 1, 1] = start + cut, stop
                runs[count - root : count - root + 2, 2] = level + 1
                count += 2
            node += 1
    return (
        roots,
        feature[:count].copy(),
        threshold[:count].copy(),
        left[:count].copy(),
        value[:count].copy(),
        cover[:count].copy(),
    )


@njit(nogil=True, cache=True)
def _best_cut(
    values: np.ndarray, y: np.ndarray, rows: np.ndarray, mean: float, leaf_size: int
) -> tuple[float, int]:
    """The fall in squared error, and how many rows go left."""
    _sort(rows, values)
    total, best, cut = 0.0, 0.0, 0
    for count in range(1, len(rows) - leaf_size + 1):
        total += y[rows[count - 1]] - mean
        if count >= leaf_size and values[rows[count - 1]] < values[rows[count]]:
            gain = total**2 * len(rows) / (count * (len(rows) - count))
            if gain > best:
                best, cut = gain, count
    return best, cut


@njit(nogil=True, cache=True)
def _sort(rows: np.ndarray, values: np.ndarray) -> None:
    """Shell's sort, in place: these runs are too short to repay an allocation."""
    for gap in (57, 23, 10, 4, 1):
        for index in range(gap, len(rows)):
            row, place = rows[index], index
            while place >= gap and values[rows[place - gap]] > values[row]:
                rows[place] = rows[place - gap]
                place -= gap
            rows[place] = row

"""The compiled weighted mean. It skips missing cells, and sums the weight of the others."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geofish.core.compiling import njit

# Keeps the two running sums in the processor's first cache.
TILE = 2048
# Lets a valid weight of 0.4999999 pass a minimum of 0.5.
WEIGHT_TOLERANCE = 1e-6


class Rows(NamedTuple):
    """A sparse matrix by rows, in a form that compiled code can take."""

    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array) -> Rows:
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int64),
            matrix.data.astype(np.float64),
        )


@njit(nogil=True, cache=True)
def _sum_lines(
    plane: np.ndarray, rows: Rows, row: int, left: int, total: np.ndarray, valid: np.ndarray
) -> None:
    """Weighted sum of whole lines, which the processor does many columns at a time."""
    for x in range(len(total)):
        total[x] = 0.0
        valid[x] = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        line = plane[rows.columns[entry], left:]
        weight = rows.weights[entry]
        for x in range(len(total)):
            value = line[x]
            is_valid = abs(value) < np.inf
            total[x] += weight * value if is_valid else 0.0
            valid[x] += weight if is_valid else 0.0


@njit(nogil=True, cache=True, error_model="numpy")
def _mean(total: float, valid: float, min_valid: float) -> float:
    return total / valid if valid > max(min_valid - WEIGHT_TOLERANCE, 0.0) else np.nan


@njit(nogil=True, cache=True)
def mean_along_axis(
    values: np.ndarray, rows: Rows, min_valid: float, mean: np.ndarray, fraction: np.ndarray
) -> None:
    """Reduce the middle axis of (outer, source, inner) into `mean` and `fraction`.

    Here and over a plane, the two may be one array, which then gets the means.
    """
    total, valid = np.empty(TILE), np.empty(TILE)
    for outer in range(values.shape[0]):
        for left in range(0, values.shape[2], TILE):
            width = min(TILE, values.shape[2] - left)
            for row in range(mean.shape[1]):
                _sum_lines(values[outer], rows, row, left, total[:width], valid[:width])
                means, fractions = mean[outer, row, left:], fraction[outer, row, left:]
                for x in range(width):
                    fractions[x] = valid[x]
                for x in range(width):
                    means[x] = _mean(total[x], valid[x], min_valid)


@njit(nogil=True, cache=True)
def mean_over_plane(
    values: np.ndarray,
    rows: Rows,
    columns: Rows,
    min_valid: float,
    mean: np.ndarray,
    fraction: np.ndarray,
) -> None:
    """Reduce the last two axes of (outer, lat, lon) into `mean` and `fraction`."""
    line_total, line_valid = np.empty(values.shape[2]), np.empty(values.shape[2])
    for outer in range(values.shape[0]):
        for row in range(mean.shape[1]):
            _sum_lines(values[outer], rows, row, 0, line_total, line_valid)
            for column in range(mean.shape[2]):
                total = valid = 0.0
                for entry in range(columns.starts[column], columns.starts[column + 1]):
                    x = np.uint64(columns.columns[np.uint64(entry)])
                    weight = columns.weights[np.uint64(entry)]
                    total += weight * line_total[x]
                    valid += weight * line_valid[x]
                fraction[outer, row, column] = valid
                mean[outer, row, column] = _mean(total, valid, min_valid)


@njit(nogil=True, cache=True)
def merge_means(
    first: np.ndarray,
    first_weight: np.ndarray,
    second: np.ndarray,
    second_weight: np.ndarray,
    mean: np.ndarray,
    fraction: np.ndarray,
) -> None:
    """Join the means that two chunks give for the same targets."""
    for index in range(len(mean)):
        weights = np.float64(first_weight[index]), np.float64(second_weight[index])
        total = weights[0] * first[index] if weights[0] > 0 else 0.0
        total += weights[1] * second[index] if weights[1] > 0 else 0.0
        mean[index] = _mean(total, weights[0] + weights[1], 0.0)
        fraction[index] = weights[0] + weights[1]


@njit(nogil=True, cache=True)
def sums_over_footprints(
    block: np.ndarray, corner: np.ndarray, footprints: np.ndarray, rows: Rows, columns: Rows
) -> np.ndarray:
    """Weighted sum and valid weight of the part of each footprint that lies in one block.

    A footprint is (step, row of `rows`, row of `columns`); `corner` is the block's first index.
    """
    sums = np.zeros((2, len(footprints)))
    for index in range(len(footprints)):
        step, row, column = footprints[index]
        for y_entry in range(rows.starts[row], rows.starts[row + 1]):
            y = rows.columns[y_entry] - corner[1]
            if not 0 <= y < block.shape[1]:
                continue
            for x_entry in range(columns.starts[column], columns.starts[column + 1]):
                x = columns.columns[x_entry] - corner[2]
                if 0 <= x < block.shape[2] and abs(block[step - corner[0], y, x]) < np.inf:
                    weight = rows.weights[y_entry] * columns.weights[x_entry]
                    sums[0, index] += weight * block[step - corner[0], y, x]
                    sums[1, index] += weight
    return sums


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def sums_over_cells(values: np.ndarray, rows: Rows, shares: np.ndarray, sums: np.ndarray) -> None:
    """For each step and row: the weighted sum, its valid weight, and the sum by `shares`."""
    for step in range(len(values)):
        for row in range(len(rows.starts) - 1):
            total = valid = plain = 0.0
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                value = values[step, np.uint64(rows.columns[entry])]
                is_valid = abs(value) < np.inf
                number = np.float64(value) if is_valid else 0.0
                total += rows.weights[entry] * number
                valid += rows.weights[entry] * is_valid
                plain += shares[entry] * number
            sums[step, row, 0], sums[step, row, 1], sums[step, row, 2] = total, valid, plain


@njit(nogil=True, cache=True)
def extremes_over_cells(values: np.ndarray, rows: Rows, extremes: np.ndarray) -> None:
    """For each step and row: the least and the greatest valid value; else inf and -inf."""
    for step in range(len(values)):
        for row in range(len(rows.starts) - 1):
            least, most = np.inf, -np.inf
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                value = values[step, rows.columns[entry]]
                if abs(value) < np.inf:
                    least, most = min(least, value), max(most, value)
            extremes[step, row, 0], extremes[step, row, 1] = least, most

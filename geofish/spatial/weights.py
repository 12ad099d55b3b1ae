"""Weights along one axis, as sparse matrices of targets by sources.

A row sums to the share of its target that the sources cover, so 1 at most. On a
longitude-latitude grid the two axes are independent, and a cell's weight is their product.
"""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import EDGE_TOLERANCE, Cells, wrap_longitudes
from geofish.core.grid import Box
from geofish.core.steps import (
    ONE_SECOND,
    SECONDS,
    Spans,
    season_of,
    step_range,
    time_spans,
    timing_of,
)

# An overlap below this share of both cells is rounding error at a common edge.
SLIVER = 1e-7


def overlap_weights(
    source_lower: np.ndarray, source_upper: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> csr_array:
    """Share of each target interval that lies in each of the ascending source intervals."""
    first = np.searchsorted(source_upper, lower, side="right")
    counts = np.maximum(np.searchsorted(source_lower, upper, side="left") - first, 0)
    targets, offsets = expand_counts(counts)
    sources = first[targets] + offsets
    shared = np.minimum(source_upper[sources], upper[targets])
    shared = shared - np.maximum(source_lower[sources], lower[targets])
    widths = (upper - lower)[targets]
    keep = shared > SLIVER * np.minimum(widths, (source_upper - source_lower)[sources])
    entries = (shared[keep] / widths[keep], (targets[keep], sources[keep]))
    return csr_array(entries, shape=(len(lower), len(source_lower)))


def area_weights(cells: Cells, lower: np.ndarray, upper: np.ndarray, *, is_lon: bool) -> csr_array:
    """Share of each target's area in each source cell, exact on the sphere."""
    if cells.is_point:
        return _holding_point(cells, lower, upper, is_lon=is_lon)
    if is_lon:
        turn = wrap_longitudes(lower, cells.lower[0]) - lower
        west, east = (np.append(lon, lon + 360) for lon in (cells.lower, cells.upper))
        weights = overlap_weights(west, east, lower + turn, upper + turn)
    else:
        edges = (cells.lower, cells.upper, lower, upper)
        # The area between two parallels is proportional to the difference of their sines.
        weights = overlap_weights(*(np.sin(np.radians(np.clip(lat, -90, 90))) for lat in edges))
    return _in_data_order(weights, cells)


def box_weights(lat: Cells, lon: Cells, box: Box) -> tuple[csr_array, csr_array]:
    """Share of the box's area in each row, and in each column."""
    return (
        area_weights(lat, np.array([box.south]), np.array([box.north]), is_lon=False),
        area_weights(lon, np.array([box.west]), np.array([box.east]), is_lon=True),
    )


def holding_cell(cells: Cells, positions: np.ndarray, *, is_lon: bool) -> np.ndarray:
    """Rank of the half-open cell that holds each position, or -1."""
    positions = positions + EDGE_TOLERANCE
    if is_lon:
        positions = wrap_longitudes(positions, cells.lower[0])
    ranks = np.searchsorted(cells.lower, positions, side="right") - 1
    # The pole, and a lone position, have no next cell to belong to.
    closed = cells.is_point or (not is_lon and cells.upper[-1] == 90)
    inside = positions < cells.upper[ranks] + closed * 2 * EDGE_TOLERANCE
    return np.where(inside, ranks, -1)


def nearest_weights(cells: Cells, positions: np.ndarray, *, is_lon: bool) -> csr_array:
    """All weight on the source cell that holds each position."""
    ranks = holding_cell(cells, positions, is_lon=is_lon)
    return _in_data_order(_one_each(ranks, len(cells.order)), cells)


def linear_weights(cells: Cells, positions: np.ndarray, *, is_lon: bool) -> csr_array:
    """Linear interpolation between the two source centres on either side of each position."""
    if len(cells.centres) == 1:
        return nearest_weights(cells, positions, is_lon=is_lon)
    centres = cells.centres
    in_a_cell = holding_cell(cells, positions, is_lon=is_lon) >= 0
    if is_lon:
        positions = wrap_longitudes(positions, centres[0] - EDGE_TOLERANCE)
        if cells.is_circle:
            centres = np.append(centres, centres[0] + 360)
    weights = interpolation_weights(centres, np.where(in_a_cell, positions, np.inf))
    return _in_data_order(weights, cells)


def interpolation_weights(levels: np.ndarray, positions: np.ndarray) -> csr_array:
    """Linear interpolation among two or more ascending levels; nothing beyond the outer ones."""
    inside = (positions >= levels[0] - EDGE_TOLERANCE) & (positions <= levels[-1] + EDGE_TOLERANCE)
    targets = np.flatnonzero(inside)
    below = np.clip(np.searchsorted(levels, positions[targets]) - 1, 0, len(levels) - 2)
    share = (positions[targets] - levels[below]) / np.diff(levels)[below]
    share = np.clip(np.round(share, 9), 0, 1)
    where = (np.tile(targets, 2), np.append(below, below + 1))
    weights = csr_array((np.append(1 - share, share), where), shape=(len(positions), len(levels)))
    weights.eliminate_zeros()
    return weights


def time_weights(sources: Spans, targets: Spans) -> csr_array:
    """Share of each target period in each step of a series. An instant counts as one second."""
    source_start, source_end, start, end = (
        times.astype(SECONDS).astype(np.int64) for times in (*sources, *targets)
    )
    return overlap_weights(source_start, source_end, start, np.maximum(end, start + 1))


def step_weights(field: xr.DataArray, targets: Spans) -> csr_array:
    """Share of each target period in each step of a series, or in each season of a climatology."""
    timing = timing_of(field)
    if timing is None:
        return csr_array(np.ones((len(targets.starts), 1)))
    if timing == "time":
        return time_weights(time_spans(field), targets)
    calendar = step_range(targets.starts.min(), targets.ends.max() + ONE_SECOND, timing)
    is_season = season_of(calendar.starts, timing)[:, None] == field[timing].values
    return time_weights(calendar, targets) @ csr_array(is_season.astype(np.float64))


def entries_of_rows(matrix: csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of the given rows: its place in `rows`, and in the matrix's own arrays."""
    places, offsets = expand_counts(np.diff(matrix.indptr)[rows])
    return places, matrix.indptr[rows[places]] + offsets


def expand_counts(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index as often as its count, and beside it 0, 1, 2 ... within each run."""
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - np.repeat(np.cumsum(counts) - counts, counts)


def _one_each(sources: np.ndarray, source_count: int) -> csr_array:
    targets = np.flatnonzero(sources >= 0)
    entries = (np.ones(len(targets)), (targets, sources[targets]))
    return csr_array(entries, shape=(len(sources), source_count))


def _holding_point(
    cells: Cells, lower: np.ndarray, upper: np.ndarray, *, is_lon: bool
) -> csr_array:
    beyond = cells.centres[0] + EDGE_TOLERANCE - lower
    if is_lon:
        beyond %= 360
    return _one_each(np.where((beyond >= 0) & (beyond < upper - lower), 0, -1), 1)


def _in_data_order(weights: csr_array, cells: Cells) -> csr_array:
    """Point columns at the data as stored, so that the data need never be sorted or rolled."""
    entries = weights.tocoo()
    columns = cells.order[entries.col % len(cells.order)]
    shape = (weights.shape[0], cells.order.max() + 1)
    return csr_array((entries.data, (entries.row, columns)), shape=shape)

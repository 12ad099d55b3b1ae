"""The cells that a coastal point may borrow its value from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geofish.core.axes import KM_PER_DEGREE, Cells, great_circle_km, wrap_longitudes
from geofish.spatial.weights import holding_cell

MOST_CANDIDATES_AT_ONCE = 4_000_000


class Candidates(NamedTuple):
    """Cells near some points: each point's in a run, the nearest first."""

    point: np.ndarray
    lat_index: np.ndarray
    lon_index: np.ndarray
    km: np.ndarray


def cells_within(
    lon: np.ndarray, lat: np.ndarray, lon_cells: Cells, lat_cells: Cells, reach_km: float
) -> Iterator[Candidates]:
    """Batches of the cells whose nearest edge is within `reach_km` of points inside the grid."""
    degrees = reach_km / KM_PER_DEGREE
    narrowing = np.cos(np.radians(min(np.abs(lat).max() + degrees, 89.9)))
    row_offsets, column_offsets = (
        _offsets(lat_cells, degrees),
        _offsets(lon_cells, degrees / narrowing),
    )
    batch = max(MOST_CANDIDATES_AT_ONCE // (len(row_offsets) * len(column_offsets)), 1)
    for start in range(0, len(lon), batch):
        x, y = lon[start : start + batch, None], lat[start : start + batch, None]
        rows = holding_cell(lat_cells, y, is_lon=False) + row_offsets
        columns = holding_cell(lon_cells, x, is_lon=True) + column_offsets
        rows = np.clip(rows, 0, len(lat_cells.order) - 1)
        last = len(lon_cells.order) - 1
        columns = columns % (last + 1) if lon_cells.is_circle else np.clip(columns, 0, last)

        half_width = (lon_cells.upper - lon_cells.lower)[columns] / 2
        east = np.maximum(
            np.abs(wrap_longitudes(lon_cells.lower[columns] + half_width - x, -180)) - half_width, 0
        )
        nearest_lat = np.clip(y, lat_cells.lower[rows], lat_cells.upper[rows])
        km = great_circle_km(np.zeros(1), y[:, :, None], east[:, None, :], nearest_lat[:, :, None])
        point, row, column = np.nonzero(km <= reach_km)
        order = np.lexsort((km[point, row, column], point))
        point, row, column = point[order], row[order], column[order]
        yield Candidates(
            start + point,
            lat_cells.order[rows[point, row]],
            lon_cells.order[columns[point, column]],
            km[point, row, column],
        )


def _offsets(cells: Cells, degrees: float) -> np.ndarray:
    narrowest = max(
        np.median(cells.upper - cells.lower) / 2, np.min(cells.upper - cells.lower), 1e-9
    )
    steps = min(int(np.ceil(degrees / narrowest)), len(cells.order) - 1)
    return np.arange(-steps, steps + 1)

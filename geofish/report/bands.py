"""Where on a map something lies, in words: by latitude or by longitude, whichever tells more."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geofish.core.grid import Grid, format_lat, format_lon

# "The highest" values are those of this share of the area.
TOP_SHARE = 0.25
# "Mostly" is this share, counted in up to so many bands.
MOST, MOST_BANDS = 0.8, 24
# A gain or a loss under this share of all the change is a trifle.
TRIFLE = 0.05


class _Axis(NamedTuple):
    summed_over: int
    edges: np.ndarray
    label: Callable[[float], str]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Of each row of a map, or each column."""
        return values.sum(axis=self.summed_over)

    def bands(self) -> list[np.ndarray]:
        count = len(self.edges) - 1
        return np.array_split(np.arange(count), min(count, MOST_BANDS))

    def band_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(self.sums(values), [band[0] for band in self.bands()])

    def between(self, first: int, last: int) -> str:
        return f"between {self.label(self.edges[first])} and {self.label(self.edges[last + 1])}"


def where_highest(grid: Grid, values: np.ndarray, area: np.ndarray) -> str:
    """The fewest bands that hold most of the `area` with the highest values."""
    area = area * np.isfinite(values)
    valid = area > 0
    cut = np.quantile(values[valid], 1 - TOP_SHARE, weights=area[valid], method="inverted_cdf")
    top = valid & (values > cut if np.any(values[valid] > cut) else values >= cut)
    axis = _telling_axis(grid, top, area)
    bands, areas = axis.bands(), axis.band_sums(area * top)
    ranked = np.argsort(-areas, kind="stable")
    chosen = np.sort(ranked[: np.searchsorted(np.cumsum(areas[ranked]), MOST * areas.sum()) + 1])
    # One band's gap does not divide a ground.
    runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 2) + 1)
    return ", and ".join(axis.between(bands[run[0]][0], bands[run[-1]][-1]) for run in runs)


def where_rising(grid: Grid, change: np.ndarray, area: np.ndarray) -> str | None:
    """The run of rows or columns with the largest net gain, unless that is a trifle."""
    area, change = area * np.isfinite(change), np.nan_to_num(change)
    axis = _telling_axis(grid, change, area)
    gains = axis.sums(change * area)
    run = np.cumsum(gains <= 0)
    sums = np.bincount(run, np.maximum(gains, 0))
    if sums.max() <= TRIFLE * np.abs(gains).sum():
        return None
    lines = np.flatnonzero((run == sums.argmax()) & (gains > 0))
    return axis.between(lines[0], lines[-1])


def _telling_axis(grid: Grid, values: np.ndarray, area: np.ndarray) -> _Axis:
    """The one whose bands' means explain more of the map's variance."""

    def explained(axis: _Axis) -> float:
        sums, areas = axis.band_sums(values * area), axis.band_sums(area)
        return float(np.sum(sums[areas > 0] ** 2 / areas[areas > 0]))

    rows, columns = _Axis(1, grid.lat_edges, format_lat), _Axis(0, grid.lon_edges, format_lon)
    # Rounding must not decide a tie.
    return columns if explained(columns) > (1 + 1e-6) * explained(rows) else rows

"""The averaging that makes maps of any size fit into a page."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.grid import Grid
from geofish.core.steps import (
    MONTHS_IN,
    floor_time,
    format_time,
    season_spans,
    step_seconds,
    time_step,
    timing_of,
    year_of,
)
from geofish.report.summary import MIN_SHARE_OF_STEPS
from geofish.spatial.reduction import weighted_mean

# Space and time are given up in turn, so as to keep about this many cells for each step.
_CELLS_FOR_A_STEP = 100
_RUNS_OF_YEARS = (2, 5, 10, 20, 50)


@dataclass(frozen=True)
class Reduction:
    """Squares of `square` cells a side, and the group that each step falls in.

    The slider's first position is the mean of all the steps; the groups follow, if there are
    several. `pooled_by` is what a group stands for, or None if each step is on its own.
    """

    grid: Grid
    square: int
    steps: list[str]
    group: np.ndarray
    pooled_by: str | None

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.grid.shape
        return ceil(rows / self.square), ceil(columns / self.square)

    @property
    def groups(self) -> int:
        return int(self.group[-1] and self.group[-1] + 1)

    def positions(self, whole: str) -> list[str]:
        firsts, lasts = (
            np.searchsorted(self.group, range(self.groups), side) for side in ("left", "right")
        )
        ends = zip(firsts, lasts - 1, strict=True)
        return [whole, *(" to ".join(dict.fromkeys(self.steps[n] for n in own)) for own in ends)]

    def members(self) -> tuple[csr_array, csr_array, csr_array]:
        """Which steps each group has, and which rows and columns each square."""
        rows, columns = (_members(np.arange(n) // self.square) for n in self.grid.shape)
        return _members(self.group)[: self.groups], rows, columns

    def over_squares(self, data: Any) -> Any:
        """Means of the last two axes, by area."""
        if self.square == 1:
            return data
        _, rows, columns = self.members()
        rows = rows.multiply(np.diff(np.sin(np.radians(self.grid.lat_edges))))
        return weighted_mean(
            data, {data.ndim - 2: _shares(rows), data.ndim - 1: _shares(columns)}, 0
        )

    def means(self, data: Any) -> list[Any]:
        """Lazy parts for `joined`, from (..., step, lat, lon)."""
        data, axis = self.over_squares(data), data.ndim - 3
        whole = {axis: _shares(_members(0 * self.group))}
        parts = [weighted_mean(data, whole, 0, result) for result in ("fraction", "mean")]
        if self.groups and self.pooled_by:
            data = weighted_mean(data, {axis: _shares(self.members()[0])}, 0)
        return [*parts, data] if self.groups else parts

    def describe(self) -> str:
        """Empty if nothing was averaged."""
        size = f"{self.square * self.grid.resolution:.3g}°"
        parts = [f"squares of {self.square} × {self.square} cells ({size})"] * (self.square > 1)
        parts += [f"the steps of {self.pooled_by}"] * bool(self.pooled_by)
        return bool(parts) * (
            f"To keep this page small, the map shows means over {' and over '.join(parts)}. "
            "maps.zarr has every cell and step."
        )


def joined(shares: np.ndarray, whole: np.ndarray, *groups: np.ndarray) -> np.ndarray:
    """A map for each position. The mean needs as many steps as in the report's figures."""
    is_covered = shares >= MIN_SHARE_OF_STEPS * shares.max(axis=(-2, -1), keepdims=True)
    return np.concatenate([np.where(is_covered, whole, np.nan), *groups], axis=-3)


def plan_reduction(field: xr.DataArray, grid: Grid, most_values: int) -> Reduction:
    """The least averaging after which one scenario of `field` has at most so many values."""
    steps, groupings = _step_labels(field), list(_groupings(field))
    square = 1
    while True:
        plan = Reduction(grid, square, steps, *groupings[0])
        cells = plan.shape[0] * plan.shape[1]
        if cells * (plan.groups + 1) <= most_values or (cells == 1 and not plan.groups):
            return plan
        if cells > _CELLS_FOR_A_STEP * plan.groups:
            square += 1
        else:
            groupings.pop(0)


def _step_labels(field: xr.DataArray) -> list[str]:
    timing = timing_of(field)
    if timing is None:
        return [""]
    if timing == "time":
        step = time_step(field)
        return [format_time(time, step) for time in field["time"].values]
    seasons = field[timing].values.tolist()
    return [calendar.month_name[n] if timing == "month" else f"Quarter {n}" for n in seasons]


def _groupings(field: xr.DataArray) -> Iterator[tuple[np.ndarray, str | None]]:
    """From each step on its own to all in one."""
    timing = timing_of(field)
    yield np.arange(field.sizes.get(timing, 1)), None
    if timing is None:
        return
    labels = field[timing].values
    starts = labels if timing == "time" else season_spans(labels, timing).starts
    own = step_seconds(time_step(field) if timing == "time" else timing)
    keys = {f"each {s}": floor_time(starts, s) for s in MONTHS_IN if step_seconds(s) > own}
    years = year_of(starts)
    keys |= {f"each {count} years": (years - years[0]) // count for count in _RUNS_OF_YEARS}
    for name, key in keys.items():
        if (group := np.unique(key, return_inverse=True)[1])[-1]:
            yield group, name
    yield np.zeros(len(starts), int), "the whole period"


def _members(group: np.ndarray) -> csr_array:
    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))))


def _shares(weights: Any) -> csr_array:
    return csr_array(weights.multiply(1 / weights.sum(axis=1)[:, None]))

"""A table of panels as series on one axis of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing, require_choice, require_type
from geofish.core.steps import CYCLES, MONTHS_IN, SECONDS, floor_time, format_time, shift_time
from geofish.model.inputs import level_names
from geofish.records.placing import is_dated, numbers_in, record_spans

MOST_PANELS, MOST_STEPS = 5000, 2400
TOTAL = "total"
# Logarithms are of a value plus this share of the series' mean so far, so that a zero has one.
_OFFSET = 0.01
# A variable may not have a name that the learners' own inputs have, nor a label one of the tables'.
_INPUTS = {"time", "production", "season"}
_COLUMNS = {
    *(
        "time",
        "model",
        "group",
        "split",
        "horizon",
        "origin",
        "note",
        "unit",
        "selected",
        "members",
    ),
    *("forecast", "low", "high", "observed", "predicted", "last", "learner", "drivers", "settings"),
}


@dataclass(frozen=True)
class Series:
    """`values` and each of the `ocean`'s variables, NaN in a gap.

    `start` counts the steps from 1970 to the first, and `period` those in a year.
    """

    values: np.ndarray
    ocean: dict[str, np.ndarray]
    start: int
    period: int

    def __len__(self) -> int:
        return len(self.values)

    def until(self, stop: int) -> Series:
        return replace(
            self, values=self.values[:stop], ocean={n: v[:stop] for n, v in self.ocean.items()}
        )

    def seasons(self, steps: np.ndarray) -> np.ndarray:
        return (self.start + steps) % self.period

    @cached_property
    def offsets(self) -> np.ndarray:
        """NaN before the first value."""
        return _OFFSET * pd.Series(self.values).expanding().mean().to_numpy()

    @cached_property
    def logs(self) -> np.ndarray:
        """NaN also until the first value above zero."""
        return np.log(np.where(self.offsets > 0, self.values + self.offsets, np.nan))

    @cached_property
    def unseen(self) -> np.ndarray:
        """(step, season): whether two years or more have gone by without a value in that season."""
        is_known = ~np.isnan(self.values)
        in_season = self.seasons(np.arange(len(self)))[:, None] == np.arange(self.period)
        has_begun = np.logical_or.accumulate(is_known)[:, None]
        return ((in_season & has_begun).cumsum(axis=0) >= 2) & (
            (in_season & is_known[:, None]).cumsum(axis=0) == 0
        )

    @cached_property
    def latest(self) -> np.ndarray:
        """At each step, the number of the last that has a value; -1 before the first."""
        return np.maximum.accumulate(np.where(np.isnan(self.values), -1, np.arange(len(self))))


@dataclass(frozen=True)
class Panels:
    """`keys` has a row of labels for each of the `series`."""

    keys: pd.DataFrame
    series: list[Series]
    times: np.ndarray
    step: str
    target: str
    units: dict[str, str]

    @property
    def period(self) -> int:
        return self.series[0].period

    @property
    def variables(self) -> list[str]:
        return list(self.series[0].ocean)

    @cached_property
    def names(self) -> list[str]:
        return [" / ".join(labels) or self.target for labels in self.keys.to_numpy().tolist()]

    @cached_property
    def groups(self) -> dict[tuple[str, ...], np.ndarray]:
        """The panels that share their first labels, and under no label, all of them."""
        found = {}
        for depth in range(len(self.keys.columns) - 1, 0, -1):
            for labels, own in self.keys.groupby(list(self.keys)[:depth], sort=False):
                found[labels] = own.index.to_numpy()
        return found | {(): np.arange(len(self.series))}

    @cached_property
    def totals(self) -> dict[tuple[str, ...], np.ndarray]:
        return self.groups if len(self.series) > 1 else {}

    @cached_property
    def all_keys(self) -> pd.DataFrame:
        """Of the panels, then of the totals, each with its name as its `group`."""
        width = len(self.keys.columns)
        rows = [[*labels, *[TOTAL] * (width - len(labels))] for labels in self.totals]
        keys = pd.DataFrame([*self.keys.to_numpy().tolist(), *rows], columns=self.keys.columns)
        return keys.assign(group=[*self.names, *(" / ".join([*own, TOTAL]) for own in self.totals)])

    def time_of(self, steps: np.ndarray) -> np.ndarray:
        return shift_time(self.times[:1], self.step, np.asarray(steps))

    def describe(self, first: int, last: int) -> str:
        return " to ".join(
            format_time(time, self.step) for time in self.time_of(np.array([first, last]))
        )


def panels_of(
    table: pd.DataFrame,
    target: str,
    by: Sequence[str],
    features: Sequence[str],
    step: str | None = None,
) -> Panels:
    """The axis ends at the last step at which any panel has a value."""
    require_type("`table`", table, pd.DataFrame, "a table, as make_panels gives")
    names = [target, *by, *features]
    if (
        clashes := {n for n in names if names.count(n) > 1}
        | (_INPUTS & {*features})
        | (_COLUMNS & {*by})
    ):
        raise InputError(
            f"The name {listing(sorted(clashes))} is taken, or given twice. Rename it."
        )
    values = np.stack([numbers_in(table, name) for name in (target, *features)])
    if np.any(values[0] < 0) or np.isinf(values).any():
        raise InputError(
            f"Found a negative {target}, or an infinite value; expected amounts. Make a code for a "
            "missing value empty."
        )
    starts, step = _steps(table, step)
    if not (is_known := ~np.isnan(values[0])).any():
        raise InputError(f"No row has a value of {target}.")
    labels = pd.DataFrame(
        {name: level_names(table, name).astype(object) for name in by}, range(len(table))
    )
    if labels.isna().any(axis=None) or labels.isin([TOTAL, "all"]).any(axis=None):
        raise InputError(
            f"Some rows have no {listing(by)}, or one called total or all. make_panels leaves "
            "those out."
        )
    panel = (
        labels.groupby(list(by), sort=False).ngroup().to_numpy()
        if by
        else np.zeros(len(table), int)
    )
    number = starts.astype("datetime64[M]").astype(int) // MONTHS_IN[step]
    first, count = number.min(), number[is_known].max() - number.min() + 1
    if panel.max() >= MOST_PANELS or count > MOST_STEPS:
        raise InputError(
            f"Found {panel.max() + 1:,} panels of {count:,} steps; expected at most "
            f"{MOST_PANELS:,} of {MOST_STEPS:,}. Check `by`, and the dates."
        )
    for row in np.flatnonzero(pd.MultiIndex.from_arrays([panel, number]).duplicated())[:1]:
        raise InputError(
            f"{' / '.join(labels.iloc[row]) or 'The table'} has several rows for "
            f"{format_time(starts[row], step)}; expected one. Name more columns in `by`, or sum "
            "the rows with make_panels."
        )
    arrays, is_used = np.full((len(values), panel.max() + 1, count), np.nan), number < first + count
    arrays[:, panel[is_used], number[is_used] - first] = values[:, is_used]
    series = [
        Series(own, dict(zip(features, ocean, strict=True)), int(first), 12 // MONTHS_IN[step])
        for own, *ocean in arrays.transpose(1, 0, 2)
    ]
    keys = labels.iloc[np.unique(panel, return_index=True)[1]].reset_index(drop=True)
    times = shift_time(np.array([starts.min()], SECONDS), step, np.arange(count))
    units = {name: unit for name, unit in table.attrs.get("units", {}).items() if name in names}
    return Panels(keys, series, times, step, target, units)


def _steps(table: pd.DataFrame, step: str | None) -> tuple[np.ndarray, str]:
    if table.empty or not is_dated(table) or np.isnat((spans := record_spans(table)).starts).any():
        raise InputError(
            "Expected rows that each have a `time`, or a year with a month or quarter."
        )
    months = np.unique(spans.starts.astype("datetime64[M]").astype(int))
    spacing = int(np.gcd.reduce(np.diff(months))) if len(months) > 1 else 0
    step = step or table.attrs.get("step") or {1: "month", 3: "quarter"}.get(spacing)
    if step is None:
        raise InputError(
            "Cannot tell that the rows are monthly or quarterly. If they are, give the `step`."
        )
    require_choice("step of a forecast", step, CYCLES)
    starts = floor_time(spans.starts, step)
    if np.any(spans.ends > shift_time(starts, step, 1)):
        raise InputError(f"Some rows span more than one {step}. make_panels leaves those out.")
    return starts, step

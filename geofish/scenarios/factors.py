"""Changes worked out from data: a trend, a climate model's two periods, a forecast's bias."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, UnitsError, require_choice
from geofish.core.lineage import Origin, lineage_of
from geofish.core.period import parse_when
from geofish.core.steps import timing_of
from geofish.core.units import normalise_unit
from geofish.cube.temporal import climatology
from geofish.scenarios.changes import Change
from geofish.scenarios.reach import AVERAGES, Steps, Subject

# These span orders of magnitude, so a model's difference could exceed the whole observed value.
BY_RATIO = ("chlorophyll", "oxygen", "productivity", "nitrate", "phosphate", "precipitation")
# Where a model has next to nothing, its ratio means nothing.
USUAL_CAP = 4.0
_DAYS_IN_A_YEAR = 365.2425
_YEARS = {"year": 1, "yr": 1, "y": 1, "a": 1, "decade": 10, "dec": 10, "century": 100}
_RATE = re.compile(
    r"(?P<unit>.+?)\s*(?:/|\bper\b)\s*\(?\s*(?P<count>\d+)?\s*(?P<span>[a-z]+?)s?\s*\)?"
    r"|(?P<before>.+?)[ .*](?P<inverse>[a-z]+?)s?\^?-1",
    re.IGNORECASE,
)


def trend_change(trend: xr.DataArray, since: Any, until: Any) -> Change:
    """The trend times the years from the middle of one period to the middle of another."""
    unit = str(trend.attrs.get("units", "")).strip()
    parts = _RATE.fullmatch(unit) if len(unit) < 100 else None
    span = (parts["span"] or parts["inverse"]).lower() if parts else ""
    if not parts or span not in _YEARS or parts["count"] == "0":
        raise UnitsError(
            f"The trend is in {unit or 'no stated unit'}; expected a change in a year, a decade or "
            "a century, such as degC/decade. Give its `units`."
        )
    periods = years_between(since, until) / (_YEARS[span] * int(parts["count"] or 1))
    total = (trend * np.float32(periods)).drop_attrs(deep=False)
    return Change(add=total.assign_attrs(units=parts["unit"] or parts["before"]))


def years_between(since: Any, until: Any) -> float:
    first, last = (_middle(*ends_of(period)) for period in (since, until))
    return float((last - first) / np.timedelta64(1, "D") / _DAYS_IN_A_YEAR)


def ends_of(period: Any) -> tuple[Any, Any]:
    """Of a year or date, a `start` and an `end`, a slice, or a Period."""
    if isinstance(period, Mapping) and set(period) == {"start", "end"}:
        return period["start"], period["end"]
    if isinstance(period, slice):
        return period.start, period.stop
    if isinstance(period, tuple | list) and len(period) == 2:
        return period[0], period[1]
    return getattr(period, "start", period), getattr(period, "end", period)


def _middle(first: Any, last: Any) -> np.datetime64:
    start, stop = parse_when(first)[0], parse_when(last)[1]
    if start >= stop:
        raise InputError(f"The period ends ({last}) before it starts ({first}). Swap the two.")
    return start + (stop - start) // 2


def change_factors(
    subject: Subject,
    before: xr.DataArray,
    after: xr.DataArray,
    method: str | None = None,
    cap: float = USUAL_CAP,
) -> Change:
    """A climate model's. The fields settle the method only for a variable of no known quantity."""
    if not 1 < cap < np.inf:
        raise InputError(f"`cap` is {cap}; expected a factor above 1, such as {USUAL_CAP:g}.")
    quantity = quantity_of(subject.origins) or quantity_of(lineage_of(before).origins)
    change = change_between(before, after, method or method_for(quantity, subject.steps))
    if isinstance(change.scale, xr.DataArray):
        return Change(scale=change.scale.clip(1 / cap, cap))
    steps = [name for name in _transformations(subject.steps) if name != "anomaly"]
    if quantity in BY_RATIO and steps in (["log"], ["log10"]):
        # A difference of logarithms is a ratio.
        most, (difference,) = getattr(math, steps[0])(cap), change.fields
        return Change(add=difference.clip(-most, most))
    return change


def change_between(before: xr.DataArray, after: xr.DataArray, method: str) -> Change:
    """The difference or the ratio of two fields' usual values for each calendar month."""
    units = [normalise_unit(str(field.attrs.get("units", ""))) for field in (before, after)]
    if units[0] != units[1]:
        raise UnitsError(
            f"The two fields are in '{units[0]}' and in '{units[1]}'. Open both with open_field."
        )
    require_choice("method", method, ("difference", "ratio"))
    before, after = (_usual(field).drop_attrs(deep=False) for field in (before, after))
    if set(before.dims) != set(after.dims) or not all(
        before.sizes[dim] == after.sizes[dim] and np.allclose(before[dim], after[dim], 0, 1e-6)
        for dim in before.dims
    ):
        raise InputError(
            "The two fields differ in their cells, depths or seasons. Take both from one model, or "
            "regrid one to the other."
        )
    after = after.assign_coords({dim: before[dim] for dim in before.dims})
    if method == "difference":
        return Change(add=(after - before).assign_attrs(units=units[0]))
    tiny = np.float32(1e-18)
    return Change(scale=after.clip(tiny) / before.clip(tiny))


def method_for(quantity: str | None, steps: Steps) -> str:
    """A logarithm or an anomaly can be negative, so no ratio serves for it."""
    return "ratio" if quantity in BY_RATIO and not _transformations(steps) else "difference"


def quantity_of(origins: list[Origin]) -> str | None:
    return origins[0].quantity if origins else None


def _transformations(steps: Steps) -> list[str]:
    """The steps after which it is no longer the same quantity."""
    keeping = (*AVERAGES, "oxygen_minimum")
    return [name for name, _ in steps if name not in keeping and not name.startswith("layer_")]


def _usual(field: xr.DataArray) -> xr.DataArray:
    if timing_of(field) != "time":
        return field
    step = field["time"].attrs.get("step")
    if step == "year":
        return field.mean("time")
    return climatology(field, "quarter" if step == "quarter" else "month")

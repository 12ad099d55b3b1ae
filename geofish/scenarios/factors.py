"""Changes worked out from data: a trend, a climate model's two periods, a forecast's bias."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, UnitsError, require_choice
from geofish.core.lineage import lineage_of
from geofish.core.period import parse_when
from geofish.core.steps import timing_of
from geofish.core.units import normalise_unit
from geofish.cube.temporal import climatology
from geofish.scenarios.changes import Change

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


def change_between(
    before: xr.DataArray, after: xr.DataArray, method: str | None = None, cap: float = USUAL_CAP
) -> Change:
    """The difference or the ratio of two fields' usual values for each calendar month."""
    if not 1 < cap < np.inf:
        raise InputError(f"`cap` is {cap}; expected a factor above 1, such as {USUAL_CAP:g}.")
    units = [normalise_unit(str(field.attrs.get("units", ""))) for field in (before, after)]
    if units[0] != units[1]:
        raise UnitsError(
            f"The two fields are in '{units[0]}' and in '{units[1]}'. Open both with open_field."
        )
    method = method or method_for(before)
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
    return Change(scale=(after.clip(tiny) / before.clip(tiny)).clip(1 / cap, cap))


def method_for(field: xr.DataArray) -> str:
    origins, steps, *_ = lineage_of(field)
    keep_the_quantity = ("lag", "rolling_mean", "fill_gaps", "box_mean", "oxygen_minimum")
    is_itself = all(name in keep_the_quantity or name.startswith("layer_") for name, _ in steps)
    return "ratio" if is_itself and origins and origins[0].quantity in BY_RATIO else "difference"


def _usual(field: xr.DataArray) -> xr.DataArray:
    if timing_of(field) != "time":
        return field
    step = field["time"].attrs.get("step")
    if step == "year":
        return field.mean("time")
    return climatology(field, "quarter" if step == "quarter" else "month")

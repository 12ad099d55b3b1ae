"""Time steps. A step is "month", "quarter", "year", or a length: "day", "8day", "3hour" ..."""

import calendar
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geofish.core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

SECONDS = "datetime64[s]"
ONE_SECOND, ONE_DAY, ONE_MONTH = (
    np.timedelta64(1, "s"),
    np.timedelta64(1, "D"),
    np.timedelta64(1, "M"),
)
DAY = 86_400
# Not a leap year; it gives the seasons of a climatology their lengths.
ORDINARY_YEAR = 2001
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
CYCLES = ("month", "quarter")
MONTH_NUMBERS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
# A time attribute: widely spaced steps are single ones picked from a series, such as Januaries.
SELECTION = "is_selection"
# Two months are not a quarter, but a month that lacks a few days is still that month.
MIN_COVERAGE = 0.8
_SECONDS_IN = {"day": DAY, "hour": 3_600, "minute": 60}
_DAYS_IN = {"month": (27, 32), "quarter": (88, 93), "year": (359, 367)}


class Spans(NamedTuple):
    """Half-open periods."""

    starts: np.ndarray
    ends: np.ndarray

    def holding(self, times: np.ndarray) -> np.ndarray:
        """For ascending periods, the number of the one that holds each time; -1 if none does."""
        step = np.searchsorted(self.starts, times, side="right") - 1
        return np.where(times < self.ends[step], step, -1)


def step_seconds(step: str) -> float:
    """Usual length of a step."""
    if step in MONTHS_IN:
        return MONTHS_IN[step] * 365.25 / 12 * DAY
    parts = re.fullmatch(r"([1-9]\d{0,3})?(day|hour|minute)", step)
    if not parts:
        raise InputError(
            f"Unknown step '{step}'; expected year, quarter, month, day, hour, "
            "or a multiple such as 8day or 3hour."
        )
    return int(parts[1] or 1) * _SECONDS_IN[parts[2]]


def floor_time(times: np.ndarray, step: str) -> np.ndarray:
    """Start of the step that holds each time. Steps shorter than a day start at their stamp."""
    if step in MONTHS_IN:
        months = times.astype("datetime64[M]")
        return (months - months.astype(np.int64) % MONTHS_IN[step] * ONE_MONTH).astype(SECONDS)
    unit = "datetime64[D]" if step_seconds(step) >= DAY else SECONDS
    return times.astype(unit).astype(SECONDS)


def shift_time(times: np.ndarray, step: str, count: int | np.ndarray) -> np.ndarray:
    """Each time, `count` steps later. 31 March less a month is the last day of February."""
    times = times.astype(SECONDS)
    if step not in MONTHS_IN:
        return times + count * np.timedelta64(int(step_seconds(step)), "s")
    months = times.astype("datetime64[M]")
    moved = months + count * MONTHS_IN[step] * ONE_MONTH
    last_second = (moved + ONE_MONTH).astype(SECONDS) - ONE_SECOND
    return np.minimum(moved.astype(SECONDS) + (times - months.astype(SECONDS)), last_second)


def step_range(start: np.datetime64, stop: np.datetime64, step: str) -> Spans:
    """The steps from the one that holds `start` to the last that begins before `stop`."""
    first = floor_time(np.array([start]), step)
    most = int((stop - first[0]) / ONE_SECOND / step_seconds(step)) + 2
    starts = shift_time(first, step, np.arange(most))
    return spans_from(starts[starts < stop], step)


def spans_from(starts: np.ndarray, step: str) -> Spans:
    """Periods from ascending starts. An 8-day composite ends early where the next year begins."""
    ends = shift_time(starts, step, 1)
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    return Spans(starts, ends)


def month_of(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[M]").astype(np.int64) % 12 + 1


def year_of(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[Y]").astype(np.int64) + 1970


def season_of(times: np.ndarray, cycle: str) -> np.ndarray:
    """Month or quarter of the year, from 1."""
    return (month_of(times) - 1) // MONTHS_IN[cycle] + 1


def all_seasons(cycle: str) -> np.ndarray:
    """1 to 12 for months, 1 to 4 for quarters."""
    return np.arange(1, 12 // MONTHS_IN[cycle] + 1)


def season_spans(seasons: np.ndarray, cycle: str) -> Spans:
    """Months or quarters of a climatology, placed in an ordinary year."""
    starts = shift_time(
        np.array([str(ORDINARY_YEAR)], SECONDS), cycle, np.asarray(seasons, np.int64) - 1
    )
    return Spans(starts, shift_time(starts, cycle, 1))


def step_of_length(seconds: float) -> str | None:
    """The step that lasts about this long, if there is one."""
    days = seconds / DAY
    for step, (shortest, longest) in _DAYS_IN.items():
        if shortest <= days <= longest:
            return step
    unit = "day" if days > 0.9 else "hour" if round(seconds / 60) % 60 == 0 else "minute"
    count = round(seconds / _SECONDS_IN[unit])
    if count < 1 or days > 27:
        return None
    return unit if count == 1 else f"{count}{unit}"


def infer_step(stamps: np.ndarray) -> str | None:
    """The step of two or more time stamps, or None if they do not settle it."""
    gaps = np.diff(np.unique(stamps.astype(SECONDS))).astype(np.int64)
    if gaps.size == 0:
        return None
    is_composite = 1.5 * DAY < gaps.min() < 27 * DAY
    step = step_of_length(float(np.median(gaps) if is_composite else gaps.min()))
    if step in ("quarter", "year"):
        # Seasons such as December to February, or every July, are not calendar steps.
        starts = floor_time(stamps, step)
        position = (stamps.astype(SECONDS) - starts) / (shift_time(starts, step, 1) - starts)
        days_off = np.abs(position - np.round(2 * position) / 2) * step_seconds(step) / DAY
        is_once_each = len(np.unique(starts)) == len(gaps) + 1
        return step if is_once_each and np.all(days_off <= 3) else None
    return step


def timing_of(field: xr.DataArray) -> str | None:
    """The dimension along which a field changes in time; None if it is static."""
    return next((dim for dim in ("time", *CYCLES) if dim in field.dims), None)


def time_step(field: xr.DataArray | xr.Dataset) -> str:
    """The step of a series: its time coordinate's `step` attribute, or else its spacing."""
    time = field["time"]
    if time.dtype.kind != "M" or time.size == 0:
        raise InputError(
            f"The time axis holds {time.size} values of type {time.dtype}; expected dates. "
            "Open the file with open_field, which decodes every calendar, and select at least "
            "one step."
        )
    stamps = np.atleast_1d(time.values).astype(SECONDS)
    spaced = infer_step(stamps)
    if "step" in time.attrs:
        stated = str(time.attrs["step"])
        if step := stated if SELECTION in time.attrs else reconcile_step(stated, stamps):
            return step
        raise InputError(
            f"The times are labelled as steps of a {stated}, but lie further apart ({stamps[0]}, "
            f"{stamps[1]} ...). For means over longer steps, use geofish's `resample`, which "
            f"labels them. If each is one {stated} picked from a series, set "
            f"field.time.attrs['{SELECTION}'] = 'true'."
        )
    if spaced:
        return spaced
    if len(stamps) == 1:
        return "month" if stamps[0] == floor_time(stamps, "month")[0] else "day"
    raise InputError(
        f"Cannot tell the time step from the stamps {stamps[0]}, {stamps[1]} ... "
        "State it, for example: field.time.attrs['step'] = 'month'."
    )


def cube_step(cube: xr.Dataset) -> str:
    """The step in which a cube's lags are counted."""
    if "time" in cube.dims:
        return time_step(cube)
    return str(cube.attrs.get("step", "quarter" if "quarter" in cube.dims else "month"))


def reconcile_step(stated: str, stamps: np.ndarray) -> str | None:
    """The step of a series whose `step` attribute may be left over from before a resampling.

    None if it is open whether the series holds longer means or a selection of single steps.
    """
    spaced = infer_step(stamps)
    if spaced is not None and not (stated.endswith("day") and spaced.endswith("day")):
        is_finer = step_seconds(spaced) < step_seconds(stated)
        if is_finer or (stated not in MONTHS_IN and spaced in (*MONTHS_IN, "day")):
            return spaced
    return None if could_be_regrouped(stamps, stated) else stated


def could_be_regrouped(stamps: np.ndarray, step: str) -> bool:
    """Whether stamps lie as evenly and as far apart as means over several steps would."""
    gaps = np.diff(np.sort(stamps).astype(SECONDS)).astype(np.int64) / step_seconds(step)
    if gaps.size == 0 or gaps.min() < 1.5 or np.ptp(gaps) > 0.5:
        return False
    if step not in MONTHS_IN:
        return gaps.size > 1
    starts = floor_time(stamps, step)
    return bool(np.any(starts != stamps) or np.all(starts == floor_time(stamps, "quarter")))


def step_attributes(starts: np.ndarray, step: str) -> dict[str, str]:
    """The attributes of a time coordinate whose step is known."""
    return {"step": step, **({SELECTION: "true"} if could_be_regrouped(starts, step) else {})}


def time_spans(field: xr.DataArray | xr.Dataset) -> Spans:
    """The period that each step of a series stands for."""
    step = time_step(field)
    starts = floor_time(field["time"].values, step)
    if not np.all(starts[1:] > starts[:-1]):
        raise InputError(
            f"The time axis is out of order or holds a {step} twice; expected rising times. "
            "Sort it and drop the repeats."
        )
    return spans_from(starts, step)


def format_time(time: np.datetime64, step: str) -> str:
    """A step's label: 2009, 2009-Q1, 2009-01, 2009-01-31 or 2009-01-31T06:00."""
    text = str(time.astype("datetime64[m]"))
    if step == "quarter":
        return f"{text[:4]}-Q{season_of(np.array(time), step)}"
    return text[: {"year": 4, "month": 7}.get(step, 10 if step_seconds(step) >= DAY else None)]

"""From any calendar and stamping habit to the start of each period."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import cftime
import numpy as np
import xarray as xr

from geofish.core.errors import InputError
from geofish.core.period import FIRST_YEAR, LAST_YEAR
from geofish.core.steps import (
    DAY,
    MONTHS_IN,
    SECONDS,
    floor_time,
    infer_step,
    month_of,
    reconcile_step,
    shift_time,
    step_of_length,
    step_seconds,
    year_of,
)
from geofish.sources.options import FileOptions

# Climatologies are often dated in the year 0 or 1.
_LAST_DUMMY_YEAR = 4
_DATE_IN_NAME = re.compile(r"(?<!\d)((?:1[89]|2[012])\d\d)[-_.]?([01]\d)(?:[-_.]?([0-3]\d))?(?!\d)")


class Stamps(NamedTuple):
    """A file's times as it gives them. With bounds, these are the middles and the lengths."""

    times: np.ndarray
    seconds: np.ndarray | None = None
    step: str | None = None
    is_climatology: bool = False
    has_30_day_months: bool = False


class TimeAxis(NamedTuple):
    """`dimension` is time, month, quarter or, for a static field, None."""

    dimension: str | None
    labels: np.ndarray
    step: str | None = None


def read_stamps(time: xr.DataArray, dataset: xr.Dataset, path: Path) -> Stamps:
    """Decode a time coordinate, trusting its bounds over its stamps."""
    values = np.atleast_1d(time.values)
    units, calendar = str(time.attrs.get("units", "")), time.attrs.get("calendar", "standard")
    calendar = str(calendar).lower()
    if " since " not in units.lower() or values.dtype.kind not in "iuf" or values.size == 0:
        raise InputError(
            f"The time axis of {path} has {values.size} values and the units '{units}'; expected "
            "numbers with units such as 'days since 1950-01-01'. Set that attribute in the file."
        )
    flags: dict[str, Any] = {
        "step": time.attrs.get("step"),
        "is_climatology": "climatology" in time.attrs or "climo_period" in time.attrs,
        "has_30_day_months": calendar == "360_day",
    }
    times = _decode(values, units, calendar, path)
    if np.all(year_of(times) <= _LAST_DUMMY_YEAR):
        flags["is_climatology"] = True
    bounds = dataset.variables.get(time.attrs.get("bounds"))
    if bounds is not None and bounds.size == 2 * values.size and not flags["is_climatology"]:
        edges = _decode(bounds.values.ravel(), bounds.attrs.get("units", units), calendar, path)
        lower, upper = edges[::2], edges[1::2]
        # Tools that resample or shift a series often leave its old bounds behind.
        if np.all((lower < upper) & (lower <= times) & (times <= upper)):
            return Stamps(lower + (upper - lower) // 2, (upper - lower).astype(np.int64), **flags)
    return Stamps(times, **flags)


def stamps_of_years(years: np.ndarray) -> Stamps:
    starts = (np.atleast_1d(years).astype(np.int64) - 1970).astype("datetime64[Y]")
    return Stamps(starts.astype(SECONDS), step="year")


def stamps_of_timeless(dataset: xr.Dataset, path: Path) -> Stamps:
    """The date of one file in a series of files without a time axis: its attributes or its name."""
    coverage = [str(dataset.attrs.get(f"time_coverage_{end}"))[:19] for end in ("start", "end")]
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text) for text in coverage):
        start, end = np.array(coverage, SECONDS)
        # Satellite days overlap by some hours.
        length = max(round((end - start).astype(np.int64) / DAY), 1) * DAY
        return Stamps(np.array([start + (end - start) // 2]), np.array([length]))
    dates = _DATE_IN_NAME.findall(path.name)
    try:
        ((year, month, day),) = dates
        times = np.array([f"{year}-{month}-{day or '01'}"], SECONDS)
    except ValueError:
        raise InputError(
            f"{path} is one of several files, but has no time axis, and its name holds no single "
            "date such as 2009-01 or 20090131. Narrow the pattern to one file, or rename them."
        ) from None
    return Stamps(times, step=None if day else "month")


def tidy_times(files: list[Stamps], options: FileOptions, origin: str) -> TimeAxis:
    """One label for each step of each file, in the files' order."""
    times = np.concatenate([stamps.times for stamps in files])
    if options.step == "static":
        if len(times) > 1:
            raise InputError(
                f"{origin} has {len(times)} time steps; `step: static` is for a single one."
            )
        return TimeAxis(None, times)
    if any(stamps.is_climatology for stamps in files):
        return _climatology_axis(times, origin)

    lengths = [stamps.seconds for stamps in files if stamps.seconds is not None]
    has_bounds = len(lengths) == len(files)
    step = options.step or _find_step(files, times, lengths if has_bounds else None, origin)
    if step not in MONTHS_IN and any(stamps.has_30_day_months for stamps in files):
        raise InputError(
            f"{origin} has {step} steps in a 360-day calendar, which match no real dates. "
            "Average it to months first."
        )
    if has_bounds and step not in MONTHS_IN and step != "day":
        times = times - (np.concatenate(lengths) // 2).astype("timedelta64[s]")
    elif not has_bounds:
        times = _move_into_period(times, step, options.stamp, origin)
    years = year_of(times)
    if years.min() < FIRST_YEAR or years.max() > LAST_YEAR:
        raise InputError(
            f"{origin} runs from the year {years.min()} to {years.max()}; "
            f"geofish holds times from {FIRST_YEAR} to {LAST_YEAR}."
        )
    return TimeAxis("time", floor_time(times, step), step)


def _find_step(
    files: list[Stamps], times: np.ndarray, lengths: list[np.ndarray] | None, origin: str
) -> str:
    stated = {stamps.step for stamps in files}
    spaced = infer_step(times)
    if lengths:
        step = step_of_length(float(np.median(np.concatenate(lengths))))
        is_off_calendar = step in ("quarter", "year") and len(times) > 1 and spaced is None
        step = None if is_off_calendar else step
    elif len(stated) == 1 and None not in stated:
        step = reconcile_step(str(stated.pop()), spaced)
    else:
        # A lone stamp is taken at its word: calling it a month could pass one day off as thirty.
        step = spaced if len(np.unique(times)) > 1 else "day"
    if step is None:
        shown = ", ".join(str(time) for time in np.sort(times)[:3])
        raise InputError(
            f"Cannot tell which period each time of {origin} stands for ({shown} ...). State it "
            "with `step`: day, month, quarter, year, or static for a single long-term mean. "
            "Quarters and years are the calendar's, from January."
        )
    return step


def _move_into_period(times: np.ndarray, step: str, stamp: str | None, origin: str) -> np.ndarray:
    is_composite = step not in MONTHS_IN and step_seconds(step) > DAY
    if is_composite and stamp is None:
        raise InputError(
            f"{origin} has {step} steps and no time bounds. Say which moment of its period each "
            "time marks, with `stamp`: start, middle or end."
        )
    if stamp == "end":
        is_fixed_length = is_composite or step_seconds(step) < DAY
        return shift_time(times, step, -1) if is_fixed_length else times - 1
    if stamp == "middle" and step not in MONTHS_IN and step != "day":
        return times - np.timedelta64(int(step_seconds(step) // 2), "s")
    return times


def _climatology_axis(times: np.ndarray, origin: str) -> TimeAxis:
    months = month_of(times)
    if len(set(months.tolist())) == len(months) == 12:
        return TimeAxis("month", months)
    raise InputError(
        f"{origin} is dated as a climatology and has {len(times)} step(s); expected one for each "
        "of the 12 months. For an annual mean, set `step: static`. For calendar quarters, give "
        "the file a `quarter` coordinate, 1 to 4."
    )


def _decode(values: np.ndarray, units: str, calendar: str, path: Path) -> np.ndarray:
    try:
        if not np.all(np.isfinite(values)):
            raise ValueError("some times are missing")
        counted = re.match(r"\s*(month|year)s? since +(\d+)(?:-(\d+))?", units, re.IGNORECASE)
        if counted:
            return _from_months(values.astype(np.float64), *counted.groups())
        return _from_calendar(values, units, calendar)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"Cannot decode the times of {path}, in '{units}' and the calendar '{calendar}' "
            f"({error})."
        ) from None


def _from_months(values: np.ndarray, unit: str, year: str, month: str | None) -> np.ndarray:
    """These units count calendar months, so 0.5 is the middle of the first."""
    counts = np.round(values * MONTHS_IN[unit.lower()], 4)
    months = np.datetime64(f"{int(year):04}-{int(month or 1):02}") + np.floor(counts).astype(int)
    return months.astype(SECONDS) + (counts % 1 * 28 * DAY).astype("timedelta64[s]")


def _from_calendar(values: np.ndarray, units: str, calendar: str) -> np.ndarray:
    # cftime stops at microseconds, and has no year 0 in the standard calendar.
    if units.startswith("nanoseconds"):
        values, units = values // 1000, units.replace("nano", "micro")
    if re.search(r"since +0+-", units) and calendar in ("standard", "gregorian"):
        calendar = "proleptic_gregorian"
    dates = cftime.num2date(values.astype(np.float64), units, calendar)
    parts = np.array(
        [
            (12 * (date.year - 1970) + date.month - 1, date.day - 1, _second_of_day(date))
            for date in dates
        ]
    )
    months = parts[:, 0].astype("datetime64[M]")
    # Other calendars have days, such as 30 February, that must stay in their month.
    days = np.minimum(
        months.astype("datetime64[D]") + parts[:, 1], (months + 1).astype("datetime64[D]") - 1
    )
    return days.astype(SECONDS) + parts[:, 2]


def _second_of_day(date: cftime.datetime) -> int:
    return 3600 * date.hour + 60 * date.minute + date.second + (date.microsecond >= 500_000)

"""From any habit of stamping time to the start of each period."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, listing
from geofish.core.period import FIRST_YEAR, LAST_YEAR
from geofish.core.steps import (
    DAY,
    MIN_COVERAGE,
    MONTHS_IN,
    ONE_DAY,
    ONE_SECOND,
    SECONDS,
    SELECTION,
    Spans,
    floor_time,
    format_time,
    infer_step,
    month_of,
    reconcile_step,
    shift_time,
    step_of_length,
    step_seconds,
    year_of,
)
from geofish.sources.calendars import decode_times
from geofish.sources.options import FileOptions

log = logging.getLogger("geofish")
# Climatologies are often dated in the year 0 or 1.
_LAST_DUMMY_YEAR = 4
_DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:1[89]|2[012])\d\d)(?:[-_.]?([01]\d)(?:[-_.]?([0-3]\d))?)?(?!\d)"
)


class Stamps(NamedTuple):
    """A file's times as it gives them."""

    times: np.ndarray
    bounds: Spans | None = None
    step: str | None = None
    is_selection: bool = False
    is_climatology: bool = False
    has_30_day_months: bool = False


class TimeAxis(NamedTuple):
    """`dimension` is time, month, quarter or, for a static field, None."""

    dimension: str | None
    labels: np.ndarray
    step: str | None = None
    is_partial: np.ndarray | None = None


def read_stamps(time: xr.DataArray, dataset: xr.Dataset, path: Path) -> Stamps:
    """Decode a time coordinate and its bounds."""
    values = np.atleast_1d(time.values)
    units, calendar = str(time.attrs.get("units", "")), time.attrs.get("calendar", "standard")
    calendar = str(calendar).lower()
    if " since " not in units.lower() or values.dtype.kind not in "iuf" or values.size == 0:
        raise InputError(
            f"The time axis of {path} has {values.size} values and the units '{units}'; expected "
            "numbers with units such as 'days since 1950-01-01'. Set that attribute in the file."
        )
    times = decode_times(values, units, calendar, path)
    is_marked = "climatology" in time.attrs or "climo_period" in time.attrs
    stamps = Stamps(
        times,
        step=time.attrs.get("step"),
        is_selection=SELECTION in time.attrs,
        is_climatology=is_marked or bool(np.all(year_of(times) <= _LAST_DUMMY_YEAR)),
        has_30_day_months=calendar == "360_day",
    )
    bounds = dataset.variables.get(time.attrs.get("bounds"))
    if bounds is None or bounds.size != 2 * values.size or stamps.is_climatology:
        return stamps
    edges = decode_times(bounds.values.ravel(), bounds.attrs.get("units", units), calendar, path)
    lower, upper = edges[::2], edges[1::2]
    # Tools that resample or shift a series often leave its old bounds behind.
    are_sound = np.any(lower < upper) and np.all((lower <= times) & (times <= upper))
    return stamps._replace(bounds=Spans(lower, upper)) if are_sound else stamps


def stamps_of_years(years: np.ndarray) -> Stamps:
    starts = (np.atleast_1d(years).astype(np.int64) - 1970).astype("datetime64[Y]")
    return Stamps(starts.astype(SECONDS), step="year")


def date_of_file(dataset: xr.Dataset, path: Path) -> Stamps | None:
    """The date of a file without a time axis, from its attributes or else its name."""
    coverage = [str(dataset.attrs.get(f"time_coverage_{end}"))[:19] for end in ("start", "end")]
    try:
        if all(re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text) for text in coverage):
            start, end = np.array(coverage, SECONDS)[:, None]
            # Satellite days overlap by some hours.
            half = max(round(((end - start) / ONE_DAY).item()), 1) * DAY // 2 * ONE_SECOND
            middle = start + (end - start) // 2
            return Stamps(middle, Spans(middle - half, middle + half))
        dates = _DATE_IN_NAME.findall(path.name)
        # Beside a fuller date, four digits are a version or a resolution.
        ((year, month, day),) = [date for date in dates if date[1]] or dates
        times = np.array([f"{year}-{month or '01'}-{day or '01'}"], SECONDS)
    except ValueError:
        return None
    return Stamps(times, step=None if day else "month" if month else "year", is_selection=True)


def stamps_of_timeless(dataset: xr.Dataset, path: Path) -> Stamps:
    if stamps := date_of_file(dataset, path):
        return stamps
    raise InputError(
        f"{path} is to be part of a series, but has no time axis, and its name holds no single "
        "date such as 2009, 2009-01 or 20090131. Name one file for a static field, or rename them."
    )


def tidy_times(files: list[Stamps], options: FileOptions, origin: str) -> TimeAxis:
    """One label for each step of each file, in the files' order."""
    times = np.concatenate([stamps.times for stamps in files])
    if options.step == "static":
        if len(times) > 1:
            raise InputError(
                f"{origin} has {len(times)} time steps; `step: static` is for a single one."
            )
        return TimeAxis(None, times)
    bounds = _joined_bounds(files)
    if any(stamps.is_climatology for stamps in files) or _spans_years(times, bounds):
        return _climatology_axis(times, origin)

    step = options.step or (_step_of_bounds(bounds) if bounds else _step_of_stamps(files, times))
    if step is None:
        shown = ", ".join(str(time) for time in np.sort(times)[:3])
        raise InputError(
            f"Cannot tell which period each time of {origin} stands for ({shown} ...). State it "
            "with `step`: day, month, quarter, year, or static for a single long-term mean. "
            "Quarters and years are the calendar's, from January."
        )
    if step not in MONTHS_IN and any(stamps.has_30_day_months for stamps in files):
        raise InputError(
            f"{origin} has {step} steps in a 360-day calendar, which match no real dates. "
            "Average it to months first."
        )
    if bounds is not None and step in ("quarter", "year"):
        _require_calendar(bounds, step, origin)
    if bounds is None:
        times = _move_into_period(times, step, options.stamp, origin)
    else:
        times = _middles(bounds) if step in (*MONTHS_IN, "day") else bounds.starts
    years = year_of(times)
    if years.min() < FIRST_YEAR or years.max() > LAST_YEAR:
        raise InputError(
            f"{origin} runs from the year {years.min()} to {years.max()}; "
            f"geofish holds times from {FIRST_YEAR} to {LAST_YEAR}."
        )
    labels = floor_time(times, step)
    return TimeAxis("time", labels, step, bounds and _partial_steps(bounds, labels, step, origin))


def _joined_bounds(files: list[Stamps]) -> Spans | None:
    bounds = [stamps.bounds for stamps in files if stamps.bounds]
    return (
        Spans(*map(np.concatenate, zip(*bounds, strict=True)))
        if len(bounds) == len(files)
        else None
    )


def _lengths(bounds: Spans) -> np.ndarray:
    return (bounds.ends - bounds.starts).astype(np.int64)


def _middles(bounds: Spans) -> np.ndarray:
    return bounds.starts + (bounds.ends - bounds.starts) // 2


def _spans_years(times: np.ndarray, bounds: Spans | None) -> bool:
    """Twelve months whose bounds each take in a year or more, as `cdo ymonmean` writes them."""
    is_each_month = len(times) == len(set(month_of(times).tolist())) == 12
    return bounds is not None and is_each_month and np.median(_lengths(bounds)) >= 360 * DAY


def _step_of_bounds(bounds: Spans) -> str | None:
    """CDO's bounds may run only from the first sample to the last, so the spacing counts too."""
    length, gaps = np.median(_lengths(bounds)), np.diff(np.unique(bounds.starts)).astype(np.int64)
    spacing = np.median(gaps) if gaps.size else length
    if length > 1.5 * spacing:
        return None
    # Every second month or day is also twice as far apart as it is long.
    is_whole = step_of_length(length) in ("month", "day") and spacing > 1.5 * length
    return step_of_length(length if is_whole or length < spacing / 2.1 else spacing)


def _require_calendar(bounds: Spans, step: str, origin: str) -> None:
    slack = 2 * ONE_DAY
    straddles = floor_time(bounds.ends - slack, step) > floor_time(bounds.starts + slack, step)
    for index in np.flatnonzero(straddles)[:1]:
        start, end = (format_time(times[index], "day") for times in bounds)
        raise InputError(
            f"{origin} has a step from {start} to {end}; expected each within one calendar "
            f"{step}, counted from January. Use the monthly data, which geofish averages itself."
        )


def _step_of_stamps(files: list[Stamps], times: np.ndarray) -> str | None:
    stated = {stamps.step for stamps in files}
    if len(stated) == 1 and (step := stated.pop()):
        return step if all(stamps.is_selection for stamps in files) else reconcile_step(step, times)
    # A lone stamp is taken at its word: calling it a month could pass one day off as thirty.
    return infer_step(times) if len(np.unique(times)) > 1 else "day"


def _partial_steps(bounds: Spans, labels: np.ndarray, step: str, origin: str) -> np.ndarray | None:
    """Steps whose bounds are much shorter than the others': three days are not April."""
    if step not in (*MONTHS_IN, "day"):
        return None
    covered = np.minimum(_lengths(bounds) / _lengths(Spans(labels, shift_time(labels, step, 1))), 1)
    is_partial = covered < MIN_COVERAGE * np.quantile(covered, 0.75)
    if is_partial.any():
        names = listing(format_time(label, step) for label in labels[is_partial])
        log.warning("Left out %s of %s, whose bounds cover only part of a %s.", names, origin, step)
    return is_partial


def _move_into_period(times: np.ndarray, step: str, stamp: str | None, origin: str) -> np.ndarray:
    is_composite = step not in MONTHS_IN and step_seconds(step) > DAY
    if is_composite and stamp is None:
        raise InputError(
            f"{origin} has {step} steps and no time bounds. Say which moment of its period each "
            "time marks, with `stamp`: start, middle or end."
        )
    if stamp == "end":
        is_fixed_length = is_composite or step_seconds(step) < DAY
        return shift_time(times, step, -1) if is_fixed_length else times - ONE_SECOND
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

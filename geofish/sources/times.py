"""From any habit of stamping time to the start of each period."""

import logging
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, listing
from geofish.core.files import Location
from geofish.core.period import FIRST_YEAR, LAST_YEAR, parse_when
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
    spans_from,
    step_of_length,
    step_seconds,
    year_of,
)
from geofish.sources.calendars import MODEL_CALENDARS, decode_times, model_clock, real_days
from geofish.sources.hints import USUAL_STEP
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
    usual_step: str | None = None
    calendar: str = "standard"
    on_model_clock: Stamps | None = None


class TimeAxis(NamedTuple):
    """`dimension` is time, month, quarter or, for a static field, None.

    `positions` says which of the files' steps each label stands for, if not each in its turn.
    """

    dimension: str | None
    labels: np.ndarray
    step: str | None = None
    positions: np.ndarray | None = None


def read_stamps(
    time: xr.DataArray, dataset: xr.Dataset, path: Location, options: FileOptions
) -> Stamps:
    """Decode a time coordinate and its bounds."""
    values = np.atleast_1d(time.values)
    calendar = options.calendar or str(time.attrs.get("calendar", "standard")).lower()
    units = _time_units(time, path, options)
    bounds = dataset.variables.get(time.attrs.get("bounds"))
    is_marked = "climatology" in time.attrs or "climo_period" in time.attrs

    def read(decode: Callable[[np.ndarray, str, str], np.ndarray]) -> Stamps:
        times = decode(values, units, calendar)
        stamps = Stamps(
            times,
            step=time.attrs.get("step"),
            is_selection=SELECTION in time.attrs,
            is_climatology=is_marked or bool(np.all(year_of(times) <= _LAST_DUMMY_YEAR)),
            usual_step=dataset.attrs.get(USUAL_STEP),
            calendar=calendar,
        )
        if bounds is None or bounds.size != 2 * values.size or stamps.is_climatology:
            return stamps
        own_units = units if options.time_origin else bounds.attrs.get("units", units)
        edges = decode(bounds.values.ravel(), own_units, calendar)
        lower, upper = edges[::2], edges[1::2]
        # Tools that resample or shift a series often leave its old bounds behind.
        are_sound = np.any(lower < upper) and np.all((lower <= times) & (times <= upper))
        return stamps._replace(bounds=Spans(lower, upper)) if are_sound else stamps

    stamps = read(partial(decode_times, path=path))
    if calendar in MODEL_CALENDARS and not units.lower().startswith(("month", "year")):
        return stamps._replace(on_model_clock=read(model_clock))
    return stamps


def _time_units(time: xr.DataArray, path: Location, options: FileOptions) -> str:
    units = str(time.attrs.get("units", "")).strip()
    length, *origin = re.split(" since ", units, flags=re.IGNORECASE)
    if options.time_origin:
        origin = [str(parse_when(options.time_origin)[0])]
    is_counted = time.dtype.kind in "iuf" and length.isalpha()
    if time.size == 0 or not (time.dtype.kind == "M" or (is_counted and origin)):
        remedy = "Set that attribute in the file."
        if is_counted and time.size:
            remedy = "Give the date that they count from with `time_origin`."
        raise InputError(
            f"The time axis of {path} has {time.size} values and the units '{units}'; expected "
            f"numbers with units such as 'days since 1950-01-01'. {remedy}"
        )
    return " since ".join([length, *origin])


def stamps_of_years(years: np.ndarray) -> Stamps:
    starts = (np.atleast_1d(years).astype(np.int64) - 1970).astype("datetime64[Y]")
    return Stamps(starts.astype(SECONDS), step="year")


def date_of_file(dataset: xr.Dataset, path: Location) -> Stamps | None:
    """The date of a file without a time axis, from its attributes or else its name."""
    coverage = [str(dataset.attrs.get(f"time_coverage_{end}"))[:19] for end in ("start", "end")]
    try:
        if all(re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d", text) for text in coverage):
            start, end = np.array(coverage, SECONDS)[:, None]
            # Satellite days overlap by some hours.
            half = max(round(((end - start) / ONE_DAY).item()), 1) * DAY // 2 * ONE_SECOND
            middle = start + (end - start) // 2
            return Stamps(middle, Spans(middle - half, middle + half))
        dates = _DATE_IN_NAME.findall(Path(path).name)
        # Beside a fuller date, four digits are a version or a resolution.
        ((year, month, day),) = [date for date in dates if date[1]] or dates
        times = np.array([f"{year}-{month or '01'}-{day or '01'}"], SECONDS)
    except ValueError:
        return None
    return Stamps(times, step=None if day else "month" if month else "year", is_selection=True)


def stamps_of_timeless(dataset: xr.Dataset, path: Location) -> Stamps:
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

    if days := _on_real_days(files, options, origin):
        return _within_years_held(days, origin)
    step = options.step or _step_of(files)
    if step is None:
        shown = ", ".join(str(time) for time in np.sort(times)[:3])
        raise InputError(
            f"Cannot tell which period each time of {origin} stands for ({shown} ...). State it "
            "with `step`: day, month, quarter, year, or static for a single long-term mean. "
            "Quarters and years are the calendar's, from January."
        )
    gaps = np.diff(np.unique(times))
    is_real_calendar = not options.calendar and files[0].calendar != "360_day"
    if options.time_origin and is_real_calendar and len(gaps) and np.all(gaps == 30 * ONE_DAY):
        raise InputError(
            f"{origin} has steps of exactly 30 days, which drift through the real months. Say "
            "which `calendar` the model has: 360_day, most likely."
        )
    if bounds is not None and step in ("quarter", "year"):
        _require_calendar(bounds, step, origin)
    labels = _starts(files, step, options, origin)
    is_partial = np.zeros(len(labels), bool)
    if bounds is not None:
        is_partial = _partial_steps(bounds, labels, step, origin)
    whole = TimeAxis("time", labels[~is_partial], step, np.flatnonzero(~is_partial))
    return _within_years_held(whole, origin)


def _step_of(files: list[Stamps]) -> str | None:
    bounds, times = _joined_bounds(files), np.concatenate([stamps.times for stamps in files])
    return _step_of_bounds(bounds) if bounds else _step_of_stamps(files, times)


def _starts(files: list[Stamps], step: str, options: FileOptions, origin: str) -> np.ndarray:
    if bounds := _joined_bounds(files):
        return floor_time(_middles(bounds) if step in (*MONTHS_IN, "day") else bounds.starts, step)
    times = np.concatenate([stamps.times for stamps in files])
    return floor_time(_move_into_period(times, step, options.stamp, origin), step)


def _within_years_held(axis: TimeAxis, origin: str) -> TimeAxis:
    """Some climate scenarios run on to 2300, which is no reason to refuse their first century."""
    years = year_of(axis.labels)
    if not FIRST_YEAR <= years.min() <= LAST_YEAR:
        raise InputError(
            f"{origin} runs from the year {years.min()} to {years.max()}; geofish holds times "
            f"from {FIRST_YEAR} to {LAST_YEAR}. Give a model's own years a `time_origin`."
        )
    if np.all(is_held := years <= LAST_YEAR):
        return axis
    log.warning("Left out the years after %s of %s, which geofish cannot hold.", LAST_YEAR, origin)
    assert axis.positions is not None
    return axis._replace(labels=axis.labels[is_held], positions=axis.positions[is_held])


def _on_real_days(files: list[Stamps], options: FileOptions, origin: str) -> TimeAxis | None:
    """A model's days as real ones; None if its steps fit real dates as they are."""
    clocks, calendar = [s.on_model_clock for s in files if s.on_model_clock], files[0].calendar
    step = (options.step or _step_of(clocks)) if len(clocks) == len(files) else None
    if step is None or step in MONTHS_IN or (calendar != "360_day" and step != "day"):
        return None
    if not step.endswith("day"):
        raise InputError(
            f"{origin} has {step} steps in a 360-day calendar, which match no real dates. "
            "Average it to days first."
        )
    starts, positions = np.unique(_starts(clocks, step, options, origin), return_index=True)
    if len(starts) < sum(len(stamps.times) for stamps in clocks):
        raise InputError(
            f"{origin} holds a step of a {step} twice. Leave out the overlapping file."
        )
    days, steps = real_days(spans_from(starts, step), calendar)
    return TimeAxis("time", days, "day", positions[steps])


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
    usual = files[0].usual_step
    return infer_step(times) or usual if len(np.unique(times)) > 1 else usual or "day"


def _partial_steps(bounds: Spans, labels: np.ndarray, step: str, origin: str) -> np.ndarray:
    """Steps whose bounds are much shorter than the others': three days are not April."""
    if step not in (*MONTHS_IN, "day"):
        return np.zeros(len(labels), bool)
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

"""Numbers in CF time units and any calendar, as ordinary dates."""

import re

import cftime
import numpy as np

from geofish.core.errors import InputError
from geofish.core.files import Location
from geofish.core.steps import DAY, MONTHS_IN, ONE_DAY, ONE_MONTH, ONE_SECOND, SECONDS, Spans

# Calendars whose years all have the same days.
MODEL_CALENDARS = ("360_day", "noleap", "365_day", "all_leap", "366_day")
_EPOCH = "seconds since 1970-01-01"


def decode_times(values: np.ndarray, units: str, calendar: str, path: Location) -> np.ndarray:
    if values.dtype.kind == "M":
        return values.astype(SECONDS)
    try:
        # A step that was never written holds NetCDF's fill value, 1e37.
        if not np.all(np.abs(values) < 1e19):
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


def model_clock(values: np.ndarray, units: str, calendar: str) -> np.ndarray:
    """Times that lie as far apart as the model's do. They are not the model's dates."""
    dates = cftime.num2date(values.astype(np.float64), units, calendar)
    return np.round(cftime.date2num(dates, _EPOCH, calendar)).astype(np.int64).astype(SECONDS)


def real_days(steps: Spans, calendar: str) -> tuple[np.ndarray, np.ndarray]:
    """The real days that ascending steps on the `model_clock` cover, and the step for each.

    A day takes the model's day at the same place in its month: some serve twice, some not at all.
    """
    ends = cftime.num2date(
        np.array([steps.starts[0], steps.ends[-1]]).astype(np.int64), _EPOCH, calendar
    )
    first, last = (np.datetime64(f"{date.year:04}-{date.month:02}") for date in ends)
    days = np.arange(first, last + ONE_MONTH, dtype="datetime64[D]")
    months = days.astype("datetime64[M]")
    own_firsts = [
        cftime.datetime(1970 + month // 12, month % 12 + 1, 1, calendar=calendar)
        for month in range(first.astype(np.int64), last.astype(np.int64) + 2)
    ]
    own_starts, rank = (
        cftime.date2num(own_firsts, _EPOCH, calendar),
        (months - first).astype(np.int64),
    )
    own_length = np.diff(own_starts)[rank] // DAY
    day, length = (
        (times - months) // ONE_DAY for times in (days, (months + ONE_MONTH).astype(days.dtype))
    )
    own_day = (
        (day + 0.5) * 30 // length if calendar == "360_day" else np.minimum(day, own_length - 1)
    )
    noon = (own_starts[rank] + (own_day + 0.5) * DAY).astype(np.int64).astype(SECONDS)
    step = steps.holding(noon)
    is_covered = step >= 0
    return days[is_covered].astype(SECONDS), step[is_covered]


def _from_months(values: np.ndarray, unit: str, year: str, month: str | None) -> np.ndarray:
    """These units count calendar months, so 0.5 is the middle of the first."""
    counts = np.round(values * MONTHS_IN[unit.lower()], 4)
    months = (
        np.datetime64(f"{int(year):04}-{int(month or 1):02}")
        + np.floor(counts).astype(int) * ONE_MONTH
    )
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
    last_days = (months + ONE_MONTH) - ONE_DAY
    return np.minimum(months + parts[:, 1] * ONE_DAY, last_days) + parts[:, 2] * ONE_SECOND


def _second_of_day(date: cftime.datetime) -> int:
    return 3600 * date.hour + 60 * date.minute + date.second + (date.microsecond >= 500_000)

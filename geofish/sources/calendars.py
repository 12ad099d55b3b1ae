"""Numbers in CF time units and any calendar, as ordinary dates."""

import re
from pathlib import Path

import cftime
import numpy as np

from geofish.core.errors import InputError
from geofish.core.steps import DAY, MONTHS_IN, ONE_DAY, ONE_MONTH, ONE_SECOND, SECONDS


def decode_times(values: np.ndarray, units: str, calendar: str, path: Path) -> np.ndarray:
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

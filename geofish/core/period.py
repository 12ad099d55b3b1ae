"""The span of time that a cube covers."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np

from geofish.core.errors import InputError, require_choice
from geofish.core.steps import ONE_DAY, SECONDS, Spans, format_time, shift_time, step_range

CUBE_STEPS = ("day", "month", "quarter", "year")
# The years that xarray's nanosecond times can hold.
FIRST_YEAR, LAST_YEAR = 1678, 2261

When = str | int | date | np.datetime64
_WHEN = re.compile(r"(\d{4})(?:[- ]?[Qq]([1-4])|[-/](\d\d?)(?:[-/](\d\d?)(?:[T ][0:.]+)?)?)?")


@dataclass(frozen=True, init=False)
class Period:
    """Whole steps from the one that holds `start` to the one that holds `end`, both included.

    Parameters
    ----------
    start, end : str, int or date
        A year, "2009-Q1", "2009-01" or "2009-01-31". An `end` of 2019 means all of 2019.
    step : {"day", "month", "quarter", "year"}
    """

    start: np.datetime64
    end: np.datetime64
    step: str

    def __init__(self, start: When, end: When, step: str = "month") -> None:
        require_choice("step", step, CUBE_STEPS)
        first, stop = parse_when(start)[0], parse_when(end)[1]
        if first >= stop:
            raise InputError(f"The period ends ({end}) before it starts ({start}). Swap the two.")
        steps = step_range(first, stop, step)
        object.__setattr__(self, "start", steps.starts[0].astype("datetime64[D]"))
        object.__setattr__(self, "end", steps.ends[-1].astype("datetime64[D]") - ONE_DAY)
        object.__setattr__(self, "step", step)

    @property
    def stop(self) -> np.datetime64:
        """The first moment after the period."""
        return (self.end + ONE_DAY).astype(SECONDS)

    @property
    def spans(self) -> Spans:
        return step_range(self.start, self.stop, self.step)

    def __str__(self) -> str:
        return f"{format_time(self.start, self.step)} to {format_time(self.end, self.step)}"


def parse_when(when: When) -> tuple[np.datetime64, np.datetime64]:
    """The first moment of a year, quarter, month or day, and the first moment after it."""
    unreadable = InputError(
        f"Cannot read '{when}' as a date; expected 2009, 2009-Q1, 2009-01 or 2009-01-31."
    )
    parts = _WHEN.fullmatch(str(when).strip())
    if not parts:
        raise unreadable
    year, quarter, month, day = parts.groups()
    try:
        start = date(int(year), int(month or 3 * int(quarter or 1) - 2), int(day or 1))
    except ValueError:
        raise unreadable from None
    if not FIRST_YEAR <= start.year <= LAST_YEAR:
        raise InputError(f"The date '{when}' is outside the years {FIRST_YEAR} to {LAST_YEAR}.")
    step = "day" if day else "month" if month else "quarter" if quarter else "year"
    first = np.array([start], SECONDS)
    return first[0], shift_time(first, step, 1)[0]

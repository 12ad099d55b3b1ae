"""Dates as people type them, turned into the period that each one names."""

import re

import numpy as np
import pandas as pd

from geofish.core.errors import InputError
from geofish.core.period import FIRST_YEAR, LAST_YEAR
from geofish.core.steps import DAY, MONTH_NUMBERS, ONE_SECOND, SECONDS, Spans, shift_time, year_of
from geofish.tables.numbers import digits_of, require_readable, unreadable

_MONTHS = {**MONTH_NUMBERS, "sept": 9}
_CLOCK = (
    r"(?i)^(.*?)(?:[T ,]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)?"
    r" ?(?:Z|UTC|GMT)?([+-]\d\d:?\d\d|[+-]\d\d)?)?$"
)
# Each spelling, once its separators are dashes, with the period that it names.
_SPELLINGS = {
    r"(?P<year>\d{4})-(?P<month>\d\d?|[a-z]+)-(?P<day>\d\d?)": "day",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)": "day",
    r"(?P<day>\d\d?)-?(?P<month>[a-z]+)-?(?P<year>\d{4})": "day",
    r"(?P<month>[a-z]+)-(?P<day>\d\d?)-(?P<year>\d{4})": "day",
    r"(?P<year>\d{4})-(?P<month>\d\d?|[a-z]+)": "month",
    r"(?P<year>\d{4})-?m(?P<month>\d\d?)": "month",
    # Any other six digits are more likely a day with a two-digit year.
    r"(?P<year>19[2-9]\d|20\d\d)(?P<month>\d\d)": "month",
    r"(?P<month>\d\d?|[a-z]+)-(?P<year>\d{4})": "month",
    r"(?P<year>\d{4})-?q(?P<quarter>[1-4])": "quarter",
    r"q(?P<quarter>[1-4])-(?P<year>\d{4})": "quarter",
    r"(?P<year>\d{4})": "year",
}
_EITHER_ORDER = r"^(\d\d?)-(\d\d?)-(\d{4})$"
_EXPECTED = (
    "a date such as 2009-01-31, 31 Jan 2009 or 2009-01, with a four-digit year. "
    "Give any other spelling with `date_format`, such as '%d/%m/%y'. For a spreadsheet's "
    "day numbers, such as 39828, it is 'excel'."
)


def read_dates(cells: pd.Series, origin: str, date_format: str | None) -> Spans:
    """The period that each cell names: a year, quarter, month or day, or an instant in UTC."""
    cells = cells.cat.remove_unused_categories()
    texts = digits_of(cells)
    if date_format == "excel":
        spans, expected = _by_day_number(texts), "a spreadsheet's day number, such as 39828."
    elif date_format:
        spans = _by_format(texts, date_format)
        expected = f"a date written as {date_format}."
    else:
        parts = texts.str.extract(_CLOCK)
        spans, expected = _with_clock(_by_spelling(parts[0], cells, origin), parts), _EXPECTED
    spans = Spans(*(times[cells.cat.codes] for times in spans))
    require_readable(_is_in_range(spans.starts), cells, origin, expected)
    return spans


def dates_from_parts(parts: dict[str, pd.Series], origin: str) -> Spans:
    """Periods from a column of years, with months and days or with quarters."""
    numbers = {role: whole_numbers(cells, role, origin) for role, cells in parts.items()}
    step = next(role for role in ("day", "month", "quarter", "year") if role in parts)
    starts = _starts(pd.DataFrame(numbers))
    is_complete = np.all([np.isfinite(values) for values in numbers.values()], axis=0)
    if np.any(is_bad := is_complete & np.isnat(starts)):
        raise unreadable(parts[step], is_bad, origin, "a day that its month has.")
    starts[~is_complete] = np.datetime64("NaT", "s")
    return Spans(starts, shift_time(starts, step, 1))


def whole_numbers(cells: pd.Series, role: str, origin: str) -> np.ndarray:
    """A column of years, quarters, months (numbers or names) or days; NaN where it is empty."""
    texts = (
        digits_of(cells).str.replace(r"(?<=^[12])[.,\s](?=\d{3}$)", "", regex=True)
        if role == "year"
        else digits_of(cells)
    )
    texts = texts.str.lower().str.replace(r"[.,]0+$|^q(?=\d$)", "", regex=True)
    values = _month_numbers(texts) if role == "month" else pd.to_numeric(texts, errors="coerce")
    values = values.to_numpy(np.float64, na_value=np.nan)[cells.cat.codes]
    low, high = {
        "year": (FIRST_YEAR, LAST_YEAR),
        "quarter": (1, 4),
        "month": (1, 12),
        "day": (1, 31),
    }[role]
    is_in_range = np.isin(values, np.arange(low, high + 1))
    require_readable(is_in_range, cells, origin, f"a {role} from {low} to {high}.")
    return values


def _month_numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts, errors="coerce").fillna(texts.map(_MONTHS).astype(float))


def _is_in_range(times: np.ndarray) -> np.ndarray:
    return ~np.isnat(times) & (year_of(times) >= FIRST_YEAR) & (year_of(times) <= LAST_YEAR)


def _starts(parts: pd.DataFrame) -> np.ndarray:
    parts = parts.reindex(columns=["year", "quarter", "month", "day"]).astype(float)
    month = parts["month"].fillna(3 * parts["quarter"] - 2).fillna(1)
    dates = {"year": parts["year"], "month": month, "day": parts["day"].fillna(1)}
    return pd.to_datetime(dates, errors="coerce").to_numpy().astype(SECONDS)


def _by_spelling(dates: pd.Series, cells: pd.Series, origin: str) -> Spans:
    # Many stamps share one date.
    codes, distinct = pd.factorize(dates.fillna(""))
    texts = (
        pd.Series(distinct, dtype=str)
        .str.lower()
        .str.replace(r"(?<=\d)(st|nd|rd|th)\b", "", regex=True)
    )
    _require_one_reading(texts, codes, cells, origin)
    texts = _year_first(texts.str.replace(r"[\s/.,-]+", "-", regex=True), codes, cells, origin)
    starts, ends = (np.full(len(texts), "NaT", SECONDS) for _ in range(2))
    for pattern, step in _SPELLINGS.items():
        parts = texts.str.extract(f"^{pattern}$")
        if "month" in parts:
            parts["month"] = _month_numbers(parts["month"])
        found = parts.notna().all(axis=1).to_numpy()
        if found.any():
            starts[found] = _starts(parts[found])
            ends[found] = shift_time(starts[found], step, 1)
    return Spans(starts[codes], ends[codes])


def _require_one_reading(
    texts: pd.Series, codes: np.ndarray, cells: pd.Series, origin: str
) -> None:
    """Refuse months written as numbers, if the column could as well hold something else."""
    packed = texts[texts.str.fullmatch(r"\d{6}")]
    could_be_days = packed.str[4:].nunique() == 1 and packed.str[2:4].between("01", "12").all()
    if could_be_days:
        raise unreadable(
            cells, texts.isin(packed).to_numpy()[codes][cells.cat.codes], origin, "dates with one "
            "reading. Give `date_format`: '%Y%m' for months, or '%y%m%d' for days.",
        )  # fmt: skip
    is_decimal = texts.str.fullmatch(r"\d{4}[.,]\d").to_numpy()
    if is_decimal.any() and not texts.str.fullmatch(r"\d{4}[.,]10").any():
        raise unreadable(
            cells, is_decimal[codes][cells.cat.codes], origin, "a date with one reading, but as a "
            "number 2009.1 may be January, October or a quarter. Write 2009-10 or 2009-Q1.",
        )  # fmt: skip


def _year_first(texts: pd.Series, codes: np.ndarray, cells: pd.Series, origin: str) -> pd.Series:
    """Rewrite 31-01-2009 and 01-31-2009, in the one order that all of the column's dates allow."""
    parts = texts.str.extract(_EITHER_ORDER).astype(float)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    differ = (parts[0].notna() & (parts[0] != parts[1])).to_numpy()
    if day_first == month_first and differ.any():
        raise unreadable(
            cells, differ[codes][cells.cat.codes], origin, "one order of day and month, but the "
            "column does not settle it. Give `date_format`, such as '%d/%m/%Y' or '%m/%d/%Y'.",
        )  # fmt: skip
    return texts.str.replace(_EITHER_ORDER, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)


def _with_clock(dates: Spans, parts: pd.DataFrame) -> Spans:
    hour, minute, second = (parts[column].astype(float) for column in (1, 2, 3))
    is_valid = (hour <= 24) & (minute < 60) & ~(second > 60)
    half = parts[4].astype(str).str.lower()
    hour = hour.mask(parts[4].notna(), hour % 12 + 12 * (half == "pm"))
    zone = parts[5].fillna("+00").astype(str).str.replace(":", "").str.ljust(5, "0").astype(int)
    zone_minutes = np.sign(zone) * (zone.abs() // 100 * 60 + zone.abs() % 100)
    seconds = (3600 * hour + 60 * (minute - zone_minutes) + second.fillna(0)).where(is_valid, 0)
    has_clock = hour.notna().to_numpy()
    starts = dates.starts + seconds.to_numpy(np.int64) * ONE_SECOND
    starts[has_clock & ~is_valid.to_numpy()] = np.datetime64("NaT", "s")
    return _instants_unless_midnight(Spans(starts, dates.ends), has_clock)


def _instants_unless_midnight(spans: Spans, has_clock: np.ndarray) -> Spans:
    """A column whose every time is 00:00 holds dates that some program padded."""
    starts = spans.starts[has_clock & ~np.isnat(spans.starts)]
    if np.all(starts == starts.astype("datetime64[D]")):
        return spans
    return Spans(spans.starts, np.where(has_clock, spans.starts, spans.ends))


def _by_day_number(texts: pd.Series) -> Spans:
    """Days since the end of 1899, as spreadsheets count them; a fraction is the time of day."""
    days = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    seconds = (days.where(days.between(61, 132_000)) * DAY).round().to_numpy(np.float64)
    starts = np.datetime64("1899-12-30", "s") + seconds.astype("timedelta64[s]")
    spans = Spans(starts, shift_time(starts, "day", 1))
    return _instants_unless_midnight(spans, np.ones(len(starts), bool))


def _by_format(texts: pd.Series, date_format: str) -> Spans:
    if not re.search("%[Yy]", date_format):
        raise InputError(
            f"`date_format` is '{date_format}'; expected a year in it, as in '%d/%m/%Y'."
        )
    try:
        times = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"Cannot use the `date_format` '{date_format}' ({error}).") from None
    times = times.dt.tz_localize(None)
    if "%y" in date_format:
        # strptime reads 55 as 2055; no catch is made in the future.
        times = times.mask(times > pd.Timestamp.now(), times - pd.DateOffset(years=100))
    starts = times.to_numpy().astype(SECONDS)
    step = (
        "day"
        if re.search("%[dj]", date_format)
        else "month"
        if re.search("%[mbB]", date_format)
        else "year"
    )
    has_clock = np.full(len(starts), bool(re.search("%[HI]", date_format)))
    return _instants_unless_midnight(Spans(starts, shift_time(starts, step, 1)), has_clock)

"""A climate index, or any other series without a place, from a text table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.errors import InputError
from geofish.core.steps import MONTH_NUMBERS, SELECTION, Spans, shift_time, step_of_length
from geofish.tables.cells import (
    LINES_ABOVE_HEADER,
    SEPARATORS,
    Table,
    plain_name,
    read_text,
    table_in_text,
)
from geofish.tables.dates import dates_from_parts, read_dates
from geofish.tables.numbers import is_missing, read_numbers

# A running mean of three months is labelled by its middle one.
_SEASONS = {("djfmamjjasondj")[month : month + 3]: month + 1 for month in range(12)}
_MONTHS = MONTH_NUMBERS | _SEASONS | {"sept": 9}
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ROLES = {
    "time": ("time", "date", "datetime", "yearmonth"),
    "year": ("year", "yr", "yyyy", "yy"),
    "quarter": ("quarter", "qtr"),
    "month": ("month", "mon", "mm", "mo", "seas", "season"),
    "day": ("day", "dd"),
}
_NINES = r"9+(\.9+|\.0)?"
_EXPECTED = (
    "a date, or a year and a month, beside the values; or a year and a column for each month."
)


def open_index_table(path: Path) -> xr.Dataset:
    """Each column of numbers as a series. A table with a column for each month is one series."""
    as_saved = read_text(path)
    separated = _with_separators(as_saved)
    text, declared = _with_header(separated)
    table = table_in_text(text, str(path), _is_header, _EXPECTED)
    cells, roles = table.cells, _roles(list(table.cells))
    for line in (
        cells.index[:-1][cells.iloc[:-1, -1] == ""][:1] if separated is not as_saved else ()
    ):
        raise InputError(
            f"Line {line} of {path} has fewer values than columns, and spaces do not show which is "
            "missing. Write a missing value as NA, or save the table as CSV."
        )
    if months := _month_columns(list(cells)):
        by_month = [
            pd.DataFrame({"year": cells[roles["year"]], "month": str(number), "value": cells[name]})
            for name, number in months.items()
        ]
        cells = pd.concat([part.astype(str) for part in by_month]).astype("category")
        roles = {"year": "year", "month": "month"}
    spans = _spans(cells, roles, table.origin)
    series = _series(cells.drop(columns=list(roles.values())), table, declared)
    has_value = ~np.isnat(spans.starts) & np.isfinite([*series.values()]).any(axis=0)
    if not np.any(has_value):
        raise InputError(f"{path} has no row with a date and a number. Expected {_EXPECTED}")

    starts, ends = (times[has_value] for times in spans)
    step = step_of_length(float(np.median((ends - starts).astype(np.int64))))
    # A full date may stand for its month, which the spacing tells.
    is_whole = step not in ("day", None) and np.array_equal(shift_time(starts, str(step), 1), ends)
    time = ("time", starts, {"step": step, SELECTION: "true"} if is_whole else {})
    variables = {name: ("time", values[has_value]) for name, values in series.items()}
    return xr.Dataset(variables, {"time": time}, {"unnamed": len(variables) == 1})


def _with_separators(text: str) -> str:
    """Columns lined up with spaces become tab-separated; a full column may touch the next."""
    rows = [line for line in text.splitlines()[:200] if re.match(r"\W*([A-Z]{3}\s+)?\d", line)]
    if sum(any(separator in row for separator in SEPARATORS) for row in rows) > len(rows) / 2:
        return text
    lines = (re.sub(r"(\.\d+)(?=-\d+\.)", r"\1 ", line).split() for line in text.splitlines())
    return "\n".join("\t".join(words) for words in lines)


def _with_header(text: str) -> tuple[str, float | None]:
    """NOAA PSL's layout has two years, a row for each year, the missing value, and then notes."""
    lines = text.strip().splitlines()
    if unlabelled := [
        line
        for line in lines[:LINES_ABOVE_HEADER]
        if line.lower().split("\t") == list(_MONTH_NAMES)
    ]:
        return text.replace(unlabelled[0], f"year\t{unlabelled[0]}", 1), None
    years = re.fullmatch(r"(\d{4})\t(\d{4})", lines[0]) if lines else None
    if not years:
        return text, None
    count = max(int(years[2]) - int(years[1]) + 1, 0)
    missing = re.match(r"-?[\d.]*\d", "".join(lines[count + 1 : count + 2]))
    header = "\t".join(["year", *_SEASONS])
    return "\n".join([header, *lines[1 : count + 1]]), float(missing[0]) if missing else None


def _roles(names: list[str]) -> dict[str, str]:
    return {role: name for name in names for role in _ROLES if plain_name(name) in _ROLES[role]}


def _month_columns(names: list[str]) -> dict[str, int]:
    numbered = {str(number): number for number in range(1, 13)}
    months = {name: (_MONTHS | numbered).get(plain_name(name).lstrip("0"), 0) for name in names}
    months = {name: number for name, number in months.items() if number}
    return months if len(months) == 12 and "year" in _roles(names) else {}


def _is_header(names: list[str]) -> bool:
    return len(names) > 1 and bool({"time", "year"} & set(_roles(names)))


def _spans(cells: pd.DataFrame, roles: dict[str, str], origin: str) -> Spans:
    if "time" in roles:
        dates = cells[roles["time"]]
        try:
            return read_dates(dates, origin, _format_of_months(dates.astype(str)))
        except InputError as error:
            found = str(error).partition(" Give ")[0]
            raise InputError(f"{found} Write the dates as 2009-01-31.") from None
    parts = {role: cells[name] for role, name in roles.items()}
    if "month" in parts:
        months = parts["month"].astype(str)
        if plain_name(roles["month"]).startswith("seas") and months.str.isdigit().any():
            raise InputError(
                f"The column '{roles['month']}' of {origin} holds numbers; expected seasons such "
                "as DJF. If they are months or calendar quarters, call it month or quarter."
            )
        parts["month"] = months.map(lambda text: str(_SEASONS.get(text.lower(), text))).astype(
            "category"
        )
    return dates_from_parts(parts, origin)


def _format_of_months(dates: pd.Series) -> str | None:
    """Years of dates that are all on the first show which number is the day."""
    parts = dates.str.extract(r"^(\d\d?)([/.-])(\d\d?)\2(\d{4})$")
    if parts.notna().all(axis=None) and parts[3].nunique() > 1:
        for column, order in ((0, "dmY"), (2, "mdY")):
            if (parts[column].astype(int) == 1).all():
                return parts[1].iloc[0].join(f"%{part}" for part in order)
    return "%Y%m" if dates.str.fullmatch(r"[12]\d{3}(0[1-9]|1[0-2])").all() else None


def _series(cells: pd.DataFrame, table: Table, declared: float | None) -> dict[str, np.ndarray]:
    """The columns that are mostly numbers; any other is a label."""
    numeric = {
        str(name): column
        for name, column in cells.items()
        if column[~is_missing(column)].astype(str).str.fullmatch(r"[-+−]?[\d.,]+([eE].*)?").mean()
        > 0.5
    }
    series = read_numbers(numeric, table.origin, table.separator, None)
    for values in series.values():
        is_nines = pd.Series(np.abs(values)).astype(str).str.fullmatch(_NINES).to_numpy()
        others = values[~is_nines & np.isfinite(values)]
        low, high = (others.min(), others.max()) if others.size else (0, 0)
        # 99.9 is a price, unless it is far above the others, or above them again and again.
        is_high = values > high * (1 if np.sum(is_nines & (values > high)) > 1 else 2.5)
        values[
            (is_nines & ((values < min(low, 0)) | (is_high & (values > 0)))) | (values == declared)
        ] = np.nan
    return series

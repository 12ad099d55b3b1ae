"""The Philippine Statistics Authority's wide tables of production, from OpenSTAT.

Leading dots give a label's level, so totals stand among their parts, in the rows and in the
columns. Each tonne is kept once.
"""

import re

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing, require_choice
from geofish.core.steps import SECONDS, shift_time
from geofish.records.ledger import add_note, drop_rows
from geofish.records.options import TableOptions
from geofish.records.selecting import rows_where
from geofish.tables.cells import Table, plain_name
from geofish.tables.numbers import read_numbers

LEVELS = ("country", "region", "province")
_PERIOD = re.compile(r"(\d{4})(?:(quarter|q|semester)([1-4])|annual)?")
_MONTHS_IN = {"quarter": 3, "q": 3, "semester": 6, None: 12}
_MISSPELT = {"Nothern": "Northern"}
# The parts may miss their total by this share, through rounding.
_TOLERANCE = 0.005


def is_header(names: set[str]) -> bool:
    return "geolocation" in names and any(map(_PERIOD.fullmatch, names))


def read(table: Table, options: TableOptions) -> pd.DataFrame:
    """A record for each place, kind and period: the finest kinds and periods, at one `level`."""
    if re.search(r"(?i)\b(value|price)", table.title) and options.unit is None:
        raise InputError(
            f"{table.origin} is titled {table.title.strip()[:100]!r}; expected volumes in tonnes. "
            "If you mean to read it, give its `unit`."
        )
    periods = [name for name in table.cells if _PERIOD.fullmatch(plain_name(name))]
    written = table.cells.drop(columns=periods).rename(columns=plain_name).astype(str)
    has_values = (table.cells[periods] != "").any(axis=1)
    written = written[has_values]
    # A web export may write a label only where it changes.
    written = written.mask(written == "").ffill().fillna("")
    labels, depths = (written.apply(function) for function in (_without_marks, _depth))
    places = _places(labels.pop("geolocation"), depths.pop("geolocation"))
    rows = pd.concat([places.drop(columns="level"), labels], axis=1)
    where = {**(options.where or {}), **({"species": options.species} if options.species else {})}
    is_wanted = rows_where(rows, where, table.origin)
    level = options.level or _usual_level(places["level"][is_wanted], where)
    require_choice("level", level, [name for name in LEVELS if name in set(places["level"])])
    # A region without provinces stands for its own.
    is_childless = (places["level"] == "region") & ~rows["region"].isin(
        rows["region"][places["level"] == "province"]
    )
    is_at_level = (places["level"] == level) | (is_childless & (level == "province"))
    rows["province"] = rows["province"].mask(is_childless, rows["region"])
    is_finest = np.ones(len(rows), bool)
    for kind in labels:
        is_finest &= ~_has_parts(labels[kind], depths[kind], is_wanted)

    records = _long(rows, table._replace(cells=table.cells.loc[has_values, periods]), options)
    totals = records[
        records["row"].isin(rows.index[is_wanted & is_finest & (places["level"] == "country")])
    ]
    records.attrs = {"units": {"catch": options.unit or "tonnes"}, "rows_read": len(records)}
    for is_kept, reason in (
        (is_wanted, "that were not asked for"),
        (is_at_level, f"of places that are not a {level}"),
        (is_finest, "of totals, whose parts are kept"),
    ):
        records = drop_rows(records, ~records["row"].isin(rows.index[is_kept]), reason)
    records = drop_rows(records, records["catch"].isna(), "without a value, which is not a zero")
    length = records["time_end"] - records["time"]
    shortest = length.groupby([records["row"], records["time"].dt.year]).transform("min")
    records = drop_rows(records, length > 1.5 * shortest, "of years, whose quarters are kept")
    if level != "country":
        _note_changes(records, totals, rows[places["level"] == "province"])
    return records.drop(columns=["row", *(LEVELS[LEVELS.index(level) + 1 :])])


def _without_marks(labels: pd.Series) -> pd.Series:
    labels = labels.str.replace(r"^[.…\s]+|\s+(\w{1,2}/|\*+)$", "", regex=True)
    return labels.replace(_MISSPELT, regex=True)


def _depth(labels: pd.Series) -> pd.Series:
    return labels.str.replace("…", "...").str.extract(r"^(\.*)")[0].str.len()


def _places(labels: pd.Series, depths: pd.Series) -> pd.DataFrame:
    is_country = labels.str.casefold() == "philippines"
    # The dots may have been cleaned away, but a region's name still says what it is.
    is_region = (depths == 2) | ((depths == 0) & labels.str.contains("(?i)region|caraga|mimaropa"))
    is_province = ~is_country & ~is_region
    region = labels.where(is_region).ffill().fillna("").mask(is_country, "")
    level = np.select([is_country, is_region], LEVELS[:2], LEVELS[2])
    return pd.DataFrame(
        {"region": region, "province": labels.where(is_province, ""), "level": level}
    )


def _usual_level(levels: pd.Series, where: dict) -> str:
    if "province" in map(plain_name, where):
        return "province"
    return next(level for level in ("region", "province", "country") if level in set(levels))


def _has_parts(labels: pd.Series, depths: pd.Series, is_wanted: np.ndarray) -> np.ndarray:
    """Whether each row's label has a deeper one right after it, among those that are wanted."""
    keys = pd.Series(list(zip(labels, depths, strict=True)), labels.index)
    ancestors: list[tuple[str, int]] = []
    totals: set[tuple[str, int]] = set()
    wanted = set(keys[is_wanted])
    for key in keys.unique():
        ancestors = [other for other in ancestors if other[1] < key[1]]
        totals.update(ancestors if key in wanted else ())
        ancestors.append(key)
    return keys.isin(totals).to_numpy()


def _long(rows: pd.DataFrame, table: Table, options: TableOptions) -> pd.DataFrame:
    columns = {name: table.cells[name] for name in table.cells}
    numbers = read_numbers(columns, table.origin, table.separator, options.decimal)
    parts = [found for name in columns if (found := _PERIOD.fullmatch(plain_name(name)))]
    years = np.array([part[1] for part in parts], SECONDS)
    length = np.array([_MONTHS_IN[part[2]] for part in parts])
    first = length * np.array([int(part[3] or 1) - 1 for part in parts])
    starts, ends = (
        np.tile(shift_time(years, "month", n), len(rows)) for n in (first, first + length)
    )
    records = rows.loc[rows.index.repeat(len(parts))].rename_axis("row").reset_index()
    records.insert(0, "time_end", ends)
    records.insert(0, "time", starts)
    return records.assign(catch=np.column_stack(list(numbers.values())).ravel())


def _note_changes(records: pd.DataFrame, totals: pd.DataFrame, provinces: pd.DataFrame) -> None:
    regions = provinces.groupby("province")["region"].nunique()
    if moved := list(regions.index[regions > 1]):
        add_note(
            records,
            f"{listing(moved)} is listed in more than one region, so those regions' series jump "
            "where it moves. For fixed borders, add up the provinces (`level: province`).",
        )
    own, whole = (each.groupby(["time", "time_end"])["catch"].sum() for each in (records, totals))
    if (is_off := (own / whole[whole > 0] - 1).abs() > _TOLERANCE).any():
        add_note(
            records,
            f"In {is_off.sum():,} period(s), the records do not add up to the table's own total "
            "for the country.",
        )

"""Which column of a user's table plays which role."""

import re
from collections.abc import Mapping
from itertools import product

import pandas as pd

from geofish.core.errors import InputError, listing, require_choice
from geofish.records.options import TableOptions
from geofish.records.selecting import comparable, named_column
from geofish.records.units import UNIT_SUFFIX
from geofish.tables.cells import Table, plain_name, words_of
from geofish.tables.numbers import MISSING, texts_of

ARC_PARTS = ("lat_minutes", "lat_seconds", "lon_minutes", "lon_seconds")
_DEGREES = ("", "dd", "deg", "degs", "degree", "degrees", "decimal", "n", "s", "e", "w")
_ARC_WORDS = {"minutes": "(minutes?|mins?|mm)", "seconds": "(seconds?|secs?|ss)"}
_COMPASS = ("n", "s", "e", "w", "north", "south", "east", "west")


def _of_a_set(*names: str, suffixes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map("".join, product(("", "set"), names, suffixes)))


# Names are compared as `plain_name` writes them.
USUAL_NAMES = {
    "lat": _of_a_set("lat", "latitude", "decimallatitude", "declat", suffixes=_DEGREES),
    "lon": _of_a_set(
        "lon", "long", "lng", "longitude", "decimallongitude", "declon", suffixes=_DEGREES
    ),
    **dict.fromkeys(ARC_PARTS, ()),
    "time": ("date", "time", "datetime", "timestamp", "eventdate"),
    "time_end": ("timeend",),
    "year": ("year", "yy", "yr"),
    "quarter": ("quarter", "qtr"),
    "month": ("month", "mm"),
    "day": ("day", "dd"),
    "cell_size": ("cellsize",),
    "species": ("species", "speciescode", "speciesname", "scientificname", "sciname"),
    "catch": ("catch",),
    "effort": (
        "effort",
        "hooks",
        "nhooks",
        "nohooks",
        "noofhooks",
        "numhooks",
        "numberofhooks",
        "hooksset",
    ),
    "effort_unit": ("effortunit", "effortunits", "efforttype"),
    "cpue": ("cpue",),
    "presence": ("presence", "present"),
}
EXPECTED_HEADER = (
    "a table of WCPFC, IATTC, IOTC, ICCAT or OpenSTAT, or one with columns for latitude and "
    "longitude. If those are not called lat and lon, name them with `columns`, such as "
    "{lat: Y, lon: X}."
)
EXPECTED_LANDINGS = (
    "a table of OpenSTAT, or one with a date or a year, and a catch. If those have other names, "
    "give them with `columns`, such as {time: period, catch: tonnes}."
)
_LANDINGS = "catch|landings?|production|volume"
_CLOCK = r"(?i)\d\d?[:.h]?\d\d(:\d\d)?( ?[ap]m)?|\d\d?"
_DATE_PARTS = ("year", "quarter", "month", "day")
# Columns that date a table without another, if they hold their years: 2009-01, 2009-Q1.
_PERIODS = ("month", "quarter", "period", "yearmonth", "yearquarter", "yyyymm")


def is_logbook(names: list[str], columns: Mapping[str, str]) -> bool:
    plain = set(map(plain_name, names))
    wanted = (
        {plain_name(columns[r])} if r in columns else set(USUAL_NAMES[r]) for r in ("lat", "lon")
    )
    return all(names & plain for names in wanted)


def is_landings(names: list[str], columns: Mapping[str, str]) -> bool:
    dating = [columns[role] for role in ("time", "year") if role in columns]
    wanted = map(plain_name, dating) if dating else (*USUAL_NAMES["time"], *USUAL_NAMES["year"])
    plain = set(map(plain_name, names))
    # A title may say "Period" too.
    has_catch = "catch" in columns or any(re.match(_LANDINGS, name) for name in plain)
    is_dated = plain & set(wanted) or (has_catch and not dating and plain & set(_PERIODS))
    return len(set(filter(None, names))) > 1 and bool(is_dated)


def find_columns(table: Table, options: TableOptions) -> dict[str, str]:
    """The column that plays each role."""
    mapped = dict(options.columns or {})
    for role in mapped:
        require_choice("role in `columns`", role, USUAL_NAMES)
    names = {role: named_column(table.cells, name, table.origin) for role, name in mapped.items()}
    free = [name for name in table.cells if name not in names.values()]
    roles = (
        USUAL_NAMES
        if options.has_positions
        else ("time", "time_end", *_DATE_PARTS, "species", "catch")
    )
    for role in [role for role in roles if role not in names]:
        found = [name for name in free if plain_name(name) in USUAL_NAMES[role]]
        if role in ("lat", "lon"):
            found = [
                name for name in found if not re.search("|".join(_ARC_WORDS.values()), _stem(name))
            ]
        if role in ("catch", "effort") and not found:
            stem = role if options.has_positions else _LANDINGS
            found = [
                name for name in free if re.fullmatch(f"({stem})({UNIT_SUFFIX})?", plain_name(name))
            ]
        if role == "species":
            found.sort(key=lambda name: not _holds(table.cells[name], options.species))
        if role == "time":
            found = [name for name in found if not _is_clock(table, name)]
        if len(found) > 1 and role != "species":
            raise InputError(
                f"{table.origin} has the columns {listing(found)}, which could each be the {role}. "
                f"Name one with `columns`, such as {{{role}: {found[0]}}}."
            )
        if found:
            names[role] = found[0]
    if (
        options.species
        and "species" not in names
        and not {"catch", "cpue", "presence"} & set(mapped)
    ):
        names["catch"] = _column_of_species(table, options.species)
    return _with_one_dating(table, _arc_parts(table, names) | names, mapped)


def _holds(cells: pd.Series, value: str | None) -> bool:
    return comparable(value) in set(texts_of(cells).map(comparable))


def _stem(name: str) -> str:
    return "".join(word for word in words_of(name) if word not in _COMPASS)


def _arc_parts(table: Table, names: dict[str, str]) -> dict[str, str]:
    """The minutes and seconds that go with the degrees. Beside a lat_max, lat_min is a minimum."""
    stems = {name: _stem(name) for name in table.cells if name not in names.values()}
    found = {}
    for axis in [axis for axis in ("lat", "lon") if axis in names]:
        stem = re.sub(r"(degrees?|degs?|dd)$", "", _stem(names[axis]))
        for (part, words), name in product(_ARC_WORDS.items(), stems):
            if (
                re.fullmatch(re.escape(stem) + words, stems[name])
                and f"{stem}max" not in stems.values()
            ):
                found[f"{axis}_{part}"] = name
    return found


def _column_of_species(table: Table, species: str) -> str:
    if plain_name(species) not in map(plain_name, table.cells):
        raise InputError(
            f"`species` is '{species}', but {table.origin} has neither a column of species nor "
            f"one called so (found: {listing(table.cells)}). Name the column with `columns`, as "
            "`species` or as `catch`; or, if the table holds one species, leave `species` out."
        )
    return named_column(table.cells, species, table.origin)


def _is_clock(table: Table, name: str) -> bool:
    """A column called "time" may hold dates, or the hour beside a date."""
    texts = texts_of(table.cells[name].cat.remove_unused_categories())
    is_beside_date = {"date", "year", "yy", "yr"} & set(map(plain_name, table.cells))
    is_hour = texts.str.fullmatch(_CLOCK) | texts.str.lower().isin(MISSING)
    return bool(plain_name(name) == "time" and is_beside_date and is_hour.mean() >= 0.5)


def _holds_periods(table: Table, name: str) -> bool:
    if plain_name(name) not in _PERIODS:
        return False
    texts = texts_of(table.cells[name].cat.remove_unused_categories())
    # Two years, as in 2041-2060, are a label.
    return bool((texts.str.count(r"\d{4}") == 1).any())


def _with_one_dating(
    table: Table, names: dict[str, str], mapped: Mapping[str, str]
) -> dict[str, str]:
    """A date outranks year and month, unless those were asked for."""
    if "time" in names and ("time" in mapped or "year" not in mapped):
        return {role: name for role, name in names.items() if role not in _DATE_PARTS}
    has_days = {"year", "month", "day"} <= set(names)
    dates = [name for name in table.cells if re.search("(?i)(?<!up)(?<!vali)date", name)]
    if len(dates) == 1 and not set(_DATE_PARTS) & set(names):
        return {**names, "time": dates[0]}
    periods = [name for name in table.cells if _holds_periods(table, name)]
    others = {names[role] for role in _DATE_PARTS if role in names} - set(periods)
    if len(periods) == 1 and not dates and not others:
        return _with_one_dating(table, {**names, "time": periods[0]}, {"time": periods[0]})
    if dates and not has_days and not set(_DATE_PARTS) & set(mapped):
        raise InputError(
            f"{table.origin} has the column {listing(dates)}, which may date its records. Say what "
            f"does with `columns`, such as {{time: {dates[0]}}} or {{year: year}}."
        )
    unused = {
        "time",
        "time_end",
        *(() if has_days else ["day"]),
        *(["quarter"] if "month" in names else ()),
    }
    return {role: name for role, name in names.items() if role not in unused}

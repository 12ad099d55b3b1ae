"""A user's own table, with columns found by their usual names or named in `columns`."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing, require_choice, suggestion
from geofish.core.steps import CYCLES
from geofish.records.dates import dates_from_parts, read_dates, whole_numbers
from geofish.records.ledger import add_note, drop_rows
from geofish.records.numbers import is_missing, numbers_or_text, read_numbers, texts_of, unreadable
from geofish.records.options import TableOptions
from geofish.records.tables import Table, plain_name

# Names are compared as `plain_name` writes them.
USUAL_NAMES = {
    "lat": ("lat", "latitude", "decimallatitude"),
    "lon": ("lon", "long", "lng", "longitude", "decimallongitude"),
    "time": ("date", "time", "datetime", "timestamp", "eventdate"),
    "time_end": ("timeend",),
    "year": ("year", "yy", "yr"),
    "quarter": ("quarter", "qtr"),
    "month": ("month", "mm"),
    "day": ("day", "dd"),
    "cell_size": ("cellsize",),
    "species": ("species",),
    "catch": ("catch",),
    "effort": ("effort", "hooks"),
    "cpue": ("cpue",),
    "presence": ("presence", "present"),
}
EXPECTED_HEADER = (
    "a WCPFC longline table, or a CSV with columns for latitude and longitude. If those are not "
    "called lat and lon, name them with `columns`, such as {lat: Y, lon: X}."
)
_PRESENCE = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "present"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "absent"), 0.0),
}


def is_logbook(names: list[str], columns: Mapping[str, str]) -> bool:
    plain = set(map(plain_name, names))
    wanted = (
        {plain_name(columns[r])} if r in columns else set(USUAL_NAMES[r]) for r in ("lat", "lon")
    )
    return all(names & plain for names in wanted)


def read_logbook(table: Table, options: TableOptions) -> pd.DataFrame:
    names = _find_columns(table, options)
    cells = table.cells
    # A footnote has no position, and may have anything in the other columns.
    is_placeless = is_missing(cells[names["lat"]]) | is_missing(cells[names["lon"]])
    records = drop_rows(pd.DataFrame(index=cells.index), is_placeless, "without a position").copy()
    columns = {role: cells.loc[records.index, name] for role, name in names.items()}

    for name, times in _times(columns, table.origin, options.date_format).items():
        records[name] = times
    roles = [r for r in ("lon", "lat", "cell_size", "catch", "effort", "cpue") if r in columns]
    numbers = read_numbers(
        {r: columns[r] for r in roles}, table.origin, table.separator, options.decimal
    )
    numbers |= _centres(numbers, options, table.origin)
    for role in ("lon", "lat", "cell_size", *roles):
        records[role] = numbers[role]
    if "presence" in columns:
        records["presence"] = _presence(columns["presence"], table.origin)
    if {"cpue", "catch", "effort"} <= set(records):
        records = records.rename(columns={"cpue": "cpue_recorded"})
    for name in [name for name in cells if name not in names.values()]:
        kept_as = f"{name}_recorded" if name in USUAL_NAMES else name
        records[kept_as] = numbers_or_text(cells.loc[records.index, name])

    units = {role: _unit_in(names.get(role, "")) for role in ("catch", "effort", "cpue")}
    units["catch"] = options.unit or units["catch"]
    records.attrs |= {
        "units": {k: v for k, v in units.items() if v and k in records},
        "format": "table",
    }
    if options.species:
        records.attrs["species"] = options.species
    if "species" in columns:
        return _one_species(records, columns["species"], options.species, table.origin)
    return records


def _unit_in(header: str) -> str | None:
    """The "kg" of "Catch (kg)"; hooks, if the header counts nothing but single ones."""
    if re.fullmatch(
        r"(effort|n|no|num|number|total)?(of)?hooks?(set|n|no|number)?",
        re.sub(r"[\W_]", "", header.lower()),
    ):
        return "hooks"
    bracket = re.search(r"[(\[](.+?)[)\]]", header)
    return bracket[1].strip() if bracket else None


def _find_columns(table: Table, options: TableOptions) -> dict[str, str]:
    """The column that plays each role."""
    header, mapped = list(table.cells), dict(options.columns or {})
    for role in mapped:
        require_choice("role in `columns`", role, USUAL_NAMES)
    has_species = "species" in mapped or "species" in map(plain_name, header)
    if options.species and not has_species and "catch" not in mapped:
        has_own_column = plain_name(options.species) in map(plain_name, header)
        mapped |= {"catch": options.species} if has_own_column else {}
    names = {}
    for role, usual in USUAL_NAMES.items():
        if role in mapped:
            found = [name for name in header if name == mapped[role]]
            found = found or [
                name for name in header if plain_name(name) == plain_name(mapped[role])
            ]
            if not found:
                raise InputError(
                    f"{table.origin} has no column '{mapped[role]}'. "
                    f"{suggestion(mapped[role], header)}"
                )
        else:
            free = [name for name in header if name not in mapped.values()]
            found = [name for name in free if plain_name(name) in usual]
            if role == "time":
                # Beside a date, a column called "time" is the clock.
                found = [name for name in found if plain_name(name) != "time"] or found
        if len(found) > 1:
            raise InputError(
                f"{table.origin} has the columns {listing(found)}, which could each be the {role}. "
                f"Name one with `columns`, such as {{{role}: {found[0]}}}."
            )
        if found:
            names[role] = found[0]
    return _only_one_dating(names, mapped)


def _only_one_dating(names: dict[str, str], mapped: Mapping[str, str]) -> dict[str, str]:
    """A date column outranks year and month, unless those were asked for or it is only a clock."""
    parts = ("year", "quarter", "month", "day")
    by_parts = "year" in mapped or (
        plain_name(names.get("time", "time")) == "time" and "year" in names
    )
    if "time" in names and ("time" in mapped or "time_end" in names or not by_parts):
        unused = set(parts)
    else:
        unused = {"time", "time_end"} | ({"quarter"} if "month" in names else {"day"})
        unused |= set() if "year" in names else {"day"}
    return {role: name for role, name in names.items() if role not in unused}


def _times(
    columns: dict[str, pd.Series], origin: str, date_format: str | None
) -> dict[str, np.ndarray]:
    if "time" in columns:
        starts, ends = read_dates(columns["time"], origin, date_format)
        if "time_end" in columns:
            ends = read_dates(columns["time_end"], origin, date_format).starts
        return {"time": starts, "time_end": ends}
    parts = {role: columns[role] for role in ("year", *CYCLES, "day") if role in columns}
    if "year" in parts:
        return dict(zip(("time", "time_end"), dates_from_parts(parts, origin), strict=True))
    if not parts:
        raise InputError(
            f"{origin} has no column of dates; expected date, or year and month. Name it with "
            "`columns`, such as {time: set_date}."
        )
    return {cycle: whole_numbers(cells, cycle, origin) for cycle, cells in parts.items()}


def _centres(
    numbers: dict[str, np.ndarray], options: TableOptions, origin: str
) -> dict[str, np.ndarray]:
    lon, lat = numbers["lon"], numbers["lat"]
    stated = numbers.get("cell_size", 0) if options.cell_size is None else options.cell_size
    size = np.nan_to_num(np.broadcast_to(stated, lon.shape).astype(np.float64))
    gridded = size > 0
    if options.position == "southwest" and not gridded.any():
        raise InputError("`position: southwest` needs the `cell_size`, in degrees.")
    if options.position is None and gridded.any():
        in_cells = np.stack([lon, lat])[:, gridded] / size[gridded]
        if np.allclose(in_cells, np.round(in_cells), rtol=0, atol=1e-6):
            raise InputError(
                f"Every position in {origin} is a multiple of its cell size, as corners are. "
                "Say which they are with `position`: southwest or centre."
            )
    shift = size / 2 if options.position == "southwest" else 0
    return {"lon": lon + shift, "lat": lat + shift, "cell_size": size}


def _presence(cells: pd.Series, origin: str) -> np.ndarray:
    values = texts_of(cells).str.lower().map(_PRESENCE).to_numpy(np.float64)[cells.cat.codes]
    if np.any(is_bad := np.isnan(values) & ~is_missing(cells)):
        raise unreadable(cells, is_bad, origin, "1 or 0, true or false, yes or no.")
    return values


def _one_species(
    records: pd.DataFrame, cells: pd.Series, species: str | None, origin: str
) -> pd.DataFrame:
    """From a row for each species caught to a row for each set, zero catches included."""
    names = cells.astype(str).str.casefold()
    named = sorted(cells[~is_missing(cells)].astype(str).groupby(names).first())
    if species is None and len(named) <= 1:
        return records.assign(species=cells.astype(str))
    if species is None or not (names == species.casefold()).any():
        asked = f"has no species '{species}'" if species else "holds several species"
        raise InputError(f"{origin} {asked}; give one as `species`. {suggestion(species, named)}")
    is_wanted = names == species.casefold()
    keys = [key for key in ("time", *CYCLES, "lon", "lat", "effort") if key in records]
    sets = records.groupby(keys, dropna=False).ngroup()
    is_zero = ~sets.isin(sets[is_wanted]) & ~sets.duplicated()
    records = records.copy()
    records.loc[is_zero, [name for name in ("catch", "cpue", "presence") if name in records]] = 0.0
    if is_zero.any():
        add_note(
            records,
            f"{is_zero.sum():,} sets (one date, position and effort) list no {species}, "
            "and count as a catch of zero.",
        )
    return drop_rows(records, ~(is_wanted | is_zero), "of other species").assign(species=species)

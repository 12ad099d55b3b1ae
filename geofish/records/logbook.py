"""A user's own table, with columns found by their usual names or named in `columns`."""

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing
from geofish.core.steps import CYCLES
from geofish.records.columns import ARC_PARTS, EXPECTED_LANDINGS, USUAL_NAMES, find_columns
from geofish.records.cpue import in_one_effort_unit
from geofish.records.ledger import add_note, drop_rows
from geofish.records.options import TableOptions
from geofish.records.positions import positions
from geofish.records.selecting import rows_where
from geofish.records.species import one_species, with_sets_continued
from geofish.records.units import stated_unit, usual_spelling
from geofish.tables.cells import HeaderError, Table, plain_name
from geofish.tables.dates import dates_from_parts, read_dates, whole_numbers
from geofish.tables.numbers import (
    is_missing,
    numbers_or_text,
    read_numbers,
    require_readable,
    texts_of,
)

_PRESENCE = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "present"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n", "absent"), 0.0),
}


_NUMBERS = ("lon", "lat", "cell_size", "catch", "effort", "cpue", *ARC_PARTS)


def read_logbook(table: Table, options: TableOptions) -> pd.DataFrame:
    names = find_columns(table, options)
    continued = 0
    if "species" in names and options.has_positions:
        cells, continued = with_sets_continued(table.cells, names)
        table = table._replace(cells=cells)
    if not options.has_positions and not ("catch" in names and {"time", "year"} & set(names)):
        raise HeaderError(
            f"{table.origin} has the columns {listing(table.cells)}; expected {EXPECTED_LANDINGS}"
        )
    # A footnote has no position, and may have anything in the other columns.
    is_placeless = np.zeros(len(table.cells), bool)
    for axis in ("lat", "lon") * options.has_positions:
        is_placeless |= is_missing(table.cells[names[axis]])
    records = drop_rows(pd.DataFrame(index=table.cells.index), is_placeless, "without a position")
    if len(records) == 0:
        raise InputError(f"No row of {table.origin} has a position.")
    records, cells = records.copy(), table.cells[~is_placeless]
    columns = {role: cells[name] for role, name in names.items()}

    for name, times in _times(columns, table.origin, options.date_format).items():
        records[name] = times
    wanted = {role: columns[role] for role in _NUMBERS if role in columns}
    if options.crs is not None:
        wanted |= {f"projected_{role}": wanted.pop(role) for role in ("lon", "lat")}
    numbers = read_numbers(wanted, table.origin, table.separator, options.decimal)
    numbers = {role.removeprefix("projected_"): values for role, values in numbers.items()}
    if options.has_positions:
        numbers |= positions(numbers, cells, names, options, table.origin)
    for role in [role for role in _NUMBERS if role in numbers and role not in ARC_PARTS]:
        records[role] = numbers[role]
    if "presence" in columns:
        records["presence"] = _presence(columns["presence"], table.origin)
    records.attrs["units"] = _in_stated_units(records, columns, options, table.origin)
    if continued:
        add_note(records, f"{continued:,} rows take what they leave blank from the set above them.")
    if {"cpue", "catch", "effort"} <= set(records):
        records = records.rename(columns={"cpue": "cpue_recorded"})
    for name in [name for name in cells if name not in names.values()]:
        kept_as = f"{name}_recorded" if name in USUAL_NAMES else name
        records[kept_as], texts = numbers_or_text(cells[name]), cells[name].astype(str)
        # As numbers, the areas 4.1 and 4.10 would be one.
        if (
            not options.has_positions
            and records[kept_as].nunique() < texts[~is_missing(cells[name])].nunique()
        ):
            records[kept_as] = texts.mask(is_missing(cells[name]))

    if options.species:
        records.attrs["species"] = options.species
    if "time" in names and plain_name(names["time"]) not in USUAL_NAMES["time"]:
        add_note(records, f"The records are dated by the column '{names['time']}'.")
    if "species" in columns and options.has_positions:
        records = one_species(records, columns["species"], options, table.origin)
    elif "species" in columns:
        # A species without a row was not reported, which is not a zero.
        records["species"] = numbers_or_text(columns["species"])
        asked = {"species": options.species} if options.species else {}
        records = drop_rows(records, ~rows_where(records, asked, table.origin), "of other species")
    if "effort_unit" in records:
        records = in_one_effort_unit(records, options.effort and usual_spelling(options.effort))
    return records


def _in_stated_units(
    records: pd.DataFrame, columns: dict[str, pd.Series], options: TableOptions, origin: str
) -> dict[str, str]:
    units = {}
    for role, asked in (("catch", options.unit), ("effort", options.effort), ("cpue", None)):
        if role in columns:
            units[role], factor = stated_unit(str(columns[role].name), asked, origin)
            records[role] *= factor
    if "effort_unit" in columns and "effort" in columns:
        labels = columns["effort_unit"].astype(str).str.lower().map(usual_spelling)
        records["effort_unit"] = labels.mask(is_missing(columns["effort_unit"]), "")
    return {role: unit for role, unit in units.items() if unit}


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
    # A table of places alone, such as a grid to predict on, needs no date.
    if not parts and {"catch", "effort", "cpue", "presence", "species"} & set(columns):
        raise InputError(
            f"{origin} has no column of dates; expected date, or year and month. Name it with "
            "`columns`, such as {time: set_date}."
        )
    return {cycle: whole_numbers(cells, cycle, origin) for cycle, cells in parts.items()}


def _presence(cells: pd.Series, origin: str) -> np.ndarray:
    texts = texts_of(cells).str.lower().str.replace(r"[.,]0+$", "", regex=True)
    values = texts.map(_PRESENCE).to_numpy(np.float64)[cells.cat.codes]
    require_readable(~np.isnan(values), cells, origin, "1 or 0, true or false, yes or no.")
    return values

"""A user's own table, with columns found by their usual names or named in `columns`."""

import re

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, suggestion
from geofish.core.steps import CYCLES
from geofish.records.columns import USUAL_NAMES, find_columns, unit_in
from geofish.records.ledger import drop_rows
from geofish.records.options import TableOptions
from geofish.tables.cells import Table, plain_name
from geofish.tables.dates import dates_from_parts, read_dates, whole_numbers
from geofish.tables.numbers import (
    HEMISPHERES,
    is_missing,
    numbers_or_text,
    read_numbers,
    texts_of,
    unreadable,
)

_PRESENCE = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "present"), 1.0),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "absent"), 0.0),
}


def read_logbook(table: Table, options: TableOptions) -> pd.DataFrame:
    names = find_columns(table, options)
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
    for role in ("lat", "lon"):
        numbers[role] = _signed(
            numbers[role], role, cells.loc[records.index], names[role], table.origin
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

    units = {role: unit_in(names.get(role, "")) for role in ("catch", "effort", "cpue")}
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


def _signed(
    degrees: np.ndarray, role: str, cells: pd.DataFrame, name: str, origin: str
) -> np.ndarray:
    """Apply a hemisphere that the header gives, or that has a column of its own."""
    positive, negative = HEMISPHERES[role]
    word = "south" if role == "lat" else "west"
    is_negative = np.full(
        len(degrees), bool(re.search(rf"(?i)[(\[_ °º]({negative}|{word})[)\]]?$", name))
    )
    pattern = rf"(?i)({role}\w*)?({positive}{negative}|hemi?(sphere)?)|{role}\w*dir(ection)?"
    for marks in [cells[other] for other in cells if re.fullmatch(pattern, plain_name(other))]:
        letters = marks.str.upper()
        is_mark = letters.isin([positive, negative]).to_numpy()
        if is_mark.all():
            is_negative = (letters == negative).to_numpy()
        elif is_mark.any():
            raise unreadable(marks, ~is_mark, origin, f"{positive} or {negative}.")
    if np.any(degrees[is_negative] < 0) and np.any(degrees[is_negative] > 0):
        raise InputError(
            f"The column '{name}' of {origin} is marked as {word}, but has both signs. "
            "Give the hemisphere by the sign alone, or by the mark alone."
        )
    return np.where(is_negative, -np.abs(degrees), degrees)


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
    """One species' rows, provided that they include the sets that caught none of it."""
    names = cells.astype(str).str.casefold()
    named = sorted(cells[~is_missing(cells)].astype(str).groupby(names).first())
    if species is None and len(named) <= 1:
        return records.assign(species=cells.astype(str))
    if species is None or not (names == species.casefold()).any():
        asked = f"has no species '{species}'" if species else "holds several species"
        raise InputError(f"{origin} {asked}; give one as `species`. {suggestion(species, named)}")
    is_wanted = names == species.casefold()
    keys = [key for key in ("time", *CYCLES, "lon", "lat") if key in records]
    sets = records.groupby(keys, dropna=False).ngroup()
    if lacking := sets[~sets.isin(sets[is_wanted])].nunique():
        raise InputError(
            f"{origin} has no row for {species} at {lacking:,} of its {sets.nunique():,} dates and "
            "positions. Leaving out sets that caught none would inflate the catch rate. Give each "
            "set one row with a column for each species, zeros included."
        )
    return drop_rows(records, ~is_wanted, "of other species").assign(species=species)

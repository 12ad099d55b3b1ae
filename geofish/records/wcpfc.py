"""The public longline tables of the Western and Central Pacific Fisheries Commission."""

import re

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, require_choice, suggestion
from geofish.records.ledger import drop_rows
from geofish.records.options import TableOptions
from geofish.tables.cells import Table, plain_name
from geofish.tables.dates import dates_from_parts
from geofish.tables.numbers import numbers_or_text, read_numbers

CITATION = (
    "Western and Central Pacific Fisheries Commission and the Pacific Community (SPC): "
    "public domain aggregated longline catch and effort data."
)
_SUFFIX_OF_UNIT = {"fish": "n", "tonnes": "c"}
_TIME_COLUMNS = {"yy": "year", "mm": "month", "qtr": "quarter", "qq": "quarter"}


def is_wcpfc(names: list[str]) -> bool:
    plain = set(map(plain_name, names))
    return "yy" in plain and any({f"lat{size}", f"lon{size}"} <= plain for size in ("5", "short"))


def read_wcpfc(table: Table, options: TableOptions) -> pd.DataFrame:
    """One species' records. The table gives south-west corners, and hundreds of hooks."""
    cells = table.cells.rename(columns=plain_name)
    if "hhooks" not in cells:
        raise InputError(
            f"{table.origin} is a WCPFC table without HHOOKS; expected a longline table. For "
            "another gear, name its columns with `columns`, and give `cell_size` and "
            "`position: southwest`."
        )
    unit = options.unit or "fish"
    require_choice("catch unit", unit, _SUFFIX_OF_UNIT)
    species = _species(table, options.species, unit)
    size = "5" if "lat5" in cells else "short"
    wanted = {"lat": f"lat{size}", "lon": f"lon{size}", "effort": "hhooks"}
    wanted["catch"] = species + _SUFFIX_OF_UNIT[unit]
    other_unit = species + ("c" if unit == "fish" else "n")
    wanted |= {"other_unit": other_unit} if other_unit in cells else {}
    numbers = read_numbers(
        {r: cells[n] for r, n in wanted.items()}, table.origin, table.separator, options.decimal
    )
    spans = dates_from_parts(
        {r: cells[n] for n, r in _TIME_COLUMNS.items() if n in cells}, table.origin
    )
    corners = np.append(numbers["lat"], numbers["lon"])
    cell_size = 5.0 if size == "5" or not np.any(corners % 5 > 0) else 1.0

    records = pd.DataFrame(
        {
            "time": spans.starts,
            "time_end": spans.ends,
            "lon": numbers["lon"] + cell_size / 2,
            "lat": numbers["lat"] + cell_size / 2,
            "cell_size": cell_size,
            "catch": numbers["catch"],
            "effort": np.round(100 * numbers["effort"], 6),
        },
        cells.index,
    )
    for name, original in zip(cells, table.cells, strict=True):
        if name not in (*wanted.values(), *_TIME_COLUMNS) and not re.fullmatch(
            r"(?i)\w+_[cn]", original
        ):
            records[original.lower()] = numbers_or_text(cells[name])
    records.attrs = {"units": {"catch": unit, "effort": "hooks"}, "format": "WCPFC longline"}
    records.attrs |= {"species": species.upper(), "citation": CITATION}

    is_unreported = (records["catch"] == 0) & (numbers.get("other_unit", 0) > 0)
    records = drop_rows(records, is_unreported, f"with a catch that is not reported in {unit}")
    withheld = "withheld by WCPFC (fewer than three vessels), so not a zero catch"
    return drop_rows(records, records["effort"] == 0, withheld)


def _species(table: Table, species: str | None, unit: str) -> str:
    matches = (
        re.fullmatch(rf"([a-z]{{3}}){_SUFFIX_OF_UNIT[unit]}", plain_name(n)) for n in table.cells
    )
    codes = [match[1].upper() for match in matches if match]
    if species is None or species.strip().upper() not in codes:
        asked = f"has no species '{species}'" if species else "holds several species"
        raise InputError(
            f"{table.origin} {asked}; give one's code as `species`. {suggestion(species, codes)}"
        )
    return species.strip().lower()

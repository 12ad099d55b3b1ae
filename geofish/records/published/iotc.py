"""The catch and effort tables of the Indian Ocean Tuna Commission."""

import numpy as np
import pandas as pd

from geofish.core.steps import Spans
from geofish.records.ledger import drop_rows
from geofish.records.options import TableOptions
from geofish.records.published.strata import Strata, centres_by_quadrant, effort_units
from geofish.tables.cells import Table
from geofish.tables.dates import dates_from_parts

# The first digit of a grid code. Other areas are irregular, or not square.
_DEGREES = {"5": 1.0, "6": 5.0}


def is_header(names: set[str]) -> bool:
    return {"fleet", "year", "monthstart", "monthend", "grid", "effortunits"} <= names


def read(table: Table, options: TableOptions) -> pd.DataFrame:
    """A species has a column for each unit; or, for surface gears, one for each kind of school."""
    strata = Strata(table, options, is_blank_zero=True)
    efforts = effort_units(strata.labels("effortunits"))
    unit = strata.unit(efforts == "hooks")
    suffixes = {"no": "fish", "mt": "tonnes", "fs": unit, "ls": unit, "uncl": unit}
    columns = strata.catch_columns(rf"([a-z]{{3,4}})({'|'.join(suffixes)})", suffixes)
    values = strata.amounts(columns, unit, effort="effort")
    code = strata.cells["grid"].astype(str).str.replace(r"\.0+$|[^\w.]|\.(?=\d{3})", "", regex=True)
    parts = code.str.extract(r"^(\d)(\d)(\d\d)(\d{3})$")
    size = parts[0].map(_DEGREES).to_numpy(np.float64)
    quadrant, lat, lon = parts[[1, 2, 3]].astype(float).to_numpy().T
    first, last = (
        dates_from_parts(
            {"year": strata.column("year"), "month": strata.column(name)}, table.origin
        )
        for name in ("monthstart", "monthend")
    )
    strata.used.add("effortunits")

    records = strata.records(
        Spans(first.starts, last.ends),
        {**values, **centres_by_quadrant(quadrant, lon, lat, size), "effort_unit": efforts},
        "fleet",
        strata.column("gear").astype(str),
    )
    if "catchunits" in strata.cells:
        is_other = strata.labels("catchunits") != ("no" if unit == "fish" else "mt")
        records = drop_rows(records, is_other, f"with a catch that is not reported in {unit}")
    is_unplaced = records["cell_size"].isna()
    records = drop_rows(records, is_unplaced, "on an area that is not a square of 1° or 5°")
    return strata.finished(records, columns, unit, None)

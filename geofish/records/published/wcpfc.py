"""The public tables of the Western and Central Pacific Fisheries Commission, for every gear."""

import numpy as np
import pandas as pd

from geofish.records.ledger import drop_rows
from geofish.records.options import TableOptions
from geofish.records.published.strata import Strata, chosen_effort
from geofish.tables.cells import Table
from geofish.tables.dates import dates_from_parts

_TIME_COLUMNS = {"yy": "year", "mm": "month", "qtr": "quarter", "qq": "quarter"}
_SIZES = ("5", "1", "short")
_WITHHELD = "withheld by WCPFC (fewer than three vessels), so not a zero catch"


def is_header(names: set[str]) -> bool:
    return "yy" in names and any({f"lat{size}", f"lon{size}"} <= names for size in _SIZES)


def read(table: Table, options: TableOptions) -> pd.DataFrame:
    """The tables give south-west corners, and hundreds of hooks."""
    strata = Strata(table, options)
    names = list(strata.cells)
    columns = strata.catch_columns(
        r"([a-z]{3})([cn])(?:una|log|dfad|afad|oth)?", {"n": "fish", "c": "tonnes"}
    )
    sets = [name for name in names if name.startswith("sets")]
    efforts = {"hooks": ["hhooks"]} if "hhooks" in names else {"days": ["days"]}
    efforts |= {"sets": sets} if sets else {}
    effort, unit = chosen_effort(options.effort, list(efforts)), strata.unit("hooks" in efforts)
    size = next(size for size in _SIZES if f"lat{size}" in names)
    values = strata.amounts(
        columns, unit, lat=f"lat{size}", lon=f"lon{size}", **{n: n for n in efforts[effort]}
    )
    amount = np.sum([values.pop(name) for name in efforts[effort]], axis=0)
    # Some set types are negative, and cancel the others but for a rounding error.
    values["effort"] = np.round(100 * amount if effort == "hooks" else amount, 6)
    cell_size = float(size) if size.isdigit() else _cell_size(strata, values)
    values |= {axis: values[axis] + cell_size / 2 for axis in ("lon", "lat")}
    parts = {role: strata.column(name) for name, role in _TIME_COLUMNS.items() if name in names}

    records = strata.records(
        dates_from_parts(parts, table.origin),
        {**values, "cell_size": cell_size},
        next((name for name in names if name.startswith("flag")), None),
        _gear(names),
    )
    # Days of searching without a set were published.
    is_empty = (records["effort"] == 0) & (records["catch"] == 0) & (records.get("days", 0) == 0)
    records = drop_rows(records, is_empty, _WITHHELD)
    return strata.finished(records, columns, unit, effort)


def _cell_size(strata: Strata, corners: dict[str, np.ndarray]) -> float:
    """Older tables of either size share one header. A CWP code begins with 5 for 1°."""
    is_finer = np.any(np.append(corners["lat"], corners["lon"]) % 5 > 0)
    if "cwpgrid" in strata.cells:
        is_finer |= strata.cells["cwpgrid"].str.startswith("5").any()
    return 1.0 if is_finer else 5.0


def _gear(names: list[str]) -> str:
    if "hhooks" in names:
        return "longline"
    if any(name.startswith("sets") for name in names):
        return "purse seine"
    return "pole and line" if "skjc" in names else "driftnet"

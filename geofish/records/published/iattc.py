"""The public tables of the Inter-American Tropical Tuna Commission."""

import re

import pandas as pd

from geofish.core.errors import InputError
from geofish.records.options import TableOptions
from geofish.records.published.strata import Strata, chosen_effort
from geofish.records.units import usual_spelling
from geofish.tables.cells import Table
from geofish.tables.dates import dates_from_parts

_EFFORTS = {"hooks": "hooks", "numsets": "sets", "numdays": "days", "days": "days"}


def is_header(names: set[str]) -> bool:
    return "year" in names and any({f"latc{size}", f"lonc{size}"} <= names for size in "15")


def prefer(members: list[str], unit: str | None) -> list[str]:
    """A longline zip has the same effort twice; each table is the complete one for its unit."""
    ending = "mt" if usual_spelling(unit or "") == "tonnes" else "num"
    stems = {re.sub(r"(mt|num)\.csv$", "", member.lower()) for member in members}
    chosen = [member for member in members if member.lower().endswith(f"{ending}.csv")]
    return chosen if len(stems) == len(chosen) == 1 else members


def read(table: Table, options: TableOptions) -> pd.DataFrame:
    """The tables give centres, and single hooks."""
    strata = Strata(table, options)
    names = list(strata.cells)
    counted = next((name for name in _EFFORTS if name in names), "hooks")
    effort, unit = (
        chosen_effort(options.effort, [_EFFORTS[counted]]),
        strata.unit(counted == "hooks"),
    )
    columns = strata.catch_columns(r"([a-z]{3})(n|mt)", {"n": "fish", "mt": "tonnes"})
    if not columns:
        is_tuna = bool({"yft", "skj"} & set(names))
        if not is_tuna and options.unit is None:
            raise InputError(
                f"{table.origin} does not say whether its catches are fish or tonnes. See the "
                "notes that came with it, and give `unit`."
            )
        columns = strata.catch_columns(r"([a-z]{3})()", {"": "tonnes" if is_tuna else unit})
    size = "5" if "latc5" in names else "1"
    values = strata.amounts(columns, unit, lat=f"latc{size}", lon=f"lonc{size}", effort=counted)
    parts = {role: strata.column(role) for role in ("year", "month") if role in names}
    is_pole_and_line = effort == "days" or "publiclp" in table.origin.lower()

    records = strata.records(
        dates_from_parts(parts, table.origin),
        {**values, "cell_size": float(size)},
        "flag",
        "longline" if effort == "hooks" else "pole and line" if is_pole_and_line else "purse seine",
    )
    return strata.finished(records, columns, unit, effort)

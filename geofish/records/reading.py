"""`read_records`: a catch table as tidy records."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from geofish.core.axes import longitude_seam, wrap_longitudes
from geofish.core.errors import InputError
from geofish.core.files import PathLike, existing_path
from geofish.core.steps import CYCLES
from geofish.records.columns import EXPECTED_HEADER, is_logbook
from geofish.records.ledger import add_note, describe_dropped, drop_rows
from geofish.records.logbook import read_logbook
from geofish.records.options import HOOKS_PER_CPUE, TableOptions
from geofish.records.wcpfc import is_wcpfc, read_wcpfc
from geofish.tables.cells import read_table


def read_records(
    path: PathLike,
    species: str | None = None,
    *,
    unit: str | None = None,
    per: float | None = None,
    columns: Mapping[str, str] | None = None,
    cell_size: float | None = None,
    position: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    member: str | None = None,
) -> pd.DataFrame:
    """Records from a WCPFC longline table or a CSV of your own, plain, gzipped or zipped.

    The result has `time` and `time_end` (or `month` or `quarter`), `lon` and `lat` of the centre,
    `cell_size` (0 for a point), and whichever of `catch`, `effort`, `cpue` and `presence` apply.
    Other columns are kept. Every row left out is counted in ``attrs["dropped"]``, by reason.

    Parameters
    ----------
    species : str, optional
        A WCPFC code such as "ALB"; in a CSV, a value of its species column or a column's name.
    unit : str, optional
        The unit of the catch. For WCPFC it chooses between "fish" (the default) and "tonnes".
    per : float, optional
        The effort that CPUE refers to: 1,000 if effort is in hooks, else 1.
    columns : mapping, optional
        The file's name for a role, such as ``{"time": "set_date", "catch": "kg"}``.
    cell_size : float, optional
        Degrees, if each row stands for a cell.
    position : {"centre", "southwest"}, optional
        Which point of its cell a row gives.
    date_format, decimal, encoding, member : str, optional
        A strptime format, the decimal mark, the text's encoding and the table within a zip,
        where the file leaves them open.
    """
    species = None if species is None else str(species)
    options = TableOptions(species, unit, per, columns, cell_size, position, date_format, decimal)

    def is_published(names: list[str]) -> bool:
        return not columns and is_wcpfc(names)

    def is_header(names: list[str]) -> bool:
        return is_published(names) or is_logbook(names, columns or {})

    table = read_table(existing_path(path), is_header, EXPECTED_HEADER, encoding, member)
    if table.cells.empty:
        raise InputError(f"{table.origin} has a header but no rows.")
    reader = read_wcpfc if is_published(list(table.cells)) else read_logbook
    is_total = table.cells.iloc[:, 0].str.fullmatch(r"(?i)(grand |sub-?)?(totals?|sum):?")
    cells = drop_rows(table.cells, is_total, "of totals")
    # ERDDAP writes each column's unit under its name.
    has_units = (cells[:1] == "degrees_north").any(axis=None)
    cells = drop_rows(cells, has_units & (np.arange(len(cells)) == 0), "of units")
    records = reader(table._replace(cells=cells), options)
    if dropped := cells.attrs.get("dropped", {}) | records.attrs.get("dropped", {}):
        records.attrs["dropped"] = dropped
    records = _without_impossible(records)
    if records.empty:
        raise InputError(f"No usable row in {table.origin}: {describe_dropped(records)}.")
    records.attrs["rows_read"] = len(table.cells)
    return _finished(records.reset_index(drop=True), per)


def _without_impossible(records: pd.DataFrame) -> pd.DataFrame:
    dating = ["time", "time_end"] if "time" in records else [c for c in CYCLES if c in records][:1]
    records = drop_rows(records, records[dating].isna().any(axis=1), "without a date")
    if "time" in records:
        records = drop_rows(
            records, records["time_end"] < records["time"], "that end before they start"
        )
    is_on_earth = records["lat"].between(-90, 90) & records["lon"].between(-360, 360)
    records = drop_rows(
        records, ~is_on_earth | (records["cell_size"] < 0), "with an impossible position"
    )
    if "effort" in records:
        records = drop_rows(records, ~(records["effort"] > 0), "without effort")
    measures = [name for name in ("catch", "cpue", "presence") if name in records]
    for name in measures:
        records = drop_rows(records, records[name] < 0, f"with a negative {name}")
    if measures:
        is_blank = records[measures].isna().all(axis=1)
        records = drop_rows(records, is_blank, f"with an empty {measures[0]}, which is not a zero")
    return records.astype(dict.fromkeys(dating, "datetime64[ns]" if "time" in records else int))


def _finished(records: pd.DataFrame, per: float | None) -> pd.DataFrame:
    lon = records["lon"].to_numpy()
    lon = wrap_longitudes(lon, longitude_seam(lon))
    records["lon"] = np.round(lon - 360 * ((lon.min() + 180) // 360), 10)
    if {"catch", "effort"} <= set(records):
        units = records.attrs["units"]
        per = per or (HOOKS_PER_CPUE if units.get("effort") == "hooks" else 1)
        cpue = per * records["catch"] / records["effort"]
        records.insert(records.columns.get_loc("effort") + 1, "cpue", cpue)
        effort = units.get("effort", "unit of effort" if per == 1 else "units of effort")
        amount = "" if per == 1 else f"{per:,g} "
        units["cpue"] = f"{units.get('catch', 'catch')} per {amount}{effort}"
    keys = [k for k in ("time", *CYCLES, "lon", "lat", "effort") if k in records]
    if repeats := int(records.duplicated(keys if "effort" in keys else None).sum()):
        alike = "date, position and effort" if "effort" in keys else "every column"
        add_note(
            records,
            f"{repeats:,} rows repeat an earlier row in {alike}; each counts as a set of its own.",
        )
    return records

"""`combine_records`: several tables as one, with no fishing counted twice."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from geofish.core.axes import longitude_seam, wrap_longitudes
from geofish.core.errors import InputError, UnitsError, listing, require_choice, require_type
from geofish.records.ledger import add_note, drop_rows
from geofish.records.placing import cell_sizes, is_dated, record_spans

OVERLAPS = ("once", "split", "keep")
# Both Pacific commissions publish the fishing from here to 130°W.
PACIFIC_BORDER = 210


def combine_records(tables: Sequence[pd.DataFrame], overlap: str = "once") -> pd.DataFrame:
    """The records of several tables, each with its `source`.

    Parameters
    ----------
    overlap : {"once", "split", "keep"}
        Where published tables of one gear hold the same cell and period, "once" keeps IATTC's
        rows before WCPFC's, and otherwise the earlier table's. "split" first gives WCPFC all that
        lies west of 150°W and IATTC all east of it. "keep" leaves every row in.
    """
    require_choice("`overlap`", overlap, OVERLAPS)
    require_type("`tables`", tables, list | tuple, "a list of tables")
    if not len(tables):
        raise InputError("There are no tables to combine; expected one or more.")
    if len(tables) == 1:
        return tables[0]
    _require_alike(tables)
    tables = list(tables)
    publishers = [table.attrs.get("publisher") for table in tables]
    if overlap == "split" and {"WCPFC", "IATTC"} <= set(publishers):
        tables = [_on_its_side(table) for table in tables]
    ranked = sorted(range(len(tables)), key=lambda number: _precedence(tables[number]))
    for first, second in combinations(ranked, 2) if overlap != "keep" else ():
        if publishers[first] and publishers[second]:
            is_repeat = _is_covered(tables[second], tables[first])
            reason = f"of {publishers[second]} that {_source(tables[first], first)} holds too"
            tables[second] = drop_rows(tables[second], is_repeat, reason)

    named = (_with_source(table, number) for number, table in enumerate(tables))
    records = pd.concat(named, ignore_index=True)
    if "lon" in records:
        records["lon"] = rising_longitudes(records["lon"].to_numpy())
    records.attrs = _joined_attributes([table.attrs for table in tables])
    if not all(publishers):
        keys = [key for key in ("time", "lon", "lat", "effort", "catch") if key in records]
        if repeats := int(records.drop_duplicates([*keys, "source"]).duplicated(keys).sum()):
            add_note(records, f"{repeats:,} rows repeat a row of another table; both count.")
    return records


def rising_longitudes(lon: np.ndarray) -> np.ndarray:
    """In -180..180, except that those of a region across 180° keep rising."""
    lon = wrap_longitudes(lon, longitude_seam(lon))
    return np.round(lon - 360 * ((lon.min() + 180) // 360), 10)


def _source(table: pd.DataFrame, number: int) -> str:
    return table.attrs.get("source", f"table {number + 1}")


def _precedence(table: pd.DataFrame) -> tuple[bool, bool]:
    """A table without flags holds every fleet, so it comes before one that may hold a few."""
    return table.attrs.get("publisher") != "IATTC", "fleet" in table


def _with_source(table: pd.DataFrame, number: int) -> pd.DataFrame:
    if table.attrs.get("is_combined") or {"source", "source_recorded"} <= set(table):
        return table
    return table.rename(columns={"source": "source_recorded"}).assign(source=_source(table, number))


def _require_alike(tables: Sequence[pd.DataFrame]) -> None:
    sources = [_source(table, number) for number, table in enumerate(tables)]
    for name in ("catch", "effort", "cpue"):
        units = [table.attrs.get("units", {}).get(name) for table in tables if name in table]
        if len(set(units)) > 1 and (name != "catch" or None not in units):
            found = (
                f"{unit or 'no stated unit'} in {s}"
                for unit, s in zip(units, sources, strict=False)
            )
            raise UnitsError(
                f"The tables' {name} is in different units: {listing(found)}. Convert or state "
                "them with `unit`, `effort` or `per`, or study them apart."
            )
    roles = ("lon", "catch", "effort", "cpue", "presence")
    kinds = [[r for r in roles if r in t] + ["time"] * is_dated(t) for t in tables]
    for source, kind in zip(sources, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(
                f"{sources[0]} has {listing(kinds[0])}, but {source} has {listing(kind)}; expected "
                "the same in each. Name what is missing with `columns`."
            )
    # A logbook's species may be the name of its column, which need not be the code.
    species = {
        str(table.attrs["species"]).upper()
        for table in tables
        if "species" in table.attrs and (table.attrs.get("publisher") or "species" in table)
    }
    if len(species) > 1:
        raise InputError(f"The tables are of {listing(sorted(species))}; expected one `species`.")


def _on_its_side(table: pd.DataFrame) -> pd.DataFrame:
    publisher = table.attrs.get("publisher")
    if publisher not in ("WCPFC", "IATTC"):
        return table
    is_east = wrap_longitudes(table["lon"], 0) >= PACIFIC_BORDER
    side = "east" if publisher == "WCPFC" else "west"
    return drop_rows(table, is_east == (side == "east"), f"of {publisher} {side} of 150°W")


def _is_covered(table: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    """Whether `other` has the same gear there and then, at the coarser of their resolutions."""
    both = (table, other)
    if table.empty or other.empty:
        return np.zeros(len(table), bool)
    spans = [[times.astype("datetime64[M]").astype(int) for times in record_spans(t)] for t in both]
    months = max(int(np.median(ends - starts)) for starts, ends in spans)
    size = max(float(np.median(cell_sizes(each))) for each in both) or 1e-6
    labels = ["gear", "gearcode", "settype", "schooltypecode", "region"]
    # Two commissions spell a flag differently; within one, other fleets are other fishing.
    labels += ["fleet"] * (table.attrs["publisher"] == other.attrs["publisher"])
    keys = []
    for each, (starts, _) in zip(both, spans, strict=True):
        parts = [starts // max(months, 1)]
        if "lon" in each:
            parts += [wrap_longitudes(each["lon"], 0) // size, each["lat"] // size]
        parts += [each[name] for name in labels if name in table and name in other]
        keys.append(pd.MultiIndex.from_arrays(parts))
    is_covered = keys[0].isin(keys[1])
    if "lon" not in table and is_covered.any() and _kinds(table) != _kinds(other):
        raise InputError(
            "The tables give different kinds of production for the same regions and periods, and "
            "one may be part of another. If none is, set `overlap` to keep."
        )
    return is_covered


def _kinds(table: pd.DataFrame) -> dict[str, set]:
    labels = table.select_dtypes(["object", "string"]).drop(
        columns=["region", "source"], errors="ignore"
    )
    return {name: set(values) for name, values in labels.items()}


def _joined_attributes(each: list[dict]) -> dict:
    dropped: Counter = sum((Counter(attrs.get("dropped", {})) for attrs in each), Counter())
    joined = {
        "rows_read": sum(attrs.get("rows_read", 0) for attrs in each),
        "is_combined": True,
        "dropped": dict(dropped),
        "units": {k: v for attrs in each for k, v in attrs.get("units", {}).items()},
    }
    for key in ("notes", "citations"):
        joined[key] = list(dict.fromkeys(text for attrs in each for text in attrs.get(key, ())))
    for key in ("format", "source", "species", "publisher"):
        if texts := list(dict.fromkeys(attrs[key] for attrs in each if key in attrs)):
            joined[key] = ", ".join(texts)
    if any("publisher" not in attrs for attrs in each):
        joined.pop("publisher", None)
    return joined

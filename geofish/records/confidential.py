"""The rule of three: a map that is shared shows no one vessel's catch or grounds."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geofish.core.grid import Grid
from geofish.records.aggregating import pooled_from
from geofish.records.background import BACKGROUND
from geofish.records.placing import place_records
from geofish.records.selecting import comparable
from geofish.spatial.regridding import empty_map
from geofish.spatial.weights import entries_of_rows, expand_counts
from geofish.tables.cells import plain_name

FEWEST = 3
# A column of text: the numbers of a record's vessels, of which a pooled one keeps the `FEWEST`.
VESSELS = "vessel_numbers"
_VESSEL_KINDS = ("vessel", "boat", "ship", "imo", "mmsi", "callsign", "skipper")
_IDENTIFIER = "(id|no|nr|num|number|code|name)?"


def vessel_columns(names: Iterable[str]) -> list[str]:
    """Such as `Vessel ID` or `boat_name`; those of vessels before a skipper's."""
    plain = {name: plain_name(str(name)) for name in names}
    return [
        name
        for kind in _VESSEL_KINDS
        for name in plain
        if re.fullmatch(kind + _IDENTIFIER, plain[name])
    ]


def as_confidential(records: pd.DataFrame) -> pd.DataFrame:
    """Marked so, and with their `VESSELS` if a column names those."""
    for name in vessel_columns(records)[:1]:
        codes, spellings = pd.factorize(records[name])
        numbers = pd.factorize(np.array([comparable(own) for own in spellings], object))[0]
        # Records without a vessel may all be of one that is named, so they count for none.
        records = records.assign(**{VESSELS: np.append(numbers.astype(str), "")[codes]})
    records = records.copy(deep=False)
    records.attrs["confidential"] = True
    return records


def with_vessels(pooled: pd.DataFrame, by_vessel: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """`by_vessel` are the same records, pooled by the `keys` and each vessel."""
    named = by_vessel[by_vessel[VESSELS] != ""]
    few = named.groupby(keys, dropna=False).head(FEWEST)
    lists = (few[VESSELS] + " ").groupby([few[key] for key in keys], dropna=False).sum()
    found = pooled[keys].merge(lists.reset_index(), "left", keys)[VESSELS]
    return pooled.assign(**{VESSELS: found.fillna("").to_numpy()})


def shown_cells(records: pd.DataFrame, grid: Grid) -> np.ndarray:
    places = place_records(records, empty_map(grid))
    return may_be_shown(records, *(own.weights[own.row] for own in (places.lat, places.lon)))


def may_be_shown(records: pd.DataFrame, rows: csr_array, columns: csr_array) -> np.ndarray:
    """A map, from the `rows` and `columns` of it that each record reaches."""
    shape = rows.shape[1], columns.shape[1]
    if not records.attrs.get("confidential"):
        return np.ones(shape, bool)
    record, source = _sources(records)
    first, row = entries_of_rows(rows, record)
    second, column = entries_of_rows(columns, record[first])
    cell = rows.indices[row][second].astype(np.int64) * shape[1] + columns.indices[column]
    pairs = pd.DataFrame({"cell": cell, "source": source[first][second]}).drop_duplicates()
    return np.bincount(pairs["cell"], minlength=shape[0] * shape[1]).reshape(shape) >= FEWEST


def _sources(records: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a record and one of its vessels; without those, one of the records that it pools."""
    if VESSELS in records:
        lists = records[VESSELS].astype("str").fillna("").reset_index(drop=True)
        named = lists.str.split().explode().dropna()
        return named.index.to_numpy(), named.to_numpy(int)
    counts = pooled_from(records)
    if BACKGROUND in records:
        counts = counts * ~records[BACKGROUND].to_numpy(bool)
    record = expand_counts(counts.clip(0, FEWEST).astype(int))[0]
    return record, np.arange(len(record))

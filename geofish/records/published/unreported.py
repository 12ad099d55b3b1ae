"""Telling a zero catch from one that a fleet did not report.

The commissions write both as 0. A false zero adds effort without catch, which lowers CPUE; leaving
out a true one raises it. So a zero goes only on evidence.
"""

import numpy as np
import pandas as pd

from geofish.core.errors import listing
from geofish.core.steps import year_of
from geofish.records.ledger import add_note, drop_rows

# A year without any is not chance if other fleets' rates in the same cells promise this much.
IMPLAUSIBLE_TO_MISS = {"fish": 100.0, "tonnes": 5.0}


def with_silent_fleets_marked(records: pd.DataFrame, unit: str) -> pd.DataFrame:
    if "fleet" not in records or records.empty:
        return records.assign(is_silent=False)
    is_other = records["has_other_unit"] | records["is_all_in_other_unit"]
    return records.assign(is_silent=_of_silent_fleets(records, is_other, unit))


def without_unreported(records: pd.DataFrame, unit: str) -> pd.DataFrame:
    is_other = records["has_other_unit"] | records["is_all_in_other_unit"]
    is_silent, records = records["is_silent"].to_numpy(), records.drop(columns="is_silent")
    is_other = (records["catch"] == 0) & is_other & ~is_silent
    silent = records.loc[is_silent, "fleet"].unique() if is_silent.any() else ()
    records = drop_rows(records, is_other, f"with a catch that is not reported in {unit}")
    reason = f"of a fleet that did not report {records.attrs['species']} in {unit}"
    records = drop_rows(records, is_silent[~is_other], reason)
    if len(silent):
        add_note(
            records,
            f"The effort of {listing(sorted(silent))} is left out in years without a report of the "
            "species. If those are true zeros, set `unreported` to zero.",
        )
    return records


def _of_silent_fleets(records: pd.DataFrame, is_other: pd.Series, unit: str) -> np.ndarray:
    year = pd.Series(year_of(records["time"].to_numpy()), records.index)
    fleet = [records["fleet"], records["gear"]]

    def total(values: pd.Series, keys: list) -> pd.Series:
        return values.groupby(keys, dropna=False).transform("sum")

    catch = records["catch"].clip(lower=0)
    has_none = total(catch, [*fleet, year]) == 0
    alike = [records[key] for key in ("lon", "lat", "gear", "effort_unit") if key in records]
    reporting = records["effort"].where(~has_none & ((catch > 0) | ~is_other), 0)
    rate = (total(catch, [*alike, year]) / total(reporting, [*alike, year])).replace(np.inf, 0)
    is_missed = (
        total(rate.fillna(0) * records["effort"], [*fleet, year]) >= IMPLAUSIBLE_TO_MISS[unit]
    )
    is_in_other_unit = total(records["has_other_unit"], [*fleet, year]) > 0
    return (has_none & (is_missed | is_in_other_unit | (total(catch, fleet) == 0))).to_numpy()

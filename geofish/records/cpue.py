"""Catch per unit effort."""

from collections.abc import Sequence

import pandas as pd

from geofish.core.errors import InputError, UnitsError, listing, require_choice
from geofish.records.ledger import add_note, drop_rows


def require_one_effort_unit(records: pd.DataFrame, by: Sequence[str] = ()) -> None:
    if (
        "effort_unit" in records
        and "effort_unit" not in by
        and records["effort_unit"].nunique() > 1
    ):
        raise UnitsError(
            f"The records' effort is in {listing(records['effort_unit'].unique())}, so their catch "
            "rates cannot be compared. Choose one unit with `effort` when you read them."
        )


def in_one_effort_unit(records: pd.DataFrame, asked: str | None) -> pd.DataFrame:
    """The rows whose `effort_unit` is asked for, or is hooks if most are; else all of them."""
    is_unknown = (records["effort_unit"] == "") | ~(records["effort"] > 0)
    records = drop_rows(records, is_unknown, "without effort")
    counts = records["effort_unit"].value_counts()
    if asked is None and len(counts) > 1 and counts.get("hooks", 0) <= len(records) / 2:
        add_note(
            records,
            f"Effort is in several units ({listing(counts.index)}), as `effort_unit` says; choose "
            "one with `effort` to compare or pool catch rates.",
        )
        unit = "effort_unit"
    elif len(counts):
        require_choice("`effort`", unit := (asked or counts.index[0]).lower(), counts.index)
        reason = f"with effort that is not in {unit}"
        records = drop_rows(records, records["effort_unit"] != unit, reason).drop(
            columns="effort_unit"
        )
    else:
        return records
    records.attrs["units"] = {**records.attrs["units"], "effort": unit}
    return records


def pooled_cpue(records: pd.DataFrame, by: str | Sequence[str]) -> pd.Series:
    """CPUE of each group of records as Σcatch / Σeffort, in the unit of their `cpue` column.

    A ratio of sums, so that a short set cannot outweigh a long one. Records without effort are
    in neither sum.
    """
    keys = [by] if isinstance(by, str) else list(by)
    if not {"cpue", "effort"} <= set(records):
        raise InputError(
            "Pooling CPUE needs the columns `cpue` and `effort`, as read_records gives."
        )
    if not keys:
        raise InputError("`by` is empty; expected one column or more.")
    for key in keys:
        require_choice("column", key, records.columns)
    require_one_effort_unit(records, keys)
    fished = records[records["cpue"].notna() & (records["effort"] > 0)]
    sums = pd.DataFrame({"catch": fished["cpue"] * fished["effort"], "effort": fished["effort"]})
    totals = sums.groupby([fished[key] for key in keys]).sum()
    return (totals["catch"] / totals["effort"]).rename("cpue")

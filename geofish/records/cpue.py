"""Catch per unit effort."""

from collections.abc import Sequence

import pandas as pd

from geofish.core.errors import InputError, UnitsError, listing, require_choice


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
    for key in keys:
        require_choice("column", key, records.columns)
    require_one_effort_unit(records, keys)
    fished = records[records["cpue"].notna() & (records["effort"] > 0)]
    sums = pd.DataFrame({"catch": fished["cpue"] * fished["effort"], "effort": fished["effort"]})
    totals = sums.groupby([fished[key] for key in keys]).sum()
    return (totals["catch"] / totals["effort"]).rename("cpue")

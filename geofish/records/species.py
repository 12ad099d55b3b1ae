"""One species' records from a logbook that has a row for each species caught."""

import re

import pandas as pd

from geofish.core.errors import InputError, suggestion
from geofish.core.steps import CYCLES
from geofish.records.ledger import add_note, drop_rows
from geofish.tables.cells import plain_name
from geofish.tables.numbers import is_missing

_NUMBER = r"(id|no|nr|num|number|code|name)?"
_OF_A_SET = re.compile(rf"(set|haul|tow|station|event|operation){_NUMBER}")
_OF_A_TRIP = re.compile(rf"(vessel|boat|ship|trip|cruise|survey|fleet|flag|gear){_NUMBER}")


def one_species(
    records: pd.DataFrame, cells: pd.Series, species: str | None, origin: str
) -> pd.DataFrame:
    """A row for each set. One that lists only other species caught none of this one."""
    names = cells.astype(str).str.casefold()
    named = sorted(cells[~is_missing(cells)].astype(str).groupby(names).first())
    if species is None and len(named) == 0:
        return records
    if species is None and len(named) == 1:
        species = named[0]
    if species is None or not (names == species.strip().casefold()).any():
        asked = f"has no species '{species}'" if species else "holds several species"
        raise InputError(f"{origin} {asked}; give one as `species`. {suggestion(species, named)}")
    is_wanted = names == species.strip().casefold()
    species = str(cells[is_wanted].iloc[0])
    records = records.assign(species=species)
    measures = [name for name in ("catch", "cpue", "presence") if name in records]
    if not measures or (is_wanted.all() and "effort" not in records):
        # Sightings of another species say nothing of this one.
        return drop_rows(records, ~is_wanted, "of other species")

    numbered = [name for name in records if _OF_A_SET.fullmatch(plain_name(name))]
    keys = [name for name in ("time", *CYCLES, "lon", "lat") if name in records]
    keys += [name for name in records if _OF_A_TRIP.fullmatch(plain_name(name))] + numbered
    sets = records.groupby(keys, dropna=False).ngroup()
    if "effort" in records:
        # A set's effort may stand on its first row only.
        by_set = records["effort"].groupby(sets)
        records["effort"] = records["effort"].fillna(
            by_set.transform("max").where(by_set.transform("nunique") == 1)
        )
        sets = records.groupby([sets, "effort"], dropna=False).ngroup()
    if sets[is_wanted].duplicated().any():
        if not numbered:
            line = sets[is_wanted].duplicated().idxmax()
            raise InputError(
                f"Line {line} of {origin} lists {species} again for one date, position and effort. "
                "That may be another set, or more of the same one. Add a column `set_id`."
            )
        is_part = is_wanted & sets.where(is_wanted).duplicated(keep=False)
        for name in measures:
            parts = records.loc[is_part, name].groupby(sets)
            how = "max" if name == "presence" else "sum"
            known = parts.transform("min").ge(0) & parts.transform("count").eq(
                parts.transform("size")
            )
            records.loc[is_part, name] = parts.transform(how).where(known)
    is_first = ~sets.loc[is_wanted.sort_values(ascending=False, kind="stable").index].duplicated()
    is_first = is_first.loc[records.index]
    is_zero = is_first & ~is_wanted
    records.loc[is_zero, measures] = 0.0
    # What differs among a set's rows, such as a weight, belongs to the other species.
    others = [name for name in records if name not in (*keys, *measures, "effort")]
    varies = (records[others].groupby(sets).nunique(dropna=False) > 1).any()
    for name in varies.index[varies]:
        records[name] = records[name].mask(is_zero)
    records = drop_rows(records, ~is_first & ~is_wanted, "of other species")
    records = drop_rows(records, ~is_first[records.index], "added to another row of their set")
    if is_zero.any():
        add_note(
            records,
            f"{is_zero.sum():,} sets list only other species, and count as catching no {species}. "
            "Sets that caught nothing at all count only if the table has a row for them.",
        )
    return records

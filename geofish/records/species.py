"""One species' records from a logbook that has a row for each species caught."""

import re

import pandas as pd

from geofish.core.errors import InputError, suggestion
from geofish.core.steps import CYCLES
from geofish.records.ledger import add_note, drop_rows
from geofish.records.options import TableOptions
from geofish.records.selecting import comparable
from geofish.tables.cells import plain_name
from geofish.tables.numbers import is_missing, texts_of

_NUMBER = r"(id|no|nr|num|number|code|name)?"
_NUMBERS_A_SET = re.compile(rf"(set|haul|tow|event|operation|sample){_NUMBER}")
_TELLS_SETS_APART = re.compile(
    rf"(vessel|boat|ship|trip|cruise|survey|fleet|flag|gear|station|site|net){_NUMBER}"
    rf"|(set|haul|tow)?rep(licate)?{_NUMBER}"
)
_CLOCK = re.compile(r"(set|start|haul|tow)?(time|hour)(recorded|ofday)?")


def with_sets_continued(cells: pd.DataFrame, names: dict[str, str]) -> tuple[pd.DataFrame, int]:
    """Fill in a set's date, position and effort where only its first row has them."""
    if cells[names["species"]].nunique() < 2:
        return cells, 0
    own = {names.get(role) for role in ("species", "catch", "cpue", "presence")}
    patterns = (_NUMBERS_A_SET, _TELLS_SETS_APART, _CLOCK)
    of_set = [name for name in names.values() if name not in own]
    of_set += [n for n in cells if n not in names.values() and _is_one_of(n, *patterns)]
    codes = pd.DataFrame({name: cells[name].cat.codes.where(cells[name] != "") for name in of_set})
    is_continued = (codes.isna() | (codes == codes.ffill().shift())).all(axis=1)
    is_continued &= ~is_missing(cells[names["species"]])
    filled = codes.groupby((~is_continued).cumsum()).ffill()
    count = int((filled.notna() & codes.isna()).any(axis=1).sum())
    columns = {
        name: pd.Categorical.from_codes(
            filled[name].fillna(cells[name].cat.codes).astype(int), dtype=cells[name].dtype
        )
        for name in (of_set if count else ())
    }
    return cells.assign(**columns), count


def one_species(
    records: pd.DataFrame, cells: pd.Series, options: TableOptions, origin: str
) -> pd.DataFrame:
    """A row for each set. One that lists only other species caught none of this one."""
    names = pd.Series(texts_of(cells).map(comparable).to_numpy()[cells.cat.codes], cells.index)
    is_unnamed, species = is_missing(cells), options.species
    named = sorted(cells[~is_unnamed].astype(str).groupby(names).first())
    if species is None and len(named) == 0:
        return records
    if species is None and len(named) == 1:
        species = named[0]
    is_wanted = names == comparable(species)
    if species is None or not (is_wanted.any() or options.is_one_of_several):
        asked = f"has no species '{species}'" if species else "holds several species"
        raise InputError(f"{origin} {asked}; give one as `species`. {suggestion(species, named)}")
    species = next((name for name in named if comparable(name) == comparable(species)), species)
    records = records.assign(species=species)
    records.attrs |= {"species": species, "lists_species": bool(is_wanted.any())}
    measures = [name for name in ("catch", "cpue", "presence") if name in records]
    if not measures or (is_wanted.all() and "effort" not in records):
        # Sightings of another species say nothing of this one.
        return drop_rows(records, ~is_wanted, "of other species")
    for line in records.index[is_unnamed & (records[measures] > 0).any(axis=1)][:1]:
        raise InputError(
            f"Line {line} of {origin} has a catch but no species, so it may be {species}. "
            "Name the species, or write 'unknown'."
        )
    sets, keys, is_numbered = _sets(records)
    if (is_again := sets[is_wanted].duplicated()).any():
        if not is_numbered:
            raise InputError(
                f"Line {is_again.idxmax()} of {origin} lists {species} again for one date, "
                "position and effort. That may be another set, or more of the same. Add a column "
                "`set_id`."
            )
        _add_up(records, measures, sets[is_wanted][sets[is_wanted].duplicated(keep=False)])
    return _one_row_a_set(records, sets, is_wanted, measures, keys)


def _is_one_of(name: str, *patterns: re.Pattern) -> bool:
    return any(pattern.fullmatch(plain_name(name)) for pattern in patterns)


def _sets(records: pd.DataFrame) -> tuple[pd.Series, list[str], bool]:
    """A number for each row's set, and the columns that told. A set's number outranks its hour."""
    is_numbered = any(_is_one_of(name, _NUMBERS_A_SET) for name in records)
    patterns = (_TELLS_SETS_APART, _NUMBERS_A_SET if is_numbered else _CLOCK)
    usual = ("time", *CYCLES, "lon", "lat", "effort")
    keys = [name for name in records if name in usual or _is_one_of(name, *patterns)]
    values = records[keys]
    if is_numbered and "time" in records:
        values = values.assign(time=records["time"].dt.floor("D"))
    return values.groupby(keys, dropna=False).ngroup(), keys, is_numbered


def _add_up(records: pd.DataFrame, measures: list[str], sets: pd.Series) -> None:
    for name in measures:
        amounts = records.loc[sets.index, name]
        is_known = (amounts >= 0).groupby(sets).transform("all")
        total = amounts.groupby(sets).transform("max" if name == "presence" else "sum")
        records.loc[sets.index, name] = total.where(is_known)


def _one_row_a_set(
    records: pd.DataFrame,
    sets: pd.Series,
    is_wanted: pd.Series,
    measures: list[str],
    keys: list[str],
) -> pd.DataFrame:
    wanted_first = is_wanted.sort_values(ascending=False, kind="stable").index
    is_first = ~sets.loc[wanted_first].duplicated().loc[records.index]
    is_zero = is_first & ~is_wanted
    records.loc[is_zero, measures] = 0.0
    # What differs among a set's rows, such as a weight, belongs to the other species.
    others = [name for name in records if name not in (*keys, *measures, "time_end")]
    varies = (records[others].groupby(sets).nunique(dropna=False) > 1).any()
    for name in varies.index[varies]:
        records[name] = records[name].mask(is_zero)
    records = drop_rows(records, ~is_first & ~is_wanted, "of other species")
    records = drop_rows(records, ~is_first[records.index], "added to another row of their set")
    if is_zero.any():
        add_note(
            records,
            f"{is_zero.sum():,} sets list only other species, and count as catching no "
            f"{records.attrs['species']}. Sets that caught nothing at all count only if the table "
            "has a row for them.",
        )
    return records

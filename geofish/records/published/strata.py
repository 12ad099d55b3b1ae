"""What the tuna commissions' tables share: a row for each cell, period and fleet."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, require_choice, suggestion
from geofish.core.steps import Spans
from geofish.records.cpue import in_one_effort_unit
from geofish.records.ledger import drop_rows
from geofish.records.options import TableOptions
from geofish.records.published.unreported import with_silent_fleets_marked, without_unreported
from geofish.records.selecting import rows_where
from geofish.records.units import usual_spelling
from geofish.tables.cells import Table, plain_name
from geofish.tables.numbers import (
    is_missing,
    is_nonzero,
    numbers_or_text,
    read_numbers,
    texts_of,
)

UNITS = ("fish", "tonnes")
# The columns of each species in each unit; several are added up, such as those by set type.
CatchColumns = dict[str, dict[str, list[str]]]


@dataclass
class Strata:
    """A table whose columns go by their `plain_name`, and the records that are made from it."""

    table: Table
    options: TableOptions
    is_blank_zero: bool = False
    cells: pd.DataFrame = field(init=False)
    is_wanted: pd.Series = field(init=False)
    used: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.cells = self.table.cells.rename(columns=plain_name)
        if (repeated := self.cells.columns[self.cells.columns.duplicated()]).size:
            raise InputError(f"{self.table.origin} has two columns called '{repeated[0]}'.")
        wanted = rows_where(self.table.cells, self.options.where or {}, self.table.origin)
        self.is_wanted = pd.Series(wanted, self.cells.index)

    def column(self, name: str) -> pd.Series:
        """A column that is then not carried along; errors call it by its own header."""
        if name not in self.cells:
            raise InputError(f"{self.table.origin} lacks its column '{name}'. Use the whole table.")
        self.used.add(name)
        return self.table.cells.iloc[:, self.cells.columns.get_loc(name)]

    def numbers(self, **names: str) -> dict[str, np.ndarray]:
        columns = {role: self.column(name) for role, name in names.items()}
        return read_numbers(columns, self.table.origin, self.table.separator, self.options.decimal)

    def labels(self, name: str) -> np.ndarray:
        """A column's texts in lower case, empty where they are missing."""
        cells = self.cells[name]
        return np.where(
            is_missing(cells), "", texts_of(cells).str.lower().to_numpy()[cells.cat.codes]
        )

    def catch_columns(self, pattern: str, units: Mapping[str, str]) -> CatchColumns:
        """`pattern` has groups for a species' code and for a suffix, of which `units` tells."""
        found: CatchColumns = defaultdict(lambda: defaultdict(list))
        for name in self.cells:
            if parts := re.fullmatch(pattern, name):
                found[parts[1].upper()][units[parts[2]]].append(name)
                self.used.add(name)
        return found

    def species(self, columns: CatchColumns) -> str:
        species = self.options.species
        if species is None or species.strip().upper() not in columns:
            asked = f"has no species '{species}'" if species else "holds several species"
            raise InputError(
                f"{self.table.origin} {asked}; give one's code as `species`. "
                f"{suggestion(species, columns)}"
            )
        return species.strip().upper()

    def unit(self, is_longline: object) -> str:
        """By default fish, if most of the wanted rows are of longlines."""
        share = pd.Series(is_longline, self.cells.index)[self.is_wanted].mean()
        unit = usual_spelling(self.options.unit or ("fish" if share > 0.5 else "tonnes"))
        require_choice("catch unit", unit, UNITS)
        return unit

    def amounts(self, columns: CatchColumns, unit: str, **more: str) -> dict[str, np.ndarray]:
        """The `catch`, the marks that `without_unreported` needs, and `more` columns as numbers.

        They are read together, since one column may settle the decimal mark of another.
        """
        own, other = columns[self.species(columns)], UNITS[1 - UNITS.index(unit)]
        if not own.get(unit):
            raise InputError(
                f"{self.table.origin} gives this species in {other} only. Set `unit` to {other}."
            )
        numbers = self.numbers(**{name: name for name in own[unit]}, **more)

        def any_above_zero(names: list[str]) -> np.ndarray:
            marks = [is_nonzero(self.cells[name]) for name in names]
            return np.any([np.zeros(len(self.cells), bool), *marks], axis=0)

        in_unit, in_other = (
            [name for each in columns.values() for name in each.get(kind, ())]
            for kind in (unit, other)
        )
        is_in_other_unit = any_above_zero(in_other)
        if is_in_other_unit.any():
            is_in_other_unit &= ~any_above_zero(in_unit)
        add = np.nansum if self.is_blank_zero else np.sum
        return {
            **{role: numbers[role] for role in more},
            "catch": add([numbers[name] for name in own[unit]], axis=0),
            "has_other_unit": any_above_zero(own.get(other, [])),
            "is_all_in_other_unit": is_in_other_unit,
        }

    def records(
        self, spans: Spans, values: Mapping[str, object], fleet: str | None, gear: object
    ) -> pd.DataFrame:
        """`values` has the position, the effort and what `amounts` gave; `fleet` names a column."""
        first = ("lon", "lat", "cell_size", "catch", "effort")
        columns = {"time": spans.starts, "time_end": spans.ends, **dict.fromkeys(first), **values}
        records = pd.DataFrame(columns, self.cells.index)
        for name, original in zip(self.cells, self.table.cells, strict=True):
            if name not in self.used and original.lower() not in records:
                records[original.lower()] = numbers_or_text(self.cells[name])
        if fleet in self.cells:
            records["fleet"] = self.cells[fleet].astype(str)
        records["gear"] = gear
        return records

    def finished(
        self, records: pd.DataFrame, columns: CatchColumns, unit: str, effort: str | None
    ) -> pd.DataFrame:
        """Without effort that says nothing of the species. `effort` is None if it is by row."""
        records.attrs |= {"species": self.species(columns), "units": {"catch": unit}}
        if effort is not None:
            records.attrs["units"]["effort"] = effort
        # The evidence is the whole table's, so that `where` changes no row's fate.
        is_judged = self.options.unreported == "drop"
        records = with_silent_fleets_marked(records, unit) if is_judged else records
        records = drop_rows(records, ~self.is_wanted[records.index], "that were not asked for")
        records = in_one_effort_unit(records, self.options.effort) if effort is None else records
        records = without_unreported(records, unit) if is_judged else records
        return records.drop(columns=["has_other_unit", "is_all_in_other_unit"])


def chosen_effort(asked: str | None, offered: list[str]) -> str:
    require_choice("`effort`", asked := (asked or offered[0]).lower(), offered)
    return asked


def effort_units(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == "no.hooks", "hooks", labels)


def centres_by_quadrant(
    quadrant: np.ndarray, lon: np.ndarray, lat: np.ndarray, size: np.ndarray
) -> dict[str, np.ndarray]:
    """From the corner nearest to 0°, 0°. The quadrants are NE, SE, SW and NW."""
    east, north = (
        np.select([np.isin(quadrant, plus), np.isin(quadrant, (1, 2, 3, 4))], [1, -1], np.nan)
        for plus in ((1, 2), (1, 4))
    )
    lon, lat = east * (np.abs(lon) + size / 2), north * (np.abs(lat) + size / 2)
    return {"lon": lon, "lat": lat, "cell_size": size}

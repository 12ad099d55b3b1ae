"""Records as the terms of a standardisation, and the fixed grid that it predicts on."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geofish.abundance.options import Standardising
from geofish.core.axes import EARTH_RADIUS_KM, wrap_longitudes
from geofish.core.errors import InputError, listing, require_choice, require_type
from geofish.core.grid import Box, Grid
from geofish.core.steps import CYCLES, floor_time, season_of, shift_time, year_of
from geofish.model.amounts import require_family
from geofish.model.inputs import POINT_CELL, column_values, level_names
from geofish.model.rows import OUTCOMES, complete_rows
from geofish.records.aggregating import cells_holding
from geofish.records.background import BACKGROUND
from geofish.records.confidential import vessel_columns
from geofish.records.ledger import describe_dropped, drop_rows
from geofish.records.placing import cell_sizes, is_dated, record_spans
from geofish.records.selecting import comparable, level_name
from geofish.spatial.coast import land_polygons
from geofish.tables.cells import plain_name

YEAR, AREA = "year", "area"
# Without `catchability`, those of these columns and the vessel's that tell records apart.
_USUAL_CATCHABILITY = re.compile("(fleet|flag|gear)(id|code|name|type)?")
# The fit inverts a matrix with a row and a column for each.
MOST_LEVELS = 4000
# A fished cell has some water, even in a lake or a lagoon that the coastline lacks.
_LEAST_SEA = 0.01
_TAKEN = {YEAR, AREA, *CYCLES, "lon", "lat", "effort", *OUTCOMES}


@dataclass(frozen=True)
class Strata:
    """`terms` has a column for each: codes into its `levels`, or a covariate's values.

    `amounts` were caught with `exposure`, an offset or a weight. `cells` has each area's centre
    and `km2` of sea, and `fixed` the code or value at which every term but the year is held.
    """

    terms: pd.DataFrame
    levels: dict[str, list]
    amounts: np.ndarray
    exposure: np.ndarray
    cells: pd.DataFrame
    fixed: dict[str, Any]
    has_offset: bool

    @property
    def year(self) -> np.ndarray:
        return self.terms[YEAR].to_numpy()

    @property
    def clusters(self) -> np.ndarray:
        """A number for each cell in each year, whose records are not independent."""
        return np.unique(self.year * len(self.cells) + self.terms[AREA], return_inverse=True)[1]

    def take(self, rows: np.ndarray) -> Strata:
        own = self.terms.iloc[rows], self.amounts[rows], self.exposure[rows]
        return replace(self, terms=own[0], amounts=own[1], exposure=own[2])

    def by_year(self, values: Any = None) -> np.ndarray:
        return np.bincount(self.year, values, len(self.levels[YEAR]))

    def grid(self) -> pd.DataFrame:
        """Every cell in the first year, then in the next, at the fixed catchability."""
        year, area = np.indices((len(self.levels[YEAR]), len(self.cells))).reshape(2, -1)
        return pd.DataFrame({YEAR: year, AREA: area, **self.fixed})

    def shares(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From rates on the `grid`: each year's mean by area, and each cell's share of it."""
        km2 = self.cells["km2"].to_numpy()
        parts = rates.reshape(-1, len(km2)) * km2 / km2.sum()
        means = parts.sum(axis=1)
        return means, parts / np.where(means > 0, means, 1)[:, None]


def usable_records(
    records: pd.DataFrame, target: str, grid: Grid | None, options: Standardising
) -> tuple[pd.DataFrame, list[str]]:
    """The complete records, and their columns of catchability."""
    require_type("`records`", records, pd.DataFrame, "a table, as read_records gives")
    require_choice("target", target, records.columns)
    if not is_dated(records):
        raise InputError("An index is by year, but the records have no `time` or `year`.")
    if "effort" in records and target not in ("catch", "cpue"):
        raise InputError(
            f"The records have effort, but '{target}' may be an amount or a rate. Call it `catch` "
            "or `cpue`."
        )
    if records.attrs.get("without_zeros"):
        raise InputError("These records have lost their zeros, which an index needs.")
    if BACKGROUND in records:
        raise InputError("Background points are not absences, so they give no index of abundance.")
    species = records["species"].dropna().unique() if "species" in records else []
    if len(set(map(comparable, species))) > 1:
        raise InputError(
            f"The records are of {listing(species)}; an index is of one species. Choose one, or "
            "sum their catches in each record."
        )
    fleets = options.catchability
    if fleets is None:
        fleets = _usual_catchability(records)
    names = [*fleets, *options.covariates]
    if wrong := [name for name in names if name in {*_TAKEN, target} or names.count(name) > 1]:
        raise InputError(
            f"Cannot add the term {listing(dict.fromkeys(wrong))}: it is there already, or holds "
            "the catch or the effort. Leave it out, or give the column another name."
        )
    table = complete_rows(
        records, target, ["lon", "lat", *names], fleets, with_effort="effort" in records
    )
    if (farthest := np.abs(column_values(table, "lat")).max(initial=0)) > 90:
        raise InputError(f"A latitude is {farthest:g}° from the equator. Is it the longitude?")
    starts, ends = record_spans(table)
    is_unplaced = np.isnat(starts) | (ends > shift_time(starts, "year", 1))
    table = drop_rows(table, is_unplaced, "without a date, or longer than a year")
    if grid is not None and len(table):
        table = drop_rows(table, np.minimum(*cells_holding(table, grid)) < 0, "outside the grid")
    if table.empty:
        raise InputError(f"No record is left for an index: {describe_dropped(table)}.")
    return table, fleets


def amounts_of(table: pd.DataFrame, target: str, family: str) -> tuple[np.ndarray, np.ndarray]:
    """What was caught and its exposure, whose ratio is in the unit of the rate."""
    values, exposure = column_values(table, target), np.ones(len(table))
    if "effort" in table:
        exposure = column_values(table, "effort")
    if target == "cpue" and "effort" in table:
        # Back to the catch itself, which a negative binomial counts.
        if "catch" in table and (is_known := (catch := column_values(table, "catch")) > 0).any():
            total = catch[is_known].sum()
            exposure = exposure * total / ((values * exposure)[is_known].sum() or total)
        values = values * exposure
    require_family(values, target, family)
    return values, exposure


def strata_of(
    table: pd.DataFrame, target: str, fleets: list[str], grid: Grid | None, options: Standardising
) -> Strata:
    area, cells = _areas(table, grid)
    columns: dict[str, Any] = {YEAR: year_of(record_spans(table).starts), AREA: area}
    if season := _season(table, options.season):
        columns[season] = season_of(record_spans(table).starts, season)
    columns |= {name: level_names(table, name) for name in fleets}
    coded = {name: pd.factorize(values, sort=True) for name, values in columns.items()}
    levels = {name: own.tolist() for name, (_, own) in coded.items()}
    if (count := sum(map(len, levels.values()))) > MOST_LEVELS:
        counts = listing(f"{len(own):,} of {name}" for name, own in levels.items())
        raise InputError(
            f"The terms have {count:,} levels ({counts}); expected {MOST_LEVELS:,} at most. Give a "
            "coarser `grid`, or pool the rare levels."
        )
    terms = pd.DataFrame({name: codes for name, (codes, _) in coded.items()})
    terms = terms.assign(**{name: column_values(table, name) for name in options.covariates})
    amounts, exposure = amounts_of(table, target, options.family)
    fixed = _fixed(terms[amounts > 0], levels, options.at)
    return Strata(terms, levels, amounts, exposure, cells, fixed, options.has_offset)


def _usual_catchability(records: pd.DataFrame) -> list[str]:
    """Without a column that only repeats another, as a fleet may its flag."""
    found: dict[bytes, str] = {}
    names = [name for name in records if _USUAL_CATCHABILITY.fullmatch(plain_name(str(name)))]
    for name in (*names, *vessel_columns(records)[:1]):
        if (codes := pd.factorize(records[name])[0]).max(initial=0) > 0:
            found.setdefault(codes.tobytes(), name)
    return list(found.values())


def _season(table: pd.DataFrame, asked: Any) -> str | None:
    """By default the finest that most records lie within."""
    starts, ends = record_spans(table)
    within = [c for c in CYCLES if np.mean(ends <= shift_time(floor_time(starts, c), c, 1)) > 0.5]
    if asked and asked not in within:
        raise InputError(f"Most records span more than a {asked}. Use another `season`, or false.")
    return next(iter(within), None) if asked is None else asked or None


def _areas(table: pd.DataFrame, grid: Grid | None) -> tuple[np.ndarray, pd.DataFrame]:
    """Without a grid, squares as large as the records' largest cell."""
    size = grid.resolution if grid else float(cell_sizes(table).max() or POINT_CELL)
    if grid is None:
        lon, lat = column_values(table, "lon") % 360, column_values(table, "lat")
        lon, lat = ((np.floor(values / size + 1e-9) + 0.5) * size for values in (lon, lat))
    elif cell_sizes(table).max() > size * (1 + 1e-6):
        raise InputError(
            f"The records' cells, of up to {cell_sizes(table).max():g}°, are larger than the "
            f"grid's ({size:g}°). Use a coarser grid."
        )
    else:
        row, column = cells_holding(table, grid)
        lon, lat = grid.lon[column], grid.lat[row]
    area, centres = pd.factorize(lon + 1j * lat, sort=True)
    edges = np.radians((centres.imag + size * np.array([[-0.5], [0.5]])).clip(-90, 90))
    km2 = EARTH_RADIUS_KM**2 * np.radians(size) * np.diff(np.sin(edges), axis=0)[0]
    if not table.attrs.get("simulated"):
        km2 *= np.maximum(_sea_shares(centres.real, centres.imag, size), _LEAST_SEA)
    cells = {"lon": centres.real, "lat": centres.imag, "cell_size": size, "km2": km2}
    return area, pd.DataFrame(cells)


def _sea_shares(lon: np.ndarray, lat: np.ndarray, size: float) -> np.ndarray:
    """Of the cells with these centres."""
    import shapely

    lon = wrap_longitudes(lon, -180)
    sides = np.array([lon - size / 2, lat - size / 2, lon + size / 2, lat + size / 2])
    land = land_polygons(Box(sides[0].min(), sides[2].max(), sides[1].min(), sides[3].max()))
    tree, covered = shapely.STRtree(land), np.zeros(len(lon))
    for turn in (-360, 0, 360):
        bounds = sides.T + np.array([turn, 0, turn, 0])
        for cell, own in tree.query(shapely.box(*bounds.T)).T:
            covered[cell] += shapely.clip_by_rect(land[own], *bounds[cell]).area
    return 1 - covered / size**2


def _fixed(caught: pd.DataFrame, levels: dict[str, list], asked: dict[str, Any]) -> dict[str, Any]:
    """By default the level with the most catches, and a covariate's median."""
    fixed = {
        name: own.value_counts().idxmax() if name in levels else own.median()
        for name, own in caught.items()
        if name not in (YEAR, AREA)
    }
    for name, value in asked.items():
        require_choice("term in `at`", name, fixed)
        if name in levels:
            names = {level_name(levels[name][code]): code for code in caught[name].unique()}
            require_choice(f"level of {name} with a catch", level_name(value), names)
            fixed[name] = names[level_name(value)]
        elif isinstance(value, int | float) and np.isfinite(value):
            fixed[name] = float(value)
        else:
            raise InputError(f"`at` gives {name} as {value!r:.80}; expected a number.")
    return fixed

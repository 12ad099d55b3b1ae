"""Records of presence alone: thinning them, and background points to hold them against."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geofish.core.axes import km_to_chord, unit_vectors, wrap_longitudes
from geofish.core.errors import InputError, require_choice, require_type
from geofish.core.grid import Grid
from geofish.core.period import CUBE_STEPS
from geofish.core.steps import CYCLES, floor_time
from geofish.records.aggregating import cells_holding
from geofish.records.checks import INLAND_KM
from geofish.records.ledger import add_note, describe_dropped, drop_rows
from geofish.records.placing import cell_sizes, is_dated, numbers_in, record_spans
from geofish.records.preparing import is_in_zone
from geofish.spatial.coast import is_inland

BACKGROUND = "is_background"
MOST_POINTS = 5_000_000
_DATING = ("time", "time_end", "year", *CYCLES, "day")
_DRAWN_AT_ONCE, _MOST_ROUNDS = 500_000, 60
# Which of these longitudes and latitudes may be used.
Test = Callable[[np.ndarray, np.ndarray], np.ndarray]


def is_presence_only(table: pd.DataFrame, target: str) -> bool:
    return target == "presence" and BACKGROUND in table


def thin_records(
    records: pd.DataFrame,
    *,
    km: float | None = None,
    grid: Grid | None = None,
    step: str | None = "month",
    seed: int = 0,
) -> pd.DataFrame:
    """Within each `step`, records more than `km` apart, or one in each cell of `grid`.

    They are taken in a random order, and each is kept unless one near it has been. With a `step`
    of None, all times count as one.
    """
    require_type("`records`", records, pd.DataFrame, "a table, as read_records gives")
    if (km is None) == (grid is None) or (km is not None and not 0 < km <= 20_000):
        raise InputError("Thinning needs either `km`, from above 0 to 20,000, or a `grid`.")
    records = _placed(_presences(records, "Thinning"), grid)
    steps, order = _steps(records, step), np.random.default_rng(seed).permutation(len(records))
    is_spare, when = np.zeros(len(records), bool), f" in the same {step}" if step else ""
    if km is None:
        assert grid is not None
        keys = np.column_stack([steps, *cells_holding(records, grid)])
        is_spare[order] = pd.DataFrame(keys[order]).duplicated()
        return drop_rows(records, is_spare, f"thinned, in the cell of another{when}")
    # No chord is as long as 3, so steps that far apart along a fourth axis never meet.
    points = np.column_stack([_points(records), 3 * np.unique(steps, return_inverse=True)[1]])
    tree = KDTree(points)
    for row in order:
        if not is_spare[row]:
            is_spare[tree.query_ball_point(points[row], km_to_chord(km))] = True
            is_spare[row] = False
    return drop_rows(records, is_spare, f"thinned, within {km:g} km of another{when}")


def with_background(
    records: pd.DataFrame,
    grid: Grid,
    *,
    ratio: int = 10,
    zones: Any = None,
    within_km: float | None = None,
    target_group: pd.DataFrame | None = None,
    step: str = "month",
    seed: int = 0,
) -> pd.DataFrame:
    """The records with a `presence` of 1, then `ratio` background points for each, with 0.

    A background point has its presence's time, and a place drawn by area from the sea of `grid`.
    It says what there was to choose from, not that the species was absent. The column
    `is_background` marks them, and makes a model of `presence` one of relative suitability.

    Parameters
    ----------
    zones : GeoDataFrame or path, optional
        Keep the presences and the background to these.
    within_km : float, optional
        Keep the background this near to a presence, of any time.
    target_group : DataFrame, optional
        Records that were gathered in the same way, such as those of related species. Places are
        then drawn from those of the presence's `step`, or of the nearest that has some, so that
        the background shares the observers' bias.
    """
    require_type("`records`", records, pd.DataFrame, "a table, as read_records gives")
    require_type("`grid`", grid, Grid)
    most = MOST_POINTS // max(len(records), 1)
    if not (isinstance(ratio, int | np.integer) and 1 <= ratio <= most):
        raise InputError(f"`ratio` is {ratio!r}; expected a whole number from 1 to {most:,}.")
    if within_km is not None and not 0 < within_km <= 20_000:
        raise InputError(f"`within_km` is {within_km}; expected a distance up to 20,000 km.")
    records, tests = _placed(_presences(records, "A background"), grid), []
    if zones is not None:
        tests.append(_in_zones(zones))
        records = drop_rows(records, ~tests[0](*_places(records)), "outside the zones")
    records = drop_rows(records, _is_inland(*_places(records)), "on land")
    if records.empty:
        raise InputError(f"No presence is left in the grid ({grid}): {describe_dropped(records)}.")
    if within_km is not None:
        tests.append(_near(records, within_km))
    tests.append(lambda lon, lat: ~_is_inland(lon, lat))
    twins, generator = np.repeat(np.arange(len(records)), ratio), np.random.default_rng(seed)
    if target_group is None:
        lon, lat = _drawn_by_area(grid, tests, len(twins), generator)
    else:
        group = _usable_group(target_group, records, grid, tests)
        chosen = _of_nearest_step(_steps(group, step), _steps(records, step)[twins], generator)
        lon, lat = (values[chosen] for values in _places(group))
    background = records[[name for name in (*_DATING, "species") if name in records]].iloc[twins]
    background = background.assign(lon=wrap_longitudes(lon, grid.west), lat=lat)
    records = records.assign(lon=wrap_longitudes(numbers_in(records, "lon"), grid.west))
    both = pd.concat([records, background], ignore_index=True)
    is_background = np.arange(len(both)) >= len(records)
    both = both.assign(
        cell_size=cell_sizes(records)[np.r_[: len(records), twins]],
        presence=1.0 - is_background,
        **{BACKGROUND: is_background},
    )
    both.attrs = dict(records.attrs)
    origin = "by area from the sea" if target_group is None else "from the target group's records"
    near = f" within {within_km:g} km of a presence" if within_km else ""
    add_note(
        both,
        f"{len(twins):,} background points were drawn {origin}{near}, at the times of the "
        f"{len(records):,} presences. They are counted among the records, but are not absences.",
    )
    return both


def _presences(records: pd.DataFrame, purpose: str) -> pd.DataFrame:
    for name in [name for name in ("presence", "catch", "cpue") if name in records]:
        if zeros := int(np.sum(numbers_in(records, name) == 0)):
            raise InputError(
                f"{purpose} is for records of presence alone, but {zeros:,} have a {name} of 0. "
                "Model presence against those absences, or leave them out first."
            )
        records = drop_rows(records, records[name].isna(), f"without a value of {name}")
    return records


def _placed(records: pd.DataFrame, grid: Grid | None) -> pd.DataFrame:
    records = drop_rows(records, ~np.isfinite(sum(_places(records))), "without a position")
    if is_dated(records):
        records = drop_rows(records, np.isnat(record_spans(records).starts), "without a date")
    if grid is None:
        return records
    return drop_rows(records, np.minimum(*cells_holding(records, grid)) < 0, "outside the grid")


def _places(records: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return numbers_in(records, "lon"), numbers_in(records, "lat")


def _points(records: pd.DataFrame) -> np.ndarray:
    return unit_vectors(*_places(records))


def _steps(records: pd.DataFrame, step: str | None) -> np.ndarray:
    """The start of each record's step, in seconds."""
    require_choice("step", step or CUBE_STEPS[0], CUBE_STEPS)
    if step is None or not set(_DATING) & set(records):
        return np.zeros(len(records), np.int64)
    return floor_time(record_spans(records).starts, step).astype("M8[s]").astype(np.int64)


def _is_inland(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """By the same rule for the presences and the background."""
    return is_inland(lon, lat, INLAND_KM) if len(lon) else np.zeros(0, bool)


def _in_zones(zones: Any) -> Test:
    from geofish.spatial.zones.reading import read_zones

    shape = read_zones(zones).geometry.union_all()
    return lambda lon, lat: is_in_zone(pd.DataFrame({"lon": lon, "lat": lat}), shape)


def _near(records: pd.DataFrame, km: float) -> Test:
    tree, chord = KDTree(_points(records)), km_to_chord(km)
    return lambda lon, lat: np.isfinite(
        tree.query(unit_vectors(lon, lat), distance_upper_bound=chord)[0]
    )


def _passing(lon: np.ndarray, lat: np.ndarray, tests: list[Test]) -> np.ndarray:
    """Their numbers. The quick tests come first."""
    kept = np.arange(len(lon))
    for test in tests:
        kept = kept[test(lon[kept], lat[kept])]
    return kept


def _drawn_by_area(
    grid: Grid, tests: list[Test], count: int, generator: np.random.Generator
) -> np.ndarray:
    """(longitude and latitude, point)."""
    places, size = np.empty((2, 0)), min(3 * count, _DRAWN_AT_ONCE)
    south, north = np.sin(np.radians([grid.south, grid.north]))
    for _ in range(_MOST_ROUNDS):
        lon = generator.uniform(grid.west, grid.east, size)
        lat = np.degrees(np.arcsin(generator.uniform(south, north, size)))
        places = np.hstack([places, np.stack([lon, lat])[:, _passing(lon, lat, tests)]])
        if places.shape[1] >= count:
            return places[:, :count]
        size = min(2 * size, _DRAWN_AT_ONCE)
    raise InputError(
        f"Too little of the grid ({grid}) is sea that the background may use: {places.shape[1]:,} "
        f"of {count:,} points were found. Use a smaller grid, or a wider `within_km`."
    )


def _usable_group(group: Any, records: pd.DataFrame, grid: Grid, tests: list[Test]) -> pd.DataFrame:
    require_type("`target_group`", group, pd.DataFrame, "a table, as read_records gives")
    if is_dated(group) != is_dated(records):
        raise InputError("Either both the presences and the target group have years, or neither.")
    group = _placed(group, grid)
    group = group.iloc[_passing(*_places(group), tests)]
    if group.empty:
        raise InputError("No record of the target group lies where the background may be drawn.")
    return group


def _of_nearest_step(
    steps: np.ndarray, wanted: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """For each `wanted` step, a random row among those whose step is nearest."""
    known, counts = np.unique(steps, return_counts=True)
    nearest = np.searchsorted((known[:-1] + known[1:]) / 2, wanted)
    firsts = np.cumsum(counts) - counts
    return np.argsort(steps, kind="stable")[firsts[nearest] + generator.integers(counts[nearest])]

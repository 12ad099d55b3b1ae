"""`match`: the ocean at each record's place and time."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import KM_PER_DEGREE, horizontal_axes, horizontal_cells
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, listing, require_choice, require_share, require_type
from geofish.core.feature import Feature
from geofish.core.lineage import main_variables
from geofish.core.steps import MIN_COVERAGE, cube_step, timing_of
from geofish.records.ledger import add_note
from geofish.records.nearest_sea import point_values
from geofish.records.placing import Places, Shared, cell_sizes, place_records, time_records
from geofish.spatial.footprints import footprint_sums
from geofish.spatial.nearest import default_reach_km, require_reach
from geofish.spatial.reduction import mean_of_sums
from geofish.spatial.regridding import MIN_INSIDE, MIN_VALID, is_map
from geofish.spatial.weights import entries_of_rows

Lags = Sequence[int] | Mapping[str, Sequence[int]]


def match(
    records: pd.DataFrame,
    cube: xr.Dataset | xr.DataArray,
    variables: Sequence[str] | None = None,
    *,
    lags: Lags = (),
    coast_km: float | None = None,
    min_valid: float = MIN_VALID["conservative"],
    min_coverage: float = MIN_COVERAGE,
) -> pd.DataFrame:
    """The records, in their order, with a column for each variable of the cube.

    A gridded record gets the mean over its own cell and period, and a point the value of the
    cell and step that hold it. A record that the cube does not cover gets NaN. Only the chunks
    that records touch are read.

    Parameters
    ----------
    variables : sequence of str, optional
        By default all of the cube's, but for counts, errors and flags.
    lags : sequence of int, or mapping of variable to such
        Also give the values so many of the cube's steps earlier, as columns like `sst_lag1`.
    coast_km : float, optional
        A point whose cell has no value takes the nearest cell that has one, if that cell's edge
        is within this distance; `sea_distance_km` says how far it was. By default the height of
        one cell, but from 25 to 120 km. 0 turns it off.
    min_valid, min_coverage : float
        The least share of a gridded record's cell, and of any record's period, that must have data.
    """
    require_type("`records`", records, pd.DataFrame, "a table, as read_records gives")
    cube = as_dataset(cube)
    require_share("min_valid", min_valid)
    require_share("min_coverage", min_coverage)
    require_reach(coast_km)
    if records.empty:
        raise InputError("There are no records to match: the selection is empty.")
    features = list_features(cube, variables, () if lags is None else lags)
    step = cube_step(cube)
    if is_map(cube) and coast_km is None:
        lat = horizontal_cells(cube)[0]
        coast_km = default_reach_km(lat.median_width * KM_PER_DEGREE)
    columns, moved_km = values_at(
        records, cube, features, step, coast_km or 0, min_valid, min_coverage
    )
    table = _joined(records, columns, features, step, moved_km, coast_km)
    if is_map(cube):
        # An exported table writes its longitudes as the cube does.
        table.attrs["seam"] = float(cube["lon"].min() + cube["lon"].max()) / 2 - 180
    return table


def values_at(
    records: pd.DataFrame,
    cube: xr.Dataset,
    features: list[Feature],
    step: str,
    coast_km: float,
    min_valid: float = MIN_VALID["conservative"],
    min_coverage: float = MIN_COVERAGE,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A column for each feature, and how far each record was moved to find a value."""
    places = place_records(records, cube) if is_map(cube) else None
    columns: dict[str, np.ndarray] = {}
    moved_km = np.zeros(len(records))
    for name in dict.fromkeys(feature.variable for feature in features):
        own = [feature for feature in features if feature.variable == name]
        timings = [time_records(records, cube[name], step, feature.lag) for feature in own]
        record, steps, weight, slot = _record_steps(timings)
        values, km = _step_values(cube[name], records, places, record, steps, min_valid, coast_km)
        np.maximum.at(moved_km, record[km > 0], km[km > 0])
        weight = np.where(np.isnan(values), 0, weight)
        size = len(own) * len(records)
        total, covered = (
            np.bincount(slot, w, size) for w in (weight * np.nan_to_num(values), weight)
        )
        means = mean_of_sums(total, covered, min_coverage).astype(np.float32)
        columns |= dict(zip((f.name for f in own), means.reshape(len(own), -1), strict=True))
    return columns, moved_km


def list_features(cube: xr.Dataset, variables: Sequence[str] | None, lags: Lags) -> list[Feature]:
    """The features that `match` would add, once they are checked against the cube."""
    names = [str(name) for name in cube.data_vars]
    chosen = (
        main_variables(cube)
        if variables is None
        else [variables]
        if isinstance(variables, str)
        else list(variables)
    )
    lags = (
        lags
        if isinstance(lags, Mapping)
        else {n: lags for n in chosen if n in names and timing_of(cube[n])}
    )
    for name in (*chosen, *lags):
        require_choice("variable", name, names if name in chosen else chosen)
    features = []
    for name in chosen:
        _require_plain_map(cube[name])
        own_lags = [lags[name]] if isinstance(lags.get(name), Integral) else lags.get(name, ())
        for lag in own_lags:
            if not isinstance(lag, Integral) or lag < 0 or not timing_of(cube[name]):
                raise InputError(
                    f"Cannot lag '{name}' by {lag}; expected a whole number of steps, 0 or more, "
                    "and a variable that changes in time."
                )
        unit = cube[name].attrs.get("units")
        features += [Feature(name, unit, int(lag)) for lag in dict.fromkeys((0, *own_lags))]
    return features


def _require_plain_map(variable: xr.DataArray) -> None:
    plane = horizontal_axes(variable) if is_map(variable) else ()
    if extra := [dim for dim in variable.dims if dim not in (*plane, timing_of(variable))]:
        remedy = "Give it a `depth`" if "depth" in extra else "Select one entry"
        raise InputError(
            f"'{variable.name}' has more than one value for a place and time, along "
            f"{listing(extra)}. {remedy}, or leave it out."
        )


def _record_steps(timings: list[Shared]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a record and a step of its period, its weight, and its slot in the result."""
    parts = []
    for number, (weights, row) in enumerate(timings):
        record, entries = entries_of_rows(weights, row)
        parts.append(
            (record, weights.indices[entries], weights.data[entries], record + number * len(row))
        )
    record, steps, weight, slot = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return record, steps, weight, slot


def _step_values(
    variable: xr.DataArray,
    records: pd.DataFrame,
    places: Places | None,
    record: np.ndarray,
    steps: np.ndarray,
    min_valid: float,
    coast_km: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The value for each pair of a record and a step, and how far away it was taken."""
    km = np.zeros(len(record))
    if places is None or not is_map(variable):
        values = np.atleast_1d(variable.values).astype(np.float64)[steps]
        return np.where(np.isfinite(values), values, np.nan), km
    maps = variable.transpose(..., *horizontal_axes(variable)).data
    maps = maps if timing_of(variable) else maps[None]
    description, values = f"Matching {variable.name}", np.full(len(record), np.nan)
    is_inside, is_cell = (places.inside >= MIN_INSIDE)[record], (cell_sizes(records) > 0)[record]
    cells = np.stack(
        [steps, places.lat.row[record], places.lon.row[record]], axis=1, dtype=np.int64
    )
    if (chosen := np.flatnonzero(is_inside & is_cell)).size:
        weights = places.lat.weights, places.lon.weights
        sums = footprint_sums(maps, cells.take(chosen, axis=0), *weights, description)
        values[chosen] = mean_of_sums(*sums, min_valid)
    if (chosen := np.flatnonzero(is_inside & ~is_cell)).size:
        axes, cells = (places.lat_cells, places.lon_cells), cells.take(chosen, axis=0)
        for axis, own in enumerate(axes, 1):
            # Row i + 1 of an axis's weights is the data's cell i alone.
            ranks = np.zeros(own.order.max() + 2, np.int64)
            ranks[own.order + 1] = np.arange(len(own.order))
            cells[:, axis] = ranks[cells[:, axis]]
        degrees = [records[name].to_numpy(np.float64)[record[chosen]] for name in ("lat", "lon")]
        values[chosen], km[chosen] = point_values(
            maps, cells, np.stack(degrees, axis=1), axes, coast_km, description
        )
    return values, km


def _joined(
    records: pd.DataFrame,
    columns: dict[str, np.ndarray],
    features: list[Feature],
    step: str,
    moved_km: np.ndarray,
    coast_km: float | None,
) -> pd.DataFrame:
    if all(np.isnan(values).all() for values in columns.values()):
        raise InputError(
            f"None of the {len(records):,} records has a value in the cube. Check that their "
            "positions and dates lie inside it, and that latitude and longitude are not swapped."
        )
    clashes = {name: f"{name}_recorded" for name in columns if name in records}
    if own := sorted(
        set(clashes) & {"catch", "effort", "cpue", "presence", "cell_size", "time_end"}
    ):
        raise InputError(
            f"The cube has variables named as the records' {listing(own)}. Rename them."
        )
    earlier = records.attrs.get("features", ())
    table = records.rename(columns={k: v for k, v in clashes.items() if k not in earlier}).assign(
        **columns
    )
    units = {feature.name: feature.unit for feature in features if feature.unit}
    table.attrs = {
        **records.attrs,
        "units": {
            **{k: v for k, v in records.attrs.get("units", {}).items() if k not in columns},
            **units,
        },
        "features": list(dict.fromkeys([*earlier, *columns])),
        "step": step,
    }
    if moved_km.any():
        table["sea_distance_km"] = moved_km
        add_note(
            table,
            f"{np.count_nonzero(moved_km):,} points on a cell without data took the nearest cell "
            f"with data, up to {moved_km.max():.0f} km away (the limit is {coast_km:g} km).",
        )
    return table

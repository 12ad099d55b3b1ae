"""Records pooled by cell and period, and as a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import horizontal_cells, wrap_longitudes
from geofish.core.errors import InputError, require_choice, require_type
from geofish.core.grid import Grid
from geofish.core.period import CUBE_STEPS
from geofish.core.steps import CYCLES, floor_time, season_of, shift_time, year_of
from geofish.records.cpue import require_one_effort_unit
from geofish.records.ledger import add_note, describe_dropped, drop_rows
from geofish.records.placing import cell_sizes, is_dated, numbers_in, record_spans, sum_over_grid
from geofish.spatial.regridding import empty_map
from geofish.spatial.weights import holding_cell

# A record's cell may pass the edge of the grid's by this many degrees, through rounding.
_SLACK = 1e-6
_CELL = ("lon", "lat", "cell_size")
_PLACES = ("region", "province")


def aggregate_records(
    records: pd.DataFrame,
    grid: Grid | None = None,
    step: str | None = "month",
    *,
    climatology: bool = False,
    by: str | Sequence[str] = (),
    means: str | Sequence[str] = (),
    min_effort: float = 0,
    min_records: int = 1,
) -> pd.DataFrame:
    """One record for each cell and period, with the count of `records` that went into it.

    Catch and effort are summed, and CPUE is their ratio; without effort it is the plain mean.
    `presence` is 1 if any record had it, and `occurrence` is the share that did. A record is never
    split: one that spans several cells or steps is left out, and counted.

    Parameters
    ----------
    grid : Grid, optional
        By default the records keep their own places.
    step : {"day", "month", "quarter", "year"} or None
        None pools all times.
    climatology : bool
        Pool each month or quarter over the years.
    by, means : str or sequence of str
        Columns whose values stay apart, such as the fleet; and columns to average.
    min_effort, min_records : float
        What a pooled record needs to be kept.
    """
    require_type("`records`", records, pd.DataFrame, "a table, as read_records gives")
    by, means = ([names] if isinstance(names, str) else list(names) for names in (by, means))
    for name in (*by, *means):
        require_choice("column", name, records.columns)
    for name in [name for name in by if name in ("catch", "effort", "cpue", "presence", "records")]:
        raise InputError(
            f"Cannot pool by '{name}', which is itself pooled. Copy it to another name."
        )
    require_one_effort_unit(records, by)
    if min_effort and "effort" not in records:
        raise InputError("`min_effort` is set, but the records have no effort. Use `min_records`.")
    rows, places = _in_cells(records, grid)
    rows, times = _in_steps(rows, step, climatology)
    if rows.empty:
        raise InputError(f"No record is left to pool: {describe_dropped(rows)}.")
    if "effort" in rows:
        rows = drop_rows(rows, ~(numbers_in(rows, "effort") > 0), "without effort")
    for name in [name for name in ("catch", "cpue") if name in rows and "effort" in rows][:1]:
        rows = drop_rows(rows, rows[name].isna(), f"with an empty {name}, which is not a zero")
    pooled = _pooled(rows, list(dict.fromkeys([*times, *places, *by])), means)
    pooled.attrs = {k: v for k, v in rows.attrs.items() if k not in ("features", "step")}
    if climatology and is_dated(rows):
        years = year_of(record_spans(rows).starts)
        pooled.attrs["dates"] = f"{years.min()} to {years.max()}, pooled by {step}"
    add_note(pooled, f"{len(rows):,} records were pooled into {len(pooled):,}.")
    if min_effort:
        reason = f"pooled, with less effort than {min_effort:,g}"
        pooled = drop_rows(pooled, pooled["effort"] < min_effort, reason)
    reason = f"pooled from fewer than {min_records} records"
    pooled = drop_rows(pooled, pooled["records"] < min_records, reason)
    if pooled.empty:
        raise InputError("No pooled record is left. Lower `min_effort` or `min_records`.")
    return pooled.reset_index(drop=True)


def values_and_weights(records: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """For a mean: CPUE weighs by its effort, and a pooled record by those that it is made of."""
    is_pooled_presence = column == "presence" and "occurrence" in records
    values = numbers_in(records, "occurrence" if is_pooled_presence else column)
    if column == "cpue" and "effort" in records:
        require_one_effort_unit(records)
        return values, numbers_in(records, "effort")
    return values, pooled_from(records)


def heat_map(
    records: pd.DataFrame, grid: Grid, column: str = "cpue", *, min_records: int = 4
) -> xr.DataArray:
    """The records' mean in each cell, NaN where there are too few; for CPUE, Σcatch / Σeffort.

    The mean of `presence` is the rate of occurrence. A gridded record counts in each cell that it
    reaches. The coordinate `records` has the counts.
    """
    require_type("`grid`", grid, Grid)
    values, weights = values_and_weights(records, column)
    pooled = pooled_from(records)
    is_known, cells = np.isfinite(values) & (weights > 0), empty_map(grid)
    records, values, weights = records[is_known], values[is_known], weights[is_known]
    total, weight = (sum_over_grid(records, w, cells) for w in (weights * values, weights))
    counts = sum_over_grid(records, pooled[is_known], cells, by_area=False).astype(int)
    if not counts.any():
        raise InputError(f"No record with a value of '{column}' lies in the grid ({grid}).")
    is_shown = counts >= max(min_records, 1)
    mean = np.divide(total, weight, out=np.full(grid.shape, np.nan, np.float32), where=is_shown)
    attrs = {"long_name": f"observed {column}, in cells with {min_records} or more records"}
    attrs |= {"units": unit} if (unit := records.attrs.get("units", {}).get(column)) else {}
    coords = {**cells.coords, "records": (("lat", "lon"), counts)}
    return xr.DataArray(mean, coords, ("lat", "lon"), column, attrs)


def cells_holding(records: pd.DataFrame, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column that hold each record's centre; -1 outside the grid."""
    require_type("`grid`", grid, Grid)
    lat, lon = horizontal_cells(empty_map(grid))
    return (
        holding_cell(lat, numbers_in(records, "lat"), is_lon=False),
        holding_cell(lon, numbers_in(records, "lon"), is_lon=True),
    )


def pooled_from(records: pd.DataFrame) -> np.ndarray:
    """How many records each stands for, if they have been pooled before."""
    is_pooled = "records" in records and pd.api.types.is_integer_dtype(records["records"])
    return numbers_in(records, "records") if is_pooled else np.ones(len(records))


def _in_cells(records: pd.DataFrame, grid: Grid | None) -> tuple[pd.DataFrame, list[str]]:
    if grid is None:
        return records, [name for name in (*_CELL, *_PLACES) if name in records]
    row, column = cells_holding(records, grid)
    east = wrap_longitudes(numbers_in(records, "lon") - grid.lon[column], -180)
    off_centre = np.maximum(np.abs(east), np.abs(numbers_in(records, "lat") - grid.lat[row]))
    is_across = off_centre + cell_sizes(records) / 2 > grid.resolution / 2 + _SLACK
    is_outside = (row < 0) | (column < 0)
    if is_across[~is_outside].sum() > (~is_outside).sum() / 2:
        raise InputError(
            f"Most of the records' cells, of up to {cell_sizes(records).max():g}°, do not fit into "
            f"one cell of the grid ({grid}). Use a grid whose edges are edges of theirs."
        )
    rows = records.assign(lon=grid.lon[column], lat=grid.lat[row], cell_size=grid.resolution)
    rows = drop_rows(rows, is_outside, "outside the grid")
    return drop_rows(rows, is_across[~is_outside], "that span several cells"), list(_CELL)


def _in_steps(
    records: pd.DataFrame, step: str | None, climatology: bool
) -> tuple[pd.DataFrame, list[str]]:
    if step is None and not climatology:
        return records, []
    climatology |= not is_dated(records)
    require_choice(
        "step of a climatology" if climatology else "step",
        step,
        CYCLES if climatology else CUBE_STEPS,
    )
    assert step is not None
    spans = record_spans(records)
    starts = floor_time(spans.starts, step)
    ends = shift_time(starts, step, 1)
    is_longer = spans.ends > ends
    if is_longer.sum() > len(records) / 2:
        raise InputError(f"Most of the records span more than one {step}. Use a longer `step`.")
    times = {"time": starts.astype("datetime64[ns]"), "time_end": ends.astype("datetime64[ns]")}
    times = {step: season_of(starts, step)} if climatology else times
    rows = drop_rows(records.assign(**times), np.isnat(starts), "without a date")
    rows = drop_rows(rows, is_longer[~np.isnat(starts)], f"that span more than one {step}")
    return rows, list(times)


def _pooled(rows: pd.DataFrame, keys: list[str], means: list[str]) -> pd.DataFrame:
    labels = [rows[key].reset_index(drop=True) for key in keys] or np.zeros(len(rows))
    counts = pooled_from(rows)

    def grouped(values: np.ndarray) -> Any:
        return pd.Series(values).groupby(labels, dropna=False)

    def mean(name: str, weights: np.ndarray = counts) -> pd.Series:
        values = numbers_in(rows, name)
        return grouped(values * weights).sum() / grouped(weights * np.isfinite(values)).sum()

    amounts = [name for name in ("catch", "effort") if name in rows]
    columns = {name: grouped(numbers_in(rows, name)).sum(min_count=1) for name in amounts}
    if "cpue" in rows:
        columns["cpue"] = mean("cpue", numbers_in(rows, "effort") if "effort" in rows else counts)
    if "presence" in rows:
        columns["presence"] = grouped(numbers_in(rows, "presence")).max()
        columns["occurrence"] = mean("occurrence" if "occurrence" in rows else "presence")
    columns["records"] = grouped(counts).sum().astype(int)
    columns |= {name: mean(name) for name in means if name not in (*columns, *keys)}
    return pd.DataFrame(columns).reset_index(drop=not keys)

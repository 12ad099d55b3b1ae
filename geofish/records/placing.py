"""Where and when each record lies in a cube, as weights."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array, eye_array, vstack

from geofish.core.axes import Cells, horizontal_cells
from geofish.core.errors import InputError, listing, suggestion
from geofish.core.period import Period
from geofish.core.steps import (
    CYCLES,
    ONE_SECOND,
    ORDINARY_YEAR,
    SECONDS,
    Spans,
    format_time,
    shift_time,
    timing_of,
)
from geofish.spatial.weights import area_weights, holding_cell, step_weights
from geofish.tables.dates import dates_from_parts


class Shared(NamedTuple):
    """Distinct rows of weights, and the row of each record."""

    weights: csr_array
    row: np.ndarray


class Places(NamedTuple):
    """Records on a grid. A record outside it has an empty row of weights."""

    lat: Shared
    lon: Shared
    lat_cells: Cells
    lon_cells: Cells

    @property
    def inside(self) -> np.ndarray:
        """The lesser of the shares of each record's height and width that the grid covers."""
        return np.minimum(*(weights.sum(axis=1)[row] for weights, row in (self.lat, self.lon)))


def holds_numbers(column: pd.Series) -> bool:
    """Also true of numbers in a column of objects, as joins and spreadsheets leave them."""
    kinds = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")
    return pd.api.types.is_numeric_dtype(column) or pd.api.types.infer_dtype(column) in kinds


def numbers_in(records: pd.DataFrame, name: str) -> np.ndarray:
    if name not in records:
        raise InputError(f"The table has no column '{name}'. {suggestion(name, records.columns)}")
    column = records[name]
    if len(column) and not holds_numbers(column):
        raise InputError(
            f"The column '{name}' holds {column.dtype} values, such as "
            f"{column.iloc[0]!r}; expected numbers. Convert it, or leave it out."
        )
    return column.to_numpy(np.float64, na_value=np.nan)


def cell_sizes(records: pd.DataFrame) -> np.ndarray:
    if "cell_size" not in records:
        return np.zeros(len(records))
    return np.nan_to_num(numbers_in(records, "cell_size"))


def place_records(records: pd.DataFrame, grid: xr.Dataset | xr.DataArray) -> Places:
    """A gridded record covers its own cell, and a point the cell of the grid that holds it."""
    if not {"lon", "lat"} <= set(records):
        raise InputError(
            f"The records have the columns {listing(records)}; expected `lon` and `lat`."
        )
    lat, lon = horizontal_cells(grid)
    sizes = cell_sizes(records)
    return Places(
        _along_axis(lat, numbers_in(records, "lat"), sizes, is_lon=False),
        _along_axis(lon, numbers_in(records, "lon"), sizes, is_lon=True),
        lat,
        lon,
    )


def sum_over_grid(
    records: pd.DataFrame,
    amounts: np.ndarray,
    grid: xr.Dataset | xr.DataArray,
    by_area: bool = True,
) -> np.ndarray:
    """A map of each record's amount, shared among the cells of `grid` or given whole to each."""
    places = place_records(records, grid)
    rows, columns = (weights[row] for weights, row in (places.lat, places.lon))
    rows, columns = (rows, columns) if by_area else (rows.sign(), columns.sign())
    return (rows.T @ columns.multiply(amounts[:, None])).toarray()


def is_in_period(records: pd.DataFrame, period: Period) -> np.ndarray:
    starts, ends = record_spans(records)
    return (starts >= period.start) & (starts < period.stop) & (ends <= period.stop)


def record_spans(records: pd.DataFrame) -> Spans:
    """Each record's period; for a climatology, its season in an ordinary year."""
    if "time" in records:
        starts = _utc(records["time"])
        ends = _utc(records["time_end"]) if "time_end" in records else starts
        if isinstance(records["time"].dtype, pd.PeriodDtype):
            ends = _utc(records["time"] + 1)
        return Spans(starts, np.where(np.isnat(ends), starts, ends))
    roles = (
        ["month", "day"]
        if {"year", "month", "day"} <= set(records)
        else [c for c in CYCLES if c in records][:1]
    )
    if not roles and "year" not in records:
        raise InputError(
            f"The records have the columns {listing(records)}; "
            "expected `time`, `month` or `quarter`."
        )
    parts = records.assign(year=records.get("year", ORDINARY_YEAR))[["year", *roles]]
    return dates_from_parts(
        {role: parts[role].astype(str).astype("category") for role in parts}, "the records"
    )


def is_dated(records: pd.DataFrame) -> bool:
    """Whether the records belong to particular years, not to a climatology."""
    return "time" in records or "year" in records


def describe_dates(records: pd.DataFrame) -> str:
    """The first and the last month; for a climatology, the years that it was pooled from."""
    if not is_dated(records):
        return records.attrs.get("dates", "years not stated")
    starts, ends = record_spans(records)
    last = np.nanmax(np.maximum(starts, ends - ONE_SECOND))
    return f"{format_time(np.nanmin(starts), 'month')} to {format_time(last, 'month')}"


def time_records(records: pd.DataFrame, variable: xr.DataArray, step: str, lag: int) -> Shared:
    """Weights on a variable's steps for each record's period, `lag` steps earlier."""
    timing = timing_of(variable)
    if timing is None:
        return Shared(csr_array(np.ones((1, 1))), np.zeros(len(records), np.int64))
    if timing == "time" and not is_dated(records):
        raise InputError(
            f"The records have no year, but '{variable.name}' is a series. Match them to its "
            "climatology instead."
        )
    starts, ends = record_spans(records)
    if np.isnat(starts).any():
        raise InputError(
            f"{np.isnat(starts).sum():,} records have no `time`. Drop or date them first."
        )
    row, first = _distinct(starts.astype(np.int64), ends.astype(np.int64))
    spans = Spans(*(shift_time(times[first], step, -lag) for times in (starts, ends)))
    return Shared(step_weights(variable, spans), row)


def _utc(times: pd.Series) -> np.ndarray:
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.start_time
    if not pd.api.types.is_datetime64_any_dtype(times):
        try:
            if pd.api.types.is_numeric_dtype(times):
                raise ValueError("they are numbers")
            times = pd.to_datetime(times, format="ISO8601", utc=True)
        except ValueError as error:
            raise InputError(
                f"The records' `{times.name}` values are not dates ({str(error).splitlines()[0]}). "
                "Read the table with read_records, or convert them with pandas.to_datetime."
            ) from None
    return times.to_numpy("datetime64[us]").astype(SECONDS)


def _distinct(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each distinct pair, and for each number one place where it stands."""
    first_codes, (second_codes, seconds) = pd.factorize(first)[0], pd.factorize(second)
    codes, pairs = pd.factorize((first_codes + 1) * len(seconds) + second_codes)
    places = np.empty(len(pairs), np.int64)
    places[codes] = np.arange(len(codes))
    return codes, places


def _along_axis(cells: Cells, centres: np.ndarray, sizes: np.ndarray, *, is_lon: bool) -> Shared:
    """Rows of weights: none at all, then each cell alone, then each distinct footprint."""
    count = cells.order.max() + 1
    ranks = holding_cell(cells, centres, is_lon=is_lon)
    row = np.where(ranks >= 0, cells.order[ranks] + 1, 0)
    weights = [eye_array(count + 1, count, k=-1, format="csr")]
    gridded = np.flatnonzero((sizes > 0) & np.isfinite(centres))
    if gridded.size:
        codes, first = _distinct(centres[gridded], sizes[gridded])
        middle, half = centres[gridded[first]], sizes[gridded[first]] / 2
        weights.append(area_weights(cells, middle - half, middle + half, is_lon=is_lon))
        row[gridded] = count + 1 + codes
    return Shared(csr_array(vstack(weights, format="csr")), row)

"""Tables for R and for spreadsheets: the matched records, and the grid to predict on."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.axes import wrap_longitudes
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, require_type
from geofish.core.files import PathLike, output_path
from geofish.core.steps import cube_step, month_of, timing_of, year_of
from geofish.core.writing import atomic_file
from geofish.records.matching import Lags, list_features, values_at
from geofish.records.sampling import cube_steps
from geofish.spatial.regridding import is_map

SUFFIXES = (".csv", ".parquet")
_ROWS_AT_ONCE = 1_000_000


def write_table(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write records as `.csv` or `.parquet`, with `year` and `month` beside their `time`.

    In a CSV, text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    require_type("`table`", table, pd.DataFrame, "a table, as match gives")
    if "seam" in table.attrs and "lon" in table:
        table = table.assign(lon=wrap_longitudes(table["lon"], table.attrs["seam"]).round(10))
    _write([table], path, overwrite)


def write_grid(
    cube: xr.Dataset | xr.DataArray,
    path: PathLike,
    variables: Sequence[str] | None = None,
    *,
    lags: Lags = (),
    overwrite: bool = False,
) -> None:
    """Write a row for each cell and step at which every variable has a value, block by block.

    The columns are those that `match` gives records, so a model fitted on those can predict on it.
    """
    cube = as_dataset(cube)
    if not is_map(cube):
        raise InputError("The cube has no latitude and longitude; expected maps.")
    _write(_grid_blocks(cube, variables, lags), path, overwrite)


def _grid_blocks(
    cube: xr.Dataset, variables: Sequence[str] | None, lags: Lags
) -> Iterator[pd.DataFrame]:
    features = list_features(cube, variables, lags)
    steps = cube_steps(cube, {timing_of(cube[feature.variable]) for feature in features})
    lat, lon = cube["lat"].values, cube["lon"].values
    count, height = (max(_ROWS_AT_ONCE // size, 1) for size in (lat.size * lon.size, lon.size))
    for first in range(0, len(steps), count):
        for top in range(0, lat.size, height):
            y, x = (
                axis.ravel() for axis in np.meshgrid(lat[top : top + height], lon, indexing="ij")
            )
            block = steps[first : first + count].merge(pd.DataFrame({"lon": x, "lat": y}), "cross")
            columns, _ = values_at(block, cube, features, cube_step(cube), coast_km=0)
            yield block.assign(**columns).dropna()


def _write(blocks: Iterable[pd.DataFrame], path: PathLike, overwrite: bool) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    path = output_path(path, "a table", SUFFIXES, overwrite)
    is_csv = path.suffix.lower() == ".csv"
    tables = (pa.Table.from_pandas(_for_export(b, is_csv), preserve_index=False) for b in blocks)
    first = next(tables)
    with atomic_file(path) as temporary:
        kind = csv.CSVWriter if is_csv else parquet.ParquetWriter
        with kind(temporary, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)


def _for_export(table: pd.DataFrame, is_csv: bool) -> pd.DataFrame:
    table = table.copy(deep=False)
    if "time" in table and pd.api.types.is_datetime64_dtype(table["time"]):
        times = table["time"].to_numpy()
        for name, values in (("month", month_of(times)), ("year", year_of(times))):
            if name not in table:
                known = pd.array(values, "Int64")
                known[np.isnat(times)] = None
                table.insert(table.columns.get_loc("time") + 1, name, known)
    for name, column in table.items():
        if pd.api.types.is_datetime64_dtype(column):
            table[name] = column.astype("datetime64[s]")
        elif not pd.api.types.is_numeric_dtype(column):
            table[name] = column.astype("string")
    return without_formulas(table) if is_csv else table


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.select_dtypes(["object", "string"])
    table = table.copy(deep=False)
    for name, column in texts.items():
        table[name] = as_text(column.astype("string"))
    return table.set_axis(as_text(table.columns.astype(str)), axis=1)


def as_text(texts: pd.Series | pd.Index) -> pd.Series | pd.Index:
    """So that a spreadsheet takes none for a formula."""
    return texts.str.replace(r"^([=+\-@\t\r].)", r"'\1", regex=True)

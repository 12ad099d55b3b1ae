"""A function of rows of features, applied to each complete cell of a cube or row of a table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import prod

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from geofish.core.tasks import array_of_tasks, shared
from geofish.maps.layers import CompleteCells, Layers
from geofish.model.fitted import Model
from geofish.model.inputs import feature_matrix, require_unit

# From (row, feature) to (row, value), or to a single value for each row. It must leave its
# argument as it is, since others share it.
RowFunction = Callable[[np.ndarray], np.ndarray]
_SECONDS_WORTH_A_THREAD = 0.005


def class_labels(model: Model) -> dict[str, np.ndarray]:
    classes = model.shown_classes
    return {"class": pd.Index(classes, dtype=object).infer_objects().to_numpy()} if classes else {}


def table_matrix(model: Model, table: pd.DataFrame) -> np.ndarray:
    for feature in model.features:
        require_unit(feature, table.attrs.get("units", {}).get(feature.name), "table")
    return feature_matrix(table, model.features, model.seam)


def on_rows(
    function: RowFunction, matrix: np.ndarray, width: int, seconds_a_row: float = 1e-6
) -> np.ndarray:
    """(row, `width`), with NaN for a row that lacks a feature."""
    result, complete = np.full((len(matrix), width), np.nan), np.isfinite(matrix).all(axis=1)
    if rows := int(complete.sum()):
        threads = min(CPU_COUNT, int(rows * seconds_a_row / _SECONDS_WORTH_A_THREAD) + 1, rows)
        chosen = slice(None) if complete.all() else complete
        with ThreadPoolExecutor(threads) as pool:
            parts = list(
                (pool.map if threads > 1 else map)(
                    function, np.array_split(matrix[chosen], threads)
                )
            )
        result[chosen] = np.concatenate(parts).reshape(rows, width)
    return result


def on_cells(
    function: RowFunction, layers: Layers, labels: dict[str, np.ndarray], token: str
) -> xr.DataArray:
    """Lazily, block by block. A row's values lie along the leading dimensions of `labels`."""
    template, cells, sizes = layers.template, layers.cells, tuple(map(len, labels.values()))
    name = f"cells-{tokenize(token, cells.name)}"
    carried = shared(f"function-{tokenize(token)}", function)
    tasks = [carried]
    for index in np.ndindex(cells.numblocks):
        key = (name, *[0] * len(sizes), *index)
        tasks.append(Task(key, _apply, carried.ref(), sizes, TaskRef((cells.name, *index))))
    data = array_of_tasks(name, tasks, (*((size,) for size in sizes), *cells.chunks), [cells])
    maps = xr.DataArray(data, {**labels, **template.coords}, (*labels, *template.dims))
    return maps.squeeze("time") if layers.is_one_time and "time" in maps.dims else maps


def _apply(function: RowFunction, sizes: tuple[int, ...], cells: CompleteCells) -> np.ndarray:
    result = np.full((prod(sizes), cells.places.size), np.nan, np.float32)
    if len(cells.matrix):
        for layer, values in zip(result, np.atleast_2d(function(cells.matrix).T), strict=True):
            layer[cells.places.ravel()] = values
    return result.reshape((*sizes, *cells.places.shape))

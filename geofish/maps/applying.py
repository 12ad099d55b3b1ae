"""A function of rows of features, applied to each complete cell of a cube or row of a table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import prod

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT
from dask.task_spec import Task
from dask.tokenize import tokenize

from geofish.core.tasks import array_of_tasks, shared
from geofish.maps.layers import Layers
from geofish.model.fitted import Model
from geofish.model.inputs import feature_matrix, require_unit

# From (row, feature) to (row, value), or to a single value for each row.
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
    template, sizes = layers.template, tuple(map(len, labels.values()))
    inputs = [*layers.features, *([] if layers.sea is None else [layers.sea])]
    name = f"cells-{tokenize(token, [layer.token for layer in inputs], template.chunks)}"
    carried = shared(f"function-{tokenize(token)}", function)
    tasks = [carried]
    for index in np.ndindex(template.data.numblocks):
        blocks = (layer.block(index) for layer in inputs)
        key = (name, *[0] * len(sizes), *index)
        shape = (*sizes, *(own[i] for own, i in zip(template.data.chunks, index, strict=True)))
        tasks.append(
            Task(key, _apply, carried.ref(), len(layers.features), len(sizes), shape, *blocks)
        )
    chunks = (*((size,) for size in sizes), *template.data.chunks)
    data = array_of_tasks(name, tasks, chunks, [layer.array for layer in inputs])
    maps = xr.DataArray(data, {**labels, **template.coords}, (*labels, *template.dims))
    return maps.squeeze("time") if layers.is_one_time and "time" in maps.dims else maps


def _apply(
    function: RowFunction, feature_count: int, leading: int, shape: tuple, *blocks: np.ndarray
) -> np.ndarray:
    complete = np.ones(shape[leading:], bool)
    for block in blocks:
        complete &= np.isfinite(block)
    matrix = np.empty((np.count_nonzero(complete), feature_count), np.float32, order="F")
    for index, block in enumerate(blocks[:feature_count]):
        matrix[:, index] = np.broadcast_to(block, complete.shape)[complete]
    result = np.full((prod(shape[:leading]), complete.size), np.nan, np.float32)
    if len(matrix):
        for layer, values in zip(result, np.atleast_2d(function(matrix).T), strict=True):
            layer[complete.ravel()] = values
    return result.reshape(shape)

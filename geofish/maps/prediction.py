"""`predict`: a model applied to every sea cell of a cube, or every row of a table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT
from dask.task_spec import Task
from dask.tokenize import tokenize

from geofish.core.datasets import as_dataset
from geofish.core.errors import require_type
from geofish.core.tasks import array_of_tasks
from geofish.maps.layers import Layers, feature_layers
from geofish.model.fitted import Model
from geofish.model.inputs import feature_matrix, require_unit
from geofish.trees.ensemble import TreeEnsemble

_ROWS_WORTH_A_THREAD = 5000


def predict(model: Model, data: xr.Dataset | xr.DataArray | pd.DataFrame) -> Any:
    """The model's prediction: a lazy DataArray for a cube, a Series for a table.

    Cells or rows that lack a feature, land among them, are NaN. A classifier of 0 and 1 gives
    the probability of 1. Any other gives that of each class, along a dimension `class` or as the
    columns of a DataFrame.
    """
    require_type("`model`", model, Model, "a Model, as fit and load_model give")
    if isinstance(data, pd.DataFrame):
        return _predict_table(model, data)
    result = predict_layers(model, feature_layers(model, as_dataset(data)))
    return result.squeeze("time") if "time" in result.dims and "time" not in data.dims else result


def predict_layers(model: Model, layers: Layers) -> xr.DataArray:
    attrs = {
        "long_name": f"predicted {model.description}",
        "units": model.target_unit,
        "model": model.name,
    }
    result = _cell_by_cell(model.evaluate, layers, model.shown_classes, model.token)
    return result.rename("prediction").assign_attrs({k: v for k, v in attrs.items() if v})


def extrapolation(model: Model, layers: Layers) -> xr.DataArray:
    """1 where a feature lies outside its training range, 0 where none does, NaN off the map."""
    flags = _cell_by_cell(
        partial(_is_outside, model.envelope), layers, (), tokenize(model.envelope)
    )
    return flags.rename("extrapolated").assign_attrs(
        long_name="1 where a feature is outside its range in the training records", units="1"
    )


def _is_outside(envelope: np.ndarray, matrix: np.ndarray) -> Any:
    return ((matrix < envelope[:, 0]) | (matrix > envelope[:, 1])).any(axis=1)


def _predict_table(model: Model, table: pd.DataFrame) -> pd.Series | pd.DataFrame:
    for feature in model.features:
        require_unit(feature, table.attrs.get("units", {}).get(feature.name), "table")
    matrix = feature_matrix(table, model.features, model.seam)
    # A library's own estimator brings its own threads.
    threads = CPU_COUNT if isinstance(model.predictor, TreeEnsemble) else 1
    parts = np.array_split(matrix, min(threads, len(matrix) // _ROWS_WORTH_A_THREAD + 1))
    with ThreadPoolExecutor(len(parts)) as pool:
        values = np.concatenate(list(pool.map(model.evaluate, parts)))
    if model.shown_classes:
        return pd.DataFrame(values, table.index, list(model.shown_classes))
    return pd.Series(values, table.index, name="prediction")


def _cell_by_cell(
    function: Callable[[np.ndarray], np.ndarray], layers: Layers, classes: tuple, token: str
) -> xr.DataArray:
    """Apply a function of rows of features to each complete cell, block by block."""
    template = layers.template
    inputs = [*layers.features, *([] if layers.sea is None else [layers.sea])]
    name = f"cells-{tokenize(token, [layer.token for layer in inputs], template.chunks)}"
    leading = ((len(classes),),) if classes else ()
    tasks = []
    for index in np.ndindex(template.data.numblocks):
        blocks = (layer.block(index) for layer in inputs)
        key = (name, *[0] * len(leading), *index)
        tasks.append(Task(key, _apply, function, len(layers.features), len(classes), *blocks))
    data = array_of_tasks(
        name, tasks, (*leading, *template.data.chunks), [layer.array for layer in inputs]
    )
    labels = (
        {"class": pd.Index(classes, dtype=object).infer_objects().to_numpy()} if classes else {}
    )
    return xr.DataArray(data, {**labels, **template.coords}, (*labels, *template.dims))


def _apply(
    function: Callable[[np.ndarray], np.ndarray],
    feature_count: int,
    class_count: int,
    *blocks: np.ndarray,
) -> np.ndarray:
    shape = np.broadcast_shapes(*(block.shape for block in blocks))
    complete = np.ones(shape, bool)
    for block in blocks:
        complete &= np.isfinite(block)
    matrix = np.empty((np.count_nonzero(complete), feature_count), np.float32, order="F")
    for index, block in enumerate(blocks[:feature_count]):
        matrix[:, index] = np.broadcast_to(block, shape)[complete]
    result = np.full((class_count or 1, *shape), np.nan, np.float32)
    for layer, values in zip(
        result.reshape(len(result), -1), np.atleast_2d(function(matrix).T), strict=True
    ):
        layer[complete.ravel()] = values
    return result if class_count else result[0]

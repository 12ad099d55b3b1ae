"""`predict`: a model applied to every sea cell of a cube, or every row of a table."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.core.errors import require_type
from geofish.maps.applying import class_labels, on_cells, on_rows, table_matrix
from geofish.maps.layers import Layers, feature_layers
from geofish.model.fitted import Model
from geofish.predictors.combined import Grouped


def predict(model: Model, data: xr.Dataset | xr.DataArray | pd.DataFrame) -> Any:
    """The model's prediction: a lazy DataArray for a cube, a Series for a table.

    Cells or rows that lack a feature, land among them, are NaN. A classifier of 0 and 1 gives
    the probability of 1. Any other gives that of each class, along a dimension `class` or as the
    columns of a DataFrame.
    """
    require_type("`model`", model, Model, "a Model, as fit and load_model give")
    if not isinstance(data, pd.DataFrame):
        return predict_layers(model, feature_layers(model, as_dataset(data)))
    values = on_rows(model.evaluate, table_matrix(model, data), len(model.shown_classes) or 1)
    if model.shown_classes:
        return pd.DataFrame(values, data.index, list(model.shown_classes))
    return pd.Series(values[:, 0] * model.exposure(data), data.index, name="prediction")


def predict_layers(model: Model, layers: Layers) -> xr.DataArray:
    attrs = {"long_name": f"predicted {model.description}", **model.attrs}
    result = on_cells(model.evaluate, layers, class_labels(model), model.token)
    return result.rename("prediction").assign_attrs(attrs)


def extrapolation(model: Model, layers: Layers) -> xr.DataArray:
    """1 where a feature lies outside its training range, 0 where none does, NaN off the map."""
    flags = on_cells(partial(_is_outside, model), layers, {}, f"outside-{model.token}")
    return flags.rename("extrapolated").assign_attrs(
        long_name="1 where a feature is outside its range in the training records", units="1"
    )


def _is_outside(model: Model, matrix: np.ndarray) -> np.ndarray:
    """A group's own model knows only that group's range."""

    def beyond(rows: np.ndarray, envelope: np.ndarray) -> Any:
        return ((rows < envelope[:, 0]) | (rows > envelope[:, 1])).any(axis=1)

    if isinstance(grouped := model.predictor, Grouped):
        return grouped.by_member(lambda n, rows: beyond(rows, grouped.envelopes[n]), matrix)
    return beyond(matrix, model.envelope)

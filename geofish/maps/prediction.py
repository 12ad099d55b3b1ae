"""`predict`: a model applied to every sea cell of a cube, or every row of a table."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.maps.applying import class_labels, on_cells, on_rows, table_matrix
from geofish.maps.layers import Layers, feature_layers
from geofish.model.fitted import Model, require_model


def predict(model: Model, data: xr.Dataset | xr.DataArray | pd.DataFrame) -> Any:
    """The model's prediction: a lazy DataArray for a cube, a Series for a table.

    Cells or rows that lack a feature, land among them, are NaN. A classifier of 0 and 1 gives
    the probability of 1. Any other gives that of each class, along a dimension `class` or as the
    columns of a DataFrame.
    """
    require_model(model)
    if not isinstance(data, pd.DataFrame):
        return predict_layers(model, feature_layers(model, as_dataset(data)))
    values = on_rows(model.evaluate, table_matrix(model, data), len(model.shown_classes) or 1)
    if model.shown_classes:
        return pd.DataFrame(values, data.index, list(model.shown_classes))
    return pd.Series(values[:, 0] * model.exposure(data), data.index, name="prediction")


def predict_layers(model: Model, layers: Layers) -> xr.DataArray:
    result = on_cells(model.evaluate, layers, class_labels(model), model.token)
    usual = model.training.get("mean", np.nan)
    attrs = {"long_name": f"predicted {model.description}", **model.attrs, "training_mean": usual}
    return result.rename("prediction").assign_attrs(attrs)

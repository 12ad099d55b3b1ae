"""What two learners know besides their prediction: the water type, and the suitability index."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError
from geofish.maps.applying import on_cells, on_rows, table_matrix
from geofish.maps.layers import feature_layers
from geofish.model.fitted import Model, require_model
from geofish.model.inputs import column_values
from geofish.predictors.additive import Suitability
from geofish.predictors.combined import Grouped, OneAgainstRest
from geofish.predictors.encoding import Encoded
from geofish.predictors.nearness import WaterTypes


def water_types(model: Model, data: xr.Dataset | pd.DataFrame) -> xr.DataArray | pd.Series:
    """Each cell's or row's type, from 1, under a model of `water_types` that has no groups."""
    _types_of(model)
    attrs = {"long_name": "water type", "units": "1"}
    return _applied(model, data, _type_numbers, "water_type", attrs)


def describe_water_types(
    model: Model, table: pd.DataFrame, abundance: str | None = None
) -> pd.DataFrame:
    """For each type: its `records` in the table, what the model `predicted`, and their means.

    `observed` is their mean target: for presence, the rate of occurrence.

    `abundance` names a column, by default the one that presence was made from.
    """
    types, found = _types_of(model), water_types(model, table)
    abundance = abundance or table.attrs.get("abundance")
    names = [name for name in model.feature_names if name != "month"]
    columns = {name: column_values(table, name) for name in names}
    observed = (
        model.grade(table) == model.grading.names[-1] if model.grading else table[model.target]
    )
    if model.stated_effort:
        observed = observed / model.exposure(table)
    if model.classes and not model.grading:
        observed = observed == model.classes[-1]
    if abundance:
        amounts = column_values(table, abundance)
        columns = {"abundance": np.where(amounts >= 0, amounts, np.nan), **columns}
    columns = {"observed": np.asarray(observed, float), **columns}
    groups = pd.DataFrame(columns, range(len(table))).groupby(np.asarray(found))
    index = pd.RangeIndex(1, len(types.values) + 1, name="water_type")
    counts = {"records": groups.size().reindex(index, fill_value=0), "predicted": types.values}
    return pd.concat([pd.DataFrame(counts, index), groups.mean().reindex(index)], axis=1)


def suitability(model: Model, data: xr.Dataset | pd.DataFrame) -> xr.DataArray | pd.Series:
    """An `hsi` model's index, from 0 to 1; with several classes, that of the last."""
    require_model(model)
    _index(model.predictor, model.background)
    attrs = {"long_name": "habitat suitability index", "units": "1"}
    return _applied(model, data, _index, "suitability", attrs)


def has_water_types(model: Model) -> bool:
    return isinstance(_inside(model.predictor, model.background)[0], WaterTypes)


def _types_of(model: Model) -> WaterTypes:
    require_model(model)
    if not has_water_types(model):
        raise InputError(f"This model is {model.name}; expected water_types, fitted without `by`.")
    return _inside(model.predictor, model.background)[0]


def _inside(predictor: Any, matrix: np.ndarray) -> tuple[Any, np.ndarray]:
    if isinstance(predictor, Encoded):
        predictor, matrix = predictor.inner, predictor.encoding(matrix)
    return predictor.members[-1] if isinstance(predictor, OneAgainstRest) else predictor, matrix


def _type_numbers(predictor: Any, matrix: np.ndarray) -> np.ndarray:
    types, encoded = _inside(predictor, matrix)
    return types.types(encoded) + 1


def _index(predictor: Any, matrix: np.ndarray) -> np.ndarray:
    if isinstance(predictor, Grouped):
        return predictor.by_member(
            lambda n, rows: _index(predictor.members[n], rows[:, predictor.columns(n)]), matrix
        )
    inner, encoded = _inside(predictor, matrix)
    if not isinstance(inner, Suitability):
        raise InputError("This model has no suitability index; expected one fitted as hsi.")
    return inner.index(encoded)


def _applied(model: Model, data: Any, function: Callable, name: str, attrs: dict) -> Any:
    checked = partial(_checked, model, function)
    if isinstance(data, pd.DataFrame):
        return pd.Series(
            on_rows(checked, table_matrix(model, data), 1)[:, 0], data.index, name=name
        )
    maps = on_cells(checked, feature_layers(model, as_dataset(data)), {}, model.token + name)
    return maps.rename(name).assign_attrs(attrs)


def _checked(model: Model, function: Callable, matrix: np.ndarray) -> np.ndarray:
    model.require_plausible(matrix)
    return function(model.predictor, matrix)

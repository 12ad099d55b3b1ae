"""`explain`: what each feature adds to each prediction."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT
from dask.tokenize import tokenize

from geofish.attribution.explainers import Explainer, explainer_of
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError
from geofish.maps.applying import class_labels, on_cells, on_rows, table_matrix
from geofish.maps.layers import CELLS_IN_A_BLOCK, feature_layers
from geofish.model.fitted import Model, require_model
from geofish.records.sampling import MOST_CELLS, sample_cells

log = logging.getLogger("geofish")
SAMPLES, MOST_SAMPLES = 32, 10_000
# Longer work than this, in seconds, is announced before it starts.
LONG_WORK = 60
_VALUES_IN_A_BLOCK = 4 * CELLS_IN_A_BLOCK
# Ends the name of a feature's interaction with place.
WITH_PLACE = " × GEO"
_KEYS = ("time", "month", "quarter", "lon", "lat")


def explain(
    model: Model,
    data: xr.Dataset | xr.DataArray | pd.DataFrame,
    *,
    sample: int | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
) -> xr.DataArray:
    """Each feature's SHAP value: lazy maps along `feature` for a cube, (row, feature) for a table.

    The values and the coordinate `base` sum to the model's output, on the scale that
    `attrs["scale"]` names. Rows also have each feature's `value`.

    Parameters
    ----------
    sample : int, optional
        Explain only so many rows, or cells and steps, drawn at random. The result is then rows.
    samples : int
        For a model without exact values: how many background rows each estimate starts from.
    """
    require_model(model)
    require_count("samples", samples, MOST_SAMPLES)
    explainer = explainer_of(model, samples, seed)
    return explained(model, explainer, model.feature_names, data, sample, seed, (samples, seed))


def explained(
    model: Model,
    explainer: Explainer,
    terms: list[str],
    data: Any,
    sample: int | None,
    seed: int,
    token: Any,
    centres: Callable[[np.ndarray], np.ndarray] | None = None,
) -> xr.DataArray:
    """An explainer's shares, one for each of the `terms`, of a table, a cube or a sample.

    `token` names them to dask. `centres` gives the background's means for rows of features.
    """
    labels = {**class_labels(model), "feature": np.array(terms, object)}
    if sample is not None:
        require_count("sample", sample, MOST_CELLS)
        data = _drawn(model, data, sample, seed)
    base = ("class", explainer.base) if model.shown_classes else explainer.base[0]
    attrs = _described(model, explainer)
    if isinstance(data, pd.DataFrame):
        # Each row has its own level.
        attrs.pop("levels", None)
        values, coords = _of_table(model, explainer, terms, data, centres)
        dims = ("row", "feature", "class")[: values.ndim]
        return xr.DataArray(values, labels | coords | {"base": base}, dims, "shap", attrs)
    room = min(_VALUES_IN_A_BLOCK // (len(terms) * len(explainer.base)), CELLS_IN_A_BLOCK)
    layers = feature_layers(model, as_dataset(data), most_cells=room)
    _announce(explainer, layers.template.size)
    maps = on_cells(
        partial(_flat_shares, model, explainer), layers, labels, tokenize(model.token, token)
    )
    return maps.assign_coords(base=base).rename("shap").assign_attrs(attrs)


def _of_terms(model: Model, matrix: np.ndarray, terms: Any) -> np.ndarray:
    """Each term's column of the features; NaN for place itself."""
    names = [term.removesuffix(WITH_PLACE) for term in terms]
    # A column of −1 is the one added here.
    columns = [model.feature_names.index(n) if n in model.feature_names else -1 for n in names]
    return np.hstack([matrix, np.full((len(matrix), 1), np.nan, matrix.dtype)])[:, columns]


def require_count(name: str, count: Any, most: int) -> None:
    if not (isinstance(count, int | np.integer) and 1 <= count <= most):
        raise InputError(f"`{name}` is {count!r}; expected a whole number from 1 to {most:,}.")


def _drawn(model: Model, data: Any, count: int, seed: int) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data.sample(min(count, len(data)), random_state=seed)
    cube = as_dataset(data)
    # The same checks of names, units and steps as for a map.
    feature_layers(model, cube)
    names = [name for name in model.feature_names if name not in model.levels]
    return sample_cells(cube, count, names, seed=seed).assign(**model.levels)


def _of_table(
    model: Model,
    explainer: Explainer,
    terms: list[str],
    table: pd.DataFrame,
    centres: Callable | None,
) -> tuple[np.ndarray, dict[str, Any]]:
    matrix = table_matrix(model, table)
    _announce(explainer, len(matrix))
    shape = len(matrix), len(explainer.base), len(terms)
    function = partial(_flat_shares, model, explainer)
    values = on_rows(function, matrix, shape[1] * shape[2], explainer.seconds_a_row).reshape(shape)
    coords = {
        "row": table.index.to_flat_index().to_numpy(),
        "value": (("row", "feature"), _of_terms(model, matrix, terms)),
        **{key: ("row", table[key].to_numpy()) for key in _KEYS if key in table},
    }
    if centres:
        coords["centre"] = ("row", "feature"), _of_terms(model, centres(matrix), terms)
    return values.transpose(0, 2, 1) if model.shown_classes else values[:, 0], coords


def _flat_shares(model: Model, explainer: Explainer, matrix: np.ndarray) -> np.ndarray:
    """(row, class and feature)."""
    model.require_plausible(matrix)
    return explainer.shares(matrix).T.reshape(-1, len(matrix)).T


def _announce(explainer: Explainer, rows: int) -> None:
    seconds = rows * explainer.seconds_a_row / CPU_COUNT
    if seconds > LONG_WORK:
        log.warning(
            "Explaining %s cells or rows (%s) takes roughly %s. `sample=%d` explains so many of "
            "them, drawn at random, in about %d s.",
            f"{rows:,}",
            explainer.method,
            f"{seconds / 3600:,.0f} hours" if seconds > 7200 else f"{seconds / 60:.0f} min",
            max(float(f"{rows * LONG_WORK / 3 / seconds:.1g}"), 1),
            LONG_WORK / 3,
        )


def _described(model: Model, explainer: Explainer) -> dict[str, str]:
    scale = {
        "logistic": "log-odds",
        "log": "log of the prediction",
        "softmax": "log-odds, up to a term that all classes share",
    }.get(explainer.link, "probability" if model.classes else "prediction")
    if model.is_presence_only and scale == "probability":
        scale = model.description
    name = f"SHAP value of each feature for the {model.description}"
    return {"long_name": name, "scale": scale, "method": explainer.method, **model.attrs}

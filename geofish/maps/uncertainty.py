"""How sure a map is: of the mean that the model gives, and of a single record."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, require_choice, require_type
from geofish.maps.layers import CELLS_IN_A_BLOCK
from geofish.maps.prediction import predict, predict_layers
from geofish.maps.projection import (
    BASELINE_SCENARIO,
    Scenarios,
    along_scenarios,
    layers_of,
    require_no_position,
    scenario_cubes,
)
from geofish.model.fitted import Model
from geofish.validation.conformal import USUAL_LEVEL, Bands, fit_bands


def prediction_intervals(model: Model, data: Any, level: float = USUAL_LEVEL) -> Any:
    """The `prediction`, and the `low` and `high` between which a record is expected to lie.

    A lazy Dataset for a cube, and a DataFrame for a table. They come from the errors of the
    model's validation, so it must be from `compare` or a run, and they hold only for such records.
    """
    return with_intervals(model, predict(model, data), level)


def with_intervals(model: Model, prediction: Any, level: float = USUAL_LEVEL) -> Any:
    if model.classes:
        raise InputError(
            "A classifier's probability says itself how sure it is of a record. For the "
            "uncertainty of that probability, use bootstrap."
        )
    bands = fit_bands(model.errors[:, 0], model.errors[:, 1], level)
    if isinstance(prediction, pd.Series):
        low, high = bands.around(prediction.to_numpy(), model.floor)
        return prediction.to_frame().assign(low=low, high=high)
    # The errors are of whole records, so a map's rate is taken to a usual record's effort and back.
    ends, exposure = {}, model.training["usual_exposure"] if model.stated_effort else 1.0
    record = "a record of the median effort" if model.stated_effort else "one record"
    for side, name in enumerate(("low", "high")):
        end = partial(_end, bands, model.floor, exposure, side)
        label = f"{name} end of the {level:.0%} interval of the {model.description}, for {record}"
        values = prediction.data.map_blocks(end, meta=prediction.data._meta)
        ends[name] = prediction.copy(data=values).assign_attrs(long_name=label)
    return xr.Dataset({"prediction": prediction, **ends})


def _end(
    bands: Bands, floor: float | None, exposure: float, side: int, block: np.ndarray
) -> np.ndarray:
    return (bands.end(block * exposure, floor, side) / exposure).astype(np.float32)


def uncertainty(
    replicates: Sequence[Model],
    cube: xr.Dataset,
    scenarios: Scenarios | None = None,
    *,
    reference: str = BASELINE_SCENARIO,
    keep_position: bool = False,
) -> xr.Dataset:
    """Lazy maps of the standard deviation among the models that `bootstrap` gave.

    `uncertainty` is that of the prediction, and `change_uncertainty` that of its change.
    `replicates` has each model's prediction, which `indicators` takes for its intervals. The other
    arguments are those of `project`.
    """
    require_type("`replicates`", replicates, list | tuple, "a list of models, as bootstrap gives")
    for model in replicates:
        require_type("A replicate", model, Model, "a Model")
        if scenarios and not keep_position:
            require_no_position(model)
    if len(replicates) < 2:
        raise InputError(
            f"Found {len(replicates)} model(s); a spread needs several, from bootstrap."
        )
    return spread_of(replicates, scenario_cubes(replicates, as_dataset(cube), scenarios), reference)


def spread_of(
    replicates: Sequence[Model], cubes: Mapping[str, xr.Dataset], reference: str
) -> xr.Dataset:
    require_choice("reference", reference, cubes)
    # A block of every replicate is in memory at once.
    most_cells, layers, maps = max(8 * CELLS_IN_A_BLOCK // len(replicates), 1), {}, []
    for model in replicates:
        if (key := (model.features, model.seam)) not in layers:
            layers[key] = layers_of(model, cubes, most_cells=min(most_cells, CELLS_IN_A_BLOCK))
        maps.append(along_scenarios([predict_layers(model, own) for own in layers[key]], cubes))
    if len({own.dims for own in maps}) > 1:
        raise InputError(
            "Some replicates map a series and some a climatology. Fit all to the same features."
        )
    each = xr.concat(maps, "replicate", join="exact")
    attrs, what = replicates[0].attrs, replicates[0].description
    among = f"among {len(replicates)} bootstrap replicates"
    spreads = {
        "uncertainty": (each, f"standard deviation of the predicted {what} {among}"),
        "change_uncertainty": (
            each - each.sel(scenario=reference, drop=True),
            f"standard deviation of the change in {what} {among}",
        ),
    }
    return xr.Dataset(
        {
            name: own.std("replicate", skipna=False, ddof=1)
            .drop_attrs(deep=False)
            .assign_attrs(attrs, long_name=label)
            for name, (own, label) in spreads.items()
        }
        | {"replicates": each}
    )

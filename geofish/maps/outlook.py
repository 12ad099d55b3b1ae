"""`outlook`: maps for a cube's latest step, and for the steps that a forecast product adds."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError
from geofish.maps.projection import BASELINE_SCENARIO, projected, variables_of
from geofish.model.fitted import Model, require_model
from geofish.scenarios.forecasts import extended

_MARKS = ["prediction", "extrapolated", "blame"]


def outlook(
    model: Model,
    cube: xr.Dataset,
    forecasts: Mapping[str, xr.DataArray] | None = None,
    hindcasts: Mapping[str, xr.DataArray] | None = None,
) -> xr.Dataset:
    """Lazy maps from the cube's latest step to the forecasts' last.

    The result has `prediction`, `extrapolated` and `blame` as `project` gives them, and the
    `departure` from the prediction for the season's usual ocean. A series without a forecast
    takes its usual value for the season, and `attrs["held_at_usual"]` names those.

    Parameters
    ----------
    forecasts : mapping of variable to series
        On the cube's grid and step. Each is adjusted for its bias against the cube's variable, by
        calendar month, over the times that they share.
    hindcasts : mapping of variable to series, optional
        The product's past values, for a forecast that shares no times with the cube.
    """
    require_model(model)
    cube, forecasts = as_dataset(cube), dict(forecasts or {})
    used = variables_of([model], cube)
    if not any(name in cube and "time" in cube[name].dims for name in used):
        raise InputError(
            "An outlook needs a feature that is a series, but the model's are the same every year."
        )
    ahead, usual, held = extended(cube, used, forecasts, dict(hindcasts or {}))
    maps = projected(model, {BASELINE_SCENARIO: ahead, "usual": usual}, reference="usual")
    steps = maps.isel(scenario=0, drop=True).isel(time=slice(cube.sizes["time"] - 1, None))
    label = f"departure of the {model.description} from that of the season's usual ocean"
    departure = steps["change"].assign_attrs(long_name=label)
    del departure.attrs["reference"]
    is_forecast = ("time", (np.arange(steps.sizes["time"]) > 0).astype(np.int8))
    result = steps[_MARKS].assign(departure=departure).assign_coords(is_forecast=is_forecast)
    return result.assign_attrs(held_at_usual=" ".join(held))

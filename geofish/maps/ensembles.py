"""`ensemble_change`: what several climate models say together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, listing, require_choice, require_type
from geofish.maps.projection import BASELINE_SCENARIO


def ensemble_change(
    maps: xr.Dataset | xr.DataArray, members: Sequence[str] | None = None
) -> xr.Dataset:
    """The `mean` and the `spread` of some scenarios' changes, and their `agreement` on its sign.

    Each climate model is predicted on its own, since the response to a mean ocean is not the mean
    response. `spread` is a standard deviation, and `agreement` the share of the members that are
    on the commoner side of zero; no change is on neither. For a period's agreement, average the
    `change` over time first.

    Parameters
    ----------
    maps : the result of `project`, or its `change`
    members : names of scenarios; by default all but the baseline and the reference
    """
    require_type("`maps`", maps, xr.Dataset | xr.DataArray, "maps, as project gives")
    change = maps.get("change") if isinstance(maps, xr.Dataset) else maps
    if change is None or "scenario" not in change.dims or change.name == "prediction":
        raise InputError("Expected a `change` along `scenario`, as project gives.")
    names = change["scenario"].values.tolist()
    others = [
        name for name in names if name not in (BASELINE_SCENARIO, change.attrs.get("reference"))
    ]
    members = others if members is None else list(members)
    require_members(members, others)
    own, of = change.sel(scenario=members), f"among {listing(members)}"
    mean = own.mean("scenario", skipna=False)
    sides: Any = np.maximum((own > 0).sum("scenario"), (own < 0).sum("scenario"))
    unit = {"units": change.attrs["units"]} if "units" in change.attrs else {}
    parts = {
        "mean": (mean, f"mean change {of}", unit),
        "spread": (
            own.std("scenario", skipna=False, ddof=1),
            f"standard deviation of the change {of}",
            unit,
        ),
        "agreement": (
            (sides / len(members)).astype(np.float32).where(mean.notnull()),
            f"share that agrees on the sign of the change {of}",
            {"units": "1"},
        ),
    }
    return xr.Dataset(
        {
            name: values.drop_attrs(deep=False).assign_attrs(attrs, long_name=label)
            for name, (values, label, attrs) in parts.items()
        }
    )


def require_members(members: Sequence[str], scenarios: Sequence[str]) -> None:
    for name in members:
        require_choice("member of the ensemble", name, scenarios)
    if len(members) < 2 or len(set(members)) < len(members):
        raise InputError(
            f"The ensemble has {listing(members)}; expected two or more different scenarios."
        )

"""The BOA and Roemmich-Gilson products, whose levels are pressures."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from geofish.core.axes import COORDINATE_NOISE
from geofish.core.files import Location
from geofish.sources.computed import Ingredient, Window, computed
from geofish.sources.hints import HELPERS, REFUSAL, USUAL_STEP

_UNITS = {"temperature": "degC", "salinity": "1e-3"}
_BOA_FILL = 99999
_SPACE = ("PRESSURE", "LATITUDE", "LONGITUDE")


def boa(dataset: xr.Dataset, path: Location) -> xr.Dataset:
    """The time axis counts from a year 0 of its own, so the file's name gives the month."""
    dated = re.search(r"BOA_Argo_(\d{4})_(\d\d)", Path(path).name)
    if not dated or "pres" not in dataset.variables:
        return dataset
    for name, variable in dataset.data_vars.items():
        variable.attrs.setdefault("missing_value", _BOA_FILL)
        if quantity := {"temp": "temperature", "salt": "salinity"}.get(str(name)):
            variable.attrs |= {"quantity": quantity, "units": _UNITS[quantity]}
    dataset.variables["pres"].attrs["units"] = "dbar"
    attrs = {"units": f"days since {dated[1]}-{dated[2]}-01"}
    time = ("time", [0], attrs) if "time" in dataset.dims else ((), 0, attrs)
    return dataset.assign_coords(time=time).assign_attrs({USUAL_STEP: "month"})


def roemmich_gilson(datasets: dict[Location, xr.Dataset]) -> dict[Location, xr.Dataset]:
    """A value is the mean plus the month's anomaly. Only the first file of all holds the mean."""
    for quantity, unit in _UNITS.items():
        mean_name, anomaly_name = (
            f"ARGO_{quantity.upper()}_{part}" for part in ("MEAN", "ANOMALY")
        )
        base = next((path for path, dataset in datasets.items() if mean_name in dataset), None)
        for path in [path for path, dataset in datasets.items() if anomaly_name in dataset]:
            anomaly = Ingredient(datasets[path], anomaly_name, path)
            mean = None if base is None else Ingredient(datasets[base], mean_name, base)
            attrs = {"quantity": quantity, "units": unit, "processing": "the mean plus the anomaly"}
            if base is None or not _on_same_grid(datasets[base], datasets[path]):
                attrs[REFUSAL] = (
                    f"needs the mean, {mean_name}, on the same grid, and this file holds only "
                    "anomalies. Use a pattern that also matches the product's main file."
                )
            total = computed(anomaly.sizes, partial(_sum, mean, anomaly), attrs, anomaly.chunks)
            dataset = datasets[path].assign({quantity: total}).assign_attrs({USUAL_STEP: "month"})
            dataset.encoding[HELPERS] = [*dataset.encoding.get(HELPERS, ()), *filter(None, [base])]
            dataset.variables["PRESSURE"].attrs |= {"units": "dbar", "positive": "down"}
            datasets[path] = dataset
    return datasets


def _on_same_grid(first: xr.Dataset, second: xr.Dataset) -> bool:
    return all(
        first[name].shape == second[name].shape
        and np.abs(first[name].values - second[name].values).max() <= COORDINATE_NOISE
        for name in _SPACE
    )


def _sum(mean: Ingredient | None, anomaly: Ingredient, window: Window) -> np.ndarray:
    assert mean is not None
    return anomaly(window) + mean(window)

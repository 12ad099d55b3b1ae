"""Putting each file right by what is known of whoever wrote it."""

import re
from pathlib import Path

import xarray as xr

from geofish.core.axes import curvilinear_axes, find_axis
from geofish.core.files import Location
from geofish.core.quantities import identify_quantity
from geofish.sources.hints import USUAL_STEP, ZERO_FILLED
from geofish.sources.options import FileOptions
from geofish.sources.producers import ecmwf, gridded_argo, roms

PLAIN_COORDINATES = ("lat", "latitude", "nav_lat", "lon", "longitude", "nav_lon")
_ALONG_THE_GRID = {
    "sea_water_x_velocity": "eastward_current",
    "sea_water_y_velocity": "northward_current",
}
# Where NEMO leaves land at zero, these can never be exactly zero at sea.
_NEVER_ZERO = ("sst", "temperature", "sss", "salinity", "ssh", "mld")


def understood(
    datasets: dict[Location, xr.Dataset], options: FileOptions
) -> dict[Location, xr.Dataset]:
    """The datasets as CF would have them, still lazy."""
    fixed = {}
    for path, dataset in datasets.items():
        # Some files keep latitude and longitude as plain variables along nameless dimensions.
        plain = [name for name in dataset.data_vars if str(name).lower() in PLAIN_COORDINATES]
        dataset = dataset.set_coords(plain).copy()
        if roms.is_roms(dataset):
            dataset = roms.on_cell_centres(dataset, path, options)
        elif options.grid_file:
            dataset = roms.with_positions(dataset, path, options)
        dataset = ecmwf.in_true_units(ecmwf.in_one_version(dataset, path), path, options)
        dataset = gridded_argo.boa(dataset, path)
        _note_step(dataset, path)
        _note_currents(dataset)
        _note_land(dataset)
        fixed[path] = dataset
    return gridded_argo.roemmich_gilson(fixed)


def _note_step(dataset: xr.Dataset, path: Location) -> None:
    attrs = {key: str(value) for key, value in dataset.attrs.items()}
    periods = [str(values.attrs.get("avg_period", "")) for values in dataset.coords.values()]
    if (
        any(period.startswith("0000-01-00") for period in periods)
        or attrs.get("frequency") == "mon"
        or attrs.get("time_coverage_resolution") in ("P1M", "P01M")
        or attrs.get("title", "").lower().startswith("monthly mean fields")
        or re.search(r"_P1M(-m)?(_|$)", Path(path).stem)
        or ecmwf.is_monthly(dataset)
    ):
        dataset.attrs[USUAL_STEP] = "month"
    elif attrs.get("title", "").lower().startswith("daily mean fields"):
        dataset.attrs[USUAL_STEP] = "day"
    # NASA's mapped products have no time axis, but say that they are of one day or month.
    elif "temporal_range" in attrs and "time_coverage_start" in attrs:
        dataset.attrs[USUAL_STEP] = attrs["temporal_range"].replace("-", "")


def _note_currents(dataset: xr.Dataset) -> None:
    """A current along a model's rows is eastward only if the rows are."""
    for name, variable in dataset.data_vars.items():
        stated = variable.attrs.get("standard_name")
        quantity = identify_quantity(name, variable.attrs)
        is_by_name = not stated and quantity and quantity.name in _ALONG_THE_GRID.values()
        if "quantity" in variable.attrs or not (stated in _ALONG_THE_GRID or is_by_name):
            continue
        if curvilinear_axes(variable):
            variable.attrs["quantity"] = "other"
            variable.attrs["processing"] = "along the model's grid, not turned to east and north"
        elif stated and find_axis(variable, "lat"):
            variable.attrs["quantity"] = _ALONG_THE_GRID[stated]


def _note_land(dataset: xr.Dataset) -> None:
    if not any(str(name).startswith("nav_lat") for name in dataset.coords):
        return
    for name, variable in dataset.data_vars.items():
        quantity = identify_quantity(name, variable.attrs)
        if quantity and quantity.name in _NEVER_ZERO and variable.dtype.kind == "f":
            variable.attrs["missing_value"] = [0, variable.attrs.get("missing_value", 0)]
        elif any(str(dim).startswith(("depth", "olevel")) for dim in variable.dims):
            variable.attrs[ZERO_FILLED] = "perhaps"

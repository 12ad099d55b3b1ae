"""A GRIB file as one dataset, through ECMWF's cfgrib."""

import warnings
from pathlib import Path

import xarray as xr

from geofish.core.errors import InputError, require_extra

_KEPT_LEVELS = ("depthBelowSea", "depthBelowSeaLayer")


def open_grib(path: Path, as_stored: dict) -> xr.Dataset:
    """Variables with other times or levels get dimensions of their own."""
    require_extra("cfgrib", "grib", f"Reading {path}, a GRIB file,")
    import cfgrib
    from eccodes import GribInternalError

    # Without an empty index path, cfgrib writes a file beside the user's.
    settings = {"indexpath": "", "time_dims": ("valid_time",), "errors": "raise"}
    settings["read_keys"] = ("marsClass", "marsStream")
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            parts = cfgrib.open_datasets(str(path), backend_kwargs=settings, **as_stored)
    except (GribInternalError, EOFError, KeyError, ValueError) as error:
        raise InputError(f"Cannot read {path} as GRIB ({error}). It may be cut short.") from None

    variables: dict[str, xr.Variable] = {}
    coords: dict[str, xr.Variable] = {}
    for number, part in enumerate(parts):
        part = part.drop_vars(
            name for name, values in part.coords.items()
            if values.ndim == 0 and name not in ("valid_time", *_KEPT_LEVELS)
        )  # fmt: skip
        part = part.expand_dims([name for name, values in part.coords.items() if values.ndim == 0])
        part = part.rename(
            {name: f"{name}_{number}" for name in {*part.coords, *part.dims} if number}
        )
        coords |= dict(part.coords.variables)
        for name, values in part.data_vars.variables.items():
            level = values.attrs["GRIB_typeOfLevel"]
            variables[f"{name}_{level}_{number}" if name in variables else name] = values
    return xr.Dataset(variables, coords, parts[0].attrs if parts else {})

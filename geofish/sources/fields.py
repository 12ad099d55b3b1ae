"""`open_field`: one variable of one or many files, as a tidy lazy DataArray."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from geofish.core.errors import InputError, listing
from geofish.core.files import Location, PathLike, Paths, expanded, find_files
from geofish.core.hashes import input_stamp
from geofish.sources.archives import unpacked
from geofish.sources.formats import stored_datasets
from geofish.sources.joining import source_of, variable_names
from geofish.sources.options import FileOptions
from geofish.sources.producers.habits import understood
from geofish.sources.profiles import holds_profiles, read_profiles
from geofish.sources.source import Source


def open_field(
    path: Paths,
    variable: str | None = None,
    *,
    units: str | None = None,
    quantity: str | None = None,
    missing_value: float | None = None,
    valid_range: str | None = None,
    depth_units: str | None = None,
    step: str | None = None,
    stamp: str | None = None,
    select: Mapping[str, Any] | None = None,
    time_origin: str | None = None,
    calendar: str | None = None,
    grid_file: PathLike | None = None,
) -> xr.DataArray:
    """A variable of a NetCDF file, a zarr store, a GeoTIFF or GRIB, or a glob or list of them.

    The result is lazy float32, with NaN for missing, on `(time | month | quarter, depth, lat,
    lon)`, all ascending. A known quantity is in its canonical unit. The keywords are needed only
    where the file is wrong or silent, and then an error names the one to give.

    Parameters
    ----------
    variable : str, optional
        The file's name for it, or a known quantity such as "sst". May be left out if there is
        only one.
    units : str, optional
        The unit of the file's values, in place of the one it states.
    quantity : str, optional
        The known quantity that the variable holds, or "other" to take it as it is.
    missing_value : float, optional
        A fill value that the file does not declare.
    valid_range : {"use", "ignore"}, optional
        Whether values outside the file's own valid range are missing.
    depth_units : str, optional
        The unit of the vertical axis.
    step : str, optional
        What each time stands for: "day", "month", "quarter", "year", "8day", "3hour" ...
        "static" drops a single time.
    stamp : {"start", "middle", "end"}, optional
        Which moment of its period a time marks.
    select : mapping, optional
        The entry to take along any other dimension, such as ``{"member": 3}``.
    time_origin, calendar : str, optional
        The date that a model's times count from, and its calendar, such as "360_day".
    grid_file : path, optional
        A model's grid, if the output lacks its positions, land mask or sea-floor depth.
    """
    options = FileOptions(
        *(units, quantity, missing_value, valid_range, depth_units, step, stamp, select),
        *(time_origin and str(time_origin), calendar, grid_file),
    )
    if holds_profiles(path):
        profiles = read_profiles(path, variable)
        if len(profiles) > 1:
            raise InputError(
                f"{path} has the variables {listing(profiles)}. Name one with `variable`."
            )
        return next(iter(profiles.values()))
    return open_source(path, variable, options).field()


def list_fields(path: Paths, options: FileOptions | None = None) -> list[str]:
    """The names of the variables that `open_field` could be asked for."""
    with stored_datasets(_field_files(path)) as datasets:
        return variable_names(understood(datasets, options or FileOptions()))


def open_source(path: Paths, variable: str | None, options: FileOptions) -> Source:
    # Taken first, so that a file that changes while it is being opened does not pass for unchanged.
    stamps: dict[Location, str] = {file: input_stamp(file) for file in _field_files(path)}
    label, is_pattern = (
        (str(path), not expanded(path).exists())
        if isinstance(path, str | os.PathLike)
        else (listing(stamps), True)
    )
    with stored_datasets([Path(file) for file in stamps]) as datasets:
        return source_of(datasets, stamps, label, variable, options, is_pattern=is_pattern)


def _field_files(path: Paths) -> list[Path]:
    return [member for file in find_files(path) for member in unpacked(file)]

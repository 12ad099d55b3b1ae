"""The HDF4 maps of Oregon State University's Ocean Productivity site, which have no coordinates."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, require_extra
from geofish.core.steps import ONE_DAY
from geofish.sources.computed import Window, computed
from geofish.sources.hints import STAMP

_QUANTITIES = {
    "npp": {"quantity": "productivity", "units": "mg m-2 day-1"},
    "chl": {"quantity": "chlorophyll", "units": "mg m-3"},
    "mld": {"quantity": "mld", "units": "m"},
}
_LOCK = threading.Lock()


def open_hdf4(path: Path) -> xr.Dataset:
    """The first row is the north pole's, the first column at 180°; the name holds the first day."""
    require_extra("pyhdf", "hdf4", f"Reading {path}, an HDF4 file,")
    with _opened(path) as file:
        arrays = {
            name: (about[1], file.select(name).attributes())
            for name, about in file.datasets().items()
        }
    shapes = {shape for shape, _ in arrays.values()}
    holes = {
        name: attrs.get("Hole Value", attrs.get("Hole_Value"))
        for name, (_, attrs) in arrays.items()
    }
    shape: tuple[int, ...] = next(iter(shapes), ())
    if len(shapes) != 1 or len(shape) != 2 or shape[1] != 2 * shape[0] or None in holes.values():
        raise InputError(
            f"{path} is HDF4, but not a global map from the Ocean Productivity site, which is the "
            "only kind that geofish can place. Convert it to NetCDF with its coordinates."
        )
    size = 180 / shape[0]
    coords: dict[str, Any] = {
        "lat": ("lat", 90 - size * (np.arange(shape[0]) + 0.5)),
        "lon": ("lon", size * (np.arange(shape[1]) + 0.5) - 180),
    }
    if dated := re.search(r"\.(\d{4})(\d{3})\.", path.name):
        day = np.datetime64(dated[1], "D") + (int(dated[2]) - 1) * ONE_DAY
        coords["time"] = ((), day.astype(np.int64), {"units": "days since 1970-01-01"})
    variables = {
        name: computed(
            dict(zip(("lat", "lon"), shape, strict=True)),
            partial(_read, path.resolve(), name),
            {"missing_value": np.float32(hole), STAMP: "start", **_QUANTITIES.get(name, {})},
        )
        for name, hole in holes.items()
    }
    return xr.Dataset(variables, coords)


def _read(path: Path, name: str, window: Window) -> np.ndarray:
    with _opened(path) as file:
        return np.asarray(file.select(name)[window["lat"], window["lon"]], np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyhdf.error import HDF4Error
    from pyhdf.SD import SD

    try:
        with _LOCK:
            file = SD(str(path))
            try:
                yield file
            finally:
                file.end()
    except HDF4Error as error:
        raise InputError(f"Cannot read {path} as HDF4 ({error}). It may be cut short.") from None

"""A GeoTIFF as a dataset on longitude and latitude."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds
from xarray.backends import BackendArray
from xarray.core import indexing

from geofish.core.errors import InputError
from geofish.core.steps import MONTH_NUMBERS


class _Bands(BackendArray):
    """Bands read window by window. Each read opens the file, as GDAL's handles are one thread's."""

    def __init__(self, path: Path, bands: list[int], shape: tuple[int, int], dtype: str) -> None:
        self.path, self.bands = path.resolve(), bands
        self.shape = (len(bands), *shape)
        self.dtype = np.promote_types(dtype, np.float32)

    def __getitem__(self, key: Any) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        band, row, column = (
            np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)
        )
        bands = [self.bands[index] for index in np.atleast_1d(band)]
        window = ((row.min(), row.max() + 1), (column.min(), column.max() + 1))
        with _geographic(self.path) as raster:
            values = raster.read(bands, window=window, masked=True, out_dtype=self.dtype)
        steps = (slice(None, None, part.step) if isinstance(part, slice) else 0 for part in key[1:])
        return values.filled(np.nan)[(slice(None) if band.ndim else 0, *steps)]


def open_geotiff(path: Path) -> xr.Dataset:
    """Bands labelled with dates or seasons become one variable; other bands one each."""
    with _geographic(path) as raster:
        transform, shape = raster.transform, raster.shape
        coords = {
            "lat": ("lat", transform.f + transform.e * (np.arange(shape[0]) + 0.5)),
            "lon": ("lon", transform.c + transform.a * (np.arange(shape[1]) + 0.5)),
        }
    with rasterio.open(path) as raster:

        def variable(bands: list[int], dimension: str) -> xr.Variable:
            first = bands[0] - 1
            attrs = {"scale_factor": raster.scales[first], "add_offset": raster.offsets[first]}
            attrs["units"] = raster.units[first] or raster.tags(bands[0]).get("units")
            lazy = indexing.LazilyIndexedArray(_Bands(path, bands, shape, raster.dtypes[first]))
            return xr.Variable((dimension, "lat", "lon"), lazy, attrs)

        labels = [(text or "").strip() for text in raster.descriptions]
        if axis := _band_axis(labels):
            if len(set(zip(raster.scales, raster.offsets, strict=True))) > 1:
                raise InputError(
                    f"The bands of {path} are packed with different scales or offsets. "
                    "Unpack them first, with `gdal_translate -unscale -ot Float32`."
                )
            series = variable(list(raster.indexes), axis[0])
            return xr.Dataset({"band": series}, {**coords, axis[0]: axis}, {"unnamed": True})
        if len(set(labels)) < len(labels) or not all(labels):
            labels = [f"band_{band}" for band in raster.indexes]
        bands = {label: variable([band], "band")[0] for band, label in enumerate(labels, 1)}
        return xr.Dataset(bands, coords, {"unnamed": len(labels) == 1})


def _band_axis(labels: list[str]) -> tuple | None:
    if all(label.lower() in MONTH_NUMBERS for label in labels):
        return "month", [MONTH_NUMBERS[label.lower()] for label in labels]
    if all(re.fullmatch("Q[1-4]", label) for label in labels):
        return "quarter", [int(label[1]) for label in labels]
    if all(re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])(-[0-3]\d)?", label) for label in labels):
        is_monthly = all(len(label) == 7 for label in labels)
        # 2010-11 and 2011-12 are fishing seasons.
        are_seasons = is_monthly and all(int(t[5:]) == (int(t[:4]) + 1) % 100 for t in labels)
        if len(labels) == 1 or not are_seasons:
            days = np.array(labels, "datetime64[D]").astype(np.int64)
            stated = {"step": "month"} if is_monthly else {}
            return "time", days, {"units": "days since 1970-01-01", **stated}
    return None


@contextmanager
def _geographic(path: Path) -> Iterator[Any]:
    """The raster itself if it is in degrees, else resampled to them by nearest neighbour."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            raster = rasterio.open(path, driver="GTiff")
        with raster:
            if raster.crs is None:
                raise InputError(
                    f"{path} has no coordinate system. Assign one, for example with "
                    "`gdal_edit -a_srs EPSG:4326`."
                )
            if raster.crs.is_geographic and raster.transform.b == raster.transform.d == 0:
                yield raster
                return
            west, _, east, _ = transform_bounds(raster.crs, "EPSG:4326", *raster.bounds)
            crs = f"+proj=longlat +datum=WGS84 +lon_wrap={180 if west > east else 0}"
            with WarpedVRT(raster, crs=crs, dtype="float32", nodata=np.nan) as warped:
                yield warped
    except RasterioError as error:
        raise InputError(f"Cannot read {path} as a GeoTIFF ({error}).") from None

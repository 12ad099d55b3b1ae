"""Maps as a cloud-optimised GeoTIFF, a band for each."""

import calendar
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import rasterio
import rasterio.shutil
import xarray as xr
from rasterio.enums import Resampling

from geofish.core import progress
from geofish.core.axes import Cells, horizontal_cells
from geofish.core.errors import InputError
from geofish.core.steps import format_time, time_step

MOST_BANDS = 65_535
TILE = 256
# GDAL would otherwise take a twentieth of the machine's memory.
CACHE_BYTES = 64_000_000
# GDAL's COG driver holds a tile of every band in memory. Past this many, bands are laid out one
# after the other: still cloud-optimised, though older GDALs do not label it so.
MOST_INTERLEAVED_BANDS = 256
_LAYOUT = {"driver": "GTiff", "interleave": "band", "tiled": True, "bigtiff": "if_safer"}
_TAGS = ("long_name", "levels", "scale", "method", "flag_meanings")
# Coordinates that become tags, unless the bands run along them.
_SINGLES = ("base", "scenario")


class _BandWriter:
    """Takes dask's blocks, so that no more than a few are in memory."""

    def __init__(self, raster: Any) -> None:
        self.raster = raster

    def __setitem__(self, key: tuple[slice, slice, slice], block: np.ndarray) -> None:
        bands, rows, columns = key
        window = ((rows.start, rows.stop), (columns.start, columns.stop))
        self.raster.write(block, list(range(bands.start + 1, bands.stop + 1)), window=window)


def write_geotiff(maps: xr.DataArray, path: Path, tags: dict[str, str]) -> None:
    if maps.sizes.get("scenario") == 1:
        maps = maps.isel(scenario=0)
    lat, lon = horizontal_cells(maps)
    maps = maps.transpose(..., "lat", "lon").isel(lat=lat.order[::-1], lon=lon.order)
    labels, (height, width) = _band_labels(maps), maps.shape[-2:]
    if len(labels) > MOST_BANDS:
        raise InputError(
            f"A GeoTIFF holds {MOST_BANDS:,} maps at most. Write .nc or .zarr instead."
        )
    profile = {
        "width": width,
        "height": height,
        "count": len(labels),
        "dtype": "float32",
        "nodata": np.nan,
        "crs": "EPSG:4326",
        "transform": rasterio.Affine(_size(lon), 0, lon.lower[0], 0, -_size(lat), lat.upper[-1]),
    }
    bands = da.asarray(maps.data).reshape(len(labels), height, width)
    halvings = int(np.ceil(np.log2(max(height, width) / TILE)))
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        plain = path.with_suffix(".plain.tif")
        try:
            with rasterio.open(plain, "w", **_LAYOUT, **profile) as raster:
                writer: Any = _BandWriter(raster)
                progress.compute("Predicting", da.store(bands, writer, compute=False))
                raster.descriptions = labels
                raster.units = [maps.attrs.get("units", "")] * len(labels)
                single = {n: maps[n].values.tolist() for n in _SINGLES if n in maps.coords}
                single = {n: own for n, own in single.items() if n not in maps.dims}
                raster.update_tags(
                    **{k: v for k, v in maps.attrs.items() if k in _TAGS}, **single, **tags
                )
                raster.build_overviews([2**n for n in range(1, halvings + 1)], Resampling.average)
            layout = {**_LAYOUT, "copy_src_overviews": True}
            if len(labels) <= MOST_INTERLEAVED_BANDS:
                layout = {"driver": "COG", "blocksize": TILE, "bigtiff": "if_safer"}
            rasterio.shutil.copy(plain, path, compress="deflate", **layout)
        finally:
            plain.unlink(missing_ok=True)


def _size(cells: Cells) -> float:
    size = (cells.upper[-1] - cells.lower[0]) / len(cells.order)
    if size == 0 or not np.allclose(cells.upper - cells.lower, size):
        raise InputError("A GeoTIFF needs evenly spaced cells. Write .nc or .zarr instead.")
    return float(size)


def _band_labels(maps: xr.DataArray) -> list[str]:
    formats: dict[Any, Callable[[Any], str]] = {
        "time": lambda time: format_time(time, step),
        "month": lambda month: calendar.month_name[month],
        "quarter": "Q{}".format,
    }
    step = time_step(maps) if "time" in maps.dims else ""
    labels = product(*(map(formats.get(dim, str), maps[dim].values) for dim in maps.dims[:-2]))
    return [" ".join(parts) or str(maps.name or "prediction") for parts in labels]

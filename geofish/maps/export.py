"""Maps as zarr, NetCDF or cloud-optimised GeoTIFF."""

import calendar
import uuid
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geofish.core import progress
from geofish.core.axes import horizontal_cells
from geofish.core.errors import InputError, StoreError, listing
from geofish.core.files import PathLike, atomic_file
from geofish.core.steps import format_time, time_step
from geofish.cube.blocks import Identity
from geofish.cube.store import TIME_ENCODING, require_replaceable, write_store, writing
from geofish.sources.formats import GEOTIFF_SUFFIXES

# Marks a single file as written by geofish, and so as geofish's to replace.
_SIGNATURE = "geofish_maps"
_SUFFIXES = (".zarr", ".nc", *GEOTIFF_SUFFIXES)
MOST_BANDS = 65_535


def write_maps(maps: xr.Dataset | xr.DataArray, path: PathLike) -> None:
    """Write the result of `project` or `predict`, in the format that the suffix names.

    `.zarr` and `.nc` hold every variable. `.tif` holds the prediction alone, a band for each map.
    Maps that geofish wrote are replaced; any other file is not.
    """
    path = Path(path).expanduser().resolve()
    require_writable(path)
    maps = (
        maps.to_dataset(name=maps.name or "prediction") if isinstance(maps, xr.DataArray) else maps
    )
    if path.suffix.lower() == ".zarr":
        token = uuid.uuid4().hex
        store_maps(maps, path, lambda labels: token)
    elif path.suffix.lower() == ".nc":
        _write_netcdf(maps, path)
    else:
        _write_geotiff(maps.get("prediction", next(iter(maps.values()))), path)


def store_maps(maps: xr.Dataset, path: Path, identity: Identity, reuse: Path | None = None) -> None:
    """Write maps as zarr. Blocks already stored with the same `identity` are not computed again."""
    identities = dict.fromkeys(map(str, maps.data_vars), identity)
    with writing(path):
        write_store(maps, path, identities, kind="maps", reuse=reuse)


def require_writable(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(
            f"Cannot tell a format from the name {path.name}; end it in {listing(_SUFFIXES)}."
        )
    if suffix == ".zarr":
        require_replaceable(path, "maps")
    elif path.exists() and not _is_signed(path):
        raise StoreError(f"{path} exists, and is not maps that geofish wrote. Choose another name.")


def _is_signed(path: Path) -> bool:
    """The signature is the file's own name, so that a user's edited copy is not taken for ours."""
    try:
        if path.suffix.lower() == ".nc":
            with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as dataset:
                return dataset.attrs.get(_SIGNATURE) == path.name
        import rasterio

        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.open(path, driver="GTiff") as raster,
        ):
            return raster.tags().get(_SIGNATURE) == path.name
    except (OSError, ValueError):
        return False


def _write_netcdf(maps: xr.Dataset, path: Path) -> None:
    maps = maps.drop_encoding().assign_attrs({"Conventions": "CF-1.10", _SIGNATURE: path.name})
    encoding: dict = {name: {"_FillValue": None} for name in maps.coords}
    if "time" in maps.coords:
        encoding["time"] = TIME_ENCODING
    for name, variable in maps.items():
        chunks = variable.data.chunksize if variable.chunks else None
        encoding[name] = {"zlib": True, "complevel": 1, "chunksizes": chunks}
    with atomic_file(path) as temporary:
        progress.compute(
            "Predicting",
            maps.to_netcdf(temporary, engine="netcdf4", encoding=encoding, compute=False),
        )


def _write_geotiff(prediction: xr.DataArray, path: Path) -> None:
    import dask.array as da
    import rasterio
    import rasterio.shutil

    if prediction.sizes.get("scenario") == 1:
        prediction = prediction.isel(scenario=0)
    lat, lon = horizontal_cells(prediction)
    sizes = [cells.upper - cells.lower for cells in (lat, lon)]
    prediction = prediction.transpose(..., "lat", "lon").isel(lat=lat.order[::-1], lon=lon.order)
    labels = _band_labels(prediction)
    if (
        not all(np.allclose(size, size[0]) and size[0] > 0 for size in sizes)
        or len(labels) > MOST_BANDS
    ):
        raise InputError(
            f"A GeoTIFF needs evenly spaced cells and at most {MOST_BANDS:,} maps. "
            "Write .nc or .zarr instead."
        )
    height, width = prediction.shape[-2:]
    profile = {
        "width": width,
        "height": height,
        "count": len(labels),
        "dtype": "float32",
        "nodata": np.nan,
    }
    transform = rasterio.Affine(sizes[1][0], 0, lon.lower[0], 0, -sizes[0][0], lat.upper[-1])
    bands = da.asarray(prediction.data).reshape(len(labels), height, width)
    with atomic_file(path) as temporary:
        plain = temporary.with_suffix(".plain.tif")
        try:
            with rasterio.open(
                plain,
                "w",
                "GTiff",
                crs="EPSG:4326",
                transform=transform,
                interleave="band",
                tiled=True,
                BIGTIFF="IF_SAFER",
                **profile,
            ) as raster:
                writer: Any = _BandWriter(raster)
                progress.compute("Predicting", da.store(bands, writer, compute=False))
                raster.descriptions = labels
                raster.units = [prediction.attrs.get("units", "")] * len(labels)
                raster.update_tags(
                    long_name=prediction.attrs.get("long_name", ""), **{_SIGNATURE: path.name}
                )
            rasterio.shutil.copy(
                plain,
                temporary,
                driver="COG",
                compress="deflate",
                resampling="average",
                BIGTIFF="IF_SAFER",
            )
        finally:
            plain.unlink(missing_ok=True)


class _BandWriter:
    """Takes dask's blocks, so that no more than a few are in memory."""

    def __init__(self, raster: Any) -> None:
        self.raster = raster

    def __setitem__(self, key: tuple[slice, slice, slice], block: np.ndarray) -> None:
        bands, rows, columns = key
        window = ((rows.start, rows.stop), (columns.start, columns.stop))
        self.raster.write(block, list(range(bands.start + 1, bands.stop + 1)), window=window)


def _band_labels(prediction: xr.DataArray) -> list[str]:
    def texts(dim: str) -> list[str]:
        values = prediction[dim].values
        if dim == "time":
            return [format_time(time, time_step(prediction)) for time in values]
        formats = {"month": lambda month: calendar.month_name[month], "quarter": "Q{}".format}
        return [formats.get(dim, str)(value) for value in values]

    labels = product(*(texts(str(dim)) for dim in prediction.dims[:-2]))
    return [" ".join(parts) or "prediction" for parts in labels]

"""Opening a file of any format with its numbers still as stored."""

from pathlib import Path

import xarray as xr

from geofish.core.errors import InputError

GEOTIFF_SUFFIXES = (".tif", ".tiff")
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _ZARR_MARKERS) if path.is_dir() else False


def open_stored(path: Path) -> xr.Dataset:
    """A lazy dataset that is neither unpacked nor masked, with its times still numbers."""
    if path.suffix.lower() in GEOTIFF_SUFFIXES:
        from geofish.sources.geotiff import open_geotiff

        return open_geotiff(path)
    if path.is_dir() and not is_zarr(path):
        raise InputError(
            f"{path} is a folder, but not a zarr store. For the files in it, use a pattern "
            f"such as {path / '*.nc'}."
        )
    try:
        dataset = _open_with_xarray(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as NetCDF, zarr or GeoTIFF ({error}). If it was downloaded, "
            "it may be incomplete or still zipped."
        ) from None
    _refuse_truncated(path, dataset)
    return dataset


def _open_with_xarray(path: Path) -> xr.Dataset:
    backend: dict = {"engine": "netcdf4"}
    if path.is_dir():
        from geofish.sources.chunks import zarr_store

        backend = {"engine": "zarr", "consolidated": False}
        path = zarr_store(path)
    return xr.open_dataset(
        path,
        mask_and_scale=False,
        decode_times=False,
        decode_timedelta=False,
        cache=False,
        create_default_indexes=False,
        **backend,
    )


def _refuse_truncated(path: Path, dataset: xr.Dataset) -> None:
    """The NetCDF library reads the lost end of a classic file as zeros, without a word."""
    if path.is_dir():
        return
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    expected = sum(v.nbytes for v in dataset.variables.values() if v.dtype.kind in "iuf")
    if is_classic and path.stat().st_size < expected:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes, but its header promises at least "
            f"{expected:,}: it is cut short. Download or copy it again."
        )

"""Opening a file of any format with its numbers still as stored."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import xarray as xr

from geofish.core.errors import InputError
from geofish.core.files import Location
from geofish.sources.archives import first_bytes
from geofish.sources.classic import require_whole

GEOTIFF_SUFFIXES = (".tif", ".tiff")
INDEX_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".ascii")
AS_STORED: dict = dict.fromkeys(
    ("mask_and_scale", "decode_times", "decode_timedelta", "cache", "create_default_indexes"), False
)
# No thread may close a NetCDF file while another is about to read it.
NETCDF_LOCK = threading.RLock()
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _ZARR_MARKERS) if path.is_dir() else False


@contextmanager
def stored_datasets(paths: list[Path]) -> Iterator[dict[Location, xr.Dataset]]:
    """Each file opened, and released at the end."""
    datasets: dict[Location, xr.Dataset] = {}
    with ExitStack() as stack:
        for path in paths:
            datasets[path] = _open_stored(path)
            stack.callback(release, datasets[path])
        yield datasets


def _open_stored(path: Path) -> xr.Dataset:
    """A lazy dataset that is neither unpacked nor masked, with its times still numbers."""
    if path.suffix.lower() in GEOTIFF_SUFFIXES:
        from geofish.sources.geotiff import open_geotiff

        return open_geotiff(path)
    if (magic := first_bytes(path)) == b"GRIB":
        from geofish.sources.grib import open_grib

        return open_grib(path, AS_STORED)
    if magic == b"\x0e\x03\x13\x01":
        from geofish.sources.hdf4 import open_hdf4

        return open_hdf4(path)
    if path.suffix.lower() in INDEX_SUFFIXES:
        from geofish.sources.indices import open_index_table

        return open_index_table(path)
    if path.is_dir() and not is_zarr(path):
        raise InputError(
            f"{path} is a folder, but not a zarr store. For the files in it, use a pattern "
            f"such as {path / '*.nc'}."
        )
    if path.is_file():
        require_whole(path)
    try:
        return _open_with_xarray(path)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as NetCDF, zarr or GeoTIFF ({error}). If it was downloaded, "
            "it may be incomplete."
        ) from None


def release(dataset: xr.Dataset) -> None:
    """Close a dataset's file, which a later read opens again.

    HDF5 shares one open file among all its readers. A handle that stayed open would lock other
    programs out, and go on serving the old content of a file that has been written anew.
    """
    if store := dataset.encoding.get("netcdf_store"):
        with NETCDF_LOCK:
            store.close()


def _open_with_xarray(path: Path) -> xr.Dataset:
    if path.is_dir():
        from geofish.sources.chunks import zarr_store

        return xr.open_dataset(zarr_store(path), engine="zarr", consolidated=False, **AS_STORED)
    with NETCDF_LOCK:
        store = xr.backends.NetCDF4DataStore.open(str(path.resolve()))
        dataset = xr.open_dataset(store, **AS_STORED)
    dataset.encoding["netcdf_store"] = store
    return dataset

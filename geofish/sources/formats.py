"""Opening a file of any format with its numbers still as stored."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import xarray as xr

from geofish.core.errors import InputError

GEOTIFF_SUFFIXES = (".tif", ".tiff")
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _ZARR_MARKERS) if path.is_dir() else False


@contextmanager
def stored_datasets(paths: list[Path]) -> Iterator[dict[Path, xr.Dataset]]:
    """Each file opened, and released at the end."""
    datasets: dict[Path, xr.Dataset] = {}
    with ExitStack() as stack:
        for path in paths:
            datasets[path] = _open_stored(path)
            stack.callback(release, datasets[path])
            _refuse_truncated(path, datasets[path])
        yield datasets


def _open_stored(path: Path) -> xr.Dataset:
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
        return _open_with_xarray(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as NetCDF, zarr or GeoTIFF ({error}). If it was downloaded, "
            "it may be incomplete or still zipped."
        ) from None


def release(dataset: xr.Dataset) -> None:
    """Close a dataset's file, which a later read opens again.

    HDF5 shares one open file among all its readers. A handle that stayed open would lock other
    programs out, and go on serving the old content of a file that has been written anew.
    """
    if store := dataset.encoding.get("netcdf_store"):
        store.close()


def _open_with_xarray(path: Path) -> xr.Dataset:
    as_stored: dict = dict.fromkeys(
        ("mask_and_scale", "decode_times", "decode_timedelta", "cache", "create_default_indexes"),
        False,
    )
    if path.is_dir():
        from geofish.sources.chunks import zarr_store

        return xr.open_dataset(zarr_store(path), engine="zarr", consolidated=False, **as_stored)
    store = xr.backends.NetCDF4DataStore.open(str(path.resolve()))
    dataset = xr.open_dataset(store, **as_stored)
    dataset.encoding["netcdf_store"] = store
    return dataset


def _refuse_truncated(path: Path, dataset: xr.Dataset) -> None:
    """The NetCDF library reads the lost end of a classic file as zeros, without a word."""
    if "netcdf_store" not in dataset.encoding:
        return
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    expected = sum(v.nbytes for v in dataset.variables.values() if v.dtype.kind in "iuf")
    if is_classic and path.stat().st_size < expected:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes, but its header promises at least "
            f"{expected:,}: it is cut short. Download or copy it again."
        )

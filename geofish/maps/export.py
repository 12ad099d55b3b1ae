"""Maps as zarr, NetCDF or cloud-optimised GeoTIFF."""

import os
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from geofish.core import cluster, progress
from geofish.core.buckets import Place, S3Path, place
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, StoreError, listing
from geofish.core.files import PathLike
from geofish.core.writing import atomic_file
from geofish.cube.blocks import Identity
from geofish.cube.store import TIME_ENCODING, require_replaceable, write_store, writing
from geofish.sources.formats import GEOTIFF_SUFFIXES

# Marks a single file as written by geofish, and so as geofish's to replace.
_SIGNATURE = "geofish_maps"
# A store of this kind never takes the place of a run's maps.
_KIND = "predictions"
_SUFFIXES = (".zarr", ".nc", *GEOTIFF_SUFFIXES)


def write_maps(maps: xr.Dataset | xr.DataArray, path: PathLike) -> None:
    """Write the result of `project` or `predict`, in the format that the suffix names.

    `.zarr` and `.nc` hold every variable. `.tif` holds the prediction alone, a band for each map.
    Maps that geofish wrote are replaced; any other file is not. `.zarr` may go to `s3://`.
    """
    target, maps = place(path), as_dataset(maps)
    require_writable(target)
    if isinstance(target, S3Path) or _suffix(target) == ".zarr":
        # Nothing that is stored already can be known to be these maps.
        token = uuid.uuid4().hex
        store_maps(maps, target, lambda labels: token, kind=_KIND)
    else:
        _write_file(maps, target)


def _write_file(maps: xr.Dataset, path: Path) -> None:
    is_netcdf = _suffix(path) == ".nc"
    maps = maps if is_netcdf else maps[["prediction" if "prediction" in maps else next(iter(maps))]]
    # Even seconds, which every file system can keep.
    written = int(time.time()) // 2 * 2 - 2
    signature = {_SIGNATURE: f"{path.name} {written}"}
    with atomic_file(path) as temporary, _within_reach(maps) as maps:
        if is_netcdf:
            _write_netcdf(maps.assign_attrs(signature), temporary)
        else:
            from geofish.maps.geotiff import write_geotiff

            write_geotiff(next(iter(maps.values())), temporary, signature)
        os.utime(temporary, (written, written))


@contextmanager
def _within_reach(maps: xr.Dataset) -> Iterator[xr.Dataset]:
    if not cluster.current_client():
        yield maps
        return
    with (
        progress.track("Predicting on the cluster") as update,
        cluster.gathered(maps, update) as held,
    ):
        yield held


def store_maps(
    maps: xr.Dataset, path: Place, identity: Identity, *, kind: str, reuse: Place | None = None
) -> None:
    """Write maps as zarr. Blocks already stored with the same `identity` are not computed again."""
    identities = dict.fromkeys(map(str, maps.data_vars), identity)
    with writing(path) as shelf:
        write_store(maps, shelf, identities, kind=kind, reuse=reuse)


def require_writable(path: Place) -> None:
    suffix = _suffix(path)
    if suffix not in _SUFFIXES:
        raise InputError(
            f"Cannot tell a format from the name {path.name}; end it in {listing(_SUFFIXES)}."
        )
    if suffix == ".zarr":
        require_replaceable(path, _KIND)
    elif isinstance(path, S3Path):
        raise InputError(f"Only .zarr can be written to S3. Write {path.name} to a folder.")
    elif path.exists() and not _is_signed(path):
        raise StoreError(
            f"{path} exists, and is not maps as geofish left them. Choose another name."
        )


def _suffix(path: Place) -> str:
    return Path(path.name).suffix.lower()


def _is_signed(path: Path) -> bool:
    """The signature is the file's name and time, which an edit or a copy changes."""
    try:
        if _suffix(path) == ".nc":
            with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as dataset:
                tags = dataset.attrs
        else:
            import rasterio

            with (
                warnings.catch_warnings(action="ignore"),
                rasterio.open(path, driver="GTiff") as raster,
            ):
                tags = raster.tags()
    except OSError, ValueError:
        return False
    return tags.get(_SIGNATURE) == f"{path.name} {path.stat().st_mtime:.0f}"


def _write_netcdf(maps: xr.Dataset, path: Path) -> None:
    maps = maps.drop_encoding().assign_attrs(Conventions="CF-1.10")
    encoding: dict = {name: {"_FillValue": None} for name in maps.coords}
    if "time" in maps.coords:
        encoding["time"] = TIME_ENCODING
    for name, variable in maps.items():
        chunks = variable.data.chunksize if variable.chunks else None
        encoding[name] = {"zlib": True, "complevel": 1, "chunksizes": chunks}
    write = maps.to_netcdf(path, engine="netcdf4", encoding=encoding, compute=False)
    progress.compute("Predicting", write)

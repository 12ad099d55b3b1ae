"""Maps as zarr, NetCDF or cloud-optimised GeoTIFF."""

import uuid
import warnings
from pathlib import Path

import xarray as xr

from geofish.core import progress
from geofish.core.errors import InputError, StoreError, listing
from geofish.core.files import PathLike, atomic_file
from geofish.cube.blocks import Identity
from geofish.cube.store import TIME_ENCODING, require_replaceable, write_store, writing
from geofish.sources.formats import GEOTIFF_SUFFIXES

# Marks a single file as written by geofish, and so as geofish's to replace.
_SIGNATURE = "geofish_maps"
_SUFFIXES = (".zarr", ".nc", *GEOTIFF_SUFFIXES)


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
        # Nothing that is stored already can be known to be these maps.
        token = uuid.uuid4().hex
        store_maps(maps, path, lambda labels: token)
    elif path.suffix.lower() == ".nc":
        _write_netcdf(maps, path)
    else:
        from geofish.maps.geotiff import write_geotiff

        prediction = maps.get("prediction", next(iter(maps.values())))
        write_geotiff(prediction, path, {_SIGNATURE: path.name})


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

"""`open_cube` and `write_cube`."""

import uuid
from typing import Any

import numpy as np
import xarray as xr
from dask.base import is_dask_collection
from dask.tokenize import tokenize

from geofish.core.axes import DIMENSION_ORDER, coordinate
from geofish.core.buckets import Place, S3Path, place
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, MissingFileError, UnitsError, listing
from geofish.core.files import MANIFEST, PathLike, existing_path
from geofish.core.hashes import digest
from geofish.core.notes import read_json
from geofish.core.steps import step_attributes, time_spans, time_step
from geofish.core.units import normalise_unit
from geofish.cube.blocks import Block, Identity, chunk_shape, map_last
from geofish.cube.store import is_store, open_store, require_replaceable, write_store, writing
from geofish.sources.fields import list_fields, open_field

# The first layers of a graph: geofish's own readers, and arrays in memory.
_NAMED_BY_CONTENT = ("original-field-", "original-unread-", "original-store-", "array-", "xarray-")


def open_cube(path: PathLike) -> xr.Dataset:
    """A cube or maps that geofish wrote, or every field of another file, tidy and lazy."""
    if is_store(store := place(path)):
        return open_store(store)
    if isinstance(store, S3Path):
        raise MissingFileError(f"There is no store that geofish wrote at {store}.")
    path = existing_path(path)
    fields = {name: open_field(path, name) for name in list_fields(path)}
    try:
        return xr.merge(
            [field.rename(name) for name, field in fields.items()], join="exact"
        ).drop_attrs(deep=False)
    except ValueError:
        raise InputError(
            f"The variables of {path} ({listing(fields)}) are not on one grid. "
            "Build a cube from them first."
        ) from None


def write_cube(cube: xr.Dataset, path: PathLike, *, append: bool = False) -> xr.Dataset:
    """Store a tidy Dataset as zarr, and give it back opened from there.

    The write is atomic. Called again after a kill, it resumes if the data are in memory or were
    opened by geofish. `path` may be `s3://BUCKET/NAME`.

    Parameters
    ----------
    append : bool
        Add the cube's time steps to those stored, which are not rewritten. A step that is
        already there is replaced. The grid, the variables and their units must be the same.
    """
    store, cube = place(path), as_dataset(cube)
    require_replaceable(store, "cube")
    with writing(store) as shelf:
        manifest = read_json(store / MANIFEST)
        stored = open_store(store) if append and manifest else None
        cube = _tidy(cube, stored)
        whole = cube if stored is None else _extended(stored, cube, store)
        # These keys serve to resume a write, never to pass over what a finished one stored.
        generation = digest(manifest)
        identities = {str(name): _identity(v.data, generation) for name, v in whole.items()}

        def unchanged(block: Block) -> bool:
            return stored is not None and _is_untouched(block, stored, cube, whole)

        write_store(whole, shelf, identities, kind="cube", unchanged=unchanged)
    return open_store(store)


def _identity(data: Any, generation: str) -> Identity:
    """dask's name for what others read need not change with their files, so that starts anew."""
    layers = data.dask.dependencies if is_dask_collection(data) else {}
    is_known = all(needs or name.startswith(_NAMED_BY_CONTENT) for name, needs in layers.items())
    token = tokenize(data, generation) if is_known else uuid.uuid4().hex
    return lambda labels: token


def _tidy(cube: xr.Dataset, stored: xr.Dataset | None) -> xr.Dataset:
    cube = cube.copy()
    bounds = {cube[name].attrs.get("bounds") for name in cube.coords}
    cube = cube.drop_vars([name for name in cube.data_vars if name in bounds])
    for name in cube.coords:
        cube[name].attrs.pop("bounds", None)
    cube = map_last(cube.transpose(*(dim for dim in DIMENSION_ORDER if dim in cube.dims), ...))
    if "time" not in cube.dims:
        return cube
    if cube.sizes["time"] == 1 and stored is not None and "time" in stored.dims:
        # A lone time says nothing of its step, unless it carries the attribute.
        attrs = {"step": time_step(stored), **cube["time"].attrs}
        cube = cube.assign_coords(time=("time", cube["time"].values, attrs))
    return _with_times(cube, time_spans(cube).starts, time_step(cube))


def _with_times(cube: xr.Dataset, starts: np.ndarray, step: str) -> xr.Dataset:
    return cube.assign_coords(time=coordinate("time", starts, **step_attributes(starts, step)))


def _extended(stored: xr.Dataset, cube: xr.Dataset, path: Place) -> xr.Dataset:
    _require_compatible(stored, cube, path)
    series = [name for name in stored.data_vars if "time" in stored[name].dims]
    earlier = stored[series].isel(time=~np.isin(stored["time"], cube["time"]))
    later = cube[series].assign_coords({dim: stored[dim] for dim in earlier.dims if dim != "time"})
    joined = xr.concat([earlier, later], "time", join="exact", coords="minimal", compat="override")
    if not joined.indexes["time"].is_monotonic_increasing:
        joined = joined.sortby("time")
    others = {
        name: cube.get(name, stored[name]).variable
        for name in stored.data_vars
        if name not in series
    }
    whole = stored.drop_dims("time").assign({**others, **joined.data_vars})
    return _with_times(whole, joined["time"].values, time_step(stored))


def _require_compatible(stored: xr.Dataset, cube: xr.Dataset, path: Place) -> None:
    if "time" not in stored.dims or "time" not in cube.dims:
        raise InputError(f"Cannot append to {path}: both cubes need a `time` dimension.")
    series = {name for name in stored.data_vars if "time" in stored[name].dims}
    if not series <= set(cube.data_vars) <= set(stored.data_vars):
        raise InputError(
            f"Cannot append the variables {listing(cube.data_vars)} to {path}, which has "
            f"{listing(stored.data_vars)}. Give each of its series, and nothing that it lacks."
        )
    # A single label tells what was selected, such as a depth; a date may be that of each file.
    selected = [
        name
        for name, labels in cube.coords.items()
        if name in stored.coords and not labels.dims and labels.dtype.kind != "M"
    ]
    for dim in [dim for dim in (*cube.dims, *selected) if dim != "time"]:
        is_stored = dim in stored.dims or dim in selected
        if not is_stored or not _are_alike(stored[dim].values, cube[dim].values):
            raise InputError(
                f"Cannot append to {path}: the {dim} coordinates differ from those stored. "
                "Select or regrid the new steps to match the store first."
            )
    step = time_step(stored)
    if time_step(cube) != step:
        raise InputError(
            f"Cannot append steps of a {time_step(cube)} to {path}, whose step is a {step}."
        )
    for name, field in cube.items():
        depths = [f.attrs.get("depth") for f in (field, stored[name])]
        if depths[0] != depths[1]:
            raise InputError(
                f"Cannot append '{name}' at the depth {depths[0]} to {path}, "
                f"where it is at {depths[1]}."
            )
        units = [normalise_unit(str(f.attrs.get("units", ""))) for f in (field, stored[name])]
        if field.dims != stored[name].dims or units[0] != units[1]:
            raise UnitsError(
                f"Cannot append '{name}' in '{units[0]}' on {field.dims} to {path}, where it is "
                f"in '{units[1]}' on {stored[name].dims}. Convert it first."
            )


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape == second.shape and {first.dtype.kind, second.dtype.kind} <= set("iuf"):
        return np.allclose(first, second, rtol=0, atol=1e-9, equal_nan=True)
    return np.array_equal(first, second)


def _is_untouched(block: Block, stored: xr.Dataset, added: xr.Dataset, whole: xr.Dataset) -> bool:
    field = whole[block.variable]
    if "time" not in field.dims:
        return block.variable not in added
    length = chunk_shape(field)[0]
    before, after = (c["time"].values[block.index[0] * length :][:length] for c in (stored, whole))
    return np.array_equal(before, after) and not np.isin(after, added["time"].values).any()

"""One value from each water column, whether its levels are fixed, terrain-following or sampled."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import DIMENSION_ORDER, LEVEL
from geofish.core.errors import InputError, require_type
from geofish.cube.column_kernels import Column, Floor, Kind, column_kernel
from geofish.sources.reading import in_whole_columns

# Ocean models start a little below the surface: GLORYS at 0.49 m, GODAS at 5 m.
SURFACE_LAYER = 10.0
# A coarse model's first layer reaches the surface although its middle lies deeper.
DEEPEST_FIRST_LEVEL = 25.0
# Levels that go this deep are the whole ocean's, so a value at the last one is the floor's.
FULL_DEPTH = 5000.0


def vertical_dim(field: xr.DataArray) -> str | None:
    has_own_depths = LEVEL in field.dims and "depth" in field.coords
    return LEVEL if has_own_depths else "depth" if "depth" in field.dims else None


def reaches_surface(levels: np.ndarray) -> bool:
    """Whether the first of some ascending levels can stand for the surface."""
    is_thick = len(levels) > 1 and levels[0] <= min(
        DEEPEST_FIRST_LEVEL, (levels[1] - levels[0]) / 2
    )
    return bool(levels[0] <= SURFACE_LAYER or is_thick)


def over_columns(
    kind: Kind, fields: list[xr.DataArray], *settings: float, deepest: float = np.inf
) -> tuple[xr.DataArray, xr.DataArray]:
    """The value of each column, and whether it had data but not what was looked for.

    Levels are read only down to the first below `deepest`.
    """
    field, dim = _checked(fields)
    if dim == "depth" and not field.indexes["depth"].is_monotonic_increasing:
        fields = [each.sortby("depth") for each in fields]
    field, axis, depths = fields[0], field.dims.index(dim), fields[0]["depth"]
    arrays = [each.transpose(*field.dims).data for each in fields]
    count = field.sizes[dim]
    if dim == LEVEL:
        column = _own_levels(depths.attrs)
        arrays.append(depths.variable.set_dims(dict(field.sizes)).data)
        levels = None
    else:
        count = min(int(np.searchsorted(depths.values, deepest)) + 1, count)
        levels = depths.values[:count].astype(np.float32)
        floor = Floor.LAST_VALUE if levels[-1] >= FULL_DEPTH else Floor.ABOVE_A_GAP
        column = Column(float(levels[0]) if reaches_surface(depths.values) else 0.0, floor, False)

    options = (kind, column, tuple(map(np.float32, (*settings, 0, 0)[:2])), axis, levels)
    if any(isinstance(array, da.Array) for array in arrays):
        arrays = in_whole_columns(arrays, axis, count)
        chunks = (*arrays[0].chunks[:axis], (2,), *arrays[0].chunks[axis + 1 :])
        meta = np.empty((0,) * field.ndim, np.float32)
        both = da.map_blocks(_reduce_block, *arrays, options=options, chunks=chunks, meta=meta)
    else:
        both = _reduce_block(
            *(a[(slice(None),) * axis + (slice(count),)] for a in arrays), options=options
        )
    template = field.drop_vars("depth").isel({dim: 0}, drop=True).drop_encoding()
    value, flag = (template.copy(data=both[(slice(None),) * axis + (part,)]) for part in (0, 1))
    return value, flag


def _checked(fields: list[xr.DataArray]) -> tuple[xr.DataArray, str]:
    for field in fields:
        require_type("The field", field, xr.DataArray, "a field with levels, as open_field gives")
        if (dim := vertical_dim(field)) is None or field.sizes[dim] == 0:
            raise InputError(
                f"'{field.name}' has the dimensions {field.dims}; expected levels of depth. "
                "Use a variable with all its levels, and leave out `depth`."
            )
    require_same_cells(*fields)
    return fields[0], str(vertical_dim(fields[0]))


def require_same_cells(first: xr.DataArray, *others: xr.DataArray) -> None:
    """Refuse fields that xarray would silently cut down to what they share."""
    axes = [name for name in DIMENSION_ORDER if name in first.coords]
    for other in others:
        # Depths of their own are too many to compare, and follow from the rest.
        differing = [
            name
            for name in axes
            if LEVEL not in first[name].dims
            and not (name in other.coords and first[name].variable.equals(other[name].variable))
        ]
        if differing or dict(first.sizes) != dict(other.sizes):
            raise InputError(
                f"'{first.name}' and '{other.name}' differ in {', '.join(differing) or 'size'}; "
                "expected them at the same times and places. Take both from one product."
            )


def _own_levels(attrs: dict) -> Column:
    surface = np.inf if attrs.get("top") == "surface" else SURFACE_LAYER
    floor = Floor.LAST_VALUE if attrs.get("bottom") == "floor" else Floor.UNKNOWN
    return Column(surface, floor, attrs.get("levels") == "sampled")


def _reduce_block(*blocks: np.ndarray, options: tuple) -> Any:
    kind, column, settings, axis, levels = options
    shape = blocks[0].shape
    outer, inner = (int(np.prod(sizes)) for sizes in (shape[:axis], shape[axis + 1 :]))
    flat = [np.ascontiguousarray(b, np.float32).reshape(outer, shape[axis], inner) for b in blocks]
    depths = flat.pop() if levels is None else levels.reshape(1, -1, 1)
    results = np.empty((outer, 2, inner), np.float32)
    column_kernel(kind, levels is None)(column, settings, flat[0], flat[-1], depths, results)
    return results.reshape(*shape[:axis], 2, *shape[axis + 1 :])

"""A field's value at one depth, or at the sea floor."""

from numbers import Real

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import LEVEL
from geofish.core.datasets import also_for_datasets
from geofish.core.errors import InputError, require_type
from geofish.core.lineage import derived
from geofish.cube.column_kernels import SAME_DEPTH, Kind
from geofish.cube.columns import over_columns, reaches_surface, vertical_dim
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import interpolation_weights


@also_for_datasets(lambda field, *_, **__: vertical_dim(field) is not None)
def at_depth(field: xr.DataArray, depth: float) -> xr.DataArray:
    """`field` at `depth` metres, by linear interpolation between levels; lazy if `field` is.

    The result is NaN where either level is, so below the sea floor. A depth above the first
    level takes that level's value, provided that it lies in the surface layer.
    """
    require_type("`depth`", depth, Real, "one number of metres")
    if vertical_dim(field) == LEVEL:
        if depth < 0:
            raise InputError(f"`depth` is {depth:g}; expected metres, positive down.")
        result = over_columns(Kind.AT_DEPTH, [field], depth)[0]
        return result.assign_attrs(
            derived(field, f"interpolation to {depth:g} m"), depth=float(depth)
        )
    if "depth" not in field.dims:
        return _single_level(field, depth)
    weights = depth_weights(field["depth"].values, depth, str(field.name))
    axis = field.dims.index("depth")
    template = field.isel(depth=0, drop=True)
    result = template.copy(data=weighted_mean(field.data, {axis: weights}, 1.0).squeeze(axis))
    levels = [f"{level:g}" for level in field["depth"].values[weights.indices]]
    how = f"the level at {levels[0]} m"
    if len(levels) > 1:
        how = f"interpolation to {depth:g} m between {levels[0]} and {levels[1]} m"
    result.encoding = {}
    result.attrs = {
        **derived(field, how),
        "depth": float(depth),
    }
    return result


@also_for_datasets(lambda field: vertical_dim(field) is not None)
def at_bottom(field: xr.DataArray) -> xr.DataArray:
    """`field` at the last level above the sea floor; NaN where its levels end in open water."""
    if vertical_dim(field) == LEVEL and field["depth"].attrs.get("bottom") != "floor":
        raise InputError(
            f"The levels of '{field.name}' do not reach the sea floor. Give a `depth`."
        )
    result = over_columns(Kind.AT_BOTTOM, [field])[0]
    return result.assign_attrs(derived(field, "the last level above the sea floor"))


def depth_weights(levels: np.ndarray, depth: float, name: str) -> csr_array:
    """Weights on `levels`, in any order, that give the value at `depth`."""
    order = np.argsort(levels)
    ascending = levels[order].astype(np.float64)
    nearest = int(np.argmin(np.abs(ascending - depth)))
    top = ascending[0]
    if abs(ascending[nearest] - depth) <= SAME_DEPTH or (
        0 <= depth < top and reaches_surface(ascending)
    ):
        return csr_array(([1.0], ([0], [order[nearest]])), shape=(1, len(levels)))
    if not top < depth < ascending[-1]:
        held = f"levels from {top:g} to {ascending[-1]:g}" if len(levels) > 1 else f"only {top:g}"
        raise InputError(
            f"Cannot take '{name}' at {depth:g} m: it has {held} m. Choose a `depth` within "
            "them, in metres and positive down."
        )
    weights = interpolation_weights(ascending, np.array([depth]))
    return csr_array((weights.data, order[weights.indices], weights.indptr), shape=weights.shape)


def _single_level(field: xr.DataArray, depth: float) -> xr.DataArray:
    level = field.coords.get("depth", field.attrs.get("depth"))
    if isinstance(level, str):
        raise InputError(
            f"'{field.name}' is {level}, so it has no value at {depth:g} m. Use all levels."
        )
    if level is None and depth != 0:
        raise InputError(
            f"'{field.name}' has no depth axis, so it cannot be taken at {depth:g} m. "
            "Leave out `depth`, or use a file with levels."
        )
    depth_weights(np.array([0.0 if level is None else float(level)]), depth, str(field.name))
    return field

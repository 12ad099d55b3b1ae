"""Filling gaps, only as far as asked and with a mark on each value that was made up."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numba import njit

from geofish.core.axes import km_to_chord
from geofish.core.errors import InputError
from geofish.core.lineage import derived, with_ancillaries
from geofish.core.steps import all_seasons
from geofish.cube.derived.history import is_unbroken, require_steps
from geofish.cube.derived.inputs import require_field
from geofish.spatial.mesh import Mesh
from geofish.spatial.regridding import plane_of

MOST_KM = 1000


def fill_gaps(field: xr.DataArray, steps: int | None = None, km: float | None = None) -> xr.Dataset:
    """The field with gaps filled, and NAME_filled, which is 1 for each value that was.

    Parameters
    ----------
    steps : int, optional
        Interpolate across runs of up to so many missing steps. A longer run, or one at either end
        of a series, stays missing. The result uses later values, so it is no input to a forecast.
    km : float, optional
        Then take the nearest value within this distance. That also reaches onto land.
    """
    require_field(field)
    if steps is None and km is None:
        raise InputError("Filling gaps needs a bound: `steps`, `km` or both.")
    if km is not None and not 0 < km <= MOST_KM:
        raise InputError(f"`km` is {km}; expected a distance above 0, up to {MOST_KM:,}.")
    filled, how = field.astype(np.float32), []
    if steps is not None:
        filled = _in_time(filled, steps)
        how.append(f"of up to {steps} step(s) interpolated")
    if km is not None:
        filled = _in_space(filled, km)
        how.append(f"filled from the nearest cell within {km:g} km")
    mark = (field.isnull() + 0 * filled).astype(np.float32).drop_attrs(deep=False)
    mark.attrs = {"long_name": "1 where the value fills a gap", "units": "1"}
    return with_ancillaries(
        filled.assign_attrs(derived(field, f"gaps {', then '.join(how)}")), filled=mark
    )


def _in_time(field: xr.DataArray, steps: int) -> xr.DataArray:
    timing = require_steps(field, steps)
    if timing == "time":
        is_regular = is_unbroken(field)
    else:
        is_regular = np.array_equal(field[timing], all_seasons(timing))
    if not is_regular:
        raise InputError(f"'{field.name}' lacks some steps altogether. `resample` it first.")
    series = field.transpose(timing, ...)
    settings: dict[str, Any] = {"longest": int(steps), "is_cyclic": timing != "time"}
    data = series.data
    if not isinstance(data, da.Array):
        values = _interpolated(data, **settings)
    elif timing != "time" or len(data) <= 2 * steps:
        values = data.rechunk({0: -1}).map_blocks(_interpolated, meta=data._meta, **settings)
    else:
        values = data.map_overlap(
            _interpolated, {0: int(steps)}, "none", meta=data._meta, **settings
        )
    return series.copy(data=values).transpose(*field.dims)


def _interpolated(block: np.ndarray, longest: int, is_cyclic: bool) -> np.ndarray:
    values = np.concatenate([block] * (3 if is_cyclic else 1))
    _bridge(values.reshape(len(values), -1), longest)
    return values[len(block) : 2 * len(block)] if is_cyclic else values


@njit(nogil=True, cache=True)
def _bridge(values: np.ndarray, longest: int) -> None:
    last = np.full(values.shape[1], -longest - 2)
    for step in range(len(values)):
        for cell in range(values.shape[1]):
            if not np.isnan(values[step, cell]):
                before = last[cell]
                if 1 < step - before <= longest + 1:
                    slope = (values[step, cell] - values[before, cell]) / (step - before)
                    for gap in range(before + 1, step):
                        values[gap, cell] = values[before, cell] + slope * (gap - before)
                last[cell] = step


def _in_space(field: xr.DataArray, km: float) -> xr.DataArray:
    maps = field.transpose(..., *plane_of(field))
    data: Any = maps.data
    settings: dict[str, Any] = {"points": Mesh.of(maps).points, "reach": km_to_chord(km)}
    if isinstance(data, da.Array):
        whole = data.rechunk({data.ndim - 2: -1, data.ndim - 1: -1})
        values = whole.map_blocks(_from_nearest, meta=data._meta, **settings)
    else:
        values = _from_nearest(data, **settings)
    return maps.copy(data=values).transpose(*field.dims)


def _from_nearest(block: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    from scipy.ndimage import binary_erosion
    from scipy.spatial import KDTree

    result, is_placed = np.array(block, order="C"), np.isfinite(points[..., 0])
    for plane in result.reshape(-1, *block.shape[-2:]):
        has_value = np.isfinite(plane) & is_placed
        is_gap = ~has_value & is_placed
        # The nearest value is always on the rim of a patch of values.
        rim = has_value & ~binary_erosion(has_value, np.ones((3, 3), bool))
        if rim.any() and is_gap.any():
            _, nearest = KDTree(points[rim]).query(points[is_gap], distance_upper_bound=reach)
            plane[is_gap] = np.append(plane[rim], np.float32(np.nan))[nearest]
    return result

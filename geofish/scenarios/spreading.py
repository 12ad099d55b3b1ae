"""A field of changes, carried lazily to another field's steps, depths and cells."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import Cells, find_axis, horizontal_cells, wrap_longitudes
from geofish.core.errors import InputError
from geofish.core.grid import Box
from geofish.core.steps import Spans, season_spans, time_spans, timing_of
from geofish.cube.temporal import climatology
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.regridding import MIN_INSIDE, describe_cells, is_map
from geofish.spatial.weights import area_weights, step_weights


def spread(amount: xr.DataArray, field: xr.DataArray, depth: Any) -> xr.Variable:
    """`amount` in a shape that broadcasts against `field`, whose depths are `depth`."""
    values = _in_time(amount, field)
    if "depth" in amount.dims:
        values = _in_depth(values, amount["depth"].values, depth, plane=amount, field=field)
    elif is_map(amount):
        values = _in_space(values, amount, field)
    return values


def in_steps_of(field: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    """A static field or a climatology, repeated through the finer steps of `other`."""
    order, timing = [None, "quarter", "month", "time"], timing_of(other)
    if order.index(timing) <= order.index(timing_of(field)):
        return field
    values = _in_time(field, other)
    values = values.set_dims({timing: other.sizes[timing], **values.sizes})
    coords = {dim: (other if dim == timing else field)[dim].variable for dim in values.dims}
    return xr.DataArray(values, coords, name=field.name).assign_attrs(field.attrs)


def require_covering(amount: xr.DataArray, field: Any, what: str, box: Box | None = None) -> None:
    """The field's times, and its cells or else the `box` that it is the mean of."""
    if is_map(amount) and not (box or is_map(field)):
        raise InputError(f"{what} is a map, but the variable has no place. Give a number.")
    if is_map(amount):
        own, wanted = horizontal_cells(amount), horizontal_cells(_map_of(box) if box else field)
        pairs = zip(own, wanted, (False, True), strict=True)
        if any(
            not (target.is_point or cells.is_point)
            and area_weights(cells, target.lower, target.upper, is_lon=is_lon).sum(axis=1).min()
            < MIN_INSIDE
            for cells, target, is_lon in pairs
        ):
            raise InputError(
                f"{what} covers {describe_cells(*own)}, but it is needed for "
                f"{describe_cells(*wanted)}. Give a wider field."
            )
    are_series = "time" in amount.dims and "time" in field.dims
    if are_series and step_weights(amount, time_spans(field)).sum(axis=1).min() < 1 - 1e-9:
        raise InputError(
            f"{what} lacks some of the cube's times. Give a longer series, or its usual year, from "
            "climatology."
        )


def _map_of(box: Box) -> xr.Dataset:
    quarters = np.array([0.25, 0.75])
    lat, lon = (low + quarters * (high - low) for low, high in (box[2:], box[:2]))
    return xr.Dataset(coords={"lat": lat, "lon": lon})


def _spans(field: xr.DataArray, timing: str) -> Spans:
    return time_spans(field) if timing == "time" else season_spans(field[timing].values, timing)


def _along(values: xr.Variable, dim: str, weights: csr_array, name: Any) -> xr.Variable:
    data = weighted_mean(values.data, {values.dims.index(dim): weights}, 1e-6)
    return xr.Variable([name if own == dim else own for own in values.dims], data)


def _in_time(amount: xr.DataArray, field: xr.DataArray) -> xr.Variable:
    own, wanted = timing_of(amount), timing_of(field)
    if own is None:
        return amount.variable
    if wanted is None:
        return amount.variable.mean(own)
    if own == "time" and wanted != "time":
        amount, own = climatology(amount, wanted), wanted
    spans = _spans(field, wanted)
    if own == "time":
        # What a lag or a running mean reads before the series begins takes its first change.
        first = time_spans(amount)
        is_early = spans.ends <= first.starts[0]
        spans = Spans(*(np.where(is_early, a[0], b) for a, b in zip(first, spans, strict=True)))
    return _along(amount.variable, own, step_weights(amount, spans), wanted)


def _in_depth(
    values: xr.Variable, levels: np.ndarray, depth: Any, plane: xr.DataArray, field: xr.DataArray
) -> xr.Variable:
    """Linear between the levels; beyond them, as at the nearest."""

    def placed(part: xr.Variable) -> xr.Variable:
        return _in_space(part, plane, field) if is_map(plane) else part

    if np.ndim(depth) == 0:
        weights = _matrix(*_neighbours(levels, np.array([depth], float)), len(levels))
        return placed(_along(values, "depth", weights, "depth").isel(depth=0))
    if depth.dims == ("depth",):
        weights = _matrix(*_neighbours(levels, depth.values), len(levels))
        return placed(_along(values, "depth", weights, "depth"))
    # Each of a terrain-following model's cells has depths of its own.
    shares = (interpolated(depth, levels, row) for row in np.eye(len(levels)))
    parts = (
        (placed(values.isel(depth=number)) * share).where(share != 0, 0)
        for number, share in enumerate(shares)
    )
    return sum(parts, xr.Variable((), np.float32(0)))


def interpolated(depth: Any, levels: np.ndarray, values: np.ndarray) -> Any:
    """A profile's value at one depth, or at each of an array's."""
    if np.ndim(depth) == 0:
        return float(np.interp(depth, levels, values))
    return xr.apply_ufunc(
        lambda block: np.interp(block, levels, values).astype(np.float32),
        depth,
        dask="parallelized",
        output_dtypes=[np.float32],
    )


def _in_space(values: xr.Variable, amount: xr.DataArray, field: xr.DataArray) -> xr.Variable:
    """Means over cells that are coarser; else bilinear, so that no step makes a false front."""
    lat, lon = horizontal_cells(amount)
    y, x = (field[find_axis(field, role)].variable for role in ("lat", "lon"))
    values = values.transpose(..., "lat", "lon")
    if y.ndim == 1 and y.dims != x.dims:
        bands, strips = horizontal_cells(field)
        weights = {
            values.ndim - 2: _axis_weights(lat, bands, y.values, is_lon=False),
            values.ndim - 1: _axis_weights(lon, strips, x.values, is_lon=True),
        }
        data = weighted_mean(values.data, weights, 1e-6)
        return xr.Variable((*values.dims[:-2], *y.dims, *x.dims), data)
    (rows, down), (columns, across) = (
        _nearest_two(cells, np.nan_to_num(place.values.ravel()), is_lon=cells is lon)
        for cells, place in ((lat, y), (lon, x))
    )
    count = values.shape[-1]
    corners, shares = rows[:, None] * count + columns[None], down[:, None] * across[None]
    flat = da.asarray(values.data).rechunk({-2: -1, -1: -1}).reshape(*values.shape[:-2], -1)
    matrix = _matrix(corners.reshape(4, -1), shares.reshape(4, -1), flat.shape[-1])
    data = weighted_mean(flat, {flat.ndim - 1: matrix}, 1e-6).rechunk({-1: -1})
    return xr.Variable((*values.dims[:-2], *y.dims), data.reshape(*values.shape[:-2], *y.shape))


def _axis_weights(cells: Cells, targets: Cells, centres: np.ndarray, *, is_lon: bool) -> csr_array:
    nearest = _matrix(*_nearest_two(cells, centres, is_lon=is_lon), cells.order.max() + 1)
    if cells.is_point or targets.median_width <= 1.01 * cells.median_width:
        return nearest
    half = targets.median_width / 2
    means = area_weights(cells, centres - half, centres + half, is_lon=is_lon)
    return csr_array(means + nearest.multiply((means.sum(axis=1) == 0)[:, None]))


def _nearest_two(
    cells: Cells, positions: np.ndarray, *, is_lon: bool
) -> tuple[np.ndarray, np.ndarray]:
    centres, order = cells.centres, cells.order
    if is_lon and cells.is_circle:
        centres, order = np.append(centres, centres[0] + 360), np.append(order, order[0])
    if is_lon:
        positions = wrap_longitudes(positions, (centres[0] + centres[-1]) / 2 - 180)
    ranks, shares = _neighbours(centres, positions)
    return order[ranks], shares


def _neighbours(levels: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels on either side of each position and their weights, each as (2, position)."""
    place = np.interp(positions, levels, np.arange(len(levels))).round(9)
    below = place.astype(int)
    above = np.minimum(below + 1, len(levels) - 1)
    return np.stack([below, above]), np.stack([1 - (place - below), place - below])


def _matrix(columns: np.ndarray, weights: np.ndarray, count: int) -> csr_array:
    rows = np.broadcast_to(np.arange(columns.shape[1]), columns.shape)
    matrix = csr_array((weights.ravel(), (rows.ravel(), columns.ravel())), (rows.shape[1], count))
    matrix.eliminate_zeros()
    return matrix

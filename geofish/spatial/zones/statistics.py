"""`zonal_mean` and `zonal_stats`: a field's values within zones."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from scipy.sparse import csr_array

from geofish.core.errors import InputError, listing, require_choice, require_share, require_type
from geofish.core.lineage import derived
from geofish.core.steps import timing_of
from geofish.core.tasks import array_of_tasks, computed_after
from geofish.spatial.kernels import Rows, extremes_over_cells, sums_over_cells
from geofish.spatial.nearest import default_reach_km, require_reach
from geofish.spatial.reduction import mean_of_sums
from geofish.spatial.regridding import is_map, plane_of
from geofish.spatial.zones.borrowing import Weights, cells_in_reach, with_nearest_sea
from geofish.spatial.zones.coverage import Coverage, coverage_of
from geofish.spatial.zones.reading import ZonesLike

STATISTICS = ("mean", "min", "max", "sum", "integral", "valid_fraction")
DISTANCE = "sea_distance_km"
# A mean over less of its zone than this would be another zone's.
MIN_INSIDE = 0.9
# Land is where none of so many steps, spread over the series, has a value.
STEPS_THAT_SHOW_LAND = 8
# What a block gives for a zone: the sum by area, its weight, the sum by share, and the extremes.
_TOTAL, _VALID, _SUM, _LEAST, _MOST = range(5)


def zonal_mean(
    field: Any,
    zones: ZonesLike,
    *,
    min_valid: float = 0,
    coast_km: float | None = None,
    partial: bool = False,
) -> Any:
    """The mean of a field, or of each map of a cube, in each zone; lazy if the field is.

    A cell weighs by its area and by the exact share of it in the zone. Missing cells are left out
    at each step. The map's two dimensions become `zone`.

    Parameters
    ----------
    zones : path or GeoDataFrame
        Anything that `read_zones` takes.
    min_valid : float
        A step at which less than this share of a zone has data is NaN.
    coast_km : float, optional
        A zone whose cells are all land takes the nearest sea cells within this distance, with a
        warning; the coordinate `sea_distance_km` says how far. By default the height of one cell,
        but from 25 to 120 km. 0 turns it off.
    partial : bool
        Allow zones of which more than a tenth lies outside the data.
    """
    options: Any = {"min_valid": min_valid, "coast_km": coast_km, "partial": partial}
    if not isinstance(field, xr.Dataset):
        return zonal_stats(field, zones, "mean", **options)["mean"].rename(field.name)
    plane = plane_of(field)
    means = {
        name: zonal_mean(values, zones, **options).rename({DISTANCE: f"{name}_{DISTANCE}"})
        if is_map(values)
        else values
        for name, values in field.items()
        if is_map(values) or not set(values.dims) & set(plane)
    }
    return xr.Dataset(means, attrs=field.attrs)


def zonal_stats(
    field: xr.DataArray,
    zones: ZonesLike,
    statistics: str | Sequence[str] = STATISTICS,
    *,
    min_valid: float = 0,
    coast_km: float | None = None,
    partial: bool = False,
) -> xr.Dataset:
    """Several statistics of one field in each zone, from one reading. See `zonal_mean`.

    `min` and `max` are of the cells that a zone touches. `sum` adds each cell's value times its
    share in the zone, for amounts such as catch; `integral` multiplies by the km² too, for
    densities. `valid_fraction` is the share of the zone that has data. Those three never borrow
    cells, and a sum of no data is NaN.
    """
    require_type("`field`", field, xr.DataArray, "one variable, as open_field gives")
    wanted = [statistics] if isinstance(statistics, str) else list(statistics)
    for name in wanted:
        require_choice("statistic", name, STATISTICS)
    require_share("min_valid", min_valid)
    require_reach(coast_km)
    if "depth" in field.coords and field["depth"].ndim > 1:
        raise InputError(
            f"The levels of '{field.name}' lie at other depths in every cell. Take a `depth` first."
        )
    coverage, plane = coverage_of(zones, field), plane_of(field)
    require_inside(coverage, f"'{field.name}'" if field.name else "the data", partial)
    maps = field.transpose(..., *plane)
    if coast_km is None:
        coast_km = default_reach_km(coverage.cells.height_km)
    tally = _lazily if isinstance(maps.data, da.Array) else _at_once
    sums, km = tally(maps, coverage, coast_km, {"min", "max"} & set(wanted) != set())
    whole = _areas(coverage, coverage.shares).sum(axis=1) / np.minimum(coverage.inside, 1)

    coords = {
        key: values for key, values in maps.coords.items() if not set(values.dims) & set(plane)
    }
    coords |= {"zone": np.array(coverage.names, object), DISTANCE: ("zone", km, {"units": "km"})}
    results = {}
    for name in wanted:
        arguments: Any = (name, sums, km[:, None], whole[:, None], min_valid)
        if isinstance(sums, da.Array):
            meta = np.empty((0,) * (sums.ndim - 1), np.float32)
            values = da.map_blocks(_finish, *arguments, drop_axis=sums.ndim - 1, meta=meta)
        else:
            values = _finish(*arguments)
        results[name] = ((*maps.dims[:-2], "zone"), values, _attributes(field, name))
    return xr.Dataset(results, coords)


def require_inside(coverage: Coverage, data: str, partial: bool) -> None:
    names = np.array(coverage.names)
    if outside := list(names[coverage.inside == 0]):
        raise InputError(
            f"These zones lie outside {data} ({coverage.cells}): {listing(outside)}. Use wider "
            "data, check the zones' coordinate system, or leave them out."
        )
    is_cut = coverage.inside < MIN_INSIDE
    if is_cut.any() and not partial:
        shares = (
            f"{n} ({s:.0%})" for n, s in zip(names[is_cut], coverage.inside[is_cut], strict=True)
        )
        raise InputError(
            f"Only a part of these zones lies within {data} ({coverage.cells}): {listing(shares)}. "
            "Use wider data, or set `partial` to true to take that part for the zone."
        )


def _attributes(field: xr.DataArray, statistic: str) -> dict[str, Any]:
    if statistic == "valid_fraction":
        return {"long_name": "share of the zone that has data", "units": "1"}
    attrs = derived(field, f"{statistic} over each zone")
    if statistic == "integral":
        attrs |= {"units": f"{attrs.get('units', '1')} km2"}
    if statistic in ("sum", "integral"):
        attrs.pop("standard_name", None)
        attrs["quantity"] = "other"
    return attrs


def _areas(coverage: Coverage, shares: csr_array) -> csr_array:
    values = shares.data * coverage.cells.areas(shares.indices)
    return csr_array((values, shares.indices, shares.indptr), shares.shape)


def _finish(
    statistic: str, sums: np.ndarray, km: np.ndarray, whole: np.ndarray, min_valid: float
) -> np.ndarray:
    is_own, valid = km[:, 0] == 0, sums[..., _VALID]
    fraction = np.where(is_own, np.minimum(valid / whole[:, 0], 1), 0)
    if statistic == "valid_fraction":
        return fraction.astype(np.float32)
    part = {"min": _LEAST, "max": _MOST, "sum": _SUM}.get(statistic, _TOTAL)
    values = mean_of_sums(sums[..., part], valid, 0) if statistic == "mean" else sums[..., part]
    is_known = np.where(is_own, fraction > min_valid - 1e-6, statistic not in ("sum", "integral"))
    return np.where(is_known & (valid > 0), values, np.nan).astype(np.float32)


def _land_sample(maps: xr.DataArray) -> Any:
    if (timing := timing_of(maps)) is None:
        return maps.data
    steps = np.linspace(0, maps.sizes[timing] - 1, STEPS_THAT_SHOW_LAND).round().astype(int)
    return maps.isel({timing: np.unique(steps)[: maps.sizes[timing]]}).data


def _has_value(block: np.ndarray) -> np.ndarray:
    return np.isfinite(block).any(axis=tuple(range(block.ndim - 2)))


def _at_once(
    maps: xr.DataArray, coverage: Coverage, km: float, with_extremes: bool
) -> tuple[np.ndarray, np.ndarray]:
    weights = _own(coverage)
    if km:
        is_sea = _has_value(_land_sample(maps)).ravel()
        weights = with_nearest_sea(coverage, is_sea, km, str(maps.name))
    window = tuple(slice(0, size) for size in coverage.cells.shape)
    return _tally(with_extremes, maps.data, _in_window(coverage, window, weights)), weights.km


def _lazily(
    maps: xr.DataArray, coverage: Coverage, km: float, with_extremes: bool
) -> tuple[da.Array, da.Array]:
    """Each chunk that a zone may use is summed where it lies; no other is read."""
    is_needed = np.zeros(coverage.cells.shape, bool)
    is_needed.flat[coverage.shares.indices] = True
    for zone in range(len(coverage.names)) if km else ():
        is_needed.flat[cells_in_reach(coverage, zone, km)] = True
    cut = [slice(*np.flatnonzero(is_needed.any(axis=axis))[[0, -1]] + (0, 1)) for axis in (1, 0)]
    maps = maps[..., *cut]
    edges = [
        part.start + np.cumsum([0, *n]) for part, n in zip(cut, maps.data.chunks[-2:], strict=True)
    ]
    windows = {
        (row, column): window
        for row, column in product(*map(range, maps.data.numblocks[-2:]))
        if is_needed[
            window := (slice(*edges[0][row : row + 2]), slice(*edges[1][column : column + 2]))
        ].any()
    }
    token = tokenize(maps.data.name, coverage.key, km)
    weights, reached = _lazy_weights(maps, coverage, km, windows, token)
    # Otherwise dask would read on, and hold every chunk until the weights are known.
    data = computed_after(maps.data, [reached]) if km else maps.data

    name = f"zonal-{tokenize(token, with_extremes)}"
    local = {
        place: Task((f"cells-{name}", *place), partial(_in_window, coverage, window), weights)
        for place, window in windows.items()
    }
    tasks = list(local.values())
    for index in np.ndindex(data.numblocks[:-2]):
        parts = [
            Task(
                (f"part-{name}", *index, *place),
                _tally,
                with_extremes,
                TaskRef((data.name, *index, *place)),
                rows.ref(),
            )
            for place, rows in local.items()
        ]
        tasks += [*parts, Task((name, *index, 0, 0), _merge, *(part.ref() for part in parts))]
    chunks = (*data.chunks[:-2], (len(coverage.names),), (5,))
    return array_of_tasks(name, tasks, chunks, [data, reached], float), reached


def _lazy_weights(
    maps: xr.DataArray, coverage: Coverage, km: float, windows: dict, token: str
) -> tuple[TaskRef, da.Array]:
    """The task that gives the `Weights`, and their distances, whose graph holds it."""
    name, sources, masks = f"reached-{token}", [], []
    weights = Task(f"weights-{token}", partial(_own, coverage))
    if km:
        sample = _land_sample(maps)
        has_value = da.isfinite(sample).any(axis=tuple(range(sample.ndim - 2)))
        sources, masks = [has_value], [TaskRef((has_value.name, *place)) for place in windows]
        borrow = partial(_borrowed, coverage, km, str(maps.name), list(windows.values()))
        weights = Task(weights.key, borrow, *masks)
    tasks = [weights, Task((name, 0), getattr, weights.ref(), "km")]
    return weights.ref(), array_of_tasks(name, tasks, ((len(coverage.names),),), sources, float)


def _own(coverage: Coverage) -> Weights:
    return Weights(coverage.shares, np.zeros(len(coverage.names)))


def _borrowed(
    coverage: Coverage, km: float, variable: str, windows: list, *masks: np.ndarray
) -> Weights:
    is_sea = np.zeros(coverage.cells.shape, bool)
    for window, mask in zip(windows, masks, strict=True):
        is_sea[window] = mask
    return with_nearest_sea(coverage, is_sea.ravel(), km, variable)


def _in_window(coverage: Coverage, window: tuple, weights: Weights) -> tuple[Rows, np.ndarray]:
    """Weights by area on the flat cells of one block, and the shares that go with them."""
    shares, (top, bottom), (left, right) = weights.shares, *((p.start, p.stop) for p in window)
    row, column = np.divmod(shares.indices.astype(np.int64), coverage.cells.shape[1])
    is_in = (row >= top) & (row < bottom) & (column >= left) & (column < right)
    starts = np.append(0, np.cumsum(is_in))[shares.indptr]
    cells = ((row - top) * (right - left) + column - left)[is_in]
    areas = shares.data[is_in] * coverage.cells.areas(shares.indices[is_in])
    return Rows(starts, cells, areas), shares.data[is_in]


def _tally(with_extremes: bool, block: np.ndarray, local: tuple[Rows, np.ndarray]) -> np.ndarray:
    (rows, shares), steps = local, block.shape[:-2]
    values = np.ascontiguousarray(block, np.float32).reshape(prod(steps), prod(block.shape[-2:]))
    sums = np.zeros((len(values), len(rows.starts) - 1, 5))
    sums_over_cells(values, rows, shares, sums[..., :_LEAST])
    if with_extremes:
        extremes_over_cells(values, rows, sums[..., _LEAST:])
    return sums.reshape(*steps, *sums.shape[1:])


def _merge(*parts: np.ndarray) -> np.ndarray:
    merged = np.sum(parts, axis=0)
    merged[..., _LEAST] = np.min([part[..., _LEAST] for part in parts], axis=0)
    merged[..., _MOST] = np.max([part[..., _MOST] for part in parts], axis=0)
    return merged

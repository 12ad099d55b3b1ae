"""`zonal_mean` and `zonal_stats`: a field's values within zones."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.errors import InputError, listing, require_choice, require_share, require_type
from geofish.core.lineage import derived
from geofish.spatial.nearest import default_reach_km, require_reach
from geofish.spatial.reduction import mean_of_sums
from geofish.spatial.regridding import is_map, plane_of
from geofish.spatial.zones.coverage import Coverage, coverage_of
from geofish.spatial.zones.reading import ZonesLike
from geofish.spatial.zones.tallies import (
    LEAST,
    MOST,
    SUM,
    TOTAL,
    VALID,
    lazy_tallies,
    tallies_at_once,
)

STATISTICS = ("mean", "min", "max", "sum", "integral", "valid_fraction")
DISTANCE = "sea_distance_km"
# A mean over less of its zone than this would be another zone's.
MIN_INSIDE = 0.9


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
        if (is_map(values) and values.dtype.kind in "biuf") or not set(values.dims) & set(plane)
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
    if field.dtype.kind not in "biuf":
        raise InputError(f"'{field.name}' holds {field.dtype} values; expected numbers.")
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
    tally = lazy_tallies if isinstance(maps.data, da.Array) else tallies_at_once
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
    is_cut[is_cut] = [
        not coverage.cells.may_hold(coverage.zones[n]) for n in np.flatnonzero(is_cut)
    ]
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
    is_own, valid = km[:, 0] == 0, sums[..., VALID]
    if statistic == "valid_fraction":
        return np.where(is_own, np.minimum(valid / whole[:, 0], 1), 0).astype(np.float32)
    part = {"min": LEAST, "max": MOST, "sum": SUM}.get(statistic, TOTAL)
    values = mean_of_sums(sums[..., part], valid, 0) if statistic == "mean" else sums[..., part]
    least_borrowed = np.inf if statistic in ("sum", "integral") else 0
    least = np.where(is_own, max(min_valid - 1e-6, 0) * whole[:, 0], least_borrowed)
    return np.where(valid > least, values.astype(np.float32), np.float32(np.nan))

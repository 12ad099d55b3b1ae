"""`indicators`: how much habitat there is, where it lies, and whose it is."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ncfdtri

from geofish.core import progress
from geofish.core.axes import (
    KM_PER_DEGREE,
    Cells,
    great_circle_km,
    horizontal_cells,
    wrap_longitudes,
)
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, listing, require_choice
from geofish.core.grid import Box
from geofish.core.steps import season_spans, time_spans, timing_of, year_of
from geofish.maps.tallies import SUMS, Plane, Tallies, tallied

WHOLE_MAP, SEA = "all", "sea_share"
GROUPINGS = ("step", "year", "period")
# The edges of the range have this share of the amount beyond each.
EDGE_SHARE = 0.05
LEVEL = 0.95
# A bootstrap cannot see a model's bias. Intervals allow for one of this many standard deviations.
_ALLOWED_BIAS = 1
# A year with fewer mapped days than this share of the fullest year's would show its season.
_WHOLE_YEAR = 0.9
_LEAST_ISLAND_KM2 = 10
_LONGITUDES = ("centre_lon", "west_edge", "east_edge")


def indicators(
    maps: xr.Dataset | xr.DataArray,
    zones: Any = None,
    *,
    by: str = "step",
    threshold: float | None = None,
    replicates: xr.Dataset | None = None,
    partial: bool = False,
    coast: bool = False,
) -> pd.DataFrame:
    """A row for each scenario, time, zone and indicator, with its `value`; all weighted by area.

    A scenario is compared with the reference on the cells that both have. The zone "all" is the
    whole map, which alone has a centre and edges. docs/scenarios.md lists the indicators.

    Parameters
    ----------
    maps : the result of `project` or `predict`; of several classes, the last counts
    zones : a GeoDataFrame or a path, optional
    by : {"step", "year", "period"}
    threshold : float, optional
        A cell is suitable from this prediction up. By default the mean of the training records.
    replicates : the result of `uncertainty`, optional
        Adds the `low` and `high` of a 95% interval.
    partial : bool
        Take the part of a zone that the maps cover for the zone.
    coast : bool
        Count only the part of each cell that is sea by geofish's coastline. Maps with a
        `sea_share`, as a run's have, are counted by that without it.
    """
    require_choice("`by`", by, GROUPINGS)
    maps = with_sea_share(as_dataset(maps)) if coast else maps
    counted = Counted(maps, zones, threshold, replicates, partial)
    return counted.table(progress.compute("Measuring the range", counted.sums)[0], by)


def with_sea_share(maps: xr.Dataset, zones: Any = None) -> xr.Dataset:
    """With the share of each cell that is sea, and is in any `zones`."""
    import shapely

    from geofish.spatial.coast import land_polygons
    from geofish.spatial.zones.clipping import share_in_zones
    from geofish.spatial.zones.coverage import coverage_of

    lat, lon = horizontal_cells(maps)
    land = land_polygons(
        Box(lon.lower[0], lon.upper[-1], lat.lower[0], lat.upper[-1]), _LEAST_ISLAND_KM2
    )
    share = np.ones((maps.sizes["lat"], maps.sizes["lon"]))
    if len(land):
        share -= (
            coverage_of(shapely.multipolygons(shapely.get_parts(land)), maps)
            .shares.toarray()
            .reshape(share.shape)
        )
    share = share if zones is None else np.minimum(share, share_in_zones(maps, zones))
    attrs = {"long_name": "share of the cell that is sea of the study", "units": "1"}
    return maps.assign({SEA: (("lat", "lon"), share.clip(0, 1).astype(np.float32), attrs)})


class Counted:
    """`sums` are lazy, so that they can share a pass over the maps with other work."""

    def __init__(
        self, maps: Any, zones: Any, threshold: float | None, replicates: Any, partial: bool
    ) -> None:
        maps = as_dataset(maps)
        self.values = _stacked(maps.get("prediction", next(iter(maps.values()))))
        self.timing, self.names = timing_of(self.values), self.values["scenario"].values
        self.reference = maps.get("change", maps).attrs.get("reference", self.names[0])
        require_choice("reference scenario", self.reference, self.names)
        self.threshold: Any = (
            self.values.attrs.get("training_mean") if threshold is None else threshold
        )
        if self.threshold is None or not np.isfinite(self.threshold):
            raise InputError(
                "These maps do not say from what value a cell is suitable. Give `threshold`."
            )
        sea = maps[SEA].transpose("lat", "lon").fillna(0).values if SEA in maps else 1
        self.zones, shares = _zone_shares(zones, self.values, partial)
        self.plane, self.has_novelty = Plane.of(self.values, sea, shares), "extrapolated" in maps
        novel = _stacked(maps["extrapolated"]).data if self.has_novelty else None
        self.sums = [self._tallied(self.values, novel)]
        if replicates is not None:
            self.sums.append(self._tallied(self._alike(replicates), None))

    def _tallied(self, values: xr.DataArray, novel: Any) -> Any:
        reference = values.sel(scenario=[self.reference]).data
        return tallied(values.data, reference, novel, self.threshold, self.plane)

    def _alike(self, replicates: Any) -> xr.DataArray:
        own = _stacked(as_dataset(replicates).get("replicates", self.values))
        if own.dims != ("replicate", *self.values.dims) or not all(
            np.array_equal(own[dim], self.values[dim]) for dim in self.values.dims
        ):
            raise InputError(
                "`replicates` must be the result of `uncertainty`, for the same cube and scenarios "
                "as the maps, and cut as they are."
            )
        # The maps may have been clipped or masked since.
        return own.where(self.values.notnull().variable)

    def table(self, sums: list[np.ndarray], by: str) -> pd.DataFrame:
        labels, members = self._groups(by)
        values, *others = (
            _measures(self.plane.unpacked(_pooled(s, members)), self.plane) for s in sums
        )
        if not self.has_novelty:
            del values["novel_share"]
        levels = {
            "scenario": self.names,
            **labels,
            "zone": [WHOLE_MAP, *self.zones],
            "indicator": [*values],
        }
        columns = {"value": np.stack(list(values.values()), axis=-1)}
        if others:
            margin = np.stack(
                [_margin(name, values[name], others[0][name]) for name in values], axis=-1
            )
            columns |= _ends(values, margin)
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        table = pd.DataFrame({k: v.ravel() for k, v in columns.items()}, index).reset_index()
        table = table.dropna(subset="value").reset_index(drop=True)
        table.attrs = {"threshold": float(self.threshold), "reference": self.reference}
        return table

    def _groups(self, by: str) -> tuple[dict[str, Any], np.ndarray | None]:
        """Their labels, and (group, step) weights by duration."""
        if self.timing is None:
            return {}, None
        steps = self.values[self.timing].values
        if by == "step":
            return {self.timing: steps}, None
        if by == "year" and self.timing != "time":
            raise InputError("These maps are a climatology, which has no years. Use `by='period'`.")
        spans = (
            time_spans(self.values) if self.timing == "time" else season_spans(steps, self.timing)
        )
        days = (spans.ends - spans.starts) / np.timedelta64(1, "D")
        if by == "period":
            return {}, days[None]
        years = np.unique(year_of(steps))
        return {"year": years}, days * (year_of(steps) == years[:, None])


def _stacked(values: xr.DataArray) -> xr.DataArray:
    values = values.isel({"class": -1}, drop=True) if "class" in values.dims else values
    if "scenario" not in values.dims:
        values = values.expand_dims(
            "scenario" if "scenario" in values.coords else {"scenario": ["baseline"]}
        )
    known = ("replicate", "scenario", timing_of(values), "lat", "lon")
    if not {"lat", "lon"} <= set(values.dims) <= set(known):
        raise InputError(
            f"The maps have the dimensions {listing(values.dims)}; expected those that project "
            "gives."
        )
    return values.transpose(*(dim for dim in known if dim in values.dims))


def _zone_shares(zones: Any, values: xr.DataArray, partial: bool) -> tuple[list[str], Any]:
    if zones is None:
        return [], None
    from geofish.spatial.zones.coverage import coverage_of
    from geofish.spatial.zones.statistics import require_inside

    coverage = coverage_of(zones, values)
    require_inside(coverage, "the maps", partial)
    if WHOLE_MAP in coverage.names:
        raise InputError(f"A zone is called '{WHOLE_MAP}', as the whole map is. Rename it.")
    return coverage.names, coverage.shares


def _pooled(sums: np.ndarray, members: np.ndarray | None) -> np.ndarray:
    """(..., step, side, sum) as means over each group's steps that have a map."""
    if members is None:
        return sums
    days = (members * (sums[..., None, :, 0, 0] > 0)).sum(axis=-1, keepdims=True)
    is_whole = days >= _WHOLE_YEAR * days.max(axis=-2, keepdims=True)
    # A step without a map adds only to the reference's area, of which less is then compared.
    weights = members * is_whole / np.where(days > 0, days, np.inf)
    return np.einsum("...gt,...tsk->...gsk", weights, sums)


def _measures(tallies: Tallies, plane: Plane) -> dict[str, np.ndarray]:
    """Each as (..., zone)."""
    own, before = (
        dict(zip(SUMS, np.moveaxis(tallies.zones[..., side, :, :], -1, 0), strict=True))
        for side in (0, 1)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        # Shares and a centre of gravity mean nothing for a prediction that can be negative.
        amount, earlier = (
            np.where(sums["negative"][..., :1] > 0, np.nan, sums["amount"])
            for sums in (own, before)
        )
        measures = {
            "area_km2": own["area"],
            "mean": own["amount"] / own["area"],
            "change_percent": 100 * (amount / earlier - 1),
            "share": amount / amount[..., :1],
            "share_change": amount / amount[..., :1] - earlier / earlier[..., :1],
            "suitable_km2": own["suitable"],
            "suitable_change_percent": 100 * (own["suitable"] / before["suitable"] - 1),
            "gain_km2": own["gain"],
            "loss_km2": own["loss"],
            "effective_km2": amount**2 / own["squares"],
            "novel_share": own["novel"] / own["area"],
            "compared_share": own["area"] / own["mapped"],
        }
        is_whole = (np.arange(amount.shape[-1]) == 0) & np.isfinite(amount + earlier)
        for name, values in _positions(tallies, plane).items():
            measures[name] = np.where(is_whole, values[..., None], np.nan)
    return {
        name: np.where((own["area"] > 0) & np.isfinite(v), v, np.nan)
        for name, v in measures.items()
    }


def _positions(tallies: Tallies, plane: Plane) -> dict[str, np.ndarray]:
    south, lat, north = _spread(tallies.rows, plane.lat.lower, plane.lat.upper)
    west, lon, east = _spread(*_unrolled(tallies.columns, plane.lon))
    turn = wrap_longitudes(lon[..., 0] - lon[..., 1], -180)
    first = plane.lon.lower[0]
    return {
        "centre_lon": wrap_longitudes(lon[..., 0], first),
        "centre_lat": lat[..., 0],
        "shift_km": great_circle_km(lon[..., 1], lat[..., 1], lon[..., 0], lat[..., 0]),
        "shift_north_km": KM_PER_DEGREE * (lat[..., 0] - lat[..., 1]),
        "shift_east_km": KM_PER_DEGREE * turn * np.cos(np.radians(lat.mean(axis=-1))),
        "south_edge": south[..., 0],
        "north_edge": north[..., 0],
        "west_edge": wrap_longitudes(west[..., 0], first),
        "east_edge": wrap_longitudes(east[..., 0], first),
        "south_edge_shift_km": KM_PER_DEGREE * (south[..., 0] - south[..., 1]),
        "north_edge_shift_km": KM_PER_DEGREE * (north[..., 0] - north[..., 1]),
    }


def _unrolled(amounts: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A whole circle is cut opposite the reference's mean direction, not at the map's own seam."""
    if not cells.is_circle:
        return amounts, cells.lower, cells.upper
    direction = np.angle(amounts[..., 1:, :] @ np.exp(1j * np.radians(cells.centres)), deg=True)
    centres = wrap_longitudes(cells.centres, np.nan_to_num(direction)[..., None] - 180)
    order = np.argsort(centres, axis=-1)
    edges = (
        np.take_along_axis(e - cells.centres + centres, order, -1)
        for e in (cells.lower, cells.upper)
    )
    return np.take_along_axis(amounts, order, -1), next(edges), next(edges)


def _spread(amounts: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    """The low edge, the mean and the high edge, with each cell's amount even across it."""
    shares = amounts / amounts.sum(axis=-1, keepdims=True)
    reached, width = np.cumsum(shares, axis=-1), upper - lower

    def edge(level: float) -> np.ndarray:
        cell = np.argmax(reached >= level, axis=-1)[..., None]
        places = upper - width * (reached - level) / shares
        return np.take_along_axis(places, cell, -1)[..., 0]

    return edge(EDGE_SHARE), (shares * (lower + width / 2)).sum(axis=-1), edge(1 - EDGE_SHARE)


def _margin(name: str, value: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    """From the replicates' spread, which a few dozen give better than quantiles.

    A biased error over that spread is a noncentral t, whose square is a noncentral F.
    """
    if name == "novel_share":
        return value * np.nan
    apart = wrap_longitudes(replicates - value, -180) if name in _LONGITUDES else replicates
    factor = np.sqrt(ncfdtri(1, len(replicates) - 1, _ALLOWED_BIAS**2, LEVEL))
    return factor * apart.std(axis=0, ddof=1)


def _ends(values: dict[str, np.ndarray], margin: np.ndarray) -> dict[str, np.ndarray]:
    """Of each interval, as (..., indicator), within what its indicator can be."""

    def bounds(name: str) -> tuple[Any, Any]:
        if name.endswith("_km2"):
            return 0, values["area_km2"]
        if name.endswith("_percent"):
            return -100, None
        return {"shift_km": (0, None), "share": (0, 1)}.get(name, (None, None))

    def end(sign: int) -> np.ndarray:
        pairs = zip(values.items(), np.moveaxis(margin, -1, 0), strict=True)
        return np.stack([np.clip(v + sign * m, *bounds(name)) for (name, v), m in pairs], axis=-1)

    return {"low": end(-1), "high": end(1)}

"""`coastal_zones`: each region's waters, out to a distance from its coast."""

from numbers import Real
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geofish.core.axes import KM_PER_DEGREE
from geofish.core.errors import InputError, listing, require_type
from geofish.spatial.coast import land_polygons
from geofish.spatial.zones.borders import share_among
from geofish.spatial.zones.globe import (
    Shape,
    area_km2,
    extent,
    polygons_of,
    repaired,
    tidy_shape,
    turned_into,
    within_km,
)
from geofish.spatial.zones.reading import DEGREES, Names, ZonesLike, chosen_names, read_zones

MOST_KM = 1000
# A region's outline is coast where it lies this near the sea; coastlines disagree by less.
COAST_TOLERANCE_KM = 5.0
# Anything smaller is a sliver between two lines that are meant to be one.
_LEAST_KM2 = 1e-4
# In degrees; neighbours that were simplified apart seldom share their border exactly.
_SAME_LINE = 5e-4
_MOST_SHARED = 0.2


def coastal_zones(
    regions: ZonesLike,
    km: float | None = 15,
    *,
    from_km: float = 0,
    within: ZonesLike | None = None,
    overlap: bool = False,
    land: ZonesLike | None = None,
    select: Names | None = None,
    exclude: Names = (),
    **reading: Any,
) -> gpd.GeoDataFrame:
    """The sea from `from_km` to `km` off each region's coast, as zones with their `area_km2`.

    Parameters
    ----------
    regions : zones
        Areas of land. `name`, `layer` and `crs` go to `read_zones`.
    km : float or None
        200 nautical miles are 370.4 km. None reaches as far as `within`.
    from_km : float
        The sea that is nearer than this to any of the regions is left out.
    within : zone, optional
        One outer limit, such as an EEZ.
    overlap : bool
        Give each region all the sea in its reach, not only that to which it is the nearest.
    land : zones, optional
        The land to remove besides the regions themselves; GSHHG's by default.
    select, exclude : str or sequence of str
        The regions that get a zone. The others keep their land, and their share of the sea.
    """
    _check_distances(km, from_km, within, overlap)
    regions = read_zones(regions, **reading)
    names, shapes = list(regions["zone"]), regions.geometry.to_numpy()
    chosen = chosen_names(names, select, exclude)
    if not overlap:
        _require_apart(names, shapes)
    limit = None if within is None else _one_shape(within)
    own = shapes[np.isin(names, chosen)]
    # A region beyond this box is nearest to none of the chosen ones' sea.
    if km is None:
        box = extent([*own, limit])
        box = box.widened(np.hypot(box.east - box.west, box.north - box.south))
    else:
        box = extent(own).widened(2.02 * km / KM_PER_DEGREE + 0.1)
    around = tidy_shape(shapely.segmentize(shapely.box(box.west, box.south, *box[1::2]), 90))
    # Other land matters only where the zones may lie, and beside the coasts.
    land_box = extent([*own, limit]).widened(1) if km is None else box
    other_land = land_polygons(land_box) if land is None else read_zones(land).geometry.to_numpy()
    dry = shapely.union_all(shapely.intersection(polygons_of([*shapes, *other_land]), around))
    coasts = _coasts(dict(zip(names, shapes, strict=True)), around.difference(dry))
    if landlocked := [name for name in chosen if name not in coasts]:
        raise InputError(
            f"There is no coast in {listing(landlocked)}, so no zone. Leave such regions out with "
            "`exclude`. Lakes and the Caspian count as land, unless you give `land` of your own."
        )
    barred = [dry, *([within_km(coasts.values(), from_km)] if from_km else [])]

    def waters(reach: Shape) -> Shape:
        for area in barred:
            reach = reach.difference(area)
        return tidy_shape(reach if limit is None else reach.intersection(limit))

    if km is not None and overlap:
        zones = {name: waters(within_km([coasts[name]], km)) for name in chosen}
    else:
        reach = limit if km is None else within_km([coasts[name] for name in chosen], km)
        zones = dict(zip(coasts, share_among(waters(reach), list(coasts.values())), strict=True))
    return _as_table({name: zones[name] for name in chosen}, (km or MOST_KM) - from_km, overlap)


def _check_distances(km: float | None, from_km: float, within: Any, overlap: bool) -> None:
    if km is None and (within is None or overlap):
        raise InputError(
            "Give `km`. It may be left out only with `within`, and for zones that do not overlap."
        )
    for name, value in (("km", km or 0), ("from_km", from_km)):
        require_type(f"`{name}`", value, Real, "a number of kilometres")
    if not 0 <= from_km < (MOST_KM if km is None else km) <= MOST_KM:
        raise InputError(
            f"`from_km` is {from_km} and `km` is {km}; expected 0 <= from_km < km <= {MOST_KM:,}. "
            "Both are kilometres: 200 nautical miles are 370.4."
        )


def _require_apart(names: list[str], shapes: np.ndarray) -> None:
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    first, second = first[first < second], second[first < second]
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    smaller = np.minimum(shapely.area(shapes[first]), shapely.area(shapes[second]))
    for pair in np.flatnonzero(shared > _MOST_SHARED * smaller)[:1]:
        raise InputError(
            f"The regions {names[first[pair]]} and {names[second[pair]]} overlap, so neither is "
            "nearer to their sea. Use regions of one level, or set `overlap` to true."
        )


def _one_shape(within: ZonesLike) -> Shape:
    limits = read_zones(within)
    if len(limits) > 1:
        raise InputError(
            f"`within` holds the zones {listing(limits['zone'])}; expected one. Choose it with "
            "`select`, a key beside its `path` and an option of read_zones."
        )
    return limits.geometry.iloc[0]


def _coasts(regions: dict[str, Shape], sea: Shape) -> dict[str, Shape]:
    """The stretches of each region's outline that face the sea, and not a neighbour."""
    shapes = np.array(list(regions.values()))
    coasts = {}
    shore = shapely.buffer(
        shapely.simplify(sea, 0.005), COAST_TOLERANCE_KM / KM_PER_DEGREE, quad_segs=2
    )
    shore = shapely.union_all(turned_into(shore, -180, 180))
    # Neighbours' borders lie inside their union, once the slivers between them are closed.
    whole = shapely.union_all(shapely.buffer(shapes, _SAME_LINE, quad_segs=1))
    inland = shapely.buffer(whole, -2 * _SAME_LINE, quad_segs=1)
    for name, shape in regions.items():
        window = shapely.bounds(shape) + np.array([-0.01, -0.01, 0.01, 0.01])
        near, within = (repaired(shapely.clip_by_rect(area, *window)) for area in (shore, inland))
        lines = shapely.get_parts(shape.boundary.intersection(near).difference(within))
        if len(lines := lines[shapely.length(lines) > 0]):
            coasts[name] = shapely.line_merge(shapely.multilinestrings(lines))
    return coasts


def _as_table(zones: dict[str, Shape], width_km: float, overlap: bool) -> gpd.GeoDataFrame:
    least = _LEAST_KM2 / KM_PER_DEGREE**2
    shapes = [
        shapely.MultiPolygon([part for part in polygons_of(zone) if part.area > least])
        for zone in zones.values()
    ]
    areas = [area_km2(shape) for shape in shapes]
    # Less than this is within the error of a coastline.
    enough = min(1, width_km**2 / 1000)
    if empty := [name for name, km2 in zip(zones, areas, strict=True) if km2 < enough]:
        why = "none of the sea there is" if overlap else "other regions are nearer to all the sea"
        remedy = "check the distances" if overlap else "set `overlap` to true"
        raise InputError(
            f"The zone of {listing(empty)} is empty: {why} within the limits. Leave it out with "
            f"`exclude`, or {remedy}."
        )
    columns = {"zone": list(zones), "area_km2": areas}
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=DEGREES)

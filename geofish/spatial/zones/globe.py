"""Shapes in degrees on a round Earth: across 180°, around a pole, and at true distances.

A tidy shape is valid, lies in -180..180, and is cut in two where it crosses 180°. Its edges are
straight in longitude and latitude.
"""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import shapely
from pyproj import Proj
from shapely.affinity import translate

from geofish.core.axes import wrap_longitudes
from geofish.core.errors import InputError
from geofish.core.grid import Box

Shape = Any
_EQUAL_AREA = Proj(proj="cea", ellps="WGS84", over=True)
# A buffer is made in pieces of this many degrees, each in a projection about its own centre.
_TILE_DEGREES = 3
# Chords of an arc then fall short of it by 0.05% at most.
_CHORDS_IN_A_QUADRANT = 24
# In longitudes of 0 to 360, an edge this wide may cross the Pacific or the Atlantic.
_AMBIGUOUS_EDGE = (220, 320)
_POLYGON = shapely.GeometryType.POLYGON


def polygons_of(shapes: Any) -> np.ndarray:
    """The single polygons in some shapes, without their lines and points."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[(shapely.get_type_id(parts) == _POLYGON) & ~shapely.is_empty(parts)]


def repaired(shapes: Any) -> Any:
    """Valid areas. Where a ring overlaps itself, the overlap stays inside."""
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def tidy_shape(shapes: Any) -> Shape:
    """All the area of some polygons, which may be invalid and in any longitudes."""
    polygons = polygons_of(shapes)
    west, _, east, _ = shapely.bounds(polygons).T
    is_plain = (west >= -180) & (east <= 180) & (east - west <= 180)
    folded = (part for each in polygons[~is_plain] for part in polygons_of(_folded(each)))
    parts = [*polygons[is_plain], *folded]
    whole = shapely.MultiPolygon(parts)
    if not whole.is_valid:
        whole = shapely.MultiPolygon(list(polygons_of(shapely.union_all(repaired(parts)))))
    return whole


def _folded(polygon: Shape) -> Shape:
    shell, *holes = (_inside_of(shapely.get_coordinates(r)) for r in shapely.get_rings(polygon))
    # Without long edges, the result reads the same a second time.
    return shapely.segmentize(shell.difference(shapely.union_all(holes)) if holes else shell, 90)


def _inside_of(ring: np.ndarray) -> Shape:
    lon, lat = ring.T
    steps = np.diff(lon)
    is_literal = _is_literal(ring, np.abs(steps))
    turns = np.where(is_literal, 0, -np.round(steps / 360))
    lon = lon + 360 * np.append(0, np.cumsum(turns))
    if turns.sum():
        pole = np.copysign(90, lat.mean())
        lon, lat = np.append(lon, [lon[-1], lon[0]]), np.append(lat, [pole, pole])
    area = repaired(shapely.Polygon(np.stack([lon, lat], axis=1)))
    first, last = (np.floor((end + 180) / 360) for end in (lon.min(), lon.max()))
    pieces = [
        translate(area.intersection(shapely.box(turn - 180, -90, turn + 180, 90)), -turn)
        for turn in 360 * np.arange(first, last + 1)
    ]
    return shapely.union_all(repaired(polygons_of(pieces)))


def _is_literal(ring: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Which edges run as they are written, rather than the shorter way round."""
    lon, lat = ring.T
    is_whole_turn = np.abs(spans - 360) < 1e-6
    # 180 beside -180 may be one place written twice; as an edge, it would then cross others.
    is_literal = is_whole_turn & shapely.Polygon(ring).is_valid
    is_literal |= (np.abs(lat[1:]) == 90) & (lat[1:] == lat[:-1])
    if np.abs(lon).max() <= 180.001:
        return is_literal
    if lon.max() > 360.001 or lon.min() < -0.001:
        return is_literal | ~is_whole_turn
    narrowest, widest = _AMBIGUOUS_EDGE
    for edge in np.flatnonzero((spans > narrowest) & (spans < widest) & ~is_literal)[:1]:
        raise InputError(
            f"A zone has an edge from longitude {lon[edge]:g} to {lon[edge + 1]:g}, which could go "
            "either way round the Earth. Add a corner in the middle of it."
        )
    return is_literal | (spans <= narrowest)


def extent(shapes: Any) -> Box:
    """The narrowest box around tidy shapes; its longitudes rise past 180 if they cross it."""
    bounds = shapely.bounds(polygons_of(shapes))
    west, south, east, north = bounds[np.argsort(bounds[:, 0])].T
    reached = np.maximum.accumulate(east)
    gaps = west - np.append(reached[-1] - 360, reached[:-1])
    first = int(np.argmax(gaps))
    return Box(west[first], west[first] + 360 - max(gaps[first], 0), south.min(), north.max())


def turned_into(shape: Shape, west: float, east: float) -> list[Shape]:
    """The polygons of a tidy shape that reach some longitudes, moved there by whole turns."""
    polygons = polygons_of(shape)
    left, _, right, _ = shapely.bounds(polygons).T
    return [
        translate(polygon, turn) if turn else polygon
        for turn in (-360, 0, 360)
        for polygon in polygons[(left + turn < east) & (right + turn > west)]
    ]


def area_km2(shape: Shape) -> float:
    return (
        shapely.transform(shapely.segmentize(shape, 0.1), _EQUAL_AREA, interleaved=False).area / 1e6
    )


def within_km(shapes: Iterable[Shape], km: float) -> Shape:
    """All that lies within a distance, on the WGS 84 ellipsoid, of tidy lines or areas."""
    parts = shapely.get_parts(list(shapes))
    tree, pieces = shapely.STRtree(parts), []
    lon, lat = shapely.get_coordinates(shapely.segmentize(parts, _TILE_DEGREES / 2)).T
    columns, rows = (
        np.arange(degrees.min() // _TILE_DEGREES, degrees.max() // _TILE_DEGREES + 1)
        for degrees in (lon, lat)
    )
    for corner in product(columns * _TILE_DEGREES, rows * _TILE_DEGREES):
        tile = shapely.box(*corner, *np.add(corner, _TILE_DEGREES))
        inside = shapely.intersection(parts[tree.query(tile, "intersects")], tile)
        if len(inside):
            pieces.append(_buffered(inside, km))
    return tidy_shape(shapely.union_all(pieces))


def _buffered(shapes: np.ndarray, km: float) -> Shape:
    west, south, east, north = shapely.total_bounds(shapes)
    local = Proj(proj="aeqd", lon_0=(west + east) / 2, lat_0=(south + north) / 2, ellps="WGS84")
    # The longest edge that stays as good as straight in both the projection and degrees.
    metres = 1000 * min(max(km / 4, 0.05), 10)
    flat = shapely.transform(shapely.segmentize(shapes, 0.05), local, interleaved=False)
    flat = shapely.simplify(flat, km / 2, preserve_topology=True)
    areas = shapely.buffer(shapely.get_parts(flat), 1000 * km, quad_segs=_CHORDS_IN_A_QUADRANT)
    area = shapely.segmentize(shapely.union_all(areas), metres)

    def in_degrees(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = local(x, y, inverse=True)
        return wrap_longitudes(lon, -180), lat

    return tidy_shape(shapely.transform(area, in_degrees, interleaved=False))

"""Sharing the sea among coasts, each place to the nearest.

Voronoi's diagram on the sphere follows from the convex hull of the coasts' points: the normal of
each facet is one of its corners, and each edge of the hull has one of its borders across it.
"""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial import ConvexHull, KDTree

from geofish.core.axes import EARTH_RADIUS_KM, KM_PER_DEGREE, unit_vectors, wrap_longitudes
from geofish.spatial.weights import expand_counts
from geofish.spatial.zones.globe import Shape, polygons_of

# A border may be off by half the distance between two points of a coast.
_FINEST_SPACING_KM = 0.5
_MOST_POINTS = 300_000
_BORDER_PIECE_KM = 10


def share_among(area: Shape, coasts: Sequence[Shape]) -> list[Shape]:
    """For each coast, the part of `area` that is nearer to it than to any other."""
    if len(coasts) == 1 or area.is_empty:
        return [area] * len(coasts)
    points, owners = _points_along(coasts)
    lines = shapely.union_all([area.boundary, _borders(points, owners)])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(lines)))
    lon, lat = shapely.get_coordinates(shapely.point_on_surface(faces)).T
    nearest = owners[KDTree(points, balanced_tree=False).query(unit_vectors(lon, lat))[1]]
    shapely.prepare(area)
    nearest[~shapely.contains_xy(area, lon, lat)] = -1
    return [
        shapely.MultiPolygon(list(polygons_of(shapely.union_all(faces[nearest == owner]))))
        for owner in range(len(coasts))
    ]


def _points_along(coasts: Sequence[Shape]) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors and their coasts. Where two coasts meet, the point is neither's."""
    spacing = max(_FINEST_SPACING_KM / KM_PER_DEGREE, shapely.length(coasts).sum() / _MOST_POINTS)
    lines = shapely.segmentize(shapely.simplify(coasts, spacing / 10), spacing)
    positions, owners = shapely.get_coordinates(lines, return_index=True)
    positions[:, 0] = wrap_longitudes(positions[:, 0], -180)
    rows = np.unique(np.column_stack([np.round(positions, 6), owners]), axis=0)
    is_repeat = (np.diff(rows[:, :2], axis=0) == 0).all(axis=1)
    rows = rows[~(np.append(is_repeat, False) | np.append(False, is_repeat))]
    if not len(rows):
        rows = np.column_stack([positions, owners])[owners == 0]
    return unit_vectors(rows[:, 0], rows[:, 1]), rows[:, 2].astype(int)


def _borders(points: np.ndarray, owners: np.ndarray) -> Shape:
    # A point on the far side of the Earth keeps the hull from being flat.
    hull = ConvexHull(np.vstack([points, -points[:1]]))
    owner_of = np.append(owners, owners[0])[hull.simplices]
    # A facet's k-th neighbour lies across the edge between its other two corners.
    facet, side = np.nonzero(np.roll(owner_of, 1, axis=1) != np.roll(owner_of, -1, axis=1))
    other = hull.neighbors[facet, side]
    starts, ends = (hull.equations[each[facet < other], :3] for each in (facet, other))
    angles = 2 * np.arcsin(np.minimum(np.linalg.norm(ends - starts, axis=1) / 2, 1))
    counts = np.ceil(angles * EARTH_RADIUS_KM / _BORDER_PIECE_KM).astype(int)
    arc, piece = expand_counts(counts)

    def along(steps: np.ndarray) -> np.ndarray:
        share = steps / counts[arc]
        first, second = (np.sin(s * angles[arc]) / np.sin(angles[arc]) for s in (1 - share, share))
        x, y, z = first * starts[arc].T + second * ends[arc].T
        return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).T

    pieces = np.stack([along(piece), along(piece + 1)], axis=1)
    # A piece across 180° is drawn at both ends of the map, each time reaching past the edge.
    turns = np.round(np.diff(pieces[:, :, 0], axis=1)[:, 0] / 360)
    again = pieces[turns != 0]
    again[:, 0, 0] += 360 * turns[turns != 0]
    pieces[:, 1, 0] -= 360 * turns
    return shapely.line_merge(shapely.multilinestrings(np.concatenate([pieces, again])))

"""The share of each cell that lies in each zone, worked out once for a grid."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import (
    EARTH_RADIUS_KM,
    KM_PER_DEGREE,
    Cells,
    curvilinear_axes,
    horizontal_cells,
    wrap_longitudes,
)
from geofish.core.errors import InputError
from geofish.core.grid import Box
from geofish.core.hashes import digest, digest_of_arrays
from geofish.spatial.mesh import Mesh
from geofish.spatial.regridding import describe_cells, plane_of
from geofish.spatial.weights import SLIVER
from geofish.spatial.zones.globe import Shape, extent, repaired, turned_into
from geofish.spatial.zones.reading import DEGREES, ZonesLike, read_zones


class RectangularCells:
    """The cells of a map with one axis of latitude and one of longitude, by their flat index."""

    def __init__(self, lat: Cells, lon: Cells, shape: tuple[int, ...]) -> None:
        if lat.is_point or lon.is_point:
            raise InputError(
                "The data have one row or column of unknown width; expected cells. State it, for "
                "example: field.lat.attrs['cell_size'] = 0.25."
            )
        self.lat, self.lon, self.shape = lat, lon, shape
        self.key = digest(shape, digest_of_arrays(*lat, *lon))
        self.height_km = lat.median_width * KM_PER_DEGREE
        self._edges = np.zeros((2, shape[0])), np.zeros((2, shape[1]))
        for edges, cells in zip(self._edges, (lat, lon), strict=True):
            edges[:, cells.order] = cells.lower, cells.upper

    def __str__(self) -> str:
        return describe_cells(self.lat, self.lon)

    def areas(self, cells: np.ndarray) -> np.ndarray:
        south, north, west, east = np.radians(self._bounds(cells))
        return EARTH_RADIUS_KM**2 * (np.sin(north) - np.sin(south)) * (east - west)

    def square_degrees(self, cells: np.ndarray) -> np.ndarray:
        south, north, west, east = self._bounds(cells)
        return (north - south) * (east - west)

    def outlines(self, cells: np.ndarray) -> np.ndarray:
        south, north, west, east = self._bounds(cells)
        return shapely.box(west, south, east, north)

    def touching(self, box: Box) -> np.ndarray:
        (south, north), (west, east) = self._edges
        rows = np.flatnonzero((north > box.south) & (south < box.north))
        start = wrap_longitudes(west, box.west)
        overlaps = (start < box.east) | (start + east - west > box.west + 360)
        # A column that repeats another has no width.
        columns = np.flatnonzero(overlaps & (east > west))
        return (rows[:, None] * self.shape[1] + columns).ravel()

    def covered_by(self, zones: list[Shape]) -> list[tuple[np.ndarray, np.ndarray]]:
        """exactextract takes even grids only, so it gets the shapes in units of cells."""
        from exactextract import exact_extract
        from exactextract.raster import NumPyRasterSource

        (y_edges, rows), (x_edges, columns) = (_slots(cells) for cells in (self.lat, self.lon))
        finest = min(np.diff(x_edges).min(), np.diff(y_edges).min())
        is_even = all(np.ptp(np.diff(edges)) < 1e-6 * finest for edges in (x_edges, y_edges))

        west, east = x_edges[[0, -1]]
        turned = [
            zone
            if max(west, east - 360) <= left and right <= min(east, west + 360)
            else shapely.MultiPolygon(turned_into(zone, west, east))
            for zone, (left, _, right, _) in zip(zones, shapely.bounds(zones), strict=True)
        ]
        shapes = shapely.transform(
            turned if is_even else shapely.segmentize(turned, finest / 100),
            lambda x, y: (_place_among(x, x_edges), len(rows) - _place_among(y, y_edges)),
            interleaved=False,
        )
        reaches = shapely.intersects(
            shapely.envelope(shapes), shapely.box(0, 0, len(columns), len(rows))
        )
        found = [(np.zeros(0, np.int64), np.zeros(0))] * len(zones)
        if reaches.any():
            raster = NumPyRasterSource(np.broadcast_to(np.float32(0), (len(rows), len(columns))))
            features = gpd.GeoDataFrame(geometry=shapes[reaches], crs=DEGREES)
            results = exact_extract(raster, features, ["cell_id", "coverage"])
            for zone, result in zip(np.flatnonzero(reaches), results, strict=True):
                y, x = np.divmod(result["properties"]["cell_id"], len(columns))
                y, x, share = rows[y], columns[x], result["properties"]["coverage"]
                is_cell = (y >= 0) & (x >= 0)
                found[zone] = (y * self.shape[1] + x)[is_cell], share[is_cell]
        return found

    def may_hold(self, zone: Shape) -> bool:
        return False

    def _bounds(self, cells: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(cells, self.shape[1])
        return np.vstack([self._edges[0][:, rows], self._edges[1][:, columns]])


def _slots(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Every edge along an axis, and the data's index between each two; -1 in a hole."""
    edges = np.union1d(cells.lower, cells.upper)
    edges = edges[np.diff(edges, prepend=-np.inf) > 1e-9]
    index = np.full(len(edges) - 1, -1, np.int64)
    index[np.searchsorted(edges, (cells.lower + cells.upper) / 2) - 1] = cells.order
    return edges, index


def _place_among(positions: np.ndarray, edges: np.ndarray) -> np.ndarray:
    slot = np.clip(np.searchsorted(edges, positions) - 1, 0, len(edges) - 2)
    return slot + (positions - edges[slot]) / np.diff(edges)[slot]


class CurvedCells:
    """The cells of a curvilinear map, with corners midway between their centres."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.shape, self.key = mesh, mesh.lat.shape, mesh.key

    @cached_property
    def height_km(self) -> float:
        return float(np.nanmedian(self.mesh.cell_sizes_km()[0]))

    @cached_property
    def _corners(self) -> np.ndarray:
        return self.mesh.corners()

    def __str__(self) -> str:
        return str(self.mesh.box)

    def areas(self, cells: np.ndarray) -> np.ndarray:
        first, second, third, fourth = self._corners_of(cells)
        across = np.cross(third - first, fourth - second)
        return EARTH_RADIUS_KM**2 * np.linalg.norm(across, axis=-1) / 2

    def square_degrees(self, cells: np.ndarray) -> np.ndarray:
        return shapely.area(self.outlines(cells))

    def outlines(self, cells: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(self._corners_of(cells), -1, 0)
        seams: Any = self.mesh.lon.flat[cells] - 180
        lon = wrap_longitudes(np.degrees(np.arctan2(y, x)), seams)
        return repaired(shapely.polygons(np.stack([lon.T, np.degrees(np.arcsin(z.T))], axis=-1)))

    def touching(self, box: Box) -> np.ndarray:
        is_near = box.widened(self.mesh.widest_degrees).holds(self.mesh.lon, self.mesh.lat)
        if repeated := self.mesh.repeated_columns:
            is_near[:, : repeated // 2] = is_near[:, -1] = False
        cells = np.flatnonzero(is_near)
        return cells[np.isfinite(self.areas(cells))]

    def may_hold(self, zone: Shape) -> bool:
        """Whether what the cells lack of a zone may be land, for which a model gives no places."""
        lon, lat = shapely.get_coordinates(zone).T
        box = self.mesh.box._replace(west=-180, east=180) if self.mesh.is_circle else self.mesh.box
        return bool(np.isnan(self.mesh.lat).any() and box.holds(lon, lat).all())

    def covered_by(self, zones: list[Shape]) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for zone in zones:
            cells = self.touching(extent(zone))
            outlines, shape = self.outlines(cells), shapely.union_all(turned_into(zone, -270, 270))
            shapely.prepare(shape)
            share = shapely.contains(shape, outlines).astype(np.float64)
            is_cut = (share == 0) & shapely.intersects(shape, outlines)
            cut = outlines[is_cut]
            share[is_cut] = shapely.area(shapely.intersection(cut, shape)) / shapely.area(cut)
            found.append((cells, share))
        return found

    def _corners_of(self, cells: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(cells, self.shape[1])
        steps = ((0, 0), (0, 1), (1, 1), (1, 0))
        return np.stack([self._corners[rows + down, columns + right] for down, right in steps])


class Coverage(NamedTuple):
    """`shares` is a matrix of zones by flat cells, and `inside` each zone's share on the map."""

    names: list[str]
    zones: list[Shape]
    cells: RectangularCells | CurvedCells
    shares: csr_array
    inside: np.ndarray
    key: str


class _Keyed(NamedTuple):
    """A value that a cache knows by its key alone."""

    key: str
    value: Any

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


def coverage_of(zones: ZonesLike, data: xr.DataArray | xr.Dataset) -> Coverage:
    """The last few results are kept, by the content of the zones and the grid."""
    table = zones if getattr(zones, "active_geometry_name", None) else read_zones(zones)
    if curvilinear_axes(data):
        cells: Any = CurvedCells(Mesh.of(data))
    else:
        shape = tuple(data.sizes[dim] for dim in plane_of(data))
        cells = RectangularCells(*horizontal_cells(data), (*shape, 1, 1)[:2])
    labels = table.drop(columns=table.active_geometry_name or []).to_csv()
    content = np.frombuffer(b"".join(filter(None, table.geometry.to_wkb())), np.uint8)
    key = digest(cells.key, labels, str(table.crs), digest_of_arrays(content))
    return _coverage(_Keyed(key, (table, cells)))


@lru_cache(maxsize=8)
def _coverage(keyed: _Keyed) -> Coverage:
    table, cells = read_zones(keyed.value[0]), keyed.value[1]
    zones = list(table.geometry)
    found = [
        (index[share > _least(share)], share[share > _least(share)])
        for index, share in cells.covered_by(zones)
    ]
    rows = np.repeat(np.arange(len(zones)), [len(index) for index, _ in found])
    index, share = (np.concatenate(parts) for parts in zip(*found, strict=True))
    shares = csr_array(
        (share.astype(np.float64), (rows, index)), (len(zones), np.prod(cells.shape))
    )
    # In square degrees, as the shares are.
    held = np.bincount(rows, share * cells.square_degrees(index), len(zones))
    return Coverage(
        list(table["zone"]), zones, cells, shares, held / shapely.area(zones), keyed.key
    )


def _least(shares: np.ndarray) -> float:
    return SLIVER * shares.max(initial=0)

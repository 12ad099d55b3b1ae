"""Finding a field's coordinates, putting them in order, and the cells that they stand for."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from geofish.core.errors import InputError, listing

if TYPE_CHECKING:
    import xarray as xr

DIMENSION_ORDER = ("time", "month", "quarter", "depth", "lat", "lon")
# The vertical dimension where depths differ from cell to cell; `depth` then varies along all.
LEVEL = "level"
EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = np.radians(EARTH_RADIUS_KM)
# Longitudes near 360 stored as float32 are off by up to 1.5e-5 degrees.
COORDINATE_NOISE = 1e-4
# Closer than this to a cell's edge, in degrees, is on the edge.
EDGE_TOLERANCE = 1e-9
# A gap this many times wider than those beside it is a hole in the grid, not a wide cell.
HOLE_RATIO = 1.9


class _Signs(NamedTuple):
    names: tuple[str, ...]
    standard_names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()


_SIGNS = {
    "lat": _Signs(
        ("lat", "latitude", "lats", "nav_lat", "lat_rho"),
        ("latitude",),
        ("degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn", "degreen"),
    ),
    "lon": _Signs(
        ("lon", "longitude", "lons", "long", "nav_lon", "lon_rho"),
        ("longitude",),
        ("degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee"),
    ),
    "time": _Signs(
        ("time", "valid_time", "time_counter", "ocean_time", "scrum_time", "date", "t"), ("time",)
    ),
    "month": _Signs(("month",)),
    "quarter": _Signs(("quarter",)),
    "year": _Signs(("year",)),
    "depth": _Signs(
        (
            "depth",
            "deptht",
            "depthu",
            "depthv",
            "z",
            "zlev",
            "lev",
            "level",
            "olevel",
            "pres",
            "elevation",
        ),
        ("depth",),
    ),
}
_CF_ATTRIBUTES = {
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
    "depth": {"standard_name": "depth", "units": "m", "positive": "down", "axis": "Z"},
    "time": {"standard_name": "time", "long_name": "start of the period", "axis": "T"},
    "month": {"long_name": "month of the year"},
    "quarter": {"long_name": "quarter of the year"},
}


class Cells(NamedTuple):
    """The cells along one axis, ascending, and where each stands in the data."""

    order: np.ndarray
    centres: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def is_point(self) -> bool:
        """Whether this is a single position of unknown width."""
        return bool(self.lower[0] == self.upper[0])

    @property
    def median_width(self) -> float:
        return float(np.median(self.upper - self.lower))

    @property
    def is_circle(self) -> bool:
        """Whether these longitudes go all the way round."""
        narrowest = np.min(self.upper - self.lower)
        return bool(self.upper[-1] - self.lower[0] > 360 - narrowest / 2)


def coordinate(name: str, values: np.ndarray, **attrs: Any) -> tuple[str, np.ndarray, dict]:
    """A tidy coordinate with its CF attributes, in the form that xarray takes."""
    if name == "time":
        values = values.astype("datetime64[ns]")
    return name, values, {**_CF_ATTRIBUTES[name], **attrs}


def find_axis(field: xr.DataArray | xr.Dataset, role: str) -> str | None:
    """Name of the coordinate that plays `role` ("lat", "time" ...), never a guess between two."""
    found = [str(name) for name, values in field.coords.items() if _plays(role, name, values.attrs)]
    if len(found) > 1 and role in ("lat", "lon"):
        # Beside true positions, a model's own axes are only nominal degrees.
        found = [name for name in found if field[name].ndim == 2] or found
    if len(found) > 1:
        found = [name for name in found if name in field.dims] or found
    if len(found) > 1:
        found = [name for name in found if name in (role, "valid_time")] or found
    if len(found) > 1:
        raise InputError(
            f"The coordinates {listing(found)} could each be the {role} axis. Drop all but one."
        )
    return found[0] if found else None


def _plays(role: str, name: object, attrs: dict) -> bool:
    signs = _SIGNS[role]
    units = str(attrs.get("units", "")).lower()
    return (
        str(name).lower() in signs.names
        or str(attrs.get("standard_name", "")).lower() in signs.standard_names
        or units in signs.units
        or (role == "time" and " since " in units)
        or (role == "depth" and "positive" in attrs)
    )


def horizontal_axes(field: xr.DataArray | xr.Dataset) -> tuple[str, str]:
    """Names of the latitude and longitude coordinates of a rectilinear grid."""
    lat, lon = find_axis(field, "lat"), find_axis(field, "lon")
    if lat is None or lon is None:
        raise InputError(
            f"Found the dimensions {listing(field.dims)}, but no latitude and longitude in "
            "degrees. Name those coordinates 'lat' and 'lon', or give them the units "
            "'degrees_north' and 'degrees_east'."
        )
    lat_dims, lon_dims = field[lat].dims, field[lon].dims
    if len(lat_dims) > 1 or len(lon_dims) > 1 or (lat_dims and lat_dims == lon_dims):
        kind, remedy = ("curvilinear", "regrid") if lat_dims[1:] else ("scattered", "grid_profiles")
        raise InputError(
            f"'{lat}' and '{lon}' both vary along {listing(lat_dims)}: the positions are {kind}; "
            f"expected one axis of latitude and one of longitude. Use `{remedy}` first."
        )
    return lat, lon


def curvilinear_axes(field: xr.DataArray | xr.Dataset) -> tuple[str, str] | None:
    """Names of the latitude and longitude, if both vary along the same two dimensions."""
    lat, lon = find_axis(field, "lat"), find_axis(field, "lon")
    if lat and lon and field[lat].ndim == 2 and field[lat].dims == field[lon].dims:
        return lat, lon
    return None


def horizontal_cells(field: xr.DataArray | xr.Dataset) -> tuple[Cells, Cells]:
    """The cells of `field` along latitude and longitude, whatever their order and convention."""
    lat, lon = (field[name] for name in horizontal_axes(field))
    return (
        latitude_cells(lat.values, lat.attrs.get("cell_size", 0)),
        longitude_cells(lon.values, lon.attrs.get("cell_size", 0)),
    )


def latitude_cells(values: np.ndarray, lone_size: float = 0) -> Cells:
    """Cells around latitudes. `lone_size` is the height of the cell if there is only one."""
    values = _checked(values, "latitudes", 90 + COORDINATE_NOISE)
    order = np.argsort(values, kind="stable")
    if np.any(np.diff(values[order]) == 0):
        raise InputError("The latitudes repeat a value; expected each once.")
    centres = _without_noise(values[order])
    lower, upper = _edges(centres, lone_size)
    return Cells(order, centres, np.clip(lower, -90, 90), np.clip(upper, -90, 90))


def longitude_cells(values: np.ndarray, lone_size: float = 0) -> Cells:
    """Cells around longitudes, rising from -180..180. A repeated column is left out."""
    values = _checked(values, "longitudes", 720)
    spacing = np.median(np.abs(np.diff(values))) if len(values) > 1 else 0
    noise = min(COORDINATE_NOISE, spacing / 100)
    folded = values - 360 * np.floor((values + 180 + noise) / 360)
    order = np.argsort(folded, kind="stable")
    is_new = np.diff(folded[order], prepend=-np.inf) > spacing / 100
    order = np.minimum.reduceat(order, np.flatnonzero(is_new))

    gaps = np.diff(folded[order], prepend=folded[order[-1]] - 360)
    widest = int(np.argmax(gaps))
    first = widest if gaps[widest] > 1.5 * gaps[0] else 0
    centres = np.concatenate([folded[order[first:]], folded[order[:first]] + 360])
    centres = _without_noise(centres)
    cells = Cells(np.roll(order, -first), centres, *_edges(centres, lone_size))
    if cells.is_circle and len(centres) > 1:
        cells.upper[-1] = (centres[-1] + centres[0] + 360) / 2
        cells.lower[0] = cells.upper[-1] - 360
    return cells


def longitude_seam(lon: np.ndarray) -> float:
    """Where to cut the circle so that scattered longitudes stay together, rising past 180."""
    folded = np.unique(wrap_longitudes(lon, -180))
    gaps = np.diff(folded, prepend=folded[-1] - 360)
    widest = int(np.argmax(gaps))
    first = widest if gaps[widest] > max(1.5 * gaps[0], 30) else 0
    return float(folded[first] - gaps[first] / 2)


def wrap_longitudes(lon: np.ndarray, seam: float) -> np.ndarray:
    """The same places, written from `seam` up to, but not including, `seam` + 360."""
    return lon - 360 * np.floor((lon - seam) / 360)


def unit_vectors(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Positions on the unit sphere, along a new last axis; the arguments broadcast."""
    east, north = (np.radians(degrees, dtype=np.float64) for degrees in (lon, lat))
    radius = np.cos(north)
    parts = (radius * np.cos(east), radius * np.sin(east), np.sin(north))
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def chord_to_km(chord: np.ndarray) -> np.ndarray:
    """The great-circle distance between two unit vectors that lie `chord` apart."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))


def km_to_chord(km: float) -> float:
    return 2 * np.sin(min(km / EARTH_RADIUS_KM, np.pi) / 2)


def great_circle_km(
    lon_a: np.ndarray, lat_a: np.ndarray, lon_b: np.ndarray, lat_b: np.ndarray
) -> np.ndarray:
    """Haversine distance; the arguments broadcast."""
    east, north = np.radians(lon_b - lon_a), np.radians(lat_b - lat_a)
    cosines = np.cos(np.radians(lat_a)) * np.cos(np.radians(lat_b))
    haversine = np.sin(north / 2) ** 2 + cosines * np.sin(east / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def _checked(values: np.ndarray, what: str, limit: float) -> np.ndarray:
    values = np.atleast_1d(values).astype(np.float64)
    if values.size == 0:
        raise InputError(
            f"The field has no {what}: the selection is empty. A slice of a descending axis "
            "needs its larger bound first."
        )
    if not np.all(np.abs(values) <= limit):
        raise InputError(
            f"The {what} run from {values.min():g} to {values.max():g}; expected degrees within "
            f"±{limit:.0f}. Remap a projected grid to longitude and latitude first."
        )
    return values


def _without_noise(centres: np.ndarray) -> np.ndarray:
    """Undo float32 rounding of a regular axis, so that a centre meant for an edge lies on it."""
    if len(centres) < 2:
        return centres
    measured = (centres[-1] - centres[0]) / (len(centres) - 1)
    tolerance = min(COORDINATE_NOISE, measured / 100)
    candidates = [float(Fraction(measured).limit_denominator(most)) for most in (120, 3600)]
    for step in filter(None, candidates):
        for first in (round(2 * centres[0] / step) * step / 2, round(centres[0], 4)):
            regular = np.round(first + step * np.arange(len(centres)), 12)
            if np.abs(regular - centres).max() <= tolerance:
                return regular
    return centres


def _edges(centres: np.ndarray, lone_size: float) -> tuple[np.ndarray, np.ndarray]:
    if len(centres) == 1:
        return centres - lone_size / 2, centres + lone_size / 2
    gaps = np.diff(centres)
    reach = gaps.copy()
    if len(gaps) > 1:
        padded = np.pad(gaps, 1, mode="reflect")
        beside = np.maximum(padded[:-2], padded[2:])
        reach = np.where(gaps > HOLE_RATIO * beside, beside, gaps)
    lower = centres - np.append(reach[0], reach) / 2
    upper = centres + np.append(reach, reach[-1]) / 2
    return np.round(lower, 12), np.round(upper, 12)

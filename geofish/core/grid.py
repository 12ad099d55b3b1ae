"""The regular longitude-latitude grid that a cube lives on."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from geofish.core.axes import wrap_longitudes
from geofish.core.errors import InputError

MAX_CELLS = 200_000_000
# Lets 0.083333 stand for 1/12.
RESOLUTION_TOLERANCE = 1e-5


class Box(NamedTuple):
    """An area in degrees, with `east` above `west`."""

    west: float
    east: float
    south: float
    north: float

    def widened(self, degrees: float) -> Box:
        """The box with all that lies within a great-circle distance of it."""
        south, north = max(self.south - degrees, -90), min(self.north + degrees, 90)
        sideways = degrees / max(np.cos(np.radians(max(-south, north))), 1e-9)
        if self.east - self.west + 2 * sideways >= 360:
            return Box(-180, 180, south, north)
        return Box(self.west - sideways, self.east + sideways, south, north)

    def holds(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        is_in_band = (lat >= self.south) & (lat <= self.north)
        return is_in_band & (wrap_longitudes(lon, self.west) <= self.east)

    def __str__(self) -> str:
        return describe_box(*self)


GLOBE = Box(-180, 180, -90, 90)


@dataclass(frozen=True, init=False)
class Grid:
    """Square cells between four edges, in degrees.

    Parameters
    ----------
    west, east, south, north : float
        Outer cell edges. The grid runs eastward from `west`, so 130 and -130 span the Pacific.
        `west` is kept in -180..180 and `east` above it: those two become 130 and 230.
    resolution : float or str
        Width and height of a cell; text such as "1/12" is exact.
    """

    west: float
    east: float
    south: float
    north: float
    resolution: float

    def __init__(
        self, west: float, east: float, south: float, north: float, resolution: float | str
    ) -> None:
        size = parse_resolution(resolution)
        if not -90 <= south < north <= 90:
            raise InputError(
                f"The grid has south {south:g} and north {north:g}; "
                "expected -90 <= south < north <= 90."
            )
        width = east - west if east >= west else east - west + 360
        if not (0 < width <= 360 and -360 <= west <= 360):
            raise InputError(
                f"The grid has west {west:g} and east {east:g}; expected two different "
                "longitudes at most 360 degrees apart. Use -180 and 180 for the whole globe."
            )
        if width * (north - south) / size**2 > MAX_CELLS:
            raise InputError(
                f"A resolution of {size:g} degrees gives this grid more than {MAX_CELLS:,} "
                "cells. Use a coarser resolution or a smaller box."
            )
        _count_cells(north - south, size, "south to north")
        size = width / _count_cells(width, size, "west to east")
        whole_globe = (
            width == 360 and Fraction((west + 180) / size).limit_denominator(1000) % 1 == 0
        )
        west = -180 if whole_globe else west - 360 * ((west + 180) // 360)
        edges = {"west": west, "east": west + width, "south": south, "north": north}
        for name, value in {**edges, "resolution": size}.items():
            object.__setattr__(self, name, round(float(value), 14))

    @property
    def shape(self) -> tuple[int, int]:
        """Numbers of rows and columns."""
        return (
            round((self.north - self.south) / self.resolution),
            round((self.east - self.west) / self.resolution),
        )

    @property
    def box(self) -> Box:
        return Box(self.west, self.east, self.south, self.north)

    @property
    def lat_edges(self) -> np.ndarray:
        return np.linspace(self.south, self.north, self.shape[0] + 1)

    @property
    def lon_edges(self) -> np.ndarray:
        return np.linspace(self.west, self.east, self.shape[1] + 1)

    @property
    def lat(self) -> np.ndarray:
        """Cell centres, ascending."""
        return _centres(self.lat_edges)

    @property
    def lon(self) -> np.ndarray:
        """Cell centres, ascending; they pass 180 in a grid that does."""
        return _centres(self.lon_edges)

    def __str__(self) -> str:
        return f"{self.box} at {self.resolution:.4g}°"


def format_lat(lat: float) -> str:
    lat = round(float(lat), 2)
    return f"{abs(lat):g}°{'N' if lat > 0 else 'S' if lat < 0 else ''}"


def format_lon(lon: float) -> str:
    lon = round((float(lon) + 180) % 360 - 180, 2)
    return f"{abs(lon):g}°{'' if abs(lon) in (0, 180) else 'E' if lon > 0 else 'W'}"


def describe_box(west: float, east: float, south: float, north: float) -> str:
    across = "all longitudes"
    if east - west < 359.99:
        across = f"{format_lon(west)} to {format_lon(east)}"
    return f"{across}, {format_lat(south)} to {format_lat(north)}"


def _centres(edges: np.ndarray) -> np.ndarray:
    return np.round((edges[:-1] + edges[1:]) / 2, 12)


def parse_resolution(resolution: float | str) -> float:
    try:
        top, _, bottom = str(resolution).partition("/")
        size = float(top) / float(bottom or 1)
    except ValueError, ZeroDivisionError:
        size = np.nan
    if not 1e-6 <= size <= 360:
        raise InputError(
            f"The resolution is {resolution!r}; expected degrees above 0, such as 5, 0.25 or 1/12."
        )
    return size


def _count_cells(span: float, size: float, direction: str) -> int:
    count = round(span / size)
    if count < 1 or abs(span / size - count) > min(count * RESOLUTION_TOLERANCE, 0.1):
        raise InputError(
            f"The grid spans {span:g} degrees from {direction}, which is {span / size:.2f} cells "
            f"of {size:g}; expected a whole number. Give the bounds as cell edges, and a "
            "resolution such as 1/12 as a fraction."
        )
    return count

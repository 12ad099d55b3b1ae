"""The geometry of a curvilinear grid, worked out from its cell centres alone."""

from functools import cached_property

import numpy as np
import xarray as xr

from geofish.core.axes import (
    chord_to_km,
    curvilinear_axes,
    horizontal_axes,
    longitude_seam,
    unit_vectors,
    wrap_longitudes,
)
from geofish.core.errors import InputError
from geofish.core.grid import Box
from geofish.core.hashes import digest_of_arrays

# HYCOM's longitudes rise past 1,000; fill values lie far beyond.
_LARGEST_LONGITUDE = 2000
_FEWEST_COLUMNS_OF_A_CIRCLE = 8
_SAMPLED_ROWS = 200
# Columns this many times further apart than those beside them are not neighbours.
_JUMP = 4


def known_positions(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions in -180..180, with NaN for those that a model left out with its land."""
    is_unknown = ~((np.abs(lat) <= 90.001) & (np.abs(lon) <= _LARGEST_LONGITUDE))
    for filler in (0, -1):
        # NEMO writes these for the processors that it did not run.
        is_filler = (lat == filler) & (lon == filler)
        is_unknown |= is_filler & (is_filler.sum() > 2)
    lon, lat = (np.where(is_unknown, np.nan, values).astype(np.float64) for values in (lon, lat))
    return wrap_longitudes(lon, -180), lat


class Mesh:
    """Cell centres by row and column. Two meshes with the same centres are equal."""

    def __init__(self, lon: np.ndarray, lat: np.ndarray) -> None:
        self.lon, self.lat = known_positions(lon, lat)
        if min(lat.shape) < 2 or np.isnan(self.lat).all():
            raise InputError(
                f"The grid has {lat.shape[0]} × {lat.shape[1]} cells, of which "
                f"{np.isfinite(self.lat).sum()} have a position in degrees; expected 2 × 2 or more."
            )

    @classmethod
    def of(cls, field: xr.DataArray | xr.Dataset) -> Mesh:
        lat, lon = (
            field[name].values for name in curvilinear_axes(field) or horizontal_axes(field)
        )
        return cls(lon, lat) if lat.ndim == 2 else cls(*np.meshgrid(lon, lat))

    @cached_property
    def key(self) -> str:
        return digest_of_arrays(self.lon, self.lat)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and self.key == other.key

    def __getitem__(self, window: tuple[slice, slice | np.ndarray]) -> Mesh:
        return Mesh(self.lon[window], self.lat[window])

    @cached_property
    def points(self) -> np.ndarray:
        return unit_vectors(self.lon, self.lat)

    @property
    def box(self) -> Box:
        known = self.lon[np.isfinite(self.lon)]
        lon = wrap_longitudes(known, longitude_seam(known))
        return Box(lon.min(), lon.max(), np.nanmin(self.lat), np.nanmax(self.lat))

    @cached_property
    def repeated_columns(self) -> int | None:
        """How many of the last columns repeat the first; None unless the rows are circles."""
        if self.lat.shape[1] < _FEWEST_COLUMNS_OF_A_CIRCLE:
            return None
        first, second, before_last, last = (
            unit_vectors(self.lon[:, column], self.lat[:, column]) for column in (0, 1, -2, -1)
        )
        width = _length(second - first)

        def mostly_within(column: np.ndarray, widths: float) -> bool:
            apart = _length(column - first)
            return bool(np.sum(apart < widths * width) > np.sum(apart >= widths * width))

        if mostly_within(before_last, 0.1):
            return 2
        return 1 if mostly_within(last, 0.1) else 0 if mostly_within(last, 1.5) else None

    @property
    def is_circle(self) -> bool:
        return self.repeated_columns is not None

    @cached_property
    def column_order(self) -> np.ndarray:
        """The columns as neighbours. A box cut across a model's seam has its halves swapped."""
        rows = slice(None, None, len(self.lat) // _SAMPLED_ROWS + 1)
        widths = _length(np.diff(unit_vectors(self.lon[rows], self.lat[rows]), axis=1))
        usual = np.ma.median(np.ma.masked_invalid(widths), axis=0).filled(np.nan)
        beside = np.pad(usual, 1, constant_values=np.nan)
        jumps = np.flatnonzero(usual > _JUMP * np.fmax(beside[:-2], beside[2:])) + 1
        if len(jumps) > self.is_circle:
            raise InputError(
                f"The grid's positions jump after column {jumps[0]}; expected each column beside "
                "the next. Use the model's whole grid, or cut one unbroken block from it."
            )
        return np.roll(np.arange(self.lat.shape[1]), -jumps.sum())

    def window(self, box: Box, margin: int) -> tuple[slice, slice]:
        """The rows and columns that reach `box`, and `margin` more, without repeated columns."""
        is_near = box.widened(2 * self.widest_degrees).holds(self.lon, self.lat)
        if not is_near.any():
            raise InputError(
                f"The grid ({box}) lies outside the data ({self.box}). "
                "Check the signs of its bounds: south and west are negative."
            )
        (top, bottom), (left, right) = (
            np.flatnonzero(is_near.any(axis=axis))[[0, -1]] + (-margin, margin + 1)
            for axis in (1, 0)
        )
        count = self.lat.shape[1]
        if self.repeated_columns is not None and (left <= 1 or right >= count - 1):
            # Models may leave the outer copy of a repeated column empty.
            left, right = self.repeated_columns // 2, count - (self.repeated_columns + 1) // 2
        return slice(max(top, 0), bottom), slice(max(left, 0), right)

    @cached_property
    def widest_degrees(self) -> float:
        """The diagonal of the largest cells."""
        rows = np.arange(0, len(self.lat) - 1, len(self.lat) // _SAMPLED_ROWS + 1)
        lower, upper = (unit_vectors(self.lon[row], self.lat[row]) for row in (rows, rows + 1))
        diagonals = _length(np.stack([upper[:, 1:] - lower[:, :-1], upper[:, :-1] - lower[:, 1:]]))
        return float(np.degrees(np.nanquantile(diagonals, 0.995)))

    def cell_sizes_km(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's extent from row to row, and from column to column."""
        ringed = self._ringed()
        steps = (ringed[2:, 1:-1] - ringed[:-2, 1:-1], ringed[1:-1, 2:] - ringed[1:-1, :-2])
        height, width = (chord_to_km(_length(step)) / 2 for step in steps)
        return height, width

    def corners(self) -> np.ndarray:
        """Unit vectors midway between four centres; one more row and column than the cells."""
        ringed = self._ringed()
        sums = ringed[:-1, :-1] + ringed[1:, :-1] + ringed[:-1, 1:] + ringed[1:, 1:]
        return sums / _length(sums)[..., None]

    def _ringed(self) -> np.ndarray:
        """The centres, continued straight on by one cell past each edge and into each hole."""
        points = np.pad(self.points, ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
        if self.repeated_columns == 0:
            points[:, 0], points[:, -1] = points[:, -2], points[:, 1]
        for lines in (points, points.swapaxes(0, 1)):
            known = lines.copy()
            for source, target in ((known, lines), (known[::-1], lines[::-1])):
                gaps = np.isnan(target[2:, :, 0])
                target[2:][gaps] = 2 * source[1:-1][gaps] - source[:-2][gaps]
        return points


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))

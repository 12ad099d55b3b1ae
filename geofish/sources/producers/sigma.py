"""The depths of the terrain-following levels of ROMS and CROCO."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from geofish.core.compiling import njit
from geofish.core.errors import InputError
from geofish.core.files import Location
from geofish.sources.computed import Ingredient

# The model keeps at least this much water in a cell.
THINNEST_WATER = np.float32(0.01)


class Levels(NamedTuple):
    """`s` runs from -1 at the sea floor to 0 at the surface; `stretched` is the model's C(s)."""

    transform: int
    critical_depth: float
    s: np.ndarray
    stretched: np.ndarray
    spacing: float

    def depths(self, floor: np.ndarray, surface: np.ndarray, levels: slice) -> np.ndarray:
        """Metres below the surface, as (time, level, row, column); `surface` has the times."""
        s, stretched = (part[levels][::-1].astype(np.float32) for part in (self.s, self.stretched))
        floor = np.where(floor == 0, THINNEST_WATER, floor)
        # Both transforms put a level at a fixed share of the water column, whatever the tide.
        critical = np.float32(self.critical_depth)
        span = floor if self.transform == 1 else critical + floor
        fixed = critical * (s - stretched if self.transform == 1 else s)
        scale = -np.maximum(floor + surface, THINNEST_WATER) / span
        depths = np.empty((len(scale), len(s), floor.size), np.float32)
        _fill_depths(fixed, stretched, floor.ravel(), scale.reshape(len(scale), -1), depths)
        # In memory the top level comes first, which is how columns are read.
        return depths.reshape(*depths.shape[:2], *floor.shape)[:, ::-1]

    @property
    def extent(self) -> dict[str, str]:
        """Whether the file has the column's first and last layers; it may have been cut."""
        return {
            "top": "surface" if self.s[-1] > -self.spacing else "open",
            "bottom": "floor" if self.s[0] < self.spacing - 1 else "open",
        }


@njit(nogil=True, cache=True)
def _fill_depths(
    fixed: np.ndarray, stretched: np.ndarray, floor: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    for step in range(len(scale)):
        for level in range(len(fixed)):
            row, offset, share = out[step, level], fixed[level], stretched[level]
            for cell in range(len(floor)):
                row[cell] = (share * floor[cell] + offset) * scale[step, cell]


def read_levels(dataset: xr.Dataset, path: Location, shallowest: float) -> Levels:
    """The parameters may be variables or global attributes; stored ones outrank formulas."""
    count = dataset.sizes["s_rho"]

    def setting(*names: str, size: int = 1) -> np.ndarray | None:
        for name in names:
            values = (
                Ingredient(dataset, name, path)()
                if name in dataset.variables
                else dataset.attrs.get(name)
            )
            if values is not None and np.size(values) == size:
                return np.atleast_1d(values).astype(np.float64)
        return None

    def number(name: str) -> float | None:
        return None if (values := setting(name)) is None else float(values[0])

    transform = _transform(dataset, number("Vtransform"), path)
    critical, thermocline = number("hc"), number("Tcline")
    if critical is None and thermocline is not None:
        critical = thermocline if transform == 2 else min(shallowest, thermocline)
    s = setting("s_rho", "sc_r", size=count)
    if s is None or not np.all((s > -1) & (s < 0)):
        s = setting("sc_r", size=count)
    has_other_count = any(
        np.size(dataset.attrs.get(n, range(count))) != count for n in ("sc_r", "Cs_r")
    )
    if s is None and not has_other_count and dataset.sizes.get("s_w", count + 1) == count + 1:
        s = (np.arange(count) + 0.5) / count - 1
    stretched = setting("Cs_r", "Cs_rho", size=count)
    surface_control, bottom_control = number("theta_s"), number("theta_b")
    is_usual = number("Vstretching") in (None, {1: 1, 2: 4}[transform])
    if (
        stretched is None
        and s is not None
        and is_usual
        and None not in (surface_control, bottom_control)
    ):
        stretched = stretching(transform, s, surface_control or 0, bottom_control or 0)
    if critical is None or s is None or stretched is None or np.any(np.diff(s) <= 0):
        raise InputError(
            f"{path} does not say where its {count} levels lie; expected hc, and s_rho and Cs_r "
            "for each level from the bottom up. Keep those variables when you cut a file."
        )
    spacing = s[-1] - s[-2] if count > 1 else 1 / max(dataset.sizes.get("s_w", 2) - 1, 20)
    return Levels(transform, critical, s, stretched, float(spacing))


def stretching(transform: int, s: np.ndarray, surface: float, bottom: float) -> np.ndarray:
    """C(s), by the function that usually goes with each transform."""
    if transform == 1:
        if surface <= 0:
            return s
        near_bottom = np.tanh(surface * (s + 0.5)) / (2 * np.tanh(surface / 2)) - 0.5
        return (1 - bottom) * np.sinh(surface * s) / np.sinh(surface) + bottom * near_bottom
    curve = (1 - np.cosh(surface * s)) / (np.cosh(surface) - 1) if surface > 0 else -(s**2)
    return np.expm1(bottom * curve) / -np.expm1(-bottom) if bottom > 0 else curve


def _transform(dataset: xr.Dataset, stated: float | None, path: Location) -> int:
    kind = dataset.attrs.get("VertCoordType")
    by_name = {"ocean_s_coordinate_g1": 1, "ocean_s_coordinate_g2": 2}
    stated = stated or by_name.get(str(dataset["s_rho"].attrs.get("standard_name")))
    transform = {"NEW": 2, "OLD": 1}.get(str(kind).strip()) if kind else stated or 1
    if transform not in (1, 2):
        raise InputError(
            f"{path} has the vertical coordinate '{kind or stated}'; expected Vtransform 1 or 2. "
            "Interpolate it to fixed depths with the model's own tools."
        )
    return int(transform)

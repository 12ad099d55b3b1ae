"""The compiled work on one water column at a time."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba import njit

# Sampled levels further apart than both of these have lost what lies between.
WIDEST_GAP, WIDEST_GAP_SHARE = 30.0, 0.25
# Depths stored as float32, or typed to two decimals, are this close to their level.
SAME_DEPTH = 0.006


class Kind(IntEnum):
    AT_DEPTH = 0
    AT_BOTTOM = 1
    LAYER_MEAN = 2
    LAYER_INTEGRAL = 3
    FALL_TO = 4
    MIXED_BY_TEMPERATURE = 5
    MIXED_BY_DENSITY = 6
    FIRST_MINIMUM = 7
    DEPTH_OF_FIRST_MINIMUM = 8


class Floor(IntEnum):
    """When a column's last value is the sea floor's."""

    UNKNOWN = 0
    ABOVE_A_GAP = 1
    LAST_VALUE = 2


class Column(NamedTuple):
    """A first level down to `surface` metres stands for all above it."""

    surface: float
    floor: Floor
    is_sampled: bool


_compiled = njit(nogil=True, cache=True, error_model="numpy")
_inlined = njit(nogil=True, cache=True, error_model="numpy", inline="always")


@_compiled
def reduce_columns(
    kind: Kind,
    column: Column,
    first: float,
    second: float,
    values: np.ndarray,
    others: np.ndarray,
    depths: np.ndarray,
    results: np.ndarray,
) -> None:
    """From (outer, level, inner) to (outer, value or flag, inner). `depths` may be one column's."""
    size = values.shape[1]
    z, v, w = np.empty(size), np.empty(size), np.empty(size)
    is_linked = np.empty(size, np.bool_)
    has_own_depths = depths.size > size
    for outer in range(values.shape[0]):
        for inner in range(values.shape[2]):
            own_outer, own_inner = (outer, inner) if has_own_depths else (0, 0)
            count, last, above = 0, -1, -np.inf
            for level in range(size):
                value, other = values[outer, level, inner], others[outer, level, inner]
                depth = depths[own_outer, level, own_inner]
                if abs(value + other) < np.inf and depth > above:
                    is_near = depth - above <= max(WIDEST_GAP, WIDEST_GAP_SHARE * depth)
                    is_linked[count] = is_near if column.is_sampled else level == last + 1
                    z[count], v[count], w[count] = depth, value, other
                    count, last, above = count + 1, level, np.float64(depth)
            result = flag = np.nan
            if count:
                # From here on, the first level is linked if it reaches the surface.
                is_linked[0] = z[0] <= column.surface and (column.is_sampled or is_linked[0])
                is_floor = column.floor == Floor.LAST_VALUE or (
                    column.floor == Floor.ABOVE_A_GAP and last < size - 1
                )
                result, flag = _reduce(kind, first, second, z, v, w, is_linked, count, is_floor)
                if flag and column.floor == Floor.UNKNOWN:
                    result = np.nan
            results[outer, 0, inner], results[outer, 1, inner] = result, flag


@_inlined
def _reduce(
    kind: Kind,
    first: float,
    second: float,
    z: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    is_linked: np.ndarray,
    count: int,
    is_floor: bool,
) -> tuple[float, float]:
    if kind == Kind.AT_DEPTH:
        return _at(first, z, v, is_linked, count), 0.0
    if kind == Kind.AT_BOTTOM:
        return v[count - 1] if is_floor else np.nan, 0.0
    if kind == Kind.LAYER_MEAN or kind == Kind.LAYER_INTEGRAL:
        total, thickness = _integral(first, second, z, v, is_linked, count, is_floor)
        if kind == Kind.LAYER_INTEGRAL:
            return total, 0.0
        return total / thickness if thickness != 0 else v[count - 1], 0.0
    if kind == Kind.FALL_TO:
        return _fall_to(first, second > 0, z, v, is_linked, count, is_floor)
    if kind == Kind.MIXED_BY_TEMPERATURE or kind == Kind.MIXED_BY_DENSITY:
        return _mixed_layer(kind == Kind.MIXED_BY_DENSITY, first, second, z, v, w, is_linked, count)
    level = _first_minimum(first, v, is_linked, count, is_floor)
    if level < 0:
        return np.nan, 0.0
    return v[level] if kind == Kind.FIRST_MINIMUM else z[level], 0.0


@_inlined
def _between(depth: float, level: int, z: np.ndarray, v: np.ndarray) -> float:
    return v[level - 1] + (v[level] - v[level - 1]) * (depth - z[level - 1]) / (
        z[level] - z[level - 1]
    )


@_inlined
def _at(depth: float, z: np.ndarray, v: np.ndarray, is_linked: np.ndarray, count: int) -> float:
    level = 0
    while level < count and z[level] < depth - SAME_DEPTH:
        level += 1
    if level == count or not (is_linked[level] or z[level] <= depth + SAME_DEPTH):
        return np.nan
    return (
        v[level] if level == 0 or z[level] <= depth + SAME_DEPTH else _between(depth, level, z, v)
    )


@_inlined
def _integral(
    top: float,
    bottom: float,
    z: np.ndarray,
    v: np.ndarray,
    is_linked: np.ndarray,
    count: int,
    is_floor: bool,
) -> tuple[float, float]:
    """By trapezoids, with the thickness that they cover; the sea floor may end the layer early."""
    deepest = z[count - 1]
    if deepest < top or (deepest < bottom - SAME_DEPTH and not is_floor):
        return np.nan, np.nan
    total = 0.0
    for level in range(count):
        upper, lower = max(z[level - 1] if level else 0.0, top), min(z[level], bottom)
        if lower > upper:
            if not is_linked[level]:
                return np.nan, np.nan
            is_whole = level > 0 and upper == z[level - 1] and lower == z[level]
            if is_whole:
                total += (lower - upper) * (v[level - 1] + v[level]) / 2
            else:
                total += (lower - upper) * (
                    _between((upper + lower) / 2, level, z, v) if level else v[0]
                )
    return total, min(deepest, bottom) - top


@_inlined
def _fall_to(
    limit: float,
    is_bounded: bool,
    z: np.ndarray,
    v: np.ndarray,
    is_linked: np.ndarray,
    count: int,
    is_floor: bool,
) -> tuple[float, float]:
    """If `is_bounded`, a crossing above the column is at the surface, and one below at its end."""
    if v[0] <= limit and not is_linked[0]:
        return np.nan, np.nan
    if v[0] == limit:
        return 0.0, 0.0
    if v[0] < limit:
        return 0.0 if is_bounded else np.nan, 1.0
    for level in range(1, count):
        if v[level] <= limit:
            return (_between(limit, level, v, z), 0.0) if is_linked[level] else (np.nan, np.nan)
    return z[count - 1] if is_bounded else np.nan, 1.0


@_inlined
def _mixed_layer(
    by_density: bool,
    threshold: float,
    start: float,
    z: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    is_linked: np.ndarray,
    count: int,
) -> tuple[float, float]:
    reference = _at(start, z, v, is_linked, count)
    if by_density:
        reference = surface_density(reference, _at(start, z, w, is_linked, count))
    if np.isnan(reference):
        return np.nan, np.nan
    upper, before = start, 0.0
    for level in range(count):
        if z[level] > start:
            change = (surface_density(v[level], w[level]) if by_density else v[level]) - reference
            if change >= threshold or (not by_density and change <= -threshold):
                share = (np.sign(change) * threshold - before) / (change - before)
                return (
                    (upper + share * (z[level] - upper), 0.0)
                    if is_linked[level]
                    else (np.nan, np.nan)
                )
            upper, before = z[level], change
    return z[count - 1], 1.0


@_inlined
def surface_density(temperature: float, salinity: float) -> float:
    """In kg m-3 at one atmosphere, by the international equation of state (UNESCO 1981)."""
    t, s = 1.00024 * temperature, max(salinity, 0.0) if salinity == salinity else np.nan
    pure = 999.842594 + t * (
        6.793952e-2 + t * (-9.095290e-3 + t * (1.001685e-4 + t * (-1.120083e-6 + t * 6.536332e-9)))
    )
    linear = 0.824493 + t * (-4.0899e-3 + t * (7.6438e-5 + t * (-8.2467e-7 + t * 5.3875e-9)))
    by_root = -5.72466e-3 + t * (1.0227e-4 - t * 1.6546e-6)
    return pure + s * (linear + np.sqrt(s) * by_root + 4.8314e-4 * s)


@_inlined
def _first_minimum(
    prominence: float, v: np.ndarray, is_linked: np.ndarray, count: int, is_floor: bool
) -> int:
    """The level of the first low that lies `prominence` under a high on each side; else -1."""
    high, low = v[0], -1
    for level in range(1, count):
        if not is_linked[level]:
            return -1
        if low < 0:
            high = max(high, v[level])
            low = level if v[level] < high - prominence else -1
        elif v[level] < v[low]:
            low = level
        elif v[level] > v[low] + prominence:
            return low
    if low >= 0:
        return low if is_floor or low < count - 1 else -1
    # Water that is mixed down to the sea floor has no dip.
    return int(np.argmin(v[:count])) if is_floor else -1

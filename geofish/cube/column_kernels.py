"""The compiled descent of water columns.

A row of columns goes down together, a level at a time, so that the processor does many at once
and the descent stops when all have their answer. Each new value closes a `_Segment` from the
column's last one, and a kind of result is a rule for what such a segment does to the `_State`.
"""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from geofish.core.compiling import anew, njit

TILE = 512
# Sampled levels further apart than both of these have lost what lies between.
WIDEST_GAP, WIDEST_GAP_SHARE = np.float32(30), np.float32(0.25)
# Depths stored as float32, or typed to two decimals, are this close to their level.
SAME_DEPTH = 0.006
# Arithmetic stays in float32, of which twice as many fit in a register.
_NAN, _ZERO, _HALF, _ONE, _SAME = (np.float32(n) for n in (np.nan, 0, 0.5, 1, SAME_DEPTH))
_NOT_YET, _FAR = np.float32(-1e9), np.float32(1e30)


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
    LAYER_MINIMUM = 9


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


class _Segment(NamedTuple):
    """A column's first segment starts at the surface. One that is not linked spans a gap."""

    top: Any
    upper: Any
    depth: Any
    value: Any
    is_first: bool
    is_linked: bool


class _State(NamedTuple):
    """`flag` is 1 until the answer is there; then 0, NaN if it is lost, or 2 if it is unreached."""

    result: Any
    flag: Any
    first: Any
    second: Any
    third: Any


_OPEN, _UNREACHED = _ONE, np.float32(2)
_inlined = njit(cache=True, error_model="numpy", forceinline=True)


@cache
def column_kernel(kind: Kind, has_own_depths: bool) -> Any:
    """Compiled for one kind, from (outer, level, inner) to (outer, value or flag, inner)."""
    code = int(kind)

    @njit(nogil=True, cache=True, error_model="numpy")
    def reduce_columns(
        column: Column,
        settings: tuple[Any, Any],
        values: np.ndarray,
        others: np.ndarray,
        depths: np.ndarray,
        results: np.ndarray,
    ) -> None:
        # Rows of one array at fixed distances, so that the compiler sees they do not overlap.
        held = np.empty(8 * TILE, np.float32)
        surface = np.float32(column.surface)
        for outer in range(values.shape[0]):
            for left in range(0, values.shape[2], TILE):
                width = min(TILE, values.shape[2] - left)
                for x in range(width):
                    held[x], held[TILE + x], held[2 * TILE + x] = _NOT_YET, _NAN, _ZERO
                    _put(held, x, _State(_NAN, _OPEN, _NAN, _NAN, _NAN))
                for level in range(values.shape[1]):
                    row, other_row = values[outer, level, left:], others[outer, level, left:]
                    own = depths[outer, level, left:] if has_own_depths else depths[0, level]
                    common, is_open = own[0], False
                    for x in range(width):
                        value, depth = row[x], own[x] if has_own_depths else common
                        if code == _MIXED_BY_DENSITY:
                            value = density_anomaly(value, other_row[x])
                        top, upper, is_after_gap = held[x], held[TILE + x], held[2 * TILE + x] > 0
                        is_first, is_valid = top == _NOT_YET, (abs(value) < _FAR) & (depth > top)
                        is_near = depth - top <= max(WIDEST_GAP, WIDEST_GAP_SHARE * depth)
                        is_linked = (
                            depth <= surface if is_first else is_near | (not column.is_sampled)
                        ) & (column.is_sampled | (not is_after_gap))
                        segment = _Segment(
                            _ZERO if is_first else top,
                            value if is_first else upper,
                            depth,
                            value,
                            is_first,
                            is_linked,
                        )
                        old = _get(held, x)
                        state = _chosen(
                            is_valid & (old.flag == _OPEN),
                            _descend(code, segment, old, settings),
                            old,
                        )
                        _put(held, x, state)
                        held[x] = anew(depth if is_valid else top)
                        held[TILE + x] = anew(value if is_valid else upper)
                        held[2 * TILE + x] = _ZERO if is_valid else _ONE
                        is_open |= state.flag == _OPEN
                    if not is_open:
                        break
                for x in range(width):
                    is_floor = (column.floor == Floor.LAST_VALUE) | (
                        (column.floor == Floor.ABOVE_A_GAP) & (held[2 * TILE + x] > 0)
                    )
                    state = _get(held, x)
                    result, flag = state.result, state.flag
                    if held[x] == _NOT_YET:
                        result = flag = _NAN
                    elif flag == _OPEN:
                        result, flag = _at_the_end(
                            code, state, held[x], held[TILE + x], is_floor, settings
                        )
                    if flag == _UNREACHED:
                        result, flag = _NAN if column.floor == Floor.UNKNOWN else result, _ONE
                    results[outer, 0, left + x], results[outer, 1, left + x] = result, flag

    return reduce_columns


_AT_DEPTH, _AT_BOTTOM, _LAYER_MEAN, _LAYER_INTEGRAL, _FALL_TO, *_LATER, _LAYER_MINIMUM = map(
    int, Kind
)
_MIXED_BY_TEMPERATURE, _MIXED_BY_DENSITY, _FIRST_MINIMUM, _DEPTH_OF_FIRST_MINIMUM = _LATER


@_inlined
def _get(held: np.ndarray, x: int) -> _State:
    return _State(
        held[3 * TILE + x],
        held[4 * TILE + x],
        held[5 * TILE + x],
        held[6 * TILE + x],
        held[7 * TILE + x],
    )


@_inlined
def _put(held: np.ndarray, x: int, state: _State) -> None:
    held[3 * TILE + x], held[4 * TILE + x] = anew(state.result), anew(state.flag)
    held[5 * TILE + x], held[6 * TILE + x] = anew(state.first), anew(state.second)
    held[7 * TILE + x] = anew(state.third)


@_inlined
def _chosen(condition: bool, new: _State, old: _State) -> _State:
    return _State(
        new.result if condition else old.result,
        new.flag if condition else old.flag,
        new.first if condition else old.first,
        new.second if condition else old.second,
        new.third if condition else old.third,
    )


@_inlined
def _ended(result: Any, flag: Any, is_sound: bool) -> _State:
    return _State(result if is_sound else _NAN, flag if is_sound else _NAN, _NAN, _NAN, _NAN)


@_inlined
def _descend(code: int, segment: _Segment, state: _State, settings: tuple[Any, Any]) -> _State:
    if code == _AT_DEPTH:
        has_come = segment.depth >= settings[0] - _SAME
        value = _value_at(settings[0], segment) if has_come else _NAN
        return _State(value, _ZERO if has_come else _OPEN, state.first, state.second, state.third)
    if code in (_LAYER_MEAN, _LAYER_INTEGRAL):
        return _integrated(segment, state, settings[0], settings[1])
    if code == _LAYER_MINIMUM:
        return _lowest(segment, state, settings[0], settings[1])
    if code == _FALL_TO:
        return _fallen(segment, state, settings[0], settings[1] > 0)
    if code in (_MIXED_BY_TEMPERATURE, _MIXED_BY_DENSITY):
        return _mixed(segment, state, settings[0], settings[1], code == _MIXED_BY_DENSITY)
    if code in (_FIRST_MINIMUM, _DEPTH_OF_FIRST_MINIMUM):
        return _dipped(segment, state, settings[0], code == _FIRST_MINIMUM)
    return state


@_inlined
def _at_the_end(
    code: int, state: _State, depth: Any, value: Any, is_floor: bool, settings: tuple[Any, Any]
) -> tuple[Any, Any]:
    """The result and flag of a column whose last level, at `depth`, has not settled it."""
    if code == _AT_BOTTOM:
        return value if is_floor else _NAN, _ZERO
    if code in (_LAYER_MEAN, _LAYER_INTEGRAL, _LAYER_MINIMUM):
        top, bottom = settings
        if depth < top or (depth < bottom - _SAME and not is_floor):
            return _NAN, _ZERO
        thickness = min(depth, bottom) - top
        mean = state.first / thickness if thickness else value
        return mean if code == _LAYER_MEAN else state.first, _ZERO
    if code == _FALL_TO:
        return depth if settings[1] > 0 else _NAN, _UNREACHED
    if code in (_MIXED_BY_TEMPERATURE, _MIXED_BY_DENSITY):
        return (_NAN, _NAN) if np.isnan(state.first) else (depth, _UNREACHED)
    if code in (_FIRST_MINIMUM, _DEPTH_OF_FIRST_MINIMUM):
        has_turned = np.isnan(state.first) and state.third < depth
        return state.result if is_floor or has_turned else _NAN, _ZERO
    return _NAN, _ZERO


@_inlined
def _between(depth: Any, segment: _Segment) -> Any:
    slope = (segment.value - segment.upper) / (segment.depth - segment.top)
    return segment.value if segment.is_first else segment.upper + slope * (depth - segment.top)


@_inlined
def _value_at(depth: Any, segment: _Segment) -> Any:
    between = _between(depth, segment) if segment.is_linked else _NAN
    return segment.value if segment.depth <= depth + _SAME else between


@_inlined
def _integrated(segment: _Segment, state: _State, top: Any, bottom: Any) -> _State:
    """`first` is the sum of the trapezoids so far."""
    upper, lower = max(segment.top, top), min(segment.depth, bottom)
    area = (
        (lower - upper) * _between(_HALF * (upper + lower), segment) if segment.is_linked else _NAN
    )
    total = (_ZERO if segment.is_first else state.first) + (area if lower > upper else _ZERO)
    return _State(_NAN, _OPEN, total, _NAN, _NAN)


@_inlined
def _lowest(segment: _Segment, state: _State, top: Any, bottom: Any) -> _State:
    """`first` is the lowest value so far."""
    upper, lower = max(segment.top, top), min(segment.depth, bottom)
    own = min(_between(upper, segment), _between(lower, segment)) if lower >= upper else _FAR
    low = own if segment.is_first else min(state.first, own)
    is_lost = (lower > upper) & (not segment.is_linked)
    return _chosen(is_lost, _ended(_NAN, _NAN, False), _State(_NAN, _OPEN, low, _NAN, _NAN))


@_inlined
def _fallen(segment: _Segment, state: _State, limit: Any, is_bounded: bool) -> _State:
    """If `is_bounded`, a crossing above the column is at the surface."""
    share = (limit - segment.upper) / (segment.value - segment.upper)
    depth = _ZERO if segment.is_first else segment.top + share * (segment.depth - segment.top)
    is_outcrop = segment.is_first & (segment.value < limit)
    result = _NAN if is_outcrop & (not is_bounded) else depth
    found = _ended(result, _UNREACHED if is_outcrop else _ZERO, segment.is_linked)
    return _chosen(segment.value <= limit, found, state)


@_inlined
def _mixed(
    segment: _Segment, state: _State, threshold: Any, start: Any, by_density: bool
) -> _State:
    """`first` is the value at the reference depth, `start`, once the descent has come to it."""
    has_come = np.isnan(state.first) & (segment.depth >= start - _SAME)
    reference = _value_at(start, segment) if has_come else state.first
    top, before = (
        max(segment.top, start),
        segment.upper - reference if segment.top > start else _ZERO,
    )
    change = segment.value - reference
    is_beyond = (segment.depth > start) & ((change if by_density else abs(change)) >= threshold)
    share = ((threshold if change > 0 else -threshold) - before) / (change - before)
    is_lost = has_come & np.isnan(reference)
    found = _ended(top + share * (segment.depth - top), _ZERO, segment.is_linked & (not is_lost))
    return _chosen(is_beyond | is_lost, found, _State(_NAN, _OPEN, reference, _NAN, _NAN))


@_inlined
def _dipped(segment: _Segment, state: _State, prominence: Any, gives_value: bool) -> _State:
    """`first` is the top value until a dip begins, then NaN. The low is `second`, at `third`."""
    value, is_dipping = segment.value, np.isnan(state.first) & (not segment.is_first)
    high = value if segment.is_first else max(state.first, value)
    begins = (not is_dipping) & (value < high - prominence)
    is_low = segment.is_first | begins | (value < state.second)
    low, depth = value if is_low else state.second, segment.depth if is_low else state.third
    result = low if gives_value else depth
    is_sound = segment.is_linked | segment.is_first
    going_on = _State(result, _OPEN, _NAN if is_dipping | begins else high, low, depth)
    is_over = (is_dipping & (value > low + prominence)) | (not is_sound)
    return _chosen(is_over, _ended(result, _ZERO, is_sound), going_on)


_PURE = tuple(
    np.float32(c)
    for c in (6.536332e-9, -1.120083e-6, 1.001685e-4, -9.095290e-3, 6.793952e-2, -0.157406)
)
_BY_SALT = tuple(np.float32(c) for c in (5.3875e-9, -8.2467e-7, 7.6438e-5, -4.0899e-3, 0.824493))
_BY_ROOT = tuple(np.float32(c) for c in (-1.6546e-6, 1.0227e-4, -5.72466e-3))
_BY_SQUARE, _TO_1968 = np.float32(4.8314e-4), np.float32(1.00024)


@_inlined
def density_anomaly(temperature: Any, salinity: Any) -> Any:
    """Density at one atmosphere less 1000 kg m-3, by the international equation (UNESCO 1981)."""
    t, s = _TO_1968 * temperature, abs(salinity)
    by_salt = _polynomial(_BY_SALT, t) + np.sqrt(s) * _polynomial(_BY_ROOT, t) + _BY_SQUARE * s
    return _polynomial(_PURE, t) + s * by_salt


@_inlined
def _polynomial(coefficients: tuple, t: Any) -> Any:
    total = _ZERO
    for coefficient in coefficients:
        total = total * t + coefficient
    return total

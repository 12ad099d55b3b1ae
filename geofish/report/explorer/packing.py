"""Layers, colour scales and outlines, in the form that `explorer.js` reads."""

import base64
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from geofish.core.grid import Grid, format_lat, format_lon
from geofish.report.drawing import LAND, height_over_width
from geofish.spatial.coast import land_rings

BYTES_A_VALUE = 2
# Outlines are rounded to this many units along each side of the map.
SIDE = 4000
_ZERO, _INFINITY, _DECADES, _IN_A_DECADE = 32768, 32767, 36, 900
_SHADES = 129
_ZOOMS = (1, 2, 4, 8)


class Layer(NamedTuple):
    """`values` are (choice, position, place...), with one choice if they hold for them all.

    `positions` name the slider's stops. `colours` are a figure's `cmap`, `vmin` and `vmax`; or
    for values that number categories, each one's name and colour. `unchanged` is a choice with
    nothing to show.
    """

    label: str
    unit: str
    values: np.ndarray
    positions: list[str]
    colours: Mapping[str, Any] | list[tuple[str, Any]]
    note: str = ""
    is_hatched: bool = False
    unchanged: int | None = None


def packed_map(grid: Grid, layers: Mapping[str, Layer]) -> dict[str, Any]:
    """What every explorer has, whether it colours cells or zones."""
    across = {
        "lon": (grid.west, grid.east, format_lon),
        "lat": (grid.south, grid.north, format_lat),
    }
    return {
        "side": SIDE,
        "aspect": height_over_width(grid),
        "ticks": {name: [_ticks(*axis, zoom) for zoom in _ZOOMS] for name, axis in across.items()},
        "land": LAND,
        "coast": _path(land_rings(*grid.box), grid),
        "layers": [_packed_layer(title, layer) for title, layer in layers.items()],
    }


def packed_values(values: np.ndarray) -> dict[str, Any]:
    """Each value to three significant digits, whatever its size, in 16 bits.

    A code counts the three-digit numbers up from 10 ** `lowest`, on either side of zero. Code 0 is
    a missing value. The high bytes come before the low ones, which deflates better.
    """
    values = np.ravel(values)
    is_number = np.isfinite(values) & (values != 0)
    sizes = np.abs(values[is_number], dtype=np.float64)
    decades = np.floor(np.log10(sizes))
    lowest = int(decades.max() if sizes.size else 0) - _DECADES + 1
    counts = (decades - lowest) * _IN_A_DECADE + np.rint(sizes / 10 ** (decades - 2)) - 99
    codes = np.where(np.isinf(values), _INFINITY, 0).astype(np.int32)
    codes[is_number] = np.maximum(counts, 0)
    codes = np.where(np.isnan(values), 0, _ZERO + np.where(values < 0, -codes, codes))
    planes = codes.astype(">u2").view(np.uint8).reshape(-1, BYTES_A_VALUE).T.tobytes()
    return {"lowest": lowest, "codes": base64.b64encode(zlib.compress(planes, 4)).decode()}


def packed_outlines(named_shapes: Iterable[tuple[str, Any]], grid: Grid) -> list[dict[str, Any]]:
    """Each shape's name, its outline, and a point inside it."""
    import shapely

    from geofish.spatial.zones.globe import turned_into

    tolerance, outlines = min(grid.east - grid.west, grid.north - grid.south) / SIDE * 2, []
    for name, shape in named_shapes:
        # Joined again where it was cut at 180°.
        whole = shapely.union_all(turned_into(shape, grid.west, grid.east))
        polygons = shapely.get_parts(shapely.simplify(whole, tolerance))
        if len(polygons):
            rings = map(shapely.get_coordinates, shapely.get_rings(polygons))
            inside = polygons[np.argmax(shapely.area(polygons))].point_on_surface()
            point = _on_map(shapely.get_coordinates(inside), grid)[0].tolist()
            outlines.append({"name": str(name), "path": _path(rings, grid), "point": point})
        else:
            outlines.append({"name": str(name), "path": "", "point": None})
    return outlines


def _packed_layer(title: str, layer: Layer) -> dict[str, Any]:
    keys: dict[str, Any] = layer._asdict() | {"title": title, "choices": len(layer.values)}
    colours = keys.pop("colours")
    if isinstance(colours, list):
        found = set(np.unique(layer.values).tolist())
        keys["categories"] = [
            {"name": name, "colour": to_hex(colour), "is_found": number in found}
            for number, (name, colour) in enumerate(colours)
        ]
    else:
        low, high = float(colours["vmin"]), float(colours["vmax"])
        keys["scale"] = {
            "low": low,
            "high": high,
            "shades": [to_hex(c) for c in colours["cmap"](np.linspace(0, 1, _SHADES))],
            "ticks": _ticks(low, high, lambda tick: f"{tick + 0:,g}".replace("-", "−")),
            "is_passed": [bool((layer.values < low).any()), bool((layer.values > high).any())],
        }
    return keys | {"values": packed_values(layer.values)}


def _ticks(low: float, high: float, label: Any, zoom: int = 1) -> list[tuple[float, str]]:
    """Round numbers, each with its share of the way from `low` to `high`."""
    locator = MaxNLocator(6 * zoom, steps=[1, 2, 5, 10])
    ticks = np.asarray(locator.tick_values(low, high)).tolist()
    return [((tick - low) / (high - low), label(tick)) for tick in ticks if low <= tick <= high]


def _on_map(points: np.ndarray, grid: Grid) -> np.ndarray:
    """From the north-west corner."""
    sizes = grid.east - grid.west, grid.south - grid.north
    return np.rint((points - (grid.west, grid.north)) / sizes * SIDE).astype(int)


def _path(rings: Iterable[np.ndarray], grid: Grid) -> str:
    """In SVG's notation."""
    parts = []
    for ring in rings:
        points = _on_map(ring, grid)
        moves = np.diff(points, axis=0)
        if len(moves := moves[moves.any(axis=1)]):
            lines = " ".join(map(str, moves.ravel().tolist()))
            parts.append(f"M{points[0, 0]} {points[0, 1]}l{lines}z")
    return "".join(parts)

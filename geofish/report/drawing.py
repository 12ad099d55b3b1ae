"""One map: cells, coast, and the marks that say where not to trust it."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geofish.core.grid import Grid, format_lat, format_lon
from geofish.spatial.coast import land_rings

LAND, NO_DATA = "#8a8378", "#ccd1d6"
# Each mark is drawn in light and in dark, so that it shows on either end of a colour map.
_MARKS: dict[str, Any] = {
    "extrapolated": {"hatch": "////", "label": "extrapolated"},
    "unfished": {"hatch": "...", "label": "few or no records"},
}


def height_over_width(grid: Grid) -> float:
    return (grid.north - grid.south) / (grid.east - grid.west) * _stretch(grid)


def draw_map(axes: Axes, grid: Grid, values: np.ndarray, **colours: Any) -> Any:
    """Longitudes rise past 180, so a Pacific grid is drawn in one piece."""
    extent = (grid.west, grid.east, grid.south, grid.north)
    image = axes.imshow(values, extent=extent, origin="lower", interpolation="nearest", **colours)
    axes.add_collection(
        PolyCollection(_coast(grid), facecolor=LAND, edgecolor="#333333", linewidth=0.3, zorder=3)
    )
    axes.set(xlim=extent[:2], ylim=extent[2:], aspect=_stretch(grid), facecolor=NO_DATA)
    width = axes.get_position().width
    for axis, label in ((axes.xaxis, format_lon), (axes.yaxis, format_lat)):
        most: Any = int(2 + 8 * width) if width < 0.4 and axis is axes.xaxis else "auto"
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _, label=label: label(value)))
    return image


def draw_mark(axes: Axes, grid: Grid, cells: np.ndarray, kind: str) -> None:
    """Hatch whole cells, as one outline made of each row's runs."""
    rows, edges = np.nonzero(np.diff(np.pad(cells, ((0, 0), (1, 1))).astype(int), axis=1))
    if len(rows) == 0:
        return
    west, east = grid.lon_edges[edges[::2]], grid.lon_edges[edges[1::2]]
    south, north = grid.lat_edges[rows[::2]], grid.lat_edges[rows[::2] + 1]
    corners = np.array([[west, south], [east, south], [east, north], [west, north]]).transpose(
        2, 0, 1
    )
    outline = Path.make_compound_path_from_polys(corners)
    for colour, width in (("white", 1.3), ("#1a1a1a", 0.45)):
        patch = PathPatch(
            outline, fill=False, linewidth=0, edgecolor=colour, hatch=_MARKS[kind]["hatch"]
        )
        patch.set_hatch_linewidth(width)
        axes.add_artist(patch)


def mark_legend() -> list[Patch]:
    marks = [
        Patch(facecolor="white", edgecolor="#1a1a1a", linewidth=0.4, **mark)
        for mark in _MARKS.values()
    ]
    return [*marks, Patch(facecolor=NO_DATA, edgecolor="#1a1a1a", linewidth=0.4, label="no data")]


def _stretch(grid: Grid) -> float:
    """Shapes are true at the middle latitude."""
    return 1 / max(np.cos(np.radians((grid.south + grid.north) / 2)), 0.2)


@cache
def _coast(grid: Grid) -> list[np.ndarray]:
    return land_rings(grid.west, grid.east, grid.south, grid.north)

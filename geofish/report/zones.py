"""The report's map and table of the zones."""

from typing import Any

import matplotlib
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from geofish.core.errors import listing
from geofish.core.grid import Grid
from geofish.report.drawing import draw_map, height_over_width
from geofish.report.figures import WIDTH
from geofish.report.summary import Study, Summary
from geofish.spatial.zones.globe import turned_into
from geofish.spatial.zones.statistics import DISTANCE

# More zones than this are numbered in the table only.
_MOST_LABELS = 40


def zone_map(study: Study, summary: Summary) -> Figure:
    return draw_zones(study.zones, study.grid)


def draw_zones(zones: Any, grid: Grid) -> Figure:
    """Zones that overlap are drawn as outlines, since their colours would hide one another."""
    is_tall, is_labelled = height_over_width(grid) > 0.9, len(zones) <= _MOST_LABELS
    width = WIDTH - (3.2 if is_tall and is_labelled else 0.6)
    height = min(width * height_over_width(grid), 7.5) + 0.4
    height += 0.17 * -(-len(zones) // 2) * (is_labelled and not is_tall)
    figure = Figure(figsize=(WIDTH, max(height, 2)), layout="constrained")
    axes = figure.add_subplot()
    draw_map(axes, grid, np.full((1, 1), np.nan))
    axes.set_facecolor("white")
    palette = matplotlib.colormaps["tab20"](np.r_[0:14:2, 16, 18, 1:14:2, 17, 19])
    shapes, handles = zones.geometry.to_numpy(), []
    is_overlapping = shapely.area(shapes).sum() > 1.01 * shapely.union_all(shapes).area
    for number, (name, shape) in enumerate(zip(zones["zone"], shapes, strict=True), 1):
        colour = palette[(number - 1) % len(palette)]
        polygons = shapely.orient_polygons(turned_into(shape, grid.west, grid.east))
        rings = (shapely.get_coordinates(ring) for ring in shapely.get_rings(polygons))
        outline = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
        fill = (*colour[:3], 0.07 if is_overlapping else 1)
        axes.add_patch(
            PathPatch(outline, facecolor=fill, edgecolor=colour, linewidth=0.8 * is_overlapping)
        )
        if is_labelled:
            _number(axes, number, polygons, grid, is_overlapping)
            handles.append(
                Patch(color=colour, label=f"{number}  {name[:44]}{'…' * (len(name) > 44)}")
            )
    if handles:
        place: Any = "outside right upper" if is_tall else "outside lower center"
        figure.legend(handles=handles, loc=place, ncols=1 if is_tall else 2, fontsize=7)
    return figure


def _number(
    axes: Axes, number: int, polygons: np.ndarray, grid: Grid, is_overlapping: bool
) -> None:
    shown = shapely.intersection(
        polygons, shapely.box(grid.west, grid.south, grid.east, grid.north)
    )
    largest = shown[np.argmax(shapely.area(shown))]
    place = largest.centroid if is_overlapping else largest.point_on_surface()
    halo = [withStroke(linewidth=2, foreground="white")]
    axes.text(
        place.x,
        place.y,
        str(number),
        ha="center",
        va="center",
        fontsize=7,
        zorder=4,
        path_effects=halo,
    )


def zone_rows(study: Study) -> list[dict[str, Any]]:
    """Each zone's area, its records, and the mean prediction of each scenario over the period."""
    means = study.zonal_means.query("variable == 'prediction'")
    means = means.groupby(["zone", "scenario"], sort=False)["mean"].mean()
    return [
        {"name": name, "km2": km2, "records": records, "means": means[name].tolist()}
        for name, km2, records in study.zones[["zone", "area_km2", "records"]].to_numpy()
    ]


def zone_notes(study: Study) -> list[str]:
    zones = study.zonal_means.groupby(["variable", "zone"], sort=False)
    zones = zones.agg(km=(DISTANCE, "max"), values=("mean", "count")).reset_index()
    notes = []
    for variable, rows in zones.groupby("variable", sort=False):
        if len(moved := rows[rows["km"] > 0]):
            places = (f"{zone} ({km:.0f} km)" for zone, km in moved[["zone", "km"]].to_numpy())
            notes.append(
                f"For {variable}, every cell of these zones is land, so they took the nearest sea "
                f"cells, out to the distance given: {listing(places)}."
            )
        if len(empty := rows[rows["values"] == 0]):
            notes.append(f"For {variable}, there is no value in or near {listing(empty['zone'])}.")
    return notes

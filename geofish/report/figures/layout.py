"""Panels, colours and labels that the figures share."""

from collections.abc import Callable, Mapping
from itertools import product
from math import ceil
from textwrap import fill
from typing import Any

import cmocean
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from geofish.core.feature import Feature
from geofish.core.units import display_unit
from geofish.report.drawing import draw_map, height_over_width
from geofish.report.study import Study

# Inches: a journal's full page width.
WIDTH = 7.2
# Each set's colours stay apart without red or without green cones, which a test holds them to.
BLUE, GREY, ORANGE, PURPLE = "#1f5f8b", "#9a9a9a", "#d9822b", "#a070e0"
# Those for lines first. None is white, or near the greys of land and of no data.
PALETTE = to_rgba_array(
    [
        *("#0072b2", "#e69f00", "#882233", "#66bbff", "#2d0f87", "#a54b00"),
        *("#960f87", "#ffe169", "#0078f0", "#784b69", "#d2b496", "#870000"),
        *("#6996b4", "#5a004b", "#b4963c", "#ffd296", "#d2d2ff", "#96965a"),
    ]
)
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "hatch.linewidth": 0.45,
    "legend.frameon": False,
    # Users' names are text, even with dollar signs.
    "text.parse_math": False,
}


def map_panels(
    study: Study, count: int, columns: int, gap: float = 0.45
) -> tuple[Figure, list[Axes]]:
    rows = ceil(count / columns)
    map_height = min((WIDTH - 1.4) / columns * height_over_width(study.grid), 4)
    figure = Figure(
        figsize=(WIDTH, rows * (max(map_height, 0.6) + gap) + 0.8 - gap), layout="compressed"
    )
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in panels if columns > 2 else ():
        axes.tick_params(labelsize=6)
    return figure, panels


def map_matrix(
    study: Study,
    maps: Mapping[str, Mapping[str, np.ndarray]],
    colours_of: Callable[..., dict[str, Any]],
    label: str | None,
) -> Figure:
    """A row of maps for each name, and a column for each period.

    Without a `label`, each name has a colour scale of its own.
    """
    periods = list(dict.fromkeys(period for own in maps.values() for period in own))
    is_matrix = len(periods) > 1 and len(maps) > 1
    count = len(maps) * len(periods)
    columns = min(
        count, 2 if count <= 4 and height_over_width(study.grid) < 1.2 else many_columns(study)
    )
    figure, panels = map_panels(
        study, count, len(periods) if is_matrix else columns, 0.12 if is_matrix else 0.45
    )
    rows = dict(
        zip(maps, np.reshape(np.array(panels, object), (len(maps), -1)).tolist(), strict=True)
    )
    for names in [list(maps)] if label else [[name] for name in maps]:
        values = [each for name in names for each in maps[name].values()]
        colours = colours_of(*values)
        for name, (number, period) in product(names, enumerate(periods)):
            axes = rows[name][number]
            image = draw_map(
                axes, study.grid, maps[name].get(period, values[0] * np.nan), **colours
            )
            if is_matrix:
                axes.set_title(period * (name == next(iter(maps))))
                axes.set_ylabel(
                    "\n".join(fill(line, 14) for line in name.splitlines()), fontsize=6.5
                )
            else:
                axes.set_title(
                    ", ".join(filter(None, (name.replace("\n", ", "), period))), fontsize=8
                )
            axes.label_outer()
        colour_bar(
            figure, image, [axes for name in names for axes in rows[name]], label or "", *values
        )
    return figure


def many_columns(study: Study) -> int:
    """For a figure of many maps."""
    return 3 if height_over_width(study.grid) < 0.9 else 4


def plot_panels(
    count: int, height: float = 1.9, *, share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    columns = 2 if count in (1, 2, 4) else 3
    rows = ceil(count / columns)
    figure = Figure(figsize=(WIDTH, 0.3 + height * rows), layout="constrained")
    panels: list[Axes] = []
    for number in range(count):
        shared: Any = panels[0] if share_y and panels else None
        panels.append(bare(figure.add_subplot(rows, columns, number + 1, sharey=shared)))
    return figure, panels


def bare(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def limits(*maps: np.ndarray) -> tuple[float, float]:
    """A colour range that a few wild cells cannot flatten."""
    values = np.concatenate([values[np.isfinite(values)] for values in maps])
    low, high = np.quantile(values, [0.01, 0.99]) if values.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def outcome_colours(*maps: np.ndarray) -> dict[str, Any]:
    low, high = limits(*maps)
    return {"cmap": cmocean.cm.matter, "vmin": min(low, 0) if low < high / 2 else low, "vmax": high}


def signed_colours(*maps: np.ndarray) -> dict[str, Any]:
    """Blue for a gain, and red for a loss."""
    reach = limits(*map(np.abs, maps))[1]
    return {"cmap": cmocean.cm.balance_r, "vmin": -reach, "vmax": reach}


def doubt_colours(*maps: np.ndarray) -> dict[str, Any]:
    """For what is not the outcome itself, such as its uncertainty."""
    return outcome_colours(*maps) | {"cmap": cmocean.cm.tempo}


def colour_bar(
    figure: Figure, image: Any, panels: list[Axes], label: str, *maps: np.ndarray
) -> None:
    low, high = image.get_clim()
    beyond = (any((m < low).any() for m in maps), any((m > high).any() for m in maps))
    extend = {(False, False): "neither", (True, False): "min", (False, True): "max"}.get(
        beyond, "both"
    )
    bar = figure.colorbar(
        image,
        ax=panels,
        label=fill(label, int(14 * figure.get_figheight())),
        extend=extend,
        pad=0.02,
        format="{x:g}",
        aspect=max(30 if len(panels) > 1 else 18, 7 * figure.get_figheight()) if label else 12,
    )
    if isinstance(image.norm, LogNorm):
        bar.locator = LogLocator(subs=(1, 3))
        bar.minorticks_off()


def outcome_label(study: Study) -> str:
    return labelled(capital(study.outcome), study.unit)


def feature_label(feature: Feature) -> str:
    return labelled(feature.name, display_unit(feature.unit))


def labelled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]

"""Figures of the range, of trust, of ensembles, of the outlook and of composites."""

from collections.abc import Callable, Iterable
from functools import partial
from textwrap import shorten
from typing import Any

import cmocean
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geofish.core.grid import format_lat, format_lon
from geofish.core.steps import format_time
from geofish.maps.indicators import WHOLE_MAP
from geofish.report.drawing import draw_map, draw_mark, height_over_width
from geofish.report.figures.layout import (
    BLUE,
    GREY,
    PALETTE,
    colour_bar,
    labelled,
    limits,
    map_matrix,
    map_panels,
    outcome_colours,
    outcome_label,
    plot_panels,
    signed_colours,
)
from geofish.report.projections.findings import AGREED_FROM, mean_ensemble
from geofish.report.study import Study
from geofish.report.summary import HATCHED_FROM, WHOLE, Summary

_MOST_MAPS, _MOST_LINES, _MOST_ZONES, _MOST_BARS = 6, 8, 3, 25
_BY_TIME = {
    "centre_lat": "Centre of gravity, latitude",
    "centre_lon": "Centre of gravity, longitude",
    "suitable_km2": "Suitable area (1,000 km²)",
    "north_edge": "Northern edge",
    "south_edge": "Southern edge",
    "mean": "Mean",
}
_CHANGES = {
    "shift_north_km": "Shift north (km)",
    "shift_east_km": "Shift east (km)",
    "suitable_change_percent": "Suitable area (% change)",
    "change_percent": "Whole map's mean (% change)",
}


def drawers(ensembles: Iterable[str]) -> dict[str, Callable[[Study, Summary], Figure | None]]:
    return {
        "range": range_by_time,
        "shifts": shifts,
        "novelty": novelty_maps,
        "applicability": applicability_maps,
        "uncertainty": uncertainty_maps,
        "outlook": outlook_maps,
        "composites": composite_maps,
        **{
            f"ensemble_{n}": partial(ensemble_maps, name=name)
            for n, name in enumerate(ensembles, 1)
        },
    }


def _short(name: str, width: int = 24) -> str:
    return shorten(name, width, placeholder="…").strip("…") or name[:width]


def _some_scenarios(study: Study, most: int) -> dict[str, int]:
    """Each one's number; of too many, some spread evenly from the first to the last."""
    names = study.maps["scenario"].values
    return {
        names[n]: n
        for n in np.linspace(0, len(names) - 1, min(most, len(names))).round().astype(int)
    }


def range_by_time(study: Study, summary: Summary) -> Figure | None:
    tables = study.projection.indicators
    table = tables.get("year", tables.get("step"))
    if table is None or not (
        dim := next((n for n in ("year", "month", "quarter") if n in table), None)
    ):
        return None
    wanted = [(WHOLE_MAP, key, label) for key, label in _BY_TIME.items()]
    wanted += [
        (z, "share", f"Share of {_short(z)} (%)") for z in study.projection.zone_names[:_MOST_ZONES]
    ]
    series = dict(iter(table.groupby(["zone", "indicator"])))
    wanted = [own for own in wanted if own[:2] in series]
    figure, panels = plot_panels(len(wanted), 1.7)
    names = list(_some_scenarios(study, _MOST_LINES))
    colours = ["black", *PALETTE[: len(names) - 1]]
    for axes, (zone, key, label) in zip(panels, wanted, strict=True):
        factor = {"suitable_km2": 1e-3, "share": 100}.get(key, 1)
        for name, colour in zip(names, colours, strict=True):
            rows = series[zone, key].loc[lambda own, name=name: own["scenario"] == name]
            axes.plot(
                rows[dim], rows["value"] * factor, ".-", color=colour, linewidth=1, markersize=3
            )
            # The scenarios err together, so bands that overlap would hide a clear change.
            if "low" in rows and name == names[0]:
                axes.fill_between(
                    rows[dim],
                    rows["low"] * factor,
                    rows["high"] * factor,
                    color=colour,
                    alpha=0.12,
                    linewidth=0,
                )
        axes.set_title(labelled(label, study.unit * (key == "mean")), fontsize=8)
        axes.set_xlabel(dim * (dim != "year"))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        if key.endswith(("_lat", "_lon", "_edge")):
            words = format_lon if key == "centre_lon" else format_lat
            axes.yaxis.set_major_formatter(
                FuncFormatter(lambda v, _, words=words: words(round(v, 2)))
            )
    figure.legend(
        panels[0].lines, [_short(name) for name in names], loc="outside lower center", ncols=4
    )
    return figure


def shifts(study: Study, summary: Summary) -> Figure | None:
    projection = study.projection
    names = [name for name in _some_scenarios(study, _MOST_BARS) if name != study.reference]
    wanted = [(WHOLE_MAP, key, label) for key, label in _CHANGES.items()]
    wanted += [
        (z, "change_percent", f"{_short(z)} (% change)")
        for z in projection.zone_names[: _MOST_ZONES - 1]
    ]
    if not names:
        return None
    figure, panels = plot_panels(len(wanted), 0.7 + 0.2 * len(names), share_y=True)
    for number, (axes, (zone, key, label)) in enumerate(zip(panels, wanted, strict=True)):
        value, low, high = np.array([projection.overall(name, key, zone) for name in names]).T
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.hlines(range(len(names)), low, high, color=BLUE, linewidth=1.2)
        axes.plot(value, range(len(names)), "o", color=BLUE, markersize=4)
        axes.set_title(label, fontsize=8)
        axes.tick_params(labelleft=number % 3 == 0)
    panels[0].set_yticks(range(len(names)), [_short(name) for name in names])
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def _columns(study: Study, count: int) -> int:
    return min(count, 2 if height_over_width(study.grid) < 1.2 else 4)


def novelty_maps(study: Study, summary: Summary) -> Figure | None:
    shown = _some_scenarios(study, _MOST_MAPS)
    is_novel = summary.extrapolated[WHOLE] >= HATCHED_FROM
    if not is_novel[list(shown.values())].any():
        return None
    blamed = np.where(is_novel, np.nan_to_num(summary.blame).argmax(axis=0), -1)
    seen = np.unique(blamed[list(shown.values())][is_novel[list(shown.values())]])
    colours = ["white", *(PALETTE[n % len(PALETTE)] for n in range(len(seen)))]
    codes = np.where(
        np.isnan(summary.extrapolated[WHOLE]), np.nan, np.searchsorted(seen, blamed, "right")
    )
    figure, panels = map_panels(study, len(shown), _columns(study, len(shown)))
    for axes, (name, number) in zip(panels, shown.items(), strict=True):
        draw_map(
            axes,
            study.grid,
            codes[number],
            cmap=ListedColormap(colours),
            vmin=-0.5,
            vmax=len(seen) + 0.5,
        )
        axes.set_title(_short(name, 40))
        axes.label_outer()
    labels = ["not novel", *(study.model.feature_names[number] for number in seen)]
    patches = [Patch(facecolor=colour, edgecolor="#1a1a1a", linewidth=0.4) for colour in colours]
    figure.legend(patches, labels, loc="outside lower center", ncols=min(len(labels), 6))
    return figure


def _amounts(*maps: np.ndarray) -> dict[str, Any]:
    return {"cmap": cmocean.cm.tempo, "vmin": 0, "vmax": limits(*maps)[1]}


def applicability_maps(study: Study, summary: Summary) -> Figure | None:
    if "applicable" not in summary.trust:
        return None
    maps = {
        _short(name, 40): {"": 100 - 100 * summary.trust["applicable"][number]}
        for name, number in _some_scenarios(study, _MOST_MAPS).items()
    }
    return map_matrix(
        study,
        maps,
        lambda *_: _amounts(np.array([100, 100, 0])),
        "Time outside the area of applicability (%)",
    )


def uncertainty_maps(study: Study, summary: Summary) -> Figure | None:
    if "uncertainty" not in summary.trust:
        return None
    maps = {"Prediction, baseline": {"": summary.trust["uncertainty"][0]}} | {
        f"Change, {_short(name, 32)}": {"": summary.trust["change_uncertainty"][number]}
        for name, number in _some_scenarios(study, _MOST_MAPS).items()
        if name != study.reference
    }
    return map_matrix(study, maps, _amounts, labelled("Standard deviation", study.unit))


def ensemble_maps(study: Study, summary: Summary, name: str) -> Figure:
    together = mean_ensemble(study, summary, study.projection.ensembles[name])
    mean, spread, agreement = (together[key].values for key in ("mean", "spread", "agreement"))
    figure, (first, second) = map_panels(study, 2, 1 + (height_over_width(study.grid) >= 0.75))
    image = draw_map(first, study.grid, mean, **signed_colours(mean))
    draw_mark(first, study.grid, agreement < AGREED_FROM - 1e-6, "extrapolated")
    colour_bar(figure, image, [first], labelled("Change", study.unit), mean)
    first.set_title("Mean change; hatched where the sign is in dispute")
    image = draw_map(second, study.grid, spread, **_amounts(spread))
    colour_bar(figure, image, [second], labelled("Standard deviation", study.unit), spread)
    second.set_title("Spread of the members")
    return figure


def outlook_maps(study: Study, summary: Summary) -> Figure | None:
    if (maps := study.projection.outlook) is None:
        return None
    count = maps.sizes["time"]
    maps = maps.isel(time=np.linspace(0, count - 1, min(count, 4)).round().astype(int))
    figure, panels = map_panels(study, 2 * maps.sizes["time"], 2)
    for column, (name, colours_of, label) in enumerate(
        [
            ("prediction", outcome_colours, outcome_label(study)),
            ("departure", signed_colours, labelled("Departure from the usual", study.unit)),
        ]
    ):
        values = maps[name].values
        for step, axes in enumerate(panels[column::2]):
            image = draw_map(axes, study.grid, values[step], **colours_of(values))
            draw_mark(axes, study.grid, maps["extrapolated"].values[step] > 0, "extrapolated")
            date = format_time(maps["time"].values[step], study.period.step)
            axes.set_title(f"{date}, {'forecast' if step else 'latest'}" * (column == 0))
            axes.label_outer()
        colour_bar(figure, image, panels[column::2], label, values)
    return figure


def composite_maps(study: Study, summary: Summary) -> Figure | None:
    if (maps := study.projection.composites) is None:
        return None
    named = {
        f"{_short(own['phase'].item())} ({own['steps'].item()} {study.period.step}s)": {
            "": own.values
        }
        for own in maps
    }
    return map_matrix(
        study, named, signed_colours, labelled("Departure from the usual", study.unit)
    )

"""Figures of what moves the prediction."""

import calendar
from typing import Any

import cmocean
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from geofish.attribution.summaries import importance
from geofish.core.axes import wrap_longitudes
from geofish.core.feature import POSITION, Feature
from geofish.core.steps import CYCLES, all_seasons, format_time, shift_time, timing_of
from geofish.maps.habitat import describe_water_types, has_water_types, water_types
from geofish.model.inputs import column_values
from geofish.records.placing import record_spans
from geofish.report.drawing import draw_map
from geofish.report.figures.layout import (
    BLUE,
    PALETTE,
    WIDTH,
    bare,
    capital,
    colour_bar,
    feature_label,
    labelled,
    many_columns,
    map_panels,
    outcome_label,
    plot_panels,
    signed_colours,
)
from geofish.report.study import Study, level_label, model_label, rows_in
from geofish.report.summary import Summary

MOST_FEATURES = 11
_MOST_DOTS, _SWARM_BINS = 1500, 60


def response_curves(study: Study, summary: Summary) -> Figure:
    features = _leading(study, summary)
    figure, panels = plot_panels(len(features), share_y=True)
    for axes, feature in zip(panels, features, strict=True):
        curve = summary.curves[feature.name]
        if feature.levels:
            axes.plot(
                [feature.levels.index(level) for level in curve.index],
                curve.to_numpy(),
                "o",
                color=BLUE,
            )
        else:
            axes.plot(curve.index, curve.to_numpy(), color=BLUE)
            values = column_values(rows_in(study.comparison, "train"), feature.name)
            values = wrap_longitudes(values, study.model.seam) if feature.name == "lon" else values
            deciles = np.quantile(values, np.arange(1, 10) / 10)
            axes.plot(
                deciles, [0.025] * 9, "|", color="black", transform=axes.get_xaxis_transform()
            )
        _label_feature(axes, study, feature)
    figure.supylabel(outcome_label(study), fontsize=8)
    return figure


def dependence(study: Study, summary: Summary) -> Figure | None:
    """Without the position of confidential records, since each has a dot."""
    values, features = summary.drivers[study.comparison.selected].records, _leading(study, summary)
    if not (features := [f for f in features if not (study.withheld and f.name in POSITION)]):
        return None
    figure, panels = plot_panels(len(features), share_y=True)
    for axes, feature in zip(panels, features, strict=True):
        own = values.sel(feature=feature.name)
        axes.axhline(0, color="black", linewidth=0.5)
        axes.scatter(own["value"], own, s=4, color=BLUE, alpha=0.35, linewidths=0)
        _label_feature(axes, study, feature)
    figure.supylabel(_shap_label(study, values), fontsize=8)
    return figure


def beeswarms(study: Study, summary: Summary, name: str) -> Figure:
    """The records beside their importance by month; or the chosen year beside the others."""
    drivers = summary.drivers[name]
    ranked = importance(drivers.records).sort_values(ascending=False).index[:MOST_FEATURES].tolist()
    figure = Figure(figsize=(WIDTH, 1.4 + 0.33 * len(ranked)), layout="constrained")
    count = 1 + (study.year is not None or _has_seasons(study))
    panels = figure.subplots(1, count, sharey=True, sharex=study.year is not None, squeeze=False)[0]
    swarms = {"training records": drivers.records} if study.year is None else drivers.cells
    everything = np.concatenate(
        [own["value"].sel(feature=ranked).values for own in swarms.values()]
    )
    for axes, (title, values) in zip(panels, swarms.items(), strict=False):
        dots = _swarm(
            bare(axes), values.sel(feature=ranked).dropna("row"), np.sort(everything, axis=0)
        )
        axes.set(title=f"{capital(model_label(name))}, {title}", xlabel=_shap_label(study, values))
    bar = figure.colorbar(dots, ax=panels[: len(swarms)], ticks=[0, 1], pad=0.01, aspect=30)
    bar.set_ticklabels(["low", "high"])
    bar.set_label("The feature's value" if len(ranked) > 2 else "Value", labelpad=-12)
    if study.year is None and _has_seasons(study):
        _monthly_importance(panels[1], study, drivers.records, ranked)
    panels[0].set_yticks(range(len(ranked)), ranked)
    panels[0].set_ylim(len(ranked) - 0.5, -0.5)
    return figure


def monthly_importance(study: Study, summary: Summary) -> Figure | None:
    """A figure of its own where the chosen year has taken its place beside the beeswarm."""
    if study.year is None or not _has_seasons(study):
        return None
    ranked = [feature.name for feature in _leading(study, summary)]
    figure = Figure(figsize=(WIDTH, 0.9 + 0.3 * len(ranked)), layout="constrained")
    axes = figure.add_subplot()
    _monthly_importance(axes, study, summary.drivers[study.comparison.selected].records, ranked)
    axes.set_yticks(range(len(ranked)), ranked)
    return figure


def shap_maps(study: Study, summary: Summary, name: str) -> Figure:
    drivers, names = summary.drivers[name], study.comparison.models[name].feature_names
    ranked = [
        names.index(n) for n in importance(drivers.records).sort_values(ascending=False).index
    ]
    shown, periods = ranked[:MOST_FEATURES], study.periods
    columns = many_columns(study) if len(periods) == 1 else 4
    figure, panels = map_panels(study, (len(shown) + 1) * len(periods), columns)
    maps = [drivers.means[period][number] for number in shown for period in periods]
    titles = [
        f"{own}{f', {p}' * (len(periods) > 1)}"
        for own in (*(names[n] for n in shown), "Driver")
        for p in periods
    ]
    for axes, values in zip(panels, maps, strict=False):
        image = draw_map(axes, study.grid, values, **signed_colours(*maps))
    colours, found = np.resize(PALETTE, (len(names), 4)), set()
    for axes, period in zip(panels[len(maps) :], periods, strict=True):
        sizes = drivers.sizes[period][ranked]
        driver = np.where(sizes.max(axis=0) > 0, sizes.argmax(axis=0), np.nan)
        draw_map(
            axes, study.grid, driver, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(names) - 0.5
        )
        found |= set(np.unique(driver[np.isfinite(driver)]).astype(int))
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, fontsize=8)
        axes.label_outer()
    colour_bar(figure, image, panels, f"Mean {_shap_label(study, drivers.records)}", *maps)
    handles = [Patch(color=colours[rank], label=names[ranked[rank]]) for rank in sorted(found)]
    title = f"The dominant driver of {model_label(name)}"
    figure.legend(handles=handles, loc="outside lower center", ncols=6, title=title)
    return figure


def water_type_maps(study: Study, summary: Summary) -> Figure | None:
    model = next(filter(has_water_types, study.comparison.models.values()), None)
    if model is None:
        return None
    types: Any = water_types(model, study.cube)
    titles, timing = [""], timing_of(types)
    if timing == "time":
        types = types if study.year is None else types.sel(time=str(study.year))
        last = types["time"].values[-1]
        types = types.sel(time=types["time"].dt.year == pd.Timestamp(last).year)
        types = types[np.unique(np.linspace(0, len(types) - 1, 12).round().astype(int))]
        titles = [format_time(time, study.period.step) for time in types["time"].values]
    elif timing:
        titles = [
            calendar.month_name[n] if timing == "month" else f"Quarter {n}"
            for n in types[timing].values
        ]
    count = len(describe_water_types(model, study.comparison.table[:1]))
    colours = np.resize(PALETTE, (count, 4))
    figure, panels = map_panels(study, len(titles), min(many_columns(study), len(titles)))
    for axes, title, values in zip(
        panels, titles, types.values.reshape(-1, *study.grid.shape), strict=True
    ):
        draw_map(axes, study.grid, values, cmap=ListedColormap(colours), vmin=0.5, vmax=count + 0.5)
        axes.set_title(title)
        axes.label_outer()
    handles = [Patch(color=colour, label=str(number)) for number, colour in enumerate(colours, 1)]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=10, title="Water type", columnspacing=1
    )
    return figure


def _has_seasons(study: Study) -> bool:
    """A record of a whole year would pass for one of January."""
    starts, ends = record_spans(rows_in(study.comparison, "train"))
    return bool(np.mean(ends <= shift_time(starts, "quarter", 1)) > 0.5)


def _leading(study: Study, summary: Summary) -> list[Feature]:
    sizes = importance(summary.drivers[study.comparison.selected].records)
    return sorted(study.model.features, key=lambda feature: -sizes[feature.name])[
        : MOST_FEATURES + 1
    ]


def _label_feature(axes: Axes, study: Study, feature: Feature) -> None:
    axes.set_xlabel(feature_label(feature))
    axes.locator_params("x", nbins=5, integer=feature.name in (*CYCLES, "year"))
    if feature.levels:
        axes.set_xticks(
            range(len(feature.levels))[:20],
            [
                level_label(study.comparison, feature.name, level)[:14]
                for level in feature.levels[:20]
            ],
            rotation=90 * (len(feature.levels) > 4),
        )
        axes.set_xlim(-0.5, min(len(feature.levels), 20) - 0.5)


def _shap_label(study: Study, values: xr.DataArray) -> str:
    scale = values.attrs["scale"].partition(",")[0]
    return labelled("SHAP value", study.unit if scale == "prediction" else scale)


def _swarm(axes: Axes, values: xr.DataArray, ordered: np.ndarray) -> Any:
    """Dots of like value are spread across their row, and coloured by their rank in `ordered`."""
    generator = np.random.default_rng(0)
    values = values[generator.permutation(len(values))[:_MOST_DOTS]]
    shares, features = values.values, values["value"].values
    bins = np.round(shares / (np.abs(shares).max(initial=0) or 1) * _SWARM_BINS / 2)
    heights, ranks = np.empty(shares.shape), np.empty(shares.shape)
    for row in range(shares.shape[1]):
        place = pd.Series(bins[:, row]).groupby(bins[:, row]).cumcount().to_numpy()
        heights[:, row] = row + 0.4 * (-1) ** place * place / max(place.max(initial=0), 1)
        known = ordered[np.isfinite(ordered[:, row]), row]
        ends = (np.searchsorted(known, features[:, row], side) for side in ("left", "right"))
        ranks[:, row] = sum(ends) / 2 / max(len(known), 1)
    axes.axvline(0, color="black", linewidth=0.5)
    return axes.scatter(
        shares, heights, 3, ranks.ravel(), cmap="coolwarm", vmin=0, vmax=1, linewidths=0
    )


def _monthly_importance(axes: Axes, study: Study, values: xr.DataArray, ranked: list[str]) -> None:
    cycle = (
        "quarter"
        if study.period.step == "quarter" or not {"time", "month"} & set(values.coords)
        else "month"
    )
    seasons = all_seasons(cycle)
    sizes: Any = importance(values, cycle)
    shares = sizes.div(sizes.sum(axis=1), axis=0).reindex(seasons)[ranked].T.to_numpy()
    top = np.nan_to_num(shares).max() or 1
    axes.imshow(shares, cmap=cmocean.cm.tempo, vmin=0, vmax=top, aspect="auto")
    for row, column in np.argwhere(np.isfinite(shares)):
        colour = "white" if shares[row, column] > top / 2 else "black"
        axes.text(
            column,
            row,
            f"{100 * shares[row, column]:.0f}",
            ha="center",
            va="center",
            fontsize=7,
            color=colour,
        )
    axes.set_xticks(
        seasons - 1, [calendar.month_abbr[n][0] if cycle == "month" else f"Q{n}" for n in seasons]
    )
    axes.set_title(f"Share of each {cycle}'s SHAP (%)")

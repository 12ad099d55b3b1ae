"""Figures of where the models err, and of what one of them owes to place."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from geofish.attribution.effects import effect_curve, whole_effect
from geofish.attribution.explaining import WITH_PLACE
from geofish.attribution.summaries import importance
from geofish.core.feature import Feature
from geofish.model.design import SELECTED
from geofish.model.independent import INDEPENDENT
from geofish.report.figures.layout import (
    BLUE,
    ORANGE,
    WIDTH,
    bare,
    capital,
    feature_label,
    labelled,
    map_matrix,
    outcome_colours,
    outcome_label,
    signed_colours,
)
from geofish.report.spatial import Effects, residuals_of, seasonal_maps, seasons_in, term_sizes
from geofish.report.study import Study, format_number, held_predictions, model_label, rows_in
from geofish.report.summary import Summary

_MOST_RANKED, _MOST_CURVES, _MOST_MAPPED = 10, 8, 4
_KINDS = {"place itself (GEO)": "#444444", "own effect": BLUE, "interaction with place": ORANGE}


def residual_maps(study: Study, summary: Summary) -> Figure:
    name = study.comparison.selected
    rows = residuals_of(study, name)
    standard = rows["residual"].to_numpy(copy=True)
    for own in seasons_in(study, rows).values():
        standard[own] /= standard[own].std() or 1
    maps = {capital(model_label(name)): seasonal_maps(study, rows, standard)}
    return map_matrix(study, maps, signed_colours, "Standardised residual")


def error_maps(study: Study, summary: Summary) -> Figure | None:
    if not study.shown_models:
        return None
    residuals = {name: residuals_of(study, name) for name in study.shown_models}
    maps = {
        capital(model_label(name)): seasonal_maps(study, rows, rows["residual"].abs().to_numpy())
        for name, rows in residuals.items()
    }
    return map_matrix(study, maps, outcome_colours, labelled("Absolute error", study.unit))


def independent_maps(study: Study, summary: Summary) -> Figure | None:
    if not study.comparison.independent_gains:
        return None
    rows = held_predictions(study.comparison, SELECTED, INDEPENDENT)
    exposure = study.model.exposure(rows_in(study.comparison, INDEPENDENT))
    maps = {
        capital(column): seasonal_maps(study, rows, rows[column].to_numpy() / exposure, INDEPENDENT)
        for column in ("observed", "predicted")
    }
    return map_matrix(study, maps, outcome_colours, outcome_label(study))


def ranking(study: Study, summary: Summary) -> Figure | None:
    if (effects := summary.effects) is None:
        return None
    seasons = seasons_in(study, effects.records)
    rows, columns = -(-len(seasons) // 2), min(len(seasons), 2)
    figure = Figure(figsize=(WIDTH, 0.6 + 2.1 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, squeeze=False).ravel()
    of_place, own_effect, interaction = _KINDS.values()
    for axes, (season, own) in zip(panels, seasons.items(), strict=False):
        sizes = term_sizes(effects, own)[:_MOST_RANKED][::-1]
        colours = [
            interaction if term.endswith(WITH_PLACE) else of_place if term == "GEO" else own_effect
            for term in sizes.index
        ]
        bars = bare(axes).barh(sizes.index, sizes, color=colours)
        axes.bar_label(bars, [format_number(size) for size in sizes], padding=2, fontsize=7)
        axes.set(
            title=season,
            xmargin=0.12,
            xlabel=labelled("Mean size", study.unit),
        )
        axes.tick_params(labelbottom=True)
    handles = [Patch(color=colour, label=kind) for kind, colour in _KINDS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure


def effect_curves(study: Study, summary: Summary) -> Figure | None:
    if (effects := summary.effects) is None or not (
        names := _leading(study, effects)[:_MOST_CURVES]
    ):
        return None
    seasons, model = seasons_in(study, effects.records), study.comparison.models[effects.name]
    columns = len(seasons) if len(seasons) > 1 else 3
    rows = -(-len(names) * len(seasons) // columns)
    figure = Figure(
        figsize=(WIDTH, 0.3 + rows * (1.1 if len(seasons) > 1 else 1.8)), layout="constrained"
    )
    for row, name in enumerate(names):
        first = None
        for column, (season, own) in enumerate(seasons.items(), 1):
            axes = bare(
                figure.add_subplot(
                    rows, columns, row * len(seasons) + column, sharex=first, sharey=first
                )
            )
            first = first or axes
            _draw_curve(axes, effects, name, own)
            axes.set_xlabel(
                feature_label(model.features[model.feature_names.index(name)]), labelpad=1
            )
            axes.tick_params(labelsize=6, labelleft=column == 1)
            axes.set_title(season * (row == 0))
    label = labelled("Own effect + interaction with place", study.unit)
    figure.supylabel(fill(label, int(15 * figure.get_figheight())), fontsize=8)
    return figure


def effect_maps(study: Study, summary: Summary) -> Figure | None:
    if (effects := summary.effects) is None:
        return None
    names = _leading(study, effects)[:_MOST_MAPPED]
    maps = {
        term: seasonal_maps(study, effects.records, effects.values.sel(feature=term).values)
        for term in ("GEO", *names, *(name + WITH_PLACE for name in names))
    }
    return map_matrix(study, maps, signed_colours, labelled("GeoShapley value", study.unit))


def coefficient_maps(study: Study, summary: Summary) -> Figure | None:
    if (effects := summary.effects) is None or not (
        names := _leading(study, effects)[:_MOST_CURVES]
    ):
        return None
    maps = {
        f"{name}\nper {study.unit_of(Feature.from_name(name).variable) or 'unit'}": seasonal_maps(
            study, effects.records, effects.slopes[name].to_numpy()
        )
        for name in names
    }
    return map_matrix(study, maps, signed_colours, None)


def _leading(study: Study, effects: Effects) -> list[str]:
    """The features that are numbers, by the size of their own effects and interactions."""
    levels = study.comparison.models[effects.name].levels
    sizes = importance(effects.values)
    names = [name for name in effects.slopes if name not in levels]
    return sorted(names, key=lambda name: -sizes[name] - sizes[name + WITH_PLACE])


def _draw_curve(axes: Axes, effects: Effects, name: str, rows: np.ndarray) -> None:
    x, effect = whole_effect(effects.values[rows], name)
    axes.axhline(0, color="black", linewidth=0.5)
    axes.scatter(x, effect, s=3, color=BLUE, alpha=0.35, linewidths=0)
    if len(np.unique(x)) < 4:
        return
    curve: pd.DataFrame = effect_curve(effects.values[rows], name)
    axes.fill_between(
        curve.index, curve["low"], curve["high"], color=ORANGE, alpha=0.3, linewidth=0
    )
    axes.plot(curve.index, curve["smooth"], color=ORANGE, linewidth=1.1)
    crossings = curve.attrs["crossings"]
    for crossing in crossings:
        axes.axvline(crossing, color="black", linewidth=0.5, linestyle=":")
    text = ", ".join(map(format_number, crossings[:3])) + " …" * (len(crossings) > 3)
    axes.set_title(text, loc="right", fontsize=6, pad=2)

"""Figures of the records and the ocean themselves."""

import cmocean
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from geofish.core.axes import wrap_longitudes
from geofish.core.quantities import QUANTITIES
from geofish.core.units import display_unit
from geofish.model.inputs import column_values
from geofish.records.placing import holds_numbers
from geofish.report.drawing import draw_map, height_over_width
from geofish.report.figures.layout import (
    BLUE,
    WIDTH,
    colour_bar,
    labelled,
    limits,
    map_panels,
    outcome_colours,
    plot_panels,
)
from geofish.report.study import Study, rows_in
from geofish.report.summary import WHOLE, Summary
from geofish.validation.screening import correlations

_MOST_CORRELATED = 24


def observed_map(study: Study, summary: Summary) -> Figure | None:
    """The numbers from which grades were made."""
    if (values := summary.observed.get("target")) is None:
        return None
    figure, (axes,) = map_panels(study, 1, 1)
    image, target = (
        draw_map(axes, study.grid, values, **outcome_colours(values)),
        study.model.target,
    )
    unit = display_unit(study.comparison.table.attrs.get("units", {}).get(target))
    axes.set_title(f"Observed, {study.dates}")
    colour_bar(
        figure, image, [axes], labelled("CPUE" if target == "cpue" else target, unit), values
    )
    return figure


def predictor_maps(study: Study, summary: Summary) -> Figure | None:
    if not summary.predictors:
        return None
    count = len(summary.predictors)
    figure, panels = map_panels(
        study, count, 2 if height_over_width(study.grid) < 1 or count <= 2 else 3
    )
    for axes, (name, values) in zip(panels, summary.predictors.items(), strict=True):
        attrs = study.cube[name].attrs
        quantity = QUANTITIES.get(attrs.get("quantity", ""))
        low, high = limits(values[np.isfinite(summary.prediction[WHOLE][0])])
        colours = getattr(cmocean.cm, quantity.colours if quantity else "dense")
        is_skewed = attrs.get("quantity") == "chlorophyll" and 0 < 10 * low < high
        norm = (LogNorm if is_skewed else Normalize)(low, high)
        image = draw_map(axes, study.grid, values, cmap=colours, norm=norm)
        axes.set_title(labelled(name, study.unit_of(name)))
        axes.tick_params(labelsize=6)
        colour_bar(figure, image, [axes], "", values)
    return figure


def predictor_series(study: Study, summary: Summary) -> Figure | None:
    if not summary.series:
        return None
    figure, panels = plot_panels(len(summary.series), 1.6)
    for axes, (name, series) in zip(panels, summary.series.items(), strict=True):
        axes.plot(
            series.index,
            series.to_numpy(),
            ".-" if len(series) < 30 else "-",
            color=BLUE,
            linewidth=0.8,
        )
        axes.set_title(labelled(name, study.unit_of(name)))
        axes.ticklabel_format(axis="y", useOffset=False)
        if series.index.name == "time":
            axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=6))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(dates, show_offset=False))
        else:
            axes.set(
                xlabel=f"{series.index.name}, the same every year",
                xticks=series.index[:: len(series) // 12 + 1],
            )
    return figure


def correlation_matrix(study: Study, summary: Summary) -> Figure:
    comparison = study.comparisons[0]
    rows, models = rows_in(comparison, "train"), comparison.models.values()
    names = [f.name for model in models for f in model.features if not f.levels]
    names += [
        name
        for model in models
        for name in model.training.get("screened_out", ())
        if holds_numbers(rows.get(name, rows["lat"]))
    ]
    names = [study.model.target, *dict.fromkeys(names)][:_MOST_CORRELATED]
    columns = pd.DataFrame({name: column_values(rows, name) for name in names})
    if "lon" in columns:
        columns["lon"] = wrap_longitudes(columns["lon"].to_numpy(), study.grid.west)
    matrix = correlations(columns, "spearman").to_numpy()
    matrix = np.where(np.tri(len(names), k=-1, dtype=bool), matrix, np.nan)[1:, :-1]
    figure = Figure(figsize=(WIDTH, min(1.3 + 0.32 * len(names), WIDTH)), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(matrix, cmap=cmocean.cm.balance_r, vmin=-1, vmax=1, aspect="auto")
    for row, column in np.argwhere(np.isfinite(matrix)):
        value = matrix[row, column]
        colour, size = "white" if abs(value) > 0.55 else "black", 7 if len(names) < 15 else 5
        axes.text(
            column,
            row,
            f"{round(value, 2) + 0:.2f}".replace("-", "−"),
            ha="center",
            va="center",
            fontsize=size,
            color=colour,
        )
    axes.set_xticks(range(len(names) - 1), names[:-1], rotation=90 * (len(names) > 10))
    axes.set_yticks(range(len(names) - 1), names[1:])
    axes.spines[:].set_visible(False)
    colour_bar(figure, image, [axes], "Spearman's correlation")
    return figure

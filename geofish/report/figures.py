"""The report's figures."""

from math import ceil
from typing import Any

import cmocean
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from geofish.core.quantities import QUANTITIES
from geofish.core.units import display_unit
from geofish.model.comparison import BASELINE
from geofish.model.inputs import column_values
from geofish.report.drawing import draw_map, draw_mark, height_over_width, mark_legend
from geofish.report.findings import describe_dates, describe_scenario
from geofish.report.summary import HATCHED_FROM, Study, Summary, format_number, model_label

# Inches: a journal's full page width.
WIDTH = 7.2
BLUE, GREY = "#1f5f8b", "#9a9a9a"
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
_QUARTERS = ("January to March", "April to June", "July to September", "October to December")
_MOST_POINTS = 20_000


def mean_maps(study: Study, summary: Summary) -> Figure:
    figure, (top, bottom) = _map_panels(study, 2, 1 if height_over_width(study.grid) < 0.75 else 2)
    colours = _outcome_colours(summary.prediction[0, 0], summary.observed)
    image = _prediction_map(top, study, summary, 0, 0, colours)
    top.set_title(f"Predicted, mean of {study.period}")
    draw_map(bottom, study.grid, summary.observed, **colours)
    bottom.set_title("Observed in the records")
    _colour_bar(
        figure,
        image,
        [top, bottom],
        _outcome_label(study),
        summary.prediction[0, 0],
        summary.observed,
    )
    return _with_legend(figure)


def season_maps(study: Study, summary: Summary) -> Figure:
    figure, panels = _map_panels(study, 4, 2 if height_over_width(study.grid) < 1.2 else 4)
    colours = _outcome_colours(summary.prediction[0, 1:])
    for window, (axes, title) in enumerate(zip(panels, _QUARTERS, strict=True), 1):
        image = _prediction_map(axes, study, summary, 0, window, colours)
        months = set(range(3 * window - 2, 3 * window + 1))
        axes.set_title(
            title + "\n(no training record)" * (months <= set(study.months_without_records))
        )
        axes.label_outer()
    _colour_bar(figure, image, panels, _outcome_label(study), summary.prediction[0, 1:])
    return _with_legend(figure)


def scenario_maps(study: Study, summary: Summary, name: str) -> Figure:
    index = list(study.scenarios).index(name) + 1
    figure, (top, bottom) = _map_panels(study, 2, 1 if height_over_width(study.grid) < 0.75 else 2)
    colours = _outcome_colours(summary.prediction[0, 0], summary.observed)
    image = _prediction_map(top, study, summary, index, 0, colours)
    top.set_title(f"Predicted with {describe_scenario(study, name)}", wrap=True)
    _colour_bar(figure, image, [top], _outcome_label(study), summary.prediction[index, 0])

    change = summary.prediction[index, 0] - summary.prediction[0, 0]
    reach = _limits(np.abs(change))[1]
    image = draw_map(bottom, study.grid, change, cmap=cmocean.cm.balance_r, vmin=-reach, vmax=reach)
    _draw_marks(bottom, study, summary, index, 0)
    bottom.set_title("Change from the baseline")
    _colour_bar(figure, image, [bottom], _labelled("Change", study.unit), change)
    return _with_legend(figure)


def predictor_maps(study: Study, summary: Summary) -> Figure:
    figure, panels = _map_panels(study, len(summary.predictors), 2)
    for axes, (name, values) in zip(panels, summary.predictors.items(), strict=True):
        attrs = study.cube[name].attrs
        quantity = QUANTITIES.get(attrs.get("quantity", ""))
        low, high = _limits(values[np.isfinite(summary.prediction[0, 0])])
        colours = getattr(cmocean.cm, quantity.colours if quantity else "dense")
        is_skewed = attrs.get("quantity") == "chlorophyll" and 0 < 10 * low < high
        norm = (LogNorm if is_skewed else Normalize)(low, high)
        image = draw_map(axes, study.grid, values, cmap=colours, norm=norm)
        axes.set_title(_labelled(name, display_unit(attrs.get("units"))))
        axes.tick_params(labelsize=6)
        _colour_bar(figure, image, [axes], "", values)
    return figure


def skill(study: Study, summary: Summary) -> Figure:
    figure = Figure(figsize=(WIDTH, 3.1), layout="constrained")
    bars, points = figure.subplots(1, 2, width_ratios=(1.3, 1))
    comparison = study.comparison
    names, metric = [*comparison.models, BASELINE], "brier" if study.is_classification else "rmse"
    for offset, split, colour in ((-0.2, "validation", GREY), (0.2, "test", BLUE)):
        values = [comparison.score(name, split, metric) for name in names]
        drawn = bars.barh(
            np.arange(len(names)) + offset, values, 0.38, color=colour, label=f"{split} years"
        )
        bars.bar_label(drawn, [format_number(value) for value in values], padding=2)
    notes = {comparison.selected: "\n(selected)", BASELINE: "\n(baseline)"}
    bars.set_yticks(range(len(names)), [model_label(name) + notes.get(name, "") for name in names])
    error = "Brier score" if study.is_classification else _labelled("RMSE", study.unit)
    bars.set(
        xlabel=error,
        title="Error on held-out years (lower is better)",
        ylim=(len(names) - 0.5, -0.9),
    )
    bars.margins(x=0.15)
    bars.legend(loc="upper left", ncols=2)

    rows = study.test_predictions
    (_reliability if study.is_classification else _scatter)(points, rows, study)
    points.axline((0, 0), slope=1, color="black", linewidth=0.6)
    points.set(title=f"Test, {describe_dates(study, 'test')}", box_aspect=1)
    for axes in (bars, points):
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def response_curves(study: Study, summary: Summary) -> Figure:
    model, columns = study.comparison.model, min(max(len(summary.curves), 2), 3)
    rows = ceil(len(model.features) / columns)
    figure = Figure(figsize=(WIDTH, 0.3 + 1.9 * rows), layout="constrained")
    first = None
    for number, feature in enumerate(model.features):
        axes = figure.add_subplot(rows, columns, number + 1, sharey=first)
        first, curve = first or axes, summary.curves[feature.name]
        axes.plot(curve.index, curve.to_numpy(), color=BLUE)
        deciles = np.quantile(
            column_values(study.rows("train"), feature.name), np.arange(1, 10) / 10
        )
        axes.plot(deciles, [0.025] * 9, "|", color="black", transform=axes.get_xaxis_transform())
        axes.set_xlabel(_labelled(feature.name, display_unit(feature.unit)))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel(_outcome_label(study), fontsize=8)
    return figure


def _scatter(axes: Axes, rows: Any, study: Study) -> None:
    rows = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
    axes.scatter(rows["predicted"], rows["observed"], s=4, color=BLUE, alpha=0.3, linewidths=0)
    values = rows[["predicted", "observed"]].to_numpy()
    margin = 0.03 * np.ptp(values) or 1
    limits = (values.min() - margin, values.max() + margin)
    axes.set(xlim=limits, ylim=limits, xlabel=_labelled("Predicted", study.unit), ylabel="Observed")


def _reliability(axes: Axes, rows: Any, study: Study) -> None:
    tenths = rows.groupby(np.ceil(10 * rows["predicted"].rank(pct=True)))[
        ["predicted", "observed"]
    ].mean()
    axes.plot(
        tenths["predicted"], tenths["observed"], "o-", color=BLUE, markersize=4, clip_on=False
    )
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel="Predicted probability",
        ylabel="Observed share, by tenth of the records",
    )


def _map_panels(study: Study, count: int, columns: int) -> tuple[Figure, list[Axes]]:
    rows = ceil(count / columns)
    map_height = min((WIDTH - 1.4) / columns * height_over_width(study.grid), 4)
    figure = Figure(
        figsize=(WIDTH, rows * (max(map_height, 0.8) + 0.45) + 0.35), layout="compressed"
    )
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _prediction_map(
    axes: Axes, study: Study, summary: Summary, scenario: int, window: int, colours: dict
) -> Any:
    image = draw_map(axes, study.grid, summary.prediction[scenario, window], **colours)
    _draw_marks(axes, study, summary, scenario, window)
    return image


def _draw_marks(axes: Axes, study: Study, summary: Summary, scenario: int, window: int) -> None:
    on_map = np.isfinite(summary.prediction[scenario, window])
    draw_mark(axes, study.grid, on_map & ~summary.fished, "unfished")
    draw_mark(
        axes, study.grid, summary.extrapolated[scenario, window] >= HATCHED_FROM, "extrapolated"
    )


def _limits(*maps: np.ndarray) -> tuple[float, float]:
    """A colour range that a few wild cells cannot flatten."""
    values = np.concatenate([values[np.isfinite(values)] for values in maps])
    low, high = np.quantile(values, [0.01, 0.99]) if values.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def _outcome_colours(*maps: np.ndarray) -> dict[str, Any]:
    low, high = _limits(*maps)
    return {"cmap": cmocean.cm.matter, "vmin": min(low, 0) if low < high / 2 else low, "vmax": high}


def _colour_bar(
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
        label=label,
        extend=extend,
        pad=0.02,
        format="{x:g}",
        aspect=30 if len(panels) > 1 else 18,
    )
    if isinstance(image.norm, LogNorm):
        bar.locator = LogLocator(subs=(1, 3))
        bar.minorticks_off()


def _with_legend(figure: Figure) -> Figure:
    figure.legend(
        handles=mark_legend(),
        loc="outside lower center",
        ncols=3,
        handleheight=1.4,
        handlelength=2.6,
    )
    return figure


def _outcome_label(study: Study) -> str:
    return _labelled(study.outcome[0].upper() + study.outcome[1:], study.unit)


def _labelled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name

"""Figures of the models' skill."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geofish.model.comparison import Comparison
from geofish.model.design import BASELINES
from geofish.report.figures.layout import (
    BLUE,
    GREY,
    ORANGE,
    PURPLE,
    WIDTH,
    bare,
    capital,
    labelled,
    plot_panels,
)
from geofish.report.study import (
    METRIC_LABELS,
    Study,
    dates_in,
    format_number,
    judged_predictions,
    model_label,
)
from geofish.report.summary import Summary
from geofish.report.verdicts import headline_metric
from geofish.validation.metrics import boyce_curve

_MOST_POINTS = 20_000
_LONG_TAIL = 10


def errors(study: Study, summary: Summary, number: int) -> Figure | None:
    """Of the comparison with this number."""
    if number >= len(study.comparisons):
        return None
    comparison = study.comparisons[number]
    names, metric = [*comparison.models, *BASELINES], "brier" if study.is_classification else "rmse"
    title = "Error on held-out records (lower is better)"
    if comparison.model.is_presence_only:
        metric, title = "boyce", "Skill on held-out records (higher is better)"
    splits = {
        "validation_shuffled": ("shuffled", ORANGE),
        "validation": ("validation", GREY),
        "validation_blocks": ("blocks", PURPLE),
        "test": ("test", BLUE),
    }
    splits = {
        key: own
        for key, own in splits.items()
        if key in (*comparison.schemes, comparison.judged_on)
    }
    figure = Figure(
        figsize=(WIDTH, max(3.1, 0.9 + 0.13 * (len(splits) + 0.6) * len(names))),
        layout="constrained",
    )
    bars, points = map(bare, figure.subplots(1, 2, width_ratios=(1.3, 1)))
    thickness = 0.84 / len(splits)
    for place, (split, (label, colour)) in enumerate(splits.items()):
        values = [comparison.score(name, split, metric) for name in names]
        centres = np.arange(len(names)) + thickness * (place + 0.5) - 0.42
        drawn = bars.barh(centres, values, 0.92 * thickness, color=colour, label=label)
        bars.bar_label(drawn, [format_number(value) for value in values], padding=2, fontsize=7)
    bars.set_yticks(range(len(names)), _labels(comparison, names))
    bars.set(
        xlabel=labelled(METRIC_LABELS[metric], study.unit),
        title=title,
        ylim=(len(names) - 0.5, -1.1),
    )
    bars.margins(x=0.15)
    bars.legend(loc="upper left", ncols=3, columnspacing=1, handlelength=1)

    if comparison.model.is_presence_only:
        _boyce_curves(points, judged_predictions(comparison))
    else:
        draw = _reliability if study.is_classification else _scatter
        draw(points, judged_predictions(comparison), study)
        ends = points.get_xlim()
        points.plot(ends, ends, color="black", linewidth=0.6)
    split = comparison.judged_on
    points.set(title=fill(f"{capital(split)}, {dates_in(comparison, split)}", 36), box_aspect=1)
    return figure


def by_group(study: Study, summary: Summary) -> Figure | None:
    comparison = study.comparisons[0]
    if comparison.group is None:
        return None
    names, metric, split = (
        [*comparison.models, *BASELINES],
        headline_metric(comparison),
        comparison.judged_on,
    )
    figure = Figure(figsize=(WIDTH, 0.9 + 0.3 * len(names)), layout="constrained")
    axes, groups = bare(figure.add_subplot()), comparison.predictions["group"].unique()
    for row, name in enumerate(names):
        scores = [comparison.score(name, split, metric, group) for group in groups]
        axes.plot(scores, [row] * len(scores), "o", color=GREY, markersize=4, alpha=0.7)
        axes.plot(
            comparison.score(name, split, metric),
            row,
            "|",
            color=BLUE,
            markersize=14,
            markeredgewidth=2.5,
        )
    axes.set_yticks(range(len(names)), _labels(comparison, names, " "))
    axes.set(
        xlabel=f"{METRIC_LABELS[metric]} in each {comparison.group} ({split})",
        ylim=(len(names) - 0.5, -0.5),
    )
    return figure


def agreement(study: Study, summary: Summary) -> Figure | None:
    if study.measured.empty:
        return None
    figure, panels = plot_panels(len(study.measured.columns), 2.3)
    for axes, name in zip(panels, study.measured, strict=True):
        _against(axes, pd.DataFrame({"x": study.measured[name], "y": study.matched[name]}))
        axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
        axes.set(
            title=labelled(name, study.unit_of(name)),
            xlabel="Measured",
            ylabel="In the cube",
            box_aspect=1,
        )
    return figure


def _labels(comparison: Comparison, names: list[str], gap: str = "\n") -> list[str]:
    return [
        model_label(name).replace(" (", f"{gap}(")
        + f"{gap}(selected)" * (name == comparison.selected)
        for name in names
    ]


def _scatter(axes: Axes, rows: pd.DataFrame, study: Study) -> None:
    _against(axes, rows[["predicted", "observed"]])
    axes.set(xlabel=labelled("Predicted", study.unit), ylabel="Observed")
    values = rows[["predicted", "observed"]].dropna().to_numpy()
    usual = np.quantile(values, 0.9) if values.size else 0
    # A few huge catches would press all the rest into a corner.
    if values.min(initial=0) >= 0 and 0 < _LONG_TAIL * usual < values.max(initial=0):
        even = 10 ** np.floor(np.log10(usual) - 0.5)
        axes.set_xscale("symlog", linthresh=even)
        axes.set_yscale("symlog", linthresh=even)
        limits = (-0.1 * even, 1.3 * values.max())
        axes.set(xlim=limits, ylim=limits)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")


def _against(axes: Axes, pairs: pd.DataFrame) -> None:
    pairs = pairs.dropna()
    values = pairs.sample(min(len(pairs), _MOST_POINTS), random_state=0).to_numpy()
    axes.scatter(values[:, 0], values[:, 1], s=4, color=BLUE, alpha=0.3, linewidths=0)
    if values.size:
        margin = 0.03 * np.ptp(values) or 1
        limits = (values.min() - margin, values.max() + margin)
        axes.set(xlim=limits, ylim=limits)


def _boyce_curves(axes: Axes, rows: pd.DataFrame) -> None:
    """One for each fold."""
    for _, own in rows.groupby("fold", dropna=False):
        curve = boyce_curve(own["observed"].to_numpy(), own["predicted"].to_numpy())
        axes.plot(*curve, color=BLUE, linewidth=1)
    axes.axhline(1, color="black", linewidth=0.6)
    axes.set(xlabel="Relative suitability", ylabel="Share of presences / share of background")


def _reliability(axes: Axes, rows: pd.DataFrame, study: Study) -> None:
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

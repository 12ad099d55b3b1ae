"""Maps of the prediction."""

import calendar
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geofish.core.axes import wrap_longitudes
from geofish.core.steps import month_of, year_of
from geofish.records.aggregating import cells_holding
from geofish.records.confidential import shown_cells
from geofish.records.placing import cell_sizes, record_spans
from geofish.report.drawing import draw_map, draw_mark, height_over_width, mark_legend
from geofish.report.figures.layout import (
    capital,
    colour_bar,
    labelled,
    many_columns,
    map_matrix,
    map_panels,
    outcome_colours,
    outcome_label,
    signed_colours,
)
from geofish.report.study import Study, judged_predictions, model_label, rows_in
from geofish.report.summary import HATCHED_FROM, WHOLE, Summary

_QUARTERS = ("January to March", "April to June", "July to September", "October to December")
# By whether a record was high, and whether it was called so.
_VERDICTS: dict[tuple[bool, bool], Any] = {
    (True, True): {"marker": "o", "color": "white", "label": "high, hit"},
    (False, False): {"marker": "s", "color": "#777777", "label": "low, hit"},
    (True, False): {"marker": "^", "color": "#00d0ff", "label": "high, called low"},
    (False, True): {"marker": "v", "color": "#b6ff00", "label": "low, called high"},
}


def mean_maps(study: Study, summary: Summary) -> Figure:
    figure, (top, bottom) = _pair(study)
    maps = summary.prediction[WHOLE][0], summary.observed[WHOLE]
    colours = _mean_colours(study, summary)
    image = _prediction_map(top, study, summary, 0, WHOLE, colours)
    top.set_title(f"Predicted, mean of {study.dates}")
    bottom.set_title("Observed in the records")
    if study.model.is_presence_only:
        shares = draw_map(bottom, study.grid, maps[1], **outcome_colours(maps[1]))
        colour_bar(figure, image, [top], outcome_label(study), maps[0])
        colour_bar(figure, shares, [bottom], "Presences' share of the points", maps[1])
    else:
        draw_map(bottom, study.grid, maps[1], **colours)
        colour_bar(figure, image, [top, bottom], outcome_label(study), *maps)
    return with_legend(figure)


def season_maps(study: Study, summary: Summary) -> Figure | None:
    if ("quarter", 1) not in summary.prediction:
        return None
    figure, panels = map_panels(study, 4, 2 if height_over_width(study.grid) < 1.2 else 4)
    maps = [summary.prediction["quarter", quarter][0] for quarter in (1, 2, 3, 4)]
    colours = outcome_colours(*maps)
    for quarter, (axes, title) in enumerate(zip(panels, _QUARTERS, strict=True), 1):
        image = _prediction_map(axes, study, summary, 0, ("quarter", quarter), colours)
        is_unsampled = set(range(3 * quarter - 2, 3 * quarter + 1)) <= set(
            study.months_without_records
        )
        axes.set_title(title + "\n(no training record)" * is_unsampled)
        axes.label_outer()
    colour_bar(figure, image, panels, outcome_label(study), *maps)
    return with_legend(figure)


def grade_maps(study: Study, summary: Summary) -> Figure | None:
    if ("month", 1) not in summary.prediction:
        return None
    figure, panels = map_panels(
        study, 12, 2 if height_over_width(study.grid) < 0.6 else many_columns(study)
    )
    rows = _as_shown(study, judged_predictions(study.comparison))
    starts = record_spans(rows).starts
    # A cell's years stand side by side in it.
    years, year = np.unique(year_of(starts), return_inverse=True)
    lon = wrap_longitudes(rows["lon"].to_numpy(), study.grid.west) + cell_sizes(rows) * (
        (year + 0.5) / len(years) - 0.5
    )
    for month, axes in enumerate(panels, 1):
        image = draw_map(
            axes,
            study.grid,
            summary.prediction["month", month][0],
            **outcome_colours(np.array([0, 0, 1, 1])),
        )
        is_own = month_of(starts) == month
        for (is_high, is_called), style in _VERDICTS.items():
            chosen = is_own & (rows["observed"] == is_high) & (rows["called"] == is_called)
            chosen &= rows["is_shown"]
            size = 6 if is_high == is_called else 14
            axes.scatter(
                lon[chosen],
                rows["lat"][chosen],
                size,
                edgecolor="black",
                linewidth=0.3,
                zorder=4,
                **style,
            )
        hits = (rows["observed"] == rows["called"])[is_own]
        axes.set_title(f"{calendar.month_name[month]}: {hits.sum():,} of {len(hits):,} right")
        axes.label_outer()
    colour_bar(figure, image, panels, outcome_label(study))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, markerscale=2
    )
    return figure


def model_maps(study: Study, summary: Summary) -> Figure | None:
    """The records beside each model: in the chosen year and the others, or in each quarter."""
    if study.year is None and not study.shown_models:
        return None
    windows: dict[Any, str] = {WHOLE: ""}
    if study.year is not None:
        windows = {period: capital(period) for period in study.periods}
    elif ("quarter", 1) in summary.observed and ("quarter", 1) in summary.prediction:
        windows = {("quarter", quarter): f"Q{quarter}" for quarter in (1, 2, 3, 4)}
    maps = {"Observed": {title: summary.observed[window] for window, title in windows.items()}} | {
        capital(model_label(name)): {title: means[window][0] for window, title in windows.items()}
        for name, means in summary.models.items()
    }
    if study.year is not None:
        maps = {
            title: {name: own[title] for name, own in maps.items()} for title in windows.values()
        }
    return map_matrix(study, maps, outcome_colours, outcome_label(study))


def scenario_maps(study: Study, summary: Summary, name: str) -> Figure:
    index, means = list(study.scenarios).index(name) + 1, summary.prediction[WHOLE]
    figure, (top, bottom) = _pair(study)
    image = _prediction_map(top, study, summary, index, WHOLE, _mean_colours(study, summary))
    top.set_title(
        fill(f"Predicted with {study.scenarios[name].description}", 36 if _is_tall(study) else 90)
    )
    colour_bar(figure, image, [top], outcome_label(study), means[index])

    other = 0 if name == study.reference else study.reference_number
    change = means[index] - means[other]
    image = draw_map(bottom, study.grid, change, **signed_colours(change))
    _draw_marks(bottom, study, summary, index, WHOLE)
    bottom.set_title(f"Change from {study.reference if other else 'the baseline'}")
    colour_bar(figure, image, [bottom], labelled("Change", study.unit), change)
    return with_legend(figure)


def scenario_model_maps(study: Study, summary: Summary) -> Figure | None:
    numbers = {name: n for n, name in enumerate(study.scenarios, 1) if name != study.reference}
    if len(summary.models) < 2 or not numbers:
        return None
    changes = {
        name: {
            capital(model_label(model)): means[WHOLE][number] - means[WHOLE][study.reference_number]
            for model, means in summary.models.items()
        }
        for name, number in list(numbers.items())[:8]
    }
    return map_matrix(
        study, changes, signed_colours, labelled(f"Change in {study.outcome}", study.unit)
    )


def _mean_colours(study: Study, summary: Summary) -> dict[str, Any]:
    """Presences' shares are only of cells that have some, so they lie far above a suitability."""
    observed = [] if study.model.is_presence_only else [summary.observed[WHOLE]]
    return outcome_colours(summary.prediction[WHOLE][0], *observed)


def _as_shown(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Confidential records at a random place in their cell, where their month's may be shown."""
    if not study.withheld:
        return rows.assign(is_shown=True)
    records, grid = rows_in(study.comparison, study.comparison.judged_on), study.grid
    months = month_of(record_spans(records).starts)
    shown = np.array([shown_cells(records[months == month], grid) for month in range(1, 13)])
    row, column = cells_holding(rows, grid)
    east, north = grid.resolution * np.random.default_rng(0).uniform(-0.4, 0.4, (2, len(rows)))
    return rows.assign(
        lon=grid.lon[column] + east,
        lat=grid.lat[row] + north,
        cell_size=0.0,
        is_shown=shown[month_of(record_spans(rows).starts) - 1, row, column],
    )


def _is_tall(study: Study) -> bool:
    return bool(height_over_width(study.grid) >= 0.75)


def _pair(study: Study) -> tuple[Figure, list[Axes]]:
    return map_panels(study, 2, 1 + _is_tall(study))


def _prediction_map(
    axes: Axes, study: Study, summary: Summary, scenario: int, window: Any, colours: dict
) -> Any:
    image = draw_map(axes, study.grid, summary.prediction[window][scenario], **colours)
    _draw_marks(axes, study, summary, scenario, window)
    return image


def _draw_marks(axes: Axes, study: Study, summary: Summary, scenario: int, window: Any) -> None:
    on_map = np.isfinite(summary.prediction[window][scenario])
    draw_mark(axes, study.grid, on_map & ~summary.shown_as_fished, "unfished")
    draw_mark(
        axes, study.grid, summary.extrapolated[window][scenario] >= HATCHED_FROM, "extrapolated"
    )


def with_legend(figure: Figure) -> Figure:
    figure.legend(
        handles=mark_legend(),
        loc="outside lower center",
        ncols=3,
        handleheight=1.4,
        handlelength=2.6,
    )
    return figure

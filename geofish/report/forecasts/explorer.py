"""The explorer of a forecast: its zones, coloured by their landings, forecasts and errors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.grid import Grid
from geofish.forecast.options import SELECTED
from geofish.report.explorer.packing import BYTES_A_VALUE, Layer, packed_map, packed_outlines
from geofish.report.figures.layout import capital, outcome_colours, signed_colours
from geofish.report.forecasts.study import ForecastStudy

# Of each layer's values. Beyond it the earliest steps are left off the slider.
_MOST_BYTES = 2_000_000


def explore_zones(study: ForecastStudy) -> dict[str, Any] | None:
    """All that the page's script needs; None without zones."""
    if not study.regions:
        return None
    grid = _grid(study)
    return packed_map(grid, _layers(study)) | {
        "chooser": "Zones of",
        "choices": [own.name for own in study.regions],
        "areas": [
            packed_outlines(zip(own.zones["zone"], own.shapes, strict=True), grid)
            for own in study.regions
        ],
    }


def _layers(study: ForecastStudy) -> dict[str, Layer]:
    target, step, held = study.panels.target, study.panels.step, study.result.predictions
    tested = held[(held["model"] == SELECTED) & (held["horizon"] == 1) & (held["split"] == "test")]
    history = study.history[study.panels.names]
    ahead, predicted = (
        rows.pivot(index="time", columns="group", values=column)
        for rows, column in ((study.result.forecast, "forecast"), (tested, "predicted"))
    )
    # As in the totals, a panel counts from its first value, and a forecast lacks an ended panel.
    landed = _by_zone(study, history, history.notna().cumsum() > 0)
    forecast = _by_zone(study, ahead, ahead.ffill().bfill().notna())
    observed = history.reindex(predicted.index)
    is_scored = observed.notna() & predicted.reindex(columns=observed.columns).notna()
    sums, truth = (_by_zone(study, own, is_scored) for own in (predicted, observed))
    errors = 100 * (sums / np.where(truth > 0, truth, np.nan) - 1)

    def layer(
        label: str, unit: str, values: np.ndarray, times: Any, colours: Callable, note: str
    ) -> Layer:
        names, counts = [study.when(time) for time in times], np.isfinite(values).sum(axis=1)
        mean = np.nansum(values, axis=1) / np.where(counts, counts, np.nan)
        last = slice(-max(_MOST_BYTES // BYTES_A_VALUE // mean.size, 1), None)
        values = np.concatenate([mean[:, None], values[:, last]], axis=1)
        note += " The first position is the mean of the steps that have a value."
        if len(names[last]) < len(names):
            note += f" To keep this page small, the slider begins at {names[last][0]}."
        positions = [f"Mean of {names[0]} to {names[-1]}", *names[last]]
        return Layer(label, unit, values, positions, colours(values), note)

    def amounts(_: np.ndarray) -> dict[str, Any]:
        return outcome_colours(landed, forecast)

    unit = study.unit
    return {
        "Observed": layer(
            f"{capital(target)} in a {step}", unit, landed, history.index, amounts, ""
        ),
        "Forecast": layer(
            f"Forecast {target} in a {step}",
            unit,
            forecast,
            ahead.index,
            amounts,
            "The intervals are in the figures below.",
        ),
        "Error in the test": layer(
            f"Forecast less observed, one {step} ahead",
            "% of observed",
            errors,
            predicted.index,
            signed_colours,
            "Blue is a forecast that was too high, and red one too low; in a mean they cancel.",
        ),
    }


def _by_zone(study: ForecastStudy, values: pd.DataFrame, counts: pd.DataFrame) -> np.ndarray:
    """(set, step, zone): sums of the panels that count, and NaN if one of those is missing."""
    most = max(len(own.shapes) for own in study.regions)
    sums = np.full((len(study.regions), len(values), most), np.nan)
    for number, own in enumerate(study.regions):
        is_counted = counts.reindex(columns=own.panels, fill_value=False).to_numpy(bool)
        parts = np.where(is_counted, values.reindex(columns=own.panels).to_numpy(float), 0)
        for zone in np.unique(own.zone):
            has_any = is_counted[:, own.zone == zone].any(axis=1)
            sums[number, has_any, zone] = parts[:, own.zone == zone].sum(axis=1)[has_any]
    return sums


def _grid(study: ForecastStudy) -> Grid:
    """One that holds every set of zones."""
    first, *others = (own.grid_of_shapes for own in study.regions)
    boxes = np.array([first.box, *(grid.box for grid in others)])
    boxes[:, :2] -= 360 * np.round((boxes[:, :1] - first.west) / 360)
    (west, _, south, _), (_, east, _, north) = boxes.min(axis=0), boxes.max(axis=0)
    width = min(east - west, 360)
    return Grid(west, west + width, south, north, first.resolution)

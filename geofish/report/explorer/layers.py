"""The layers of a study's maps. To add one, add a row to `LAYERS`."""

import calendar
from collections.abc import Callable
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from geofish.attribution.summaries import importance
from geofish.core.steps import CYCLES, timing_of
from geofish.core.units import display_unit
from geofish.report.explorer.observations import describe_observations
from geofish.report.explorer.packing import Layer
from geofish.report.explorer.reducing import Reduction
from geofish.report.figures.layout import (
    PALETTE,
    capital,
    doubt_colours,
    outcome_colours,
    signed_colours,
)
from geofish.report.study import Study, model_label
from geofish.report.summary import Summary

WITHIN, OUTSIDE = "not novel", "novel"


class Parts(NamedTuple):
    """`means` are the maps' variables as (scenario, position, lat, lon).

    In those, `blame` is the feature most often to blame, or -1. `observed` has no scenarios.
    """

    study: Study
    summary: Summary
    plan: Reduction
    positions: list[str]
    means: dict[str, np.ndarray]
    observed: np.ndarray


class Row(NamedTuple):
    """A layer, which is shown if the maps have its `variable`.

    It is that variable in `colours`, under its own `long_name` and `units`; or what `make` gives.
    """

    title: str
    variable: str
    colours: Callable[..., dict[str, Any]] = doubt_colours
    note: str = ""
    make: Callable[[Parts], Layer] | None = None

    def layer(self, parts: Parts) -> Layer:
        if self.make:
            return self.make(parts)
        attrs, values = parts.study.maps[self.variable].attrs, parts.means[self.variable]
        label, unit = capital(attrs.get("long_name", self.title)), display_unit(attrs.get("units"))
        return Layer(label, unit, values, parts.positions, self.colours(values), self.note, True)


def _outcome_colours(parts: Parts) -> dict[str, Any]:
    """For predictions and observations alike; single steps' records are too noisy to set it."""
    observed = [] if parts.study.model.is_presence_only else [parts.observed[0]]
    return outcome_colours(parts.means["prediction"], *observed)


def _prediction(parts: Parts) -> Layer:
    study, values = parts.study, parts.means["prediction"]
    label, note = f"Predicted {study.outcome}", f"By {model_label(study.comparison.selected)}."
    if unsampled := [calendar.month_name[n] for n in study.months_without_records]:
        note += f" No training record is from {', '.join(unsampled)}."
    return Layer(label, study.unit, values, parts.positions, _outcome_colours(parts), note, True)


def _observations(parts: Parts) -> Layer:
    study = parts.study
    is_pooled = timing_of(study.maps["prediction"]) in CYCLES
    is_apart = study.model.is_presence_only
    return Layer(
        "Presences' share of the points" if is_apart else f"Observed {study.outcome}",
        study.unit,
        parts.observed[None],
        ["All the records", *parts.positions[1:]],
        outcome_colours(parts.observed) if is_apart else _outcome_colours(parts),
        f"{describe_observations(study)}{', pooled over the years' * is_pooled}. Test records "
        f"count too. {study.withheld or 'A cell may rest on one record.'}"
        + " The colours are those of the prediction."
        * (not is_apart),
    )


def _change(parts: Parts) -> Layer:
    study, values = parts.study, parts.means["change"]
    reference = study.reference if study.reference_number else "the baseline"
    return Layer(
        f"Change in {study.outcome} from {reference}",
        study.unit,
        values,
        parts.positions,
        signed_colours(np.delete(values, study.reference_number, axis=0)),
        "Blue is a gain and red a loss.",
        is_hatched=True,
        unchanged=study.reference_number,
    )


def _novelty(parts: Parts) -> Layer:
    share, names = parts.means["extrapolated"], [OUTSIDE, *blame_names(parts.study)]
    note = "A mean is coloured if any of its values is novel"
    note += ", by the feature that is most often to blame" * ("blame" in parts.means)
    colours = _feature_colours(parts, names)
    return Layer(
        "Where a feature is outside its training range, or their combination is new",
        "",
        np.where(share > 0, parts.means.get("blame", -1) + 2, share),
        parts.positions,
        [(WITHIN, "white"), *((name, colours[name]) for name in names)],
        f"{note}.",
        is_hatched=True,
    )


def _driver(parts: Parts) -> Layer:
    study = parts.study
    drivers, names = parts.summary.drivers[study.comparison.selected], study.model.feature_names
    sizes = parts.plan.over_squares(np.array(list(drivers.sizes.values())))
    steps = f"all {drivers.steps_mapped:,} step(s)"
    if drivers.steps < drivers.steps_mapped:
        steps = (
            f"{drivers.steps:,} of the {drivers.steps_mapped:,} steps, drawn at random but evenly "
            "over the months"
        )
    squares = f", and one cell in each square of {drivers.stride} × {drivers.stride}"
    colours = _feature_colours(parts, names)
    return Layer(
        "The feature with the largest mean absolute SHAP value",
        "",
        np.where(sizes.max(axis=1) > 0, sizes.argmax(axis=1), np.nan)[None],
        [f"Mean of {period}" for period in drivers.sizes] if study.year else parts.positions[:1],
        [(name, colours[name]) for name in names],
        f"Of the baseline, from {steps}{squares * (drivers.stride > 1)}.",
    )


def blame_names(study: Study) -> list[str]:
    return study.maps["blame"].attrs["flag_meanings"].split() if "blame" in study.maps else []


def _feature_colours(parts: Parts, names: list[str]) -> dict[str, Any]:
    """By importance, as in the figure of the dominant driver."""
    records = parts.summary.drivers[parts.study.comparison.selected].records
    ranked = importance(records).sort_values(ascending=False).index
    return dict(zip(dict.fromkeys([*ranked, *names]), cycle(PALETTE)))


def _exdet_colours(values: np.ndarray) -> dict[str, Any]:
    """Palest between 0 and 1, where nothing is new."""
    colours = signed_colours(values - 0.5)
    reach = max(colours["vmax"], 1)
    return colours | {"vmin": 0.5 - reach, "vmax": 0.5 + reach}


_OF_A_MEAN = "A mean is that of the single values' uncertainty, not the uncertainty of their mean."
LAYERS = [
    Row("Prediction", "prediction", make=_prediction),
    Row("Observations", "prediction", make=_observations),
    Row("Change", "change", make=_change),
    Row("Uncertainty", "uncertainty", note=_OF_A_MEAN),
    Row("Uncertainty of one record", "interval_width"),
    Row("Novelty", "extrapolated", make=_novelty),
    Row("MESS", "mess", signed_colours),
    Row("ExDet", "exdet", _exdet_colours),
    Row("Dissimilarity", "dissimilarity"),
    Row("Dominant driver", "prediction", make=_driver),
]

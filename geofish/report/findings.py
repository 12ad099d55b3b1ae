"""What a study found, in plain sentences."""

import calendar
from typing import NamedTuple

import numpy as np
import pandas as pd

from geofish.core.errors import listing
from geofish.core.feature import Feature
from geofish.core.grid import format_lat
from geofish.core.steps import format_time
from geofish.core.units import display_unit
from geofish.maps.scenarios import describe_change
from geofish.model.comparison import BASELINE, SELECTED
from geofish.records.placing import record_spans
from geofish.report.summary import Study, Summary, format_number, model_label

# "The highest" values are those of this share of the fished area.
TOP_SHARE = 0.25
# "Mostly" is this share, counted in up to so many bands of latitude.
MOST, MOST_BANDS = 0.8, 24
NOTABLE_BIAS = 0.15
# A curve's top is the run of values within this share of its range from the highest.
PLATEAU = 0.1
# It is a peak only if the curve falls by this share of its range on both sides.
FLANK = 0.25


class Finding(NamedTuple):
    topic: str
    text: str


def list_findings(study: Study, summary: Summary) -> list[Finding]:
    derived = [Finding("Where", _where(study, summary)), Finding("Why", _drivers(study, summary))]
    for index, name in enumerate(study.scenarios, 1):
        derived.append(Finding(f"Scenario “{name}”", _scenario(study, summary, name, index)))
    if not study.comparison.gain_over_mean.low > 0:
        derived = [
            Finding(topic, f"Unproven, as the model has shown no skill. {text}")
            for topic, text in derived
        ]
    return [Finding("Skill", _skill(study)), *derived, Finding("Limits", _limits(study, summary))]


def describe_dates(study: Study, split: str) -> str:
    """The months of a split's records; training may lie on both sides of the test."""
    starts, test_start = (record_spans(study.rows(name)).starts for name in (split, "test"))
    sides = (starts[starts < test_start.min()], starts[starts >= test_start.min()])
    return " and ".join(
        f"{format_time(side.min(), 'month')} to {format_time(side.max(), 'month')}"
        for side in sides
        if side.size
    )


def describe_scenario(study: Study, name: str) -> str:
    return "; ".join(
        f"{variable} {describe_change(change, _unit_of(study, variable))}"
        for variable, change in study.scenarios[name].items()
    )


def describe_curve(curve: pd.Series, unit: str) -> str:
    """Where a response is highest. A tree's single highest step is noise, so take the whole top."""
    drop = (curve.max() - curve.to_numpy()) / np.ptp(curve)
    top = np.flatnonzero(drop <= PLATEAU)
    falls_below, falls_above = drop[: top[0] + 1].max() >= FLANK, drop[top[-1] :].max() >= FLANK
    low, high = (_amount(curve.index[end], unit) for end in (top[0], top[-1]))
    if drop[top[0] : top[-1] + 1].max() >= FLANK:
        return "has more than one peak"
    if falls_below and falls_above:
        return f"is highest near {_amount(np.mean(curve.index[top]), unit)}"
    return f"is highest from {low} up" if falls_below else f"is highest up to {high}"


def _unit_of(study: Study, variable: str) -> str:
    return display_unit(study.cube[variable].attrs.get("units")) if variable in study.cube else ""


def _amount(value: float, unit: str) -> str:
    return f"{format_number(value)} {unit}".rstrip()


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def _lower(gain: float) -> str:
    return f"{_percent(abs(gain))} {'lower' if gain >= 0 else 'higher'}"


def _skill(study: Study) -> str:
    comparison, tested = study.comparison, study.rows("test")
    gain, low, high = comparison.gain
    baseline = "the climatology baseline (each cell's usual value for the month)"
    if np.isnan(low):
        verdict = f"cannot be told from {baseline} with these test records"
    elif not comparison.gain_over_mean.low > 0:
        verdict = (
            "has shown no skill: it does not clearly beat predicting one number, the training "
            f"mean, everywhere. Its comparison with {baseline} does not change that"
        )
    elif low > 0:
        verdict = f"beats {baseline}"
    elif high < 0:
        verdict = f"does worse than {baseline}, so where there are records, use that instead"
    else:
        verdict = f"does not clearly beat {baseline}: the difference could be chance"

    def against(metric: str, unit: str = "") -> str:
        own, other = (comparison.score(name, "test", metric) for name in (SELECTED, BASELINE))
        return f"{format_number(own)} against {_amount(other, unit)}"

    scores = f"R² {against('r2')}, and RMSE {against('rmse', study.unit)}"
    if study.is_classification:
        scores = f"AUC {against('auc')}, and a Brier score of {against('brier')}"
    text = (
        f"The selected model, {model_label(comparison.selected)}, {verdict}. On {len(tested):,} "
        f"records from {describe_dates(study, 'test')}, which it never saw, it has {scores}."
    )
    if np.isfinite(gain):
        interval = "" if np.isnan(low) else f" (95% interval: {_lower(low)} to {_lower(high)})"
        text += f" Its root mean squared error is {_lower(gain)} than the baseline's{interval}."
    observed, predicted = study.test_predictions[["observed", "predicted"]].mean()
    if abs(predicted - observed) > NOTABLE_BIAS * abs(observed):
        text += (
            f" It misses the level of those years, predicting {format_number(predicted)} on "
            f"average where {_amount(observed, study.unit)} was observed."
        )
    return text


def _between(study: Study, south_row: int, north_row: int) -> str:
    edges = study.grid.lat_edges
    return f"between {format_lat(edges[south_row])} and {format_lat(edges[north_row + 1])}"


def _top_latitudes(study: Study, summary: Summary, values: np.ndarray) -> str:
    """The fewest bands that hold most of the fished area with the highest values."""
    valid = summary.fished & np.isfinite(values)
    cut = np.quantile(
        values[valid], 1 - TOP_SHARE, weights=summary.area[valid], method="inverted_cdf"
    )
    top = valid & (values > cut if np.any(values[valid] > cut) else values >= cut)
    bands = np.array_split(np.arange(len(top)), min(len(top), MOST_BANDS))
    areas = np.array([(summary.area * top)[rows].sum() for rows in bands])
    ranked = np.argsort(-areas, kind="stable")
    chosen = np.sort(ranked[: np.searchsorted(np.cumsum(areas[ranked]), MOST * areas.sum()) + 1])
    # One band's gap does not divide a ground.
    runs = np.split(chosen, np.flatnonzero(np.diff(chosen) > 2) + 1)
    return ", and ".join(_between(study, bands[run[0]][0], bands[run[-1]][-1]) for run in runs)


def _where(study: Study, summary: Summary) -> str:
    predicted = summary.prediction[0, 0]
    if not (summary.fished & np.isfinite(predicted)).any():
        return "No fished cell has predictions for enough of the period to give a mean."
    mean = _amount(summary.mean(predicted, summary.fished), study.unit)
    return (
        f"In the fished area the predicted {study.outcome} averages {mean}. The best quarter of "
        f"that area lies mostly {_top_latitudes(study, summary, predicted)}; by the records "
        f"themselves, {_top_latitudes(study, summary, summary.observed)}."
    )


def _drivers(study: Study, summary: Summary) -> str:
    name, *others = sorted(summary.curves, key=lambda name: -np.ptp(summary.curves[name]))
    if np.ptp(summary.curves[name]) == 0:
        return "The model's prediction does not move with any feature."
    shape = describe_curve(summary.curves[name], _unit_of(study, Feature.from_name(name).variable))
    then = f", then with {' and '.join(others[:2])}" if others else ""
    return (
        f"The prediction moves most with {name}{then}. Along {name} it {shape}. "
        "This describes the model; it does not prove a cause."
    )


def _largest_band(study: Study, by_row: np.ndarray) -> str | None:
    """The run of rows above zero with the largest sum, unless that is a trifle."""
    run = np.cumsum(by_row <= 0)
    sums = np.bincount(run, np.maximum(by_row, 0))
    if sums.max() <= 0.05 * np.abs(by_row).sum():
        return None
    rows = np.flatnonzero((run == sums.argmax()) & (by_row > 0))
    return _between(study, rows[0], rows[-1])


def _scenario(study: Study, summary: Summary, name: str, index: int) -> str:
    before, after = summary.prediction[0, 0], summary.prediction[index, 0]
    was, becomes = (summary.mean(values, summary.fished) for values in (before, after))
    sign = "+" if becomes >= was else "−"
    relative = f" ({sign}{_percent(abs(becomes / was - 1))})" if was > 0 else ""
    sentences = [
        f"With {describe_scenario(study, name)}, the mean {study.outcome} in the fished area "
        f"goes from {format_number(was)} to {_amount(becomes, study.unit)}{relative}."
    ]
    by_row = (np.nan_to_num(after - before) * summary.area * summary.fished).sum(axis=1)
    for word, amounts in (("gain", by_row), ("loss", -by_row)):
        if band := _largest_band(study, amounts):
            sentences.append(f"The main {word} is {band}.")
    novel, usual = (summary.mean(summary.extrapolated[i, 0], summary.fished) for i in (index, 0))
    sentences.append(
        f"In {_percent(novel)} of the fished area and time ({_percent(usual)} in the baseline) "
        "conditions are outside the training range, where the model can only repeat its nearest "
        "known answer."
    )
    variables = dict.fromkeys(feature.variable for feature in study.comparison.model.features)
    if fixed := [variable for variable in variables if variable not in study.scenarios[name]]:
        sentences.append(f"Held fixed: {listing(fixed)}.")
    return " ".join(sentences)


def _limits(study: Study, summary: Summary) -> str:
    unfished = summary.mean(~summary.fished, np.isfinite(summary.prediction[0, 0]))
    outside = summary.mean(summary.extrapolated[0, 0])
    text = (
        f"{_percent(unfished)} of the mapped sea has no record, so the model is untested "
        f"there, and {_percent(outside)} is outside the training range."
    )
    if unsampled := [calendar.month_name[month] for month in study.months_without_records]:
        text += f" No training record is from {listing(unsampled)}; "
        text += "the maps and their means include those months all the same."
    if study.comparison.model.target == "cpue":
        text += (
            " Nominal CPUE is a catch rate, not abundance: it also follows gear, targeting and "
            "the fleet's skill, none of which is modelled."
        )
    return text

"""What a study found, in plain sentences."""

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
# A curve's top is the run of values within this share of its range from the highest.
PLATEAU = 0.1
# It is a peak only if the curve falls by this share of its range on both sides.
FLANK = 0.25


class Finding(NamedTuple):
    topic: str
    text: str


def list_findings(study: Study, summary: Summary) -> list[Finding]:
    findings = [
        Finding("Skill", _skill(study)),
        Finding("Where", _where(study, summary)),
        Finding("Why", _drivers(study, summary)),
    ]
    for index, name in enumerate(study.scenarios, 1):
        findings.append(Finding(f"Scenario “{name}”", _scenario(study, summary, name, index)))
    return [*findings, Finding("Limits", _limits(study, summary))]


def describe_dates(rows: pd.DataFrame) -> str:
    starts = record_spans(rows).starts
    return f"{format_time(starts.min(), 'month')} to {format_time(starts.max(), 'month')}"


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
        f"records from {describe_dates(tested)}, which it never saw, it has {scores}."
    )
    interval = "" if np.isnan(low) else f" (95% interval: {_lower(low)} to {_lower(high)})"
    return f"{text} Its error is {_lower(gain)}{interval}." if np.isfinite(gain) else text


def _between(study: Study, south_row: int, north_row: int) -> str:
    edges = study.grid.lat_edges
    return f"between {format_lat(edges[south_row])} and {format_lat(edges[north_row + 1])}"


def _top_latitudes(study: Study, summary: Summary, values: np.ndarray) -> str:
    """The band that holds nine tenths of the fished area with the highest values."""

    def quantiles(values: np.ndarray, shares: list[float], areas: np.ndarray) -> np.ndarray:
        return np.quantile(values, shares, weights=areas, method="inverted_cdf")

    valid = summary.fished & np.isfinite(values)
    (cut,) = quantiles(values[valid], [1 - TOP_SHARE], summary.area[valid])
    top = valid & (values > cut if np.any(values[valid] > cut) else values >= cut)
    rows = quantiles(np.arange(len(top)), [0.05, 0.95], (summary.area * top).sum(axis=1))
    return _between(study, *rows)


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
        f"{_percent(unfished)} of the mapped sea has no catch record, so the model is untested "
        f"there, and {_percent(outside)} is outside the training range."
    )
    if study.comparison.model.target == "cpue":
        text += (
            " Nominal CPUE is a catch rate, not abundance: it also follows gear, targeting and "
            "the fleet's skill, none of which is modelled."
        )
    return text

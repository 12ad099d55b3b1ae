"""What a study found, in plain sentences."""

import calendar
from typing import NamedTuple

import numpy as np
import pandas as pd

from geofish.attribution.explaining import WITH_PLACE
from geofish.attribution.summaries import importance
from geofish.core.errors import listing
from geofish.core.grid import format_lat, format_lon
from geofish.core.steps import CYCLES
from geofish.report.bands import where_highest, where_rising
from geofish.report.projections.findings import (
    describe_projection,
    further_findings,
    novel_share,
    trust_findings,
)
from geofish.report.spatial import Effects, term_sizes
from geofish.report.study import Study, amount, format_number, level_label, model_label, percent
from geofish.report.summary import WHOLE, Summary
from geofish.report.verdicts import describe_agreement, describe_independent, describe_skill

# A curve's top is the run of values within this share of its range from the highest.
PLATEAU = 0.1
# It is a peak only if the curve falls by this share of its range on both sides.
FLANK = 0.25


class Finding(NamedTuple):
    topic: str
    text: str


def list_findings(study: Study, summary: Summary) -> list[Finding]:
    derived = [Finding("Where", _where(study, summary)), Finding("Why", _drivers(study, summary))]
    if summary.effects:
        derived.append(Finding("Place", _place(study, summary.effects)))
    if study.year is not None:
        derived.append(Finding(f"The year {study.year}", _year(study, summary)))
    for index, name in enumerate(study.scenarios, 1):
        derived.append(Finding(f"Scenario “{name}”", _scenario(study, summary, name, index)))
    derived += map(Finding._make, further_findings(study, summary))
    if not study.comparison.gain_over_mean.low > 0:
        derived = [
            Finding(topic, f"Unproven, as the model has shown no skill. {text}")
            for topic, text in derived
        ]
    topics = ["Skill", "Skill of the maps"][: len(study.comparisons)]
    topics[0] += study.projection.first_comparison * (len(topics) > 1)
    skill = [
        Finding(t, describe_skill(study, c)) for t, c in zip(topics, study.comparisons, strict=True)
    ]
    skill += (
        []
        if study.measured.empty
        else [Finding("Cube and measurements", describe_agreement(study))]
    )
    if study.comparison.independent_gains:
        skill.append(Finding("Independent period", describe_independent(study)))
    trust = map(Finding._make, trust_findings(study))
    return [*skill, *derived, *trust, Finding("Limits", _limits(study, summary))]


def describe_curve(curve: pd.Series, unit: str) -> str:
    """Where a response is highest. A tree's single highest step is noise, so take the whole top."""
    drop = (curve.max() - curve.to_numpy()) / np.ptp(curve)
    top = np.flatnonzero(drop <= PLATEAU)
    falls_below, falls_above = drop[: top[0] + 1].max() >= FLANK, drop[top[-1] :].max() >= FLANK

    def value(number: float) -> str:
        in_degrees = {"lon": format_lon, "lat": format_lat}.get(str(curve.index.name))
        return in_degrees(round(number, 1)) if in_degrees else amount(number, unit)

    low, high = (value(curve.index[end]) for end in (top[0], top[-1]))
    if drop[top[0] : top[-1] + 1].max() >= FLANK:
        return "has more than one peak"
    if falls_below and falls_above:
        return f"is highest near {value(np.mean(curve.index[top]))}"
    return f"is highest from {low} up" if falls_below else f"is highest up to {high}"


def _where(study: Study, summary: Summary) -> str:
    predicted = summary.prediction[WHOLE][0]
    if not (summary.fished & np.isfinite(predicted)).any():
        return "No cell with records has predictions for enough of the period to give a mean."
    mean = amount(summary.mean(predicted, summary.fished), study.unit)
    fished = summary.area * summary.fished
    text = (
        f"In {study.visited} the predicted {study.outcome} averages {mean}. The best quarter of "
        f"that area lies mostly {where_highest(study.grid, predicted, fished)}"
    )
    if (summary.fished & np.isfinite(observed := summary.observed[WHOLE])).any():
        text += f"; by the records {'that may be shown' if study.withheld else 'themselves'}, "
        text += where_highest(study.grid, observed, fished)
    return f"{text}."


def _drivers(study: Study, summary: Summary) -> str:
    name, *others = (
        importance(summary.drivers[study.comparison.selected].records)
        .sort_values(ascending=False)
        .index
    )
    curve, feature = (
        summary.curves[name],
        study.model.features[study.model.feature_names.index(name)],
    )
    if all(np.ptp(each) == 0 for each in summary.curves.values()):
        return "The model's prediction does not move with any feature."
    then = f", then to {' and '.join(others[:2])}" if others else ""
    shape = ""
    if np.ptp(curve):
        where = (
            f"is highest for {level_label(study.comparison, name, str(curve.idxmax()))}"
            if feature.levels
            else f"is highest in {name} {curve.idxmax():g}"
            if name in CYCLES
            else describe_curve(curve, study.unit_of(feature.variable))
        )
        shape = f" Along {name} it {where}."
    return (
        f"By their SHAP values, the prediction owes most to {name}{then}.{shape} "
        "This describes the model; it does not prove a cause."
    )


def _place(study: Study, effects: Effects) -> str:
    sizes = term_sizes(effects, np.ones(len(effects.records), bool))
    if not sizes.any():
        return f"The prediction of {model_label(effects.name)} is the same everywhere."
    shares = sizes / sizes.sum()
    return (
        f"By its GeoShapley values, {model_label(effects.name)} owes {percent(shares['GEO'])} to "
        f"place itself, and {percent(shares[shares.index.str.endswith(WITH_PLACE)].sum())} to "
        "effects that change from "
        f"place to place. Its largest terms are {listing(sizes.index[:3])}. Place also stands for "
        "whatever the features leave out, such as the fleets."
    )


def _year(study: Study, summary: Summary) -> str:
    own, usual = (
        summary.mean(summary.prediction[period][0], summary.fished) for period in study.periods
    )
    drivers = summary.drivers[study.comparison.selected]
    shifts = [
        summary.mean(values, summary.fished) for values in np.subtract(*drivers.means.values())
    ]
    cause = study.model.feature_names[np.argmax(np.nan_to_num(shifts) * np.sign(own - usual))]
    return (
        f"In {study.visited} the predicted {study.outcome} averages {amount(own, study.unit)} in "
        f"{study.year}, against {format_number(usual)} in the other years. The model owes that "
        f"mostly to {cause}."
    )


def _scenario(study: Study, summary: Summary, name: str, index: int) -> str:
    other = 0 if name == study.reference else study.reference_number
    before, after = summary.prediction[WHOLE][[other, index]]
    was, becomes = (
        summary.mean(values, summary.fished & np.isfinite(before + after))
        for values in (before, after)
    )
    sign = "+" if becomes >= was else "−"
    relative = f" ({sign}{percent(abs(becomes / was - 1))})" if was > 0 else ""
    sentences = [
        f"With {study.scenarios[name].description}, the mean {study.outcome} in {study.visited} "
        f"goes from {format_number(was)}{f' in {study.reference}' * bool(other)} to "
        f"{amount(becomes, study.unit)}{relative}."
    ]
    # Rounding alone has no place.
    change = (after - before) * (np.nanmax(np.abs(after - before), initial=0) > 1e-4 * abs(was))
    for word, rise in (("gain", change), ("loss", -change)):
        if band := where_rising(study.grid, rise, summary.area * summary.fished):
            sentences.append(f"The main {word} is {band}.")
    return " ".join([*sentences, *describe_projection(study, summary, name)])


def _limits(study: Study, summary: Summary) -> str:
    unfished = summary.mean(~summary.fished, np.isfinite(summary.prediction[WHOLE][0]))
    outside = novel_share(study, summary)
    text = (
        f"{percent(unfished)} of the mapped sea has no record, so the model is untested "
        f"there, and in {percent(outside)} the model extrapolates."
    )
    if unsampled := [calendar.month_name[month] for month in study.months_without_records]:
        text += f" No training record is from {listing(unsampled)}; "
        text += "the maps and their means include those months all the same."
    if levels := study.model.levels:
        named = (f"{n} {level_label(study.comparison, n, own)}" for n, own in levels.items())
        text += f" The maps are for {listing(named)}."
    if study.model.target == "cpue" or study.model.stated_effort:
        text += (
            " Nominal CPUE is a catch rate, not abundance: it also follows gear, targeting and "
            "the fleet's skill."
        )
    return text

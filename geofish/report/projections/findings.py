"""Scenarios, ensembles, the outlook and composites, in plain sentences."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
import xarray as xr

from geofish.core.errors import listing
from geofish.core.grid import Grid
from geofish.core.steps import format_time
from geofish.maps.ensembles import ensemble_change
from geofish.maps.projection import BASELINE_SCENARIO, variables_of
from geofish.report.study import (
    METRIC_LABELS,
    Study,
    amount,
    format_number,
    format_score,
    model_label,
    percent,
)
from geofish.report.summary import WHOLE, Summary
from geofish.scenarios.perturbing import SHIFTED
from geofish.validation.conformal import USUAL_LEVEL
from geofish.validation.intervals import Gain

# Climate models agree where this share of them does.
AGREED_FROM = 0.8
_MOST_ZONES_NAMED = 3
# As a share of the map's height or width.
_NEAR_THE_EDGE = 0.1
# A move mostly along an edge is not one towards it.
_PART_OF_A_MOVE = 0.25


def signed(value: float) -> str:
    return "+" * bool(value > 0) + format_number(value)


def signed_percent(value: float) -> str:
    return f"{value:+z.{int(abs(value) < 9.95)}f}%".replace("-", "−") if np.isfinite(value) else "–"


def with_interval(own: Gain, words: Callable[[float], str], unit: str = "") -> str:
    ends = f" ({words(own.low)} to {words(own.high)})" if np.isfinite(own.low) else ""
    return f"{words(own.value)} {unit}".rstrip() + ends


def describe_projection(study: Study, summary: Summary, name: str) -> Iterator[str]:
    """What follows a scenario's change in the mean."""
    if name != study.reference:
        yield from _range(study, name)
        yield from _zones(study, name)
    yield _novelty(study, summary, name)
    reached, used = study.scenarios[name].reached, variables_of([study.model], study.cube)
    if unfelt := [variable for variable in reached if variable not in used]:
        yield f"The selected model does not use {listing(unfelt)}."
    ways = (f"{v} ({how})" if how != SHIFTED else v for v in used if (how := reached.get(v)))
    yield f"Changed: {listing(ways)}."
    if fixed := [variable for variable in used if variable not in reached]:
        yield f"Held fixed: {listing(fixed)}."


def _range(study: Study, name: str) -> Iterator[str]:
    def of(indicator: str) -> Gain:
        return study.projection.overall(name, indicator)

    sure = " (brackets hold 95% intervals)" * bool(study.projection.replicates)
    if np.isfinite(of("shift_km").value):
        moves = [
            _move(of(f"shift_{ways[0]}_km"), *ways)
            for ways in (("north", "south"), ("east", "west"))
        ]
        yield (
            f"Over the whole map{sure}, the mean changes by "
            f"{with_interval(of('change_percent'), signed_percent)}, and the centre of gravity "
            f"moves {' and '.join(moves)}."
        )
        if sides := edges_reached(study.grid, lambda indicator: of(indicator).value):
            edges = " and ".join(f"{side}ern" for side in sides) + " edge" + "s" * (len(sides) > 1)
            yield f"The range reaches the map's {edges}, which may cut that move short."
    if np.isfinite((change := of("suitable_change_percent")).value):
        yield (
            f"The suitable area changes by {with_interval(change, signed_percent)}: "
            f"{area(of('gain_km2').value)} are gained and {area(of('loss_km2').value)} lost."
        )
    if (compared := of("compared_share").value) < 0.995:
        yield f"{percent(1 - compared)} of the map has no prediction here, and is left out."


def edges_reached(grid: Grid, indicator: Callable[[str], float]) -> list[str]:
    """Of the map's edges that the range moves towards. One round the globe has only two."""
    spans = {("north", "south"): grid.north - grid.south, ("east", "west"): grid.east - grid.west}
    reached = []
    for (forth, back), span in spans.items():
        side = forth if indicator(f"shift_{forth}_km") > 0 else back
        room = abs((indicator(f"{side}_edge") - getattr(grid, side) + 180) % 360 - 180)
        is_its_way = abs(indicator(f"shift_{forth}_km")) > _PART_OF_A_MOVE * indicator("shift_km")
        if is_its_way and span < 360 and room < _NEAR_THE_EDGE * span:
            reached.append(side)
    return reached


def _move(shift: Gain, forth: str, back: str) -> str:
    if shift.value < 0:
        return _move(Gain(-shift.value, -shift.high, -shift.low), back, forth)
    if shift.low < 0:
        ends = f"{_whole(shift.low)} {back} to {_whole(shift.high)} {forth}"
        return f"{_whole(shift.value)} km {forth} ({ends})"
    return with_interval(shift, _whole, f"km {forth}")


def _whole(km: float) -> str:
    return f"{abs(km):,.0f}"


def area(km2: float) -> str:
    return (
        f"{km2 / 1e6:#.3g} million km²" if 1e6 <= km2 < 1e8 else f"{float(f'{km2:.3g}'):,.0f} km²"
    )


def _zones(study: Study, name: str) -> Iterator[str]:
    """The few that change most."""
    projection = study.projection
    changes = {
        zone: projection.overall(name, "change_percent", zone) for zone in projection.zone_names
    }
    known = [zone for zone, change in changes.items() if np.isfinite(change.value)]
    for zone in sorted(known, key=lambda zone: -abs(changes[zone].value))[:_MOST_ZONES_NAMED]:
        share, rise, novel = (
            projection.overall(name, key, zone).value
            for key in ("share", "share_change", "novel_share")
        )
        yield (
            f"In {zone} the mean changes by {with_interval(changes[zone], signed_percent)}, and "
            f"its share of the total from {100 * (share - rise):#.2g}% to {100 * share:#.2g}%; "
            f"{percent(novel)} of the zone is novel."
        )


def novel_share(study: Study, summary: Summary, name: str = BASELINE_SCENARIO) -> float:
    """The indicators' own if there are any, so that the page has one figure for it."""
    if study.projection.indicators:
        return study.projection.overall(name, "novel_share").value
    return summary.mean(summary.extrapolated[WHOLE][0])


def _novelty(study: Study, summary: Summary, name: str) -> str:
    number = list(study.scenarios).index(name) + 1
    novel, usual = novel_share(study, summary, name), novel_share(study, summary)
    fished = summary.mean(summary.extrapolated[WHOLE][number], summary.fished)
    shares = [summary.mean(own[number]) for own in summary.blame]
    cause = f", mostly for its {study.model.feature_names[np.argmax(shares)]}" if novel > 0 else ""
    text = (
        f"{percent(novel)} of the mapped area and time is novel ({percent(usual)} in the baseline; "
        f"{percent(fished)} of {study.visited}){cause}: there the model extrapolates."
    )
    if "applicable" in summary.trust:
        own, usual = (1 - summary.mean(summary.trust["applicable"][n]) for n in (number, 0))
        text += (
            f" By another measure, {percent(own)} is outside its area of applicability "
            f"({percent(usual)} in the baseline)."
        )
    return text


def trust_findings(study: Study) -> Iterator[tuple[str, str]]:
    comparison = study.comparison
    split = comparison.judged_on
    if np.isfinite(coverage := comparison.score(comparison.selected, split, "coverage")):
        yield (
            "Intervals",
            (
                f"The {USUAL_LEVEL:.0%} prediction intervals held {percent(coverage)} of the "
                f"{split} records."
            ),
        )
    if cost := study.projection.position:
        gain = Gain(*(100 * -value for value in (cost.gain.value, cost.gain.high, cost.gain.low)))
        without, placed = (format_score(score, cost.metric) for score in cost[1:3])
        yield (
            "Position",
            (
                "Longitude and latitude can stand in for temperature and hide a scenario's effect, "
                f"so the maps' model is without them. With them, the {split} "
                f"{METRIC_LABELS[cost.metric]} of {model_label(comparison.selected)} would be "
                f"{placed}, against {without} without, and its error would change by "
                f"{with_interval(gain, signed_percent)}."
            ),
        )
    elif study.scenarios and {"lon", "lat"} & set(study.model.feature_names):
        yield (
            "Position",
            (
                "The model uses position, as the recipe asks. That can stand in for temperature, "
                "so the scenarios' changes may be far too small."
            ),
        )


def further_findings(study: Study, summary: Summary) -> Iterator[tuple[str, str]]:
    projection = study.projection
    for name, members in projection.ensembles.items():
        yield f"Ensemble “{name}”", _ensemble(study, summary, members)
    if projection.outlook is not None:
        yield "Outlook", _outlook(study, summary, projection.outlook)
    if projection.composites is not None:
        yield "Composites", _composites(study, summary, projection.composites)


def mean_ensemble(study: Study, summary: Summary, members: list[str]) -> xr.Dataset:
    """Of the members' changes in the mean over the period."""
    means = summary.prediction[WHOLE]
    change = xr.DataArray(
        means - means[study.reference_number],
        {"scenario": study.maps["scenario"]},
        ("scenario", "lat", "lon"),
    )
    return ensemble_change(change, members)


def _ensemble(study: Study, summary: Summary, members: list[str]) -> str:
    agreement = mean_ensemble(study, summary, members)["agreement"].values
    agreed = summary.mean(agreement >= AGREED_FROM - 1e-6, np.isfinite(agreement))
    changes, shifts = (
        np.array([study.projection.overall(name, key).value for name in members])
        for key in ("change_percent", "shift_north_km")
    )
    overall = ""
    if np.isfinite(changes + shifts).all():
        change, shift = (Gain(own.mean(), own.min(), own.max()) for own in (changes, shifts))
        overall = (
            f"In the mean of its {len(members)} members, with their range in brackets, the whole "
            f"map changes by {with_interval(change, signed_percent)} and its centre of gravity "
            f"moves {_move(shift, 'north', 'south')}. "
        )
    return (
        f"{overall}On {percent(agreed)} of the map, {AGREED_FROM:.0%} of them or more agree on the "
        "sign of the change."
    )


def _outlook(study: Study, summary: Summary, maps: xr.Dataset) -> str:
    def in_words(steps: xr.Dataset) -> str:
        mean, departure, novel = (
            fmean(summary.mean(values, summary.fished) for values in steps[name].values)
            for name in ("prediction", "departure", "extrapolated")
        )
        dates = " to ".join(
            dict.fromkeys(format_time(t, study.period.step) for t in steps["time"].values[[0, -1]])
        )
        return (
            f"{dates}, the predicted {study.outcome} in {study.visited} averages "
            f"{amount(mean, study.unit)}, against {format_number(mean - departure)} for the "
            f"season's usual ocean; {percent(novel)} of that area is novel."
        )

    text = f"At the latest date, {in_words(maps.isel(time=[0]))}"
    if maps.sizes["time"] > 1:
        text += f" By the forecast for {in_words(maps.isel(time=slice(1, None)))}"
        text += " The forecast is adjusted for its bias; its own error is in no interval here."
    held = maps.attrs["held_at_usual"].split()
    return text + f" Held at the season's usual: {listing(held)}." * bool(held)


def _composites(study: Study, summary: Summary, maps: xr.DataArray) -> str:
    assert study.projection.composite_index is not None
    index, threshold = study.projection.composite_index
    phases = (
        f"by {signed(summary.mean(own.values, summary.fished))} {study.unit}".rstrip()
        + f" in the {own['steps'].item()} {study.period.step}s of {own['phase'].item()} "
        f"({index} {side}{threshold:g})"
        for own, side in zip(maps, ("≥ ", "≤ −"), strict=True)
    )
    return (
        f"In {study.visited} the predicted {study.outcome} departs from the season's usual "
        f"{', and '.join(phases)}."
    )

"""Whether the models beat the baselines, in plain sentences."""

import numpy as np
import pandas as pd

from geofish.core.errors import listing
from geofish.model.agreement import agreement
from geofish.model.comparison import Comparison
from geofish.model.design import BASELINE, MEAN, SELECTED
from geofish.model.independent import INDEPENDENT
from geofish.model.inputs import record_cells
from geofish.records.placing import is_dated
from geofish.report.study import (
    METRIC_LABELS,
    Study,
    amount,
    dates_in,
    format_number,
    format_score,
    held_predictions,
    judged_predictions,
    model_label,
    percent,
    rows_in,
)
from geofish.validation.intervals import Gain

NOTABLE_BIAS = 0.15
# A cube's variable that correlates less than this with the measurements is a poor stand-in.
POOR_CORRELATION = 0.5
_VERDICTS = {
    "cannot tell": "cannot be told from {} with these records",
    "no skill": (
        "has shown no skill: it does not clearly beat the training mean for the season, the same "
        "everywhere. Its comparison with {} does not change that"
    ),
    "better": "beats {}",
    "worse": "does worse than {}, so where there are records, use that instead",
    "not clearly better": "does not clearly beat {}: the difference could be chance",
}
_BASELINE = "the climatology baseline (each cell's usual value for the season)"
_RELATIVE = (
    "The records hold no absences, so the maps rank places by relative suitability. They do not "
    "give the probability of presence, and they also show where people looked. The observed map "
    "has the presences' share of each cell's points."
)
_NEIGHBOURS = "the climatology baseline (here, the mean of the four nearest cells)"


def headline_metric(comparison: Comparison) -> str:
    model = comparison.model
    if model.is_presence_only:
        return "boyce"
    return "r2" if model.classes is None else "accuracy" if model.grading else "auc"


def verdict(comparison: Comparison, name: str) -> str:
    """By squared error, against both baselines."""
    return _verdict(comparison.gains[name], comparison.gains_over_mean[name])


def describe_skill(study: Study, comparison: Comparison) -> str:
    baseline = _BASELINE if _knows_the_cells(comparison) else _NEIGHBOURS
    sentences = [
        f"The selected model, {model_label(comparison.selected)}, "
        f"{_VERDICTS[verdict(comparison, SELECTED)].format(baseline)}.",
        _scores(study, comparison),
        *_differences(comparison),
        *_chosen_anew(comparison),
        *_missed_level(study, judged_predictions(comparison)),
        *_flattery(comparison),
        *[_RELATIVE] * comparison.model.is_presence_only,
    ]
    others = [name for name in comparison.models if name != comparison.selected]
    if failed := [model_label(name) for name in others if verdict(comparison, name) != "better"]:
        sentences.append(
            f"Of the other models, {listing(failed)} {'do' if len(failed) > 1 else 'does'} not "
            "clearly beat both the climatology and the training mean."
        )
    return " ".join(sentences)


def describe_independent(study: Study) -> str:
    comparison = study.comparison
    metric, gain = headline_metric(comparison), comparison.independent_gains[SELECTED]
    found = _verdict(gain, comparison.independent_gains_over_mean[SELECTED])
    own, other = (
        format_score(comparison.score(n, INDEPENDENT, metric), metric) for n in (SELECTED, BASELINE)
    )
    text = (
        f"On {len(rows_in(comparison, INDEPENDENT)):,} records from "
        f"{dates_in(comparison, INDEPENDENT)}, which no model saw, the selected model "
        f"{_VERDICTS[found].format(_BASELINE)}. Its {_name(metric)} is {own} against "
        f"{other}. {_describe_gain(gain)}"
    )
    text = " ".join(
        [text.rstrip(), *_missed_level(study, held_predictions(comparison, SELECTED, INDEPENDENT))]
    )
    return text + study.has_one_ocean * (
        " This test is climatological: the ocean's features are the same every year, so it shows "
        "whether the pattern lasts, and not whether the model follows a year's ocean."
    )


def measured_agreement(study: Study) -> pd.DataFrame:
    return agreement(study.measured, study.matched, list(study.measured))


def describe_agreement(study: Study) -> str:
    table, comparison = measured_agreement(study), study.comparisons[0]
    pairs = (
        f"{name} {value:.2f}".replace("-", "−") for name, value in table["correlation"].items()
    )
    text = f"The cube's correlations with the measurements are: {listing(pairs)}."
    if poor := table.index[~(table["correlation"] >= POOR_CORRELATION)].tolist():
        text += f" The cube is a poor stand-in for {listing(poor)}."
    metric, split = headline_metric(comparison), comparison.judged_on
    shared = f"{split}_shared" if f"{split}_shared" in set(comparison.metrics["split"]) else split
    own, fed = (comparison.score(SELECTED, name, metric) for name in (shared, f"{split}_cube"))
    if np.isfinite(fed):
        text += (
            f" Given the cube's values, as its maps are, the model's {_name(metric)} is "
            f"{format_score(fed, metric)}, against {format_score(own, metric)} with the "
            "measurements."
        )
        text += " Both leave out the records for which the cube has no value." * (shared != split)
    return text


def _name(metric: str) -> str:
    return metric if metric == "accuracy" else METRIC_LABELS[metric]


def _scores(study: Study, comparison: Comparison) -> str:
    split = comparison.judged_on

    def against(metric: str, unit: str = "") -> str:
        own, other = (
            format_score(comparison.score(n, split, metric), metric) for n in (SELECTED, BASELINE)
        )
        return f"{own} against {other} {unit}".rstrip()

    scores = f"R² {against('r2')}, and RMSE {against('rmse', study.unit)}"
    if comparison.model.is_presence_only:
        scores = (
            f"a Boyce index of {against('boyce')} (1 if presences grow ever commoner as the "
            f"suitability rises, 0 by chance), and AUC {against('auc')}, of presences against "
            "background points"
        )
    elif study.is_classification:
        majority = format_score(comparison.score(MEAN, split, "accuracy"), "accuracy")
        scores = (
            f"AUC {against('auc')}, a Brier score of {against('brier')}, and accuracy "
            f"{against('accuracy')} (each month's commonest class gives {majority})"
        )
    seen = "which it never saw" if split == "test" else f"held out in {comparison.schemes[split]}"
    mean = f", as means over each {comparison.group}" * bool(comparison.group)
    rows = judged_predictions(comparison)
    count, present = f"{len(rows):,} records", int(rows["observed"].sum())
    if comparison.model.is_presence_only:
        count = f"{present:,} presences and {len(rows) - present:,} background points"
    return f"On {count} from {dates_in(comparison, split)}, {seen}, it has {scores}{mean}."


def _lower(gain: float) -> str:
    return f"{percent(abs(gain))} {'lower' if gain >= 0 else 'higher'}"


def _knows_the_cells(comparison: Comparison) -> bool:
    """Whether the climatology can have seen the cells that it is judged on."""
    if comparison.judged_on == "validation":
        rows = judged_predictions(comparison)
        cells = record_cells(rows)
        folds = cells.assign(fold=rows["fold"].to_numpy()).groupby(list(cells))["fold"].nunique()
        return is_dated(comparison.table) and bool(folds.median() > 1)
    trained, tested = (
        record_cells(rows_in(comparison, s)).drop_duplicates() for s in ("train", "test")
    )
    return not trained.merge(tested).empty


def _verdict(gain: Gain, over_mean: Gain) -> str:
    if np.isnan(gain.low):
        return "cannot tell"
    if not over_mean.low > 0:
        return "no skill"
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "not clearly better"


def _describe_gain(gain: Gain) -> str:
    if not np.isfinite(gain.value):
        return ""
    ends = (gain.high, gain.low) if gain.high < 0 else (gain.low, gain.high)
    interval = "" if np.isnan(gain.low) else " (95% interval: {} to {})".format(*map(_lower, ends))
    return (
        f"Over all those records, its root mean squared error is {_lower(gain.value)} than the "
        f"baseline's{interval}."
    )


def _differences(comparison: Comparison) -> list[str]:
    sentences = list(filter(None, [_describe_gain(comparison.gain)]))
    metric = "auc" if comparison.model.is_presence_only else headline_metric(comparison)
    lead = comparison.differences.get(metric)
    if lead and np.isfinite(lead.low):
        value, first, last = (f"{number:+.3f}".replace("-", "−") for number in lead)
        chance = ", which could be chance" * (lead.low <= 0 <= lead.high)
        sentences.append(
            f"Its {_name(metric)} differs from the baseline's by {value} ({first} to "
            f"{last}){chance}."
        )
    return sentences


def _chosen_anew(comparison: Comparison) -> list[str]:
    """Without it, the findings and the figure would give one model two scores."""
    metric, split = headline_metric(comparison), comparison.judged_on
    own, anew = (
        format_score(comparison.score(name, split, metric), metric)
        for name in (comparison.selected, SELECTED)
    )
    return [
        f"Those scores are of the model that each fold chose without its own records, which was "
        f"not always {model_label(comparison.selected)}; its own {_name(metric)}, which the "
        f"choice flatters, is {own}."
    ] * (split == "validation" and own != anew)


def _missed_level(study: Study, rows: pd.DataFrame) -> list[str]:
    observed, predicted = rows[["observed", "predicted"]].mean()
    # The share of presences among background points is the analyst's choice.
    if study.model.is_presence_only or not abs(predicted - observed) > NOTABLE_BIAS * abs(observed):
        return []
    return [
        f"It misses the level of those records, predicting {format_number(predicted)} on average "
        f"where {amount(observed, study.unit)} was observed."
    ]


def _flattery(comparison: Comparison) -> list[str]:
    metric = headline_metric(comparison)
    blocked, shuffled = (
        comparison.score(comparison.selected, s, metric)
        for s in ("validation", "validation_shuffled")
    )
    if "shuffled" in comparison.schemes["validation"]:
        others = {s: folds for s, folds in comparison.schemes.items() if s != "validation"}
        scores = {
            (s, n): format_score(comparison.score(n, s, metric), metric)
            for s in others
            for n in (SELECTED, BASELINE)
        }
        return [
            "Its validation folds were shuffled, which flatters a model wherever records near "
            "each other are alike.",
            *(
                f"In {folds}, its {_name(metric)} is {scores[split, SELECTED]} against "
                f"{scores[split, BASELINE]}."
                for split, folds in others.items()
            ),
        ]
    if not np.isfinite(blocked + shuffled):
        return []
    effect = "would flatter" if round(shuffled, 3) > round(blocked, 3) else "would not flatter"
    return [
        f"Shuffled folds {effect} {model_label(comparison.selected)}: {_name(metric)} "
        f"{format_score(shuffled, metric)}, against "
        f"{format_score(blocked, metric)} in {comparison.schemes['validation']}."
    ]

"""A study's methods, as rows of the ODMAP outline. To add one, add it to its section's function."""

import numpy as np

from geofish.attribution.summaries import importance
from geofish.core.steps import timing_of
from geofish.model.comparison import Comparison
from geofish.model.design import BASELINE, SELECTED
from geofish.model.independent import INDEPENDENT
from geofish.records.placing import cell_sizes, describe_dates
from geofish.report import odmap, tables
from geofish.report.figures.layout import capital, feature_label, labelled
from geofish.report.odmap import (
    ASSESSMENT,
    DATA,
    MODEL,
    OVERVIEW,
    PREDICTION,
    Row,
    for_author,
    names,
    sentences,
)
from geofish.report.projections.findings import novel_share
from geofish.report.projections.methods import projection_rows
from geofish.report.study import (
    METRIC_LABELS,
    Study,
    dates_in,
    format_number,
    format_score,
    level_label,
    model_label,
    percent,
    rows_in,
)
from geofish.report.summary import HATCHED_FROM, Summary
from geofish.report.verdicts import headline_metric

_ON = {
    "train": "training",
    "validation": "validation",
    "test": "test",
    INDEPENDENT: "independent",
}


def method_rows(study: Study, summary: Summary) -> list[Row]:
    return [
        *_overview(study),
        *_data(study),
        *_model(study, summary),
        *_assessment(study),
        *_prediction(study, summary),
        *projection_rows(study),
    ]


def _overview(study: Study) -> list[Row]:
    comparison, grid, table = study.comparison, study.grid, study.comparison.table
    aim = "Mapping" + ", and transfer to scenarios" * bool(study.scenarios)
    boundary = "a rectangle" if study.zones is None else f"that of {len(study.zones):,} zone(s)"
    sizes = [f"cells of {size:g}°" if size else "points" for size in np.unique(cell_sizes(table))]
    response = labelled(study.model.target, table.attrs.get("units", {}).get(study.model.target))
    return [
        odmap.authorship(),
        Row(OVERVIEW, "Model objective", f"{aim}. The output is the {study.model.description}."),
        odmap.taxon(table.attrs),
        Row(OVERVIEW, "Location", f"{grid.box}. The boundary is {boundary}."),
        Row(
            OVERVIEW,
            "Scale of analysis",
            f"Cells of {grid.resolution:.4g}°, {grid.shape[1]:,} by {grid.shape[0]:,}, in "
            f"longitude and latitude. {study.period}, by {study.period.step}.",
        ),
        Row(
            OVERVIEW,
            "Biodiversity data",
            f"Records of {response} at {names(sizes)}, {describe_dates(table)}.",
        ),
        odmap.predictor_types(study.cube.data_vars),
        Row(OVERVIEW, "Hypotheses", for_author("how the species is thought to follow the ocean")),
        Row(
            OVERVIEW,
            "Assumptions",
            for_author(
                "what the use of the maps rests on"
                + ", such as that catchability is constant" * (study.model.target == "cpue")
            ),
        ),
        Row(
            OVERVIEW,
            "Algorithms",
            sentences(
                f"Compared: {names(map(model_label, comparison.models))}.",
                f"Selected: {model_label(comparison.selected)}.",
                f"They were fitted{study.projection.first_comparison}, and again for the maps. The "
                "rows below are of the latter." * (len(study.comparisons) > 1),
            ),
        ),
        *odmap.software(study.seed, "predictions.csv holds every held-out prediction"),
    ]


def _data(study: Study) -> list[Row]:
    comparison, records = study.comparison, study.comparison.table.attrs
    scenarios = (f"{name}: {own.description}." for name, own in study.scenarios.items())
    return [
        *odmap.record_rows(study, records),
        Row(DATA, "Sample size", _sample_size(study)),
        Row(
            DATA,
            "Clipping",
            "Records outside the zones were left out." * (study.zones is not None),
        ),
        Row(DATA, "Data partitioning", _partitioning(comparison)),
        *odmap.variable_rows(study, study.cube.data_vars),
        Row(DATA, "Matching", _matching(study)),
        Row(DATA, "Transfer data", sentences(*scenarios)),
    ]


def _sample_size(study: Study) -> str:
    table, model = study.comparison.table, study.model
    text, values = f"{len(table):,} records were used.", table[model.target]
    if model.is_presence_only:
        return (
            f"{int(values.sum()):,} presences and {int((values == 0).sum()):,} background points "
            "were used."
        )
    if model.target == "presence":
        return f"{text} {percent(float(values.mean()))} of them are presences."
    if model.condition:
        return f"{text} Those with a zero were left out."
    zeros = int((values == 0).sum())
    return f"{text} {model.target} is zero in {zeros:,} of them."


def _partitioning(comparison: Comparison) -> str:
    present = set(comparison.table["split"])
    parts = {"train": "Training", "test": "Test", INDEPENDENT: "Independent test"}
    others = [text for split, text in comparison.schemes.items() if split != "validation"]
    return sentences(
        *(
            f"{title}: {len(rows_in(comparison, split)):,} records, {dates_in(comparison, split)}."
            for split, title in parts.items()
            if split in present
        ),
        "No period was set aside for a test." * (present == {"train"}),
        f"For validation, the training records were cut into {comparison.schemes['validation']}, "
        "and each was predicted by models fitted without it; any screening, scaling and tuning "
        "was done without it too.",
        f"For comparison, they were also cut into {' and into '.join(others)}." * bool(others),
    )


def _matching(study: Study) -> str:
    table = study.comparison.table
    is_gridded = cell_sizes(table) > 0
    return sentences(
        "A gridded record was given the area-weighted mean of each variable over its own cell and "
        "period." * bool(is_gridded.any()),
        "A point was given the value of the cell and step that hold it." * (not is_gridded.all()),
        "Land and gaps were left out of every mean.",
        f"The records are a climatology ({table.attrs.get('dates')}), so the models learn from, "
        "and map, the ocean's usual year." * bool(table.attrs.get("dates")),
    )


def _model(study: Study, summary: Summary) -> list[Row]:
    comparison, model = study.comparison, study.model
    made = tables.model_table(comparison).rows[list(comparison.models).index(comparison.selected)]
    screened = model.training.get("screened_out", {})
    left_out = "; ".join(f"{name}, as {reason}" for name, reason in screened.items())
    factors = [f"{name} {vif}" for name, *_, vif in tables.feature_table(study).rows if vif != "–"]
    shap = summary.drivers[comparison.selected].records
    sizes = importance(shap).sort_values(ascending=False)
    scale = f", in {shap.attrs['scale']}" if study.is_classification else ""
    is_tested = comparison.table["split"].nunique() > 1
    return [
        Row(
            MODEL,
            "Variable pre-selection",
            sentences(
                f"The selected model uses {names(map(feature_label, model.features))}.",
                f"Screened out: {left_out}." if screened else "None was screened out.",
            ),
        ),
        Row(
            MODEL,
            "Multicollinearity",
            f"Variance inflation factors in training: {'; '.join(factors)}." * bool(factors),
        ),
        Row(
            MODEL,
            "Model settings",
            f"{capital(made[-1])}. Settings not named are the learner's defaults.",
        ),
        Row(
            MODEL,
            "Model estimates",
            f"Importance is the mean absolute SHAP value ({shap.attrs['method']}{scale}) of "
            f"{len(shap):,} training records: "
            f"{'; '.join(f'{name} {format_number(size)}' for name, size in sizes.items())}.",
        ),
        Row(
            MODEL,
            "Model selection",
            sentences(
                f"The model with the best {METRIC_LABELS[comparison.criterion]} in validation was "
                "selected.",
                "The models that were tested, and the one that drew the maps, were fitted on all "
                "the training records and on no test record."
                if is_tested
                else "The models that were saved, and the one that drew the maps, were fitted on "
                "all the records.",
            ),
        ),
        Row(
            MODEL,
            "Non-independence",
            sentences(
                f"Validation is in {comparison.schemes['validation']}.",
                "The table of Moran's I shows how far neighbouring cells err together.",
                "The interval on the difference from the baseline resamples whole cells. It does "
                "not allow for the test years being unusual, or for neighbouring cells erring "
                "together.",
            ),
        ),
        Row(MODEL, "Threshold selection", _thresholds(study)),
    ]


def _thresholds(study: Study) -> str:
    is_called = study.is_classification and not study.model.is_presence_only
    text = "A record is called by its likeliest class." * is_called
    if not (grading := study.model.grading):
        return text
    quantiles = " and ".join(map(format_number, grading.quantiles))
    return (
        f"The grades are cut at the {quantiles} quantile of the training records"
        f"{f' of each {grading.by}' * bool(grading.by)}; in validation, of each fold's own. {text}"
    )


def _assessment(study: Study) -> list[Row]:
    comparison, model = study.comparison, study.model
    splits, metrics = (set(comparison.metrics[column]) for column in ("split", "metric"))
    is_rate = model.target == "cpue" and not model.grading
    return [
        *(
            Row(ASSESSMENT, f"Performance on {name} data", _performance(comparison, split))
            for split, name in _ON.items()
            if split in splits
        ),
        Row(
            ASSESSMENT,
            "Baseline and scores",
            sentences(
                "The climatology is each cell's mean for the season in the training records"
                + " (total catch over total effort, where effort is known)" * is_rate
                + "; for a cell and season without records, the mean of the four nearest cells "
                "that have some.",
                f"Each score is its mean over each {comparison.group}." * bool(comparison.group),
                "In validation, AUC is the mean over the folds." * study.is_classification,
                "A heat map holds the means of the held-out predictions and of their records, in "
                "the cells that have four or more." * ("map_rmse" in metrics),
            ),
        ),
        Row(
            ASSESSMENT,
            "Response shapes",
            "Partial dependence and SHAP values in the training records, under Drivers.",
        ),
        odmap.expert_judgement(),
    ]


def _performance(comparison: Comparison, split: str) -> str:
    others = ("auc", "boyce", "tss", "brier") if comparison.model.classes else ("rmse", "mae")

    def scores(name: str) -> str:
        own = {m: comparison.score(name, split, m) for m in (headline_metric(comparison), *others)}
        return names(
            f"{METRIC_LABELS[metric]} {format_score(score, metric)}"
            for metric, score in own.items()
            if np.isfinite(score)
        )

    subject = "The model selected without each fold" if split == "validation" else "Selected model"
    found = {subject: scores(SELECTED), "Climatology": scores(BASELINE)}
    return sentences(*(f"{name}: {text}." for name, text in found.items() if text))


def _prediction(study: Study, summary: Summary) -> list[Row]:
    model, maps = study.model, study.maps
    timing = timing_of(maps["prediction"])
    steps = {"time": f" and {study.period.step}", None: ""}.get(
        timing, f" and {timing} of the usual year"
    )
    outside = (f"{n} {percent(novel_share(study, summary, n))}" for n in maps["scenario"].values)
    levels = names(
        f"{n} = {level_label(study.comparison, n, own)}" for n, own in model.levels.items()
    )
    return [
        Row(
            PREDICTION,
            "Prediction output",
            sentences(
                f"{labelled(capital(study.outcome), study.unit)}, for each cell{steps}.",
                f"It is mapped at {levels}." * bool(levels),
                f"No prediction is below {model.floor:g}." if model.floor is not None else "",
                "The maps are clipped to the zones." * (study.zones is not None),
                "Means over maps are weighted by area. A cell needs predictions in half the steps "
                "to have a mean.",
            ),
        ),
        Row(
            PREDICTION,
            "Scenario uncertainty",
            for_author("why these scenarios, and how likely they are") * bool(study.scenarios),
        ),
        Row(
            PREDICTION,
            "Novel environments",
            "A prediction is novel if a feature is outside its range in training, or if the "
            "ocean's features lie farther from their mean than any training record's (ExDet). It "
            f"is not masked, but hatched; a mean is hatched from {HATCHED_FROM:.0%} of its steps. "
            f"The share of the area and steps that is novel: {'; '.join(outside)}.",
        ),
    ]

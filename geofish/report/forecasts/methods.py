"""A forecast's methods, as the rows of the ODMAP outline that apply to it."""

import numpy as np

from geofish.forecast.options import BASELINES, ETS, SELECTED
from geofish.report import odmap
from geofish.report.figures.layout import capital, labelled
from geofish.report.forecasts.findings import describe_refits
from geofish.report.forecasts.study import ForecastStudy, forecast_label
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
from geofish.report.study import format_number


def method_rows(study: ForecastStudy) -> list[Row]:
    return [
        *_overview(study),
        *_data(study),
        *_model(study),
        *_assessment(study),
        *_prediction(study),
    ]


def _overview(study: ForecastStudy) -> list[Row]:
    panels, design = study.panels, study.result.design
    places = (
        f"{len(own.zones):,} zone(s){f' of {own.name}' * bool(own.name)}, within "
        f"{own.grid_of_zones.box}."
        for own in study.regions
    )
    return [
        odmap.authorship(),
        Row(
            OVERVIEW,
            "Model objective",
            f"Forecasts of {panels.target}, up to {design.options.horizon} {panels.step}(s) ahead.",
        ),
        odmap.taxon(study.records),
        Row(OVERVIEW, "Location", sentences(*places) or for_author("where the landings are from")),
        Row(
            OVERVIEW,
            "Scale of analysis",
            f"{len(panels.names):,} panel(s), {panels.describe(0, len(panels.times) - 1)}, by "
            f"{panels.step}.",
        ),
        odmap.predictor_types(study.variables),
        Row(
            OVERVIEW,
            "Hypotheses and assumptions",
            for_author("what is thought to drive the landings, and to stay as it was"),
        ),
        Row(
            OVERVIEW,
            "Algorithms",
            sentences(
                f"Baselines: {names(map(forecast_label, BASELINES))}.",
                f"Learners: {names(map(forecast_label, study.learners))}." * bool(study.learners),
            ),
        ),
        *odmap.software(
            design.seed, "forecast.csv holds the forecasts, and predictions.csv every held-out one"
        ),
    ]


def _data(study: ForecastStudy) -> list[Row]:
    known = sum(np.count_nonzero(~np.isnan(each.values)) for each in study.panels.series)
    return [
        *odmap.record_rows(study, study.records),
        Row(DATA, "Sample size", f"{known:,} values in {len(study.panels.names):,} panel(s)."),
        Row(
            DATA,
            "Data partitioning",
            f"Training is {study.dates('train')}, validation {study.dates('validation')}, and the "
            f"test {study.dates('test')}. Variables are screened and scaled in training; settings "
            "and models are chosen in validation. A forecast in the test uses only what was known "
            "at its origin, also to fill gaps.",
        ),
        *odmap.variable_rows(study, study.variables),
    ]


def _model(study: ForecastStudy) -> list[Row]:
    design, step = study.result.design, study.panels.step
    trials = (
        f"{forecast_label(name)} {search.trials:,}"
        for name, search in design.searches.items()
        if search.space
    )
    searched = "; ".join(trials)
    return [
        Row(MODEL, "Variable pre-selection", _screening(study)),
        Row(
            MODEL,
            "Model settings",
            sentences(
                "All models work on logarithms.",
                f"A learner gets the last {design.window} {step}s of production and of each kept "
                "variable, the season and the time. Further ahead it is fed its own forecasts, and "
                "each variable keeps its last departure from the usual season. Where a panel is "
                "too short for a learner, ETS stands in." * bool(study.learners),
                f"The most trials of settings in a panel: {searched}." * bool(searched),
                describe_refits(study),
            ),
        ),
        Row(
            MODEL,
            "Model selection and averaging",
            "The blend is of ETS, the pooled regression and the average of the panel's best three "
            "models, in equal parts. It is selected unless one model, or that average, is clearly "
            f"better in validation. Panels that selected each: {_selections(study)}.",
        ),
    ]


def _selections(study: ForecastStudy) -> str:
    counts = study.result.panels["selected"].value_counts()
    return "; ".join(f"{forecast_label(name)} {count:,}" for name, count in counts.items())


def _screening(study: ForecastStudy) -> str:
    table, screen = study.result.screening, study.result.design.options.screen
    if table.empty:
        return ""
    kept = table["left_out"].eq("").groupby(table["variable"], sort=False).sum()
    counts = f"Panels that kept each: {'; '.join(f'{name} {n:,}' for name, n in kept.items())}."
    if not screen:
        return f"Screening was off. {counts}"
    return sentences(
        "A variable needs a rank correlation with the next step's production, or its departures "
        f"one with ETS's errors, beyond {screen.relevance:g} at p < {screen.significance:g}.",
        f"No two may correlate beyond {screen.correlation}." * (screen.correlation is not None),
        f"No variance inflation factor may pass {screen.vif:g}." if screen.vif else "",
        f"Kept regardless: {names(screen.keep)}." * bool(screen.keep),
        counts,
    )


def _assessment(study: ForecastStudy) -> list[Row]:
    def errors(split: str) -> str:
        own, other = (format_number(study.result.score(m, split, "mape")) for m in (SELECTED, ETS))
        return (
            f"The panels' mean MAPE, one {study.panels.step} ahead, is {own}% for the selected "
            f"models and {other}% for ETS."
        )

    return [
        *(Row(ASSESSMENT, f"Performance on {s} data", errors(s)) for s in ("validation", "test")),
        Row(
            ASSESSMENT,
            "Scores",
            "MAPE leaves out zeros. Direction is the share of forecasts that move from the last "
            "known value as the truth did. The composite score is 0.4 R² + 0.3 (1 − RMSE / range) "
            "+ 0.3 (1 − MAPE), with each part kept between 0 and 1.",
        ),
        odmap.expert_judgement(),
    ]


def _prediction(study: ForecastStudy) -> list[Row]:
    times = study.result.forecast["time"]
    return [
        Row(
            PREDICTION,
            "Prediction output",
            f"{labelled(capital(study.panels.target), study.unit)} in each panel"
            f"{' and total' * bool(study.panels.totals)}, {study.when(times.min())} to "
            f"{study.when(times.max())}.",
        ),
        Row(
            PREDICTION,
            "Uncertainty",
            f"The {study.result.model.coverage:.0%} intervals are conformal. Each error is counted "
            "in its own series' recent scatter, and the width is a quantile of all the series' "
            "recent errors at that horizon, which adapts to the misses.",
        ),
    ]

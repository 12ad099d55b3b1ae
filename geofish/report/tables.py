"""The report's tables of scores and models."""

import calendar
from typing import Any, NamedTuple

import pandas as pd

from geofish.core.errors import listing
from geofish.core.steps import CYCLES
from geofish.maps.applying import table_matrix
from geofish.maps.habitat import describe_water_types, has_water_types
from geofish.model.amounts import describe_family
from geofish.model.comparison import Comparison, class_labels
from geofish.model.design import BASELINE, BASELINES, MEAN, SELECTED
from geofish.model.fitted import Model
from geofish.model.independent import INDEPENDENT
from geofish.report.figures.layout import feature_label, labelled
from geofish.report.spatial import residual_autocorrelation
from geofish.report.study import (
    METRIC_LABELS,
    Study,
    dates_in,
    format_number,
    format_score,
    level_label,
    model_label,
    rows_in,
)
from geofish.report.verdicts import headline_metric, measured_agreement, verdict
from geofish.validation.screening import correlations, inflation

_OF_PRESENCE = {"0": "absence", "1": "presence"}


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    number_columns: slice = slice(1, None)

    def holds_numbers(self, column: int) -> bool:
        return column in range(len(self.header))[self.number_columns]


def skill_tables(comparison: Comparison) -> list[Table]:
    tables = [_scores(comparison), _by_split(comparison)]
    tables += [_by_class(comparison)] if _has_calls(comparison) else []
    tables += [_by_group(comparison)] if comparison.group else []
    return [*tables, _by_fold(comparison)]


def _has_calls(comparison: Comparison) -> bool:
    """Whether a record can be called rightly or wrongly, as a background point cannot."""
    return bool(comparison.model.classes) and not comparison.model.is_presence_only


def independent_table(study: Study) -> Table:
    comparison = study.comparison
    metrics = ["auc", "brier", "accuracy"] if study.is_classification else ["r2", "rmse", "mae"]
    if study.model.is_presence_only:
        metrics = ["boyce", "auc", "brier"]
    rows = [
        [title, *(format_score(comparison.score(name, INDEPENDENT, m, group), m) for m in metrics)]
        for title, name, group in _models_in_groups(comparison)
    ]
    caption = f"The independent records, {dates_in(comparison, INDEPENDENT)}"
    caption += (
        "; climatological, as the ocean's features are the same every year" * study.has_one_ocean
    )
    return Table(caption, ["Model", *map(METRIC_LABELS.__getitem__, metrics)], rows)


def moran_table(study: Study) -> Table:
    found = {name: residual_autocorrelation(study, name) for name in study.comparison.models}
    rows = [
        [
            model_label(name),
            *(
                f"{format_score(each.i, 'i')} ({format_score(each.p, 'p')})"
                for each in own.values()
            ),
        ]
        for name, own in found.items()
    ]
    caption = (
        "Moran's I of the residuals in validation, and in brackets its p-value from 999 "
        "permutations. A small p means that neighbouring cells err together"
    )
    return Table(
        caption,
        ["Model", *(season or "I (p)" for season in found[study.comparison.selected])],
        rows,
    )


def feature_table(study: Study) -> Table:
    model = study.model
    kept = [number for number, feature in enumerate(model.features) if not feature.levels]
    names = [model.feature_names[number] for number in kept]
    values = pd.DataFrame(
        table_matrix(model, rows_in(study.comparison, "train"))[:, kept], columns=names
    )
    plain = [name for name in names if name not in (*CYCLES, *model.training["place"])]
    factors = inflation(correlations(values[plain], "pearson")).reindex(names)
    rows = [
        [
            feature_label(model.features[number]),
            *map(format_number, (*model.envelope[number], factor)),
        ]
        for number, factor in zip(kept, factors, strict=True)
    ]
    return Table(
        "The selected model's features in training",
        ["Feature", "Lowest", "Highest", "Variance inflation factor"],
        rows,
    )


def model_table(comparison: Comparison) -> Table:
    rows = [
        [model_label(name), listing(model.feature_names), _making(comparison, model)]
        for name, model in comparison.models.items()
    ]
    return Table(
        "The models, as fitted on all the training records",
        ["Model", "Features", "How it was made"],
        rows,
        number_columns=slice(0),
    )


def agreement_table(study: Study) -> Table:
    rows = [
        [
            labelled(name, study.unit_of(name)),
            f"{int(records):,}",
            format_score(r, "r"),
            *map(format_number, errors),
        ]
        for name, (records, r, *errors) in measured_agreement(study).iterrows()
    ]
    return Table(
        "The cube against the measurements",
        ["Variable", "Records", "Correlation", "Bias", "RMSE"],
        rows,
    )


def water_type_table(study: Study) -> Table | None:
    model = next(filter(has_water_types, study.comparison.models.values()), None)
    if model is None:
        return None
    table = describe_water_types(model, rows_in(study.comparison, "train")).drop(columns="observed")
    names = {
        "records": "Records",
        "predicted": "Rate of occurrence"
        if _has_calls(study.comparison)
        else f"Mean {study.outcome}",
        "abundance": f"Mean {study.comparison.table.attrs.get('abundance')}",
    }
    rows = [
        [str(n), f"{int(count):,}", *map(format_number, rest)]
        for n, (count, *rest) in table.iterrows()
    ]
    caption = (
        "Each water type's training records and their means. A type without any takes the rate "
        "of the nearest that has some"
    )
    return Table(caption, ["Type", *(names.get(name, name) for name in table)], rows)


def _labels(comparison: Comparison) -> dict[str, str]:
    labels = {name: model_label(name) for name in (*comparison.models, SELECTED, *BASELINES)}
    return labels | {SELECTED: f"selected ({model_label(comparison.selected)})"}


def _where(comparison: Comparison) -> str:
    split = comparison.judged_on
    folds = "" if split == "test" else f", in {comparison.schemes[split]}"
    return f"{split.capitalize()}, {dates_in(comparison, split)}{folds}"


def _scores(comparison: Comparison) -> Table:
    metrics, split = (
        [m for m in METRIC_LABELS if m in set(comparison.metrics["metric"])],
        comparison.judged_on,
    )
    rows = [
        [
            label,
            *(format_score(comparison.score(name, split, metric), metric) for metric in metrics),
            "" if name in BASELINES else verdict(comparison, name),
        ]
        for name, label in _labels(comparison).items()
    ]
    mean = f"; each score is its mean over each {comparison.group}" * bool(comparison.group)
    return Table(
        _where(comparison) + mean,
        ["Model", *map(METRIC_LABELS.__getitem__, metrics), "Than the baselines"],
        rows,
    )


def _by_split(comparison: Comparison) -> Table:
    metric, present = headline_metric(comparison), set(comparison.metrics["split"])
    splits = {
        "train": "Training records",
        **comparison.schemes,
        "test": "Test",
        INDEPENDENT: "Independent",
    }
    splits |= {
        f"{split}_cube": f"{split.capitalize()}, on the cube's values"
        for split in ("validation", "test")
    }
    splits = {split: label for split, label in splits.items() if split in present}
    rows = [
        [label, *(format_score(comparison.score(name, split, metric), metric) for split in splits)]
        for name, label in _labels(comparison).items()
    ]
    caption = (
        f"{METRIC_LABELS[metric]} in each split. In validation, “selected” is chosen anew for each "
        "fold without that fold, so it can score below the best model"
    )
    return Table(caption, ["Model", *splits.values()], rows)


def _groups(comparison: Comparison) -> dict[str, str]:
    """Each group's name for the reader."""
    groups = [group for group in comparison.metrics["group"].unique() if group != "all"]
    if comparison.group == "month":
        return {group: calendar.month_name[int(group)] for group in groups}
    prefix = "Q" * (comparison.group == "quarter")
    return {group: prefix + level_label(comparison, comparison.group, group) for group in groups}


def _models_in_groups(comparison: Comparison) -> list[tuple[str, str, str]]:
    """A title, a model and a group; the mean over the groups comes last."""
    titles = {group: f"{name}: " for group, name in _groups(comparison).items()}
    titles["all"] = "Mean: " * bool(titles)
    labels = {name: label for name, label in _labels(comparison).items() if name != MEAN}
    return [
        (title + label, name, group)
        for group, title in titles.items()
        for name, label in labels.items()
    ]


def _by_fold(comparison: Comparison) -> Table:
    metrics = headline_metric(comparison), "brier" if comparison.model.classes else "rmse"
    splits = {"train": "training", "validation": "validation", "test": "test"}
    columns = [(m, s) for m in metrics for s in splits if s != "test" or comparison.judged_on == s]

    def text(name: str, group: str, metric: str, split: str) -> str:
        if split == "test":
            return format_score(comparison.score(name, split, metric, group), metric)
        scores = pd.Series(comparison.fold_scores(name, split, metric, group))
        return f"{format_score(scores.mean(), metric)} ± {format_score(scores.std(), metric)}"

    rows = [
        [title, *(text(name, group, *column) for column in columns)]
        for title, name, group in _models_in_groups(comparison)
    ]
    caption = (
        f"Mean ± standard deviation over {comparison.schemes['validation']}. Each fold is scored "
        "on its own here, and all of them at once elsewhere"
    )
    return Table(
        caption, ["Model", *(f"{METRIC_LABELS[m]}, {splits[s]}" for m, s in columns)], rows
    )


def _class_scores(comparison: Comparison, name: str, group: str = "all") -> dict[str, str]:
    split, labels = comparison.judged_on, class_labels(comparison.model)
    names = _OF_PRESENCE if comparison.model.target == "presence" else {}
    return {
        "Accuracy": format_score(comparison.score(name, split, "accuracy", group), "accuracy")
    } | {
        f"{metric.capitalize()} of {names.get(label, label)}": format_score(
            comparison.score(name, split, metric, group, label), metric
        )
        for metric in ("recall", "precision")
        for label in labels
    }


def _by_class(comparison: Comparison) -> Table:
    scores = {label: _class_scores(comparison, name) for name, label in _labels(comparison).items()}
    rows = [[label, *own.values()] for label, own in scores.items()]
    return Table(f"By class. {_where(comparison)}", ["Model", *next(iter(scores.values()))], rows)


def _by_group(comparison: Comparison) -> Table:
    split, metric, rows = comparison.judged_on, headline_metric(comparison), []
    for group, name in _groups(comparison).items():
        scores = {
            METRIC_LABELS[metric]: format_score(
                comparison.score(SELECTED, split, metric, group), metric
            )
        }
        scores |= _class_scores(comparison, SELECTED, group) if _has_calls(comparison) else {}
        baseline = format_score(comparison.score(BASELINE, split, metric, group), metric)
        rows.append([name, *scores.values(), baseline])
    header = [
        str(comparison.group).capitalize(),
        *scores,
        f"{METRIC_LABELS[metric]} of the climatology",
    ]
    return Table(
        f"The selected model in each {comparison.group}. {_where(comparison)}", header, rows
    )


def _making(comparison: Comparison, model: Model) -> str:
    training, parts = model.training, [model_label(model.name)]
    if training["settings"]:
        parts[0] += f" with {_settings(training['settings'])}"
    parts += describe_family(training)
    if "types_from" in training:
        parts.append(f"with types found in {training['types_from']}")
    if training["by"]:
        pooled = [level_label(comparison, training["by"], own) for own in training["pooled_groups"]]
        parts.append(
            f"one for each {training['by']}"
            + f", but one of all records for {listing(pooled)}" * bool(pooled)
        )
    if tuning := training.get("tuning"):
        scores = [score for score in tuning["scores"] if score is not None]
        parts.append(
            f"the best of {len(tuning['scores'])} trials in {tuning['folds']}, whose "
            f"{METRIC_LABELS[tuning['metric']]} "
            f"ran from {format_number(min(scores))} to {format_number(max(scores))}"
        )
    parts += [
        f"without {name}, as {reason}" for name, reason in training.get("screened_out", {}).items()
    ]
    return "; ".join(parts)


def _settings(settings: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return f"({_settings(value)})" if value else ""
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name} {text(value)}".rstrip() for name, value in settings.items())

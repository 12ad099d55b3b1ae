"""Predictions of rows that a model did not see, and their scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, require_choice
from geofish.model.amounts import exposure_of
from geofish.model.fitted import Model
from geofish.model.rows import Rows
from geofish.validation import metrics
from geofish.validation.intervals import Gain, paired_difference
from geofish.validation.splits import squares

METRIC_COLUMNS = ["model", "group", "split", "fold", "horizon", "class", "metric", "value"]
# A group with fewer rows in a split has scores too wild to count in the mean.
FEWEST_SCORED = 10


class Held(NamedTuple):
    """Rows by their numbers, each with its fold, or 0, and its observed and predicted value."""

    rows: np.ndarray
    fold: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray

    def take(self, chosen: np.ndarray) -> Held:
        return Held(*(values[chosen] for values in self))

    def by(self, labels: np.ndarray) -> Iterator[tuple[Any, Held]]:
        return ((label, self.take(labels == label)) for label in np.unique(labels))


def predicted_by(model: Model, rows: Rows, numbers: np.ndarray, fold: Any = 0) -> Held:
    own = rows.take(numbers)
    predicted = model.evaluate(own.columns(model.feature_names))
    if predicted.ndim == 2 and predicted.shape[1] == 2:
        predicted = predicted[:, 1]
    if model.stated_effort:
        predicted = predicted * exposure_of(own, model.training["map_effort"])
    return Held(numbers, np.broadcast_to(fold, len(own)), own.observed(model.grading), predicted)


def joined(parts: Iterable[Held]) -> Held:
    return Held(*map(np.concatenate, zip(*parts, strict=True)))


def criterion(metric: str | None, is_classification: bool) -> tuple[str, int]:
    """What to choose by, by default squared error; and 1 if lower is better, else -1."""
    known = metrics.CLASSIFICATION_CRITERIA if is_classification else metrics.REGRESSION_CRITERIA
    metric = metric or next(iter(known))
    require_choice("metric", metric, known)
    return metric, known[metric]


def require_criterion(metric: str | None, rows: Rows) -> None:
    metric, _ = criterion(metric, rows.is_classification)
    if rows.attrs["presence_only"] and metric in metrics.OF_ABSENCES:
        raise InputError(
            f"Cannot choose by {metric}, which would count background points as absences. Choose "
            "by boyce, auc or brier."
        )
    if metric == "boyce" and not rows.attrs["presence_only"]:
        raise InputError(
            "The Boyce index holds presences against background points, which these records lack. "
            "Add them with with_background, or choose by another `metric`."
        )


class Judge:
    """Scores of any of these rows. With groups, a score is the mean of the groups' own."""

    def __init__(self, rows: Rows, map_degrees: float | None) -> None:
        self.is_classification, self.groups = rows.is_classification, rows.groups
        self.is_presence_only = rows.attrs["presence_only"]
        self.cell = squares(rows.positions, map_degrees) if map_degrees else rows.cell

    def loss(self, held: Held, metric: str | None) -> float:
        metric, sign = criterion(metric, self.is_classification)
        value = self.scores(held)[metric, None]
        return np.inf if np.isnan(value) else sign * value

    def best(self, losses: Sequence[float], metric: str | None) -> int:
        if min(losses) == np.inf:
            raise InputError(
                f"Cannot choose by {metric}, which these folds do not define: it needs both "
                f"classes, or cells with {metrics.FEWEST_IN_A_CELL} records. Choose by another "
                "`metric`."
            )
        return int(np.argmin(losses))

    def scores(self, held: Held) -> dict[tuple[str, int | None], float]:
        """By metric and class."""
        group = self._group_codes(held)
        parts = [self._plain(part) for code, part in held.by(group) if code >= 0]
        scores = {key: _mean([part[key] for part in parts]) for key in parts[0]}
        heat = metrics.heat_map_scores(held.observed, held.predicted, self.cell[held.rows])
        return scores | {(name, None): value for name, value in heat.items()}

    def table(
        self,
        splits: dict[tuple[str, str], Held],
        classes: Sequence,
        folds_only: dict[tuple[str, str], Held],
    ) -> pd.DataFrame:
        """For each model and split: the whole, each group, each fold, and each fold's groups."""
        found = []
        for (model, split), held in splits.items():
            folds = folds_only.get((model, split), held)
            parts: list = []
            for k, own in [(None, held), *((k, own) for k, own in folds.by(folds.fold) if k)]:
                parts += [("all", k, self.scores(own))]
                parts += [(g, k, self._plain(part)) for g, part in self._by_group(own)]
            found += [
                (
                    model,
                    group,
                    split,
                    fold,
                    None,
                    None if n is None else str(classes[n]),
                    name,
                    value,
                )
                for group, fold, scores in parts
                for (name, n), value in scores.items()
            ]
        return pd.DataFrame(found, columns=METRIC_COLUMNS).astype({"fold": "Int64"})

    def differences(
        self, own: Held, baseline: Held, clusters: np.ndarray, seed: int
    ) -> dict[str, Gain]:
        """A classifier's accuracy and AUC less the baseline's, on the same rows."""
        group = self._group_codes(own)
        lead = np.subtract(
            *(metrics.likeliest(h.predicted) == h.observed for h in (own, baseline)), dtype=float
        )

        def accuracy(weights: np.ndarray) -> float:
            return _mean(
                (np.bincount(group + 1, weights * lead) / np.bincount(group + 1, weights))[1:]
            )

        first, second = self._auc(own), self._auc(baseline)
        found = {"auc": paired_difference(lambda w: first(w) - second(w), clusters, seed)}
        if self.is_presence_only:
            return found
        return {"accuracy": paired_difference(accuracy, clusters, seed)} | found

    def _plain(self, held: Held) -> dict[tuple[str, int | None], float]:
        pair = held.observed, held.predicted
        if not self.is_classification:
            return {(name, None): v for name, v in metrics.regression_scores(*pair).items()}
        scores = metrics.classification_scores(*pair)
        if np.ptp(held.fold):
            scores["auc"] = self._auc(held)(np.ones(len(held.rows)))
        if self.is_presence_only:
            # As for AUC, two fits' values do not rank alike.
            folds = (metrics.boyce_index(f.observed, f.predicted) for _, f in held.by(held.fold))
            scores = {"boyce": _mean(folds)} | scores
            return {(n, None): v for n, v in scores.items() if n not in metrics.OF_ABSENCES}
        by_class = metrics.class_scores(*pair).items()
        return {(name, None): value for name, value in scores.items()} | {
            (name, number): float(v) for name, values in by_class for number, v in enumerate(values)
        }

    def _auc(self, held: Held) -> Callable[[np.ndarray], float]:
        """A mean over groups of means over folds, as two fits' probabilities do not rank alike."""
        group = self._group_codes(held)
        parts = [
            [
                np.flatnonzero((group == g) & (held.fold == k))
                for k in np.unique(held.fold[group == g])
            ]
            for g in np.unique(group[group >= 0])
        ]
        areas = [
            [
                (rows, metrics.auc_by_weights(held.observed[rows], held.predicted[rows]))
                for rows in own
            ]
            for own in parts
        ]
        return lambda weights: _mean([_mean([auc(weights[r]) for r, auc in own]) for own in areas])

    def _group_codes(self, held: Held) -> np.ndarray:
        """-1 in a group that is too small; if all are, the rows count as one group."""
        codes = np.zeros(len(held.rows), int)
        if self.groups is None:
            return codes
        own = self.groups.codes[held.rows].astype(int)
        is_large = np.bincount(own)[own] >= FEWEST_SCORED
        return np.where(is_large, own, -1) if is_large.any() else codes

    def _by_group(self, held: Held) -> list[tuple[str, Held]]:
        if self.groups is None:
            return []
        parts = held.by(self.groups.codes[held.rows])
        return [(self.groups.categories[code], part) for code, part in parts]


def _mean(values: Iterable[float]) -> float:
    """Of those that are defined."""
    known = [value for value in values if value == value]
    return float(sum(known) / len(known)) if known else np.nan

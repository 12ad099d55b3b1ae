"""A stack: a regression on its members' out-of-fold predictions."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field
from scipy.optimize import nnls

from geofish.learners.base import Classifier, Count, Estimator, Regressor, Sample
from geofish.learners.penalised import ridge, solve, with_intercept
from geofish.learners.registry import learner_named
from geofish.predictors import Predictor
from geofish.predictors.combined import Stacked, vote_of

USUAL_MEMBERS = ("random_forest", "xgboost", "svm", "knn", "gaussian_process")


def _with_settings(members: Any) -> Any:
    if isinstance(members, dict):
        return {name: settings or {} for name, settings in members.items()}
    return {name: {} for name in members} if isinstance(members, list | tuple) else members


def _checked(members: dict[str, Any]) -> dict[str, Any]:
    if "stack" in members or not members:
        raise ValueError("expected one or more learners, other than a stack")
    return {name: learner_named(name).checked(settings) for name, settings in members.items()}


Members = Annotated[
    dict[str, dict[str, Any]], BeforeValidator(_with_settings), AfterValidator(_checked)
]


@dataclass(eq=False, repr=False, kw_only=True)
class Stack(Estimator):
    """Classes by logistic regression on the members' log-odds, and numbers by least squares.

    No weight is negative: one that is only fits how the folds' levels happen to differ.
    Each member is then fitted on all the rows, and scales them its own way unless `scaling` is set.
    """

    members: Members | None = None
    folds: Annotated[Count, Field(ge=2, le=20)] = 5
    weights: Literal["fitted", "equal"] = "fitted"

    own_scaling: ClassVar[str] = "none"
    reads_cycles: ClassVar[bool] = True
    reads_levels: ClassVar[bool] = True
    reads_families: ClassVar[bool] = True

    def _reads_place(self) -> bool:
        return learner_named("stack").wants("place", {"members": self.members})

    def _fit(self, sample: Sample) -> Predictor:
        members = [
            learner_named(name).estimator(
                sample.is_classification,
                settings,
                scaling=self.scaling and "none",
                periods=self.periods,
                categorical=self.categorical,
                is_planar=self.is_planar,
                random_state=self.random_state,
                n_jobs=self.n_jobs,
            )
            for name, settings in _with_settings(self.members or USUAL_MEMBERS).items()
        ]
        intercept, weights = 0.0, np.full(len(members), 1 / len(members))
        if self.weights == "fitted":
            intercept, weights = self._fitted_weights(members, sample)
        fitted = tuple(member._fit_sample(sample) for member in compress(members, weights))
        link = replace(sample, family=None).link
        return Stacked(fitted, weights[weights > 0], float(intercept), link)

    def _fitted_weights(self, members: list[Estimator], sample: Sample) -> tuple[float, np.ndarray]:
        fold, votes = self._folds(sample), np.zeros((len(sample.y), len(members)))
        for is_held in (fold == number for number in np.unique(fold)):
            rest = sample.take(~is_held)
            # Rows of one value teach nothing, and their members would only repeat it.
            for column, member in enumerate(members if len(np.unique(rest.y)) > 1 else ()):
                votes[is_held, column] = vote_of(member._fit_sample(rest)(sample.X[is_held]))
        if sample.is_classification:
            return _logistic_weights(votes, sample)
        if sample.family:
            # A sum of rates without an intercept is never negative.
            roots = np.sqrt(sample.as_rates().row_weights)
            return 0.0, nnls(votes * roots[:, None], sample.y * roots)[0]
        means, roots = np.average(votes, 0, sample.weights), np.sqrt(sample.row_weights)
        weights = nnls((votes - means) * roots[:, None], (sample.y - sample.mean) * roots)[0]
        return sample.mean - means @ weights, weights

    def _folds(self, sample: Sample) -> np.ndarray:
        """Runs of whole groups if there are enough; else at random, alike in their targets."""
        if sample.groups is not None:
            groups, group = np.unique(sample.groups, return_inverse=True)
            if len(groups) >= min(self.folds, 3):
                return group * self.folds // len(groups)
        chance = np.random.default_rng(self.random_state).random(len(sample.y))
        return np.argsort(np.lexsort((chance, sample.y))) % self.folds


def _logistic_weights(votes: np.ndarray, sample: Sample) -> tuple[float, np.ndarray]:
    """The member with the most negative weight is left out, until none has one."""
    is_used, weights = np.ones(votes.shape[1], bool), np.zeros(votes.shape[1])
    while True:
        prior = [ridge(1, int(is_used.sum()), 1.0)]
        design = with_intercept(votes[:, is_used])
        beta = solve(design, sample.y, "logistic", prior, weights=sample.weights).coefficients
        weights[is_used] = beta[1:]
        if weights.min() >= 0:
            return beta[0], weights
        is_used[weights.argmin()] = False
        weights[~is_used] = 0


class StackRegressor(Stack, Regressor): ...


class StackClassifier(Stack, Classifier): ...

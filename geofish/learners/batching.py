"""Fits that wait for one another, so that a learner can train its folds and groups at once."""

from dataclasses import replace
from typing import Any

from geofish.predictors.combined import Grouped, Hurdle, Stacked
from geofish.predictors.encoding import Encoded


class Waiting:
    """Stands in for a predictor until its batch has run."""

    predictor: Any = None

    def __init__(self, estimator: Any, sample: Any) -> None:
        self.estimator, self.sample = estimator, sample


class Batch:
    def __init__(self) -> None:
        self.waiting: list[Waiting] = []

    def add(self, estimator: Any, sample: Any) -> Waiting:
        self.waiting.append(Waiting(estimator, sample))
        return self.waiting[-1]

    def run(self) -> None:
        """Those with the same settings and as many columns train together."""
        alike: dict[str, list[Waiting]] = {}
        for each in self.waiting:
            key = type(each.estimator), each.estimator.get_params(), each.sample.X.shape[1]
            alike.setdefault(repr(key), []).append(each)
        for group in alike.values():
            predictors = group[0].estimator._fit_many([each.sample for each in group])
            for each, predictor in zip(group, predictors, strict=True):
                each.predictor = predictor
        self.waiting = []


def settled(predictor: Any) -> Any:
    """With the fitted predictors in place of those that waited."""
    if isinstance(predictor, Encoded):
        return replace(predictor, inner=settled(predictor.inner))
    if isinstance(predictor, Hurdle):
        return Hurdle(settled(predictor.occurrence), settled(predictor.amount))
    if isinstance(predictor, Grouped | Stacked):
        return replace(predictor, members=tuple(map(settled, predictor.members)))
    return predictor.predictor if isinstance(predictor, Waiting) else predictor

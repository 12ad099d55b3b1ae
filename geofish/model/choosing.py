"""A model's features and settings, chosen by its own training rows alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing
from geofish.core.parallel import in_parallel
from geofish.learners.registry import learner_named
from geofish.model.fitted import Model
from geofish.model.options import MOST_TRIALS, Method, Range, Screen, Tune
from geofish.model.rows import Rows
from geofish.model.scoring import Held, Judge, criterion, joined, predicted_by, require_criterion
from geofish.model.training import Context, periods_of, train
from geofish.validation.screening import screened_out

# Trials are proposed this many at a time on any machine, so that a seed gives one answer.
_TRIALS_AT_ONCE = 4
_RANDOM_TRIALS = 8
Space = Mapping[str, list | Range]


class _Trials:
    """Cross-validation within the training rows."""

    def __init__(self, rows: Rows, tune: Tune, context: Context) -> None:
        self.rows, self.context, self.judge = rows, context, Judge(rows, context.map_degrees)
        self.metric, self.sign = criterion(tune.metric or context.metric, rows.is_classification)
        require_criterion(self.metric, rows)
        scheme = tune.scheme or context.scheme
        try:
            self.folds = rows.folds(scheme, tune.folds, context.degrees, context.seed)
        except InputError:
            if tune.scheme:
                raise
            # An outer fold can leave a single year or square to train on.
            self.folds = rows.folds(None, tune.folds, None, context.seed)

    def losses(self, methods: Sequence[Method]) -> list[float]:
        count, jobs = len(self.folds.scored), list(product(methods, self.folds.scored))
        parts = in_parallel(self._held, jobs, self.context.threads, "Cross-validating")
        return [
            self.judge.loss(joined(parts[start : start + count]), self.metric)
            for start in range(0, len(parts), count)
        ]

    def _held(self, method: Method, fold: int) -> Held:
        training = self.rows.take(self.folds.training((fold,)))
        model = train(training, method, self.context._replace(threads=1, batch=None))
        return predicted_by(model, self.rows, np.flatnonzero(self.folds.labels == fold), fold + 1)


def choose_and_train(rows: Rows, method: Method, context: Context) -> Model:
    """Screen the features, then tune the settings, then fit."""
    notes: dict[str, Any] = {}
    if method.screen:
        notes["screened_out"] = reasons = _screened_out(rows, method, method.screen, context)
        method = _without(method, reasons)
    if method.tune:
        method, notes["tuning"] = _tuned(method, method.tune, _Trials(rows, method.tune, context))
    model = train(rows, method, context)
    return replace(model, training=model.training | notes)


def search_space(method: Method, tune: Tune) -> Space:
    """By default the learner's own, less the settings that are given."""
    own = learner_named(method.model).space if isinstance(method.model, str) else {}
    space = (
        tune.space or Tune(space={k: v for k, v in own.items() if k not in method.settings}).space
    )
    if not space:
        raise InputError(
            f"There is no setting of {method.name} to tune. Give `tune` a `space`, or leave it out."
        )
    if (
        tune.method == "grid"
        and (size := prod(map(len, map(grid_values, space.values())))) > MOST_TRIALS
    ):
        raise InputError(f"The grid has {size:,} points; expected {MOST_TRIALS:,} at most.")
    return space


def grid_values(values: list | Range) -> list:
    if isinstance(values, list):
        return values
    points = (np.geomspace if values.log else np.linspace)(values.low, values.high, values.steps)
    return np.unique(points.round().astype(int) if _is_whole(values) else points).tolist()


def _is_whole(values: Range) -> bool:
    return isinstance(values.low, int) and isinstance(values.high, int)


def _without(method: Method, names: Any) -> Method:
    return method.changed(features=[name for name in method.features or () if name not in names])


def _screened_out(rows: Rows, method: Method, screen: Screen, context: Context) -> dict[str, str]:
    names = method.plain_features
    # A correlation says nothing of a cycle or of levels.
    numbers = [n for n in names if n not in periods_of(method) and not rows.feature(n).levels]
    columns = pd.DataFrame(rows.columns(numbers), columns=numbers)
    count = len(rows.classes or ())
    target = rows.target[:, None] == np.arange(count) if count > 2 else rows.target
    if method.effort == "offset":
        target = target / rows.effort
    reasons = screened_out(columns, target * 1.0, **screen.keys("backward"))
    if len(reasons) == len(names):
        raise InputError(
            "Screening leaves no feature: "
            f"{listing(f'for {n}, {why}' for n, why in reasons.items())}. "
            "Lower `relevance`, or name some in `keep`."
        )
    if not screen.backward:
        return reasons
    trials = _Trials(rows, method.tune or Tune(), context)
    (loss,) = trials.losses([_without(method, reasons)])
    while len(names) - len(reasons) > 1:
        free = [name for name in names if name not in (*reasons, *screen.keep)]
        losses = trials.losses([_without(method, [*reasons, name]) for name in free])
        if not free or min(losses) > loss:
            break
        loss = min(losses)
        reasons[free[trials.judge.best(losses, trials.metric)]] = (
            f"{trials.metric} is no worse without it"
        )
    return reasons


def _tuned(method: Method, tune: Tune, trials: _Trials) -> tuple[Method, dict[str, Any]]:
    space = search_space(method, tune)

    def with_settings(settings: dict[str, Any]) -> Method:
        if isinstance(method.model, str):
            settings = learner_named(method.model).checked(settings)
        return method.changed(settings=method.settings | settings)

    def losses_of(points: list[dict]) -> list[float]:
        return trials.losses([with_settings(point) for point in points])

    if tune.method == "grid":
        points = [
            dict(zip(space, each, strict=True))
            for each in product(*map(grid_values, space.values()))
        ]
        losses = losses_of(points)
    else:
        points, losses = searched(space, tune.trials, trials.context.seed, losses_of)
    scores = [trials.sign * loss if loss < np.inf else None for loss in losses]
    record = {
        "metric": trials.metric,
        "folds": trials.folds.description,
        "settings": points,
        "scores": scores,
    }
    return with_settings(points[trials.judge.best(losses, trials.metric)]), record


def searched(
    space: Space,
    count: int,
    seed: int,
    losses_of: Callable[[list[dict]], list[float]],
    at_once: int = _TRIALS_AT_ONCE,
) -> tuple[list[dict], list[float]]:
    """By Optuna's tree-structured Parzen estimator."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study, points, losses = optuna.create_study(sampler=sampler), [], []

    def suggested(trial: Any, name: str, values: list | Range) -> Any:
        if isinstance(values, list):
            return values[trial.suggest_categorical(name, range(len(values)))]
        suggest = trial.suggest_int if _is_whole(values) else trial.suggest_float
        return suggest(name, values.low, values.high, log=values.log)

    for start in range(0, count, at_once):
        trials = [study.ask() for _ in range(min(at_once, count - start))]
        points += [
            {name: suggested(trial, name, v) for name, v in space.items()} for trial in trials
        ]
        losses += losses_of(points[start:])
        for trial, loss in zip(trials, losses[start:], strict=True):
            study.tell(trial, loss)
    return points, losses

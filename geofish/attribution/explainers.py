"""Each feature's share of a prediction: exactly where a model allows it, else by sampling."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from geofish.model.fitted import Model
from geofish.predictors.additive import Additive
from geofish.predictors.combined import Grouped, Hurdle, OneAgainstRest, Stacked
from geofish.predictors.encoding import Encoded
from geofish.predictors.nearness import KernelSum
from geofish.trees.ensemble import TreeEnsemble
from geofish.trees.shapley import MOST_ON_A_PATH, TreeShares

_ROWS_AT_ONCE = 65_536
# Rough costs of predicting one row on one core, in seconds. They only decide what to warn of, and
# how many cells a report explains.
_CURVE, _KERNEL, _TREE, _OTHER = 1e-8, 2e-9, 3e-9, 3e-6


class Explainer(NamedTuple):
    """`shares` takes (row, feature) to (row, feature, output), which sum to the output less `base`.

    They are shares of the sum to which the model applies `link`.
    """

    shares: Callable[[np.ndarray], np.ndarray]
    base: np.ndarray
    link: str
    method: str
    seconds_a_row: float


def explainer_of(model: Model, samples: int, seed: int) -> Explainer:
    outputs = len(model.shown_classes) or 1
    explainer = _exact(model.predictor, len(model.features), outputs)
    if explainer is None:
        return _sampled(model, samples, seed)
    if model.floor is None or explainer.link == "log":
        return explainer
    return explainer._replace(shares=partial(floored, explainer, model.floor))


def _exact(predictor: Any, features: int, outputs: int) -> Explainer | None:
    if isinstance(predictor, TreeEnsemble):
        return _of_trees(predictor, features, outputs)
    if isinstance(predictor, Additive) and outputs == 1:
        base = np.array([predictor.intercept + predictor.means.sum()])
        shares = partial(_terms, predictor)
        return Explainer(
            shares, base, predictor.link, "exact additive terms", 2 * _CURVE * features
        )
    if isinstance(predictor, Encoded):
        inner = _exact(predictor.inner, len(predictor.encoding.source), outputs)
        return inner and inner._replace(shares=partial(_by_source, predictor, inner))
    if isinstance(predictor, Grouped):
        members = [
            _exact(member, len(predictor.columns(n)), outputs)
            for n, member in enumerate(predictor.members)
        ]
        exact = [member for member in members if member]
        is_alike = len(exact) == len(members) and len({member.link for member in exact}) == 1
        return _of_groups(predictor, exact) if is_alike else None
    return None


def _of_trees(trees: TreeEnsemble, features: int, outputs: int) -> Explainer | None:
    if outputs > len(trees.base):
        # Both of two named classes: the first's log-odds are the second's, negated.
        both = {"value": trees.value * [-1, 1], "base": trees.base * [-1, 1]}
        trees = replace(trees, **both)
    shares = TreeShares(trees, range(len(trees.base) - outputs, len(trees.base)), features)
    if shares.longest > MOST_ON_A_PATH:
        return None
    return Explainer(shares, shares.base, trees.link, "exact tree SHAP", shares.seconds_a_row)


def _terms(model: Additive, matrix: np.ndarray) -> np.ndarray:
    return (model.curves(matrix) - model.means)[:, :, None]


def _by_source(model: Encoded, inner: Explainer, matrix: np.ndarray) -> np.ndarray:
    """A feature gets the shares of all the columns made from it."""
    firsts = np.searchsorted(model.encoding.source, np.arange(matrix.shape[1]))
    parts = model.encoding.in_parts(matrix)
    return np.concatenate([np.add.reduceat(inner.shares(part), firsts, axis=1) for part in parts])


def _of_groups(model: Grouped, members: list[Explainer]) -> Explainer:
    """The feature that makes the groups gets how far its group's base is from the overall one."""
    base = model.shares @ np.array([member.base for member in members])
    shares, cost = partial(_in_groups, model, members, base), max(m.seconds_a_row for m in members)
    return members[0]._replace(shares=shares, base=base, seconds_a_row=cost)


def _in_groups(
    model: Grouped, members: list[Explainer], base: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    shares = np.zeros((*matrix.shape, len(base)))
    for number, rows in model.rows_by_member(matrix):
        columns = model.columns(number)
        shares[np.ix_(rows, columns)] = members[number].shares(matrix[np.ix_(rows, columns)])
        shares[rows, -1] += members[number].base - base
    return shares


def floored(explainer: Explainer, floor: float, matrix: np.ndarray) -> np.ndarray:
    """Where a prediction is raised to the floor, its shares shrink alike to sum to that."""
    shares = explainer.shares(matrix)
    total, room = shares.sum(axis=(1, 2)), floor - explainer.base[0]
    is_low = (total < room) & (total != 0)
    shares[is_low] *= (room / total[is_low])[:, None, None]
    return shares


def _sampled(model: Model, samples: int, seed: int) -> Explainer:
    """Each background row is turned into the explained one, a feature at a time, in a random order
    and in its reverse. Every row gets the same orders, so chunks change no value."""
    generator, count = np.random.default_rng(seed), len(model.features)
    # Evenly spread over the predictions, a few rows stand for many.
    ranked = model.background[np.argsort(outputs_of(model, model.background)[:, -1], kind="stable")]
    starts = ranked[((np.arange(samples) + 0.5) * len(ranked) / samples).astype(int)]
    orders = generator.permuted(np.tile(np.arange(count), (samples, 1)), axis=1)
    starts, turns = np.tile(starts, (2, 1)), np.vstack([orders, count - 1 - orders])
    first = outputs_of(model, starts)
    cost = len(turns) * max(count - 1, 1) * seconds_to_predict(model.predictor)
    method = f"Shapley values from {len(turns)} sampled orders"
    return Explainer(
        partial(_along_paths, model, starts, turns, first),
        first.mean(axis=0),
        "identity",
        method,
        cost,
    )


def _along_paths(
    model: Model, starts: np.ndarray, turns: np.ndarray, first: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    """`turns` has the step at which each path changes each feature."""
    (paths, count), outputs = turns.shape, first.shape[1]
    is_changed = turns[:, None, :] < np.arange(1, count)[:, None]
    parts = []
    for rows in np.array_split(
        matrix, min(-(-len(matrix) * paths * count // _ROWS_AT_ONCE), len(matrix))
    ):
        between = np.where(is_changed, rows[:, None, None, :], starts[:, None, :])
        values = np.empty((len(rows), paths, count + 1, outputs))
        values[:, :, 0], values[:, :, -1] = first, outputs_of(model, rows)[:, None]
        values[:, :, 1:-1] = outputs_of(model, between.reshape(-1, count)).reshape(
            len(rows), paths, count - 1, outputs
        )
        parts.append(
            np.take_along_axis(np.diff(values, axis=2), turns[None, :, :, None], 2).mean(axis=1)
        )
    return np.concatenate(parts)


def outputs_of(model: Model, matrix: np.ndarray) -> np.ndarray:
    return model.evaluate(matrix).reshape(len(matrix), len(model.shown_classes) or 1)


def seconds_to_predict(predictor: Any) -> float:
    if isinstance(predictor, Encoded):
        return _CURVE * len(predictor.encoding.source) + seconds_to_predict(predictor.inner)
    if isinstance(predictor, Grouped | Stacked | OneAgainstRest):
        total = sum(map(seconds_to_predict, predictor.members))
        return total / len(predictor.members) if isinstance(predictor, Grouped) else total
    if isinstance(predictor, Hurdle):
        return seconds_to_predict(predictor.occurrence) + seconds_to_predict(predictor.amount)
    if isinstance(predictor, TreeEnsemble):
        return _TREE * len(predictor.roots)
    if isinstance(predictor, KernelSum):
        return _KERNEL * len(predictor.centres)
    if hasattr(predictor, "curves"):
        return 3 * _CURVE * len(predictor.curves.low)
    return 3 * _CURVE * len(predictor.means) if hasattr(predictor, "types") else _OTHER

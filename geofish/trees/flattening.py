"""Fitted forests and boosters, read into a `TreeEnsemble`."""

import json
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from geofish.trees.ensemble import TreeEnsemble

_FORESTS = {
    f"{kind}{task}"
    for kind in ("RandomForest", "ExtraTrees")
    for task in ("Regressor", "Classifier")
}
_LINK_OF_OBJECTIVE = {
    "reg:squarederror": "identity",
    "binary:logistic": "logistic",
    "multi:softprob": "softmax",
}


class _Tree(NamedTuple):
    """One tree in its library's order; a leaf's children are -1."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    cover: np.ndarray


def flatten(estimator: Any) -> TreeEnsemble | None:
    """The estimator as arrays that predict the same, or None if it is of another kind."""
    library, name = type(estimator).__module__.partition(".")[0], type(estimator).__name__
    if library == "sklearn" and name in _FORESTS:
        return _from_forest(estimator)
    if library == "xgboost" and name in ("XGBRegressor", "XGBClassifier"):
        return _from_xgboost(estimator)
    return None


def _from_forest(forest: Any) -> TreeEnsemble:
    trees = []
    for tree in (member.tree_ for member in forest.estimators_):
        # scikit-learn compares float32 values with float64 thresholds; round those down.
        threshold = tree.threshold.astype(np.float32)
        threshold = np.where(threshold > tree.threshold, _just_below(threshold), threshold)
        value = tree.value[:, 0, :] / len(forest.estimators_)
        children = tree.children_left, tree.children_right
        trees.append(_Tree(*children, tree.feature, threshold, value, tree.weighted_n_node_samples))
    return _joined(trees, np.zeros(trees[0].value.shape[1]), "identity")


def _from_xgboost(estimator: Any) -> TreeEnsemble | None:
    learner = json.loads(estimator.get_booster().save_raw("json"))["learner"]
    link, booster = (
        _LINK_OF_OBJECTIVE.get(learner["objective"]["name"]),
        learner["gradient_booster"],
    )
    is_plain = estimator.multi_strategy != "multi_output_tree" and np.isnan(estimator.missing)
    if link is None or booster["name"] != "gbtree" or not is_plain or estimator.feature_types:
        return None
    parameters = learner["learner_model_param"]
    outputs = max(int(parameters["num_class"]), 1)
    base = np.broadcast_to(np.array(json.loads(parameters["base_score"]), np.float64), outputs)
    if link == "logistic":
        base = np.log(base / (1 - base))

    trees = []
    for tree, output in zip(booster["model"]["trees"], booster["model"]["tree_info"], strict=True):
        # A leaf keeps its value where a split keeps its threshold, and splits ask "below?".
        conditions = np.array(tree["split_conditions"], np.float32)
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        value = np.zeros((len(left), outputs))
        value[:, output] = np.where(left < 0, conditions, 0)
        feature, cover = np.array(tree["split_indices"]), np.array(tree["sum_hessian"])
        trees.append(_Tree(left, right, feature, _just_below(conditions), value, cover))
    return _joined(trees, base.copy(), link)


def _just_below(values: np.ndarray) -> np.ndarray:
    return np.nextafter(values, np.float32(-np.inf))


def _joined(trees: list[_Tree], base: np.ndarray, link: str) -> TreeEnsemble:
    parts, roots = [], [0]
    for tree in trees:
        order, left = _breadth_first(tree.left.astype(np.int64), tree.right.astype(np.int64))
        is_leaf = tree.left[order] < 0
        feature = np.where(is_leaf, 0, tree.feature[order])
        threshold = np.where(is_leaf, np.inf, tree.threshold[order])
        parts.append((feature, threshold, left + roots[-1], tree.value[order], tree.cover[order]))
        roots.append(roots[-1] + len(order))
    feature, threshold, left, value, cover = map(np.concatenate, zip(*parts, strict=True))
    return TreeEnsemble(
        np.array(roots[:-1], np.uint32),
        feature.astype(np.uint32),
        threshold.astype(np.float32),
        left.astype(np.uint32),
        value.astype(np.float64),
        cover.astype(np.float32),
        base,
        link,
    )


@njit(nogil=True, cache=True)
def _breadth_first(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the reachable nodes with siblings side by side, and each one's new left child."""
    order, new_left = np.zeros(len(left), np.int64), np.zeros(len(left), np.int64)
    position, count = 0, 1
    while position < count:
        node = order[position]
        new_left[position] = position
        if left[node] >= 0:
            new_left[position] = count
            order[count], order[count + 1] = left[node], right[node]
            count += 2
        position += 1
    return order[:count], new_left[:count]

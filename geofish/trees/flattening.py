"""Fitted forests and boosters, read into a `TreeEnsemble`."""

import json
import re
from typing import Any, NamedTuple

import numpy as np

from geofish.core.compiling import njit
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
    **dict.fromkeys(("regression", "regression_l1", "huber", "quantile"), "identity"),
    "binary sigmoid:1": "logistic",
    "multiclass": "softmax",
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "log"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
}
# LightGBM takes anything up to this size for 0, and splits beside it.
_LIGHTGBM_ZERO = np.float32(1e-35)
_LIGHTGBM_ARRAYS = (
    *("split_feature", "threshold", "decision_type", "left_child", "right_child"),
    *("leaf_value", "leaf_count", "internal_count"),
)


class _Tree(NamedTuple):
    """One tree in its library's order; a leaf's children are -1."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_goes_right: np.ndarray
    value: np.ndarray
    cover: np.ndarray


def flatten(estimator: Any) -> TreeEnsemble | None:
    """The estimator as arrays that predict the same, or None if it is of another kind."""
    library, name = type(estimator).__module__.partition(".")[0], type(estimator).__name__
    if library == "sklearn" and name in _FORESTS:
        return _from_forest(estimator)
    if library == "xgboost" and name in ("XGBRegressor", "XGBClassifier"):
        return _from_xgboost(estimator)
    if library == "lightgbm" and name in ("LGBMRegressor", "LGBMClassifier"):
        return _from_lightgbm(estimator)
    return None


def _from_forest(forest: Any) -> TreeEnsemble:
    trees = []
    for tree in (member.tree_ for member in forest.estimators_):
        value = tree.value[:, 0, :] / len(forest.estimators_)
        splits = tree.feature, _rounded_down(tree.threshold), tree.missing_go_to_left == 0
        children = tree.children_left, tree.children_right
        trees.append(_Tree(*children, *splits, value, tree.weighted_n_node_samples))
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
    elif link == "log":
        base = np.log(base)

    trees = []
    for tree, output in zip(booster["model"]["trees"], booster["model"]["tree_info"], strict=True):
        # A leaf keeps its value where a split keeps its threshold, and splits ask "below?".
        conditions = np.array(tree["split_conditions"], np.float32)
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        value = np.zeros((len(left), outputs))
        value[:, output] = np.where(left < 0, conditions, 0)
        feature, cover = np.array(tree["split_indices"]), np.array(tree["sum_hessian"])
        splits = feature, _just_below(conditions), np.array(tree["default_left"]) == 0
        trees.append(_Tree(left, right, *splits, value, cover))
    return _joined(trees, base.copy(), link)


def _from_lightgbm(estimator: Any) -> TreeEnsemble | None:
    """From the booster's text: its splits first, then its leaves, which splits name by ~number."""
    head, *blocks = (
        estimator.booster_.model_to_string().partition("end of trees")[0].split("\nTree=")
    )
    about, *members = (dict(re.findall(r"(?m)^(\w+)=?(.*)$", text)) for text in (head, *blocks))
    link = _LINK_OF_OBJECTIVE.get(re.sub(r" num_class:\d+", "", about.get("objective", "")))
    outputs, trees = int(about["num_tree_per_iteration"]), []
    for number, member in enumerate(members):
        own = {key: np.array(member.get(key, "").split(), float) for key in _LIGHTGBM_ARRAYS}
        # Bit 0 marks a category, bit 1 sends a gap left, and bits 2 and 3 say what counts as one.
        kind, leaves = own["decision_type"].astype(int), len(own["leaf_value"])
        if link is None or member.get("is_linear") == "1" or np.any((kind & 1) | (kind >> 2 == 1)):
            return None
        children = (
            np.append(np.where(side < 0, len(kind) - side - 1, side), [-1] * leaves).astype(int)
            for side in (own["left_child"], own["right_child"])
        )
        # A feature that had no gap in training takes one for 0.
        goes_right = np.where(kind >> 2 == 2, kind & 2 == 0, own["threshold"] < 0)
        threshold = _rounded_down(own["threshold"])
        threshold = np.where(threshold == -_LIGHTGBM_ZERO, _just_below(threshold), threshold)
        splits = (own["split_feature"], threshold, goes_right)
        value = np.zeros((len(kind) + leaves, outputs))
        value[len(kind) :, number % outputs] = own["leaf_value"]
        value /= len(members) // outputs if "average_output" in about else 1
        cover = np.resize(np.append(own["internal_count"], own["leaf_count"]), len(value))
        parts = (*children, *(np.pad(part, (0, leaves)) for part in splits), value, cover)
        trees.append(_Tree(*parts))
    return _joined(trees, np.zeros(outputs), link) if link and trees else None


def from_catboost(model: dict[str, Any], link: str) -> TreeEnsemble:
    """From its JSON, for one output of numeric features.

    All the nodes of a level share a split. Bit k of a leaf's number says that a row is above the
    border of split k, so the last split serves as the root.
    """
    scale, (base,) = model["scale_and_bias"]
    trees = []
    for tree in model["oblivious_trees"]:
        splits, leaves = (tree["splits"] or [])[::-1], len(tree["leaf_values"])
        on_levels = 2 ** np.arange(len(splits))
        feature, border = (
            np.pad(np.repeat([split[key] for split in splits], on_levels), (0, leaves))
            for key in ("float_feature_index", "border")
        )
        left = np.append(2 * np.arange(leaves - 1) + 1, [-1] * leaves).astype(int)
        # An empty leaf keeps a trace of weight, since SHAP divides by it.
        weights = np.add(tree["leaf_weights"], 1e-9)
        cover = np.concatenate([weights.reshape(n, -1).sum(axis=1) for n in (*on_levels, leaves)])
        value = np.pad(np.multiply(scale, tree["leaf_values"]), (leaves - 1, 0))[:, None]
        trees.append(
            _Tree(left, left + 1, feature, border, np.zeros(len(left), bool), value, cover)
        )
    return _joined(trees, np.array([float(base)]), link)


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that split float32 values as these float64 ones do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, _just_below(nearest), nearest)


def _just_below(values: np.ndarray) -> np.ndarray:
    return np.nextafter(values, np.float32(-np.inf))


def _joined(trees: list[_Tree], base: np.ndarray, link: str) -> TreeEnsemble:
    parts, roots = [], [0]
    for tree in trees:
        order, left = _breadth_first(tree.left.astype(np.int64), tree.right.astype(np.int64))
        is_leaf = tree.left[order] < 0
        feature = np.where(is_leaf, 0, tree.feature[order])
        threshold = np.where(is_leaf, np.inf, tree.threshold[order])
        others = (array[order] for array in (tree.missing_goes_right, tree.value, tree.cover))
        parts.append((feature, threshold, left + roots[-1], *others))
        roots.append(roots[-1] + len(order))
    feature, threshold, left, goes_right, value, cover = map(
        np.concatenate, zip(*parts, strict=True)
    )
    return TreeEnsemble(
        np.array(roots[:-1], np.uint32),
        feature.astype(np.uint32),
        threshold.astype(np.float32),
        left.astype(np.uint32),
        goes_right.astype(bool),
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

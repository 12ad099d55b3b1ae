"""A user's own estimator, as plain arrays if it is of a kind that geofish can read."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from geofish.predictors import Predictor
from geofish.predictors.combined import Foreign
from geofish.predictors.encoding import Column, Encoded, encoding_of
from geofish.predictors.nearness import KernelSum
from geofish.trees.flattening import flatten

_ROWS_COMPARED = 200


def fit_foreign(
    template: Any,
    X: np.ndarray,
    y: np.ndarray,
    names: list[str],
    seed: int,
    is_alone: bool,
    weights: np.ndarray | None = None,
) -> Predictor:
    """Fit a seeded clone. Unless it `is_alone` on the machine, it gets one thread."""
    estimator = clone(template)
    for key, value in estimator.get_params().items():
        if key.endswith("random_state") and value is None:
            estimator.set_params(**{key: seed})
        elif key.endswith("n_jobs") and value is not None and not is_alone:
            estimator.set_params(**{key: 1})
    # A pipeline may pick its columns by name.
    weighting = {} if weights is None or not (key := weight_argument(estimator)) else {key: weights}
    estimator.fit(pd.DataFrame(X.astype(np.float64), columns=names), y, **weighting)
    own = Foreign(estimator, np.array(names), is_classifier(estimator))
    plain = flatten(estimator) or _scaled_kernels(estimator)
    if plain is None:
        return own
    # A setting that the arrays do not follow must cost speed, not the answer.
    expected = own(X[:_ROWS_COMPARED])
    is_equal = np.allclose(plain(X[:_ROWS_COMPARED]), expected, 0, 1e-4 * np.abs(expected).max())
    return plain if is_equal else own


def weight_argument(estimator: Any) -> str | None:
    """The name under which its `fit` takes the rows' weights, if it does."""
    if steps := getattr(estimator, "steps", None):
        inner = weight_argument(steps[-1][1])
        return inner and f"{steps[-1][0]}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def kernel_sum(estimator: Any) -> KernelSum | None:
    """An RBF regression, or a classifier of two classes under one sigmoid."""
    name = type(estimator).__name__
    if name in ("SVR", "NuSVR"):
        return _decisions(estimator)
    if name != "CalibratedClassifierCV" or estimator.method != "sigmoid":
        return None
    first, *others = estimator.calibrated_classifiers_
    is_plain = type(first.estimator).__name__ in ("SVC", "NuSVC") and len(estimator.classes_) == 2
    if others or not is_plain or not (model := _decisions(first.estimator)):
        return None
    slope, shift = -first.calibrators[0].a_, -first.calibrators[0].b_
    intercept = slope * model.intercept + shift
    return replace(model, weights=slope * model.weights, intercept=intercept, link="logistic")


def _decisions(machine: Any) -> KernelSum | None:
    if machine.kernel != "rbf":
        return None
    vectors, weights = machine.support_vectors_, machine.dual_coef_[0]
    # Only the private name has the number that "scale" came to.
    return KernelSum(vectors, weights, machine._gamma, machine.intercept_[0], "identity")


def _scaled_kernels(estimator: Any) -> Predictor | None:
    steps = [step for _, step in getattr(estimator, "steps", ())]
    if len(steps) != 2:
        return kernel_sum(estimator)
    scaler, inner = steps[0], kernel_sum(steps[1])
    is_linear = type(scaler).__name__ in ("StandardScaler", "MinMaxScaler", "RobustScaler")
    if inner is None or not is_linear or getattr(scaler, "clip", False):
        return None
    ends = np.repeat([[0.0], [1.0]], scaler.n_features_in_, axis=1)
    pairs = enumerate(np.asarray(scaler.inverse_transform(ends)).T)
    return Encoded(encoding_of([Column(n, "linear", a, b - a) for n, (a, b) in pairs]), inner)

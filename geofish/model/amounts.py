"""The options `family` and `effort`: what they allow, and what a learner is then given."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geofish.core.errors import InputError
from geofish.learners.families import Family
from geofish.model.inputs import column_values
from geofish.model.options import Method
from geofish.model.rows import Rows
from geofish.records.options import HOOKS_PER_CPUE

_LABELS = {"tweedie": "Tweedie", "poisson": "Poisson", "negative_binomial": "negative binomial"}
_WITH_LIKELIHOODS = ("glm", "gam", "xgboost", "lightgbm", "catboost", "svm", "stack")


class Target(NamedTuple):
    """What a learner is to fit; see `geofish.learners.base.Sample`."""

    values: np.ndarray
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    family: Family | None = None
    is_classes: bool = False


def models_amounts(method: Method) -> bool:
    return method.family is not None or method.effort == "offset"


def require_consistent(method: Method) -> None:
    if method.effort and "effort" in (method.features or ()):
        raise InputError(f"Effort is both a feature and the {method.effort}. Use it in one way.")
    if isinstance(method.model, str):
        return
    from geofish.learners.foreign import weight_argument

    if method.family not in (None, "hurdle"):
        raise InputError(
            f"geofish cannot give {method.name} the family {method.family}. Set the estimator's "
            "own loss, use `family: hurdle`, or use a named learner, such as glm, gam or xgboost."
        )
    if method.effort == "weight" and not weight_argument(method.model):
        raise InputError(
            f"{method.name} takes no `sample_weight`, so effort cannot weigh its rows. Every named "
            "learner can; or use `effort: offset` on the catch."
        )


def require_amounts(table: pd.DataFrame, target: str, method: Method, is_classes: bool) -> None:
    """That the complete rows of `table` suit the method's family and its use of effort."""
    for key, needs, has in (("power", "family", "tweedie"), ("map_effort", "effort", "offset")):
        if getattr(method, key) is not None and getattr(method, needs) != has:
            raise InputError(f"`{key}` goes with `{needs}: {has}`. Set that, or leave it out.")
    if not models_amounts(method):
        return
    asked = f"`family: {method.family}`" if method.family else "`effort: offset`"
    if is_classes or target == "presence":
        raise InputError(
            f"{asked} is for amounts, but '{target}' is to be classified. Leave it out, or model "
            "the catch with a regressor. A classifier can take `effort: weight`."
        )
    if method.effort == "offset" and target in ("cpue", "cpue_recorded", "effort"):
        raise InputError(
            f"An offset divides by effort, which '{target}' must not hold already. Use "
            "`target: catch`, or `effort: weight`."
        )
    require_family(column_values(table, target), target, method.family)


def require_family(values: np.ndarray, target: str, family: str | None) -> None:
    if values.min() < 0:
        raise InputError(
            f"'{target}' goes down to {values.min():g}; expected amounts of 0 or more. If that is "
            "a code for a missing value, make it NaN."
        )
    if family == "gamma" and (zeros := np.sum(values == 0)):
        raise InputError(
            f"'{target}' is 0 in {zeros:,} rows, which a gamma never is. Use hurdle or tweedie."
        )
    # Some published counts are raised from samples, and are not whole.
    if family == "negative_binomial" and np.isclose(values, values.round())[values > 0].sum() < (
        np.count_nonzero(values) / 2
    ):
        raise InputError(
            f"A negative binomial is for counts, but most values of '{target}' are not whole. Use "
            "the catch in numbers with `effort: offset`, or tweedie."
        )


def map_effort(rows: Rows, method: Method) -> float | None:
    """By default the effort that CPUE is counted per, so that it never depends on the rows."""
    if method.effort != "offset":
        return None
    return method.map_effort or (HOOKS_PER_CPUE if rows.attrs["effort_unit"] == "hooks" else 1)


def exposure_of(rows: Rows, per: float | None) -> np.ndarray:
    return np.ones(len(rows)) if per is None or rows.effort is None else rows.effort / per


def target_of(rows: Rows, observed: np.ndarray, method: Method) -> Target:
    """Under an offset, a rate. Without a likelihood to say how sure each is, effort weighs it."""
    if method.family and np.count_nonzero(observed) < 2:
        raise InputError(
            f"'{rows.target_name}' is above 0 in under two of these {len(rows):,} training rows. "
            "Use fewer folds, another scheme, or more records."
        )
    family = None
    if method.family not in (None, "hurdle"):
        family = Family.named(str(method.family), method.power)
    if method.effort is None or rows.effort is None:
        return Target(observed, family=family, is_classes=rows.is_classification)
    exposure = exposure_of(rows, map_effort(rows, method))
    if method.effort == "offset" and family:
        return Target(observed / exposure, None, exposure, family)
    weights = rows.effort / rows.effort.mean()
    return Target(observed / exposure, weights, None, family, rows.is_classification)


def describe_amounts(rows: Rows, method: Method) -> dict[str, Any]:
    """For a model's `training`."""
    found: dict[str, Any] = {"family": method.family, "effort": method.effort}
    if method.family and method.family != "hurdle":
        found["has_likelihood"] = method.name in _WITH_LIKELIHOODS
    if per := map_effort(rows, method):
        found |= {"map_effort": float(per), "effort_unit": rows.attrs["effort_unit"]}
    return {key: value for key, value in found.items() if value is not None or key == "effort_unit"}


def family_label(family: str, shape: Mapping[str, Any]) -> str:
    numbers = [f" ({key} {shape[key]:.3g})" for key in ("power", "theta") if key in shape]
    return _LABELS.get(family, family) + "".join(numbers)


def describe_family(training: Mapping[str, Any]) -> list[str]:
    """In words, how a model treats its amounts and their effort."""
    parts = []
    if family := training.get("family"):
        weighted = ", whose mean it fits without a likelihood" * (
            training.get("has_likelihood") is False
        )
        parts.append(f"family {family_label(family, training)}{weighted}")
    if effort := training.get("effort"):
        parts.append(f"effort as the {effort}")
    return parts

"""A GLM's coefficients, read back from its curves into the features' own units."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from geofish.core.errors import InputError
from geofish.model.fitted import Model
from geofish.predictors.additive import Additive
from geofish.predictors.combined import Hurdle
from geofish.predictors.encoding import Column, Encoded, encoding_of


def glm_coefficients(model: Model) -> pd.DataFrame:
    """The column `coefficient`; for a hurdle, `occurrence` (log-odds) and `amount` (log).

    Levels are counted from the commonest. Under an offset, the intercept is for the stated effort.
    """
    parts: dict[str, Any] = {"coefficient": model.predictor}
    if isinstance(model.predictor, Hurdle):
        parts = {"occurrence": model.predictor.occurrence, "amount": model.predictor.amount}
    return pd.DataFrame({name: _terms(model, part) for name, part in parts.items()}).rename_axis(
        "term"
    )


def _terms(model: Model, predictor: Any) -> pd.Series:
    encoding = encoding_of([Column(number) for number in range(len(model.features))])
    if isinstance(predictor, Encoded):
        encoding, predictor = predictor.encoding, predictor.inner
    if not isinstance(predictor, Additive) or "quantile" in encoding.operation:
        raise InputError(
            "This GLM has no single set of coefficients; expected one of numbers or of two "
            "classes, fitted without `by` and without `scaling: quantile`."
        )
    curves, degree = predictor.curves, model.training["settings"].get("degree", 2)
    terms = {"intercept": predictor.intercept}
    firsts: dict[int, float] = {}
    for number, (source, operation) in enumerate(
        zip(encoding.source, encoding.operation, strict=True)
    ):
        feature, offset = model.features[source], encoding.offset[number]
        column = Polynomial([0, 1])
        if operation == "linear":
            column = (column - offset) / encoding.scale[number]
        piece = Polynomial(curves.cubics[curves.starts[number] + 1])
        curve = piece((column - curves.low[number]) / curves.width[number])
        terms["intercept"] += curve(0)
        if operation != "level":
            name = feature.name if operation == "linear" else f"{operation}({feature.name})"
            powers = np.pad(curve.coef, (0, degree))[1 : degree + 1]
            terms |= {name + f"^{n}" * (n > 1): value for n, value in enumerate(powers, 1)}
        elif source in firsts:
            level = feature.levels[int(offset)]
            terms[f"{feature.name}={level}"] = curve(1) - curve(0) - firsts[source]
        else:
            firsts[source] = curve(1) - curve(0)
            terms["intercept"] += firsts[source]
    return pd.Series(terms)

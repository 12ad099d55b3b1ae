"""How often a comparison's prediction intervals hold the rows that they were not made from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geofish.model.fitted import Model
from geofish.model.reference import MOST_REFERENCE_ROWS
from geofish.model.scoring import METRIC_COLUMNS, Held
from geofish.validation.conformal import USUAL_LEVEL, fewest_errors, fit_bands

Splits = dict[tuple[str, str], Held]


def with_errors(model: Model, validated: Held) -> Model:
    if model.classes:
        return model
    kept = np.random.default_rng(0).permutation(len(validated.rows))[:MOST_REFERENCE_ROWS]
    return replace(model, errors=np.column_stack([validated.predicted, validated.observed])[kept])


def intervals_in(splits: Splits, models: dict[str, Model]) -> dict[tuple[str, str], np.ndarray]:
    """(row, low and high). A test's are the finished model's; a fold's, from the other folds."""
    found = {}
    for (name, split), held in splits.items():
        if name not in models or models[name].classes or split == "train":
            continue
        model, ends = models[name], np.full((len(held.rows), 2), np.nan)
        for fold in np.unique(held.fold):
            own = held.fold == fold
            others = (held.predicted[~own], held.observed[~own]) if fold else model.errors.T
            if len(others[0]) >= fewest_errors(USUAL_LEVEL):
                bands = fit_bands(others[0], others[1])
                ends[own] = np.column_stack(bands.around(held.predicted[own], model.floor))
        if np.isfinite(ends).all():
            found[name, split] = ends
    return found


def coverage_table(splits: Splits, intervals: dict[tuple[str, str], np.ndarray]) -> pd.DataFrame:
    rows = []
    for (name, split), ends in intervals.items():
        observed, (low, high) = splits[name, split].observed, ends.T
        share = np.mean((low <= observed) & (observed <= high))
        rows.append((name, "all", split, None, None, None, "coverage", share))
    return pd.DataFrame(rows, columns=METRIC_COLUMNS).astype({"fold": "Int64", "value": float})

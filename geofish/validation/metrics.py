"""Scores, and how sure a difference between two of them is."""

from typing import NamedTuple

import numpy as np
import pandas as pd

RESAMPLES = 2000
# With fewer cells than this, a bootstrap interval is too narrow to be believed.
FEWEST_CLUSTERS = 10


class Gain(NamedTuple):
    """Share by which a model's RMSE is below a baseline's, with a 95% interval."""

    value: float
    low: float
    high: float


def regression_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = predicted - observed
    squared, variance = np.mean(errors**2), np.var(observed)
    return {
        "r2": float(1 - squared / variance) if variance > 0 else np.nan,
        "rmse": float(np.sqrt(squared)),
        "mae": float(np.mean(np.abs(errors))),
        "bias": float(np.mean(errors)),
    }


def classification_scores(observed: np.ndarray, probability: np.ndarray) -> dict[str, float]:
    """For 0 or 1 against the probability of 1; a probability above a half predicts 1."""
    present = observed == 1
    pairs = present.sum() * (~present).sum()
    rank_sum = (
        pd.Series(probability).rank().to_numpy()[present].sum()
        - present.sum() * (present.sum() + 1) / 2
    )
    return {
        "auc": float(rank_sum / pairs) if pairs else np.nan,
        "accuracy": float(np.mean((probability > 0.5) == present)),
        "brier": float(np.mean((probability - observed) ** 2)),
    }


def paired_gain(
    observed: np.ndarray,
    predicted: np.ndarray,
    baseline: np.ndarray,
    clusters: np.ndarray,
    seed: int,
) -> Gain:
    """Compare two predictions of the same rows, resampling whole clusters of related rows."""
    labels = np.unique(clusters, return_inverse=True)[1]
    errors = np.stack([np.bincount(labels, (p - observed) ** 2) for p in (predicted, baseline)])
    count, generator = errors.shape[1], np.random.default_rng(seed)
    draws = (generator.integers(count, size=count) for _ in range(RESAMPLES))
    sums = np.array([errors.sum(axis=1), *(errors[:, draw].sum(axis=1) for draw in draws)])
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = 1 - np.sqrt(sums[:, 0] / sums[:, 1])
    if count < FEWEST_CLUSTERS or not np.isfinite(gains).all():
        return Gain(float(gains[0]), np.nan, np.nan)
    low, high = np.quantile(gains[1:], [0.025, 0.975])
    return Gain(float(gains[0]), float(low), float(high))

"""The baselines, which know nothing of the ocean."""

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, RegressorMixin

from geofish.predictors.places import as_points

NEIGHBOURS = 4


class Climatology(RegressorMixin, BaseEstimator):
    """Each cell's mean in each season of the year.

    The columns of `X` are the cell's longitude and latitude, and the season. A cell without
    records in a season gets the mean of the four nearest that have some. A season without any
    records gets the cells' means over the whole year.
    """

    def fit(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> Climatology:
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self.whole_year_ = _cell_means(X, y, weight)
        in_season = {season: X[:, 2] == season for season in np.unique(X[:, 2])}
        self.seasons_ = {
            s: _cell_means(X[rows], y[rows], weight[rows]) for s, rows in in_season.items()
        }
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        predicted = np.empty(len(X))
        for season in np.unique(X[:, 2]):
            cells, means = self.seasons_.get(season, self.whole_year_)
            rows = X[:, 2] == season
            ranks = list(range(1, min(NEIGHBOURS, len(means)) + 1))
            distance, nearest = cells.query(_on_sphere(X[rows]), k=ranks)
            is_seen = distance[:, 0] < 1e-9
            predicted[rows] = np.where(is_seen, means[nearest[:, 0]], means[nearest].mean(axis=1))
        return predicted


def seasonal_means(
    months: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean for each month from 0 to 12, drawn to the overall one as far as it is chance."""
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    overall = np.average(y, weights=weights)
    counts, departures = np.bincount(months, weights, 13), y - overall
    means = np.bincount(months, weights * departures, 13) / np.where(counts > 0, counts, 1)
    seen = np.count_nonzero(counts)
    noise = weights @ (departures - means[months]) ** 2 / max(len(y) - seen, 1)
    signal = max(counts @ means**2 - (seen - 1) * noise, 0) / len(y)
    return overall + means * counts * signal / (counts * signal + noise + 1e-300)


def _cell_means(X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[KDTree, np.ndarray]:
    _, first, cell = np.unique(
        np.round(X[:, 0] % 360, 8) + 1j * X[:, 1], return_index=True, return_inverse=True
    )
    return KDTree(_on_sphere(X[first])), np.bincount(cell, weight * y) / np.bincount(cell, weight)


def _on_sphere(X: np.ndarray) -> np.ndarray:
    return as_points(X[:, :2], is_planar=False)

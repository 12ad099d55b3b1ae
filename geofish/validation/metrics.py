"""Scores.

`observed` holds numbers, or classes counted from 0. `predicted` holds numbers, the probability of
class 1 of two, or a column of probabilities for each of more.
"""

from collections.abc import Callable

import numpy as np

# A cell of a heat map needs this many records.
FEWEST_IN_A_CELL = 4
# What a model or its settings can be chosen by: 1 if lower is better, -1 if higher is.
REGRESSION_CRITERIA = {"rmse": 1, "mae": 1, "r2": -1, "map_rmse": 1, "map_correlation": -1}
CLASSIFICATION_CRITERIA = {
    "brier": 1,
    "map_rmse": 1,
    **dict.fromkeys(
        ("auc", "accuracy", "balanced_accuracy", "kappa", "tss", "map_correlation", "boyce"), -1
    ),
}
# These call each row present or absent, which a background point is not.
OF_ABSENCES = ("accuracy", "balanced_accuracy", "kappa", "tss")
_WINDOWS, _WINDOWS_SIDE_BY_SIDE = 101, 10


def regression_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = predicted - observed
    squared, variance = np.mean(errors**2), np.var(observed)
    return {
        "r2": float(1 - squared / variance) if variance > 0 else np.nan,
        "rmse": float(np.sqrt(squared)),
        "mae": float(np.mean(np.abs(errors))),
        "bias": float(np.mean(errors)),
    }


def forecast_scores(
    observed: np.ndarray, predicted: np.ndarray, last: np.ndarray
) -> dict[str, float]:
    """`last` is the latest value known when each was made. Zeros are left out of the MAPE.

    composite = 0.4 max(R², 0) + 0.3 (1 − RMSE / range) + 0.3 (1 − MAPE / 100), each within 0 to 1.
    """
    scores, is_positive = regression_scores(observed, predicted), observed > 0
    shares = np.abs(predicted[is_positive] / observed[is_positive] - 1)
    mape = float(100 * shares.mean()) if shares.size else np.nan
    parts = np.clip(
        [scores["r2"], 1 - scores["rmse"] / (np.ptp(observed) or np.nan), 1 - mape / 100], 0, 1
    )
    # A change of rounding alone has no direction.
    rises = (
        np.sign(values - last) * ~np.isclose(values, last, 1e-9, 0)
        for values in (observed, predicted)
    )
    return scores | {
        "mape": mape,
        "direction": float(np.mean(next(rises) == next(rises))),
        "composite": float(parts @ [0.4, 0.3, 0.3]),
    }


def classification_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """With more than two classes, AUC and the Brier score are means of each against the rest."""
    counts, outcomes = confusion(observed, predicted), indicators(observed, predicted)
    total, has_all = counts.sum(), counts.sum(axis=1).all()
    accuracy = np.trace(counts) / total
    chance = counts.sum(axis=0) @ counts.sum(axis=1) / total**2
    balanced = np.mean(np.diag(counts) / counts.sum(axis=1)) if has_all else np.nan
    return {
        "auc": auc_by_weights(observed, predicted)(np.ones(len(observed))),
        "accuracy": float(accuracy),
        "balanced_accuracy": float(balanced),
        "kappa": float((accuracy - chance) / (1 - chance)) if chance < 1 else np.nan,
        "tss": float((len(counts) * balanced - 1) / (len(counts) - 1)),
        "brier": float(np.mean((predicted - outcomes) ** 2)),
    }


def boyce_curve(observed: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Windows' middles, and in each the share of the presences over that of the background.

    `observed` is 1 for a presence and 0 for the background. As in R's ecospat, 101 closed windows
    are each a tenth of the background's range wide, and one without any point is left out.
    """
    present, background = (np.sort(predicted[observed == kind]) for kind in (1, 0))
    if not (present.size and background.size and np.ptp(background) > 0):
        return np.empty(0), np.empty(0)
    width = np.ptp(background) / _WINDOWS_SIDE_BY_SIDE
    lows = np.linspace(predicted.min(), predicted.max() - width, _WINDOWS)
    highs = np.append(lows[:-1] + width, predicted.max())
    found, expected = (
        (own.searchsorted(highs, "right") - own.searchsorted(lows)) / len(own)
        for own in (present, background)
    )
    is_used = found + expected > 0
    with np.errstate(divide="ignore"):
        return lows[is_used] + width / 2, (found[is_used] / expected[is_used]).round(10)


def boyce_index(observed: np.ndarray, predicted: np.ndarray) -> float:
    """Spearman's correlation along the `boyce_curve`. Of a run of equal ratios, the last counts."""
    from scipy.stats import rankdata

    ratios = boyce_curve(observed, predicted)[1]
    ratios = ratios[ratios != np.append(ratios[1:], np.nan)]
    if len(ratios) < 2:
        return np.nan
    return float(np.corrcoef(rankdata(ratios), np.arange(len(ratios)))[0, 1])


def class_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Each class's recall and precision; NaN for one that is never observed, or never predicted."""
    counts = confusion(observed, predicted)
    with np.errstate(invalid="ignore"):
        return {
            "recall": np.diag(counts) / counts.sum(axis=1),
            "precision": np.diag(counts) / counts.sum(axis=0),
        }


def heat_map_scores(
    observed: np.ndarray, predicted: np.ndarray, cells: np.ndarray
) -> dict[str, float]:
    """The cells' mean predictions against their mean observations; of several classes, the last."""
    counts = np.bincount(cells)
    is_full = counts >= FEWEST_IN_A_CELL
    truth, estimate = (
        np.bincount(cells, values.reshape(len(cells), -1)[:, -1])[is_full] / counts[is_full]
        for values in (indicators(observed, predicted), predicted)
    )
    return {
        "map_rmse": float(np.sqrt(np.mean((estimate - truth) ** 2))) if truth.size else np.nan,
        "map_correlation": correlation(truth, estimate),
    }


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    if len(first) < 3 or any(np.ptp(v) <= 1e-12 * np.abs(v).max() for v in (first, second)):
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def likeliest(predicted: np.ndarray) -> np.ndarray:
    return (predicted > 0.5).astype(int) if predicted.ndim == 1 else predicted.argmax(axis=1)


def indicators(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """What a perfect `predicted` would be."""
    return observed if predicted.ndim == 1 else np.eye(predicted.shape[1])[observed.astype(int)]


def confusion(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Counts by observed class, then by the likeliest."""
    size = 2 if predicted.ndim == 1 else predicted.shape[1]
    pairs = observed.astype(int) * size + likeliest(predicted)
    return np.bincount(pairs, minlength=size**2).reshape(size, size)


def auc_by_weights(observed: np.ndarray, predicted: np.ndarray) -> Callable[[np.ndarray], float]:
    """The area under the ROC curve as a function of the rows' weights, sorted only once."""
    outcomes = np.atleast_2d(indicators(observed, predicted).T)
    ranks = [np.unique(column, return_inverse=True)[1] for column in np.atleast_2d(predicted.T)]

    def auc(weights: np.ndarray) -> float:
        areas = []
        for outcome, rank in zip(outcomes, ranks, strict=True):
            ones, zeros = (np.bincount(rank, weights * side) for side in (outcome, 1 - outcome))
            pairs = ones.sum() * zeros.sum()
            areas.append(ones @ (np.cumsum(zeros) - zeros / 2) / pairs if pairs else np.nan)
        return float(np.mean(areas))

    return auc

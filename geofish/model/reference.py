"""What a finished model keeps of its training rows, to tell where it has seen nothing alike."""

from dataclasses import replace

import numpy as np

from geofish.core.errors import InputError
from geofish.core.steps import CYCLES
from geofish.model.amounts import exposure_of
from geofish.model.fitted import Model
from geofish.model.rows import Rows
from geofish.validation.splits import Folds

MOST_REFERENCE_ROWS = 20_000
_USUAL_FOLDS = 4


def with_reference(model: Model, rows: Rows, folds: Folds | None = None) -> Model:
    """`rows` trained it. Of too many, a sample is kept that includes the extremes."""
    ocean = rows.columns([feature.name for feature in model.ocean_features])
    kept = np.arange(len(rows))
    if len(rows) > MOST_REFERENCE_ROWS:
        drawn = np.random.default_rng(model.training["seed"]).permutation(kept)
        farthest = squared_distances(ocean, ocean).argmax()
        extremes = np.r_[ocean.argmin(axis=0), ocean.argmax(axis=0), farthest]
        kept = np.union1d(drawn[:MOST_REFERENCE_ROWS], extremes)
    labels = folds.labels if folds else _usual_folds(rows, model.training["seed"])
    observed = rows.observed(model.grading)
    usual = observed == len(model.classes) - 1 if model.classes else observed
    exposure = exposure_of(rows, model.training.get("map_effort"))
    cycles = [f.name for f in model.features if f.name in CYCLES and not f.levels]
    return replace(
        model,
        reference=np.column_stack([ocean, labels])[kept].astype(np.float32),
        training=model.training
        | {
            "mean": float(usual.sum() / exposure.sum()),
            "usual_exposure": float(np.median(exposure)),
            "seasons": {name: np.unique(rows.columns([name])).tolist() for name in cycles},
        },
    )


def whitening(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the inverse covariance. A direction without any spread counts for nothing."""
    values = reference.astype(np.float64)
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1), 1)
    scores = (values - values.mean(axis=0)) / spread
    inverse = np.linalg.pinv(scores.T @ scores / (len(values) - 1), 1e-9, hermitian=True)
    return values.mean(axis=0), inverse / np.outer(spread, spread)


def squared_distances(matrix: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Mahalanobis's, from the reference's mean."""
    centre, inverse = whitening(reference)
    return np.einsum("ij,ij->i", (matrix - centre) @ inverse, matrix - centre)


def _usual_folds(rows: Rows, seed: int) -> np.ndarray:
    """Those that `compare` would make; rows of one place and year are each a fold."""
    try:
        return rows.folds(None, _USUAL_FOLDS, None, seed).labels
    except InputError:
        return np.arange(len(rows))

"""On simulated oceans: a projected shift's error, and how often its interval holds the truth."""

import numpy as np

import geofish as gf
from benchmarks.harness import markdown
from tests.maps.test_planted_shift import WARMER, planted_km, shift, simulated

SEEDS = range(300, 360)


def outcome(learner, seed, patchiness):
    cube, table = simulated(seed, patchiness=patchiness)
    keys = {"features": ["sst"], "model": learner}
    spread = gf.uncertainty(gf.bootstrap(table, replicates=10, **keys), cube, WARMER)
    own = shift(gf.project(gf.fit(table, **keys), cube, WARMER), replicates=spread)
    truth = planted_km(cube)
    return own["low"] < truth < own["high"], own["value"] - truth, own["high"] - own["value"]


def row(learner, patchiness):
    held, error, margin = np.mean([outcome(learner, seed, patchiness) for seed in SEEDS], axis=0)
    return learner, patchiness, f"{error:.2f} km", f"±{margin:.2f} km", f"{held:.0%}"


if __name__ == "__main__":
    rows = [row(learner, own) for own in (0.5, 0) for learner in ("xgboost", "gam")]
    print(markdown(["Model", "Patchiness", "Mean error", "Interval", "Holds the truth"], rows))

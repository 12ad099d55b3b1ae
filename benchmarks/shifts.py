"""On simulated oceans: a projected shift's error, and how often its interval holds the truth."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import geofish as gf
from benchmarks.harness import markdown
from tests.maps.test_planted_shift import WARMER, planted_km, shift, simulated

FIRST_SEED = 300
# The quicker a model, the more oceans it is tried on.
OCEANS = {"xgboost": 60, "gam": 300}


def outcome(learner, patchiness, seed):
    cube, table = simulated(seed, patchiness=patchiness)
    keys = {"features": ["sst"], "model": learner}
    spread = gf.uncertainty(gf.bootstrap(table, replicates=10, **keys), cube, WARMER)
    own = shift(gf.project(gf.fit(table, **keys), cube, WARMER), replicates=spread)
    truth = planted_km(cube)
    return own["low"] < truth < own["high"], own["value"] - truth, own["high"] - own["value"]


def row(pool, learner, patchiness):
    count = OCEANS[learner]
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    held, error, margin = np.mean([*pool.map(partial(outcome, learner, patchiness), seeds)], axis=0)
    return learner, patchiness, count, f"{error:.2f} km", f"±{margin:.2f} km", f"{held:.1%}"


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        rows = [row(pool, learner, own) for learner in OCEANS for own in (0.5, 0)]
    heads = ["Model", "Patchiness", "Oceans", "Mean error", "Interval", "Holds the truth"]
    print(markdown(heads, rows))

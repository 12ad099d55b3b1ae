"""Twenty GNNWR networks, trained at once for all 2,000 epochs: on a GPU, if torch has one."""

import sys
import time

import numpy as np

from geofish.learners.batching import Batch, settled
from geofish.learners.networks.training import device
from geofish.learners.registry import learner_named


def simulated(generator, rows):
    X = np.hstack([generator.normal(size=(rows, 8)), generator.uniform(0, 100, (rows, 2))])
    return X, np.sin(X[:, 8] / 25) * X[:, 0] + X[:, 9] / 50 * X[:, 1] + X[:, 2]


def trained(name, epochs):
    """Four quarters of five folds of 340 cells: the seconds, and R² for the planted truth."""
    generator, batch = np.random.default_rng(0), Batch()
    settings, estimators = {"epochs": epochs, "patience": epochs}, []
    start = time.perf_counter()
    for _ in range(20):
        X, truth = simulated(generator, 272)
        estimator = learner_named(name).estimator(False, settings, is_planar=True)
        estimators.append(estimator.fit(X, truth + generator.normal(0, 0.7, 272), batch=batch))
    batch.run()
    seconds, (X, truth) = time.perf_counter() - start, simulated(generator, 2000)
    errors = [np.mean((settled(own.predictor_)(X)[:, 0] - truth) ** 2) for own in estimators]
    return seconds, 1 - np.mean(errors) / truth.var()


def main():
    for name, epochs in [("gnnwr", int(count)) for count in sys.argv[1:] or (3, 100, 2000)] + [
        ("gnn", 100)
    ]:
        seconds, skill = trained(name, epochs)
        print(f"{name}, {epochs:,} epochs on {device()}: {seconds:.2f} s, R² {skill:.3f}")


if __name__ == "__main__":
    main()

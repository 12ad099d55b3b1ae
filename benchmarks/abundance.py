"""The index on simulated records: its time and memory, its error, and its intervals' coverage."""

import sys

import numpy as np

import geofish as gf
from benchmarks.harness import markdown, timed_process
from tests.abundance.simulated import fishery

FAMILIES = ("tweedie", "hurdle", "negative_binomial")
LEARNERS = {"gam": {}, "xgboost": {"n_estimators": 60, "max_depth": 3}}
SIZED = """
import geofish as gf
from tests.abundance.simulated import fishery
gf.standardise(fishery(rows={}, years=70, side=20)[0])
"""


def accuracy(count, simulation, **options):
    """The share of years covered, and the median and the highest of each fishery's worst error."""
    covered, errors = [], []
    for seed in range(count):
        records, planted = fishery(seed, **simulation)
        table = gf.standardise(records, **options).table
        covered += [*(table["low"] <= planted) & (planted <= table["high"])]
        errors.append(np.abs(table["index"] / planted - 1).max())
    return [count, *(f"{v:.1%}" for v in (np.mean(covered), np.median(errors), max(errors)))]


def main():
    runs = {n: timed_process(sys.executable, "-c", SIZED.format(n)) for n in (100_000, 1_000_000)}
    print(markdown(["Records", "Time and peak memory"], runs.items()))
    large, small = {"rows": 12_000, "side": 12, "patchiness": 0.2}, {"patchiness": 0.6}
    rows = [["144 cells", name, *accuracy(30, large, family=name)] for name in FAMILIES]
    rows += [["36 cells", name, *accuracy(50, small, family=name)] for name in FAMILIES]
    rows += [
        ["36 cells", name, *accuracy(15, small, model=name, settings=own, power=1.5, resamples=15)]
        for name, own in LEARNERS.items()
    ]
    print(markdown(["Fishery", "Model", "Runs", "Covered", "Worst year, median", "Highest"], rows))


if __name__ == "__main__":
    main()

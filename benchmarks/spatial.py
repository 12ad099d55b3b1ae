"""GWR, GNNWR and GeoShapley beside the packages that define them, on simulated rows."""

import contextlib
import io

import numpy as np
import pandas as pd

import geofish as gf
from benchmarks.harness import Contest, best, timed

FEATURES, PLACE = [f"x{number}" for number in range(8)], ["east", "north"]


def simulated(rows, sites=None):
    generator = np.random.default_rng(0)
    places = np.resize(generator.uniform(0, 100, (sites or rows, 2)), (rows, 2))
    values = np.hstack([generator.normal(size=(rows, 8)), places]).astype(np.float32)
    table = pd.DataFrame(values.astype(float), columns=[*FEATURES, *PLACE])
    signal = (
        np.sin(table["east"] / 25) * table["x0"] + table["north"] / 50 * table["x1"] + table["x2"]
    )
    return table.assign(y=signal + generator.normal(0, 0.7, rows))


def silently(job):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return timed(job)


def gwr(rows):
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW

    table = simulated(rows)
    arrays = table[PLACE].to_numpy(), table[["y"]].to_numpy(), table[FEATURES].to_numpy()

    def own(**settings):
        return gf.coefficients(
            gf.fit(table, "y", FEATURES, "gwr", location=PLACE, settings=settings), table
        )

    def other(jobs):
        return silently(
            lambda: GWR(*arrays, Sel_BW(*arrays, n_jobs=jobs).search(), n_jobs=jobs).fit()
        )

    result, peer = min(map(other, (1, 2)), key=lambda pair: pair[1])
    difference = np.abs(own(shrinkage=0).to_numpy()[:, :9] - result.params).max()
    job = f"GWR of {rows:,} rows, search and fit"
    yield Contest(job, best(lambda: own(shrinkage=0)), "mgwr", peer, 20, difference)
    yield Contest("… choosing its shrinkage too", best(own), "mgwr", peer)


def gnnwr(folder, epochs=100):
    """For each quarter, five folds and a final network. The package trains two of the 24."""
    import torch
    from gnnwr import datasets, models

    table = simulated(4 * 340, 340).assign(quarter=np.arange(4 * 340) // 340 + 1)
    options = {"by": "quarter", "location": PLACE, "scheme": "shuffled", "folds": 5, "also": []}
    table = table.assign(lon=table["east"], lat=table["north"] / 2)

    def own():
        return gf.compare(
            table, "y", FEATURES, {"gnnwr": {"settings": {"epochs": epochs}}}, **options
        )

    def other(quarter):
        rows = table[table["quarter"] == quarter].reset_index(names="id")
        parts = datasets.init_dataset(
            rows, 0.2, 0.15, FEATURES, ["y"], PLACE, id_column=["id"], batch_size=16
        )
        network = models.GNNWR(
            *parts,
            [128, 64, 32],
            0.001,
            "Adam",
            0.5,
            activate_func=torch.nn.LeakyReLU(0.2),
            use_gpu=False,
        )
        network.run(epochs)
        predicted = network.predict(parts[2])
        return 1 - np.mean((predicted["pred_result"] - predicted["y"]) ** 2) / np.var(
            predicted["y"]
        )

    with contextlib.chdir(folder):
        scores, seconds = zip(
            *(silently(lambda q=quarter: other(q)) for quarter in (1, 2)), strict=True
        )
    shortfall = max(np.mean(scores) - own().score("gnnwr", "validation", "r2"), 0)
    job = f"24 GNNWR networks of {epochs} epochs"
    return Contest(job, best(own, 2), "gnnwr", 12 * sum(seconds), 15, shortfall, 0.05)


def geoshapley(name, settings, count=340, judged=34):
    from geoshapley import GeoShapleyExplainer

    table = simulated(count)
    rows = table.drop(columns="y")
    model = gf.fit(table, "y", list(rows), name, settings=settings, location=PLACE)
    explainer = GeoShapleyExplainer(model.evaluate, rows[:100].to_numpy())
    result, peer = min(
        (
            silently(lambda jobs=jobs: explainer.explain(rows[:judged], n_jobs=jobs))
            for jobs in (1, 2)
        ),
        key=lambda pair: pair[1],
    )

    def own():
        return gf.geoshapley(model, rows, background=rows[:100], location=PLACE)

    expected = np.column_stack([result.geo, result.primary, result.geo_intera])
    difference = np.abs(own().values[:judged] - expected).max()
    seconds, target = (best(own, 5), 1000) if name == "gnnwr" else (best(own, 2), 1)
    job = f"GeoShapley of `{name}`, {count:,} rows"
    return Contest(job, seconds, "geoshapley", peer * count / judged, target, difference)


def spatial(folder):
    yield from gwr(340)
    yield from gwr(5000)
    yield gnnwr(folder)
    yield geoshapley("gnnwr", {"epochs": 20})
    yield geoshapley("gnnwr", {"epochs": 20}, 3400)
    yield geoshapley("xgboost", {})

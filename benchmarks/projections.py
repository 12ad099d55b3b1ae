"""What a further scenario costs beside one prediction."""

from functools import partial
from itertools import product

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

import geofish as gf
from benchmarks.harness import best

GRID = gf.Grid(130, -140, -50, 0, "1/12")
FEATURES = ["sst", "t150", "sss", "chl", "mld"]
SCENARIOS = 4
KINDS = ("A number", "A trend", "A number, with its change and marks")


def simulated_cube(path, steps):
    """Smooth fields with a little noise, and a fifth of land."""
    y, x = np.meshgrid(GRID.lat, GRID.lon, indexing="ij")
    sea = np.where(np.sin(x / 7) * np.cos(y / 5) > 0.45, np.nan, 1)
    means = [28 + 0.4 * y, 20 + 0.2 * y + np.sin(x / 9), 35 + np.cos(x / 20), 0.4 - y / 100, 50 - y]
    coords = {
        "time": pd.date_range("2000", periods=steps, freq="MS"),
        "lat": GRID.lat,
        "lon": GRID.lon,
    }
    generator, fields = da.random.default_rng(0), {}
    for name, mean in zip(FEATURES, means, strict=True):
        noise = generator.standard_normal(
            (steps, *GRID.shape), chunks=(1, -1, -1), dtype=np.float32
        )
        fields[name] = (
            list(coords),
            (mean * sea).astype(np.float32) + noise * np.float32(mean.std() / 5),
        )
    return gf.write_cube(xr.Dataset(fields, coords).clip(0), path)


def fitted(cube, learner):
    table = gf.sample_cells(cube, 10_000).query("lat < -10")
    rate = 20 * np.exp(-0.5 * ((table["sst"] - 19) / 3) ** 2) * table["chl"] + table["mld"] / 20
    return gf.fit(table.assign(cpue=rate), model=learner)


def _corner(block):
    return block[(slice(1),) * block.ndim].copy()


def computed(maps):
    """Every block is made, and dropped."""
    dask.compute([own.data.map_blocks(_corner, dtype=own.dtype) for own in maps])


def predicted(model, cube):
    computed([gf.predict(model, cube)])


def projected(model, cube, changes, names, count):
    scenarios = {f"{n}": changes(n + 1) for n in range(count)}
    computed(gf.project(model, cube, scenarios)[names].values())


def in_turns(jobs, rounds=3):
    """Each job's mean time. They take turns, as a machine's speed drifts.

    The least time would favour a short job, which can fall wholly within a fast spell.
    """
    return np.mean([[best(job, 1) for job in jobs] for _ in range(rounds)], axis=0)


def scenario_costs(folder):
    year = simulated_cube(folder / "cube.zarr", 12)
    coarse = gf.Grid(*GRID.box, 1)
    trend = xr.DataArray(np.full(coarse.shape, 0.3), {"lat": coarse.lat, "lon": coarse.lon})
    trend.attrs["units"] = "degC/decade"
    kinds = [
        lambda n: {"sst": {"add": n / 2}},
        lambda n: {"sst": {"trend": trend, "since": 2000, "until": 2000 + 20 * n}},
    ]
    cases = [(kind, ["prediction"]) for kind in kinds]
    cases.append((kinds[0], ["prediction", "change", "extrapolated", "blame"]))
    for learner, months in (("random_forest", 2), *product(("xgboost", "gam"), (2, 12))):
        cube = year.isel(time=slice(months))
        model = fitted(cube, learner)
        jobs = [
            partial(projected, model, cube, *case, n) for case in cases for n in (1, 1 + SCENARIOS)
        ]
        predict = partial(predicted, model, cube)
        # Once beforehand, so that no time includes compiling.
        jobs[-2]()
        times = in_turns([own for job in jobs for own in (predict, job)])
        one, costs = times[::2].mean(), (times[3::4] - times[1::4]) / SCENARIOS
        shares = {kind: f"{own / one:.2f}" for kind, own in zip(KINDS, costs, strict=True)}
        yield {"Model": f"`{learner}`", "Months": months, "One prediction": f"{one:.2f} s"} | shares

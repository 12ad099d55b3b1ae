"""What a further scenario costs beside one prediction; and novelty and indicators at 1/12°."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

import geofish as gf
from benchmarks.harness import print_table, timed_process
from benchmarks.workflow import best

GRID = gf.Grid(130, -140, -50, 0, "1/12")
FEATURES = ["sst", "t150", "sss", "chl", "mld"]
SCENARIOS = 4
JOBS = {
    "MESS": "gf.novelty(model, cube, 'mess')",
    "ExDet": "gf.novelty(model, cube, 'exdet')",
    "Area of applicability": "gf.novelty(model, cube, 'aoa')",
    "Two scenarios": "maps",
}
PROCESS = """
import sys, geofish as gf
model, cube = gf.load_model(sys.argv[1]), gf.open_cube(sys.argv[2])
maps = gf.project(model, cube, {"warmer": {"sst": {"add": [1, 2]}}})
"""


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


def computed(maps):
    """Every block is made, and dropped."""
    dask.compute([own.data.map_blocks(lambda block: block[..., :1, :1].copy()) for own in maps])


def projected(model, cube, changes, names, count):
    scenarios = {f"{n}": changes(n + 1) for n in range(count)}
    computed(gf.project(model, cube, scenarios)[names].values())


def in_turns(jobs, rounds=4):
    """Each job's least time. They take turns, as a machine's speed drifts."""
    return np.min([[best(job, 1) for job in jobs] for _ in range(rounds)], axis=0)


def scenario_costs(cube):
    coarse = gf.Grid(*GRID.box, 1)
    trend = xr.DataArray(np.full(coarse.shape, 0.3), {"lat": coarse.lat, "lon": coarse.lon})
    trend.attrs["units"] = "degC/decade"
    kinds = [
        lambda n: {"sst": {"add": n / 2}},
        lambda n: {"sst": {"trend": trend, "since": 2000, "until": 2000 + 20 * n}},
    ]
    cases = [(kind, ["prediction"]) for kind in kinds]
    cases.append((kinds[0], ["prediction", "change", "extrapolated", "blame"]))
    for learner in ("xgboost", "random_forest", "gam"):
        model, part = fitted(cube, learner), cube.isel(time=slice(2))
        jobs = [
            partial(projected, model, part, *case, n) for case in cases for n in (1, 1 + SCENARIOS)
        ]
        one, *times = in_turns([lambda m=model, c=part: computed([gf.predict(m, c)]), *jobs])
        costs = np.subtract(times[1::2], times[::2]) / SCENARIOS
        yield [learner, f"{one:.2f} s", *(f"{own / one:.2f}" for own in costs)]


def whole_jobs(folder):
    jobs = {name: f"gf.write_maps({job}, sys.argv[3])" for name, job in JOBS.items()}
    for name, job in (jobs | {"Their indicators": "gf.indicators(maps)"}).items():
        runs = (
            timed_process(
                sys.executable,
                "-c",
                PROCESS + job,
                folder / "model",
                folder / cube,
                folder / "maps.zarr",
            )
            for cube in ("6.zarr", "60.zarr")
        )
        yield [name, *(f"{run.seconds:.1f} s, {run.peak_gb:.2f} GB" for run in runs)]


def main():
    parts = sys.argv[1:] or ["scenarios", "memory"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cube = simulated_cube(folder / "6.zarr", 6)
        if "scenarios" in parts:
            header = [
                "Model",
                "One prediction",
                "A number",
                "A trend",
                "A number, with its change and marks",
            ]
            print_table(header, scenario_costs(cube))
        if "memory" in parts:
            simulated_cube(folder / "60.zarr", 60)
            fitted(cube, "xgboost").save(folder / "model")
            print_table(["Job", "6 months", "60 months"], whole_jobs(folder))


if __name__ == "__main__":
    main()

"""Each command and each step of the main job, at a usual size and at ten times it."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml
from xgboost import XGBRegressor

import geofish as gf
from benchmarks.harness import best_process, print_table, timed_process, write_ocean

GEOFISH = Path(sys.executable).with_name("geofish")
ALBACORE = Path(__file__).parents[1] / "tests/studies/albacore_warming.yaml"
BOX = {"west": 150, "east": 210, "south": -40, "north": 0}


def best(job, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def write_study(folder, years, rows):
    """A 1/12° ocean of 480 × 720 cells, and a logbook of points on it."""
    lat, lon = -40 + np.arange(481) / 12, 150 + np.arange(721) / 12
    write_ocean(folder / "sst.nc", 12 * years, lat, lon)
    generator = np.random.default_rng(0)
    logbook = {
        "date": np.datetime64("1920-01-01")
        + generator.integers(0, 365 * years, rows).astype("m8[D]"),
        "lat": generator.uniform(-40, 0, rows).round(3),
        "lon": generator.uniform(150, 210, rows).round(3),
        "hooks": generator.integers(500, 3000, rows),
    }
    logbook["catch"] = generator.poisson(
        logbook["hooks"] * 0.02 * np.exp(-(((logbook["lat"] + 25) / 10) ** 2))
    )
    pd.DataFrame(logbook).to_csv(folder / "logbook.csv", index=False)
    recipe = {
        "simulated": True,
        "grid": {**BOX, "resolution": "1/12"},
        "period": {"start": 1920, "end": 1919 + years},
        "variables": {
            "sst": {"path": "sst.nc", "lags": [1]},
            "usual": {"path": "sst.nc", "variable": "sst", "climatology": True},
        },
        "records": {"path": "logbook.csv"},
        "models": ["xgboost"],
        "scenarios": {"warmer": {"sst": {"add": 2}}},
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "recipe.yaml"


def time_commands(folder, recipe):
    out = folder / "out"
    commands = {
        "geofish check": ("check", recipe),
        "geofish cube": ("cube", recipe, "--out", folder / "alone"),
        "geofish run": ("run", recipe, "--out", out),
        "geofish run, unchanged": ("run", recipe, "--out", out),
        "geofish predict": (
            "predict",
            out / "models/selected.geofish",
            out / "cube.zarr",
            "--out",
            folder / "maps.zarr",
        ),
    }
    runs = {name: timed_process(GEOFISH, *arguments) for name, arguments in commands.items()}
    return {name: f"{run.seconds:.1f} s, {run.peak_gb:.2f} GB" for name, run in runs.items()}


def time_functions(folder):
    records = gf.read_records(folder / "logbook.csv")
    cube, plain = (
        gf.open_cube(folder / "out/cube.zarr"),
        xr.open_zarr(folder / "out/cube.zarr")["sst"],
    )
    table = gf.match(records, cube)
    model, year = gf.fit(table), cube.isel(time=slice(12))
    booster = XGBRegressor(
        n_estimators=300, max_depth=5, learning_rate=0.04, subsample=0.8, min_child_weight=10
    )
    booster.fit(*np.hsplit(table[["sst", "usual", "cpue"]].dropna().to_numpy(), [2]))
    sea = np.stack([year["sst"].values.ravel(), year["usual"].values.ravel()], axis=1)
    sea = sea[np.isfinite(sea).all(axis=1)]
    jobs = {
        "climatology": lambda: gf.climatology(cube["sst"]).values,
        "  xarray's groupby": lambda: plain.groupby("time.month").mean().values,
        "fit, XGBoost": lambda: gf.fit(table),
        "predict, one year": lambda: gf.predict(model, year).values,
        "  XGBoost, on its sea cells in memory": lambda: booster.get_booster().inplace_predict(sea),
    }
    return {name: f"{best(job, 2):.2f} s" for name, job in jobs.items()}


def time_starts(folder, data):
    runs = {"geofish --help": best_process(GEOFISH, "--help", repeats=5)}
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    runs["geofish demo, compiling"] = timed_process(GEOFISH, "demo", "--out", folder / "first")
    runs["geofish demo"] = timed_process(GEOFISH, "demo", "--out", folder / "second")
    if data.is_dir():
        for name in ("the albacore recipe", "the albacore recipe, unchanged"):
            runs[name] = timed_process(
                GEOFISH, "run", ALBACORE, "--data", data, "--out", folder / "albacore"
            )
    del os.environ["NUMBA_CACHE_DIR"]
    print_table(
        ["Command", "Seconds", "Peak GB"],
        [[name, f"{r.seconds:.2f}", f"{r.peak_gb:.2f}"] for name, r in runs.items()],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("GEOFISH_DATA", "../shared/data")
    )
    sizes = {"5 years, 50,000 records": (5, 50_000), "50 years, 500,000 records": (50, 500_000)}
    with tempfile.TemporaryDirectory() as temporary:
        time_starts(Path(temporary), parser.parse_args().data)
        columns = []
        for years, rows in sizes.values():
            folder = Path(temporary, str(years))
            folder.mkdir()
            commands = time_commands(folder, write_study(folder, years, rows))
            columns.append(commands | time_functions(folder))
    print_table(
        ["Job", *sizes], [[name, *(column[name] for column in columns)] for name in columns[0]]
    )


if __name__ == "__main__":
    main()

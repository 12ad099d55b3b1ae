"""Each command, from its start: at a usual size and at ten times it."""

import os

import numpy as np
import pandas as pd
import yaml

from benchmarks.harness import DATA, GEOFISH, ROOT, best_process, timed_process, write_ocean

BOX = {"west": 150, "east": 210, "south": -40, "north": 0}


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
        "geofish inspect FIELD": ("inspect", folder / "sst.nc"),
        "geofish inspect TABLE": ("inspect", folder / "logbook.csv"),
        "geofish check": ("check", recipe),
        "geofish cube": ("cube", recipe, "--out", folder / "alone"),
        "geofish run": ("run", recipe, "--out", out),
        "geofish run # unchanged": ("run", recipe, "--out", out),
        "geofish predict": (
            "predict",
            out / "models/selected.geofish",
            out / "cube.zarr",
            "--out",
            folder / "maps.zarr",
        ),
    }
    return {name: timed_process(GEOFISH, *arguments) for name, arguments in commands.items()}


def commands(folder):
    columns = {}
    for years, rows in ((5, 50_000), (50, 500_000)):
        (own := folder / str(years)).mkdir()
        runs = time_commands(own, write_study(own, years, rows))
        columns[f"{years} years, {rows:,} records"] = runs
    return (
        {"Command": f"`{name}`"} | {size: own[name] for size, own in columns.items()}
        for name in runs
    )


def starts(folder):
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    study = (
        "run",
        ROOT / "tests/studies/albacore_warming.yaml",
        "--data",
        DATA,
        "--out",
        folder / "out",
    )
    runs = [
        ("`geofish --help`", best_process(GEOFISH, "--help", repeats=5), 0.3),
        ("`geofish demo`, compiling", timed_process(GEOFISH, "demo", "--out", folder / "1"), None),
        ("`geofish demo`", timed_process(GEOFISH, "demo", "--out", folder / "2"), 30),
        ("The albacore warming study", first := timed_process(GEOFISH, *study), None),
        ("… again, unchanged", timed_process(GEOFISH, *study), max(2, first.seconds / 10)),
    ]
    del os.environ["NUMBA_CACHE_DIR"]
    for name, run, most in runs:
        target = f"{most:.2g} s{', **missed**' * (run.seconds > most)}" if most else ""
        yield {"Command": name, "Time and peak memory": run, "Target": target}

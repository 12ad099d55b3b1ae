"""Files to scenario maps at 1/12°, beside `plain_study.py`. Each is one whole process."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from xgboost import XGBRegressor

import geofish as gf
from benchmarks.harness import PEERS, Contest, timed_process, write_ocean

BOX = {"west": 150, "east": 210, "south": -40, "north": 0}
# Three products of SST, which a scenario warms alike, and their cells in a degree: as of GLORYS,
# MODIS and ERA5. The cells' centres lie on whole degrees.
SOURCES = {"sst": 12, "fine": 24, "coarse": 4}
SETTINGS = {"n_estimators": 300, "max_depth": 5, "learning_rate": 0.04, "subsample": 1.0}
SETTINGS |= {"min_child_weight": 10}
STUDY = """
import json, sys, geofish as gf
folder, (box, features, settings), years = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])
variables = {name: {"path": f"{folder}/{name}.nc", "variable": "sst"} for name in features}
grid, period = gf.Grid(**box, resolution="1/12"), gf.Period(1920, 1919 + years)
cube = gf.build_cube(f"{folder}/own/cube.zarr", grid, period, variables)
model = gf.fit(gf.match(gf.read_records(f"{folder}/logbook.csv"), cube), settings=settings)
maps = gf.project(model, cube, {"warmer": {"sst": {"add": 2}}})
gf.write_maps(maps[["prediction", "change"]], f"{folder}/own/maps.zarr")
"""


def write_inputs(folder, years, rows):
    for seed, (name, cells) in enumerate(SOURCES.items()):
        lat, lon = -41 + np.arange(42 * cells) / cells, 149 + np.arange(62 * cells) / cells
        write_ocean(folder / f"{name}.nc", 12 * years, lat, lon, seed=seed)
    generator, sst = np.random.default_rng(0), xr.open_dataarray(folder / "sst.nc")
    places = {
        "time": np.datetime64("1920-01-01")
        + generator.integers(0, 365 * years, rows).astype("m8[D]"),
        "lat": generator.uniform(-40, 0, rows).round(4),
        "lon": generator.uniform(150, 210, rows).round(4),
    }
    with sst:
        found = sst.load().sel({k: xr.DataArray(v) for k, v in places.items()}, method="pad").values
    logbook = pd.DataFrame(places).rename(columns={"time": "date"}).assign(hooks=2000)
    rate = 0.002 + 0.02 * np.exp(-(((np.nan_to_num(found) - 22) / 3) ** 2))
    logbook = logbook.assign(catch=generator.poisson(2000 * rate))[np.isfinite(found)]
    logbook.to_csv(folder / "logbook.csv", index=False)


def apart(own, plain):
    """The RMS difference of two maps, as a share of their mean."""
    assert np.mean(np.isnan(own) != np.isnan(plain)) < 1e-3
    return np.sqrt(np.nanmean((own - plain) ** 2)) / np.nanmean(plain)


def differences(folder):
    """From the script's maps, and from those of XGBoost fitted to the very rows of geofish."""
    paths = ("own/maps.zarr", "plain.zarr")
    own, plain = (xr.open_zarr(folder / path)["prediction"][:, :2].values for path in paths)
    rows = gf.match(gf.read_records(folder / "logbook.csv"), gf.open_cube(folder / "own/cube.zarr"))
    names = list(SOURCES)
    peer = XGBRegressor(**SETTINGS).fit(rows[names].to_numpy(), rows["cpue"])
    cells = xr.open_zarr(folder / "plain_cube.zarr").isel(time=slice(2))[names].to_dataframe()
    maps = [peer.predict(cells.to_numpy() + n) for n in (0, 2)]
    maps = np.where(cells.notna().all(axis=1), maps, np.nan).reshape(own.shape)
    return apart(own, plain), apart(own, maps)


def study(folder):
    keys = json.dumps([BOX, list(SOURCES), SETTINGS])
    for years, rows in ((2, 20_000), (10, 100_000)):
        write_inputs(folder, years, rows)
        runs = []
        for _ in range(2):
            shutil.rmtree(folder / "own", ignore_errors=True)
            runs.append(timed_process(sys.executable, "-c", STUDY, folder, keys, years))
        own = min(runs)
        plain = timed_process(
            PEERS / "python", Path(__file__).with_name("plain_study.py"), folder, keys
        )
        job = f"{years} years, {rows:,} records: {own.peak_gb:.1f} GB, against {plain.peak_gb:.1f}"
        refitted, alike = differences(folder)
        yield Contest(job, own.seconds, "the script", plain.seconds, 5, refitted, 0.03)
        unweighted = plain.seconds - float(plain.printed)
        yield Contest("", own.seconds, "less its weights", unweighted, None, alike, 2e-3)

"""Write the simulated cube and models in `written`, and the values that they give.

    python -m tests.formats.write

Later versions must open these files as they are. So once a release has written them, keep them,
and give a new format a folder of its own.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import geofish as gf
from geofish.learners.registry import LEARNERS
from tests.forecast.simulated import simulated_panels
from tests.helpers import QUICK_SETTINGS, field, habitat_table, months

FOLDER = Path(__file__).with_name("written")
SEQUENCES = [name for name, learner in LEARNERS.items() if "window" in learner.needs]
SMALL_SETTINGS = QUICK_SETTINGS | {
    "random_forest": {"n_estimators": 3},
    "geographical_forest": {"n_estimators": 1, "bandwidth": 12},
    **{name: {"n_estimators": 5} for name in ("xgboost", "lightgbm", "catboost")},
    "water_types": {"types": 3},
    **{name: {"epochs": 40, "width": 8, "learning_rate": 0.02} for name in SEQUENCES},
}
# Each learner alone, then the ways in which models are put together.
MODELS = {name: {"model": name} for name in LEARNERS if name not in SEQUENCES} | {
    "presence": {"model": "xgboost", "target": "presence"},
    "grades": {"model": "glm", "grades": [0.3, 0.7]},
    "by_fleet": {"model": "glm", "features": ["sst", "chl", "fleet"], "categorical": ["fleet"]},
    "by_quarter": {"model": "glm", "by": "quarter"},
    "hurdle": {"model": "gam", "target": "catch", "family": "hurdle", "effort": "offset"},
    "tweedie": {"model": "svm", "target": "catch", "family": "tweedie"},
    "offset": {"model": "knn", "target": "catch", "family": "poisson", "effort": "offset"},
}


def simulated_cube():
    """A series with a cell of land, a climatology, a static field and an index, across 180°."""
    lat, lon, time = [-22.5, -17.5, -12.5], [172.5, 177.5, 182.5, 187.5], months("2001-01", 14)
    ramp = np.arange(14 * 12).reshape(14, 3, 4) * 5 % 64 / 64
    sst = np.where(np.arange(12).reshape(3, 4) == 5, np.nan, 16 + 8 * ramp)
    chl = 0.25 + ramp[:12, ::-1] / 2
    fields = [
        field(sst, lat, lon, "sst", {"units": "degC"}, time=time),
        field(chl, lat, lon, "chl", {"units": "mg m-3"}, month=range(1, 13)),
        field(4000 * ramp[0], lat, lon, "floor", {"units": "m"}),
        xr.DataArray(np.float32(ramp[:, 0, 0]), {"time": time}, name="oni", attrs={"units": "1"}),
    ]
    return xr.Dataset({own.name: own for own in fields})


def values_of(path):
    """What a saved model predicts for the saved cube, or a forecaster for the saved series."""
    if path.stem in SEQUENCES:
        table = pd.read_csv(FOLDER / "series.csv", parse_dates=["time"])
        return gf.load_forecaster(path).forecast(table)[["forecast", "low", "high"]].to_numpy()
    cube = gf.open_cube(FOLDER / "cube.zarr").isel(time=[1, 13])
    return gf.predict(gf.load_model(path), cube).values


def _records():
    table, generator = habitat_table(240), np.random.default_rng(1)
    table["presence"] = (table["cpue"] > 6).astype(float)
    table["effort"] = generator.integers(500, 2000, len(table)).astype(float)
    table["catch"] = generator.poisson(table["cpue"] * table["effort"] / 3000).astype(float)
    table["fleet"] = np.where(table["cpue"] * generator.random(len(table)) > 3, "a", "b")
    table.attrs["simulated"] = True
    return table


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    cube, records = gf.write_cube(simulated_cube(), FOLDER / "cube.zarr"), _records()
    for name, keys in MODELS.items():
        settings = SMALL_SETTINGS.get(keys["model"], {})
        model = gf.fit(records, **keys, settings=settings, cube=cube, threads=1)
        model.save(FOLDER / f"{name}.geofish")

    table = simulated_panels(1, 30, effect=0.6).query("sector == 'small'")[
        ["time", "catch", "upwelling"]
    ]
    table.round({"catch": 1, "upwelling": 3}).to_csv(FOLDER / "series.csv", index=False)
    for name in SEQUENCES:
        models = {name: {"settings": SMALL_SETTINGS[name]}}
        found = gf.forecast_panels(table, "catch", [], "upwelling", models, trials=1, horizon=2)
        assert name in found.model.learned["catch"], f"A baseline was selected over {name}."
        found.model.save(FOLDER / f"{name}.geofish")

    lines = (
        f'"{path.stem}": {json.dumps([float(f"{n:.7g}") for n in values_of(path).ravel()])}'
        for path in sorted(FOLDER.glob("*.geofish"))
    )
    (FOLDER / "values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

"""`gf.predict` on a cube, beside each library's own prediction of the same cells."""

import numpy as np
import pandas as pd
import xarray as xr
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBClassifier, XGBRegressor

import geofish as gf
from benchmarks.harness import Contest, best

GRID, STEPS, TRAINING_ROWS = gf.Grid(150, 210, -40, 0, "1/12"), 6, 20_000
# Each with its number of features.
ESTIMATORS = {
    "XGBoost, 300 trees of depth 3": (XGBRegressor(n_estimators=300, max_depth=3), 5),
    "XGBoost, 1,000 of depth 5": (
        XGBRegressor(n_estimators=1000, max_depth=5, learning_rate=0.03),
        5,
    ),
    "XGBoost, 300 of depth 5, 30 features": (XGBRegressor(n_estimators=300, max_depth=5), 30),
    "XGBoost, 200 of depth 10": (
        XGBRegressor(n_estimators=200, max_depth=10, learning_rate=0.05),
        5,
    ),
    "XGBoost, 3 classes, 100 rounds of depth 6": (XGBClassifier(n_estimators=100, max_depth=6), 5),
    "LightGBM, 300 of 31 leaves": (LGBMRegressor(n_estimators=300, verbose=-1), 5),
    "Forest, 300 of depth 5": (
        RandomForestRegressor(300, max_depth=5, max_features=0.6, n_jobs=-1),
        5,
    ),
    "Forest, 200 of depth 12": (
        RandomForestRegressor(200, max_depth=12, max_features=0.6, n_jobs=-1),
        5,
    ),
    "Forest, 100 of any depth": (RandomForestRegressor(100, max_features=0.6, n_jobs=-1), 5),
}


def simulated_cube(features):
    """Smooth fields with a little noise, as an ocean's are."""
    generator, shape = np.random.default_rng(0), (STEPS, *GRID.shape)
    coords = {
        "time": pd.date_range("2000", periods=STEPS, freq="MS"),
        "lat": GRID.lat,
        "lon": GRID.lon,
    }
    fields = {}
    for number in range(features):
        waves = generator.uniform(0.05, 0.4, 2)
        smooth = np.sin(waves[0] * GRID.lon + number) + np.cos(waves[1] * GRID.lat)[:, None]
        fields[f"x{number}"] = (
            list(coords),
            (smooth + generator.normal(0, 0.1, shape)).astype(np.float32),
        )
    return xr.Dataset(fields, coords)


def training_table(cube):
    """Every cell as a row, some of them as a table, and a target for those."""
    generator = np.random.default_rng(1)
    cells = np.stack([field.values.ravel() for field in cube.values()], axis=1)
    table = pd.DataFrame(generator.choice(cells, TRAINING_ROWS), columns=list(cube))
    signal = np.sin(2 * table["x0"]) + table["x1"] * table["x2"] + 0.2 * table.sum(axis=1)
    return cells, table, signal + generator.normal(0, 0.5, TRAINING_ROWS)


def compared(name, estimator, features):
    cube = simulated_cube(features)
    cells, table, target = training_table(cube)
    is_classifier = isinstance(estimator, XGBClassifier)
    target = np.digitize(target, [-0.5, 0.5]) if is_classifier else target
    model = gf.fit(table.assign(y=target), "y", list(cube), estimator)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    estimator.fit(table.to_numpy(), target)
    predict = estimator.predict_proba if is_classifier else estimator.predict

    own, expected = gf.predict(model, cube).values, predict(cells)
    difference = np.abs(own.reshape(-1, len(cells)) - expected.T).max()
    own, peer = best(lambda: gf.predict(model, cube).values), best(lambda: predict(cells), 2)
    library = type(estimator).__module__.partition(".")[0].replace("sklearn", "scikit-learn")
    return Contest(name, own, library, peer, 4, difference)


def trees(folder):
    return (compared(name, *job) for name, job in ESTIMATORS.items())

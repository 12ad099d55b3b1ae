"""Tree SHAP, GAM fitting and SVM maps beside their peers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVC, SVR
from woodelf import WoodelfExplainer
from xgboost import DMatrix, XGBRegressor

import geofish as gf
from benchmarks.harness import PEERS, Contest, best, fastest, timed, timed_process
from benchmarks.trees import simulated_cube, training_table

# Each with its number of features, and of rows for XGBoost and for woodelf.
TREES = {
    "XGBoost, 300 trees of depth 3": (
        XGBRegressor(n_estimators=300, max_depth=3),
        5,
        50_000,
        1_000_000,
    ),
    "XGBoost, 1,000 of depth 5": (
        XGBRegressor(n_estimators=1000, max_depth=5, learning_rate=0.03),
        5,
        5_000,
        200_000,
    ),
    "XGBoost, 300 of depth 5, 30 features": (
        XGBRegressor(n_estimators=300, max_depth=5),
        30,
        10_000,
        200_000,
    ),
    "XGBoost, 100 of depth 10, 12 features": (
        XGBRegressor(n_estimators=100, max_depth=10, learning_rate=0.05),
        12,
        1_000,
        50_000,
    ),
    "Forest, 50 of depth 12": (
        RandomForestRegressor(50, max_depth=12, min_samples_leaf=5, max_features=0.6),
        5,
        0,
        100_000,
    ),
}
MACHINES = {
    "SVM classifier": (CalibratedClassifierCV(SVC(), ensemble=False), 5, 2000),
    "SVM regression": (SVR(), 5, 800),
    "SVM regression of 30 features": (SVR(), 30, 3000),
}


def seeded(estimator):
    return clone(estimator).set_params(random_state=0)


def explained(name, estimator, features, for_xgboost, for_woodelf):
    cube = simulated_cube(features).isel(time=slice(2 if features > 5 else None))
    cells, table, target = training_table(cube)
    model, peer = (
        gf.fit(table.assign(y=target), "y", list(cube), seeded(estimator)),
        seeded(estimator).fit(table, target),
    )
    own, seconds = fastest(lambda: gf.explain(model, cube).values, 2)
    own, seconds = own.reshape(features, -1).T, 1e6 / len(cells) * seconds
    frame = pd.DataFrame(cells, columns=table.columns)
    if count := for_xgboost:
        rows = DMatrix(frame[:count])
        # On shared cores, one run of XGBoost can take more than twice as long as the next.
        values, other = fastest(lambda: peer.get_booster().predict(rows, pred_contribs=True))
        apart = np.abs(values[:, :-1] - own[:count]).max()
        yield Contest(name, seconds, "XGBoost", other * 1e6 / count, 20, apart)
    count = for_woodelf
    values, other = timed(lambda: WoodelfExplainer(peer).shap_values(frame[:count], verbose=False))
    # woodelf sends a few rows that lie on a threshold the other way.
    apart = np.quantile(np.abs(values - own[:count]).max(axis=1), 0.999)
    yield Contest("" if for_xgboost else name, seconds, "woodelf", other * 1e6 / count, 3, apart)


def tree_shap(folder):
    return (row for name, job in TREES.items() for row in explained(name, *job))


def gam(rows, folder):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(rows, 5)).astype(np.float32)
    y = generator.random(rows) < expit(
        np.sin(2 * X[:, 0]) - X[:, 1] ** 2 + 0.5 * X[:, 2] + np.abs(X[:, 3]) - 1
    )
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    new = table[:5000].drop(columns="y") * 1.1

    def fitted(**settings):
        return gf.fit(table, "y", list(new), "gam", settings=settings)

    given, chosen = best(lambda: fitted(smoothing=0.6)), best(fitted)
    for name, values in {"X": X, "y": y, "new": new}.items():
        np.save(folder / f"{name}.npy", np.asarray(values, float))
    run = timed_process(PEERS / "python", Path(__file__).with_name("pygam_peer.py"), folder)
    peer, target = float(run.printed.split()[-1]), 15 if rows == 219_000 else None
    difference = np.abs(
        gf.predict(fitted(smoothing=0.6), new) - np.load(folder / "predicted.npy")
    ).max()
    yield Contest(f"GAM of {rows:,} rows", given, "pyGAM", peer, target, difference)
    yield Contest("… choosing its smoothing", chosen, "pyGAM", peer)


def svm(name, estimator, features, rows):
    cube = simulated_cube(features).isel(time=[0])
    cells, table, target = training_table(cube)
    is_classifier, table = hasattr(estimator, "predict_proba"), table[:rows].astype(float)
    target = (target > 0 if is_classifier else target)[:rows]
    model = gf.fit(table.assign(y=target), "y", list(cube), estimator)
    estimator.fit(table.to_numpy(), target)
    predict = (
        (lambda rows: estimator.predict_proba(rows)[:, 1]) if is_classifier else estimator.predict
    )
    difference = np.abs(
        gf.predict(model, cube).values.ravel()[:20_000] - predict(cells[:20_000])
    ).max()
    own, peer = best(lambda: gf.predict(model, cube).values), best(lambda: predict(cells), 1)
    job = f"{name}, {len(model.predictor.centres):,} support vectors"
    return Contest(job, own, "scikit-learn", peer, 4, difference)


def gams_and_svms(folder):
    for rows in (2_190, 21_900, 219_000):
        yield from gam(rows, folder)
    yield from (svm(name, *job) for name, job in MACHINES.items())

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBClassifier, XGBRegressor

from geofish.trees.flattening import flatten

QUIET = {"n_jobs": 1, "verbose": -1}


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (RandomForestRegressor(20, random_state=0), 0),
        (ExtraTreesRegressor(20, random_state=0), 0),
        (RandomForestClassifier(20, max_depth=6, random_state=0), 2),
        (RandomForestClassifier(20, max_depth=6, random_state=0), 3),
        (XGBRegressor(n_estimators=30, n_jobs=1), 0),
        (
            XGBRegressor(
                n_estimators=10, n_jobs=1, tree_method="exact", gamma=0.05, num_parallel_tree=2
            ),
            0,
        ),
        (XGBClassifier(n_estimators=30, n_jobs=1), 2),
        (XGBClassifier(n_estimators=30, n_jobs=1), 3),
        (XGBRegressor(n_estimators=3, gamma=1e9), 0),
        (LGBMRegressor(n_estimators=30, **QUIET), 0),
        (LGBMRegressor(n_estimators=5, num_leaves=200, min_child_samples=1, **QUIET), 0),
        (LGBMRegressor(n_estimators=3, min_split_gain=1e9, **QUIET), 0),
        (
            LGBMRegressor(
                boosting_type="rf", n_estimators=9, subsample=0.6, subsample_freq=1, **QUIET
            ),
            0,
        ),
        (LGBMClassifier(n_estimators=30, **QUIET), 2),
        (LGBMClassifier(n_estimators=30, **QUIET), 3),
    ],
)
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_arrays_predict_as_the_library_does_at_thresholds_and_gaps(estimator, classes, gaps):
    generator = np.random.default_rng(0)
    features = generator.normal(size=(400, 3)).astype(np.float32)
    target = features[:, 0] + np.sin(3 * features[:, 1])
    features[generator.random(features.shape) < gaps] = np.nan
    estimator.fit(features, np.digitize(target, [-0.8, 1][: classes - 1]) if classes else target)

    trees = flatten(estimator)

    trees.check()
    cuts = trees.threshold[np.abs(trees.threshold) < 1e30]
    cuts = np.concatenate([cuts, np.nextafter(cuts, np.float32(np.inf))])
    mixed = generator.choice([*cuts, *[np.nan] * (len(cuts) // 20 + 1), 0], (17_000, 3))
    rows = np.vstack([np.column_stack([cuts, cuts, cuts]), mixed]).astype(np.float32)
    expected = estimator.predict_proba(rows) if classes else estimator.predict(rows)[:, None]
    np.testing.assert_allclose(trees(rows), expected, atol=3e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        XGBRegressor(n_estimators=2, objective="reg:quantileerror", quantile_alpha=[0.2, 0.8]),
        XGBRegressor(n_estimators=2, missing=0),
        LGBMRegressor(n_estimators=2, objective="cross_entropy_lambda", **QUIET),
        LGBMRegressor(n_estimators=2, reg_sqrt=True, **QUIET),
        LGBMRegressor(n_estimators=2, linear_tree=True, **QUIET),
        LGBMRegressor(n_estimators=2, zero_as_missing=True, **QUIET),
    ],
)
def test_other_estimators_are_left_to_their_library(estimator):
    values = np.arange(200.0)

    assert flatten(estimator.fit(values[:, None] % 50, values % 50 / 50)) is None

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBClassifier, XGBRegressor

from geofish.trees.flattening import flatten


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
    ],
)
def test_the_arrays_predict_as_the_library_does_even_at_thresholds(estimator, classes):
    generator = np.random.default_rng(0)
    features = generator.normal(size=(400, 3)).astype(np.float32)
    target = features[:, 0] + np.sin(3 * features[:, 1])
    estimator.fit(features, np.digitize(target, [-0.8, 1][: classes - 1]) if classes else target)

    trees = flatten(estimator)

    trees.check(3)
    cuts = trees.threshold[np.isfinite(trees.threshold)]
    cuts = np.concatenate([cuts, np.nextafter(cuts, np.float32(np.inf))])
    rows = np.column_stack([cuts, cuts, cuts])
    expected = estimator.predict_proba(rows) if classes else estimator.predict(rows)[:, None]
    np.testing.assert_allclose(trees(rows), expected, atol=3e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        XGBRegressor(n_estimators=2, objective="count:poisson"),
        XGBRegressor(n_estimators=2, missing=0),
    ],
)
def test_other_estimators_are_left_to_their_library(estimator):
    assert flatten(estimator.fit(np.eye(4), np.arange(4))) is None

"""The learners that a recipe can name. Each is a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geofish.core.errors import require_choice

# More rows than this in a tree's sample cost time and add little at a capped depth.
MOST_ROWS_IN_A_TREE = 50_000


@dataclass(frozen=True)
class Problem:
    """What a learner is told before it is built."""

    is_classification: bool
    rows: int
    seed: int
    threads: int


@dataclass(frozen=True)
class Learner:
    name: str
    label: str
    build: Callable[[Problem], Any]


def _random_forest(problem: Problem) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    return (RandomForestClassifier if problem.is_classification else RandomForestRegressor)(
        n_estimators=200,
        # Deeper trees make maps slow and explanations out of reach.
        max_depth=12,
        min_samples_leaf=min(5, max(problem.rows // 100, 1)),
        max_features=0.6,
        max_samples=MOST_ROWS_IN_A_TREE if problem.rows > MOST_ROWS_IN_A_TREE else None,
        random_state=problem.seed,
        n_jobs=problem.threads,
    )


def _xgboost(problem: Problem) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    return (XGBClassifier if problem.is_classification else XGBRegressor)(
        n_estimators=300,
        max_depth=5,
        learning_rate=0.04,
        subsample=0.8,
        min_child_weight=1 if problem.is_classification else min(10, max(problem.rows // 100, 1)),
        random_state=problem.seed,
        n_jobs=problem.threads,
    )


LEARNERS = {
    learner.name: learner
    for learner in (
        Learner("random_forest", "random forest", _random_forest),
        Learner("xgboost", "XGBoost", _xgboost),
    )
}


def learner_named(name: str) -> Learner:
    require_choice("model", name, LEARNERS)
    return LEARNERS[name]

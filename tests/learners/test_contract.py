import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from geofish.learners.registry import LEARNERS
from tests.helpers import QUICK_SETTINGS


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [
        row.estimator(task, QUICK_SETTINGS.get(name))
        for name, row in LEARNERS.items()
        for task in (False, True)[: 1 if "numbers" in row.needs else 2]
    ]
)
@pytest.mark.thorough(but="Linear|NearestNeighbours|Index|GeographicalForestCl")
def test_every_learner_passes_scikit_learns_checks(estimator, check):
    check(estimator)

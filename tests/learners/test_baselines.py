import numpy as np
import pytest

from geofish.learners.baselines import Climatology


def test_a_cell_gets_its_own_weighted_mean_for_the_month():
    places = np.array([[10, 0, 1], [10, 0, 1], [10, 0, 2], [20, 0, 1]], float)

    baseline = Climatology().fit(places, np.array([2, 6, 50, 90]), np.array([3, 1, 4, 1]))

    assert list(
        baseline.predict(np.array([[10, 0, 1], [370, 0, 2], [10, 0, 7]], float))
    ) == pytest.approx([3, 50, 26.5])


def test_an_unseen_cell_takes_its_four_nearest_neighbours_across_180():
    places = np.array([[lon, 0, 1] for lon in (177, 178, -179, -178, 170, 0)], float)

    baseline = Climatology().fit(places, np.array([1, 2, 3, 4, 100, 100]))

    assert baseline.predict(np.array([[179.5, 0, 1]])) == pytest.approx([2.5])

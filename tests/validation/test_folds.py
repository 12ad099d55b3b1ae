import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

import geofish as gf
from geofish.validation.splits import make_folds


def records(seed, rows=300):
    generator = np.random.default_rng(seed)
    days = np.datetime64("2003-01-01", "s") + generator.integers(0, 3000, rows).astype("m8[D]")
    return days, generator.uniform([150, -40], [230, 0], (rows, 2))


@given(st.integers(0, 99), st.integers(2, 12))
def test_a_rolling_origin_never_trains_on_the_future(seed, count):
    times, places = records(seed)

    folds = make_folds("rolling", times, places, count)

    assert len(folds.scored) == count
    for fold in folds.scored:
        assert times[folds.training((fold,))].max() < times[folds.labels == fold].min()
        assert all(other < fold for other in folds.inner(fold))


@given(st.integers(0, 99), st.sampled_from([None, 10]))
def test_a_square_lies_in_one_fold_however_its_longitudes_are_written(seed, degrees):
    times, places = records(seed)
    wrapped = np.column_stack([(places[:, 0] + 180) % 360 - 180, places[:, 1]])

    folds = make_folds("blocks", times, places, 4, degrees, seed)

    squares = np.floor(places / folds.degrees)
    assert len(np.unique(squares, axis=0)) == len(np.unique(np.c_[squares, folds.labels], axis=0))
    assert np.bincount(folds.labels).min() > 30
    np.testing.assert_array_equal(
        make_folds("blocks", times, wrapped, 4, degrees, seed).labels, folds.labels
    )


def test_consecutive_folds_are_scikit_learns_in_the_order_of_time():
    order = np.random.default_rng(0).permutation(100)

    folds = make_folds("consecutive", order.astype("M8[D]"), np.zeros((100, 2)), 5)

    for number, (_, held) in enumerate(KFold(5).split(order)):
        assert sorted(order[folds.labels == number]) == list(held)


def test_records_of_one_date_stay_in_one_consecutive_fold():
    days = np.repeat([3, 1, 2], [5, 2, 3]).astype("M8[D]")

    assert list(make_folds("consecutive", days, np.zeros((10, 2)), 2).labels) == [1] * 5 + [0] * 5


def test_the_default_is_never_shuffled():
    times, places = records(0)
    undated = np.full(300, "NaT", "M8[s]")
    cases = ((times, places), (times.clip(max=times.min()), places), (undated, places * np.nan))

    assert [make_folds(None, *case, 4).scheme for case in cases] == [
        "years",
        "blocks",
        "consecutive",
    ]


def test_one_square_cannot_be_split():
    with pytest.raises(gf.InputError, match="fewer `degrees`"):
        make_folds("blocks", records(0)[0], np.ones((300, 2)), 3)

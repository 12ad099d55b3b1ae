import io
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

import geofish as gf
from geofish.attribution.coalitions import kernel_shap
from geofish.forecast.choosing import choose
from geofish.forecast.smoothing import fit_at, smoothed
from geofish.forecast.windows import known_at
from geofish.learners.registry import LEARNERS
from geofish.predictors.storing import describe, restore
from tests.forecast.simulated import simulated_panels
from tests.helpers import QUICK_SETTINGS, habitat_table

NAN = np.nan


def seasonal_walk(seed):
    generator = np.random.default_rng(seed)
    walk = generator.normal(0, 0.08, 80).cumsum() + generator.normal(0, 0.1, 80)
    return walk + np.tile([0.4, -0.1, -0.5, 0.2], 20)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("has_trend", [False, True])
def test_ets_at_given_rates_equals_statsmodels(has_trend):
    values, trend = seasonal_walk(0), {"trend": "add", "damped_trend": True} if has_trend else {}
    rates = {"smoothing_level": 0.5, "smoothing_seasonal": 0.1} | (
        {"smoothing_trend": 0.05, "damping_trend": 0.9} if has_trend else {}
    )
    peer = ETSModel(values, seasonal="add", seasonal_periods=4, **trend).fit_constrained(
        rates, disp=False
    )

    _, predicted = fit_at(
        np.r_[values, [NAN] * 4], 4, has_trend, np.array([0.5, 0.1 * has_trend, 0.2])
    )

    np.testing.assert_allclose(predicted, np.r_[peer.fittedvalues, peer.forecast(4)], atol=2e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_ets_fits_as_well_as_statsmodels(seed):
    values = seasonal_walk(seed)
    peer = ETSModel(values, seasonal="add", seasonal_periods=4).fit(disp=False)

    fitted, ahead = smoothed(values, 4, 4)

    assert np.sum((values - fitted) ** 2) <= 1.001 * peer.sse
    np.testing.assert_allclose(ahead, peer.forecast(4), atol=0.05)


def test_a_gap_is_interpolated_only_once_it_has_ended():
    values = np.array([NAN, 2, NAN, NAN, 8, 1])

    filled = known_at(values, np.array([0, 3, 4]), np.tile(np.arange(6), (3, 1)))

    np.testing.assert_allclose(filled, [[0] * 6, [2] * 6, [2, 2, 4, 6, 8, 8]])


@given(st.lists(st.one_of(st.just(NAN), st.floats(-9, 9)), min_size=2, max_size=12), st.data())
def test_filling_equals_numpys_interpolation_of_the_past_alone(values, data):
    values, origin = np.array(values), data.draw(st.integers(0, len(values) - 1))
    steps, known = np.arange(-2, len(values) + 2), np.flatnonzero(~np.isnan(values[: origin + 1]))

    filled = known_at(values, np.array([origin]), steps[None])[0]

    np.testing.assert_allclose(
        filled, np.interp(steps, known, values[known]) if known.size else 0, atol=1e-9
    )


def test_kernel_shap_of_groups_of_columns_equals_the_mean_over_all_orders():
    generator, player = np.random.default_rng(0), np.array([0, 0, 1, 2, 2, 3])
    row, background = generator.normal(size=6), generator.normal(size=(5, 6))

    def model(rows):
        return (
            rows[:, 0] * rows[:, 2] * rows[:, 5] + np.sin(rows[:, 3] - rows[:, 1]) * rows[:, 4]
        )[:, None]

    expected = np.zeros(4)
    for order in permutations(range(4)):
        values = [
            model(np.where(np.isin(player, order[:n]), row, background)).mean() for n in range(5)
        ]
        expected[list(order)] += np.diff(values) / 24

    np.testing.assert_allclose(
        kernel_shap(model, row[None], background, player, 128, 0)[0], expected, atol=1e-9
    )


def test_a_panel_leaves_the_blend_only_for_a_model_that_is_clearly_better():
    errors = np.random.default_rng(0).normal(0, 0.2, (1, 8, 16)) + np.random.default_rng(1).normal(
        0, 0.05, (6, 8, 16)
    )
    errors[4, 0] *= 0.1
    errors[5, 1:] = NAN

    choice = choose(
        ["pooled", "ets", "seasonal_naive", "a", "b", "c"],
        errors,
        np.zeros((8, 16)),
        np.ones(16, bool),
    )

    assert choice.selected == ["b", *["blend"] * 7]
    np.testing.assert_allclose(choice.shares["selected"].sum(axis=0), 1)
    assert not choice.shares["selected"][5, 1:].any()


@pytest.mark.parametrize(
    "name",
    [
        "random_forest",
        "xgboost",
        "lightgbm",
        "catboost",
        "svm",
        "mlp",
        "lstm",
        "gru",
        "transformer",
    ],
)
def test_a_stage_of_the_librarys_model_equals_a_stored_fit_that_stops_there(name):
    generator, learner = np.random.default_rng(0), LEARNERS[name]
    X = generator.random((70, 11))
    y = X[:, 3] - X[:, 9] + generator.normal(0, 0.1, 70)
    settings = QUICK_SETTINGS.get(name, {}) | (
        {"window": 4, "shared": 3, "layers": 2} if "window" in learner.needs else {}
    )
    stop, predicted = list(
        learner.estimator(False, settings, scaling="none").staged(X[:50], y[:50], X[50:], y[50:])
    )[-2:][0]

    fitted, files = (
        learner.estimator(False, settings | stop, scaling="none").fit(X[:50], y[:50]).predictor_,
        {},
    )
    description = describe(fitted, "", files)

    np.testing.assert_allclose(
        restore(description, "", lambda file: as_bytes(files[file]), None)(X[50:])[:, 0],
        predicted,
        atol=1e-5,
    )
    assert np.corrcoef(predicted, y[50:])[0, 1] > 0.3


def as_bytes(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def test_a_search_does_not_flatter_a_learner_of_noise_in_validation():
    table = simulated_panels(4, effect=0)
    table["catch"] = np.exp(np.random.default_rng(0).normal(7, 0.3, len(table)))

    found = gf.forecast_panels(
        table,
        models=["svm"],
        trials=16,
        screen=False,
        validation_start=2016,
        test_start=2020,
        nowcast=False,
        workers=1,
    )

    rows = found.predictions.query(
        "model == 'svm' and split == 'validation' and horizon == 1 and region != 'total'"
    )
    reported = np.sqrt(
        (np.log(rows["predicted"] / rows["observed"]) ** 2).groupby(rows["group"]).mean()
    )
    assert reported.mean() > 1.03 * found.trials.groupby("group")["rmse"].min().mean()


def test_outliers_and_values_beyond_training_are_flagged_and_kept():
    catch = np.r_[np.tile([10.0, 11, 12, 13], 5), 11, 40, 12, 14]
    table = pd.DataFrame({"time": pd.date_range("2000", periods=24, freq="QS"), "catch": catch})

    rows = gf.forecast_panels(table, models=[]).series

    assert rows.index[rows["is_outlier"]].tolist() == [21]
    assert rows.index[rows["is_out_of_range"]].tolist() == [21, 23]
    np.testing.assert_array_equal(rows["value"], catch)


def test_a_sequence_network_is_refused_for_rows_that_are_no_series():
    with pytest.raises(gf.InputError, match="can only forecast"):
        gf.fit(habitat_table(), model="lstm")


@pytest.mark.thorough
def test_the_sequence_networks_own_spaces_can_be_searched():
    models = {name: {"settings": {"epochs": 3}} for name in ("lstm", "gru", "transformer")}

    found = gf.forecast_panels(simulated_panels(1), models=models, trials=2, horizon=2, workers=1)

    assert found.panels["note"].eq("").all()
    for name, points in found.trials.groupby("model")["settings"]:
        assert set(points.iloc[0]) == set(LEARNERS[name].space) - {"epochs"}
        assert found.score(name, "test", "mape") < 2 * found.score("ets", "test", "mape")

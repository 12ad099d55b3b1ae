import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_percentage_error, r2_score

import geofish as gf
from geofish.forecast import trials
from tests.forecast.simulated import LAG, simulated_panels

TABLE = simulated_panels()
OPTIONS = {"models": ["svm", "glm"], "trials": 4, "validation_start": 2016, "test_start": 2020}


@pytest.fixture(scope="module")
def result():
    return gf.forecast_panels(TABLE, **OPTIONS)


def test_a_planted_driver_beats_ets_and_ranks_first(result):
    first = result.drivers.groupby("group").first()

    assert result.score("selected", "test", "mape") < 0.6 * result.score("ets", "test", "mape")
    assert result.leads["all"].low > 0
    assert set(first["variable"]) == {"upwelling"}
    assert set(first["lag"]) == {LAG}
    assert set(result.panels["drivers"]) == {"upwelling"}
    assert result.panels["ocean_adds"].eq("yes").sum() >= 5


def test_the_driver_helps_only_as_far_ahead_as_it_is_known(result):
    errors = [result.score("selected", "test", "mape", horizon=h) for h in (LAG, LAG + 1)]

    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("screen", [{}, False])
@pytest.mark.thorough(but="screen0")
def test_a_variable_that_only_rises_is_no_driver(screen):
    table = simulated_panels(effect=0, seed=1)

    found = gf.forecast_panels(table, **OPTIONS, screen=screen)

    assert found.screening.query("variable == 'pco2'")["spearman"].min() > 0.3
    assert screen is not False or "pco2" in set(found.drivers["variable"])
    assert not found.drivers["is_driver"].any()
    assert set(found.panels["ocean_adds"]) == {"no"}


@pytest.mark.parametrize(("origin", "refit"), [("2019-10", None), ("2021-04", 2)])
@pytest.mark.thorough(but="2021")
def test_nothing_after_an_origin_changes_a_forecast_made_from_it(origin, refit):
    # A gap is open at the origin, so filling it from the other side would show.
    table = TABLE.assign(upwelling=TABLE["upwelling"].mask(TABLE["time"] == origin))
    table.loc[(table["time"] == origin) & (table["region"] == "R0"), "catch"] = np.nan
    changed, names = table.copy(), ["catch", "upwelling", "pco2", "rain"]
    changed.loc[table["time"] > origin, names] *= np.random.default_rng(0).uniform(
        0.2, 5, ((table["time"] > origin).sum(), 4)
    )

    first, second = (
        gf.forecast_panels(own, **OPTIONS | {"trials": 2}, refit=refit).predictions.query(
            "horizon > 0 and model != 'best_on_test'"
        )
        for own in (table, changed)
    )

    made, later = first["origin"] <= origin, first["origin"] > origin
    assert (first["origin"] == origin).any()
    pd.testing.assert_frame_equal(
        *(rows[made].drop(columns="observed") for rows in (first, second)), check_exact=True
    )
    assert (first["predicted"] != second["predicted"])[later].mean() > 0.5


def test_every_score_follows_from_the_predictions(result):
    rows = result.predictions.query(
        "model == 'selected' and split == 'test' and horizon == 2 and sector == 'small' and "
        "region != 'total'"
    )
    values = TABLE.set_index(["sector", "region", "time"])["catch"]
    last = values.loc[
        list(zip(rows["sector"], rows["region"], rows["origin"], strict=True))
    ].to_numpy()
    own = rows[rows["region"] == "R1"]
    r2, mape = (
        r2_score(own["observed"], own["predicted"]),
        mean_absolute_percentage_error(own["observed"], own["predicted"]),
    )
    rmse = np.sqrt(np.mean((own["observed"] - own["predicted"]) ** 2))

    def score(metric, group="small"):
        return result.score("selected", "test", metric, group, 2)

    assert len(own) == 15
    assert score("mape") == pytest.approx(
        100 * mean_absolute_percentage_error(rows["observed"], rows["predicted"])
    )
    assert score("direction") == pytest.approx(
        np.mean((rows["observed"] > last) == (rows["predicted"] > last))
    )
    assert score("coverage") == pytest.approx(
        rows["observed"].between(rows["low"], rows["high"]).mean()
    )
    assert score("composite", "small / R1") == pytest.approx(
        0.4 * max(r2, 0) + 0.3 * (1 - rmse / np.ptp(own["observed"])) + 0.3 * (1 - mape)
    )


def test_the_seasonal_naive_forecast_is_last_years_value(result):
    rows = result.predictions.query("model == 'seasonal_naive' and region != 'total'")
    keys = zip(rows["sector"], rows["region"], rows["time"] - pd.DateOffset(years=1), strict=True)

    np.testing.assert_allclose(
        rows["predicted"], TABLE.set_index(["sector", "region", "time"])["catch"].loc[list(keys)]
    )


def test_the_best_on_the_test_is_that_and_is_never_selected(result):
    for group in result.panels["group"]:
        scores = [result.score(name, "test", "composite", group) for name in ("svm", "glm")]
        assert result.score("best_on_test", "test", "composite", group) == max(scores)
    assert np.isnan(result.score("best_on_test", "validation", "mape"))


def test_forecasts_go_past_the_data_and_add_up(result):
    rows = result.forecast.set_index(["sector", "region", "time"]).sort_index()
    panels = rows.query("region != 'total'")["forecast"]

    assert list(result.forecast["time"].unique()) == list(
        pd.date_range("2024", periods=4, freq="QS")
    )
    np.testing.assert_allclose(
        rows["forecast"]["small", "total"], panels["small"].groupby("time").sum()
    )
    np.testing.assert_allclose(rows["forecast"]["total", "total"], panels.groupby("time").sum())
    assert ((rows["low"] < rows["forecast"]) & (rows["forecast"] < rows["high"])).all()


def test_a_nowcast_gains_from_the_ocean_of_its_own_step_and_a_forecast_does_not():
    at_once = TABLE.assign(upwelling=TABLE.groupby(["sector", "region"])["upwelling"].shift(LAG))

    found = gf.forecast_panels(at_once, **OPTIONS | {"models": ["glm"]}, screen=False)

    assert found.score("glm", "test", "mape", horizon=0) < 0.6 * found.score("glm", "test", "mape")


@pytest.mark.parametrize(("coverage", "step"), [(0.9, "quarter"), (0.7, "month")])
@pytest.mark.thorough(but="quarter")
def test_intervals_cover_as_they_promise_where_the_panels_differ_in_scatter(coverage, step):
    table = simulated_panels(12, 20 if step == "quarter" else 10, step)
    table["catch"] **= np.where(table["sector"] == "large", 1, 0.3)

    found = gf.forecast_panels(table, models=[], coverage=coverage)

    for sector in ("large", "small"):
        for horizon in (1, 4):
            assert found.score("selected", "test", "coverage", sector, horizon) == pytest.approx(
                coverage, abs=0.08
            )


def test_odd_series_are_noted_and_stop_no_other():
    own = TABLE.query("sector == 'small' and region == 'R0'")
    catch, year = own["catch"], own["time"].dt.year
    odd = {
        "constant": 0 * catch + 50,
        "zeros": 0 * catch,
        "empty": np.nan * catch,
        "short": catch.where(year == 2023),
        "ended": catch.where(year < 2012),
        "late": catch.where(own["time"] < "2023-10"),
        "gappy": catch.mask(np.arange(len(catch)) % 5 == 2),
        "seasonal": catch * (own["time"].dt.quarter != 1),
    }
    table = pd.concat(
        [own, *(own.assign(region=name, catch=values) for name, values in odd.items())]
    )

    found = gf.forecast_panels(table, by="region", **OPTIONS)

    rows, notes = (
        found.forecast.query("horizon == 1").set_index("region"),
        found.panels.set_index("region")["note"],
    )
    assert rows.loc[["constant", "zeros"], "forecast"].tolist() == pytest.approx([50, 0], abs=0.2)
    assert rows.loc[["empty", "ended"], "forecast"].isna().all()
    assert (
        rows.loc[["late", "gappy", "short"], "forecast"]
        .between(0.3 * catch[-8:].min(), 2 * catch[-8:].max())
        .all()
    )
    assert rows.loc["seasonal", "forecast"] < 0.02 * catch.mean()
    assert rows.loc["total", "forecast"] == pytest.approx(rows["forecast"][:-1].sum())
    assert "Without empty, ended" in rows.loc["total", "note"]
    assert notes["R0"] == ""
    assert notes.drop("R0").ne("").all()
    assert found.score("selected", "test", "mape", "R0") < found.score("ets", "test", "mape", "R0")


def test_a_learner_that_fails_in_one_panel_is_left_out_there(monkeypatch):
    search, unlucky = trials.search, TABLE["catch"][0]

    def failing(series, making, *others):
        if series.values[0] == unlucky and making.model == "svm":
            raise ValueError("no convergence")
        return search(series, making, *others)

    monkeypatch.setattr(trials, "search", failing)
    found = gf.forecast_panels(TABLE, **OPTIONS | {"trials": 1})

    assert found.panels["note"].tolist() == ["svm failed: no convergence", *[""] * 5]
    assert found.forecast["forecast"].notna().all()


def test_a_saved_forecaster_gives_the_same_and_goes_on_with_longer_series(result, tmp_path):
    result.model.save(tmp_path / "model.geofish")
    model = gf.load_forecaster(tmp_path / "model.geofish")
    newest = TABLE[TABLE["time"] == "2023-01"].assign(time=pd.Timestamp("2024-01"))

    pd.testing.assert_frame_equal(model.forecast(TABLE), result.forecast)
    assert model.forecast(pd.concat([TABLE, newest]))["time"].min() == pd.Timestamp("2024-04")
    with pytest.raises(gf.InputError, match="differ in the panels"):
        model.forecast(TABLE.query("region != 'R1'"))
    with pytest.raises(gf.InputError, match="already seen"):
        model.forecast(TABLE[TABLE["time"] < "2023"])
    with pytest.raises(gf.InputError, match="load_forecaster"):
        gf.load_model(tmp_path / "model.geofish")


@pytest.mark.thorough
def test_workers_and_the_cache_change_nothing_and_a_new_step_repeats_no_search(
    result, tmp_path, monkeypatch
):
    shorter = TABLE[TABLE["time"] < "2023-10"]
    gf.forecast_panels(shorter, **OPTIONS, cache=tmp_path, workers=2)
    monkeypatch.setattr("geofish.forecast.searching.searched", None)

    again = gf.forecast_panels(TABLE, **OPTIONS, cache=tmp_path)

    pd.testing.assert_frame_equal(again.forecast, result.forecast, check_exact=True)
    pd.testing.assert_frame_equal(again.metrics, result.metrics, check_exact=True)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"by": "region"}, "several rows for 2000-Q1"),
        (TABLE.assign(catch=-999), {}, "negative catch"),
        (TABLE[TABLE["time"] < "2002"], {}, "Expected a year to train"),
        (TABLE[TABLE["time"].dt.quarter == 1], {}, "monthly or quarterly"),
        (TABLE, {"test_start": 2030}, "0 to test"),
        (TABLE, {"models": ["gwr"]}, "cannot forecast"),
        (TABLE, {"models": {"svm": {"space": {"depth": [1]}}}}, "setting of svm"),
        (TABLE, {"horizon": 0}, "horizon"),
        (TABLE, {"features": ["catch"]}, "given twice"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(gf.InputError, match=message):
        gf.forecast_panels(table, **options)


def test_one_panels_collapse_leaves_the_others_intervals_near_their_width():
    table = TABLE.query("sector == 'small'")
    collapsed = table.assign(
        catch=table["catch"].mask((table["region"] == "R0") & (table["time"] >= "2023-07"), 0)
    )

    usual, after = (
        gf.forecast_panels(own, by="region", models=[]).forecast.query("region == 'R1'")
        for own in (table, collapsed)
    )

    assert (np.log(after["high"] / after["low"]) < 2 * np.log(usual["high"] / usual["low"])).all()


def test_a_season_that_is_never_reported_is_not_forecast():
    table = TABLE[(TABLE["region"] != "R0") | (TABLE["time"].dt.quarter != 1)]

    rows = gf.forecast_panels(table, models=[]).forecast.set_index("group")

    for group in ("small / R0", "total"):
        assert rows.loc[group, "forecast"].isna().tolist() == [True, False, False, False]
    assert "`absent`" in rows.loc["small / R0", "note"].iloc[0]

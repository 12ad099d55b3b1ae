import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from geofish.scenarios.sweeps import swept
from tests.helpers import field, habitat_table, months

LAT, LON = np.arange(-19.5, -10), np.arange(175.5, 185)
MONTH = np.arange(1, 13)[:, None, None]
DEGC, MG = {"units": "degC"}, {"units": "mg m-3"}


def series(values, name, attrs, start="2001", count=24):
    return field(values, LAT, LON, name, attrs, time=months(start, count))


@pytest.fixture
def cube():
    return xr.Dataset({"sst": series(20, "sst", DEGC), "chl": series(0.2, "chl", MG)})


@pytest.mark.parametrize(
    ("unit", "rate"),
    [
        ("degC/(10 year)", 0.3),
        ("K per decade", 0.3),
        ("degC yr-1", 0.03),
        ("°C/century", 3),
        ("degF/decades", 0.54),
    ],
)
def test_a_trend_counts_from_the_middle_of_the_reference_period(cube, unit, rate):
    trend = field(rate, LAT, LON, attrs={"units": unit})

    changed = gf.perturb(cube, {"sst": {"trend": trend, "since": (1999, 2009), "until": 2050}})

    # From mid-2004 to mid-2050.
    np.testing.assert_allclose(changed["sst"], 20 + 0.3 * 4.6, atol=1e-3)


@pytest.mark.parametrize("unit", ["degC", "", "degC/day", "m/year", "degC/(0 year)"])
def test_a_trend_needs_the_unit_of_one(cube, unit):
    trend = field(1, LAT, LON, attrs={"units": unit})

    with pytest.raises(gf.UnitsError):
        gf.perturb(cube, {"sst": {"trend": trend, "since": 2000, "until": 2050}})


def test_a_finer_field_is_averaged_and_a_coarse_coast_takes_the_nearest_sea():
    cube = field(20, [-17.5, -12.5], [177.5, 182.5], "sst", DEGC)
    amount = field(np.tile([1, 1, 1, 1, 6], 2), LAT, (LON + 180) % 360 - 180).sortby("lon")
    amount[:5] = np.nan

    np.testing.assert_allclose(gf.perturb(cube, {"sst": {"add": amount}})["sst"][1], 22, atol=1e-5)
    np.testing.assert_allclose(gf.perturb(cube, {"sst": {"add": amount}})["sst"][0], 22, atol=1e-5)


def test_change_factors_go_by_calendar_month_and_ignore_the_models_bias(cube):
    by_month = np.tile(MONTH, (2, 1, 1))
    sst = {
        "historical": series(25, "tos", DEGC, "1995"),
        "future": series(25 + by_month / 4, "tos", DEGC, "2090"),
    }
    chl = {
        "historical": series(2, "chl", MG, "1995"),
        "future": series(by_month, "chl", MG, "2090"),
    }

    changed = gf.perturb(cube, {"sst": sst, "chl": chl}).isel(lat=0, lon=0)

    np.testing.assert_allclose(changed["sst"], 20 + by_month.ravel() / 4, rtol=1e-6)
    np.testing.assert_allclose(changed["chl"], 0.2 * np.minimum(by_month.ravel() / 2, 4), rtol=1e-6)


@given(st.floats(0, 1000), st.floats(0, 1000), st.floats(1.5, 10))
def test_a_ratio_stays_within_its_cap(before, after, cap):
    cube = field(1, [0, 1], [0, 1], "chl", MG)
    keys = {"historical": cube * before, "future": cube * after, "cap": cap}

    changed = gf.perturb(cube, {"chl": keys})["chl"]

    assert 0.999 / cap <= changed.min() <= changed.max() <= 1.001 * cap


def test_the_variable_settles_whether_a_factor_is_a_ratio(cube):
    cube = cube.assign(odd=gf.anomaly(cube["chl"]), log=gf.log10(cube["chl"]))
    run = {"historical": series(0.01, "chl", MG), "future": series(1.01, "chl", MG)}

    def changed(name, form):
        keys = {key: form(own) for key, own in run.items()}
        return gf.perturb(cube[[name]], {name: keys})[name]

    np.testing.assert_allclose(changed("chl", lambda own: own.rename("plant")), 0.8, 1e-5)
    np.testing.assert_allclose(changed("odd", lambda own: own), 1, 1e-5)
    np.testing.assert_allclose(changed("log", gf.log10), np.log10(0.8), 1e-5)
    for name in ("log", "sst"):
        with pytest.raises(gf.UnitsError, match="is in mg m-3"):
            changed(name, lambda own: own)


def test_a_monthly_change_gives_a_static_field_seasons():
    cube = field(20, LAT, LON, "sst", DEGC)

    changed = gf.perturb(cube, {"sst": {"add": field(MONTH, LAT, LON, month=MONTH.ravel())}})

    np.testing.assert_allclose(changed["sst"][:, 0, 0], 20 + MONTH.ravel())


def test_lists_are_swept_in_step():
    scenarios = swept({"warm": {"sst": {"add": range(3)}, "chl": {"scale": [1, 0.9, 0.8]}}})

    assert list(scenarios) == ["warm +0", "warm +1", "warm +2"]
    assert scenarios["warm +2"] == {"sst": {"add": 2}, "chl": {"scale": 0.8}}
    for amounts, message in {
        (1, 1): "Two scenarios",
        (): "lists of numbers",
        range(999): "limit",
    }.items():
        with pytest.raises(gf.InputError, match=message):
            swept({"warm": {"sst": {"add": amounts}}})


@pytest.fixture(scope="module")
def linear():
    table = habitat_table(300)
    table = table.assign(sst_lag1=table["sst"][::-1].values, smooth=table["chl"][::-1].values * 25)
    table["cpue"] = table["sst"] + 2 * table["sst_lag1"] + 3 * table["smooth"] + 10 * table["chl"]
    return gf.fit(
        table,
        "cpue",
        ["sst", "sst_lag1", "smooth", "chl"],
        "glm",
        settings={"degree": 1, "penalty": 0},
    )


def test_an_outlook_takes_out_the_products_bias_and_carries_lags_and_means_over(linear):
    truth = series(18 + np.random.default_rng(0).uniform(0, 4, (39, 1, 1)), "sst", DEGC, count=39)
    product = (truth + truth["time"].dt.month / 10).drop_vars("month", errors="ignore")
    whole = xr.Dataset({"sst": truth, "smooth": gf.rolling_mean(truth, 2)})
    whole["chl"] = series(np.repeat([0.2, 0.3, 0.7, 0.4], 12)[:39, None, None], "chl", MG, count=39)
    whole = whole.isel(time=slice(1, None))
    cube = whole.isel(time=slice(35))

    from_its_past = gf.outlook(linear, cube, {"sst": product})
    from_a_hindcast = gf.outlook(linear, cube, {"sst": product[36:]}, {"sst": product[12:24]})

    usual_chl = np.array([0.7, 0.5, 0.4, 0.4])
    expected = gf.predict(linear, whole)[-4:, 0, 0] + 10 * (usual_chl - whole["chl"][-4:, 0, 0])
    for maps in (from_its_past, from_a_hindcast):
        np.testing.assert_allclose(maps["prediction"][:, 0, 0], expected, atol=1e-3)
        assert maps["is_forecast"].values.tolist() == [0, 1, 1, 1]
        assert maps.attrs["held_at_usual"] == "chl"
    np.testing.assert_allclose(gf.adjust_bias(product, cube["sst"])[-3:], truth[-3:], atol=1e-4)


@pytest.mark.parametrize(
    ("usual", "forecast", "expected"), [(20, 30, 3), (0.2, 0.3, 3), (1e-9, 0.3, 8), (2, 50, 50)]
)
def test_a_bias_of_any_ratio_is_taken_out_but_a_ratio_to_nothing_is_capped(
    usual, forecast, expected
):
    past, ahead = series(usual, "chl", MG), series(forecast, "chl", MG, "2003", 2)

    adjusted = gf.adjust_bias(ahead, series(2, "chl", MG), past)

    np.testing.assert_allclose(adjusted, expected, 1e-5)


def test_another_product_follows_a_forecast_from_its_own_usual_value(linear):
    sst, other = series(20, "sst", DEGC), series(19, "sst", DEGC | {"source": "another"})
    cube = xr.Dataset(
        {"sst": sst, "smooth": gf.rolling_mean(other, 2), "chl": series(0.5, "chl", MG)}
    )

    maps = gf.outlook(linear, cube, {"sst": series(22, "sst", DEGC, "2003", 2)}, {"sst": sst})

    np.testing.assert_allclose(maps["prediction"][-1], 22 + 2 * 22 + 3 * 21 + 5, atol=1e-2)


def test_the_latest_map_is_the_cubes_last(linear):
    sst = series(np.repeat([18, 22], 12)[:, None, None], "sst", DEGC)
    cube = xr.Dataset(
        {"sst": sst, "smooth": sst.drop_attrs() * 0 + 20, "chl": series(0.5, "chl", MG)}
    )

    maps = gf.outlook(linear, cube)

    assert str(maps["time"].values[0])[:7] == "2002-12"
    np.testing.assert_allclose(maps["prediction"], 22 + 44 + 60 + 5, atol=1e-2)
    np.testing.assert_allclose(maps["departure"], 2 + 4, atol=1e-2)


@pytest.mark.parametrize(
    ("start", "count", "message"),
    [
        ("2003-01", 3, "bias there is unknown"),
        ("2003-03", 3, "every month from 2003-01"),
        ("2001", 24, "every month"),
    ],
)
def test_a_forecast_that_cannot_be_joined_or_adjusted_is_refused(cube, start, count, message):
    model = gf.fit(habitat_table(200), model="glm")

    with pytest.raises(gf.InputError, match=message):
        gf.outlook(model, cube, {"sst": series(21, "sst", DEGC, start, count)})

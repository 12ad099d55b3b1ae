"""Scenarios, their trust and the outlook from a recipe, on a small simulated study."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from geofish.study.checking import check_recipe
from geofish.study.loading import load_recipe
from geofish.study.planning import plan_study
from tests.helpers import field, months, variant, write_study

pytestmark = pytest.mark.rendered

LAT, LON = np.arange(-24, 5, 2.0), np.arange(166, 195, 2.0)
DEGC = {"units": "degC"}
QUICK = {"xgboost": {"settings": {"n_estimators": 40, "learning_rate": 0.2}}}


def climate_model(name):
    future = {"path": f"{name}.nc", "climatology": {"start": 2099, "end": 2100}}
    return {"sst": {"future": future, "historical": {"climatology": {"start": 2000, "end": 2001}}}}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projection")
    sst = {"path": "sst.nc"}
    path = write_study(
        folder,
        variables={
            "sst": sst,
            "smooth": sst | {"variable": "sst", "derive": {"rolling_mean": 2}, "partial": True},
            "chl": {"path": "chl.nc"},
            "index": {
                "path": "sst.nc",
                "variable": "sst",
                "derive": [{"box_mean": [176, 180, -10, -5]}, "anomaly"],
            },
        },
        features=["sst", "smooth", "chl", "lat"],
        models=QUICK | {"gwr": None},
        validation={"test": {"start": 2005}, "folds": 2, "also": []},
        scenarios={
            "warmer": {"sst": {"add": [1, 2]}},
            "trend": {"sst": {"trend": {"path": "trend.nc"}, "since": 2003, "until": 2053}},
            "mild": climate_model("mild"),
            "hot": climate_model("hot"),
        },
        ensembles={"2100": ["mild", "hot"]},
        novelty=["mess", "aoa"],
        uncertainty={"replicates": 5},
        indicators={"zones": {"path": "zone.geojson"}, "by": "year"},
        outlook={"end": "2006-02", "variables": {"sst": {"forecast": {"path": "forecast.nc"}}}},
        composites={"index": "index", "names": ["warm", "cool"]},
    )
    field(0.4, LAT, LON, "rate", {"units": "K/decade"}).to_netcdf(folder / "trend.nc")
    time = months("2000", 24).append(months("2099", 24))
    for name, warming in {"mild": 1, "hot": 2}.items():
        values = 30 + warming * (time.year > 2050)[:, None, None]
        attrs = DEGC | {"standard_name": "sea_surface_temperature"}
        field(values, LAT, LON, "tos", attrs, time=time).to_netcdf(folder / f"{name}.nc")
    past = xr.load_dataarray(folder / "sst.nc")[-24:]
    ahead = past[:2].assign_coords(time=months("2006", 2))
    (xr.concat([past, ahead], "time") + 3).assign_attrs(DEGC).to_netcdf(folder / "forecast.nc")
    ring = [[176, -12], [179, -12], [179, -6], [176, -6], [176, -12]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    zone = {"type": "Feature", "properties": {"name": "=<i>Isle"}, "geometry": geometry}
    pd.Series({"type": "FeatureCollection", "features": [zone]}).to_json(folder / "zone.geojson")
    return path


@pytest.fixture(scope="module")
def results(recipe):
    return gf.run(recipe, recipe.with_name("out"))


@pytest.fixture(scope="module")
def maps(results):
    return xr.open_zarr(results.folder / "maps.zarr").load()


def test_each_way_to_say_a_change_gives_the_same_maps(results, maps):
    cube = gf.open_cube(results.folder / "cube.zarr")
    model = gf.load_model(results.folder / "models/selected_no_position.geofish")

    by_hand = gf.predict(model, cube.assign(sst=cube["sst"] + 2, smooth=cube["smooth"] + 2))

    assert model.feature_names == ["sst", "smooth", "chl"]
    for name in ("warmer +2", "trend", "hot"):
        own = maps["prediction"].sel(scenario=name)
        assert np.array_equal(own.isnull(), by_hand.isnull())
        # Rounding can take a few cells across a tree's split.
        assert (abs(own - by_hand) > 1e-4).mean() < 0.005


def test_the_maps_hold_the_ensemble_and_every_measure_of_trust(maps):
    members = maps["change"].sel(scenario=["mild", "hot"])

    np.testing.assert_allclose(maps["ensemble_mean"][0], members.mean("scenario"), atol=1e-5)
    assert {"mess", "applicable", "blame", "low", "high", "change_uncertainty"} <= set(maps)
    assert 0 < maps["uncertainty"].mean() < (maps["high"] - maps["low"]).mean() / 4
    assert maps["extrapolated"].where(maps["mess"] < 0).min() == 1


def test_the_indicators_are_those_of_the_maps_and_the_findings_state_them(results, maps):
    table = pd.read_csv(results.folder / "indicators.csv")
    days = (
        maps["time"].dt.days_in_month
        * np.cos(np.radians(maps["lat"]))
        * maps["prediction"].fillna(0)
    )
    before, after = (float(maps["lat"].weighted(days.isel(scenario=n)).mean()) for n in (0, 2))

    overall = table[table["year"].isna()].set_index(["scenario", "zone", "indicator"])
    shift, low, high = overall.loc["warmer +2", "all", "shift_north_km"][["value", "low", "high"]]

    assert shift == pytest.approx(111.195 * (after - before), rel=1e-4)
    assert set(table["year"].dropna()) == {2001, 2002, 2003, 2004, 2005}
    assert set(table["zone"]) == {"all", "'=<i>Isle"}
    (text,) = (text for text in results.findings if text.startswith("Scenario “warmer +2”"))
    assert f"{-shift:.0f} km south ({-high:.0f} to {-low:.0f})" in text
    assert "Changed: sst, smooth. Held fixed: chl." in text
    assert "<i>Isle" not in results.report.read_text()


def test_the_cost_of_leaving_out_position_is_reported(results):
    scores = pd.read_csv(results.folder / "metrics.csv").query("split == 'test' and metric == 'r2'")
    scores = scores.set_index("model")["value"]

    (text,) = (text for text in results.findings if text.startswith("Position"))

    assert {"gwr", "xgboost", "xgboost_no_position"} <= set(scores.index)
    assert f"against {scores['xgboost_no_position']:.3f} without" in text


def test_the_outlook_is_free_of_the_products_bias(results, maps):
    outlook = xr.load_dataset(results.folder / "outlook.nc")

    # The forecast repeats January and February 2004.
    usual = maps["prediction"][0].sel(time=["2005-12", "2004-02"]).values

    assert outlook["time"].dt.month.values.tolist() == [12, 1, 2]
    # Rounding can take a cell across a tree's threshold.
    assert (abs(outlook["prediction"][[0, 2]].values - usual) > 1e-4).mean() < 0.03


def test_warm_months_push_the_fish_south(results):
    departures = xr.load_dataset(results.folder / "composites.nc")["composite"].mean("lon")

    warm = departures.sel(phase="warm")

    assert warm.sel(lat=-12.5) > 0 > warm.sel(lat=-5.5)
    for name in (
        "range",
        "shifts",
        "novelty",
        "uncertainty",
        "ensemble_1",
        "outlook",
        "composites",
    ):
        assert (results.folder / f"figures/{name}.png").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ensembles": {"2100": ["mild", "hott"]}}, "Did you mean 'hot'"),
        ({"scenarios": {"trend": {"sst": {"trend": {"units": "degC"}}}}}, "such as degC/decade"),
        ({"scenarios": {"a": {"sst": {"add": {"pth": "x"}}}}}, "pth"),
        ({"scenarios": {"a": {"index": {"add": 1}}}}, "does not use"),
        ({"scenarios": {"hot": {"sst": {"historical": {"climatology": None}}}}}, "its years"),
        ({"outlook": {"end": "2006-05"}}, "The outlook: the forecast of 'sst'.* lacks 3"),
        ({"composites": {"index": "chl"}}, "a variable without a place"),
        ({"uncertainty": {"blocks": "years"}}, "a bootstrap needs 10"),
        ({"uncertainty": {"replicates": 2}}, "expected 5"),
        ({"report": {"models": ["gwr"]}}, "keep_position"),
        ({"indicators": {"zones": {"path": "none.gpkg"}}}, "none.gpkg"),
    ],
)
def test_a_mistake_is_found_before_any_work(recipe, changes, message):
    with pytest.raises(gf.GeofishError, match=message):
        check_recipe(variant(recipe, **changes))


@pytest.mark.thorough
def test_what_is_derived_again_is_built_once_and_follows_its_field(tmp_path):
    variables = {
        "sst": {"path": "sst.nc"},
        "front": {"path": "sst.nc", "variable": "sst", "derive": "front_strength"},
    }
    scenarios = {"steeper": {"sst": {"add": {"path": "more.nc"}}}}
    keys = {"models": QUICK, "keep_position": True}
    recipe = write_study(tmp_path, variables=variables, scenarios=scenarios, **keys)
    seen = []

    for slope, title in ((0.5, "First"), (None, "Second"), (1, "Third")):
        if slope:
            field(slope * (LAT[:, None] + 10), LAT, LON, attrs=DEGC).to_netcdf(tmp_path / "more.nc")
        findings = gf.run(variant(recipe, title=title), tmp_path / "out").findings
        (chunk,) = (tmp_path / "out/.geofish/runs").glob("*/front/c/0/0/0")
        seen.append(
            (
                chunk.stat().st_mtime_ns,
                float(gf.open_cube(chunk.parents[4])["front"].load().median()),
            )
        )

    assert seen[0] == seen[1]
    np.testing.assert_allclose([seen[0][1], seen[2][1]], np.array([1, 1.5]) / 111.2, 0.01)
    assert "front (derived again)" in " ".join(findings)
    published = gf.open_cube(tmp_path / "out/cube.zarr")
    steeper = gf.perturb(published, {"sst": {"add": xr.load_dataarray(tmp_path / "more.nc")}})
    assert float(steeper["front"][0].load().median()) == pytest.approx(1.5 / 111.2, 0.01)


def test_an_index_far_from_the_grid_takes_the_change_of_its_own_box(tmp_path):
    lon = np.arange(161, 260, 2.0)
    field(25, LAT, lon, "sst", DEGC, time=months("2001", 60)).to_netcdf(tmp_path / "wide.nc")
    field((lon - 160) / 20, LAT, lon, attrs=DEGC).to_netcdf(tmp_path / "more.nc")
    index = {"path": "wide.nc", "variable": "sst", "derive": {"box_mean": [-150, -110, -4, 4]}}
    variables = {"sst": {"path": "sst.nc"}, "index": index}
    scenarios = {"east": {"sst": {"add": {"path": "more.nc"}}}}
    plan = plan_study(load_recipe(write_study(tmp_path, variables=variables, scenarios=scenarios)))

    changes = plan.projection.changes("east", lambda label: plan.runs[label].dataset)

    np.testing.assert_allclose(gf.perturb(plan.cube.dataset, changes)["index"], 25 + 3.5, 1e-4)
    near = changes["sst"]["add"].sel(lon=slice(190))
    with pytest.raises(gf.InputError, match="needed for 150°W to 110°W"):
        gf.perturb(plan.cube.dataset, {"sst": {"add": near}})

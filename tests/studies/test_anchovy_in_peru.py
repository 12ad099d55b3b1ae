"""The published anchovy recipe, on a simulated Peru with a planted truth."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from tests.studies.simulated_peru import RUNS, true_probability, write_peru

# Coarser, shorter and with smaller searches; all else is as published.
RECIPE = {
    "extends": "anchovy",
    "title": "A simulated fish off Peru",
    "simulated": True,
    "grid": {"resolution": 0.25},
    "period": {"start": 1996, "end": 2000},
    "models": {
        "xgboost": {
            "tune": {"space": {"max_depth": [2, 3], "n_estimators": [60], "learning_rate": [0.1]}}
        },
        "gam": {"tune": {"space": {"smoothing": [0.6], "splines": [6, 10]}}},
        "water_types": {"tune": None},
    },
    "validation": {"folds": 3, "map_degrees": 1},
}


@pytest.fixture(scope="module")
def peru(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peru")
    write_peru(folder, range(1996, 2001), 6000)
    return folder


@pytest.fixture(scope="module")
def results(peru):
    return gf.run(RECIPE, peru / "out", data=peru)


@pytest.fixture(scope="module")
def stores(results):
    cube, maps = (xr.open_zarr(results.folder / name).load() for name in ("cube.zarr", "maps.zarr"))
    return cube, maps.where(maps["fished"] == 1)


def test_a_model_of_the_surveys_maps_the_truth_from_the_ocean_model(stores):
    cube, maps = stores

    errors = maps["prediction"].sel(scenario="baseline") - true_probability(
        cube["sst"], cube["coast"]
    )

    assert errors.count() > 40_000
    assert np.sqrt((errors**2).mean()) < 0.06


@pytest.mark.parametrize(
    ("name", "run"), [("TEMP+", "temp_plus"), ("WIND+", "wind_plus"), ("WIND-", "wind_minus")]
)
def test_each_run_changes_the_habitat_as_planted(stores, name, run):
    cube, maps = stores
    usual = cube.sel(time="1996").where(maps["prediction"][0].notnull())
    before, after = (
        true_probability(usual["sst"] + shift, usual["coast"]) for shift in (0, RUNS[run][0])
    )

    assert float(maps["change"].sel(scenario=name).mean()) == pytest.approx(
        float((after - before).mean()), rel=0.25
    )
    assert abs(maps["change"].sel(scenario="REFERENCE")).max() == 0


def test_shap_blames_the_warmth_for_1998(results, stores):
    model = gf.load_model(results.folder / "models/selected.geofish")

    means = gf.period_means(gf.explain(model, stores[0]), {"1998": 1998}, rest="others")

    shifts = (
        (means[:, 0] - means[:, 1]).where(stores[0]["coast"] < 200).mean(["lat", "lon"]).to_series()
    )
    assert shifts["sst"] < -5 * shifts.drop("sst").abs().max()
    assert "The model owes that mostly to sst" in " ".join(results.findings)


def test_the_cube_is_checked_against_the_surveys(results):
    scores = pd.read_csv(results.folder / "metrics.csv").query(
        "model == 'selected' and metric == 'auc'"
    )
    auc = scores[scores["fold"].isna()].set_index("split")["value"]

    assert auc["validation_cube"] == pytest.approx(auc["validation"], abs=0.02)
    assert auc["validation_cube"] != auc["validation"] > 0.85
    assert "sst 0.99" in " ".join(results.findings)


def test_the_report_has_the_figures_and_tables_of_the_method(results):
    figures, page = (
        {path.stem for path in (results.folder / "figures").iterdir()},
        results.report.read_text(),
    )

    assert {
        "agreement",
        "models",
        "water_types",
        "scenarios_by_model",
        "shap_water_types",
    } <= figures
    assert [f"figures/{name}.png" in page for name in figures] == [True] * len(figures)
    assert "Mean nasc" in page
    assert "with types found in the cube" in page


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"measured": {"coast": {"units": None}}}, "do not say what theirs is in"),
        ({"measured": {"coast": {"units": "degC"}}}, "cannot be turned into km"),
        ({"measured": {"floor": {"scale": -1}}}, "`scale: -1`"),
        ({"measured": {"coast": {"units": "m"}}}, "measured 'coast' is not the cube's"),
        (
            {
                "measured": {"deep": {"column": "bottom_depth"}},
                "features": ["sst", "oxycline", "deep"],
            },
            "`map_features`",
        ),
        (
            {
                "measured": {"echo": {"column": "nasc"}},
                "features": ["sst", "echo"],
                "map_features": ["sst", "oxycline"],
            },
            "gives away",
        ),
        ({"scenarios": {"TEMP+": {"sst": {"replace": {"path": "warm/*.nc"}}}}}, "warm"),
        (
            {"scenarios": {"TEMP+": {"sst": {"replace": {"climatology": False}}}}},
            r"Scenario 'TEMP\+'",
        ),
        ({"reference": "control"}, "Unknown reference"),
        ({"report": {"year": 1983}}, "Cannot hold 1983"),
        ({"report": {"models": ["svm"]}}, "Unknown model of the report"),
    ],
)
@pytest.mark.thorough(but="changes[0-6]-")
def test_a_mistake_is_named(peru, tmp_path, changes, message):
    with pytest.raises(gf.GeofishError, match=message):
        gf.run(RECIPE | changes, tmp_path, data=peru)

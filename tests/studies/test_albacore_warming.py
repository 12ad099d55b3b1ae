from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    recipe = {"extends": str(Path(__file__).with_name("albacore_projection.yaml"))}
    recipe |= {"uncertainty": {"replicates": 6}, "validation": {"folds": 2, "also": []}}
    recipe |= {"models": {"random_forest": {"settings": {"n_estimators": 40}}}}
    return gf.run(recipe, tmp_path_factory.mktemp("albacore"), data=data).folder


def test_high_catch_rates_lie_south_of_ten_degrees(results):
    mean = (
        xr.open_zarr(results / "maps.zarr")["prediction"]
        .sel(scenario="baseline")
        .mean("time")
        .load()
    )

    high = mean > mean.quantile(0.5)

    assert high.sum() > 50
    assert not high.sel(lat=slice(-10, 0)).any()
    assert mean.sel(lat=slice(-40, -10)).mean() > 2 * mean.sel(lat=slice(-10, 0)).mean()


def test_the_years_are_split_as_the_recipe_says_and_the_model_has_skill(results):
    rows = pd.read_csv(results / "predictions.csv", parse_dates=["time"]).query(
        "model == 'selected'"
    )
    years = rows["time"].dt.year.groupby(rows["split"]).agg(["min", "max"])
    tested = rows.query("split == 'test'")

    assert years.loc[["validation", "test"]].values.tolist() == [[1999, 2007], [2008, 2009]]
    assert np.corrcoef(tested["observed"], tested["predicted"])[0, 1] > 0.7


def test_warming_takes_the_warm_pool_outside_the_training_range(results):
    flags = (
        xr.open_zarr(results / "maps.zarr")["extrapolated"].sel(lat=-2.5, lon=162.5).mean("time")
    )

    assert flags.sel(scenario="baseline") < 0.1
    assert flags.sel(scenario="warmer") > 0.9


def test_the_habitat_moves_south_as_the_century_goes_on(results):
    table = pd.read_csv(results / "indicators.csv")
    table = table[table["time"].isna()].set_index(["zone", "indicator", "scenario"]).sort_index()

    shifts, novel = (table.loc["all", name] for name in ("shift_north_km", "novel_share"))

    soon = shifts.loc["SSP5-8.5 2050"]
    assert shifts["value"]["SSP5-8.5 2100"] < soon["value"] < -100
    assert -400 < soon["low"] < soon["value"] < soon["high"] < 100
    assert (
        novel["value"]["SSP5-8.5 2100"]
        > novel["value"]["SSP5-8.5 2050"]
        > novel["value"]["baseline"]
    )
    # Marine Regions gives Fiji's EEZ 1.28 million km².
    assert table["value"]["Fiji", "area_km2", "baseline"] == pytest.approx(1.28e6, rel=0.05)
    assert "In Fiji the mean changes by" in (results / "report.html").read_text()

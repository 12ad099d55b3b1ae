from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    recipe = Path(__file__).with_name("albacore_warming.yaml")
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

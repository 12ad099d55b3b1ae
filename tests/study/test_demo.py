import socket

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from geofish.study.simulation import OPTIMUM_DEGC, true_cpue
from geofish.study.starters import run_demo

# `make test-install` runs the demo too.
pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            socket.socket, "connect", lambda *_: pytest.fail("The demo used the network.")
        )
        return run_demo(tmp_path_factory.mktemp("demo"))


@pytest.mark.parametrize("name", ["selected", "random_forest", "xgboost"])
def test_the_model_finds_the_planted_optimum_within_a_degree(demo, name):
    model = gf.load_model(demo.folder / f"models/{name}.geofish")
    sst, chl = np.meshgrid(np.arange(12, 30, 0.1), np.linspace(0.06, 0.2, 15))

    rates = gf.predict(model, pd.DataFrame({"sst": sst.ravel(), "chl": chl.ravel()}))

    assert rates.groupby(sst.ravel()).mean().idxmax() == pytest.approx(OPTIMUM_DEGC, abs=1)


def test_the_model_beats_climatology_on_held_out_years(demo):
    rows = pd.read_csv(demo.folder / "predictions.csv").query("split == 'test'")

    rmse = ((rows["predicted"] - rows["observed"]) ** 2).groupby(rows["model"]).mean() ** 0.5

    assert (
        rows["time"].min()
        >= "2014"
        > gf.load_model(demo.folder / "models/selected.geofish").training["last"]
    )
    assert rmse["selected"] < 0.8 * rmse["climatology"]


def test_the_maps_are_closer_to_the_truth_than_even_a_perfect_climatology(demo):
    cube, maps = (xr.open_zarr(demo.folder / name).load() for name in ("cube.zarr", "maps.zarr"))
    truth = true_cpue(cube["sst"], cube["chl"])
    usual = (
        truth.sel(time=slice("2013")).groupby("time.month").mean().sel(month=truth["time.month"])
    )
    change = true_cpue(cube["sst"] + 2.2, cube["chl"]) - truth

    def error(estimate, exact):
        return float(np.sqrt(((estimate - exact).sel(time=slice("2014", None)) ** 2).mean()))

    assert error(maps["prediction"][0], truth) < 0.5 * error(usual, truth)
    assert error(maps["change"][1], change) < 0.35 * error(0, change)


def test_everything_is_labelled_as_simulated(demo):
    assert demo.findings[0].startswith("Simulated data")
    assert "Simulated data" in demo.report.read_text()
    assert gf.load_model(demo.folder / "models/selected.geofish").training["simulated"]
    for name in ("cube.zarr", "maps.zarr"):
        assert "simulated" in xr.open_zarr(demo.folder / name).attrs["comment"]


def test_a_second_demo_has_nothing_to_do(demo):
    assert run_demo(demo.folder).was_up_to_date

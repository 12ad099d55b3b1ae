import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from tests.helpers import field, months, series, variant, write_study

GRID = gf.Grid(0, 2, 0, 2, 2)
SPEED = {"units": "m s-1"}


@pytest.fixture
def build(tmp_path):
    def build(source, period=("2001-01", "2001-03"), grid=GRID, **keys):
        if source is not None:
            source.to_netcdf(tmp_path / "source.nc")
        variables = {"v": {"path": tmp_path / "source.nc", **keys}}
        return gf.build_cube(tmp_path / "cube.zarr", grid, gf.Period(*period), variables)

    return build


def test_speed_is_taken_before_any_mean_in_space_or_time(build):
    days = pd.date_range("2001", periods=90)
    signs = (-1.0) ** np.indices((90, 2, 2)).sum(axis=0)
    currents = {
        name: field(size * signs, [0.5, 1.5], [0.5, 1.5], attrs=SPEED, time=days)
        for name, size in (("uo", 0.3), ("vo", 0.4))
    }

    cube = build(xr.Dataset(currents), derive="current_speed")

    np.testing.assert_allclose(cube["v"], 0.5, rtol=1e-6)
    assert cube["v"].attrs["processing"].startswith("speed, with 'northward_current'; conservative")


@pytest.mark.parametrize("west", [170, -180, 0])
@pytest.mark.parametrize(
    "derive", [["log", {"front_strength": 2}], {"distance_to_shelf_break": {"max_km": 600}}]
)
def test_cutting_to_the_grid_changes_no_derived_value(build, west, derive):
    values = np.random.default_rng(0).gamma(40, 3.8, (50, 360))
    source = field(
        values,
        np.arange(-24.5, 25),
        np.arange(0.5, 360),
        "v",
        {"units": "m", "quantity": "sea_floor_depth"},
    )
    grid = gf.Grid(west, west + 20, -10, 10, 5)

    cube = build(source, grid=grid, derive=derive)

    whole = (
        gf.front_strength(gf.log(source), 2)
        if isinstance(derive, list)
        else gf.distance_to_shelf_break(source, max_km=600)
    )
    np.testing.assert_allclose(cube["v"], gf.regrid(whole, grid), rtol=1e-4)


def test_a_lag_and_a_running_mean_read_before_the_period_and_not_after(build):
    source = series(np.arange(14), months("2000", 14), "v")

    np.testing.assert_array_equal(build(source, derive={"lag": 1})["v"].squeeze(), [11, 12, 13])
    both = build(None, derive=[{"rolling_mean": 2}, {"lag": 2}])["v"].squeeze()
    np.testing.assert_allclose(both, [9.5, 10.5, 11.5], atol=0.01)
    with pytest.raises(gf.InputError, match="needs 1999-12 to 2000-02"):
        build(None, derive={"lag": 13})


def test_an_index_comes_from_a_box_outside_the_grid_and_years_outside_the_period(build):
    values = np.arange(48)[:, None, None] * (np.arange(0.5, 20) > 10)
    source = field(values, [0.5, 1.5], np.arange(0.5, 20), "v", time=months("1998", 48))

    cube = build(source, derive=[{"box_mean": [12, 18, 0, 2]}, {"anomaly": [1998, 1999]}])

    assert cube["v"].dims == ("time",)
    np.testing.assert_allclose(cube["v"], 30, rtol=1e-6)


def test_a_climatology_of_anomalies_leaves_out_the_reference_years(build):
    source, years = series(np.arange(48), months("1998", 48), "v"), {"start": 2001, "end": 2001}

    np.testing.assert_allclose(
        build(source, climatology=years, derive={"anomaly": [1998, 1999]})["v"], 30
    )


def test_an_edit_to_a_reference_year_redoes_every_anomaly(tmp_path):
    def build():
        variables = {"v": {"path": tmp_path / "v_*.nc", "derive": "anomaly"}}
        return gf.build_cube(tmp_path / "cube.zarr", GRID, gf.Period(2000, 2001), variables)[
            "v"
        ].values.ravel()

    for year, value in ((2000, 1), (2001, 3)):
        series([value] * 12, months(str(year), 12), "v").to_netcdf(tmp_path / f"v_{year}.nc")
    np.testing.assert_allclose(build(), np.repeat([-1, 1], 12))
    series([7] * 12, months("2001", 12), "v").to_netcdf(tmp_path / "v_2001.nc")
    np.testing.assert_allclose(build(), np.repeat([-3, 3], 12))


def test_an_empty_month_may_be_filled_if_the_recipe_says_so(build):
    cube = build(series([1, np.nan, 3], months("2001", 3), "v"), derive={"fill_gaps": {"steps": 1}})

    np.testing.assert_array_equal(
        cube[["v", "v_filled"]].to_dataarray().squeeze(), [[1, 2, 3], [0, 1, 0]]
    )


def test_flags_are_stored_but_are_not_features_and_a_distance_stays_positive(tmp_path):
    changes = {
        "sst": {"derive": {"fill_gaps": {"km": 150}}},
        "coast": {"derive": "distance_to_coast"},
    }
    results = gf.run(variant(write_study(tmp_path), variables=changes), tmp_path / "out")

    cube = gf.open_cube(results.folder / "cube.zarr")
    assert cube["sst_filled"].max() == 1
    model = gf.load_model(results.folder / "models/selected.geofish")
    assert [feature.name for feature in model.features] == ["sst", "chl", "coast"]
    assert "sst_filled" not in gf.match(gf.read_records(tmp_path / "logbook.csv"), cube)
    assert gf.perturb(cube, {"coast": {"add": -5000}})["coast"].max() == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"derive": "isoterm_depth"}, "Did you mean 'isotherm_depth'"),
        ({"derive": "isotherm_depth"}, "needs its `value`"),
        ({"derive": {"isotherm_depth": "warm"}}, "`value` of 'isotherm_depth' is 'warm'"),
        ({"derive": {"lag": {"step": 1}}}, "Did you mean 'steps'"),
        ({"derive": {"lag": -1}}, "whole number from 1"),
        ({"derive": {"lag": 10**9}}, "whole number from 1"),
        ({"derive": {"lag": 1, "log": None}}, "or a list of those"),
        ({"derive": [{"lag": 1}, "log"]}, "Put it first"),
        ({"derive": [{"fill_gaps": 1}, {"lag": 1}]}, "must come last"),
        ({"derive": "fill_gaps"}, "needs a bound"),
        ({"derive": "heat_content", "depth": 0}, "Leave out `depth`"),
        ({"derive": "current_speed", "variable": "v"}, "takes eastward_current, northward_current"),
        ({"derive": "anomaly"}, "two years or more"),
        ({"derive": {"anomaly": [1981, 2010]}}, "reference period needs 1981-01 to 2010-12"),
        ({"derive": "distance_to_coast"}, "its only key"),
        ({"derive": {"box_mean": [0, 20, 0, 2]}}, "reaches beyond"),
    ],
)
def test_a_mistake_in_a_derivation_is_named(build, keys, message):
    with pytest.raises(gf.InputError, match=message):
        build(series(np.arange(1, 25), months("2000", 24), "v"), **keys)

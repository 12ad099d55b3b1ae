"""Each scenario's cube is held against one built from source files that were changed by hand."""

import numpy as np
import pytest
import xarray as xr

import geofish as gf
from geofish.scenarios.perturbing import effects_of
from tests.helpers import counting, field, months

LAT, LON = np.arange(-7.75, 0, 0.5), np.arange(176.25, 184, 0.5)
DEPTHS = np.array([0.0, 50, 100, 200, 400])
GRID, PERIOD = gf.Grid(178, -178, -6, -2, 1), gf.Period(2002, 2003)
TIME = months("2001", 36)
PROFILE = {0: 1, 200: 0.5, 400: 0}
SHARES = xr.DataArray([1, 0.875, 0.75, 0.5, 0], {"depth": DEPTHS})
AT_THE_SURFACE = xr.DataArray([1, 0, 0, 0, 0], {"depth": DEPTHS})
OF_SST = {
    "sst": None,
    "sst_before": {"lag": 2},
    "sst_mean": {"rolling_mean": 3},
    "sst_box": {"box_mean": [179, 181, -5, -3]},
    "front": "front_strength",
}


def ocean():
    generator = np.random.default_rng(0)
    surface = 27 + 0.3 * LAT[:, None] + generator.normal(0, 0.3, (36, 1, 16, 16))
    values = surface - 0.045 * DEPTHS[:, None, None]
    coords = {"time": TIME, "depth": DEPTHS}
    return xr.Dataset(
        {
            "thetao": field(values, LAT, LON, attrs={"units": "degC"}, **coords),
            "so": field(
                35 + 0.002 * DEPTHS[:, None, None], LAT, LON, attrs={"units": "psu"}, **coords
            ),
            "chl": field(
                generator.uniform(0.1, 1, (36, 16, 16)),
                LAT,
                LON,
                attrs={"units": "mg m-3"},
                time=TIME,
            ),
        }
    ).assign_coords(depth=("depth", DEPTHS, {"units": "m", "positive": "down"}))


def built(folder, source):
    folder.mkdir(exist_ok=True)
    source.to_netcdf(path := folder / "ocean.nc")
    warmth = {"path": path, "variable": "thetao"}
    variables = {name: warmth | {"depth": 0, "derive": derive} for name, derive in OF_SST.items()}
    variables |= {
        "sst_anomaly": warmth | {"depth": 0, "derive": "anomaly"},
        "t150": warmth | {"depth": 150},
        "d20": warmth | {"derive": {"isotherm_depth": 20}},
        "mixed": {"path": path, "variable": ["thetao", "so"], "derive": "mixed_layer_depth"},
        "log_chl": {"path": path, "variable": "chl", "derive": "log10"},
        "chl_anomaly": {"path": path, "variable": "chl", "derive": "anomaly"},
    }
    return gf.build_cube(folder / "cube.zarr", GRID, PERIOD, variables)


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return built(tmp_path_factory.mktemp("cube"), ocean())


def with_more(name, amount, operation=np.add):
    source = ocean()
    source[name].values = operation(source[name], amount).transpose(*source[name].dims).values
    return source


def assert_alike(changed, expected, names):
    for name in names:
        assert changed[name].notnull().all()
        np.testing.assert_allclose(changed[name], expected[name], 2e-4, 2e-5, err_msg=name)


def test_a_number_shifts_lags_and_means_without_the_source_and_spares_the_deep(cube, tmp_path):
    changes = {"sst": {"add": 2.2}}

    changed = gf.perturb(cube, changes)

    assert_alike(changed, built(tmp_path, with_more("thetao", 2.2 * AT_THE_SURFACE)), OF_SST)
    np.testing.assert_allclose(changed["sst_anomaly"], cube["sst_anomaly"] + 2.2, atol=1e-5)
    assert {name: own.how for name, own in effects_of(cube, changes).items()} == dict.fromkeys(
        ["sst", "sst_before", "sst_mean", "sst_box", "sst_anomaly"], "shifted"
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"sst": {"add": 2, "profile": PROFILE}},
        {"temperature": {"add": {0: 2, 200: 1, 400: 0}}},
        {"thetao": {"add": 2 * SHARES}},
    ],
)
@pytest.mark.thorough(but="changes2")
def test_a_profile_reaches_the_depths_and_the_isotherm_is_derived_again(cube, tmp_path, changes):
    changed = gf.perturb(cube, changes)

    expected = built(tmp_path, with_more("thetao", 2 * SHARES))
    assert_alike(changed, expected, [*OF_SST, "t150", "d20", "mixed"])
    np.testing.assert_allclose(changed["t150"] - cube["t150"], 1.25, atol=1e-5)
    assert (changed["d20"] - cube["d20"]).min() > 20


def test_a_field_is_interpolated_so_that_it_makes_no_false_front(cube, tmp_path):
    coarse = field(
        0.2 * np.arange(-11, 4, 2.0)[:, None] + 2, np.arange(-11, 4, 2), np.arange(173, 188, 2)
    )
    season = xr.DataArray(np.arange(1, 13) / 6, {"month": np.arange(1, 13)})

    changed = gf.perturb(cube, {"sst": {"add": (season * coarse).assign_attrs(units="K")}})

    source = ocean()
    amount = source["time"].dt.month / 6 * (0.2 * source["lat"] + 2)
    expected = built(tmp_path, with_more("thetao", amount * AT_THE_SURFACE))
    assert_alike(changed, expected, ["sst", "sst_before", "sst_mean", "sst_box", "front"])
    assert abs(changed["front"] - cube["front"]).max() > 1e-3


def test_a_ratio_moves_a_logarithm_and_an_anomaly_from_the_unchanged_mean(cube, tmp_path):
    changed = gf.perturb(cube, {"chlorophyll": {"scale": 0.5}})

    assert_alike(changed, built(tmp_path, with_more("chl", 0.5, np.multiply)), ["log_chl"])
    chl = gf.regrid(ocean()["chl"][12:], GRID).values
    np.testing.assert_allclose(changed["chl_anomaly"], cube["chl_anomaly"] - chl / 2, atol=1e-5)


def test_what_lies_below_a_logarithms_floor_stays_there(tmp_path):
    field([0, 0.8], [0.5, 1.5], [0.5, 1.5], "chl", {"units": "mg m-3"}).to_netcdf(tmp_path / "a.nc")
    keys = {"path": tmp_path / "a.nc", "variable": "chl", "derive": {"log10": {"floor": 0.01}}}
    cube = gf.build_cube(tmp_path / "cube.zarr", gf.Grid(0, 2, 0, 2, 1), PERIOD, {"log": keys})

    changed = gf.perturb(cube, {"chlorophyll": {"scale": 0.125}})

    np.testing.assert_allclose(changed["log"][0], [-2, -1], 1e-5)


def test_another_run_brings_what_is_derived_from_its_variable(cube, tmp_path):
    other = with_more("thetao", 0.1 * ocean()["lon"] - 17)
    expected = built(tmp_path, other)

    surface = gf.perturb(cube, {"sst": {"replace": tmp_path / "ocean.nc"}})
    column = gf.perturb(
        cube, {name: {"replace": tmp_path / "ocean.nc"} for name in ("thetao", "so")}
    )
    given = gf.perturb(cube, {"sst": {"replace": expected["sst"]}})

    assert_alike(surface, expected, OF_SST)
    assert_alike(surface, cube, ["t150", "d20"])
    assert_alike(column, expected, ["sst", "t150", "d20", "mixed"])
    assert_alike(given, expected, ["sst", "sst_before", "sst_mean"])
    for own in (surface, given):
        np.testing.assert_allclose(
            own["sst_anomaly"] - cube["sst_anomaly"], expected["sst"] - cube["sst"], atol=1e-4
        )


def test_a_cut_cube_is_derived_again_as_it_was_cut(cube):
    changes = {"sst": {"add": 2, "profile": PROFILE}}
    whole = gf.perturb(cube, changes)["d20"]

    for cut in ({"time": slice(5, 9), "lat": slice(1, 3)}, {"time": 7}):
        np.testing.assert_allclose(gf.perturb(cube.isel(cut), changes)["d20"], whole.isel(cut))


def test_a_change_of_its_own_holds_a_variable_fixed(cube):
    changed = gf.perturb(cube, {"sst": {"add": 2}, "sst_mean": {"add": 0}})

    assert_alike(changed, cube, ["sst_mean"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"temperature": {"add": 2}}, "does not warm alike"),
        (
            {"sst": {"add": 2, "profile": PROFILE}, "t150": {"add": 1, "profile": PROFILE}},
            "all reach",
        ),
        ({"log_chl": {"add": 1, "profile": PROFILE}}, "depth of 'log_chl' is not known"),
        ({"sst": {"add": 2, "profile": {-5: 1}}}, "numbers by metres"),
        ({"sst": {"add": field(1, [0, 1], [0, 1])}}, "wider field"),
        ({"sst": {"add": field(1, LAT, LON, attrs={"units": "degC/decade"})}}, "as a `trend`"),
        ({"sst": {"add": field(1, LAT, LON, time=TIME[:20])}}, "lacks some of the cube's times"),
        ({"sst": {"add": field(1, LAT, LON, month=[1, 2])}}, "whole year"),
        ({"sst": {"scale": field(1, LAT, LON, attrs={"units": "degC"})}}, "expected a ratio"),
        ({"sst": {"add": 1, "cap": 2}}, "expected `add` or `scale`"),
        ({"sst": {"trend": field(1, LAT, LON), "until": 2050}}, "lacks `since`"),
        ({"thetao": {"replace": "other.nc"}, "so": {"add": 1}}, "other.nc"),
    ],
)
def test_a_change_that_could_mislead_is_refused(cube, changes, message):
    with pytest.raises(gf.GeofishError, match=message):
        gf.perturb(cube, changes)


def test_a_cube_made_in_python_is_followed_where_its_values_bear_that_out():
    sst = ocean()["thetao"].isel(depth=0, drop=True).rename("sst")
    cube = xr.Dataset(
        {
            "sst": sst,
            "smooth": gf.rolling_mean(sst, 3),
            "front": gf.front_strength(sst),
            "odd": gf.anomaly(sst),
            "t100": gf.at_depth(ocean()["thetao"], 100).assign_attrs(quantity="temperature"),
        }
    )

    changed = gf.perturb(cube, {"sst": {"scale": 1.1, "profile": {0: 1, 100: 0.5}}})

    for name, factor in {"smooth": 1.1, "front": 1.1, "t100": 1.05}.items():
        np.testing.assert_allclose(changed[name], cube[name] * factor, 1e-3, 1e-6)
    np.testing.assert_allclose(changed["odd"], cube["odd"] + 0.1 * sst, atol=1e-4)


def test_arithmetic_on_a_variable_is_neither_shifted_like_it_nor_left_behind(cube):
    for name, made in {"squared": cube["sst"] ** 2, "sst_lag1": cube["sst"].drop_attrs()}.items():
        with pytest.raises(gf.InputError, match=f"'{name}' seems to be made from 'sst'"):
            gf.perturb(cube.assign({name: made}), {"sst": {"add": 1}})


def test_water_does_not_cool_below_freezing_and_nothing_is_read_early():
    reads = []
    cube = counting(field([[5, -2.5]], [0], [0, 1], "sst", {"units": "degC"}), 1, reads)

    changed = gf.perturb(cube, {"sst": {"add": -10}})

    assert reads == []
    np.testing.assert_allclose(changed["sst"], [[-1.9, -2.5]])


def test_a_terrain_following_model_is_warmed_at_its_own_depths(data, tmp_path):
    (path,) = (data / "formats/models").glob("*[Nn]ordic*")
    source = gf.open_field(path, "temp")
    middle = [float(source[name].median()) for name in ("lon", "lat")]
    west, south = np.round(middle, 1) - 0.1
    grid = gf.Grid(west, west + 0.2, south, south + 0.2, 0.1)
    day = str(source["time"].values[0])[:10]
    keys = {
        "path": path,
        "variable": "temp",
        "regrid": "nearest",
        "min_coverage": 0,
        "partial": True,
    }
    variables = {"layer": keys | {"derive": {"layer_mean": [0, 20]}}}
    cube = gf.build_cube(tmp_path / "cube.zarr", grid, gf.Period(day, day, "day"), variables)
    by_depth = field(
        np.array([2, 0])[:, None, None], np.arange(50, 80), np.arange(-10, 40), depth=[0, 100]
    )

    for change in (
        {"add": {0: 2, 100: 0}},
        {"add": by_depth},
        {"add": by_depth[0], "profile": {0: 1, 100: 0}},
    ):
        warming = (gf.perturb(cube, {"temp": change})["layer"] - cube["layer"]).values
        assert np.isfinite(warming).any()
        np.testing.assert_allclose(warming[np.isfinite(warming)], 1.8, atol=0.01)

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from sklearn.linear_model import LinearRegression

import geofish as gf
from geofish.maps import geotiff, layers
from tests.helpers import counting, field, habitat_table, months

LAT, LON = [-12.5, -7.5], [177.5, 182.5, 187.5]


@pytest.fixture
def cube():
    generator = np.random.default_rng(0)
    sst = generator.uniform(16, 22, (14, 2, 3))
    sst[:, 0, 0] = np.nan
    return xr.Dataset(
        {
            "sst": field(sst, LAT, LON, attrs={"units": "degC"}, time=months("2001", 14)),
            "chl": field(
                generator.uniform(0.2, 0.9, (12, 2, 3)),
                LAT,
                LON,
                attrs={"units": "mg m-3"},
                month=np.arange(1, 13),
            ),
            "wind": field(generator.random((2, 3)), LAT, LON),
            "oni": ("time", generator.random(14)),
        }
    )


def linear(weights):
    """A model that is exactly this weighted sum of its features."""
    table = habitat_table(200).query("lat < -15 or lon != 187.5")
    generator = np.random.default_rng(0)
    table = table.assign(
        month=table["time"].dt.month,
        **{n: generator.random(len(table)) for n in ("wind", "oni", "chl_lag2")},
    )
    table = table.assign(sst_lag1=generator.uniform(15, 25, len(table)))
    table.attrs["step"] = "month"
    table["y"] = sum(
        weight * table[name].astype(np.float32).astype(float) for name, weight in weights.items()
    )
    return gf.fit(table, "y", list(weights), LinearRegression())


@pytest.mark.parametrize("chunks", [None, {"time": 5, "lon": 2}])
@pytest.mark.parametrize("cells", [4, 10**6])
def test_a_map_is_the_model_applied_to_every_kind_of_feature(cube, chunks, cells, monkeypatch):
    monkeypatch.setattr(layers, "CELLS_IN_A_BLOCK", cells)
    weights = {
        "chl": 3,
        "sst": 2,
        "sst_lag1": -1,
        "chl_lag2": 5,
        "wind": 7,
        "oni": 4,
        "lat": 0.5,
        "lon": 0.1,
        "month": 1,
    }
    month = cube["time.month"]
    chl, chl_before = (
        cube["chl"].sel(month=(month - 1 - lag) % 12 + 1).drop_vars("month") for lag in (0, 2)
    )
    expected = (
        2 * cube["sst"] - cube["sst"].shift(time=1) + 3 * chl + 5 * chl_before + 7 * cube["wind"]
    )
    expected += 4 * cube["oni"] + 0.5 * cube["lat"] + 0.1 * cube["lon"] + month

    result = gf.predict(linear(weights), cube.chunk(chunks) if chunks else cube)

    assert result.chunks is not None
    xr.testing.assert_allclose(result, expected, rtol=1e-5)


def test_a_map_agrees_with_the_prediction_for_its_matched_records(cube):
    model = gf.fit(habitat_table(), "cpue", ["sst", "chl", "lon", "month"])
    records = pd.DataFrame(
        {"lon": [-172.5, 177.5], "lat": -7.5, "time": pd.to_datetime(["2001-05-09", "2002-02-01"])}
    )

    mapped = gf.match(records, gf.predict(model, cube))["prediction"]

    np.testing.assert_allclose(mapped, gf.predict(model, gf.match(records, cube)), rtol=1e-6)


def test_longitude_means_the_same_in_either_convention(cube):
    east = cube.isel(lon=[1, 2])

    result = gf.predict(linear({"lon": 1, "sst": 0}), east.assign_coords(lon=east["lon"] - 360))

    np.testing.assert_allclose(result[0, 0], [182.5, 187.5], rtol=1e-6)


def test_climatologies_alone_give_a_climatology(cube):
    assert gf.predict(linear({"chl": 1}), cube).dims == ("month", "lat", "lon")


def test_land_stays_empty_even_if_the_features_cover_it(cube):
    for weights in ({"wind": 1}, {"lat": 1, "oni": 1}):
        assert gf.predict(linear(weights), cube)[..., 0, 0].isnull().all()


def test_predicting_reads_nothing_until_asked(cube):
    reads = []

    result = gf.predict(
        linear({"sst": 1}), cube.assign(sst=counting(cube["sst"], (7, 2, 3), reads))
    )

    assert reads == []
    result[0].load()
    assert reads == [(0, 0, 0)]


def test_classes_are_a_dimension(cube):
    table = habitat_table()
    model = gf.fit(
        table.assign(grade=pd.cut(table["sst"], [0, 18, 20, 30], labels=["cold", "mild", "warm"])),
        "grade",
    )

    result = gf.predict(model, cube).load()

    np.testing.assert_allclose(result.sum("class")[:, 1], 1, rtol=1e-6)
    assert (result.sel({"class": "warm"}).values[cube["sst"].values > 20.5] > 0.9).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda cube: cube.assign(sst=cube["sst"].assign_attrs(units="K")),
            "'sst' is in K in this cube, but the model was fitted on degC",
        ),
        (lambda cube: cube.assign(sst=(cube["sst"] + 273.15).drop_attrs()), "Convert it"),
        (lambda cube: cube.sel(lat=slice(0, -20)), "selection is empty"),
        (lambda cube: cube.rename(sst="SST"), "Did you mean 'SST'"),
        (lambda cube: cube.assign_coords(time=pd.date_range("2001", periods=14)), "step is a day"),
    ],
)
def test_a_cube_that_does_not_suit_the_model_fails(cube, change, message):
    with pytest.raises(gf.InputError, match=message):
        gf.predict(linear({"sst": 1, "sst_lag1": 1}), change(cube)).load()


def test_a_month_cannot_stand_for_its_quarter(cube):
    with pytest.raises(gf.InputError, match="'month' changes within"):
        gf.predict(linear({"sst": 1, "month": 1}), gf.resample(cube, "quarter"))


def test_one_selected_time_takes_its_own_month_of_a_climatology(cube):
    model = linear({"sst": 1, "chl": 5, "wind": 1})

    xr.testing.assert_allclose(gf.predict(model, cube.isel(time=13)), gf.predict(model, cube)[13])


def test_points_mark_as_fished_only_the_cells_that_hold_them():
    cube = field(20, [0.25, 0.75], [0.25, 0.75], "sst").rename(lat="latitude", lon="longitude")

    maps = gf.project(linear({"sst": 1}), cube, records=pd.DataFrame({"lon": [0.6], "lat": 0.1}))

    np.testing.assert_array_equal(maps["fished"], [[0, 1], [0, 0]])


def test_scenarios_reach_lags_and_report_the_change(cube):
    scenarios = {"warmer": {"sst": {"add": 2.2}}, "poorer": {"chl": {"scale": 0.5}}}

    maps = gf.project(linear({"sst": 2, "sst_lag1": 1, "chl": 10}), cube, scenarios).isel(
        time=slice(1, 12), lat=1
    )

    assert list(maps["scenario"].values) == ["baseline", "warmer", "poorer"]
    np.testing.assert_allclose(maps["change"][0], 0)
    np.testing.assert_allclose(maps["change"][1], 6.6, atol=1e-4)
    np.testing.assert_allclose(maps["change"][2], -5 * cube["chl"][1:, 1], atol=1e-4)


def test_a_concentration_stops_at_zero_and_a_temperature_does_not(cube):
    changed = gf.perturb(cube, {"chl": {"add": -5}, "sst": {"scale": 0, "add": -1}})

    assert (changed["chl"].max(), changed["sst"].max()) == (0, -1)
    assert changed["sst"].count() == cube["sst"].count()
    assert changed["sst"].attrs["units"] == "degC"


def test_maps_mark_extrapolation_and_cells_never_fished(cube):
    maps = gf.project(linear({"sst": 1}), cube, {"hot": {"sst": {"add": 10}}}).load()

    np.testing.assert_array_equal(maps["extrapolated"][:, 0, 0], [[np.nan, 0, 0], [np.nan, 1, 1]])
    np.testing.assert_array_equal(maps["fished"], [[1, 1, 0], [0, 0, 0]])


def test_cpue_is_called_a_catch_rate(cube):
    assert "catch rate" in gf.predict(gf.fit(habitat_table()), cube).attrs["long_name"]


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ({"a": {"chl": {"add": 1}}}, "does not use"),
        ({"a": {"ssst": {"add": 1}}}, "Did you mean 'sst'"),
        ({"a": {"sst": {"plus": 1}}}, "Choose from: add, scale"),
        ({"a": {"sst": 2}}, "expected a change"),
        ({"a": {"sst": {"scale": -0.1}}}, "0.9 is a tenth less"),
        ({"baseline": {"sst": {"add": 1}}}, "Rename"),
    ],
)
def test_a_scenario_that_cannot_mean_anything_fails(cube, scenarios, message):
    with pytest.raises(gf.InputError, match=message):
        gf.project(linear({"sst": 1}), cube, scenarios)


@pytest.mark.parametrize("name", ["maps.zarr", "maps.nc"])
def test_maps_are_written_whole_and_can_be_written_again(cube, tmp_path, name):
    gf.write_maps(gf.project(linear({"sst": 1}), cube), tmp_path / name)
    maps = gf.project(linear({"sst": 2}), cube, {"très chaud": {"sst": {"add": 1}}})

    gf.write_maps(maps, tmp_path / name)

    with xr.open_dataset(tmp_path / name) as written:
        xr.testing.assert_equal(
            written.assign_coords(scenario=written["scenario"].astype(object)), maps
        )


@pytest.mark.parametrize(
    ("bands", "structure"), [(99, ("LAYOUT", "COG")), (9, ("INTERLEAVE", "BAND"))]
)
def test_a_geotiff_has_north_up_and_dated_bands(cube, tmp_path, monkeypatch, bands, structure):
    monkeypatch.setattr(geotiff, "MOST_INTERLEAVED_BANDS", bands)
    prediction = gf.predict(linear({"sst": 1}), cube.chunk(time=5, lon=2))

    gf.write_maps(prediction, tmp_path / "maps.tif")

    with rasterio.open(tmp_path / "maps.tif") as raster:
        assert structure in raster.tags(ns="IMAGE_STRUCTURE").items()
        assert tuple(raster.bounds) == (175, -15, 190, -5)
        assert raster.descriptions[13] == "2002-02"
        np.testing.assert_array_equal(raster.read(), prediction[:, ::-1])
    assert [entry.name for entry in tmp_path.iterdir()] == ["maps.tif"]


def test_a_geotiff_of_one_scenario_names_it(cube, tmp_path):
    maps = gf.project(linear({"sst": 1}), cube, {"warmer": {"sst": {"add": 2}}})

    gf.write_maps(maps.sel(scenario=["warmer"]), tmp_path / "maps.tif")

    with rasterio.open(tmp_path / "maps.tif") as raster:
        assert (raster.tags()["scenario"], raster.descriptions[0]) == ("warmer", "2001-01")


@pytest.mark.parametrize("name", ["notes.txt", "prediction/notes.txt", "prediction/c/0/0/0.txt"])
def test_a_file_anywhere_in_a_store_keeps_it_from_being_replaced(cube, tmp_path, name):
    prediction, store = gf.predict(linear({"sst": 1}), cube), tmp_path / "maps.zarr"
    gf.write_maps(prediction, store)
    (store / name).write_text("mine")

    with pytest.raises(gf.StoreError, match=f"holds {name}, which"):
        gf.write_maps(prediction, store)
    assert (store / name).read_text() == "mine"


def test_maps_replace_no_other_file(cube, tmp_path):
    prediction = gf.predict(linear({"sst": 1}), cube)
    gf.write_cube(cube, tmp_path / "cube.zarr")
    cube.to_netcdf(tmp_path / "cube.nc")
    (tmp_path / "photo.tif").write_text("mine")

    gf.write_maps(prediction, tmp_path / "edited.nc")
    xr.Dataset({"mine": 1}).to_netcdf(tmp_path / "edited.nc", mode="a")

    for name in ("cube.zarr", "cube.nc", "photo.tif", "edited.nc"):
        with pytest.raises(gf.StoreError, match="exists"):
            gf.write_maps(prediction, tmp_path / name)
    with pytest.raises(gf.InputError, match=r"\.zarr, \.nc, \.tif"):
        gf.write_maps(prediction, tmp_path / "maps.png")

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from tests.helpers import counting, field, months, series


def points(lon, lat, time="2000-01-10", **columns):
    table = pd.DataFrame({"lon": np.atleast_1d(lon), "lat": lat, **columns})
    return table.assign(time=pd.to_datetime(time))


def random_cube(seed, chunks=None):
    generator = np.random.default_rng(seed)
    values = generator.random((9, 10, 20))
    values[generator.random(values.shape) < 0.1] = np.nan
    sst = field(
        values,
        np.arange(40.5, 50),
        np.arange(170.5, 190),
        "sst",
        {"units": "degC"},
        time=months("2000", 9),
    )
    return sst.chunk(dict(zip(sst.dims, chunks, strict=True))) if chunks else sst


CHUNKS = st.sampled_from([None, (1, 3, 7), (4, 10, 20)])


@given(seed=st.integers(0, 999), chunks=CHUNKS)
def test_a_point_gets_what_xarray_selects(seed, chunks):
    cube, generator = random_cube(seed, chunks), np.random.default_rng(seed)
    lon, lat = generator.uniform(170, 190, 50), generator.uniform(40, 50, 50)
    time = pd.Timestamp("2000") + pd.to_timedelta(generator.uniform(0, 270, 50), "D")

    table = gf.match(points((lon + 180) % 360 - 180, lat, time), cube, coast_km=0)

    where = {"lon": lon, "lat": lat, "time": time.to_period("M").to_timestamp()}
    expected = cube.sel(
        {dim: xr.DataArray(at, dims="row") for dim, at in where.items()}, method="nearest"
    )
    np.testing.assert_array_equal(table["sst"], expected)


@given(seed=st.integers(0, 999), chunks=CHUNKS, west=st.sampled_from([170, 175, 177.5, 185]))
def test_a_gridded_record_gets_the_mean_over_its_cell_and_period(seed, chunks, west):
    cube = random_cube(seed, chunks)
    record = points(
        west + 2.5 - 360, 42.5, "2000-04-01", cell_size=5, time_end=pd.Timestamp("2000-07-01")
    )

    table = gf.match(record, cube)

    width = np.clip(
        np.minimum(cube["lon"] + 0.5, west + 5) - np.maximum(cube["lon"] - 0.5, west), 0, 1
    )
    area = width * np.cos(np.radians(cube["lat"])) * (cube["lat"] < 45)
    monthly = cube[3:6].weighted(area).mean(["lat", "lon"]).values
    assert table["sst"].item() == pytest.approx(np.average(monthly, weights=[30, 31, 30]), rel=1e-5)


def test_cells_are_half_open_and_180_is_one_place():
    lon = np.arange(-177.5, 180, 5)
    cube = field(lon, np.arange(-87.5, 90, 5), lon)

    table = gf.match(points([180, -180, 5, 4.999, 360], [0, 0, 0, 90, -90]), cube)

    assert list(table["value"]) == [-177.5, -177.5, 7.5, 2.5, 2.5]


def test_records_outside_the_cube_get_nothing_and_keep_their_place():
    cube = series([1, 2, 3], months("2000", 3))
    records = points(
        [1, 1, 1, 2.01, np.nan, 1, 3],
        1,
        [
            "2000-02-01",
            "1999-12-31",
            "2000-04-01",
            "2000-02-01",
            "2000-02-01",
            "2000-02-01",
            "2000-02-01",
        ],
        cell_size=[0, 0, 0, 0, 0, 2, 3],
        time_end=pd.to_datetime([None] * 5 + ["2000-05-01", None]),
    ).set_axis(list("gfedcba"))

    table = gf.match(records, cube)

    np.testing.assert_array_equal(table["value"], [2] + [np.nan] * 6)
    assert list(table.index) == list("gfedcba")
    assert "value" not in records


def test_a_coastal_point_takes_the_nearest_sea_within_the_distance():
    values = np.array([[1, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, 2]] * 3)
    cube = field(values, [59.9, 60, 60.1], 179.65 + 0.1 * np.arange(8))
    records = points([179.75, -179.75, 179.98, 179.65], 60)

    table = gf.match(records, cube, coast_km=10)

    np.testing.assert_array_equal(table["value"], [1, 2, np.nan, 1])
    # A twentieth of a degree of longitude at 60°N.
    np.testing.assert_allclose(table["sea_distance_km"], [2.78, 2.78, 0, 0], atol=0.01)
    assert "2 points" in table.attrs["notes"][0]
    assert gf.match(records, cube, coast_km=20)["value"][2] == 1
    assert gf.match(records, cube, coast_km=0)["value"].count() == 1


def test_a_gridded_record_on_land_borrows_nothing():
    cube = field([1, np.nan], [0.5, 1.5], [0.5, 1.5])

    np.testing.assert_array_equal(
        gf.match(points([0.5, 1.5], 0.5, cell_size=1), cube)["value"], [1, np.nan]
    )


def test_lags_follow_the_calendar_for_every_kind_of_variable():
    cube = xr.Dataset(
        {
            "sst": series([1, 2, 4], months("2000", 4).delete(2), attrs={"units": "degC"}),
            "chl": field(
                np.arange(1, 13)[:, None, None], [0.5, 1.5], [0.5, 1.5], month=np.arange(1, 13)
            ),
            "floor": field(9, [0.5, 1.5], [0.5, 1.5]),
            "oni": ("time", [0.1, 0.2, 0.4]),
        }
    )

    table = gf.match(
        points([1, 1, 1], 1, ["2000-01-31", "2000-03-31", "2000-04-30"]), cube, lags=[1]
    )

    np.testing.assert_allclose(table["sst"], [1, np.nan, 4])
    np.testing.assert_allclose(table["sst_lag1"], [np.nan, 2, np.nan])
    np.testing.assert_allclose(table["chl_lag1"], [12, 2, 3])
    np.testing.assert_allclose(table["oni_lag1"], [np.nan, 0.2, np.nan])
    assert "floor_lag1" not in table
    assert table.attrs["units"]["sst_lag1"] == "degC"


def test_records_of_a_climatology_match_one():
    records = pd.DataFrame({"lon": [1], "lat": 1, "quarter": 1})
    chl = field(np.arange(12)[:, None, None], [0.5, 1.5], [0.5, 1.5], month=np.arange(1, 13))

    assert gf.match(records, chl)["value"].item() == pytest.approx((28 + 2 * 31) / 90)
    with pytest.raises(gf.InputError, match="no year"):
        gf.match(records, series([1, 2], months("2001", 2)))


@pytest.mark.parametrize(
    ("dating", "expected"),
    [
        ({"year": 2001, "month": 1, "day": 2}, 1),
        ({"year": 2001, "month": 1}, 15),
        ({"time": pd.Period("2001-01")}, 15),
    ],
)
def test_a_table_made_by_hand_may_be_dated_in_other_ways(dating, expected):
    cube = series(np.arange(40), pd.date_range("2001", periods=40))

    assert gf.match(pd.DataFrame({"lon": [1], "lat": 1, **dating}), cube)[
        "value"
    ].item() == pytest.approx(expected)


def test_only_the_chunks_touched_are_read_and_each_once():
    reads = []
    cube = counting(random_cube(0).fillna(0), (3, 5, 10), reads)

    gf.match(
        points([171, 172, 189], [41, 42, 49], ["2000-02-01", "2000-03-01", "2000-09-01"]),
        cube,
        lags=[1],
    )

    assert sorted(reads) == [(0, 0, 0), (2, 1, 1)]


def test_a_records_own_column_is_not_overwritten():
    table = gf.match(points(1, 1, sst=25), series([20], months("2000", 1), "sst"))

    assert table.loc[0, ["sst", "sst_recorded"]].tolist() == [20, 25]


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (points(45, 175), {}, "not swapped"),
        (points(175, 45), {"variables": ["ssst"]}, "Did you mean 'sst'"),
        (points(175, 45), {"lags": [-1]}, "0 or more"),
        (points(175, 45).drop(columns="time"), {}, "no year"),
        (points(175, 45).assign(time="01/02/2000"), {}, "not dates"),
        (points(175, 45).drop(columns="lon"), {}, "expected `lon`"),
        (points(175, "45N"), {}, "expected numbers"),
        ("log.csv", {}, "as read_records gives"),
        (points(175, 45)[:0], {}, "selection is empty"),
    ],
)
def test_bad_arguments_fail(records, options, message):
    with pytest.raises(gf.InputError, match=message):
        gf.match(records, random_cube(0), **options)


def test_a_variable_with_depths_fails():
    with pytest.raises(gf.InputError, match="Give it a `depth`"):
        gf.match(points(0, 0), field(1, [0], [0], depth=[0, 10]))

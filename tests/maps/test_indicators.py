import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from tests.helpers import field, months, series

R, KM = 6371.0, 111.195


def scenarios(before, after, lat, lon, **leading):
    return field([before, after], lat, lon, "prediction", scenario=["baseline", "later"], **leading)


def of(table, scenario="later", zone="all"):
    rows = table[(table["scenario"] == scenario) & (table["zone"] == zone)]
    return rows.set_index("indicator")["value"]


def band(south, north, degrees):
    return R**2 * np.radians(degrees) * (np.sin(np.radians(north)) - np.sin(np.radians(south)))


def test_areas_gain_and_loss_are_those_of_the_sphere():
    maps = scenarios([[3, 0], [0, 0]], [[0, 0], [2, 1]], [15, 45], [5, 15])

    found = of(gf.indicators(maps, threshold=1))

    low, high = band(0, 30, 10), band(30, 60, 10)
    expected = {
        "suitable_km2": 2 * high,
        "gain_km2": 2 * high,
        "loss_km2": low,
        "mean": 3 * high / (2 * low + 2 * high),
        "change_percent": 100 * (high / low - 1),
        "effective_km2": 9 / 5 * high,
        "centre_lon": 25 / 3,
        "centre_lat": 45,
        "shift_north_km": 30 * KM,
        "south_edge": 31.5,
        "north_edge": 58.5,
        "west_edge": 0.75,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


@given(st.integers(0, 35), st.sampled_from([-180, 0]), st.booleans())
def test_a_shift_is_the_short_way_round_wherever_the_map_is_cut(column, west, is_reversed):
    before = np.roll(np.r_[1.0, 1, np.zeros(34)], column) * np.ones((2, 1))
    maps = scenarios(before, np.roll(before, 1, axis=1), [-5, 5], np.arange(5, 360, 10) + west)

    table = gf.indicators(
        maps.isel(lat=slice(None, None, -1)) if is_reversed else maps, threshold=1
    )

    found = of(table)
    assert found[["shift_km", "shift_east_km"]].tolist() == pytest.approx([10 * KM] * 2, rel=1e-4)
    assert np.cos(np.radians(found["centre_lon"] - west - 10 * column - 20)) == pytest.approx(1)


def test_a_pacific_map_keeps_its_centre_on_the_date_line_in_either_convention():
    maps = scenarios(np.ones((2, 2)), [[1, 3]] * 2, [-5, 5], [175, 185])

    for own in (maps, maps.assign_coords(lon=[175, -175]).sortby("lon")):
        table = gf.indicators(own, threshold=1)
        assert (of(table, "baseline")["centre_lon"], of(table)["centre_lon"]) == (180, 182.5)


def test_a_zone_counts_its_share_of_each_cell():
    maps = scenarios([[1, 3]] * 2, [[1, 1]] * 2, [-5, 5], [175, 185])
    zones = gpd.GeoDataFrame(
        {"name": ["East"]}, geometry=[shapely.box(-180, -10, -175, 10)], crs=4326
    )

    found = of(gf.indicators(maps, zones, threshold=2), zone="East")

    expected = {
        "share": 1 / 4,
        "share_change": 1 / 4 - 3 / 8,
        "change_percent": -200 / 3,
        "loss_km2": band(-10, 10, 5),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    assert "centre_lat" not in found


def test_a_cell_that_a_scenario_lacks_is_no_loss():
    maps = scenarios([[1, 1], [9, 9]], [[1, 1], [np.nan, np.nan]], [-5, 5], [5, 15])

    found = of(gf.indicators(maps, threshold=1))

    assert found[["shift_km", "loss_km2", "change_percent", "compared_share"]].tolist() == [
        0,
        0,
        0,
        0.5,
    ]


def test_a_step_that_a_scenario_lacks_is_not_counted_as_compared():
    before = series([1, 1], months("2001-07", 2), "prediction")
    maps = xr.concat([before, before.where(before["time.month"] == 7)], "scenario")

    table = gf.indicators(
        maps.assign_coords(scenario=["baseline", "later"]), by="period", threshold=1
    )

    assert of(table)[["compared_share", "mean", "change_percent"]].tolist() == [0.5, 1, 0]


def test_an_interval_is_of_the_cells_that_the_maps_were_masked_to():
    maps = scenarios([[2, 2]] * 2, [[2, 2]] * 2, [-5, 5], [5, 15])
    errors = xr.DataArray([[-1, -50], [0, 0], [1, 50]], dims=("replicate", "lon"))
    spread = xr.Dataset({"replicates": maps + errors})

    table = gf.indicators(maps.where(maps["lon"] < 10), threshold=1, replicates=spread)

    # The replicates deviate by 1. So many deviations of three draws hold 95% of biased errors.
    error, *others = np.random.default_rng(0).normal(size=(4, 400_000))
    high = 2 + np.quantile(np.abs(error + 1) / np.std(others, axis=0, ddof=1), 0.95)
    assert table.query("indicator == 'mean'")["high"].tolist() == pytest.approx([high] * 2, 0.01)
    wide = gf.indicators(maps, threshold=2, replicates=spread).query("indicator == 'suitable_km2'")
    assert wide[["low", "high"]].iloc[0].tolist() == pytest.approx([0, band(-10, 10, 20)], 1e-5)


def test_steps_weigh_by_their_days_and_an_empty_one_is_left_out_as_is_part_of_a_year():
    maps = series([np.nan, 0, 59, *[1] * 9, *[7] * 12, 9], months("2001-01", 25)).chunk(time=4)

    by_step, by_year = (
        gf.indicators(maps, by=by, threshold=1).query("indicator == 'mean'")
        for by in ("step", "year")
    )

    assert len(by_step) == 24
    assert by_year["value"].tolist() == pytest.approx([(59 * 31 + 275) / 334, 7])


def test_what_can_be_negative_has_no_centre_and_plain_maps_no_threshold():
    maps = scenarios([[1, -3]] * 2, [[1, 1]] * 2, [-5, 5], [5, 15])

    assert not {"shift_km", "change_percent"} & set(of(gf.indicators(maps, threshold=0)).index)
    with pytest.raises(gf.InputError, match="Give `threshold`"):
        gf.indicators(maps)


def test_an_ensemble_gives_the_mean_the_spread_and_the_agreement():
    values = np.array([[0, 0, 0], [1, -1, 1], [2, -2, np.nan], [6, 3, 1]])[:, None]
    change = field(values, [0], [0, 1, 2], "change", scenario=["baseline", "a", "b", "c"])

    together = gf.ensemble_change(xr.Dataset({"change": change})).isel(lat=0)

    np.testing.assert_allclose(together["mean"], [3, 0, np.nan])
    np.testing.assert_allclose(together["spread"], [7**0.5, 7**0.5, np.nan], rtol=1e-6)
    np.testing.assert_allclose(together["agreement"], [1, 2 / 3, np.nan])
    xr.testing.assert_equal(gf.ensemble_change(change[1:]).isel(lat=0), together)
    with pytest.raises(gf.InputError, match="two or more different"):
        gf.ensemble_change(change, ["a", "a"])


def test_composites_show_the_phase_and_not_its_season():
    time = months("2001", 48)
    index = xr.DataArray(np.zeros(48), {"time": time})
    index[[11, 12]], index[[23, 24]] = 1, -1
    maps = series(10 * (time.month % 12 < 2) + 3 * index.values, time).chunk(time=12)

    found = gf.composites(maps, index, names=("El Niño", "La Niña"))

    np.testing.assert_allclose(found[:, 0, 0], [3, -3], atol=1e-5)
    assert found["steps"].values.tolist() == [2, 2]
    with pytest.raises(gf.InputError, match="never high"):
        gf.composites(maps, index, 2)


def test_with_the_coast_a_cell_counts_by_its_sea():
    maps = field(1, [-42.5, -37.5], [142.5, 147.5], "prediction").isel(lat=[0])
    maps["lat"].attrs["cell_size"] = 5

    whole, sea = (
        of(gf.indicators(maps, threshold=1, coast=coast), "baseline")["suitable_km2"]
        for coast in (False, True)
    )

    # Tasmania and its islands have 68,400 km², of which King and Flinders Islands lie astride 40°S.
    assert whole - sea == pytest.approx(67_000, rel=0.03)

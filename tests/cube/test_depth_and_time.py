import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from tests.helpers import counting, field, months, series


def profile(values, depths):
    return field(
        np.array(values)[:, None, None], [0], [0], "temperature", depth=np.array(depths, float)
    )


@pytest.mark.parametrize(
    ("depth", "expected"), [(0, 25), (100, 20), (150, 15), (175, 12.5), (200, 10), (250, np.nan)]
)
def test_depth_is_interpolated_and_stops_at_the_sea_floor(depth, expected):
    column = profile([25, 20, 10, np.nan], [0.494, 100, 200, 300])

    for source in (column, column.chunk(depth=1), column[::-1]):
        np.testing.assert_equal(gf.at_depth(source, depth).values.item(), expected)


@pytest.mark.parametrize(
    ("levels", "depth"), [([0, 100], 150), ([0, 100], -50), ([50, 100], 0), ([15, 20], 0)]
)
def test_a_depth_outside_the_levels_fails(levels, depth):
    with pytest.raises(gf.InputError, match=f"levels from {levels[0]} to {levels[1]} m"):
        gf.at_depth(profile([1, 2], levels), depth)


def test_a_surface_field_cannot_pass_for_a_deep_one():
    with pytest.raises(gf.InputError, match="no depth axis"):
        gf.at_depth(field(1, [0], [0]), 150)
    with pytest.raises(gf.InputError, match="only 100 m"):
        gf.at_depth(gf.at_depth(profile([1, 2], [0, 100]), 100), 0)


def test_only_the_two_levels_around_a_depth_are_read():
    reads = []

    gf.at_depth(counting(profile([4, 3, 2, 1], [0, 10, 20, 30]), 1, reads), 15).load()

    assert sorted(reads) == [(1, 0, 0), (2, 0, 0)]


def test_months_are_weighted_by_their_days():
    result = gf.resample(series([1, 2, 3], months("2004", 3)), "quarter")

    assert result[0, 0, 0] == pytest.approx((31 + 2 * 29 + 3 * 31) / 91)


@given(
    seed=st.integers(0, 999), chunk=st.integers(1, 80), step=st.sampled_from(["month", "quarter"])
)
def test_means_of_days_equal_pandas(seed, chunk, step):
    generator = np.random.default_rng(seed)
    days = pd.Series(generator.random(200), pd.date_range("2003-12-04", periods=200))
    days[generator.random(200) < 0.15] = np.nan
    groups = days.resample("MS" if step == "month" else "QS")
    lengths = [
        (start + pd.DateOffset(months=1 if step == "month" else 3) - start).days
        for start in groups.mean().index
    ]
    expected = groups.mean().where(groups.count() / lengths >= 0.8)

    result = gf.resample(series(days, days.index).chunk(time=chunk), step)

    np.testing.assert_array_equal(result["time"], expected.index)
    np.testing.assert_allclose(result[:, 0, 0], expected, rtol=1e-5)


def test_a_missing_or_partial_quarter_is_not_a_number():
    source = series([np.nan] * 3 + [1, 1, np.nan] + [2, 2, 2] + [3], months("2000", 10))

    np.testing.assert_array_equal(
        gf.resample(source, "quarter")[:, 0, 0], [np.nan, np.nan, 2, np.nan]
    )
    assert gf.resample(source, "quarter", min_coverage=0.6)[1, 0, 0] == 1


def test_hours_become_days():
    source = series(np.arange(48), pd.date_range("2000", periods=48, freq="h"))

    np.testing.assert_allclose(gf.resample(source, "day")[:, 0, 0], [11.5, 35.5])


def test_a_composite_is_shared_between_its_months():
    source = series([0, 0, 0, 31, 0], pd.date_range("2001", periods=5, freq="8D"))

    assert gf.resample(source, "month")[0, 0, 0] == pytest.approx(7)


def test_months_become_days_only_when_asked():
    source = series([1, 2], months("2001", 2))

    with pytest.raises(gf.InputError, match="`repeat: true`"):
        gf.resample(source, "day")
    np.testing.assert_array_equal(
        gf.resample(source, "day", repeat=True)[:, 0, 0], [1] * 31 + [2] * 28
    )


def test_stamps_within_the_month_do_not_matter():
    early, middle = (
        series([1, 2, 3], months("2000", 3) + pd.Timedelta(days=days)) for days in (0, 15)
    )

    assert (gf.resample(early, "month") - gf.resample(middle, "month")).shape == (3, 2, 2)


@pytest.mark.parametrize("chunk", [1, 5, 100])
def test_a_climatology_equals_xarrays(chunk):
    source = series(np.random.default_rng(0).random(41), months("2000-04", 41))

    result = gf.climatology(source.chunk(time=chunk))

    assert result.chunks is not None
    xr.testing.assert_allclose(result, source.groupby("time.month").mean())


def test_a_climatology_needs_half_of_the_years():
    values = np.ones(36)
    values[[0, 12, 1]] = np.nan

    np.testing.assert_array_equal(
        gf.climatology(series(values, months("2000", 36)))[:3, 0, 0], [np.nan, 1, 1]
    )


def test_quarters_of_a_climatology():
    monthly = gf.climatology(series(np.tile(np.arange(12), 2), months("2001", 24)))

    assert gf.resample(monthly, "quarter")[0, 0, 0] == pytest.approx((28 + 2 * 31) / 90)


def test_a_dataset_is_handled_variable_by_variable():
    deep = field(np.array([4, 2])[:, None, None], [0], [0], time=months("2001", 12), depth=[0, 100])
    cube = xr.Dataset({"deep": deep, "floor": field(9, [0], [0])})

    result = gf.climatology(gf.resample(gf.at_depth(cube, 50), "quarter"), "quarter")

    assert (result["deep"].dims[0], result["floor"].dims) == ("quarter", ("lat", "lon"))
    assert (result["deep"] == 3).all()


def test_an_anomaly_stays_in_the_series_chunks():
    source = series(np.arange(24), months("2000", 24)).chunk(time=1)

    anomaly = source - gf.climatology(source).sel(month=source["time.month"])

    assert anomaly.chunksizes["time"] == (1,) * 24
    np.testing.assert_array_equal(anomaly[:, 0, 0], [-6] * 12 + [6] * 12)

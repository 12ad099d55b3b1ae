import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from tests.helpers import field, months, series


@pytest.fixture
def opened(tmp_path):
    def open_times(numbers, units, bounds=None, options=None, **attrs):
        dataset = series(np.arange(len(numbers)), numbers).to_dataset()
        dataset["time"].attrs = {"units": units, **attrs}
        if bounds:
            dataset["time_bounds"] = (("time", "end"), bounds)
            dataset["time"].attrs["bounds"] = "time_bounds"
        dataset.to_netcdf(tmp_path / "times.nc")
        return gf.open_field(tmp_path / "times.nc", **(options or {}))

    return open_times


def labels(result):
    return [str(time)[:10] for time in result["time"].values], result["time"].attrs["step"]


@pytest.mark.parametrize(
    ("numbers", "units", "attrs"),
    [
        ([0, 31, 60], "days since 2004-01-01", {}),
        ([15.5, 45.5, 75.5], "days since 2004-1-1 00:00:00", {}),
        ([30, 59, 90], "days since 2004-01-01", {"calendar": "GREGORIAN"}),
        ([731110.5, 731140, 731169.5], "days since 0001-01-01", {"calendar": "noleap"}),
        ([29, 59, 89], "days since 2004-01-01", {"calendar": "360_day"}),
        ([0.5, 1.5, 2.5], "months since 2004-01-01 00:00:00", {}),
        ([6, 750, 1446], "hours since 2004-01-01T00:00:00Z", {}),
        ([31, 60, 91], "days since 2004-01-01", {"bounds": [[0, 31], [31, 60], [60, 91]]}),
        ([31, 60, 91], "days since 2004-01-01", {"options": {"stamp": "end"}}),
    ],
)
def test_months_are_keyed_on_year_and_month(opened, numbers, units, attrs):
    assert labels(opened(numbers, units, **attrs)) == (
        ["2004-01-01", "2004-02-01", "2004-03-01"],
        "month",
    )


@pytest.mark.parametrize(
    ("numbers", "first", "step"),
    [
        ([0.5, 1.5, 3.5], "2004-01-01", "day"),
        ([0, 0.25, 0.5], "2004-01-01", "6hour"),
        ([45, 136, 228], "2004-01-01", "quarter"),
        ([182, 548], "2004-01-01", "year"),
        ([14], "2004-01-15", "day"),
    ],
)
def test_other_steps_are_read_from_the_spacing(opened, numbers, first, step):
    starts, found = labels(opened(numbers, "days since 2004-01-01"))

    assert (starts[0], found) == (first, step)


def test_composites_need_to_know_what_their_stamp_marks(opened):
    with pytest.raises(gf.InputError, match=r"8day steps.*`stamp`"):
        opened([4, 12, 20], "days since 2004-01-01")

    result = opened([4, 12, 20], "days since 2004-01-01", options={"stamp": "middle"})

    assert labels(result) == (["2004-01-01", "2004-01-09", "2004-01-17"], "8day")


@pytest.mark.parametrize("numbers", [[-31, 60, 152], [0, 45, 90], [74, 440]])
def test_steps_off_the_calendar_ask_for_the_step(opened, numbers):
    with pytest.raises(gf.InputError, match="`step`"):
        opened(numbers, "days since 2004-01-01")


@pytest.mark.parametrize(
    ("calendar", "year", "numbers", "options", "days", "sources"),
    [
        # 30 model days are spread over 31 real ones, and then over 28.
        ("360_day", 2001, range(30), {}, 31, {0: 0, 14: 14, 15: 15, 16: 15, 30: 29}),
        ("360_day", 2001, range(30, 60), {}, 28, {0: 0, 6: 6, 7: 8, 27: 29}),
        (
            "360_day",
            2001,
            np.arange(2.5, 60, 5),
            {"stamp": "middle"},
            59,
            {4: 0, 5: 1, 30: 5, 31: 6, 58: 11},
        ),
        ("noleap", 2004, range(57, 61), {}, 5, {0: 0, 1: 1, 2: 1, 3: 2, 4: 3}),
        ("all_leap", 2001, range(57, 62), {}, 4, {0: 0, 1: 1, 2: 3, 3: 4}),
    ],
)
def test_a_models_days_are_laid_on_real_ones(
    tmp_path, calendar, year, numbers, options, days, sources
):
    time = ("time", list(numbers), {"units": f"days since {year}-01-01", "calendar": calendar})
    xr.Dataset({"v": ("time", np.arange(len(numbers)))}, {"time": time}).to_netcdf(
        tmp_path / "v.nc"
    )

    result = gf.open_field(tmp_path / "v.nc", **options)

    assert (len(result), result["time"].attrs["step"]) == (days, "day")
    assert np.all(np.diff(result["time"]) == np.timedelta64(1, "D"))
    assert {day: result.values[day] for day in sources} == sources


@pytest.mark.parametrize(
    ("units", "attrs"),
    [
        ("days since 0001-01-01", {}),
        ("days since 0000-01-01", {}),
        ("days since 1981-01-01", {"climatology": "b"}),
    ],
)
def test_a_climatology_is_indexed_by_month(opened, units, attrs):
    result = opened(15 + 30.4 * np.arange(12), units, **attrs)

    assert result.dims == ("month", "lat", "lon")
    assert list(result["month"]) == list(range(1, 13))


def test_twelve_months_whose_bounds_span_years_are_a_climatology(opened):
    starts = 30.5 * np.arange(12)
    bounds = [[start, start + 3680] for start in starts]

    result = opened(starts + 3660, "days since 1990-01-01", bounds)

    assert result.dims[0] == "month"
    assert list(result[:, 0, 0].values) == list(range(12))


@pytest.mark.parametrize(
    ("bounds", "starts", "step"),
    [
        ([[0, 0.75], [1, 1.75], [2, 2.75]], ["2004-01-01", "2004-01-02", "2004-01-03"], "day"),
        ([[0, 25], [31, 56], [61, 86]], ["2004-01-01", "2004-02-01", "2004-03-01"], "month"),
        ([[0, 335], [366, 700]], ["2004-01-01", "2005-01-01"], "year"),
        ([[0, 60], [91, 152], [182, 244]], ["2004-01-01", "2004-04-01", "2004-07-01"], "quarter"),
        ([[0, 31], [366, 397]], ["2004-01-01", "2005-01-01"], "month"),
        (
            [[0, 31], [31, 60], [60, 91], [91, 94]],
            ["2004-01-01", "2004-02-01", "2004-03-01"],
            "month",
        ),
    ],
)
def test_bounds_from_first_sample_to_last_give_the_step_and_partial_steps_are_left_out(
    opened, bounds, starts, step
):
    assert labels(opened(np.mean(bounds, axis=1), "days since 2004-01-01", bounds)) == (
        starts,
        step,
    )


@pytest.mark.parametrize("options", [{}, {"step": "quarter"}])
def test_december_to_february_is_never_taken_for_a_quarter(opened, options):
    with pytest.raises(gf.InputError, match="from 2003-12-01 to 2004-03-01"):
        opened([15, 106], "days since 2004-01-01", [[-31, 60], [60, 152]], options)


def test_a_pattern_that_matches_one_dated_file_is_still_a_series(tmp_path):
    field(1, [0], [0]).to_netcdf(tmp_path / "sst_2009.nc")

    assert labels(gf.open_field(tmp_path / "sst_*.nc")) == (["2009-01-01"], "year")
    assert gf.open_field(tmp_path / "sst_2009.nc").dims == ("lat", "lon")


def test_quarterly_means_do_not_pass_for_single_months(tmp_path):
    monthly = gf.resample(series(np.arange(24), months("2001", 24)), "month")
    januaries, quarters = monthly[::12], monthly.resample(time="QS").mean()
    quarters.to_netcdf(tmp_path / "quarters.nc")

    for unsure in (januaries, quarters, monthly.coarsen(time=3).mean()):
        with pytest.raises(gf.InputError, match="lie further apart"):
            gf.climatology(unsure)
    with pytest.raises(gf.InputError, match="`step`"):
        gf.open_field(tmp_path / "quarters.nc")
    januaries["time"].attrs["is_selection"] = "true"
    np.testing.assert_array_equal(gf.climatology(januaries)[:2, 0, 0], [6, np.nan])


def test_a_single_time_can_be_called_static(opened):
    assert opened([14], "days since 2004-01-01", options={"step": "static"}).dims == ("lat", "lon")


def test_times_without_units_fail(opened):
    with pytest.raises(gf.InputError, match="days since 1950"):
        opened([1, 2], "seconds")


def test_files_without_a_time_axis_are_dated_by_name(tmp_path):
    for name, value in (("chl_2010_02.nc", 2), ("chl_2009_12.nc", 1)):
        field(value, [0], [0]).to_netcdf(tmp_path / name)

    result = gf.open_field(tmp_path / "chl_*.nc")

    assert labels(result) == (["2009-12-01", "2010-02-01"], "month")
    assert list(result.values.ravel()) == [1, 2]
    field(3, [0], [0]).to_netcdf(tmp_path / "chl_mean.nc")
    with pytest.raises(gf.InputError, match=r"chl_mean\.nc .* no single date"):
        gf.open_field(tmp_path / "chl_*.nc")


def test_satellite_months_are_dated_by_their_coverage(tmp_path):
    for name, start, end in (
        ("a", "2007-12-31T22:10:00Z", "2008-02-01T01:20:00Z"),
        ("b", "2008-01-31T23:00:00Z", "2008-03-01T02:00:00Z"),
    ):
        coverage = {"time_coverage_start": start, "time_coverage_end": end}
        field(1, [0], [0]).to_dataset().assign_attrs(coverage).to_netcdf(tmp_path / f"{name}.nc")

    assert labels(gf.open_field(tmp_path / "*.nc")) == (["2008-01-01", "2008-02-01"], "month")


def test_a_daily_series_that_xarray_resampled_is_read_as_monthly(tmp_path):
    series(np.ones(90), pd.date_range("2001", periods=90)).to_netcdf(tmp_path / "daily.nc")
    monthly = gf.open_field(tmp_path / "daily.nc").resample(time="MS").mean()
    monthly.to_netcdf(tmp_path / "monthly.nc")

    assert gf.resample(monthly, "quarter")[0, 0, 0] == 1
    assert labels(gf.open_field(tmp_path / "monthly.nc"))[1] == "month"


def test_a_scenario_that_runs_to_2300_keeps_the_years_that_can_be_held(opened, caplog):
    result = opened(np.arange(48) + 0.5, "months since 2260-01-01")

    assert labels(result)[0][-1] == "2261-12-01"
    np.testing.assert_array_equal(result[:, 0, 0], np.arange(24))
    assert "after 2261" in caplog.text
    with pytest.raises(gf.InputError, match="from the year 2280"):
        opened([0.5, 1.5], "months since 2280-01-01")

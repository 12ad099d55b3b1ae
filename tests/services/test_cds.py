import numpy as np
import pytest
import xarray as xr

import geofish as gf
from geofish.sources.services import cds_jobs
from tests.stand_ins.cds import KEY, rain

GRID = gf.Grid(178, -178, -1, 1, 2)
SEASON = gf.Period("2009-11", "2010-02")


def precipitation(period=SEASON, grid=GRID):
    return gf.fetch("era5", "precipitation", grid, period)


def planted(result, hours=0.0):
    return (rain(result["time"], result["lon"]) + hours / 100).broadcast_like(result)


@pytest.mark.parametrize(("layout", "is_zipped"), [("new", False), ("new", True), ("old", False)])
def test_monthly_totals_are_daily_rates_across_180(era5, layout, is_zipped):
    era5.layout, era5.is_zipped = layout, is_zipped

    result = precipitation()

    assert result.attrs["units"] == "mm day-1"
    np.testing.assert_allclose(result, planted(result), rtol=1e-5)
    asked = sorted((job["year"], job["month"], job["area"][1] > 0) for job in era5.jobs)
    assert asked == [
        (year, months, is_east)
        for year, months in ((["2009"], ["11", "12"]), (["2010"], ["01", "02"]))
        for is_east in (False, True)
    ]


@pytest.mark.parametrize("layout", ["new", "old"])
def test_a_days_rain_ends_with_the_next_days_first_stamp(era5, layout):
    era5.layout = layout

    result = precipitation(gf.Period("2010-01-30", "2010-01-31", "day"))

    np.testing.assert_allclose(result, planted(result, hours=11.5), rtol=1e-5)
    assert {(job["month"][0], tuple(job["day"])) for job in era5.jobs} == {
        ("01", ("30", "31")),
        ("02", ("01",)),
    }


def test_wind_speed_is_taken_hour_by_hour_and_kelvin_converted(era5):
    day = gf.Period("2010-01-30", "2010-01-30", "day")

    np.testing.assert_allclose(gf.fetch("era5", None, GRID, day, derive="wind_speed"), 5, rtol=1e-6)
    np.testing.assert_allclose(gf.fetch("era5", "sst", GRID, SEASON), 26.85, rtol=1e-6)


@pytest.mark.parametrize(
    "grid", [gf.Grid(-2, 2, 0, 2, 2), gf.Grid(-180, 180, 0, 2, 2), gf.Grid(-180, -176, 88, 90, 2)]
)
def test_boxes_across_0_round_the_globe_and_at_the_pole(era5, grid):
    result = precipitation(gf.Period("2010-01", "2010-01"), grid)

    # The planted rate jumps at 0°.
    is_smooth = np.abs(grid.lon) > 1
    np.testing.assert_allclose(result[..., is_smooth], planted(result)[..., is_smooth], rtol=1e-5)
    assert result.notnull().all()


def test_a_request_that_is_too_large_is_halved(era5):
    era5.most_steps = 3

    result = precipitation(gf.Period(2010, 2010))

    np.testing.assert_allclose(result, planted(result), rtol=1e-5)
    assert [len(job["month"]) for job in era5.jobs] == [3] * 8


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (
            lambda r: r.assign_coords(time=r["time"] + np.timedelta64(365, "D")),
            "It has 2 step.* from 201[01]-.*; expected 2 step",
        ),
        (lambda r: r.isel(time=[0]), "It has 1 step"),
        (lambda r: r.isel(latitude=slice(2, None)), "expected all of"),
        (lambda r: r.isel(longitude=slice(None, None, 2)), "expected all of"),
        (lambda r: r.where(xr.DataArray([True, False], dims="time")), "no value in"),
        (lambda r: r.where(r["longitude"] < 0), "no value"),
    ],
)
def test_a_reply_that_is_not_what_was_asked_for_is_not_kept(era5, server, alter, message):
    era5.alter = alter

    with pytest.raises(gf.GeofishError, match=message):
        precipitation()

    era5.alter = lambda reply: reply
    server.files.clear()
    result = precipitation()
    np.testing.assert_allclose(result, planted(result), rtol=1e-5)


@pytest.mark.parametrize("kind", [429, 500])
@pytest.mark.parametrize("where", ["execution", r"jobs/\d+\?", "/cache/"])
def test_passing_failures_are_tried_again_but_not_for_ever(era5, server, kind, where):
    one_side, month = gf.Grid(10, 12, 0, 2, 2), gf.Period("2010-01", "2010-01")
    server.fail(where, kind, times=6)
    with pytest.raises(gf.ServiceError, match="again later"):
        precipitation(month, one_side)
    assert len(server.asked(where)) == 6

    server.fail(where, kind, times=2)
    result = precipitation(month, one_side)
    np.testing.assert_allclose(result, planted(result), rtol=1e-5)
    assert len(era5.jobs) == 1


def test_a_truncated_reply_goes_on_from_where_it_broke_off(era5, server):
    server.fail("/cache/0", "truncate", times=1)

    result = precipitation()

    np.testing.assert_allclose(result, planted(result), rtol=1e-5)
    assert [call.status for call in server.asked("/cache/0")] == [200, 206]


@pytest.mark.parametrize(
    ("where", "status", "body", "kind", "message"),
    [
        (
            "execution",
            403,
            {
                "title": "required licences not accepted",
                "detail": "visit https://example.org/terms",
            },
            gf.CredentialsError,
            "Accept the licence.*example.org/terms",
        ),
        ("execution", 403, {"title": "forbidden"}, gf.CredentialsError, "refuses the token"),
        ("processes", 404, {"title": "process not found"}, gf.ServiceError, "process not found"),
        (
            "results",
            400,
            {"title": "The job has failed", "traceback": "no data"},
            gf.ServiceError,
            "job has failed no data",
        ),
        ("/cache/", 404, b"", gf.ServiceError, "404"),
        ("/cache/", 403, b"", gf.ServiceError, "403"),
    ],
)
def test_a_refusal_is_explained_and_not_tried_again(
    era5, server, where, status, body, kind, message
):
    server.fail(where, status, body=body)

    with pytest.raises(kind, match=message):
        precipitation(gf.Period("2010-01", "2010-01"), gf.Grid(10, 12, 0, 2, 2))
    assert len(server.asked(where)) == 1


def test_a_job_that_waits_too_long_keeps_its_place_for_the_next_run(era5, monkeypatch):
    one_side, month = gf.Grid(10, 12, 0, 2, 2), gf.Period("2010-01", "2010-01")
    era5.polls_needed = 3
    with monkeypatch.context() as patch:
        patch.setattr(cds_jobs, "LONGEST_QUEUE", 0)
        with pytest.raises(gf.ServiceError, match="keeps its place"):
            precipitation(month, one_side)

    precipitation(month, one_side)
    assert len(era5.jobs) == 1


def test_the_token_is_found_checked_and_never_shown(era5, server, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CDSAPI_KEY")
    with pytest.raises(gf.CredentialsError, match=r"none was found.*\.cdsapirc"):
        precipitation()
    (tmp_path / ".cdsapirc").write_text("key: 1234:an-old-key\n")
    with pytest.raises(gf.CredentialsError, match="present service"):
        precipitation()
    assert server.calls == []

    (tmp_path / ".cdsapirc").write_text("key: wrong-and-secret\n")
    with pytest.raises(gf.CredentialsError, match="refuses the token") as caught:
        precipitation()
    assert "wrong-and-secret" not in str(caught.value)

    (tmp_path / ".cdsapirc").write_text(f"url: {server.url}/api\nkey: {KEY}\n")
    precipitation()
    assert not any("PRIVATE-TOKEN" in call.headers for call in server.asked("/cache/"))

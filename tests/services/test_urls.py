import gzip
import os
import threading
import time
import types

import numpy as np
import pytest
import xarray as xr

import geofish as gf
from geofish.core import progress
from geofish.sources.services import transfer
from tests.faults.children import files_of_at_most, in_child
from tests.faults.studies import flip
from tests.helpers import variant, write_study
from tests.services.simulated import GRID, a_day_later, planted, surface
from tests.sources.producers import boa_file, osu_file, roemmich_gilson_file
from tests.stand_ins.cds import netcdf_bytes

YEAR = gf.Period(2010, 2010)
SST = {"sst": {"name": "sst", "units": "degC"}}


@pytest.fixture
def yearly(server, catalog):
    server.files["/sst.2010.nc"] = netcdf_bytes(surface())
    catalog("mine", service="url", id=server.url + "/sst.{year}.nc", variables=SST)


def assert_planted(period=YEAR):
    result = gf.fetch("mine", "sst", GRID, period)
    np.testing.assert_allclose(result, planted(range(len(result)), 0), rtol=1e-6)


def test_a_file_is_downloaded_once_for_every_grid_and_shown_with_progress(yearly, server):
    shown = {}

    class Bar:
        def __init__(self, description):
            self.updates = shown.setdefault(description, [])

        def __enter__(self):
            return lambda done, total: self.updates.append(done / total)

        def __exit__(self, *error):
            pass

    with progress.shown_by(Bar):
        assert_planted()
    gf.fetch("mine", "sst", gf.Grid(0, 10, 0, 10, 1), YEAR)

    assert len(server.calls) == 1
    assert shown["Downloading mine"][-1] == shown["Fetching sst"][-1] == 1


@pytest.mark.parametrize("name", ["sst.2010.nc", "done.json"])
def test_a_download_that_is_damaged_in_the_cache_is_fetched_again(yearly, server, cache, name):
    assert_planted()
    (description,) = cache.rglob("series.json")
    flip(description)
    flip(*cache.rglob(name))

    assert_planted()
    assert [call.status for call in server.calls] == [200, 200]


def test_a_download_onto_a_full_disk_says_so_and_goes_on_later(yearly, server):
    room = files_of_at_most(len(server.files["/sst.2010.nc"]) - 10)
    assert "There is no room to write" in in_child(assert_planted, room)

    assert_planted()
    assert [call.status for call in server.calls] == [200, 206]


def test_a_broken_download_resumes_in_the_same_run_or_the_next(yearly, server):
    server.fail("sst", "truncate", times=7)
    with pytest.raises(gf.ServiceError, match="last of 6 tries"):
        assert_planted()

    assert_planted()
    assert [call.status for call in server.calls] == [200] + [206] * 7
    assert sum(call.sent for call in server.calls) == len(server.files["/sst.2010.nc"])


def test_the_halves_of_two_versions_of_a_file_are_never_joined(yearly, server):
    new, server.files["/sst.2010.nc"] = (
        server.files["/sst.2010.nc"],
        netcdf_bytes(surface(offset=5)),
    )
    server.fail("sst", lambda: server.files.update({"/sst.2010.nc": new}), times=1)

    assert_planted()
    assert [call.status for call in server.calls] == [200, 200]


@pytest.mark.parametrize(("status", "tries"), [(403, 1), (404, 1), (429, 6), (500, 6)])
def test_only_passing_failures_are_tried_again(yearly, server, status, tries):
    server.fail("sst", status)

    with pytest.raises(gf.ServiceError, match=f"sst.2010.nc answered {status}"):
        assert_planted()
    assert len(server.calls) == tries


def test_a_server_that_asks_for_a_wait_gets_it_within_a_bound(yearly, server, monkeypatch):
    waits = []
    monkeypatch.setattr(transfer, "pause", waits.append)
    for seconds in ("7", "86400"):
        server.fail("sst", 429, times=1, headers={"Retry-After": seconds})

    assert_planted()
    assert [wait for wait in waits if wait] == [7, transfer.LONGEST_WAIT]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Please log in</html>", "Cannot read sst.2010.nc"),
        (netcdf_bytes(surface())[:-5000], "cut short"),
        (gzip.compress(netcdf_bytes(surface()))[:-50], "Cannot unpack"),
        (netcdf_bytes(surface(start="2011")), "runs from 2011 to 2011; expected 2010"),
    ],
    ids=["page", "short", "short archive", "other year"],
)
def test_a_wrong_file_is_not_kept(yearly, server, content, message):
    server.fail("sst", 200, times=1, body=content)
    with pytest.raises(gf.ServiceError, match=message):
        assert_planted()

    assert_planted()


def test_a_growing_file_is_fetched_again_only_for_steps_that_were_not_final(server, catalog, cache):
    server.files["/sst.nc"] = netcdf_bytes(surface(6))
    catalog("mine", service="url", id=server.url + "/sst.nc", variables=SST, settles=20)
    assert_planted(gf.Period("2010-01", "2010-06"))
    downloaded = np.datetime64("2010-07-10", "s").astype(int)
    for file in cache.rglob("*"):
        os.utime(file, (downloaded, downloaded))
    revised = surface()
    revised["sst"][5] += 1
    server.files["/sst.nc"] = netcdf_bytes(revised)

    assert_planted(gf.Period("2010-01", "2010-05"))
    assert len(server.calls) == 1
    result = gf.fetch("mine", "sst", GRID, YEAR)
    np.testing.assert_allclose(
        result, planted(range(12), 0) + (np.arange(12) == 5)[:, None, None], rtol=1e-6
    )


@pytest.mark.parametrize("lacking", [[363, 364], [350, 351]], ids=["at the end", "within"])
def test_a_month_that_lacked_days_is_completed_even_long_after_its_date(
    server, catalog, cache, lacking
):
    days, december = surface(365, frequency="D", offset=-20), gf.Period("2010-12", "2010-12")
    server.files["/sst.nc"] = netcdf_bytes(days.drop_isel(time=lacking))
    catalog("mine", service="url", id={"day": server.url + "/sst.nc"}, variables=SST, settles=0)
    first = gf.fetch("mine", "sst", GRID, december).values
    server.files["/sst.nc"] = netcdf_bytes(days)

    np.testing.assert_array_equal(gf.fetch("mine", "sst", GRID, december), first)
    a_day_later(cache)
    np.testing.assert_allclose(
        gf.fetch("mine", "sst", GRID, december), planted([349], 0) - 20, rtol=1e-6
    )


def test_anomalies_from_an_incomplete_reference_are_made_again(server, catalog, cache):
    server.files["/sst.nc"] = netcdf_bytes(surface(30))
    catalog("mine", service="url", id=server.url + "/sst.nc", variables=SST, settles=0)
    keys = {"derive": "anomaly", "partial": True}
    gf.fetch("mine", "sst", GRID, gf.Period(2010, 2012), **keys)
    server.files["/sst.nc"] = netcdf_bytes(surface(36))
    a_day_later(cache)

    result = gf.fetch("mine", "sst", GRID, gf.Period(2010, 2012), **keys)

    np.testing.assert_allclose(result[:, 0, 0], np.repeat([-1.2, 0, 1.2], 12), atol=1e-5)


def test_a_finished_run_expires_with_its_provisional_steps(server, catalog, tmp_path, monkeypatch):
    recipe = variant(write_study(tmp_path), variables={"sst": {"source": "mine", "partial": True}})
    whole = xr.load_dataset(tmp_path / "sst.nc")
    server.files["/sst.nc"] = netcdf_bytes(whole.isel(time=slice(-1)))
    catalog("mine", service="url", id=server.url + "/sst.nc", variables=SST, settles=0)
    gf.run(recipe, tmp_path / "out")
    server.files["/sst.nc"] = netcdf_bytes(whole)
    assert gf.run(recipe, tmp_path / "out").was_up_to_date

    later = types.SimpleNamespace(time=lambda: time.time() + 90_000)
    for module in ("core.cache", "study.runner"):
        monkeypatch.setattr(f"geofish.{module}.time", later)

    assert not gf.run(recipe, tmp_path / "out").was_up_to_date
    np.testing.assert_array_equal(gf.open_cube(tmp_path / "out/cube.zarr")["sst"], whole["sst"])
    assert gf.run(recipe, tmp_path / "out").was_up_to_date


def test_the_catalogs_unit_serves_a_file_that_states_none(server, catalog):
    unlabelled = xr.full_like(surface()["sst"], 0.002).drop_attrs(deep=False)
    server.files["/chl.nc"] = netcdf_bytes(unlabelled.to_dataset(name="chl"))
    catalog(
        "mine",
        service="url",
        id=server.url + "/chl.nc",
        variables={"chlorophyll": {"name": "chl", "units": "g m-3"}},
    )

    np.testing.assert_allclose(gf.fetch("mine", "chl", GRID, YEAR), 2, rtol=1e-6)


def test_a_year_that_is_not_published_is_an_error_unless_partial(yearly):
    with pytest.raises(gf.ServiceError, match="may not be published yet"):
        assert_planted(gf.Period(2010, 2011))

    result = gf.fetch("mine", "sst", GRID, gf.Period(2010, 2011), partial=True)
    np.testing.assert_array_equal(result.notnull().all(["lat", "lon"]), [1] * 12 + [0] * 12)


def test_a_login_or_token_in_an_address_reaches_no_message_or_file(
    server, catalog, cache, tmp_path
):
    server.files["/sst.nc"] = netcdf_bytes(surface())
    catalog(
        "mine",
        service="url",
        id=server.url.replace("//", "//me:hunter2@") + "/sst.nc?token=hunter2",
        variables=SST,
    )
    server.fail("sst", "truncate", times=6)
    with pytest.raises(gf.ServiceError) as caught:
        assert_planted()

    gf.build_cube(tmp_path / "cube.zarr", GRID, YEAR, {"sst": {"source": "mine"}})
    files = [
        file
        for folder in (cache, tmp_path / "cube.zarr")
        for file in folder.rglob("*")
        if file.is_file()
    ]
    assert "hunter2" not in str(caught.value) + str(files)
    assert not any(b"hunter2" in file.read_bytes() for file in files)


def test_boa_comes_by_ftp_and_resumes(catalog, tmp_path, monkeypatch):
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import FTPServer

    monkeypatch.setattr(transfer, "WAITS", (0.001,))
    monkeypatch.setattr(transfer, "AT_ONCE", 1)
    for month in (1, 2):
        boa_file(tmp_path / f"BOA_Argo_2010_{month:02}.nc", 20 + month)
    resumed_from = []

    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()

        def ftp_REST(self, line):
            resumed_from.append(int(line))
            super().ftp_REST(line)

    Handler.authorizer.add_anonymous(str(tmp_path))
    ftp, stop = FTPServer(("127.0.0.1", 0), Handler), threading.Event()

    def serve():
        while not stop.is_set():
            ftp.serve_forever(timeout=0.01, blocking=False, handle_exit=False)
        ftp.close_all()

    def break_once(share):
        if not resumed_from and share < 1:
            raise ConnectionResetError

    monkeypatch.setattr(transfer, "report", break_once)
    catalog("boa", id={"month": f"ftp://127.0.0.1:{ftp.address[1]}/BOA_Argo_{{year}}_{{month}}.nc"})
    thread = threading.Thread(target=serve)
    thread.start()
    try:
        result = gf.fetch("boa", "sst", GRID, gf.Period("2010-01", "2010-02"))
        with pytest.raises(gf.ServiceError, match=r"BOA_Argo_2010_03\.nc answered 550"):
            gf.fetch("boa", "sst", GRID, gf.Period("2010-01", "2010-03"))
    finally:
        stop.set()
        thread.join()

    np.testing.assert_allclose(result.mean(["lat", "lon"]), [21, 22])
    assert len(resumed_from) == 1
    assert resumed_from[0] > 0


def test_roemmich_gilson_joins_the_main_files_mean_to_later_anomalies(server, catalog):
    server.files["/RG_Temperature.nc.gz"] = gzip.compress(
        netcdf_bytes(roemmich_gilson_file([178.5, 179.5], [1, 2], mean=20))
    )
    server.files["/RG_201901.nc.gz"] = gzip.compress(
        netcdf_bytes(roemmich_gilson_file([180.5], [3]))
    )
    catalog(
        "roemmich_gilson",
        id={"month": server.url + "/RG_{year}{month}.nc.gz"},
        base={"id": server.url + "/RG_{name}.nc.gz"},
    )

    later = gf.fetch(
        "roemmich_gilson", "temperature", GRID, gf.Period("2019-01", "2019-01"), depth=50
    )
    both = gf.fetch(
        "roemmich_gilson", "temperature", GRID, gf.Period("2018-12", "2019-01"), depth=50
    )

    np.testing.assert_allclose(later, 23)
    np.testing.assert_allclose(both.mean(["lat", "lon"]), [22, 23])


def test_osu_months_are_named_by_their_first_day_which_a_leap_year_shifts(
    server, catalog, tmp_path
):
    for day, value in (("2012032", 300), ("2012061", 400)):
        content = osu_file(tmp_path / f"{day}.hdf", value).read_bytes()
        server.files[f"/vgpm.r2022.m.chl.m.sst/hdf/vgpm.{day}.hdf.gz"] = gzip.compress(content)
    catalog("osu", id={"month": server.url + "/{name}.{year}{day_of_year}.hdf.gz"})

    result = gf.fetch("osu", "productivity", GRID, gf.Period("2012-02", "2012-03"))

    np.testing.assert_allclose(result.mean(["lat", "lon"]), [300, 400])
    assert result.attrs["units"] == "mg m-2 day-1"


def test_an_index_joins_as_a_series_without_a_place(server, catalog):
    rows = "".join(
        f" {year} " + " ".join(f"{year - 2010 + month / 100:6.2f}" for month in range(12)) + "\n"
        for year in (2009, 2010)
    )
    server.files["/oni.data"] = f" 2009 2010\n{rows} -99.9\n Simulated\n".encode()
    catalog("oni", id={"month": f"{server.url}/oni.data"})

    result = gf.fetch("oni", None, GRID, YEAR, derive={"lag": 1})

    assert result.dims == ("time",)
    np.testing.assert_allclose(result, [-0.89, *np.arange(11) / 100], atol=1e-6)

import base64
import logging
from collections import Counter

import numpy as np
import pytest
import xarray as xr

import geofish as gf
from geofish.core.cache import cache_bytes
from tests.services.simulated import GLORYS, GRID, MAPS, a_day_later, ocean, planted
from tests.stand_ins.marine import CHUNKS, LOGIN, PASSWORD, USERNAME

YEAR = gf.Period(2010, 2010)
PACKED = {
    "thetao": {"dtype": "int16", "scale_factor": 0.001, "add_offset": 21, "_FillValue": -32767}
}


def t150(period=YEAR, grid=GRID, **keys):
    return gf.fetch("glorys", "temperature", grid, period, **{"depth": 150, **keys})


def test_only_the_box_depths_and_times_are_read_each_chunk_once(marine, server):
    marine.add(GLORYS, ocean(24), MAPS, encoding=PACKED)

    result = t150(gf.Period("2010-07", "2011-02"))

    np.testing.assert_allclose(result, planted(range(6, 14), 150), atol=1e-3)
    np.testing.assert_array_equal(result["lon"], [172.5, 177.5, 182.5, 187.5])
    assert result.attrs["source_version"] == "202311"
    assert "Copernicus Marine" in result.attrs["citation"]
    sent = Counter(
        call.path.rpartition("/")[2] for call in server.asked(CHUNKS) if call.status == 200
    )
    steps, levels, _, columns = (
        set(map(int, part)) for part in zip(*(key.split(".") for key in sent), strict=True)
    )
    assert (steps, levels, columns) == (set(range(6, 14)), {2, 3}, {0, 11})
    assert set(sent.values()) == {1}
    assert cache_bytes() < sum(call.sent for call in server.asked(CHUNKS)) / 2


def test_the_cache_serves_without_a_login_and_a_longer_period_adds_its_own_steps(
    marine, server, monkeypatch
):
    marine.add(GLORYS, ocean(24), MAPS)
    t150()
    server.calls.clear()

    with monkeypatch.context() as patch:
        patch.delenv("COPERNICUSMARINE_SERVICE_PASSWORD")
        np.testing.assert_allclose(
            t150(gf.Period("2010-03", "2010-04")), planted([2, 3], 150), rtol=1e-6
        )
    assert server.calls == []

    np.testing.assert_allclose(t150(gf.Period(2010, "2011-01")), planted(range(13), 150), rtol=1e-6)
    assert {
        c.path.rpartition("/")[2].split(".")[0] for c in server.asked(CHUNKS) if c.status == 200
    } == {"12"}


def test_a_new_version_never_mixes_with_the_old(marine):
    marine.add(GLORYS, ocean(12), MAPS)
    t150()
    marine.add(GLORYS, ocean(13, offset=1), MAPS, version="202511")

    result = t150(gf.Period(2010, "2011-01"))

    np.testing.assert_allclose(result, planted(range(13), 150) + 1, rtol=1e-6)
    assert result.attrs["source_version"] == "202511"


@pytest.mark.parametrize(
    ("grid", "period", "store"),
    [
        (gf.Grid(170, 171, 0, 1, 1), ("2010-01-01", "2010-02-28", "day"), "geoChunked"),
        (GRID, ("2010-01-05", "2010-01-05", "day"), "timeChunked"),
    ],
)
def test_the_store_whose_chunks_suit_the_request_is_used(
    marine, server, catalog, grid, period, store
):
    catalog("glorys", resolution=1)
    series = {"geoChunked": {"time": 60, "elevation": 2, "latitude": 10, "longitude": 10}}
    days = ocean(60, frequency="D").isel(longitude=[*range(30), *range(330, 360)])
    marine.add(GLORYS.replace("P1M", "P1D"), days, MAPS | series)

    result = t150(gf.Period(*period), grid)

    assert {call.path.split("/")[3] for call in server.asked(CHUNKS)} == {f"{store}.zarr"}
    np.testing.assert_allclose(
        result, planted(result["time"].dt.dayofyear - 1, 150, grid), rtol=1e-6
    )


def test_presets_derived_variables_and_static_parts(marine, tmp_path):
    simulated = ocean(2)
    marine.add(GLORYS, simulated, MAPS)
    floor = (
        xr.full_like(simulated["thetao"][0, 0].drop_vars(["time", "depth"]), 4000)
        .drop_attrs()
        .assign_attrs(units="m")
    )
    marine.add(
        "cmems_mod_glo_phy_my_0.083deg_static",
        floor.to_dataset(name="deptho"),
        {"static": {}},
        part="bathy",
    )
    variables = {
        "sst": {"source": "glorys"},
        "z20": {"source": "GLORYS", "derive": {"isotherm_depth": 20}},
        "column": {"source": "glorys", "variable": "thetao"},
        "floor": {"source": "glorys_bathymetry"},
    }

    cube = gf.build_cube(tmp_path / "cube.zarr", GRID, gf.Period("2010-01", "2010-02"), variables)

    np.testing.assert_allclose(cube["sst"], planted([0, 1], 0.494), rtol=1e-6)
    np.testing.assert_allclose(cube["z20"], 40 * (planted([0, 1], 0) - 20), rtol=1e-5)
    np.testing.assert_array_equal(cube["z20_unreached"], 0)
    np.testing.assert_allclose(cube["column"].sel(depth=400), planted([0, 1], 400), rtol=1e-6)
    np.testing.assert_array_equal(cube["floor"], 4000)


def test_an_anomaly_keeps_its_reference_for_later_steps(marine, server):
    marine.add(GLORYS, ocean(26), MAPS)
    keys = {"derive": {"anomaly": {"start": 2010, "end": 2011}}}

    np.testing.assert_allclose(
        t150(gf.Period("2011-12", "2012-01"), **keys).mean(["lat", "lon"]), [0.6, 1.8], atol=1e-5
    )
    server.calls.clear()
    np.testing.assert_allclose(t150(gf.Period("2012-02", "2012-02"), **keys), 1.8, atol=1e-5)
    assert {
        c.path.rpartition("/")[2].split(".")[0] for c in server.asked(CHUNKS) if c.status == 200
    } == {"25"}


@pytest.mark.parametrize("kind", [429, 500, "truncate", 403, 404])
@pytest.mark.thorough(but="500")
def test_a_passing_failure_of_a_chunk_is_tried_again(marine, server, kind):
    marine.add(GLORYS, ocean(), MAPS)
    server.fail(r"thetao/4\.2\.1\.11", kind, times=2)

    np.testing.assert_allclose(t150(), planted(range(12), 150), rtol=1e-6)
    assert len(server.asked(r"thetao/4\.2\.1\.11")) == 3


@pytest.mark.parametrize("kind", [403, 404, 500, "truncate"])
@pytest.mark.parametrize("period", [YEAR, gf.Period("2010-05", "2010-05")])
@pytest.mark.thorough(but="period0-truncate|period1-403")
def test_a_lost_chunk_is_not_taken_for_land_and_not_stored(marine, server, kind, period):
    marine.add(GLORYS, ocean(), MAPS)
    server.fail(r"thetao/4\.2\.1\.11", kind)

    with pytest.raises(gf.ServiceError, match=r"Variable 'temperature'.*again later") as caught:
        t150(period)

    assert USERNAME not in str(caught.value)
    server.faults.clear()
    np.testing.assert_allclose(t150(), planted(range(12), 150), rtol=1e-6)


def test_dates_that_exist_but_hold_no_values_are_an_error(marine):
    simulated = ocean(3)
    simulated["thetao"][2] = np.nan
    marine.add(GLORYS, simulated, MAPS)

    with pytest.raises(gf.ServiceError, match="no values for part of its step number 3"):
        t150(gf.Period("2010-01", "2010-03"))


def test_steps_that_are_being_rewritten_are_not_read(marine):
    marine.add(GLORYS, ocean(), MAPS, admp_updating_start_date="2010-11-01T00:00:00Z")

    with pytest.raises(gf.InputError, match=r"lacks 2 month\(s\): 2010-11, 2010-12"):
        t150()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"period": gf.Period(1921, 1921)}, "runs from 1993 to the present"),
        ({"period": gf.Period(2009, 2010)}, r"lacks 12 month\(s\): 2009-01"),
        ({"grid": gf.Grid(170, 180, 20, 40, 5)}, "reaches beyond the source 'glorys'"),
        ({"depth": 2000}, "levels from 0.494 to 800"),
    ],
)
def test_what_the_dataset_lacks_is_never_replaced_by_the_nearest(marine, server, keys, message):
    marine.add(GLORYS, ocean(), MAPS)

    with pytest.raises(gf.InputError, match=message):
        t150(**keys)
    assert server.asked(CHUNKS) == []


def test_a_partial_series_is_completed_once_its_producer_has_done_so(marine, cache):
    marine.add(GLORYS, ocean(10), MAPS)
    np.testing.assert_array_equal(
        t150(partial=True).isnull().all(["lat", "lon"]), [0] * 10 + [1] * 2
    )

    a_day_later(cache)
    assert t150(partial=True)[10:].isnull().all()
    with pytest.raises(gf.InputError, match=r"lacks 2 month"):
        t150()
    marine.add(GLORYS, ocean(12), MAPS)
    a_day_later(cache)
    np.testing.assert_allclose(t150(partial=True), planted(range(12), 150), rtol=1e-6)


def test_a_damaged_step_in_the_cache_is_fetched_again(marine, cache):
    marine.add(GLORYS, ocean(), MAPS)
    t150()
    (file,) = cache.rglob("2010-03.npz")
    file.write_bytes(file.read_bytes()[:200] + b"damaged!" + file.read_bytes()[208:])

    with pytest.raises(gf.StoreError, match="damaged"):
        t150().compute()
    np.testing.assert_allclose(t150(), planted(range(12), 150), rtol=1e-6)


def test_a_missing_login_stops_before_any_work_and_never_prompts(
    marine, server, monkeypatch, tmp_path
):
    monkeypatch.delenv("COPERNICUSMARINE_SERVICE_PASSWORD")
    monkeypatch.setattr("click.prompt", lambda *_, **__: pytest.fail("prompted"))

    with pytest.raises(gf.CredentialsError, match="copernicusmarine login"):
        gf.build_cube(tmp_path / "cube.zarr", GRID, YEAR, {"sst": {"source": "glorys"}})
    assert (server.calls, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            ".copernicusmarine/.copernicusmarine-credentials",
            base64.b64encode(f"[credentials]\nusername={USERNAME}\npassword={PASSWORD}\n".encode()),
        ),
        (
            ".netrc",
            f"machine auth.marine.copernicus.eu login {USERNAME} password {PASSWORD}\n".encode(),
        ),
    ],
)
def test_a_saved_login_is_found(marine, monkeypatch, tmp_path, name, content):
    marine.add(GLORYS, ocean(), MAPS)
    for variable in LOGIN:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)

    np.testing.assert_allclose(t150(), planted(range(12), 150), rtol=1e-6)


def test_a_wrong_password_is_named_but_not_shown(marine, monkeypatch, caplog):
    marine.add(GLORYS, ocean(), MAPS)
    monkeypatch.setenv("COPERNICUSMARINE_SERVICE_PASSWORD", "wrong-and-secret")

    with (
        caplog.at_level(logging.DEBUG),
        pytest.raises(gf.CredentialsError, match="refuses") as caught,
    ):
        t150()
    assert "wrong-and-secret" not in str(caught.value) + caplog.text


@pytest.mark.parametrize(
    ("pattern", "status", "message"),
    [
        ("/ids", 200, "has no dataset"),
        ("/token", 500, "Cannot reach"),
        ("product.stac", 404, "failed on"),
        (".zmetadata", 403, "failed on"),
    ],
)
def test_failures_of_the_catalogue_and_the_login_are_explained(
    marine, server, pattern, status, message
):
    marine.add(GLORYS, ocean(2), MAPS)
    server.fail(pattern, status, body={})

    with pytest.raises(gf.ServiceError, match=message):
        t150(gf.Period("2010-01", "2010-02"))

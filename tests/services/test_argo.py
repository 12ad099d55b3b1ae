import numpy as np
import pandas as pd
import pytest

import geofish as gf
from tests.services.simulated import GRID
from tests.stand_ins.gdac import DEPTHS, float_file, gdac_files

PERIOD = gf.Period("2010-01", "2010-02")
TIMES = pd.to_datetime(["2010-01-05", "2010-01-25", "2010-02-10", "2011-01-05"])
OFFSETS = np.array([0, 1, 2, 4])[:, None]
FLOATS = {
    1001: (TIMES, 179.0, 1.0, 25 - DEPTHS / 20 + OFFSETS),
    1002: (TIMES, -179.0, 1.0, 20 - DEPTHS / 20 + 3 * OFFSETS),
    1003: (TIMES, 20.0, 1.0, 10 + 0 * DEPTHS),
}


@pytest.fixture
def gdac(server, catalog):
    server.files |= {f"/gdac/{path}": content for path, content in gdac_files(FLOATS).items()}
    catalog("argo", id={"day": f"{server.url}/gdac"})


def build(tmp_path, period=PERIOD, **keys):
    variables = {"t": {"source": "argo", "variable": "temperature", "depth": 150, **keys}}
    return gf.build_cube(tmp_path / "cube.zarr", GRID, period, variables).sel(lat=2.5)


def assert_planted(cube):
    np.testing.assert_allclose(
        cube["t"], [[np.nan, 18, 14, np.nan], [np.nan, 19.5, 18.5, np.nan]], rtol=1e-5
    )
    np.testing.assert_array_equal(cube["t_count"], [[0, 2, 2, 0], [0, 1, 1, 0]])
    np.testing.assert_allclose(cube["t_error"][0], [np.nan, 0.5, 1.5, np.nan], rtol=1e-4)


def test_floats_on_both_sides_of_180_are_gridded_and_no_others_fetched(gdac, server, tmp_path):
    assert_planted(build(tmp_path))

    assert sorted(call.path.split("/")[-2] for call in server.asked("_prof.nc")) == ["1001", "1002"]
    server.calls.clear()
    z20 = build(tmp_path, depth=None, derive={"isotherm_depth": 15})
    np.testing.assert_allclose(z20["t"][0, 1:3], [210, 130], rtol=1e-5)
    assert server.calls == []


def test_a_local_copy_gives_the_same_whether_it_has_whole_floats_or_single_cycles(tmp_path):
    for path, content in gdac_files(FLOATS).items():
        (tmp_path / "gdac" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "gdac" / path).write_bytes(content)
    assert_planted(build(tmp_path, path=tmp_path / "gdac"))

    folder = tmp_path / "gdac/dac/aoml/1001"
    (folder / "1001_prof.nc").unlink()
    with pytest.raises(gf.InputError, match=r"lists 3 profile.* that the folder lacks"):
        build(tmp_path, path=tmp_path / "gdac")
    (folder / "profiles").mkdir()
    for cycle in range(3):
        content = float_file(
            1001, TIMES[[cycle]], 179, 1, FLOATS[1001][3][cycle], first_cycle=cycle + 1
        )
        (folder / f"profiles/D1001_{cycle + 1:03}.nc").write_bytes(content)
    assert_planted(build(tmp_path, path=tmp_path / "gdac", source=None))


def test_a_climatology_takes_every_year_that_has_a_profile(gdac, tmp_path):
    cube = build(tmp_path, climatology={"start": 2008, "end": 2012}, partial=True).sel(lon=177.5)

    np.testing.assert_allclose(cube["t"][:3], [(18 + 21.5) / 2, 19.5, np.nan], rtol=1e-5)
    np.testing.assert_array_equal(cube["t_count"][:3], [3, 1, 0])
    np.testing.assert_allclose(cube["t_error"][:2], [1.75, np.nan], rtol=1e-4)


@pytest.mark.parametrize("where", ["1002_prof", "ar_index"])
@pytest.mark.parametrize("kind", [403, 404, 429, 500, "truncate"])
def test_a_file_that_does_not_arrive_is_an_error_not_a_thinner_mean(
    gdac, server, tmp_path, where, kind
):
    server.fail(where, kind)
    with pytest.raises(gf.ServiceError, match=where):
        build(tmp_path)

    server.faults.clear()
    assert_planted(build(tmp_path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Down for maintenance</html>", "Cannot read 1002_prof.nc"),
        (float_file(1002, TIMES, -179, 1, 20)[:-1000], "cut short"),
        (float_file(1003, TIMES, -179, 1, 20), "holds the float 1003"),
        (
            float_file(1002, pd.to_datetime(["2009-01-01"]), -179, 1, 20),
            "index lists a profile of 2010-02-10",
        ),
    ],
    ids=["page", "short", "other float", "other times"],
)
def test_a_wrong_file_is_not_kept(gdac, server, tmp_path, content, message):
    server.fail("1002_prof", 200, times=1, body=content)
    with pytest.raises(gf.ServiceError, match=message):
        build(tmp_path)

    assert_planted(build(tmp_path))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"period": gf.Period("2010-01", "2010-03")}, "no value anywhere on the grid in 2010-03"),
        ({"derive": {"rolling_mean": 3}}, "no true count"),
        ({"climatology": True}, "needs its years"),
        ({"depth": None}, "Give a `depth`"),
        ({"derive": "front_strength"}, "needs a gridded source"),
        ({"depth": "bottom"}, "do not reach the sea floor"),
    ],
)
def test_what_profiles_cannot_give_is_refused(gdac, tmp_path, keys, message):
    with pytest.raises(gf.InputError, match=message):
        build(tmp_path, **keys)

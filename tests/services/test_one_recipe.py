"""Copernicus Marine, the CDS and Argo in one cube, through the command line."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app
from tests.services.simulated import GLORYS, GRID, MAPS, ocean, planted, surface
from tests.stand_ins.cds import KEY, rain
from tests.stand_ins.dap import serve_erddap, serve_opendap
from tests.stand_ins.gdac import DEPTHS, gdac_files
from tests.stand_ins.marine import CHUNKS, PASSWORD

TIMES = pd.date_range("2010-01-10", "2011-12-31", freq="10D")


@pytest.fixture
def recipe(marine, era5, server, tmp_path):
    marine.add(GLORYS, ocean(24), MAPS)
    floats = {
        number: (TIMES, lon, 1.0, number - 980 - DEPTHS / 20)
        for number, lon in enumerate([171, 176, 179, -179, -176, -171], 1000)
    }
    server.files |= {f"/gdac/{path}": content for path, content in gdac_files(floats).items()}
    keys = {
        "simulated": True,
        "grid": {"west": 170, "east": -170, "south": -10, "north": 10, "resolution": 5},
        "period": {"start": 2010, "end": 2011},
        "catalogs": "mirror.yaml",
        "variables": {
            "t150": {"source": "glorys", "variable": "temperature", "depth": 150},
            "rain": {"source": "era5", "variable": "precipitation"},
            "floats": {"source": "argo", "variable": "temperature", "depth": 100},
        },
    }
    (tmp_path / "mirror.yaml").write_text(
        yaml.safe_dump({"datasets": {"argo": {"id": {"day": f"{server.url}/gdac"}}}})
    )
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return tmp_path / "recipe.yaml"


def geofish(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def killed_at(server, pattern, skip, *arguments):
    """Run the command, and kill it when it has half of a reply."""
    command = [sys.executable, "-m", "tests.stand_ins.loopback", server.url, *map(str, arguments)]
    server.fail(pattern, lambda: (process.kill(), process.wait()), times=1, skip=skip)
    process = subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True
    )
    _, errors = process.communicate()
    assert process.returncode == -signal.SIGKILL, errors


@pytest.mark.thorough
def test_killed_in_each_service_and_rerun_it_fetches_nothing_finished_again(
    recipe, server, era5, cache, tmp_path, monkeypatch
):
    command = ("cube", recipe, "--out", tmp_path / "out")

    killed_at(server, CHUNKS, 250, *command)
    finished = {
        (int(file.stem[:4]) - 2010) * 12 + int(file.stem[5:]) - 1 for file in cache.rglob("20*.npz")
    }
    assert 0 < len(finished) < 24
    server.calls.clear()

    killed_at(server, "/cache/", 3, *command)
    steps = {
        int(c.path.rpartition("/")[2].split(".")[0])
        for c in server.asked(CHUNKS)
        if c.status == 200
    }
    assert steps == set(range(24)) - finished
    server.calls.clear()

    killed_at(server, "_prof.nc", 5, *command)
    assert (server.asked("/arco/"), len(era5.jobs)) == ([], 4)
    floats = {
        file.name for done in cache.rglob("done.json") for file in done.parent.rglob("*_prof.nc")
    }
    assert 0 < len(floats) < 6
    server.calls.clear()

    geofish(*command)
    assert {call.path.rpartition("/")[2] for call in server.calls} == {
        f"{n}_prof.nc" for n in range(1000, 1006)
    } - floats
    resumed = gf.open_cube(tmp_path / "out/cube.zarr").compute()
    np.testing.assert_allclose(resumed["t150"], planted(range(24), 150), rtol=1e-6)
    np.testing.assert_allclose(
        resumed["rain"],
        rain(resumed["time"], resumed["lon"]).broadcast_like(resumed["rain"]),
        rtol=1e-5,
    )
    np.testing.assert_allclose(
        resumed["floats"].sel(lat=2.5), np.tile([15, 16.5, 18.5, 20], (24, 1)), rtol=1e-5
    )
    assert resumed["floats_count"].sum() == 6 * len(TIMES)

    server.calls.clear()
    geofish(*command)
    geofish("cube", recipe, "--out", tmp_path / "elsewhere")
    assert server.calls == []

    monkeypatch.setenv("GEOFISH_CACHE", str(tmp_path / "empty"))
    geofish("cube", recipe, "--out", tmp_path / "unbroken")
    xr.testing.assert_identical(resumed, gf.open_cube(tmp_path / "unbroken/cube.zarr").compute())


@pytest.mark.parametrize("service", ["erddap", "opendap", "url"])
@pytest.mark.thorough(but="url")
def test_an_open_service_survives_a_kill(server, catalog, tmp_path, service):
    from tests.stand_ins.cds import netcdf_bytes

    server.files["/data"] = netcdf_bytes(surface(24))
    {"erddap": serve_erddap, "opendap": serve_opendap}.get(service, lambda *_: None)(
        server, "/data", surface(24)
    )
    catalog(
        "mine",
        service=service,
        id=f"{server.url}/data",
        variables={"sst": {"name": "sst", "units": "degC"}},
    )
    keys = {
        "grid": {"west": 170, "east": -170, "south": -10, "north": 10, "resolution": 5},
        "period": {"start": 2010, "end": 2011},
    }
    (tmp_path / "recipe.yaml").write_text(
        yaml.safe_dump({**keys, "variables": {"sst": {"source": "mine"}}})
    )
    command, pattern = ("cube", tmp_path / "recipe.yaml", "--out", tmp_path), r"\?sst|/data\?"

    killed_at(server, pattern, 0 if service == "url" else 7, *command)
    server.calls.clear()
    geofish(*command)

    np.testing.assert_allclose(
        gf.open_cube(tmp_path / "cube.zarr")["sst"], planted(range(24), 0), rtol=1e-6
    )
    if service != "url":
        assert len(server.asked(pattern)) < 8


def test_check_lists_downloads_and_missing_logins_without_the_network(
    recipe, server, monkeypatch, cache, tmp_path
):
    with monkeypatch.context() as patch:
        patch.delenv("CDSAPI_KEY")
        before = geofish("check", recipe)
        refused = CliRunner().invoke(app, ["cube", str(recipe), "--out", str(tmp_path / "out")])

    # 246 × 247 cells of 1/12° with their margins, on two levels, for 24 months.
    assert "t150: glorys (copernicus_marine), 24 of 24 step(s), about 11.7 MB" in before
    assert "Missing: The Climate Data Store needs a token" in before
    assert "(for rain)" in before
    assert "Copernicus Marine needs" not in before
    assert refused.exit_code == 1
    assert (server.calls, list(cache.iterdir()), (tmp_path / "out").exists()) == ([], [], False)

    geofish("cube", recipe, "--out", tmp_path / "out")
    after = geofish("check", recipe)
    assert "nothing to download" in after
    assert after.endswith("The recipe is ready to run.\n")
    stored = b"".join(
        f.read_bytes()
        for folder in (cache, tmp_path / "out")
        for f in folder.rglob("*")
        if f.is_file()
    )
    assert KEY.encode() not in stored
    assert PASSWORD.encode() not in stored


def test_clearing_the_cache_leaves_other_files_alone(recipe, cache, server, tmp_path):
    gf.fetch("glorys", "sst", GRID, gf.Period(2010, 2010))
    (cache / "downloads").mkdir()
    (cache / "downloads/mine.nc").write_text("mine")

    assert geofish("cache").startswith("Cache: ")
    geofish("cache", "--clear")

    assert geofish("cache").startswith("Cache: 0 bytes")
    assert (cache / "downloads/mine.nc").read_text() == "mine"

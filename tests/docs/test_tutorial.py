"""The tutorial, step by step, on simulated files."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from typer.testing import CliRunner

from geofish.cli.commands import app
from tests.docs.pages import ROOT, examples
from tests.helpers import field, months

OPTIMUM_DEGC = 24


def write_files():
    """Daily catches follow each month's temperature, which the files hold in kelvin."""
    generator = np.random.default_rng(0)
    time, lat, lon = (
        months("2015-01", 72),
        np.arange(-25.75, -19.9, 0.5),
        np.arange(177.25, 183, 0.5),
    )
    season = 1.5 * np.cos(2 * np.pi * (time.month.to_numpy() - 2) / 12)
    sst = 25 + 0.5 * (lat[:, None] + 23) + (season + generator.normal(0, 1, 72))[:, None, None]
    kelvin = field(sst + 273.15, lat, lon, "analysed_sst", {"units": "kelvin"}, time=time)
    Path("fields").mkdir()
    for year, own in kelvin.groupby("time.year"):
        own.to_netcdf(f"fields/sst_{year}.nc")
    chl = generator.uniform(0.05, 0.3, kelvin.shape)
    field(chl, lat, lon, "CHL", {"units": "mg m-3"}, time=time).to_netcdf("fields/chl.nc")

    step, row, column = (generator.integers(0, size, 600) for size in kelvin.shape)
    hooks = 100 * generator.integers(20, 35, 600)
    rate = 20 * np.exp(-0.5 * ((sst[step, row, 0] - OPTIMUM_DEGC) / 1.5) ** 2)
    logbook = {
        "Set date": time[step] + pd.to_timedelta(generator.integers(0, 28, 600), "D"),
        "Lat": lat[row],
        "Lon": (lon[column] + 180) % 360 - 180,
        "Hooks": hooks,
        "Albacore": generator.poisson(rate * hooks / 1000),
    }
    pd.DataFrame(logbook).sort_values("Set date").to_csv("logbook.csv", index=False)


def run_command(session):
    """Each line shown under `$ geofish ...` must be in its output; `...` stands for the rest."""
    command, *shown = session.splitlines()
    result = CliRunner().invoke(app, shlex.split(command)[2:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    for line in shown:
        pattern = re.escape(line).replace(re.escape("..."), ".*")
        assert re.search(f"^{pattern}$", result.stdout, re.MULTILINE), result.stdout


def test_the_tutorial_ends_in_a_map_of_the_planted_habitat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files()

    for example in examples(pages=[ROOT / "docs/tutorial.md"]):
        match example.language:
            case "csv":
                assert Path("logbook.csv").read_text().startswith(example.text)
            case "yaml":
                Path("recipe.yaml").write_text(example.text, encoding="utf-8")
            case "console":
                run_command(example.text)
            case "python":
                example.execute({})

    sst = xr.open_zarr("results/recipe/cube.zarr")["sst"].values
    with rasterio.open("albacore.tif") as raster:
        rates = raster.read()[:, ::-1]
    assert sst.flat[rates.argmax()] == pytest.approx(OPTIMUM_DEGC, abs=0.5)

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app
from geofish.study.inspection import describe_field
from tests.helpers import variant, write_study


def geofish(*arguments):
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], catch_exceptions=False
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    result = geofish("run", write_study(folder), "--out", folder / "out")
    assert result.exit_code == 0
    assert "Fitting models" in result.stderr
    assert str(folder / "out/report.html") in result.stdout
    return folder


def test_import_and_help_load_no_heavy_library():
    script = "import sys, geofish.cli.commands; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"numpy", "pandas", "xarray", "numba", "pydantic"} & set(loaded)


def test_every_public_name_loads():
    assert [getattr(gf, name).__name__ for name in gf.__all__] == gf.__all__


def test_a_mistake_is_one_message_and_a_failing_exit(folder):
    recipe = variant(folder / "recipe.yaml", variables={"sst": {"variable": "tos"}})

    result = subprocess.run(
        [sys.executable, "-m", "geofish", "run", recipe],
        capture_output=True,
        text=True,
        cwd=folder,
        check=False,
    )

    assert result.returncode == 1
    assert result.stderr.startswith("Error: Variable 'sst':")
    assert result.stderr.count("\n") == 1
    assert not (folder / "results").exists()


def test_output_survives_a_narrow_encoding(folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp437")
    command = ["-m", "geofish", "run", folder / "recipe.yaml", "--out", folder / "out"]

    assert b"Scenario ?warmer?" in subprocess.check_output([sys.executable, *command])


def test_init_writes_a_recipe_whose_check_names_the_missing_files(tmp_path):
    assert geofish("init", tmp_path / "recipe.yaml").exit_code == 0

    result = geofish("check", tmp_path / "recipe.yaml")

    assert result.exit_code == 1
    assert "sst_*.nc" in result.stderr


def test_check_describes_the_run(folder):
    text = geofish("check", folder / "recipe.yaml").stdout

    for fact in (
        "20 × 20 cells",
        "60 steps of a month",
        "400 of 400 rows",
        "in 2 blocks",
        "ready to run",
    ):
        assert fact in text


def test_cube_needs_no_records_and_takes_its_files_from_data(folder, tmp_path):
    (tmp_path / "cube.yaml").write_text(
        f"extends: {folder / 'recipe.yaml'}\nrecords: null\ngrid: {{resolution: 5}}"
    )

    assert (
        geofish("cube", tmp_path / "cube.yaml", "--out", tmp_path, "--data", folder).exit_code == 0
    )

    assert xr.open_zarr(tmp_path / "cube.zarr")["sst"].shape == (60, 4, 4)


@pytest.mark.parametrize("name", ["maps.zarr", "maps.nc", "maps.tif"])
def test_predict_gives_the_runs_baseline_in_each_format(folder, tmp_path, name):
    out = folder / "out"

    result = geofish(
        "predict", out / "models/selected.geofish", out / "cube.zarr", "--out", tmp_path / name
    )

    assert result.exit_code == 0
    expected = xr.open_zarr(out / "maps.zarr")["prediction"][0]
    np.testing.assert_array_equal(gf.open_field(tmp_path / name, "prediction"), expected)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        (
            "sst.nc",
            ["degC", "60 step(s) of a month, 2001-01 to 2005-12", "170°E to 170°W", "6% missing"],
        ),
        ("*.nc", ["sst", "climatology of 12 months"]),
        ("logbook.csv", ["400 of 400 rows", "points", "total 400,000 (hooks)"]),
        ("out/cube.zarr", ["conservative regridding"]),
        ("out/maps.zarr", ["baseline, warmer"]),
        ("out/models/selected.geofish", ["catch rate", "simulated records, 2001-01 to", "mg m⁻³"]),
    ],
)
def test_inspect_says_how_a_file_is_read(folder, name, facts):
    text = geofish("inspect", folder / name).stdout

    assert [fact for fact in facts if fact not in text] == []


@pytest.mark.parametrize("name", ["recipe.yaml", "nothing.nc", "out"])
def test_inspect_fails_on_what_it_cannot_read(folder, name):
    result = geofish("inspect", folder / name)

    assert (result.exit_code, result.stderr[:6]) == (1, "Error:")


def test_a_derived_depth_is_not_said_to_be_converted_from_degrees(data):
    temperature = gf.open_field(data / "ocean/temperature_monthly.nc", "temperature")

    lines = describe_field(gf.isotherm_depth(temperature, 20), sample=False)

    assert {"  unit: m", "  source: temperature_monthly.nc, in degC"} <= set(lines)

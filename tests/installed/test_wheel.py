"""geofish as a user has it. `make test-install` names the environment in GEOFISH_INSTALLED."""

import os
import subprocess
from pathlib import Path

import xarray as xr

from tests.helpers import write_study

ROOT = Path(__file__).parents[2]
ENVIRONMENT = Path(os.environ["GEOFISH_INSTALLED"]).resolve()
(PACKAGE,) = ENVIRONMENT.glob("lib/python*/site-packages/geofish")


def geofish(folder, *arguments):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [ENVIRONMENT / "bin/geofish", *arguments]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


def test_every_file_of_the_package_the_catalogs_and_the_pipelines_is_there():
    wanted = {
        path.relative_to(ROOT / "geofish" if name == "geofish" else ROOT)
        for name in ("geofish", "catalogs", "pipelines")
        for path in (ROOT / name).rglob("*.*")
        if "__pycache__" not in path.parts
    }

    assert len(wanted) > 100
    assert [path for path in wanted if not (PACKAGE / path).is_file()] == []


def test_a_recipe_of_the_users_own_runs(tmp_path):
    write_study(tmp_path, models=["gam"], scenarios=None)

    result = geofish(tmp_path, "run", "recipe.yaml")

    assert result.returncode == 0, result.stderr
    assert "beats the climatology baseline" in result.stdout
    with xr.open_zarr(tmp_path / "results/recipe/maps.zarr") as maps:
        assert maps["prediction"].shape == (1, 60, 20, 20)


def test_a_pipeline_and_its_sources_are_found_by_name(tmp_path):
    (tmp_path / "recipe.yaml").write_text("extends: albacore\nrecords: null")

    result = geofish(tmp_path, "check", "recipe.yaml")

    assert result.returncode == 0, result.stderr
    assert "glorys" in result.stdout


def test_a_missing_extra_is_named(tmp_path):
    write_study(tmp_path, models=["mlp"])

    result = geofish(tmp_path, "check", "recipe.yaml")

    assert result.returncode == 1
    assert 'pip install ".[torch]"' in result.stderr


def test_the_demo_runs(tmp_path):
    result = geofish(tmp_path, "demo")

    assert result.returncode == 0, result.stderr
    assert "beats the climatology baseline" in result.stdout
    assert "Simulated data" in (tmp_path / "geofish-demo/report.html").read_text("utf-8")

"""The notebooks' cells, run in this process, against what the simulation planted."""

import nbformat
import numpy as np
import pytest

from geofish.study.simulation import OPTIMUM_DEGC, true_cpue
from tests.docs.pages import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run_notebook(name):
        notebook, names = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4), {}
        nbformat.validate(notebook)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                exec(compile(cell.source, f"{name}.ipynb, {cell.id}", "exec"), names)
        return names

    monkeypatch.chdir(tmp_path)
    return run_notebook


def test_the_cube_holds_the_files_means_and_their_anomalies(run):
    names = run("1_cube")
    cube, fine = names["cube"], names["sst"].sel(lat=slice(-22, -20), lon=slice(180, 182))
    own = cube.sel(lat=-21, lon=181).load()

    np.testing.assert_allclose(own["sst"], fine.mean(["lat", "lon"]), atol=0.01)
    np.testing.assert_allclose(own["warmth"].values.reshape(-1, 12).mean(axis=0), 0, atol=0.01)


def test_the_habitat_model_finds_the_planted_optimum(run):
    names = run("2_habitat")

    assert names["curve"].idxmax() == pytest.approx(OPTIMUM_DEGC, abs=1)
    assert names["result"].gain.value > 0.2


def test_the_scenario_moves_the_fish_as_far_south_as_the_truth_does(run):
    names = run("3_scenarios")
    ocean = names["present"].load()

    def centre(warming):
        amount = true_cpue(ocean["sst"] + warming, ocean["chl"]) * np.cos(np.radians(ocean["lat"]))
        return float((amount * ocean["lat"]).sum() / amount.sum())

    shift = names["summary"]["value"]["shift_north_km", "warmer +3"]
    assert shift == pytest.approx(111.2 * (centre(3) - centre(0)), rel=0.15)

import os
import re
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import yaml

import geofish as gf
from geofish.study.checking import check_recipe
from geofish.study.inspection import inspect_file
from tests.forecast.simulated import simulated_panels
from tests.helpers import snapshot, variant

ODD = "=1+1 <b>R0</b>"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """One region's landings, and the index that drives them."""
    folder = tmp_path_factory.mktemp("forecast")
    table = simulated_panels(1, 14, "month").query("sector == 'small'")
    both = pd.concat(
        [table.assign(region=ODD), table.assign(region="R1", catch=2 * table["catch"])]
    )
    both[["time", "region", "catch"]].assign(time=both["time"].dt.strftime("%Y-%m")).to_csv(
        folder / "landings.csv", index=False
    )
    table[["time", "upwelling"]].to_csv(folder / "index.csv", index=False)
    keys = {
        "simulated": True,
        "grid": {"west": 0, "east": 2, "south": 0, "north": 2, "resolution": 1},
        "period": {"start": 2000, "end": 2013},
        "variables": {"upwelling": {"path": "index.csv", "units": "1"}},
        "records": {"path": "landings.csv", "unit": "tonnes"},
        "forecast": {"by": "region", "trials": 40},
        "models": ["svm", "glm", "knn"],
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(keys))
    return folder / "recipe.yaml"


@pytest.fixture(scope="module")
def results(recipe):
    return gf.run(recipe, recipe.parent / "out")


def test_a_monthly_recipe_finds_its_index_and_keeps_labels_as_text(results):
    forecast, page = pd.read_csv(results.folder / "forecast.csv"), results.report.read_text()

    assert forecast["time"].tolist()[:2] == ["2014-01-01", "2014-02-01"]
    assert forecast["region"].unique().tolist() == [f"'{ODD}", "R1", "total"]
    assert "<b>" not in page
    assert "forecasts in 2 of the 2 panels" in page
    assert "Simulated data" in page
    assert "upwelling" in inspect_file(str(results.folder / "models/selected.geofish"))[2]


def test_a_panels_scores_are_aligned_as_numbers_and_its_model_as_text(results):
    row = r'<tr><td>R1</td><td>[\w ]+</td>(<td class="number">[\d.−]+</td>){4}</tr>'

    assert re.search(row, results.report.read_text())


@pytest.mark.thorough
def test_a_killed_run_resumes_to_the_same_results(recipe, results, tmp_path):
    command = [sys.executable, "-m", "geofish", "run", recipe, "--out", tmp_path]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
    while process.poll() is None and not (
        done := list(tmp_path.glob(".geofish/searches/[!.]*.json"))
    ):
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    stamp = done[0].stat().st_mtime_ns

    gf.run(recipe, tmp_path)

    assert done[0].stat().st_mtime_ns == stamp
    for name in ("forecast.csv", "metrics.csv", "drivers.csv"):
        assert (tmp_path / name).read_bytes() == (results.folder / name).read_bytes()
    before = snapshot(tmp_path)
    assert gf.run(recipe, tmp_path).was_up_to_date
    assert snapshot(tmp_path) == before


def test_landings_alone_are_enough(recipe, tmp_path):
    changes = {
        "variables": None,
        "grid": None,
        "models": [],
        "forecast": {"by": None},
        "period": {"step": "quarter"},
    }

    results = gf.run(variant(recipe, **changes), tmp_path)

    assert pd.read_csv(tmp_path / "forecast.csv")["group"].tolist() == ["catch"] * 4
    assert results.findings[1].startswith("Forecast: The catch in 2014-Q1")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forecast": {"by": "sector"}}, "no column 'sector'"),
        ({"forecast": {"horizons": 2}}, "Did you mean 'horizon'"),
        ({"grid": None}, "need a `grid`"),
        ({"period": {"step": "year"}}, "step of a forecast"),
        ({"features": ["sst"]}, "Unknown feature 'sst'"),
        ({"scenarios": {}}, "Unknown key"),
        ({"zones": {"a": {"kms": 3}}}, "zones.a.kms: Unknown key"),
        (
            {"prepare": {"regroup": [{"where": {"region": "R7"}, "set": {"region": "R1"}}]}},
            "no 'R7'",
        ),
    ],
)
def test_mistakes_are_found_by_the_check(recipe, changes, message):
    with pytest.raises(gf.GeofishError, match=message):
        check_recipe(variant(recipe, **changes), None)

"""The Philippine study on the sample data, with fewer learners than `make studies` fits."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geofish as gf
from geofish.study.checking import check_recipe

RECIPE = {"extends": str(Path(__file__).with_name("philippines.yaml"))}


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    recipe = RECIPE | {"models": ["svm", "lightgbm"], "forecast": {"trials": 2}}
    return gf.run(recipe, tmp_path_factory.mktemp("philippines"), data=data)


def test_the_panels_add_up_to_the_published_totals_and_keep_their_borders(data, results):
    table = pd.read_csv(results.folder / "tables/matched.csv", parse_dates=["time"])
    with (data / "catch/openstat_volume.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    column = header.index("2026 Quarter 1")

    def published(place):
        values = (row[column] for row in rows if place in row[0].lower() and "Commercial" in row[1])
        return sum(float(value) for value in values if value.strip("."))

    last = table.query("subsector == 'commercial' and time >= '2026'").set_index("region")["catch"]
    assert table.groupby(["subsector", "region"]).size().tolist() == [97] * 32
    assert table.query("subsector == 'municipal' and time < '2003'")[
        "catch"
    ].sum() == pytest.approx(857_294, abs=1)
    assert last.sum() == pytest.approx(published("philippines"), rel=1e-5)
    assert last.filter(like="BARMM").item() == pytest.approx(
        published("barmm") + published("sulu"), rel=1e-5
    )


@pytest.mark.parametrize(
    ("sector", "naive", "ets"), [("commercial", 26.5, 22.4), ("municipal", 29.1, 21.9)]
)
def test_the_selected_models_are_no_worse_than_ets_and_their_intervals_cover(
    results, sector, naive, ets
):
    rows = pd.read_csv(results.folder / "predictions.csv").query(
        f"split == 'test' and horizon == 1 and subsector == '{sector}' and region != 'total'"
    )
    mape = (100 * np.abs(rows["predicted"] / rows["observed"] - 1)).groupby(rows["model"]).mean()
    selected = rows[rows["model"] == "selected"]

    assert len(selected) == 16 * 15
    assert mape["seasonal_naive"] == pytest.approx(naive, abs=0.05)
    assert mape["selected"] <= min(mape["ets"] + 0.5, ets)
    assert 0.85 <= selected["observed"].between(selected["low"], selected["high"]).mean() <= 0.95


def test_the_report_says_that_a_climatology_adds_nothing(results):
    assert any(text.startswith("The ocean: It adds nothing") for text in results.findings)
    for name in ("regions", "fans_2", "radar_1", "vif", "outliers", "tuning", "dependence"):
        assert f"figures/{name}.png" in results.report.read_text()


@pytest.mark.thorough
def test_the_published_recipe_has_14400_trials_and_lacks_only_logins(data, tmp_path):
    files = {
        "openstat_volume.csv": "catch/openstat_volume.csv",
        "philippine_regions.geojson": "zones/philippine_regions.geojson",
        "eez.geojson": "zones/land_and_eez_philippines_peru.geojson",
    }
    for name, source in files.items():
        (tmp_path / name).symlink_to(data / source)

    lines = check_recipe("philippines", tmp_path)

    assert any("14,400 trials" in line for line in lines)
    assert "is valid" in lines[-1]

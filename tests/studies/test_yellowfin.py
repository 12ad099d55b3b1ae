"""The yellowfin study on the sample data, with fewer models than `make studies` fits."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import geofish as gf
from geofish.study.checking import check_recipe


@pytest.fixture(scope="module")
def study(data, tmp_path_factory):
    recipe = {
        "extends": str(Path(__file__).with_name("yellowfin.yaml")),
        "models": {
            **dict.fromkeys(["gam", "gwr", "gnn", "gnnwr", "geographical_forest", "average"]),
        },
        "report": {"models": None, "geoshapley": None},
    }
    results = gf.run(recipe, tmp_path_factory.mktemp("yellowfin"), data=data)
    return results, pd.read_csv(results.folder / "predictions.csv")


def test_a_western_cell_has_the_published_tables_twenty_year_rate(data, study):
    with zipfile.ZipFile(data / "catch/WCPFC_L_PUBLIC_BY_YY_MM.zip") as archive:
        name = next(n for n in archive.namelist() if n.upper().endswith("YY_MM.CSV"))
        table = pd.read_csv(archive.open(name))
    own = table.query("LAT5 == '05S' and LON5 == '165E' and 2004 <= YY <= 2023 and MM <= 3")

    rows = study[1].query("split == 'validation' and lat == -2.5 and lon == 167.5 and quarter == 1")

    np.testing.assert_allclose(rows["observed"], 10 * own["YFT_N"].sum() / own["HHOOKS"].sum())


def test_the_selected_model_reaches_its_skill_in_shuffled_folds_and_in_blocks(study):
    rows = study[1].query("model == 'selected'").groupby(["split", "quarter"])
    scores = rows.apply(lambda own: r2_score(own["observed"], own["predicted"]))

    assert rows.size()["validation"].between(320, 340).all()
    assert scores["validation"].mean() >= 0.75
    assert 0.5 <= scores["validation_blocks"].mean() < scores["validation"].mean() - 0.1
    assert "This test is climatological" in study[0].findings[1]


def test_the_published_recipe_has_21_variables_and_lacks_only_a_login(data):
    lines = check_recipe("yellowfin", data / "catch")

    assert sum("84 of 84 step(s)" in line for line in lines) == 21
    assert "Copernicus" in lines[-2]
    assert "is valid" in lines[-1]

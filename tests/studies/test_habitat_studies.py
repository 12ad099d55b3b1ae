"""The albacore and anchovy studies on the sample data, with less than `make studies` fits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import roc_auc_score

import geofish as gf
from geofish.study.checking import check_recipe


def run(name, data, tmp_path_factory, **changes):
    recipe = {"extends": str(Path(__file__).with_name(f"{name}.yaml")), **changes}
    results = gf.run(recipe, tmp_path_factory.mktemp(name), data=data)
    rows = pd.read_csv(
        results.folder / "predictions.csv", parse_dates=["time"], dtype={"group": str}
    )
    return results, rows


@pytest.fixture(scope="module")
def albacore(data, tmp_path_factory):
    models = dict.fromkeys(["random_forest", "xgboost", "svm", "knn", "gaussian_process"])
    members = {"random_forest": {"n_estimators": 10}, "xgboost": {"n_estimators": 20}}
    models["stack"] = {"settings": {"folds": 2, "members": members | {"gaussian_process": None}}}
    validation = {"folds": 2, "also": []}
    return run("albacore", data, tmp_path_factory, models=models, validation=validation)


@pytest.fixture(scope="module")
def anchovy(data, tmp_path_factory):
    settings = {"max_depth": 3, "n_estimators": 150, "learning_rate": 0.03}
    models = dict.fromkeys(["gam", "water_types", "average"])
    models["xgboost"] = {"tune": None, "settings": settings}
    return run("anchovy", data, tmp_path_factory, models=models, report={"models": None})


def test_albacore_grades_follow_from_the_published_table(data, albacore):
    table = gf.read_records(data / "catch/WCPFC_L_PUBLIC_BY_YY_MM.zip", species="ALB")
    is_inside = table["lat"].between(-50, 0) & (table["lon"] % 360).between(130, 230)
    table = table[is_inside & table["time"].between("2009", "2019-12") & (table["cpue"] > 0)]
    months, is_test = table["time"].dt.month, table["time"] >= "2018"
    cuts = table["cpue"][~is_test].groupby(months).quantile(1 / 3)

    tested = albacore[1].query("model == 'selected' and split == 'test'")

    assert len(table) == 8362
    np.testing.assert_array_equal(tested["observed"], (table["cpue"] > months.map(cuts))[is_test])


def test_albacore_reaches_its_accuracy_beside_a_strong_baseline(albacore):
    tested = albacore[1].query("split == 'test'")
    hits = (tested["predicted"] > 0.5) == tested["observed"]

    accuracy = hits.groupby([tested["model"], tested["group"]]).mean().groupby("model").mean()

    assert accuracy["selected"] >= 0.885
    assert accuracy["stack"] >= 0.865
    assert accuracy["climatology"] == pytest.approx(0.879, abs=0.005)
    for name in ("grades", "groups", "observed", "series", "correlations", "beeswarm"):
        assert f"figures/{name}.png" in albacore[0].report.read_text()


def test_anchovy_is_scored_on_the_trawls_own_covariates_in_consecutive_folds(anchovy):
    rows = anchovy[1].query("model == 'xgboost'")
    folds = {split: own.groupby("fold") for split, own in rows.groupby("split")}
    auc = {
        split: np.mean([roc_auc_score(f["observed"], f["predicted"]) for _, f in own])
        for split, own in folds.items()
    }
    dates = folds["validation"]["time"].agg(["min", "max"]).to_numpy().ravel()

    assert folds["validation"].size().sum() == 2440
    assert list(dates) == sorted(dates)
    assert auc["validation"] == pytest.approx(0.749, abs=0.015)
    assert auc["validation_shuffled"] > auc["validation"] + 0.05
    assert "Shuffled folds would flatter" in anchovy[0].findings[0]


def test_anchovy_is_mapped_by_a_second_model_and_lives_near_the_coast(anchovy):
    folder = anchovy[0].folder
    cube, maps = (xr.open_zarr(folder / name) for name in ("cube.zarr", "maps.zarr"))
    first, second = (
        gf.load_model(folder / f"models/selected{end}.geofish") for end in ("", "_cube")
    )

    np.testing.assert_array_equal(gf.predict(second, cube), maps["prediction"][0])
    assert set(first.feature_names) ^ set(second.feature_names) == {"ild", "oxycline"}
    near, far = (
        maps["prediction"][0].where(where).mean()
        for where in (cube["coast"] < 50, cube["coast"] > 300)
    )
    assert near > 5 * far


def test_the_published_albacore_recipe_lacks_only_a_login(data):
    *_, missing, verdict = check_recipe("albacore", data / "catch")

    assert "Copernicus" in missing
    assert "is valid" in verdict

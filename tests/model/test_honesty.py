"""Nothing that is chosen or fitted may learn from the rows that score it."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import geofish as gf
from geofish.learners.registry import LEARNERS
from tests.helpers import QUICK_SETTINGS, habitat_table

TABLE = habitat_table()
MONTH, IS_TEST = TABLE["time"].dt.month, TABLE["time"] >= "2007"
EVERY_LEARNER = {
    name: {"settings": QUICK_SETTINGS.get(name, {})}
    for name, row in LEARNERS.items()
    if "numbers" not in row.needs
}


def rows_of(comparison, model, split):
    rows = comparison.predictions
    return rows[(rows["model"] == model) & (rows["split"] == split)]


def test_nothing_in_the_test_rows_changes_any_model():
    models = EVERY_LEARNER | {"tuned": {"model": "knn", "tune": {"trials": 3}, "by": "quarter"}}
    options = {
        "grades": {"by": "month"},
        "scaling": "quantile",
        "screen": {"relevance": 0.02, "vif": 9},
    }
    options |= {"models": models, "test_start": 2007, "folds": 2, "also": []}
    changed = TABLE.assign(
        cpue=TABLE["cpue"].mask(IS_TEST, 99 * TABLE["chl"]), sst=TABLE["sst"] + 4 * IS_TEST
    )

    first, second = (gf.compare(table, **options) for table in (TABLE, changed))

    assert first.score("selected", "test", "auc") != second.score("selected", "test", "auc")
    assert first.selected == second.selected
    for name, model in first.models.items():
        assert model.grading == second.models[name].grading
        np.testing.assert_array_equal(
            gf.predict(model, TABLE), gf.predict(second.models[name], TABLE)
        )


@pytest.mark.thorough
def test_screening_hundreds_of_noise_features_scores_at_chance():
    generator = np.random.default_rng(0)
    noise = pd.DataFrame(generator.normal(size=(300, 600))).add_prefix("x")
    table = pd.concat([TABLE[:300], noise], axis=1).assign(found=generator.integers(0, 2, 300))
    options = {"models": {"glm": {"settings": {"degree": 1}}}, "test": False, "folds": 5}
    screen = {"relevance": 0.12}

    honest = gf.compare(table, "found", list(noise), screen=screen, **options)
    leaky = gf.compare(table, "found", honest.model.feature_names, **options)

    assert honest.score("selected", "validation", "auc") == pytest.approx(0.5, abs=0.09)
    assert leaky.score("selected", "validation", "auc") > 0.7


def test_each_fold_is_graded_by_the_other_folds_cuts():
    table = TABLE.assign(cpue=TABLE["cpue"] + TABLE["time"].dt.year - 2001)
    early = table["time"] < "2005"

    comparison = gf.compare(table, models=["glm"], grades=0.5, test=False, folds=2)

    observed = rows_of(comparison, "glm", "validation").groupby("fold")["observed"].get_group(1)
    np.testing.assert_array_equal(observed, table["cpue"][early] > table["cpue"][~early].median())


def test_shuffled_folds_flatter_a_model_of_repeated_samples():
    hauls = habitat_table(150).assign(found=np.random.default_rng(5).integers(0, 2, 150))
    table = hauls.loc[hauls.index.repeat(8)]

    comparison = gf.compare(
        table, "found", models={"knn": {"settings": {"n_neighbors": 3}}}, test=False
    )

    assert comparison.score("knn", "validation", "auc") == pytest.approx(0.5, abs=0.1)
    assert comparison.score("knn", "validation_shuffled", "auc") > 0.95


def test_scores_by_group_and_class_can_be_recomputed_from_the_predictions():
    comparison = gf.compare(
        TABLE, models=["glm", "hsi"], grades={"by": "month"}, test_start=2007, folds=3
    )
    peers = {
        ("accuracy", ""): metrics.accuracy_score,
        ("kappa", ""): metrics.cohen_kappa_score,
        ("balanced_accuracy", ""): metrics.balanced_accuracy_score,
        ("recall", "low"): lambda *pair: metrics.recall_score(*pair, pos_label=0),
        ("precision", "high"): metrics.precision_score,
    }

    for name in ("selected", "hsi", "climatology", "training_mean"):
        months = rows_of(comparison, name, "test").groupby("group")
        for (metric, label), peer in peers.items():
            expected = {g: peer(own["observed"], own["predicted"] > 0.5) for g, own in months}
            assert comparison.score(name, "test", metric, 7, label) == pytest.approx(expected["7"])
            assert comparison.score(name, "test", metric, label=label) == pytest.approx(
                np.mean([*expected.values()])
            )
    own, other = (
        comparison.score(name, "test", "accuracy") for name in ("selected", "climatology")
    )
    assert comparison.differences["accuracy"].value == pytest.approx(own - other)
    assert comparison.differences["accuracy"].low > 0


def test_auc_in_validation_is_the_mean_of_the_folds_and_heat_maps_are_of_full_cells():
    table = TABLE[:90].assign(found=(TABLE["cpue"] > 7) * 1)

    comparison = gf.compare(table, "found", models="hsi", test=False, scheme="consecutive", folds=3)

    rows = rows_of(comparison, "selected", "validation")
    areas = [
        metrics.roc_auc_score(own["observed"], own["predicted"]) for _, own in rows.groupby("fold")
    ]
    cells = rows.groupby(["lon", "lat"])[["observed", "predicted"]]
    heat = cells.mean()[cells.size() >= 4]
    assert 3 < len(heat) < cells.ngroups
    assert [
        comparison.score("selected", "validation", m)
        for m in ("auc", "map_rmse", "map_correlation")
    ] == pytest.approx(
        [np.mean(areas), metrics.root_mean_squared_error(*heat.values.T), heat.corr().values[0, 1]]
    )


def test_a_model_of_the_season_and_noise_does_not_beat_the_mean():
    table = TABLE.assign(y=3 * np.cos(MONTH) + np.random.default_rng(4).normal(size=len(TABLE)))

    comparison = gf.compare(table, "y", ["chl"], ["glm"], by="month", test_start=2007)

    assert comparison.gain.low > 0 > comparison.gain_over_mean.low


def test_points_fall_in_squares_by_their_exact_positions():
    table = TABLE.assign(cell_size=0, lon=TABLE["chl"] * 0.9, lat=(TABLE["sst"] - 15) / 11)

    comparison = gf.compare(table, models=["glm"], scheme="blocks", degrees=0.25, map_degrees=0.5)

    rows = rows_of(comparison, "glm", "validation")
    assert rows.groupby([rows["lon"] // 0.25, rows["lat"] // 0.25])["fold"].nunique().max() == 1
    heat = rows.groupby([rows["lon"] // 0.5, rows["lat"] // 0.5])[["observed", "predicted"]].mean()
    assert comparison.score("glm", "validation", "map_rmse") == pytest.approx(
        metrics.root_mean_squared_error(*heat.values.T)
    )


def test_a_share_of_the_cells_is_set_aside_whole():
    table = gf.compare(TABLE, models=["glm"], test={"share": 0.25}).table

    assert (
        sorted(table.groupby(["lon", "lat"])["split"].unique().str.join(""))
        == ["test"] * 6 + ["train"] * 18
    )


def test_a_tiny_group_has_no_say_in_the_mean():
    table = TABLE.assign(fleet=np.where(TABLE.index % 40 == 0, "B", "A"))

    comparison = gf.compare(table, models=["glm"], group="fleet", test_start=2008)

    assert comparison.score("glm", "test", "r2") == comparison.score("glm", "test", "r2", "A")
    with pytest.raises(gf.InputError, match="too small to be scored"):
        gf.compare(table, models=["glm"], group="sst")


def test_the_baseline_gives_a_tied_cell_the_commoner_class():
    years = np.resize([2001, 2002, 2003], 60)
    table = pd.DataFrame({"year": years, "lon": np.arange(60) // 3, "lat": 0, "x": np.arange(60)})
    table["found"] = ((table["lon"] > 3) | (years != 2002)) * 1

    comparison = gf.compare(table, "found", ["x"], {"knn": {}}, test_start=2003, scheme="shuffled")

    assert comparison.score("climatology", "test", "accuracy") == 1


def test_three_grades_are_scored_by_their_probabilities():
    comparison = gf.compare(TABLE, models=["gam"], grades=["1/3", "2/3"], test_start=2007)

    rows = rows_of(comparison, "selected", "test")
    shares = rows[[f"probability_{grade}" for grade in ("low", "middle", "high")]]
    assert comparison.score("selected", "test", "auc") == pytest.approx(
        metrics.roc_auc_score(rows["observed"], shares, multi_class="ovr")
    )
    assert (
        comparison.score("selected", "test", "accuracy")
        == np.mean(rows["observed"] == rows["predicted"])
        > 0.7
    )


@pytest.mark.parametrize("scheme", ["years", "blocks", "consecutive", "rolling", "shuffled"])
def test_each_scheme_selects_the_model_that_can_bend(scheme):
    models = {"line": LinearRegression(), "gam": "gam"}

    comparison = gf.compare(TABLE, models=models, scheme=scheme, also=["blocks"], folds=3)

    assert comparison.selected == "gam"
    assert set(rows_of(comparison, "selected", "validation")["fold"]) == {1, 2, 3}
    assert (comparison.score("selected", "validation_blocks", "r2") > 0.8) == (scheme != "blocks")
    # Before the first origin there is nothing to choose by.
    assert (comparison.score("selected", "validation", "r2") > 0.8) == (scheme != "rolling")


def test_a_climatology_of_records_is_validated_in_blocks():
    table = TABLE.drop(columns=["time", "time_end"]).assign(month=MONTH)

    comparison = gf.compare(table, models=["glm"])

    assert comparison.judged_on == "validation"
    assert "squares" in comparison.schemes["validation"]
    assert comparison.gain.low > 0


def test_a_fleet_that_only_the_test_has_is_scored_but_is_no_level_of_the_model():
    table = TABLE.assign(fleet=np.where(IS_TEST, "AU", np.where(MONTH > 6, "JP", "TW")))

    comparison = gf.compare(
        table, "cpue", ["sst", "chl", "fleet"], ["gam"], categorical="fleet", test_start=2007
    )

    assert comparison.model.features[-1].levels == ("JP", "TW")
    assert comparison.score("gam", "test", "r2") > 0.85


def test_a_model_of_measurements_is_also_scored_on_a_cubes_values():
    table = TABLE.assign(cpue=2 * TABLE["sst"])
    matched = table.assign(sst=(table["sst"] + 1.5).mask(table.index % 10 == 0))

    comparison = gf.compare(
        table, "cpue", ["sst"], [LinearRegression()], substitute=matched, test_start=2007
    )

    biases = [
        comparison.score("selected", split, "bias")
        for split in ("test", "test_cube", "validation_cube")
    ]
    assert biases == pytest.approx([0, 3, 3], abs=1e-4)
    assert len(rows_of(comparison, "selected", "test_shared")) == len(
        rows_of(comparison, "selected", "test_cube")
    )
    assert gf.agreement(table, matched).loc["sst"].tolist() == pytest.approx([1080, 1, 1.5, 1.5])

import logging

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict

import geofish as gf
from geofish.learners.registry import LEARNERS
from tests.helpers import PLAIN_LEARNERS, QUICK_SETTINGS, field, habitat_table, months

TABLE = habitat_table()
MONTH = TABLE["time"].dt.month
FLEET = np.random.default_rng(3).choice(["JP", "TW", "KR"], len(TABLE), p=[0.2, 0.5, 0.3])
FLEETS = TABLE.assign(
    fleet=FLEET, cpue=TABLE["cpue"] + pd.Series(FLEET).map({"JP": 9, "TW": 0, "KR": 4})
)


def cube():
    attrs, time = ({"units": "degC"}, {"units": "mg m-3"}), months("2001-01", 12)
    sst = field([[17, 20, np.nan]], [0.5], [0.5, 1.5, 2.5], "sst", attrs[0], time=time)
    return xr.Dataset({"sst": sst, "chl": field(0.5, [0.5], sst["lon"], "chl", attrs[1])})


@pytest.mark.parametrize("name", PLAIN_LEARNERS)
@pytest.mark.parametrize("options", [{}, {"grades": [1 / 3, 2 / 3], "by": "quarter"}])
def test_every_learner_predicts_the_same_after_loading(tmp_path, name, options):
    model = gf.fit(
        TABLE[:500],
        "cpue",
        ["sst", "chl", "month"],
        name,
        settings=QUICK_SETTINGS.get(name, {}),
        **options,
    )
    model.save(tmp_path / "a.geofish")

    loaded = gf.load_model(tmp_path / "a.geofish")

    np.testing.assert_array_equal(gf.predict(loaded, TABLE), gf.predict(model, TABLE))
    assert (loaded.features, loaded.grading, loaded.training) == (
        model.features,
        model.grading,
        model.training,
    )


@pytest.mark.parametrize("name", [name for name in PLAIN_LEARNERS if name != "water_types"])
def test_every_learner_finds_a_planted_optimum(name):
    model = gf.fit(TABLE, model=name, settings=QUICK_SETTINGS.get(name, {}))

    assert gf.response_curve(model, TABLE, "sst").idxmax() == pytest.approx(20, abs=0.8)


def test_each_months_model_maps_its_own_steps():
    model = gf.fit(
        TABLE.assign(cpue=TABLE["sst"] * MONTH), "cpue", ["sst"], LinearRegression(), by="month"
    )

    maps = gf.predict(model, cube())

    np.testing.assert_allclose(maps[:, 0, :2], np.outer(np.arange(1, 13), [17, 20]), rtol=1e-5)


def test_a_month_without_enough_records_gets_the_model_of_all(caplog):
    table = TABLE[(MONTH > 2) | ((MONTH == 2) & (TABLE.index < 99))]

    with caplog.at_level(logging.WARNING, "geofish"):
        maps = gf.predict(gf.fit(table, model="glm", by="month"), cube())

    assert "month 1, 2: too few records" in caplog.text
    np.testing.assert_allclose(maps[0], gf.predict(gf.fit(table, model="glm"), cube())[0], atol=0.5)


@pytest.mark.parametrize("name", ["glm", "gam", "xgboost"])
def test_a_season_without_any_catch_is_mapped_as_empty(name):
    table = TABLE.assign(found=(TABLE["cpue"] > 5) & ~MONTH.between(7, 9))
    model = gf.fit(table, "found", model=name, by="quarter")

    maps, values = gf.predict(model, cube()), gf.explain(model, cube())

    assert maps[6:9].max() < 0.2 < 0.8 < maps[:6, 0, 1].min()
    np.testing.assert_allclose(
        1 / (1 + np.exp(-values.sum("feature", skipna=False) - values["base"])), maps, atol=1e-5
    )


def test_a_month_is_extrapolated_beyond_its_own_range():
    table = TABLE[(MONTH != 7) | (TABLE["sst"] < 19.5)]

    flags = gf.project(gf.fit(table, model="glm", by="month"), cube())["extrapolated"]

    assert list(flags[0, :, 0, 1].values) == [0] * 6 + [1] + [0] * 5


def test_screening_for_several_classes_does_not_depend_on_their_names():
    table = TABLE.assign(
        kind=pd.cut(TABLE["sst"], 3, labels=["hake", "sardine", "anchovy"]).astype(str)
    )

    assert gf.fit(table, "kind", model="knn", screen={"relevance": 0.6}).feature_names == ["sst"]


def test_grades_are_cut_at_each_months_own_quantile():
    table = TABLE.assign(cpue=TABLE["cpue"] * MONTH)

    model = gf.fit(table, model="gam", grades={"quantiles": "1/3", "by": "month"})

    cuts = table.groupby(MONTH)["cpue"].transform(lambda own: own.quantile(1 / 3))
    np.testing.assert_array_equal(model.grade(table) == "high", table["cpue"] > cuts)
    assert np.mean((gf.predict(model, table) > 0.5) == (table["cpue"] > cuts)) > 0.88
    assert model.description == "probability of a high catch rate (nominal CPUE)"


@pytest.mark.parametrize(
    "learner", ["glm", "gam", "xgboost", "gaussian_process", LinearRegression()]
)
def test_a_fleet_is_mapped_at_a_stated_level(learner):
    model = gf.fit(FLEETS, "cpue", ["sst", "chl", "fleet"], learner, categorical="fleet")

    usual, japan, korea = (
        gf.predict(m, cube()) for m in (model, model.at(fleet="JP"), model.at(fleet="KR"))
    )

    assert (usual.attrs["levels"], japan.attrs["levels"]) == ("fleet = TW", "fleet = JP")
    assert (japan - usual).mean().values == pytest.approx(9, abs=0.7)
    assert (korea - usual).mean().values == pytest.approx(4, abs=0.7)
    assert usual[..., 2].isnull().all()


def test_levels_bind_by_name_and_an_unknown_one_fails():
    codes = FLEETS.assign(fleet=pd.Series(FLEET).map({"JP": 7, "TW": 20, "KR": 3}))
    model = gf.fit(codes, "cpue", ["sst", "fleet"], "glm", categorical=["fleet"])
    rows = pd.DataFrame({"sst": 20, "fleet": [20.0, " 7", None]})

    taiwan, japan, unknown = gf.predict(model, rows)

    assert japan - taiwan == pytest.approx(9, abs=0.4)
    assert np.isnan(unknown)
    with pytest.raises(gf.InputError, match=r"level\(s\) 8, but the model was fitted on"):
        gf.predict(model, rows.assign(fleet=8))


def test_a_model_for_each_fleet():
    table = FLEETS.assign(cpue=TABLE["sst"] * np.where(FLEET == "JP", 3, 1))

    model = gf.fit(table, "cpue", ["sst"], LinearRegression(), by="fleet")

    assert gf.predict(model.at(fleet="JP"), cube())[0, 0, 1].values == pytest.approx(60)


def test_backward_elimination_keeps_only_what_helps():
    noise = np.random.default_rng(0).normal(size=(3, len(TABLE)))
    table = TABLE.assign(a=noise[0], b=noise[1], c=noise[2])

    model = gf.fit(
        table, "cpue", ["a", "sst", "b", "chl", "c"], "knn", screen={"backward": True, "keep": "c"}
    )

    assert model.feature_names == ["sst", "chl", "c"]
    assert set(model.training["screened_out"]) == {"a", "b"}


def test_a_grid_search_equals_scikit_learns():
    space, years = {"alpha": [0.1, 100, 1e4]}, TABLE["time"].dt.year
    peer = GridSearchCV(Ridge(), space, scoring="neg_mean_squared_error", cv=PredefinedSplit(years))
    peer.fit(TABLE[["sst", "chl"]], TABLE["cpue"])
    folds = np.array([peer.cv_results_[f"split{k}_test_score"] for k in range(8)])

    model = gf.fit(TABLE, model=Ridge(), tune={"method": "grid", "space": space, "folds": 8})

    expected = np.sqrt(-np.average(folds, 0, np.bincount(years - 2001)))
    np.testing.assert_allclose(model.training["tuning"]["scores"], expected, rtol=1e-6)
    assert model.training["settings"] == {"alpha": space["alpha"][expected.argmin()]}


def test_a_search_scores_each_group_apart_as_validation_does():
    table = FLEETS.assign(cpue=FLEETS["cpue"] * np.where(FLEET == "JP", 5, 1))
    years, tune = table["time"].dt.year, {"method": "grid", "space": {"alpha": [1]}, "folds": 8}
    folds = PredefinedSplit(years)
    errors = table["cpue"] - cross_val_predict(Ridge(), table[["sst"]], table["cpue"], cv=folds)
    keys = {"tune": tune, "group": "fleet", "test": False, "folds": 2, "also": []}

    model = gf.compare(table, "cpue", ["sst"], Ridge(), **keys).model

    expected = np.sqrt((errors**2).groupby(FLEET).mean()).mean()
    assert model.training["tuning"]["scores"] == pytest.approx([expected], rel=1e-5)


def test_optuna_finds_good_settings_and_the_same_on_any_number_of_cores():
    tune = {"trials": 14, "space": {"n_neighbors": {"low": 1, "high": 700, "log": True}}}

    one, two, other = (
        gf.fit(TABLE, model="knn", tune=tune, threads=threads, seed=seed).training
        for threads, seed in ((1, 0), (2, 0), (2, 1))
    )

    assert one == two
    assert other["tuning"]["settings"] != one["tuning"]["settings"]
    assert 4 <= one["settings"]["n_neighbors"] <= 30


@pytest.mark.parametrize(
    "name", [name for name, row in LEARNERS.items() if row.space and "window" not in row.needs]
)
def test_each_learners_own_space_can_be_searched(name):
    settings = {} if name in ("gam", "stack") else QUICK_SETTINGS.get(name, {})

    model = gf.fit(TABLE[:200], model=name, settings=settings, tune={"trials": 2, "folds": 2})

    assert set(model.training["settings"]) == {*LEARNERS[name].space, *settings}


def test_a_model_keeps_no_exact_position_among_its_background_rows():
    table = TABLE.assign(cell_size=0, lon=TABLE["sst"] + 160.123, lat=-TABLE["sst"])

    model = gf.fit(table, "cpue", ["lon", "lat"], "glm")

    np.testing.assert_array_equal(model.background % 1, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"depth": 3}}, "Did you mean 'max_depth'"),
        ({"settings": {"max_depth": 0}}, "xgboost has max_depth: 0"),
        ({"model": "random_forest", "settings": {"max_depth": None}}, "max_depth: None"),
        ({"model": "stack", "settings": {"members": ["svn"]}}, "Did you mean 'svm'"),
        ({"model": "stack", "tune": True}, "no setting of stack to tune"),
        ({"tune": {"space": {"max_depth": [3, -1]}}}, "max_depth: -1"),
        ({"tune": {"metric": "auc"}}, "Unknown metric 'auc'"),
        ({"tuning": "grid"}, "Did you mean 'tune'"),
        ({"screen": {"relevance": 0.99}}, "Screening leaves no feature"),
        ({"screen": {"prefer": ["sss"]}}, "Did you mean 'sst'"),
        ({"grades": [0.7, 0.3]}, "each above the last"),
        ({"grades": 33}, "less than 1"),
        ({"grades": 0.5, "task": "regression"}, "Expected one task"),
        ({"target": "always", "grades": 0.5}, "has the class high"),
        ({"features": ["sst", "fleet"]}, "name it in `categorical`"),
        ({"features": ["sst", "month"], "categorical": "month"}, "by: month"),
        ({"features": ["sst", "spelt"], "categorical": "spelt"}, "letter case"),
        ({"features": ["month"], "by": "month"}, "need another feature"),
    ],
)
def test_bad_options_fail(options, message):
    table = FLEETS.assign(always=2.0, spelt=np.where(MONTH > 6, "JP", "jp"))

    with pytest.raises(gf.InputError, match=message):
        gf.fit(table, **options)

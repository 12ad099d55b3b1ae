"""The index, on a simulated fishery."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

import geofish as gf
from geofish.study.checking import check_recipe
from tests.abundance.simulated import fishery


@pytest.fixture(autouse=True)
def _one_thread():
    """On a busy machine, BLAS's threads make statsmodels a hundred times slower."""
    with threadpool_limits(1):
        yield


def peer_of(records, terms, family=None):
    table = records.assign(year=records["time"].dt.year, month=records["time"].dt.month)
    table["area"] = table.groupby(["lon", "lat"]).ngroup()
    formula = f"catch ~ 0 + {' + '.join(terms)}"
    peer = smf.glm(formula, table, family=family or sm.families.Poisson(), exposure=table["effort"])
    return table, peer


def year_effects(fit):
    effects = np.exp(fit.params.filter(like="C(year)").to_numpy())
    return effects / effects.mean()


@pytest.mark.parametrize("family", ["tweedie", "hurdle", "negative_binomial", "poisson"])
def test_the_index_finds_a_decline_that_the_fleet_hides(family):
    records, planted = fishery(rows=12_000, side=12, patchiness=0.2)

    result = gf.standardise(records, family=family)

    table = result.table
    assert planted[-1] < 0.4 * planted[0]
    assert table["nominal"].iloc[-1] > 0.9 * table["nominal"].iloc[0]
    np.testing.assert_allclose(table["index"], planted, rtol=0.1)
    assert result.overall_influence.idxmax() == "fleet"
    assert not result.flagged


@pytest.mark.parametrize(
    ("options", "simulation"),
    [
        ({"power": 1.4}, {"patchiness": 0.6}),
        ({"family": "hurdle", "coverage": 0.8}, {}),
        ({"family": "negative_binomial", "coverage": 0.9}, {"side": 4}),
    ],
)
@pytest.mark.thorough(but="options0")
def test_intervals_cover_as_they_state(options, simulation):
    covered = []
    for seed in range(40):
        records, planted = fishery(seed, rows=2000, **simulation)
        table = gf.standardise(records, **options).table
        covered += [*(table["low"] <= planted) & (planted <= table["high"])]
    assert np.mean(covered) == pytest.approx(options.get("coverage", 0.95), abs=0.05)


def test_steps_and_influence_are_those_of_statsmodels_coefficients():
    records = fishery(side=4)[0].assign(depth=lambda own: np.cos(own.index) + own["lon"] / 20)
    terms = ["C(year)", "C(area)", "C(month)", "C(fleet)", "depth + I(depth**2)"]

    result = gf.standardise(records, power=1.5, effort="offset", covariates="depth")

    assert list(result.steps) == ["year alone", "area", "month", "fleet", "depth"]
    for count, step in enumerate(result.steps, 1):
        table, peer = peer_of(records, terms[:count], sm.families.Tweedie(var_power=1.5))
        fit = peer.fit()
        np.testing.assert_allclose(result.steps[step], year_effects(fit), rtol=1e-3)
    for name in result.influence:
        is_own = fit.params.index.str.contains(name)
        effects = pd.Series(peer.exog[:, is_own] @ fit.params[is_own])
        sums = table.assign(effect=effects * table["effort"]).groupby("year")[["effect", "effort"]]
        effect, effort = sums.sum().to_numpy().T
        expected = np.exp(effect / effort - effect.sum() / effort.sum())
        np.testing.assert_allclose(result.influence[name], expected, rtol=1e-3)
    nominal = gf.pooled_cpue(table, "year")
    np.testing.assert_allclose(result.table["nominal"], nominal / nominal.mean())


def test_a_hurdles_index_is_the_product_of_statsmodels_two_parts():
    records, _ = fishery(side=4, years=4, rows=1500)
    table = peer_of(records, ["C(year)"])[0].assign(caught=1.0 * (records["catch"] > 0))
    terms, links, caught = "0 + C(year) + C(area) + C(fleet)", sm.families.links, table["catch"] > 0
    first = smf.glm(
        f"caught ~ {terms}",
        table,
        family=sm.families.Binomial(links.CLogLog()),
        offset=np.log(table["effort"] / 500),
    ).fit()
    chance = first.fittedvalues[caught]
    second = smf.glm(
        f"catch ~ {terms}",
        table[caught],
        family=sm.families.Gamma(links.Log()),
        offset=np.log(-np.log1p(-chance) / chance),
        var_weights=table["effort"][caught],
    ).fit()
    expected = year_effects(first) * year_effects(second)

    result = gf.standardise(records, family="hurdle", season=False)

    np.testing.assert_allclose(result.table["index"], expected / expected.mean(), rtol=1e-3)


def test_a_learner_weighs_a_stock_that_moves_by_the_area_of_its_cells():
    cells = np.mgrid[2001:2003, -152.5:-125:5, -57.5:5:60, :20].reshape(4, -1)
    records = pd.DataFrame(cells[:3].T, columns=["year", "lon", "lat"]).astype({"year": int})
    is_rich = (records["lat"] < -30) == (records["year"] == 2002)
    records = records.assign(cell_size=5, density=np.where(is_rich, 9.0, 1.0))
    wide, narrow = np.cos(np.radians([2.5, 57.5]))
    totals = np.array([9 * wide + narrow, wide + 9 * narrow])
    options = {
        "family": "poisson",
        "resamples": 5,
        "settings": {"n_estimators": 5, "max_features": 1.0},
    }

    result = gf.standardise(records, "density", model="random_forest", **options)

    np.testing.assert_allclose(result.table["index"], totals / totals.mean(), rtol=0.01)
    np.testing.assert_allclose(result.steps["area"], 1, rtol=1e-3)


def test_a_cells_area_is_that_of_its_sea():
    # Open sea, and the cells that hold all of Viti Levu (10,388 km²) and of Hawai'i (10,430 km²).
    places = pd.DataFrame({"lon": [-131.0, 177.9, -155.5], "lat": [-17.0, -17.8, 19.5]})
    records = places.merge(pd.DataFrame({"year": [2001, 2002], "density": [1.0, 2]}), "cross")

    for grid, land in (
        (gf.Grid(177.2, 178.7, -18.6, -17.1, 1.5), 10_388),
        (gf.Grid(-156.2, -154.7, 18.85, 20.35, 1.5), 10_430),
        (gf.Grid(-132, -130, -18, -16, 2), 0),
    ):
        (km2,) = gf.standardise(records, "density", grid=grid, family="poisson").cells["km2"]
        height = np.ptp(np.sin(np.radians([grid.south, grid.north])))
        whole = 6371**2 * np.radians(grid.resolution) * height
        assert whole - km2 == pytest.approx(land, abs=0.025 * whole)


def test_effort_where_nothing_lives_lowers_nominal_cpue_by_its_share():
    rows = {"year": [2001, 2001, 2002, 2002], "lon": [-130, -140] * 2, "lat": -20}
    records = pd.DataFrame(rows | {"effort": [90.0, 10, 30, 70], "catch": [90.0, 0, 30, 0]})

    result = gf.standardise(records, "catch", family="poisson")

    np.testing.assert_allclose(result.table["index"], 1, rtol=1e-2)
    np.testing.assert_allclose(result.influence["area"], [0.9 / 0.6, 0.3 / 0.6], rtol=1e-3)


def test_the_fleet_is_found_under_other_spellings_and_a_few_lost_catches_do_no_harm():
    records, _ = fishery(rows=1000, side=4)
    untidy = records.rename(columns={"fleet": "Gear Type"})
    untidy.loc[::3, "catch"] = np.nan
    right, found = (gf.standardise(own, family="negative_binomial") for own in (records, untidy))
    pd.testing.assert_frame_equal(found.table, right.table, rtol=1e-4)


def test_a_record_with_hardly_any_effort_does_not_set_its_years_index():
    records, _ = fishery(patchiness=0)
    wrong = records.copy()
    wrong.loc[0, ["effort", "cpue"]] = (
        records.loc[0, "effort"] / 1000,
        1000 * records["cpue"].mean(),
    )
    right, found = (gf.standardise(own, power=1.7).table["index"] for own in (records, wrong))
    np.testing.assert_allclose(found, right, rtol=0.03)


def test_splitting_records_changes_neither_the_index_nor_its_interval():
    records, _ = fishery()
    halves = records.assign(catch=records["catch"] / 2, effort=records["effort"] / 2)
    whole, split = (
        gf.standardise(own, "catch", power=1.5).table[["index", "low", "high"]]
        for own in (records, pd.concat([halves, halves]))
    )
    np.testing.assert_allclose(split, whole, rtol=1e-3)


@pytest.mark.parametrize("model", ["gam", "gwr", KNeighborsRegressor(50)])
def test_other_learners_find_the_decline_too(model):
    records, planted = fishery(rows=4000, side=8, years=6, patchiness=0.1)

    result = gf.standardise(records, model=model, family="poisson", resamples=8)

    np.testing.assert_allclose(result.table["index"], planted, rtol=0.12)
    plain = gf.standardise(records, family="poisson").table["cv"].mean()
    assert 0.6 < result.table["cv"].mean() / plain < 2
    assert list(result.steps)[-1] == result.model


@pytest.mark.parametrize(
    ("column", "options"),
    [("fleet", {}), ("lon", {}), ("price", {"covariates": "price"})],
)
def test_a_term_that_changes_with_the_years_alone_is_refused(column, options):
    records, _ = fishery()
    is_late = records["time"].dt.year > 2009
    changed = {"fleet": np.where(is_late, "new", "old"), "lon": records["lon"] + 50 * is_late}
    records[column] = changed.get(column, 1.0 * is_late)
    name = "area" if column == "lon" else column
    with pytest.raises(gf.InputError, match=rf"2010, 2011, 2012 cannot be .* change in {name}\."):
        gf.standardise(records, **options)


def test_doubtful_years_are_flagged():
    records, _ = fishery()
    year, month = records["time"].dt.year, records["time"].dt.month
    records.loc[year == 2003, ["catch", "cpue"]] = 0
    is_narrow = (year == 2005) & ((records["lon"] != 162.5) | (records["lat"] > 10))
    records = records[~is_narrow & (year != 2007) & ((year < 2012) | (month < 7))]

    result = gf.standardise(records, family="poisson")

    assert result.flagged == {
        "no catch": [2003],
        "few cells": [2005],
        "part of the year": [2012],
        "perhaps incomplete": [2012],
    }
    table = result.table
    assert table.loc[2003, "index"] == 0
    assert table.index[table["low"].isna()].tolist() == [2003, 2005]
    assert 2007 not in table.index
    assert table["index"].mean() == pytest.approx(1)


def test_a_survey_of_points_without_effort_or_months_has_an_index():
    records, planted = fishery(rows=6000, patchiness=0.05)
    survey = records[["lon", "lat", "fleet"]].assign(
        year=records["time"].dt.year, density=records["cpue"]
    )
    result = gf.standardise(survey, "density", family="hurdle")
    assert list(result.influence) == ["area", "fleet"]
    np.testing.assert_allclose(result.table["index"], planted, rtol=0.2)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r.drop(columns="time"), {}, "by year"),
        (lambda r: r[r["time"].dt.year == 2001], {}, "two years or more"),
        (lambda r: r.assign(kg=1.0), {"target": "kg"}, "an amount or a rate"),
        (lambda r: r, {"covariates": "catch"}, "Cannot add the term catch"),
        (lambda r: r, {"catchability": "boat"}, "boat"),
        (lambda r: r, {"at": {"fleet": "none"}}, "level of fleet"),
        (lambda r: r, {"family": "gamma"}, "gamma never is"),
        (lambda r: r, {"settings": {"degree": 1}}, "no `settings`"),
        (lambda r: r, {"model": "forest"}, "random_forest"),
        (lambda r: r, {"grid": gf.Grid(150, 180, -10, 30, 1)}, "coarser grid"),
        (lambda r: r.assign(species=np.resize(["ALB", "YFT"], len(r))), {}, "one species"),
        (lambda r: r.assign(is_background=False), {}, "not absences"),
        (lambda r: r.assign(lat=r["lon"], lon=r["lat"]), {}, "Is it the longitude"),
        (lambda r: r.assign(vessel=np.arange(len(r))), {}, "4,000 at most"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(gf.InputError, match=message):
        gf.standardise(change(fishery(rows=4200)[0]), **options)


def test_a_recipe_writes_the_index_and_its_report(tmp_path):
    records, _ = fishery()
    records = records.rename(columns={"fleet": "<b>boat"}).drop(columns="cpue")
    records.to_csv(tmp_path / "sets.csv", index=False)
    (recipe := tmp_path / "index.yaml").write_text(
        "simulated: true\nrecords: {path: sets.csv}\nperiod: {start: 2002, end: 2011}\n"
        "index: {catchability: <b>boat, family: poisson}\n"
    )

    results = gf.run(recipe, tmp_path / "out")

    used = records[records["time"].dt.year.between(2002, 2011)]
    expected = gf.standardise(used, "catch", catchability="<b>boat", family="poisson").table
    written = pd.read_csv(results.folder / "index.csv", index_col="year")
    np.testing.assert_allclose(written[["index", "low"]], expected[["index", "low"]], rtol=1e-5)
    page = results.report.read_text()
    assert page.count("<img") == 3
    assert "<b>" not in page
    assert "Simulated data" in page
    assert gf.run(recipe, tmp_path / "out").was_up_to_date
    assert "Terms: year (10 levels), area (36 levels), month" in "\n".join(check_recipe(recipe))
    recipe.write_text(recipe.read_text() + "variables: {sst: {path: sst.nc}}\n")
    with pytest.raises(gf.RecipeError, match="records alone"):
        check_recipe(recipe)

"""Families and effort, on simulated catches."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geofish as gf
from geofish.learners.families import tweedie_log_density
from geofish.learners.registry import LEARNERS
from tests.helpers import QUICK_SETTINGS

TABULAR = [name for name, row in LEARNERS.items() if "window" not in row.needs]
SETTINGS = QUICK_SETTINGS | {"gnn": {"epochs": 40}, "gnnwr": {"epochs": 25, "widths": [8]}}


def tweedie(generator, mean, power, dispersion):
    counts = generator.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    scale = dispersion * (power - 1) * mean ** (power - 1)
    return generator.gamma(counts * (2 - power) / (power - 1), scale)


def catches(rows=800, seed=0):
    """`rate` is the true catch per 1,000 hooks; each other amount has it as its mean."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "time": pd.to_datetime(generator.integers(2001, 2009, rows).astype(str)),
            "lon": generator.uniform(150, 170, rows),
            "lat": generator.uniform(-20, 0, rows),
            "sst": generator.uniform(16, 28, rows).astype(np.float32).astype(float),
            "fleet": generator.choice(["A", "B"], rows, p=[0.7, 0.3]),
            "effort": 1000 * generator.lognormal(0, 0.6, rows),
        }
    )
    table["rate"] = np.exp(0.15 * (table["sst"] - 22))
    mean = (table["rate"] * table["effort"] / 1000).to_numpy()
    table["catch"] = generator.negative_binomial(2, 2 / (2 + mean)).astype(float)
    table["tonnes"] = tweedie(generator, mean, 1.4, 1.5)
    table["positive"] = generator.gamma(3, mean / 3)
    table["presence"] = (table["catch"] > 0).astype(float)
    table.attrs["units"] = {"effort": "hooks", "catch": "fish", "sst": "degC"}
    return table


def plain_glm(table, target, **options):
    settings = {"degree": 1, "penalty": 0}
    features = ["sst", "fleet"]
    return gf.fit(table, target, features, "glm", categorical="fleet", settings=settings, **options)


def design_of(table):
    return np.column_stack([np.ones(len(table)), table["sst"], table["fleet"] == "B"])


@pytest.mark.parametrize("effort", [None, "offset", "weight"])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "tweedie", "gamma"])
def test_glm_coefficients_match_statsmodels(family, effort):
    table = catches()
    target = {"tweedie": "tonnes", "gamma": "positive"}.get(family, "catch")
    model = plain_glm(table, target, family=family, effort=effort)
    peer = {
        "poisson": lambda: sm.families.Poisson(),
        "negative_binomial": lambda: sm.families.NegativeBinomial(
            alpha=1 / model.training["theta"]
        ),
        "tweedie": lambda: sm.families.Tweedie(var_power=model.training["power"]),
        "gamma": lambda: sm.families.Gamma(sm.families.links.Log()),
    }[family]()
    keys = {
        "offset": {"offset": np.log(table["effort"] / 1000)},
        "weight": {"var_weights": table["effort"]},
    }.get(effort, {})

    expected = sm.GLM(table[target], design_of(table), peer, **keys).fit(tol=1e-12).params

    found = gf.coefficients(model)["coefficient"]
    assert list(found.index) == ["intercept", "sst", "fleet=B"]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("effort", [None, "weight"])
def test_binomial_coefficients_with_squares_match_statsmodels(effort):
    table = catches()
    model = gf.fit(table, "presence", ["sst"], "glm", settings={"penalty": 0}, effort=effort)
    weights = {"var_weights": table["effort"]} if effort else {}
    design = np.vander(table["sst"], 3, increasing=True)

    expected = sm.GLM(table["presence"], design, sm.families.Binomial(), **weights).fit().params

    np.testing.assert_allclose(gf.coefficients(model)["coefficient"], expected, atol=1e-5)


def test_a_hurdles_two_parts_match_statsmodels():
    table = catches()
    caught, gamma = table[table["tonnes"] > 0], sm.families.Gamma(sm.families.links.Log())

    found = gf.coefficients(plain_glm(table, "tonnes", family="hurdle"))

    occurrence = sm.GLM(table["tonnes"] > 0, design_of(table), sm.families.Binomial()).fit()
    amount = sm.GLM(caught["tonnes"], design_of(caught), gamma).fit(tol=1e-12)
    np.testing.assert_allclose(found.T, [occurrence.params, amount.params], atol=1e-5)


def test_theta_is_that_of_statsmodels_maximum_likelihood():
    table = catches()
    peer = sm.NegativeBinomial(table["catch"], design_of(table), exposure=table["effort"] / 1000)

    model = plain_glm(table, "catch", family="negative_binomial", effort="offset")

    alpha = peer.fit(disp=False, maxiter=200).params.iloc[-1]
    assert model.training["theta"] == pytest.approx(1 / alpha, rel=1e-3)


@pytest.mark.parametrize("learner", ["glm", "gam", "xgboost"])
def test_the_planted_tweedie_power_is_found(learner):
    options = {"family": "tweedie", "effort": "offset", "settings": QUICK_SETTINGS.get(learner, {})}
    model = gf.fit(catches(2000), "tonnes", ["sst"], learner, **options)
    assert model.training["power"] == pytest.approx(1.4, abs=0.04)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.7])
def test_the_tweedie_density_sums_to_one_and_has_its_mean(power):
    y = np.r_[0, np.geomspace(1e-12, 80, 6000)]
    density = np.exp(tweedie_log_density(y, np.full(len(y), 2.0), power, np.full(len(y), 1.5)))
    assert density[0] + np.trapezoid(density[1:], y[1:]) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(y[1:] * density[1:], y[1:]) == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("family", ["hurdle", "tweedie", "negative_binomial"])
@pytest.mark.parametrize("learner", TABULAR)
@pytest.mark.thorough(but="boost|gbm|stack|gam|glm")
def test_every_learner_finds_the_rate_behind_zeros_and_effort(learner, family, tmp_path):
    table, new = catches(600), catches(200, seed=1)
    options = {"family": family, "effort": "offset", "settings": SETTINGS.get(learner, {})}
    target = "tonnes" if family == "tweedie" else "catch"

    gf.fit(table, target, ["sst"], learner, threads=1, **options).save(tmp_path / "m.geofish")

    model = gf.load_model(tmp_path / "m.geofish")
    rate = gf.predict(model, new.assign(effort=1000))
    assert rate.mean() == pytest.approx(new["rate"].mean(), rel=0.2)
    assert np.corrcoef(rate, new["rate"])[0, 1] > 0.4
    np.testing.assert_allclose(gf.predict(model, new), rate * new["effort"] / 1000)


@pytest.mark.parametrize(
    ("learner", "family"), [("xgboost", "tweedie"), ("svm", "tweedie"), ("svm", None)]
)
def test_the_total_of_skewed_catches_holds_on_new_rows(learner, family):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(6000, 4)), columns=list("abcd"))
    rate = np.exp(0.5 * table["a"] - 0.3 * table["b"] ** 2)
    table["tonnes"] = tweedie(generator, rate.to_numpy(), 1.6, 4)
    options = {"family": family, "threads": 1} | ({"power": 1.6} if family else {})
    shares = []

    for own in (slice(0, 700), slice(700, 1400), slice(1400, 2100)):
        model = gf.fit(table[own], "tonnes", list("abcd"), learner, **options)
        # The luck of the training rows is no fault of the learner's.
        luck = table["tonnes"][own].mean() / rate[own].mean()
        shares.append(gf.predict(model, table[2100:]).mean() / rate[2100:].mean() / luck)

    assert np.mean(shares) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("learner", [*TABULAR, make_pipeline(StandardScaler(), LinearRegression())])
def test_every_learner_follows_the_rows_with_most_effort(learner):
    table = catches(300)
    is_long = np.arange(len(table)) % 3 == 0
    table = table.assign(effort=np.where(is_long, 100.0, 1.0), cpue=np.where(is_long, 10.0, 1.0))
    settings = SETTINGS.get(learner, {}) if isinstance(learner, str) else {}

    model = gf.fit(table, "cpue", ["sst"], learner, effort="weight", settings=settings, threads=1)

    # Unweighted, the mean is 4.
    assert gf.predict(model, catches(100, seed=1)).mean() > 7


@pytest.mark.parametrize("learner", ["random_forest", "xgboost", "svm", "knn", "gam", "stack"])
def test_classifiers_take_effort_as_a_weight(learner):
    table = catches(300).assign(presence=np.arange(300) % 3 == 0)
    table["effort"] = np.where(table["presence"], 20.0, 1.0)
    settings = QUICK_SETTINGS.get(learner, {})

    model = gf.fit(table, "presence", ["sst"], learner, effort="weight", settings=settings)

    assert gf.predict(model, catches(100, seed=1)).mean() > 0.6


@pytest.mark.parametrize("family", [None, "hurdle", "poisson", "tweedie", "gamma"])
def test_effort_goes_through_every_fold_the_tuning_and_the_baselines(family):
    table = catches(200)
    table["catch"] = 2 * table["effort"]
    tuned = {"tune": {"method": "grid", "space": {"degree": [1, 2]}}}

    result = gf.compare(
        table, "catch", ["sst"], {"glm": tuned}, family=family, effort="offset", also=[]
    )

    rows = result.predictions
    assert set(rows["model"]) == {"glm", "selected", "climatology", "training_mean"}
    np.testing.assert_allclose(rows["predicted"], rows["observed"], rtol=1e-5)
    assert max(result.model.training["tuning"]["scores"]) < 0.01
    assert result.model.training["mean"] == pytest.approx(2000)


def test_weights_reach_the_folds():
    table = catches(300).assign(effort=np.tile([100.0, 1, 1], 100), cpue=np.tile([10.0, 1, 1], 100))
    rows = gf.compare(table, "cpue", ["sst"], "glm", effort="weight").predictions
    means = rows[rows["model"] == "glm"].groupby(["split", "fold"], dropna=False)["predicted"]
    np.testing.assert_allclose(means.mean(), 1002 / 102, rtol=0.02)


@pytest.mark.parametrize(
    ("learner", "family"), [("gam", "tweedie"), ("xgboost", "poisson"), ("glm", "hurdle")]
)
def test_maps_and_explanations_are_for_the_stated_effort(learner, family):
    table = catches()
    options = {"family": family, "effort": "offset", "settings": QUICK_SETTINGS.get(learner, {})}
    model = gf.fit(table, "catch", ["sst"], learner, map_effort=500, **options)
    sst = xr.DataArray([[17.0, 27.0]], {"lat": [0.5], "lon": [150.5, 151.5]}, ("lat", "lon"))
    cube = xr.Dataset({"sst": sst.assign_attrs(units="degC")})

    maps, values = gf.predict(model, cube), gf.explain(model, cube)

    assert maps.attrs["effort"] == "500 hooks"
    assert maps.attrs["long_name"] == "predicted catch per 500 hooks"
    assert [feature.name for feature in model.ocean_features] == ["sst"]
    rows = pd.DataFrame({"sst": [17.0, 27.0], "effort": 500})
    np.testing.assert_allclose(maps.values[0], gf.predict(model, rows), rtol=1e-6)
    total = (values.sum("feature") + values["base"]).values
    is_log = values.attrs["scale"] == "log of the prediction"
    assert is_log == (family != "hurdle")
    np.testing.assert_allclose(np.exp(total) if is_log else total, maps.values, rtol=1e-4)
    # The true rate more than triples, which stands clear of a tree model's noise.
    warmer = gf.project(model, cube, {"warmer": {"sst": {"add": 8}}})
    assert warmer["change"].sel(scenario="warmer").values[0, 0] > 0
    curve = gf.response_curve(model, table, "sst")
    assert curve.mean() == pytest.approx(table["rate"].mean() / 2, rel=0.15)
    with pytest.raises(gf.InputError, match="each row's `effort`"):
        gf.predict(model, rows[["sst"]])
    rows.attrs["units"] = {"effort": "days"}
    with pytest.raises(gf.UnitsError, match="in days"):
        gf.predict(model, rows)


def test_an_estimator_of_your_own_makes_a_hurdle_and_takes_an_offset():
    table = catches()
    model = gf.fit(
        table, "catch", ["sst"], KNeighborsRegressor(60), family="hurdle", effort="offset"
    )
    rate = gf.predict(model, table.assign(effort=1000))
    assert np.abs(rate / table["rate"] - 1).mean() < 0.2


def test_a_group_without_any_catch_gets_the_model_of_all_rows():
    table = catches()
    table.loc[table["fleet"] == "B", "catch"] = 0
    model = gf.fit(table, "catch", ["sst"], "glm", family="hurdle", by="fleet")
    assert model.training["pooled_groups"] == ["B"]
    assert gf.predict(model, table[table["fleet"] == "B"]).max() < 0.01


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("catch", {"family": "gamma"}, "which a gamma never is"),
        ("tonnes", {"family": "negative_binomial"}, "not whole"),
        ("lat", {"family": "tweedie"}, "amounts of 0 or more"),
        ("cpue", {"effort": "offset"}, "must not hold already"),
        ("presence", {"effort": "offset"}, "is for amounts"),
        ("catch", {"family": "hurdle", "grades": 0.5}, "is for amounts"),
        ("catch", {"family": "hurdle", "model": LogisticRegression()}, "is for amounts"),
        ("catch", {"power": 1.5}, "goes with `family: tweedie`"),
        ("catch", {"family": "tweedie", "power": 2}, "less than 2"),
        ("catch", {"map_effort": 10}, "goes with `effort: offset`"),
        ("catch", {"effort": "offset", "features": ["effort"]}, "both a feature"),
        ("catch", {"family": "tweedie", "model": LinearRegression()}, "own loss"),
        ("catch", {"effort": "weight", "model": KNeighborsRegressor()}, "no `sample_weight`"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(target, options, message):
    table = catches(50).assign(cpue=lambda own: own["catch"] / own["effort"])
    with pytest.raises(gf.InputError, match=message):
        gf.fit(table, target, **{"features": ["sst"], "model": "glm"} | options)

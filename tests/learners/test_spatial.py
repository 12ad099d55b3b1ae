import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mgwr.gwr import GWR
from mgwr.sel_bw import Sel_BW
from sklearn.tree import DecisionTreeRegressor

import geofish as gf
from geofish.learners.networks import spatial
from geofish.learners.registry import LEARNERS
from geofish.trees.growing import grow_trees
from tests.helpers import field

SPATIAL = [name for name, row in LEARNERS.items() if "place" in row.needs]
SETTINGS = {"gnnwr": {"epochs": 60, "learning_rate": 0.01, "dropout": 0.1}, "gnn": {"epochs": 80}}
CENSUS = ["PctRural", "PctPov", "PctBlack"]


def slope_at(lon):
    """It changes sign across 180°."""
    return (np.asarray(lon) % 360 - 180) / 10


def pacific(rows=500, seed=0):
    generator = np.random.default_rng(seed)
    lon, lat = generator.integers(160, 200, rows) + 0.5, generator.integers(-4, 4, rows) + 0.5
    table = pd.DataFrame(
        {"lon": (lon + 180) % 360 - 180, "lat": lat, "x": generator.normal(size=rows)}
    )
    return table.assign(y=slope_at(lon) * table["x"] + lon / 20 + generator.normal(0, 0.1, rows))


@pytest.fixture(scope="module")
def georgia(data):
    return pd.read_csv(data / "reference/GData_utm.csv")


def test_gwr_reproduces_gwr4_on_georgia(data, georgia):
    expected = pd.read_csv(data / "reference/georgia_BS_NN_listwise.csv", skipinitialspace=True)
    settings = {"bandwidth": 90, "shrinkage": 0}

    model = gf.fit(georgia, "PctBach", CENSUS, "gwr", location=["X", "Y"], settings=settings)

    own = gf.coefficients(model, georgia)
    for name, theirs in zip(["intercept", *CENSUS], ["Intercept", *CENSUS], strict=True):
        np.testing.assert_allclose(own[name], expected[f"est_{theirs}"], atol=2e-4)
    np.testing.assert_allclose(own["local_r2"], expected["localR2"], atol=1e-5)
    assert model.predictor.summary()["aicc"] == pytest.approx(896.4628, abs=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kernel", ["bisquare", "gaussian", "exponential"])
@pytest.mark.parametrize(("adaptive", "criterion"), [(True, "AICc"), (False, "AICc"), (True, "CV")])
def test_gwr_equals_mgwr(georgia, kernel, adaptive, criterion):
    arrays = (
        georgia[["X", "Y"]].to_numpy(),
        georgia[["PctBach"]].to_numpy(),
        georgia[CENSUS].to_numpy(),
    )
    options = {"kernel": kernel, "fixed": not adaptive, "n_jobs": 1}
    settings = {
        "kernel": kernel,
        "adaptive": adaptive,
        "criterion": criterion.lower(),
        "shrinkage": 0,
    }

    model = gf.fit(georgia, "PctBach", CENSUS, "gwr", location=["X", "Y"], settings=settings)

    bandwidth = model.predictor.bandwidth
    assert bandwidth == pytest.approx(
        Sel_BW(*arrays, **options).search(criterion=criterion), rel=2e-3
    )
    peer = GWR(*arrays, bandwidth, **options).fit()
    np.testing.assert_allclose(
        gf.coefficients(model, georgia).iloc[:, :8], np.hstack([peer.params, peer.bse]), atol=2e-4
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [("gwr", {}), ("gnnwr", {"epochs": 100, "learning_rate": 0.005, "dropout": 0.1})],
)
def test_the_planted_surfaces_are_recovered(data, name, settings):
    table = pd.read_csv(data / "reference/mgwr_sim.csv")

    model = gf.fit(
        table, "y", ["X1", "X2"], name, location=["x_coord", "y_coord"], settings=settings
    )

    errors = (
        gf.coefficients(model, table)[["intercept", "X1", "X2"]]
        - table[["b0", "b1", "b2"]].to_numpy()
    )
    assert errors.std().max() < 0.4 < table[["b1", "b2"]].std().min()


@pytest.mark.parametrize("name", SPATIAL)
def test_a_slope_that_changes_across_180_is_found_saved_and_mapped(tmp_path, name):
    gf.fit(pacific(), "y", ["x"], name, settings=SETTINGS.get(name, {})).save(
        tmp_path / "a.geofish"
    )
    model, lon = gf.load_model(tmp_path / "a.geofish"), np.arange(165.0, 196, 5)

    high, low = (gf.predict(model, field(x, [0.25], lon, "x")).values[0] for x in (1, -1))

    assert np.abs((high - low) / 2 - slope_at(lon)).mean() < (
        0.55 if name == "geographical_forest" else 0.3
    )
    np.testing.assert_allclose((high + low) / 2, lon / 20, atol=0.6)


@pytest.mark.parametrize("name", SPATIAL)
def test_noise_scores_no_better_than_its_mean_at_unseen_places(name):
    table = pacific(240).assign(
        y=np.random.default_rng(9).normal(size=240), quarter=np.arange(240) % 4 + 1
    )
    models = {name: {"settings": {"epochs": 10} if name in SETTINGS else {}}}

    comparison = gf.compare(table, "y", ["x"], models, by="quarter", group="all", folds=3, also=[])

    assert comparison.score(name, "validation", "r2") < 0.03


def test_gwr_does_not_blow_up_where_a_feature_hardly_varies():
    table = pacific(300)
    is_west = table["lon"] > 0
    table["ice"] = np.random.default_rng(1).normal(size=300) * np.where(is_west, 1e-4, 1)
    rows = table[is_west].assign(ice=1)

    safe, plain = (
        gf.predict(gf.fit(table, "y", ["x", "ice"], "gwr", settings=s), rows) - rows["y"]
        for s in ({}, {"shrinkage": 0})
    )

    assert safe.abs().max() < 1.5 < 20 < plain.abs().max()


def test_gwr_bears_few_sites_with_many_rows_and_repeated_features():
    table = pacific(60).assign(lon=np.arange(60) // 12 * 5.0, lat=0.0)
    table = table.assign(twice=2 * table["x"], y=3 * table["x"] + 20)

    model = gf.fit(table, "y", ["x", "twice"], "gwr", settings={"bandwidth": 10, "shrinkage": 0})

    np.testing.assert_allclose(gf.predict(model, table), table["y"], atol=1e-4)


def test_gwr_maps_its_coefficients_by_quarter():
    table = pacific(2000).assign(quarter=np.arange(2000) % 4 + 1)
    model = gf.fit(table.assign(y=table["x"] * table["quarter"]), "y", ["x"], "gwr", by="quarter")

    maps = gf.coefficients(model, xr.Dataset({"x": field(0, [0.5], [175.5, 185.5], "x")}))

    np.testing.assert_allclose(maps.sel(term="x")[:, 0, 0], [1, 2, 3, 4], atol=1e-4)


def test_a_grown_tree_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2].astype(float)

    tree = grow_trees(X, y, np.arange(200)[None], 3, 7, 0)

    np.testing.assert_allclose(
        tree(X)[:, 0], DecisionTreeRegressor(min_samples_leaf=7).fit(X, y).predict(X)
    )


def test_the_graph_network_does_not_read_a_places_own_target():
    table = pacific().drop_duplicates(["lon", "lat"])
    model = gf.fit(table, "y", ["x"], "gnn", settings={"epochs": 3})
    before, networks = gf.predict(model, table), getattr(model.predictor, "inner", model.predictor)

    networks.graph.means[0, -1] += 100

    change = gf.predict(model, table) - before
    assert change.iloc[0] == 0 < change.abs().max()


def test_folds_and_seasons_train_as_one_network_and_learn_as_if_alone(monkeypatch):
    sizes, fit_many = [], spatial.Gnnwr._fit_many
    monkeypatch.setattr(
        spatial.Gnnwr, "_fit_many", lambda self, own: sizes.append(len(own)) or fit_many(self, own)
    )
    table = pacific(400).assign(quarter=np.arange(400) % 4 + 1)
    options = {"by": "quarter", "settings": {"epochs": 3, "batch_size": 128}}

    together = gf.compare(table, "y", ["x"], ["gnnwr"], folds=5, also=[], **options).model
    alone = gf.fit(table, "y", ["x"], "gnnwr", **options)

    assert sizes == [24, 4]
    np.testing.assert_allclose(gf.predict(together, table), gf.predict(alone, table), atol=1e-3)


@pytest.mark.thorough
def test_networks_need_no_dask_to_be_fitted_and_no_torch_to_predict(tmp_path):
    gf.fit(pacific(), "y", ["x"], "gnnwr", settings={"epochs": 1}).save(tmp_path / "a.geofish")
    scripts = {
        "dask=None, xarray=None, shapely=None": "from geofish.learners.networks import spatial, "
        "training",
        "torch=None": "import geofish as gf; gf.load_model(sys.argv[1])",
    }

    for absent, code in scripts.items():
        script = f"import sys; sys.modules.update({absent})\n{code}"
        assert (
            subprocess.run([sys.executable, "-c", script, tmp_path / "a.geofish"]).returncode == 0
        )


def test_classes_are_refused_by_a_learner_of_numbers():
    with pytest.raises(gf.InputError, match="can only predict numbers"):
        gf.fit(pacific(), "y", ["x"], "gwr", grades=0.5)

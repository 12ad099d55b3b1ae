import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import cdist, pdist

import geofish as gf
from geofish.model import reference
from tests.helpers import counting, field, habitat_table

NAMES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(0)
    values = generator.multivariate_normal(
        [0, 5, 9], [[1, 0.9, 0], [0.9, 1, 0.2], [0, 0.2, 4]], 400
    )
    own = pd.DataFrame(values.astype(np.float32), columns=NAMES)
    return own.assign(
        y=3 * own["a"] + own["c"] / 2, year=np.repeat([2001, 2002, 2003, 2004], 100), lon=1, lat=1
    )


@pytest.fixture(scope="module")
def model(table):
    return gf.fit(table, "y", NAMES, "glm")


@pytest.fixture(scope="module")
def new():
    values = np.random.default_rng(1).normal([0, 5, 9], [1.6, 1.6, 3], (1500, 3))
    return pd.DataFrame(values.astype(np.float32), columns=NAMES)


def test_mess_gives_the_hand_values():
    model = gf.fit(pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 7]}), "y", ["x"], "glm")

    found = gf.novelty(model, pd.DataFrame({"x": [0, 1, 3, 5, 7, np.nan]}), "mess")

    np.testing.assert_allclose(found["mess"], [-25, 40, 80, 0, -50, np.nan])
    assert found["mess_feature"].tolist()[:5] == ["x"] * 5


def test_mess_is_the_least_similar_features(table, model, new):
    def similarity(x, own):
        share = 100 * np.mean(own <= x)
        if share in (0, 100):
            return 100 * (x - own.min() if share == 0 else own.max() - x) / np.ptp(own)
        return 2 * share if share <= 50 else 200 - 2 * share

    each = pd.DataFrame({n: [similarity(x, table[n].to_numpy()) for x in new[n]] for n in NAMES})

    found = gf.novelty(model, new, "mess")

    np.testing.assert_allclose(found["mess"], each.min(axis=1), atol=1e-3)
    assert np.mean(found["mess_feature"] == each.idxmin(axis=1)) > 0.995


def test_exdet_follows_its_formulas(table, model, new):
    def squared(rows, names):
        own = table[names].astype(float)
        return (
            cdist(rows[names], [own.mean()], "mahalanobis", VI=np.linalg.inv(own.cov()))[:, 0] ** 2
        )

    low, high = table[NAMES].min(), table[NAMES].max()
    outside = np.minimum(np.minimum(new - low, high - new), 0) / (high - low)
    combination = squared(new, NAMES) / squared(table, NAMES).max()
    rises = pd.DataFrame(
        {n: squared(new, NAMES) / squared(new, [m for m in NAMES if m != n]) for n in NAMES}
    )
    is_outside = outside.sum(axis=1) < 0
    blame = outside.idxmin(axis=1).where(is_outside, rises.idxmax(axis=1).where(combination > 1))

    found = gf.novelty(model, new, "exdet")

    assert is_outside.sum() > 100 < (~is_outside & (combination > 1)).sum()
    np.testing.assert_allclose(
        found["exdet"], np.where(is_outside, outside.sum(axis=1), combination), 1e-4, 1e-6
    )
    assert found["exdet_feature"].astype(object).fillna("").tolist() == blame.fillna("").tolist()
    assert gf.novelty(model, table, "exdet")["exdet_feature"].isna().all()


def test_the_area_of_applicability_follows_its_formulas(table, model, new):
    weights = {"a": 3, "b": -1, "c": 1}
    own, others = (
        (rows[NAMES] - table[NAMES].mean()) / table[NAMES].std() * [3, 0, 1]
        for rows in (table, new)
    )
    distances = cdist(own, own) / pdist(own).mean()
    distances[table["year"].to_numpy() == table[["year"]].to_numpy()] = np.inf
    low, high = np.quantile(distances.min(axis=1), [0.25, 0.75])
    threshold = min(high + 1.5 * (high - low), distances.min(axis=1).max())
    index = cdist(others, own).min(axis=1) / pdist(own).mean()

    found = gf.novelty(model, new, "aoa", weights=weights)

    np.testing.assert_allclose(found["dissimilarity"], index, 1e-3, 1e-6)
    np.testing.assert_array_equal(found["applicable"], index <= threshold)
    assert 0.2 < found["applicable"].mean() < 0.9


def test_a_feature_that_the_model_ignores_does_not_make_a_place_inapplicable(model):
    rows = pd.DataFrame({"a": [0, 9], "b": [14, 5], "c": 9})

    found = gf.novelty(model, rows, "aoa")

    assert found["applicable"].tolist() == [1, 0]
    assert found["aoa_feature"][1] == "a"


def test_maps_are_lazy_and_equal_the_rows_after_a_reload(model, new, tmp_path):
    reads = []
    grids = {
        name: field(new[name].to_numpy().reshape(30, 50), range(30), range(50)) for name in NAMES
    }
    model.save(tmp_path / "model.geofish")

    maps = gf.novelty(
        gf.load_model(tmp_path / "model.geofish"),
        xr.Dataset({n: counting(v, 17, reads) for n, v in grids.items()}),
    )

    assert reads == []
    for name, column in gf.novelty(model, new).items():
        values = column.cat.codes.replace(-1, np.nan) if name.endswith("_feature") else column
        np.testing.assert_allclose(maps[name].values.ravel(), values, 1e-5, 1e-6)
    assert maps["exdet_feature"].attrs["flag_meanings"] == "a b c"


def test_a_projection_marks_a_new_combination_of_known_values(model):
    cube = xr.Dataset(
        {
            n: field(v, [0], [0, 1, 2])
            for n, v in {"a": [0, 2, 0], "b": [5, 3, 5], "c": [9, 9, 99]}.items()
        }
    )

    maps = gf.project(model, cube, novelty="exdet").isel(scenario=0, lat=0)

    assert maps["extrapolated"].values.tolist() == [0, 1, 1]
    np.testing.assert_array_equal(maps["blame"], maps["exdet_feature"])
    assert maps["blame"][2] == 2


def test_months_without_records_are_extrapolated_on_either_side_of_the_new_year():
    table = habitat_table(600)
    model = gf.fit(
        table[table["time"].dt.month.isin([11, 12, 1, 2])], "cpue", ["sst", "month"], "gam"
    )

    maps = gf.project(model, field(20, [0], [0, 1], "sst")).isel(scenario=0, lat=0, lon=0)

    assert maps["extrapolated"].values.tolist() == [0, 0, *[1] * 8, 0, 0]
    assert maps["blame"].sel(month=7) == 1


def test_a_sample_of_many_rows_keeps_their_range(table, monkeypatch):
    monkeypatch.setattr(reference, "MOST_REFERENCE_ROWS", 50)

    model = gf.fit(table, "y", NAMES, "glm")

    assert len(model.reference) < 60
    assert gf.novelty(model, table, "mess")["mess"].min() == 0


def test_a_constant_is_refused_but_does_not_stop_a_projection():
    model = gf.fit(habitat_table(100).assign(chl=0.5), model="glm")
    cube = xr.Dataset({"sst": field(20, [0], [0, 1]), "chl": field([0.5, 0.6], [0], [0, 1])})

    with pytest.raises(gf.InputError, match="chl had one value"):
        gf.novelty(model, cube)
    assert gf.project(model, cube)["extrapolated"].values.tolist() == [[[0, 1]]]

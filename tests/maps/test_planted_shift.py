"""A simulated ocean whose SST nearly follows latitude, and a fish that follows SST alone."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from tests.helpers import PLAIN_LEARNERS, QUICK_SETTINGS, field, habitat_table, months

LAT, LON, TIME = np.arange(-49, 0, 2.0), np.arange(161, 210, 2.0), months("2001", 36)
WARMER = {"warmer": {"sst": {"add": 2}}}


def rate(sst):
    return 20 * np.exp(-0.5 * ((sst - 19) / 2.5) ** 2)


def simulated(seed, rows=3000, patchiness=0):
    """`patchiness` is the spread of the log of a catchability that each 4° square has."""
    generator = np.random.default_rng(seed)
    sst = 29 + 0.42 * LAT[:, None] + generator.normal(0, 0.25, (len(TIME), len(LAT), len(LON)))
    step, y, x = (generator.integers(size, size=rows) for size in sst.shape)
    table = pd.DataFrame({"time": TIME[step], "lat": LAT[y], "lon": LON[x], "sst": sst[step, y, x]})
    table["cpue"] = rate(table["sst"]) * generator.gamma(4, 1 / 4, rows)
    table["cpue"] *= generator.lognormal(0, patchiness, (len(LAT), len(LON)))[y // 2, x // 2]
    return field(sst, LAT, LON, "sst", {"units": "degC"}, time=TIME).to_dataset(), table


def planted_km(cube):
    area = np.cos(np.radians(cube["lat"]))
    before, after = (
        float(cube["lat"].weighted(area * rate(cube["sst"] + n)).mean()) for n in (0, 2)
    )
    return 111.195 * (after - before)


def shift(maps, **options):
    table = gf.indicators(maps, by="period", **options)
    return table.query("scenario == 'warmer' and indicator == 'shift_north_km'").iloc[0]


@pytest.mark.parametrize("learner", ["random_forest", "xgboost", "gam", "svm", "knn"])
def test_the_projected_shift_is_the_planted_one(learner):
    cube, table = simulated(0)

    model = gf.fit(table, features=["sst"], model=learner, settings=QUICK_SETTINGS.get(learner, {}))

    assert np.corrcoef(table["sst"], table["lat"])[0, 1] > 0.999
    assert shift(gf.project(model, cube, WARMER))["value"] == pytest.approx(
        planted_km(cube), rel=0.2
    )


def test_latitude_hides_the_shift_and_so_is_refused():
    cube, table = simulated(0)
    model = gf.fit(
        table, features=["sst", "lat"], model="random_forest", settings={"n_estimators": 30}
    )

    with pytest.raises(gf.InputError, match="uses lat"):
        gf.project(model, cube, WARMER)
    assert (
        shift(gf.project(model, cube, WARMER, keep_position=True))["value"] / planted_km(cube) < 0.7
    )


@pytest.mark.thorough
def test_bootstrap_intervals_allow_for_places_that_err_together():
    cube = field(np.linspace(16, 24, 4), [0, 1], range(4), "sst").to_dataset()
    hits, truth = [], 5 + 0.5 * 20
    for seed in range(40):
        generator = np.random.default_rng(seed)
        place = np.repeat(np.arange(40), 8)
        sst = generator.uniform(15, 25, 40)[place] + generator.normal(0, 0.3, 320)
        noise = generator.normal(0, 1, 40)[place] + generator.normal(0, 0.3, 320)
        table = pd.DataFrame(
            {"lon": place * 5.0, "lat": 0.0, "sst": sst, "y": 5 + 0.5 * sst + noise}
        )
        keys = {"features": ["sst"], "model": "glm", "settings": {"degree": 1}}
        replicates = gf.bootstrap(table, "y", replicates=8, seed=seed, **keys)
        rows = pd.DataFrame({"sst": [20]})
        spread = np.std([gf.predict(own, rows)[0] for own in replicates], ddof=1)
        hits.append((gf.predict(gf.fit(table, "y", **keys), rows)[0] - truth) / spread)

    # Student's t with 7 degrees spreads by 1.2; single rows drawn would give 3.
    assert 0.9 < np.std(hits) < 1.6
    each = np.array([gf.predict(own, cube).values for own in replicates])
    np.testing.assert_allclose(
        gf.uncertainty(replicates, cube)["uncertainty"][0], each.std(axis=0, ddof=1), 1e-3
    )


@pytest.mark.parametrize(
    ("learner", "settings"), [("xgboost", QUICK_SETTINGS["xgboost"]), ("gam", {})]
)
def test_the_shifts_interval_holds_the_planted_one(learner, settings):
    cube, table = simulated(1, patchiness=0.5)
    keys = {"features": ["sst"], "model": learner, "settings": settings}
    maps = gf.project(gf.fit(table, **keys), cube, WARMER)

    spread = gf.uncertainty(gf.bootstrap(table, replicates=8, **keys), cube, WARMER)

    own = shift(maps, replicates=spread)
    assert own["low"] < planted_km(cube) < own["high"] < own["low"] + 50
    assert spread["change_uncertainty"][0].max() == 0 < spread["change_uncertainty"][1].max()
    with pytest.raises(gf.InputError, match="same cube and scenarios"):
        shift(maps.isel(time=slice(3)), replicates=spread)


@pytest.mark.parametrize("learner", ["xgboost", "gam"])
def test_prediction_intervals_cover_as_stated_for_poor_and_rich_water(learner, tmp_path):
    cube, table = simulated(2, 5000)
    found = gf.compare(
        table, features=["sst"], models={learner: {"settings": QUICK_SETTINGS[learner]}}, also=[]
    )
    found.model.save(tmp_path / "model.geofish")
    model, fresh = gf.load_model(tmp_path / "model.geofish"), simulated(3, 20_000)[1]

    for split in ("validation", "test"):
        rows = found.predictions.query("model == 'selected' and split == @split")
        share = rows["observed"].between(rows["low"], rows["high"]).mean()
        assert found.score("selected", split, "coverage") == share == pytest.approx(0.9, abs=0.03)
    for level in (0.5, 0.8, 0.95):
        ends = gf.prediction_intervals(model, fresh, level)
        is_held = fresh["cpue"].between(ends["low"], ends["high"])
        assert is_held.mean() == pytest.approx(level, abs=0.05)
        assert is_held[ends["prediction"] > 10].mean() == pytest.approx(level, abs=0.05)
    maps = gf.prediction_intervals(model, cube)
    assert 0 <= maps["low"].min() <= (maps["high"] - maps["low"]).min()


def test_intervals_need_held_out_errors_and_a_bootstrap_enough_blocks():
    cube, table = simulated(0, 300)

    with pytest.raises(gf.InputError, match="with `compare`"):
        gf.prediction_intervals(gf.fit(table, features=["sst"], model="glm"), cube)
    with pytest.raises(gf.InputError, match="lie in 3 years"):
        gf.bootstrap(table, features=["sst"], blocks="years")


@pytest.mark.parametrize("learner", [*PLAIN_LEARNERS, "gwr", "spatial_process", "gnnwr"])
@pytest.mark.thorough(but="xgboost|gam|hsi|gwr")
def test_every_learner_can_be_projected_with_novelty_and_uncertainty(learner):
    table = habitat_table(150).assign(fleet=["a", "b", "b"] * 50)
    levels = ["fleet"] * (learner != "water_types")
    keys = {"features": ["sst", "chl", *levels], "categorical": levels, "model": learner}
    keys |= {"settings": QUICK_SETTINGS.get(learner, {})}
    grid = [-22.5, -17.5], [177.5, 182.5]
    cube = xr.Dataset({"sst": field([18, 24], *grid), "chl": field(0.5, *grid)})

    maps = gf.project(
        gf.fit(table, **keys), cube, WARMER, novelty=["mess", "aoa"], keep_position=True
    )
    spread = gf.uncertainty(
        gf.bootstrap(table, replicates=5, **keys), cube, WARMER, keep_position=True
    )

    assert maps["extrapolated"][1].values.tolist() == [[0, 1]] * 2
    assert spread["uncertainty"][0, :, 0].min() > 0
    assert abs(shift(maps, replicates=spread)[["value", "low", "high"]]).max() < 1000


def test_under_an_offset_a_maps_interval_is_for_a_record_of_the_usual_effort():
    _, table = simulated(4)
    generator = np.random.default_rng(0)
    table["effort"] = generator.uniform(150_000, 250_000, len(table))
    table["catch"] = generator.poisson(table["cpue"] * table["effort"] / 1000)
    keys = {"family": "tweedie", "effort": "offset", "units": {"effort": "hooks"}, "also": []}
    model = gf.compare(table, "catch", ["sst"], ["gam"], **keys).model

    ends = gf.prediction_intervals(model, field(19, [0, 1], [0, 1], "sst")).mean()

    # The 5% and 95% points of a gamma of shape 4 with a mean of 20.
    assert [ends["low"], ends["high"]] == pytest.approx([6.8, 38.8], rel=0.2)

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

import geofish as gf
from geofish.predictors.combined import Foreign
from tests.helpers import field, habitat_table, months

TABLE = habitat_table(500)
AXES = np.arange(0.5, 10), np.arange(0.5, 12)
DEGREES = {"units": "degC"}


@pytest.fixture(scope="module")
def cube():
    """Three bands of water from west to east, and land in the south."""
    sst = np.repeat([12.0, 18, 24], 4) + np.random.default_rng(0).normal(0, 0.3, (24, 10, 12))
    sst[:, 0] = np.nan
    return field(sst, *AXES, "sst", DEGREES, time=months("2001-01", 24)).to_dataset()


def test_water_types_come_from_the_cube_even_where_nobody_fished(cube):
    records = pd.DataFrame({"sst": [12.0] * 4 + [18.0] * 2, "nasc": [0, 0, 0, 8, 10, 20]})
    records = gf.with_presence(records, "nasc")

    model = gf.fit(records, "presence", ["sst"], "water_types", cube=cube, settings={"types": 3})

    types = gf.water_types(model, cube).values
    bands = types[0, 1, [0, 4, 8]]
    np.testing.assert_array_equal(types[:, 1:], np.broadcast_to(np.repeat(bands, 4), (24, 9, 12)))
    assert np.isnan(types[:, 0]).all()
    described = gf.describe_water_types(model, records).loc[bands.astype(int)]
    np.testing.assert_allclose(
        described[["records", "predicted", "abundance"]],
        [[4, 0.25, 2], [2, 1, 15], [0, 1, np.nan]],
    )


def test_cells_are_drawn_by_area_from_the_sea_alone():
    sst = field([[10, np.nan], [20, np.nan]], [0, 60], [0.5, 1.5], "sst", DEGREES)
    cube = xr.Dataset({"sst": sst, "wind": field(5, [0, 60], [0.5, 1.5], "wind")})

    cells = gf.sample_cells(cube, 3000, ["wind", "month"])

    assert (len(cells), set(cells["lon"]), cells["month"].nunique()) == (3000, {0.5}, 12)
    assert (cells["lat"] == 60).mean() == pytest.approx(1 / 3, abs=0.03)


def test_the_suitability_index_peaks_at_the_planted_optimum(cube):
    model = gf.fit(TABLE, "cpue", ["sst"], "hsi")

    cold, best = gf.suitability(model, pd.DataFrame({"sst": [15, 20]}))

    assert (cold, best) == pytest.approx((0, 1), abs=0.08)
    assert gf.suitability(model, cube).dims == ("time", "lat", "lon")
    for function in (gf.suitability, gf.water_types):
        with pytest.raises(gf.InputError, match="expected"):
            function(gf.fit(TABLE, model="glm"), TABLE)


@pytest.mark.parametrize(
    ("estimator", "is_read"),
    [
        (SVR(), True),
        (make_pipeline(MinMaxScaler(), SVR(C=10)), True),
        (make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(), ensemble=False)), True),
        (SVR(kernel="poly"), False),
        (CalibratedClassifierCV(SVC(), method="isotonic"), False),
    ],
)
def test_a_users_kernel_model_gives_its_librarys_answer(estimator, is_read):
    is_classifier, rows = (
        hasattr(estimator, "predict_proba"),
        TABLE[["sst", "chl"]].astype("f4").astype(float),
    )
    table = TABLE.assign(y=(TABLE["cpue"] > 7) * 1 if is_classifier else TABLE["cpue"] - 7)

    model = gf.fit(table, "y", model=estimator)

    estimator.fit(rows, table["y"])
    expected = estimator.predict_proba(rows)[:, 1] if is_classifier else estimator.predict(rows)
    np.testing.assert_allclose(gf.predict(model, table), expected, atol=1e-9)
    assert isinstance(model.predictor, Foreign) != is_read


def test_another_runs_usual_year_is_held_against_its_own_control(cube):
    model = gf.fit(TABLE.assign(y=2 * TABLE["sst"]), "y", ["sst"], LinearRegression())
    usual = np.arange(1.0, 13)[:, None, None]
    control, warm = (
        field(usual + shift, *AXES, "temp", DEGREES, month=range(1, 13)) for shift in (10, 13)
    )
    scenarios = {
        "control": {"sst": {"replace": control}},
        "warm": {"sst": {"replace": warm, "add": 1}},
    }

    maps = gf.project(model, cube, scenarios, reference="control").compute()

    np.testing.assert_allclose(
        maps["prediction"][1, :, 3, 3], 2 * np.tile(np.arange(11, 23), 2), rtol=1e-5
    )
    np.testing.assert_allclose(maps["change"][2, :, 1:], 8, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sst: sst.assign_attrs(units="K"), "replacement is in K"),
        (lambda sst: sst.assign_coords(lon=sst["lon"] + 0.5), "not on the cube's grid"),
        (lambda sst: sst[:12], "other times"),
        (lambda sst: "warm.nc", "Give the replacement as a field"),
    ],
)
def test_a_run_that_does_not_fit_the_cube_is_refused(cube, change, message):
    with pytest.raises(gf.InputError, match=message):
        gf.perturb(cube, {"sst": {"replace": change(cube["sst"])}})

"""Files that geofish 0.1.0 wrote open with the values that they had then."""

import json
import re
import shutil
import zipfile

import numpy as np
import pytest
import xarray as xr

import geofish as gf
from geofish.learners.registry import LEARNERS
from geofish.predictors.storing import KINDS
from tests.formats.write import FOLDER, simulated_cube, values_of

VALUES = json.loads((FOLDER / "values.json").read_text())


def test_the_cube_opens_and_can_be_extended(tmp_path):
    path, expected = shutil.copytree(FOLDER / "cube.zarr", tmp_path / "a.zarr"), simulated_cube()
    later = (
        expected[["sst", "oni"]]
        .isel(time=[0])
        .assign_coords(time=[np.datetime64("2002-03-01", "s")])
    )

    cube = gf.open_cube(path)

    xr.testing.assert_equal(cube, expected)
    assert [own.attrs["units"] for own in cube[list(expected)].values()] == [
        "degC",
        "mg m-3",
        "m",
        "1",
    ]
    extended = gf.write_cube(later, path, append=True)
    xr.testing.assert_equal(extended["sst"], xr.concat([expected["sst"], later["sst"]], "time"))


@pytest.mark.parametrize("name", VALUES)
def test_a_model_predicts_what_it_did(name):
    expected = np.array(VALUES[name])

    assert np.nanstd(expected) > 0
    # Processors differ in the order in which they add.
    np.testing.assert_allclose(values_of(FOLDER / f"{name}.geofish").ravel(), expected, 1e-4, 1e-6)


def test_every_learner_and_kind_of_predictor_is_among_them():
    kinds = set()
    for name in VALUES:
        with zipfile.ZipFile(FOLDER / f"{name}.geofish") as archive:
            kinds |= set(
                re.findall(r'"kind": "(\w+)"', archive.read("geofish-model.json").decode())
            )

    assert set(LEARNERS) <= set(VALUES)
    # A user's own estimator is stored without a promise.
    assert set(KINDS) - kinds == {"foreign"}

"""Files of format 1, put together by hand, so that a change to the writers cannot hide a break."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from zarr.codecs import BloscCodec, Crc32cCodec

import geofish as gf
from tests.helpers import months, series

HEADER = {
    "format": 1,
    "written_by": "geofish 0.1.0",
    "name": "xgboost",
    "target": "cpue",
    "target_unit": "fish per 1,000 hooks",
    "features": [{"variable": "sst", "unit": "degC", "lag": 1, "levels": [], "level": None}],
    "grading": None,
    "classes": None,
    "step": "month",
    "seam": -180.0,
    "floor": 0.0,
    "training": {"rows": 10, "seed": 0, "simulated": True},
    "predictor": {"kind": "trees", "link": "identity"},
}
ARRAYS = {
    "envelope": np.float32([[15, 25]]),
    "background": np.float32([[18]]),
    "reference": np.float32([[15, 0], [18, 0], [25, 1]]),
    "errors": np.empty((0, 2)),
    "cells": np.float64([[0.5, 0.5, 1]]),
    "trees/roots": np.uint32([0]),
    "trees/feature": np.uint32([0, 0, 0]),
    "trees/threshold": np.float32([20, np.inf, np.inf]),
    "trees/left": np.uint32([1, 1, 2]),
    "trees/missing_goes_right": np.array([True, False, False]),
    "trees/value": np.float64([[0], [-5], [4]]),
    "trees/cover": np.float32([10, 6, 4]),
    "trees/base": np.float64([3]),
}


# For January, 1 + a curve of (sst − 10) / 5; for other months, a kernel, neighbours and types.
NESTED = {
    "kind": "grouped",
    "members": [
        {
            "kind": "encoded",
            "encoding": {"kind": "encoding"},
            "inner": {
                "kind": "additive",
                "curves": {"kind": "curves"},
                "intercept": 1,
                "link": "identity",
            },
        },
        {
            "kind": "stacked",
            "members": [
                {"kind": "kernels", "gamma": 0.5, "intercept": 1, "link": "identity"},
                {"kind": "neighbours", "count": 1, "link": "identity"},
                {"kind": "water_types", "link": "identity"},
            ],
            "intercept": 0.5,
            "link": "identity",
        },
    ],
}
NESTED_ARRAYS = {
    "grouped": {
        "groups": [1.0],
        "shares": [0.1, 0.9],
        "pooled_columns": [0],
        "envelopes": [[[15, 25], [1, 12]]] * 2,
    },
    "grouped/members/0/encoded/encoding/encoding": {
        "source": [0],
        "operation": ["linear"],
        "offset": [10.0],
        "scale": [5.0],
        "quantiles": [[0.0]],
        "scores": [[0.0]],
    },
    "grouped/members/0/encoded/inner/additive": {"means": [0.0]},
    "grouped/members/0/encoded/inner/additive/curves/curves": {
        "low": [0.0],
        "width": [4.0],
        "is_cyclic": [False],
        "starts": [0, 3],
        "cubics": [[0.0, 0, 0, 0], [0, 2, 0, 8], [10, 0, 0, 0]],
    },
    "grouped/members/1/stacked": {"weights": [1.0, 10, 100]},
    "grouped/members/1/stacked/members/0/kernels": {"centres": [[19.0]], "weights": [2.0]},
    "grouped/members/1/stacked/members/1/neighbours": {"points": [[0.0], [21]], "values": [5.0, 3]},
    "grouped/members/1/stacked/members/2/water_types": {
        "means": [[22.0], [9]],
        "whitening": [[[1.0]], [[1.0]]],
        "heights": [0.0, 0],
        "values": [4.0, 7],
    },
}


def write_model(path, header, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("geofish-model.json", json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def test_a_model_made_of_others_opens_and_predicts(tmp_path):
    features = [{**HEADER["features"][0], "variable": name, "lag": 0} for name in ("sst", "month")]
    arrays = {"envelope": [[15, 25], [1, 12]], "background": [[18.0, 1]]}
    arrays |= {name: ARRAYS[name] for name in ("reference", "errors", "cells")}
    arrays |= {
        f"{folder}/{name}": array
        for folder, own in NESTED_ARRAYS.items()
        for name, array in own.items()
    }
    write_model(
        tmp_path / "a.geofish", HEADER | {"predictor": NESTED, "features": features}, arrays
    )

    predicted = gf.predict(
        gf.load_model(tmp_path / "a.geofish"), pd.DataFrame({"sst": 20, "month": [1, 2]})
    )

    assert list(predicted) == pytest.approx([1 + 1 + 1, 0.5 + 1 + 2 * np.exp(-0.5) + 30 + 400])


def test_a_model_opens_and_predicts(tmp_path):
    write_model(tmp_path / "a.geofish", HEADER, ARRAYS)

    model = gf.load_model(tmp_path / "a.geofish")

    assert list(gf.predict(model, pd.DataFrame({"sst_lag1": [20, 20.001]}))) == [0, 7]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_cube_opens_and_can_be_extended(tmp_path):
    path, cube = (
        tmp_path / "cube.zarr",
        series([1, 2, 3], months("2000", 3), "sst", {"units": "degC"}).to_dataset(),
    )
    cube["time"].attrs["step"] = "month"
    encoding = {
        "time": {"units": "seconds since 1970-01-01", "dtype": "int64"},
        "sst": {"chunks": (12, 2, 2), "compressors": (BloscCodec(cname="lz4"), Crc32cCodec())},
    }
    cube.isel(time=slice(2)).to_zarr(path, encoding=encoding, zarr_format=3, consolidated=True)
    blocks = {"0" * 32: ["sst", [0], "0" * 32]}
    manifest = {
        "format": 1,
        "kind": "cube",
        "arrays": ["lat", "lon", "sst", "time"],
        "blocks": blocks,
    }
    (path / "geofish.json").write_text(json.dumps(manifest))

    xr.testing.assert_equal(gf.open_cube(path), cube.isel(time=slice(2)))
    xr.testing.assert_equal(gf.write_cube(cube.isel(time=[2]), path, append=True), cube)


def test_a_forecaster_of_format_1_forecasts(tmp_path):
    layer = {"kind": "layer"}
    fit = {
        "windows": {"variables": [], "usual": [[0, 0, 0, 0]], "size": 4, "lead": 0, "last": 127},
        "limits": [-1, 1],
        "folder": "0/0/",
        "predictor": {
            "kind": "perceptron",
            "layers": [layer],
            "head": layer,
            "link": "identity",
            "activation": "relu",
        },
    }
    header = {
        "format": 1,
        "target": "catch",
        "by": [],
        "step": "quarter",
        "units": {},
        "selected": {"catch": "blend"},
        "members": {"catch": {"mlp": 0.5, "ets": 0.5}},
        "usual_scatter": 0.1,
        "coverage": 0.9,
        "last": "2001-10-01",
        "is_simulated": True,
        "panels": {"catch": {"mlp": fit}},
    }
    arrays = {
        "pooled": np.zeros((1, 10)),
        "quantiles": np.array([2.0]),
        "0/0/perceptron/layers/0/layer/weights": np.eye(8)[None, :, 7:],
        "0/0/perceptron/head/layer/weights": np.array([[[np.log(1.21)], [0]]]),
    }
    write_model(tmp_path / "model.geofish", header, arrays)
    table = pd.DataFrame({"time": pd.date_range("2001", periods=4, freq="QS"), "catch": 100.0})

    (row,) = gf.load_forecaster(tmp_path / "model.geofish").forecast(table).itertuples()

    assert row.forecast == pytest.approx(101 * 1.1 - 1)
    assert row.high == pytest.approx(101 * 1.1 * np.exp(0.2) - 1)

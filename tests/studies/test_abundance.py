"""The yellowfin index, the cod's hurdle and the turtles' suitability, on real records."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import roc_auc_score

import geofish as gf

HERE = Path(__file__).parent


def scores_of(folder, metric):
    table = pd.read_csv(folder / "metrics.csv")
    is_whole = (table["split"] == "validation") & table["fold"].isna()
    return table[is_whole & (table["metric"] == metric)].set_index("model")["value"]


def test_the_yellowfin_index_by_flag(data, tmp_path):
    gf.run(HERE / "yellowfin_index.yaml", tmp_path, data=data)

    table = pd.read_csv(tmp_path / "index.csv", index_col="year")
    assert table.index.tolist() == list(range(1954, 2025))
    assert table["index"].mean() == pytest.approx(1)
    assert ((table["low"] < table["index"]) & (table["index"] < table["high"])).all()
    assert table["flags"].dropna().to_dict() == {1954: "part of the year"}
    # Japan's own catch rate, in the core of the fishery, has no change of fleet or ground in it.
    records = gf.read_records(data / "catch/PublicLLTunaBillfish.zip", "YFT", where={"flag": "JPN"})
    core = records[records["lat"].between(-15, 10)].assign(year=records["time"].dt.year)
    own = gf.pooled_cpue(core, "year")
    assert np.log(own).corr(np.log(table["index"])) > 0.9
    assert json.loads((tmp_path / "provenance.json").read_text())["fixed"]["flag"] == "JPN"


def test_the_cods_hurdle_beats_both_baselines_on_held_out_blocks(data, tmp_path):
    results = gf.run(HERE / "pacific_cod.yaml", tmp_path, data=data)

    errors = scores_of(tmp_path, "rmse")
    assert errors["selected"] < errors[["climatology", "training_mean"]].min()
    held = pd.read_csv(tmp_path / "predictions.csv").query("model == 'selected'")
    held = held[held["split"] == "validation"]
    assert len(held) == 2143
    assert held["predicted"].mean() == pytest.approx(held["observed"].mean(), rel=0.1)
    assert roc_auc_score(held["observed"] > 0, held["predicted"]) > 0.75
    assert "family hurdle" in results.report.read_text()


def test_the_turtles_are_mapped_as_relative_suitability(data, tmp_path):
    results = gf.run(HERE / "turtles.yaml", tmp_path, data=data)

    assert scores_of(tmp_path, "boyce")[["selected", "climatology"]].between(-1, 1).all()
    assert scores_of(tmp_path, "accuracy").empty
    held = pd.read_csv(tmp_path / "predictions.csv").query("model == 'selected'")
    present, background = (held.loc[held["observed"] == kind] for kind in (1, 0))
    assert (
        background["time"]
        .value_counts()
        .sort_index()
        .equals(10 * present["time"].value_counts().sort_index())
    )
    maps = xr.open_zarr(tmp_path / "maps.zarr")
    assert maps["prediction"].attrs["long_name"] == "predicted relative suitability"
    assert maps["fished"].sum() == len((present[["lon", "lat"]] // 1).drop_duplicates())
    page = results.report.read_text()
    assert "Boyce index" in page
    assert "Accuracy" not in page
    assert "redicted probability" not in page

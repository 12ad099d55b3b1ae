"""An edit reruns what depends on it and nothing else, and a rerun touches only geofish's files."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from tests.faults.studies import differences, results_in, write_habitat
from tests.helpers import field, snapshot, variant

# Blocks of the two years of sst and of chl; and of each map in each year of each scenario.
CUBE, ONE_SCENARIO = 3, 8
FITS = {"fit": 1, "refit": 1, "maps": 17}


@pytest.mark.parametrize(
    ("changes", "work"),
    [
        ({"title": "Another title", "export": "csv", "report": {"year": 2002}}, {}),
        ({"scenarios": {"warmer": {"sst": {"add": 2}}}}, {"maps": ONE_SCENARIO}),
        (
            {
                "variables": {"spare": {"path": "sst.nc", "variable": "sst"}},
                "features": ["sst", "chl"],
            },
            {"cube": 2},
        ),
        ({"models": {"glm": {"settings": {"degree": 1}}}}, FITS),
    ],
)
@pytest.mark.thorough(but="changes1")
def test_an_edited_key_gives_what_a_first_run_would(study, work_of, tmp_path, changes, work):
    study = study()
    recipe = variant(study.recipe, **changes)

    assert work_of(recipe, study.out) == work

    gf.run(recipe, tmp_path / "first")
    assert differences(results_in(study.out), results_in(tmp_path / "first")) == []


@pytest.mark.usefixtures("_blank_figures")
def test_an_edit_that_keeps_a_files_size_and_date_is_noticed(tmp_path, work_of):
    recipe, out = write_habitat(tmp_path), tmp_path / "out"
    assert work_of(recipe, out) == {"cube": CUBE} | FITS
    before, chl = (tmp_path / "chl.nc").stat(), xr.load_dataset(tmp_path / "chl.nc")["chl"]

    chl.copy(data=chl.values / 2).to_netcdf(tmp_path / "chl.nc")
    os.utime(tmp_path / "chl.nc", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert (tmp_path / "chl.nc").stat().st_size == before.st_size
    assert work_of(recipe, out) == {"cube": 1} | FITS
    np.testing.assert_allclose(gf.open_cube(out / "cube.zarr")["chl"], chl / 2, rtol=1e-6)


def test_a_geotiffs_side_file_is_part_of_it(tmp_path):
    gf.write_maps(field(3, [0.5, 1.5], [0.5, 1.5], "prediction"), tmp_path / "a.tif")

    def built():
        variables = {"a": {"path": tmp_path / "a.tif"}}
        return gf.build_cube(
            tmp_path / "a.zarr", gf.Grid(0, 2, 0, 2, 1), gf.Period(2000, 2000), variables
        )

    assert built()["a"].values.max() == 3
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    assert built()["a"].values.max() == 6


@pytest.mark.thorough
def test_a_forecast_searches_again_only_for_the_series_that_was_edited(study, work_of, tmp_path):
    study = study("forecast")
    table = pd.read_csv(study.recipe.with_name("landings.csv"))
    two = pd.concat([table, table.assign(region="R1", catch=table["catch"].to_numpy()[::-1])])
    two.to_csv(tmp_path / "two.csv", index=False)
    records = {"path": str(tmp_path / "two.csv")}

    assert work_of(variant(study.recipe, title="Another title"), study.out) == {}
    added = work_of(variant(study.recipe, records=records), study.out)
    anew = work_of(variant(study.recipe, records=records), tmp_path / "first")

    assert 0 < added["search"] < anew["search"]
    assert differences(results_in(study.out), results_in(tmp_path / "first")) == []


@pytest.mark.parametrize("is_added_to", [False, True])
def test_a_cube_that_the_recipe_no_longer_has_goes_unless_someone_added_to_it(study, is_added_to):
    study = study("forecast")
    if is_added_to:
        (study.out / "cube.zarr/notes.txt").write_text("mine")
    before = snapshot(study.out / "cube.zarr")

    gf.run(variant(study.recipe, variables=None, grid=None), study.out)

    assert snapshot(study.out / "cube.zarr") == (before if is_added_to else {})


def test_another_kind_of_study_replaces_geofishs_files_and_leaves_all_others(study, first_run):
    study, (recipe, results) = study(), first_run("index")
    own = {"notes.txt": b"a", "figures/mine.png": b"b", "models/mine.geofish.txt": b"c"}
    own["indicators.csv"] = b"edited"
    for name, content in own.items():
        (study.out / name).write_bytes(content)

    gf.run(recipe, study.out)

    assert differences(results_in(study.out), results | own) == []


@pytest.mark.parametrize(
    ("kind", "name", "make"),
    [
        ("forecast", "forecast.csv", "touch"),
        ("index", "index.csv", "mkdir"),
        ("index", "steps.csv", "symlink_to"),
    ],
)
def test_whatever_has_an_outputs_name_stops_the_run(study, tmp_path, kind, name, make):
    recipe, path = study(kind).recipe, tmp_path / "theirs" / name
    path.parent.mkdir()
    getattr(path, make)(*["on a disk that is away"] * (make == "symlink_to"))

    with pytest.raises(gf.StoreError, match=f"{name} was not written by geofish"):
        gf.run(recipe, path.parent)
    assert list(path.parent.iterdir()) == [path]


def test_a_cube_that_was_moved_and_linked_is_left_where_it_is(study, tmp_path):
    study = study()
    shutil.move(study.out / "cube.zarr", tmp_path / "moved.zarr")
    (study.out / "cube.zarr").symlink_to(tmp_path / "moved.zarr")
    (study.out / "report.html").unlink()
    before = snapshot(tmp_path / "moved.zarr")

    gf.run(study.recipe, study.out)

    assert snapshot(tmp_path / "moved.zarr") == before
    assert differences(results_in(study.out), study.results) == []

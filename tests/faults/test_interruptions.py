"""Kills, a full disk and a second run: the old results stay, and a rerun gives the right ones."""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shapely

import geofish as gf
from geofish.core.writing import remove_folder
from tests.faults.children import (
    FINISHED,
    KILLED,
    before_writing,
    files_of_at_most,
    find_no_space,
    in_child,
    kill,
)
from tests.faults.studies import differences, results_in
from tests.helpers import field, habitat_table, months, snapshot, variant

# A path that each stage writes, in their order: while the outputs are made, and as they move in.
STAGES = {
    "habitat": (
        [
            "*cube.zarr*/blocks/[0-9a-f]*",
            "*/stores/cube.zarr",
            "*/selected.*geofish",
            "*/maps.zarr",
            "*/position/summary.json",
            "*/files/report.html",
        ],
        ["*/out/cube.zarr", "*/out/maps.zarr", "*/out/predictions.csv"],
    ),
    "forecast": (["*/searches/*", "*/files/report.html"], ["*/out/metrics.csv"]),
    "index": (["*/files/steps.csv"], ["*/out/report.html"]),
}
EARLIER = {
    "habitat": {"period": {"start": "2001-03"}},
    "forecast": {"period": {"start": 2001}},
    "index": {"title": "An earlier run"},
}


@pytest.mark.parametrize("kind", STAGES)
def test_a_run_killed_at_each_stage_in_turn_ends_as_if_it_never_was(study, work_of, kind):
    study, (making, moving) = study(kind), STAGES[kind]
    gf.run(variant(study.recipe, **EARLIER[kind]), study.out)
    before, run = snapshot(study.out), partial(gf.run, study.recipe, study.out)
    assert differences(results_in(study.out), study.results)

    for pattern in [*making, *moving]:
        assert in_child(run, before_writing(pattern, kill)) == KILLED, pattern
        assert pattern in moving or snapshot(study.out) == before, pattern

    assert work_of(study.recipe, study.out) == {}
    assert differences(results_in(study.out), study.results) == []


@pytest.mark.thorough
def test_after_a_kill_among_the_last_moves_the_earlier_recipe_is_not_taken_as_done(study):
    study = study()
    other = variant(study.recipe, **EARLIER["habitat"])

    assert (
        in_child(partial(gf.run, other, study.out), before_writing("*/out/predictions.csv", kill))
        == KILLED
    )
    gf.run(study.recipe, study.out)

    assert differences(results_in(study.out), study.results) == []


def test_a_kill_leaves_no_half_of_a_folder_that_was_being_removed(tmp_path):
    store = tmp_path / "cube.zarr"
    for name in "ab":
        (store / name).mkdir(parents=True)

    def kill_at_a_removal():
        sys.addaudithook(lambda event, _: event == "os.rmdir" and kill())

    assert in_child(partial(remove_folder, store), kill_at_a_removal) == KILLED
    assert not store.exists()
    remove_folder(store)
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_at_any_stage_is_named_and_loses_nothing(study):
    study = study()
    gf.run(variant(study.recipe, **EARLIER["habitat"]), study.out)
    before, run = snapshot(study.out), partial(gf.run, study.recipe, study.out)
    limits = [files_of_at_most(100), files_of_at_most(5000)]

    for fault in [*limits, before_writing("*/files/report.html", find_no_space)]:
        assert in_child(run, fault).startswith(
            f"DiskFullError: There is no room to write {study.out}"
        )
        assert snapshot(study.out) == before

    run()
    assert differences(results_in(study.out), study.results) == []


def _maps(seed):
    values = np.random.default_rng(seed).normal(size=(2, 60, 60))
    return field(values, np.arange(60), np.arange(60), "prediction", time=months("2000", 2))


@pytest.mark.parametrize("room", [100, 12_000])
@pytest.mark.parametrize(
    "name", ["a.zarr", "a.nc", "a.tif", "a.geofish", "a.csv", "a.parquet", "a.gpkg", "a.geojson"]
)
def test_a_file_that_finds_no_room_does_not_replace_the_old_one(tmp_path, name, room):
    path = tmp_path / name

    def write(seed):
        if path.suffix == ".geofish":
            gf.fit(habitat_table(seed=seed), model="knn", threads=1).save(path)
        elif path.suffix in (".csv", ".parquet"):
            gf.write_table(habitat_table(seed=seed), path, overwrite=True)
        elif path.suffix in (".gpkg", ".geojson"):
            circle = shapely.Point(seed, 0).buffer(1, 200)
            gf.write_zones(gf.read_zones({"a": circle}), path, overwrite=True)
        else:
            gf.write_maps(_maps(seed), path)

    write(0)
    before = snapshot(tmp_path)

    assert in_child(partial(write, 1), files_of_at_most(room)).startswith("DiskFullError")
    assert {file: file.read_bytes() for file in before} == before
    assert not list(tmp_path.glob("*partial*"))


def test_a_second_run_is_refused_while_the_first_goes_on_to_its_end(study):
    study, answers = study(), []
    other = variant(study.recipe, seed=1)
    (study.out / "report.html").unlink()

    def start_another():
        if not answers:
            answers.append(None)
            answer = in_child(partial(gf.run, other, study.out))
            assert answer.startswith("StoreError: Another geofish run is writing"), answer

    def run():
        gf.run(study.recipe, study.out)
        assert answers

    assert in_child(run, before_writing("*/files/report.html", start_another)) == FINISHED
    assert differences(results_in(study.out), study.results) == []


def test_a_run_writes_only_to_its_output_folder_so_the_install_may_be_read_only(study, tmp_path):
    recipe, out, written = study().recipe, tmp_path / "new", set()

    def note_writes():
        def hook(event, arguments):
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                written.add(Path(str(arguments[0])))

        sys.addaudithook(hook)

    def run():
        gf.run(recipe, out)
        # Python and the cache of compiled code do without this folder.
        elsewhere = [p for p in written if out not in p.parents and "__pycache__" not in p.parts]
        assert len(written) > 20
        assert [path for path in elsewhere if path.is_absolute()] == [], elsewhere

    assert in_child(run, note_writes) == FINISHED

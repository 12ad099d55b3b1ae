import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import geofish as gf
from geofish.core import progress, tasks
from geofish.cube import blocks
from geofish.cube.shelves.disk import OnDisk
from geofish.cube.store import writing
from tests.helpers import counting, field, months, series, snapshot


def cube_of(values, start="2000"):
    return series(values, months(start, len(values)), "sst", {"units": "degC"}).to_dataset()


def chunk_files(path):
    return {
        file.relative_to(path): (file.stat().st_ino, file.stat().st_mtime_ns)
        for file in path.glob("sst/c/*/*/*")
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cube.zarr"


def test_every_kind_of_field_comes_back_and_plain_xarray_reads_it(path, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_TILE_SIDE", 2)
    values, lat, lon = (
        np.random.default_rng(0).random((14, 2, 3, 5)),
        [0, 1, 2],
        np.arange(178, 183),
    )
    cube = xr.Dataset(
        {
            "deep": field(
                values, lat, lon, time=months("2000", 14), depth=[0.0, 9.0], attrs={"units": "m"}
            ),
            "usual": field(values[:12, 0], lat, lon, month=np.arange(1, 13)),
            "static": field(values[0, 0], lat, lon),
            "index": ("time", np.arange(14, dtype=np.float32)),
        }
    )

    stored = gf.write_cube(cube, path)

    xr.testing.assert_equal(stored, cube)
    xr.testing.assert_equal(xr.open_zarr(path), cube)
    xr.testing.assert_equal(gf.open_field(path, "deep"), cube["deep"])
    assert stored["deep"].attrs == {"units": "m"}
    assert [entry.name for entry in path.parent.iterdir()] == ["cube.zarr"]


def test_a_sources_packing_is_not_carried_into_the_store(path):
    cube = cube_of([1, 2, 40])
    cube["sst"].encoding = {"dtype": "int16", "scale_factor": 0.001}

    np.testing.assert_array_equal(gf.write_cube(cube, path)["sst"][:, 0, 0], [1, 2, 40])


def test_appending_rewrites_no_full_chunk(path):
    gf.write_cube(cube_of(np.arange(27)), path)
    before = chunk_files(path)

    stored = gf.write_cube(cube_of(np.arange(27, 40), "2002-04").chunk(time=5), path, append=True)

    xr.testing.assert_equal(stored, cube_of(np.arange(40)))
    after = chunk_files(path)
    assert [before[name] == after[name] for name in sorted(before)] == [True, True, False]


def test_an_appended_time_is_not_rounded_to_the_units_of_the_first(path):
    first, second = (
        series([1], pd.to_datetime([time])) for time in ("2021-02-21 00:00", "2021-02-21 06:00")
    )
    first["time"].attrs["step"] = "6hour"
    gf.write_cube(first, path)

    gf.write_cube(second, path, append=True)

    assert list(xr.open_zarr(path).indexes["time"].astype(str)) == [
        "2021-02-21 00:00:00",
        "2021-02-21 06:00:00",
    ]


def test_appending_a_step_again_replaces_it_and_earlier_steps_go_first(path):
    gf.write_cube(cube_of([1, 2], "2000-02"), path)

    gf.write_cube(cube_of([5], "2000-03"), path, append=True)
    stored = gf.write_cube(cube_of([0], "2000-01"), path, append=True)

    xr.testing.assert_equal(stored, cube_of([0, 1, 5]))


def test_appending_keeps_static_fields(path):
    gf.write_cube(cube_of([1, 2]).assign(floor=field(9, [0.5, 1.5], [0.5, 1.5])), path)

    stored = gf.write_cube(cube_of([3], "2000-03"), path, append=True)

    assert stored["floor"].dims == ("lat", "lon")
    assert (stored["floor"] == 9).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cube: cube.isel(lat=[1, 0]), "lat coordinates differ"),
        (lambda cube: cube.assign(sst=cube["sst"].assign_attrs(depth=150)), "at the depth 150"),
        (lambda cube: cube.rename(sst="other"), "variables other"),
        (lambda cube: cube.assign(sst=cube["sst"].assign_attrs(units="K")), "in 'K'"),
        (lambda cube: cube.assign_coords(time=pd.date_range("2001", periods=2)), "steps of a day"),
    ],
)
def test_appending_something_else_fails_and_changes_nothing(path, change, message):
    gf.write_cube(cube_of([1, 2]), path)
    before = snapshot(path)

    with pytest.raises(gf.InputError, match=message):
        gf.write_cube(change(cube_of([3, 4], "2000-03")), path, append=True)

    assert snapshot(path) == before


def test_land_reads_as_missing_but_a_lost_chunk_is_an_error(path):
    gf.write_cube(cube_of([np.nan] * 12 + [1] * 12), path)
    assert gf.open_cube(path)["sst"][:12].isnull().all()

    (path / "sst/c/0/0/0").unlink()

    for opened in (gf.open_cube(path)["sst"], gf.open_field(path, "sst", quantity="other")):
        with pytest.raises(gf.StoreError, match="lost the chunk sst/c/0/0/0"):
            opened.load()


def test_a_flipped_bit_is_an_error(path):
    gf.write_cube(cube_of([1, 2]), path)
    content = bytearray((path / "sst/c/0/0/0").read_bytes())
    content[20] ^= 1
    (path / "sst/c/0/0/0").write_bytes(content)

    with pytest.raises(gf.StoreError, match="damaged"):
        gf.open_cube(path).load()


def test_a_failed_write_leaves_the_old_store(path):
    gf.write_cube(cube_of([1, 2]), path)
    before, cube = snapshot(path), cube_of(np.arange(24)).chunk(time=12)

    def fail_late(block):
        if block.max() > 12:
            raise OSError("No space left on device")
        return block

    cube["sst"].data = cube["sst"].data.map_blocks(fail_late, meta=cube["sst"].data._meta)
    with pytest.raises(OSError, match="No space"):
        gf.write_cube(cube, path)

    assert snapshot(path) == before


KILLED_WRITE = """
import os, sys, dask, geofish as gf
from geofish.cube import blocks
write, written = blocks._write_block, []
def write_two(*arguments):
    if len(written) == 2:
        os._exit(9)
    written.append(write(*arguments))
    return written[-1]
blocks._write_block = write_two
dask.config.set(scheduler="synchronous")
gf.write_cube(gf.open_field(sys.argv[1]).to_dataset(), sys.argv[2])
"""


def test_a_killed_write_resumes(path, tmp_path, monkeypatch):
    cube = cube_of(np.arange(60) / 2)
    cube.to_netcdf(tmp_path / "source.nc")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WRITE, tmp_path / "source.nc", path], check=False
    )
    assert killed.returncode == 9
    with pytest.raises(gf.StoreError, match="not finished"):
        gf.open_cube(path)
    write, written = blocks._write_block, []
    monkeypatch.setattr(
        blocks, "_write_block", lambda *arguments: written.append(1) or write(*arguments)
    )

    stored = gf.write_cube(gf.open_field(tmp_path / "source.nc").to_dataset(), path)

    xr.testing.assert_equal(stored, cube)
    assert len(written) == 3


def test_a_source_edited_after_a_failed_write_is_not_mixed_with_its_old_values(
    path, tmp_path, monkeypatch
):
    source = tmp_path / "source.zarr"
    cube_of(np.zeros(24)).chunk(time=12).to_zarr(source, consolidated=False)
    with monkeypatch.context() as patch:
        patch.setattr("geofish.cube.store._write_skeleton", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            gf.write_cube(xr.open_zarr(source, consolidated=False), path)
    zarr.open_array(source / "sst")[:] = 7

    assert (gf.write_cube(xr.open_zarr(source, consolidated=False), path)["sst"] == 7).all()


def test_a_kill_between_the_two_last_moves_loses_nothing(path, monkeypatch):
    gf.write_cube(cube_of([1, 2]), path)
    rename = Path.rename

    def die_on_the_new_store(source, target):
        if source.name == "new":
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", die_on_the_new_store)
        with pytest.raises(KeyboardInterrupt):
            gf.write_cube(cube_of([3], "2000-03"), path, append=True)

    xr.testing.assert_equal(
        gf.write_cube(cube_of([3], "2000-03"), path, append=True), cube_of([1, 2, 3])
    )


def test_a_store_can_be_rewritten_from_itself(path):
    stored = gf.write_cube(cube_of([1, 2]), path)

    xr.testing.assert_equal(gf.write_cube(stored + 1, path), cube_of([2, 3]))


def test_a_cube_opened_before_a_rewrite_does_not_mix_old_labels_with_new_values(path):
    earlier = gf.write_cube(cube_of([1, 2]), path)
    gf.write_cube(cube_of([8, 9], "2015"), path)

    with pytest.raises(gf.StoreError, match="Open it again"):
        earlier.load()


def test_each_source_chunk_is_read_once(path):
    reads = []

    gf.write_cube(counting(cube_of(np.arange(40))["sst"], (7, 2, 2), reads), path)

    assert sorted(reads) == [(block, 0, 0) for block in range(6)]


@pytest.mark.parametrize(("derive", "is_cut"), [(abs, True), (gf.anomaly, False)])
def test_a_long_series_is_written_in_parts_unless_they_would_read_it_again(
    path, monkeypatch, derive, is_cut
):
    sst = cube_of(np.random.default_rng(0).normal(size=240))["sst"]
    whole, reads, parts = [], [], []
    gf.write_cube(derive(counting(sst, (12, 2, 2), whole)), path.with_name("whole.zarr"))
    monkeypatch.setattr(tasks, "TASKS_IN_A_ROUND", 15)

    with progress.shown_by(lambda name: parts.append(name) or nullcontext(lambda *_: None)):
        stored = gf.write_cube(derive(counting(sst, (12, 2, 2), reads)), path)

    assert (len(parts) > 2) == is_cut
    assert sorted(reads) == sorted(whole)
    np.testing.assert_allclose(stored.to_dataarray()[0], derive(sst), atol=1e-6)


def test_other_peoples_files_are_never_replaced(path, tmp_path):
    cube_of([1, 2]).to_zarr(tmp_path / "theirs.zarr", consolidated=False)
    gf.write_cube(cube_of([1, 2]), path)
    (path / "notes.txt").write_text("mine")
    before = snapshot(tmp_path)

    for target, message in (
        (tmp_path / "theirs.zarr", "not a cube store"),
        (path, r"holds notes\.txt"),
    ):
        with pytest.raises(gf.StoreError, match=message):
            gf.write_cube(cube_of([3, 4]), target)

    assert snapshot(tmp_path) == before


def test_two_writers_cannot_share_a_store(path):
    with writing(path), pytest.raises(gf.StoreError, match="Another geofish run"):
        gf.write_cube(cube_of([1, 2]), path)


def test_a_newer_format_is_refused(path):
    gf.write_cube(cube_of([1, 2]), path)
    manifest = json.loads((path / "geofish.json").read_text())
    (path / "geofish.json").write_text(json.dumps({**manifest, "format": 2}))

    with pytest.raises(gf.StoreError, match="Upgrade geofish"):
        gf.open_cube(path)


def test_an_empty_selection_is_not_stored(path):
    with pytest.raises(gf.InputError, match="selection is empty"):
        gf.write_cube(cube_of([1, 2]).isel(lat=[1, 0]).sel(lat=slice(0, 10)), path)


def test_any_file_of_fields_opens_as_a_cube(tmp_path):
    kelvin = cube_of([293.15, 294.15])
    kelvin["sst"].attrs["units"] = "K"
    kelvin.to_netcdf(tmp_path / "cube.nc")

    xr.testing.assert_allclose(gf.open_cube(tmp_path / "cube.nc"), cube_of([20, 21]))


def test_slices_that_share_a_label_keep_their_own_values(path):
    runs = [cube_of([value] * 2).expand_dims(member=["r1"]) for value in (10.0, 20.0)]

    stored = gf.write_cube(xr.concat(runs, "member"), path)

    assert stored["sst"].mean(["time", "lat", "lon"]).values.tolist() == [10, 20]


def test_an_append_needs_the_same_labels_and_the_same_selection(path):
    def labelled(start, member="r1", depth=0.0):
        return cube_of([1.0, 2.0], start).expand_dims(member=[member]).assign_coords(depth=depth)

    gf.write_cube(labelled("2000-01"), path)

    with pytest.raises(gf.InputError, match="the depth coordinates differ"):
        gf.write_cube(labelled("2000-03", depth=150.0), path, append=True)
    with pytest.raises(gf.InputError, match="the member coordinates differ"):
        gf.write_cube(labelled("2000-03", member="r2"), path, append=True)
    assert gf.write_cube(labelled("2000-03"), path, append=True).sizes["time"] == 4


def test_a_waiting_block_that_is_damaged_does_not_replace_stored_steps(path, monkeypatch):
    gf.write_cube(cube_of([1.0, 2.0]), path)
    with monkeypatch.context() as patch:
        patch.setattr(OnDisk, "replace", lambda *own: sys.exit())
        with pytest.raises(SystemExit):
            gf.write_cube(cube_of([3.0, 4.0], "2000-03"), path, append=True)
    (waiting,) = OnDisk(path).waiting()
    waiting.write_bytes(b"")

    stored = gf.write_cube(cube_of([3.0, 4.0], "2000-03"), path, append=True)

    assert stored["sst"].mean(["lat", "lon"]).values.tolist() == [1, 2, 3, 4]


def test_a_file_put_into_the_store_during_a_write_is_not_lost(path):
    cube = gf.write_cube(cube_of([1.0, 2.0]), path).load().chunk()

    def meanwhile(block):
        (path / "notes.txt").write_text("mine")
        return block

    cube["sst"].data = cube["sst"].data.map_blocks(meanwhile, meta=cube["sst"].data._meta)
    with pytest.raises(gf.StoreError, match=r"holds notes\.txt"):
        gf.write_cube(cube, path)
    assert (path / "notes.txt").read_text() == "mine"

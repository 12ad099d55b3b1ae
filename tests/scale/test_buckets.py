import time
from pathlib import Path

import numpy as np
import pytest
import s3fs
import xarray as xr

import geofish as gf
from geofish.core.buckets import S3Path, place
from geofish.cube import blocks
from geofish.cube.shelves import lease
from geofish.cube.store import writing
from geofish.study.inspection import inspect_file
from tests.helpers import field, months
from tests.scale.servers import LOGIN, free_ports

LAT, LON = np.arange(0.5, 3), np.arange(0.5, 4)


def cube_of(start, count, seed=0, name="sst"):
    values = np.random.default_rng(seed).uniform(10, 20, (count, 3, 4))
    return field(values, LAT, LON, name, {"units": "degC"}, time=months(start, count)).to_dataset()


@pytest.fixture
def url(prefix):
    return f"{prefix}/cube.zarr"


@pytest.fixture
def written(monkeypatch):
    write, calls = blocks._write_block, []
    monkeypatch.setattr(blocks, "_write_block", lambda *own: calls.append(1) or write(*own))
    return calls


@pytest.fixture
def settings(storage, monkeypatch):
    """Changes AWS's settings for one test."""
    s3fs.S3FileSystem.clear_instance_cache()
    yield monkeypatch
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_cube_on_s3_is_plain_zarr_and_leaves_nothing_beside_it(storage, prefix, url, tmp_path):
    cube = cube_of("2001-01", 30)

    xr.testing.assert_equal(gf.write_cube(cube, url), cube)

    storage.get(url, str(tmp_path / "copy.zarr"), recursive=True)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "copy.zarr"), cube)
    assert all("/cube.zarr/" in name for name in storage.find(prefix))
    assert "sst" in "\n".join(inspect_file(url))


def test_appending_rewrites_only_the_last_block(url, written):
    first, second = cube_of("2001-01", 30), cube_of("2003-07", 3, seed=1)
    gf.write_cube(first, url)

    stored = gf.write_cube(second, url, append=True)

    xr.testing.assert_equal(stored, xr.concat([first, second], "time"))
    assert len(written) == 3 + 1


def test_a_smaller_cube_leaves_no_chunk_or_variable_of_the_larger(storage, url):
    gf.write_cube(xr.merge([cube_of("2001-01", 30), cube_of("2001-01", 30, name="t150")]), url)
    earlier = gf.open_cube(url)

    stored = gf.write_cube(cube_of("2001-01", 5, seed=2), url)

    xr.testing.assert_equal(stored, cube_of("2001-01", 5, seed=2))
    assert len(storage.find(f"{url}/sst/c")) == 1
    assert not [name for name in storage.find(url) if "t150" in name]
    with pytest.raises(gf.StoreError, match="rewritten since it was opened"):
        earlier["sst"][0].load()


def test_blocks_that_move_within_a_store_keep_their_values(url, tmp_path, written):
    source = cube_of("2001-01", 48)
    source.to_netcdf(tmp_path / "sst.nc")
    grid, variables = gf.Grid(0, 4, 0, 3, 1), {"sst": {"path": tmp_path / "sst.nc"}}
    gf.build_cube(url, grid, gf.Period(2002, 2004), variables)

    cube = gf.build_cube(url, grid, gf.Period(2001, 2004), variables)

    np.testing.assert_allclose(cube["sst"], source["sst"], rtol=1e-6)
    assert len(written) == 3 + 1


@pytest.mark.thorough
def test_an_append_that_stops_at_any_request_loses_nothing(prefix, monkeypatch):
    first, second = cube_of("2001-01", 14), cube_of("2002-03", 2, seed=1)
    both, left, outcomes = xr.concat([first, second], "time"), [np.inf], set()

    def stopping(change):
        def changed(*arguments):
            left[0] -= 1
            if left[0] < 0:
                raise KeyboardInterrupt
            return change(*arguments)

        return changed

    for name in ("write_bytes", "copy_in"):
        monkeypatch.setattr(S3Path, name, stopping(getattr(S3Path, name)))
    gf.write_cube(first, f"{prefix}/count.zarr")
    left[0] = 1000
    gf.write_cube(second, f"{prefix}/count.zarr", append=True)
    # The last four are the journal, the mark, the copies and the manifest.
    for allowed in (0, *range(1000 - left[0])[-4:]):
        url, left[0] = f"{prefix}/{allowed}.zarr", np.inf
        gf.write_cube(first, url)
        left[0] = allowed
        with pytest.raises(KeyboardInterrupt):
            gf.write_cube(second, url, append=True)
        left[0] = np.inf
        try:
            xr.testing.assert_equal(gf.open_cube(url), first)
            outcomes.add("old")
        except gf.StoreError as error:
            outcomes.add(str(error).removeprefix(url))

        xr.testing.assert_equal(gf.write_cube(second, url, append=True), both)
    assert outcomes == {"old", " is not finished. Run the command again; it resumes."}


def test_a_second_writer_is_refused_and_a_dead_ones_lock_lapses(storage, prefix, url, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2)
    cube = cube_of("2001-01", 2)
    with writing(place(url)), pytest.raises(gf.StoreError, match="Another geofish run"):
        gf.write_cube(cube, url)

    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    storage.pipe_file(f"{prefix}/.cube.zarr.geofish-work/lock", b"of a killed run")
    xr.testing.assert_equal(gf.write_cube(cube, url), cube)


def test_a_writer_that_has_lost_its_lock_leaves_the_store_alone(storage, prefix, url):
    cube = gf.write_cube(cube_of("2001-01", 2), url).load()

    def overtaken(block):
        storage.pipe_file(f"{prefix}/.cube.zarr.geofish-work/lock", str(time.time()).encode())
        return block + 1

    slow = cube.chunk()
    slow["sst"].data = slow["sst"].data.map_blocks(overtaken, meta=slow["sst"].data._meta)
    with pytest.raises(gf.StoreError, match="Another geofish run"):
        gf.write_cube(slow, url)
    xr.testing.assert_equal(gf.open_cube(url), cube)


def test_a_lost_or_damaged_chunk_is_an_error(storage, url):
    gf.write_cube(cube_of("2001-01", 24), url)
    storage.rm(f"{url}/sst/c/0/0/0")
    storage.pipe_file(f"{url}/sst/c/1/0/0", b"something else")

    with pytest.raises(gf.StoreError, match="has lost the chunk sst/c/0/0/0"):
        gf.open_cube(url)["sst"][0].load()
    with pytest.raises(gf.StoreError, match="is damaged"):
        gf.open_cube(url)["sst"][-1].load()


@pytest.mark.parametrize("own", ["", "/notes.txt"])
def test_someone_elses_objects_are_not_replaced(storage, url, own):
    storage.pipe_file(url + own, b"mine")

    with pytest.raises(gf.StoreError, match="is not a cube store that geofish wrote"):
        gf.write_cube(cube_of("2001-01", 2), url)
    assert storage.cat_file(url + own) == b"mine"


def test_what_is_not_there_is_named(url):
    with pytest.raises(FileNotFoundError, match="no store that geofish wrote at s3://ocean/"):
        gf.open_cube(f"{url}/my-bucket.zarr")
    with pytest.raises(gf.StoreError, match=r"bucket of s3://absent/.* does not exist"):
        gf.open_cube("s3://absent/cube.zarr")
    with pytest.raises(gf.InputError, match=r"Only \.zarr can be written to S3"):
        gf.write_maps(cube_of("2001-01", 2), f"{url}.nc")


@pytest.mark.parametrize("secret", [None, "not-the-secret"])
def test_a_missing_or_wrong_login_is_named_and_not_shown(url, settings, secret):
    for name in LOGIN:
        settings.delenv(name)
    if secret:
        settings.setenv("AWS_ACCESS_KEY_ID", "tester")
        settings.setenv("AWS_SECRET_ACCESS_KEY", secret)

    with pytest.raises(gf.CredentialsError, match="Set AWS_ACCESS_KEY_ID") as refusal:
        gf.write_cube(cube_of("2001-01", 2), url)
    assert "the-secret" not in str(refusal.value)


def test_a_server_that_is_down_is_named(url, settings):
    settings.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    settings.setenv("AWS_MAX_ATTEMPTS", "1")
    settings.setattr(s3fs.S3FileSystem, "retries", 1)

    with pytest.raises(gf.ServiceError, match="Check the network and AWS_ENDPOINT_URL"):
        gf.open_cube(url)


@pytest.mark.parametrize(
    "address",
    ["s3://ocean", "s3://key:hush@ocean/a", "s3://ocean/a*", "s3://ocean/../a", "s3://o//a"],
)
def test_an_address_that_could_name_something_else_is_refused(address):
    with pytest.raises(gf.InputError, match="Expected an address such as") as refusal:
        place(address)
    assert "hush" not in str(refusal.value)


def test_an_address_survives_being_made_a_path():
    assert place(Path("s3://ocean/a b/cube.zarr/")) == S3Path("s3://ocean/a b/cube.zarr")


def killed_on_copying(place, sources):
    if sources:
        raise KeyboardInterrupt


def test_a_half_replaced_store_whose_blocks_are_gone_can_only_be_replaced(
    storage, prefix, url, monkeypatch
):
    cube = cube_of("2001-01", 2)
    with monkeypatch.context() as patch:
        patch.setattr(S3Path, "copy_in", killed_on_copying)
        with pytest.raises(KeyboardInterrupt):
            gf.write_cube(cube, url)
    storage.rm(f"{prefix}/.cube.zarr.geofish-work/blocks", recursive=True)

    with pytest.raises(gf.StoreError, match="is not finished"):
        gf.write_cube(cube, url, append=True)
    xr.testing.assert_equal(gf.write_cube(cube, url), cube)


def test_a_store_deleted_after_a_kill_is_built_whole(storage, url, tmp_path, monkeypatch):
    source = cube_of("2001-01", 24)
    source.to_netcdf(tmp_path / "sst.nc")
    grid, variables = gf.Grid(0, 4, 0, 3, 1), {"sst": {"path": tmp_path / "sst.nc"}}
    gf.build_cube(url, grid, gf.Period(2001, 2001), variables)
    with monkeypatch.context() as patch:
        patch.setattr(S3Path, "copy_in", killed_on_copying)
        with pytest.raises(KeyboardInterrupt):
            gf.build_cube(url, grid, gf.Period(2001, 2002), variables)
    storage.rm(url, recursive=True)

    cube = gf.build_cube(url, grid, gf.Period(2001, 2002), variables)

    np.testing.assert_allclose(cube["sst"], source["sst"], rtol=1e-6)


def test_an_endpoint_without_a_scheme_is_not_taken_for_a_damaged_store(url, settings):
    settings.setenv("AWS_ENDPOINT_URL", f"me:hush@127.0.0.1:{free_ports(1)[0]}")

    with pytest.raises(gf.ServiceError, match="AWS_ENDPOINT_URL") as refusal:
        gf.open_cube(url)
    assert "hush" not in str(refusal.value)

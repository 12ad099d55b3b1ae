import os
import pickle
import signal
from collections import Counter

import cloudpickle
import dask
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from distributed import WorkerPlugin
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app
from geofish.core.cluster import connected, current_client
from geofish.core.parallel import in_parallel
from tests.helpers import field, habitat_table, months, write_study
from tests.scale.servers import Cluster, free_ports


class Witness(WorkerPlugin):
    """Notes each task that a worker runs, with its size. May kill one worker, once."""

    name = "witness"

    def __init__(self, folder, fatal=None):
        self.folder, self.fatal = folder, fatal

    def setup(self, worker):
        self.worker, self.seen = worker, Counter()

    def transition(self, key, start, finish, **_):
        if finish != "executing":
            return
        task = self.worker.state.tasks[key]
        with (self.folder / f"tasks-{os.getpid()}.csv").open("a") as file:
            print(
                os.getpid(), task.prefix, len(cloudpickle.dumps(task.run_spec)), sep=",", file=file
            )
        self.seen[task.prefix] += 1
        if self.fatal and task.prefix.endswith(self.fatal) and self.seen[task.prefix] == 2:
            try:
                (self.folder / "killed").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def tasks_run(folder):
    files = folder.glob("tasks-*.csv")
    return pd.concat(pd.read_csv(file, names=["worker", "kind", "bytes"]) for file in files)


@pytest.fixture(scope="module")
def processes(storage, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def watched(processes, tmp_path):
    """Gives the address of a cluster of two workers that report to `tmp_path`."""

    def watch(fatal=None):
        processes.keep_workers(2)
        with connected(processes.address):
            current_client().wait_for_workers(2, timeout=120)
            current_client().register_plugin(Witness(tmp_path, fatal))
        return processes.address

    return watch


@pytest.fixture(scope="module")
def model():
    return gf.fit(habitat_table(), "cpue", model="random_forest", settings={"n_estimators": 40})


@pytest.fixture(scope="module")
def cube():
    generator, axes = np.random.default_rng(0), (np.arange(-19.5, 0), np.arange(170.5, 180))
    time = months("2001-01", 96)
    sst = field(generator.uniform(15, 25, (96, 20, 10)), *axes, "sst", {"units": "degC"}, time=time)
    chl = field(generator.uniform(0.1, 1, (20, 10)), *axes, "chl", {"units": "mg m-3"})
    return xr.merge([sst.where(sst < 24.5), chl]).drop_attrs(deep=False)


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_study_on_s3_that_loses_a_worker_equals_one_on_this_machine(
    processes, watched, prefix, tmp_path, monkeypatch
):
    tuned = {"model": "xgboost", "tune": {"trials": 2, "folds": 2, "space": {"max_depth": [2, 3]}}}
    write_study(tmp_path, models={"tuned": tuned})
    monkeypatch.chdir(tmp_path)
    command("run", "recipe.yaml", "--out", "here")
    watched(fatal="write")
    arguments = "run", "recipe.yaml", "--out", "there", "--stores", prefix

    command(*arguments, "--scheduler", processes.file)

    assert (tmp_path / "killed").exists()
    assert {"job", "write"} <= {kind.split("-")[-1] for kind in tasks_run(tmp_path)["kind"]}
    for name in ("cube.zarr", "maps.zarr"):
        assert not (tmp_path / "there" / name).exists()
        xr.testing.assert_equal(gf.open_cube(f"{prefix}/{name}"), gf.open_cube(f"here/{name}"))
    tables = [file.relative_to(tmp_path / "here") for file in (tmp_path / "here").rglob("*.csv")]
    assert len(tables) > 3
    for name in tables:
        assert (tmp_path / "there" / name).read_text() == (tmp_path / "here" / name).read_text()
    assert "Nothing has changed" in command(*arguments)


@pytest.mark.thorough
def test_tuning_that_loses_a_worker_finds_the_same_model(watched, tmp_path):
    table, tune = habitat_table(400), {"trials": 4, "folds": 3}
    options = {"model": "xgboost", "settings": {"n_estimators": 20}, "tune": tune}
    here = gf.fit(table, "cpue", **options)

    with connected(watched(fatal="job")):
        there = gf.fit(table, "cpue", **options)

    assert (tmp_path / "killed").exists()
    assert there.training["tuning"] == here.training["tuning"]
    pd.testing.assert_series_equal(gf.predict(there, table), gf.predict(here, table))


@pytest.mark.parametrize("apply", [gf.predict, gf.explain])
def test_a_model_travels_once_however_many_tasks_use_it(watched, model, cube, tmp_path, apply):
    cube = cube.isel(time=slice(24)).chunk(time=1)
    here = apply(model, cube).compute()

    with connected(watched()):
        there = apply(model, cube).compute()
        fetched = current_client().run(
            lambda dask_worker: [
                k for own in dask_worker.transfer_incoming_log for k in own["keys"]
            ]
        )

    xr.testing.assert_identical(there, here)
    tasks = tasks_run(tmp_path)
    assert tasks["kind"].str.contains("cells").sum() >= 4
    assert (tasks["bytes"] > len(pickle.dumps(model)) / 2).sum() == 1
    for keys in fetched.values():
        assert max(Counter(key for key in keys if "function" in str(key)).values(), default=0) <= 1


def test_the_weights_of_a_curvilinear_grid_travel_once(watched, tmp_path):
    rows, columns = np.indices((120, 120)) / 12
    coords = {"lat": (("y", "x"), rows + 0.1 * columns), "lon": (("y", "x"), columns)}
    values = np.random.default_rng(0).uniform(10, 20, (12, 120, 120)).astype(np.float32)
    source = xr.DataArray(values, coords | {"time": months("2001-01", 12)}, ("time", "y", "x"))
    source.assign_attrs(units="degC").to_dataset(name="sst").chunk(time=1).to_zarr(
        tmp_path / "sst.zarr", consolidated=False
    )
    lazy = xr.open_zarr(tmp_path / "sst.zarr", consolidated=False)["sst"]
    lazy = gf.regrid(lazy, gf.Grid(1, 9, 1, 9, 0.1), "linear")
    here = lazy.compute()

    with connected(watched()):
        xr.testing.assert_identical(lazy.compute(), here)

    tasks = tasks_run(tmp_path)
    assert tasks["kind"].str.contains("weighted").sum() >= 12
    assert (tasks["bytes"] > 50_000).sum() == 1


def test_predict_writes_the_same_files_from_a_cluster(watched, model, cube, prefix, tmp_path):
    model.save(tmp_path / "model.geofish")
    gf.write_cube(cube, f"{prefix}/cube.zarr")
    inputs, address = ("predict", tmp_path / "model.geofish", f"{prefix}/cube.zarr"), watched()

    for suffix in ("nc", "tif"):
        command(*inputs, "--out", tmp_path / f"here.{suffix}")
        command(*inputs, "--out", tmp_path / f"there.{suffix}", "--scheduler", address)
    command(*inputs, "--out", f"{prefix}/maps.zarr", "--scheduler", address)

    here = xr.load_dataset(tmp_path / "here.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "there.nc"), here)
    xr.testing.assert_equal(gf.open_cube(f"{prefix}/maps.zarr"), here)
    with rasterio.open(tmp_path / "there.tif") as raster:
        np.testing.assert_array_equal(raster.read()[:, ::-1], here["prediction"])


def test_a_workers_error_arrives_as_it_is(watched, cube, tmp_path):
    stored = gf.write_cube(cube, tmp_path / "cube.zarr")
    (tmp_path / "cube.zarr/sst/c/3/0/0").write_bytes(b"damage")

    with connected(watched()), pytest.raises(gf.StoreError, match="A chunk of 'sst'"):
        gf.write_cube(stored, tmp_path / "copy.zarr")


def test_workers_that_write_elsewhere_are_noticed(watched, cube, tmp_path):
    def misdirect(is_on):
        from geofish.cube import blocks

        if is_on:
            blocks.real, blocks.atomic_file = (
                blocks.atomic_file,
                lambda _: blocks.real(tmp_path / "x"),
            )
        else:
            blocks.atomic_file = blocks.real

    with connected(watched()):
        current_client().run(misdirect, True)
        with pytest.raises(gf.StoreError, match="a place that they share"):
            gf.write_cube(cube, tmp_path / "cube.zarr")
        current_client().run(misdirect, False)


def test_workers_with_other_code_are_refused(watched, monkeypatch):
    def other_digest(name):
        return str(os.getpid())

    monkeypatch.setattr("geofish.core.cluster.code_digest", other_digest)
    with connected(watched()), pytest.raises(gf.ClusterError, match="another version"):
        in_parallel(abs, [(1,)], 1, "")


def test_losing_the_scheduler_is_a_clear_error(processes, watched):
    with connected(watched()), pytest.raises(gf.ClusterError, match="scheduler has gone"):
        in_parallel(os.kill, [(processes.scheduler.pid, signal.SIGKILL)], 1, "")


def test_a_scheduler_that_is_not_there_is_named(tmp_path):
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    with dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        for scheduler, cause in [
            (address, "No dask scheduler"),
            (tmp_path / "s.json", "Cannot find"),
        ]:
            result = CliRunner().invoke(app, ["run", "recipe.yaml", "--scheduler", str(scheduler)])
            assert result.exit_code == 1
            assert cause in result.output

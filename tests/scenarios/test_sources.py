"""A cube finds its sources again without naming their folders."""

import shutil

import numpy as np
import pytest

import geofish as gf
from tests.helpers import field, months, snapshot

LAT, LON = np.arange(-2.5, 3), np.arange(177.5, 183)
STEEPER = {"sst": {"add": field(LAT[:, None], LAT, LON)}}


def write_source(path, slope=0.5):
    path.parent.mkdir(parents=True, exist_ok=True)
    time = months("2001", 2)
    field(25 + slope * LAT[:, None], LAT, LON, "sst", {"units": "degC"}, time=time).to_netcdf(path)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "confidential"
    write_source(folder / "data/sst_2001.nc")
    (folder / "catalog.yaml").write_text("{}")
    keys = {"path": folder / "data/sst_*.nc", "variable": "sst"}
    gf.build_cube(
        folder / "out/cube.zarr",
        gf.Grid(179, -179, -1, 1, 1),
        gf.Period("2001-01", "2001-02"),
        {"sst": keys, "front": keys | {"derive": "front_strength"}},
        catalogs=[folder / "catalog.yaml"],
    )
    return folder


def assert_derived_again(cube):
    np.testing.assert_allclose(gf.perturb(cube, STEEPER)["front"], 1.5 / 111.2, 1e-3)


def test_neither_a_cube_nor_a_copy_of_it_names_a_folder(project, tmp_path):
    cube = gf.open_cube(project / "out/cube.zarr")

    copy = gf.write_cube(cube.isel(time=[0]), tmp_path / "copies/cube.zarr")
    cube.to_netcdf(tmp_path / "cube.nc")

    stored = snapshot(project / "out/cube.zarr") | snapshot(tmp_path / "copies/cube.zarr")
    content = b"".join([*stored.values(), (tmp_path / "cube.nc").read_bytes()])
    assert b"sst_*.nc" in content
    assert b"confidential" not in content
    assert_derived_again(copy)


def test_the_sources_are_found_after_the_project_or_only_its_results_have_moved(project, tmp_path):
    shutil.copytree(project / "out", tmp_path / "alone")
    assert_derived_again(gf.open_cube(tmp_path / "alone/cube.zarr"))

    project.rename(tmp_path / "moved")
    assert_derived_again(gf.open_cube(tmp_path / "moved/out/cube.zarr"))


def test_a_shared_cube_is_shifted_and_says_what_it_lacks_for_more(project, tmp_path):
    cube = gf.open_cube(shutil.copytree(project / "out/cube.zarr", tmp_path / "shared.zarr"))
    write_source(tmp_path / "run.nc", slope=1)

    shifted = gf.perturb(cube, {"sst": {"add": 2}})
    replaced = gf.perturb(cube, {"sst": {"replace": tmp_path / "run.nc"}})

    np.testing.assert_allclose(shifted["sst"], cube["sst"] + 2)
    np.testing.assert_allclose(replaced["front"], 1 / 111.2, 1e-3)
    with pytest.raises(gf.InputError, match=r"derived again from sst_\*.nc, but this copy"):
        gf.perturb(cube, STEEPER)


def test_an_edit_of_the_variable_or_its_source_does_not_pass_for_a_scenarios_effect(project):
    cube = gf.open_cube(project / "out/cube.zarr")

    with pytest.raises(gf.InputError, match="no longer gives the cube's values"):
        gf.perturb(cube.assign(front=100 * cube["front"]), STEEPER)
    write_source(project / "data/new.nc", slope=0.6)
    (project / "data/new.nc").replace(project / "data/sst_2001.nc")
    with pytest.raises(gf.InputError, match="no longer gives the cube's values"):
        gf.perturb(cube, STEEPER)

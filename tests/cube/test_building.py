import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from geofish.cube import blocks
from tests.helpers import field, months, series

GRID = gf.Grid(0, 2, 0, 2, 2)


@pytest.fixture
def written(monkeypatch):
    """The first value of each block that gets written."""
    write, values = blocks._write_block, []
    monkeypatch.setattr(
        blocks,
        "_write_block",
        lambda block, *rest: values.append(block.flat[0]) or write(block, *rest),
    )
    return values


def write_year(folder, year, value):
    series([value] * 12, months(str(year), 12), "v").to_netcdf(folder / "new")
    (folder / "new").replace(folder / f"v_{year}.nc")


def test_only_what_changed_is_built_again(tmp_path, written):
    def build(end, **more):
        written.clear()
        variables = {"v": {"path": tmp_path / "v_*.nc"}, **more}
        return gf.build_cube(tmp_path / "cube.zarr", GRID, gf.Period(2000, end), variables)

    write_year(tmp_path, 2000, 1)
    write_year(tmp_path, 2001, 2)
    build(2001)
    assert sorted(written) == [1, 2]

    write_year(tmp_path, 2002, 3)
    build(2002)
    assert written == [3]

    write_year(tmp_path, 2001, 7)
    field(9, [0.5, 1.5], [0.5, 1.5], "floor").to_netcdf(tmp_path / "floor.nc")
    build(2002, floor={"path": tmp_path / "floor.nc"})
    assert sorted(written) == [7, 9]

    (tmp_path / "cube.zarr/v/c/0/0/0").unlink()
    cube = build(2002)
    assert written == [1]
    np.testing.assert_array_equal(cube["v"].squeeze(), np.repeat([1, 7, 3], 12))
    assert list(cube) == ["v"]


@pytest.mark.parametrize("method", ["conservative", "bilinear", "nearest"])
@pytest.mark.parametrize("west", [170, -10, -180])
def test_reading_only_the_box_changes_no_value(tmp_path, method, west):
    lat, lon = np.cumsum(np.linspace(2, 4, 20)) - 30, np.arange(0, 360, 3.0)
    values = np.random.default_rng(0).random((62, 3, 20, 120))
    source = field(
        values, lat, lon, "v", time=pd.date_range("2000-07", periods=62), depth=[0.0, 100.0, 200.0]
    )
    source.to_netcdf(tmp_path / "global.nc")
    grid = gf.Grid(west, west + 20, -10, 10, 5)

    keys = {"path": tmp_path / "global.nc", "depth": 150, "regrid": method}
    cube = gf.build_cube(tmp_path / "cube.zarr", grid, gf.Period("2000-08", "2000-08"), {"v": keys})

    expected = gf.regrid(source.interp(depth=150).sel(time="2000-08").mean("time"), grid, method)
    np.testing.assert_allclose(cube["v"][0], expected, rtol=1e-5)


def test_a_cube_mixes_kinds_without_copies_and_says_how_each_was_made(tmp_path):
    series(np.arange(24), months("2000", 24), "v").to_netcdf(tmp_path / "series.nc")
    xr.DataArray(np.arange(24.0), {"time": months("2000", 24)}, name="oni").to_netcdf(
        tmp_path / "oni.nc"
    )
    variables = {
        "v": {"path": tmp_path / "series.nc"},
        "usual": {"path": tmp_path / "series.nc", "variable": "v", "climatology": True},
        "first": {
            "path": tmp_path / "series.nc",
            "variable": "v",
            "climatology": {"start": 2000, "end": 2000},
        },
        "oni": {"path": tmp_path / "oni.nc"},
    }

    cube = gf.build_cube(tmp_path / "cube.zarr", GRID, gf.Period(2001, 2001, "quarter"), variables)

    assert {name: v.dims[0] for name, v in cube.items()} == {
        "v": "time",
        "usual": "quarter",
        "first": "quarter",
        "oni": "time",
    }
    np.testing.assert_allclose([cube[name].values.flat[0] for name in variables], [13, 7, 1, 13])
    assert cube["usual"].attrs["source"] == "series.nc"
    assert "quarterly climatology of 2000-2001" in cube["usual"].attrs["processing"]


@pytest.mark.parametrize(
    ("grid", "period", "keys", "message"),
    [
        (GRID, (1921, 1921), {}, "from 2000-01 to 2000-04. It lacks 12 month"),
        (GRID, ("2000-01", "2000-04"), {}, r"lacks 1 month\(s\): 2000-03"),
        (gf.Grid(0, 4, 0, 2, 2), ("2000-01", "2000-01"), {}, "reaches beyond"),
        (gf.Grid(20, 22, 0, 2, 2), ("2000-01", "2000-01"), {"partial": True}, "lies outside"),
        (GRID, ("2000-04", "2000-04"), {}, "no value anywhere on the grid in 2000-04"),
        (GRID, ("2000-01", "2000-01", "day"), {}, "repeat: true"),
        (GRID, ("2000-01", "2000-01"), {"dept": 5}, "Did you mean 'depth'"),
    ],
)
def test_data_that_do_not_fill_the_cube_fail(tmp_path, grid, period, keys, message):
    series([1, 2, np.nan], months("2000", 4).delete(2), "v").to_netcdf(tmp_path / "v.nc")

    with pytest.raises(gf.InputError, match=message):
        gf.build_cube(
            tmp_path / "cube.zarr",
            grid,
            gf.Period(*period),
            {"v": {"path": tmp_path / "v.nc", **keys}},
        )

    assert [entry.name for entry in tmp_path.iterdir()] == ["v.nc"]


def test_partial_leaves_the_rest_missing(tmp_path):
    series([1, 2], months("2000-02", 2), "v").to_netcdf(tmp_path / "v.nc")
    variables = {"v": {"path": tmp_path / "v.nc", "partial": True}}

    cube = gf.build_cube(
        tmp_path / "cube.zarr", gf.Grid(0, 4, 0, 2, 2), gf.Period("2000-01", "2000-04"), variables
    )

    np.testing.assert_array_equal(cube["v"][:, 0].T, [[np.nan, 1, 2, np.nan], [np.nan] * 4])

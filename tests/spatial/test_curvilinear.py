import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from tests.helpers import counting
from tests.spatial.meshes import displaced_pole, on_mesh, rotated, smooth

GLOBE = gf.Grid(-180, 180, -90, 90, 1)


@pytest.mark.parametrize("repeated", [0, 1, 2])
def test_a_global_mesh_leaves_no_seam_even_if_its_outer_columns_are_empty(repeated):
    source = on_mesh(*displaced_pole(repeated))
    if repeated:
        source[:, [-1] if repeated == 1 else [0, -1]] = np.nan

    error = np.abs(gf.regrid(source, GLOBE, "linear") - smooth(GLOBE.lon, GLOBE.lat[:, None]))

    assert error.notnull().all()
    # Only the cells at the mesh's own poles lie beyond its outermost centres.
    assert error.quantile(0.999) < 0.005
    assert error.max() < 0.15


@given(st.floats(0, 360), st.floats(-60, 60), st.integers(0, 1000))
def test_nearest_is_the_nearest_centre_and_nothing_outside(angle, latitude, seed):
    lon, lat = rotated(angle, (180, round(latitude)), shape=(12, 16))
    grid = gf.Grid(172, -172, round(latitude) - 4, round(latitude) + 4, 0.5)
    source = on_mesh(lon, lat, np.random.default_rng(seed).random(lon.shape))

    result = gf.regrid(source, grid, "nearest").values

    north, east = np.radians(grid.lat[:, None, None]), np.radians(grid.lon[:, None] - lon.ravel())
    cosine = np.sin(north) * np.sin(np.radians(lat.ravel())) + np.cos(north) * np.cos(
        np.radians(lat.ravel())
    ) * np.cos(east)
    degrees = np.degrees(np.arccos(np.minimum(cosine, 1)))
    is_nearest = degrees < degrees.min(axis=2, keepdims=True) + 1e-6
    assert np.all(
        np.any(is_nearest & (source.values.ravel() == result[..., None]), axis=2) | np.isnan(result)
    )
    assert np.isfinite(result[degrees.min(axis=2) < 0.11]).all()
    assert np.isnan(result[degrees.min(axis=2) > 0.2]).all()


def test_land_is_left_out_step_by_step_and_nothing_is_read_early():
    source = on_mesh(*rotated(), np.full((60, 80), 5)).expand_dims(month=[1, 2]).copy()
    source[1, ::2, ::2] = np.nan
    grid, reads = gf.Grid(178, -178, 8, 12, 0.1), []

    result = gf.regrid(counting(source, (1, 7, 30), reads), grid, "linear", min_valid=0)

    assert reads == []
    np.testing.assert_allclose(result, 5, rtol=1e-6)
    assert gf.valid_fraction(source, grid, "linear").mean(["lat", "lon"]).values == pytest.approx(
        [1, 0.75], abs=0.01
    )


def test_a_mesh_gives_true_gradients_and_box_means():
    lon, lat = rotated(40)
    source = on_mesh(lon, lat, 2 * lat)

    np.testing.assert_allclose(gf.front_strength(source)[25:35, 35:45], 2 / 111.195, rtol=0.01)
    assert gf.box_mean(source, 177, -177, 7, 13) == pytest.approx(20, abs=0.05)


def test_a_box_cut_across_a_models_seam_is_regional_and_unbroken(tmp_path):
    whole = on_mesh(*displaced_pole()).assign_attrs(units="degC")
    whole[30:60, [*range(10), *range(170, 180)]].to_netcdf(tmp_path / "box.nc")
    whole[30:60].to_netcdf(tmp_path / "band.nc")

    box = gf.open_field(tmp_path / "box.nc")

    np.testing.assert_array_equal(box, whole[30:60, [*range(170, 180), *range(10)]])
    for name in ("box.nc", "band.nc"):
        with pytest.raises(gf.InputError, match="reaches beyond"):
            gf.build_cube(
                tmp_path / "cube.zarr",
                GLOBE,
                gf.Period(2000, 2000),
                {"sst": {"path": tmp_path / name, "regrid": "linear"}},
            )
    with pytest.raises(gf.InputError, match="jump after column 10"):
        gf.regrid(whole[30:60, [*range(10), *range(50, 60)]], GLOBE, "linear")


def test_a_missing_xesmf_is_an_error_and_not_another_method(monkeypatch):
    monkeypatch.setattr("geofish.spatial.esmf.find_spec", lambda name: None)

    with pytest.raises(gf.MissingExtraError, match="conda install -c conda-forge xesmf"):
        gf.regrid(on_mesh(*rotated()), gf.Grid(178, -178, 8, 12, 1))


def test_a_grid_beyond_a_regional_mesh_is_refused_unless_partial(tmp_path):
    on_mesh(*rotated()).assign_attrs(units="degC").to_netcdf(tmp_path / "model.nc")

    def build(grid, **keys):
        variables = {"sst": {"path": tmp_path / "model.nc", "regrid": "linear", **keys}}
        return gf.build_cube(tmp_path / "cube.zarr", grid, gf.Period(2000, 2000), variables)["sst"]

    inner, outer = gf.Grid(178, -178, 8, 12, 1), gf.Grid(160, -160, 0, 20, 1)
    np.testing.assert_allclose(build(inner), smooth(inner.lon, inner.lat[:, None]), atol=1e-3)
    with pytest.raises(gf.InputError, match="reaches beyond"):
        build(outer)
    assert build(outer, partial=True).count() == pytest.approx(15 * 20, rel=0.05)
    with pytest.raises(gf.InputError, match="lies outside"):
        build(gf.Grid(0, 10, 0, 10, 1), partial=True)

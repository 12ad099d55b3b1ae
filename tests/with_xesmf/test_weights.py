"""Run by `make test-xesmf`, where xESMF is installed."""

import numpy as np
import pytest
import xarray as xr
import xesmf

import geofish as gf
from tests.helpers import field
from tests.spatial.meshes import displaced_pole, on_mesh, rotated, smooth

CESM = "formats/models/tos_Omon_CESM2-FV2_historical_r1i1p1f1_gn_200001.nc"
pytestmark = pytest.mark.filterwarnings("ignore:Input array is not")


@pytest.mark.parametrize("repeated", [0, 2])
@pytest.mark.parametrize("grid", [gf.Grid(-180, 180, -60, 60, 10), gf.Grid(130, -130, -50, 0, 5)])
def test_conservative_gives_each_cells_mean_and_counts_every_area_once(grid, repeated):
    source, fine = on_mesh(*displaced_pole(repeated)), gf.Grid(*grid.box, 0.25)
    exact = gf.regrid(field(smooth(fine.lon, fine.lat[:, None]), fine.lat, fine.lon), grid)

    np.testing.assert_allclose(gf.regrid(source.chunk(y=20), grid), exact, atol=0.02)
    np.testing.assert_allclose(gf.valid_fraction(source, grid), 1, atol=1e-4)


def test_a_real_model_agrees_with_xesmf_on_the_files_own_cell_corners(data):
    stored = xr.open_dataset(data / CESM, decode_times=False).isel(
        time=0, nlat=slice(100, 270), nlon=slice(200, 270)
    )
    corners = {}
    for name in ("lat", "lon"):
        bounds = stored[f"{name}_bnds"].values
        rows = [np.column_stack([bounds[..., a], bounds[..., -1, b]]) for a, b in ((0, 1), (3, 2))]
        corners[f"{name}_b"] = (("y_b", "x_b"), np.vstack([rows[0], rows[1][-1]]))
    grid = gf.Grid(-165, -115, -20, 20, 2)
    target = {"lat": grid.lat, "lon": grid.lon, "lat_b": grid.lat_edges, "lon_b": grid.lon_edges}
    source = xr.Dataset(
        coords={"lat": stored["lat"].variable, "lon": stored["lon"].variable, **corners}
    )
    expected = xesmf.Regridder(source, xr.Dataset(coords=target), "conservative")(
        stored["tos"], skipna=True, na_thres=0.9
    )

    np.testing.assert_allclose(gf.regrid(gf.open_field(data / CESM), grid)[0], expected, atol=0.01)


def test_a_real_box_cut_across_the_seam_gives_what_the_whole_gives(data):
    whole, grid = gf.open_field(data / CESM).compute(), gf.Grid(-55, -25, -25, 25, 5)
    box = whole.where((np.abs(whole["lon"] + 40) < 20) & (np.abs(whole["lat"]) < 30), drop=True)

    np.testing.assert_allclose(gf.regrid(box, grid), gf.regrid(whole, grid), atol=1e-4)


def test_no_sea_is_lost_beside_a_real_models_unplaced_land(data):
    source, globe = gf.open_field(data / CESM), gf.Grid(-180, 180, -90, 90, 2)

    fraction = gf.valid_fraction(source, globe)[0]

    assert fraction.max() < 1.001
    assert fraction.weighted(np.cos(np.radians(fraction["lat"]))).mean() == pytest.approx(
        0.707, abs=0.005
    )
    assert (
        gf.regrid(source, globe)
        .where(gf.regrid(source, globe, "nearest").notnull(), 0)
        .isnull()
        .mean()
        < 0.001
    )


def test_linear_needs_no_xesmf_but_agrees_with_it():
    lon, lat = rotated()
    source, grid = (
        on_mesh(lon, lat, np.random.default_rng(0).random(lon.shape)),
        gf.Grid(176, -176, 6, 14, 0.4),
    )
    expected = xesmf.Regridder(
        source.to_dataset(), xr.Dataset(coords={"lat": grid.lat, "lon": grid.lon}), "bilinear"
    )(source)

    np.testing.assert_allclose(gf.regrid(source, grid, "linear"), expected, atol=1e-4)


@pytest.mark.parametrize("is_curvilinear", [True, False])
def test_patch_is_xesmfs_at_sea_and_linear_beside_land(is_curvilinear):
    lon, lat = rotated(30 * is_curvilinear, (100, 10), 0.5, (30, 30))
    source, grid = on_mesh(lon, lat, np.sin(lon) * np.cos(lat)), gf.Grid(97, 103, 7, 13, 0.2)
    expected = xesmf.Regridder(
        source.to_dataset(), xr.Dataset(coords={"lat": grid.lat, "lon": grid.lon}), "patch"
    )(source)
    if not is_curvilinear:
        source = field(source.values, lat[:, 0], lon[0])
    np.testing.assert_allclose(gf.regrid(source, grid, "patch"), expected, atol=1e-5)

    source[15, 15] = np.nan
    result, linear = gf.regrid(source.chunk(), grid, "patch"), gf.regrid(source, grid, "linear")

    beside = {"lat": slice(9.8, 10.7), "lon": slice(99.8, 100.6)}
    np.testing.assert_allclose(result.sel(beside), linear.sel(beside), atol=2e-4)
    np.testing.assert_allclose(result[:5], expected[:5], atol=1e-5)

import logging

import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from shapely import box

import geofish as gf
from geofish.spatial.zones.coverage import coverage_of
from tests.helpers import counting, field, months

NAN = np.nan
BOTH_CELLS = box(0, 0, 2, 1)


def pair(values, **leading):
    """Two cells of equal area, side by side, above a row of land."""
    values = np.asarray(values, float)[..., None, :] + np.array([[NAN], [0]])
    return field(values, [-0.5, 0.5], [0.5, 1.5], "sst", **leading)


def test_land_has_no_weight():
    assert gf.zonal_mean(pair([300, NAN]), BOTH_CELLS).item() == 300


@pytest.mark.parametrize("chunks", [None, 1, 2])
def test_weights_are_renewed_at_each_step(chunks):
    sst = pair([[1, 3], [NAN, 3], [NAN, NAN]], time=months("2000", 3))
    sst = sst.chunk(chunks) if chunks else sst

    stats = gf.zonal_stats(sst, box(0, 0, 1.5, 1)).isel(zone=0)

    np.testing.assert_array_equal(gf.zonal_mean(sst, BOTH_CELLS)[:, 0], [2, 3, NAN])
    np.testing.assert_array_equal(
        gf.zonal_mean(sst, BOTH_CELLS, min_valid=0.6)[:, 0], [2, NAN, NAN]
    )
    km2 = np.radians(6371.0088) * 6371.0088 * np.sin(np.radians(1))
    expected = {
        "mean": [2.5 / 1.5, 3, NAN],
        "min": [1, 3, NAN],
        "max": [3, 3, NAN],
        "sum": [2.5, 1.5, NAN],
        "integral": [2.5 * km2, 1.5 * km2, NAN],
        "valid_fraction": [1, 1 / 3, 0],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(stats[name], values, rtol=1e-6)


def test_a_box_in_utm_metres_is_reprojected_and_one_outside_is_named():
    sst = field(np.arange(120.5, 126), np.arange(8.5, 12), np.arange(120.5, 126))
    zones = gpd.GeoSeries(
        {"near": box(4e5, 1e6, 6e5, 11e5), "far": box(4e5, 3e6, 6e5, 31e5)}, crs=32651
    )

    assert gf.zonal_mean(sst, zones[:1]).sel(zone="near") == pytest.approx(123)
    with pytest.raises(gf.InputError, match=r"outside 'value' \(120°E to 126°E.*\): far\."):
        gf.zonal_mean(sst, zones)


def test_a_zone_half_outside_needs_to_be_allowed():
    half = {"half": box(1, 0, 3, 1)}
    with pytest.raises(gf.InputError, match=r"half \(50%\).*`partial`"):
        gf.zonal_mean(pair([1, 3]), half)

    stats = gf.zonal_stats(pair([1, 3]), half, partial=True)

    assert (stats["mean"].item(), stats["valid_fraction"].item()) == (3, 0.5)


@pytest.mark.parametrize("lon", [np.arange(-179.5, 180), np.arange(0.5, 360), np.arange(-180, 180)])
def test_a_zone_across_180_has_no_seam(lon):
    east = field(lon % 360, [1.5, 0.5], lon)

    for values in (east, east.chunk(lon=100)):
        stats = gf.zonal_stats(values, box(170, 0, -170, 2))
        assert stats["mean"].values == pytest.approx(180)
        assert stats["valid_fraction"].values == pytest.approx(1)
    clipped = gf.clip(east, box(170, 0, -170, 2))
    np.testing.assert_array_equal(clipped["lon"], np.sort(lon[abs(lon % 360 - 180) <= 10] % 360))
    np.testing.assert_array_equal(clipped[0], clipped["lon"])


def test_an_islet_between_the_centres_gets_its_cells():
    sst = field([[1, 2], [3, 5]], [-0.5, 0.5], [0.5, 1.5])
    islet = box(0.95, -0.05, 1.05, 0.05)

    assert gf.zonal_mean(sst, islet).item() == pytest.approx(2.75)
    assert gf.clip(sst, islet).count() == 4
    corner = gf.clip(sst, box(1.1, 0.1, 1.2, 0.2))
    assert gf.zonal_mean(corner, box(1.1, 0.1, 1.2, 0.2)).item() == 5
    with pytest.raises(gf.InputError, match="Lower `min_share`"):
        gf.clip(sst, islet, min_share=0.5)


@pytest.mark.parametrize("chunks", [None, 1, 3])
def test_a_zone_on_land_takes_the_nearest_sea_and_says_so(chunks, caplog):
    values = np.array([[NAN, NAN, 4, 9], [NAN, NAN, NAN, 9], [NAN, NAN, 6, 9]])[:, None]
    sst = field(values, [0.5, 1.5], np.arange(0.5, 4), "sst", time=months("2000", 3))
    sst[:, 1] += 100
    sst = sst.chunk(chunks) if chunks else sst
    zones = {"bay": box(1.2, 0.1, 1.5, 0.2), "lake": box(0, 0, 0.1, 1), "cloudy": box(2, 0, 3, 1)}

    with caplog.at_level(logging.WARNING, "geofish"):
        stats = gf.zonal_stats(sst, zones).compute()

    np.testing.assert_array_equal(stats["mean"].T, [[4, NAN, 6], [NAN] * 3, [4, NAN, 6]])
    np.testing.assert_allclose(stats["sea_distance_km"], [55.6, 0, 0], atol=0.1)
    assert (stats["valid_fraction"][0, 0], np.isnan(stats["sum"][0, 0])) == (0, True)
    assert (
        "of bay. It takes the nearest sea cells, up to 56 km away (the limit is 112" in caplog.text
    )
    assert "of lake. It is left missing" in caplog.text
    assert gf.zonal_mean(sst, zones, coast_km=50).sel(zone="bay").isnull().all()


@pytest.mark.parametrize("chunks", [None, 5])
def test_a_zone_with_a_value_at_any_step_never_borrows(chunks):
    catch = pair([[NAN, 1]] * 24, time=months("2000", 24))
    catch[1, 1, 0] = 100

    means = gf.zonal_mean(catch.chunk(time=chunks) if chunks else catch, box(0, 0, 1, 1))

    np.testing.assert_array_equal(means[:, 0], [NAN, 100, *[NAN] * 22])


def test_a_real_model_without_positions_on_land_covers_the_tropics(data):
    (path,) = (data / "formats/models").glob("*CESM2*")

    mean = gf.zonal_mean(gf.open_field(path, "tos")[0], box(-180, -10, 180, 10))

    assert 26 < mean < 29


def test_nothing_is_read_until_asked_and_then_only_near_the_zones():
    reads = []
    whole = field(1, np.arange(0.5, 30), np.arange(0.5, 30), time=months("2000", 40))
    zones = {"a": box(2, 2, 4, 4), "b": box(24, 24, 26, 26)}

    means = gf.zonal_mean(counting(whole, (1, 10, 10), reads), zones)

    assert (means.dims, reads) == (("time", "zone"), [])
    assert (means[1] == 1).all()
    assert {index[1:] for index in reads} == {(0, 0), (2, 2)}
    assert len({index[0] for index in reads}) == 9


def test_coverage_is_kept_for_equal_zones_but_not_for_changed_ones():
    zones = gpd.GeoDataFrame({"name": ["a"]}, geometry=[BOTH_CELLS], crs=4326)
    first = coverage_of(zones, pair([1, 3]))

    assert coverage_of(zones.copy(), pair([5, 6])) is first
    zones.loc[0, "geometry"] = box(1, 0, 2, 1)
    assert gf.zonal_mean(pair([1, 3]), zones).item() == 3


@pytest.mark.parametrize("seed", range(6))
def test_any_layout_gives_what_intersecting_each_cell_gives(seed):
    generator = np.random.default_rng(seed)
    lat = 50 + np.cumsum(generator.uniform(0.8, 1.2, 12) if seed % 2 else np.ones(12))
    lon = np.arange(174.5, 186)
    values = np.where(generator.random((3, 12, 12)) < 0.3, NAN, generator.random((3, 12, 12)))
    shape = shapely.make_valid(shapely.Polygon(generator.uniform([175, 52], [185, 60], (7, 2))))
    shape = shapely.buffer(shape, 0.01)
    edges = np.r_[1.5 * lat[0] - lat[1] / 2, (lat[1:] + lat[:-1]) / 2, 1.5 * lat[-1] - lat[-2] / 2]
    cells = box(lon - 0.5, edges[:-1, None], lon + 0.5, edges[1:, None])
    weights = shapely.area(shapely.intersection(cells, shape)) / shapely.area(cells)
    weights = weights * np.diff(np.sin(np.radians(edges)))[:, None] * np.isfinite(values)
    source = field(values, lat, (lon + 180) % 360 - 180, depth=[0, 5, 9]).sortby("lon")
    source = source.isel(lat=slice(None, None, -1)).transpose("lon", "depth", "lat")

    means = gf.zonal_mean(source.chunk(5) if seed % 3 else source, shape)

    expected = np.nansum(weights * values, axis=(1, 2)) / weights.sum(axis=(1, 2))
    np.testing.assert_allclose(means[:, 0], expected, rtol=1e-5)


def test_a_turned_model_grid_gives_the_mean_of_a_gradient():
    rows, columns = np.mgrid[-30:30, -30:30] / 10
    lon, lat = 180 + 0.8 * columns - 0.6 * rows, 0.6 * columns + 0.8 * rows
    coords = {"lon": (("y", "x"), (lon + 180) % 360 - 180), "lat": (("y", "x"), lat)}
    source = xr.DataArray(lon + 2 * lat, coords, ("y", "x"), "temp")

    stats = gf.zonal_stats(source.chunk(25), box(179, 0, -178.5, 1))

    assert stats["mean"].values == pytest.approx(181.25, abs=0.002)
    assert stats["valid_fraction"].values == pytest.approx(1)
    assert gf.clip(source, box(179, 0, -178.5, 1), min_share=0.5).count() == pytest.approx(
        250, abs=5
    )


def test_a_cube_keeps_its_indices_and_stays_lazy():
    time = months("2000", 2)
    cube = pair([[1, 3], [5, 7]], time=time).chunk().to_dataset().assign(enso=("time", [0.5, 2]))

    means, clipped = gf.zonal_mean(cube, BOTH_CELLS), gf.clip(cube, box(1, 0, 2, 1), crop=False)

    assert means["sst"].chunks
    assert clipped["sst"].chunks
    assert means.to_dataframe()[["sst", "enso"]].values.tolist() == [[2, 0.5], [6, 2]]
    np.testing.assert_array_equal(clipped["sst"][:, 1], [[NAN, 3], [NAN, 7]])
    xr.testing.assert_identical(clipped["enso"], cube["enso"])


def test_real_municipal_waters_agree_with_exactextract(data):
    regions = gf.read_zones(data / "zones/philippine_regions.geojson")
    zones = gf.coastal_zones(regions, exclude=regions["zone"][13])
    ssh = gf.open_field(data / "ocean/ssh_one_day.nc").sel(lon=slice(115, 128), lat=slice(4, 22))
    ssh = ssh.squeeze(drop=True)

    means = gf.zonal_mean(ssh, zones, coast_km=0)

    areas = np.cos(np.radians(ssh["lat"])).broadcast_like(ssh).transpose(*ssh.dims)
    values, weights = (
        NumPyRasterSource(m.values[::-1].copy(), 115, 4, 128, 22) for m in (ssh, areas)
    )
    expected = exact_extract(values, zones, "weighted_mean", weights=weights, output="pandas")
    np.testing.assert_allclose(means, expected["weighted_mean"], rtol=1e-5)
    assert means.count() >= 15

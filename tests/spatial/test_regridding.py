import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from geofish.spatial import reduction
from tests.helpers import counting, field, months

METHODS = ["conservative", "bilinear", "nearest"]


def cell_by_cell(source, size, grid):
    """Conservative means and valid fractions, from the area of each overlap on the sphere."""
    means, fractions = np.full(grid.shape, np.nan), np.zeros(grid.shape)
    lat, lon = np.meshgrid(source["lat"], source["lon"], indexing="ij")
    valid = np.isfinite(source.values)
    for row, column in np.ndindex(grid.shape):
        south, west = grid.south + row * grid.resolution, grid.west + column * grid.resolution
        north, east = south + grid.resolution, west + grid.resolution
        top, bottom = (
            np.radians(np.clip(lat + half, south, north)) for half in (size / 2, -size / 2)
        )
        width = sum(
            np.clip(lon + turn + size / 2, west, east) - np.clip(lon + turn - size / 2, west, east)
            for turn in (-720, -360, 0, 360, 720)
        )
        area = ((np.sin(top) - np.sin(bottom)) * width)[valid]
        whole = (np.sin(np.radians(north)) - np.sin(np.radians(south))) * grid.resolution
        fractions[row, column] = area.sum() / whole
        if area.sum() > 1e-9:
            means[row, column] = np.average(source.values[valid], weights=area)
    return means, fractions


@given(
    seed=st.integers(0, 2**16),
    size=st.sampled_from([0.75, 2, 2.5, 7]),
    resolution=st.sampled_from([1, 3, 5]),
    west=st.sampled_from([-20, -181, 165, 172.5, 350]),
    south=st.sampled_from([-75, -6, 40]),
    convention=st.sampled_from([None, 0, -180]),
    chunks=st.sampled_from([None, (2, 3), (5, 40)]),
    flip=st.booleans(),
)
def test_conservative_equals_exact_areas(
    seed, size, resolution, west, south, convention, chunks, flip
):
    generator = np.random.default_rng(seed)
    lat, lon = (start + size * np.arange(int(24 / size)) for start in (south - 3, west - 3))
    values = generator.uniform(5, 30, (len(lat), len(lon)))
    values[generator.random(values.shape) < 0.3] = np.nan
    source = field(values, lat, lon)
    grid = gf.Grid(west, west + 30, south, south + 15, resolution)
    means, fractions = cell_by_cell(source, size, grid)

    if convention is not None:
        source = source.assign_coords(lon=(lon - convention) % 360 + convention).sortby("lon")
    source = source.isel(lat=slice(None, None, -1 if flip else 1))
    source = source.chunk(dict(zip(source.dims, chunks, strict=True))) if chunks else source

    np.testing.assert_allclose(gf.regrid(source, grid, min_valid=0), means, rtol=2e-6)
    np.testing.assert_allclose(gf.valid_fraction(source, grid), fractions, atol=2e-6)
    clear = np.abs(fractions - 0.4) > 1e-5
    kept = gf.regrid(source, grid, min_valid=0.4).notnull().values
    np.testing.assert_array_equal(kept[clear], (fractions >= 0.4)[clear])


def test_rows_are_weighted_by_their_area_on_the_sphere():
    result = gf.regrid(field([[0], [1]], [15, 45], [15, 45]), gf.Grid(0, 60, 0, 60, 60))

    assert result.item() == pytest.approx(1 - 0.5 / np.sqrt(0.75))


def test_the_global_mean_is_conserved():
    lat, lon = np.arange(-89, 90, 2.0), np.arange(0, 360, 2.0)
    source = field(np.random.default_rng(0).random((90, 180)), lat, lon)

    result = gf.regrid(source, gf.Grid(-180, 180, -90, 90, 7.5))

    means = [
        f.astype(float).weighted(np.cos(np.radians(f["lat"]))).mean() for f in (source, result)
    ]
    assert means[1] == pytest.approx(means[0].item(), rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_outside_the_source_is_missing_and_never_zero(method):
    result = gf.regrid(field(20, [0.5, 1.5], [0.5, 1.5]), gf.Grid(0, 5, 0, 5, 1), method)

    assert (result[:2, :2] == 20).all()
    assert result.count() == 4


def test_land_neither_spreads_nor_counts_as_zero():
    source, grid = field([[20, 20], [20, np.nan]], [-0.5, 0.5], [0.5, 1.5]), gf.Grid(0, 2, -1, 1, 2)

    assert gf.regrid(source, grid).item() == 20
    assert gf.valid_fraction(source, grid).item() == pytest.approx(0.75)
    assert gf.regrid(source, grid, min_valid=0.75).item() == 20
    assert np.isnan(gf.regrid(source, grid, min_valid=0.76).item())


def test_a_sliver_of_data_does_not_stand_for_its_cell():
    values = np.full((10, 10), np.nan)
    values[0, :5] = 20

    assert gf.regrid(
        field(values, np.arange(10) + 0.5, np.arange(10) + 0.5), gf.Grid(0, 10, 0, 10, 10)
    ).isnull()


def test_bilinear_keeps_the_sea_beside_land():
    source = field([20, np.nan], [0, 1], [0, 1])

    result = gf.regrid(source, gf.Grid(0, 1, 0, 0.2, 0.2), "bilinear")

    np.testing.assert_array_equal(result[0], [20, 20, 20, 20, np.nan])


def test_gaps_that_move_are_left_out_step_by_step():
    values = np.array([[1, 3], [np.nan, 3], [np.nan, np.nan]])[:, None, :]
    source = field(values, [-0.5, 0.5], [0.5, 1.5], time=months("2000", 3))

    np.testing.assert_array_equal(
        gf.regrid(source, gf.Grid(0, 2, -1, 1, 2)).squeeze(), [2, 3, np.nan]
    )


@pytest.mark.parametrize(
    ("method", "expected"), [("conservative", 175), ("bilinear", 175), ("nearest", 0)]
)
def test_a_global_source_wraps_at_its_seam(method, expected):
    lon = np.arange(0, 360, 10)

    result = gf.regrid(field(lon, [-5, 5], lon), gf.Grid(354, 356, -1, 1, 2), method)

    assert result.item() == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_regional_source_does_not_wrap(method):
    lon = np.arange(0, 340, 10)

    result = gf.regrid(field(1, [-5, 5], lon), gf.Grid(320, 360, -2, 2, 4), method)

    assert result.sel(lon=slice(-23, -7)).isnull().all()
    assert result.sel(lon=-38) == 1


def test_a_box_across_zero_takes_both_ends_of_the_source():
    lon = np.arange(360)

    result = gf.regrid(field(lon, [0, 1], lon), gf.Grid(-2.5, 1.5, -0.5, 0.5, 1))

    np.testing.assert_array_equal(result[0], [358, 359, 0, 1])


def test_a_hole_in_the_coordinates_is_not_a_wide_cell():
    source = field(1, [0.5, 1.5, 2.5, 10.5, 11.5], [0.5, 1.5])

    for method in METHODS:
        assert gf.regrid(source, gf.Grid(0, 1, 0, 12, 1), method)[3:10].isnull().all()


@pytest.mark.parametrize("method", METHODS)
def test_descending_latitudes_do_not_flip_the_map(method):
    lat = np.array([10, 5, 0])

    result = gf.regrid(field(lat[:, None], lat, [0, 5]), gf.Grid(-2.5, 7.5, -2.5, 12.5, 5), method)

    np.testing.assert_allclose(result[:, 0], [0, 5, 10])


def test_centres_on_the_edges_are_shared_equally():
    lon = (np.arange(121) / 12 + 175).astype(np.float32)
    values = np.where(np.arange(121) == 60, 120.0, 0)

    source, grid = field(values, np.arange(-1, 7), lon), gf.Grid(175, -175, 0, 5, 5)

    np.testing.assert_allclose(gf.regrid(source, grid)[0], [1, 1], rtol=1e-7)
    np.testing.assert_allclose(gf.valid_fraction(source, grid), 1, rtol=1e-7)


def test_a_target_centre_on_a_source_edge_belongs_to_the_cell_above():
    result = gf.regrid(
        field([1, 2], [0.5, 1.5], [179.5, -179.5]), gf.Grid(179, 181, 0, 2, 2), "nearest"
    )

    assert result.item() == 2


def test_bilinear_reproduces_a_plane():
    lat, lon = np.array([0, 1, 2.5, 4, 6]), np.arange(176, 186, 2.0)
    grid = gf.Grid(177, 183, 1, 5, 0.5)

    result = gf.regrid(field(2 * lat[:, None] - lon, lat, lon), grid, "bilinear")

    np.testing.assert_allclose(result, 2 * grid.lat[:, None] - grid.lon, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_single_point_fills_the_cell_that_holds_it(method):
    source, grid = field(7, [5], [-180]), gf.Grid(175, 185, 0, 10, 5)

    for point in (source, source.squeeze()):
        np.testing.assert_array_equal(
            gf.regrid(point, grid, method), [[np.nan, np.nan], [np.nan, 7]]
        )


def test_a_single_cell_remembers_its_size():
    one = gf.regrid(field(3, [0.5, 1.5], [0.5, 1.5]), gf.Grid(0, 2, 0, 2, 2))

    assert gf.regrid(one, gf.Grid(0, 3, 0, 3, 1)).count() == 4


@pytest.mark.parametrize("method", METHODS)
def test_regridding_is_lazy_and_reads_only_the_chunks_under_the_grid(method):
    reads = []
    source = field(1, np.arange(20) + 0.5, np.arange(20) + 0.5, time=months("2000", 4))

    result = gf.regrid(counting(source, (2, 10, 10), reads), gf.Grid(12, 18, 2, 8, 2), method)

    assert reads == []
    assert result.chunksizes["time"] == (2, 2)
    assert (result == 1).all()
    assert sorted(reads) == [(0, 0, 1), (1, 0, 1)]


def test_blocks_stay_small_when_the_target_is_finer(monkeypatch):
    monkeypatch.setattr(reduction, "MOST_CELLS_IN_A_BLOCK", 1000)
    source = field(np.arange(6)[:, None, None], [0.5, 1.5], [0.5, 1.5], time=months("2000", 6))

    result = gf.regrid(source.chunk(), gf.Grid(0, 2, 0, 2, 0.05))

    assert np.prod(result.data.chunksize) <= 1000
    np.testing.assert_array_equal(result.min(["lat", "lon"]), np.arange(6))


def test_a_dataset_with_other_names_and_order_is_regridded():
    sst = field([[1, 2], [3, 4]], [0.5, 1.5], [0.5, 1.5]).T.rename(lat="latitude", lon="longitude")
    dataset = xr.Dataset(
        {"sst": sst, "index": ("time", [0.3]), "bounds": (("latitude", "end"), np.ones((2, 2)))}
    )

    result = gf.regrid(dataset, gf.Grid(0, 2, 0, 2, 1))

    assert set(result) == {"sst", "index"}
    np.testing.assert_array_equal(result["sst"], [[1, 2], [3, 4]])


def test_real_temperatures_agree_with_xarray_regrid(data):
    import xarray_regrid  # noqa: F401

    grid = gf.Grid(130, -130, -50, 0, 5)
    source = xr.open_dataset(data / "ocean/sst_1990-2009.nc")["sst"][:3].load()
    target = xr.Dataset(coords={"lat": grid.lat, "lon": grid.lon})
    with dask.config.set(scheduler="synchronous"):
        expected = source.regrid.conservative(target, latitude_coord="lat").values

    result = gf.regrid(gf.open_field(data / "ocean/sst_1990-2009.nc")[:3], grid, min_valid=0)

    np.testing.assert_allclose(result, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: gf.regrid(f, gf.Grid(50, 60, 0, 2, 2)), "lies outside the data .0° to 2°E"),
        (lambda f: gf.regrid(f, gf.Grid(0, 2, 0, 2, 2), "linaer"), "Did you mean 'linear'"),
        (lambda f: gf.regrid(f, gf.Grid(0, 2, 0, 2, 2), min_valid=50), "share from 0 to 1"),
        (
            lambda f: gf.regrid(f[::-1].sel(lat=slice(0, 2)), gf.Grid(0, 2, 0, 2, 2)),
            "selection is empty",
        ),
        (lambda f: gf.regrid(f.rename(lat="y", lon="x"), gf.Grid(0, 2, 0, 2, 2)), "no latitude"),
    ],
)
def test_bad_arguments_fail(call, message):
    with pytest.raises(gf.InputError, match=message):
        call(field(1, [0.5, 1.5], [0.5, 1.5]))

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform as project

import geofish as gf

DEGREES = rasterio.Affine(1, 0, 179, 0, -1, 2)


def write(path, bands, crs="EPSG:4326", transform=DEGREES, nodata=None, **properties):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, nodata
    ) as raster:
        raster.write(bands)
        for name, value in properties.items():
            setattr(raster, name, value)
    return path


def test_a_packed_band_is_placed_at_its_cell_centres(tmp_path):
    band = np.array([[[2000, 2100], [-1, 2300]]], np.int16)
    path = write(tmp_path / "a.tif", band, nodata=-1, scales=[0.01], offsets=[273.15], units=["K"])

    result = gf.open_field(path, "sst")

    assert (list(result["lat"]), list(result["lon"])) == ([0.5, 1.5], [179.5, 180.5])
    np.testing.assert_allclose(result, [[np.nan, 23], [20, 21]], atol=1e-4)
    assert result.attrs["units"] == "degC"


@pytest.mark.parametrize(
    ("labels", "dimension"),
    [(["2009-01", "2009-02"], "time"), (["Jan", "February"], "month"), (["Q1", "Q2"], "quarter")],
)
def test_labelled_bands_become_an_axis(tmp_path, labels, dimension):
    bands = np.arange(8, dtype=np.float32).reshape(2, 2, 2)

    result = gf.open_field(write(tmp_path / "a.tif", bands, descriptions=labels))

    assert result.dims == (dimension, "lat", "lon")
    np.testing.assert_array_equal(result, bands[:, ::-1])


def test_unlabelled_bands_must_be_named(tmp_path):
    path = write(tmp_path / "a.tif", np.arange(8, dtype=np.uint8).reshape(2, 2, 2))

    with pytest.raises(gf.InputError, match="band_1, band_2"):
        gf.open_field(path)
    assert gf.open_field(path, "band_2").min() == 4


def test_fishing_seasons_are_not_months_and_bands_share_one_scale(tmp_path):
    bands = np.ones((2, 2, 2), np.uint8)

    with pytest.raises(gf.InputError, match=r"2010-11, 2011-12. Name one"):
        gf.open_field(write(tmp_path / "a.tif", bands, descriptions=["2010-11", "2011-12"]))
    with pytest.raises(gf.InputError, match="different scales"):
        gf.open_field(write(tmp_path / "b.tif", bands, descriptions=["Q1", "Q2"], scales=[1, 2]))


def test_dated_files_become_a_series(tmp_path):
    for day in (1, 2):
        write(
            tmp_path / f"sst_200901{day:02}.tif",
            np.full((1, 2, 2), 20 + day, np.float32),
            descriptions=[f"sst_{day}"],
        )

    result = gf.open_field(tmp_path / "sst_*.tif", "sst")

    assert result["time"].attrs["step"] == "day"
    assert list(result[:, 0, 0].values) == [21, 22]


@pytest.mark.parametrize(("crs", "lon"), [("EPSG:32751", 123), ("EPSG:3460", 180)])
def test_a_projected_raster_lands_where_it_belongs(tmp_path, crs, lon):
    (x,), (y,) = project("EPSG:4326", crs, [lon], [-17])
    eastings = x + 1000 * (np.arange(200) - 99.5)
    longitudes = np.array(project(crs, "EPSG:4326", eastings, [y] * 200)[0]) % 360
    band = np.tile(longitudes, (1, 100, 1)).astype(np.float32)
    path = write(
        tmp_path / "a.tif", band, crs, rasterio.Affine(1000, 0, x - 100_000, 0, -1000, y + 50_000)
    )

    result = gf.open_field(path).load()

    assert result.notnull().mean() > 0.9
    assert np.abs(result - result["lon"] % 360).max() < 0.02
    assert result["lat"].mean() == pytest.approx(-17, abs=0.02)


def test_a_raster_without_a_coordinate_system_fails(tmp_path):
    with pytest.raises(gf.InputError, match="no coordinate system"):
        gf.open_field(write(tmp_path / "a.tif", np.ones((1, 2, 2), np.uint8), crs=None))

import numpy as np
import pytest
import rasterio
import xarray as xr
from rasterio.warp import transform
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app

KELVIN = 273.15


@pytest.mark.parametrize(
    ("path", "variable", "offset", "first_step"),
    [
        ("ocean/sst_1990-2009.nc", "sst", 0, ("1990-01-01", "month")),
        ("ocean/sst_tropics_1991-2021.nc", "sst", 0, ("1991-01-01", "month")),
        ("ocean/temperature_monthly.nc", "temperature", 0, None),
        ("ocean/oxygen_annual.nc", "oxygen", 0, None),
        ("ocean/elevation_east_pacific.nc", "elevation", 0, None),
        ("formats/cmems/ostia_daily_2003_subset.nc", "analysed_sst", KELVIN, ("2003-01-01", "day")),
        ("formats/cmems/cmems_oc_l4_chl_monthly_motu.nc", "CHL", 0, ("2010-01-01", "month")),
        ("formats/cmems/glorys12_mlotst_peru_201811.nc", "mlotst", 0, ("2018-11-01", "day")),
        ("formats/cmems/ctd_bgc_o2.nc", "o2", 0, ("2023-12-31", "day")),
        ("formats/era5/data_stream-moda_stepType-avgua.nc", "t2m", KELVIN, ("2005-01-01", "month")),
        ("formats/era5/era5_newcds_expver0005.nc", "t2m", KELVIN, ("2025-11-01", "month")),
        ("formats/cmems/GLORYS_NA_2012.nc", "thetao", 0, ("2012-01-01", "day")),
        (
            "formats/cmems/dt_blacksea_allsat_phy_l4_20160707_20200801.nc",
            "sla",
            0,
            ("2016-07-07", "day"),
        ),
        ("formats/other/ersst.v5.202001.nc", "sst", 0, ("2020-01-01", "month")),
        (
            "formats/other/S20080012008031.L3m_MO_CHL_chlor_a_9km.nc",
            "chlor_a",
            0,
            ("2008-01-01", "day"),
        ),
        ("formats/era5/era5_oldcds_sst_tp_hourly.nc", "sst", KELVIN, ("2020-02-01", "hour")),
        ("formats/other/cmap_precip.mon.ltm.nc", "precip", 0, None),
        ("formats/other/cobe2_sst_1998.nc", "sst", 0, ("1998-01-01", "month")),
        ("formats/other/mur_sst_california.nc", "analysed_sst", KELVIN, ("2022-04-10", "day")),
    ],
)
def test_values_equal_xarrays_at_the_same_places(data, path, variable, offset, first_step):
    stored = xr.open_dataset(data / path, decode_times=False)[variable]
    lat, lon = stored.dims[-2:]
    stored = stored.assign_coords({lon: stored[lon] % 360}).sortby([lat, lon])

    result = gf.open_field(data / path, variable)

    expected = stored.sel(
        {lat: result["lat"].values, lon: result["lon"].values % 360},
        method="nearest",
        tolerance=1e-3,
    )
    np.testing.assert_allclose(result.squeeze(), expected.squeeze() - offset, atol=1e-4, rtol=1e-6)
    if first_step:
        assert (str(result["time"].values[0])[:10], result["time"].attrs["step"]) == first_step


def test_a_repeated_column_is_dropped(data):
    result = gf.open_field(data / "formats/other/etopo20.cdf")

    np.testing.assert_allclose(result["lon"], (np.arange(1080) + 0.5) / 3 - 180, atol=1e-9)
    assert result.sel(lat=32, lon=88, method="nearest") > 4000


def test_depth_labelled_as_pressure_names_its_option(data):
    path = data / "formats/other/godas_erddap_apdrc.nc"

    with pytest.raises(gf.InputError, match=r"millibar.*`depth_units`"):
        gf.open_field(path)
    result = gf.open_field(path, depth_units="m")
    assert result.attrs["depth"] == 105
    stored = xr.open_dataset(path)["potdsl"].squeeze()
    np.testing.assert_allclose(result, stored.where(stored > -1e30) - KELVIN, atol=1e-4)


def test_a_projected_raster_keeps_its_values_at_their_places(data):
    path = data / "formats/other/sstlaea.tif"
    result = gf.open_field(path).compute()

    sea = result.stack(cell=("lat", "lon")).dropna("cell")
    with rasterio.open(path) as raster:
        x, y = transform("EPSG:4326", raster.crs, sea["lon"].values, sea["lat"].values)
        expected = np.ravel(list(raster.sample(zip(x, y, strict=True))))
    # GDAL places cells to within an eighth of a pixel, so a few take their neighbour's value.
    assert np.mean(np.isclose(sea, expected)) > 0.9


def test_inspect_shows_every_file_or_names_the_option_that_it_needs(data):
    needs = {"croco_his.nc": "time_origin=2005-01-01", "godas_erddap_apdrc.nc": "depth_units=m"}
    shown = {}
    for path in sorted((data / "formats").glob("*/*")):
        result = CliRunner().invoke(app, ["inspect", str(path)], catch_exceptions=False)
        if path.name in needs:
            assert f"`{needs[path.name].partition('=')[0]}`" in result.output
            result = CliRunner().invoke(app, ["inspect", str(path), "--option", needs[path.name]])
        assert (result.exit_code, "cannot be read" in result.output) == (0, False), result.output
        shown[path.name] = result.output

    assert "mm day-1, from m in a day" in shown["data_stream-moda_stepType-avgad.nc"]
    assert "curvilinear, 21 × 31 cells" in shown["roms_nordic4km_avg_day1.nc"]
    assert "35 levels that follow the sea floor" in shown["roms_nordic4km_avg_day1.nc"]
    assert "left out: 5 secondary profiles" in shown["R6903247_001.nc"]
    assert "from K (inferred from the values)" in shown["godas_erddap_apdrc.nc"]

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from geofish.sources import archives
from tests.helpers import field, months
from tests.sources.producers import boa_file, osu_file, roemmich_gilson_file


def test_real_monthly_rain_is_a_rate_that_agrees_with_another_product(data):
    path = data / "formats/era5/data_stream-moda_stepType-avgad.nc"
    rain, grid = gf.open_field(path, "precipitation"), gf.Grid(102.5, 110, 10, 22.5, 2.5)

    np.testing.assert_allclose(rain, 1000 * xr.open_dataset(path)["tp"][:, ::-1], rtol=1e-6)
    cmap = gf.regrid(gf.open_field(data / "formats/other/cmap_precip.mon.ltm.nc", "precip"), grid)
    assert float(gf.regrid(rain, grid).mean() / cmap.mean()) == pytest.approx(1, abs=0.2)
    assert rain.attrs["source_units"] == "m in a day"


def test_real_hourly_totals_belong_to_the_hour_before_their_stamp(data):
    path = data / "formats/era5/era5_oldcds_sst_tp_hourly.nc"
    stored = xr.open_dataset(path).sortby("latitude")

    rain, heat = gf.open_field(path, "tp"), gf.open_field(path, "strd")

    np.testing.assert_array_equal(rain["time"], stored["time"] - np.timedelta64(1, "h"))
    np.testing.assert_allclose(rain, stored["tp"] * 24_000, atol=1e-4)
    np.testing.assert_allclose(heat, stored["strd"] / 3600, rtol=1e-6)
    assert heat.attrs["units"] == "W m-2"


def test_a_real_zipped_reply_gives_members_stamped_at_other_hours_the_same_months(data, tmp_path):
    with zipfile.ZipFile(tmp_path / "download.nc", "w") as archive:
        for file in (data / "formats/era5").glob("data_stream*"):
            archive.write(file, f"../{file.name}")

    cube = gf.open_cube(tmp_path / "download.nc")

    assert (set(cube), cube.sizes["time"]) == ({"tp", "t2m"}, 240)
    assert [entry.name for entry in tmp_path.iterdir()] == ["download.nc"]


@pytest.mark.parametrize(
    ("time", "spacing"),
    [
        (pd.date_range("2020", periods=3), 0.25),
        (months("2020", 3), 0.25),
        (pd.date_range("2020", periods=3, freq="h"), 0.1),
    ],
    ids=["daily statistics", "resampled by the user", "ERA5-Land"],
)
def test_totals_over_an_unknown_time_need_their_unit(tmp_path, time, spacing):
    totals = field(
        0.002, [0, spacing], [0, spacing], "tp", {"units": "m", "GRIB_stepType": "accum"}, time=time
    )
    totals.to_netcdf(tmp_path / "tp.nc")

    with pytest.raises(gf.InputError, match="`units`, such as 'm day-1'"):
        gf.open_field(tmp_path / "tp.nc")
    np.testing.assert_allclose(gf.open_field(tmp_path / "tp.nc", units="m day-1"), 2)


def test_sums_and_running_totals_are_not_taken_for_hours(tmp_path):
    hours = pd.date_range("2020-01-01 01:00", periods=48, freq="h")
    running = (np.arange(48) % 24 + 1)[:, None, None] * 1e-4
    field(running, [0], [0], "tp", {"units": "m"}, time=hours).to_netcdf(tmp_path / "running.nc")
    field(
        24e-4, [0], [0], "tp", {"units": "m"}, time=pd.to_datetime(["2020-01-01 11:30"])
    ).to_netcdf(tmp_path / "sum.nc")

    for name in ("running.nc", "sum.nc"):
        with pytest.raises(gf.InputError, match="does not show over how long"):
            gf.open_field(tmp_path / name)


def test_final_and_preliminary_data_become_one_series(tmp_path):
    values = np.array([[1, np.nan], [2, 9], [np.nan, 3]])[:, :, None, None] / 1000
    totals = field(
        values, [0, 1], [0, 1], "tp", {"units": "m"}, time=months("2023", 3), expver=[1, 5]
    )
    packing = {"dtype": "int16", "scale_factor": 1e-6, "_FillValue": -32767}
    totals.to_dataset().assign_attrs(history="by grib_to_netcdf-2.25").to_netcdf(
        tmp_path / "tp.nc", encoding={"tp": packing}
    )

    np.testing.assert_allclose(gf.open_field(tmp_path / "tp.nc")[:, 0, 0], [1, 2, 3], rtol=1e-6)


def write_grib(path):
    """Two months of 2 m temperature and of rain, as ERA5's monthly stream has them."""
    import eccodes

    with path.open("wb") as file:
        for month, parameter, value in [
            (1, 167, 290),
            (2, 167, 291),
            (1, 228, 0.002),
            (2, 228, 0.003),
        ]:
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
            keys = {
                "marsClass": "ea",
                "marsStream": "moda",
                "paramId": parameter,
                "dataDate": 20200001 + 100 * month,
                "dataTime": 600 * (parameter == 228),
            }
            keys |= {
                "Ni": 3,
                "Nj": 2,
                "latitudeOfFirstGridPointInDegrees": 1,
                "latitudeOfLastGridPointInDegrees": 0,
            }
            keys |= {
                "longitudeOfFirstGridPointInDegrees": 179,
                "longitudeOfLastGridPointInDegrees": 181,
            }
            keys |= {"iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
            for key, setting in keys.items():
                eccodes.codes_set(message, key, setting)
            eccodes.codes_set_values(message, value * np.repeat([1.01, 1], 3))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    return path


def test_grib_is_read_without_leaving_a_file_beside_it(tmp_path):
    path = write_grib(tmp_path / "era5.grib")

    cube = gf.open_cube(path)

    np.testing.assert_allclose(cube["t2m"].sel(lat=0, lon=181), [16.85, 17.85], atol=1e-3)
    np.testing.assert_allclose(cube["tp"].sel(lat=1, lon=179), [2.02, 3.03], atol=1e-3)
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(gf.InputError, match="cut short"):
        gf.open_field(path, "tp")


def test_a_missing_extra_gives_its_command(tmp_path, monkeypatch):
    path = write_grib(tmp_path / "era5.grib")
    monkeypatch.setattr("geofish.core.errors.find_spec", lambda name: None)

    with pytest.raises(gf.MissingExtraError, match=r'pip install "\.\[grib\]"'):
        gf.open_field(path, "tp")


def test_an_archive_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    (tmp_path / "sst.nc.gz").write_bytes(gzip.compress(bytes(2000)))
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)

    with pytest.raises(gf.InputError, match="more than 1,000 bytes"):
        gf.open_field(tmp_path / "sst.nc.gz")


def test_boa_is_dated_by_its_name_and_its_pressures_are_depths(tmp_path):
    result = gf.open_field(boa_file(tmp_path / "BOA_Argo_2012_03.nc", 20), "temperature")

    assert (str(result["time"].values[0])[:7], result["time"].attrs["step"]) == ("2012-03", "month")
    np.testing.assert_allclose(result["depth"], [0, 99.2, 989.5], atol=0.1)
    np.testing.assert_array_equal(result[0, 0, 0].sel(lon=[10.5, -10.5]), [np.nan, 20])


def test_an_anomaly_is_never_passed_off_as_a_temperature(tmp_path):
    roemmich_gilson_file([180.5], [3]).to_netcdf(tmp_path / "RG_201901.nc")

    with pytest.raises(gf.InputError, match="holds only anomalies"):
        gf.open_field(tmp_path / "RG_201901.nc", "temperature")


def test_an_osu_map_starts_in_the_north_west(tmp_path):
    result = gf.open_field(osu_file(tmp_path / "vgpm.2012061.hdf", 400), step="month")

    assert str(result["time"].values[0])[:10] == "2012-03-01"
    np.testing.assert_array_equal(
        result[0].sel(lat=[1, -1], lon=[-1, 1]), [[np.nan, 400], [400, 400]]
    )

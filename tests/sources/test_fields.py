import pickle

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import geofish as gf
from geofish.sources import hdf5, reading
from tests.helpers import field, months, series

CELSIUS = {"units": "degC"}


@pytest.fixture
def saved(tmp_path):
    def save(array, name="field.nc", **encoding):
        array.to_netcdf(tmp_path / name, encoding={array.name: encoding})
        return tmp_path / name

    return save


@given(
    order=st.permutations(["time", "depth", "lat", "lon"]),
    flips=st.sets(st.sampled_from(["time", "depth", "lat", "lon"])),
    seam=st.sampled_from([0, -180, 20]),
    kind=st.sampled_from(["nc", "zarr"]),
    cells=st.sampled_from([7, 50, 10**6]),
)
def test_any_layout_gives_the_same_tidy_field(tmp_path_factory, order, flips, seam, kind, cells):
    values = np.random.default_rng(0).uniform(5, 25, (3, 2, 3, 6))
    tidy = field(
        values,
        [-10, 0, 10],
        np.arange(-150, 180, 60),
        "thetao",
        CELSIUS,
        time=months("2000", 3),
        depth=[0.0, 50.0],
    )
    stored = tidy.assign_coords(lon=(tidy["lon"] - seam) % 360 + seam).sortby("lon")
    stored = stored.isel({dim: slice(None, None, -1) for dim in flips}).transpose(*order)
    stored = stored.rename(lat="Latitude", lon="LONGITUDE")
    path = tmp_path_factory.mktemp("layout") / f"field.{kind}"
    stored.to_netcdf(path) if kind == "nc" else stored.to_zarr(path, consolidated=False)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "CELLS_IN_A_CHUNK", cells)
        result = gf.open_field(path, "temperature")

    assert result.chunks is not None
    assert result.dtype == np.float32
    xr.testing.assert_equal(result, tidy)
    xr.testing.assert_equal(result[1, :, ::-2, 1:5], tidy[1, :, ::-2, 1:5])


@pytest.mark.parametrize(
    ("stored", "tidy"),
    [
        ([-170, -160, 160, 170, -180], [160, 170, 180, 190, 200]),
        ([0, 10, 340, 350], [-20, -10, 0, 10]),
        ([200, 210], [-160, -150]),
        ([-180, -60, 60, 180], [-180, -60, 60]),
    ],
)
def test_longitudes_rise_without_a_break(saved, stored, tidy):
    result = gf.open_field(saved(field(np.mod(stored, 360), [0, 1], stored)))

    assert list(result["lon"]) == tidy
    assert list(result[0].values) == list(np.mod(tidy, 360))


def test_packed_kelvin_becomes_celsius_once(saved):
    kelvin = field([293.15, np.nan], [0, 1], [0, 1], "analysed_sst", {"units": "kelvin"})
    path = saved(kelvin, dtype="int16", scale_factor=0.01, add_offset=273.15, _FillValue=-32768)

    result = gf.open_field(path, "sst")
    again = gf.open_field(saved(result.load(), "again.nc"))

    for tidy in (result, again):
        np.testing.assert_allclose(tidy[0], [20, np.nan], atol=1e-4)
        assert tidy.attrs["units"] == "degC"
    assert result.attrs["source_units"] == "kelvin"


def test_each_file_of_a_glob_keeps_its_own_packing_and_unit(saved, tmp_path):
    packing = {"dtype": "int16", "_FillValue": -32767}
    saved(series([40], months("2000-03", 1), "sst", CELSIUS), "a.nc", scale_factor=0.01, **packing)
    saved(
        series([1, 2], months("2000-01", 2), "sst", CELSIUS), "b.nc", scale_factor=0.001, **packing
    )
    saved(series([278.15], months("2000-04", 1), "sst", {"units": "K"}), "c.nc")
    saved(series([9], months("2000-01", 1), "wind"), "other.nc")

    stored = gf.write_cube(
        gf.open_field(tmp_path / "*.nc", "sst").to_dataset(), tmp_path / "cube.zarr"
    )

    np.testing.assert_allclose(stored["sst"][:, 0, 0], [1, 2, 40, 5], atol=1e-4)


@pytest.mark.parametrize(
    ("values", "unit", "message"),
    [
        (20, "K", "from 20 to 20, said to be in 'K'"),
        (293, "degC", "said to be in 'degC'"),
        ([20, -999], "degC", "missing_value"),
        (20, "m", "cannot be converted to degC"),
    ],
)
def test_a_wrong_unit_or_fill_fails_on_opening(saved, values, unit, message):
    with pytest.raises(gf.UnitsError, match=message):
        gf.open_field(saved(field(values, [0, 1], [0, 1], "sst", {"units": unit})))


def test_the_options_that_errors_name_settle_them(saved):
    path = saved(field([20, -999], [0, 1], [0, 1], "sst", {"units": "K"}))

    np.testing.assert_array_equal(
        gf.open_field(path, units="degC", missing_value=-999)[0], [20, np.nan]
    )
    np.testing.assert_array_equal(gf.open_field(path, quantity="other")[0], [20, -999])


def test_a_fill_value_late_in_a_series_is_still_caught(saved):
    result = gf.open_field(saved(series([20, 21, -99.9], months("2000", 3), "sst", CELSIUS)))

    with pytest.raises(gf.UnitsError, match=r"-99\.9"):
        result.load()


def test_a_missing_unit_is_inferred_only_when_the_values_leave_one(saved):
    assert gf.open_field(
        saved(field(293.15, [0], [0], "sst"), "a.nc")
    ).compute().item() == pytest.approx(20, abs=1e-4)
    with pytest.raises(gf.UnitsError, match=r"states no unit.*`units`"):
        gf.open_field(saved(field(5, [0], [0], "o2"), "b.nc"))


def test_an_unknown_variable_keeps_its_own_unit(saved):
    result = gf.open_field(saved(field(293, [0], [0], "d2m", {"units": "K"})))

    assert (result.compute().item(), result.attrs["units"]) == (293, "K")


@pytest.mark.parametrize(
    ("dtype", "attrs", "stored", "expected"),
    [
        ("f4", {}, [1, 9.96921e36, -1.5e34], [1, np.nan, np.nan]),
        ("f4", {"missing_value": -9.9}, [1, -9.9, 3], [1, np.nan, 3]),
        ("i2", {"missing_value": np.int16([7, 8, 9])}, [1, 8, 9], [1, np.nan, np.nan]),
        (
            "i2",
            {"valid_range": np.int16([0, 100]), "scale_factor": 0.5},
            [-1, 100, 101],
            [np.nan, 50, np.nan],
        ),
        ("f4", {"valid_max": np.int16(2)}, [1, 2, 3], [1, 2, 3]),
        ("i1", {"_Unsigned": "true", "missing_value": np.int8(-1)}, [1, -56, -1], [1, 200, np.nan]),
    ],
)
def test_missing_values_follow_the_cf_conventions(tmp_path, dtype, attrs, stored, expected):
    with netCDF4.Dataset(tmp_path / "raw.nc", "w") as file:
        for name, size in (("lat", 1), ("lon", 3)):
            file.createDimension(name, size)
            file.createVariable(name, "f8", name)[:] = np.arange(size)
        variable = file.createVariable("v", dtype, ("lat", "lon"))
        variable.set_auto_maskandscale(False)
        variable[:] = [stored]
        variable.setncatts(attrs)

    options = {"valid_range": "use"} if "valid_range" in attrs else {}
    np.testing.assert_array_equal(gf.open_field(tmp_path / "raw.nc", **options)[0], expected)


@pytest.mark.parametrize(
    ("levels", "attrs"),
    [
        ([-100, -10], {"units": "m", "positive": "up"}),
        ([10000, 1000], {"units": "centimeters"}),
        ([100, 10], {}),
    ],
)
def test_depth_is_metres_down(saved, levels, attrs):
    stored = field(np.array([2, 1])[:, None, None], [0], [0], depth=levels)
    stored["depth"].attrs = attrs

    result = gf.open_field(saved(stored))

    assert list(result["depth"]) == [10, 100]
    assert list(result.values.ravel()) == [1, 2]


def test_another_dimension_needs_a_choice(saved):
    path = saved(field(np.array([1, 2])[:, None, None], [0], [0], member=[10, 20]))

    with pytest.raises(gf.InputError, match=r"`select`, such as \{member: 10\}"):
        gf.open_field(path)
    assert gf.open_field(path, select={"member": 20}).compute().item() == 2


def test_an_index_has_only_time(saved):
    result = gf.open_field(
        saved(xr.DataArray([0.5, -1.0], {"time": months("2000", 2)}, name="oni"))
    )

    assert result.dims == ("time",)
    assert list(result.values) == [0.5, -1]


@given(
    chunks=st.tuples(st.integers(1, 5), st.integers(1, 7), st.integers(1, 9)),
    dtype=st.sampled_from(["<i2", ">i2", "<f4", ">f8", "u1"]),
    filters=st.sampled_from(
        [{"shuffle": True}, {"shuffle": False}, {"fletcher32": True}, {"zlib": False}]
    ),
    written=st.sampled_from([3, 5]),
)
def test_large_variables_read_as_the_netcdf_library_reads_them(
    tmp_path_factory, chunks, dtype, filters, written
):
    path = tmp_path_factory.mktemp("deflated") / "field.nc"
    with netCDF4.Dataset(path, "w") as file:
        for name, size in (("month", 5), ("lat", 7), ("lon", 9)):
            file.createDimension(name, size)
            file.createVariable(name, "f8", name)[:] = np.arange(1, size + 1)
        endian = "big" if dtype.startswith(">") else "little"
        variable = file.createVariable(
            "v",
            dtype,
            ("month", "lat", "lon"),
            chunksizes=chunks,
            endian=endian,
            fill_value=255,
            **{"zlib": True, **filters},
        )
        variable[:written] = np.random.default_rng(0).integers(0, 255, (written, 7, 9))
        expected = variable[:].astype(float).filled(np.nan)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hdf5, "WORTHWHILE_CELLS", 0)
        patch.setattr(reading, "CELLS_IN_A_CHUNK", 100)
        result = gf.open_field(path)

    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(result[1:4, 2:6, 3:], expected[1:4, 2:6, 3:])


def test_a_damaged_compressed_chunk_fails(saved):
    noise = np.random.default_rng(0).random((600, 600))
    path = saved(field(noise, np.arange(600) / 10, np.arange(600) / 10), zlib=True)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)

    with pytest.raises(gf.InputError, match="a chunk does not inflate"):
        gf.open_field(path).load()


def test_a_field_can_be_sent_to_another_process(saved):
    result = pickle.loads(pickle.dumps(gf.open_field(saved(field(4, [0, 1], [0, 1])))))

    assert result.sum() == 16


def test_a_file_copied_over_an_open_one_is_read_afresh(saved):
    path = saved(series([1, 1], months("2000", 2)))
    earlier = gf.open_field(path)
    assert earlier.mean() == 1

    path.write_bytes(saved(series([2, 2, 2], months("2000", 3)), "new.nc").read_bytes())

    assert list(gf.open_field(path)[:, 0, 0].values) == [2, 2, 2]
    with pytest.raises(gf.InputError, match="changed since it was opened"):
        earlier.load()


def test_a_valid_range_that_would_hide_values_is_questioned(saved):
    path = saved(field([-0.5, 0.5], [0], [0, 1], "log_chl", {"valid_min": np.float32(0)}))

    with pytest.raises(gf.InputError, match="`valid_range: ignore`"):
        gf.open_field(path).load()
    np.testing.assert_array_equal(gf.open_field(path, valid_range="ignore")[0], [-0.5, 0.5])


def test_a_long_list_of_relative_names_opens(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"sea_surface_temperature_{month:02}.nc" for month in range(1, 13)]
    for month, name in enumerate(names, 1):
        saved(series([month], months(f"2000-{month:02}", 1)), name)

    assert list(gf.open_field(names)[:, 0, 0].values) == list(range(1, 13))


def test_a_list_of_files_is_a_series(saved):
    paths = [saved(series([n], months(f"2000-0{n}", 1)), f"{n}.nc") for n in (2, 1)]

    assert list(gf.open_field(paths)[:, 0, 0].values) == [1, 2]


def test_a_glob_works_in_a_folder_with_brackets(tmp_path):
    folder = tmp_path / "data [2020]"
    folder.mkdir()
    series([1, 2], months("2000", 2)).to_netcdf(folder / "a.nc")

    assert gf.open_field(folder / "*.nc").sizes["time"] == 2


def test_wrong_paths_and_names_say_what_is_there(saved, tmp_path):
    xr.merge(
        [field(1, [0], [0], "thetao", CELSIUS), field(1, [0], [0], "bottomT", CELSIUS)]
    ).to_netcdf(tmp_path / "both.nc")
    (tmp_path / "text.nc").write_text("<html>404</html>")

    for path, name, message in [
        ("boht.nc", None, "Did you mean 'both.nc'"),
        ("none_*.nc", None, "No file matches"),
        ("both.nc", "theta", "Did you mean 'thetao'"),
        ("both.nc", "temperature", "thetao, bottomT. Name one"),
        ("both.nc", None, "Name one with `variable`"),
        ("text.nc", None, "Cannot read"),
        (".", None, "not a zarr store"),
    ]:
        with pytest.raises(gf.GeofishError, match=message):
            gf.open_field(tmp_path / path, name)


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_truncated_file_fails(tmp_path, kind):
    path = tmp_path / "cut.nc"
    field(20, np.arange(50), np.arange(50), time=months("2000", 4)).to_netcdf(path, format=kind)
    path.write_bytes(path.read_bytes()[:30_000])

    with pytest.raises(gf.InputError, match=r"cut short|incomplete"):
        gf.open_field(path)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (series([3, 4], months("2000-02", 2)), "month 2000-02 stands twice in .*a.nc and .*b.nc"),
        (series([3], months("2000-03", 1)).assign_coords(lat=[5, 6]), "different lat coordinates"),
        (series([3], months("2000-03", 1), attrs={"units": "cm"}), "earlier files are in"),
    ],
)
def test_files_that_are_not_one_series_fail(saved, tmp_path, second, message):
    saved(series([1, 2], pd.to_datetime(["2000-01-01", "2000-02-01"])), "a.nc")
    saved(second, "b.nc")

    with pytest.raises(gf.InputError, match=message):
        gf.open_field(tmp_path / "*.nc")

"""Values derived while a file is unpacked, against those derived after it has been."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import geofish as gf
from geofish.sources import cellwise, hdf5, reading
from tests.helpers import field, months

STEPS = 26
ENCODINGS = [
    {"dtype": "f4"},
    {"dtype": "i2", "scale_factor": 0.05, "_FillValue": -32767},
    {"dtype": "i2", "scale_factor": 0.05, "add_offset": 1.0, "_FillValue": 32767},
    {"dtype": "i2", "scale_factor": -0.0001, "_FillValue": 0},
    {"dtype": "u1", "scale_factor": 0.1, "_FillValue": 255},
    {"dtype": "i1", "scale_factor": 0.1, "add_offset": 1.0, "_FillValue": -128},
]


def current(name, seed):
    generator = np.random.default_rng(seed)
    values = generator.uniform(0.5, 2, (STEPS, 12, 15))
    values[generator.random(values.shape) < 0.2] = np.nan
    lat, lon = np.arange(12), np.arange(15)
    return field(values, lat, lon, name, {"units": "m s-1"}, time=months("2000", STEPS))


def written(path, numbers, **attrs):
    """A map of these stored numbers."""
    with netCDF4.Dataset(path, "w") as file:
        for name, size in zip(("lat", "lon"), numbers.shape, strict=True):
            file.createDimension(name, size)
            file.createVariable(name, "f8", name)[:] = np.arange(size) / 10
        stored = file.createVariable("x", numbers.dtype, ("lat", "lon"))
        stored[:] = numbers
        stored.setncatts({"units": "1", **attrs})
    return path


@settings(max_examples=20)
@given(
    encodings=st.lists(st.sampled_from(ENCODINGS), min_size=4, max_size=4),
    splits=st.tuples(st.integers(1, STEPS - 1), st.integers(1, STEPS - 1)),
    stored_steps=st.sampled_from([None, 1, 4]),
    order=st.permutations(["time", "lat", "lon"]),
    is_flipped=st.booleans(),
    block=st.sampled_from([900, 10**6]),
    piece=st.sampled_from([1, 400, 10**6]),
)
@pytest.mark.thorough
def test_any_packing_gives_what_unpacking_first_gives(
    tmp_path_factory, encodings, splits, stored_steps, order, is_flipped, block, piece
):
    folder, whole = tmp_path_factory.mktemp("packed"), []
    for seed, (name, split) in enumerate(zip(("uo", "vo"), splits, strict=True)):
        stored = current(name, seed).isel(lat=slice(None, None, -1 if is_flipped else 1))
        parts = []
        for index, part in enumerate((stored[:split], stored[split:])):
            path, encoding = folder / f"{name}{index}.nc", dict(encodings[2 * seed + index])
            if stored_steps:
                sizes = {"time": min(stored_steps, len(part)), "lat": 5, "lon": 15}
                encoding |= {"zlib": True, "chunksizes": [sizes[dim] for dim in order]}
            part.transpose(*order).to_netcdf(path, encoding={name: encoding})
            parts.append(xr.load_dataarray(path))
        whole.append(xr.concat(parts, "time").transpose(*stored.dims).sortby("lat"))
    east, north = whole

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "CELLS_IN_A_CHUNK", block)
        patch.setattr(cellwise, "CELLS_IN_A_PIECE", piece)
        patch.setattr(hdf5, "WORTHWHILE_CELLS", 0)
        u, v = (gf.open_field(folder / f"{name}*.nc") for name in ("uo", "vo"))
        held = u.compute(), v.compute()

        np.testing.assert_allclose(gf.log(u), np.log(east), atol=1e-6)
        np.testing.assert_allclose(gf.speed(u, v), np.hypot(east, north), rtol=1e-6)
        np.testing.assert_array_equal(gf.log10(u, floor=1), gf.log10(held[0], floor=1))
        np.testing.assert_allclose(
            gf.eddy_kinetic_energy(u, v), gf.eddy_kinetic_energy(*held), atol=1e-6
        )
        np.testing.assert_allclose(gf.anomaly(u), gf.anomaly(held[0]), atol=1e-6)
        xr.testing.assert_equal(gf.fill_gaps(u, steps=2), gf.fill_gaps(held[0], steps=2))


@pytest.mark.parametrize(
    ("numbers", "attrs", "expected"),
    [
        ([3, 1, 2], {}, [3, 1, 2]),
        ([7, 7, 7], {"missing_value": np.int8(7)}, [np.nan] * 3),
        ([-56, 100, -1], {"_Unsigned": "true", "missing_value": np.int8(-1)}, [200, 100, np.nan]),
        ([-9, 5, 0, 9], {"missing_value": np.int8([-9, 0, 9])}, [np.nan, 5, np.nan, np.nan]),
        # The numbers between the flag and the data are valid and have no logarithm, but are absent.
        ([-9, 4, 5], {"valid_min": np.int8(-5)}, [np.nan, 4, 5]),
    ],
)
def test_only_numbers_that_a_file_holds_count(tmp_path, numbers, attrs, expected):
    path = written(tmp_path / "x.nc", np.tile(np.int8(numbers), (200, 1)), **attrs)

    result = gf.log(gf.open_field(path, valid_range="use"))

    np.testing.assert_allclose(result, np.tile(np.log(expected), (200, 1)), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize(
    ("number", "message"), [(0, "no logarithm"), (60, "valid range"), (-1, "no logarithm")]
)
def test_one_bad_cell_is_refused(tmp_path, dtype, number, message):
    numbers = np.full((50, 50), 5, dtype)
    numbers[-1, -1] = number
    path = written(tmp_path / "x.nc", numbers, valid_max=numbers.dtype.type(50))

    with pytest.raises(gf.InputError, match=message):
        gf.log(gf.open_field(path)).compute()


def test_a_persisted_field_is_not_read_again(tmp_path):
    path = written(tmp_path / "x.nc", np.full((3, 3), 5, "i2"))
    lazy = gf.open_field(path)
    held = lazy.persist()
    path.unlink()

    np.testing.assert_allclose(gf.log(held), np.log(5), rtol=1e-6)

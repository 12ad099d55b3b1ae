import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from geofish.sources.gdac import read_index
from tests.stand_ins.gdac import DEPTHS, float_file

TIMES = pd.date_range("2010-01-05", periods=3, freq="10D")


@pytest.fixture
def profiles(tmp_path):
    def profiles(temperature=25 - DEPTHS / 20, **options):
        (tmp_path / "1_prof.nc").write_bytes(float_file(1, TIMES, 179, 30, temperature, **options))
        return gf.read_profiles(tmp_path / "1_prof.nc")

    return profiles


def test_each_profile_takes_the_values_and_pressures_of_its_own_mode(profiles):
    np.testing.assert_allclose(
        gf.at_depth(profiles(mode="RAD")["temperature"], 150), 17.5, rtol=1e-6
    )


def test_flagged_values_are_bridged_only_across_a_short_gap(profiles):
    flags = np.full((3, len(DEPTHS)), "1")
    flags[0, 15], flags[1, 10:20], flags[2] = "4", "3", "2"
    read = profiles(np.where(np.isin(flags, ["3", "4"]), 40, 25 - DEPTHS / 20), flags=flags)

    np.testing.assert_allclose(
        gf.at_depth(read["temperature"], 150), [17.5, np.nan, 17.5], rtol=1e-6
    )
    np.testing.assert_allclose(
        gf.isotherm_depth(read["temperature"], 17.5), [150, np.nan, 150], rtol=1e-5
    )
    assert read.attrs["dropped"] == {"temperature values that are flagged, or not adjusted": 11}


def test_a_bad_time_or_place_drops_the_profile_but_an_estimated_one_does_not(profiles):
    read = profiles(JULD_QC="841", POSITION_QC="114")

    assert read["cycle"].values.tolist() == [1]
    assert read.attrs["dropped"] == {"profiles without a good time and position": 2}


def test_the_end_of_a_profile_is_not_the_sea_floor(profiles):
    uniform = profiles(20)

    assert gf.mixed_layer_depth(uniform["temperature"], uniform["salinity"]).isnull().all()
    assert gf.heat_content(uniform["temperature"]).isnull().all()
    np.testing.assert_allclose(gf.layer_mean(uniform["temperature"], 0, 300), 20)


def test_a_lone_profile_gets_the_spread_of_the_steps_other_cells():
    coords = {"lon": [-180, 181, 179.9, 50], "lat": [0, 0, 0, 0], "time": np.repeat(TIMES[0], 4)}
    values = xr.DataArray(
        [10.0, 14, 20, 99],
        {name: ("profile", np.array(v)) for name, v in coords.items()},
        "profile",
        "t",
    )
    values["time"] = values["time"].astype("datetime64[ns]")

    gridded = gf.grid_profiles(values, gf.Grid(175, -175, 0, 5, 5), gf.Period("2010-01", "2010-01"))

    np.testing.assert_allclose(
        gridded.to_dataarray().squeeze(), [[20, 12], [1, 2], [np.sqrt(8), 2]], rtol=1e-6
    )


def unesco_depth(pressure, lat):
    sine = np.sin(np.radians(lat)) ** 2
    gravity = 9.780318 * (1 + (5.2788e-3 + 2.36e-5 * sine) * sine) + 1.092e-6 * pressure
    return (
        (((-1.82e-15 * pressure + 2.279e-10) * pressure - 2.2512e-5) * pressure + 9.72659)
        * pressure
        / gravity
    )


@pytest.mark.parametrize(
    ("name", "count", "variables", "suffix"),
    [
        ("13857_prof.nc", 140, ["temperature"], ""),
        ("2902269_prof.nc", 57, ["temperature", "salinity"], None),
        ("2902696_prof.nc", 51, ["temperature", "salinity"], "_ADJUSTED"),
        ("5900446_prof.nc", 215, ["temperature", "salinity"], "_ADJUSTED"),
        ("D5900446_023.nc", 1, ["temperature", "salinity"], "_ADJUSTED"),
        ("R6903247_001.nc", 1, ["temperature", "salinity"], ""),
        ("SD3902131_001.nc", 1, ["temperature", "salinity"], "_ADJUSTED"),
    ],
)
def test_real_floats_keep_exactly_their_good_values(data, name, count, variables, suffix):
    stored = xr.open_dataset(data / "formats/argo" / name, decode_timedelta=False).isel(
        N_PROF=slice(count)
    )

    read = gf.read_profiles(data / "formats/argo" / name)

    assert (read.sizes["profile"], list(read)) == (count, variables)
    assert np.abs(read["time"].values - stored["JULD"].values).max() <= np.timedelta64(1, "s")
    for number in range(count):
        own = stored.isel(N_PROF=number)
        ending = "_ADJUSTED" * (own["DATA_MODE"].item() != b"R") if suffix is None else suffix
        is_good = np.all(
            [
                np.isin(own[f"{key}{ending}_QC"].values.astype(str), ["1", "2"])
                for key in ("PRES", "TEMP")
            ],
            axis=0,
        )
        pressure, expected = (own[key + ending].values[is_good] for key in ("PRES", "TEMP"))
        order, found = (
            np.argsort(pressure, kind="stable"),
            read["temperature"][number].dropna("level"),
        )
        np.testing.assert_array_equal(found, expected[order])
        np.testing.assert_allclose(
            found["depth"], unesco_depth(pressure[order].clip(0), float(own["LATITUDE"])), atol=0.1
        )


def test_a_real_folder_counts_a_cycle_once_and_unadjusted_oxygen_not_at_all(data):
    folder = gf.read_profiles(data / "formats/argo")

    assert folder.sizes["profile"] == 140 + 57 + 51 + 215 + 1 + 1
    assert folder.attrs["dropped"]["oxygen values that are flagged, or not adjusted"] == 390


def test_the_real_index(data):
    path = data / "formats/argo/ar_index_global_prof.txt"
    lines = path.read_text().splitlines()[9:]

    index = read_index(path)

    assert [f"{date:%Y%m%d%H%M%S}" if date == date else "" for date in index["date"]] == [
        line.split(",")[1] for line in lines
    ]
    assert index["lat"].isna().sum() == sum(not line.split(",")[2] for line in lines)

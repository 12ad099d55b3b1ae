import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import geofish as gf
from geofish.core.axes import great_circle_km
from tests.helpers import counting, field, months, series

NAN = np.nan
KM = 111.195
SPEED = {"units": "m s-1"}


def at_a_cell(result):
    return result.isel(lat=0, lon=0).values


def test_speed_and_energy():
    u, v = field(30, [0], [0], "u", {"units": "cm/s"}), field(0.4, [0], [0], "v", SPEED)

    np.testing.assert_allclose(
        [gf.speed(u, v).item(), gf.kinetic_energy(u, v).item()], [0.5, 0.125], rtol=1e-6
    )


def test_eddy_energy_leaves_out_the_mean_flow():
    days = pd.date_range("2000", periods=4)
    u, v = (
        series([1.2, 0.8, 1.2, 0.8], days, "u", SPEED),
        series([5, 5, 5.4, 4.6], days, "v", SPEED),
    )

    for pair in ((u, v), (u.chunk(time=1), v.chunk(time=3))):
        np.testing.assert_allclose(
            at_a_cell(gf.eddy_kinetic_energy(*pair)), [0.02, 0.02, 0.1, 0.1], rtol=1e-4
        )


def test_a_logarithm_never_drops_zeros_in_silence():
    rain = series(
        [0, 100], months("2000", 2), "rain", {"units": "mm day-1", "quantity": "precipitation"}
    )

    with pytest.raises(gf.InputError, match="give a `floor`"):
        gf.log(rain)
    np.testing.assert_allclose(at_a_cell(gf.log10(rain, floor=0.1)), [-1, 2], rtol=1e-6)
    assert gf.log(rain, 1).attrs["units"] == "ln(mm day-1)"


def test_a_ramp_gives_its_slope_at_any_latitude_and_nothing_beside_land():
    lat, lon = np.arange(56.0, 65), np.arange(175.0, 186)
    ramp = field(0.3 * lat[:, None] + 0.2 * lon, lat, lon, "sst", {"units": "degC"})
    ramp[1, 1] = NAN

    result = gf.front_strength(ramp)

    np.testing.assert_allclose(result.sel(lat=60)[1:-1], np.hypot(0.3, 0.4) / KM, rtol=1e-3)
    assert result[:3, :3].isnull().all()
    assert result.notnull().sum() == 7 * 9 - 4
    assert result.attrs["units"] == "degC km-1"


def filtered_by_the_rule(values):
    """Belkin and O'Reilly's filter, written out for every cell."""
    result = values.copy()
    for y, x in np.ndindex(values.shape):
        if not (1 <= y < values.shape[0] - 1 and 1 <= x < values.shape[1] - 1):
            continue
        window = values[y - 1 : y + 2, x - 1 : x + 2]
        near = np.sign(values[y, x] - np.delete(window, 4))
        is_inner = 2 <= y < values.shape[0] - 2 and 2 <= x < values.shape[1] - 2
        lines = [
            (k * dy, k * dx) for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)) for k in (-2, -1, 1, 2)
        ]
        is_wide = (
            is_inner
            and abs(sum(np.sign(values[y, x] - values[y + dy, x + dx]) for dy, dx in lines)) == 16
        )
        if abs(near.sum()) == 8 and not is_wide:
            result[y, x] = np.median(window)
    return result


@given(st.integers(0, 1000), st.integers(0, 2), st.integers(1, 20), st.integers(1, 12))
def test_fronts_follow_the_rule_whatever_the_chunks(seed, passes, rows, columns):
    values = np.random.default_rng(seed).normal(size=(20, 12)).astype(np.float32)
    lat = np.arange(20) / 10 - 1
    source = field(values, lat, np.arange(12) / 10)

    result = gf.front_strength(source.chunk(lat=rows, lon=columns), passes)

    for _ in range(passes):
        values = filtered_by_the_rule(values)
    north, east = (ndimage.sobel(values, axis) / 8 / (KM / 10) for axis in (0, 1))
    expected = np.hypot(north, east / np.cos(np.radians(lat))[:, None])
    np.testing.assert_allclose(result[1:-1, 1:-1], expected[1:-1, 1:-1], rtol=1e-3, atol=1e-6)


def test_a_global_field_has_no_seam():
    noise = field(
        np.random.default_rng(0).normal(size=(9, 36)), np.arange(9), np.arange(-175, 180, 10)
    )

    turned = gf.front_strength(noise.copy(data=np.roll(noise.values, 7, 1)))

    np.testing.assert_allclose(turned, np.roll(gf.front_strength(noise).values, 7, 1), rtol=1e-5)
    assert turned[1:-1].notnull().all()


def test_a_real_anomaly_equals_xarrays_and_shows_the_1997_el_nino(data):
    sst = gf.open_field(data / "ocean/sst_1990-2009.nc").sel(lat=slice(-10, 10))
    plain = sst.compute()
    usual = plain.sel(time=slice("1991", "2000")).groupby("time.month").mean()

    np.testing.assert_allclose(
        gf.anomaly(sst, 1991, 2000), plain.groupby("time.month") - usual, atol=1e-4
    )
    nino34 = gf.anomaly(gf.box_mean(sst, -170, -120, -5, 5)).to_series()
    assert "1997-11" <= str(nino34.idxmax()) < "1998-02"
    assert nino34.max() == pytest.approx(2.5, abs=0.3)


def test_an_anomaly_reads_its_series_twice_instead_of_holding_it():
    reads = []
    lazy = counting(series(np.arange(48), months("2000", 48)), (1, 2, 2), reads)

    result = gf.anomaly(lazy)

    assert (reads, result.chunks[0]) == ([], (1,) * 48)
    np.testing.assert_allclose(
        at_a_cell(result.compute(scheduler="synchronous")), np.repeat([-18, -6, 6, 18], 12)
    )
    assert len(set(reads[:48])) == len(set(reads[48:])) == 48


def test_a_daily_anomaly_has_no_jump_between_months():
    days = pd.date_range("2001", "2003-12-31")
    season = series(5 * np.sin(2 * np.pi * days.day_of_year / 365), days)

    assert np.abs(gf.anomaly(season)).max() < 0.25
    assert np.abs(gf.anomaly(season, smooth=False)).max() > 1


def test_lags_and_running_means_look_back_only():
    values = series([1, 2, 4, 8], pd.date_range("2000", periods=4))
    usual = field(np.arange(1, 13)[:, None, None], [0], [0], month=range(1, 13))

    np.testing.assert_array_equal(at_a_cell(gf.lag(values, 2)), [NAN, NAN, 1, 2])
    np.testing.assert_allclose(
        at_a_cell(gf.rolling_mean(values.chunk(time=1), 2)), [NAN, 1.5, 3, 6]
    )
    np.testing.assert_array_equal(at_a_cell(gf.lag(usual, 1))[:2], [12, 1])
    np.testing.assert_allclose(at_a_cell(gf.rolling_mean(usual, 2))[0], 6.5)


@pytest.mark.parametrize("chunk", [None, 1, 3])
def test_only_short_inner_gaps_are_filled_and_each_is_marked(chunk):
    gappy = series([NAN, 1, NAN, NAN, 4, NAN, NAN, NAN, 8, NAN], months("2000", 10), "chl")

    result = gf.fill_gaps(gappy.chunk(time=chunk) if chunk else gappy, steps=2)

    np.testing.assert_array_equal(
        at_a_cell(result["chl"]), [NAN, 1, 2, 3, 4, NAN, NAN, NAN, 8, NAN]
    )
    np.testing.assert_array_equal(
        at_a_cell(result["chl_filled"]), [NAN, 0, 1, 1, 0, NAN, NAN, NAN, 0, NAN]
    )


def test_filling_in_space_keeps_to_its_distance_and_a_climatology_wraps():
    coast = field([5, NAN, NAN, NAN, NAN, 7], [60, 62], np.arange(178, 184), "sst")
    winter = field(
        np.array([NAN, *range(2, 13)])[:, None, None], [0], [0], "chl", month=range(1, 13)
    )

    np.testing.assert_array_equal(gf.fill_gaps(coast, km=60)["sst"][0], [5, 5, NAN, NAN, 7, 7])
    assert gf.fill_gaps(winter, steps=1)["chl"][0].item() == 7


def test_the_shelf_break_of_a_plane_slope():
    lon = np.arange(175, 185.1, 0.25)
    relief = field(-80 * (lon - 176), [-1, 0, 1], lon, "elevation", {"units": "m"})

    distance = gf.distance_to_shelf_break(relief, max_km=500).sel(lat=0)

    expected = np.where(lon > 176, np.minimum((lon - 178.5) * KM, 500), NAN)
    np.testing.assert_allclose(distance, expected, rtol=1e-4, atol=1e-3)
    np.testing.assert_array_equal(gf.sea_floor_depth(relief).sel(lat=0, lon=[175, 177]), [NAN, 80])
    with pytest.raises(gf.InputError, match="positive up or down"):
        gf.sea_floor_depth(relief.rename("z"))


def test_a_round_shelf_has_true_distances_across_bands(monkeypatch):
    monkeypatch.setattr("geofish.cube.derived.geography._CELLS_IN_A_BAND", 1)
    lat, lon = np.arange(56, 64, 0.1), np.arange(172, 188, 0.2)
    km = great_circle_km(180, 60, lon, lat[:, None])
    relief = field(50 - km, lat, lon, "elevation", {"units": "m"}).chunk(lat=13)

    distance = gf.distance_to_shelf_break(relief)

    assert distance.data.numblocks[0] == 10
    # The contour is known at points about a cell apart.
    np.testing.assert_allclose(distance, np.where(km > 50, km - 250, NAN), atol=6)
    np.testing.assert_allclose(distance.values[km > 350], km[km > 350] - 250, atol=0.3)


@pytest.mark.parametrize(("steps", "chunk"), [(1, 1), (2, 5), (3, 2), (50, 7)])
def test_gaps_are_filled_as_pandas_fills_them(steps, chunk):
    generator = np.random.default_rng(steps)
    values = np.where(generator.random((30, 3, 4)) < 0.5, NAN, generator.random((30, 3, 4)))
    gappy = field(values, range(3), range(4), "x", time=months("2000", 30))

    filled = gf.fill_gaps(gappy.chunk(time=chunk, lon=3), steps=steps)["x"]

    table = pd.DataFrame(values.reshape(30, -1))
    steps_with_data = (0 * table).add(np.arange(30), axis=0)
    is_short = steps_with_data.bfill() - steps_with_data.ffill() <= steps + 1
    expected = table.interpolate().where(is_short).to_numpy().reshape(values.shape)
    np.testing.assert_allclose(filled, expected, rtol=1e-5)


def test_the_furthest_sea_from_land_is_where_it_is_known_to_be():
    """Point Nemo, at 48°53'S 123°24'W, is 2,688 km from three islands."""
    distance = gf.distance_to_coast(gf.Grid(-126, -121, -51, -47, 0.1)).compute()

    furthest = distance.isel(distance.argmax(...))
    assert furthest == pytest.approx(2688, rel=0.01)
    assert (furthest["lat"], furthest["lon"]) == (
        pytest.approx(-48.9, abs=0.3),
        pytest.approx(-123.4, abs=0.3),
    )


def test_real_trawls_have_their_surveys_own_distance_from_land(data):
    trawls = (
        pd.read_csv(data / "catch/anchovy_trawls.csv")
        .dropna(subset="distLand")
        .query("35 < lat < 48")
    )
    distance = gf.distance_to_coast(gf.Grid(-130, -116, 34, 49, 0.02), min_island_km2=5).compute()

    found = distance.sel(
        lat=xr.DataArray(trawls["lat"]), lon=xr.DataArray(trawls["lon"]), method="nearest"
    )

    assert np.median(np.abs(found - trawls["distLand"].to_numpy() / 1000)) < 2


def test_the_coast_has_no_seam_at_180_or_at_0():
    for west in (177, -3):
        distance = gf.distance_to_coast(
            gf.Grid(west, west + 6, -20 if west > 0 else 48, -15 if west > 0 else 53, 0.05)
        ).values

        assert np.abs(np.diff(distance, axis=1)).max() < 0.05 * KM + 1
        assert 0.05 < np.mean(distance[:, :60] == 0) < 0.9


@pytest.mark.parametrize("steps", [1, 2], ids=["as read", "rechunked"])
def test_eddy_energy_never_reads_one_component_far_ahead_of_the_other(steps):
    days = pd.date_range("2000", periods=40)
    reads = []

    class Noting:
        """Stands for a file, whose reads dask hangs on one shared handle."""

        def __init__(self, name, values):
            self.name, self.values = name, values
            self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

        def __getitem__(self, window):
            reads.append(self.name)
            return self.values[window]

    parts = [series(np.arange(40) / 50, days, name, SPEED) for name in "uv"]
    lazy = [
        part.copy(data=da.from_array(Noting(part.name, part.values), (1, -1, -1), name=False))
        for part in parts
    ]
    energy = gf.eddy_kinetic_energy(*(part.chunk(time=steps) for part in lazy))
    reads.clear()
    energy.compute(scheduler="sync")

    lead = np.cumsum([1 if name == "u" else -1 for name in reads[80:]])
    assert len(reads) == 160
    assert np.abs(lead).max() <= 2 * steps

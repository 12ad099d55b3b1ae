"""ERDDAP, OPeNDAP, zarr and CMIP6: services that send only the windows asked for."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geofish as gf
from tests.services.simulated import GRID, ocean, planted, surface
from tests.stand_ins.dap import serve_erddap, serve_opendap
from tests.stand_ins.marine import zarr_files

YEAR = gf.Period(2010, 2010)
SST = {"sst": {"name": "sst", "units": "degC"}}
DATA = {
    "erddap": r"\?sst.*\]\[\(9\.5",
    "opendap": r"\.dods\?sst",
    "zarr": r"/sst/[3-9]\.1\.0",
}


@pytest.fixture(params=DATA)
def service(request, server, catalog):
    dataset = surface().isel(latitude=slice(None, None, -1))
    if request.param == "zarr":
        chunks = {"time": 1, "latitude": 20, "longitude": 30}
        server.files |= {f"/store/{key}": data for key, data in zarr_files(dataset, chunks).items()}
        url = f"{server.url}/store"
    else:
        url = (serve_erddap if request.param == "erddap" else serve_opendap)(
            server, "/data", dataset
        )
    catalog("mine", service=request.param, id=url, resolution=1, variables=SST)
    return DATA[request.param]


def test_only_the_box_is_read_and_only_once(service, server):
    np.testing.assert_allclose(
        gf.fetch("mine", "sst", GRID, YEAR), planted(range(12), 0), rtol=1e-6
    )

    assert 0 < sum(call.sent for call in server.calls) < surface().nbytes / 8
    server.calls.clear()
    gf.fetch("mine", "sst", GRID, YEAR).compute()
    assert server.calls == []


@pytest.mark.parametrize("kind", [429, 500, "truncate"])
def test_passing_failures_are_tried_again(service, server, kind):
    server.fail(service, kind, times=2)

    np.testing.assert_allclose(
        gf.fetch("mine", "sst", GRID, YEAR), planted(range(12), 0), rtol=1e-6
    )
    assert server.faults[0].times == 0


@pytest.mark.parametrize("kind", [403, 404, 429, 500, "truncate"])
def test_lasting_failures_are_errors_and_leave_nothing_wrong_behind(service, server, kind):
    server.fail(service, kind)
    with pytest.raises(gf.ServiceError, match=r"127\.0\.0\.1"):
        gf.fetch("mine", "sst", GRID, YEAR)

    server.faults.clear()
    np.testing.assert_allclose(
        gf.fetch("mine", "sst", GRID, YEAR), planted(range(12), 0), rtol=1e-6
    )


@pytest.mark.parametrize("status", [403, 404])
def test_a_dataset_that_is_not_there_is_named(service, server, status):
    server.fail("", status)

    with pytest.raises(gf.ServiceError, match=r"/(data|store)"):
        gf.fetch("mine", "sst", GRID, YEAR)


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda r: r.assign_coords(time=r["time"] + 86_400 * 365), "other (time|cells)"),
        (lambda r: r.isel(latitude=slice(1, None)), "other (latitude|cells)"),
        (
            lambda r: r.where(r["time"] != surface()["time"][3].item()),
            "no value anywhere on the grid in 2010-04",
        ),
    ],
)
@pytest.mark.parametrize(("kind", "serve"), [("erddap", serve_erddap), ("opendap", serve_opendap)])
def test_a_reply_is_checked_against_the_request(server, catalog, alter, message, kind, serve):
    catalog("mine", service=kind, id=serve(server, "/data", surface(), alter), variables=SST)

    with pytest.raises(gf.GeofishError, match=message):
        gf.fetch("mine", "sst", GRID, YEAR)


def test_one_empty_day_does_not_pass_unseen_in_a_month_unless_the_dataset_has_gaps(server, catalog):
    days = surface(31, frequency="D").expand_dims(zlev=[0.0], axis=1).copy(deep=True)
    days["sst"][30] = np.nan
    january, url = gf.Period("2010-01", "2010-01"), serve_erddap(server, "/data", days)

    catalog("oisst_erddap", id={"day": url})
    with pytest.raises(gf.InputError, match=r"in 2010-01-31.*`gaps: true`"):
        gf.fetch("oisst_erddap", "sst", GRID, january)
    catalog("oisst_erddap", id={"day": url}, gaps=True)
    np.testing.assert_allclose(
        gf.fetch("oisst_erddap", "sst", GRID, january), planted([14.5], 0), rtol=1e-6
    )


def test_godas_comes_by_year_in_kelvin_with_packed_or_plain_values(server, catalog):
    for year, offset in ((2010, 0), (2011, 1.2)):
        kelvin = (
            (ocean(start=str(year), offset=offset)["thetao"] + 273.15)
            .rename(depth="level")
            .drop_attrs()
        )
        days = (kelvin["time"].values - np.datetime64("1800")) / np.timedelta64(1, "D")
        kelvin = kelvin.assign_coords(
            time=("time", days, {"units": "days since 1800-01-01 00:00:0.0"})
        )
        kelvin["level"].attrs = {"units": "m", "positive": "down"}
        if year == 2010:
            stored = kelvin.fillna(-9.96921e36).assign_attrs(missing_value=np.float32(-9.96921e36))
        else:
            stored = ((kelvin - 285) * 1000).round().fillna(32766).astype(np.int16)
            stored.attrs = {
                "scale_factor": np.float32(0.001),
                "add_offset": np.float32(285),
                "missing_value": np.int16(32766),
            }
        serve_opendap(
            server, f"/pottmp.{year}.nc", stored.assign_attrs(units="K").to_dataset(name="pottmp")
        )
    catalog("godas", id={"month": server.url + "/{name}.{year}.nc"})

    result = gf.fetch("godas", "temperature", GRID, gf.Period("2010-11", "2011-02"), depth=150)

    np.testing.assert_allclose(result, planted(range(10, 14), 150), atol=1e-3)


def test_woa_is_a_climatology_of_twelve_files_or_one_annual_mean(server, catalog):
    for month in range(13):
        oxygen = (
            xr.full_like(ocean(1)["thetao"], 100 + month)
            .drop_attrs()
            .assign_attrs(units="micromoles_per_kilogram")
        )
        oxygen["depth"].attrs = {"units": "meters", "positive": "down"}
        time = (
            "time",
            [month - 0.5 if month else 6.0],
            {"units": "months since 1965-01-01 00:00:00", "climatology": "climatology_bounds"},
        )
        serve_opendap(
            server,
            f"/oxygen/netcdf/all/1.00/woa23_all_o{month:02}_01.nc",
            oxygen.assign_coords(time=time).to_dataset(name="o_an"),
        )
    catalog(
        "woa",
        id={
            "climatology": server.url + "/{name}{month}_01.nc",
            "static": server.url + "/{name}00_01.nc",
        },
    )

    monthly = gf.fetch("woa", "oxygen", GRID, YEAR, depth=100)
    annual = gf.fetch("woa", "o2", GRID, YEAR, depth=100, step="static")

    np.testing.assert_allclose(monthly.mean(["lat", "lon"]), 1.025 * np.arange(101, 113), rtol=1e-6)
    assert (monthly.dims, annual.dims) == (("month", "lat", "lon"), ("lat", "lon"))
    np.testing.assert_allclose(annual, 102.5, rtol=1e-6)


@pytest.fixture
def cmip6(server, catalog):
    """One model, whose second member alone has a scenario, on a sheared grid without leap years."""
    rows, (y, x) = [], np.mgrid[:30, :180]
    positions = {
        "nav_lat": (("y", "x"), 2.0 * y - 29 + np.sin(x * np.pi / 90)),
        "nav_lon": (("y", "x"), 2.0 * x - 300 + y / 5),
    }
    for experiment, member, year, version, value in [
        ("historical", "r1i1p1f1", 2014, 20190101, 0.9),
        ("historical", "r10i1p1f1", 2014, 20190101, 0.8),
        ("historical", "r2i1p1f1", 2014, 20180101, 0.7),
        ("historical", "r2i1p1f1", 2014, 20190101, 0.1),
        ("ssp245", "r10i1p1f1", 2015, 20190101, 0.6),
        ("ssp245", "r2i1p1f1", 2015, 20190101, 0.2),
    ]:
        time = (
            "time",
            365 * (year - 1850) + 15 + 30.4 * np.arange(12),
            {"units": "days since 1850-01-01", "calendar": "noleap"},
        )
        values = (
            ("time", "y", "x"),
            np.full((12, 30, 180), value, np.float32),
            {"units": "mol m-3"},
        )
        path = f"/cmip6/{experiment}/{member}/v{version}"
        server.files |= {
            f"{path}/{k}": v
            for k, v in zarr_files(
                xr.Dataset({"o2min": values}, {"time": time, **positions}), {"time": 6}
            ).items()
        }
        rows.append(
            ["A-MODEL", experiment, member, "Omon", "o2min", "gn", f"{server.url}{path}/", version]
        )
    columns = [
        "source_id",
        "experiment_id",
        "member_id",
        "table_id",
        "variable_id",
        "grid_label",
        "zstore",
        "version",
    ]
    server.files["/stores.csv"] = pd.DataFrame(rows, columns=columns).to_csv(index=False).encode()
    catalog("cmip6", id={"month": f"{server.url}/stores.csv"})


def oxygen_minimum(**select):
    return gf.fetch(
        "cmip6",
        "oxygen_minimum",
        GRID,
        gf.Period("2014-12", "2015-01"),
        select=select,
        regrid="linear",
    )


def test_a_cmip6_scenario_goes_on_from_the_newest_history_of_its_own_member(cmip6):
    result = oxygen_minimum(model="A-MODEL", experiment="ssp245")

    np.testing.assert_allclose(result, np.broadcast_to([[[100]], [[200]]], result.shape), rtol=1e-6)
    assert (
        result.attrs["source_version"]
        == "A-MODEL r2i1p1f1 gn: historical v20190101, ssp245 v20190101"
    )
    np.testing.assert_allclose(
        oxygen_minimum(model="A-MODEL", experiment="ssp245", member="r10i1p1f1")[:, 0, 0],
        [800, 600],
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    ("select", "message"),
    [
        ({}, "Say which CMIP6 run"),
        ({"model": "A-MODEL"}, "end in 2014"),
        ({"model": "A-MODL", "experiment": "ssp245"}, "Did you mean 'A-MODEL'"),
        ({"model": "A-MODEL", "experiment": "ssp585"}, "with the experiment 'ssp585'"),
        ({"model": "A-MODEL", "experiment": "ssp245", "member": "r1i1p1f1"}, "No member"),
    ],
)
def test_a_cmip6_run_that_is_not_there_is_explained(cmip6, select, message):
    with pytest.raises(gf.InputError, match=message):
        oxygen_minimum(**select)

"""The quickstart as shipped, with real fields served in place of NOAA's."""

import json
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app
from tests.helpers import months
from tests.stand_ins.dap import serve_opendap


def as_stored(field, name):
    dataset = (
        field.compute().drop_attrs().assign_attrs(units=field.attrs["units"]).to_dataset(name=name)
    )
    if "time" not in dataset.dims:
        return dataset
    days = (dataset["time"].values - np.datetime64("1800")) / np.timedelta64(1, "D")
    return dataset.assign_coords(time=("time", days, {"units": "days since 1800-01-01"}))


def test_it_needs_no_account_and_gives_the_cube_that_the_same_files_give(
    data, server, catalog, tmp_path
):
    sst = data / "ocean/sst_1990-2009.nc"
    server.files["/ersst.nc"] = sst.read_bytes()
    serve_opendap(server, "/oisst.nc", as_stored(gf.open_field(sst), "sst"))
    serve_opendap(
        server, "/woa.nc", as_stored(gf.open_field(data / "ocean/oxygen_annual.nc"), "o_an")
    )
    for name, file in (("pottmp", "temperature_monthly.nc"), ("dbss_obml", "mld_monthly.nc")):
        usual = gf.open_field(data / "ocean" / file).compute().rename(month="time")
        for year in range(1999, 2010):
            serve_opendap(
                server,
                f"/{name}.{year}.nc",
                as_stored(usual.assign_coords(time=months(str(year), 12)), name),
            )
    for source, step, path in [
        ("oisst", "month", "oisst.nc"),
        ("ersst", "month", "ersst.nc"),
        ("woa", "static", "woa.nc"),
        ("godas", "month", "{name}.{year}.nc"),
    ]:
        catalog(source, id={step: f"{server.url}/{path}"})

    def geofish(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    assert geofish("check", "quickstart", "--data", data / "catch").endswith("ready to run.\n")
    (tmp_path / "quick.yaml").write_text("{extends: quickstart, models: [glm]}")
    command = (
        "run",
        tmp_path / "quick.yaml",
        "--data",
        data / "catch",
        "--out",
        tmp_path / "remote",
    )
    assert "climatology baseline" in geofish(*command)
    server.calls.clear()
    assert "Nothing has changed" in geofish(*command)
    assert server.calls == []

    geofish(
        "cube",
        Path(__file__).parents[1] / "studies/quickstart.yaml",
        "--data",
        data,
        "--out",
        tmp_path / "local",
    )
    remote, local = (gf.open_cube(tmp_path / name / "cube.zarr") for name in ("remote", "local"))
    for name, values in local.items():
        expected = values.sel(month=remote["time"].dt.month) if "month" in values.dims else values
        np.testing.assert_allclose(remote[name], expected, rtol=1e-5, atol=1e-5, err_msg=name)
    provenance = json.loads((tmp_path / "remote/provenance.json").read_text())
    assert provenance["datasets"]["t150"]["source"] == "godas"
    assert any("OISST" in citation for citation in provenance["citations"])
    assert "World Ocean Atlas" in (tmp_path / "remote/report.html").read_text()


def test_without_the_catch_table_the_error_says_where_to_get_it(tmp_path):
    result = CliRunner().invoke(app, ["check", "quickstart", "--data", str(tmp_path)])

    assert result.exit_code != 0
    assert "That folder is empty" in result.output
    assert "https://www.wcpfc.int/" in result.output

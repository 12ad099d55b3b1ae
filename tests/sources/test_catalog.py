import pytest
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app
from geofish.cube.building import plan_cube
from geofish.study.loading import load_recipe

GRID, PERIOD = gf.Grid(130, -130, -50, 0, 5), gf.Period(2010, 2012)
MINE = """
datasets:
  mine:
    title: Our hindcast
    service: url
    id: "https://me:hunter2@example.org/{name}_{year}.nc"
    licence: CC BY
    citation: Us.
    variables:
      temperature: {name: thetao, units: degC, levels: 40}
"""
# Each paper's predictors, as a recipe would ask for them, with the unit that they arrive in.
PREDICTORS = {
    "Philippines": {
        "degC": [("sst_cci", "sst")],
        "uatm": [("oceansoda", "pco2")],
        "1": [("oceansoda", "ph")],
        "mg m-3": [("biogeochemistry", "chlorophyll", 0)],
        "mmol m-3": [("biogeochemistry", name, 0) for name in ("oxygen", "nitrate", "phosphate")],
        "m": [("sea_level", "sla")],
        "J m-2": [("glorys", "heat_content")],
        "mm day-1": [("era5", "precipitation")],
    },
    "albacore": {
        "degC": [("glorys", "sst")],
        "1e-3": [("glorys", "sss")],
        "m": [("glorys", "ssh"), ("glorys", "mlotst")],
        "m s-1": [("glorys", "vo", 0)],
        "mg m-3": [("biogeochemistry", "chl", 0)],
    },
    "yellowfin": {
        "degC": [("boa", "temperature", 150)],
        "1e-3": [("boa", "salinity", 200)],
        "m s-1": [("godas", "eastward_current", 55), ("godas", "northward_current", 105)],
        "m": [("osu", "mld"), ("c3s_sea_level", "sla")],
        "mg m-3": [("osu", "chlorophyll")],
        "mg m-2 day-1": [("osu", "productivity")],
        "mmol m-3": [("cmip6", "o2min")],
    },
    "anchovy": {"m": [("etopo", "sea_floor_depth")], "km": [("etopo", "distance_to_shelf_break")]},
}


def geofish(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("study", PREDICTORS)
def test_the_catalog_has_every_predictor_of_the_papers(study):
    for unit, variables in PREDICTORS[study].items():
        for keys in variables:
            planned = plan_cube(
                GRID, PERIOD, {"v": dict(zip(("source", "variable", "depth"), keys, strict=False))}
            )
            assert planned.dataset["v"].attrs["units"] == unit, keys
            assert "depth" not in planned.dataset.dims, keys


@pytest.mark.parametrize("source", gf.load_catalog())
def test_every_variable_and_preset_can_be_planned_and_sized_offline(source):
    entry, month = gf.load_catalog()[source], gf.Period("2012-01", "2012-02")
    variables = {key: {"source": source} for key in entry.presets}
    for key, variable in entry.variables.items():
        variables[key] = {
            "source": source,
            "depth": 100 if (variable.levels or entry.levels) > 1 else None,
        }

    for remote in plan_cube(gf.Grid(170, -170, 0, 10, 5), month, variables).remote.values():
        assert all(0 < remote.service.estimate(request) < 2e9 for request in remote.pending())


def test_the_command_lists_searches_and_describes(tmp_path):
    (tmp_path / "mine.yaml").write_text(MINE)

    listed, found = geofish("catalog").output, geofish("catalog", "oxygen", "forecast").output
    own = geofish("catalog", "MINE", "--file", tmp_path / "mine.yaml").output

    assert all(f"{name}: " in listed for name in gf.load_catalog())
    assert found.startswith("biogeochemistry_forecast: ")
    assert "in a recipe: {source: mine, variable: temperature, depth: 0}" in own
    assert "hunter2" not in own
    assert geofish("catalog", "unicorns").exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("licence", "license", "datasets.mine.license: Unknown key. Did you mean 'licence'"),
        ("service: url", "service: web", "datasets.mine.service: Found 'web'"),
        ("units: degC", "unit: degC", "Did you mean 'units'"),
        ('id: "https', 'id:\n      monthly: "https', "Unknown step 'monthly'"),
        ("levels: 40", "options: {unit: K}", "Unknown option 'unit'"),
        ("levels: 40", "options: {missing_value: x}", "expected a number"),
        ("levels: 40", "options: {step: day}", "step with the id"),
        ('"https://me:hunter2@', '"', "not an address"),
        ("{year}", "{month:02d}", "Unknown placeholder"),
        (
            'id: "https://me:hunter2@example.org/{name}_{year}.nc"',
            "id: [https://me:hunter2@a.org]",
            "https://a.org",
        ),
        ("datasets:", "", "datasets"),
    ],
)
def test_a_mistake_in_a_catalog_is_named(tmp_path, old, new, message):
    (tmp_path / "mine.yaml").write_text(MINE.replace(old, new))

    with pytest.raises(gf.InputError, match=message):
        gf.load_catalog([tmp_path / "mine.yaml"])


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("sst", {"source": "glory"}, "Did you mean 'glorys'"),
        ("t150", {"source": "glorys", "depth": 150}, "has no variable 't150'.*`variable`"),
        ("chlorophyll", {"source": "oisst"}, "has no variable 'chlorophyll'"),
        ("chl", {"source": "oisst"}, "has no variable 'chl'"),
        ("sst", {"source": "oisst", "depth": 150}, "no depth axis"),
        ("sst", {"source": "ersst", "step": "day"}, "Choose from: month"),
        ("v", {"source": "oisst", "derive": "oxycline_depth"}, "has no variable 'oxygen'"),
        ("nino3", {"source": "ersst"}, "Did you mean 'nino34'"),
        ("sla", {"source": "oisst", "derive": "anomaly"}, "has no variable 'sla'"),
        ("sst", {"source": "oisst", "climatology": True}, "needs its years"),
        ("sst", {}, "neither `path` nor `source`"),
    ],
)
def test_a_mistake_about_a_source_is_found_offline(name, keys, message):
    with pytest.raises(gf.InputError, match=message):
        plan_cube(GRID, PERIOD, {name: keys})


def test_a_users_settings_take_the_place_of_a_presets():
    variables = {
        "distance_to_shelf_break": {"source": "etopo", "derive": {"distance_to_shelf_break": 300}},
        "sst": {"source": "glorys", "derive": {"layer_mean": [0, 50]}},
    }

    shelf, layer = (
        v.attrs["processing"] for v in plan_cube(GRID, PERIOD, variables).dataset.values()
    )

    assert shelf.startswith("distance to the 300 m contour")
    assert layer.startswith("mean from 0 to 50 m")


def test_a_recipe_that_extends_a_pipeline_swaps_a_source_for_files(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: quickstart\nvariables: {t150: {path: t.nc}}")

    t150 = load_recipe(tmp_path / "mine.yaml").variable_keys()["t150"]

    assert t150 == {"path": str(tmp_path / "t.nc"), "variable": "temperature", "depth": 150}

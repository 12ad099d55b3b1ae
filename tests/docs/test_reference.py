import json
import runpy
from importlib.resources import files

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

import geofish as gf
from geofish.cli.commands import app
from geofish.core.documents import read_yaml
from geofish.study.loading import load_recipe
from tests.docs.pages import ROOT, schema_validator

RECIPES = [
    *sorted(ROOT.glob("pipelines/*.yaml")),
    *sorted(ROOT.glob("tests/studies/*.yaml")),
    *(files("geofish.study") / name for name in ("demo.yaml", "template.yaml")),
]
CUBE = """grid: {west: 0, east: 10, south: 0, north: 10, resolution: 1/12}
period: {start: 2009, end: 2010-06}
variables: {sst: {path: sst.nc}}
"""
LANDINGS = "period: {start: 2009, end: 2020}\nrecords: {path: landings.csv}\n"


def test_the_reference_and_the_schema_are_those_of_the_code():
    generated = runpy.run_path(ROOT / "docs/generate.py")["generated"]()

    stale = [n for n, text in generated.items() if (ROOT / "docs" / n).read_text("utf-8") != text]

    assert not stale, "Run `make docs`."


def test_the_command_prints_a_valid_schema():
    schema = json.loads(CliRunner().invoke(app, ["schema"]).stdout)

    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema == schema_validator().schema


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_schema_takes_every_recipe_of_the_project(path):
    schema_validator().validate(read_yaml(path, "recipe"))


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (CUBE + "models: gam\ntune: true\nuncertainty: true\nnovelty: aoa", True),
        (CUBE + "models: {mine: {model: gam, tune: null}, glm: null}", True),
        (CUBE + "records: [{path: a.csv}]\ngrades: {quantiles: 1/3}", True),
        (CUBE + "records: {path: [a.csv, b.csv]}", True),
        (CUBE + "scenarios: {a: {sst: {add: [1, 2]}}, b: {sst: {replace: b.nc}}}", True),
        (CUBE + "scenarios:\nvalidation: {test: false, independent: 2010}", True),
        (LANDINGS + "forecast:", True),
        (LANDINGS + "index: {catchability: flag}", True),
        (CUBE + "modles: [gam]", False),
        (CUBE + "records: a.csv", False),
        (CUBE + "validation: {folds: 1}", False),
        (CUBE + "validation: {scheme: random}", False),
        (CUBE + "scenarios: {a: {sst: 2.2}}", False),
        (CUBE + "scenarios: {a: {sst: {add: true}}}", False),
        (CUBE + "report: {models: [a, b, c, d, e, f]}", False),
        (CUBE.replace("path:", "paht:"), False),
        (CUBE.replace(", resolution: 1/12", ""), False),
        (LANDINGS, False),
        (LANDINGS + "forecast: {horizon: 25}", False),
        (LANDINGS + "forecast: true\nscenarios: {a: {sst: {add: 1}}}", False),
        (LANDINGS + "index: {family: gaussian}", False),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_the_schema_judges_a_recipe_as_geofish_does(text, is_valid):
    keys = yaml.safe_load(text)

    assert schema_validator().is_valid(keys) == is_valid
    if is_valid:
        load_recipe(keys)
    else:
        with pytest.raises(gf.RecipeError):
            load_recipe(keys)

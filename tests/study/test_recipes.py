from pathlib import Path

import pytest

import geofish as gf
from geofish.study.loading import load_recipe
from geofish.study.starters import write_template

BASE = """grid: {west: 130, east: -130, south: -50, north: 0, resolution: 1/12}
period: {start: 2009-01, end: 2010-06-30}
variables:
  sst: {path: sst.nc}
  t150: {path: t.nc, depth: 0150}
"""


@pytest.fixture
def load(tmp_path):
    def load_text(text, **options):
        (tmp_path / "recipe.yaml").write_text(text, encoding="utf-8")
        return load_recipe(tmp_path / "recipe.yaml", **options)

    return load_text


def test_values_mean_what_they_look_like(load, tmp_path):
    recipe = load("\ufeff" + BASE + "title: 2009\nscenarios:\nmodels: xgboost\n")

    assert recipe.grid.value().shape == (600, 1200)
    assert str(recipe.period.value()) == "2009-01 to 2010-06"
    assert (recipe.variables["t150"].depth, recipe.title, list(recipe.models)) == (
        150,
        "2009",
        ["xgboost"],
    )
    assert Path(recipe.variables["sst"].path) == tmp_path / "sst.nc"


def test_extends_overrides_key_by_key_and_paths_stay_with_their_file(load, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/base.yaml").write_text(BASE)
    text = "extends: base/base.yaml\ngrid: {resolution: 5}\n"
    text += "variables: {t150: null, chl: {path: chl.nc}}"

    recipe = load(text)

    assert recipe.grid.value() == gf.Grid(130, -130, -50, 0, 5)
    assert [Path(v.path) for v in recipe.variables.values()] == [
        tmp_path / "base/sst.nc",
        tmp_path / "chl.nc",
    ]
    assert {Path(v.path).parent for v in load(text, data=tmp_path / "base").variables.values()} == {
        tmp_path / "base"
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "modles: [xgboost]", "modles: Unknown key. Did you mean 'models'"),
        (BASE.replace("depth", "dept"), "variables.t150.dept: Unknown key. Did you mean 'depth'"),
        (BASE + "scenarios: {a: {sst: {ad: 1}}}", "scenarios.a.sst.ad: .* Did you mean 'add'"),
        (
            BASE + "scenarios: {a: {sst: 2.2}}",
            "Found 2.2; expected keys such as replace, scale, add",
        ),
        (BASE + "scenarios: {a: {sst: {add: 2,2}}}", "scenarios.a.sst.2"),
        (BASE + "validation: {test: {strat: 2018}}", "Did you mean 'start'"),
        (BASE.replace("0150", "yes"), "expected a number"),
        (BASE.replace("0150", ".nan"), "finite"),
        (BASE.replace("north: 0, ", ""), "grid: Give north too"),
        (BASE.replace("-50", "50"), "grid: The grid has south 50"),
        (BASE.replace("06-30", "06-31"), "period.end: Cannot read '2010-06-31'"),
        (BASE + "  sst: {path: other.nc}", "'sst' is given a second time on line 6"),
        (BASE + "  ../up: {path: other.nc}", "Cannot call a variable"),
        (BASE + "  depth: {path: other.nc}", "is taken"),
        (BASE + "  chl: {source: glorys, depth: [0, 100]}", "layer_mean"),
        (BASE + "extends: recipe.yaml", "without end"),
        (BASE + "title: !!python/object/apply:os.getcwd []", "Cannot read the recipe"),
        (BASE + "title: " + "[" * 5000, "nested more than 20"),
        (BASE + "title: &a [*a]", "more than 100,000 values"),
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "more than 100,000",
        ),
        ("- a list", "not a recipe"),
        ("grid: {west", "line 1"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(gf.RecipeError, match=f"(?s){message}"):
        load(text)


def test_the_template_is_a_valid_recipe_and_overwrites_nothing(tmp_path):
    write_template(tmp_path / "recipe.yaml")

    assert load_recipe(tmp_path / "recipe.yaml").scenarios["warmer"]["sst"].add == 2.2
    with pytest.raises(gf.StoreError, match="exists already"):
        write_template(tmp_path / "recipe.yaml")


def test_a_space_that_only_looks_like_one_is_named(tmp_path):
    (tmp_path / "recipe.yaml").write_text("title:\u00a0Pasted\nsimulated: true", encoding="utf-8")

    with pytest.raises(gf.RecipeError, match="no-break spaces"):
        gf.run(tmp_path / "recipe.yaml", tmp_path / "out")

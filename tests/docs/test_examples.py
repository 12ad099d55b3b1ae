import re
import shlex
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest
import typer
import yaml

import geofish as gf
from geofish.cli.commands import app
from geofish.learners.registry import LEARNERS, Learner
from geofish.study.checking import check_recipe
from tests.docs import givens
from tests.docs.pages import BLOCK, PAGES, ROOT, examples, schema_validator
from tests.helpers import habitat_table

# These have tests of their own.
_OWN = ("tutorial.md", "architecture.md")
PYTHON, RECIPES = (
    [each for each in examples(language) if each.is_run and each.page.name not in _OWN]
    for language in ("python", "yaml")
)


@pytest.fixture(scope="module")
def files(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("givens")
    givens.write_files(folder, data)
    return folder


@pytest.fixture(scope="module")
def common(files):
    return givens.common_names(files)


@pytest.fixture
def _among_the_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files", symlinks=True))


@pytest.mark.usefixtures("_among_the_files")
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("page", dict.fromkeys(each.page.name for each in PYTHON))
def test_a_pages_python_runs(page, common):
    names = common | givens.names_of_page(page, common)

    for example in PYTHON:
        if example.page.name == page:
            example.execute(names)


@pytest.mark.usefixtures("_among_the_files")
@pytest.mark.parametrize("example", RECIPES, ids=str)
def test_a_recipe_passes_the_schema_and_the_check(example):
    keys = yaml.safe_load(example.text)
    if "datasets" in keys:
        Path("catalog.yaml").write_text(example.text, encoding="utf-8")
        assert keys["datasets"].keys() < gf.load_catalog(["catalog.yaml"]).keys()
        return
    if not keys.keys() & {"forecast", "index", "extends"}:
        is_cube = keys.keys() <= {"zones", *givens.CUBE_KEYS}
        base = givens.CUBE_KEYS if is_cube else givens.STUDY_KEYS
        keys = base | givens.KEYS_OF_PAGE.get(example.page.name, {}) | keys

    schema_validator().validate(keys)
    assert re.match("The recipe is (ready|valid)", check_recipe(keys)[-1])


def test_the_learner_of_the_architecture_page_fits_and_is_stored(monkeypatch, tmp_path):
    page, module = ROOT / "docs/architecture.md", ModuleType("geofish.learners.nearest")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    examples("python", [page])[0].execute(vars(module))
    row = eval(re.search(r"`(Learner\(.*?)`", page.read_text("utf-8"))[1], {"Learner": Learner})
    monkeypatch.setitem(LEARNERS, row.name, row)
    table = habitat_table(200)

    gf.fit(table, model="nearest", settings={"count": 1}).save(tmp_path / "nearest.geofish")

    predicted = gf.predict(gf.load_model(tmp_path / "nearest.geofish"), table)
    assert predicted.to_numpy() == pytest.approx(table["cpue"].to_numpy(), rel=1e-5)


def test_every_command_that_is_shown_can_be_parsed():
    commands = typer.main.get_command(app).commands
    shown = [
        shlex.split(line, comments=True)
        for example in examples("sh")
        for line in re.findall(r"^geofish (.*)", example.text.replace("\\\n", ""), re.MULTILINE)
    ]

    assert shown
    for name, *arguments in shown:
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_functions_that_exist(page):
    assert set(re.findall(r"\bgf\.(\w+)", page.read_text("utf-8"))) <= set(gf.__all__)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    text, broken = BLOCK.sub("", page.read_text("utf-8")), []
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', text):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")

    assert not broken

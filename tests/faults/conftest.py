import shutil
from collections import Counter
from functools import cache
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

import geofish as gf
from geofish.cube import blocks
from geofish.forecast import jobs
from geofish.report import page
from geofish.study import fit_stage, refits
from tests.faults.studies import WRITERS, results_in


@pytest.fixture
def _blank_figures(monkeypatch):
    """Drawing would take most of each run's time. One file is still written."""
    draw_all = page._draw_all

    def blank(drawers, *others):
        return draw_all({next(iter(drawers)): lambda: Figure((0.1, 0.1))}, *others)

    monkeypatch.setattr(page, "_draw_all", blank)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    @cache
    def run(kind):
        folder = tmp_path_factory.mktemp(kind)
        recipe = WRITERS[kind](folder)
        gf.run(recipe, folder / "out")
        return recipe, results_in(folder / "out")

    return run


@pytest.fixture
def study(first_run, tmp_path, _blank_figures):
    """Gives a kind's recipe, a copy of the folder of its uninterrupted run, and those results."""

    def copied(kind="habitat"):
        recipe, results = first_run(kind)
        shutil.copytree(recipe.with_name("out"), tmp_path / "out")
        return SimpleNamespace(recipe=recipe, out=tmp_path / "out", results=results)

    return copied


@pytest.fixture
def work_of(monkeypatch):
    """Runs a recipe, and counts the blocks of each store, the fits and the searches that took."""
    done = []

    def note(module, name, kind):
        function = getattr(module, name)

        def noted(*arguments, **options):
            done.append(kind if isinstance(kind, str) else kind(str(arguments)))
            return function(*arguments, **options)

        monkeypatch.setattr(module, name, noted)

    note(blocks, "_write_block", lambda place: "maps" if "maps.zarr" in place else "cube")
    note(fit_stage, "compare", "fit")
    note(refits, "compare", "refit")
    note(jobs, "write_note", "search")

    def run(recipe, out):
        done.clear()
        gf.run(recipe, out)
        return dict(Counter(done))

    return run

"""The cache of compiled code may cost time, but never stops a run or changes a result."""

import importlib.util
import sys

import numpy as np
import pytest

from tests.faults.children import FINISHED, KILLED, before_writing, find_no_space, in_child, kill

SOURCE = """
from geofish.core.compiling import njit, vectorize

@njit(cache=True)
def shifted(x):
    return x + {0}

@vectorize(cache=True)
def each_shifted(x):
    return x + {0}
"""


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports a module of kernels anew, as a new process would."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def load(shift=1):
        (tmp_path / "kernels.py").write_text(SOURCE.format(shift))
        spec = importlib.util.spec_from_file_location("kernels", tmp_path / "kernels.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "kernels", module)
        spec.loader.exec_module(module)
        return module

    return load


def test_code_is_compiled_once_for_each_signature(imported, tmp_path):
    first = imported()
    first.shifted(1), first.shifted(1.5), first.each_shifted(np.ones(1))
    written = {file: file.stat().st_ino for file in tmp_path.rglob("*.nbc")}

    second = imported()

    assert (second.shifted(1), second.shifted(1.5), *second.each_shifted(np.ones(1))) == (2, 2.5, 2)
    assert sum(second.shifted.stats.cache_hits.values()) == 2
    assert len(written) == 3
    assert {file: file.stat().st_ino for file in tmp_path.rglob("*.nbc")} == written


@pytest.mark.parametrize("kept", [0, 0.5])
def test_damaged_code_is_compiled_again(imported, tmp_path, kept):
    imported().shifted(1)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])

    assert imported().shifted(1) == 2


@pytest.mark.parametrize(("fault", "outcome"), [(kill, KILLED), (find_no_space, FINISHED)])
def test_an_earlier_versions_code_is_never_run(imported, fault, outcome):
    imported(1).shifted(1)

    assert in_child(lambda: imported(2).shifted(1), before_writing("*.nbc*", fault)) == outcome
    assert imported(2).shifted(1) == 3


def test_code_runs_where_nothing_can_be_cached(imported, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    monkeypatch.setenv("HOME", str(tmp_path / "__pycache__"))

    module = imported()

    assert (module.shifted(1), *module.each_shifted(np.ones(1))) == (2, 2)
    assert module.shifted.stats.cache_path is None

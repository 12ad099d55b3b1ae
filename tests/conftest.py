import gc
import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.economies import lighten_reports, share_repeated_work
from tests.stand_ins.loopback import keep_to_loopback

keep_to_loopback()
share_repeated_work()
gc.set_threshold(50_000)  # as the command line does
settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real sample data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GEOFISH_DATA", default)).resolve()
    if not (folder / "ocean").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No sample data in {folder}; set GEOFISH_DATA.")
    return folder


@pytest.fixture(autouse=True, scope="session")
def _no_logins(tmp_path_factory):
    """No test may find the developer's own logins, catalogs, proxies or cache."""
    own = ("COPERNICUS", "CDSAPI", "ECMWF", "AWS", "GEOFISH_CATALOGS")
    with pytest.MonkeyPatch.context() as patch:
        for name in [n for n in os.environ if n.startswith(own) or n.lower().endswith("_proxy")]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("GEOFISH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("GEOFISH_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True, scope="module")
def _reports_of_a_module(request):
    with pytest.MonkeyPatch.context() as patch:
        lighten_reports(patch, request.node)
        yield


@pytest.fixture(autouse=True)
def _reports_of_a_test(request):
    with pytest.MonkeyPatch.context() as patch:
        lighten_reports(patch, request.node)
        yield


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests marked `thorough`")


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("thorough")
    if marker and not item.config.getoption("thorough"):
        case = item.name.partition("[")[2]
        if "but" not in marker.kwargs or not re.search(marker.kwargs["but"], case):
            pytest.skip("needs --thorough, as in `make test-all`")


def pytest_collection_finish():
    """Else each collection of garbage walks through all that torch and the rest have imported."""
    gc.freeze()

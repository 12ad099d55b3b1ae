import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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

import types

import pytest
import yaml

from geofish.sources.services import cds_jobs, transfer
from tests.stand_ins import marine as marine_stand_in
from tests.stand_ins.cds import Cds
from tests.stand_ins.server import Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(transfer, "WAITS", (0.001,) * len(transfer.WAITS))
    monkeypatch.setattr(cds_jobs, "POLL_EVERY", (0.001, 0.001))
    server = Server()
    yield server
    server.close()


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    """Adds datasets to the catalog, or overrides their keys."""
    datasets = {}

    def add(name, **keys):
        about = (
            {"title": "Simulated", "licence": "None", "citation": "Simulated data."}
            if "service" in keys
            else {}
        )
        datasets[name] = about | keys
        (tmp_path / "catalog.yaml").write_text(
            yaml.safe_dump({"datasets": datasets}, sort_keys=False)
        )
        monkeypatch.setenv("GEOFISH_CATALOGS", str(tmp_path / "catalog.yaml"))

    return add


@pytest.fixture
def marine(server, monkeypatch):
    from copernicusmarine.core_functions import custom_s3_store_zarr_v3

    marine_stand_in.point_toolbox_at(server.url, monkeypatch.setattr)
    for name, value in marine_stand_in.LOGIN.items():
        monkeypatch.setenv(name, value)
    # The toolbox has no setting for its waits between tries, which come to minutes.
    no_wait = types.SimpleNamespace(sleep=lambda seconds: None)
    monkeypatch.setattr(custom_s3_store_zarr_v3, "time", no_wait)
    monkeypatch.setattr("botocore.endpoint.time", no_wait)
    monkeypatch.setattr("botocore.retries.bucket.TokenBucket.acquire", lambda *_, **__: True)
    return marine_stand_in.Marine(server)


@pytest.fixture
def era5(server, monkeypatch):
    stand_in = Cds(server)
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    return stand_in

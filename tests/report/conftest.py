from dataclasses import replace
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pytest
from shapely import box

import geofish as gf
from geofish.cube.store import open_store
from geofish.report import page
from tests.helpers import field, write_study
from tests.report.made import MARKUP


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A study across 180° with markup wherever a user can put it, and what its report saw."""
    folder, seen = tmp_path_factory.mktemp("report"), {}
    zones = {MARKUP: box(178, -14, 186, -2), "west": box(170, -20, 178, 0)}
    gpd.GeoDataFrame({"name": list(zones)}, geometry=list(zones.values()), crs=4326).to_file(
        folder / "zones.gpkg"
    )
    tracer = np.random.default_rng(0).random((20, 20))
    lat, lon = np.arange(-19.5, 0), np.arange(170.5, 190)
    field(tracer, lat, lon, "tracer", {"units": MARKUP}).to_netcdf(folder / "tracer.nc")
    recipe = write_study(
        folder,
        title=MARKUP,
        variables={name: {"path": f"{name}.nc"} for name in ("sst", "tracer")},
        zones={"path": "zones.gpkg"},
        models={"xgboost": {"settings": {"n_estimators": 20, "learning_rate": 0.3}}},
        scenarios={MARKUP: {"sst": {"add": 3}}},
    )
    summarise, drawers = page.summarise, page._drawers

    def noting(study):
        seen.update(study=study, summary=summarise(study))
        return seen["summary"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "summarise", noting)
        # One figure shows how they are stored; other tests draw the rest.
        patch.setattr(page, "_drawers", lambda *keys: {"prediction": drawers(*keys)["prediction"]})
        results = gf.run(recipe, folder / "out")
    maps = open_store(results.folder / "maps.zarr").compute()
    study = replace(seen["study"], maps=maps)
    return SimpleNamespace(
        folder=results.folder, report=results.report, study=study, summary=seen["summary"]
    )

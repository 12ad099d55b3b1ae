import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from shapely import box

import geofish as gf
from geofish.core.hashes import input_stamp
from geofish.study.checking import check_recipe
from geofish.study.inspection import inspect_file
from geofish.study.loading import load_recipe
from tests.helpers import variant, write_study

ZONES = {
    "<b>east</b>": box(178, -12, -174, -4),
    "=west": box(171, -14, 178, -4),
    "bay": box(174.2, -15.9, 174.6, -15.5),
}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zones")
    gpd.GeoDataFrame({"name": list(ZONES)}, geometry=list(ZONES.values()), crs=4326).to_file(
        folder / "zones.shp"
    )
    return write_study(folder, zones={"path": "zones.shp"}, export="csv")


@pytest.fixture(scope="module")
def results(recipe):
    return gf.run(recipe, recipe.parent / "out").folder


def test_only_the_zones_are_fitted_and_mapped(recipe, results):
    logbook = pd.read_csv(recipe.parent / "logbook.csv")
    is_inside = logbook.eval(
        "lat < -4 and ((178 < lon < 186 and lat > -12) or (171 < lon < 178 and lat > -14))"
    )

    assert len(pd.read_csv(results / "tables/matched.csv")) == is_inside.sum()
    prediction = xr.open_zarr(results / "maps.zarr")["prediction"][0, 0]
    assert prediction.sel(lat=slice(-14, 0)).count() == 8 * 8 + 7 * 10
    assert len(pd.read_csv(results / "tables/grid.csv")) == 60 * prediction.count()


def test_zonal_means_are_those_of_the_stores(results):
    means = pd.read_csv(results / "zonal_means.csv").query('zone == "\'=west"')
    west = {"lon": slice(171, 178), "lat": slice(-14, -4)}
    warmer = xr.open_zarr(results / "maps.zarr")["prediction"].sel(scenario="warmer")

    for rows, values in (
        (means.query("variable == 'sst'"), xr.open_zarr(results / "cube.zarr")["sst"]),
        (means.query("scenario == 'warmer'"), warmer),
    ):
        expected = values.sel(west).weighted(np.cos(np.radians(values["lat"]))).mean(["lat", "lon"])
        np.testing.assert_allclose(rows["mean"], expected, rtol=1e-5)


def test_the_report_shows_the_zones_and_says_which_borrowed(results):
    page = (results / "report.html").read_text()

    assert "For sst, every cell of these zones is land" in page
    assert "For prediction, every cell of these zones is land" in page
    assert "bay (60 km)" in page
    assert "&lt;b&gt;east" in page
    assert "<b>east" not in page
    assert (results / "figures/zones.png").exists()
    for name in ("zones.gpkg", "zones.geojson"):
        assert list(gpd.read_file(results / name)["zone"]) == list(ZONES)


def test_a_grid_without_bounds_goes_around_the_zones(recipe):
    bounds = dict.fromkeys(("west", "east", "south", "north"))

    lines = check_recipe(variant(recipe, grid=bounds))

    assert lines[1].startswith("Grid: 171°E to 174°W, 16°S to 4°S")
    with pytest.raises(gf.RecipeError, match="or `zones`"):
        check_recipe(variant(recipe, grid=bounds, zones=None))
    with pytest.raises(gf.InputError, match=r"part of these zones .*east"):
        check_recipe(variant(recipe, grid={"east": -177}))


def test_a_recipe_builds_coastal_waters(recipe):
    lines = check_recipe(variant(recipe, zones={"km": 100, "select": "=west"}))

    km2 = gf.coastal_zones(ZONES, 100, select="=west")["area_km2"][0]
    assert f"Zones: =west ({km2:,.0f} km²)" in lines
    assert inspect_file(str(recipe.parent / "zones.shp"))[1].endswith("178°E to 174°W, 12°S to 4°S")


def test_several_tables_are_joined_and_prepared(recipe):
    logbook = pd.read_csv(recipe.parent / "logbook.csv")
    logbook[:150].to_excel(recipe.parent / "first.xlsx", index=False)
    logbook[150:].rename(columns={"catch": "n"}).to_parquet(recipe.parent / "second.parquet")
    records = [{"path": "first.xlsx"}, {"path": "second.parquet", "columns": {"catch": "n"}}]
    prepare = {"aggregate": True, "exclude": "edge", "min_effort": 1000}

    lines = check_recipe(
        variant(recipe, zones=None, records=records, prepare=prepare, period={"step": "year"})
    )

    inner = logbook.query("171 < lon < 189 and lat < -1")
    count = inner.groupby([inner["date"].str[:4], "lon", "lat"]).ngroups
    assert f"Records: {count} of 400 rows (table)" in lines
    assert any(f"total {inner['catch'].sum():,}" in line for line in lines)


def test_a_real_study_leaves_out_points_on_land(recipe):
    def lines(**changes):
        return "\n".join(check_recipe(variant(recipe, zones=None, simulated=False, **changes)))

    logbook = pd.read_csv(recipe.parent / "logbook.csv")
    logbook["lat"] = logbook["lat"].clip(lower=-12)
    logbook.loc[:2, ["lon", "lat"]] = (178, -17.8)
    logbook.to_csv(recipe.parent / "landed.csv", index=False)

    assert "left out: 3 on land" in lines(records={"path": "landed.csv"})
    assert "left out" not in lines(records={"path": "landed.csv"}, prepare={"keep_on_land": True})


def test_an_edit_that_is_still_in_a_geopackages_log_counts_as_a_change(recipe):
    path = recipe.parent / "open.gpkg"
    gf.write_zones(ZONES, path)
    checked = load_recipe(variant(recipe, zones={"path": path.name}))

    with closing(sqlite3.connect(path)) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        before = [input_stamp(file) for file in checked.zone_files()]
        editor.execute("DELETE FROM zones WHERE zone = 'bay'")
        editor.commit()

        assert input_stamp(path) == before[0]
        assert [input_stamp(file) for file in checked.zone_files()] != before


def test_a_cell_that_is_mostly_outside_the_grid_still_counts_as_fished(recipe, tmp_path):
    logbook = pd.read_csv(recipe.parent / "logbook.csv").query("lon < 185").assign(cell_size=0)
    logbook.loc[logbook.index[0], ["lon", "lat", "cell_size"]] = (191.5, -2.5, 5)
    logbook.to_csv(recipe.parent / "edge.csv", index=False)

    gf.run(variant(recipe, zones=None, export=None, records={"path": "edge.csv"}), tmp_path)

    fished = xr.open_zarr(tmp_path / "maps.zarr")["fished"].sel(lon=slice(185, None))
    assert fished.sum() == fished.sel(lon=189.5, lat=slice(-5, 0)).sum() == 5

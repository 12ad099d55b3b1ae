import numpy as np
import pandas as pd
import pytest

import geofish as gf
from tests.helpers import field, months

GRID = gf.Grid(170, -170, -10, 10, 5)


def sets(**columns):
    defaults = {"time": "2009-01-15", "lon": 171.0, "lat": 1.0, "catch": 1.0, "effort": 1000.0}
    table = pd.DataFrame(defaults | columns).astype({"time": "datetime64[ns]"})
    return table.assign(cpue=1000 * table["catch"] / table["effort"])


def test_pooling_is_a_ratio_of_sums_with_a_least_effort():
    records = sets(lon=[171, 174, 176, 10], catch=[2, 6, 5, 5], effort=[100, 1900, 500, 500])

    pooled = gf.aggregate_records(records, GRID, "quarter", min_effort=1000)

    assert pooled.drop(columns=["time", "time_end"]).to_dict("records") == [
        {
            "lon": 172.5,
            "lat": 2.5,
            "cell_size": 5,
            "catch": 8,
            "effort": 2000,
            "cpue": 4,
            "records": 2,
        }
    ]
    assert str(pooled["time_end"][0].date()) == "2009-04-01"
    assert list(pooled.attrs["dropped"].values()) == [1, 1]


def test_a_point_on_an_edge_or_on_180_is_in_exactly_one_cell():
    world = gf.Grid(-180, 180, -90, 90, 5)
    records = sets(lon=[180, -180, 5.0], lat=[0, 0, 5.0])

    pooled = gf.aggregate_records(records, world)

    assert pooled[["lon", "lat", "records"]].values.tolist() == [[-177.5, 2.5, 2], [7.5, 7.5, 1]]
    assert gf.heat_map(records, world, min_records=1)["records"].sum() == 3


def test_a_climatology_pools_years_and_matches_a_cubes():
    records = sets(
        time=["2009-01-05", "2010-03-31", "2010-04-01"], catch=[1, 5, 7], effort=[1e3, 2e3, 1e3]
    )
    sst = field(np.arange(1, 5)[:, None, None], GRID.lat, GRID.lon, "sst", quarter=[1, 2, 3, 4])

    table = gf.match(gf.aggregate_records(records, GRID, "quarter", climatology=True), sst)

    assert table[["quarter", "cpue", "sst"]].values.tolist() == [[1, 2, 1], [2, 7, 2]]


def test_a_record_is_never_split():
    coarse = sets(
        lon=[172.5], lat=2.5, cell_size=5, time="2009-01-01", time_end=pd.Timestamp("2009-04")
    )

    with pytest.raises(gf.InputError, match="do not fit"):
        gf.aggregate_records(coarse, gf.Grid(170, 180, 0, 10, 1), "year")
    with pytest.raises(gf.InputError, match="longer `step`"):
        gf.aggregate_records(coarse, GRID, "month")


@pytest.mark.parametrize("seed", range(4))
def test_pooling_keeps_totals_and_may_go_in_stages(seed):
    generator = np.random.default_rng(seed)
    records = sets(
        time=generator.choice(pd.date_range("2009", "2011-12-31"), 500),
        lon=(generator.uniform(170, 190, 500) + 180) % 360 - 180,
        lat=generator.uniform(-10, 10, 500),
        catch=generator.poisson(3, 500),
        effort=generator.uniform(100, 3000, 500),
        fleet=generator.choice(["a", "b"], 500),
    )
    records = gf.with_presence(records, above=3)
    fine = gf.aggregate_records(records, gf.Grid(170, 190, -10, 10, 1), by="fleet")

    direct, staged = (gf.aggregate_records(each, GRID, "year") for each in (records, fine))

    pd.testing.assert_frame_equal(direct, staged)
    np.testing.assert_allclose(
        direct[["catch", "effort"]].sum(), records[["catch", "effort"]].sum()
    )
    whole = gf.aggregate_records(records, GRID, None).set_index(["lat", "lon"])["cpue"].to_xarray()
    np.testing.assert_allclose(gf.heat_map(records, GRID), whole, rtol=1e-6)
    np.testing.assert_allclose(*(gf.heat_map(each, GRID, "presence") for each in (records, fine)))


def test_presence_and_its_heat_map_need_enough_records():
    survey = sets(lon=[171] * 5 + [176] * 3, nasc=[0, 0.5, 3, 9, -999, 1, 1, 1])

    records = gf.with_presence(survey, "nasc", above=0.5)
    rate = gf.heat_map(records, GRID, "presence").sel(lat=2.5)

    np.testing.assert_array_equal(records["presence"][:5], [0, 0, 1, 1, np.nan])
    np.testing.assert_array_equal(rate[:2], [0.5, np.nan])
    assert rate["records"][:2].values.tolist() == [4, 3]
    assert gf.aggregate_records(records, GRID)["occurrence"].tolist() == [0.5, 1]


def test_edge_and_coastal_cells_are_left_out_but_atolls_do_not_count():
    places = {"edge": (167, -22), "Viti Levu": (176, -19), "Tuvalu": (179, -8), "outside": (0, 0)}
    records = sets(
        name=list(places), lon=[p[0] for p in places.values()], lat=[p[1] for p in places.values()]
    )
    grid = gf.Grid(165, -170, -25, 0, 5)

    assert list(gf.interior_records(records, grid)["name"]) == ["Tuvalu"]
    assert list(gf.interior_records(records, grid, coast=False)["name"]) == ["Viti Levu", "Tuvalu"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_exported_grid_has_what_its_cells_would_match(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("geofish.records.exporting._ROWS_AT_ONCE", 8)
    values = np.arange(48.0).reshape(3, 4, 4)
    values[:, 0, 0] = np.nan
    cube = field(values, GRID.lat, GRID.lon, "sst", time=months("2009", 3)).chunk().to_dataset()
    cube["chl"] = field(np.arange(1, 13)[:, None, None], GRID.lat, GRID.lon, month=range(1, 13))

    gf.write_grid(cube, tmp_path / f"grid.{suffix}", lags={"sst": [1]})

    grid = getattr(pd, f"read_{suffix}")(tmp_path / f"grid.{suffix}")
    assert list(grid["sst"]) == [value for value in range(16, 48) if value % 16]
    assert (grid["sst_lag1"] == grid["sst"] - 16).all()
    assert (grid["chl"] == grid["month"]).all()
    assert grid.loc[0, ["year", "lon", "lat"]].tolist() == [2009, 177.5, -7.5]


def test_an_exported_table_has_the_longitudes_of_its_cube(tmp_path):
    table = gf.match(sets(lon=[-172.0]), field(1, GRID.lat, GRID.lon))

    gf.write_table(table, tmp_path / "table.csv")

    assert pd.read_csv(tmp_path / "table.csv")["lon"].tolist() == [188]


def test_text_stays_text_in_an_exported_csv(tmp_path):
    records = sets(vessel=["=1+1", "Tui, II", None], lat=-1.0).rename(columns={"catch": "@n"})

    gf.write_table(records, tmp_path / "table.csv")

    written = pd.read_csv(tmp_path / "table.csv")
    assert written["vessel"].tolist()[:2] == ["'=1+1", "Tui, II"]
    assert (written["lat"][0], written["'@n"][0]) == (-1, 1)
    with pytest.raises(gf.StoreError, match="exists"):
        gf.write_table(records, tmp_path / "table.csv")

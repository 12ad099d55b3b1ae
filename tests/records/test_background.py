"""Presence-only records, all simulated."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import geofish as gf
from geofish.core.axes import great_circle_km
from geofish.study.loading import load_recipe
from geofish.study.observations import study_records
from geofish.validation.metrics import boyce_index

PACIFIC = gf.Grid(west=170, east=-140, south=0, north=50, resolution=5)


def sightings(count=200, seed=0, west=175, east=200, south=25, north=45):
    generator = np.random.default_rng(seed)
    days = pd.to_timedelta(generator.integers(0, 120, count), "D")
    places = generator.uniform([west, south], [east, north], (count, 2))
    return pd.DataFrame(places, columns=["lon", "lat"]).assign(time=pd.Timestamp(2010, 1, 1) + days)


def apart(first, second):
    columns = (first["lon"].values[:, None], first["lat"].values[:, None])
    return great_circle_km(*columns, second["lon"].values, second["lat"].values)


@given(st.integers(0, 1000), st.floats(50, 2000))
def test_thinning_leaves_no_near_pair_and_drops_no_lone_record(seed, km):
    records = sightings(60, seed)

    kept = gf.thin_records(records, km=km, seed=seed)

    is_same_month = records["time"].dt.month.values[:, None] == kept["time"].dt.month.values
    neighbours = pd.Series(((apart(records, kept) <= km) & is_same_month).sum(axis=1))
    assert (neighbours[kept.index] == 1).all()
    assert (neighbours >= 1).all()
    assert sum(kept.attrs.get("dropped", {}).values()) == len(records) - len(kept)


@pytest.mark.parametrize("step", ["month", None])
def test_thinning_by_cell_keeps_one_of_each(step):
    def keys(rows):
        months = rows["time"].dt.month * bool(step)
        return list(zip(rows["lon"] // 5, rows["lat"] // 5, months, strict=True))

    kept = gf.thin_records(sightings(), grid=PACIFIC, step=step)
    assert sorted(keys(kept)) == sorted(set(keys(sightings())))


def test_the_background_has_the_presences_times_and_is_even_by_area():
    records = sightings()

    both = gf.with_background(records, PACIFIC, ratio=50)

    background = both[both["is_background"]]
    assert (both["presence"] == ~both["is_background"]).all()
    assert background["time"].value_counts().equals(50 * records["time"].value_counts())
    southern = np.sin(np.radians(25)) / np.sin(np.radians(50))
    assert (background["lat"] < 25).mean() == pytest.approx(southern, abs=0.015)
    assert (background["lon"] < 180).mean() == pytest.approx(0.2, abs=0.015)
    assert both.equals(gf.with_background(records, PACIFIC, ratio=50))


def test_the_background_keeps_off_land():
    grid = gf.Grid(west=40, east=56, south=-26, north=-12, resolution=1)
    both = gf.with_background(sightings(50, 0, 52, 54, -25, -23), grid, ratio=40)
    in_madagascar = both["lon"].between(45, 47) & both["lat"].between(-23, -17)
    assert not in_madagascar.any()
    assert (both["lon"] < 43).any()


def test_the_background_keeps_near_the_presences_and_within_zones():
    zones = gpd.GeoDataFrame({"name": ["west"]}, geometry=[shapely.box(170, 0, 179, 50)], crs=4326)

    both = gf.with_background(sightings(), PACIFIC, within_km=200, zones=zones)

    nearest = apart(both[both["is_background"]], both[~both["is_background"]]).min(axis=1)
    assert 190 < nearest.max() <= 200
    assert both["lon"].max() <= 179


def test_a_target_group_lends_the_places_of_the_nearest_month():
    times = pd.to_datetime(["2010-01-05", "2010-04-20", "2010-04-21"])
    group = pd.DataFrame({"time": times, "lon": [-170.0, -160, -10], "lat": 40.0})

    both = gf.with_background(sightings(), PACIFIC, target_group=group)

    background = both[both["is_background"]]
    np.testing.assert_array_equal(
        background["lon"], np.where(background["time"].dt.month <= 2, 190, 200)
    )


def test_a_table_of_dates_and_positions_is_read(tmp_path):
    sightings(20).to_csv(tmp_path / "seen.csv", index=False)
    both = gf.with_background(gf.read_records(tmp_path / "seen.csv"), PACIFIC, ratio=2)
    assert both["presence"].tolist() == [1] * 20 + [0] * 40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: gf.with_background(r.assign(catch=0.0), PACIFIC), "presence alone"),
        (lambda r: gf.thin_records(r.assign(presence=0.0), km=5), "presence alone"),
        (lambda r: gf.thin_records(r), "either `km`"),
        (lambda r: gf.with_background(r, PACIFIC, ratio=10**9), "whole number from 1"),
        (lambda r: gf.with_background(r.assign(lat=-40.0), PACIFIC), "outside the grid"),
        (lambda r: gf.with_background(r, PACIFIC, target_group=r.assign(lat=-9.0)), "target group"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(gf.InputError, match=message):
        call(sightings(20))


@given(st.integers(0, 1000))
def test_the_boyce_index_is_that_of_a_plain_loop(seed):
    generator = np.random.default_rng(seed)
    present, background = generator.beta(2, 1.5, 40), generator.beta(1, 2, 300)
    predicted, width, ratios = np.r_[present, background], np.ptp(background) / 10, []
    for low in np.linspace(predicted.min(), predicted.max() - width, 101):
        found, expected = (
            np.mean((own >= low) & (own <= low + width + 1e-12)) for own in (present, background)
        )
        if found or expected:
            ratios.append(round(found / expected, 10) if expected else np.inf)
    kept = [r for r, following in zip(ratios, [*ratios[1:], None], strict=True) if r != following]

    found = boyce_index(np.r_[np.ones(40), np.zeros(300)], predicted)

    assert found == pytest.approx(spearmanr(kept, range(len(kept))).statistic)


def test_the_boyce_index_of_a_perfect_a_reversed_and_a_flat_map():
    even, observed = np.linspace(0, 1, 5000), np.repeat([1, 0], 5000)
    assert boyce_index(observed, np.r_[even**0.5, even]) > 0.999
    assert boyce_index(observed, np.r_[1 - even**0.5, even]) < -0.999
    assert np.isnan(boyce_index(observed, np.ones(10_000)))


def test_a_planted_preference_is_found_and_called_relative(tmp_path):
    def with_sst(rows):
        return rows.assign(sst=20 + 5 * np.sin(rows["lon"]) + 3 * np.cos(rows["lat"]))

    seen = with_sst(sightings(3000, 0, 170, 220, 0, 50))
    seen = seen[np.random.default_rng(0).random(3000) < np.exp((seen["sst"] - 28) / 3)]
    table = with_sst(gf.with_background(seen, PACIFIC, ratio=4))
    options = {"test": False, "scheme": "blocks", "also": []}

    result = gf.compare(table, "presence", ["sst"], ["glm", "gam"], metric="boyce", **options)

    assert result.score("selected", "validation", "boyce") > 0.9
    assert abs(result.score("climatology", "validation", "boyce")) < 0.5
    assert result.score("training_mean", "validation", "auc") == 0.5
    assert not {"accuracy", "kappa", "tss", "recall"} & set(result.metrics["metric"])
    result.model.save(tmp_path / "m.geofish")
    model = gf.load_model(tmp_path / "m.geofish")
    assert model.description == "relative suitability"
    assert len(model.cells) == len((seen[["lon", "lat"]] // 1).drop_duplicates())
    with pytest.raises(gf.InputError, match="background points as absences"):
        gf.compare(table, "presence", ["sst"], "glm", metric="accuracy", **options)
    with pytest.raises(gf.InputError, match="which these records lack"):
        gf.compare(
            table.drop(columns="is_background"), "presence", ["sst"], metric="boyce", **options
        )


def test_a_recipe_thins_and_takes_its_background_from_other_species(tmp_path):
    own, others = (sightings(150, seed).assign(species=n) for seed, n in enumerate(("a", "b")))
    pd.concat([own, others]).to_csv(tmp_path / "seen.csv", index=False)
    keys = {
        "grid": {"west": 170, "east": -140, "south": 0, "north": 50, "resolution": 5},
        "period": {"start": 2010, "end": 2010},
        "variables": {"sst": {"path": "sst.nc"}},
        "records": {"path": "seen.csv", "species": "a"},
        "target": "presence",
    }
    prepare = {"thin": True, "background": {"ratio": 3, "target_group": "b"}}
    zones = gpd.GeoDataFrame({"zone": ["west"]}, geometry=[shapely.box(170, 0, 180, 50)], crs=4326)

    both, _ = study_records(load_recipe(keys | {"prepare": prepare}, tmp_path), zones)

    present, background = both[~both["is_background"]], both[both["is_background"]]
    own, others = (rows[rows["lon"] < 180] for rows in (own, others))
    assert len(present) == own.groupby([own["lat"] // 5, own["time"].dt.month]).ngroups
    assert len(background) == 3 * len(present)
    assert apart(background, others).min(axis=1).max() < 0.01
    with pytest.raises(gf.InputError, match="background: true"):
        study_records(load_recipe(keys, tmp_path), None)

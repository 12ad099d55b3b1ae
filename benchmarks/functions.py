"""Every public function, at a usual size and at ten times it."""

import inspect
import uuid

import xarray as xr

import geofish as gf
from benchmarks.harness import best, figure
from benchmarks.projections import computed
from benchmarks.world import GLOBE, PACIFIC, WARMER, World

# These have tables of their own.
ELSEWHERE = {"fetch", "run"}


def new(world, suffix):
    return world.folder / f"{uuid.uuid4().hex}{suffix}"


KEYWORDS = {
    "compare": {"models": ["xgboost", "gam"], "scheme": "blocks"},
    "bootstrap": {"replicates": 5},
    "thin_records": {"km": 25},
    "period_means": {"rest": "later"},
}
# For each function, its arguments from a world.
CALLS = {
    "open_field": lambda w: [w.file],
    "open_cube": lambda w: [w.cube_path],
    "load_catalog": lambda w: [],
    "build_cube": lambda w: [new(w, ".zarr"), GLOBE, w.period, {"sst": {"path": w.file}}],
    "write_cube": lambda w: [w.cube, new(w, ".zarr")],
    "regrid": lambda w: [w.sst, gf.Grid(*GLOBE.box, 2)],
    "valid_fraction": lambda w: [w.sst, gf.Grid(*GLOBE.box, 2)],
    "resample": lambda w: [w.daily, "month"],
    "climatology": lambda w: [w.sst],
    "anomaly": lambda w: [w.sst],
    "lag": lambda w: [w.sst, 2],
    "rolling_mean": lambda w: [w.daily, 30],
    "fill_gaps": lambda w: [w.daily, 3],
    "front_strength": lambda w: [w.sst],
    "box_mean": lambda w: [w.sst, -170, -120, -5, 5],
    **{name: lambda w: [w.cube["chl"]] for name in ("log", "log10")},
    **{
        name: lambda w: [w.cube["uo"], w.cube["vo"]]
        for name in ("speed", "kinetic_energy", "eddy_kinetic_energy")
    },
    **{
        name: lambda w: [w.columns["thetao"]]
        for name in ("at_bottom", "heat_content", "isothermal_layer_depth")
    },
    "at_depth": lambda w: [w.columns["thetao"], 150],
    "isotherm_depth": lambda w: [w.columns["thetao"], 15],
    **{name: lambda w: [w.columns["thetao"], 0, 300] for name in ("layer_mean", "layer_minimum")},
    "mixed_layer_depth": lambda w: [w.columns["thetao"], w.columns["so"]],
    **{
        name: lambda w: [w.columns["o2"]]
        for name in ("oxycline_depth", "oxygen_minimum", "oxygen_minimum_depth")
    },
    **{name: lambda w: [w.relief] for name in ("sea_floor_depth", "distance_to_shelf_break")},
    "distance_to_coast": lambda w: [w.fine_grid],
    "read_profiles": lambda w: [w.argo],
    "grid_profiles": lambda w: [w.profiles, PACIFIC, gf.Period(1920, 1921)],
    "read_zones": lambda w: [w.zones_file],
    "write_zones": lambda w: [w.zones, new(w, ".gpkg")],
    "coastal_zones": lambda w: [w.islands, 100],
    **{name: lambda w: [w.sst[:24], w.zones] for name in ("zonal_mean", "zonal_stats", "clip")},
    **{name: lambda w: [w.logbook] for name in ("read_records", "read_landings")},
    "combine_records": lambda w: [[w.records[::2], w.records[1::2]]],
    "aggregate_records": lambda w: [w.records, PACIFIC],
    **{name: lambda w: [w.records, PACIFIC] for name in ("heat_map", "interior_records")},
    "pooled_cpue": lambda w: [w.records, "region"],
    "with_presence": lambda w: [w.records],
    "thin_records": lambda w: [w.sightings],
    "with_background": lambda w: [w.sightings, PACIFIC],
    "match": lambda w: [w.records, w.cube],
    "sample_cells": lambda w: [w.cube, 10_000 * w.size],
    "write_table": lambda w: [w.records, new(w, ".csv")],
    "write_grid": lambda w: [w.cube.isel(time=slice(w.size)), new(w, ".csv")],
    "agreement": lambda w: [w.table, w.table.assign(sst=w.table["sst"] + 1), ["sst", "chl"]],
    **{name: lambda w: [w.table] for name in ("fit", "compare", "bootstrap")},
    "load_model": lambda w: [w.model_file],
    "standardise": lambda w: [w.fishery],
    **{
        name: lambda w: [w.model, w.cube]
        for name in ("predict", "prediction_intervals", "novelty", "outlook")
    },
    "explain": lambda w: [w.model, w.cube.isel(time=slice(2 * w.size))],
    "perturb": lambda w: [w.cube, WARMER["warmer"]],
    "adjust_bias": lambda w: [w.sst[-6:], w.sst, w.sst],
    "project": lambda w: [w.model, w.cube, WARMER],
    "uncertainty": lambda w: [w.replicates, w.cube.isel(time=slice(2 * w.size))],
    "write_maps": lambda w: [w.maps[["prediction"]], new(w, ".nc")],
    "indicators": lambda w: [w.maps],
    "ensemble_change": lambda w: [w.maps],
    "period_means": lambda w: [
        w.maps["prediction"],
        {"first": 1920},
    ],
    "composites": lambda w: [w.maps["prediction"], w.index, 0.1],
    "suitability": lambda w: [w.habitats["hsi"], w.cube],
    "water_types": lambda w: [w.habitats["water_types"], w.cube],
    "describe_water_types": lambda w: [w.habitats["water_types"], gf.with_presence(w.table)],
    "response_curve": lambda w: [w.model, w.table, "sst"],
    **{name: lambda w: [w.shares] for name in ("importance", "dominant_driver", "to_shap")},
    "effect_curve": lambda w: [w.shares, "sst"],
    **{name: lambda w: [w.gwr, w.sites] for name in ("coefficients", "geoshapley")},
    "recovered_coefficients": lambda w: [w.local_shares],
    "morans_i": lambda w: [w.sites, "cpue"],
    "make_panels": lambda w: [w.records, "region", "month"],
    "match_zones": lambda w: [w.panels, w.cube, w.zones[: 16 * w.size]],
    "forecast_panels": lambda w: [w.landings, "catch", "region", [], []],
    "load_forecaster": lambda w: [w.forecaster_file],
}


def call(name, world):
    """Whatever is lazy in the result is computed, and dropped."""
    keywords = {"land": world.islands} if name == "coastal_zones" else KEYWORDS.get(name, {})
    result = getattr(gf, name)(*CALLS[name](world), **keywords)
    if isinstance(result, xr.Dataset | xr.DataArray) and name not in ("build_cube", "write_cube"):
        fields = result.values() if isinstance(result, xr.Dataset) else [result]
        computed(field for field in fields if field.chunks)


def seconds(name, world):
    CALLS[name](world)
    first = best(lambda: call(name, world), 1)
    return first if world.size > 1 and first > 2 else min(first, best(lambda: call(name, world), 1))


def functions(folder):
    public = {name for name in gf.__all__ if inspect.isfunction(getattr(gf, name))}
    assert public == {*CALLS, *ELSEWHERE}, public ^ {*CALLS, *ELSEWHERE}
    worlds = [World(folder / str(size), size) for size in (1, 10)]
    for world in worlds:
        world.folder.mkdir()
    for name in CALLS:
        usual, tenfold = (f"{figure(seconds(name, world))} s" for world in worlds)
        yield {"Function": f"`{name}`", "Usual size": usual, "Ten times it": tenfold}

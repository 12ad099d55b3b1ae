"""Time and peak memory of whole processes, at a usual size and at ten times it."""

import os
import sys

import numpy as np

import geofish as gf
from benchmarks.harness import timed_process, write_ocean
from benchmarks.projections import fitted, simulated_cube

OPENING = """
import sys, geofish as gf
model, cube = gf.load_model(sys.argv[1]), gf.open_cube(sys.argv[2])
warmer = {"warmer": {"sst": {"add": [1, 2]}}}
"""
MAPS = {
    "`predict`": "gf.predict(model, cube)",
    "`explain`": "gf.explain(model, cube)",
    "`novelty`: MESS": "gf.novelty(model, cube, 'mess')",
    "… ExDet": "gf.novelty(model, cube, 'exdet')",
    "… area of applicability": "gf.novelty(model, cube, 'aoa')",
    "`project`, two scenarios": "gf.project(model, cube, warmer)",
}
BUILD = """
import sys, geofish as gf
source, cube, years = sys.argv[1:]
grid, period = gf.Grid(120, -90, -35, 35, 0.25), gf.Period(1920, 1919 + int(years), "day")
gf.build_cube(cube, grid, period, {"sst": {"path": source}})
"""
NETWORK = """
import sys, torch, geofish as gf
from benchmarks.spatial import FEATURES, PLACE, simulated
table = simulated(int(sys.argv[1]), 500)
gf.fit(table, "y", FEATURES, "gnnwr", location=PLACE, settings={"epochs": 5})
"""


def row(job, code, *sizes):
    usual, tenfold = (timed_process(sys.executable, "-c", code, *own) for own in sizes)
    return {"Job": job, "Usual size": usual, "Ten times it": tenfold}


def maps(folder):
    cubes = [folder / f"{steps}.zarr" for steps in (6, 60)]
    fitted(simulated_cube(cubes[0], 6), "xgboost").save(folder / "model")
    simulated_cube(cubes[1], 60)
    sizes = [(folder / "model", cube, folder / "maps.zarr") for cube in cubes]
    for name, job in MAPS.items():
        yield row(name, f"{OPENING}gf.write_maps({job}, sys.argv[3])", *sizes)
    yield row(
        "… and their `indicators`",
        f"{OPENING}gf.indicators(gf.project(model, cube, warmer))",
        *sizes,
    )


def beyond_memory(folder):
    """The tenfold file is an eighth larger than this machine's memory, or more."""
    lat, lon = -35 + np.arange(841) / 12, 120 + np.arange(1801) / 12
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    years = int(np.ceil(1.125 * memory / (10 * 365 * 2 * lat.size * lon.size)))
    sizes = [(folder / f"{n}.nc", folder / f"daily{n}.zarr", n) for n in (years, 10 * years)]
    for source, _, count in sizes:
        write_ocean(source, int(np.ceil(365.25 * count)), lat, lon, daily=True)
    gigabytes = " and ".join(f"{own[0].stat().st_size / 1e9:.1f}" for own in sizes)
    yield row(f"`build_cube` from {gigabytes} GB", BUILD, *sizes)

    table = gf.sample_cells(gf.open_cube(sizes[0][1]), 5000)
    gf.fit(table.assign(cpue=np.exp(-(((table["sst"] - 22) / 3) ** 2)))).save(folder / "daily")
    sizes = [(folder / "daily", cube, folder / "maps.zarr") for _, cube, _ in sizes]
    yield row(
        "… and `predict` on it",
        f"{OPENING}gf.write_maps(gf.predict(model, cube), sys.argv[3])",
        *sizes,
    )


def memory(folder):
    yield from maps(folder)
    yield row("GNNWR, 10,000 and 100,000 rows", NETWORK, [10_000], [100_000])
    yield from beyond_memory(folder)

"""Conservative regridding beside reading alone, xarray-regrid, xESMF and CDO."""

import json
import sys
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.harness import PEERS, Contest, best_process, timed_process, write_ocean

CONTENDERS = Path(__file__).with_name("contenders.py")
PACIFIC = {"west": 130, "east": 280, "south": -50, "north": 20}
TWELFTHS = -50 + np.arange(840) / 12, 130 + np.arange(1800) / 12
GLOBE = {"west": -180, "east": 180, "south": -90, "north": 90}
QUARTERS = (np.arange(720) + 0.5) / 4 - 90, (np.arange(1440) + 0.5) / 4 - 180
# Time steps in a dask chunk; each peer gets its best.
CHUNKS = (1, 4, 12)
# Name: the input's steps, axes and storage; the box; the target resolutions; whether xESMF runs.
CASES = {
    "120 × 840 × 1800": (120, TWELFTHS, {}, PACIFIC, (5, 0.25), True),
    "1200 × 840 × 1800": (1200, TWELFTHS, {}, PACIFIC, (5,), False),
    "365 × 720 × 1440, global, compressed": (
        365,
        QUARTERS,
        {"daily": True, "zlib": True, "complevel": 1, "chunksizes": (1, 720, 1440)},
        GLOBE,
        (1,),
        False,
    ),
    "120 × 420 × 900, compressed along time": (
        120,
        (-50 + np.arange(420) / 6, 130 + np.arange(900) / 6),
        {"zlib": True, "complevel": 1, "chunksizes": (120, 30, 30)},
        PACIFIC,
        (1,),
        False,
    ),
    "12 × 140 × 300": (
        12,
        (-49.75 + np.arange(140) / 2, 130.25 + np.arange(300) / 2),
        {},
        PACIFIC,
        (5,),
        True,
    ),
}


def contend(tool, path, grid, folder, python=sys.executable, chunks=CHUNKS, repeats=4):
    """The best time inside the process, and the result."""
    result = folder / f"{tool}.npy"
    runs = [
        timed_process(python, CONTENDERS, tool, path, json.dumps(grid), steps, repeats, result)
        for steps in chunks
    ]
    return min(float(run.printed) for run in runs), np.load(result)


def run_cdo(path, grid, folder):
    size = grid["resolution"]
    description = {
        "gridtype": "lonlat",
        "xsize": round((grid["east"] - grid["west"]) / size),
        "ysize": round((grid["north"] - grid["south"]) / size),
        "xfirst": grid["west"] + size / 2,
        "yfirst": grid["south"] + size / 2,
        "xinc": size,
        "yinc": size,
    }
    (folder / "grid.txt").write_text(
        "".join(f"{key} = {value}\n" for key, value in description.items())
    )
    command = ("-s", "-b", "F32", f"remapcon,{folder / 'grid.txt'}", path, folder / "cdo.nc")
    runs = [best_process(PEERS / "cdo", "-P", threads, *command, repeats=2) for threads in (1, 2)]
    with xr.open_dataset(folder / "cdo.nc") as result:
        return min(runs).seconds, result["sst"].values


def difference(result, reference):
    """The largest relative one, where both have a value."""
    return np.nanmax(np.abs(result / reference - 1))


def contests(name, path, grid, folder, chunks, with_xesmf):
    job, is_coarse = f"{name}, to {grid['resolution']}°", grid["resolution"] == 5
    seconds, own = contend("geofish", path, grid, folder, chunks=(0,))
    reading = contend("reading", path, grid, folder, chunks=chunks)[0]
    yield Contest(job, seconds, "reading alone", reading, 1 / 1.3 if is_coarse else None)

    other, values = contend("xarray_regrid", path, grid, folder, chunks=chunks, repeats=2)
    # It takes the cells at the poles for smaller than they are.
    tolerance = 0.03 if grid["north"] == 90 else 1e-4
    yield Contest("", seconds, "xarray-regrid", other, 3, difference(own, values), tolerance)
    if with_xesmf:
        other, values = contend("xesmf", path, grid, folder, PEERS / "python", (12,), 1)
        yield Contest("", seconds, "xESMF", other, 20, difference(own, values), 1e-2)

    whole = best_process(
        sys.executable, CONTENDERS, "geofish", path, json.dumps(grid), 0, 1, folder / "whole.npy"
    )
    other, values = run_cdo(path, grid, folder)
    apart = difference(own, values) if np.array_equal(np.isnan(own), np.isnan(values)) else np.inf
    target = 2 if name.startswith("1200") else None
    yield Contest("… whole process", whole.seconds, "CDO", other, target, apart)


def regridding(folder):
    for name, (steps, axes, storage, box, resolutions, with_xesmf) in CASES.items():
        path = write_ocean(folder / "sst.nc", steps, *axes, **storage)
        stored = storage.get("chunksizes", (1,))[0]
        for resolution in resolutions:
            grid = {**box, "resolution": resolution}
            chunks = CHUNKS if stored == 1 else (stored,)
            yield from contests(name, path, grid, folder, chunks, with_xesmf)

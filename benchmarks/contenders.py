"""One regridding job by one tool, in a process of its own; prints its best time in seconds.

A time runs from opening the file to the result in memory, weights included, imports not.
Run as a script, so that xESMF's own Python needs nothing of geofish.
"""

import json
import sys
import time

import numpy as np
import xarray as xr

SPANS = ("south", "north"), ("west", "east")


def centres(grid):
    size = grid["resolution"]
    lat, lon = (np.arange(grid[low] + size / 2, grid[high], size) for low, high in SPANS)
    return xr.Dataset(coords={"lat": lat, "lon": lon})


def reading(path, grid, steps):
    blocks = xr.open_dataset(path, chunks={"time": steps})["sst"].data
    return blocks.map_blocks(lambda block: block[:1, :1, :1].copy(), chunks=(1, 1, 1)).compute()


def geofish(path, grid, steps):
    import geofish as gf

    # CDO and the others keep a cell with any sea at all.
    return gf.regrid(gf.open_field(path, "sst"), gf.Grid(**grid), min_valid=0).values


def xarray_regrid(path, grid, steps):
    import xarray_regrid  # noqa: F401

    source = xr.open_dataset(path, chunks={"time": steps})["sst"]
    return source.regrid.conservative(centres(grid), latitude_coord="lat").values


def xesmf(path, grid, steps):
    import xesmf

    source = xr.open_dataset(path, chunks={"time": steps})
    regridder = xesmf.Regridder(source, centres(grid), "conservative", unmapped_to_nan=True)
    return regridder(source["sst"], skipna=True).values


def main(tool, path, grid, steps, repeats, result_path):
    job, times = globals()[tool], []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        result = job(path, json.loads(grid), int(steps))
        times.append(time.perf_counter() - start)
    np.save(result_path, result)
    print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])

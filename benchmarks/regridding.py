"""Conservative regridding beside reading alone, xarray-regrid, xESMF and CDO.

Exits with an error if geofish's answer differs from CDO's by more than 1e-4, relative.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.harness import best_process, print_table, timed_process, write_ocean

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
    """Best time inside the process, that run's peak memory, and the result."""
    result = folder / f"{tool}.npy"
    runs = [
        timed_process(python, CONTENDERS, tool, path, json.dumps(grid), steps, repeats, result)
        for steps in chunks
    ]
    best = min(runs, key=lambda run: float(run.printed))
    return float(best.printed), best.peak_gb, np.load(result)


def run_cdo(cdo, path, grid, folder):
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
    runs = [best_process(cdo, "-P", threads, *command, repeats=2) for threads in (1, 2)]
    with xr.open_dataset(folder / "cdo.nc") as result:
        return *min(runs)[:2], result["sst"].values


def difference(result, reference):
    """Largest relative difference; infinite if the two disagree on which cells are missing."""
    if not np.array_equal(np.isnan(result), np.isnan(reference)):
        return np.inf
    return np.nanmax(np.abs(result / reference - 1))


def compare(path, grid, folder, peers, with_xesmf):
    seconds, peak, own = contend("geofish", path, grid, folder, chunks=(0,))
    whole = best_process(
        sys.executable, CONTENDERS, "geofish", path, json.dumps(grid), 0, 1, folder / "whole.npy"
    )
    rows = [["geofish", f"{seconds:.3f}", "", f"{peak:.2f}", ""]]
    rows.append(["geofish, whole process", f"{whole.seconds:.2f}", "", f"{whole.peak_gb:.2f}", ""])

    def add(name, run, own_seconds=seconds):
        agreement = ""
        if run[2].shape == own.shape:
            both = np.isfinite(own) & np.isfinite(run[2])
            agreement = f"{difference(own[both], run[2][both]):.0e}"
        rows.append(
            [name, f"{run[0]:.3f}", f"{run[0] / own_seconds:.1f}×", f"{run[1]:.2f}", agreement]
        )

    add("reading alone", contend("reading", path, grid, folder))
    add("xarray-regrid", contend("xarray_regrid", path, grid, folder, repeats=2))
    if peers and with_xesmf:
        add("xESMF", contend("xesmf", path, grid, folder, peers / "bin/python", (12,), 1))
    gap = 0
    if peers:
        cdo = run_cdo(peers / "bin/cdo", path, grid, folder)
        add("CDO, whole process", cdo, whole.seconds)
        gap = difference(own, cdo[2])
    print_table(["Tool", "Seconds", "Over geofish", "Peak GB", "Largest relative difference"], rows)
    return gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="A conda environment with cdo and xesmf.")
    peers, gaps = parser.parse_args().peers, []
    if not peers:
        print("Without --peers, CDO and xESMF are neither timed nor compared.\n")
    for name, (steps, axes, storage, box, resolutions, with_xesmf) in CASES.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            path = write_ocean(folder / "sst.nc", steps, *axes, **storage)
            for resolution in resolutions:
                print(f"{name}, to {resolution}°\n")
                gaps.append(
                    compare(path, {**box, "resolution": resolution}, folder, peers, with_xesmf)
                )
    if max(gaps) > 1e-4:
        sys.exit(f"geofish and CDO disagree: {gaps}")


if __name__ == "__main__":
    main()

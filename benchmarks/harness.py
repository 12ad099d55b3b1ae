"""Simulated inputs, timing, and a row that holds geofish against a peer."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("GEOFISH_DATA", ROOT.parent / "shared/data"))
GEOFISH = Path(sys.executable).with_name("geofish")
# `make benchmarks` puts CDO, xESMF and pyGAM here.
PEERS = ROOT / ".venv-peers/bin"


class Contest(NamedTuple):
    """The `target` is the least ratio wanted of the peer's seconds to geofish's."""

    job: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None
    difference: float | None = None
    tolerance: float = 1e-4

    @property
    def agrees(self):
        return self.difference is None or self.difference <= self.tolerance

    def cells(self):
        ratio, target = float(self.peer_seconds / self.seconds), ""
        if self.target:
            target = f"{figure(self.target)}×{', **missed**' * (ratio < self.target)}"
        difference = "" if self.difference is None else f"{self.difference:.0e}"
        return {
            "Job": self.job,
            "geofish": f"{figure(self.seconds)} s",
            "Peer": f"{self.peer} {figure(self.peer_seconds)} s",
            "Ratio": f"{figure(ratio)}×",
            "Target": target,
            "Difference": difference + ", **too large**" * (not self.agrees),
        }


def figure(value):
    """Two digits, or all of those before the point."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def fastest(job, repeats=3):
    """The quickest run's result and seconds. `best` keeps no result in memory."""
    return min((timed(job) for _ in range(repeats)), key=lambda run: run[1])


def best(job, repeats=3):
    return min(timed(job)[1] for _ in range(repeats))


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    printed: str

    def __str__(self):
        return f"{figure(self.seconds)} s, {self.peak_gb:.2f} GB"


# A process's peak memory counts what its parent held, so a bare interpreter starts it.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


def timed_process(*command):
    """Wall time and peak resident memory of one process, started afresh."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    result = subprocess.run(launch, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    *printed, figures = result.stdout.splitlines()
    seconds, peak = map(float, figures.split())
    return Run(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, "\n".join(printed))


def best_process(*command, repeats=3):
    return min((timed_process(*command) for _ in range(repeats)), key=lambda run: run.seconds)


def write_ocean(path, steps, lat, lon, *, daily=False, seed=0, **storage):
    """Packed temperatures with a fifth of land, laid out as GLORYS is."""
    generator = np.random.default_rng(seed)
    y, x = np.meshgrid(lat, lon, indexing="ij")
    is_land = np.sin(x / 7) * np.cos(y / 5) + 0.2 * np.sin(x * 1.3 + y) > 0.45
    mean = 28 - 24 * np.sin(np.radians(y)) ** 2 + np.sin(x / 9) + generator.normal(0, 0.3, y.shape)
    unit = "D" if daily else "M"
    days = (
        (np.datetime64("1920-01", unit) + np.arange(steps).astype(f"m8[{unit}]"))
        .astype("datetime64[D]")
        .astype(int)
    )
    with netCDF4.Dataset(path, "w") as file:
        axes = {"time": days, "lat": lat, "lon": lon}
        units = {"time": "days since 1970-01-01", "lat": "degrees_north", "lon": "degrees_east"}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].units = units[name]
        sst = file.createVariable("sst", "i2", tuple(axes), fill_value=-32767, **storage)
        sst.setncatts(
            {"units": "degC", "scale_factor": np.float32(0.001), "add_offset": np.float32(20)}
        )
        sst.set_auto_maskandscale(False)
        packed = ((mean - 20) * 1000).astype(np.int16)
        batch = storage.get("chunksizes", (1,))[0]
        for start in range(0, steps, batch):
            shifts = generator.integers(-1500, 1500, (min(batch, steps - start), 1, 1), np.int16)
            sst[start : start + batch] = np.where(is_land, np.int16(-32767), packed + shifts)
    return path

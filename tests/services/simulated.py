"""Simulated oceans whose means over any cell can be worked out by hand."""

import os
import time

import numpy as np
import pandas as pd
import xarray as xr

import geofish as gf

GRID = gf.Grid(170, -170, -10, 10, 5)
GLORYS = "cmems_mod_glo_phy_my_0.083deg_P1M-m"
MAPS = {"timeChunked": {"time": 1, "elevation": 1, "latitude": 20, "longitude": 30}}
LEVELS = [0.494, 50, 100, 200, 400, 800]


def temperature(step, depth, lon):
    """Linear in depth and, around 180°, in longitude."""
    return 26 + step / 10 - depth / 40 + (np.clip(lon % 360, 150, 210) - 180) / 20


def ocean(steps=12, start="2010", frequency="MS", offset=0.0):
    """A global band at 1°, with land over whole chunks south of 10°S and east of 180°."""
    axes = {
        "time": pd.date_range(start, periods=steps, freq=frequency),
        "depth": np.array(LEVELS, np.float32),
        "latitude": np.arange(-29.5, 30, dtype=np.float32),
        "longitude": np.arange(-179.5, 180, dtype=np.float32),
    }
    grid = xr.Dataset(coords=axes)
    step = xr.DataArray(np.arange(steps), dims="time")
    values = temperature(step, grid["depth"], grid["longitude"]) + offset + 0 * grid["latitude"]
    is_land = (grid["latitude"] < -10) & (grid["longitude"] < -150)
    attrs = {"units": "degrees_C", "standard_name": "sea_water_potential_temperature"}
    return grid.assign(
        thetao=values.where(~is_land).transpose(*axes).astype(np.float32).assign_attrs(attrs)
    )


def planted(steps, depth, grid=GRID):
    return temperature(np.asarray(steps)[:, None, None], depth, grid.lon) + 0 * grid.lat[:, None]


def surface(steps=12, **options):
    """The same at the surface, with times as numbers, the way NOAA's servers have it."""
    sst = ocean(steps, **options)["thetao"].isel(depth=0, drop=True) + np.float32(LEVELS[0] / 40)
    seconds = (sst["time"].values - np.datetime64("1970")) / np.timedelta64(1, "s")
    sst = sst.assign_coords(time=("time", seconds, {"units": "seconds since 1970-01-01T00:00:00Z"}))
    return sst.drop_attrs(deep=False).assign_attrs(units="degC").to_dataset(name="sst")


def a_day_later(cache):
    for file in cache.rglob("*"):
        os.utime(file, (time.time() - 90_000,) * 2)

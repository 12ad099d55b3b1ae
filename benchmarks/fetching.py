"""Years of simulated 1/12° data from a Copernicus Marine stand-in on loopback, to a 5° cube."""

import os
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.harness import timed_process
from tests.stand_ins.marine import CHUNKS, LOGIN, Marine, point_toolbox_at
from tests.stand_ins.server import Server

DATASET = "cmems_mod_glo_phy_my_0.083deg_P1M-m"
LAYOUT = {"time": 1, "elevation": 1, "latitude": 512, "longitude": 2048}
PACKING = {"dtype": "int16", "scale_factor": 0.001, "add_offset": 20, "_FillValue": -32767}


def serve(server, years):
    """Every month is the first one again, so that the server holds little."""
    axes = {
        "time": pd.date_range("1993", periods=12 * years, freq="MS"),
        "depth": [130.0, 155.0],
        "latitude": np.arange(1024) / 12 - 80,
        "longitude": np.arange(4320) / 12 - 180,
    }
    noise = np.random.default_rng(0).normal(0, 0.02, (1, 2, 1024, 4320))
    first = da.from_array(np.float32(20 + axes["latitude"][:, None] / 5 + noise), (1, 1, 512, 2048))
    later = da.full((12 * years - 1, *first.shape[1:]), np.nan, np.float32, chunks=first.chunksize)
    values = (tuple(axes), da.concatenate([first, later]), {"units": "degrees_C"})
    Marine(server).add(
        DATASET,
        xr.Dataset({"thetao": values}, axes),
        {"timeChunked": LAYOUT},
        encoding={"thetao": PACKING},
    )
    server.route(r"(.*/thetao/)\d+(\..*)", lambda call, root, rest: server.files[f"{root}0{rest}"])


def with_geofish(years, folder):
    import geofish as gf

    variables = {"t150": {"source": "glorys", "variable": "temperature", "depth": 150}}
    period = gf.Period(1993, 1992 + years)
    return gf.build_cube(folder / "cube.zarr", gf.Grid(130, -130, -50, 0, 5), period, variables)[
        "t150"
    ]


def with_toolbox(years, folder):
    """Lazily too, with block means in place of conservative regridding."""
    import copernicusmarine

    box = {
        "minimum_longitude": 130,
        "maximum_longitude": 229.95,
        "minimum_latitude": -50,
        "maximum_latitude": -0.05,
    }
    thetao = copernicusmarine.open_dataset(DATASET, **box, end_datetime=f"{1992 + years}-12-31")[
        "thetao"
    ]
    coarse = (0.2 * thetao[:, 0] + 0.8 * thetao[:, 1]).coarsen(latitude=60, longitude=60).mean()
    coarse.compute().to_netcdf(folder / "cube.nc")
    return xr.load_dataarray(folder / "cube.nc")


def downloads(parent):
    for years in (10, 100):
        server, folder = Server(), parent / str(years)
        serve(server, years)
        folder.mkdir()
        os.environ.update(LOGIN, GEOFISH_CACHE=f"{folder}/cache")
        command = sys.executable, "-m", "benchmarks.fetching", server.url, years, folder
        first = timed_process(*command, "with_geofish")
        sent = sum(call.sent for call in server.asked(CHUNKS))
        kept = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        again, peer = (timed_process(*command, own) for own in ("with_geofish", "with_toolbox"))
        server.close()
        assert abs(float(first.printed) - float(peer.printed)) < 0.02
        yield {
            "Years": years,
            "Sent": f"{sent / 1e9:.1f} GB",
            "On disk": f"{kept / 1e6:.1f} MB",
            "geofish": first,
            "Again": again,
            "The toolbox and xarray": peer,
        }


if __name__ == "__main__":
    url, years, folder, contender = sys.argv[1:]
    point_toolbox_at(url)
    print(float(globals()[contender](int(years), Path(folder)).mean()))

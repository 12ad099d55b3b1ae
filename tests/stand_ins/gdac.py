"""Simulated Argo floats, and a GDAC that serves them."""

import gzip
import io

import gsw
import numpy as np
import pandas as pd
from scipy.io import netcdf_file

DEPTHS = np.arange(5.0, 405, 10)
FILL = 99_999


def float_file(number, times, lon, lat, temperature, mode="D", flags=None, depths=DEPTHS, **about):
    """The bytes of a float's file. In modes A and D, the raw values are 5 °C off."""
    count, content = len(times), io.BytesIO()
    lon, lat = (np.broadcast_to(np.asarray(values, float), count) for values in (lon, lat))
    pressure = gsw.p_from_z(-depths, lat[:, None])
    temperature = np.broadcast_to(temperature, pressure.shape)
    modes = np.array(list(mode * (count // len(mode))), "S1")
    is_raw = (modes == b"R")[:, None]
    with netcdf_file(content, "w") as file:
        for name, size in {"N_PROF": count, "N_LEVELS": len(depths), "STRING8": 8}.items():
            file.createDimension(name, size)

        def write(name, kind, values, *dims):
            file.createVariable(name, kind, ("N_PROF", *dims))[:] = values

        write("PLATFORM_NUMBER", "c", np.array(list(f"{number:<8}"), "S1"), "STRING8")
        write("CYCLE_NUMBER", "i", np.arange(count) + about.pop("first_cycle", 1))
        write("JULD", "d", (pd.DatetimeIndex(times) - pd.Timestamp("1950")) / pd.Timedelta(days=1))
        write("LATITUDE", "d", lat)
        write("LONGITUDE", "d", lon)
        write("DATA_MODE", "c", modes)
        for name, letters in {
            "DIRECTION": "A",
            "JULD_QC": "1",
            "POSITION_QC": "1",
            **about,
        }.items():
            write(name, "c", np.array(list(letters), "S1"))
        for name, values, error in (
            ("PRES", pressure, 50),
            ("TEMP", temperature, 5),
            ("PSAL", 35 + 0 * pressure, 1),
        ):
            own = np.broadcast_to(
                np.array(flags if name == "TEMP" and flags is not None else "1", "S1"),
                pressure.shape,
            )
            write(name, "f", np.where(is_raw, values, values + error), "N_LEVELS")
            write(f"{name}_QC", "c", np.where(is_raw, own, b"1"), "N_LEVELS")
            write(f"{name}_ADJUSTED", "f", np.where(is_raw, FILL, values), "N_LEVELS")
            write(f"{name}_ADJUSTED_QC", "c", np.where(is_raw, b" ", own), "N_LEVELS")
        file.flush()
        return content.getvalue()


def gdac_files(floats):
    """A GDAC's files by path. `floats` has, by number, their times, lon, lat and temperature."""
    files, rows = {}, []
    for number, (times, lon, lat, temperature) in floats.items():
        files[f"dac/aoml/{number}/{number}_prof.nc"] = float_file(
            number, times, lon, lat, temperature
        )
        rows += [
            f"aoml/{number}/profiles/D{number}_{cycle:03}.nc,{time:%Y%m%d%H%M%S},{lat},{lon},P,845,AO,20200101000000"
            for cycle, time in enumerate(times, 1)
        ]
    header = [
        *["# Simulated"] * 8,
        "file,date,latitude,longitude,ocean,profiler_type,institution,date_update",
    ]
    unplaced = "aoml/999/profiles/R999_001.nc,20100105000000,,,P,845,AO,20200101000000"
    files["ar_index_global_prof.txt.gz"] = gzip.compress(
        "\n".join([*header, *rows, unplaced]).encode()
    )
    return files

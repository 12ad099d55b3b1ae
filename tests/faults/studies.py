"""A very small simulated study of each kind, and what a run of it leaves."""

import json
import os
import zipfile

import numpy as np
import pandas as pd
import xarray as xr
import yaml

import geofish as gf
from tests.forecast.simulated import simulated_panels
from tests.helpers import field, months


def write_habitat(folder):
    generator = np.random.default_rng(1)
    time, lat, lon = months("2001-01", 24), np.arange(-7.5, 0), np.arange(170.5, 178)
    sst = 26 + 0.5 * lat[:, None] + generator.normal(0, 1, (24, 1, 8))
    field(sst, lat, lon, "sst", {"units": "degC"}, time=time).to_netcdf(folder / "sst.nc")
    chl = generator.uniform(0.1, 1, (8, 8))
    field(chl, lat, lon, "chl", {"units": "mg m-3"}).to_netcdf(folder / "chl.nc")
    step, row, column = (generator.integers(size, size=300) for size in sst.shape)
    catch = generator.poisson(3 * (sst[step, row, column] - 18).clip(0) + 5 * chl[row, column])
    logbook = {"date": time[step] + pd.Timedelta(days=9), "lat": lat[row], "lon": lon[column]}
    logbook |= {"hooks": 1000, "catch": catch, "fleet": generator.choice(["a", "b"], 300)}
    pd.DataFrame(logbook).to_csv(folder / "logbook.csv", index=False)
    return _recipe(
        folder,
        grid={"west": 170, "east": 178, "south": -8, "north": 0, "resolution": 1},
        period={"start": 2001, "end": 2002},
        variables={"sst": {"path": "sst.nc"}, "chl": {"path": "chl.nc"}},
        records={"path": "logbook.csv"},
        models=["glm"],
        validation={"test": {"start": "2002-07"}, "folds": 2, "scheme": "shuffled", "also": []},
        scenarios={"warmer": {"sst": {"add": 1}}},
        report={"explained": []},
    )


def write_forecast(folder):
    table = simulated_panels(1, 12).query("sector == 'small'")
    table[["time", "region", "catch"]].to_csv(folder / "landings.csv", index=False)
    quarters = table["time"].dt.to_period("Q").astype(str)
    table.assign(time=quarters)[["time", "upwelling"]].to_csv(folder / "index.csv", index=False)
    return _recipe(
        folder,
        grid={"west": 0, "east": 2, "south": 0, "north": 2, "resolution": 1},
        period={"start": 2000, "end": 2011, "step": "quarter"},
        variables={"upwelling": {"path": "index.csv", "units": "1", "climatology": False}},
        records={"path": "landings.csv", "unit": "tonnes"},
        forecast={"by": "region", "trials": 2, "horizon": 1},
        models=["glm"],
    )


def write_index(folder):
    write_habitat(folder)
    return _recipe(folder, records={"path": "logbook.csv"}, index=True)


WRITERS = {"habitat": write_habitat, "forecast": write_forecast, "index": write_index}


def _recipe(folder, **keys):
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"simulated": True} | keys, sort_keys=False))
    return folder / "recipe.yaml"


def results_in(folder):
    """Every output by its name, without the times and hashes that tell two runs apart."""
    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name.startswith(".") or ".zarr/" in name:
            continue
        if path.suffix in (".zarr", ".nc"):
            dataset = gf.open_cube(path) if path.is_dir() else xr.load_dataset(path)
            dataset.attrs.pop("geofish_maps", None)
            for key, own in dataset.variables.items():
                found[f"{name}/{key}"] = repr(own.values.tolist()), repr(own.attrs)
            found[name] = repr(dataset.attrs)
        elif path.suffix == ".geofish":
            found[name] = members_of(path)
        elif name == "provenance.json":
            found[name] = repr(json.loads(path.read_text()) | {"created": None})
        elif path.is_file():
            found[name] = path.suffix == ".gpkg" or path.read_bytes()
    return found


def differences(found, expected):
    """The names of the outputs that differ, which are quicker to show than their contents."""
    return sorted(name for name in {*found, *expected} if found.get(name) != expected.get(name))


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def flip(file, place=0.5):
    """Damage one bit as a failing disk would: the file keeps its size and date."""
    stat, content = file.stat(), bytearray(file.read_bytes())
    content[int(place * len(content))] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

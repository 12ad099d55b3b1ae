"""Small simulated fields, tables and studies."""

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
import yaml

from geofish.learners.registry import LEARNERS

# Small enough to fit in a blink.
QUICK_SETTINGS = {
    "random_forest": {"n_estimators": 10},
    "xgboost": {"n_estimators": 30, "learning_rate": 0.3},
    "stack": {"members": {"glm": {}, "knn": {}}, "folds": 3},
    "lightgbm": {"n_estimators": 30, "learning_rate": 0.3},
    "catboost": {"n_estimators": 30, "learning_rate": 0.3},
    "mlp": {"epochs": 6, "width": 24, "learning_rate": 0.02},
    **{
        name: {"epochs": 6, "width": 16, "learning_rate": 0.02}
        for name in ("lstm", "gru", "transformer")
    },
    "gam": {"splines": 8},
    "gaussian_process": {"centres": 60},
    "geographical_forest": {"n_estimators": 3},
    "spatial_process": {"most_rows": 150},
    "gnn": {"epochs": 15},
    "gnnwr": {"epochs": 3, "widths": [8], "anchors": 8},
}
# The spatial learners and the sequence networks have tests of their own.
PLAIN_LEARNERS = [
    name for name, row in LEARNERS.items() if not {"place", "window"} & set(row.needs)
]


def field(values, lat, lon, name="value", attrs=None, **leading):
    """A field from values that broadcast to its coordinates."""
    coords = {**leading, "lat": np.asarray(lat, float), "lon": np.asarray(lon, float)}
    shape = [len(axis) for axis in coords.values()]
    values = np.broadcast_to(np.asarray(values, np.float32), shape).copy()
    return xr.DataArray(values, coords, tuple(coords), name, attrs)


def months(start, count):
    return pd.date_range(start, periods=count, freq="MS")


def series(values, time, name="value", attrs=None):
    """One value for each time, on a grid of two by two cells."""
    values = np.asarray(values, float)[:, None, None]
    return field(values, [0.5, 1.5], [0.5, 1.5], name, attrs, time=time)


def counting(array, chunks, reads):
    """`array` under dask, noting in `reads` the index of each block that is computed."""

    def read(block, block_id=None):
        reads.append(block_id)
        return block

    lazy = da.from_array(array.values, chunks, name=False)
    return array.copy(data=lazy.map_blocks(read, meta=lazy._meta))


def snapshot(folder):
    """Content of every visible file below a folder."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".geofish" not in path.parts}


def habitat_table(rows=1200, seed=0, years=(2001, 2008)):
    """Records whose CPUE peaks at 20 °C and rises with chlorophyll."""
    generator = np.random.default_rng(seed)
    time = generator.choice(pd.date_range(f"{years[0]}-01", f"{years[1]}-12", freq="MS"), rows)
    table = pd.DataFrame(
        {
            "time": time,
            "time_end": pd.DatetimeIndex(time) + pd.DateOffset(months=1),
            "lon": generator.integers(34, 40, rows) * 5 + 2.5,
            "lat": generator.integers(-6, -2, rows) * 5 + 2.5,
            "cell_size": 5.0,
            "sst": generator.uniform(15, 25, rows),
            "chl": generator.uniform(0.1, 1, rows),
        }
    )
    bell = 10 * np.exp(-0.5 * ((table["sst"] - 20) / 2) ** 2)
    table["cpue"] = (bell + 3 * table["chl"]) * generator.gamma(50, 1 / 50, rows)
    table.attrs = {"units": {"sst": "degC", "chl": "mg m-3"}, "features": ["sst", "chl"]}
    return table


def write_study(folder, **changes):
    """Files and a recipe for a small study across 180°, with one cell of land."""
    generator = np.random.default_rng(1)
    time, lat, lon = months("2001-01", 60), np.arange(-19.5, 0), np.arange(170.5, 190)
    sst = 28 + 0.5 * lat[:, None] + generator.normal(0, 1.5, (60, 1, 1)) + 0 * lon
    sst[:, :5, :5] = np.nan
    field(sst, lat, lon, "sst", {"units": "degC"}, time=time).to_netcdf(folder / "sst.nc")
    chl = generator.uniform(0.1, 1, (12, 20, 20))
    attrs = {"units": "mg m-3"}
    field(chl, lat, lon, "chl", attrs, month=range(1, 13)).to_netcdf(folder / "chl.nc")

    step, row, column = (generator.integers(*span, 400) for span in ((0, 60), (5, 20), (0, 20)))
    rate = 20 * np.exp(-0.5 * ((sst[step, row, column] - 24) / 1.5) ** 2)
    logbook = {"date": time[step] + pd.Timedelta(days=9), "lat": lat[row], "lon": lon[column]}
    logbook |= {"hooks": 1000, "catch": generator.poisson(rate)}
    pd.DataFrame(logbook).to_csv(folder / "logbook.csv", index=False)
    keys = {
        "title": "A small simulated study",
        "simulated": True,
        "grid": {"west": 170, "east": -170, "south": -20, "north": 0, "resolution": 1},
        "period": {"start": 2001, "end": 2005},
        "variables": {"sst": {"path": "sst.nc"}, "chl": {"path": "chl.nc"}},
        "records": {"path": "logbook.csv"},
        "models": {"xgboost": {"settings": {"n_estimators": 60, "learning_rate": 0.2}}},
        "validation": {"test": {"start": 2005}, "folds": 2},
        "scenarios": {"warmer": {"sst": {"add": 2}}},
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(keys | changes, sort_keys=False))
    return folder / "recipe.yaml"


def variant(recipe, **changes):
    """A recipe beside `recipe` that extends it."""
    path = recipe.with_name("variant.yaml")
    path.write_text(yaml.safe_dump({"extends": recipe.name, **changes}, sort_keys=False))
    return path

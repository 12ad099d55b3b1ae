"""Files to scenario maps with xarray, xESMF and XGBoost alone. Prints the seconds for weights."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import xesmf
from xgboost import XGBRegressor

folder, (grid, features, settings) = Path(sys.argv[1]), json.loads(sys.argv[2])
size = 1 / 12
target = xr.Dataset(
    coords={
        "lat": np.arange(grid["south"] + size / 2, grid["north"], size),
        "lon": np.arange(grid["west"] + size / 2, grid["east"], size),
    }
)
fields, seconds = {}, 0
for name in features:
    source = xr.open_dataset(folder / f"{name}.nc", chunks={"time": 3})
    start = time.perf_counter()
    regridder = xesmf.Regridder(source, target, "conservative", unmapped_to_nan=True)
    seconds += time.perf_counter() - start
    fields[name] = regridder(source["sst"], skipna=True, na_thres=0.9).astype(np.float32)
xr.Dataset(fields).to_zarr(folder / "plain_cube.zarr", mode="w")
cube = xr.open_zarr(folder / "plain_cube.zarr")

records = pd.read_csv(folder / "logbook.csv", parse_dates=["date"])
where = {"time": records["date"].dt.to_period("M").dt.to_timestamp(), **records[["lat", "lon"]]}
matched = cube.sel({k: xr.DataArray(v.to_numpy()) for k, v in where.items()}, method="nearest")
table = (
    matched.compute().to_dataframe()[features].assign(y=1000 * records["catch"] / records["hooks"])
)
table = table.dropna()
booster = XGBRegressor(**settings).fit(table[features].to_numpy(), table["y"]).get_booster()
booster.set_param("nthread", 1)


def predicted(*blocks):
    is_sea = np.all([np.isfinite(block) for block in blocks], axis=0)
    result = np.full(is_sea.shape, np.nan, np.float32)
    result[is_sea] = booster.inplace_predict(np.column_stack([own[is_sea] for own in blocks]))
    return result


scenarios = [cube, cube + 2]
maps = [
    xr.apply_ufunc(predicted, *own[features].values(), dask="parallelized", output_dtypes=["f4"])
    for own in scenarios
]
maps = xr.concat(maps, "scenario")
xr.Dataset({"prediction": maps, "change": maps - maps[0]}).to_zarr(folder / "plain.zarr", mode="w")
print(seconds)

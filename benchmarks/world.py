"""Simulated inputs of every kind, which grow with `size`. Each is made when first asked for."""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely
import xarray as xr

import geofish as gf
from benchmarks.forecasts import simulated as simulated_panels
from benchmarks.harness import write_ocean
from benchmarks.spatial import FEATURES
from benchmarks.spatial import simulated as simulated_sites
from benchmarks.zones import voronoi_zones
from tests.abundance.simulated import fishery
from tests.stand_ins.gdac import DEPTHS, float_file

GLOBE, PACIFIC = gf.Grid(-180, 180, -90, 90, 0.5), gf.Grid(130, 180, -50, 0, 2)
WARMER = {"warmer": {"sst": {"add": 2}}}


class World:
    def __init__(self, folder, size):
        self.folder, self.size, self.generator = folder, size, np.random.default_rng(0)
        self.period = gf.Period(1920, 1919 + 2 * size)

    @cached_property
    def file(self):
        storage = {"zlib": True, "complevel": 1, "chunksizes": (12, 90, 180)}
        return write_ocean(self.folder / "sst.nc", 24 * self.size, GLOBE.lat, GLOBE.lon, **storage)

    @cached_property
    def daily(self):
        path, grid = self.folder / "daily.nc", gf.Grid(*GLOBE.box, 1)
        return gf.open_field(write_ocean(path, 91 * self.size, grid.lat, grid.lon, daily=True))

    @cached_property
    def cube_path(self):
        sst = gf.open_field(self.file)
        fields = {
            "chl": (0.5 + 0.4 * np.sin(3 * sst), "mg m-3"),
            "uo": (np.sin(sst), "m s-1"),
            "vo": (np.cos(2 * sst), "m s-1"),
        }
        fields = {
            name: own.drop_attrs().assign_attrs(units=unit) for name, (own, unit) in fields.items()
        }
        gf.write_cube(xr.Dataset(fields).assign(sst=sst), self.folder / "cube.zarr")
        return self.folder / "cube.zarr"

    @cached_property
    def cube(self):
        return gf.open_cube(self.cube_path)

    @cached_property
    def sst(self):
        return self.cube["sst"]

    @cached_property
    def columns(self):
        depth = xr.DataArray(np.linspace(0, 30, 24) ** 2, dims="depth", attrs={"units": "m"})
        surface = self.sst[: 2 * self.size].drop_attrs(deep=False)
        fading = np.exp(-depth / 200).assign_coords(depth=depth).drop_attrs(deep=False)
        fields = {
            "thetao": (surface * fading, "degC"),
            "so": (35 - fading + 0 * surface, "1e-3"),
            "o2": (20 + 8 * surface * abs(fading - 0.2), "mmol m-3"),
        }
        fields = {name: own.assign_attrs(units=unit) for name, (own, unit) in fields.items()}
        return gf.write_cube(xr.Dataset(fields), self.folder / "columns.zarr")

    @cached_property
    def fine_grid(self):
        return gf.Grid(110, 110 + 6 * self.size, -25, 25, "1/30")

    @cached_property
    def relief(self):
        lat, lon = self.fine_grid.lat, self.fine_grid.lon
        height = 3000 * np.sin(lon / 2) * np.cos(lat[:, None] / 3) - 2000
        attrs = {"units": "m", "positive": "up"}
        return xr.DataArray(height, {"lat": lat, "lon": lon}, ("lat", "lon"), "elevation", attrs)

    @cached_property
    def argo(self):
        (folder := self.folder / "argo").mkdir()
        times = pd.date_range("1920-01", periods=50, freq="10D")
        for number in range(10 * self.size):
            content = float_file(number, times, 131 + number / 3, -20, 25 - DEPTHS / 20)
            (folder / f"{number}_prof.nc").write_bytes(content)
        return folder

    @cached_property
    def profiles(self):
        return gf.at_depth(gf.read_profiles(self.argo)["temperature"], 150)

    @cached_property
    def zones(self):
        return gf.read_zones(voronoi_zones(300 * self.size, (130, -50, 180, 0)))

    @cached_property
    def islands(self):
        zones = voronoi_zones(10 * self.size, (150, -40, 170, -20))
        return zones.set_geometry(
            shapely.buffer(shapely.centroid(zones.geometry.values), 0.1), crs=4326
        )

    @cached_property
    def zones_file(self):
        gf.write_zones(self.zones, self.folder / "zones.gpkg")
        return self.folder / "zones.gpkg"

    @cached_property
    def logbook(self):
        rows, uniform = 100_000 * self.size, self.generator.uniform
        days = self.generator.integers(0, 730 * self.size, rows).astype("m8[D]")
        table = pd.DataFrame({"date": np.datetime64("1920-01-01") + days, "hooks": 1000})
        table = table.assign(
            lat=uniform(-50, 0, rows).round(3), lon=uniform(155, 180, rows).round(3)
        )
        table["catch"] = self.generator.poisson(8 * np.exp(-(((table["lat"] + 25) / 10) ** 2)))
        table["region"] = self.generator.choice(self.zones["zone"][: 16 * self.size], rows)
        table.to_csv(self.folder / "logbook.csv", index=False)
        return self.folder / "logbook.csv"

    @cached_property
    def records(self):
        return gf.read_records(self.logbook)

    @cached_property
    def sightings(self):
        return self.records[["time", "lat", "lon"]][: 5000 * self.size]

    @cached_property
    def table(self):
        return gf.match(self.records[: 10_000 * self.size], self.cube, ["sst", "chl"])

    @cached_property
    def fishery(self):
        return fishery(rows=10_000 * self.size, years=20, side=10)[0]

    @cached_property
    def index(self):
        return gf.anomaly(gf.box_mean(self.sst, -170, -120, -5, 5)).compute()

    @cached_property
    def model(self):
        """The same at every size, as are the two below."""
        return gf.compare(self.table[:10_000], models=["xgboost"], scheme="shuffled", also=[]).model

    @cached_property
    def replicates(self):
        return gf.bootstrap(self.table[:10_000], replicates=5)

    @cached_property
    def habitats(self):
        table = gf.with_presence(self.table[:10_000])
        return {name: gf.fit(table, "presence", model=name) for name in ("hsi", "water_types")}

    @cached_property
    def model_file(self):
        trees = {"n_estimators": 10 * self.size}
        gf.fit(self.table[:10_000], model="random_forest", settings=trees).save(self.folder / "m")
        return self.folder / "m"

    @cached_property
    def maps(self):
        """Stored, so that what is made of them is timed alone."""
        maps = gf.project(self.model, self.cube, {"warmer": {"sst": {"add": [1, 2]}}})
        gf.write_maps(maps, self.folder / "maps.zarr")
        return gf.open_cube(self.folder / "maps.zarr")

    @cached_property
    def shares(self):
        return gf.explain(self.model, self.table)

    @cached_property
    def sites(self):
        names = {"y": "cpue", "east": "lon", "north": "lat"}
        table = simulated_sites(1000 * self.size).rename(columns=names)
        return table.assign(lat=table["lat"] / 2)

    @cached_property
    def gwr(self):
        return gf.fit(self.sites[:1000], "cpue", FEATURES, "gwr")

    @cached_property
    def local_shares(self):
        return gf.geoshapley(self.gwr, self.sites)

    @cached_property
    def panels(self):
        return gf.make_panels(self.records, "region", "month")

    @cached_property
    def landings(self):
        return simulated_panels(8 * self.size)

    @cached_property
    def forecaster_file(self):
        result = gf.forecast_panels(self.landings, by="region", features=[], models=[])
        result.model.save(self.folder / "forecaster")
        return self.folder / "forecaster"

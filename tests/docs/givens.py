"""The files, Python names and recipe keys that the manual's examples take for granted."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

import geofish as gf
from tests.forecast.simulated import simulated_panels
from tests.helpers import field, months
from tests.stand_ins.gdac import DEPTHS, float_file
from tests.studies.simulated_peru import write_run

SAMPLES = {
    "WCPFC_L_PUBLIC_BY_YY_MM.zip": "catch/WCPFC_L_PUBLIC_BY_YY_MM.zip",
    "PublicLLTunaBillfish.zip": "catch/PublicLLTunaBillfish.zip",
    "volume.csv": "catch/openstat_volume.csv",
    "eez_fiji.geojson": "zones/eez_fiji.geojson",
    "sst_trend.nc": "ocean/sst_trend_ssp585.nc",
}
GRID = {"west": 170, "east": -170, "south": -30, "north": -10, "resolution": 2}
CUBE_KEYS = {
    "grid": GRID,
    "period": {"start": 1999, "end": 2009},
    "variables": {"sst": {"path": "sst_all.nc"}},
}
STUDY_KEYS = CUBE_KEYS | {"records": {"path": "logbook.csv"}}
# What a page's recipes need in place of those.
KEYS_OF_PAGE = {
    "derived.md": {
        "grid": {"west": -84, "east": -78, "south": -18, "north": -12, "resolution": 1},
        "period": {"start": 2019, "end": 2019},
    },
    "sources.md": {"period": {"start": 2015, "end": 2019}},
    "abundance.md": {"records": {"path": "sightings.csv"}},
}
LANDLOCKED = "Cordillera Administrative Region (CAR)"


def write_files(folder, data):
    """Published tables and zones are real; the rest is simulated."""
    for name, sample in SAMPLES.items():
        (folder / name).symlink_to(data / sample)
    generator = np.random.default_rng(0)
    time, lat, lon = months("1998", 144), np.arange(-49.0, 0, 2), np.arange(131.0, 230, 2)
    values = 30 + 0.35 * lat[:, None] + generator.normal(0, 1, (len(time), len(lat), len(lon)))
    sst = field(values, lat, lon, "sst", {"units": "degC"}, time=time)
    (folder / "fields").mkdir()
    for name in ("sst_all.nc", "fields/sst_all.nc", "hindcast.nc"):
        sst.to_netcdf(folder / name)
    sst[:3].assign_coords(time=months("2010", 3)).to_netcdf(folder / "forecast.nc")
    write_run(folder / "croco_avg_2019.nc", months("2019", 12))
    (folder / "gdac").mkdir()
    profiles = float_file(1, months("2005", 3), 179, -20, 25 - DEPTHS / 20)
    (folder / "gdac/1_prof.nc").write_bytes(profiles)
    _write_records(folder, sst, generator)
    _write_zones(folder)


def _write_records(folder, sst, generator):
    sets = sst.sel(lat=slice(-30, -20), lon=slice(170, 190)).to_dataframe().reset_index()
    sets = sets.sample(300, random_state=0)
    rate = 20 * np.exp(-0.5 * ((sets["sst"] - 22) / 2) ** 2)
    sets = sets.assign(hooks=1000, catch=generator.poisson(rate), bathym=-4000 + 50 * sets["lat"])
    sets["time"] += pd.Timedelta(days=9)
    sets.to_csv(folder / "logbook.csv", index=False)
    sets[["time", "lat", "lon"]].head(60).to_csv(folder / "sightings.csv", index=False)
    landings = simulated_panels(regions=1, years=26)
    landings[["sector", "region", "time", "catch"]].to_csv(folder / "landings.csv", index=False)


def _write_zones(folder):
    """An island with a landlocked region in its middle, and the waters around it."""
    island, middle = shapely.box(175, -25, 176, -24), shapely.box(175.3, -24.7, 175.7, -24.3)
    for name, shapes in {
        "regions.geojson": {"R0": island - middle, LANDLOCKED: middle},
        "eez.geojson": {"Philippines": shapely.box(172, -28, 179, -21)},
    }.items():
        zones = gpd.GeoDataFrame({"name": list(shapes)}, geometry=[*shapes.values()], crs=4326)
        zones.to_file(folder / name)


def common_names(folder):
    grid = gf.Grid(**GRID)
    sst = gf.regrid(gf.open_field(folder / "sst_all.nc", "sst"), grid).load()
    noise = np.random.default_rng(0).uniform(0.1, 1, (2, *sst.shape))
    cube = xr.Dataset(
        {
            name: field(values, grid.lat, grid.lon, name, {"units": units}, time=sst["time"])
            for name, values, units in (
                ("chl", noise[0], "mg m-3"),
                ("t150", 15 + noise[1], "degC"),
            )
        }
    ).assign(sst=sst)
    table = gf.match(gf.read_records(folder / "logbook.csv"), cube)
    model = gf.fit(table, "cpue", ["sst", "chl"], "gam")
    return {
        "gf": gf,
        "grid": grid,
        "period": gf.Period(1999, 2009),
        "sst": sst,
        "cube": cube,
        "table": table,
        "model": model,
        "maps": gf.predict(model, cube),
    }


def names_of_page(page, common):
    """What a page's examples use besides the common names, or in their place."""
    cube, table = common["cube"], common["table"]
    match page:
        case "abundance.md":
            return {"records": table.assign(flag=np.resize(["FJ", "TW"], len(table)))}
        case "fields.md":
            return {"dataset": cube.isel(time=slice(12)), "later": cube.isel(time=slice(12, 24))}
        case "forecasts.md":
            return _forecast_names()
        case "models.md":
            import shap

            return {"shap": shap, "cube": cube.sel(time=slice("1998", "1999"))}
        case "validation.md":
            return {"measured": gf.with_presence(table, "catch", above=10), "features": ["sst"]}
        case "zones.md":
            return {"landlocked": LANDLOCKED}
    return {}


def _forecast_names():
    time, lat, lon = months("2000", 312), np.arange(-29.0, -20, 2), np.arange(171.0, 180, 2)
    values = np.random.default_rng(0).normal(24, 1, (len(time), 1, 1))
    cube = field(values, lat, lon, "sst", {"units": "degC"}, time=time).to_dataset()
    panels = gf.make_panels(gf.read_landings("landings.csv"), ["sector", "region"], "quarter")
    longer = gf.match_zones(panels, cube, "eez.geojson")
    return {"cube": cube, "zones": "eez.geojson", "longer_panels": longer}

"""A simulated South Pacific, and a fishery in it whose habitat preference is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.path import Path as Outline
from scipy.ndimage import gaussian_filter

from geofish.core.grid import Grid
from geofish.spatial.coast import land_rings

OPTIMUM_DEGC = 21.0
TOLERANCE_DEGC = 3.0
PEAK_FISH_PER_1000_HOOKS = 30.0
HALF_SATURATION_MG_M3 = 0.08

OCEAN = Grid(140, -140, -46, -4, 1)
FISHERY = Grid(140, -140, -46, -4, 2)
MONTHS = pd.date_range("2005-01", "2016-12", freq="MS")
CELLS_FISHED_A_MONTH = 100
_LABEL = "Simulated by geofish; not an observation of any ocean."


def true_cpue(sst: np.ndarray, chl: np.ndarray) -> np.ndarray:
    """The planted truth: a bell over temperature, times food that saturates."""
    comfort = np.exp(-0.5 * ((sst - OPTIMUM_DEGC) / TOLERANCE_DEGC) ** 2)
    return PEAK_FISH_PER_1000_HOOKS * comfort * chl / (chl + HALF_SATURATION_MG_M3)


def write_simulation(folder: Path, seed: int = 0) -> None:
    """Write the ocean as producers do (packed kelvin, north first), and the catches as a CSV."""
    generator = np.random.default_rng(seed)
    ocean = _ocean(generator)
    _catches(ocean, generator).to_csv(folder / "simulated_catches.csv", index=False)

    stored = ocean.assign_coords(
        lon=(ocean["lon"] + 180) % 360 - 180, time=MONTHS + pd.Timedelta(days=14)
    )
    stored = stored.isel(lat=slice(None, None, -1)).rename(lat="latitude", lon="longitude")
    sst = (stored["sst"] + 273.15).assign_attrs(
        units="kelvin", standard_name="sea_surface_temperature"
    )
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 290.0, "_FillValue": -32768}
    sst_file = xr.Dataset({"analysed_sst": sst}, attrs={"title": _LABEL})
    sst_file.to_netcdf(folder / "simulated_sst.nc", encoding={"analysed_sst": packing})
    chl = stored["chl"].astype(np.float32).assign_attrs(units="milligram m-3")
    xr.Dataset({"CHL": chl}, attrs={"title": _LABEL}).to_netcdf(folder / "simulated_chlorophyll.nc")


def _ocean(generator: np.random.Generator) -> xr.Dataset:
    lat, season = (
        OCEAN.lat[:, None],
        np.cos(2 * np.pi * (MONTHS.month.to_numpy() - 2) / 12)[:, None, None],
    )
    shape = (len(MONTHS), *OCEAN.shape)

    def anomalies() -> np.ndarray:
        """Patches that last some months, which a climatology cannot foresee."""
        smooth = gaussian_filter(generator.standard_normal(shape), (2, 4, 8), mode="wrap")
        return smooth / smooth.std()

    poleward = -lat / 45
    warm_pool = np.cos(np.radians(2 * (OCEAN.lon - 160))) * (1 - poleward)
    sst = 28 - 17 * poleward**2 + warm_pool + 2.5 * poleward * season + 1.3 * anomalies()
    chl = 0.07 * np.exp(1.2 * poleward**2 + 0.5 * anomalies())
    sea = np.where(_is_land(), np.nan, 1)
    dims = ("time", "lat", "lon")
    coords = {"time": MONTHS, "lat": OCEAN.lat, "lon": OCEAN.lon}
    return xr.Dataset({"sst": (dims, sst * sea), "chl": (dims, chl * sea)}, coords)


def _is_land() -> np.ndarray:
    centres = np.stack(np.meshgrid(OCEAN.lon, OCEAN.lat), axis=-1).reshape(-1, 2)
    rings = land_rings(OCEAN.west, OCEAN.east, OCEAN.south, OCEAN.north)
    return np.any([Outline(ring).contains_points(centres) for ring in rings], axis=0).reshape(
        OCEAN.shape
    )


def _catches(ocean: xr.Dataset, generator: np.random.Generator) -> pd.DataFrame:
    """The fleet keeps to open water, and never goes to the far south-east."""
    cpue = true_cpue(ocean["sst"].values, ocean["chl"].values)
    rows, columns = FISHERY.shape
    cpue = cpue.reshape(len(MONTHS), rows, 2, columns, 2).mean(axis=(2, 4)).reshape(len(MONTHS), -1)
    lon, lat = (values.ravel() for values in np.meshgrid(FISHERY.lon, FISHERY.lat))
    grounds = np.flatnonzero(np.isfinite(cpue[0]) & ~((lon > 196) & (lat < -34)) & (lat > -42))
    month = np.repeat(np.arange(len(MONTHS)), CELLS_FISHED_A_MONTH)
    cell = np.concatenate(
        [generator.choice(grounds, CELLS_FISHED_A_MONTH, replace=False) for _ in MONTHS]
    )
    hooks = 100 * np.round(generator.lognormal(np.log(300), 0.6, len(cell))).astype(int)
    luck = generator.gamma(10, 1 / 10, len(cell))
    return pd.DataFrame(
        {
            "year": MONTHS.year[month],
            "month": MONTHS.month[month],
            "lat": lat[cell],
            "lon": (lon[cell] + 180) % 360 - 180,
            "hooks": hooks,
            "catch": generator.poisson(cpue[month, cell] * hooks / 1000 * luck),
            "origin": "simulated",
        }
    )

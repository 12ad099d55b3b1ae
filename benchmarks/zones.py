"""Zonal means beside xagg and exactextract, and matching beside xarray."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

import geofish as gf
from benchmarks.harness import DATA, Contest, best, timed, write_ocean
from geofish.spatial.zones import coverage

GRID = gf.Grid(116, 127, 4.5, 21.5, 0.05)


def voronoi_zones(count, box):
    points = np.random.default_rng(0).uniform(box[:2], box[2:], (count, 2))
    cells = shapely.clip_by_rect(
        shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(points))), *box
    )
    return gpd.GeoDataFrame({"zone": list(map(str, range(count)))}, geometry=list(cells), crs=4326)


def all_zones():
    regions = gf.read_zones(DATA / "zones/philippine_regions.geojson")
    eez = gf.read_zones(DATA / "zones/land_and_eez_philippines_peru.geojson", select="Philippines")
    coasts = {"regions": regions, "exclude": "Cordillera Administrative Region (CAR)"}
    return {
        "16 municipal zones": gf.coastal_zones(**coasts),
        "16 commercial zones": gf.coastal_zones(
            **coasts, km=370.4, from_km=15, within=eez, overlap=True
        ),
        "3,000 simulated zones": voronoi_zones(3000, (116, 4.5, 127, 21.5)),
    }


def with_xagg(sst, zones):
    import xagg

    with xagg.set_options(silent=True):
        weights = xagg.pixel_overlaps(sst, zones)
        return xagg.aggregate(sst.to_dataset(), weights, impl="numba").to_dataset()["sst"].T.values


def with_exactextract(sst, zones):
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    bounds = (GRID.west, GRID.south, GRID.east, GRID.north)
    areas = np.cos(np.radians(GRID.lat[::-1, None])) * np.ones(GRID.shape)
    maps = [
        NumPyRasterSource(m[::-1].copy(), *bounds, name=f"m{n}") for n, m in enumerate(sst.values)
    ]
    weights = NumPyRasterSource(areas, *bounds, name="area")
    return exact_extract(maps, zones, "weighted_mean", weights=weights, output="pandas").values.T


def zonal_contests(name, sst, zones):
    def own():
        coverage._coverage.cache_clear()
        return gf.zonal_mean(sst, zones).values

    means, seconds = own(), best(own)
    with_xagg(sst[:2], zones[:1])
    values, other = timed(lambda: with_xagg(sst, zones))
    yield Contest(name, seconds, "xagg", other, 20, np.nanmax(np.abs(values / means - 1)), 1e-3)
    values, other = timed(lambda: with_exactextract(sst[:146], zones))
    apart = np.nanmax(np.abs(values / means[:146] - 1))
    yield Contest("", seconds, "exactextract", 10 * other, None, apart)


def zonal_means(folder):
    path = write_ocean(folder / "daily.nc", 1460, GRID.lat, GRID.lon, daily=True)
    sst, box = (
        gf.open_field(path).compute(),
        shapely.box(GRID.west, GRID.south, GRID.east, GRID.north),
    )
    for name, zones in all_zones().items():
        yield from zonal_contests(name, sst, zones.clip(box))


def matched(folder, steps, count):
    """A twentieth of the points lie on the land next to the sea."""
    grid, generator = gf.Grid(150, 210, -40, 0, "1/12"), np.random.default_rng(0)
    path = folder / f"cube{steps}.zarr"
    if not path.exists():
        sst = gf.open_field(write_ocean(folder / "sst.nc", steps, grid.lat, grid.lon))
        gf.write_cube(sst.to_dataset(), path)
    cube, plain = gf.open_cube(path), xr.open_zarr(path)["sst"]
    is_sea = plain[0].notnull().values
    is_shore = ~is_sea & (np.roll(is_sea, 1, 0) | np.roll(is_sea, 1, 1))
    cells = [
        generator.choice(np.flatnonzero(m), n)
        for m, n in ((is_sea, count * 19 // 20), (is_shore, count // 20))
    ]
    row, column = np.divmod(generator.permutation(np.concatenate(cells)), grid.shape[1])
    places = {"lat": grid.lat[row], "lon": grid.lon[column]}
    places = {
        name: values + generator.uniform(-0.04, 0.04, count) for name, values in places.items()
    }
    records = pd.DataFrame({"time": generator.choice(cube["time"].values, count), **places})
    where = {name: xr.DataArray(values.to_numpy(), dims="row") for name, values in records.items()}

    def read(array):
        array.data.map_blocks(lambda block: block[:1, :1, :1].copy(), chunks=(1, 1, 1)).compute()

    selected = plain.sel(where, method="nearest").values
    apart = np.abs(
        np.nan_to_num(gf.match(records, cube, coast_km=0)["sst"]) - np.nan_to_num(selected)
    )
    own = best(lambda: gf.match(records, cube), 5)
    sel = best(lambda: plain.sel(where, method="nearest").values, 5)
    yield Contest(f"{count:,} points, {steps:,} months", own, "`sel`", sel, 1, apart.max(), 0)
    yield Contest("", own, "reading alone", best(lambda: read(plain), 5), 1 / 1.2)


def matching(folder):
    for size in ((120, 21_900), (120, 219_000), (1200, 219_000), (1200, 2_190_000)):
        yield from matched(folder, *size)

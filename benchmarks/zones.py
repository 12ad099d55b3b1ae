"""Coastal zones, zonal means beside xagg and exactextract, matching, and reading records."""

import argparse
import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import xarray as xr

import geofish as gf
from benchmarks.harness import print_table, timed_process, write_ocean
from benchmarks.workflow import best
from geofish.spatial.zones import coverage

LANDLOCKED = "Cordillera Administrative Region (CAR)"
GRID = gf.Grid(116, 127, 4.5, 21.5, 0.05)
MEMORY = """
import sys, time, geofish as gf
sst, start = gf.open_field(sys.argv[1]), time.perf_counter()
gf.zonal_mean(sst, sys.argv[2]).compute()
print(time.perf_counter() - start)
"""


def build_zones(data):
    regions = gf.read_zones(data / "zones/philippine_regions.geojson")
    eez = gf.read_zones(data / "zones/land_and_eez_philippines_peru.geojson", select="Philippines")
    jobs = {
        "16 municipal zones, 15 km": {},
        "16 commercial zones, 15 km to 200 nautical miles within the EEZ": {
            "km": 370.4,
            "from_km": 15,
            "within": eez,
            "overlap": True,
        },
    }
    seconds = {
        name: best(
            lambda options=options: gf.coastal_zones(regions, exclude=LANDLOCKED, **options), 2
        )
        for name, options in jobs.items()
    }
    print_table(["Zones", "Seconds"], [[name, f"{value:.1f}"] for name, value in seconds.items()])
    return [gf.coastal_zones(regions, exclude=LANDLOCKED, **options) for options in jobs.values()]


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


def zonal_means(folder, municipal, commercial):
    path = write_ocean(folder / "daily.nc", 1460, GRID.lat, GRID.lon, daily=True)
    sst, rows = gf.open_field(path).compute(), []
    box = shapely.box(GRID.west, GRID.south, GRID.east, GRID.north)
    for name, zones in {"Municipal": municipal, "Commercial": commercial.clip(box)}.items():

        def own(zones=zones):
            return gf.zonal_mean(sst, zones).values

        def first(own=own):
            coverage._coverage.cache_clear()
            own()

        cold, warm = best(first), best(own)
        peer = best(lambda zones=zones: with_xagg(sst, zones), 2)
        exact = best(lambda zones=zones: with_exactextract(sst[:146], zones), 1) * 10
        errors = [
            np.nanmax(np.abs(other / own()[: len(other)] - 1))
            for other in (with_exactextract(sst[:146], zones), with_xagg(sst, zones))
        ]
        times = [
            f"{cold:.2f} s; {warm:.2f} s",
            f"{peer:.1f} s: {peer / cold:.0f}×",
            f"{exact:.0f} s",
        ]
        rows.append([name, *times, f"{errors[0]:.0e}; {errors[1]:.0e}"])
    header = [
        "Zones",
        "geofish; again",
        "xagg",
        "exactextract",
        "Difference from exactextract; xagg",
    ]
    print_table(header, rows)

    gf.write_zones(municipal, folder / "zones.gpkg")
    longer = write_ocean(folder / "longer.nc", 14_600, GRID.lat, GRID.lon, daily=True)
    runs = [
        timed_process(sys.executable, "-c", MEMORY, p, folder / "zones.gpkg")
        for p in (path, longer)
    ]
    rows = [
        [days, f"{float(run.printed):.1f}", f"{run.peak_gb:.2f}"]
        for days, run in zip((1460, 14_600), runs, strict=True)
    ]
    print_table(["Days, from a file", "Seconds", "Peak GB"], rows)


def matching(folder, steps, count):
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
    np.testing.assert_array_equal(gf.match(records, cube, coast_km=0)["sst"], selected)
    own, sel = (
        best(lambda: gf.match(records, cube), 5),
        best(lambda: plain.sel(where, method="nearest").values, 5),
    )
    readings = [best(lambda array=array: read(array), 5) for array in (plain, cube["sst"])]
    times = [f"{own:.2f} s", f"{sel:.2f} s", *(f"{r:.2f} s: {own / r:.1f}×" for r in readings)]
    return [f"{count:,}", f"{steps:,} × 480 × 720", *times]


def reading(folder, data):
    generator, rows = np.random.default_rng(0), []
    tables = {
        "WCPFC_L_PUBLIC_BY_YY_MM.zip": "YFT",
        "PublicLLTunaBillfish.zip": "YFT",
        "openstat_volume.csv": None,
    }
    files = {data / "catch" / name: species for name, species in tables.items()}
    for count, suffix in (
        (100_000, "xlsx"),
        (100_000, "csv"),
        (1_000_000, "csv"),
        (1_000_000, "parquet"),
    ):
        logbook = {
            "date": np.datetime64("2000-01-01")
            + generator.integers(0, 7000, count).astype("m8[D]"),
            "lat": generator.uniform(-40, 0, count).round(3),
            "lon": generator.uniform(150, 210, count).round(3),
            "hooks": generator.integers(500, 3000, count),
            "catch": generator.poisson(20, count),
        }
        path = folder / f"logbook of {count:,}.{suffix}"
        getattr(pd.DataFrame(logbook), f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
        files[path] = None
    for path, species in files.items():
        seconds = best(lambda path=path, species=species: gf.read_records(path, species), 2)
        rows.append([path.name, f"{seconds:.2f}"])
    print_table(["read_records", "Seconds"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["zones", "match", "read"])
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("GEOFISH_DATA", "../shared/data")
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "zones" in arguments.parts:
            zonal_means(folder, *build_zones(arguments.data))
        if "match" in arguments.parts:
            sizes = ((120, 21_900), (120, 219_000), (1200, 219_000), (1200, 2_190_000))
            rows = [matching(folder, *size) for size in sizes]
            print_table(
                [
                    "Points",
                    "Cube",
                    "geofish",
                    "xarray's `sel`",
                    "Reading alone, by xarray",
                    "By geofish",
                ],
                rows,
            )
        if "read" in arguments.parts:
            reading(folder, arguments.data)


if __name__ == "__main__":
    main()

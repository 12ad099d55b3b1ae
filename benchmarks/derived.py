"""Depth interpolation and derived variables beside plain xarray, from a NetCDF file."""

import json
import sys
import time
import warnings

import netCDF4
import numpy as np
from scipy import ndimage

from benchmarks.harness import timed_process

LAT, LON = (np.arange(420) + 0.5) / 12 - 35, (np.arange(900) + 0.5) / 12 + 130
DEPTHS = np.array(
    [*range(0, 100, 10), *range(100, 300, 25), *range(300, 1000, 100), *range(1000, 5000, 500)],
    float,
)
STEPS = {"columns": 12, "sigma": 12, "maps": 120, "cloudy": 120, "relief": 1, "fine_relief": 4}
# xarray gets the best of these.
CHUNKS = {
    "columns": [{"time": 1, "depth": -1, "lat": rows, "lon": -1} for rows in (420, 210)],
    "sigma": [{"time": 1, "s_rho": -1, "eta_rho": rows, "xi_rho": -1} for rows in (420, 210)],
    "maps": [{"time": steps, "lat": -1, "lon": -1} for steps in (4, 12, 36)],
    "cloudy": [{"time": steps, "lat": -1, "lon": -1} for steps in (4, 12)],
    "relief": [{"lat": rows, "lon": -1} for rows in (525, 1050)],
    "fine_relief": [{"lat": rows, "lon": -1} for rows in (420, 1050)],
}
PACKING = {
    "thetao": (0.001, 15),
    "temp": (0.001, 15),
    "sst": (0.001, 15),
    "so": (0.0001, 35),
    "o2": (0.01, 150),
}
UNITS = {"thetao": "degC", "temp": "degC", "sst": "degC", "so": "1e-3", "o2": "mmol m-3"}


def sea_floor(x, y):
    return 6000 * (0.45 - np.sin(x / 7) * np.cos(y / 5) - 0.2 * np.sin(x * 1.3 + y)).clip(max=0.7)


def write_relief(path, times, is_deflated):
    """The same box at one minute, or with `times` as many cells."""
    import xarray as xr

    per_degree = round(5 * times**0.5) * 12
    lat, lon = ((np.arange(n * per_degree) + 0.5) / per_degree for n in (35, 75))
    elevation = -sea_floor(lon + 130, lat[:, None] - 35).astype(np.int16)
    storage = {"zlib": True, "complevel": 1, "chunksizes": (210, 450)} if is_deflated else {}
    attrs = {"units": "m", "standard_name": "height_above_mean_sea_level"}
    relief = xr.DataArray(elevation, {"lat": lat - 35, "lon": lon + 130}, attrs=attrs)
    relief.rename("elevation").to_netcdf(path, encoding={"elevation": storage})
    return path


def write_input(path, kind, steps, is_deflated):
    """Simulated, packed as GLORYS is, with a fifth of land and a sloping floor."""
    if "relief" in kind:
        return write_relief(path, steps, is_deflated)
    generator = np.random.default_rng(0)
    y, x = np.meshgrid(LAT, LON, indexing="ij")
    floor = sea_floor(x, y)
    surface = 27 + y / 5 + np.sin(x / 9) + generator.normal(0, 0.05, y.shape)
    s = (np.arange(len(DEPTHS)) + 0.5) / len(DEPTHS) - 1
    z = (200 * s[:, None, None] - floor.clip(20) * s[:, None, None] ** 4) / (200 + floor.clip(20))
    z = -z * floor.clip(20) if kind == "sigma" else DEPTHS[:, None, None] + 0 * x
    profile = 3 + (surface - 3) * np.exp(-(z - 40 - 20 * np.sin(x / 3)).clip(0) / 300)
    fields = {
        "columns": {
            "thetao": profile,
            "so": 35 + z / 9000,
            "o2": 200 - 150 * np.exp(-(((z - 420 - y) / 300) ** 2)) - z / 100,
        },
        "sigma": {"temp": profile, "zeta": np.sin(x)},
        "maps": {"sst": surface, "uo": np.sin(y), "vo": np.cos(x)},
        "cloudy": {"sst": surface},
    }[kind]
    dims = ("s_rho", "eta_rho", "xi_rho") if kind == "sigma" else ("depth", "lat", "lon")
    with netCDF4.Dataset(path, "w") as file:
        days = (
            (np.datetime64("1920-01") + np.arange(steps).astype("m8[M]"))
            .astype("M8[D]")
            .astype(int)
        )
        for name, values in zip(
            ("time", *dims), (days, s if kind == "sigma" else DEPTHS, LAT, LON), strict=True
        ):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = "days since 1970-01-01"
        if kind == "sigma":
            for name, values in {
                "lon_rho": x,
                "lat_rho": y,
                "h": floor.clip(20),
                "mask_rho": floor > 0,
            }.items():
                file.createVariable(name, "f4", dims[1:])[:] = values
            for name, values, shape in (
                ("hc", 200, ()),
                ("Vtransform", 2, ()),
                ("Cs_r", -(s**4), dims[:1]),
            ):
                file.createVariable(name, "f4", shape)[:] = values
        for name, values in fields.items():
            scale, offset = PACKING.get(name, (0.0001, 0))
            storage = {
                "zlib": True,
                "complevel": 1,
                "chunksizes": (1, *(7, 210, 450)[-values.ndim :]),
            }
            stored = file.createVariable(
                name,
                "i2",
                ("time", *dims[-values.ndim :]),
                fill_value=-32767,
                **(storage if is_deflated else {}),
            )
            stored.setncatts(
                {
                    "units": UNITS.get(name, "m s-1"),
                    "scale_factor": np.float32(scale),
                    "add_offset": np.float32(offset),
                }
            )
            stored.set_auto_maskandscale(False)
            is_dry = (z > floor) if values.ndim == 3 and kind == "columns" else (floor <= 0)
            packed = ((values - offset) / scale).astype(np.int16)
            for step in range(steps):
                shift = generator.uniform(0, 7, 2) if kind == "cloudy" else None
                is_cloud = shift is not None and np.sin(x + shift[0]) * np.sin(y + shift[1]) > 0.5
                stored[step] = np.where(
                    is_dry | is_cloud,
                    np.int16(-32767),
                    packed + np.int16(generator.integers(-900, 900)),
                )
    return path


def lazy_result(job, path, chunks):
    """geofish's if `chunks` is None, else xarray's."""
    import xarray as xr

    import geofish as gf
    from benchmarks.derived_peers import jobs

    kind, names, own, peer = jobs(gf)[job]
    if chunks is None:
        return own(*(gf.open_field(path, name) for name in names))
    dataset = xr.open_dataset(path, chunks=chunks)
    return peer(dataset) if kind == "sigma" else peer(*(dataset[name] for name in names))


def best_seconds(job, path, chunks, repeats):
    """From opening the file until every block of the result has been computed and dropped."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        data = lazy_result(job, path, chunks).data
        data.map_blocks(
            lambda block: np.zeros((1,) * block.ndim), chunks=(1,) * data.ndim, dtype=float
        ).compute()
        times.append(time.perf_counter() - start)
    return min(times)


def difference(job, path, chunks):
    """The largest difference in one step, as a share of the largest value."""
    results = (lazy_result(job, path, given) for given in (None, chunks))
    own, peer = (np.asarray(each.isel(time=5, missing_dims="ignore")) for each in results)
    both = np.isfinite(own) & np.isfinite(peer)
    assert both.sum() > 0.8 * np.isfinite(own).sum(), job
    if both.ndim:
        # scipy's filters do not treat land as missing.
        both = ndimage.binary_erosion(both, np.ones((7, 7)))
    return np.abs(own - peer)[both].max() / np.abs(own[both]).max()


def in_own_process(job, path, chunks, repeats=4):
    run = timed_process(
        sys.executable,
        "-m",
        "benchmarks.derived",
        json.dumps([job, str(path), chunks, repeats]),
    )
    return float(run.printed), run.peak_gb


def compared(job, path, chunkings):
    own, memory = in_own_process(job, path, None)
    peer, peer_memory = min(in_own_process(job, path, chunks, 2) for chunks in chunkings)
    return f"{own:.2f} s, {peer:.2f} s: {peer / own:.1f}×", f"{memory:.2f}, {peer_memory:.2f} GB"


def derived(folder):
    import geofish as gf
    from benchmarks.derived_peers import jobs

    def simulated(kind, times=1, is_deflated=False):
        path = folder / f"{kind}_{times}{'_z' * is_deflated}.nc"
        return path if path.exists() else write_input(path, kind, times * STEPS[kind], is_deflated)

    for job, (kind, *_) in jobs(gf).items():
        plain, deflated = (
            compared(job, simulated(kind, 1, is_deflated), CHUNKS[kind])
            for is_deflated in (False, True)
        )
        long, long_memory = in_own_process(job, simulated(kind, 10), None, 2)
        yield {
            "Job": job,
            "geofish, xarray": plain[0],
            "Their peak memory": plain[1],
            "Deflated file": deflated[0],
            "geofish, ten times the input": f"{long:.1f} s, {long_memory:.2f} GB",
            "Difference": f"{difference(job, simulated(kind), CHUNKS[kind][1]):.0e}",
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(best_seconds(*json.loads(sys.argv[1])))

"""Studies whose maps are put together by hand."""

from dataclasses import replace

import dask.array as da
import numpy as np
import xarray as xr

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>"


def with_maps(run, grid, values, scenarios=("baseline",), **timing):
    """The run's study and summary on another grid; `values` broadcast to each variable."""
    coords = {"scenario": list(scenarios), **timing, "lat": grid.lat, "lon": grid.lon}
    shape = [len(axis) for axis in coords.values()]

    def spread(own):
        is_lazy = isinstance(own, da.Array)
        return own if is_lazy else np.broadcast_to(np.asarray(own, np.float32), shape)

    variables = {"extrapolated": 0, **values}
    maps = xr.Dataset({n: (tuple(coords), spread(v)) for n, v in variables.items()}, coords)
    ((name, drivers),) = run.summary.drivers.items()
    sizes = {period: np.ones((2, *grid.shape)) for period in drivers.sizes}
    summary = replace(run.summary, drivers={name: replace(drivers, sizes=sizes)})
    projection = replace(run.study.projection, zones=None)
    return replace(run.study, grid=grid, maps=maps, zones=None, projection=projection), summary

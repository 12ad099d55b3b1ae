"""What a variable asks of its service, and what it will get, from the catalog alone."""

from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import coordinate
from geofish.core.errors import InputError, require_choice
from geofish.core.grid import GLOBE, Grid
from geofish.core.period import FIRST_YEAR, LAST_YEAR, Period, parse_when
from geofish.core.quantities import QUANTITIES, identify_quantity
from geofish.core.steps import Spans, all_seasons, step_attributes, step_seconds
from geofish.cube.cutting import WAY_OUT
from geofish.cube.specs import VariableSpec
from geofish.sources.catalog import TIMELESS, Entry
from geofish.sources.services.request import Request
from geofish.spatial.regridding import grid_coordinates

DEEPEST_OCEAN = 11_000.0
_ANY_GRID = Grid(*GLOBE, 10)


def own_step(spec: VariableSpec, entry: Entry, step: str) -> str:
    """The dataset's longest step that fits into `step`: it is the least to fetch."""
    ids = [entry.variables[name].id or entry.id for name in spec.inputs]
    steps = [own for own in ids[0] if all(own in other for other in ids)]
    if spec.file.step or not steps:
        require_choice(f"step of '{spec.source}'", spec.file.step, steps)
        return str(spec.file.step)
    series = sorted(set(steps) - set(TIMELESS), key=step_seconds)
    fitting = [own for own in series if step_seconds(own) <= step_seconds(step)]
    return (fitting[::-1] or series or steps)[0]


def require_within_dates(spec: VariableSpec, entry: Entry, needed: Period) -> None:
    first, stop = parse_when(entry.start or FIRST_YEAR)[0], parse_when(entry.end or LAST_YEAR)[1]
    is_held = (needed.spans.ends > first) & (needed.spans.starts < stop)
    if not (is_held.any() if spec.partial else is_held.all()):
        dates = f"from {entry.start or 'its start'} to {entry.end or 'the present'}"
        raise InputError(
            f"This needs {needed}, but {spec.origin} runs {dates}. Change the period, use a "
            f"`climatology` of other years, {WAY_OUT}"
        )


def requests_for(
    spec: VariableSpec, entry: Entry, step: str, grid: Grid, wanted: Spans
) -> list[Request]:
    """One request for each input, of the dataset's `step`, to make the `wanted` steps."""
    box = spec.box(grid).widened((spec.margin + 1) * (entry.degrees or 0))
    periods = _union([wanted, *(years.spans for years in spec.references)])
    requests = []
    for name in spec.inputs:
        variable = entry.variables[name]
        levels = variable.levels or entry.levels
        if isinstance(spec.depth, int | float):
            levels = min(levels, 2 if spec.depth else 1)
        options = replace(spec.options_of(name), step=None if step == "climatology" else step)
        # In CMIP6, `select` picks a store, not an entry within one.
        select = dict(options.select or {}) if entry.service == "cmip6" else {}
        options = replace(options, select=None) if select else options
        about = (str(spec.source), entry, variable, step, options)
        requests.append(Request(*about, box, periods, levels, spec.partial, select))
    return requests


def described_field(name: str, request: Request) -> xr.DataArray:
    """A field of the kind that a request will give, whose values are never read."""
    variable, coords = request.variable, dict[str, Any]()
    if request.is_series:
        starts = request.steps.starts
        coords["time"] = coordinate("time", starts, **step_attributes(starts, request.step))
    elif request.step == "climatology":
        coords["month"] = coordinate("month", all_seasons("month"))
    if (levels := variable.levels or request.entry.levels) > 1:
        coords["depth"] = coordinate("depth", np.linspace(0, DEEPEST_OCEAN, levels))
    if not request.entry.is_index:
        coords |= grid_coordinates(_ANY_GRID)
    stated = request.options.quantity
    quantity = QUANTITIES.get(stated) if stated else identify_quantity(variable.name)
    attrs = {
        "long_name": variable.about or (quantity.label if quantity else name),
        "units": quantity.unit if quantity else variable.units,
        "quantity": quantity.name if quantity else "other",
        "source_variable": variable.name,
        "source_units": variable.units,
    }
    values = da.empty([len(axis[1]) for axis in coords.values()], dtype=np.float32, chunks=-1)
    return xr.DataArray(values, coords, tuple(coords), name, attrs)


def _union(periods: list[Spans]) -> Spans:
    """Ascending periods that do not overlap."""
    starts, ends = (np.concatenate(times) for times in zip(*periods, strict=True))
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    is_first = np.append(True, starts[1:] > ends[:-1])
    return Spans(starts[is_first], ends[np.append(is_first[1:], True)])

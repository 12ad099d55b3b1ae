"""From a variable's inputs to its place in the cube, lazily.

Depth and derived values come first, at the source's resolution; then space; then time. Each result
is a Dataset, whose first variable is the field and whose others are its counts and flags.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import coordinate
from geofish.core.errors import InputError
from geofish.core.grid import Grid
from geofish.core.lineage import ANCILLARIES, with_ancillaries
from geofish.core.period import Period
from geofish.core.steps import CYCLES, Spans, all_seasons, format_time, time_step, timing_of
from geofish.cube.cutting import WAY_OUT
from geofish.cube.derivations import Step
from geofish.cube.derived.departures import Keep
from geofish.cube.specs import VariableSpec
from geofish.cube.temporal import climatology, mean_over_steps, resample
from geofish.cube.vertical import at_bottom, at_depth
from geofish.spatial.regridding import is_map, regrid

_REMEDY = f"Change those, lower `min_valid` or `min_coverage`, {WAY_OUT}"
# A field under "", and what goes with it under each suffix.
Parts = dict[str, xr.DataArray]


def parts_of(result: xr.DataArray | xr.Dataset) -> Parts:
    if isinstance(result, xr.DataArray):
        return {"": result}
    name, *others = map(str, result.data_vars)
    field = result[name].copy(deep=False)
    field.attrs = {key: value for key, value in field.attrs.items() if key != ANCILLARIES}
    return {"": field, **{other.removeprefix(f"{name}_"): result[other] for other in others}}


def derived_parts(
    fields: list[Any], spec: VariableSpec, *, smooth: bool = True, keep: Keep | None = None
) -> Parts:
    """The variable on its source's own cells and steps. A `grid` step gets the grid itself."""
    if spec.changes:
        fields = [c(f) if c else f for c, f in zip(spec.changes, fields, strict=True)]
    if spec.depth is not None:
        fields = [
            at_bottom(f) if isinstance(spec.depth, str) else at_depth(f, spec.depth) for f in fields
        ]
    parts = {"": fields[0]}
    for number, step in enumerate(spec.steps("column", "map", "grid")):
        inputs = fields if number == 0 else [parts[""]]
        own_keep = keep and partial(_kept_for_step, keep, number)
        others = {suffix: part for suffix, part in parts.items() if suffix}
        if step.name == "box_mean":
            others = {suffix: step(part) for suffix, part in others.items()}
        parts = parts_of(step(*inputs, flagged=True, smooth=smooth, keep=own_keep)) | others
    return parts


def _kept_for_step(keep: Keep, number: int, name: str, usual: Any) -> Any:
    return keep(f"{number}-{name}", usual)


def on_grid(
    fields: list[xr.DataArray],
    spec: VariableSpec,
    grid: Grid,
    period: Period,
    keep: Keep | None = None,
) -> Parts:
    """The variable on the cube's grid, still at its source's steps."""
    parts = derived_parts(fields, spec, smooth=period.step == "day", keep=keep)
    return _each(
        parts,
        lambda part: (
            regrid(part, grid, spec.regrid, min_valid=spec.min_valid) if is_map(part) else part
        ),
    )


def over_steps(parts: Parts, spec: VariableSpec, steps: Spans, step: str) -> Parts:
    if "time" not in parts[""].dims:
        return parts
    return _each(
        parts,
        lambda part: mean_over_steps(
            part, steps, step, min_coverage=spec.min_coverage, repeat=spec.repeat
        ),
    )


def finished(parts: Parts, spec: VariableSpec, period: Period) -> xr.Dataset:
    """A series over the variable's window, or any other field, as the cube holds it."""
    parts = _each(parts, lambda part: _usual_year(part, spec, period))
    later = spec.steps("series")
    timing = timing_of(parts[""])
    if later and timing in CYCLES and timing != period.step:
        raise InputError(
            f"'{later[0].name}' counts steps of a {period.step}, but this is a climatology by "
            f"{timing}."
        )
    if timing == "time" and later:
        parts = _each(parts, lambda part: _through(part, period))
    for step in later:
        if step.name == "fill_gaps":
            parts = _in_period(parts, period)
            parts = {**parts, **parts_of(step(parts[""].rename(spec.name)))}
        else:
            parts = _each(parts, step)
    parts = _in_period(parts, period)
    field = parts.pop("").rename(spec.name)
    return with_ancillaries(
        field if spec.partial else refusing_empty_maps(field, period.step), **parts
    )


def _each(parts: Parts, function: Callable[[xr.DataArray], xr.DataArray] | Step) -> Parts:
    return {suffix: function(part) for suffix, part in parts.items()}


def _through(series: xr.DataArray, period: Period) -> xr.DataArray:
    """A lagged series is read only as far as it is needed, but is wanted up to the period's end."""
    starts = Period(
        series["time"].values[0].astype("datetime64[D]"), period.end, period.step
    ).spans.starts
    later = len(starts) - series.sizes["time"]
    padded = series.pad(time=(0, later), keep_attrs=True) if later else series
    return padded.assign_coords(time=coordinate("time", starts, step=period.step))


def _in_period(parts: Parts, period: Period) -> Parts:
    if "time" not in parts[""].dims:
        return parts
    return _each(parts, lambda part: part.isel(time=slice(-len(period.spans.starts), None)))


def _usual_year(part: xr.DataArray, spec: VariableSpec, period: Period) -> xr.DataArray:
    if "time" in part.dims and spec.climatology:
        cycle = "quarter" if "quarter" in (period.step, time_step(part)) else "month"
        return climatology(part, cycle, min_coverage=spec.min_coverage)
    for cycle in CYCLES:
        if cycle in part.dims and part.sizes[cycle] < len(all_seasons(cycle)):
            part = part.reindex({cycle: all_seasons(cycle)})
    if "month" in part.dims and period.step == "quarter":
        return resample(part, "quarter", min_coverage=spec.min_coverage)
    return part


def refusing_empty_maps(variable: xr.DataArray, step: str, remedy: str = _REMEDY) -> xr.DataArray:
    """A map with no value at all is a fault of its source, and must not be stored as finished."""
    if "depth" in variable.dims:
        return variable
    timing = timing_of(variable)
    labels = variable[timing].values if timing else None
    whole_maps = da.asarray(variable.data).rechunk(
        dict.fromkeys(range(bool(timing), variable.ndim), -1)
    )
    checked = da.map_blocks(
        _refuse_empty,
        whole_maps,
        str(variable.name),
        timing,
        labels,
        step,
        remedy,
        meta=whole_maps._meta,
    )
    return variable.copy(data=checked)


def empty_map_error(name: str, when: str, remedy: str = _REMEDY) -> InputError:
    return InputError(
        f"Variable '{name}' has no value anywhere on the grid{when}. The grid may be all land, "
        f"the depth below the sea floor, or the data empty there. {remedy}"
    )


def _refuse_empty(
    block: np.ndarray,
    name: str,
    timing: str | None,
    labels: np.ndarray | None,
    step: str,
    remedy: str,
    block_info: Any = None,
) -> np.ndarray:
    is_empty = np.isnan(block.reshape(len(block) if timing else 1, -1)).all(axis=1)
    if not is_empty.any():
        return block
    when = ""
    if labels is not None:
        label = labels[block_info[0]["array-location"][0][0] + int(np.argmax(is_empty))]
        when = f" in {format_time(label, step) if timing == 'time' else f'{timing} {label}'}"
    raise empty_map_error(name, when, remedy)

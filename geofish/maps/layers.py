"""A model's features rebuilt from a cube, as layers on one set of coordinates."""

from typing import NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from geofish.core.axes import DIMENSION_ORDER, wrap_longitudes
from geofish.core.errors import InputError, suggestion
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.quantities import identify_quantity
from geofish.core.steps import (
    CYCLES,
    MONTHS_IN,
    Spans,
    cube_step,
    season_of,
    season_spans,
    shift_time,
    time_spans,
    year_of,
)
from geofish.cube.temporal import MIN_COVERAGE
from geofish.model.fitted import Model
from geofish.model.inputs import require_unit
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import season_weights, time_weights

CELLS_IN_A_BLOCK = 1_000_000
TIMINGS = ("time", *CYCLES)


class Layers(NamedTuple):
    """Dask arrays that broadcast to `template`, with length 1 along the axes that they lack.

    `sea` is NaN on land, for models whose own features do not tell land from sea.
    """

    features: list[da.Array]
    sea: da.Array | None
    template: xr.DataArray


def feature_layers(model: Model, cube: xr.Dataset) -> Layers:
    """Find each feature by name, check its unit, and apply its lag."""
    sources = {feature: _source(feature, model, cube) for feature in model.features}
    variables = [source for source, _ in sources.values() if source is not None]
    timing, axis = _timing(model, cube, variables)
    spans = (
        None
        if timing is None
        else time_spans(cube)
        if timing == "time"
        else season_spans(axis.values, timing)
    )
    step = cube_step(cube)
    layers = [
        _coordinate_layer(feature.name, model, cube, timing, spans)
        if source is None
        else _in_step(source, timing, spans, step, lag)
        for feature, (source, lag) in sources.items()
    ]
    sea = _sea_mask(cube, variables)
    everything = [*layers, *([] if sea is None else [sea])]
    present = {dim: size for layer in everything for dim, size in layer.sizes.items()}
    dims = [
        *(d for d in present if d not in DIMENSION_ORDER),
        *(d for d in DIMENSION_ORDER if d in present),
    ]
    chunks = _chunks(dims, present, variables)
    coords = {
        dim: axis if dim == timing else cube[dim].variable
        for dim in dims
        if dim in cube.coords or dim == timing
    }
    template = xr.DataArray(
        da.empty([present[d] for d in dims], chunks=chunks, dtype=np.float32), coords, dims
    )

    def aligned(layer: xr.Variable) -> da.Array:
        own = tuple(
            size if dim in layer.dims else 1 for dim, size in zip(dims, chunks, strict=True)
        )
        return da.asarray(layer.set_dims(dims).transpose(*dims).data, chunks=own).rechunk(own)

    return Layers(
        [aligned(layer) for layer in layers], None if sea is None else aligned(sea), template
    )


def _source(feature: Feature, model: Model, cube: xr.Dataset) -> tuple[xr.DataArray | None, int]:
    """A feature's variable and the lag still to apply; None for a coordinate."""
    if feature.name in COORDINATE_FEATURES:
        return None, 0
    name, lag = (
        (feature.name, 0) if feature.name in cube.data_vars else (feature.variable, feature.lag)
    )
    if name not in cube.data_vars:
        raise InputError(
            f"The model needs '{name}', which this cube lacks. {suggestion(name, cube.data_vars)}"
        )
    if "depth" in cube[name].dims:
        raise InputError(
            f"'{name}' has several depths in this cube. Take it at the model's with at_depth."
        )
    require_unit(feature, cube[name].attrs.get("units"), "cube")
    if lag and model.step not in (None, cube_step(cube)):
        raise InputError(
            f"The model takes '{name}' {lag} {model.step}(s) earlier, but this cube's step is a "
            f"{cube_step(cube)}. Resample the cube to a {model.step}."
        )
    return cube[name], lag


def _timing(
    model: Model, cube: xr.Dataset, variables: list[xr.DataArray]
) -> tuple[str | None, xr.Variable]:
    """Maps follow the finest time axis among the features: climatologies give a climatology."""
    names = model.feature_names
    needed = {dim for variable in variables for dim in variable.dims} | {
        c for c in CYCLES if c in names
    }
    if "year" in names:
        if "time" not in cube.dims:
            raise InputError("The model uses the year, but this cube has no `time`.")
        needed.add("time")
    timing = next((dim for dim in TIMINGS if dim in needed), None)
    if timing is None or timing in cube.coords:
        return timing, cube[timing].variable if timing else xr.Variable((), 0)
    return timing, xr.Variable(timing, np.arange(1, 12 // MONTHS_IN[timing] + 1))


def _coordinate_layer(
    name: str, model: Model, cube: xr.Dataset, timing: str | None, spans: Spans | None
) -> xr.Variable:
    if name in ("lon", "lat"):
        if name not in cube.dims:
            raise InputError(f"The model uses '{name}', but this cube has no such dimension.")
        values = cube[name].values
        return xr.Variable(name, wrap_longitudes(values, model.seam) if name == "lon" else values)
    assert spans is not None
    return xr.Variable(
        timing, year_of(spans.starts) if name == "year" else season_of(spans.starts, name)
    )


def _in_step(
    variable: xr.DataArray, timing: str | None, spans: Spans | None, step: str, lag: int
) -> xr.Variable:
    """A variable over each step of the maps, by the same weights with which records are matched."""
    own = next((dim for dim in TIMINGS if dim in variable.dims), None)
    if own is None or spans is None or (own == timing and lag == 0):
        return variable.variable
    earlier = Spans(*(shift_time(times, step, -lag) for times in spans))
    if own == "time":
        weights = time_weights(time_spans(variable), earlier)
    else:
        weights = season_weights(variable[own].values, own, earlier)
    data = weighted_mean(
        da.asarray(variable.data), {variable.dims.index(own): weights}, MIN_COVERAGE
    )
    return xr.Variable([timing if dim == own else dim for dim in variable.dims], data)


def _sea_mask(cube: xr.Dataset, variables: list[xr.DataArray]) -> xr.Variable | None:
    """Wind, rain and position have values on land too; a marine variable of the cube has none."""

    def is_marine(variable: xr.DataArray) -> bool:
        quantity = identify_quantity(variable.name, variable.attrs)
        return quantity is not None and quantity.is_marine

    used = [variable for variable in variables if {"lat", "lon"} <= set(variable.dims)]
    maps = [
        variable for variable in cube.data_vars.values() if {"lat", "lon"} <= set(variable.dims)
    ]
    if any(map(is_marine, used)):
        return None
    for variable in [*filter(is_marine, maps), *([] if used else maps)][:1]:
        is_sea = variable.notnull().any([dim for dim in variable.dims if dim not in ("lat", "lon")])
        return xr.where(is_sea, np.float32(0), np.float32(np.nan)).variable
    return None


def _chunks(dims: list, sizes: dict, variables: list[xr.DataArray]) -> tuple[tuple[int, ...], ...]:
    """Blocks of a bounded size that follow the largest variable's own chunks where they can."""
    largest = max(variables, key=lambda variable: variable.size, default=None)
    own = dict(largest.chunksizes) if largest is not None else {}
    chunks, room = [], CELLS_IN_A_BLOCK
    for dim in reversed(dims):
        chunks.append(
            tuple(piece for length in own.get(dim, (sizes[dim],)) for piece in _split(length, room))
        )
        room = max(room // max(chunks[-1]), 1)
    return tuple(reversed(chunks))


def _split(length: int, most: int) -> list[int]:
    return [len(part) for part in np.array_split(np.arange(length), -(-length // most))]

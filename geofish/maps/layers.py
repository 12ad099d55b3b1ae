"""A model's features rebuilt from a cube, as layers on one set of coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from scipy.sparse import csr_array

from geofish.core.axes import DIMENSION_ORDER, wrap_longitudes
from geofish.core.errors import InputError, suggestion
from geofish.core.feature import COORDINATE_FEATURES, POSITION, Feature
from geofish.core.steps import (
    CYCLES,
    MIN_COVERAGE,
    Spans,
    all_seasons,
    cube_step,
    season_of,
    season_spans,
    shift_time,
    step_seconds,
    time_spans,
    timing_of,
    year_of,
)
from geofish.core.tasks import array_of_tasks
from geofish.model.fitted import Model
from geofish.model.inputs import require_unit
from geofish.records.sampling import sea_variable
from geofish.spatial.reduction import chunks_touched, weighted_mean
from geofish.spatial.weights import step_weights

CELLS_IN_A_BLOCK = 1_000_000


class Layer:
    """One input of the maps' blocks, with length 1 along the axes that it lacks.

    A lagged series or a climatology stays on its own steps, and `weights` carry it to the maps'
    steps within each block's task. As tasks of their own, dask would spread a climatology over
    the whole period before predicting any of it.
    """

    def __init__(
        self, array: da.Array, axis: int, weights: csr_array | None, chunks: tuple
    ) -> None:
        self.array, self.axis, self.weights = array, axis, weights
        self._starts = np.cumsum([0, *chunks[axis]]) if chunks else np.zeros(1, int)
        self._own_starts = np.cumsum([0, *array.chunks[axis]]) if chunks else self._starts

    @property
    def token(self) -> tuple:
        weights = self.weights
        return self.array.name, weights is not None and (
            weights.indptr,
            weights.indices,
            weights.data,
        )

    def block(self, index: tuple[int, ...]) -> Task | TaskRef:
        """What gives this layer's values for one block of the maps."""
        own = [min(i, count - 1) for i, count in zip(index, self.array.numblocks, strict=True)]
        if self.weights is None:
            return TaskRef((self.array.name, *own))
        rows = self.weights[self._starts[index[self.axis]] : self._starts[index[self.axis] + 1]]
        starts = self._own_starts
        touched = chunks_touched(rows, starts)
        steps = np.concatenate([np.arange(starts[chunk], starts[chunk + 1]) for chunk in touched])
        before, after = own[: self.axis], own[self.axis + 1 :]
        blocks = (TaskRef((self.array.name, *before, chunk, *after)) for chunk in touched)
        return Task(None, _in_step, self.axis, rows[:, steps], *blocks)


class CompleteCells(NamedTuple):
    """The `places` in a block that have every feature, and their (row, feature) `matrix`."""

    places: np.ndarray
    matrix: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], feature_count: int, *blocks: np.ndarray) -> CompleteCells:
        places = np.ones(shape, bool)
        for block in blocks:
            places &= np.isfinite(block)
        matrix = np.empty((np.count_nonzero(places), feature_count), np.float32, order="F")
        for index, block in enumerate(blocks[:feature_count]):
            matrix[:, index] = np.broadcast_to(block, shape)[places]
        return cls(places, matrix)


@dataclass(frozen=True)
class Layers:
    """A layer for each feature, and the coordinates and blocks of the maps.

    `sea` is NaN on land, for models whose own features do not tell land from sea.
    """

    features: list[Layer]
    sea: Layer | None
    template: xr.DataArray
    is_one_time: bool

    @cached_property
    def cells(self) -> da.Array:
        """Its blocks are `CompleteCells`, which all the maps of these layers share."""
        inputs, chunks = [*self.features, *filter(None, [self.sea])], self.template.data.chunks
        count, tasks = len(self.features), []
        name = f"complete-{tokenize([layer.token for layer in inputs], count, chunks)}"
        for index in np.ndindex(self.template.data.numblocks):
            shape = tuple(own[i] for own, i in zip(chunks, index, strict=True))
            blocks = (layer.block(index) for layer in inputs)
            tasks.append(Task((name, *index), CompleteCells.of, shape, count, *blocks))
        return array_of_tasks(name, tasks, chunks, [layer.array for layer in inputs])


class _Timing(NamedTuple):
    """The time axis of the maps."""

    dim: str
    coordinate: xr.Variable
    spans: Spans


def feature_layers(
    model: Model,
    cube: xr.Dataset,
    beside: Sequence[xr.Dataset] = (),
    most_cells: int = CELLS_IN_A_BLOCK,
) -> Layers:
    """Find each feature by name, check its unit, and apply its lag.

    The maps get the time axis that this cube and those `beside` it need between them.
    """
    is_one_time = "time" in cube.coords and "time" not in cube.dims
    if is_one_time:
        # The maps of one selected time: its date still says which month of a climatology applies.
        series = {name: v.expand_dims("time") for name, v in cube.items() if not timing_of(v)}
        cube = cube.drop_vars(["time", *series]).assign(series)
    sources = [_source(feature, model, cube) for feature in model.features]
    variables = [source for source, _ in sources if source is not None]
    others = [_source(feature, model, other)[0] for other in beside for feature in model.features]
    timing = _timing(model, cube, [*variables, *(other for other in others if other is not None)])
    sea = _sea_mask(cube, variables)
    inputs = [
        (_coordinate(feature, model, cube, timing), None)
        if source is None
        else _with_step_weights(source, timing, cube_step(cube), lag)
        for feature, (source, lag) in zip(model.features, sources, strict=True)
    ]
    inputs += [] if sea is None else [(sea, None)]
    template = _template(cube, [values for values, _ in inputs], timing, most_cells)
    layers = [_layer(values, weights, template, timing) for values, weights in inputs]
    return Layers(
        layers[: len(sources)], None if sea is None else layers[-1], template, is_one_time
    )


def _source(feature: Feature, model: Model, cube: xr.Dataset) -> tuple[xr.DataArray | None, int]:
    """A feature's variable and the lag still to apply; None for a coordinate or a level."""
    if feature.name in COORDINATE_FEATURES or feature.levels:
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


def _timing(model: Model, cube: xr.Dataset, variables: list[xr.DataArray]) -> _Timing | None:
    """Maps follow the finest time axis among the features: climatologies give a climatology."""
    needed = {dim for variable in variables for dim in variable.dims} | set(_coordinates_of(model))
    if "year" in needed and "time" not in cube.dims:
        raise InputError("The model uses the year, but this cube has no `time`.")
    if needed & {"time", "year"}:
        require_seasons_within(_coordinates_of(model), cube_step(cube))
        return _Timing("time", cube["time"].variable, time_spans(cube))
    for cycle in [cycle for cycle in CYCLES if cycle in needed]:
        whole_year = xr.Variable(cycle, all_seasons(cycle))
        seasons = cube[cycle].variable if cycle in cube.dims else whole_year
        return _Timing(cycle, seasons, season_spans(seasons.values, cycle))
    return None


def _coordinates_of(model: Model) -> list[str]:
    return [name for name in model.feature_names if name not in model.levels]


def require_seasons_within(features: Sequence[str], step: str) -> None:
    """A quarter's map has no one month to be drawn for."""
    for cycle in [cycle for cycle in CYCLES if cycle in features]:
        if step_seconds(cycle) < step_seconds(step):
            raise InputError(
                f"The feature '{cycle}' changes within the cube's step, a {step}. "
                f"Leave it out, or use a cube with a step of a {cycle}."
            )


def _coordinate(
    feature: Feature, model: Model, cube: xr.Dataset, timing: _Timing | None
) -> xr.Variable:
    name = feature.name
    if feature.level is not None:
        return xr.Variable((), feature.levels.index(feature.level))
    if name in POSITION:
        if name not in cube.dims:
            raise InputError(f"The model uses '{name}', but this cube has no such dimension.")
        values = cube[name].values
        return xr.Variable(name, wrap_longitudes(values, model.seam) if name == "lon" else values)
    assert timing is not None
    starts = timing.spans.starts
    return xr.Variable(timing.dim, year_of(starts) if name == "year" else season_of(starts, name))


def _with_step_weights(
    variable: xr.DataArray, timing: _Timing | None, step: str, lag: int
) -> tuple[xr.Variable, csr_array | None]:
    """A variable and its weights for each step of the maps, the same as for a record."""
    own = timing_of(variable)
    if own is None or timing is None or (own == timing.dim and lag == 0):
        return variable.variable, None
    earlier = Spans(*(shift_time(times, step, -lag) for times in timing.spans))
    renamed = xr.Variable(
        [timing.dim if dim == own else dim for dim in variable.dims], variable.data
    )
    return renamed, step_weights(variable, earlier)


def _in_step(axis: int, weights: csr_array, *blocks: np.ndarray) -> np.ndarray:
    steps = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis)
    return weighted_mean(steps, {axis: weights}, MIN_COVERAGE)


def _sea_mask(cube: xr.Dataset, variables: list[xr.DataArray]) -> xr.Variable | None:
    if (variable := sea_variable(cube, variables)) is None:
        return None
    is_sea = variable.notnull().any([dim for dim in variable.dims if dim not in ("lat", "lon")])
    return xr.where(is_sea, np.float32(0), np.float32(np.nan)).variable


def _template(
    cube: xr.Dataset, inputs: list[xr.Variable], timing: _Timing | None, room: int
) -> xr.DataArray:
    """Blocks of a bounded size that follow the largest input's own chunks where they can."""
    sizes = {dim: size for values in inputs for dim, size in values.sizes.items()}
    coords = {dim: cube[dim].variable for dim in sizes if dim in cube.coords}
    if timing is not None:
        sizes[timing.dim], coords[timing.dim] = timing.coordinate.size, timing.coordinate
    dims = [dim for dim in sizes if dim not in DIMENSION_ORDER]
    dims += [dim for dim in DIMENSION_ORDER if dim in sizes]
    largest = max(inputs, key=lambda values: values.size)
    chunks = {}
    for dim in reversed(dims):
        own = largest.chunksizes.get(dim, ())
        own = own if sum(own) == sizes[dim] else (sizes[dim],)
        chunks[dim] = tuple(piece for length in own for piece in _split(length, room))
        room = max(room // max(chunks[dim]), 1)
    empty = da.empty([sizes[dim] for dim in dims], chunks=[chunks[dim] for dim in dims])
    return xr.DataArray(empty, coords, dims)


def _layer(
    values: xr.Variable, weights: csr_array | None, template: xr.DataArray, timing: _Timing | None
) -> Layer:
    chunks = [template.chunksizes[dim] if dim in values.dims else (1,) for dim in template.dims]
    axis = template.dims.index(timing.dim) if timing else 0
    if timing and timing.dim in values.dims and values.sizes[timing.dim] != sum(chunks[axis]):
        chunks[axis] = tuple(_split(values.sizes[timing.dim], max(chunks[axis])))
    data = values.set_dims(template.dims).transpose(*template.dims).data
    array = da.asarray(data, chunks=tuple(chunks)).rechunk(tuple(chunks))
    return Layer(array, axis, weights, template.data.chunks)


def _split(length: int, most: int) -> list[int]:
    return [len(part) for part in np.array_split(np.arange(length), -(-length // most))]

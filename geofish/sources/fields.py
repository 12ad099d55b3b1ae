"""`open_field`: one variable of one or many files, as a tidy lazy DataArray."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.axes import COORDINATE_NOISE, coordinate, longitude_cells
from geofish.core.errors import InputError, UnitsError, listing, suggestion
from geofish.core.files import Paths, digest, find_files, input_stamp
from geofish.core.quantities import QUANTITIES, Quantity, identify_quantity
from geofish.core.steps import CYCLES, format_time, step_attributes
from geofish.core.units import normalise_unit
from geofish.sources import times
from geofish.sources.decoding import Decoding, unit_from_values
from geofish.sources.formats import stored_datasets
from geofish.sources.hdf5 import Hdf5Variable
from geofish.sources.layers import Layer, field_names, find_variable, read_layer
from geofish.sources.options import FileOptions
from geofish.sources.reading import StoredArray, TidyArray

_SPACE = ("depth", "lat", "lon")
_SAMPLE_CELLS = 1_000_000


@dataclass(frozen=True)
class Source:
    """A field that is understood but not yet chunked, so that cutting it costs nothing."""

    name: str
    array: TidyArray
    coords: dict[str, tuple]
    attrs: dict[str, Any]
    paths: list[Path]
    stamps: list[str]
    options: FileOptions

    def take(self, dim: str, positions: np.ndarray) -> "Source":
        """The source at some positions along one dimension."""
        _, values, attrs = self.coords[dim]
        values = values[positions]
        if dim == "time":
            attrs = {**attrs, **step_attributes(values, attrs["step"])}
        if dim == "lon":
            cells = longitude_cells(values)
            positions, values = positions[cells.order], cells.centres
        array = self.array.take(list(self.coords).index(dim), positions)
        return replace(self, array=array, coords={**self.coords, dim: (dim, values, attrs)})

    def field(self) -> xr.DataArray:
        layout = [index.tolist() for index in (self.array.file_of_step, *self.array.indices)]
        data = self.array.lazy(digest(self.name, self.stamps, self.options, layout))
        return xr.DataArray(data, self.coords, tuple(self.coords), self.name, self.attrs)


def open_field(
    path: Paths,
    variable: str | None = None,
    *,
    units: str | None = None,
    quantity: str | None = None,
    missing_value: float | None = None,
    valid_range: str | None = None,
    depth_units: str | None = None,
    step: str | None = None,
    stamp: str | None = None,
    select: Mapping[str, Any] | None = None,
) -> xr.DataArray:
    """A variable of a NetCDF file, a zarr store, a GeoTIFF, or a glob or list of them.

    The result is lazy float32, with NaN for missing, on `(time | month | quarter, depth, lat,
    lon)`, all ascending. A known quantity is in its canonical unit. The keywords are needed only
    where the file is wrong or silent, and then an error names the one to give.

    Parameters
    ----------
    variable : str, optional
        The file's name for it, or a known quantity such as "sst". May be left out if there is
        only one.
    units : str, optional
        The unit of the file's values, in place of the one it states.
    quantity : str, optional
        The known quantity that the variable holds, or "other" to take it as it is.
    missing_value : float, optional
        A fill value that the file does not declare.
    valid_range : {"use", "ignore"}, optional
        Whether values outside the file's own valid range are missing.
    depth_units : str, optional
        The unit of the vertical axis.
    step : str, optional
        What each time stands for: "day", "month", "quarter", "year", "8day", "3hour" ...
        "static" drops a single time.
    stamp : {"start", "middle", "end"}, optional
        Which moment of its period a time marks.
    select : mapping, optional
        The entry to take along any other dimension, such as ``{"member": 3}``.
    """
    options = FileOptions(
        units, quantity, missing_value, valid_range, depth_units, step, stamp, select
    )
    return open_source(path, variable, options).field()


def list_fields(path: Paths) -> list[str]:
    """The names of the variables that `open_field` could be asked for."""
    with stored_datasets(find_files(path)) as datasets:
        return _all_names(datasets)


def open_source(path: Paths, variable: str | None, options: FileOptions) -> Source:
    # Taken first, so that a file that changes while it is being opened does not pass for unchanged.
    stamps = {file: input_stamp(file) for file in find_files(path)}
    label, is_pattern = (
        (str(path), not Path(path).expanduser().exists())
        if isinstance(path, str | os.PathLike)
        else (listing(stamps), True)
    )
    with stored_datasets(list(stamps)) as datasets:
        layers = _read_layers(datasets, label, variable, options)
        own_stamps = [stamps[layer.path] for layer in layers]
        return _joined(layers, own_stamps, label, variable, options, is_pattern=is_pattern)


def _all_names(datasets: dict[Path, xr.Dataset]) -> list[str]:
    return list({name: None for dataset in datasets.values() for name in field_names(dataset)})


def _joined(
    layers: list[Layer],
    stamps: list[str],
    path: str,
    variable: str | None,
    options: FileOptions,
    *,
    is_pattern: bool,
) -> Source:
    first = layers[0]
    name = variable or (
        first.path.stem if first.dataset.attrs.get("unnamed") else first.variable.name
    )
    origin = f"'{first.variable.name}' in {path}"
    time_axis, file_of_step, index_in_file = _join_times(
        layers, options, origin, is_pattern=is_pattern
    )

    coords: dict[str, tuple] = {}
    if time_axis.dimension:
        step = step_attributes(time_axis.labels, time_axis.step) if time_axis.step else {}
        coords[time_axis.dimension] = coordinate(time_axis.dimension, time_axis.labels, **step)
    space, orders, attrs = _space_axes(first, options)
    coords |= space
    shown = [0] * bool(time_axis.dimension) + [1 + _SPACE.index(dim) for dim in space]

    quantity = _quantity(first, variable, options)
    units: dict[Any, str | None] = {}
    files = tuple(
        _stored_array(layer, stamp, quantity, options, units)
        for layer, stamp in zip(layers, stamps, strict=True)
    )
    array = TidyArray(files, file_of_step, (index_in_file, *orders), tuple(shown))
    attrs |= _describe(first, Path(path).name, quantity, units)
    paths = [layer.path for layer in layers]
    return Source(str(name), array, coords, attrs, paths, stamps, options)


def _read_layers(
    datasets: dict[Path, xr.Dataset], path: str, variable: str | None, options: FileOptions
) -> list[Layer]:
    """The variable in each file that has it; a pattern may also match other variables' files."""
    names = {file: find_variable(dataset, variable, file) for file, dataset in datasets.items()}
    layers = [read_layer(datasets[f], name, f, options) for f, name in names.items() if name]
    if not layers:
        present = _all_names(datasets)
        raise InputError(f"{path} has no variable '{variable}'. {suggestion(variable, present)}")
    for layer in layers[1:]:
        _require_same_layout(layers[0], layer, named=variable is not None)
    return layers


def _require_same_layout(first: Layer, other: Layer, *, named: bool) -> None:
    def differs(role: str) -> bool:
        if role not in first.axes or role not in other.axes:
            return (role in first.axes) != (role in other.axes)
        mine, theirs = first.values(role), other.values(role)
        return mine.shape != theirs.shape or np.abs(mine - theirs).max() > COORDINATE_NOISE

    difference = next((f"{role} coordinates" for role in _SPACE if differs(role)), None)
    if first.time_role != other.time_role:
        difference = "kinds of time axis"
    if (
        not named
        and not first.dataset.attrs.get("unnamed")
        and first.variable.name != other.variable.name
    ):
        difference = "variables"
    if difference:
        raise InputError(
            f"{first.origin} and {other.origin} have different {difference}, so they cannot be "
            "one series. Narrow the pattern to the files of one product."
        )


def _join_times(
    layers: list[Layer], options: FileOptions, origin: str, *, is_pattern: bool
) -> tuple[times.TimeAxis, np.ndarray, np.ndarray]:
    """The tidy time axis, and for each of its steps the file and the index there."""
    role = layers[0].time_role
    # A pattern asks for a series, even if only one dated file matches it.
    is_dated = is_pattern and times.date_of_file(layers[0].dataset, layers[0].path) is not None
    if (
        role is None
        and len(layers) == 1
        and (options.step == "static" or not (options.step or is_dated))
    ):
        return times.TimeAxis(None, np.zeros(1)), np.zeros(1, int), np.zeros(1, int)
    if role in CYCLES:
        seasons = [layer.seasons(role) for layer in layers]
        counts, axis = [len(s) for s in seasons], times.TimeAxis(role, np.concatenate(seasons))
    else:
        stamps = [_stamps(layer) for layer in layers]
        counts, axis = [len(s.times) for s in stamps], times.tidy_times(stamps, options, origin)

    order = np.argsort(axis.labels, kind="stable")
    if axis.is_partial is not None:
        order = order[~axis.is_partial[order]]
    labels, files = axis.labels[order], np.repeat(np.arange(len(layers)), counts)[order]
    for repeat in np.flatnonzero(labels[1:] == labels[:-1])[:1]:
        label = format_time(labels[repeat], axis.step) if axis.step else labels[repeat]
        places = " and ".join(
            dict.fromkeys(str(layers[f].path) for f in files[repeat : repeat + 2])
        )
        raise InputError(
            f"The {axis.step or axis.dimension} {label} stands twice in {places}; expected each "
            "once. Leave out the overlapping file, or state the true `step`."
        )
    index_in_file = np.concatenate([np.arange(count) for count in counts])[order]
    return axis._replace(labels=labels), files, index_in_file


def _stamps(layer: Layer) -> times.Stamps:
    if layer.time_role is None:
        return times.stamps_of_timeless(layer.dataset, layer.path)
    if layer.time_role == "year":
        return times.stamps_of_years(layer.values("year"))
    return times.read_stamps(layer.variable[layer.axes["time"]], layer.dataset, layer.path)


def _space_axes(
    layer: Layer, options: FileOptions
) -> tuple[dict[str, tuple], list[np.ndarray], dict[str, Any]]:
    """Tidy coordinates, the order of each axis in the file, and the depth of a single level."""
    coords, attrs = {}, {}
    orders = {role: np.zeros(1, int) for role in _SPACE}
    if "depth" in layer.axes:
        depths = layer.depths(options.depth_units)
        levels, orders["depth"] = np.unique(depths, return_index=True)
        if len(levels) == 1:
            attrs["depth"] = float(levels[0])
        else:
            coords["depth"] = coordinate("depth", levels)
    elif "depth" in layer.variable.attrs:
        attrs["depth"] = layer.variable.attrs["depth"]
    for role in [role for role in ("lat", "lon") if role in layer.axes]:
        cells = layer.cells(role)
        lone = len(cells.order) == 1 and not cells.is_point
        size = {"cell_size": float(cells.upper[0] - cells.lower[0])} if lone else {}
        coords[role], orders[role] = coordinate(role, cells.centres, **size), cells.order
    return coords, list(orders.values()), attrs


def _quantity(layer: Layer, wanted: str | None, options: FileOptions) -> Quantity | None:
    if options.quantity:
        return QUANTITIES.get(options.quantity)
    own = identify_quantity(layer.variable.name, layer.variable.attrs)
    return own or (identify_quantity(wanted) if layer.dataset.attrs.get("unnamed") else None)


def _stored_array(
    layer: Layer,
    stamp: str,
    quantity: Quantity | None,
    options: FileOptions,
    units: dict[Any, str | None],
) -> StoredArray:
    """A layer with its decoding. `units` gathers the unit found for each one stated."""
    variable = layer.variable.variable
    dims = tuple(layer.dimension(role) for role in (layer.time_role, *_SPACE))
    decoding = Decoding.of(variable.attrs, variable.dtype, layer.origin, options)
    stated = options.units or str(variable.attrs.get("units") or "").strip() or None
    hdf5 = Hdf5Variable.of(layer.path, layer.variable)
    stored = StoredArray(layer.path.resolve(), stamp, layer.dataset, variable, dims, decoding, hdf5)
    is_first = stated not in units
    if quantity is None:
        units[stated] = stated
        if len({unit and normalise_unit(unit) for unit in units}) > 1:
            raise UnitsError(
                f"{layer.origin} is in '{stated}', but earlier files are in "
                f"'{next(iter(units))}'. Convert them to one unit, or state it with `units`."
            )
        return stored
    if is_first:
        units[stated] = stated or unit_from_values(_sample(stored), quantity, layer.origin)
    stored = stored._replace(decoding=decoding.in_canonical_unit(quantity, str(units[stated])))
    if is_first:
        # Every block is checked as it is read; this finds a wrong unit before any long work.
        _sample(stored)
    return stored


def _sample(stored: StoredArray) -> np.ndarray:
    """The middle of the first map."""
    rows, columns = (stored.variable.sizes.get(dim, 1) for dim in stored.dims[-2:])
    height = max(_SAMPLE_CELLS // columns, 1)
    top = max((rows - height) // 2, 0)
    return stored.read((slice(0, 1), slice(0, 1), slice(top, top + height), slice(None)))


def _describe(
    layer: Layer, source: str, quantity: Quantity | None, units: dict[Any, str | None]
) -> dict[str, Any]:
    stored = layer.variable.attrs
    stated, unit = next(iter(units.items()))
    attrs = {key: stored.get(key) for key in ("long_name", "standard_name", "processing")}
    attrs |= {
        "units": quantity.unit if quantity else unit,
        "quantity": quantity.name if quantity else "other",
        "source": source,
        "source_title": layer.dataset.attrs.get("title"),
        "source_variable": layer.variable.name,
        "source_units": unit if stated else unit and f"{unit} (inferred from the values)",
    }
    attrs["long_name"] = attrs["long_name"] or (quantity and quantity.label)
    return {key: str(value) for key, value in attrs.items() if value and value != "unknown"}

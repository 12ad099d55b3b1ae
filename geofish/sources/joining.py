"""One variable of several datasets, joined into a `Source`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.axes import COORDINATE_NOISE, LEVEL, coordinate
from geofish.core.errors import InputError, UnitsError, suggestion
from geofish.core.files import Location
from geofish.core.hashes import digest, input_stamp
from geofish.core.quantities import QUANTITIES, Quantity, identify_quantity
from geofish.core.steps import CYCLES, format_time, step_attributes
from geofish.core.units import normalise_unit
from geofish.sources import hints, times
from geofish.sources.decoding import Decoding, unit_from_values
from geofish.sources.hdf5 import Hdf5Variable
from geofish.sources.layers import Layer, field_names, find_variable, read_layer
from geofish.sources.options import FileOptions
from geofish.sources.producers.habits import understood
from geofish.sources.reading import StoredArray, TidyArray
from geofish.sources.source import MESH_DIMS, Source

_SPACE = ("depth", "lat", "lon")
_SAMPLE_CELLS = 1_000_000


def variable_names(datasets: dict[Location, xr.Dataset]) -> list[str]:
    return list({name: None for dataset in datasets.values() for name in field_names(dataset)})


def source_of(
    datasets: dict[Location, xr.Dataset],
    stamps: dict[Location, str],
    label: str,
    variable: str | None,
    options: FileOptions,
    *,
    is_pattern: bool = False,
) -> Source:
    """The variable in `datasets`, each of which changes only when its stamp does."""
    layers = _read_layers(understood(datasets, options), label, variable, options)
    if (
        layers[0].time_role is None
        and layers[0].variable.attrs.get("quantity") == "sea_floor_depth"
    ):
        # Every file of a model run repeats it, and is dated for its other variables.
        layers, is_pattern = layers[:1], False
    own_stamps = [stamps[layer.path] for layer in layers]
    return _joined(layers, own_stamps, label, variable, options, is_pattern=is_pattern)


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
        Path(first.path).stem if first.dataset.attrs.get("unnamed") else first.variable.name
    )
    origin = f"'{first.variable.name}' in {path}"
    stamped = replace(options, stamp=options.stamp or first.variable.attrs.get(hints.STAMP))
    time_axis, file_of_step, index_in_file = _join_times(
        layers, stamped, origin, is_pattern=is_pattern
    )

    coords: dict[str, tuple] = {}
    if time_axis.dimension:
        step = step_attributes(time_axis.labels, time_axis.step) if time_axis.step else {}
        coords[time_axis.dimension] = coordinate(time_axis.dimension, time_axis.labels, **step)
    space, orders, attrs = _space_axes(first, options)
    coords |= {axis[0]: axis for axis in space.values()}
    shown = [0] * bool(time_axis.dimension) + [1 + _SPACE.index(role) for role in space]

    if options.missing_value is None and _is_zero_filled(first):
        options = replace(options, missing_value=0)
    quantity = _quantity(first, variable, options)
    units: dict[Any, str | None] = {}
    files = tuple(
        _stored_array(layer, stamp, quantity, options, units)
        for layer, stamp in zip(layers, stamps, strict=True)
    )
    array = TidyArray(files, file_of_step, (index_in_file, *orders), tuple(shown))
    attrs |= _describe(first, Path(path).name, quantity, units)
    depths = None
    if first.has_own_depths:
        of_levels = zip(layers, stamps, strict=True)
        depths = replace(array, files=tuple(_stored_depths(*pair) for pair in of_levels))

    used = [[layer.path, *layer.dataset.encoding.get(hints.HELPERS, ())] for layer in layers]
    helpers = {file: input_stamp(Path(file)) for own in used for file in own[1:]}
    stamps = [
        digest(stamp, [helpers[f] for f in own[1:]])
        for stamp, own in zip(stamps, used, strict=True)
    ]
    mesh = first.mesh and first.mesh[:, orders[-1]]
    return Source(str(name), array, coords, attrs, used, stamps, options, mesh, depths)


def _read_layers(
    datasets: dict[Location, xr.Dataset], path: str, variable: str | None, options: FileOptions
) -> list[Layer]:
    """The variable in each file that has it; a pattern may also match other variables' files."""
    names = {file: find_variable(dataset, variable, file) for file, dataset in datasets.items()}
    layers = [read_layer(datasets[f], name, f, options) for f, name in names.items() if name]
    if not layers:
        present = variable_names(datasets)
        raise InputError(f"{path} has no variable '{variable}'. {suggestion(variable, present)}")
    for layer in layers[1:]:
        _require_same_layout(layers[0], layer, named=variable is not None)
    return layers


def _require_same_layout(first: Layer, other: Layer, *, named: bool) -> None:
    def differs(role: str) -> bool:
        if role not in first.axes or role not in other.axes:
            return (role in first.axes) != (role in other.axes)
        if role == "depth" and (first.has_own_depths or other.has_own_depths):
            return first.variable.sizes.get(LEVEL) != other.variable.sizes.get(LEVEL)
        mine, theirs = (np.nan_to_num(layer.values(role)) for layer in (first, other))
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
    is_dated = is_pattern or hints.USUAL_STEP in layers[0].dataset.attrs
    is_dated &= times.date_of_file(layers[0].dataset, layers[0].path) is not None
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
        stamps = [_stamps(layer, options) for layer in layers]
        counts, axis = [len(s.times) for s in stamps], times.tidy_times(stamps, options, origin)

    order = np.argsort(axis.labels, kind="stable")
    labels, order = axis.labels[order], order if axis.positions is None else axis.positions[order]
    files = np.repeat(np.arange(len(layers)), counts)[order]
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


def _stamps(layer: Layer, options: FileOptions) -> times.Stamps:
    if layer.time_role is None:
        return times.stamps_of_timeless(layer.dataset, layer.path)
    if layer.time_role == "year":
        return times.stamps_of_years(layer.values("year"))
    return times.read_stamps(layer.variable[layer.axes["time"]], layer.dataset, layer.path, options)


def _space_axes(
    layer: Layer, options: FileOptions
) -> tuple[dict[str, tuple], list[np.ndarray], dict[str, Any]]:
    """Each role's tidy coordinate and its order in the file, and the depth of a single level."""
    coords, attrs = {}, {}
    orders = {role: np.zeros(1, int) for role in _SPACE}
    if layer.has_own_depths:
        orders["depth"] = np.arange(layer.variable.sizes[LEVEL])
        stated = layer.variable[layer.axes["depth"]].attrs
        kept = {key: stated[key] for key in ("units", "positive", "top", "bottom") if key in stated}
        coords["depth"] = (LEVEL, orders["depth"], kept)
    elif "depth" in layer.axes:
        depths = layer.depths(options.depth_units)
        levels, orders["depth"] = np.unique(depths, return_index=True)
        if len(levels) == 1:
            attrs["depth"] = float(levels[0])
        else:
            coords["depth"] = coordinate("depth", levels)
    elif "depth" in layer.variable.attrs:
        attrs["depth"] = layer.variable.attrs["depth"]
    if layer.mesh:
        orders |= {"lat": np.arange(len(layer.mesh.lat)), "lon": layer.mesh.column_order}
        for role, dim in zip(("lat", "lon"), MESH_DIMS, strict=True):
            coords[role] = (dim, np.arange(len(orders[role])), {})
    for role in [role for role in ("lat", "lon") if role in layer.axes and not layer.mesh]:
        cells = layer.cells(role)
        lone = len(cells.order) == 1 and not cells.is_point
        width = {"cell_size": float(cells.upper[0] - cells.lower[0])} if lone else {}
        coords[role], orders[role] = coordinate(role, cells.centres, **width), cells.order
    return coords, list(orders.values()), attrs


def _is_zero_filled(layer: Layer) -> bool:
    """Where the last level has zeros and no fill value, the zeros are the rock."""
    if hints.ZERO_FILLED not in layer.variable.attrs or not isinstance(layer.path, Path):
        return False
    stored = _as_stored(
        layer, layer.variable, input_stamp(layer.path), FileOptions(valid_range="ignore")
    )
    last = layer.variable.sizes.get(stored.dims[1], 1) - 1
    deepest = stored.read((slice(0, 1), slice(last, last + 1), slice(None), slice(None)))
    return not deepest.all() and not np.isnan(deepest).any()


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
    stored = _as_stored(layer, layer.variable, stamp, options)
    stated = (
        options.units or str(layer.variable.attrs.get("units") or "").strip() or options.usual_units
    )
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
    stored = stored._replace(
        decoding=stored.decoding.in_canonical_unit(quantity, str(units[stated]))
    )
    if is_first and isinstance(layer.path, Path):
        # Every block is checked as it is read; this finds a wrong unit before any long work.
        _sample(stored)
    return stored


def _as_stored(layer: Layer, values: xr.DataArray, stamp: str, options: FileOptions) -> StoredArray:
    dims = tuple(layer.dimension(role) for role in (layer.time_role, *_SPACE))
    decoding = Decoding.of(values.attrs, values.dtype, layer.origin, options)
    hdf5 = Hdf5Variable.of(layer.path, str(values.name), values.variable)
    path = layer.path.resolve() if isinstance(layer.path, Path) else layer.path
    return StoredArray(path, stamp, layer.dataset, values.variable, dims, decoding, hdf5)


def _stored_depths(layer: Layer, stamp: str) -> StoredArray:
    depths = layer.variable[layer.axes["depth"]]
    if depths.attrs.get("units") != "m" or depths.attrs.get("positive") != "down":
        raise InputError(
            f"The depths of {layer.origin} differ from cell to cell; expected them with the "
            "attributes units 'm' and positive 'down'. Set those in the file."
        )
    return _as_stored(layer, depths, stamp, FileOptions())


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
    attrs["source_units"] = stored.get(hints.STORED_UNITS, attrs["source_units"])
    attrs["long_name"] = attrs["long_name"] or (quantity and quantity.label)
    return {key: str(value) for key, value in attrs.items() if value and value != "unknown"}

"""One variable of one file: which it is, and what each of its axes means."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from geofish.core.axes import (
    COORDINATE_NOISE,
    LEVEL,
    Cells,
    curvilinear_axes,
    find_axis,
    horizontal_axes,
    latitude_cells,
    longitude_cells,
)
from geofish.core.errors import InputError, listing, suggestion
from geofish.core.files import Location
from geofish.core.quantities import identify_quantity
from geofish.core.steps import CYCLES, all_seasons
from geofish.core.units import unit_conversion
from geofish.sources.hints import REFUSAL
from geofish.sources.options import FileOptions
from geofish.spatial.mesh import Mesh

# A pressure is a depth within 0.3% of this latitude's, wherever it is.
_TYPICAL_LATITUDE = 45
_TIME_ROLES = ("time", "year", *CYCLES)


@dataclass(frozen=True)
class Layer:
    """A variable as stored. `axes` maps each role (time, depth, lat ...) to a coordinate."""

    path: Location
    dataset: xr.Dataset
    variable: xr.DataArray
    axes: dict[str, str]
    mesh: Mesh | None = None

    @property
    def origin(self) -> str:
        return f"'{self.variable.name}' in {self.path}"

    @property
    def time_role(self) -> str | None:
        return next((role for role in _TIME_ROLES if role in self.axes), None)

    def values(self, role: str) -> np.ndarray:
        """A coordinate's values; coordinates too may be packed."""
        return _unpacked(self.variable[self.axes[role]])

    @property
    def has_own_depths(self) -> bool:
        """Whether the levels lie at other depths in every cell."""
        return "depth" in self.axes and self.variable[self.axes["depth"]].ndim > 1

    def dimension(self, role: str | None) -> str | None:
        """The dimension along which a role runs; None if it is absent or a scalar."""
        if role == "depth" and self.has_own_depths:
            return LEVEL
        dims = self.variable[self.axes[role]].dims if role in self.axes else ()
        return str(dims[-1 if role == "lon" else 0]) if dims else None

    def cells(self, role: str) -> Cells:
        attrs = self.variable[self.axes[role]].attrs
        bounds = self.dataset.variables.get(attrs.get("bounds"))
        has_lone_bounds = bounds is not None and bounds.size == 2
        size = (
            np.ptp(bounds.values)
            if bounds is not None and has_lone_bounds
            else attrs.get("cell_size", 0)
        )
        return (latitude_cells if role == "lat" else longitude_cells)(
            self.values(role), float(size)
        )

    def seasons(self, cycle: str) -> np.ndarray:
        values, seasons = self.values(cycle), all_seasons(cycle)
        if not np.all(np.isin(values, seasons)):
            raise InputError(
                f"The {cycle} axis of {self.origin} holds {listing(f'{v:g}' for v in values)}; "
                f"expected whole numbers from 1 to {len(seasons)}."
            )
        return values.astype(np.int64)

    def depths(self, unit: str | None) -> np.ndarray:
        """Levels in metres, positive down."""
        name, values = self.axes["depth"], self.values("depth")
        stated = unit or self.variable[name].attrs.get("units")
        if stated is None and (name.lower().startswith("depth") or not values.any()):
            stated = "m"
        if str(stated).lower() in ("dbar", "decibar", "decibars"):
            import gsw

            return np.round(-gsw.z_from_p(np.abs(values), _TYPICAL_LATITUDE), 3) + 0.0
        conversion = unit_conversion(str(stated), "m")
        if conversion is None:
            raise InputError(
                f"The vertical axis '{name}' of {self.origin} has the unit '{stated}'; expected "
                "a length. If its values are depths, give their unit with `depth_units`, such as m."
            )
        is_height = self.variable[name].attrs.get("positive") == "up" and values.min() < 0
        sign = -1 if is_height or values.max() <= 0 else 1
        return np.round(sign * values * conversion.scale, 5) + 0.0


def field_names(dataset: xr.Dataset) -> list[str]:
    """The variables that hold data, leaving out bounds and scalars."""
    attributes = ("bounds", "climatology")
    bounds = {v.attrs.get(key) for v in dataset.variables.values() for key in attributes}
    numeric = {n: v for n, v in dataset.data_vars.items() if v.ndim and v.dtype.kind in "iuf"}
    names = [str(name) for name in numeric if name not in bounds]
    return [
        name for name in names if any(find_axis(dataset[name], r) for r in ("lat", *_TIME_ROLES))
    ] or names


def find_variable(dataset: xr.Dataset, wanted: str | None, path: Location) -> str | None:
    """The variable with this name or holding this quantity; with no name, the only one."""
    names = field_names(dataset)
    if wanted in names:
        return wanted
    found = names
    if wanted is not None and dataset.attrs.get("unnamed"):
        # A lone band answers to any name, unless it says that it is something else.
        found = [
            name for name in names if identify_quantity(name) in (None, identify_quantity(wanted))
        ]
    elif wanted is not None:
        quantity = identify_quantity(wanted)
        found = [name for name in names if name.lower() == wanted.lower()]
        # "temperature" asks for a quantity, but "bottomT" for that one variable.
        if not found and quantity and wanted.lower() in (quantity.name, "chl"):
            found = [n for n in names if identify_quantity(n, dataset[n].attrs) is quantity]
    if len(found) > 1:
        raise InputError(f"{path} has the variables {listing(found)}. Name one with `variable`.")
    return found[0] if found else None


def read_layer(dataset: xr.Dataset, name: str, path: Location, options: FileOptions) -> Layer:
    if refusal := dataset[name].attrs.get(REFUSAL):
        raise InputError(f"'{name}' in {path} {refusal}")
    variable, mesh = _on_fewest_axes(_select(dataset[name], options, path))
    axes = {role: found for role in (*_TIME_ROLES, "depth") if (found := find_axis(variable, role))}
    # A series may carry its year and month as labels; a climatology, one leftover time.
    running = [role for role in _TIME_ROLES if role in axes and variable[axes[role]].ndim]
    timing = running or [role for role in _TIME_ROLES if role in axes]
    axes = {role: found for role, found in axes.items() if role in ("depth", *timing[:1])}
    if "depth" in axes and variable[axes["depth"]].ndim > 1 and LEVEL not in variable.dims:
        del axes["depth"]
    if (
        not running
        or {str(d) for d in variable.dims} - set(axes.values())
        or find_axis(variable, "lat")
    ):
        try:
            axes["lat"], axes["lon"] = curvilinear_axes(variable) or horizontal_axes(variable)
        except InputError as error:
            raise InputError(f"Cannot place '{name}' in {path}. {error}") from None

    understood = {dim for found in axes.values() for dim in variable[found].dims}
    for dim in [dim for dim in variable.dims if dim not in understood]:
        if variable.sizes[dim] != 1:
            raise InputError(
                f"'{name}' in {path} has a dimension '{dim}' of {variable.sizes[dim]} entries, "
                f"which is not time, depth, latitude or longitude. Pick one with `select`, "
                f"such as {{{dim}: {variable[dim].values[0]}}}."
            )
        variable = variable.isel({dim: 0}, drop=True)
    return Layer(path, dataset, variable, axes, mesh)


def _unpacked(stored: xr.DataArray) -> np.ndarray:
    scale, offset = stored.attrs.get("scale_factor", 1), stored.attrs.get("add_offset", 0)
    return np.atleast_1d(stored.values).astype(np.float64) * scale + offset


def _on_fewest_axes(variable: xr.DataArray) -> tuple[xr.DataArray, Mesh | None]:
    """Many a model writes a position for every cell of a plain latitude-longitude grid."""
    if not (names := curvilinear_axes(variable)):
        return variable, None
    lat, lon = (_unpacked(variable[name]) for name in names)
    dims = variable[names[0]].dims
    for axis in (0, 1):
        if max(np.ptp(lat, 1 - axis).max(), np.ptp(lon, axis).max()) <= COORDINATE_NOISE:
            others = [n for n, c in variable.coords.items() if c.dims and set(c.dims) <= set(dims)]
            plain = {
                "lat": (dims[axis], lat.take(0, 1 - axis)),
                "lon": (dims[1 - axis], lon.take(0, axis)),
            }
            return variable.drop_vars(others).assign_coords(plain), None
    return variable, Mesh(lon, lat)


def _select(variable: xr.DataArray, options: FileOptions, path: Location) -> xr.DataArray:
    for dim, label in (options.select or {}).items():
        if dim not in variable.dims:
            raise InputError(f"{path} has no dimension '{dim}'. {suggestion(dim, variable.dims)}")
        labels = variable[dim].values
        matches = np.flatnonzero(
            labels == label if labels.dtype.kind in "iuf" else labels.astype(str) == str(label)
        )
        if matches.size == 0:
            raise InputError(f"'{dim}' in {path} has no entry {label}. {suggestion(label, labels)}")
        variable = variable.isel({dim: matches[0]})
    return variable

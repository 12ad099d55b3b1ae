"""Speeds, kinetic energy and logarithms."""

import numpy as np
import xarray as xr

from geofish.core.compiling import njit
from geofish.core.errors import InputError
from geofish.core.lineage import traced
from geofish.cube.columns import require_same_cells
from geofish.cube.derived.inputs import (
    as_quantity,
    blockwise,
    label_of,
    labelled,
    require_field,
    require_positive,
)


@traced
def speed(eastward: xr.DataArray, northward: xr.DataArray) -> xr.DataArray:
    """The speed of a current or a wind. Of monthly components, it is less than the mean speed."""
    u, v = velocities(eastward, northward)
    kind = "wind" if u.attrs.get("quantity") == "eastward_wind" else "current"
    label, how = f"{kind} speed", f"speed, with '{v.name}'"
    result = blockwise(squared_length, u, v, take_root=True)
    return labelled(result, u, how, label, "m s-1", quantity=f"{kind}_speed").rename(
        f"{kind}_speed"
    )


@traced
def kinetic_energy(eastward: xr.DataArray, northward: xr.DataArray) -> xr.DataArray:
    """Half the squared speed, in m2 s-2. Of a current's anomalies, that is the eddy energy."""
    u, v = velocities(eastward, northward)
    result, how = (
        blockwise(squared_length, u, v, take_root=False),
        f"kinetic energy, with '{v.name}'",
    )
    return labelled(result, u, how, "kinetic energy", "m2 s-2", quantity="kinetic_energy").rename(
        "kinetic_energy"
    )


@traced
def log(field: xr.DataArray, floor: float | None = None) -> xr.DataArray:
    """The natural logarithm. Values below `floor` are raised to it; without one, 0 is an error."""
    return _logarithm(field, floor, np.log, "ln")


@traced
def log10(field: xr.DataArray, floor: float | None = None) -> xr.DataArray:
    """As `log`, to base 10."""
    return _logarithm(field, floor, np.log10, "log10")


def velocities(eastward: xr.DataArray, northward: xr.DataArray) -> list[xr.DataArray]:
    both = [as_quantity(part, "eastward_current") for part in (eastward, northward)]
    require_same_cells(*both)
    return both


def squared_length(u: np.ndarray, v: np.ndarray, *, out: np.ndarray, take_root: bool) -> None:
    """The length of each vector if `take_root`, else half its square."""
    east, north = (np.ascontiguousarray(part, np.float32).reshape(-1) for part in (u, v))
    _squared_length(east, north, take_root, out.reshape(-1))


@njit(nogil=True, cache=True)
def _squared_length(u: np.ndarray, v: np.ndarray, take_root: bool, result: np.ndarray) -> None:
    for index in range(len(u)):
        square = u[index] * u[index] + v[index] * v[index]
        result[index] = np.sqrt(square) if take_root else square / np.float32(2)


def _logarithm(
    field: xr.DataArray, floor: float | None, function: np.ufunc, symbol: str
) -> xr.DataArray:
    require_field(field)
    if floor is not None:
        require_positive(floor=floor)
    result = blockwise(_log_of_block, field, floor=floor, logarithm=function, variable=field.name)
    how = symbol + (f" (of at least {floor:g})" if floor else "")
    unit = f"{symbol}({field.attrs.get('units', '1')})"
    return labelled(result, field, how, f"{symbol} of {label_of(field)}", unit)


def _log_of_block(
    block: np.ndarray, out: np.ndarray, floor: float | None, logarithm: np.ufunc, variable: str
) -> None:
    block = block.astype(np.float32, copy=False)
    if floor is not None:
        block = np.maximum(block, np.float32(floor), out=out)
    elif (least := np.fmin.reduce(block, axis=None, initial=np.inf)) <= 0:
        raise InputError(
            f"'{variable}' has values down to {least:.3g}, which have no logarithm. Leaving them "
            "out would raise every mean, so give a `floor`, such as {log: {floor: 0.001}}."
        )
    logarithm(block, out=out)

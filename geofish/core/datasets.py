"""Taking a field or a whole cube alike."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import xarray as xr

from geofish.core.axes import find_axis
from geofish.core.errors import InputError, require_type

_EXPECTED = "a cube or a field, as open_cube and open_field give"


def as_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """A cube that is not empty, with its horizontal dimensions called `lat` and `lon`."""
    require_type("The data", data, xr.Dataset | xr.DataArray, _EXPECTED)
    cube = data.to_dataset(name=data.name or "value") if isinstance(data, xr.DataArray) else data
    if empty := [dim for dim, size in cube.sizes.items() if size == 0]:
        raise InputError(
            f"The data have no {empty[0]}: the selection is empty. A slice needs its bounds in "
            "the order of the axis."
        )
    found = {find_axis(cube, role): role for role in ("lat", "lon")}
    return cube.rename(
        {name: role for name, role in found.items() if name in cube.dims and name != role}
    )


def also_for_datasets(applies: Callable[..., bool]) -> Callable[[Callable], Callable]:
    """Let a function of a field take a Dataset, whose other variables pass through unchanged.

    `applies` gets each variable and the call's arguments.
    """

    def decorate(function: Callable) -> Callable:
        @wraps(function)
        def for_either(field: Any, *arguments: Any, **options: Any) -> Any:
            require_type("`field`", field, xr.Dataset | xr.DataArray, _EXPECTED)
            if isinstance(field, xr.DataArray):
                return function(field, *arguments, **options)
            results = {
                name: function(variable, *arguments, **options)
                for name, variable in field.items()
                if applies(variable, *arguments, **options)
            }
            if not results:
                raise InputError(
                    f"{function.__name__} applies to none of this Dataset's variables."
                )
            return xr.Dataset({**field.data_vars, **results}, attrs=field.attrs)

        return for_either

    return decorate

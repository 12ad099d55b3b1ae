"""The attributes that say where a field came from and what was done to it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr

ANCILLARIES = "ancillary_variables"
# These describe the stored numbers of a source, and would mislead about anything made from it.
_STALE = ("valid_min", "valid_max", "valid_range", "actual_range", "grid_mapping", "cell_measures")


def derived(field: "xr.DataArray", operation: str) -> dict[Any, Any]:
    """Attributes for the result of `operation` on `field`."""
    attrs = {key: value for key, value in field.attrs.items() if key not in _STALE}
    earlier = attrs.get("processing")
    return {**attrs, "processing": f"{earlier}; {operation}" if earlier else operation}


def with_ancillaries(field: "xr.DataArray", **ancillaries: "xr.DataArray") -> "xr.Dataset":
    """A field with the counts, errors or flags that go with it, each called NAME_SUFFIX."""
    name = str(field.name or "value")
    named = {
        f"{name}_{suffix}": values.assign_attrs(quantity="other")
        for suffix, values in ancillaries.items()
    }
    marked = field.assign_attrs({ANCILLARIES: " ".join(named)}) if named else field
    return marked.to_dataset(name=name).assign(
        {key: values.variable for key, values in named.items()}
    )


def ancillaries_of(cube: "xr.Dataset", name: str) -> list[str]:
    return [
        other
        for other in str(cube[name].attrs.get(ANCILLARIES, "")).split()
        if other in cube.data_vars and other != name
    ]


def main_variables(cube: "xr.Dataset") -> list[str]:
    """The variables that do not merely go with another."""
    mains: list[str] = []
    for name in sorted(
        map(str, cube.data_vars), key=lambda name: ANCILLARIES not in cube[name].attrs
    ):
        if not any(name in ancillaries_of(cube, main) for main in mains):
            mains.append(name)
    return [str(name) for name in cube.data_vars if name in mains]

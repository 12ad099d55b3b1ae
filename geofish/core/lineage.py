"""The attributes that say where a field came from and what was done to it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr

# These describe the stored numbers of a source, and would mislead about anything made from it.
_STALE = ("valid_min", "valid_max", "valid_range", "actual_range", "grid_mapping", "cell_measures")


def derived(field: "xr.DataArray", operation: str) -> dict[Any, Any]:
    """Attributes for the result of `operation` on `field`."""
    attrs = {key: value for key, value in field.attrs.items() if key not in _STALE}
    earlier = attrs.get("processing")
    return {**attrs, "processing": f"{earlier}; {operation}" if earlier else operation}

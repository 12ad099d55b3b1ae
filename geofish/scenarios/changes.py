"""One change of a scenario, as a function of a field."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from geofish.core.errors import UnitsError
from geofish.core.hashes import digest, digest_of_arrays
from geofish.core.lineage import lineage_of
from geofish.core.quantities import is_never_negative
from geofish.core.steps import timing_of
from geofish.core.units import unit_conversion
from geofish.scenarios.spreading import interpolated, spread

Amount = float | xr.DataArray | None
# An attribute that names a field's content, so that it need not be read to be known again.
CONTENT = "content_key"
# Sea water freezes.
_COLDEST_DEGC = -1.9


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """value × scale + add. The `profile` has depths, and the share of the change at each.

    `depth` is where a field without levels lies.
    """

    scale: Amount = None
    add: Amount = None
    profile: tuple[np.ndarray, np.ndarray] | None = None
    depth: float = 0.0

    @property
    def fields(self) -> list[xr.DataArray]:
        return [amount for amount in (self.scale, self.add) if isinstance(amount, xr.DataArray)]

    @property
    def knows_depth(self) -> bool:
        return self.profile is not None or any("depth" in field.dims for field in self.fields)

    @property
    def varies_in_time(self) -> bool:
        return any(map(timing_of, self.fields))

    def at(self, depth: float) -> Change:
        """For a field without levels. A profile of numbers becomes the numbers of that depth."""
        if self.fields or self.profile is None:
            return replace(self, depth=depth)
        share = interpolated(depth, *self.profile)
        scale = None if self.scale is None else 1 + share * (self.scale - 1)
        return Change(scale, None if self.add is None else share * self.add)

    def __call__(self, field: xr.DataArray) -> xr.DataArray:
        has_levels = "depth" in field.coords and field["depth"].ndim
        depth = field["depth"].variable if has_levels else self.depth
        share = 1 if self.profile is None else interpolated(depth, *self.profile)

        def amount(own: Any) -> Any:
            return spread(own, field, depth) if isinstance(own, xr.DataArray) else own

        own = field.variable.astype(np.float32, copy=False)
        values: Any = own
        if self.scale is not None:
            values = values * np.maximum(1 + share * (amount(self.scale) - 1), np.float32(0))
        if self.add is not None:
            values = values + share * _in_unit_of(field, self.add) * amount(self.add)
        values = values.astype(np.float32, copy=False).transpose(*field.dims)
        if (least := _least(field)) is not None and self._may_fall(least):
            values = np.maximum(values, np.minimum(own, np.float32(least)))
        return field.copy(data=values.data).drop_encoding()

    def _may_fall(self, least: float) -> bool:
        if self.fields or self.profile:
            return True
        return bool((self.add or 0) < 0 or (least < 0 and self.scale is not None))

    def __repr__(self) -> str:
        amounts = [_key(a) if isinstance(a, xr.DataArray) else a for a in (self.scale, self.add)]
        return digest(amounts, self.profile and digest_of_arrays(*self.profile), self.depth)


def _key(field: xr.DataArray) -> Any:
    coordinates = [field[dim].values for dim in field.dims]
    content = field.attrs.get(CONTENT) or digest_of_arrays(field.values, *coordinates)
    return content, field.attrs.get("units")


def _least(field: xr.DataArray) -> float | None:
    if is_never_negative(field.name, field.attrs):
        return 0.0
    origins, steps, *_ = lineage_of(field)
    is_water = [origin.quantity for origin in origins] == ["temperature"]
    is_itself = field.attrs.get("quantity") != "other" or not steps
    return _COLDEST_DEGC if is_water and is_itself and field.attrs.get("units") == "degC" else None


def _in_unit_of(field: xr.DataArray, amount: Any) -> float:
    """A difference converts without an offset: one kelvin more is one °C more."""
    found, wanted = getattr(amount, "attrs", {}).get("units"), field.attrs.get("units")
    if not (found and wanted):
        return 1.0
    if (conversion := unit_conversion(found, wanted)) is None:
        raise UnitsError(
            f"'{field.name}' is in {wanted}, but what is added to it is in {found}. Convert that "
            "and set its `units`; or if it is a rate, give it as a `trend`."
        )
    return float(conversion.scale)

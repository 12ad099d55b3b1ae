"""From stored numbers to float32 in the canonical unit, checked on the way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from geofish.core.compiling import njit
from geofish.core.errors import InputError, UnitsError, listing
from geofish.core.quantities import Quantity
from geofish.core.units import Conversion, canonical_conversion, infer_unit
from geofish.sources.options import FileOptions

# No ocean quantity comes near this; fill values such as 1e20 and 9.97e36 lie beyond it.
_FILL_BEYOND = 1e19
_DEFAULT_FILL = {"int16": -32767, "int32": -2147483647}
_CELLS_WORTH_A_CALL = 100_000


@dataclass(frozen=True)
class Decoding:
    """How one file's variable is masked, unpacked and converted."""

    origin: str
    fills: tuple[float, ...]
    valid: tuple[float, float]
    trusts_valid_range: bool
    scale: float
    offset: float
    is_unsigned: bool
    quantity: Quantity | None = None
    unit: str | None = None

    @classmethod
    def of(
        cls, attrs: Mapping[Any, Any], dtype: np.dtype, origin: str, options: FileOptions
    ) -> Decoding:
        """The unpacking that a variable's CF attributes call for."""
        is_unsigned = dtype.kind == "i" and str(attrs.get("_Unsigned")).lower() == "true"
        scale = _as_written(attrs.get("scale_factor", 1))
        offset = _as_written(attrs.get("add_offset", 0))

        def stored(values: Any) -> np.ndarray:
            values = np.atleast_1d(values).astype(np.float64)
            if dtype.kind == "f":
                return values.clip(-1e38, 1e38).astype(dtype).astype(np.float64)
            return values % 256**dtype.itemsize if is_unsigned else values

        declared = [
            attrs.get("_FillValue", _DEFAULT_FILL.get(dtype.name)),
            attrs.get("missing_value"),
        ]
        fills = {float(v) for values in declared if _is_number(values) for v in stored(values)}
        if (fill := options.missing_value) is not None:
            # The user sees unpacked values, and may give either those or the stored one.
            packed = (fill - offset) / scale
            fills |= set(stored([fill, packed if dtype.kind == "f" else round(packed)]).tolist())

        valid = [-_FILL_BEYOND, _FILL_BEYOND]
        limits = attrs.get("valid_range", (attrs.get("valid_min"), attrs.get("valid_max")))
        for end, limit in enumerate(
            limits if np.size(limits) == 2 and options.valid_range != "ignore" else ()
        ):
            # A limit in another type than the data's is left over from before a repacking.
            if np.asarray(limit).dtype.name == dtype.name and abs(float(limit)) < _FILL_BEYOND:
                valid[end] = float(stored(limit)[0])
        finite = tuple(sorted(value for value in fills if np.isfinite(value)))
        return cls(
            origin,
            finite,
            (valid[0], valid[1]),
            options.valid_range == "use",
            scale,
            offset,
            is_unsigned,
        )

    def in_canonical_unit(self, quantity: Quantity, unit: str) -> Decoding:
        """The same, followed by conversion from `unit` and a check of the values."""
        conversion = canonical_conversion(unit, quantity)
        if conversion is None:
            raise UnitsError(
                f"{self.origin} is in '{unit}', which cannot be converted to {quantity.unit}, the "
                f"unit of {quantity.label}. Give the true unit with `units`, or, if this is not "
                f"{quantity.label}, set `quantity: other`."
            )
        scale, offset = self.scale * conversion.scale, self.offset * conversion.scale
        return replace(
            self, scale=scale, offset=offset + conversion.offset, quantity=quantity, unit=unit
        )

    def would_keep(self, values: np.ndarray) -> bool:
        """Whether numbers that are already masked would pass through unchanged."""
        is_plain = (self.scale, self.offset, self.fills) == (1, 0, ())
        if not is_plain or self.quantity is None:
            return is_plain
        low, high = np.clip(self.quantity.plausible, *self.valid).astype(np.float32)
        return values.dtype == np.float32 and not _any_outside(values.ravel("K"), low, high)

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        values = np.empty(stored.shape, np.float32)
        implausible = invalid = False
        # Maps that need a copy to be read get it one at a time, while they are in the cache.
        is_readable = stored.flags.c_contiguous and stored.flags.aligned and stored.dtype.isnative
        by_map = not is_readable and prod(stored.shape[-2:]) >= _CELLS_WORTH_A_CALL
        for index in np.ndindex(stored.shape[:-2] if by_map else ()):
            found = self._fill(values[*index, ...].reshape(-1), stored[*index, ...])
            implausible, invalid = implausible or found[0], invalid or found[1]
        if invalid and not self.trusts_valid_range:
            # CF calls these missing, but xarray keeps the attribute on anything derived from a
            # variable, and some producers' ranges are narrower than their real values.
            raise InputError(
                f"{self.origin} has values outside its own valid range. If they are flags, set "
                "`valid_range: use`. If they are real, as when the variable was derived from "
                "another, set `valid_range: ignore`."
            )
        if implausible:
            raise self._implausible(values)
        return values

    def flattened(self, stored: np.ndarray) -> np.ndarray:
        """The numbers in one row, of a type that compiled code can read and the file means."""
        dtype = stored.dtype.newbyteorder("=")
        readable = np.float32 if dtype == np.float16 else dtype
        flat = np.require(stored, readable, ["C", "A"]).reshape(-1)
        return flat.view(f"u{dtype.itemsize}") if self.is_unsigned else flat

    def _fill(self, values: np.ndarray, stored: np.ndarray) -> tuple[bool, bool]:
        flat = self.flattened(stored)
        plausible = self.quantity.plausible if self.quantity else (-np.inf, np.inf)
        first, second, *others = (*self.fills, np.nan, np.nan)
        if len(self.fills) > 2:
            flat = np.where(np.isin(flat, others), np.nan, flat)
        # float32 holds every such number exactly, and twice as many fit in a register.
        exact = np.result_type(flat.dtype, np.float32)
        limits = np.array([first, second, *self.valid, _FILL_BEYOND], exact)
        return _unpack(
            flat, limits, np.array(plausible, np.float32), self.scale, self.offset, values
        )

    def _implausible(self, values: np.ndarray) -> UnitsError:
        assert self.quantity is not None
        assert self.unit is not None
        low, high = self.quantity.plausible
        scale, offset = canonical_conversion(self.unit, self.quantity) or Conversion()
        found, expected = (
            " to ".join(f"{(value - offset) / scale:.5g}" for value in pair)
            for pair in ((float(np.nanmin(values)), float(np.nanmax(values))), (low, high))
        )
        return UnitsError(
            f"{self.origin} holds values from {found}, said to be in '{self.unit}'; expected "
            f"{self.quantity.label} within {expected}. Give the true unit with `units`, a fill "
            "value with `missing_value`, or set `quantity: other`."
        )


def unit_from_values(sample: np.ndarray, quantity: Quantity, origin: str) -> str:
    """The unit of a variable that states none, if its values leave only one."""
    valid = sample[np.isfinite(sample)]
    unit = infer_unit(quantity, valid.min(), valid.max()) if valid.size else None
    if unit is None:
        found = f"{valid.min():.5g} to {valid.max():.5g}" if valid.size else "all missing"
        raise UnitsError(
            f"{origin} states no unit, and its values ({found}) do not settle one for "
            f"{quantity.label}. Give it with `units`, such as "
            f"{listing([quantity.unit, *quantity.rival_units])}; give a fill value with "
            "`missing_value`."
        )
    return unit


def _is_number(values: Any) -> bool:
    return np.asarray(values).dtype.kind in "iuf"


def _as_written(number: Any) -> float:
    """A float32 attribute of 0.01 means 0.01, not 0.009999999776."""
    return float(str(np.ravel(number)[0]))


@njit(nogil=True, cache=True)
def _unpack(
    stored: np.ndarray,
    limits: np.ndarray,
    plausible: np.ndarray,
    scale: float,
    offset: float,
    values: np.ndarray,
) -> tuple[bool, bool]:
    """Mask, scale and check in one pass; says if any value is implausible, or invalid."""
    first_fill, second_fill, valid_low, valid_high, largest = limits
    low, high = plausible
    # As wide as the values, the flags share their lanes in a register.
    implausible = invalid = np.int32(0)
    for index in range(len(stored)):
        number = limits.dtype.type(stored[index])
        is_data = (number != first_fill) & (number != second_fill) & (abs(number) < largest)
        is_valid = is_data & (number >= valid_low) & (number <= valid_high)
        value = np.float32(np.float64(number) * scale + offset)
        value = value if is_valid else np.float32(np.nan)
        invalid = np.int32(invalid | np.int32(is_data & ~is_valid))
        implausible = np.int32(implausible | np.int32((value < low) | (value > high)))
        values[index] = value
    return implausible != 0, invalid != 0


@njit(nogil=True, cache=True)
def _any_outside(values: np.ndarray, low: float, high: float) -> bool:
    found = np.int32(0)
    for index in range(len(values)):
        found = np.int32(found | np.int32((values[index] < low) | (values[index] > high)))
    return found != 0

"""Layers and their boundaries: means, heat, the mixed layer, isotherms and oxygen."""

from typing import Any, Literal

import numpy as np
import xarray as xr

from geofish.core.errors import InputError, require_choice
from geofish.core.lineage import derived, traced, with_ancillaries
from geofish.core.quantities import OXYGEN_IN_A_ML_PER_LITRE
from geofish.cube.column_kernels import SAME_DEPTH, Kind
from geofish.cube.columns import over_columns, reaches_surface
from geofish.cube.derived.inputs import as_quantity, labelled, require_field, require_positive

# A reference density, 1025 kg m-3, times TEOS-10's specific heat.
HEAT_CAPACITY = 1025 * 3991.868
Absent = Literal["missing", "limit"]


@traced
def layer_mean(field: xr.DataArray, top: float, bottom: float) -> xr.DataArray:
    """The mean between two depths, weighted by thickness; in shallower water, down to the floor."""
    mean = _over_layer(Kind.LAYER_MEAN, field, top, bottom)
    return mean.assign_attrs(derived(field, f"mean from {top:g} to {bottom:g} m"))


@traced
def layer_minimum(field: xr.DataArray, top: float, bottom: float) -> xr.DataArray:
    """The lowest value between two depths; in shallower water, down to the floor."""
    lowest = _over_layer(Kind.LAYER_MINIMUM, field, top, bottom)
    return lowest.assign_attrs(derived(field, f"lowest value from {top:g} to {bottom:g} m"))


@traced
def heat_content(temperature: xr.DataArray, top: float = 0, bottom: float = 700) -> xr.DataArray:
    """The heat above 0 °C between two depths, in J m-2; in shallower water, down to the floor."""
    temperature = as_quantity(temperature, "temperature")
    heat = _over_layer(Kind.LAYER_INTEGRAL, temperature, top, bottom) * np.float32(HEAT_CAPACITY)
    label = f"heat content from {top:g} to {bottom:g} m"
    return labelled(heat, temperature, label, label, "J m-2").rename("heat_content")


@traced
def mixed_layer_depth(
    temperature: xr.DataArray,
    salinity: xr.DataArray,
    threshold: float = 0.03,
    reference_depth: float = 10,
    *,
    flagged: bool = False,
) -> Any:
    """Where potential density first exceeds that at the reference depth by `threshold` kg m-3.

    A column that never does gives its deepest level. If `flagged`, the result is a Dataset, whose
    NAME_unreached marks those.
    """
    fields = [as_quantity(temperature, "temperature"), as_quantity(salinity, "salinity")]
    how = f"density exceeds that at {reference_depth:g} m by {threshold:g} kg m-3"
    return _mixed(Kind.MIXED_BY_DENSITY, fields, threshold, reference_depth, how, flagged)


@traced
def isothermal_layer_depth(
    temperature: xr.DataArray,
    threshold: float = 0.2,
    reference_depth: float = 10,
    *,
    flagged: bool = False,
) -> Any:
    """As `mixed_layer_depth`, but where temperature first differs by `threshold` °C."""
    fields = [as_quantity(temperature, "temperature")]
    how = f"temperature differs from that at {reference_depth:g} m by {threshold:g} °C"
    return _mixed(Kind.MIXED_BY_TEMPERATURE, fields, threshold, reference_depth, how, flagged)


@traced
def isotherm_depth(
    temperature: xr.DataArray, value: float, absent: Absent = "missing", *, flagged: bool = False
) -> Any:
    """Where temperature first falls to `value` °C, going down.

    Where the surface is already colder, or the whole column warmer, the result is NaN; with
    ``absent="limit"``, 0 or the deepest level. If `flagged`, the result is a Dataset, whose
    NAME_unreached marks those columns.
    """
    field = as_quantity(temperature, "temperature")
    return _fall_to(field, value, absent, f"{value:g} °C isotherm", "isotherm_depth", flagged)


@traced
def oxycline_depth(
    oxygen: xr.DataArray,
    ml_per_litre: float = 1,
    absent: Absent = "missing",
    *,
    flagged: bool = False,
) -> Any:
    """As `isotherm_depth`, for where oxygen first falls to a concentration."""
    require_positive(ml_per_litre=ml_per_litre)
    value, label = ml_per_litre * OXYGEN_IN_A_ML_PER_LITRE, f"oxycline at {ml_per_litre:g} ml/l"
    return _fall_to(as_quantity(oxygen, "oxygen"), value, absent, label, "oxycline_depth", flagged)


@traced
def oxygen_minimum(oxygen: xr.DataArray, prominence: float = 5) -> xr.DataArray:
    """The concentration at the shallowest local minimum, which may be at the sea floor.

    A dip counts once oxygen falls and rises again by `prominence` mmol m-3. NaN where it is still
    falling at the last level of the data.
    """
    oxygen, found = _first_minimum(Kind.FIRST_MINIMUM, oxygen, prominence)
    how = f"shallowest local minimum (a dip of {prominence:g} mmol m-3 or more)"
    label = "oxygen at its shallowest minimum"
    return labelled(found, oxygen, how, label, "mmol m-3", quantity="oxygen").rename(
        "oxygen_minimum"
    )


@traced
def oxygen_minimum_depth(oxygen: xr.DataArray, prominence: float = 5) -> xr.DataArray:
    """The depth of the level that `oxygen_minimum` finds."""
    oxygen, found = _first_minimum(Kind.DEPTH_OF_FIRST_MINIMUM, oxygen, prominence)
    label = "depth of the shallowest oxygen minimum"
    how = f"{label} (a dip of {prominence:g} mmol m-3 or more)"
    return labelled(found, oxygen, how, label, "m", quantity="layer_depth").rename(
        "oxygen_minimum_depth"
    )


def _over_layer(kind: Kind, field: xr.DataArray, top: float, bottom: float) -> xr.DataArray:
    require_field(field)
    if not 0 <= top < bottom:
        raise InputError(f"The layer is {top:g} to {bottom:g} m; expected 0 <= top < bottom.")
    if "depth" in field.dims:
        levels = np.sort(field["depth"].values)
        if levels[-1] < bottom - SAME_DEPTH or (
            levels[0] > top + SAME_DEPTH and not reaches_surface(levels)
        ):
            raise InputError(
                f"Cannot take '{field.name}' from {top:g} to {bottom:g} m: it has levels from "
                f"{levels[0]:g} to {levels[-1]:g} m. Choose a layer within them."
            )
    return over_columns(kind, [field], top, bottom, deepest=bottom - SAME_DEPTH)[0]


def _mixed(
    kind: Kind, fields: list[xr.DataArray], threshold: float, start: float, how: str, flagged: bool
) -> Any:
    require_positive(threshold=threshold)
    if not start >= 0:
        raise InputError(f"`reference_depth` is {start}; expected metres, positive down.")
    depth, flag = over_columns(kind, fields, threshold, start)
    depth = labelled(
        depth, fields[0], f"depth where {how}", "mixed-layer depth", "m", quantity="mld"
    )
    return _with_flag(depth.rename("mld"), flag) if flagged else depth.rename("mld")


def _fall_to(
    field: xr.DataArray, value: float, absent: str, label: str, name: str, flagged: bool
) -> Any:
    require_choice("value of `absent`", absent, ("missing", "limit"))
    depth, flag = over_columns(Kind.FALL_TO, [field], value, absent == "limit")
    where_absent = "missing" if absent == "missing" else "the surface or the deepest level"
    how = f"depth of the {label} ({where_absent} where there is none)"
    depth = labelled(
        depth, field, how, f"depth of the {label}", "m", quantity="layer_depth"
    ).rename(name)
    return _with_flag(depth, flag) if flagged else depth


def _first_minimum(
    kind: Kind, oxygen: xr.DataArray, prominence: float
) -> tuple[xr.DataArray, xr.DataArray]:
    require_positive(prominence=prominence)
    oxygen = as_quantity(oxygen, "oxygen")
    return oxygen, over_columns(kind, [oxygen], prominence)[0]


def _with_flag(depth: xr.DataArray, flag: xr.DataArray) -> xr.Dataset:
    attrs = {"long_name": "share of the water columns in which it is not reached", "units": "1"}
    return with_ancillaries(depth, unreached=flag.drop_attrs(deep=False).assign_attrs(attrs))

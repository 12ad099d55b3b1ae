"""ERA5 as the Climate Data Store sends it, in its old and new layouts."""

from functools import partial

import numpy as np
import xarray as xr

from geofish.core.axes import find_axis
from geofish.core.files import Location
from geofish.core.steps import DAY, ONE_DAY, floor_time, step_seconds
from geofish.core.units import normalise_unit
from geofish.sources.calendars import decode_times
from geofish.sources.computed import Ingredient, Window, computed
from geofish.sources.hints import REFUSAL, STAMP, STORED_UNITS
from geofish.sources.options import FileOptions
from geofish.sources.reading import IS_COMPUTED

_RAIN = ("tp", "cp", "lsp")
_RAIN_RATES = ("mtpr", "avg_tprate")
_ACCUMULATED = (
    *_RAIN,
    *("e", "pev", "ro", "sro", "ssro", "sf", "smlt", "ewss", "nsss", "sshf", "slhf"),
    *("ssr", "ssrd", "ssrc", "ssrdc", "str", "strd", "strc", "strdc", "tsr", "ttr", "tisr", "fdir"),
)
# The unit of the rate, and its size for a total of 1 in a second.
_RATES = {
    "m": ("mm day-1", 1000 * DAY),
    "m of water equivalent": ("mm day-1", 1000 * DAY),
    "J m-2": ("W m-2", 1),
    "N m-2 s": ("N m-2", 1),
}
_ERA5_LAND_DEGREES = 0.1
_HOUR = np.timedelta64(1, "h")
# More rises than a morning's sunlight has.
_RISES = 13


def is_monthly(dataset: xr.Dataset) -> bool:
    """Whether the file is from the stream of monthly means of daily means."""
    marks = [
        (v.attrs.get("GRIB_stepType"), v.attrs.get("GRIB_marsStream")) for v in dataset.values()
    ]
    return '"stream": ["moda"]' in str(dataset.attrs.get("history")) or any(
        kind in ("avgad", "avgua", "avgid") or stream == "moda" for kind, stream in marks
    )


def in_one_version(dataset: xr.Dataset, path: Location) -> xr.Dataset:
    """Old files hold final and preliminary data side by side, each missing where the other is."""
    if dataset.sizes.get("expver", 1) == 1:
        return dataset
    order = np.argsort(dataset["expver"].values)
    merged = {}
    for name in [str(name) for name, values in dataset.items() if "expver" in values.dims]:
        both = Ingredient(dataset, name, path)
        sizes = {dim: size for dim, size in both.sizes.items() if dim != "expver"}
        merged[name] = computed(sizes, partial(_earliest_version, both, order), both.attrs)
    return dataset.drop_dims("expver").assign(merged)


def _earliest_version(both: Ingredient, order: np.ndarray, window: Window) -> np.ndarray:
    values, *later = np.moveaxis(both(window), list(both.sizes).index("expver"), 0)[order]
    for version in later:
        values = np.where(np.isnan(values), version, values)
    return values


def in_true_units(dataset: xr.Dataset, path: Location, options: FileOptions) -> xr.Dataset:
    """Totals become rates. Their label is the same whether they are over an hour or a day."""
    for name in [name for name in (*_ACCUMULATED, *_RAIN_RATES) if name in dataset.data_vars]:
        variable, attrs = dataset[name], dataset.variables[name].attrs
        unit = normalise_unit(str(attrs.get("units")))
        if "quantity" in attrs or not (unit in _RATES or name in (*_RAIN, *_RAIN_RATES)):
            continue
        period = _period_of_totals(dataset, variable, path, options)
        if period == "hour":
            attrs[STAMP] = "end"
        if name in (*_RAIN, *_RAIN_RATES) and (unit != "mm" or options.units):
            attrs["quantity"] = "precipitation"
        if options.units or unit not in _RATES:
            continue
        if period is None:
            attrs[REFUSAL] = (
                f"is a total in '{unit}', and the file does not show over how long: expected "
                "ERA5's own hourly or monthly steps. Give the rate's unit with `units`, such as "
                f"'{unit} day-1' or '{unit} hour-1'. ERA5-Land's hourly totals run on from "
                "midnight, so take their differences first."
            )
            continue
        rate, size = _RATES[unit]
        factor = size / step_seconds(period)
        attrs["scale_factor"] = np.float64(attrs.get("scale_factor", 1)) * factor
        attrs["add_offset"] = np.float64(attrs.get("add_offset", 0)) * factor
        attrs |= {"units": rate, STORED_UNITS: f"{unit} in a{'n' * (period == 'hour')} {period}"}
    return dataset


def _period_of_totals(
    dataset: xr.Dataset, variable: xr.DataArray, path: Location, options: FileOptions
) -> str | None:
    time, lon = find_axis(variable, "time"), find_axis(variable, "lon")
    if time is None or variable.attrs.get("GRIB_marsClass", "ea") not in ("ea", "l5"):
        return None
    units = str(variable[time].attrs.get("units"))
    stamps = np.unique(decode_times(np.atleast_1d(variable[time].values), units, "standard", path))
    into_month = stamps - floor_time(stamps, "month")
    # The old service packed all that it sent; a file that is not packed has been worked on.
    is_packed = variable.dtype.kind == "i" or IS_COMPUTED in variable.encoding
    is_as_sent = is_packed and "grib_to_netcdf" in str(dataset.attrs.get("history"))
    is_old_monthly = (
        is_as_sent and not into_month.any() and (len(stamps) > 1 or options.step == "month")
    )
    if is_old_monthly or (is_monthly(dataset) and np.all(into_month < ONE_DAY)):
        return "day"
    columns = np.atleast_1d(variable[lon].values).ravel()[:2] if lon else np.zeros(0)
    between = float(np.ptp(columns)) if lon else 0.0
    spacing = variable.attrs.get("GRIB_iDirectionIncrementInDegrees", between)
    if variable.attrs.get("GRIB_marsClass") == "l5" or np.isclose(
        spacing, _ERA5_LAND_DEGREES, atol=1e-3
    ):
        return None
    if len(stamps) > 1:
        is_hourly = np.diff(stamps).min() == _HOUR and (
            options.step == "hour" or not _runs_on(dataset, variable, path, stamps)
        )
    else:
        # Tools that sum or average give their result bounds, and stamp it in mid-period.
        into_day = stamps[0] - floor_time(stamps, "day")[0]
        is_an_hour = (
            bool(into_day) and not into_day % _HOUR and "bounds" not in variable[time].attrs
        )
        is_hourly = options.step == "hour" or is_an_hour
    return "hour" if is_hourly else None


def _runs_on(
    dataset: xr.Dataset, variable: xr.DataArray, path: Location, stamps: np.ndarray
) -> bool:
    """Whether some cells' totals fall only after midnight, as ERA5-Land's running ones do."""
    time = variable[str(find_axis(variable, "time"))].dims[0]
    window = {str(dim): slice(0, 48 if dim == time else 10) for dim in variable.dims}
    sample = np.abs(Ingredient(dataset, str(variable.name), path)(window))
    sample = np.moveaxis(sample, variable.dims.index(time), 0)
    goes_on = (stamps - floor_time(stamps, "day"))[1 : len(sample)] != _HOUR
    changes = np.diff(sample, axis=0)[: len(goes_on)][goes_on]
    return bool(np.any(np.sum(changes > 0, axis=0) >= _RISES) and not np.any(changes < 0))

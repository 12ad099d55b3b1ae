"""Maps averaged over chosen periods, or over the phases of an index such as ENSO's."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.errors import InputError, listing, require_share, require_type
from geofish.core.period import parse_when
from geofish.core.steps import MIN_COVERAGE, Spans, format_time, time_spans
from geofish.cube.derived.departures import anomaly
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import step_weights


def period_means(
    maps: xr.DataArray,
    periods: Mapping[str, Any],
    *,
    rest: str | None = None,
    min_coverage: float = MIN_COVERAGE,
) -> xr.DataArray:
    """The lazy mean over the steps that start in each period, along `period`.

    Parameters
    ----------
    periods : mapping of name to period
        A year, quarter, month or day (`1998`, `"1997-Q4"`), a `slice` of two with both included, or
        a list of those. Each must lie within the maps.
    rest : str, optional
        A name for one more period, of all the other steps.
    min_coverage : float
        The share of a period's steps that must have a value.
    """
    require_type("`maps`", maps, xr.DataArray)
    require_type("`periods`", periods, Mapping, 'a mapping, such as {"El Niño": 1998}')
    require_share("min_coverage", min_coverage)
    if "time" not in maps.dims or not periods:
        raise InputError(
            "Expected one or more periods, and maps with a `time`; a climatology has none."
        )
    spans = time_spans(maps)
    if rest is not None and rest in map(str, periods):
        raise InputError(f"`rest` is '{rest}', as a period is. Give it a name of its own.")
    members = {str(name): _steps_in(spans, period) for name, period in periods.items()}
    if rest is not None:
        members[rest] = ~np.any(list(members.values()), axis=0)
    for name in [name for name, own in members.items() if not own.any()]:
        raise InputError(f"The period '{name}' holds no step of these maps.")
    weights = csr_array(np.array([own / own.sum() for own in members.values()]))
    means = weighted_mean(maps.data, {maps.dims.index("time"): weights}, min_coverage)
    return _along(maps, means, "period", members)


def _steps_in(spans: Spans, period: Any) -> np.ndarray:
    if isinstance(period, list):
        return np.any(
            [np.zeros(len(spans.starts), bool), *(_steps_in(spans, p) for p in period)], axis=0
        )
    first, last = (period.start, period.stop) if isinstance(period, slice) else (period, period)
    earliest, latest = spans.starts.min(), spans.ends.max()
    start = earliest if first is None else parse_when(first)[0]
    stop = latest if last is None else parse_when(last)[1]
    if start < earliest or stop > latest:
        raise InputError(
            f"The period {period} reaches beyond these maps, which run from "
            f"{format_time(earliest, 'month')} to {format_time(spans.starts.max(), 'month')}. "
            "Shorten it."
        )
    return (spans.starts >= start) & (spans.starts < stop)


def composites(
    maps: xr.DataArray,
    index: xr.DataArray,
    threshold: float = 0.5,
    names: tuple[str, str] = ("high", "low"),
) -> xr.DataArray:
    """The lazy mean departure from the season's usual map while an index is high, and while low.

    El Niño peaks around December, so plain means would mostly show the season. The result lies
    along `phase`, and its `steps` count those in each.

    Parameters
    ----------
    index : a series without a place, such as the ONI
    threshold : float
        The index is high from this up, and low from its negative down.
    """
    require_type("`maps`", maps, xr.DataArray)
    require_type("`index`", index, xr.DataArray, "a series, as open_field gives")
    if "time" not in maps.dims or index.dims != ("time",):
        raise InputError(
            f"The maps have the dimensions {listing(maps.dims)}, and the index "
            f"{listing(index.dims)}; expected maps with a `time`, and an index with nothing else."
        )
    if not 0 < threshold < np.inf or len(set(names)) != 2:
        raise InputError("Expected a `threshold` above 0, and two different `names`.")
    spans = time_spans(maps)
    level = weighted_mean(index.values, {0: step_weights(index, spans)}, MIN_COVERAGE)
    phases = np.array([level >= np.float32(threshold), level <= -np.float32(threshold)])
    for name in [name for name, own in zip(names, phases, strict=True) if not own.any()]:
        raise InputError(
            f"The index is never {name} (beyond ±{threshold:g}) in these maps' times. Lower the "
            "`threshold`, or use a longer period."
        )
    departures, axis = anomaly(maps, smooth=False), maps.dims.index("time")
    weights = csr_array(phases / phases.sum(axis=1, keepdims=True))
    means = weighted_mean(departures.transpose(*maps.dims).data, {axis: weights}, MIN_COVERAGE)
    label = f"departure of the {maps.attrs.get('long_name', maps.name)} from its usual season"
    result = _along(maps, means, "phase", names).assign_attrs(long_name=label)
    return result.assign_coords(steps=("phase", phases.sum(axis=1))).rename("composite")


def _along(maps: xr.DataArray, means: Any, dim: str, labels: Iterable[str]) -> xr.DataArray:
    """`means` have this dimension in the place of the maps' time."""
    coords = {name: values for name, values in maps.coords.items() if "time" not in values.dims}
    dims = [dim if own == "time" else own for own in maps.dims]
    return xr.DataArray(
        means, {**coords, dim: np.array([*labels], object)}, dims, maps.name, maps.attrs
    )

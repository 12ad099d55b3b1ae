"""Departures from the usual state: anomalies and eddy kinetic energy."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.compiling import njit
from geofish.core.errors import InputError
from geofish.core.lineage import traced
from geofish.core.period import Period, When
from geofish.core.steps import (
    MIN_COVERAGE,
    MONTHS_IN,
    ONE_MONTH,
    ONE_SECOND,
    SECONDS,
    format_time,
    month_of,
    season_of,
    step_attributes,
    time_spans,
    time_step,
)
from geofish.core.tasks import computed_after
from geofish.cube.derived.inputs import label_of, labelled, require_field
from geofish.cube.derived.pointwise import velocities
from geofish.cube.temporal import MIN_SHARE_OF_YEARS, climatology, require_series
from geofish.sources.cellwise import Block, in_pieces, unread
from geofish.sources.reading import in_longer_blocks
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import time_weights

# Gets a name and the lazy usual state, and gives it back, perhaps from a cache.
Keep = Callable[[str, Any], Any]
_MONTHS_IN_TWO_YEARS = 24
_STEPS_IN_A_SUM = 36


@traced
def anomaly(
    field: xr.DataArray,
    start: When | None = None,
    end: When | None = None,
    *,
    smooth: bool = True,
    keep: Keep | None = None,
) -> xr.DataArray:
    """A series less its usual value for the season, over the years from `start` to `end`.

    Those are the whole series by default. A lazy field is read twice rather than held in memory.

    Parameters
    ----------
    smooth : bool
        For days, interpolate the usual value between the middles of the months.
    keep : callable, optional
        Gets a name and the lazy usual values, and gives them back; a cache, for example.
    """
    require_field(field)
    # Each block leaves a sum for every season, and several wait at once: they should be small.
    longer = field.copy(deep=False, data=in_longer_blocks(field.data, _STEPS_IN_A_SUM))
    reference, period = _reference(longer, start, end)
    step, starts = time_step(field), time_spans(field).starts
    if len(Period(period.start, period.end).spans.starts) < _MONTHS_IN_TWO_YEARS:
        raise InputError(
            f"The usual year would come from {period} alone, which leaves no anomaly. Give a "
            "`start` and an `end` that span two years or more."
        )
    share = np.zeros(len(starts), np.float32)
    if step == "year":
        usual, seasons = _mean(reference), np.zeros(len(starts), int)
    else:
        cycle = "quarter" if step == "quarter" else "month"
        usual = climatology(reference, cycle).transpose(cycle, ...).data
        seasons = season_of(starts, cycle) - 1
        if smooth and step not in MONTHS_IN:
            seasons, share = _between_months(field)
    usual = keep("usual", usual) if keep else usual
    result = _against_usual(_subtract, [field], [usual], seasons, share)
    how, label = f"anomaly from the usual season of {period}", f"anomaly of {label_of(field)}"
    return labelled(result, field, how, label, field.attrs.get("units"))


@traced
def eddy_kinetic_energy(
    eastward: xr.DataArray,
    northward: xr.DataArray,
    start: When | None = None,
    end: When | None = None,
    *,
    keep: Keep | None = None,
) -> xr.DataArray:
    """Half the squared departure of a current from its mean over `start` to `end`, in m2 s-2.

    It holds only what the series resolves: monthly means have lost their short-lived eddies.
    """
    parts, means = velocities(eastward, northward), []
    for name, part in zip("uv", parts, strict=True):
        reference, period = _reference(part.transpose(*eastward.dims), start, end)
        if reference.sizes["time"] < 2:
            raise InputError(f"The mean current of {period} is its one step. Use a longer series.")
        means.append(keep(f"mean-{name}", _mean(reference)) if keep else _mean(reference))
    how = f"eddy kinetic energy, with '{northward.name}', about the mean of {period}"
    energy = _against_usual(_eddy_energy, parts, means)
    return labelled(
        energy, eastward, how, "eddy kinetic energy", "m2 s-2", quantity="kinetic_energy"
    ).rename("eke")


def _reference(
    field: xr.DataArray, start: When | None, end: When | None
) -> tuple[xr.DataArray, Period]:
    require_field(field)
    require_series(field)
    spans, step = time_spans(field), time_step(field)
    first, last = (
        format_time(time, "day") for time in (spans.starts[0], spans.ends[-1] - ONE_SECOND)
    )
    period = Period(start or first, end or last, step if step in MONTHS_IN else "month")
    weights = time_weights(spans, period.spans)
    if (start or end) and weights.sum(axis=1).mean() < MIN_COVERAGE:
        raise InputError(
            f"The reference period is {period}, but '{field.name}' runs from {first} to {last}. "
            "Choose a `start` and an `end` within it."
        )
    part = field.isel(time=slice(weights.indices.min(), weights.indices.max() + 1))
    times = part["time"].assign_attrs(step_attributes(part["time"].values, step))
    return part.assign_coords(time=times).transpose("time", ...), period


def _mean(series: xr.DataArray) -> Any:
    spans = time_spans(series)
    lengths = (spans.ends - spans.starts) / ONE_SECOND
    return weighted_mean(
        series.data, {0: csr_array(lengths[None] / lengths.sum())}, MIN_SHARE_OF_YEARS
    )


def _between_months(field: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """The month whose middle comes before each step's, and how far the step is towards the next."""
    starts, ends = time_spans(field)
    months = np.arange(
        starts[0].astype("datetime64[M]") - ONE_MONTH,
        ends[-1].astype("datetime64[M]") + 3 * ONE_MONTH,
    )
    edges = months.astype(SECONDS).astype(np.int64)
    middles = (starts.astype(np.int64) + ends.astype(np.int64)) / 2
    position = np.interp(middles, (edges[:-1] + edges[1:]) / 2, np.arange(len(months) - 1))
    return month_of(months[position.astype(int)]) - 1, (position % 1).astype(np.float32)


def _against_usual(
    function: Callable[..., np.ndarray],
    fields: list[xr.DataArray],
    usuals: list[Any],
    *by_step: np.ndarray,
) -> xr.DataArray:
    """A function of blocks of the series, of their usual maps, and of a value for each step."""
    first = fields[0].transpose("time", ...)
    series = [field.transpose(*first.dims).data for field in fields]
    if any(isinstance(array, da.Array) for array in series):
        values: Any = _lazily(function, series, usuals, by_step)
    else:
        values = function(*series, *map(np.asarray, usuals), *by_step)
    return first.copy(data=values).drop_encoding().transpose(*fields[0].dims)


def _lazily(
    function: Callable[..., np.ndarray],
    series: list[Any],
    usuals: list[Any],
    by_step: tuple[np.ndarray, ...],
) -> da.Array:
    chunks = next(array.chunks for array in series if isinstance(array, da.Array))
    series = [da.asarray(array).rechunk(chunks) for array in series]
    awaited = [usual for usual in usuals if isinstance(usual, da.Array)]
    # Otherwise dask would hold every chunk, read once, until the usual values are known.
    series = unread(series) or [computed_after(a, awaited) if awaited else a for a in series]
    axes = tuple(range(len(chunks)))
    arguments = [
        *((array, axes) for array in series),
        *((da.asarray(u).rechunk((-1, *chunks[1:])), (len(axes), *axes[1:])) for u in usuals),
        *((da.from_array(values, chunks[:1]), (0,)) for values in by_step),
    ]
    meta = np.empty((0,) * len(axes), np.float32)
    return da.blockwise(function, axes, *chain(*arguments), concatenate=True, meta=meta)


def _eddy_energy(u: Block, v: Block, *means: np.ndarray) -> np.ndarray:
    def rows(block: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(block, np.float32).reshape(len(block), -1)

    result, (mean_u, mean_v) = np.empty(u.shape, np.float32), map(rows, means)
    for steps, (east, north) in in_pieces(u, v):
        _half_squared_departure(rows(east), rows(north), mean_u[0], mean_v[0], rows(result[steps]))
    return result


@njit(nogil=True, cache=True)
def _half_squared_departure(
    u: np.ndarray, v: np.ndarray, mean_u: np.ndarray, mean_v: np.ndarray, result: np.ndarray
) -> None:
    for step in range(len(u)):
        for cell in range(len(mean_u)):
            east, north = u[step, cell] - mean_u[cell], v[step, cell] - mean_v[cell]
            result[step, cell] = (east * east + north * north) / np.float32(2)


def _subtract(
    block: Block, usual: np.ndarray, seasons: np.ndarray, share: np.ndarray
) -> np.ndarray:
    result = np.empty(block.shape, np.float32)
    for steps, (values,) in in_pieces(block):
        _subtract_seasons(values, usual, seasons[steps], share[steps], result[steps])
    return result


def _subtract_seasons(
    block: np.ndarray, usual: np.ndarray, seasons: np.ndarray, share: np.ndarray, result: np.ndarray
) -> None:
    for step, season in enumerate(seasons):
        np.subtract(block[step], usual[season], out=result[step, ...])
        if share[step]:
            # Beside a month without a value, a day keeps its own month's.
            later = usual[(season + 1) % len(usual)]
            blended = result[step] - share[step] * (later - usual[season])
            own = result[step] if share[step] < 0.5 else block[step] - later
            result[step] = np.where(np.isnan(blended), own, blended)

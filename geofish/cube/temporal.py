"""A field at other time steps, and its usual year."""

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from geofish.core.axes import coordinate
from geofish.core.datasets import also_for_datasets
from geofish.core.errors import InputError, require_choice, require_share
from geofish.core.lineage import derived
from geofish.core.period import CUBE_STEPS
from geofish.core.steps import (
    CYCLES,
    MIN_COVERAGE,
    Spans,
    all_seasons,
    season_of,
    season_spans,
    step_range,
    step_seconds,
    time_spans,
    time_step,
)
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import step_weights, time_weights

MIN_SHARE_OF_YEARS = 0.5


@also_for_datasets(
    lambda field, step=None, **_: (
        "time" in field.dims or ("month" in field.dims and step == "quarter")
    )
)
def resample(
    field: xr.DataArray, step: str, *, min_coverage: float = MIN_COVERAGE, repeat: bool = False
) -> xr.DataArray:
    """Means of a series over days, months, quarters or years, weighted by duration.

    A monthly climatology can be resampled to quarters. The result is lazy if `field` is.

    Parameters
    ----------
    min_coverage : float
        A cell with data for less than this share of a step is NaN.
    repeat : bool
        Allow steps shorter than the field's own, each taking the value of the one that holds it.
    """
    require_choice("step", step, CUBE_STEPS)
    if "month" in field.dims and step == "quarter":
        require_share("min_coverage", min_coverage)
        quarters = all_seasons(step)
        weights = step_weights(field, season_spans(quarters, step))
        how = f"quarterly mean (coverage {min_coverage:g} or more)"
        return _mean_over(field, "month", weights, min_coverage, coordinate(step, quarters), how)
    require_series(field)
    spans = time_spans(field)
    targets = step_range(spans.starts[0], spans.ends[-1], step)
    return mean_over_steps(field, targets, step, min_coverage=min_coverage, repeat=repeat)


def mean_over_steps(
    field: xr.DataArray, targets: Spans, step: str, *, min_coverage: float, repeat: bool
) -> xr.DataArray:
    """The mean of a series over each of `targets`; NaN for those that it does not cover."""
    require_share("min_coverage", min_coverage)
    own_step, spans = time_step(field), time_spans(field)
    is_coarser = step_seconds(own_step) > step_seconds(step)
    if is_coarser and not repeat:
        raise InputError(
            f"'{field.name}' has one value a {own_step}, so it cannot give one for each {step}. "
            f"Use a longer step, or set `repeat: true` to hold each value through its {own_step}."
        )
    time = coordinate("time", targets.starts, step=step)
    if own_step == step and np.array_equal(spans.starts, targets.starts):
        return field.assign_coords(time=time)
    how = f"mean over each {step} (coverage {min_coverage:g} or more)"
    if is_coarser:
        how = f"each {own_step}'s value repeated for every {step}"
    return _mean_over(field, "time", time_weights(spans, targets), min_coverage, time, how)


@also_for_datasets(lambda field, *_, **__: "time" in field.dims)
def climatology(
    field: xr.DataArray,
    by: str = "month",
    *,
    min_years: float = MIN_SHARE_OF_YEARS,
    min_coverage: float = MIN_COVERAGE,
) -> xr.DataArray:
    """The mean of a series for each month or quarter of the year, every year weighing the same.

    Parameters
    ----------
    min_years : float
        A cell with a value in less than this share of the series' years is NaN.
    min_coverage : float
        As in `resample`, for finer steps that are first averaged to months or quarters.
    """
    require_choice("climatology step", by, CYCLES)
    require_share("min_years", min_years)
    require_series(field)
    series = resample(field, by, min_coverage=min_coverage)
    starts = series["time"].values
    covered = time_weights(time_spans(field), time_spans(series)).sum(axis=1) >= min_coverage - 1e-9
    seasons = all_seasons(by)
    members = (season_of(starts, by) == seasons[:, None]) & covered
    weights = csr_array(members / np.maximum(members.sum(axis=1, keepdims=True), 1))
    years = f"{str(starts[0])[:4]}-{str(starts[-1])[:4]}"
    how = f"{by}ly climatology of {years} (a share of {min_years:g} of the years or more)"
    return _mean_over(series, "time", weights, min_years, coordinate(by, seasons), how)


def require_series(field: xr.DataArray) -> None:
    if "time" not in field.dims:
        raise InputError(
            f"'{field.name}' has the dimensions {field.dims}; expected a series, with `time`."
        )


def _mean_over(
    field: xr.DataArray, dim: str, weights: csr_array, min_valid: float, axis: tuple, how: str
) -> xr.DataArray:
    data = weighted_mean(field.data, {field.dims.index(dim): weights}, min_valid)
    coords = {name: values for name, values in field.coords.items() if dim not in values.dims}
    dims = [axis[0] if name == dim else name for name in field.dims]
    result = xr.DataArray(data, {**coords, axis[0]: axis}, dims, attrs=derived(field, how))
    return result.rename(field.name)

"""Earlier values of a series or a climatology: lags and running means."""

import numpy as np
import xarray as xr

from geofish.core.errors import InputError
from geofish.core.lineage import derived, traced
from geofish.core.steps import (
    MIN_COVERAGE,
    Spans,
    season_spans,
    shift_time,
    time_spans,
    time_step,
    timing_of,
)
from geofish.cube.derived.inputs import require_field
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import step_weights

MOST_STEPS = 2000


@traced
def lag(field: xr.DataArray, steps: int) -> xr.DataArray:
    """At each step, the value so many of the field's steps earlier; NaN before it begins."""
    how = "the value {count} {step}(s) earlier"
    if require_steps(field, steps) != "time" or not is_unbroken(field):
        return _over_window(field, steps, steps, 1 - 1e-9, how, steps)
    series = field.transpose("time", ...).astype(np.float32, copy=False)
    before = np.full_like(series.data[: int(steps)], np.nan)
    moved = series.copy(data=np.concatenate([before, series.data[: -int(steps)]])).drop_encoding()
    return moved.transpose(*field.dims).assign_attrs(
        derived(field, how.format(count=steps, step=time_step(field)))
    )


@traced
def rolling_mean(
    field: xr.DataArray, steps: int, min_coverage: float = MIN_COVERAGE
) -> xr.DataArray:
    """The mean of each step and those just before it, weighted by duration."""
    how = f"mean of the last {{count}} {{step}}(s) (coverage {min_coverage:g} or more)"
    return _over_window(field, steps - 1, 0, min_coverage, how, steps)


def is_unbroken(series: xr.DataArray) -> bool:
    spans = time_spans(series)
    return np.array_equal(spans.starts[1:], spans.ends[:-1])


def require_count(steps: int) -> None:
    if steps not in range(1, MOST_STEPS + 1):
        raise InputError(f"`steps` is {steps}; expected a whole number from 1 to {MOST_STEPS:,}.")


def require_steps(field: xr.DataArray, steps: int) -> str:
    """The dimension along which `steps` are counted."""
    require_field(field)
    require_count(steps)
    if (timing := timing_of(field)) is None:
        raise InputError(f"'{field.name}' is static; expected a series or a climatology.")
    return timing


def _over_window(
    field: xr.DataArray, first: int, last: int, min_coverage: float, how: str, count: int
) -> xr.DataArray:
    timing = require_steps(field, count)
    step = time_step(field) if timing == "time" else timing
    own = time_spans(field) if timing == "time" else season_spans(field[timing].values, timing)
    window = Spans(
        shift_time(own.starts, step, -int(first)), shift_time(own.ends, step, -int(last))
    )
    weights = {field.dims.index(timing): step_weights(field, window)}
    result = field.copy(data=weighted_mean(field.data, weights, min_coverage)).drop_encoding()
    return result.assign_attrs(derived(field, how.format(count=count, step=step)))

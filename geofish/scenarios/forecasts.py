"""A cube carried on past its end by a forecast product, without that product's bias."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import xarray as xr

from geofish.core.axes import coordinate
from geofish.core.errors import InputError, listing, require_choice, require_type
from geofish.core.lineage import derived, lineage_of
from geofish.core.steps import (
    cube_step,
    format_time,
    season_of,
    step_range,
    time_spans,
)
from geofish.cube.temporal import climatology, require_series
from geofish.scenarios.factors import USUAL_CAP, change_between, method_for, quantity_of
from geofish.scenarios.reach import reached_inputs, subject_of
from geofish.scenarios.remaking import redone, stand_in
from geofish.scenarios.spreading import in_steps_of


def adjust_bias(
    forecast: xr.DataArray,
    observed: xr.DataArray,
    hindcast: xr.DataArray | None = None,
    *,
    method: str | None = None,
) -> xr.DataArray:
    """A product's series, less its bias against the `observed` one in each calendar month.

    The bias is taken over the times that both have: from the `hindcast`, or else from the
    forecast's own past. All three are on one grid and step. `method` is "difference" or "ratio";
    by default the ratio for chlorophyll, oxygen, nutrients, productivity and rain.
    """
    past = forecast if hindcast is None else hindcast
    for field in (forecast, observed, past):
        require_type("Each series", field, xr.DataArray, "a field, as open_field gives")
        require_series(field)
    name = str(observed.name or "value")
    past = past.isel(time=np.isin(past["time"], observed["time"]))
    has_values = past.notnull().any([dim for dim in past.dims if dim != "time"]).values
    shared = observed.isel(time=np.isin(observed["time"], past["time"][has_values]))
    cycle = "quarter" if cube_step(observed.to_dataset(name=name)) == "quarter" else "month"
    seasons = [set(season_of(own["time"].values, cycle).tolist()) for own in (forecast, shared)]
    if lacking := sorted(seasons[0] - seasons[1]):
        raise InputError(
            f"The forecast of '{name}' shares no time with the cube in the {cycle}(s) "
            f"{listing(lacking)}, so its bias there is unknown. Give a `hindcast` that does."
        )
    past = stand_in(shared.to_dataset(name=name), name, past)
    # Each is averaged only where the other has a value too.
    pair = (
        own.where(other.notnull()).assign_attrs(own.attrs)
        for own, other in ((past, shared), (shared, past))
    )
    before, after = (climatology(own, cycle, min_years=0) for own in pair)
    origins, steps, *_ = lineage_of(observed)
    change = change_between(before, after, method or method_for(quantity_of(origins), steps))
    like = observed.isel(time=0, drop=True).expand_dims(time=forecast["time"].variable)
    like = like.assign_coords(time=forecast["time"].variable)
    own = stand_in(like.to_dataset(name=name), name, forecast).rename(name)
    adjusted = change(own.assign_attrs(observed.attrs))
    if change.scale is not None:
        # A product that usually has next to nothing has a huge ratio, which must not run wild.
        most = USUAL_CAP * np.maximum(own.variable, in_steps_of(after, own).variable)
        adjusted = adjusted.copy(data=np.minimum(adjusted.variable, most).data)
    years = "-".join(dict.fromkeys(str(time)[:4] for time in shared["time"].values[[0, -1]]))
    attrs = derived(forecast, f"adjusted for its bias in each {cycle} of {years}")
    return adjusted.drop_attrs(deep=False).assign_attrs(attrs)


def extended(
    cube: xr.Dataset,
    variables: Sequence[str],
    forecasts: Mapping[str, xr.DataArray],
    hindcasts: Mapping[str, xr.DataArray],
) -> tuple[xr.Dataset, xr.Dataset, list[str]]:
    """The cube to the forecasts' end; the usual ocean of those times; the series held at that."""
    series = [name for name in cube.data_vars if "time" in cube[name].dims]
    for name in forecasts:
        require_choice("series of the cube, for a forecast,", name, series)
    for name in hindcasts:
        require_choice("forecast, for a hindcast,", name, forecasts)
    step, spans = cube_step(cube), time_spans(cube)
    later = _steps_ahead(forecasts, spans.ends[-1], step)
    time = xr.Variable(*coordinate("time", np.r_[spans.starts, later], step=step))
    timeline = xr.DataArray(np.zeros(time.size), {"time": time})
    cycle = "quarter" if step == "quarter" else "month"
    wanted = [name for name in variables if name in series]
    parents = {name: _parent(cube, name, forecasts) for name in wanted if name not in forecasts}
    if unused := [name for name in forecasts if name not in (*wanted, *parents.values())]:
        raise InputError(
            f"There is a forecast of {listing(unused)}, which the model does not use. It uses: "
            f"{listing(variables)}."
        )
    usual: dict[str, xr.DataArray] = {}
    ahead: dict[str, xr.DataArray] = {}
    for name in dict.fromkeys([*forecasts, *wanted]):
        own = cube[name]
        usual[name] = added = in_steps_of(climatology(own, cycle), timeline).transpose(*own.dims)
        if name in forecasts:
            past = hindcasts.get(name, forecasts[name])
            added = adjust_bias(forecasts[name].sel(time=time[-len(later) :].values), own, past)
        elif parent := parents[name]:
            origins, steps, *_ = lineage_of(own)
            plain = [step for step in steps if step[0] != "anomaly"]
            made = redone(ahead[parent], plain)
            # Another product or depth has a usual value of its own, as an anomaly has.
            is_same = plain == steps and origins == lineage_of(cube[parent]).origins
            added = made if is_same else added + made - redone(usual[parent], plain)
        parts = (
            [own.variable, added.isel(time=slice(-len(later), None)).variable]
            if len(later)
            else [own.variable]
        )
        values = xr.Variable.concat([part.transpose(*own.dims) for part in parts], "time")
        ahead[name] = usual[name].copy(data=values.data).assign_attrs(own.attrs)
    rest = cube.drop_dims("time").assign_coords(time=time)
    held = [name for name, parent in parents.items() if parent is None and len(later)]
    return rest.assign(ahead), rest.assign(usual), held


def _parent(cube: xr.Dataset, name: str, forecasts: Collection[str]) -> str | None:
    """The forecast variable of which this one is a lag, a mean or an anomaly."""
    lineage = lineage_of(cube[name])
    for parent in forecasts:
        subject = subject_of(parent, cube)
        if any(reached_inputs(subject, lineage, knows_depth=False)):
            is_linear = all(step in ("lag", "rolling_mean", "anomaly") for step, _ in lineage.steps)
            if is_linear and not subject.steps and (lineage.steps or lineage.name == name):
                return parent
            raise InputError(
                f"'{name}' is made from '{parent}', but does not follow from its forecast. Give it "
                "a forecast of its own."
            )
    return None


def _steps_ahead(
    forecasts: Mapping[str, xr.DataArray], stop: np.datetime64, step: str
) -> np.ndarray:
    """From the cube's end to that of the shortest forecast."""
    for name, forecast in forecasts.items():
        require_type(
            f"The forecast of '{name}'", forecast, xr.DataArray, "a field, as open_field gives"
        )
        require_series(forecast)
    end = min((time_spans(own).ends[-1] for own in forecasts.values()), default=stop)
    later = step_range(stop, end, step).starts if end > stop else np.array([], stop.dtype)
    for name, forecast in forecasts.items():
        if not len(later) or not np.isin(later, forecast["time"].values).all():
            first, last = (format_time(time, step) for time in time_spans(forecast).starts[[0, -1]])
            raise InputError(
                f"The forecast of '{name}' runs from {first} to {last}; expected every {step} from "
                f"{format_time(stop, step)}, where the cube ends. Resample it, or extend the cube."
            )
    return later

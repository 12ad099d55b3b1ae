"""A study's results, reduced to the maps and numbers that its report shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array

from geofish.attribution.response import response_curve
from geofish.core import progress
from geofish.core.steps import all_seasons, season_of, season_spans, timing_of, year_of
from geofish.maps.indicators import SEA, with_sea_share
from geofish.maps.projection import BASELINE_SCENARIO, projected
from geofish.model.independent import INDEPENDENT
from geofish.model.inputs import column_values
from geofish.records.aggregating import heat_map
from geofish.records.confidential import shown_cells
from geofish.records.placing import is_dated, record_spans
from geofish.report.drivers import Drivers, find_drivers
from geofish.report.spatial import Effects, find_effects
from geofish.report.study import Study, judged_predictions, rows_in, top_class
from geofish.spatial.reduction import weighted_mean

# A mean map needs this share of the steps that the best-covered cell has.
MIN_SHARE_OF_STEPS = 0.5
# A mean map is hatched where at least this share of its steps is extrapolated.
HATCHED_FROM = 0.1
WHOLE = "whole"
_OF_TRUST = ("applicable", "uncertainty", "change_uncertainty")
# Means over sets of steps, by name: WHOLE, ("quarter", 1), ("month", 1), or a period.
Means = dict[Any, np.ndarray]


@dataclass(frozen=True)
class Summary:
    """Maps of means over time, NaN on land.

    Those of `prediction`, of `extrapolated` (the share of steps) and of each of the `models` shown
    are (scenario, lat, lon). So are those of `trust`, and for each feature, the share of steps in
    which it is to `blame`. `series` has each variable's mean over the area.
    """

    prediction: Means
    extrapolated: Means
    blame: np.ndarray
    trust: dict[str, np.ndarray]
    models: dict[str, Means]
    observed: Means
    fished: np.ndarray
    shown_as_fished: np.ndarray
    area: np.ndarray
    predictors: dict[str, np.ndarray]
    series: dict[str, pd.Series]
    curves: dict[str, pd.Series]
    drivers: dict[str, Drivers]
    effects: Effects | None

    def mean(self, values: np.ndarray, where: np.ndarray | bool = True) -> float:
        """Area-weighted mean of a map."""
        valid = np.isfinite(values) & where
        return float(np.average(values[valid], weights=self.area[valid])) if valid.any() else np.nan


def summarise(study: Study) -> Summary:
    model, maps, comparison = study.model, study.maps, study.comparison
    used = {f.variable for each in comparison.models.values() for f in each.features}
    variables = {str(name): field for name, field in study.cube.items() if name in used}
    # Maps for different efforts cannot share a scale.
    shown = [
        n for n in study.shown_models if comparison.models[n].stated_effort == model.stated_effort
    ]
    others = [name for name in shown if name != comparison.selected]
    fields = [maps["prediction"], maps["extrapolated"], *(_maps_of(study, name) for name in others)]
    windows = [_windows(study, field) for field in fields]
    planes = {name: field for name, field in variables.items() if "lat" in field.dims}
    whole: dict[Any, xr.DataArray] = {name: maps[name] for name in _OF_TRUST if name in maps}
    whole |= {("mean", name): field for name, field in planes.items()}
    whole["blame"] = is_blamed(maps["blame"])
    windows += [{WHOLE: np.ones(_steps(field).size, bool)} for field in whole.values()]
    bands = np.diff(np.sin(np.radians(study.grid.lat_edges)))
    computed, fished, series = progress.compute(
        "Summarising",
        [_time_means(f, w) for f, w in zip([*fields, *whole.values()], windows, strict=True)],
        maps["fished"].data,
        {name: _area_means(field, bands) for name, field in variables.items() if timing_of(field)},
    )
    prediction, extrapolated, *rest = (
        _well_covered(w, *pair) for w, pair in zip(windows, computed, strict=True)
    )
    on_map, training = np.isfinite(prediction[WHOLE][0]), rows_in(comparison, "train")
    by_model = {comparison.selected: prediction, **dict(zip(others, rest, strict=False))}
    means = {key: own[WHOLE] for key, own in zip(whole, rest[len(others) :], strict=True)}
    _, (_, mapped_shares), *_ = computed
    mapped_share = np.where(np.isfinite(extrapolated[WHOLE]), mapped_shares[:, 0], np.nan)
    return Summary(
        blame=means["blame"] / mapped_share,
        trust={name: means[name] for name in _OF_TRUST if name in means},
        prediction=prediction,
        extrapolated=extrapolated,
        models={name: by_model[name] for name in shown or [comparison.selected]},
        observed=_observed(study),
        fished=fished > 0,
        shown_as_fished=(fished > 0) & shown_cells(comparison.table, study.grid),
        area=bands[:, None] * _share_of_cells(study),
        predictors={name: means["mean", name] for name in planes},
        series={
            n: pd.Series(v.ravel(), variables[n][timing_of(variables[n])].to_index())
            for n, v in series.items()
        },
        curves={
            name: pd.DataFrame(response_curve(model, training, name, seed=study.seed)).iloc[:, -1]
            for name in model.feature_names
        },
        drivers={
            name: find_drivers(study, comparison.models[name], on_map)
            for name in dict.fromkeys([comparison.selected, *study.explained_models])
        },
        effects=find_effects(study),
    )


def _maps_of(study: Study, name: str) -> xr.DataArray:
    """Another model's maps; a scenario that it does not feel leaves them as they are."""
    cubes = {BASELINE_SCENARIO: study.cube} | {n: own.cube for n, own in study.scenarios.items()}
    return top_class(projected(study.comparison.models[name], cubes)["prediction"])


def is_blamed(blame: xr.DataArray) -> xr.DataArray:
    """All features in one array. For one at a time, dask would hold the whole period."""
    return xr.DataArray(blame.attrs["flag_values"], dims="feature") == blame


def _steps(field: xr.DataArray) -> np.ndarray:
    """The start of each step; a static field has one."""
    timing = timing_of(field)
    if timing is None:
        return np.array(["NaT"], "M8[s]")
    labels = field[timing].values
    return labels if timing == "time" else season_spans(labels, timing).starts


def _windows(study: Study, field: xr.DataArray) -> dict[Any, np.ndarray]:
    starts, timing = _steps(field), timing_of(field)
    windows: dict[Any, np.ndarray] = {WHOLE: np.ones(len(starts), bool)}
    if study.year is not None:
        is_own = year_of(starts) == study.year
        sides = (is_own, ~is_own) if timing == "time" else (windows[WHOLE],) * 2
        windows |= dict(zip(study.periods, sides, strict=True))
    is_judged = windows[WHOLE]
    if timing == "time":
        judged = year_of(record_spans(judged_predictions(study.comparison)).starts)
        is_judged = np.isin(year_of(starts), judged)
    cycles = {"quarter": windows[WHOLE]} | ({"month": is_judged} if study.model.grading else {})
    for cycle, is_taken in cycles.items() if timing else ():
        seasons = {
            (cycle, s): is_taken & (season_of(starts, cycle) == s)
            for s in all_seasons(cycle).tolist()
        }
        windows |= seasons if all(own.any() for own in seasons.values()) else {}
    return windows


def _time_means(field: xr.DataArray, windows: dict[Any, np.ndarray]) -> tuple[Any, Any]:
    """Means over each window, and the share of the window's steps that have a value."""
    data = field.data if timing_of(field) else field.data[..., None, :, :]
    weights = {data.ndim - 3: csr_array(np.array([own / own.sum() for own in windows.values()]))}
    return weighted_mean(data, weights, 0), weighted_mean(data, weights, 0, "fraction")


def _well_covered(windows: dict[Any, np.ndarray], means: np.ndarray, shares: np.ndarray) -> Means:
    best = shares.max(axis=(-2, -1), keepdims=True)
    covered = np.where(shares >= MIN_SHARE_OF_STEPS * best, means, np.nan)
    return dict(zip(windows, np.moveaxis(covered, -3, 0), strict=True))


def _area_means(field: xr.DataArray, bands: np.ndarray) -> Any:
    if "lat" not in field.dims:
        return field.data
    weights = (bands / bands.sum(), np.full(field.sizes["lon"], 1 / field.sizes["lon"]))
    return weighted_mean(
        field.data, {axis: csr_array(w[None]) for axis, w in enumerate(weights, 1)}, 0
    )


def observed_records(study: Study) -> tuple[pd.DataFrame, str]:
    """The records that the maps stand for, and their column of what the maps predict."""
    table, model = study.comparison.table, study.model
    table = table if is_dated(table) else table[table["split"] != INDEPENDENT]
    if model.stated_effort:
        return table.assign(cpue=table[model.target] / model.exposure(table)), "cpue"
    if model.grading:
        column, is_high = "is in the highest grade", model.grade(table) == model.grading.names[-1]
        return table.assign(**{column: is_high.astype(float)}), column
    return table, model.target


def _observed(study: Study) -> Means:
    """With grades, of the `target` itself too."""
    (table, column), model = observed_records(study), study.model

    def mean_of(rows: pd.DataFrame, column: str) -> np.ndarray:
        if rows.empty:
            return np.full(study.grid.shape, np.nan)
        found = heat_map(rows, study.grid, column, min_records=1).values
        found = np.where(shown_cells(rows, study.grid), found, np.nan)
        return np.where(found > 0, found, np.nan) if model.is_presence_only else found

    means: Means = {"target": mean_of(table, model.target)} if model.grading else {}
    if study.year is not None:
        is_own = year_of(record_spans(table).starts) == study.year
        means |= {
            n: mean_of(table[rows], column)
            for n, rows in zip(study.periods, (is_own, ~is_own), strict=True)
        }
    if study.comparison.group == "quarter":
        quarters = column_values(table, "quarter")
        means |= {("quarter", q): mean_of(table[quarters == q], column) for q in (1, 2, 3, 4)}
    return means | {WHOLE: mean_of(table, column)}


def _share_of_cells(study: Study) -> np.ndarray:
    """That is sea of the study."""
    share = np.ones(study.grid.shape)
    if not study.is_simulated:
        maps = study.maps if SEA in study.maps else with_sea_share(study.maps, study.zones)
        share = maps[SEA].transpose("lat", "lon").fillna(0).values
    elif study.zones is not None:
        from geofish.spatial.zones.clipping import share_in_zones

        share = share_in_zones(study.maps, study.zones)
    # A cell that a zone only borrowed still counts, in case there is no other.
    return np.maximum(share, 1e-9)

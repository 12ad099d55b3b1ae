"""A study's results, reduced to the maps and numbers that its report shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array

from geofish.attribution.response import response_curve
from geofish.core import progress
from geofish.core.grid import Grid
from geofish.core.period import Period
from geofish.core.steps import all_seasons, season_of, season_spans, timing_of
from geofish.core.units import display_unit
from geofish.learners.registry import LEARNERS
from geofish.model.comparison import SELECTED, Comparison
from geofish.records.aggregating import heat_map
from geofish.records.placing import record_spans
from geofish.spatial.reduction import weighted_mean
from geofish.spatial.weights import step_weights

# A mean map needs this share of the steps that the best-covered cell has.
MIN_SHARE_OF_STEPS = 0.5
# A mean map is hatched where at least this share of its steps is extrapolated.
HATCHED_FROM = 0.1


@dataclass(frozen=True)
class Study:
    """All that a report is made from. `zones` and `zonal_means` are None without zones."""

    title: str
    is_simulated: bool
    grid: Grid
    period: Period
    records_file: str
    cube: xr.Dataset
    comparison: Comparison
    maps: xr.Dataset
    zones: Any
    zonal_means: Any
    scenarios: Mapping[str, Mapping[str, Mapping[str, float]]]
    citations: list[str]
    seed: int

    @property
    def is_classification(self) -> bool:
        return self.comparison.model.classes is not None

    @property
    def unit(self) -> str:
        return display_unit(self.comparison.model.target_unit)

    @property
    def outcome(self) -> str:
        """What is predicted, in a word or two."""
        model = self.comparison.model
        return "catch rate" if model.target == "cpue" else model.description

    @property
    def test_predictions(self) -> pd.DataFrame:
        rows = self.comparison.predictions
        return rows[(rows["model"] == SELECTED) & (rows["split"] == "test")]

    @cached_property
    def months_without_records(self) -> list[int]:
        """Months of the year that no training record's period touches."""
        months = xr.DataArray(np.zeros(12), {"month": all_seasons("month")})
        touched = step_weights(months, record_spans(self.rows("train"))).sum(axis=0)
        return (np.flatnonzero(touched == 0) + 1).tolist()

    def rows(self, split: str) -> pd.DataFrame:
        table = self.comparison.table
        return table[table["split"] == split]


@dataclass(frozen=True)
class Summary:
    """Maps of means over time, NaN on land.

    `prediction` and `extrapolated` (the share of steps) are (scenario, window, lat, lon). Window 0
    is the whole period; windows 1 to 4, if there are any, are the quarters of the year.
    """

    prediction: np.ndarray
    extrapolated: np.ndarray
    observed: np.ndarray
    fished: np.ndarray
    area: np.ndarray
    predictors: dict[str, np.ndarray]
    curves: dict[str, pd.Series]

    def mean(self, values: np.ndarray, where: np.ndarray | bool = True) -> float:
        """Area-weighted mean of a map."""
        valid = np.isfinite(values) & where
        return float(np.average(values[valid], weights=self.area[valid])) if valid.any() else np.nan


def summarise(study: Study) -> Summary:
    model, maps = study.comparison.model, study.maps
    used = dict.fromkeys(f.variable for f in model.features if f.variable in study.cube.data_vars)
    fields = {name: study.cube[name] for name in used if "lat" in study.cube[name].dims}
    lazy = [
        _time_means(field) for field in (maps["prediction"], maps["extrapolated"], *fields.values())
    ]
    computed, fished = progress.compute("Summarising", lazy, maps["fished"].data)
    prediction, extrapolated, *predictors = (_well_covered(*pair) for pair in computed)
    band_areas = np.diff(np.sin(np.radians(study.grid.lat_edges)))
    training = study.rows("train")
    return Summary(
        prediction=prediction,
        extrapolated=extrapolated,
        observed=heat_map(study.comparison.table, study.grid, model.target, min_records=1).values,
        fished=fished > 0,
        area=band_areas[:, None] * _share_of_cells(study),
        predictors={name: means[0] for name, means in zip(fields, predictors, strict=True)},
        curves={
            name: response_curve(model, training, name, seed=study.seed)
            for name in model.feature_names
        },
    )


def model_label(name: str) -> str:
    return LEARNERS[name].label if name in LEARNERS else name


def format_number(value: float) -> str:
    """Three figures, without exponents for everyday sizes."""
    if not np.isfinite(value):
        return "–"
    return (f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}").replace("-", "−")


def _time_means(field: xr.DataArray) -> tuple[Any, Any]:
    """Means over each window, and the share of the window's steps that have a value."""
    timing = timing_of(field)
    if timing is None:
        values = field.data[..., None, :, :]
        return values, np.isfinite(values)
    labels = field[timing].values
    quarters = season_of(
        labels if timing == "time" else season_spans(labels, timing).starts, "quarter"
    )
    members = np.array([quarters > 0, *(quarters == quarter for quarter in (1, 2, 3, 4))])
    members = members if members.any(axis=1).all() else members[:1]
    weights = {field.dims.index(timing): csr_array(members / members.sum(axis=1, keepdims=True))}
    return weighted_mean(field.data, weights, 0), weighted_mean(field.data, weights, 0, "fraction")


def _well_covered(means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    best = shares.max(axis=(-2, -1), keepdims=True)
    return np.where(shares >= MIN_SHARE_OF_STEPS * best, means, np.nan)


def _share_of_cells(study: Study) -> np.ndarray:
    if study.zones is None:
        return np.ones(study.grid.shape)
    from geofish.spatial.zones.clipping import share_in_zones

    # A cell that a zone only borrowed still counts, in case there is no other.
    return np.maximum(share_in_zones(study.maps, study.zones), 1e-9)

"""SHAP values for a report, of as many cells and steps as a few seconds allow."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
import pandas as pd
import xarray as xr

from geofish.attribution.explainers import explainer_of
from geofish.attribution.explaining import SAMPLES, explain
from geofish.core.feature import COORDINATE_FEATURES
from geofish.core.steps import cube_step, month_of, timing_of, year_of
from geofish.model.fitted import Model
from geofish.records.matching import values_at
from geofish.records.sampling import cube_steps
from geofish.report.study import Study, rows_in, top_class

_SECONDS, _FEWEST_ROWS, _MOST_ROWS = 6, 2500, 200_000
_MOST_RECORDS = 1500
# Two of each month, and four.
_FEWEST_STEPS, _MOST_STEPS = 24, 48


@dataclass(frozen=True)
class Drivers:
    """`records` are the SHAP values of training records, and `cells`, by period, of mapped cells.

    `means` are maps of those, (feature, lat, lon), and `sizes` of their absolute values. One cell
    stands for each square of `stride` cells a side, in `steps` of all the `steps_mapped`.
    """

    records: xr.DataArray
    cells: dict[str, xr.DataArray]
    means: dict[str, np.ndarray]
    sizes: dict[str, np.ndarray]
    stride: int
    steps: int
    steps_mapped: int


def find_drivers(study: Study, model: Model, on_map: np.ndarray) -> Drivers:
    cube, generator = study.cube, np.random.default_rng(study.seed)
    cost = explainer_of(model, SAMPLES, study.seed).seconds_a_row
    budget = int(np.clip(_SECONDS / max(cost, 1e-9), _FEWEST_ROWS, _MOST_ROWS))
    features = [f for f in model.features if f.name not in COORDINATE_FEATURES and not f.levels]
    steps = cube_steps(
        cube, {*model.feature_names, *(timing_of(cube[f.variable]) for f in features)}
    )
    parts = [steps] * len(study.periods)
    if study.year is not None and "time" in steps:
        is_own = year_of(steps["time"].to_numpy()) == study.year
        parts = [steps[is_own], steps[~is_own]]
    affordable = budget // max(on_map.sum(), 1) // len(parts) // 12 * 12
    most = int(np.clip(affordable, _FEWEST_STEPS, _MOST_STEPS))
    parts = [_thinned(part, most, generator) for part in parts]
    stride = ceil(sqrt(max(on_map.sum(), 1) * sum(map(len, parts)) / budget))
    square, places = _squares(on_map, stride, cube)

    def explained(table: pd.DataFrame, sample: int | None = None) -> xr.DataArray:
        return top_class(explain(model, table, sample=sample, seed=study.seed))

    def mapped(values: xr.DataArray) -> np.ndarray:
        means = (
            pd.DataFrame(values.values).groupby(np.arange(len(values)) % max(len(places), 1)).mean()
        )
        maps = np.full((len(model.features), *on_map.shape), np.nan)
        maps[:, on_map] = means.to_numpy()[square].T
        return maps

    cells = {}
    for period, part in zip(study.periods, parts, strict=True):
        table = part.merge(places, "cross").assign(**model.levels)
        columns = (
            values_at(table, cube, features, cube_step(cube), coast_km=0)[0]
            if len(table)
            else {f.name: np.empty(0) for f in features}
        )
        cells[period] = explained(table.assign(**columns))
    return Drivers(
        records=explained(rows_in(study.comparison, "train"), _MOST_RECORDS),
        cells=cells,
        means={period: mapped(values) for period, values in cells.items()},
        sizes={period: mapped(abs(values)) for period, values in cells.items()},
        stride=stride,
        steps=min(sum(map(len, parts)), len(steps)),
        steps_mapped=len(steps),
    )


def _thinned(steps: pd.DataFrame, most: int, generator: np.random.Generator) -> pd.DataFrame:
    """At random, but evenly over the months."""
    if len(steps) <= most:
        return steps
    order = np.lexsort((generator.random(len(steps)), month_of(steps["time"].to_numpy())))
    return steps.iloc[np.sort(order[((np.arange(most) + 0.5) * len(steps) / most).astype(int)])]


def _squares(on_map: np.ndarray, stride: int, cube: xr.Dataset) -> tuple[np.ndarray, pd.DataFrame]:
    """The square of each mapped cell, and in each square, the mapped cell nearest its middle."""
    rows, columns = np.nonzero(on_map)
    square = np.unique(rows // stride * on_map.shape[1] + columns // stride, return_inverse=True)[1]
    order = np.lexsort(
        (np.hypot(rows % stride - (stride - 1) / 2, columns % stride - (stride - 1) / 2), square)
    )
    chosen = order[np.unique(square[order], return_index=True)[1]]
    return square, pd.DataFrame(
        {"lon": cube["lon"].values[columns[chosen]], "lat": cube["lat"].values[rows[chosen]]}
    )

"""What a report says of place: a model's GeoShapley values, and where the models err."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from geofish.attribution.effects import recovered_coefficients
from geofish.attribution.explainers import seconds_to_predict
from geofish.attribution.geography import coefficients, geoshapley, has_coefficients, morans_i
from geofish.attribution.summaries import importance
from geofish.core.feature import POSITION
from geofish.model.fitted import Model
from geofish.model.inputs import POINT_CELL, column_values, record_cells
from geofish.records.aggregating import heat_map
from geofish.records.confidential import shown_cells
from geofish.report.study import Study, held_predictions, rows_in, top_class
from geofish.validation.autocorrelation import Autocorrelation

log = logging.getLogger("geofish")
# Among a few squares, each is nearly every other's neighbour, and Moran's I shows nothing.
_FEWEST_SQUARES_ACROSS = 20
_SECONDS, _FEWEST_ROWS, _MOST_ROWS = 20, 400, 6000
_LINEAR = ("gnnwr", "gwr")


@dataclass(frozen=True)
class Effects:
    """A model's GeoShapley `values` and `slopes` at some training `records`.

    A model that `is_linear` at each place has slopes of its own; any other's are recovered.
    """

    name: str
    records: pd.DataFrame
    values: xr.DataArray
    slopes: pd.DataFrame
    is_linear: bool


def seasons_in(study: Study, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """The rows of each quarter, if the study goes by quarter; else all, under no name."""
    if study.comparison.group != "quarter":
        return {"": np.ones(len(rows), bool)}
    quarters = column_values(rows, "quarter")
    return {f"Q{quarter:.0f}": quarters == quarter for quarter in np.unique(quarters)}


def seasonal_maps(
    study: Study, rows: pd.DataFrame, values: np.ndarray, split: str = "train"
) -> dict[str, np.ndarray]:
    """The plain mean of the rows' values in each cell that their `split`'s records may show."""
    records = rows_in(study.comparison, split)
    shown = {
        season: shown_cells(records[own], study.grid)
        for season, own in seasons_in(study, records).items()
    }
    table = rows[[name for name in (*POSITION, "cell_size") if name in rows]].assign(value=values)
    return {
        season: heat_map(table[own], study.grid, "value", min_records=1).where(shown[season]).values
        for season, own in seasons_in(study, rows).items()
    }


def residuals_of(study: Study, name: str) -> pd.DataFrame:
    """In validation, which holds out every training record once."""
    rows = held_predictions(study.comparison, name, "validation")
    return rows.assign(residual=rows["observed"] - rows["predicted"])


def residual_autocorrelation(study: Study, name: str) -> dict[str, Autocorrelation]:
    rows = residuals_of(study, name)
    west, east, south, north = study.grid.box
    degrees = min(POINT_CELL, max(east - west, north - south) / _FEWEST_SQUARES_ACROSS)
    cells = record_cells(rows, degrees).assign(residual=rows["residual"].to_numpy())
    return {
        season: morans_i(cells[own], "residual", seed=study.seed)
        for season, own in seasons_in(study, rows).items()
    }


def find_effects(study: Study) -> Effects | None:
    """Of the model that the recipe names, or else of a GNNWR or a GWR."""
    models = study.comparison.models
    linear = [name for kind in _LINEAR for name, model in models.items() if model.name == kind]
    name = study.geoshapley_model or next(iter(linear), None)
    if name is None:
        return None
    model, training = models[name], rows_in(study.comparison, "train")
    if model.training.get("pooled_groups"):
        log.warning(
            "The report has no GeoShapley values, as %s lacks a model for some groups.", name
        )
        return None
    is_linear = has_coefficients(model)
    records = training.sample(
        min(len(training), _affordable(model, is_linear)), random_state=study.seed
    )
    values = top_class(
        geoshapley(model, records, background=records if is_linear else None, seed=study.seed)
    )
    slopes = recovered_coefficients(values)
    if is_linear:
        slopes = pd.DataFrame(coefficients(model, records))[slopes.columns]
    return Effects(name, records, values, slopes, is_linear)


def term_sizes(effects: Effects, rows: np.ndarray) -> pd.Series:
    """The largest first, without the term that only tells groups apart."""
    sizes = pd.Series(importance(effects.values[rows]))
    return sizes.drop(effects.values.attrs.get("by", [])).sort_values(ascending=False)


def _affordable(model: Model, is_linear: bool) -> int:
    if is_linear:
        return _MOST_ROWS
    predictions = min(2 ** (len(model.features) - 1), 1024) * len(model.background)
    seconds = predictions * seconds_to_predict(model.predictor)
    return int(np.clip(_SECONDS / seconds, _FEWEST_ROWS, _MOST_ROWS))

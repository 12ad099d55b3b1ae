"""A table's columns as a model's inputs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from geofish.core.axes import wrap_longitudes
from geofish.core.errors import InputError, UnitsError, listing, require_choice
from geofish.core.feature import Feature
from geofish.core.steps import CYCLES, season_of, year_of
from geofish.core.units import normalise_unit
from geofish.records.placing import cell_sizes, is_dated, numbers_in, record_spans
from geofish.records.selecting import level_name

# A model file keeps no finer positions than this, in degrees: a skipper's spots are confidential.
POINT_CELL = 1.0


def feature_matrix(table: pd.DataFrame, features: Sequence[Feature], seam: float) -> np.ndarray:
    """The features as float32 columns. Longitudes rise from `seam`, and levels count from 0."""
    matrix = np.empty((len(table), len(features)), np.float32, order="F")
    for index, feature in enumerate(features):
        values = _codes(table, feature) if feature.levels else column_values(table, feature.name)
        matrix[:, index] = wrap_longitudes(values, seam) if feature.name == "lon" else values
    return matrix


def level_names(table: pd.DataFrame, name: str) -> pd.Categorical:
    """A column as text, in which 7, 7.0 and " 7" are one level, and a blank is missing."""
    if name not in (*CYCLES, "year"):
        require_choice("column", name, table.columns)
    codes, values = pd.factorize(table[name] if name in table else column_values(table, name))
    texts = pd.Categorical([level_name(value) or None for value in values])
    return pd.Categorical.from_codes(np.append(texts.codes, -1)[codes], texts.categories)


def _codes(table: pd.DataFrame, feature: Feature) -> np.ndarray:
    names = level_names(table, feature.name)
    if unknown := sorted(set(names.categories) - set(feature.levels)):
        raise InputError(
            f"'{feature.name}' has the level(s) {listing(unknown)}, but the model was fitted on "
            f"{listing(feature.levels)}. Rename them, or leave those rows out."
        )
    codes = names.set_categories(list(feature.levels)).codes
    return np.where(codes < 0, np.nan, codes)


def column_values(table: pd.DataFrame, name: str) -> np.ndarray:
    """A numeric column; the month, quarter and year come from `time` if they have none."""
    is_implied = is_dated(table) or (name == "quarter" and "month" in table)
    if name not in table and name in (*CYCLES, "year") and is_implied:
        times = record_spans(table).starts
        values = year_of(times) if name == "year" else season_of(times, name)
        return np.where(np.isnat(times), np.nan, values)
    return numbers_in(table, name)


def require_unit(feature: Feature, found: str | None, place: str) -> None:
    if found and feature.unit and normalise_unit(found) != normalise_unit(feature.unit):
        raise UnitsError(
            f"'{feature.variable}' is in {found} in this {place}, but the model was fitted on "
            f"{feature.unit}. Convert it before predicting, or open it with open_field."
        )


def record_cells(table: pd.DataFrame, degrees: float = POINT_CELL) -> pd.DataFrame:
    """Each record's cell; for a point, the square of so many degrees that holds it."""
    sizes = cell_sizes(table)
    cells = {"cell_size": np.where(sizes > 0, sizes, degrees)}
    for name in ("lon", "lat"):
        values = column_values(table, name)
        cells[name] = np.where(sizes > 0, values, (np.floor(values / degrees) + 0.5) * degrees)
    cells["lon"] = wrap_longitudes(cells["lon"], -180)
    return pd.DataFrame(cells)[["lon", "lat", "cell_size"]]

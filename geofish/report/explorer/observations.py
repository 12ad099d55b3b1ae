"""The records as a heat map for each of the slider's positions."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from geofish.model.independent import INDEPENDENT
from geofish.records.placing import is_dated, numbers_in, place_records, time_records
from geofish.report.explorer.reducing import Reduction
from geofish.report.study import Study
from geofish.spatial.weights import entries_of_rows


def observed_maps(study: Study, plan: Reduction) -> np.ndarray:
    """(position, lat, lon). A record is shared among the cells and the steps that it reaches."""
    table = study.comparison.table
    table = table if is_dated(table) else table[table["split"] != INDEPENDENT]
    values, weights = _values_and_weights(study, table)
    is_known = np.isfinite(values) & (weights > 0)
    table, values, weights = table[is_known], values[is_known], weights[is_known]

    places = place_records(table, study.maps)
    times = time_records(table, study.maps["prediction"], study.period.step, 0)
    steps, rows, columns = (
        csr_array(own.weights @ members.T)[own.row]
        for own, members in zip((times, places.lat, places.lon), plan.members(), strict=True)
    )
    positions = hstack([csr_array(np.ones((len(table), 1))), steps], format="coo")
    # One product for all the positions: each has its own run of the map's rows.
    pair, entry = entries_of_rows(rows, positions.row)
    target = positions.col[pair].astype(np.int64) * plan.shape[0] + rows.indices[entry]
    shares = csr_array(
        (positions.data[pair] * rows.data[entry], (target, positions.row[pair])),
        shape=(positions.shape[1] * plan.shape[0], len(table)),
    )
    total, weight = (
        (shares @ columns.multiply(amounts[:, None])).toarray()
        for amounts in (weights * values, weights)
    )
    means = np.divide(total, weight, out=np.full(total.shape, np.nan), where=weight > 0)
    return means.reshape(-1, *plan.shape)


def describe_observations(study: Study) -> str:
    if study.model.grading:
        return "The share of the records that are in the highest grade"
    if _weight_column(study.comparison.table, study.model.target) == "effort":
        return "The records' total catch over their total effort"
    return "The mean of the records"


def _values_and_weights(study: Study, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """As in `heat_map`."""
    model = study.model
    if model.grading:
        column, values = "", (model.grade(table) == model.grading.names[-1]).to_numpy(float)
    else:
        column = model.target
        is_pooled = column == "presence" and "occurrence" in table
        values = numbers_in(table, "occurrence" if is_pooled else column)
    by = _weight_column(table, column)
    return values, numbers_in(table, by) if by else np.ones(len(table))


def _weight_column(table: pd.DataFrame, column: str) -> str | None:
    if column == "cpue" and "effort" in table:
        return "effort"
    is_pooled = "records" in table and pd.api.types.is_integer_dtype(table["records"])
    return "records" if is_pooled else None

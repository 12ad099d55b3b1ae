"""The records as a heat map for each of the slider's positions."""

import numpy as np
from scipy.sparse import csr_array, hstack

from geofish.records.aggregating import values_and_weights
from geofish.records.confidential import may_be_shown
from geofish.records.placing import place_records, time_records
from geofish.report.explorer.reducing import Reduction
from geofish.report.study import Study
from geofish.report.summary import observed_records
from geofish.spatial.weights import entries_of_rows


def observed_maps(study: Study, plan: Reduction) -> np.ndarray:
    """(position, lat, lon). A record is shared among the cells and the steps that it reaches."""
    table, column = observed_records(study)
    values, weights = values_and_weights(table, column)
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
    means[~may_be_shown(table, csr_array(shares.T), columns)] = np.nan
    if study.model.is_presence_only:
        means[means == 0] = np.nan
    return means.reshape(-1, *plan.shape)


def describe_observations(study: Study) -> str:
    if study.model.grading:
        return "The share of the records that are in the highest grade"
    if study.model.is_presence_only:
        return "The presences' share of all the points, where there are any"
    table, column = observed_records(study)
    if column == "cpue" and "effort" in table:
        return "The records' total catch over their total effort"
    return "The mean of the records"

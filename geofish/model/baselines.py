"""The baselines' predictions of held-out rows."""

import numpy as np

from geofish.learners.baselines import Climatology, seasonal_means
from geofish.model.design import BASELINE, Design
from geofish.model.independent import INDEPENDENT
from geofish.model.inputs import column_values
from geofish.model.rows import Rows

_TIE = 1e-6


def baseline(
    name: str,
    rows: Rows,
    effort: np.ndarray | None,
    training: np.ndarray,
    wanted: np.ndarray,
    known: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The observed and the predicted values of the `wanted` rows.

    It learns from the `known` rows, if those are more than the models' own.
    """
    grading, training = rows.take(training).grading(), training if known is None else known
    observed, classes = (
        rows.observed(grading),
        len(grading.names if grading else rows.classes or ()),
    )
    places = np.column_stack([rows.places, rows.months])

    def predicted(y: np.ndarray) -> np.ndarray:
        if rows.effort is None or not rows.attrs.get("has_offset"):
            return usual(y, None if effort is None or name != BASELINE else effort[training])
        # Like a model with an offset, it knows a rate, and each row's effort.
        return usual(y / rows.effort[training], rows.effort[training]) * rows.effort[wanted]

    def usual(y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        if name != BASELINE and rows.attrs["presence_only"]:
            # The background is matched in time, so a month rich in one fold is poor in the next.
            return np.full(len(wanted), y.mean())
        if name != BASELINE:
            return seasonal_means(rows.months[training], y, weight)[rows.months[wanted]]
        means = Climatology().fit(places[training], y, weight).predict(places[wanted])
        # A cell's tied classes go to the one that is commoner overall.
        return means + _TIE * (y.mean() - means) if classes else means

    if classes <= 2:
        return observed[wanted], predicted(observed[training])
    shares = np.stack([predicted(observed[training] == n) for n in range(classes)], axis=1)
    return observed[wanted], shares / shares.sum(axis=1, keepdims=True)


def effort_of(design: Design) -> np.ndarray | None:
    """A cell's usual CPUE is its catch over its effort."""
    is_rate = design.rows.target_name == "cpue" and not design.rows.is_classification
    if not is_rate or "effort" not in design.table:
        return None
    effort = column_values(design.table, "effort")
    return effort if np.all(effort[design.split != INDEPENDENT] > 0) else None

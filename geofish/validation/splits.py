"""Which rows train a model, and which judge it."""

from typing import NamedTuple

import numpy as np

from geofish.core.errors import InputError
from geofish.core.period import When, parse_when
from geofish.core.steps import ONE_SECOND, Spans, format_time, year_of

DEFAULT_TEST_SHARE = 0.2


class Holdout(NamedTuple):
    """Rows to train and to test on. A record astride the test period's edge is in neither."""

    train: np.ndarray
    test: np.ndarray


def hold_out(spans: Spans, start: When | None = None, end: When | None = None) -> Holdout:
    """Test on a period, by default the last fifth of the years, and train on the rest."""
    starts, ends = spans.starts, np.maximum(spans.ends, spans.starts + ONE_SECOND)
    years = np.unique(year_of(starts))
    if start is None:
        start = int(
            years[-max(round(DEFAULT_TEST_SHARE * len(years)), 1)] if end is None else years[0]
        )
    first = parse_when(start)[0]
    stop = ends.max() if end is None else parse_when(end)[1]
    holdout = Holdout((ends <= first) | (starts >= stop), (starts >= first) & (ends <= stop))
    for side, rows in zip(("train", "test"), holdout, strict=True):
        if not rows.any():
            raise InputError(
                f"The test period ({start} to {end or 'the end'}) leaves no record to {side} on: "
                f"the usable records run from {format_time(starts.min(), 'month')} to "
                f"{format_time(starts.max(), 'month')}. "
                f"Move it with `validation: {{test: {{start: ...}}}}`."
            )
    return holdout


def year_folds(times: np.ndarray, count: int) -> np.ndarray:
    """A fold for each row, from 0: up to `count` runs of whole, consecutive years."""
    years, year_of_row = np.unique(year_of(times), return_inverse=True)
    if count < 2:
        raise InputError(f"`folds` is {count}; expected 2 or more.")
    if len(years) < 2:
        raise InputError(
            f"The training records all lie in {years[0]}, but validation by years needs at least "
            "two. Start the test period later, or lengthen the study."
        )
    return (np.arange(len(years)) * min(count, len(years)) // len(years))[year_of_row]

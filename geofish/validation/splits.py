"""Which rows train a model, and which judge it."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from geofish.core.errors import InputError
from geofish.core.period import When, parse_when
from geofish.core.steps import ONE_SECOND, Spans, format_time, year_of

DEFAULT_TEST_SHARE = 0.2
# Blocks are the largest of these, in degrees, of which each fold gets three or more.
_BLOCK_SIZES = (20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05)
_BLOCKS_IN_A_FOLD = 3
LeftOut = tuple[int, ...]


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
                "Move it with `validation: {test: {start: ...}}`."
            )
    return holdout


class Folds(NamedTuple):
    """Each row's fold, from 0. In a rolling origin, fold 0 only ever trains."""

    scheme: str
    labels: np.ndarray
    degrees: float | None = None

    @property
    def scored(self) -> range:
        return range(self.scheme == "rolling", self.labels.max() + 1)

    def training(self, left_out: LeftOut) -> np.ndarray:
        if self.scheme == "rolling":
            return self.labels < left_out[0]
        return ~np.isin(self.labels, left_out)

    def inner(self, fold: int) -> dict[int, LeftOut]:
        """The folds that may guide a choice for `fold`, and what each one's fit leaves out."""
        if self.scheme == "rolling":
            return {other: (other,) for other in self.scored if other < fold}
        return {
            other: (min(other, fold), max(other, fold)) for other in self.scored if other != fold
        }

    def omissions(self, is_nested: bool) -> list[LeftOut]:
        pairs = combinations(self.scored, 2) if is_nested and self.scheme != "rolling" else ()
        return [*((fold,) for fold in self.scored), *pairs]

    @property
    def description(self) -> str:
        count = len(self.scored)
        return {
            "years": f"{count} blocks of years",
            "blocks": f"{count} folds of {self.degrees or 0:g}° squares",
            "consecutive": f"{count} consecutive folds",
            "rolling": f"{count} rolling origins",
            "shuffled": f"{count} shuffled folds",
        }[self.scheme]


def make_folds(
    scheme: str | None,
    times: np.ndarray,
    places: np.ndarray,
    count: int,
    degrees: float | None = None,
    seed: int = 0,
) -> Folds:
    """Folds for rows with these `times` and (longitude, latitude), which may be missing.

    Without a `scheme`: by years if there are several, else by place, else in the rows' order.
    """
    is_dated, is_placed = not np.isnat(times).any(), np.isfinite(places).all()
    has_years = is_dated and year_of(times.min()) < year_of(times.max())
    scheme = scheme or ("years" if has_years else "blocks" if is_placed else "consecutive")
    if (scheme in ("years", "rolling") and not is_dated) or (scheme == "blocks" and not is_placed):
        needed = "`lon` and `lat`" if scheme == "blocks" else "a `time`"
        raise InputError(f"Validation by {scheme} needs {needed} in every row. Use another scheme.")
    count += scheme == "rolling"
    if scheme == "blocks":
        labels, degrees = _block_folds(places, count, degrees, seed)
    elif scheme == "shuffled":
        labels = np.random.default_rng(seed).permutation(len(times)) % count
    elif scheme == "years" or (scheme == "rolling" and len(np.unique(year_of(times))) >= count):
        labels = year_folds(times, count)
    else:
        # Records of one date stay together.
        order = times if is_dated else np.arange(len(times))
        labels = np.searchsorted(np.sort(order), order) * count // len(order)
    labels = np.unique(labels, return_inverse=True)[1]
    if labels.max() < 1:
        raise InputError(
            f"The training records all fall into one fold of the scheme '{scheme}'. Use another "
            "`scheme`, or for blocks, fewer `degrees`."
        )
    return Folds(scheme, labels, degrees if scheme == "blocks" else None)


def year_folds(times: np.ndarray, count: int) -> np.ndarray:
    """A fold for each row, from 0: up to `count` runs of whole, consecutive years."""
    years, year_of_row = np.unique(year_of(times), return_inverse=True)
    if len(years) < 2:
        raise InputError(
            f"The training records all lie in {years[0]}, but validation by years needs at least "
            "two. Start the test period later, or use another `scheme`."
        )
    return (np.arange(len(years)) * min(count, len(years)) // len(years))[year_of_row]


def squares(places: np.ndarray, degrees: float) -> np.ndarray:
    """A number, from 0, for the square of this size that holds each place."""
    column, row = (
        np.floor(values / degrees + 1e-9) for values in (places[:, 0] % 360, places[:, 1])
    )
    return np.unique(column + row * (360 / degrees + 2), return_inverse=True)[1]


def _block_folds(
    places: np.ndarray, count: int, degrees: float | None, seed: int
) -> tuple[np.ndarray, float]:
    """In a random order, each square joins the fold that has the fewest rows so far."""
    for size in [degrees] if degrees else _BLOCK_SIZES:
        square = squares(places, size)
        if square.max() + 1 >= _BLOCKS_IN_A_FOLD * count:
            break
    rows, totals = np.bincount(square), np.zeros(count)
    fold = np.empty(len(rows), int)
    for number in np.random.default_rng(seed).permutation(len(rows)):
        fold[number] = totals.argmin()
        totals[fold[number]] += rows[number]
    return fold[square], size

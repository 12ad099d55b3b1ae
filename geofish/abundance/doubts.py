"""What the records cannot tell apart, and the years that call for care."""

import numpy as np
import pandas as pd

from geofish.abundance.linear import Design
from geofish.abundance.strata import AREA, YEAR, Strata
from geofish.core.errors import InputError, listing
from geofish.core.steps import month_of
from geofish.learners.penalised import normal_matrix
from geofish.records.placing import record_spans

NO_CATCH = "no catch"
FEW_CELLS = "few cells"
PARTIAL = "part of the year"
LOW_EFFORT = "perhaps incomplete"
FEWEST_CELLS = 5
MEANINGS = {
    NO_CATCH: "nothing was caught, so the index is 0 and has no interval; check that the species "
    "was reported",
    FEW_CELLS: f"under {FEWEST_CELLS} cells had a catch, too few for an interval",
    PARTIAL: "the records cover only part of the usual season, so the index rests on the seasons "
    "being as in other years",
    LOW_EFFORT: "the last year has under two thirds of the effort of those before it, as when "
    "fleets have yet to report",
}
_YEARS_BEFORE = 3


def require_separable(strata: Strata) -> None:
    """Refuse terms that could take up a difference between years without changing the fit."""
    caught = strata.terms[strata.amounts > 0]
    design = Design.of(strata, list(caught))
    normal = normal_matrix(design(caught), np.ones(len(caught)))
    sizes = np.sqrt(np.maximum(np.diag(normal), 1))
    values, vectors = np.linalg.eigh(normal / np.outer(sizes, sizes))
    free = vectors[:, values < 1e-11 * values[-1]] / sizes[:, None]
    contrasts = free[design.spans[YEAR]] - free[design.spans[YEAR].start]
    is_tied = np.abs(contrasts).max(axis=1) < 1e-6 * np.abs(free[design.spans[YEAR]]).max()
    if is_tied.all():
        return
    shift = free @ contrasts[np.argmin(is_tied)]

    def is_involved(name: str) -> bool:
        own = shift[design.spans[name]]
        own = own[caught[name].unique()] if name in strata.levels else np.append(own, 0)
        return bool(np.ptp(own) > 1e-3 * np.ptp(shift[design.spans[YEAR]]))

    years, others = np.array(strata.levels[YEAR]), [n for n in caught if n != YEAR]
    names = listing(name for name in others if is_involved(name))
    raise InputError(
        f"The years {listing(years[~is_tied])} cannot be compared with {listing(years[is_tied])}: "
        f"a change in abundance between them would look the same as the change in {names}. Some "
        "level must have catches on both sides. Standardise the periods apart, pool the levels, "
        "or leave that term out if you know that it does not change the catch rate."
    )


def flags_of(table: pd.DataFrame, year: np.ndarray, rows: pd.DataFrame) -> list[str]:
    """For each of the years' `rows`; `year` is each record's place among them."""
    starts, ends = record_spans(table)
    first = month_of(starts) - 1
    last = np.where(ends > starts, month_of(ends - np.timedelta64(1, "s")) - 1, first)
    last = np.where(last < first, 11, last)
    is_fished = np.column_stack(
        [np.bincount(year, (first <= month) & (month <= last)) > 0 for month in range(12)]
    )
    is_usual, is_last = is_fished.mean(axis=0) >= 0.5, np.arange(len(rows)) == len(rows) - 1
    lacking = is_usual & ~is_fished
    is_cut_short = is_last & lacking[:, np.flatnonzero(is_usual)[-1:]].any(axis=1)
    effort = rows["effort"].to_numpy()
    found = {
        NO_CATCH: rows["nominal"] == 0,
        FEW_CELLS: (rows["cells"] < FEWEST_CELLS) & (rows["nominal"] > 0),
        PARTIAL: (lacking.sum(axis=1) >= max(is_usual.sum() / 4, 1)) | is_cut_short,
        LOW_EFFORT: is_last & (effort < 2 / 3 * np.median(effort[-1 - _YEARS_BEFORE : -1])),
    }
    return ["; ".join(own.index[own]) for _, own in pd.DataFrame(found).iterrows()]


def cells_by_year(strata: Strata) -> tuple[np.ndarray, np.ndarray]:
    """How many cells had a catch, and the share of the grid's area that was fished."""
    is_fished, has_catch = np.zeros((2, len(strata.levels[YEAR]), len(strata.cells)), bool)
    year, area, km2 = strata.year, strata.terms[AREA].to_numpy(), strata.cells["km2"].to_numpy()
    is_fished[year, area] = True
    has_catch[year[strata.amounts > 0], area[strata.amounts > 0]] = True
    return has_catch.sum(axis=1), is_fished @ km2 / km2.sum()

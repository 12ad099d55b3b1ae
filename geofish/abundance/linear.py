"""The index's GLM, which has an effect for every level, and its clustered standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

from geofish.abundance.strata import YEAR, Strata
from geofish.learners.families import Family
from geofish.learners.penalised import Amounts, ridge, solve, solve_amounts, standardising

# A thousandth of a record's worth, which settles a level without any catch.
_RIDGE = 1e-3
_VALUES_AT_ONCE = 4_000_000
_MOST_LEVERAGE = 0.9


class Design(NamedTuple):
    """A column for each level of a term, and two for a covariate: itself and its square."""

    spans: dict[str, slice]
    scales: dict[str, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, strata: Strata, names: Sequence[str]) -> "Design":
        ends = np.cumsum([1, *(len(strata.levels.get(name, (1, 2))) for name in names)]).tolist()
        spans = {name: slice(*ends[n : n + 2]) for n, name in enumerate(names)}
        numbers = [name for name in names if name not in strata.levels]
        return cls(spans, {name: standardising(strata.terms[name].to_numpy()) for name in numbers})

    @property
    def size(self) -> int:
        return max(span.stop for span in self.spans.values())

    def __call__(self, terms: pd.DataFrame) -> csr_array:
        entries: list[tuple] = [(0, 1)]
        for name, span in self.spans.items():
            own = terms[name].to_numpy()
            if name in self.scales:
                own = (own - self.scales[name][0]) / self.scales[name][1]
                entries += [(span.start, own), (span.start + 1, own**2)]
            else:
                entries.append((span.start + own, 1))
        shape = len(terms), len(entries)
        columns, values = np.empty(shape, np.int32), np.empty(shape)
        for number, entry in enumerate(entries):
            columns[:, number], values[:, number] = entry
        starts = np.arange(0, values.size + 1, len(entries), dtype=np.int32)
        return csr_array((values.ravel(), columns.ravel(), starts), (len(terms), self.size))


class _Part(NamedTuple):
    """One factor of the rate. `scores` and `information` are those of its `rows`."""

    is_logistic: bool
    coefficients: np.ndarray
    inverse: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    information: np.ndarray

    def __call__(self, matrix: csr_array) -> np.ndarray:
        return (expit if self.is_logistic else np.exp)(matrix @ self.coefficients)


@dataclass(frozen=True)
class LinearFit:
    """`family` is None for a hurdle, whose two `parts` multiply."""

    strata: Strata
    design: Design
    parts: list[_Part]
    family: Family | None

    def __call__(self, terms: pd.DataFrame) -> np.ndarray:
        matrix = self.design(terms)
        return np.prod([part(matrix) for part in self.parts], axis=0)

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each year's standard error of the log of the scaled index, and its degrees of freedom.

        Each cell in each year moves the index by its summed scores, whatever the family's
        variance. That is raised for its leverage, to what leaving the cell out would do.
        """
        clusters, matrix = self.strata.clusters, self.design(self.strata.terms)
        count, years = clusters.max() + 1, len(self.strata.levels[YEAR])
        pieces = []
        for part, slopes in zip(self.parts, self._slopes(), strict=True):
            own, places = matrix[part.rows], (clusters[part.rows], np.arange(len(part.rows)))
            scores, usual = (
                csr_array((values, places), (count, len(part.rows))) @ own
                for values in (part.scores, part.information)
            )
            totals = np.bincount(places[0], part.information, count) + 1e-300
            pieces.append((part.inverse, part.inverse @ slopes.T, scores, usual, totals))
        variances, sums, squares = np.zeros((3, years))
        height = _VALUES_AT_ONCE // self.design.size
        for some in (slice(start, start + height) for start in range(0, count, height)):
            moves = expected = np.zeros(years)
            for inverse, effects, scores, usual, totals in pieces:
                leverage = usual[some].multiply(usual[some] @ inverse).sum(axis=1) / totals[some]
                kept = 1 - np.minimum(leverage, _MOST_LEVERAGE)
                moves = moves + scores[some] @ effects / kept[:, None]
                expected = expected + (usual[some] @ effects) ** 2 / totals[some, None]
            variances += np.sum(moves**2, axis=0)
            sums += expected.sum(axis=0)
            squares += np.sum(expected**2, axis=0)
        # As Satterthwaite's: the number of equal clusters that would be as uncertain, less one.
        return np.sqrt(variances), np.maximum(sums**2 / squares - 1, 1)

    def _slopes(self) -> list[np.ndarray]:
        """For each part, (year, coefficient): those of the log of the scaled index."""
        grid = self.strata.grid()
        matrix, (means, shares) = self.design(grid), self.strata.shares(self(grid))
        places, found = (grid[YEAR].to_numpy(), np.arange(len(grid))), []
        for part in self.parts:
            weights = shares.ravel() * (1 - part(matrix) if part.is_logistic else 1)
            slopes = (csr_array((weights, places)) @ matrix).toarray()
            found.append(slopes - means @ slopes / means.sum())
        return found


def fit_linear(strata: Strata, names: Sequence[str], family: Family | None) -> LinearFit:
    """Without a `family`, a hurdle, in which effort weighs both parts."""
    design, rows = Design.of(strata, names), np.arange(len(strata.amounts))
    matrix, prior, parts = design(strata.terms), [ridge(1, design.size - 1, _RIDGE)], []
    rates, weights = strata.amounts / strata.exposure, strata.exposure / strata.exposure.mean()
    if family and strata.has_offset:
        amounts = Amounts(strata.amounts, np.ones(len(rows)), strata.exposure, family)
    elif family:
        amounts = Amounts(rates, weights, np.ones(len(rows)), family)
    else:
        is_caught = rates > 0
        if not is_caught.all():
            beta, _, inverse = solve(matrix, 1.0 * is_caught, "logistic", prior, weights=weights)
            chance = expit(matrix @ beta)
            slopes = weights * (is_caught - chance), weights * chance * (1 - chance)
            parts.append(_Part(True, beta, inverse, rows, *slopes))
        rows, matrix = rows[is_caught], matrix[is_caught]
        amounts = Amounts(rates[rows], weights[rows], np.ones(len(rows)), Family.named("gamma"))
    (beta, _, inverse), found = solve_amounts(matrix, amounts, prior)
    slopes = amounts._replace(family=found).centred().slopes(matrix @ beta - np.log(amounts.level))
    parts.append(_Part(False, beta, inverse, rows, *slopes))
    return LinearFit(strata, design, parts, family and found)

"""The index's GLM, which has an effect for every level, and its clustered standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geofish.abundance.strata import YEAR, Strata
from geofish.learners.families import Family
from geofish.learners.penalised import (
    Amounts,
    Penalty,
    newton,
    normal_matrix,
    ridge,
    solve_amounts,
    standardising,
)

# A thousandth of a record's worth, which settles a level without any catch.
_RIDGE = 1e-3
_VALUES_AT_ONCE = 4_000_000
_MOST_LEVERAGE = 0.9


class Design(NamedTuple):
    """A column for each level of a term, and two for a covariate: itself and its square."""

    spans: dict[str, slice]
    scales: dict[str, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, strata: Strata, names: Sequence[str]) -> Design:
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


class _Encounters(NamedTuple):
    """Something is caught if any of a Poisson number of shoals is met: `exposure` × exp(sum)."""

    is_caught: np.ndarray
    exposure: np.ndarray

    def shoals(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their mean number, and the chance of any."""
        shoals = self.exposure * np.exp(sums.clip(-40, 40))
        return shoals, -np.expm1(-shoals)

    def deviance(self, sums: np.ndarray) -> float:
        shoals, chance = self.shoals(sums)
        return 2 * float(np.where(self.is_caught, -np.log(chance), shoals).sum())

    def slopes(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shoals, chance = self.shoals(sums)
        return (self.is_caught - chance) * shoals / chance, shoals**2 * (1 - chance) / chance


class _Part(NamedTuple):
    """One factor of the rate. `scores` and `information` are those of its `rows`.

    `passed_on` says how the next part's coefficients fall as this one's rise.
    """

    coefficients: np.ndarray
    inverse: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
    information: np.ndarray
    passed_on: np.ndarray | None = None


@dataclass(frozen=True)
class LinearFit:
    """`family` is None for a hurdle, whose two `parts` multiply."""

    strata: Strata
    design: Design
    parts: list[_Part]
    family: Family | None

    def __call__(self, terms: pd.DataFrame) -> np.ndarray:
        return np.exp(self.design(terms) @ sum(part.coefficients for part in self.parts))

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each year's standard error of the log of the scaled index, and its degrees of freedom.

        Each cell in each year moves the index by its summed scores, whatever the family's
        variance. That is raised for its leverage, to what leaving the cell out would do.
        """
        clusters, matrix = self.strata.clusters, self.design(self.strata.terms)
        count, years = clusters.max() + 1, len(self.strata.levels[YEAR])
        pieces, whole = [], self._slopes()
        for part in self.parts:
            slopes = whole if part.passed_on is None else whole - whole @ part.passed_on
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

    def _slopes(self) -> np.ndarray:
        """(year, coefficient): those of the log of the scaled index."""
        grid = self.strata.grid()
        means, shares = self.strata.shares(self(grid))
        places = grid[YEAR].to_numpy(), np.arange(len(grid))
        slopes = (csr_array((shares.ravel(), places)) @ self.design(grid)).toarray()
        return slopes - means @ slopes / means.sum()


def fit_linear(strata: Strata, names: Sequence[str], family: Family | None) -> LinearFit:
    """Without a `family`, a hurdle."""
    design, ones = Design.of(strata, names), np.ones(len(strata.amounts))
    matrix = design(strata.terms)
    amounts = Amounts(
        strata.amounts / strata.exposure,
        strata.exposure / strata.exposure.mean(),
        ones,
        family or Family.named("gamma"),
    )
    if family is None and not strata.amounts.all():
        return LinearFit(strata, design, _hurdle(matrix, amounts), None)
    if family and strata.has_offset:
        amounts = Amounts(strata.amounts, ones, strata.exposure, family)
    part, found = _of_amounts(matrix, amounts, np.arange(len(ones)))
    return LinearFit(strata, design, [part], family and found)


def _prior(matrix: csr_array) -> list[Penalty]:
    return [ridge(1, matrix.shape[1] - 1, _RIDGE)]


def _of_amounts(matrix: csr_array, amounts: Amounts, rows: np.ndarray) -> tuple[_Part, Family]:
    (beta, _, inverse), family = solve_amounts(matrix, amounts, _prior(matrix))
    slopes = amounts._replace(family=family).centred().slopes(matrix @ beta - np.log(amounts.level))
    return _Part(beta, inverse, rows, *slopes), family


def _hurdle(matrix: csr_array, rates: Amounts) -> list[_Part]:
    """Shoals met, and their size, each with a log link.

    With log-odds for the zeros, a better fleet would not multiply the rate alike in every year,
    and the trend would depend on the fleet that it is drawn for.
    """
    met, rows = _Encounters(rates.y > 0, rates.weights), np.flatnonzero(rates.y)
    beta, _, inverse = newton(matrix, met, _prior(matrix), 1, 1e-3, np.zeros(matrix.shape[1]))
    sums, caught = matrix @ beta, matrix[rows]
    shoals, chance = (values[rows] for values in met.shoals(sums))
    weights = rates.weights[rows]
    sizes = Amounts(rates.y[rows], weights, shoals / chance / weights, rates.family)
    second = _of_amounts(caught, sizes, rows)[0]
    # The slope of the log of the second part's exposure.
    felt = 1 - shoals * (1 - chance) / chance
    passed_on = second.inverse @ normal_matrix(caught, second.information * felt)
    return [_Part(beta, inverse, np.arange(len(sums)), *met.slopes(sums), passed_on), second]

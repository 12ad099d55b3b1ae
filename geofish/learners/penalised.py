"""Penalised regression of numbers, classes and amounts, with the penalties' strengths chosen too.

The fit is Newton's method. After each of its steps, a strength that is not given takes one step
of Wood and Fasiolo's (2017) Fellner-Schall update, which climbs the restricted likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array
from scipy.special import expit

from geofish.core.compiling import njit
from geofish.learners.families import Family

# Keeps collinear features and separable classes solvable.
_RIDGE = 1e-6
_WEAKEST, _STRONGEST = 1e-4, 1e7
_MOST_STEPS, _MOST_HALVINGS, _MOST_ROUNDS = 100, 20, 5
_LARGEST_LOG = 40


class Penalty(NamedTuple):
    """strength × βᵀ matrix β, for the coefficients from `start`.

    Penalties on the same coefficients must act on directions at right angles to each other.
    A strength that is chosen is at most `ceiling` times that of the penalty before it.
    """

    start: int
    matrix: np.ndarray
    rank: int
    strength: float | None = None
    ceiling: float | None = None

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.matrix))


class Solution(NamedTuple):
    """`evidence` is the log marginal likelihood, up to a constant, by Laplace's approximation.

    `inverse` is that of the penalised normal matrix.
    """

    coefficients: np.ndarray
    evidence: float
    inverse: np.ndarray


class Loss(Protocol):
    def deviance(self, sums: np.ndarray) -> float: ...

    def slopes(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and its information."""


class _Plain(NamedTuple):
    """Least squares, or logistic regression."""

    y: np.ndarray
    weights: np.ndarray
    is_logistic: bool

    def deviance(self, sums: np.ndarray) -> float:
        if self.is_logistic:
            softplus = np.maximum(sums, 0) + np.log1p(np.exp(-np.abs(sums)))
            return 2 * float(self.weights @ (softplus - self.y * sums))
        return float(self.weights @ (self.y - sums) ** 2)

    def slopes(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_logistic:
            return self.weights * (self.y - sums), self.weights
        mean = expit(sums)
        return self.weights * (self.y - mean), self.weights * mean * (1 - mean)


class Amounts(NamedTuple):
    """Amounts `y` of a family, whose means are `exposure` × exp(sum)."""

    y: np.ndarray
    weights: np.ndarray
    exposure: np.ndarray
    family: Family

    def means(self, sums: np.ndarray) -> np.ndarray:
        return self.exposure * np.exp(sums.clip(-_LARGEST_LOG, _LARGEST_LOG))

    def deviance(self, sums: np.ndarray) -> float:
        return float(self.weights @ self.family.deviance(self.y, self.means(sums)))

    def slopes(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = self.means(sums)
        ratio = self.weights * means / self.family.variance(means)
        return ratio * (self.y - means), ratio * means

    @property
    def level(self) -> float:
        return float(self.weights @ self.y / (self.weights @ self.exposure))

    def centred(self) -> Amounts:
        """Sums of 0 give the overall rate and a mean information of 1, whatever the units."""
        own = self._replace(exposure=self.exposure * self.level)
        return own._replace(weights=self.weights / own.slopes(np.zeros(len(self.y)))[1].mean())


def solve(
    design: np.ndarray | csr_array,
    y: np.ndarray,
    link: str,
    penalties: Sequence[Penalty] = (),
    *,
    weights: np.ndarray | None = None,
    stiffness: float = 1.0,
    tolerance: float = 1e-3,
) -> Solution:
    """Minimise deviance plus penalties. The first column of `design` is the intercept's.

    With a `stiffness` above 1, strengths are chosen as if there were that many times fewer rows.
    The search for them ends when no fitted value moves by more than `tolerance`.
    """
    is_logistic = link == "logistic"
    centre, spread = (0.0, 1.0) if is_logistic else (y.mean(), y.std() or 1.0)
    weights = np.ones(len(y)) if weights is None else weights
    loss = _Plain((y - centre) / spread, weights, is_logistic)
    solution = newton(design, loss, penalties, stiffness, tolerance, np.zeros(design.shape[1]))
    beta = solution.coefficients * spread
    beta[0] += centre
    return solution._replace(coefficients=beta)


def solve_amounts(
    design: np.ndarray | csr_array,
    amounts: Amounts,
    penalties: Sequence[Penalty] = (),
    stiffness: float = 1.0,
) -> tuple[Solution, Family]:
    """With a log link. An open family's shape and the coefficients are estimated in turn."""
    beta = np.zeros(design.shape[1])
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        loss, family = amounts.centred(), amounts.family
        solution = newton(design, loss, penalties, stiffness, 1e-3, beta)
        beta = solution.coefficients
        if not (family.is_open and rounds_left):
            break
        better = family.estimated(loss.y, loss.means(design @ beta), amounts.weights)
        if np.allclose([*family.shape.values()], [*better.shape.values()], rtol=1e-3):
            break
        amounts = amounts._replace(family=better)
    beta[0] += np.log(amounts.level)
    return solution, family._replace(is_open=False)


def newton(
    design: np.ndarray | csr_array,
    loss: Loss,
    penalties: Sequence[Penalty],
    stiffness: float,
    tolerance: float,
    beta: np.ndarray,
) -> Solution:
    """From the coefficients `beta`."""
    is_logistic = isinstance(loss, _Plain) and loss.is_logistic
    is_squares, rows = isinstance(loss, _Plain) and not is_logistic, design.shape[0]
    is_free = np.array([p.strength is None for p in penalties])
    strengths = np.array([1.0 if p.strength is None else p.strength for p in penalties])
    fitted, gram = design @ beta, None
    misfit = loss.deviance(fitted)
    for _ in range(_MOST_STEPS):
        scores, information = loss.slopes(fitted)
        if gram is None or not is_squares:
            gram = normal_matrix(design, information)
        penalty = _total(penalties, strengths, len(beta))
        inverse, log_determinant = inverted(gram + penalty)
        step = inverse @ (design.T @ scores - penalty @ beta)
        change, before = design @ step, misfit + beta @ penalty @ beta
        for _ in range(_MOST_HALVINGS):
            misfit = loss.deviance(fitted + change)
            total = misfit + (beta + step) @ penalty @ (beta + step)
            if total <= before * (1 + 1e-12):
                break
            step, change = step / 2, change / 2
        beta, fitted = beta + step, fitted + change
        if np.abs(change).max() < (tolerance if is_free.any() else 1e-5):
            break
        if not is_free.any():
            continue
        # With many zeros, only Pearson's residuals give the dispersion.
        squares = misfit if isinstance(loss, _Plain) else np.sum(scores**2 / information)
        spare_rows = max(rows - np.sum(inverse * gram), 1)
        scale = stiffness * (1.0 if is_logistic else max(squares / spare_rows, 1e-12))
        for number in np.flatnonzero(is_free).tolist():
            own = penalties[number]
            used = own.rank - strengths[number] * np.sum(inverse[own.span, own.span] * own.matrix)
            size = max(beta[own.span] @ own.matrix @ beta[own.span], 1e-300)
            strengths[number] = np.clip(scale * max(used, 1e-9) / size, _WEAKEST, _STRONGEST)
            if own.ceiling:
                strengths[number] = min(strengths[number], own.ceiling * strengths[number - 1])

    prior = sum(p.rank * np.log(max(s, _RIDGE)) for p, s in zip(penalties, strengths, strict=True))
    fit = total if is_logistic else rows * np.log(max(total, 1e-300))
    return Solution(beta, (prior - log_determinant - fit) / 2, inverse)


def with_intercept(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])


def standardising(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation; 1 for a constant's."""
    return columns.mean(axis=0), np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)


def ridge(start: int, count: int, strength: float | None = None) -> Penalty:
    return Penalty(start, np.eye(count), count, strength)


def _total(penalties: Sequence[Penalty], strengths: np.ndarray, size: int) -> np.ndarray:
    total = _RIDGE * np.eye(size)
    for penalty, strength in zip(penalties, strengths, strict=True):
        total[penalty.span, penalty.span] += strength * penalty.matrix
    return total


def inverted(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse and the log determinant."""
    # In a large table, rounding outweighs the ridge.
    factor = np.linalg.cholesky(matrix + np.diag(1e-12 * np.diag(matrix)))
    half = lapack.dtrtri(factor, lower=True)[0]
    return half.T @ half, 2 * float(np.log(np.diag(factor)).sum())


def normal_matrix(design: np.ndarray | csr_array, weights: np.ndarray) -> np.ndarray:
    if isinstance(design, np.ndarray):
        weighted = design * np.sqrt(weights)[:, None]
        return weighted.T @ weighted
    shape = len(weights), -1
    half = np.zeros((design.shape[1],) * 2)
    _add_products(
        design.indices.view(np.uint32).reshape(shape), design.data.reshape(shape), weights, half
    )
    return half + half.T - np.diag(np.diag(half))


@njit(nogil=True, cache=True)
def _add_products(
    columns: np.ndarray, values: np.ndarray, weights: np.ndarray, half: np.ndarray
) -> None:
    """Each pair of a row's entries once, for a design with as many entries in every row."""
    for row in range(len(weights)):
        own_columns, own_values = columns[row], values[row]
        for first in range(len(own_values)):
            target, weighted = half[own_columns[first]], weights[row] * own_values[first]
            for second in range(first + 1):
                target[own_columns[second]] += weighted * own_values[second]

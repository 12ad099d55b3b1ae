"""Any learner on top of the index's GLM, and the bootstrap of both.

Left to itself, a learner that shrinks or smooths shares a change between the fleet and the year
in whatever way is handiest. So it learns only the factor by which the GLM misses, from the year,
the place, the season and the covariates: a stock that moves, or a curve that is no parabola.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from geofish.abundance.linear import LinearFit, fit_linear
from geofish.abundance.options import Standardising
from geofish.abundance.strata import AREA, YEAR, Strata
from geofish.core.feature import POSITION
from geofish.core.parallel import in_parallel
from geofish.core.steps import CYCLES
from geofish.maps.applying import table_matrix
from geofish.model.fitted import Model
from geofish.model.fitting import fit
from geofish.records.ledger import quietly


@dataclass(frozen=True)
class LearnedFit:
    linear: LinearFit
    model: Model
    options: Standardising

    def __call__(self, terms: pd.DataFrame) -> np.ndarray:
        matrix = table_matrix(self.model, _as_table(self.linear.strata, terms))
        return self.linear(terms) * self.model.evaluate(matrix)

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each year's standard error of the log of the scaled index, and its degrees of freedom.

        Whole cells are drawn again within each year: one fewer than there are, which keeps the
        variance right where they are few.
        """
        strata, seed = self.linear.strata, self.model.training["seed"]
        clusters, grid = strata.clusters, strata.grid()
        counts = np.bincount(strata.year[np.unique(clusters, return_index=True)[1]])
        draws = np.maximum(counts - 1, 1)
        firsts, sizes = np.repeat(np.cumsum(counts) - counts, draws), np.repeat(counts, draws)

        def index(number: int) -> np.ndarray:
            drawn = firsts + np.random.default_rng([seed, number]).integers(sizes)
            times = np.bincount(drawn, minlength=counts.sum())[clusters]
            again = strata.take(np.repeat(np.arange(len(clusters)), times))
            linear = fit_linear(again, list(strata.terms), self.linear.family)
            means = strata.shares(fit_learned(linear, self.options, seed, 1)(grid))[0]
            return means / means.mean()

        jobs = [(number,) for number in range(self.options.resamples)]
        with quietly():
            indices = np.array(in_parallel(index, jobs, CPU_COUNT, "Resampling the index"))
        errors = indices.std(axis=0, ddof=1) / np.maximum(indices.mean(axis=0), 1e-300)
        # A few resamples can fall short, and a learner is never surer than the GLM under it.
        return np.maximum(errors, self.linear.errors()[0]), np.minimum(draws, len(jobs) - 1)


def fit_learned(
    linear: LinearFit, options: Standardising, seed: int, threads: int = CPU_COUNT
) -> LearnedFit:
    strata, family = linear.strata, linear.family
    expected = strata.exposure * linear(strata.terms)
    is_named = isinstance(options.model, str)
    # An offset also suits an estimator that takes no weights.
    as_offset = strata.has_offset or not is_named
    amounts = strata.amounts if as_offset else strata.amounts / expected
    model = fit(
        _as_table(strata, strata.terms).assign(catch=amounts, effort=expected),
        "catch",
        [YEAR, *POSITION, *(name for name in CYCLES if name in strata.terms), *options.covariates],
        options.model,
        settings=options.settings,
        # An estimator of the user's own brings its own loss.
        family=options.family if is_named else None,
        power=family.shape.get("power") if family and is_named else None,
        effort="offset" if as_offset else "weight",
        seed=seed,
        threads=threads,
    )
    return LearnedFit(linear, model, options)


def _as_table(strata: Strata, terms: pd.DataFrame) -> pd.DataFrame:
    """With the years and seasons in place of their codes, and the cells' centres."""
    labels = {n: np.take(strata.levels[n], terms[n]) for n in (YEAR, *CYCLES) if n in terms}
    places = {name: strata.cells[name].to_numpy()[terms[AREA]] for name in (*POSITION, "cell_size")}
    return terms.assign(**labels, **places)

"""`standardise`: from catch records to a yearly index of abundance."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from geofish.abundance import doubts
from geofish.abundance.learned import LearnedFit, fit_learned
from geofish.abundance.linear import LinearFit, fit_linear
from geofish.abundance.options import Standardising
from geofish.abundance.strata import YEAR, Strata, amounts_of, strata_of, usable_records
from geofish.core.documents import validated
from geofish.core.errors import InputError, listing
from geofish.core.grid import Grid
from geofish.core.steps import year_of
from geofish.learners.families import Family
from geofish.model.amounts import family_label
from geofish.model.methods import checked_method
from geofish.model.options import Method
from geofish.records.placing import numbers_in, record_spans

log = logging.getLogger("geofish")


@dataclass(frozen=True)
class AbundanceIndex:
    """What `standardise` found. Each table has a row for each year with records.

    Attributes
    ----------
    table : DataFrame
        The `index` with its interval from `low` to `high` and its `cv`, and `nominal` CPUE, each
        with a mean of 1. Then the year's `records`, `effort`, `cells` with a catch, the
        `area_fished` as a share of the grid, and any `flags`.
    steps : DataFrame
        The index of the model that has each term and those before it; a learner comes last.
    influence : DataFrame
        For each term, the factor by which the year's mix of its levels raises nominal CPUE.
    cells : DataFrame
        The fixed grid, with each cell's `km2` of sea.
    fixed : dict
        The level or value at which each term of catchability is held.
    records : dict
        The `attrs` of the records used, with the rows that were left out.
    """

    table: pd.DataFrame
    steps: pd.DataFrame
    influence: pd.DataFrame
    cells: pd.DataFrame
    fixed: dict[str, Any]
    model: str
    family: str
    effort: str
    coverage: float
    records: dict[str, Any]

    @property
    def overall_influence(self) -> pd.Series:
        """Each term's: the exponential of its mean absolute log influence, less 1."""
        return np.expm1(np.log(self.influence).abs().mean())

    @property
    def flagged(self) -> dict[str, list[int]]:
        """The years that have each flag."""
        flags = self.table["flags"]
        found = {flag: flags.index[flags.str.contains(flag)].tolist() for flag in doubts.MEANINGS}
        return {flag: years for flag, years in found.items() if years}


class IndexDesign(NamedTuple):
    """All that is checked before a fit. `strata` has only the years with a catch."""

    options: Standardising
    strata: Strata
    years: pd.DataFrame
    records: pd.DataFrame


def standardise(
    records: pd.DataFrame,
    target: str = "cpue",
    *,
    grid: Grid | None = None,
    seed: int = 0,
    **options: Any,
) -> AbundanceIndex:
    """A yearly index of abundance: year + area + season + catchability.

    Each year's rate is predicted in every cell that was ever fished, at one season and one level
    of each fleet or gear, and averaged by area.

    Parameters
    ----------
    target : str
        `cpue` or `catch`; in records without `effort`, any density.
    grid : Grid, optional
        The areas. By default squares as large as the records' cells, or of 1° for points.
    **options
        `catchability` (columns of levels; by default any fleet, flag, gear and vessel),
        `covariates`, `season`, `at`, `model`, `settings`, `family`, `power`, `effort`,
        `coverage` and `resamples`; see docs/abundance.md.
    """
    checked = validated(Standardising, options, "The options of `standardise`")
    return index_of(design_index(records, target, grid, checked), int(seed))


def design_index(
    records: pd.DataFrame, target: str, grid: Grid | None, options: Standardising
) -> IndexDesign:
    table, fleets = usable_records(records, target, grid, options)
    checked_method({"model": options.model, "settings": options.settings}, "The index's model")
    amounts, exposure = amounts_of(table, target, options.family)
    labels, year = np.unique(year_of(record_spans(table).starts), return_inverse=True)
    nominal = np.bincount(year, amounts) / np.bincount(year, exposure)
    if np.count_nonzero(nominal) < 2:
        raise InputError(
            f"An index needs catches in two years or more; found {listing(labels[nominal > 0])}."
        )
    strata = strata_of(table[nominal[year] > 0], target, fleets, grid, options)
    doubts.require_separable(strata)
    effort = numbers_in(table, "effort") if "effort" in table else None
    years = pd.DataFrame(
        {
            "nominal": nominal / nominal.mean(),
            "records": np.bincount(year),
            "effort": np.bincount(year, effort),
        },
        pd.Index(labels, name=YEAR),
    )
    cells, fished = (pd.Series(v, strata.levels[YEAR]) for v in doubts.cells_by_year(strata))
    years = years.assign(cells=cells.reindex(labels, fill_value=0), area_fished=fished)
    return IndexDesign(
        options, strata, years.assign(flags=doubts.flags_of(table, year, years)), table
    )


def index_of(design: IndexDesign, seed: int) -> AbundanceIndex:
    options, strata, years, records = design
    names, grid = list(strata.terms), strata.grid()
    family = None
    if options.family != "hurdle":
        family = Family.named(options.family, options.power)

    def by_year(values: np.ndarray) -> pd.Series:
        return pd.Series(values, strata.levels[YEAR]).reindex(years.index)

    def scaled(model: Callable[[pd.DataFrame], np.ndarray]) -> pd.Series:
        means = by_year(strata.shares(model(grid))[0]).fillna(0)
        return means / means.mean()

    # On matrices this small, the threads of NumPy's and SciPy's BLAS only fight each other.
    with threadpool_limits(1, "blas"):
        linear = fit_linear(strata, names, family)
        # The steps keep the full model's shape, so that they differ by their terms alone.
        steps = {
            name: scaled(fit_linear(strata, names[:count], linear.family))
            for count, name in enumerate(names[:-1], 1)
        }
        full: LinearFit | LearnedFit = linear
        steps[names[-1]], model = scaled(linear), Method(model=options.model).name
        if not options.is_glm:
            full = fit_learned(linear, options, seed)
            steps[model] = scaled(full)
        errors, freedom = map(by_year, full.errors())
    index, errors = scaled(full), errors.where(years["cells"] >= doubts.FEWEST_CELLS)
    factor = np.exp(stdtrit(freedom, (1 + options.coverage) / 2) * errors)
    table = {"index": index, "low": index / factor, "high": index * factor, "cv": errors}
    result = AbundanceIndex(
        table=pd.DataFrame(table).join(years),
        steps=pd.DataFrame(steps).rename(columns={YEAR: "year alone"}),
        influence=pd.DataFrame({n: by_year(_influence(linear, n)) for n in names[1:]}),
        cells=strata.cells,
        fixed={
            name: strata.levels[name][value] if name in strata.levels else float(value)
            for name, value in strata.fixed.items()
        },
        model=model,
        family=family_label(options.family, linear.family.shape if linear.family else {}),
        effort="offset" if options.has_offset else "weight",
        coverage=options.coverage,
        records=dict(records.attrs),
    )
    for flag, flagged in result.flagged.items():
        log.warning("In %s, %s.", listing(flagged), doubts.MEANINGS[flag])
    return result


def _influence(model: LinearFit, name: str) -> np.ndarray:
    """The year's mean of the term's effect on the log rate, less that of all the records.

    The means are by effort, as nominal CPUE is. A level without any catch has no logarithm, so
    its effort counts as wasted.
    """
    strata, effort = model.strata, model.strata.exposure
    held = strata.terms.assign(**{name: strata.fixed.get(name, 0)})
    effects = np.log(model(strata.terms) / model(held))
    own = strata.terms[name]
    useful = effort * own.isin(own[strata.amounts > 0]) if name in strata.levels else effort
    means = strata.by_year(effects * useful) / strata.by_year(useful)
    shares = strata.by_year(useful) / strata.by_year(effort) * effort.sum() / useful.sum()
    return shares * np.exp(means - np.average(effects, weights=useful))

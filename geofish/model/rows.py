"""A table as the arrays that every fit and fold is cut from."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.axes import longitude_seam
from geofish.core.errors import InputError, listing, require_type, suggestion
from geofish.core.feature import POSITION, Feature
from geofish.core.quantities import identify_quantity
from geofish.core.steps import CYCLES, month_of
from geofish.core.units import infer_unit
from geofish.model.inputs import (
    column_values,
    feature_matrix,
    level_names,
    record_cells,
    require_unit,
)
from geofish.model.options import Grades
from geofish.records.background import BACKGROUND, is_presence_only
from geofish.records.cpue import require_one_effort_unit
from geofish.records.ledger import describe_dropped, drop_rows
from geofish.records.placing import holds_numbers, is_dated, record_spans
from geofish.records.sampling import sample_cells
from geofish.validation.grades import Grading, fit_grading
from geofish.validation.splits import Folds, make_folds

log = logging.getLogger("geofish")
MOST_CLASSES = 50
MOST_LEVELS = 500
OCEAN_CELLS = 10_000
# Each of these gives away the others.
OUTCOMES = {"catch", "cpue", "presence", "cpue_recorded", "occurrence", BACKGROUND}


@dataclass(frozen=True)
class Rows:
    """Complete rows of features and a target.

    `target` holds numbers, or places in `classes`. `cell` is each row's place in `cells`. A row
    without a date has no time, and without a season, month 0. `ocean` has the features of cells
    drawn from a cube. `effort` is there if a model is to use it, and `groups` if they are scored
    apart.
    """

    matrix: np.ndarray
    target: np.ndarray
    times: np.ndarray
    months: np.ndarray
    positions: np.ndarray
    cell: np.ndarray
    cells: pd.DataFrame
    features: tuple[Feature, ...]
    target_name: str
    classes: tuple | None
    grades: Grades | None
    seam: float
    attrs: dict[str, Any]
    ocean: pd.DataFrame | None = None
    effort: np.ndarray | None = None
    groups: pd.Categorical | None = None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def is_classification(self) -> bool:
        return self.classes is not None or self.grades is not None

    @property
    def places(self) -> np.ndarray:
        """The centres of the rows' cells, where `positions` are exact."""
        return self.cells[list(POSITION)].to_numpy()[self.cell]

    def take(self, rows: np.ndarray) -> Rows:
        names = ("matrix", "target", "times", "months", "positions", "cell", "effort", "groups")
        own = {name: getattr(self, name) for name in names}
        return replace(self, **{name: v[rows] for name, v in own.items() if v is not None})

    def feature(self, name: str) -> Feature:
        return next(feature for feature in self.features if feature.name == name)

    def columns(self, names: Sequence[str]) -> np.ndarray:
        known = [feature.name for feature in self.features]
        return self.matrix[:, [known.index(name) for name in names]]

    def folds(self, scheme: str | None, count: int, degrees: float | None, seed: int) -> Folds:
        return make_folds(scheme, self.times, self.positions, count, degrees, seed)

    def grading(self) -> Grading | None:
        """The grades that these rows give, if the target is to be graded."""
        if self.grades is None:
            return None
        return fit_grading(self.target, self.grades.quantiles, self.grades.by, self._seasons())

    def observed(self, grading: Grading | None) -> np.ndarray:
        return self.target if grading is None else grading.grades(self.target, self._seasons())

    def with_ocean(self, cube: Any, names: Sequence[str], seed: int) -> Rows:
        features = [self.feature(name) for name in names if not self.feature(name).levels]
        cells = sample_cells(cube, OCEAN_CELLS, [f.name for f in features], seed=seed)
        for feature in features:
            require_unit(feature, cells.attrs["units"].get(feature.name), "cube")
        matrix = feature_matrix(cells, features, self.seam)
        return replace(self, ocean=pd.DataFrame(matrix, columns=[f.name for f in features]))

    def _seasons(self) -> np.ndarray | None:
        by = self.grades and self.grades.by
        return None if not by else self.months if by == "month" else (self.months + 2) // 3


def feature_names(table: pd.DataFrame, target: str, features: Sequence[str] | None) -> list[str]:
    require_type("`table`", table, pd.DataFrame, "a table, as match gives")
    if target not in table:
        raise InputError(f"The table has no target '{target}'. {suggestion(target, table.columns)}")
    features = table.attrs.get("features", []) if features is None else features
    names = [features] if isinstance(features, str) else list(dict.fromkeys(features))
    if not names:
        raise InputError(f"No features are named. Give `features`, from: {listing(table.columns)}.")
    outcomes = {*OUTCOMES, table.attrs.get("abundance")}
    if leaks := [name for name in names if name == target or {name, target} <= outcomes]:
        raise InputError(
            f"The feature {listing(leaks)} gives away the target '{target}', so its skill would "
            "mean nothing. Leave it out."
        )
    return names


def complete_rows(
    table: pd.DataFrame,
    target: str,
    names: Sequence[str],
    categorical: Collection[str] = (),
    *,
    with_effort: bool = False,
) -> pd.DataFrame:
    """The rows with a target and every feature; the others are counted."""
    if target == "cpue" or with_effort:
        require_one_effort_unit(table)
    if with_effort:
        effort = column_values(table, "effort")
        table = drop_rows(table, ~(np.isfinite(effort) & (effort > 0)), "without effort")
    for name in dict.fromkeys((target, *names)):
        if name in categorical or (name == target and not holds_numbers(table[name])):
            is_known = level_names(table, name).notna()
        else:
            is_known = np.isfinite(_numbers(table, name))
        table = drop_rows(table, ~is_known, f"without a value of {name}")
    if len(table) < 2:
        raise InputError(
            f"{len(table)} rows have the target and every feature, too few to fit a model. "
            f"Rows left out: {describe_dropped(table)}."
        )
    return table


def rows_of(
    table: pd.DataFrame,
    target: str,
    names: Sequence[str],
    *,
    is_classification: bool,
    grades: Grades | None,
    categorical: Collection[str],
    units: Mapping[str, str] | None,
    is_training: Any = slice(None),
    with_effort: bool = False,
) -> Rows:
    """From complete rows. Levels that only rows outside `is_training` have come last."""
    training = table[is_training]
    units = {**table.attrs.get("units", {}), **_checked_units(units, [target, "effort", *names])}
    features = tuple(
        _categorical(table, training, name)
        if name in categorical
        else _feature(training, name, units)
        for name in names
    )
    seam = longitude_seam(column_values(training, "lon")) if "lon" in names else -180.0
    classes, values = _encode_target(table, target, is_classification and grades is None)
    has_season = is_dated(table) or bool(set(CYCLES) & set(table))
    starts = record_spans(table).starts if has_season else np.full(len(table), "NaT", "M8[s]")
    has_place = set(POSITION) <= set(table)
    placed = table if has_place else table[[]].assign(lon=np.nan, lat=np.nan)
    cells = record_cells(placed)
    cell = cells.groupby(list(cells), dropna=False, sort=False).ngroup().to_numpy()
    return Rows(
        matrix=feature_matrix(table, features, seam),
        target=values,
        times=starts if is_dated(table) else np.full_like(starts, "NaT"),
        months=np.where(np.isnat(starts), 0, month_of(starts)),
        positions=np.column_stack([column_values(placed, name) for name in POSITION]),
        cell=cell,
        cells=cells.drop_duplicates(ignore_index=True),
        features=features,
        target_name=target,
        classes=classes,
        grades=grades,
        seam=seam,
        attrs={
            "unit": units.get(target),
            "effort_unit": units.get("effort"),
            "presence_only": is_presence_only(table, target),
            "without_zeros": bool(table.attrs.get("without_zeros")),
            "step": table.attrs.get("step"),
            "simulated": bool(table.attrs.get("simulated")),
        },
        effort=column_values(table, "effort") if with_effort else None,
    )


def _numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    try:
        return column_values(table, name)
    except InputError as error:
        if name not in table:
            raise
        raise InputError(f"{error} If it holds classes, name it in `categorical`.") from None


def _encode_target(
    table: pd.DataFrame, target: str, classify: bool
) -> tuple[tuple | None, np.ndarray]:
    if not classify:
        return None, column_values(table, target)
    codes, labels = pd.factorize(table[target], sort=True)
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise InputError(
            f"The target '{target}' has {len(labels)} distinct value(s) in these rows "
            f"({listing(labels)}); a classifier needs 2 to {MOST_CLASSES}. Presence needs "
            "absences too, and numbers must not be stored as text."
        )
    classes = tuple(v if isinstance(v, int | float) else str(v) for v in labels.tolist())
    return classes, codes.astype(float)


def _categorical(table: pd.DataFrame, training: pd.DataFrame, name: str) -> Feature:
    counts = level_names(training, name).value_counts()
    levels = tuple(dict.fromkeys([*counts.index, *level_names(table, name).categories]))
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"'{name}' has {len(levels):,} levels; a categorical feature may have {MOST_LEVELS}. "
            "Pool the rare ones."
        )
    spellings = Counter(level.lower() for level in levels)
    if twins := [level for level in levels if spellings[level.lower()] > 1]:
        raise InputError(
            f"Levels of '{name}' differ only in letter case ({listing(twins)}), so it is unclear "
            "whether they are the same. Spell each level one way."
        )
    return Feature(name, levels=levels, level=counts.idxmax())


def _checked_units(units: Mapping[str, str] | None, names: list[str]) -> Mapping[str, str]:
    known = {*names, *(Feature.from_name(name).variable for name in names)}
    if units and not known & set(units):
        raise InputError(f"`units` names {listing(units)}; expected some of {listing(names)}.")
    return units or {}


def _feature(table: pd.DataFrame, name: str, units: Mapping[str, str]) -> Feature:
    """A known quantity whose unit was lost gets it back, if its values allow only one."""
    values, variable = column_values(table, name), Feature.from_name(name).variable
    if np.ptp(values) == 0:
        log.warning("The feature '%s' is constant, so the model learns nothing from it.", name)
    quantity = identify_quantity(variable)
    inferred = infer_unit(quantity, values.min(), values.max()) if quantity else None
    return Feature.from_name(name, units.get(name) or units.get(variable) or inferred)

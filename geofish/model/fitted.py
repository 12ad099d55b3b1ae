"""`Model`: a fitted learner, and what it needs to be applied."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, UnitsError, require_choice, require_type
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.files import PathLike
from geofish.core.quantities import identify_quantity
from geofish.model.inputs import column_values, require_unit
from geofish.predictors import Predictor
from geofish.records.cpue import require_one_effort_unit
from geofish.records.selecting import level_name
from geofish.validation.grades import Grading


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted learner, with all that is needed to apply it rightly somewhere else.

    Attributes
    ----------
    features : tuple of Feature
        The inputs, which bind to a table or a cube by name and unit.
    envelope : array of (feature, 2)
        Each feature's lowest and highest value in training.
    classes : tuple or None
        A classifier's labels.
    predictor : callable
        Plain arrays that predict; see `geofish.predictors`.
    background : array of (row, feature)
        A few training rows, against which a prediction is explained if no exact way exists.
    grading : Grading or None
        The cuts by which the target was made into classes.
    step : str or None
        The time step of the cube that it was matched to, in which lags are counted.
    seam : float
        The longitude from which the feature `lon` rises.
    floor : float or None
        No prediction is below this.
    cells : DataFrame
        The cells that had training records; points count by the degree square that holds them.
    training : dict
        The number of rows, their first and last dates, the seed, and whether they are simulated.
        Also the `settings`, the features `screened_out`, and the trials of any `tuning`.
    reference : array of (row, ocean feature and fold)
        Training rows, against which novelty is measured.
    errors : array of (row, 2)
        Predictions in validation and their observations, from which intervals are made.
    """

    name: str
    target: str
    target_unit: str | None
    features: tuple[Feature, ...]
    envelope: np.ndarray = field(repr=False)
    classes: tuple[Any, ...] | None
    predictor: Predictor = field(repr=False)
    background: np.ndarray = field(repr=False)
    grading: Grading | None = field(repr=False)
    step: str | None
    seam: float = field(repr=False)
    floor: float | None = field(repr=False)
    cells: pd.DataFrame = field(repr=False)
    training: dict[str, Any]
    reference: np.ndarray = field(default_factory=lambda: np.empty((0, 1)), repr=False)
    errors: np.ndarray = field(default_factory=lambda: np.empty((0, 2)), repr=False)
    # Names this very object to dask, which would otherwise hash every tree for each map.
    token: str = field(default_factory=lambda: uuid.uuid4().hex, init=False, repr=False)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def ocean_features(self) -> list[Feature]:
        """Those that a map takes from the cube's variables."""
        return [f for f in self.features if f.name not in COORDINATE_FEATURES and not f.levels]

    @property
    def shown_classes(self) -> tuple[Any, ...]:
        """The classes that get a column each. Of 0 and 1, or False and True, only 1 is given."""
        return () if self.classes is None or list(self.classes) == [0, 1] else self.classes

    @property
    def description(self) -> str:
        """What a prediction is. Nominal CPUE is not abundance: it also follows gear and skill."""
        target = "catch rate (nominal CPUE)" if self.target == "cpue" else self.target
        target += self.condition
        if self.is_presence_only:
            return "relative suitability"
        if self.classes is None:
            return target
        if self.shown_classes:
            return f"probability of each {'grade' if self.grading else 'class'} of {target}"
        return f"probability of {'a high ' * bool(self.grading)}{target}"

    @property
    def condition(self) -> str:
        per = f" per {self.stated_effort}" if self.stated_effort else ""
        return per + " where it is not zero" * self.training.get("without_zeros", False)

    @property
    def is_presence_only(self) -> bool:
        """Whether it tells presences from background points, which are not absences."""
        return self.training.get("presence_only", False)

    @property
    def stated_effort(self) -> str | None:
        """The effort that the maps and explanations of a model with an offset are for."""
        if (amount := self.training.get("map_effort")) is None:
            return None
        unit = self.training["effort_unit"]
        if amount == 1:
            return unit.removesuffix("s") if unit else "unit of effort"
        return f"{amount:,.10g} {unit or 'units of effort'}"

    def exposure(self, table: pd.DataFrame) -> np.ndarray:
        """Each row's effort as a multiple of the stated one; 1 for a model without an offset."""
        if self.stated_effort is None:
            return np.ones(len(table))
        if "effort" not in table:
            raise InputError(
                f"This model predicts {self.target} from each row's `effort`, which the table "
                f"lacks. Add it; for the maps' {self.stated_effort}, as "
                f"table.assign(effort={self.training['map_effort']:.10g})."
            )
        require_one_effort_unit(table)
        found = table.attrs.get("units", {}).get("effort")
        require_unit(Feature("effort", self.training["effort_unit"]), found, "table")
        effort = column_values(table, "effort")
        return np.where(effort >= 0, effort, np.nan) / self.training["map_effort"]

    @property
    def attrs(self) -> dict[str, str]:
        """What every map of this model says of itself."""
        levels = ", ".join(f"{name} = {level}" for name, level in self.levels.items())
        attrs = {"units": self.target_unit, "model": self.name, "levels": levels}
        attrs |= {"effort": self.stated_effort}
        return {key: value for key, value in attrs.items() if value}

    @property
    def levels(self) -> dict[str, str]:
        """The level at which each categorical feature is mapped."""
        return {f.name: f.level for f in self.features if f.level is not None}

    def at(self, **levels: Any) -> Model:
        """The same model, mapped at other levels than the commonest, such as ``fleet="JP"``."""
        features = {feature.name: feature for feature in self.features}
        for name, level in levels.items():
            require_choice("categorical feature", name, self.levels)
            require_choice(f"level of {name}", level_name(level), features[name].levels)
            features[name] = replace(features[name], level=level_name(level))
        return replace(self, features=tuple(features.values()))

    def grade(self, table: pd.DataFrame) -> pd.Series:
        """The records' observed grades, by the cuts of the training rows."""
        if self.grading is None:
            raise InputError("This model was fitted without `grades`.")
        by, values = self.grading.by, column_values(table, self.target)
        seasons = column_values(table, by) if by else np.ones(len(table))
        is_known, codes = np.isfinite(values + seasons), np.full(len(table), -1)
        codes[is_known] = self.grading.grades(values[is_known], seasons[is_known])
        return pd.Series(pd.Categorical.from_codes(codes, self.grading.names, True), table.index)

    def evaluate(self, matrix: np.ndarray) -> np.ndarray:
        """Predictions for rows of `features`, in their order; NaN where one is missing.

        Under an offset they are for the `stated_effort`. The result has one column for each of
        `shown_classes`, and no second axis without them.
        """
        complete = np.isfinite(matrix).all(axis=1)
        result = np.full((len(matrix), len(self.shown_classes) or 1), np.nan)
        if complete.any():
            self.require_plausible(matrix)
            rows: Any = slice(None) if complete.all() else complete
            result[rows] = self.predictor(matrix[rows])[:, -result.shape[1] :]
        if self.floor is not None:
            np.maximum(result, self.floor, out=result)
        return result if self.shown_classes else result[:, 0]

    def require_plausible(self, matrix: np.ndarray) -> None:
        """Catches kelvin for °C, and the like, in data that state no unit."""
        for feature, values, trained in zip(self.features, matrix.T, self.envelope, strict=True):
            quantity = identify_quantity(feature.variable)
            if quantity is None or feature.unit != quantity.unit:
                continue
            low, high = quantity.plausible
            if (
                low <= trained[0]
                and trained[1] <= high
                and np.any((values < low) | (values > high))
            ):
                raise UnitsError(
                    f"'{feature.name}' has values from {np.nanmin(values):.5g} to "
                    f"{np.nanmax(values):.5g}, but the model was fitted on {trained[0]:.5g} to "
                    f"{trained[1]:.5g} {feature.unit}. Convert it, or mask its fill value."
                )

    def save(self, path: PathLike) -> None:
        """Write the model. An earlier model at `path` is replaced; any other file is not."""
        from geofish.model.files import save_model

        save_model(self, path)


def require_model(model: object) -> None:
    require_type("`model`", model, Model, "a Model, as fit and load_model give")

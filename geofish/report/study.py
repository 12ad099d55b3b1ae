"""All that a report is made from, and the words for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geofish.core.grid import Grid
from geofish.core.period import Period
from geofish.core.steps import all_seasons
from geofish.core.units import display_unit
from geofish.learners.registry import LEARNERS
from geofish.model.comparison import Comparison
from geofish.model.design import BASELINE, MEAN, SELECTED
from geofish.model.fitted import Model
from geofish.model.independent import INDEPENDENT
from geofish.records.confidential import FEWEST, VESSELS, vessel_columns
from geofish.records.placing import describe_dates, is_dated, record_spans
from geofish.report.projections.results import Projection
from geofish.scenarios.perturbing import Scenario
from geofish.spatial.weights import step_weights

METRIC_LABELS = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "bias": "Bias",
    "boyce": "Boyce index",
    "auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "kappa": "Kappa",
    "tss": "TSS",
    "brier": "Brier score",
    "map_rmse": "Heat-map RMSE",
    "map_correlation": "Heat-map correlation",
}


@dataclass(frozen=True)
class Study:
    """The last of the `comparisons` drew the `maps`; one before it is of measured features.

    `measured` and `matched` have the records' own and the cube's values of features that have both.
    `year` is held against the others, and `shown_models` beside one another. `series` are the
    variables that change from year to year. `zones` and `zonal_means` are None without zones.
    """

    title: str
    is_simulated: bool
    grid: Grid
    period: Period
    records_file: str
    cube: xr.Dataset
    comparisons: list[Comparison]
    measured: pd.DataFrame
    matched: pd.DataFrame
    maps: xr.Dataset
    zones: Any
    zonal_means: Any
    projection: Projection
    reference: str
    year: int | None
    shown_models: list[str]
    explained_models: list[str]
    geoshapley_model: str | None
    series: list[str]
    citations: list[str]
    seed: int

    @property
    def comparison(self) -> Comparison:
        return self.comparisons[-1]

    @property
    def scenarios(self) -> dict[str, Scenario]:
        return self.projection.scenarios

    @property
    def model(self) -> Model:
        return self.comparison.model

    @property
    def is_classification(self) -> bool:
        return self.model.classes is not None

    @property
    def unit(self) -> str:
        return display_unit(self.model.target_unit)

    @property
    def outcome(self) -> str:
        """What the maps show, in a few words; of several grades, that is the highest."""
        if self.model.is_presence_only:
            return self.model.description
        target = "catch rate" if self.model.target == "cpue" else self.model.target
        target += self.model.condition
        if self.model.shown_classes:
            return f"probability of the highest grade of {target}"
        return (
            f"probability of {'a high ' * bool(self.model.grading)}{target}"
            if self.is_classification
            else target
        )

    @property
    def visited(self) -> str:
        """The area that has records."""
        return "the area with presences" if self.model.is_presence_only else "the fished area"

    @property
    def withheld(self) -> str:
        """What maps of confidential records leave out, or nothing."""
        table = self.comparison.table
        if not table.attrs.get("confidential"):
            return ""
        return (
            f"To keep the records confidential, a cell is left out unless it has {FEWEST} "
            f"{'vessels' if VESSELS in table else 'records'} or more."
        )

    @property
    def periods(self) -> list[str]:
        """Those that are held against each other."""
        return [str(self.period)] if self.year is None else [str(self.year), "other years"]

    @property
    def dates(self) -> str:
        """Those that the maps are a mean of."""
        table = self.comparison.table
        return str(self.period) if is_dated(table) else describe_dates(table)

    @property
    def has_one_ocean(self) -> bool:
        """Whether the models' features are the same in every year."""
        used = {f.variable for model in self.comparison.models.values() for f in model.features}
        return not used & set(self.series)

    @property
    def reference_number(self) -> int:
        return list(self.maps["scenario"].values).index(self.reference)

    @cached_property
    def months_without_records(self) -> list[int]:
        """Months of the year that no training record's period touches."""
        months = xr.DataArray(np.zeros(12), {"month": all_seasons("month")})
        touched = step_weights(months, record_spans(rows_in(self.comparison, "train"))).sum(axis=0)
        return (np.flatnonzero(touched == 0) + 1).tolist()

    def unit_of(self, variable: str) -> str:
        if variable not in self.cube.data_vars:
            return ""
        return display_unit(self.cube[variable].attrs.get("units"))


def top_class(values: Any) -> Any:
    if "class" not in values.dims:
        return values
    top = values.isel({"class": -1}, drop=True)
    if "prediction" in getattr(top, "data_vars", ()):
        name = top["prediction"].attrs["long_name"].replace("each grade", "the highest grade")
        top["prediction"] = top["prediction"].assign_attrs(long_name=name)
    return top


def rows_in(comparison: Comparison, split: str) -> pd.DataFrame:
    """The records of a split; those of validation are the training records."""
    table = comparison.table
    return table[table["split"] == (split if split.startswith("test") else "train")]


def judged_predictions(comparison: Comparison) -> pd.DataFrame:
    return held_predictions(comparison, SELECTED, comparison.judged_on)


def held_predictions(comparison: Comparison, name: str, split: str) -> pd.DataFrame:
    """Of several grades, as the highest against the rest."""
    rows = comparison.predictions
    rows = rows[(rows["model"] == name) & (rows["split"] == split)]
    if not (classes := comparison.model.shown_classes):
        return rows.assign(called=rows["predicted"] > 0.5)
    top = len(classes) - 1
    return rows.assign(
        observed=(rows["observed"] == top).astype(float),
        called=rows["predicted"] == top,
        predicted=rows[f"probability_{classes[-1]}"],
    )


def level_label(comparison: Comparison, column: str | None, level: str) -> str:
    is_withheld = comparison.table.attrs.get("confidential") and vessel_columns([column or ""])
    return "(withheld)" if is_withheld else level


def dates_in(comparison: Comparison, split: str) -> str:
    """The months of a split's records; training may lie on both sides of the test."""
    if split == INDEPENDENT:
        return comparison.table.attrs["independent_dates"]
    if not is_dated(comparison.table):
        return describe_dates(comparison.table)
    rows, tested = rows_in(comparison, split), record_spans(rows_in(comparison, "test")).starts
    starts = record_spans(rows).starts
    is_around = tested.size and not np.any((starts >= tested.min()) & (starts <= tested.max()))
    is_before = starts < tested.min() if is_around else np.ones(len(starts), bool)
    return " and ".join(
        describe_dates(rows[side]) for side in (is_before, ~is_before) if side.any()
    )


def model_label(name: str) -> str:
    baselines = {BASELINE: "climatology (baseline)", MEAN: "training mean (baseline)"}
    return LEARNERS[name].label if name in LEARNERS else baselines.get(name, f"“{name}”")


def format_number(value: float) -> str:
    """Three figures, without exponents for everyday sizes."""
    if not np.isfinite(value):
        return "–"
    return (f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}").replace("-", "−")


def format_score(value: float, metric: str) -> str:
    """A score without a unit gets three decimals."""
    if metric in ("rmse", "mae", "bias", "map_rmse") or not abs(value) < 10:
        return format_number(value)
    return f"{round(value, 3) + 0:.3f}".replace("-", "−")


def amount(value: float, unit: str) -> str:
    return f"{format_number(value)} {unit}".rstrip()


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"

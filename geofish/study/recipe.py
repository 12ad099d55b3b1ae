"""The keys of a recipe, and what each may hold."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from geofish.core.documents import Number, Section, Text, When, as_list
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.grid import Grid
from geofish.core.period import Period

MOST_SCENARIOS = 100
MOST_LAG = 1000
_RESERVED = {
    *COORDINATE_FEATURES,
    *("time", "time_end", "depth", "cell_size", "catch", "effort", "cpue", "presence", "split"),
}


Share = Annotated[Number, Field(ge=0, le=1)]
Names = Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]


def _as_depth(value: Any) -> Any:
    if value is None or value == "bottom":
        return value
    try:
        return TypeAdapter(Number, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError:
        raise ValueError(
            f"Found {value!r:.80}; expected a number of metres that is finite, or bottom. For a "
            "layer, use `derive: {layer_mean: [0, 100]}`."
        ) from None


class GridSection(Section):
    west: Number
    east: Number
    south: Number
    north: Number
    resolution: Text

    def value(self) -> Grid:
        return Grid(**self.keys())

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        self.value()
        return self


class Years(Section):
    start: When
    end: When


class PeriodSection(Years):
    step: str = "month"

    def value(self) -> Period:
        return Period(**self.keys())

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        self.value()
        return self


class VariableSection(Section):
    path: Text | None = None
    source: Text | None = None
    variable: Text | list[Text] | None = None
    depth: Annotated[Number | Literal["bottom"] | None, BeforeValidator(_as_depth)] = None
    derive: Any = None
    regrid: Literal["conservative", "linear", "bilinear", "nearest", "patch"] | None = None
    min_valid: Share | None = None
    min_coverage: Share | None = None
    climatology: bool | Years | None = None
    repeat: bool | None = None
    partial: bool | None = None
    lags: Annotated[list[Annotated[int, Field(ge=0, le=MOST_LAG)]], BeforeValidator(as_list)] = []
    units: Text | None = None
    quantity: str | None = None
    missing_value: Number | None = None
    valid_range: str | None = None
    depth_units: str | None = None
    step: str | None = None
    stamp: str | None = None
    select: dict[str, int | float | str] | None = None
    time_origin: When | None = None
    calendar: str | None = None
    grid_file: Text | None = None


class RecordsSection(Section):
    path: Text
    species: Text | None = None
    unit: str | None = None
    per: Number | None = None
    columns: dict[str, Text] | None = None
    cell_size: Number | None = None
    position: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    member: Text | None = None
    coast_km: Annotated[Number, Field(ge=0, le=1000)] | None = None


class TestPeriod(Section):
    start: When | None = None
    end: When | None = None


class ValidationSection(Section):
    test: TestPeriod = Field(default_factory=TestPeriod)
    folds: Annotated[int, Field(ge=2, le=20)] = 4


class Change(Section):
    scale: Annotated[Number, Field(ge=0)] | None = None
    add: Number | None = None


class Recipe(Section):
    title: Text = "geofish study"
    simulated: bool = False
    grid: GridSection
    period: PeriodSection
    catalogs: Annotated[list[Text], BeforeValidator(as_list)] = []
    variables: Annotated[dict[Text, VariableSection], Field(min_length=1)]
    records: RecordsSection | None = None
    target: Text = "cpue"
    features: Names | None = None
    models: Names = ["random_forest", "xgboost"]
    validation: ValidationSection = Field(default_factory=ValidationSection)
    scenarios: Annotated[dict[Text, dict[Text, Change]], Field(max_length=MOST_SCENARIOS)] = {}
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @field_validator("variables")
    @classmethod
    def _have_usable_names(cls, variables: dict[str, Any]) -> dict[str, Any]:
        """A name becomes a folder of the cube and a column of the matched table."""
        for name in variables:
            is_repeat = [other.lower() for other in variables].count(name.lower()) > 1
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name) or is_repeat:
                raise ValueError(
                    f"Cannot call a variable '{name}'; expected a letter, then letters, digits or "
                    "underscores, differing from the other names by more than case."
                )
            if name in _RESERVED or Feature.from_name(name).lag:
                raise ValueError(
                    f"The name '{name}' is taken by a coordinate, a lag or a column of the "
                    "records. Call the variable something else, "
                    "and name the file's with `variable`."
                )
        return variables

    def variable_keys(self) -> dict[str, dict[str, Any]]:
        """Each variable's keys as `build_cube` takes them."""
        return {name: variable.keys("lags") for name, variable in self.variables.items()}

    def scenario_changes(self) -> dict[str, dict[str, dict[str, float]]]:
        return {
            name: {variable: change.keys() for variable, change in changes.items()}
            for name, changes in self.scenarios.items()
        }

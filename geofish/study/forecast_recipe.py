"""The keys of a recipe that has `forecast`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from geofish.core.documents import Section, Text, When, as_list
from geofish.forecast.options import DEFAULT_MODELS, Forecasting, Learning
from geofish.model.options import Names
from geofish.study.recipe import (
    CubeRecipe,
    GridSection,
    TableSection,
    ZonesSection,
    as_defaults,
    as_sections,
    by_name,
)


class LandingsSection(TableSection):
    level: str | None = None
    """Which places to take from an [OpenSTAT table](records.md#openstat), such as `province`."""


class Regrouping(Section):
    where: Annotated[dict[Text, Names], Field(min_length=1)]
    """The labels of the rows to move: `{province: Sulu}`."""
    set: Annotated[dict[Text, Text], Field(min_length=1)]
    """Their new labels: `{region: BARMM}`."""


class PanelsSection(Section):
    regroup: list[Regrouping] = []
    """Changes of labels, applied in turn before summing."""
    absent: Literal["missing", "zero"] = "missing"
    """`zero` if a step without a record had no catch."""


class ForecastSection(Forecasting):
    by: Annotated[list[Text], BeforeValidator(as_list)] = []
    """The columns that tell the panels apart, the broadest first. There is a total for each of
    their beginnings, and one of all."""


class TestSection(Section):
    start: When | None = None
    """The test's first step. Default: that of the last 15% of the years."""
    end: When | None = None
    """The test's last step."""


class SplitsSection(Section):
    start: When | None = None
    """The first step of validation. Default: after 70% of the years."""
    test: TestSection = Field(default_factory=TestSection)
    """The steps that are set aside."""


def _kind_of_zones(value: Any) -> str:
    """The tags look like types, which error messages leave out."""
    has_sets = isinstance(value, dict) and all(
        isinstance(own, dict | ZonesSection) for own in value.values()
    )
    return "[sets]" if has_sets and "within" not in value else "[one]"


Zones = Annotated[
    Annotated[ZonesSection, Tag("[one]")] | Annotated[dict[Text, ZonesSection], Tag("[sets]")],
    Discriminator(_kind_of_zones),
]


class ForecastRecipe(CubeRecipe):
    """A study of how much will be landed."""

    zones: Zones | None = None
    """[One set](zones.md#in-a-recipe), or a set for each label of one column. Zones are named as
    the labels of another column, in any letter case; a single zone serves all."""
    grid: GridSection | None = None
    """The cells of the cube, if there are `variables`."""
    records: Annotated[list[LandingsSection], BeforeValidator(as_sections), Field(min_length=1)]
    """The tables of landings."""
    prepare: PanelsSection = Field(default_factory=PanelsSection)
    """What is done to the landings."""
    target: Text = "catch"
    """The column to forecast."""
    features: Annotated[list[Text] | None, BeforeValidator(as_list)] = None
    """The variables that the learners may use. Default: all."""
    forecast: Annotated[ForecastSection, BeforeValidator(as_defaults)]
    """How to [forecast](forecasts.md)."""
    models: Annotated[dict[Text, Learning], by_name({})] = dict.fromkeys(DEFAULT_MODELS, Learning())
    """[Learners](models.md#learners), or names of your own, each with its making. `[]` runs the
    baselines alone."""
    validation: SplitsSection = Field(default_factory=SplitsSection)
    """Where training, validation and the test divide."""

    @model_validator(mode="after")
    def _has_a_cube_if_any(self) -> Self:
        if self.variables and self.grid is None:
            raise ValueError(
                "`variables` need a `grid`, such as {resolution: 0.25} around the zones."
            )
        if lagged := [name for name, variable in self.variables.items() if variable.lags]:
            raise ValueError(
                f"Leave out the `lags` of {lagged[0]}: a forecast takes a `window` of each "
                "variable."
            )
        return self

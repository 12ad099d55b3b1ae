"""The keys of a recipe that say what to do with its model: scenarios, outlook, indicators."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, model_validator

from geofish.core.documents import Number, Section, Text, When, as_list
from geofish.model.options import Names
from geofish.scenarios.sweeps import swept
from geofish.study.sections import VariableSection, Years, ZonesSection, as_years

ByDepth = dict[Number, Number]
Span = Annotated[Years | None, BeforeValidator(as_years)]


def _as_amount(value: Any) -> Any:
    """Told apart here, as a union's error would list what is wrong with it as each of the three."""
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return VariableSection.model_validate(value)
    kind: Any = ByDepth if isinstance(value, dict) else Number | None
    return TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(value)


Amount = Annotated[Any, PlainValidator(_as_amount)]


class ChangeSection(Section):
    replace: VariableSection | None = None
    """Another model run: the variable is built again with these keys in place of its own."""
    scale: Amount = None
    """A factor: a number, a field, or numbers by depth. A list is a sweep."""
    add: Amount = None
    """Added after `scale`, in the variable's unit: a number, a field, or numbers by depth. A list
    is a sweep."""
    profile: ByDepth | None = None
    """The share of the change at each depth: `{0: 1, 200: 0.4, 1000: 0}`."""
    trend: VariableSection | None = None
    """A field of rates, whose unit says their span: `degC/decade`."""
    since: Span = None
    """The years that the trend counts from, which should be the cube's own."""
    until: Span = None
    """The years that the trend counts to. A list is a sweep."""
    future: VariableSection | None = None
    """A climate model's later years, for [change factors](scenarios.md#changes)."""
    historical: VariableSection | None = None
    """The same model in the cube's years. It has the files or source of `future`, unless it names
    its own."""
    method: Literal["difference", "ratio"] | None = None
    """The kind of change factor. Default: `ratio` for chlorophyll, oxygen, productivity, nitrate,
    phosphate and rain; else `difference`."""
    cap: Number | None = None
    """A ratio stays between this and its inverse. Default: 4."""

    def fields(self) -> dict[str, VariableSection]:
        return {key: value for key, value in self if isinstance(value, VariableSection)}


class ProductSection(Section):
    forecast: VariableSection
    """The forecast product, which has its variable's keys but for those that it gives."""
    hindcast: VariableSection | None = None
    """Its past forecasts, from which its bias is taken. Default: the forecast's own past."""


class OutlookSection(Section):
    end: When | None = None
    """The last step to map. Default: the cube's last."""
    variables: dict[Text, ProductSection] = {}
    """The forecast of each variable that has one."""

    @model_validator(mode="after")
    def _has_an_end(self) -> OutlookSection:
        if bool(self.end) != bool(self.variables):
            raise ValueError("Give the forecast's `end` and its `variables`, or neither.")
        return self


class CompositesSection(Section):
    index: Text
    """The variable of the cube to divide the steps by."""
    threshold: Annotated[Number, Field(gt=0)] = 0.5
    """A step is high at or above this, and low at or below its negative."""
    names: tuple[Text, Text] = ("high", "low")
    """What the high and the low steps are called."""


class IndicatorsSection(Section):
    zones: ZonesSection | None = None
    """The zones to report on. Default: the study's."""
    threshold: Number | None = None
    """The least prediction of a suitable cell. Default: the training records' mean."""
    by: Literal["step", "year", "period"] = "step"
    """The time that a row stands for."""


class UncertaintySection(Section):
    replicates: Annotated[int, Field(ge=0, le=1000)] = 30
    """The fits of the bootstrap, 5 or more; 0 gives the prediction intervals alone."""
    blocks: Literal["squares", "years"] = "squares"
    """What is drawn again. There must be 10 or more."""
    degrees: Annotated[Number, Field(ge=0.01, le=90)] | None = None
    """The side of a square. Default: the largest that makes 30 squares."""


def _as_section(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def _swept(value: Any) -> Any:
    return swept(value) if isinstance(value, dict) else value


Switch = BeforeValidator(_as_section)


class Projecting(Section):
    scenarios: Annotated[dict[Text, dict[Text, ChangeSection]], BeforeValidator(_swept)] = {}
    """Under each [scenario's](scenarios.md) name, a change for each of its variables."""
    reference: Text = "baseline"
    """The scenario that changes are taken from, such as an ocean model's control run."""
    ensembles: Annotated[dict[Text, Names], Field(max_length=20)] = {}
    """Under each name, the scenarios of [several climate
    models](scenarios.md#several-climate-models)."""
    keep_position: bool = False
    """Let models that [know the place](scenarios.md#position) map scenarios."""
    novelty: Annotated[list[Literal["mess", "exdet", "aoa"]], BeforeValidator(as_list)] = []
    """More measures of [novelty](scenarios.md#novelty) to map."""
    uncertainty: Annotated[UncertaintySection | None, Switch] = None
    """Map the [uncertainty](scenarios.md#uncertainty) of the prediction and its changes."""
    indicators: Annotated[IndicatorsSection | None, Switch] = None
    """Tabulate the [range and its shift](scenarios.md#indicators), as a recipe with scenarios
    always does."""
    outlook: Annotated[OutlookSection | None, Switch] = None
    """Map the latest step, and the [next season](scenarios.md#next-season)."""
    composites: CompositesSection | None = None
    """Map the [departures](scenarios.md#composites) in the high and the low steps of a climate
    index."""

    def projected_fields(self) -> list[VariableSection]:
        """Every field that is read besides the cube's own."""
        changes = [change for own in self.scenarios.values() for change in own.values()]
        products = self.outlook.variables.values() if self.outlook else ()
        return [
            *(field for change in changes for field in change.fields().values()),
            *(field for own in products for field in (own.forecast, own.hindcast) if field),
        ]

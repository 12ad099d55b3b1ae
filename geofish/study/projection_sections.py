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
    scale: Amount = None
    add: Amount = None
    profile: ByDepth | None = None
    trend: VariableSection | None = None
    since: Span = None
    until: Span = None
    future: VariableSection | None = None
    historical: VariableSection | None = None
    method: Literal["difference", "ratio"] | None = None
    cap: Number | None = None

    def fields(self) -> dict[str, VariableSection]:
        return {key: value for key, value in self if isinstance(value, VariableSection)}


class ForecastSection(Section):
    forecast: VariableSection
    hindcast: VariableSection | None = None


class OutlookSection(Section):
    end: When | None = None
    variables: dict[Text, ForecastSection] = {}

    @model_validator(mode="after")
    def _has_an_end(self) -> OutlookSection:
        if bool(self.end) != bool(self.variables):
            raise ValueError("Give the forecast's `end` and its `variables`, or neither.")
        return self


class CompositesSection(Section):
    index: Text
    threshold: Annotated[Number, Field(gt=0)] = 0.5
    names: tuple[Text, Text] = ("high", "low")


class IndicatorsSection(Section):
    zones: ZonesSection | None = None
    threshold: Number | None = None
    by: Literal["step", "year", "period"] = "step"


class UncertaintySection(Section):
    replicates: Annotated[int, Field(ge=0, le=1000)] = 30
    blocks: Literal["squares", "years"] = "squares"
    degrees: Annotated[Number, Field(ge=0.01, le=90)] | None = None


def _as_section(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def _swept(value: Any) -> Any:
    return swept(value) if isinstance(value, dict) else value


Switch = BeforeValidator(_as_section)


class Projecting(Section):
    scenarios: Annotated[dict[Text, dict[Text, ChangeSection]], BeforeValidator(_swept)] = {}
    reference: Text = "baseline"
    ensembles: Annotated[dict[Text, Names], Field(max_length=20)] = {}
    keep_position: bool = False
    novelty: Annotated[list[Literal["mess", "exdet", "aoa"]], BeforeValidator(as_list)] = []
    uncertainty: Annotated[UncertaintySection | None, Switch] = None
    indicators: Annotated[IndicatorsSection | None, Switch] = None
    outlook: Annotated[OutlookSection | None, Switch] = None
    composites: CompositesSection | None = None

    def projected_fields(self) -> list[VariableSection]:
        """Every field that is read besides the cube's own."""
        changes = [change for own in self.scenarios.values() for change in own.values()]
        products = self.outlook.variables.values() if self.outlook else ()
        return [
            *(field for change in changes for field in change.fields().values()),
            *(field for own in products for field in (own.forecast, own.hindcast) if field),
        ]

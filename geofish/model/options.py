"""How a model is to be made and judged: the options of `fit` and `compare`, and of a recipe."""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from geofish.core.documents import Number, Section, Text, When, as_list
from geofish.core.feature import POSITION
from geofish.learners.registry import learner_named

Scheme = Literal["years", "blocks", "consecutive", "rolling", "shuffled"]
FamilyName = Literal["hurdle", "tweedie", "negative_binomial", "poisson", "gamma"]
Power = Annotated[Number, Field(gt=1, lt=2)]
Cycle = Literal["month", "quarter"]
Share = Annotated[Number, Field(ge=0, le=1)]
Names = Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]
FoldCount = Annotated[int, Field(ge=2, le=20)]
MOST_TRIALS = 10_000


def _as_quantiles(value: Any) -> Any:
    """A tertile is written 1/3."""
    values = value if isinstance(value, list | tuple) else [value]
    return [
        float(Fraction(v))
        if isinstance(v, str) and v.replace("/", "", 1).isdigit() and v[-2:] != "/0"
        else v
        for v in values
    ]


class Grades(Section):
    quantiles: Annotated[
        list[Annotated[Number, Field(gt=0, lt=1)]], BeforeValidator(_as_quantiles)
    ] = [1 / 3]
    by: Cycle | None = None

    @field_validator("quantiles")
    @classmethod
    def _rise(cls, quantiles: list[float]) -> list[float]:
        if not 1 <= len(quantiles) <= 9 or sorted(set(quantiles)) != quantiles:
            raise ValueError(f"Found {quantiles}; expected 1 to 9 shares, each above the last.")
        return quantiles


class Screen(Section):
    method: Literal["spearman", "pearson"] = "spearman"
    relevance: Share | None = None
    correlation: Share | None = None
    vif: Annotated[Number, Field(gt=1)] | None = None
    backward: bool = False
    prefer: Annotated[list[Text], BeforeValidator(as_list)] = []
    keep: Annotated[list[Text], BeforeValidator(as_list)] = []


class Range(Section):
    """Of whole numbers if both ends are written so. A grid takes `steps` values from it."""

    low: int | Number
    high: int | Number
    log: bool = False
    steps: Annotated[int, Field(ge=2, le=100)] = 3

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("Expected `low` below `high`, and with `log`, above 0.")
        return self


class Tune(Section):
    method: Literal["optuna", "grid"] = "optuna"
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] = 20
    space: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] | None = None
    folds: FoldCount = 3
    scheme: Scheme | None = None
    metric: str | None = None


def _as_tune(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"method": value} if isinstance(value, str) else value


class Fitting(Section):
    """What may be said for one model, or for all at once."""

    family: FamilyName | None = None
    power: Power | None = None
    effort: Literal["offset", "weight"] | None = None
    map_effort: Annotated[Number, Field(gt=0)] | None = None
    by: Text | None = None
    scaling: Literal["none", "standard", "minmax", "quantile"] | None = None
    cyclic: dict[Text, Annotated[Number, Field(gt=0)]] | Literal[False] | None = None
    location: Annotated[list[Text], Field(min_length=2, max_length=2)] | None = None
    screen: Screen | None = None
    tune: Annotated[Tune | None, BeforeValidator(_as_tune)] = None


class Method(Fitting):
    """One model's making. `model` is a learner's name or an estimator."""

    model: Any = None
    features: Names | None = None
    settings: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    def wants(self, need: str) -> bool:
        """One of a registry row's `needs`."""
        is_named = isinstance(self.model, str)
        return is_named and learner_named(self.model).wants(need, self.settings)

    @property
    def place(self) -> list[str]:
        """The columns that a spatial learner takes distances from; none for any other."""
        return (self.location or list(POSITION)) if self.wants("place") else []

    @property
    def plain_features(self) -> list[str]:
        return [name for name in self.features or () if name not in (self.by, *self.place)]

    def changed(self, **keys: Any) -> Method:
        return self.model_copy(update=keys)


class TestPeriod(Section):
    start: When | None = None
    end: When | None = None
    share: Annotated[Number, Field(gt=0, le=0.5)] | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.share and (self.start or self.end):
            raise ValueError("Give a `share` of the cells, or a period, but not both.")
        return self


class Validation(Section):
    test: TestPeriod | Literal[False] | None = None
    scheme: Scheme | None = None
    folds: FoldCount = 4
    degrees: Annotated[Number, Field(ge=0.01, le=90)] | None = None
    also: Annotated[list[Scheme], BeforeValidator(as_list)] = ["shuffled"]
    group: Text | None = None
    metric: str | None = None
    map_degrees: Annotated[Number, Field(ge=0.01, le=90)] | None = None

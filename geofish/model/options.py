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
    """The cuts in the training target; a value above a cut has the higher grade. A tertile is
    written `1/3`. Default: `1/3`."""
    by: Cycle | None = None
    """Take the cuts within each season."""

    @field_validator("quantiles")
    @classmethod
    def _rise(cls, quantiles: list[float]) -> list[float]:
        if not 1 <= len(quantiles) <= 9 or sorted(set(quantiles)) != quantiles:
            raise ValueError(f"Found {quantiles}; expected 1 to 9 shares, each above the last.")
        return quantiles


class Screen(Section):
    method: Literal["spearman", "pearson"] = "spearman"
    """The kind of correlation."""
    relevance: Share | None = None
    """Leave out a feature whose absolute correlation with the target is below this; of several
    classes, with any one."""
    correlation: Share | None = None
    """Leave out a feature whose absolute correlation with a better one is above this."""
    vif: Annotated[Number, Field(gt=1)] | None = None
    """Leave out features whose variance inflation factor is above this, one at a time: the least
    preferred, and of those the highest."""
    backward: bool = False
    """Leave out features one at a time, for as long as the score in three inner folds gets no
    worse."""
    prefer: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Of two features, the earlier here is the better, and otherwise the more relevant."""
    keep: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Features that always stay."""


class Range(Section):
    """Of whole numbers if both ends are written so. A grid takes `steps` values from it."""

    low: int | Number
    """The least value."""
    high: int | Number
    """The greatest value."""
    log: bool = False
    """Search on a logarithmic scale."""
    steps: Annotated[int, Field(ge=2, le=100)] = 3
    """How many values a grid takes."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("Expected `low` below `high`, and with `log`, above 0.")
        return self


class Tune(Section):
    method: Literal["optuna", "grid"] = "optuna"
    """How to [search](validation.md#tuning)."""
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] = 20
    """How many settings Optuna tries."""
    space: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] | None = None
    """The values or the range of each setting. Default: the learner's own, less any `settings`."""
    folds: FoldCount = 3
    """The inner folds that score a trial."""
    scheme: Scheme | None = None
    """How those are cut. Default: the validation's."""
    metric: str | None = None
    """What a trial is scored by. Default: the validation's."""


def _as_tune(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"method": value} if isinstance(value, str) else value


class Fitting(Section):
    """What may be said for one model, or for all at once."""

    family: FamilyName | None = None
    """The likelihood for [amounts with many zeros](abundance.md#zeros-and-effort). Default: least
    squares."""
    power: Power | None = None
    """The Tweedie's. Default: that of the greatest likelihood."""
    effort: Literal["offset", "weight"] | None = None
    """Whether the target is in proportion to the column `effort`, or each row weighs by it."""
    map_effort: Annotated[Number, Field(gt=0)] | None = None
    """Under an offset, the effort that the maps are for. Default: 1,000 hooks, or 1 of any other
    unit."""
    by: Text | None = None
    """`month`, `quarter` or a column of levels: [a model for each](models.md#options)."""
    scaling: Literal["none", "standard", "minmax", "quantile"] | None = None
    """Of the features; `quantile` is to a normal distribution, and flat beyond the data. Default:
    `none` for trees, the GAM and the index; else `standard`."""
    cyclic: dict[Text, Annotated[Number, Field(gt=0)]] | Literal[False] | None = None
    """More features that wrap round, with their periods: `{direction: 360}`. `month` and `quarter`
    do, unless this is `false`."""
    location: Annotated[list[Text], Field(min_length=2, max_length=2)] | None = None
    """Two projected columns, in place of `lon` and `lat`, for a [spatial learner](spatial.md)."""
    screen: Screen | None = None
    """[Leave features out](validation.md#screening)."""
    tune: Annotated[Tune | None, BeforeValidator(_as_tune)] = None
    """[Search for settings](validation.md#tuning)."""


class Method(Fitting):
    """One model's making. In Python, `model` may also be an estimator."""

    model: Any = None
    """The [learner](models.md#learners). Default: the model's name."""
    features: Names | None = None
    """This model's own features. Default: the recipe's."""
    settings: dict[str, Any] = {}
    """The learner's [settings](models.md#learners)."""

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
    """The first date that is set aside."""
    end: When | None = None
    """The last date that is set aside."""
    share: Annotated[Number, Field(gt=0, le=0.5)] | None = None
    """In place of a period, this share of the cells, at random."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.share and (self.start or self.end):
            raise ValueError("Give a `share` of the cells, or a period, but not both.")
        return self


class Validation(Section):
    test: TestPeriod | Literal[False] | None = None
    """What is set aside. With `false`, or records without a year, nothing is, and the models are
    judged in validation. Default: the last fifth of the years."""
    scheme: Scheme | None = None
    """How the [folds](validation.md#options) are cut. Default: `years`, or without several years,
    `blocks`."""
    folds: FoldCount = 4
    """How many folds there are."""
    degrees: Annotated[Number, Field(ge=0.01, le=90)] | None = None
    """The side of a block. Default: the largest of 20, 10, 5 and so on that gives each fold three
    squares."""
    also: Annotated[list[Scheme], BeforeValidator(as_list)] = ["shuffled"]
    """More schemes, scored as `validation_SCHEME`."""
    group: Text | None = None
    """A season or a column: each score is the mean of the groups' own, without any of under ten
    rows in that split. `all` turns that off. Default: the season that the grades, or all the
    models, go `by`."""
    metric: str | None = None
    """What models and settings are chosen by: any [score](validation.md#scores) but `bias`,
    `coverage`, `recall` and `precision`. Default: `rmse` or `brier`."""
    map_degrees: Annotated[Number, Field(ge=0.01, le=90)] | None = None
    """The cells of the heat map. Default: the record's cell, or a point's degree square."""

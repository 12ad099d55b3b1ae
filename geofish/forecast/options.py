"""How forecasts are to be made: the options of `forecast_panels`, and of a recipe."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from geofish.core.documents import Number, Section, Text, as_list
from geofish.model.options import MOST_TRIALS, Range, Share

NAIVE, ETS, POOLED = BASELINES = ("seasonal_naive", "ets", "pooled")
AVERAGE, BLEND, SELECTED, BEST_ON_TEST = CHOICES = ("average", "blend", "selected", "best_on_test")
DEFAULT_MODELS = ("random_forest", "xgboost", "svm")
Trials = Annotated[int, Field(ge=1, le=MOST_TRIALS)]


class Screening(Section):
    relevance: Share = 0.1
    """The least absolute [correlation with production](forecasts.md#models) that keeps a
    variable."""
    significance: Share = 0.05
    """The level at which that correlation is tested."""
    correlation: Share | None = 0.8
    """Leave out a variable whose absolute correlation with a better one, or with time, is above
    this."""
    vif: Annotated[Number, Field(gt=1)] | None = 5
    """Leave out variables whose variance inflation factor is above this."""
    prefer: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Of two variables, the earlier here is the better."""
    keep: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Variables that always stay."""


class Learning(Section):
    """One learner's making. By default its own `space` is searched, less any `settings`."""

    model: Text | None = None
    """A [learner](models.md#learners) that needs no place. Default: the model's name."""
    settings: dict[str, Any] = {}
    """Settings that are fixed, and not searched."""
    space: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] | None = None
    """The values or the range of each setting. Default: the learner's own."""
    trials: Trials | None = None
    """This learner's own count of trials. Default: the forecast's."""


class Forecasting(Section):
    horizon: Annotated[int, Field(ge=1, le=24)] = 4
    """Steps ahead."""
    coverage: Annotated[Number, Field(ge=0.5, le=0.99)] = 0.9
    """The intervals' level."""
    window: Annotated[int, Field(ge=2, le=24)] | None = None
    """The steps that a learner sees. Default: a year."""
    trials: Trials = 20
    """The settings tried for each learner in each panel."""
    refit: Annotated[int, Field(ge=1)] | None = None
    """Fit the learners anew after so many steps of the test. Default: never."""
    nowcast: bool = True
    """Also score each learner with the ocean of the step that it predicts, as horizon 0."""
    screen: Screening | Literal[False] = Field(default_factory=Screening)
    """Which variables the learners get; with `false`, all."""

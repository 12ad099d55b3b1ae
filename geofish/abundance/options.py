"""The options of `standardise`, and of a recipe's `index`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from geofish.core.documents import Number, Section, Text, as_list
from geofish.model.options import Cycle, FamilyName, Power

Columns = Annotated[list[Text], BeforeValidator(as_list), Field(max_length=20)]


class Standardising(Section):
    catchability: Columns | None = None
    """Columns of levels. Default: any of `fleet`, `flag`, `gear`, `vessel` and `vessel_id` that
    varies."""
    covariates: Columns = Field(default_factory=list)
    """Numbers that change catchability, such as hooks between floats; each is a parabola."""
    season: Cycle | Literal[False] | None = None
    """The seasonal term. Default: as fine as the records allow."""
    at: dict[Text, Any] = Field(default_factory=dict)
    """Where terms are held; only a learner's index depends on it. Default: the level with most
    catches, or a median."""
    model: Any = "glm"
    settings: dict[str, Any] = Field(default_factory=dict)
    """The learner's [settings](models.md#learners)."""
    family: FamilyName = "tweedie"
    """The likelihood."""
    power: Power | None = None
    """The Tweedie's. Default: that of the greatest likelihood."""
    effort: Literal["weight", "offset"] | None = None
    """How effort counts. Default: `weight`, or for a negative binomial, `offset`."""
    coverage: Annotated[Number, Field(ge=0.5, lt=1)] = 0.95
    """The intervals' level."""
    resamples: Annotated[int, Field(ge=5, le=2000)] = 30
    """The refits behind a learner's intervals."""

    @property
    def is_glm(self) -> bool:
        return isinstance(self.model, str) and self.model == "glm"

    @property
    def has_offset(self) -> bool:
        """As a weight, effort keeps a few records with hardly any from setting a year's rate."""
        return self.effort == "offset" or self.family == "negative_binomial"

    @model_validator(mode="after")
    def _uses_every_key(self) -> Self:
        if self.power and self.family != "tweedie":
            raise ValueError("`power` goes with `family: tweedie`. Set that, or leave it out.")
        if self.effort == "weight" and self.has_offset:
            raise ValueError("A negative binomial counts the catch, so its effort is an offset.")
        if self.is_glm and (self.settings or "resamples" in self.model_fields_set):
            raise ValueError("The index's GLM has no `settings` and needs no `resamples`.")
        return self

"""The keys of a recipe that has `index`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from geofish.abundance.options import Standardising
from geofish.core.documents import Text
from geofish.study.recipe import (
    CubeRecipe,
    GridSection,
    RecordsSection,
    Years,
    as_defaults,
    as_sections,
)


class IndexSection(Standardising):
    model: Text = "glm"
    """Any other [learner](models.md#learners) learns the factor by which the GLM misses, which lets
    the stock move between areas."""


class IndexRecipe(CubeRecipe):
    """A study of how abundance has changed."""

    grid: GridSection | None = None
    """The areas; records outside them are left out. Default: squares of the records' largest cell,
    or 1°."""
    period: Years | None = None  # type: ignore[assignment]
    """The years to take. Default: all."""
    records: Annotated[list[RecordsSection], BeforeValidator(as_sections), Field(min_length=1)]
    """The [catch tables](records.md)."""
    target: Text = "cpue"
    """`cpue` or `catch`; in records without effort, any density."""
    index: Annotated[IndexSection, BeforeValidator(as_defaults)]
    """How to [standardise](abundance.md#a-standardised-index)."""

    @field_validator("variables", "zones", "catalogs")
    @classmethod
    def _is_unused(cls, value: Any) -> Any:
        if value:
            raise ValueError(
                "An index is made from the records alone, within any `grid`. Leave this out."
            )
        return value

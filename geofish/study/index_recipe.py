"""The keys of a recipe that has `index`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from geofish.abundance.options import Standardising
from geofish.core.documents import Text
from geofish.study.recipe import CubeRecipe, GridSection, RecordsSection, Years, as_sections


class IndexSection(Standardising):
    model: Text = "glm"


class IndexRecipe(CubeRecipe):
    """A study of how abundance has changed."""

    grid: GridSection | None = None
    period: Years | None = None  # type: ignore[assignment]
    records: Annotated[list[RecordsSection], BeforeValidator(as_sections), Field(min_length=1)]
    target: Text = "cpue"
    index: Annotated[
        IndexSection, BeforeValidator(lambda keys: {} if keys in (None, True) else keys)
    ]

    @field_validator("variables", "zones", "catalogs")
    @classmethod
    def _is_unused(cls, value: Any) -> Any:
        if value:
            raise ValueError(
                "An index is made from the records alone, within any `grid`. Leave this out."
            )
        return value

"""The keys of a recipe's `prepare`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from geofish.core.documents import Number, Section, Text, as_list

Distance = Annotated[Number, Field(gt=0, le=20_000)]


def _switched(value: Any) -> Any:
    """`true` for a section with its defaults."""
    return ({} if value else None) if isinstance(value, bool) else value


class PresenceSection(Section):
    column: Text | None = None
    above: Number = 0


class ThinSection(Section):
    """Without `km`, one record is kept in each cell of the grid."""

    km: Distance | None = None


class BackgroundSection(Section):
    """A `target_group` names species of the recipe's own tables."""

    ratio: Annotated[int, Field(ge=1, le=10_000)] = 10
    within_km: Distance | None = None
    target_group: Annotated[list[Text] | None, BeforeValidator(as_list)] = None


class PrepareSection(Section):
    overlap: Literal["once", "split", "keep"] = "once"
    presence: PresenceSection | None = None
    thin: Annotated[ThinSection | None, BeforeValidator(_switched)] = None
    background: Annotated[BackgroundSection | None, BeforeValidator(_switched)] = None
    drop_zeros: bool = False
    confidential: bool | None = None
    keep_on_land: bool = False
    exclude: Annotated[list[Literal["edge", "coast"]], BeforeValidator(as_list)] = []
    aggregate: bool = False
    climatology: bool = False
    min_effort: Annotated[Number, Field(ge=0)] = 0
    min_records: Annotated[int, Field(ge=1)] = 1
    coast_km: Annotated[Number, Field(ge=0, le=1000)] | None = None

    @model_validator(mode="after")
    def _pools_what_it_counts(self) -> Self:
        if self.min_records > 1 and not (self.aggregate or self.climatology):
            raise ValueError("`min_records` counts pooled records. Set `aggregate` to true.")
        return self

    @model_validator(mode="after")
    def _treats_the_background_alike(self) -> Self:
        for key in (
            ("aggregate", "climatology", "drop_zeros", "keep_on_land") if self.background else ()
        ):
            if getattr(self, key):
                raise ValueError(
                    f"`{key}` does not go with `background`. Leave it out; `thin` keeps one "
                    "record in a cell."
                )
        return self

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
    """The abundance that presence is taken from. Default: the catch."""
    above: Number = 0
    """A value above this is a presence."""


class ThinSection(Section):
    """Without `km`, one record is kept in each cell of the grid."""

    km: Distance | None = None
    """Keep records more than this far apart, within each step."""


class BackgroundSection(Section):
    """A `target_group` names species of the recipe's own tables."""

    ratio: Annotated[int, Field(ge=1, le=10_000)] = 10
    """The points for each presence."""
    within_km: Distance | None = None
    """Keep the points this near to a presence of any time."""
    target_group: Annotated[list[Text] | None, BeforeValidator(as_list)] = None
    """Keep the points to the places of these species' records, which share the observers' bias."""


class PrepareSection(Section):
    overlap: Literal["once", "split", "keep"] = "once"
    """How [tables that overlap](records.md#several-tables) are joined."""
    presence: PresenceSection | None = None
    """Make `presence` from an abundance."""
    thin: Annotated[ThinSection | None, BeforeValidator(_switched)] = None
    """Thin [presences without absences](abundance.md#presence-only)."""
    background: Annotated[BackgroundSection | None, BeforeValidator(_switched)] = None
    """Add points of the sea to hold [presences](abundance.md#presence-only) against."""
    drop_zeros: bool = False
    """Leave out records whose target is 0, after any pooling. The maps are then of the target where
    it is not zero, and say so."""
    confidential: bool | None = None
    """Whether the report [hides single vessels](report.md#confidential-records). Default: yes, but
    for commissions' tables and simulations."""
    keep_on_land: bool = False
    """Keep points more than 2 km inland, as a simulated study does."""
    exclude: Annotated[list[Literal["edge", "coast"]], BeforeValidator(as_list)] = []
    """Leave out records in the grid's outermost cells, or in cells that hold land."""
    aggregate: bool = False
    """Pool the records by the cube's cells and steps, keeping levels and groups apart."""
    climatology: bool = False
    """Pool them over the years too, by month or quarter, and map the cube's usual year. The target
    must be a mean, such as CPUE, and no feature an anomaly."""
    min_effort: Annotated[Number, Field(ge=0)] = 0
    """The effort that a record needs to be kept, after any pooling."""
    min_records: Annotated[int, Field(ge=1)] = 1
    """The records that a pooled one needs to be kept."""
    coast_km: Annotated[Number, Field(ge=0, le=1000)] | None = None
    """How far a point may [look for the sea](records.md#matching). Default: a cell's height, but
    from 25 to 120."""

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

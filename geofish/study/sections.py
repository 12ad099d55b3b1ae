"""The parts of a recipe that name data: a variable, zones, years."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from geofish.core.documents import Number, Section, Text, When, as_list
from geofish.model.options import Names, Share

MOST_LAG = 1000


def _as_depth(value: Any) -> Any:
    if value is None or value == "bottom":
        return value
    try:
        return TypeAdapter(Number, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError:
        raise ValueError(
            f"Found {value!r:.80}; expected a number of metres that is finite, or bottom. For a "
            "layer, use `derive: {layer_mean: [0, 100]}`."
        ) from None


class Years(Section):
    start: When
    end: When


def as_years(value: Any) -> Any:
    return value if value is None or isinstance(value, dict) else {"start": value, "end": value}


class VariableSection(Section):
    path: Text | None = None
    source: Text | None = None
    variable: Text | list[Text] | None = None
    depth: Annotated[Number | Literal["bottom"] | None, BeforeValidator(_as_depth)] = None
    derive: Any = None
    regrid: Literal["conservative", "linear", "bilinear", "nearest", "patch"] | None = None
    min_valid: Share | None = None
    min_coverage: Share | None = None
    climatology: bool | Years | None = None
    repeat: bool | None = None
    partial: bool | None = None
    lags: Annotated[list[Annotated[int, Field(ge=0, le=MOST_LAG)]], BeforeValidator(as_list)] = []
    units: Text | None = None
    quantity: str | None = None
    missing_value: Number | None = None
    valid_range: str | None = None
    depth_units: str | None = None
    step: str | None = None
    stamp: str | None = None
    select: dict[str, int | float | str] | None = None
    time_origin: When | None = None
    calendar: str | None = None
    grid_file: Text | None = None


class ShapesSection(Section):
    path: Text
    name: Text | None = None
    layer: Text | None = None
    crs: Text | None = None
    select: Names | None = None
    exclude: Names | None = None


class ZonesSection(ShapesSection):
    km: Number | None = None
    from_km: Number | None = None
    within: ShapesSection | None = None
    land: ShapesSection | None = None
    overlap: bool | None = None
    partial: bool = False

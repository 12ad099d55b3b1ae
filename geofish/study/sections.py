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
    """The first date, such as 2009, 2009-Q1, 2009-01 or 2009-01-31."""
    end: When
    """The last date, which is included."""


def as_years(value: Any) -> Any:
    return value if value is None or isinstance(value, dict) else {"start": value, "end": value}


class VariableSection(Section):
    path: Text | None = None
    """A [file](fields.md#a-tidy-field) or a glob of them, [Argo profiles](sources.md#argo), or the
    table of an [index](derived.md#climate-indices)."""
    source: Text | None = None
    """A [dataset to download](sources.md)."""
    variable: Text | list[Text] | None = None
    """The file's or the catalog's name for it, or a [known quantity](fields.md#units). Default: the
    variable's own name."""
    depth: Annotated[Number | Literal["bottom"] | None, BeforeValidator(_as_depth)] = None
    """In metres. A variable with levels needs a depth, or a derivation, to be a feature. Default:
    all levels."""
    derive: Any = None
    """[What to compute from it](derived.md)."""
    regrid: Literal["conservative", "linear", "bilinear", "nearest", "patch"] | None = None
    """How it is [put on the grid](fields.md#regridding). Default: `conservative`."""
    min_valid: Share | None = None
    """The share of a cell that must have data. Default: 0.1, or 0.25 under `linear` and `patch`."""
    min_coverage: Share | None = None
    """The share of a step that must have data. Default: 0.8."""
    climatology: bool | Years | None = None
    """Use the usual year of these years, or with `true`, of all those of a local field. This serves
    a period that the series does not cover. Default: `false`."""
    repeat: bool | None = None
    """Hold each value of a coarser series through the cube's shorter steps. Default: `false`."""
    partial: bool | None = None
    """Allow data that cover only part of the grid or the period, or a step without any value. The
    rest is missing. Default: `false`."""
    lags: Annotated[list[Annotated[int, Field(ge=0, le=MOST_LAG)]], BeforeValidator(as_list)] = []
    """Steps earlier, such as `[1, 2]`. The period's first steps then get no map and lose their
    records, so start it that much sooner."""
    units: Text | None = None
    """The true unit of the values. Default: the file's."""
    quantity: str | None = None
    """Which [known quantity](fields.md#units) this is, or `other` to take it as it is. Default:
    found by its names."""
    missing_value: Number | None = None
    """An undeclared fill value."""
    valid_range: str | None = None
    """`use` to take values outside the file's valid range as missing, or `ignore`."""
    depth_units: str | None = None
    """The unit of the vertical axis. Default: the file's."""
    step: str | None = None
    """What a time stands for: `day`, `month`, `quarter`, `year`, `8day`, `3hour` and so on, or
    `static` to drop a single time. Of a source, which of its steps to fetch."""
    stamp: str | None = None
    """Whether a time marks the `start`, `middle` or `end` of its period. Needed for multi-day
    composites without bounds, and for months stamped on the first of the next."""
    select: dict[str, int | float | str] | None = None
    """The entry to take along another dimension: `{member: 3}`."""
    time_origin: When | None = None
    """The date that a model's times count from. Default: the file's."""
    calendar: str | None = None
    """A model's calendar, such as `360_day` or `noleap`. Default: the file's."""
    grid_file: Text | None = None
    """A model's grid, for output without its positions, land mask or sea-floor depth."""


class ShapesSection(Section):
    path: Text
    """A [vector file](zones.md#reading)."""
    name: Text | None = None
    """The column of names. Default: [found](zones.md#reading)."""
    layer: Text | None = None
    """Which layer, if there are several."""
    crs: Text | None = None
    """The coordinate system, if the file states none or a wrong one. Without one, positions must be
    degrees."""
    select: Names | None = None
    """The zones to keep. Default: all."""
    exclude: Names | None = None
    """The zones to leave out."""


class ZonesSection(ShapesSection):
    km: Number | None = None
    """The shapes are land: take their [coastal waters](zones.md#coastal-waters) out to this limit,
    of up to 1,000. 200 nautical miles are 370.4."""
    from_km: Number | None = None
    """The inner limit of coastal waters, measured from all the regions. Default: 0."""
    within: ShapesSection | None = None
    """One zone, such as an EEZ. Without it, coastal waters do not stop at other countries'."""
    land: ShapesSection | None = None
    """The land to remove from coastal waters, besides the regions themselves. Default: GSHHG's, at
    about 1 km, which includes lakes and the Caspian."""
    overlap: bool | None = None
    """Give each region all the sea in its reach; otherwise each place goes to the nearest coast.
    Default: `false`."""
    partial: bool = False
    """Allow zones that reach beyond the grid."""

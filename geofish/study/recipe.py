"""The keys of a recipe, and what each may hold."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from geofish.core.documents import Number, Section, Text, as_list
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.files import existing_path, find_files
from geofish.core.grid import Grid, parse_resolution
from geofish.core.period import Period
from geofish.model.options import Fitting, Grades, Method, Names, Validation
from geofish.study.prepare_recipe import PrepareSection
from geofish.study.projection_sections import Projecting
from geofish.study.sections import VariableSection, Years, ZonesSection, as_years

_BOUNDS = ("west", "east", "south", "north")
_RESERVED = {
    *COORDINATE_FEATURES,
    *("time", "time_end", "depth", "cell_size", "catch", "effort", "cpue", "presence", "split"),
    *("zone", "prediction"),
}


# These end the names of the models that are fitted to `map_features`, or for scenarios.
OF_THE_CUBE, WITHOUT_POSITION = "_cube", "_no_position"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


def _require_file_names(kind: str, names: Mapping[str, Any]) -> None:
    for name in names:
        if not _NAME.fullmatch(name) or [other.lower() for other in names].count(name.lower()) > 1:
            raise ValueError(
                f"Cannot call a {kind} '{name}'; expected a letter, then letters, digits or "
                "underscores, differing from the other names by more than case."
            )


def as_sections(value: Any) -> Any:
    """One section, or a list; a section with a list of paths is one for each."""
    sections = value if isinstance(value, list) else [value]
    paths = [each.get("path") if isinstance(each, dict) else None for each in sections]
    return [
        part
        for section, path in zip(sections, paths, strict=True)
        for part in (
            [{**section, "path": p} for p in path] if isinstance(path, list) else [section]
        )
    ]


def as_defaults(value: Any) -> Any:
    """The key that makes a recipe's kind needs no value."""
    return {} if value in (None, True) else value


class GridSection(Section):
    """Without bounds, it goes around the recipe's zones."""

    west: Number | None = None
    """The western edge, from which the grid runs eastward."""
    east: Number | None = None
    """The eastern edge, which may lie across 180°."""
    south: Number | None = None
    """The southern edge."""
    north: Number | None = None
    """The northern edge."""
    resolution: Text
    """A cell's side in degrees; `1/12` is exact."""

    def value(self) -> Grid:
        return Grid(**self.keys())

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        missing = [key for key in _BOUNDS if getattr(self, key) is None]
        if not missing:
            self.value()
        elif len(missing) < len(_BOUNDS):
            raise ValueError(f"Give {' and '.join(missing)} too.")
        parse_resolution(self.resolution)
        return self


class PeriodSection(Years):
    step: str = "month"
    """`day`, `month`, `quarter` or `year`."""

    def value(self) -> Period:
        return Period(**self.keys())

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        self.value()
        return self


class TableSection(Section):
    path: Text
    """A table in CSV, Excel or Parquet, a glob of them, or a list."""
    species: Text | None = None
    """A published table's code, such as `ALB`; in your own, the column that holds the catch, or a
    value of the column of species."""
    unit: str | None = None
    """The unit of the catch. A weight is converted from the unit in its header; any other
    contradiction is an error. Default: the table's."""
    where: dict[Text, Names] | None = None
    """The rows to keep, by the file's own columns: `{flag: [JPN, KOR]}`."""
    columns: dict[str, Text] | None = None
    """The file's name for a [role](records.md#your-own-logbook-or-survey): `{time: set_date}`. The
    table is then read as your own."""
    date_format: str | None = None
    """A strptime format, or `excel` for day numbers in the 1900 system. Needed for those, for
    two-digit years, and if no date settles the order of day and month."""
    decimal: str | None = None
    """`.` or `,`, if no number settles it (`1,500`)."""
    encoding: str | None = None
    """Of text that is not UTF-8, such as `cp1252` or `utf-16`."""
    member: Text | None = None
    """Which table of a zip."""
    sheet: Text | None = None
    """Which sheet of a workbook. Default: the one with the header."""


class RecordsSection(TableSection):
    effort: str | None = None
    """The unit of effort, which chooses among a table's several."""
    per: Number | None = None
    """The effort that CPUE refers to. Default: 1,000 hooks, or 1 of any other unit."""
    unreported: str | None = None
    """`drop` a published table's [zeros that mean unreported](records.md#published-tables), or keep
    them as `zero`. Default: `drop`."""
    cell_size: Number | None = None
    """The rows are cells of this side, in degrees. Default: points."""
    position: str | None = None
    """Whether a cell is given by its `centre` or its `southwest` corner. Needed if every
    position is a multiple of the size."""
    degrees: str | None = None
    """`decimal` or `minutes`: whether 17.30 is 17°30'. Needed if none of 25 or more different
    decimals reaches .60."""
    crs: Text | None = None
    """The system of projected positions: `EPSG:32609` or `+proj=utm +zone=9 +units=km`."""


class MeasuredSection(Section):
    column: Text | None = None
    """The records' column. Default: the feature's name."""
    units: Text | None = None
    """Its unit, after `scale`. Needed if it stands in for a variable."""
    scale: Number = 1
    """A factor, such as −1 for depths that are written negative."""
    missing_value: Number | None = None
    """The number that stands for no measurement."""


class ValidationSection(Validation):
    independent: Annotated[Years | None, BeforeValidator(as_years)] = None
    """A year or a period that is [kept apart](validation.md#an-independent-period) even from a
    climatology."""


class ReportSection(Section):
    year: Annotated[int, Field(ge=1678, le=2261)] | None = None
    """A whole year to hold against the others."""
    models: Annotated[list[Text], BeforeValidator(as_list), Field(max_length=5)] = []
    """Up to five models to map and explain side by side."""
    explained: Annotated[list[Text] | None, BeforeValidator(as_list), Field(max_length=5)] = None
    """Those of `models`, or others, that get SHAP figures. Default: the `models`."""
    geoshapley: Text | None = None
    """The model to [explain by place](spatial.md#geoshapley). Default: a GNNWR or GWR, if there is
    one."""


def by_name(empty: Any) -> BeforeValidator:
    """A name, or a list of names, for a mapping of names to nothing in particular."""

    def as_mapping(value: Any) -> Any:
        names = as_list(value)
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            if len(set(names)) < len(names):
                raise ValueError(f"Found {names!r:.80}; expected different names.")
            value = dict.fromkeys(names)
        is_mapping = isinstance(value, dict)
        return {k: empty if v is None else v for k, v in value.items()} if is_mapping else value

    return BeforeValidator(as_mapping)


class CubeRecipe(Section):
    """What every recipe has."""

    title: Text = "geofish study"
    """The report's heading."""
    simulated: bool = False
    """Label the report, its figures, the stores and the models as made from simulated data."""
    zones: Any = None
    grid: Any = None
    period: PeriodSection
    """The time that the study covers."""
    catalogs: Annotated[list[Text], BeforeValidator(as_list)] = []
    """[Catalogs of your own](sources.md#a-catalog-of-your-own), from the recipe's folder."""
    variables: dict[Text, VariableSection] = {}
    """The cube's variables, each under a name of your choice."""
    records: Any = []
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes every random draw."""

    @field_validator("variables", "measured", check_fields=False)
    @classmethod
    def _have_usable_names(cls, variables: dict[str, Any]) -> dict[str, Any]:
        """A name becomes a folder of the cube and a column of the matched table."""
        _require_file_names("variable", variables)
        for name in variables:
            if name in _RESERVED or Feature.from_name(name).lag:
                raise ValueError(
                    f"The name '{name}' is taken by a coordinate, a lag or a column of the "
                    "records. Call the variable something else, "
                    "and name the file's with `variable`."
                )
        return variables

    @field_validator("grid")
    @classmethod
    def _has_bounds(cls, grid: GridSection, known: ValidationInfo) -> GridSection:
        if grid.west is None and known.data.get("zones", True) is None:
            raise ValueError("Give west, east, south and north, or `zones` for it to go around.")
        return grid

    def zone_sets(self) -> dict[str, ZonesSection]:
        """A single set has no name."""
        return (
            self.zones if isinstance(self.zones, dict) else {"": self.zones} if self.zones else {}
        )

    def field_sections(self) -> list[VariableSection]:
        return list(self.variables.values())

    def zone_sections(self) -> list[ZonesSection]:
        return list(self.zone_sets().values())

    def record_files(self) -> list[Path]:
        return [file for section in self.records for file in find_files(section.path)]

    def zone_files(self, sections: list[ZonesSection] | None = None) -> list[Path]:
        """A shapefile is several files of one name, and a GeoPackage's edits may be in its log."""
        sections = self.zone_sections() if sections is None else sections
        parts = (each for own in sections for each in (own, own.within, own.land))
        paths = dict.fromkeys(existing_path(part.path) for part in parts if part)
        return [
            file
            for path in paths
            for file in sorted(path.parent.iterdir())
            if file.name in (path.name, f"{path.name}-wal")
            or (path.suffix.lower() in (".shp", ".tab", ".mif") and file.stem == path.stem)
        ]

    def variable_keys(self) -> dict[str, dict[str, Any]]:
        """Each variable's keys as `build_cube` takes them."""
        return {name: variable.keys("lags") for name, variable in self.variables.items()}


class Recipe(Projecting, Fitting, CubeRecipe):
    """A study of where the fish are."""

    zones: ZonesSection | None = None
    """[The study area](zones.md#in-a-recipe). The grid then needs only its `resolution`."""
    grid: GridSection
    """The cells of the cube and the maps."""
    variables: Annotated[dict[Text, VariableSection], Field(min_length=1)]
    """The cube's variables, each under a name of your choice."""
    records: Annotated[list[RecordsSection], BeforeValidator(as_sections)] = []
    """The [catch tables](records.md). `geofish cube` needs none."""
    prepare: PrepareSection = Field(default_factory=PrepareSection)
    """What is done to the records."""
    target: Text = "cpue"
    """`cpue`, `presence` (from the catch, if the table has no such column) or another column of
    numbers. A column of 0 and 1 makes the study a classification."""
    features: Names | None = None
    """What the models [learn from](recipes.md#features). Default: every variable and lag, or all
    that are `measured`; and the `categorical`."""
    measured: Annotated[dict[Text, MeasuredSection], by_name({})] = {}
    """Features that were [measured with the catch](recipes.md#measured-features)."""
    map_features: Names | None = None
    """The features of the models that draw the maps, if the cube lacks a `measured` one."""
    categorical: Annotated[dict[Text, Text | None], by_name(None)] = {}
    """Columns of the records that hold [levels](models.md#options), each perhaps with the level to
    map: `{fleet: JP}`."""
    grades: Grades | None = None
    """Classify by quantiles of the target. With more than two grades, the report maps the
    highest."""
    models: Annotated[dict[Text, Method], by_name({}), Field(min_length=1)] = {
        "random_forest": Method(),
        "xgboost": Method(),
    }
    """[Learners](models.md#learners), or names of your own, each with its making."""
    validation: ValidationSection = Field(default_factory=ValidationSection)
    """How the models are [judged](validation.md)."""
    report: ReportSection = Field(default_factory=ReportSection)
    """What the report shows besides the usual."""
    export: Literal["csv", "parquet"] | None = None
    """Write [tables for R](records.md#tables-for-r) in this format."""

    @field_validator("models")
    @classmethod
    def _can_name_files(cls, models: dict[str, Any]) -> dict[str, Any]:
        _require_file_names("model", models)
        for name in models:
            if name.lower().endswith((OF_THE_CUBE, WITHOUT_POSITION)) or name.lower() == "selected":
                raise ValueError(f"The name '{name}' is taken. Call the model something else.")
        return models

    def independent_period(self) -> Period | None:
        years = self.validation.independent
        return Period(years.start, years.end, self.period.step) if years else None

    def field_sections(self) -> list[VariableSection]:
        return [*self.variables.values(), *self.projected_fields()]

    def zone_sections(self) -> list[ZonesSection]:
        own = self.indicators.zones if self.indicators else None
        return [*super().zone_sections(), *filter(None, [own])]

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


class GridSection(Section):
    """Without bounds, it goes around the recipe's zones."""

    west: Number | None = None
    east: Number | None = None
    south: Number | None = None
    north: Number | None = None
    resolution: Text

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

    def value(self) -> Period:
        return Period(**self.keys())

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        self.value()
        return self


class TableSection(Section):
    path: Text
    species: Text | None = None
    unit: str | None = None
    where: dict[Text, Names] | None = None
    columns: dict[str, Text] | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    member: Text | None = None
    sheet: Text | None = None


class RecordsSection(TableSection):
    effort: str | None = None
    per: Number | None = None
    unreported: str | None = None
    cell_size: Number | None = None
    position: str | None = None
    degrees: str | None = None
    crs: Text | None = None


class MeasuredSection(Section):
    column: Text | None = None
    units: Text | None = None
    scale: Number = 1
    missing_value: Number | None = None


class ValidationSection(Validation):
    independent: Annotated[Years | None, BeforeValidator(as_years)] = None


class ReportSection(Section):
    year: Annotated[int, Field(ge=1678, le=2261)] | None = None
    models: Annotated[list[Text], BeforeValidator(as_list), Field(max_length=5)] = []
    explained: Annotated[list[Text] | None, BeforeValidator(as_list), Field(max_length=5)] = None
    geoshapley: Text | None = None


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
    simulated: bool = False
    zones: Any = None
    grid: Any = None
    period: PeriodSection
    catalogs: Annotated[list[Text], BeforeValidator(as_list)] = []
    variables: dict[Text, VariableSection] = {}
    records: Any = []
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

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
    grid: GridSection
    variables: Annotated[dict[Text, VariableSection], Field(min_length=1)]
    records: Annotated[list[RecordsSection], BeforeValidator(as_sections)] = []
    prepare: PrepareSection = Field(default_factory=PrepareSection)
    target: Text = "cpue"
    features: Names | None = None
    measured: Annotated[dict[Text, MeasuredSection], by_name({})] = {}
    map_features: Names | None = None
    categorical: Annotated[dict[Text, Text | None], by_name(None)] = {}
    grades: Grades | None = None
    models: Annotated[dict[Text, Method], by_name({}), Field(min_length=1)] = {
        "random_forest": Method(),
        "xgboost": Method(),
    }
    validation: ValidationSection = Field(default_factory=ValidationSection)
    report: ReportSection = Field(default_factory=ReportSection)
    export: Literal["csv", "parquet"] | None = None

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

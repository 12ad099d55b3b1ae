"""The keys of a recipe, and what each may hold."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from geofish.core.documents import Number, Section, Text, When, as_list, merged
from geofish.core.errors import require_choice
from geofish.core.feature import COORDINATE_FEATURES, Feature
from geofish.core.files import existing_path, find_files
from geofish.core.grid import Grid, parse_resolution
from geofish.core.period import Period
from geofish.model.options import Fitting, Grades, Method, Names, Share, Validation
from geofish.study.prepare_recipe import PrepareSection

MOST_SCENARIOS = 100
MOST_LAG = 1000
_BOUNDS = ("west", "east", "south", "north")
_RESERVED = {
    *COORDINATE_FEATURES,
    *("time", "time_end", "depth", "cell_size", "catch", "effort", "cpue", "presence", "split"),
    *("zone", "prediction"),
}


# Ends the names of the models that are fitted to `map_features`.
OF_THE_CUBE = "_cube"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


def _require_file_names(kind: str, names: Mapping[str, Any]) -> None:
    for name in names:
        if not _NAME.fullmatch(name) or [other.lower() for other in names].count(name.lower()) > 1:
            raise ValueError(
                f"Cannot call a {kind} '{name}'; expected a letter, then letters, digits or "
                "underscores, differing from the other names by more than case."
            )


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


class Years(Section):
    start: When
    end: When


class PeriodSection(Years):
    step: str = "month"

    def value(self) -> Period:
        return Period(**self.keys())

    @model_validator(mode="after")
    def _is_a_period(self) -> Self:
        self.value()
        return self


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


class MeasuredSection(Section):
    column: Text | None = None
    units: Text | None = None
    scale: Number = 1
    missing_value: Number | None = None


class Change(Section):
    replace: VariableSection | None = None
    scale: Annotated[Number, Field(ge=0)] | None = None
    add: Number | None = None


def _as_years(value: Any) -> Any:
    return value if value is None or isinstance(value, dict) else {"start": value, "end": value}


class ValidationSection(Validation):
    independent: Annotated[Years | None, BeforeValidator(_as_years)] = None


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

    def record_files(self) -> list[Path]:
        return [file for section in self.records for file in find_files(section.path)]

    def zone_files(self) -> list[Path]:
        """A shapefile is several files of one name, and a GeoPackage's edits may be in its log."""
        sections = (
            each for own in self.zone_sets().values() for each in (own, own.within, own.land)
        )
        paths = dict.fromkeys(existing_path(section.path) for section in sections if section)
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


Kind = TypeVar("Kind", bound=CubeRecipe)


class Recipe(Fitting, CubeRecipe):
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
    scenarios: Annotated[dict[Text, dict[Text, Change]], Field(max_length=MOST_SCENARIOS)] = {}
    reference: Text = "baseline"
    report: ReportSection = Field(default_factory=ReportSection)
    export: Literal["csv", "parquet"] | None = None

    @field_validator("models")
    @classmethod
    def _can_name_files(cls, models: dict[str, Any]) -> dict[str, Any]:
        _require_file_names("model", models)
        for name in models:
            if name.lower().endswith(OF_THE_CUBE) or name.lower() == "selected":
                raise ValueError(f"The name '{name}' is taken. Call the model something else.")
        return models

    def independent_period(self) -> Period | None:
        years = self.validation.independent
        return Period(years.start, years.end, self.period.step) if years else None

    def field_sections(self) -> list[VariableSection]:
        """The variables, and what scenarios replace them by."""
        changes = (change for own in self.scenarios.values() for change in own.values())
        return [*self.variables.values(), *(c.replace for c in changes if c.replace)]

    def run_keys(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each scenario that replaces variables: their own keys, under the scenario's."""
        runs: dict[str, dict[str, dict[str, Any]]] = {}
        for name, changes in self.scenarios.items():
            for variable, change in changes.items():
                if change.replace is not None:
                    require_choice(f"variable in the scenario '{name}':", variable, self.variables)
                    own = change.replace.model_dump(exclude_unset=True, exclude={"lags"})
                    origins = ("path", "source") * bool({"path", "source"} & set(own))
                    keys = merged(self.variables[variable].keys("lags", *origins), own)
                    runs.setdefault(name, {})[variable] = keys
        return runs

    def scenario_changes(self, runs: Mapping[str, Any]) -> dict[str, dict[str, dict[str, Any]]]:
        """As `project` takes them, given the cube of each of the `run_keys`."""
        return {
            name: {
                variable: change.keys()
                | ({"replace": runs[name][variable]} if change.replace else {})
                for variable, change in changes.items()
            }
            for name, changes in self.scenarios.items()
        }

"""Catalogs: datasets described in YAML, so that a recipe can name them."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from geofish.core.documents import Number, Section, Text, When, merged, read_yaml, validated
from geofish.core.errors import InputError, RecipeError, require_choice, suggestion, without_secrets
from geofish.core.files import PathLike, existing_path, shipped
from geofish.core.grid import parse_resolution
from geofish.core.hashes import input_stamp
from geofish.core.quantities import identify_quantity
from geofish.core.steps import ONE_DAY, step_seconds
from geofish.sources.options import OPTION_NAMES, FileOptions

TIMELESS = ("static", "climatology")
PLACEHOLDERS = ("name", "year", "month", "day", "day_of_year")
_WEB = ("https", "http")
_SCHEMES: dict[str, tuple[str, ...]] = dict.fromkeys(("erddap", "opendap", "cmip6"), _WEB)
_SCHEMES |= {"url": (*_WEB, "ftp"), "argo": (*_WEB, "ftp"), "zarr": (*_WEB, "gs")}
Ids = Annotated[
    dict[str, Text],
    BeforeValidator(lambda ids: {"month": ids} if isinstance(ids, str) else ids),
    Field(min_length=1),
]


class Variable(Section):
    """One variable as its producer has it. `id` and `levels` override the dataset's."""

    name: Text
    units: Text
    about: Text | None = None
    id: Ids | None = None
    levels: Annotated[int, Field(ge=1, le=10_000)] | None = None
    request: Text | None = None
    accumulated: bool = False
    options: dict[str, Any] = {}


class Base(Section):
    """A file that holds the dataset up to `end`, and that the later files build on."""

    id: Text
    end: When
    file_mb: Annotated[Number, Field(gt=0)]


class Entry(Section):
    """One dataset. docs/sources.md describes the keys."""

    title: Text
    service: Literal[
        "copernicus_marine", "cds", "argo", "erddap", "opendap", "url", "zarr", "cmip6"
    ]
    id: Ids
    part: Text | None = None
    base: Base | None = None
    resolution: Text | None = None
    levels: Annotated[int, Field(ge=1, le=10_000)] = 1
    start: When | None = None
    end: When | None = None
    settles: Annotated[int, Field(ge=0, le=10_000)] = 60
    gaps: bool = False
    is_index: bool = False
    file_mb: Annotated[Number, Field(gt=0)] | None = None
    licence: Text
    citation: Text
    options: dict[str, Any] = {}
    variables: Annotated[dict[Text, Variable], Field(min_length=1)]
    presets: dict[Text, dict[str, Any]] = {}

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.resolution:
            parse_resolution(self.resolution)
        for variable in self.variables.values():
            options = {**self.options, **variable.options}
            for key in options:
                require_choice("option", key, OPTION_NAMES)
            if "step" in options:
                raise InputError("Give the step with the id, as in `id: {day: ...}`.")
            FileOptions(**options)
            for step in set(variable.id or self.id) - set(TIMELESS):
                step_seconds(step)
            for address in [
                *(variable.id or self.id).values(),
                *([self.base.id] if self.base else []),
            ]:
                self._require_address(address)
        return self

    def _require_address(self, address: str) -> None:
        schemes = _SCHEMES.get(self.service, ())
        if schemes and address.partition("://")[0] not in schemes:
            raise InputError(
                f"The id '{without_secrets(address)}' is not an address; expected one that begins "
                f"{' or '.join(f'{scheme}://' for scheme in schemes)}. For local files, give a "
                "variable a `path`."
            )
        for found in re.findall(r"\{(.*?)\}", address):
            require_choice(
                "placeholder in an id",
                found,
                PLACEHOLDERS if self.service in ("url", "opendap") else (),
            )

    @property
    def degrees(self) -> float | None:
        return parse_resolution(self.resolution) if self.resolution else None

    def final_from(self, end: np.datetime64) -> np.datetime64:
        """When the producer stops changing the data up to `end`."""
        return end + self.settles * ONE_DAY

    def key_of(self, wanted: str) -> str | None:
        """The variable or preset meant by a key, a producer's name or a quantity."""
        quantity = identify_quantity(wanted)
        by_name = {variable.name.lower(): key for key, variable in reversed(self.variables.items())}
        by_key = {key.lower(): key for key in (*self.variables, *self.presets)}
        found = (by_name | by_key).get(wanted.lower())
        # "chl" asks for a quantity, but "bottomT" for that one variable.
        is_general = quantity and wanted.lower() in ("chl", "chla", "temp", "o2", "no3", "po4")
        return found or (by_key.get(quantity.name) if quantity and is_general else None)


class _Catalog(Section):
    datasets: dict[Annotated[str, Field(pattern=r"^[A-Za-z][\w.-]*$")], Entry]


Catalog = dict[str, Entry]


def catalog_files(more: Iterable[PathLike] = ()) -> list[Path]:
    """geofish's own, those named in GEOFISH_CATALOGS, and then `more`; each a file or a folder."""
    named = [part for part in os.environ.get("GEOFISH_CATALOGS", "").split(os.pathsep) if part]
    more = [more] if isinstance(more, str | os.PathLike) else more
    places = [existing_path(place) for place in (shipped("catalogs"), *named, *more)]
    return [
        file
        for place in places
        for file in (sorted(place.glob("*.y*ml")) if place.is_dir() else [place])
    ]


def load_catalog(more: Iterable[PathLike] = ()) -> Catalog:
    """Every dataset that a recipe can name. A later file overrides an earlier one key by key."""
    return dict(_load(tuple((file, input_stamp(file)) for file in catalog_files(more))))


@lru_cache(maxsize=4)
def _load(files: tuple[tuple[Path, str], ...]) -> Catalog:
    keys: dict[str, Any] = {}
    catalog: Catalog = {}
    for file, _ in files:
        added = read_yaml(file, "catalog")
        if not isinstance(added, dict):
            raise RecipeError(f"{file} is not a catalog; expected the key `datasets`.")
        keys = merged(keys, added)
        own = added["datasets"] if isinstance(added.get("datasets"), dict) else None
        changed = own and {name: keys["datasets"][name] for name in own if name in keys["datasets"]}
        checked = validated(
            _Catalog, {**added, "datasets": changed} if own else added, f"The catalog {file}"
        )
        catalog |= checked.datasets
    return {name: entry for name, entry in catalog.items() if name in keys["datasets"]}


def find_entry(catalog: Catalog, source: str) -> tuple[str, Entry]:
    names = {name.lower(): name for name in catalog}
    if str(source).lower() not in names:
        raise InputError(
            f"No catalog has the source '{source}'. {suggestion(source, catalog)} "
            "`geofish catalog` describes them."
        )
    name = names[source.lower()]
    return name, catalog[name]


def search_catalog(catalog: Catalog, words: Iterable[str]) -> Catalog:
    """The datasets whose name, title, service, ids or variables hold every word."""

    def text_of(name: str, entry: Entry) -> str:
        variables = [f"{key} {v.name} {v.about or ''}" for key, v in entry.variables.items()]
        labels = [
            quantity.label
            for key in (*entry.variables, *entry.presets)
            if (quantity := identify_quantity(key))
        ]
        return " ".join(
            [
                name,
                entry.title,
                entry.service,
                *entry.id.values(),
                *variables,
                *entry.presets,
                *labels,
            ]
        )

    patterns = [re.compile(rf"(?<![a-z]){re.escape(word)}", re.IGNORECASE) for word in words]
    return {
        name: entry
        for name, entry in catalog.items()
        if all(pattern.search(text_of(name, entry)) for pattern in patterns)
    }

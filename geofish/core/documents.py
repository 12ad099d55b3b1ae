"""Recipes and catalogs: YAML of a bounded size, merged key by key, with plain error messages."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from geofish.core.errors import RecipeError, listing, suggestion, without_secrets
from geofish.core.period import parse_when

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_NESTING = 20
MOST_PROBLEMS_SHOWN = 8
_TYPE_NAME = re.compile(r"bool|int|float|str|Years|.*\[.*\]")


def _as_text(value: Any) -> Any:
    """YAML reads 2009 as a number, and 2009-01-31 as a date."""
    return (
        str(value)
        if isinstance(value, int | float | date) and not isinstance(value, bool)
        else value
    )


def _as_date(value: Any) -> str:
    parse_when(value)
    return str(value)


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"Found {str(value).lower()}; expected a number.")
    return value


Text = Annotated[str, BeforeValidator(_as_text)]
When = Annotated[str, BeforeValidator(_as_date)]
Number = Annotated[float, BeforeValidator(_not_boolean)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    def keys(self, *without: str) -> dict[str, Any]:
        """What the document gave, as keyword arguments; the functions hold the defaults."""
        return self.model_dump(exclude_none=True, exclude=set(without))


class _Loader(yaml.SafeLoader):
    """Refuses outsized documents, and a key given twice, of which YAML keeps the last."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise yaml.YAMLError(f"it is nested more than {MAX_NESTING} deep")
        node: Any = super().compose_node(parent, index)
        self.depth -= 1
        if not hasattr(node, "size"):
            parts = [] if isinstance(node, yaml.ScalarNode) else node.value
            parts = [n for part in parts for n in (part if isinstance(part, tuple) else [part])]
            # Aliases count as often as they are used; one that holds itself has no end.
            is_open = node.end_mark is None
            node.size = MAX_VALUES if is_open else 1 + sum(part.size for part in parts)
        if node.size >= MAX_VALUES:
            raise yaml.YAMLError(f"it holds more than {MAX_VALUES:,} values")
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                line = key.start_mark.line + 1
                raise yaml.YAMLError(f"the key '{key.value}' is given a second time on line {line}")
            seen.add(str(key.value))
        return node


# A leading zero is not octal, and a date is left for Period to read.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:int",
    lambda loader, node: int(node.value) if node.value.lstrip("+-").isdigit() else node.value,
)


def read_yaml(path: Path, kind: str) -> Any:
    """The content of a file that should hold a `kind`, such as a recipe."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise RecipeError(
            f"{path} is not a {kind}; expected a YAML file of up to {MAX_BYTES:,} bytes."
        )
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        is_invisible = re.search(rb"\xc2\xa0|\t", path.read_bytes())
        advice = "\nIt holds tabs or no-break spaces; use plain spaces." if is_invisible else ""
        raise RecipeError(f"Cannot read the {kind} {path}: {error}{advice}") from None


def merged(base: dict, override: dict) -> dict:
    """Key by key; `null` takes a key out."""
    result = dict(base)
    for key, value in override.items():
        if value is None and key in base:
            del result[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result


def validated[Checked: Section](schema: type[Checked], keys: Any, origin: str) -> Checked:
    """`keys` as a `schema`, or an error that lists what is wrong with them."""
    try:
        return schema.model_validate(keys)
    except ValidationError as error:
        raise RecipeError(f"{origin} cannot be used.\n{_explain(error, schema)}") from None


def _explain(error: ValidationError, schema: type[Section]) -> str:
    problems = error.errors()
    misspelt_in = {
        problem["loc"][:-1] for problem in problems if problem["type"] == "extra_forbidden"
    }
    lines: dict[str, str] = {}
    for problem in problems:
        place, kind = problem["loc"], problem["type"]
        found = without_secrets(repr(problem["input"]))[:80]
        if kind == "missing" and place[:-1] in misspelt_in:
            continue
        if kind == "extra_forbidden":
            text = f"Unknown key. {suggestion(place[-1], _keys_at(schema, place[:-1]))}"
        elif kind == "missing":
            text = "This key is missing."
        elif kind == "value_error":
            text = str(problem["ctx"]["error"])
        elif kind in ("model_type", "dict_type"):
            known = list(_keys_at(schema, place))
            expected = f" such as {listing(known[:5])}" if known else ""
            text = f"Found {found}; expected keys{expected}, each with its value."
        else:
            text = f"Found {found}. {problem['msg']}."
        # pydantic adds the names of the types that it tried to the path.
        name = ".".join(str(part) for part in place if not _TYPE_NAME.fullmatch(str(part)))
        lines[name] = f"  {name}: {text}"
    return "\n".join(list(lines.values())[:MOST_PROBLEMS_SHOWN])


def _keys_at(schema: type[Section], place: tuple) -> dict[str, Any]:
    """The keys of the section at a place in a document."""
    section: Any = schema
    for part in place:
        if part in section.model_fields:
            kinds, section = [section.model_fields[part].annotation], Section
            for kind in kinds:
                kinds += get_args(kind)
                if isinstance(kind, type) and not get_args(kind) and issubclass(kind, Section):
                    section = kind
    return dict(section.model_fields)

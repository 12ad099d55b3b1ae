"""From a YAML file, and those that it extends, to a checked `Recipe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from geofish.core.errors import RecipeError, listing, suggestion
from geofish.core.files import PathLike, existing_path
from geofish.study.recipe import Recipe, Section

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_NESTING = 20
MOST_PROBLEMS_SHOWN = 8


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


def load_recipe(recipe: PathLike | Mapping[str, Any], data: PathLike | None = None) -> Recipe:
    """A recipe with absolute paths: from `data`, else from the folder of the file giving them."""
    folder = None if data is None else existing_path(data)
    if isinstance(recipe, Mapping):
        keys, origin = _resolved(dict(recipe), Path.cwd(), folder, ()), "The recipe"
    else:
        keys, origin = _read(existing_path(recipe), folder, ()), f"The recipe {recipe}"
    try:
        return Recipe.model_validate(_without_empty(keys))
    except ValidationError as error:
        raise RecipeError(f"{origin} cannot be used.\n{_explain(error)}") from None


def _read(path: Path, data: Path | None, chain: tuple[Path, ...]) -> dict[str, Any]:
    path = path.resolve()
    if path in chain or len(chain) > MAX_NESTING:
        raise RecipeError(f"These recipes extend one another without end: {listing(chain)}.")
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise RecipeError(
            f"{path} is not a recipe; expected a YAML file of up to {MAX_BYTES:,} bytes."
        )
    try:
        with path.open("rb") as file:
            keys = yaml.load(file, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise RecipeError(f"Cannot read the recipe {path}: {error}") from None
    if not isinstance(keys, dict):
        raise RecipeError(
            f"{path} is not a recipe; expected keys such as grid, period and variables. "
            "`geofish init` writes one to start from."
        )
    return _resolved(keys, path.parent, data, (*chain, path))


def _resolved(
    keys: dict, folder: Path, data: Path | None, chain: tuple[Path, ...]
) -> dict[str, Any]:
    def located(section: Any) -> Any:
        if not isinstance(section, dict) or not isinstance(section.get("path"), str | Path):
            return section
        return {
            **section,
            "path": str((data or folder).resolve() / Path(section["path"]).expanduser()),
        }

    keys = dict(keys)
    if "records" in keys:
        keys["records"] = located(keys["records"])
    if isinstance(keys.get("variables"), dict):
        keys["variables"] = {name: located(section) for name, section in keys["variables"].items()}
    if (base := keys.pop("extends", None)) is None:
        return keys
    return _merged(_read(existing_path(folder / Path(str(base)).expanduser()), data, chain), keys)


def _merged(base: dict, override: dict) -> dict:
    """Key by key; `null` takes a key out."""
    merged = dict(base)
    for key, value in override.items():
        if value is None and key in base:
            del merged[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged


def _without_empty(keys: dict) -> dict:
    """A section whose lines are all commented out is as good as absent."""
    return {
        key: value
        for key, value in keys.items()
        if value is not None or key not in Recipe.model_fields
    }


def _explain(error: ValidationError) -> str:
    problems = error.errors()
    misspelt_in = {
        problem["loc"][:-1] for problem in problems if problem["type"] == "extra_forbidden"
    }
    lines: dict[str, str] = {}
    for problem in problems:
        place, kind = problem["loc"], problem["type"]
        if kind == "missing" and place[:-1] in misspelt_in:
            continue
        if kind == "extra_forbidden":
            text = f"Unknown key. {suggestion(place[-1], _keys_at(place[:-1]))}"
        elif kind == "missing":
            text = "This key is missing."
        elif kind == "value_error":
            text = str(problem["ctx"]["error"])
        elif kind in ("model_type", "dict_type"):
            expected = f" such as {listing(list(_keys_at(place))[:5])}" if _keys_at(place) else ""
            text = f"Found {problem['input']!r:.80}; expected keys{expected}, each with its value."
        else:
            text = f"Found {problem['input']!r:.80}. {problem['msg']}."
        # pydantic adds the names of the types that it tried to the path.
        name = ".".join(str(part) for part in place if part not in ("bool", "Years", "[key]"))
        lines[name] = f"  {name}: {text}"
    return "\n".join(list(lines.values())[:MOST_PROBLEMS_SHOWN])


def _keys_at(place: tuple) -> dict[str, Any]:
    """The keys of the section at a place in the recipe."""
    section: Any = Recipe
    for part in place:
        if part in section.model_fields:
            kinds, section = [section.model_fields[part].annotation], Section
            for kind in kinds:
                kinds += get_args(kind)
                if isinstance(kind, type) and not get_args(kind) and issubclass(kind, Section):
                    section = kind
    return dict(section.model_fields)

"""From a YAML file, and those that it extends, to a checked `Recipe`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geofish.core.documents import MAX_NESTING, as_list, merged, read_yaml, validated
from geofish.core.errors import RecipeError, listing
from geofish.core.files import PathLike, existing_path, expanded, shipped
from geofish.study.forecast_recipe import ForecastRecipe
from geofish.study.index_recipe import IndexRecipe
from geofish.study.recipe import Recipe

_KINDS = {"forecast": ForecastRecipe, "index": IndexRecipe}
_FIELDS = ("replace", "trend", "future", "historical", "forecast", "hindcast")


def load_recipe(
    recipe: PathLike | Mapping[str, Any], data: PathLike | None = None
) -> Recipe | ForecastRecipe | IndexRecipe:
    """A recipe with absolute paths: from `data`, else from the folder of the file giving them."""
    folder = None if data is None else existing_path(data)
    if isinstance(recipe, Mapping):
        keys, origin = _resolved(dict(recipe), Path.cwd(), folder, ()), "The recipe"
    else:
        keys, origin = _read(recipe_path(recipe), folder, ()), f"The recipe {recipe}"
    schema: Any = next((kind for key, kind in _KINDS.items() if key in keys), Recipe)
    return validated(schema, _without_empty(keys, set(schema.model_fields) - set(_KINDS)), origin)


def recipe_path(recipe: PathLike, folder: Path = Path()) -> Path:
    """A file, or else the one of geofish's own pipelines that has this name."""
    path, own = (
        folder / expanded(recipe),
        shipped("pipelines") / f"{Path(recipe).name}.yaml",
    )
    is_own = not path.is_file() and Path(recipe).name == str(recipe) and own.is_file()
    return own if is_own else existing_path(path)


def _read(path: Path, data: Path | None, chain: tuple[Path, ...]) -> dict[str, Any]:
    path = path.resolve()
    if path in chain or len(chain) > MAX_NESTING:
        raise RecipeError(f"These recipes extend one another without end: {listing(chain)}.")
    keys = read_yaml(path, "recipe")
    if not isinstance(keys, dict):
        raise RecipeError(
            f"{path} is not a recipe; expected keys such as grid, period and variables. "
            "`geofish init` writes one to start from."
        )
    is_own = path.parent == shipped("pipelines").resolve()
    return _resolved(keys, path.parent, data or (Path.cwd() if is_own else None), (*chain, path))


def _resolved(
    keys: dict, folder: Path, data: Path | None, chain: tuple[Path, ...]
) -> dict[str, Any]:
    def absolute(path: Any, start: Path) -> Any:
        if isinstance(path, list):
            return [absolute(each, start) for each in path]
        is_path = isinstance(path, str | Path)
        return str(start.resolve() / expanded(path)) if is_path else path

    def as_section(value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value

    def located(section: Any) -> Any:
        if isinstance(section, list):
            return [located(each) for each in section]
        if not isinstance(section, dict):
            return section
        return {
            key: absolute(value, data or folder) if key in ("path", "grid_file") else value
            for key, value in section.items()
        }

    def zones_located(section: Any) -> Any:
        """The zones' own files, and those of any named sets within."""
        if not isinstance(section, dict):
            return section
        return {
            key: located(as_section(value)) if key in ("within", "land") else zones_located(value)
            for key, value in located(section).items()
        }

    def changes_located(section: Any) -> Any:
        """Files at any depth; one of `_FIELDS` may be given by its path alone."""
        if not isinstance(section, dict):
            return section
        return {
            key: changes_located(as_section(value) if key in _FIELDS else value)
            for key, value in located(section).items()
        }

    keys = dict(keys)
    locators = {"records": located, "zones": zones_located, "indicators": zones_located}
    for key, locate in (
        locators | dict.fromkeys(("scenarios", "outlook"), changes_located)
    ).items():
        if key in keys:
            keys[key] = locate(keys[key])
    if isinstance(keys.get("variables"), dict):
        keys["variables"] = {name: located(section) for name, section in keys["variables"].items()}
    if catalogs := as_list(keys.get("catalogs")):
        # A catalog goes with its recipe, wherever the data are.
        keys["catalogs"] = absolute(catalogs, folder)
    if (base := keys.pop("extends", None)) is None:
        return keys
    return _overridden(_read(recipe_path(str(base), folder), data, chain), keys)


def _overridden(base: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """A variable that is given files leaves its source behind, and the other way round."""
    result = merged(base, keys)
    both = [part["variables"] for part in (keys, result) if isinstance(part.get("variables"), dict)]
    for name, own in both[0].items() if len(both) == 2 else ():
        if isinstance(own, dict) and len(given := {"path", "source"} & set(own)) == 1:
            (other,) = {"path", "source"} - given
            if own[given.pop()] is not None:
                both[1][name] = {key: value for key, value in both[1][name].items() if key != other}
    return result


def _without_empty(keys: dict, sections: set[str]) -> dict:
    """A section whose lines are all commented out is as good as absent."""
    return {key: value for key, value in keys.items() if value is not None or key not in sections}

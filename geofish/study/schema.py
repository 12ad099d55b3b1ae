"""The JSON schema of recipes, for editors. It describes what a user types, shorthands included."""

import re
from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from geofish.cube.derivations import DERIVATIONS
from geofish.learners.registry import LEARNERS
from geofish.study.forecast_recipe import ForecastRecipe
from geofish.study.index_recipe import IndexRecipe
from geofish.study.recipe import Recipe

Schema = dict[str, Any]
_TEXT: Schema = {"type": ["string", "number"]}
_NUMBER, _SWITCH, _NULL = {"type": "number"}, {"type": "boolean"}, {"type": "null"}
_DATE = {"title": "date", "type": ["string", "integer"]}
_PATH = {"title": "path", "type": "string"}
_FRACTION = {"title": "fraction", "type": "string", "pattern": r"^\d+/\d+$"}
_EXTENDS = _PATH | {
    "description": "A recipe, or the name of a pipeline, that this one [overrides key by key]"
    "(recipes.md#extending-a-recipe)."
}
_KINDS: tuple[Any, ...] = (Recipe, ForecastRecipe, IndexRecipe)
_PARTIAL = "Partial"
# pydantic leaves a limit under its own name if a validator comes before it.
_LIMITS = {
    "ge": ["minimum"],
    "gt": ["exclusiveMinimum"],
    "le": ["maximum"],
    "lt": ["exclusiveMaximum"],
    "minLength": ["minItems", "minProperties"],
    "maxLength": ["maxItems", "maxProperties"],
}


def _either(*options: Schema) -> Schema:
    return {"anyOf": list(options)}


def _widened(schema: Schema, *options: Schema) -> Schema:
    """A key's schema with more `options`. If it allowed anything, they are its only ones."""
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    own = {key: value for key, value in schema.items() if key not in notes}
    return _flat(notes | _either(*filter(None, [own]), *options))


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _or_one(schema: Schema) -> Schema:
    return _either(schema.get("anyOf", [schema])[0]["items"], schema)


def _or_names(schema: Schema) -> Schema:
    values = _either(schema["additionalProperties"], _NULL)
    return _either(_or_one(_list_of(_TEXT)), schema | {"additionalProperties": values})


# What each validator takes, from the schema of what it gives.
_SHORTHANDS: dict[str, Callable[[Schema], Schema]] = {
    "_as_text": lambda _: dict(_TEXT),
    "_as_date": lambda _: dict(_DATE),
    "_not_boolean": dict,
    "_as_depth": dict,
    "_swept": dict,
    "as_list": _or_one,
    "as_sections": _or_one,
    "as_mapping": _or_names,
    "as_years": lambda schema: _either(_DATE, schema),
    "_as_quantiles": lambda schema: _or_one(_list_of(_either(schema["items"], _FRACTION))),
    "_as_tune": lambda schema: _either(_SWITCH, {"enum": ["optuna", "grid"]}, schema),
    "_switched": lambda schema: _either(_SWITCH, schema),
    "_as_section": lambda schema: _either(_SWITCH, schema),
    "as_defaults": lambda schema: _either({"const": True}, _NULL, schema),
}


class _AsTyped(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        widened = _SHORTHANDS[schema["function"]["function"].__name__]
        return widened(super().function_before_schema(schema))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def described_sections() -> Schema:
    """The schema of each section by its name, the kinds of recipe first. Texts are Markdown."""
    _, schema = models_json_schema(
        [(kind, "validation") for kind in _KINDS], schema_generator=_AsTyped
    )
    sections = schema["$defs"]
    _add_what_types_do_not_say(sections)
    for change in (_with_standard_limits, _flat, _on_one_line):
        sections = {name: _rewritten(own, change) for name, own in sections.items()}
    return {kind.__name__: sections[kind.__name__] for kind in _KINDS} | sections


def recipe_schema() -> Schema:
    """A recipe's kind follows from its keys. One that extends another may be of any kind."""
    whole = {name: _rewritten(own, _without_links) for name, own in described_sections().items()}
    partial = {name + _PARTIAL: _rewritten(own, _as_partial) for name, own in whole.items()}
    kind = _ref("Recipe")
    for key, name in (("index", "IndexRecipe"), ("forecast", "ForecastRecipe")):
        kind = {"if": {"required": [key]}, "then": _ref(name), "else": kind}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A geofish recipe",
        "type": "object",
        "if": {"required": ["extends"]},
        "then": _either(*(_ref(own.__name__ + _PARTIAL) for own in _KINDS)),
        "else": kind,
        "$defs": whole | partial,
    }


def _add_what_types_do_not_say(sections: Schema) -> None:
    """Names from the registries, and what is settled before a recipe is validated."""

    def widen(section: str, keys: str, *options: Schema) -> None:
        for key in keys.split():
            properties = sections[section]["properties"]
            properties[key] = _widened(properties[key], *options)

    learner = {"title": "learner", "enum": list(LEARNERS)}
    name = {"enum": list(DERIVATIONS)}
    with_settings = {"type": "object", "propertyNames": name, "maxProperties": 1}
    derivation = {"title": "derivation"} | _either(name, with_settings)
    by_depth = {"type": "object", "additionalProperties": _NUMBER}
    widen("VariableSection", "derive", _or_one(_list_of(derivation)), _NULL)
    widen("ZonesSection", "within land", _PATH)
    widen("ChangeSection", "replace trend future historical", _PATH)
    widen("ChangeSection", "until", _list_of(_NUMBER))
    widen("ChangeSection", "scale add", _or_one(_list_of(_NUMBER)), by_depth, _NULL)
    widen("ChangeSection", "scale add", _ref("VariableSection"))
    widen("ProductSection", "forecast hindcast", _PATH)
    for table in ("RecordsSection", "LandingsSection"):
        widen(table, "path", _list_of(_PATH))
    for section in ("Method", "Learning", "IndexSection"):
        own = sections[section]["properties"]
        own["model"] = {key: own["model"][key] for key in ("description", "default")} | learner
    for key in ("variables", "zones", "catalogs"):
        del sections["IndexRecipe"]["properties"][key]
    for kind in _KINDS:
        recipe = sections[kind.__name__]
        for key in recipe["properties"].keys() - set(recipe["required"]):
            widen(kind.__name__, key, _NULL)
        if models := recipe["properties"].get("models"):
            models["default"] = list(kind.model_fields["models"].default)
        recipe["properties"] = {"extends": _EXTENDS} | recipe["properties"]


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy, with `change` applied to every schema in it."""
    if isinstance(schema, list):
        return [_rewritten(part, change) for part in schema]
    if not isinstance(schema, dict):
        return schema
    parts = {
        key: {name: _rewritten(own, change) for name, own in value.items()}
        if key == "properties"
        else _rewritten(value, change)
        for key, value in schema.items()
    }
    return change(parts)


def _with_standard_limits(schema: Schema) -> Schema:
    return {name: value for key, value in schema.items() for name in _LIMITS.get(key, [key])}


def _flat(schema: Schema) -> Schema:
    """Options of options become options, each once. A default of null says nothing."""
    own = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    if options := own.pop("oneOf", own.get("anyOf")):
        flat = [o for each in options for o in (each["anyOf"] if [*each] == ["anyOf"] else [each])]
        own["anyOf"] = [option for n, option in enumerate(flat) if option not in flat[:n]]
    return own


def _without_links(schema: Schema) -> Schema:
    if "description" not in schema:
        return schema
    return schema | {"description": re.sub(r"\[([^]]*)\]\(.*?\)", r"\1", schema["description"])}


def _on_one_line(schema: Schema) -> Schema:
    if "description" not in schema:
        return schema
    return schema | {"description": " ".join(schema["description"].split())}


def _as_partial(schema: Schema) -> Schema:
    """Under `extends` no key is required, and `null` takes any out."""
    own = {k: v for k, v in schema.items() if k not in ("required", "minProperties", "default")}
    if "$ref" in own:
        own["$ref"] += _PARTIAL
    if isinstance(values := own.get("additionalProperties"), dict):
        own["additionalProperties"] = _widened(values, _NULL)
    if "properties" in own:
        own["properties"] = {
            key: _widened(value, _NULL) for key, value in own["properties"].items()
        }
    return own

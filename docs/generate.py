"""Writes reference.md and recipe.schema.json from the recipe's models: `make docs`."""

import json
import re
from collections import defaultdict
from pathlib import Path

from geofish.study.schema import described_sections, recipe_schema

KINDS = {
    "Recipe": ("A habitat study", ""),
    "ForecastRecipe": ("A forecast", " of a forecast"),
    "IndexRecipe": ("An index", " of an index"),
}
INTRODUCTION = """\
# Recipe reference

<!-- `make docs` writes this page from the docstrings of the recipe's models. Edit those. -->

Every key of a [recipe](recipes.md). One with the key `forecast` is [a forecast](#a-forecast), one
with `index` is [an index](#an-index), and any other is [a habitat study](#a-habitat-study).
[recipe.schema.json](recipe.schema.json) says the same [to an editor](recipes.md#in-an-editor).
"""
TABLE_HEAD = "| Key | Type | Default | Meaning |\n|---|---|---|---|"
TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true/false"}
LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class Reference:
    """Each section is described once, under the shortest key that leads to it."""

    def __init__(self):
        self.sections = described_sections()
        self.titles, self.members = {"Years": "A span of years"}, defaultdict(list)
        for kind, (title, suffix) in KINDS.items():
            self.titles[kind], waiting = title, [(kind, ())]
            for name, path in waiting:
                self.members[kind].append((path, name))
                for key, schema in self.sections[name]["properties"].items():
                    for inner in re.findall(r"#/\$defs/(\w+)", json.dumps(schema)):
                        if inner not in self.titles:
                            self.titles[inner] = f"`{'.'.join((*path, key))}`{suffix}"
                            waiting.append((inner, (*path, key)))

    def page(self):
        parts, self.described = [INTRODUCTION], {}
        for kind, members in self.members.items():
            parts += [self.section(name, 2 if name == kind else 3) for _, name in sorted(members)]
        return "\n".join([*parts, self.section("Years", 2)])

    def section(self, name, level):
        section, rows, repeats = self.sections[name], [], defaultdict(list)
        keys, required = list(section["properties"]), section.get("required", ())
        if name in KINDS:
            keys.sort(key=lambda key: (key not in required, key))
        for key in keys:
            if "description" not in (schema := section["properties"][key]):
                raise ValueError(f"{name}.{key} needs a docstring under its field.")
            meaning, _, stated = schema["description"].partition(" Default: ")
            default = "required" if key in required else as_yaml(schema)
            cells = f"`{key}`", self.type_of(schema), stated.removesuffix(".") or default, meaning
            if (home := self.described.setdefault(cells, name)) == name:
                rows.append(f"| {' | '.join(cells)} |")
            else:
                repeats[home].append(f"`{key}`")
        parts = [
            f"{'#' * level} {self.titles[name]}",
            section.get("description"),
            *(f"As in {self.link(home)}: {', '.join(own)}." for home, own in repeats.items()),
            rows and "\n".join([TABLE_HEAD, *rows]),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def link(self, name):
        anchor = re.sub(r"[^\w -]", "", self.titles[name].lower()).replace(" ", "-")
        return f"[{re.sub('^A', 'a', self.titles[name])}](#{anchor})"

    def type_of(self, schema):
        if "title" in schema:
            return schema["title"]
        if "$ref" in schema:
            return f"keys of {self.link(schema['$ref'].rpartition('/')[2])}"
        if "anyOf" in schema:
            return self.options(schema["anyOf"])
        if values := schema.get("enum", [schema["const"]] if "const" in schema else None):
            return ", ".join(as_yaml({"default": value}) for value in values)
        match schema.get("type"):
            case "array":
                items = schema.get("items", schema.get("prefixItems", [{}])[0])
                return f"list of {self.type_of(items)}" if items else "list"
            case "object":
                values = schema["additionalProperties"]
                is_typed = isinstance(values, dict)
                return f"mapping to {self.type_of(values)}" if is_typed else "mapping"
            case [first, *_] | first:
                limits = [f"{sign} {schema[key]}" for key, sign in LIMITS.items() if key in schema]
                return f"{TYPES[first]} {' and '.join(limits)}".strip()

    def options(self, options):
        names = [self.type_of(own) for own in options if own != {"type": "null"}]
        for name in names:
            item = name.removeprefix("list of ")
            if item != name and set(item.split("; ")) <= set(names):
                names = [own for own in names if own not in item.split("; ")]
                names[names.index(name)] = f"{item}, or a list"
        return "; ".join(names)


def as_yaml(schema):
    value = schema.get("default")
    if value in (None, [], {}):
        return ""
    return f"`{json.dumps(value).replace('"', '')}`"


def generated():
    """Each file's content by its name."""
    schema = json.dumps(recipe_schema())
    return {"reference.md": Reference().page(), "recipe.schema.json": f"{schema}\n"}


if __name__ == "__main__":
    for name, content in generated().items():
        Path(__file__).with_name(name).write_text(content, encoding="utf-8")

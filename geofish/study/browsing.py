"""`catalog`: the datasets that a recipe can name, in words."""

from collections.abc import Sequence

from geofish.core.errors import InputError, without_secrets
from geofish.core.files import PathLike
from geofish.core.quantities import identify_quantity
from geofish.sources.catalog import Entry, load_catalog, search_catalog

_LOGINS = {"copernicus_marine": "a Copernicus Marine login", "cds": "a Climate Data Store token"}


def describe_catalog(words: Sequence[str], files: Sequence[PathLike]) -> list[str]:
    """Every dataset that matches in brief; one that is named, or the only match, in full."""
    catalog = load_catalog(files)
    named = {
        name: entry
        for name, entry in catalog.items()
        if [name.lower()] == [word.lower() for word in words]
    }
    found = search_catalog(catalog, words)
    if not found:
        raise InputError(
            f"No dataset matches '{' '.join(words)}'. Try fewer words; `geofish catalog` lists all."
        )
    if named or len(found) == 1:
        ((name, entry),) = (named or found).items()
        others = [other for other in found if other != name]
        return _in_full(name, entry) + ([f"Also matching: {', '.join(others)}"] if others else [])
    lines = []
    for name, entry in sorted(found.items()):
        lines += [
            f"{name}: {entry.title}",
            f"  {_summary(entry)}",
            f"  {', '.join([*entry.variables, *entry.presets])}",
        ]
    return [*lines, "`geofish catalog NAME` shows one in full."]


def _summary(entry: Entry) -> str:
    dates = entry.start and (
        f"{entry.start} to {entry.end}" if entry.end else f"from {entry.start}"
    )
    facts = [entry.resolution and f"{entry.resolution}°", " or ".join(entry.id), dates]
    return "; ".join(filter(None, [*facts, f"needs {_LOGINS.get(entry.service, 'no account')}"]))


def _in_full(name: str, entry: Entry) -> list[str]:
    lines = [f"{name}: {entry.title}", f"  {_summary(entry)}", f"  service: {entry.service}"]
    lines += [f"  id ({step}): {without_secrets(text)}" for step, text in entry.id.items()]
    lines += [f"  licence: {entry.licence}", f"  cite: {entry.citation}", "  variables:"]
    for key, variable in entry.variables.items():
        quantity, levels = identify_quantity(key), variable.levels or entry.levels
        about = variable.about or (quantity.label if quantity else key.replace("_", " "))
        depth = ", at any depth" if levels > 1 else ""
        steps = (
            f", by {' or '.join(variable.id)}"
            if variable.id and set(variable.id) != set(entry.id)
            else ""
        )
        lines.append(f"    {key}: {about}{depth}{steps} ({variable.name}, in {variable.units})")
    for key, keys in entry.presets.items():
        lines.append(
            f"    {key}: short for "
            + ", ".join(f"{k}: {v}".replace("'", "") for k, v in keys.items())
        )
    first, variable = next(iter(entry.variables.items()))
    depth = ", depth: 0" if (variable.levels or entry.levels) > 1 else ""
    run = ", select: {model: GFDL-ESM4, experiment: ssp245}" if entry.service == "cmip6" else ""
    return [*lines, f"  in a recipe: {{source: {name}, variable: {first}{depth}{run}}}"]

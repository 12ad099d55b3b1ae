"""The attributes that say where a field came from and what was done to it."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from geofish.core.quantities import identify_quantity
from geofish.core.whereabouts import file_label

if TYPE_CHECKING:
    import xarray as xr

ANCILLARIES, LINEAGE = "ancillary_variables", "lineage"
_FILE = "$file"
# A derivation's arguments that change how it is computed or returned, not what it is.
NOT_SETTINGS = ("flagged", "keep", "smooth")
AT_THE_SURFACE = {"sst": "temperature", "sss": "salinity"}
# These describe the stored numbers of a source, and would mislead about anything made from it.
_STALE = ("valid_min", "valid_max", "valid_range", "actual_range", "grid_mapping", "cell_measures")


class Origin(NamedTuple):
    """What a variable is made from. SST is the quantity temperature at the depth 0.

    `depth` is in metres, or "bottom", or "column" for all the levels; None if it is not known.
    """

    source: str
    variable: str
    quantity: str | None
    depth: float | str | None


class LostFile(NamedTuple):
    """Stands in a lineage for a file whose folder is not known, as in a cube from someone else."""

    name: str


class _Located(str):
    """A lineage as text, which has only its files' labels, and in memory alone their paths."""

    files: Mapping[str, Path]


def located(attrs: Mapping[Any, Any], files: Mapping[str, Path]) -> dict[Any, Any]:
    if LINEAGE not in attrs:
        return dict(attrs)
    text = _Located(attrs[LINEAGE])
    text.files = files
    return {**attrs, LINEAGE: text}


def source_files(*fields: xr.DataArray) -> dict[str, Path]:
    """By their labels, the paths that these fields' lineages know."""
    known = (getattr(field.attrs.get(LINEAGE), "files", {}) for field in fields)
    return {label: path for own in known for label, path in own.items()}


class Lineage(NamedTuple):
    """`steps` are derivations with their settings.

    `built` has what `build_cube` needs to make the variable called `name` again. Attributes
    outlive arithmetic, so under any other name it says only where the values began.
    """

    origins: list[Origin]
    steps: list[tuple[str, dict[str, Any]]]
    name: str | None = None
    built: dict[str, Any] | None = None

    @property
    def attrs(self) -> dict[str, str]:
        origins = [origin._asdict() for origin in self.origins]
        files: dict[str, Path] = {}
        text = json.dumps(self._asdict() | {"origins": origins}, default=partial(_written, files))
        return located({LINEAGE: text}, files)


def _written(files: dict[str, Path], value: object) -> object:
    if not isinstance(value, Path):
        return str(value)
    files[label := file_label(value)] = value
    return {_FILE: label}


def _read(files: Mapping[str, Path], keys: dict[str, Any]) -> object:
    if _FILE not in keys:
        return keys
    return files.get(keys[_FILE]) or LostFile(keys[_FILE].rpartition(" #")[0])


def lineage_of(field: xr.DataArray) -> Lineage:
    if LINEAGE not in field.attrs:
        return Lineage([_origin_of(field)], [])
    stored = json.loads(field.attrs[LINEAGE], object_hook=partial(_read, source_files(field)))
    origins = [Origin(**origin) for origin in stored["origins"]]
    if not stored["steps"] and "depth" in field.attrs:
        origins = [origin._replace(depth=_origin_of(field).depth) for origin in origins]
    steps = [(name, settings) for name, settings in stored["steps"]]
    return Lineage(origins, steps, stored["name"], stored["built"])


def _origin_of(field: xr.DataArray) -> Origin:
    quantity = identify_quantity(field.name, field.attrs)
    name, depth = quantity.name if quantity else None, field.attrs.get("depth")
    if "depth" in field.coords:
        depth = "column" if field["depth"].ndim else field["depth"].item()
    elif depth is None and name in AT_THE_SURFACE:
        depth = 0
    return Origin(
        str(field.attrs.get("source", "")),
        str(field.attrs.get("source_variable", field.name)),
        AT_THE_SURFACE.get(name or "", name),
        depth if depth is None or isinstance(depth, str) else float(depth),
    )


def traced[Function: Callable[..., Any]](derivation: Function) -> Function:
    """Note a derivation in the lineage of its result, or of the first of its results."""
    signature = inspect.signature(derivation)

    @wraps(derivation)
    def noting(*arguments: Any, **keywords: Any) -> Any:
        result, given = derivation(*arguments, **keywords), signature.bind(*arguments, **keywords)
        inputs = [lineage_of(v) for v in given.arguments.values() if hasattr(v, "dims")]
        settings = {
            key: value
            for key, value in given.arguments.items()
            if key not in NOT_SETTINGS and not hasattr(value, "dims")
        }
        lineage = Lineage(
            [origin for each in inputs for origin in each.origins],
            [*inputs[0].steps, (derivation.__name__, settings)],
        )
        if not hasattr(result, "data_vars"):
            return result.assign_attrs(lineage.attrs)
        name = next(iter(result.data_vars))
        return result.assign({name: result[name].assign_attrs(lineage.attrs)})

    return cast(Function, noting)


def derived(field: xr.DataArray, operation: str) -> dict[Any, Any]:
    """Attributes for the result of `operation` on `field`."""
    attrs = {key: value for key, value in field.attrs.items() if key not in _STALE}
    earlier = attrs.get("processing")
    return {**attrs, "processing": f"{earlier}; {operation}" if earlier else operation}


def with_ancillaries(field: xr.DataArray, **ancillaries: xr.DataArray) -> xr.Dataset:
    """A field with the counts, errors or flags that go with it, each called NAME_SUFFIX."""
    name = str(field.name or "value")
    named = {
        f"{name}_{suffix}": values.drop_attrs(deep=False).assign_attrs(
            {key: value for key, value in values.attrs.items() if key != LINEAGE}, quantity="other"
        )
        for suffix, values in ancillaries.items()
    }
    marked = field.assign_attrs({ANCILLARIES: " ".join(named)}) if named else field
    return marked.to_dataset(name=name).assign(
        {key: values.variable for key, values in named.items()}
    )


def ancillaries_of(cube: xr.Dataset, name: str) -> list[str]:
    return [
        other
        for other in str(cube[name].attrs.get(ANCILLARIES, "")).split()
        if other in cube.data_vars and other != name
    ]


def main_variables(cube: xr.Dataset) -> list[str]:
    """The variables that do not merely go with another."""
    mains: list[str] = []
    for name in sorted(
        map(str, cube.data_vars), key=lambda name: ANCILLARIES not in cube[name].attrs
    ):
        if not any(name in ancillaries_of(cube, main) for main in mains):
            mains.append(name)
    return [str(name) for name in cube.data_vars if name in mains]

"""What a recipe's `derive` can name, and how its steps are read."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from geofish.core.errors import InputError, listing, require_choice
from geofish.core.lineage import NOT_SETTINGS
from geofish.cube.derived import (
    boxes,
    departures,
    fronts,
    gaps,
    geography,
    history,
    pointwise,
    water_column,
)

MOST_STEPS = 20
_CURRENT, _WIND = (
    tuple(f"{way}ward_{kind}" for way in ("east", "north")) for kind in ("current", "wind")
)


@dataclass(frozen=True)
class Derivation:
    """`inputs` are the quantities that it takes, with None for whichever `variable` is named.

    A `column` or `map` step works on the source's own cells and steps, and a `series` step on the
    cube's. A `grid` step needs no source.
    """

    function: Callable[..., Any]
    stage: Literal["column", "map", "series", "grid"]
    inputs: tuple[str | None, ...] = (None,)


DERIVATIONS = {
    "layer_minimum": Derivation(water_column.layer_minimum, "column"),
    "layer_mean": Derivation(water_column.layer_mean, "column"),
    "heat_content": Derivation(water_column.heat_content, "column", ("temperature",)),
    "mixed_layer_depth": Derivation(
        water_column.mixed_layer_depth, "column", ("temperature", "salinity")
    ),
    "isothermal_layer_depth": Derivation(
        water_column.isothermal_layer_depth, "column", ("temperature",)
    ),
    "isotherm_depth": Derivation(water_column.isotherm_depth, "column", ("temperature",)),
    "oxycline_depth": Derivation(water_column.oxycline_depth, "column", ("oxygen",)),
    "oxygen_minimum": Derivation(water_column.oxygen_minimum, "column", ("oxygen",)),
    "oxygen_minimum_depth": Derivation(water_column.oxygen_minimum_depth, "column", ("oxygen",)),
    "current_speed": Derivation(pointwise.speed, "map", _CURRENT),
    "wind_speed": Derivation(pointwise.speed, "map", _WIND),
    "kinetic_energy": Derivation(pointwise.kinetic_energy, "map", _CURRENT),
    "eddy_kinetic_energy": Derivation(departures.eddy_kinetic_energy, "map", _CURRENT),
    "front_strength": Derivation(fronts.front_strength, "map"),
    "anomaly": Derivation(departures.anomaly, "map"),
    "log": Derivation(pointwise.log, "map"),
    "log10": Derivation(pointwise.log10, "map"),
    "box_mean": Derivation(boxes.box_mean, "map"),
    "sea_floor_depth": Derivation(geography.sea_floor_depth, "map"),
    "distance_to_shelf_break": Derivation(geography.distance_to_shelf_break, "map"),
    "distance_to_coast": Derivation(geography.distance_to_coast, "grid"),
    "lag": Derivation(history.lag, "series"),
    "rolling_mean": Derivation(history.rolling_mean, "series"),
    "fill_gaps": Derivation(gaps.fill_gaps, "series"),
}


@dataclass(frozen=True)
class Step:
    """One derivation with all its settings, defaults included."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def derivation(self) -> Derivation:
        return DERIVATIONS[self.name]

    @property
    def stage(self) -> str:
        return self.derivation.stage

    @property
    def has_reference(self) -> bool:
        return "start" in self.settings

    def __call__(self, *fields: Any, **supplied: Any) -> Any:
        accepted = inspect.signature(self.derivation.function).parameters
        extras = {name: value for name, value in supplied.items() if name in accepted}
        return self.derivation.function(*fields, **self.settings, **extras)


def read_steps(derive: Any) -> tuple[Step, ...]:
    """From a name, ``{name: settings}``, or a list of those; settings by name or in their order."""
    listed = (
        list(derive) if isinstance(derive, list | tuple) else [] if derive is None else [derive]
    )
    if len(listed) > MOST_STEPS:
        raise InputError(f"`derive` has {len(listed)} steps; the limit is {MOST_STEPS}.")
    steps = tuple(map(_read_step, listed))
    for earlier, later in pairwise(steps):
        if later.stage == "grid" or len(later.derivation.inputs) > 1:
            raise InputError(
                f"'{later.name}' follows '{earlier.name}' in `derive`; it must come first."
            )
        if earlier.stage == "series" and later.stage != "series":
            raise InputError(
                f"'{later.name}' follows '{earlier.name}' in `derive`, but it works on the "
                f"source's own cells, and '{earlier.name}' on the cube's. Put it first."
            )
        if earlier.name == "fill_gaps":
            raise InputError("'fill_gaps' must come last in `derive`, so that its marks stay true.")
    return steps


def _read_step(given: Any) -> Step:
    if isinstance(given, str):
        given = {given: None}
    if not isinstance(given, Mapping) or len(given) != 1:
        raise InputError(
            f"`derive` has {given!r:.80}; expected a name such as log, one name with its settings "
            "such as {isotherm_depth: 20}, or a list of those."
        )
    ((name, arguments),) = given.items()
    require_choice("derivation", name, DERIVATIONS)
    function = DERIVATIONS[name].function
    parameters = list(inspect.signature(function).parameters.values())[
        len(DERIVATIONS[name].inputs) :
    ]
    own = {
        parameter.name: parameter for parameter in parameters if parameter.name not in NOT_SETTINGS
    }
    if not isinstance(arguments, Mapping):
        values = (
            arguments
            if isinstance(arguments, list | tuple)
            else []
            if arguments is None
            else [arguments]
        )
        if len(values) > len(own):
            raise InputError(
                f"'{name}' got {arguments!r:.80}, but its settings are: {listing(own)}."
            )
        arguments = dict(zip(own, values, strict=False))
    for key in arguments:
        require_choice(f"setting of '{name}'", key, own)
    hints = get_type_hints(function)
    settings = {key: arguments.get(key, parameter.default) for key, parameter in own.items()}
    return Step(
        name, {key: _checked(name, key, value, hints[key]) for key, value in settings.items()}
    )


def _checked(name: str, key: str, value: Any, kind: Any) -> Any:
    if value is inspect.Parameter.empty:
        raise InputError(f"'{name}' needs its `{key}`, as in {{{name}: {{{key}: ...}}}}.")
    if key == "steps" and isinstance(value, int):
        history.require_count(value)
    if key in ("start", "end"):
        return value if value is None else str(value)
    try:
        if isinstance(value, bool):
            raise InputError(f"`{key}` of '{name}' is {str(value).lower()}; expected a number.")
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        raise InputError(
            f"`{key}` of '{name}' is {value!r:.80}. {error.errors()[0]['msg']}."
        ) from None

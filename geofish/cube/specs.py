"""How one variable of a cube is made: a recipe's keys, read and looked up in the catalog."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from geofish.core.axes import KM_PER_DEGREE
from geofish.core.errors import (
    InputError,
    listing,
    require_choice,
    require_share,
    require_type,
    suggestion,
)
from geofish.core.files import PathLike
from geofish.core.grid import Box, Grid
from geofish.core.period import Period
from geofish.core.quantities import QUANTITIES, identify_quantity
from geofish.core.steps import MIN_COVERAGE, ONE_DAY, shift_time
from geofish.cube.derivations import Step, read_steps
from geofish.cube.derived.boxes import box_of
from geofish.cube.derived.fronts import front_reach
from geofish.sources.catalog import Catalog, Entry, find_entry
from geofish.sources.options import OPTION_NAMES, FileOptions
from geofish.spatial.regridding import MIN_VALID

# Source cells kept around the grid, for interpolation and for the edges of uneven cells.
MARGIN = 2
# The packages whose code decides a variable's values.
MADE_BY = ("core", "spatial", "sources", "tables", "cube")


@dataclass(frozen=True)
class VariableSpec:
    """The keys of a recipe's variable. `inputs` are the source's variables that it reads.

    `changes` are a scenario's: a function, or None, for each input. Its `repr` names what it does.
    """

    name: str
    inputs: tuple[str, ...]
    path: PathLike | None = None
    source: str | None = None
    entry: Entry | None = None
    depth: float | str | None = None
    derive: tuple[Step, ...] = ()
    regrid: str = "conservative"
    min_valid: float | None = None
    min_coverage: float = MIN_COVERAGE
    climatology: bool | Period = False
    repeat: bool = False
    partial: bool = False
    file: FileOptions = field(default_factory=FileOptions)
    changes: tuple[Any, ...] = ()

    @property
    def origin(self) -> str:
        return str(self.path) if self.path else f"the source '{self.source}'"

    def steps(self, *stages: str) -> list[Step]:
        return [step for step in self.derive if step.stage in stages]

    def step_named(self, name: str) -> Step | None:
        return next((step for step in self.derive if step.name == name), None)

    def options_of(self, variable: str) -> FileOptions:
        """The catalog's options for one of the inputs, under the user's own."""
        if self.entry is None:
            return self.file
        known: dict[str, Any] = {"usual_units": self.entry.variables[variable].units}
        known |= {"quantity": variable} if variable in QUANTITIES else {}
        own = {key: value for key, value in vars(self.file).items() if value is not None}
        return FileOptions(
            **{**known, **self.entry.options, **self.entry.variables[variable].options, **own}
        )

    def box(self, grid: Grid) -> Box:
        """Where source cells are needed, short of the `margin`."""
        box = box_of(**step.settings) if (step := self.step_named("box_mean")) else grid.box
        shelf = self.step_named("distance_to_shelf_break")
        return box.widened(shelf.settings["max_km"] / KM_PER_DEGREE) if shelf else box

    @property
    def margin(self) -> int:
        fronts = [step for step in self.derive if step.name == "front_strength"]
        return MARGIN + sum(front_reach(max(step.settings["passes"], 0)) for step in fronts)

    def window(self, period: Period) -> Period:
        """The steps that the variable is made from, with those that it looks back to."""
        if self.climatology:
            years = period if self.climatology is True else self.climatology
            return Period(
                years.start, years.end, "quarter" if period.step == "quarter" else "month"
            )
        back = sum(
            step.settings["steps"] - (step.name == "rolling_mean")
            for step in self.derive
            if step.name in ("lag", "rolling_mean")
        )
        ahead = sum(step.settings["steps"] for step in self.derive if step.name == "lag")
        first, stop = (
            shift_time(np.array([time]), period.step, -count)[0].astype("datetime64[D]")
            for time, count in ((period.start, back), (period.stop, ahead))
        )
        return Period(first, stop - ONE_DAY, period.step)

    @property
    def references(self) -> list[Period]:
        """The periods that anomalies are taken from."""
        return [
            Period(step.settings["start"], step.settings["end"])
            for step in self.derive
            if step.has_reference
        ]


_OWN_KEYS = {f.name for f in fields(VariableSpec)} - {"name", "inputs", "entry", "file", "changes"}
_FILE_KEYS = set(OPTION_NAMES)


def read_spec(
    name: str, keys: Mapping[str, Any], period: Period, catalog: Callable[[], Catalog]
) -> VariableSpec:
    require_type(
        "A variable", keys, Mapping, "keys such as {'path': 'sst.nc'} or {'source': 'glorys'}"
    )
    keys, entry = {key: value for key, value in keys.items() if value is not None}, None
    if "source" in keys:
        keys["source"], entry = find_entry(catalog(), keys["source"])
        keys = _with_preset(name, keys, entry)
    for key in keys:
        require_choice("key", key, sorted({*_OWN_KEYS, *_FILE_KEYS, "variable"}))
    steps = tuple(_with_reference(step, period) for step in read_steps(keys.get("derive")))
    needs_no_data = bool(steps) and steps[0].stage == "grid"
    if needs_no_data and set(keys) != {"derive"}:
        raise InputError(
            f"'{steps[0].name}' comes from geofish's own coastline, so `derive` is its only key."
        )
    if not needs_no_data and not {"path", "source"} & set(keys):
        raise InputError(
            "Found neither `path` nor `source`; expected files, or a dataset that `geofish "
            "catalog` lists."
        )
    keys |= {"derive": steps, "climatology": _years(keys.get("climatology", False))}
    spec = VariableSpec(
        **{key: keys[key] for key in _OWN_KEYS & set(keys)},
        name=name,
        inputs=_inputs(name, keys, steps, entry),
        entry=entry,
        file=FileOptions(**{key: keys[key] for key in _FILE_KEYS & set(keys)}),
    )
    _require_sound(spec)
    return spec


def require_named_years(spec: VariableSpec) -> None:
    """For a service or profiles, "the whole series" would grow with each download."""
    if spec.climatology is True:
        raise InputError(
            f"A climatology of {spec.origin} needs its years, as in "
            "`climatology: {start: 2004, end: 2023}`."
        )


def _require_sound(spec: VariableSpec) -> None:
    require_choice("regridding method", spec.regrid, MIN_VALID)
    require_share("min_coverage", spec.min_coverage)
    if not (spec.depth in (None, "bottom") or isinstance(spec.depth, Real)):
        raise InputError(
            f"`depth` is {spec.depth!r:.80}; expected metres, or bottom. For a layer, use "
            "`derive: {layer_mean: [0, 100]}`."
        )
    if spec.depth is not None and (columns := spec.steps("column")):
        raise InputError(f"'{columns[0].name}' needs the whole water column. Leave out `depth`.")


def _years(years: Any) -> bool | Period:
    if isinstance(years, bool | Period):
        return years
    if not isinstance(years, Mapping) or set(years) != {"start", "end"}:
        raise InputError(f"`climatology` is {years!r}; expected true, or a start and an end.")
    return Period(**years)


def _with_reference(step: Step, period: Period) -> Step:
    """An anomaly is from the cube's own period, unless another is named."""
    if not step.has_reference:
        return step
    years = {end: step.settings[end] or str(getattr(period, end)) for end in ("start", "end")}
    return replace(step, settings=step.settings | years)


def _with_preset(name: str, keys: dict[str, Any], entry: Entry) -> dict[str, Any]:
    wanted = keys.get("variable", name)
    first = next(iter(read_steps(keys.get("derive"))), None)
    has_own_inputs = "variable" not in keys and first and first.derivation.inputs[0]
    preset = entry.presets.get(entry.key_of(wanted) or "") if isinstance(wanted, str) else None
    if preset is None or has_own_inputs:
        return keys
    # The user's own settings take the place of the preset's.
    own, usual = (read_steps(given.get("derive")) for given in (keys, preset))
    steps = [*(step for step in usual if all(step.name != other.name for other in own)), *own]
    if any(step.stage == "column" for step in own):
        preset = {key: value for key, value in preset.items() if key != "depth"}
    derive = [{step.name: step.settings} for step in steps]
    return {**preset, **keys, "variable": preset.get("variable"), "derive": derive}


def _inputs(
    name: str, keys: dict[str, Any], steps: tuple[Step, ...], entry: Entry | None
) -> tuple[str, ...]:
    usual = steps[0].derivation.inputs if steps else (None,)
    named = keys.get("variable") or [quantity or name for quantity in usual]
    named = [named] if isinstance(named, str) else list(named)
    if len(named) != len(usual):
        what = (
            f"'{steps[0].name}' takes {listing(q or 'one variable' for q in usual)}"
            if steps
            else "expected one"
        )
        raise InputError(
            f"`variable` is {listing(named)}, but {what}. Name each in a list, or leave the key "
            "out."
        )
    if entry is None:
        return tuple(named)
    only, *others = entry.variables
    # A lone variable answers to any name, unless that is another quantity's or may be a preset's.
    is_misnamed = not entry.key_of(name) and (
        identify_quantity(name) or (entry.presets and not steps)
    )
    if "variable" not in keys and usual == (None,) and not others and not is_misnamed:
        return (only,)
    for wanted in named:
        if entry.key_of(wanted) not in entry.variables:
            raise InputError(
                f"The source '{keys['source']}' has no variable '{wanted}'. "
                f"{suggestion(wanted, [*entry.variables, *entry.presets])} Name it with `variable`."
            )
    return tuple(str(entry.key_of(wanted)) for wanted in named)

"""Which of a cube's variables a change reaches, and which it can shift without their source."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import xarray as xr

from geofish.core.errors import InputError, suggestion
from geofish.core.grid import Box
from geofish.core.lineage import AT_THE_SURFACE, Lineage, Origin, lineage_of, main_variables
from geofish.core.quantities import identify_quantity
from geofish.core.steps import time_step, timing_of
from geofish.cube.columns import SURFACE_LAYER
from geofish.cube.derivations import DERIVATIONS
from geofish.cube.derived.boxes import box_of
from geofish.scenarios.changes import Change

Steps = list[tuple[str, dict[str, Any]]]
# Two products of one of these, at one depth, describe the same water.
_OF_THE_WATER = ("temperature", "salinity", "oxygen", "chlorophyll", "nitrate", "phosphate", "ph")
# Adding to a field adds as much to each of these.
AVERAGES = ("lag", "rolling_mean", "box_mean", "fill_gaps")


class Subject(NamedTuple):
    """What a scenario names: a `variable` of the cube, or else only what some are made from."""

    name: str
    variable: str | None
    origins: list[Origin]
    steps: Steps


def subject_of(name: str, cube: xr.Dataset) -> Subject:
    if name in cube.data_vars:
        return Subject(name, name, *lineage_of(cube[name])[:2])
    origins = [origin for own in main_variables(cube) for origin in lineage_of(cube[own]).origins]
    known = identify_quantity(name)
    quantity = known and AT_THE_SURFACE.get(known.name, known.name)
    found = [o for o in origins if o.variable == name or (quantity and o.quantity == quantity)]
    if known and known.name in AT_THE_SURFACE:
        found = [origin._replace(depth=0.0) for origin in found]
    elif any(origin.depth not in (None, 0) for origin in found):
        found = [o if o.depth is None else o._replace(depth="column") for o in found]
    if not found:
        names = [*main_variables(cube), *(origin.quantity or origin.variable for origin in origins)]
        raise InputError(f"Unknown variable '{name}'. {suggestion(name, names)}")
    return Subject(name, None, found, [])


def require_profile(subject: Subject, change: Change) -> None:
    is_warming = any(o.quantity == "temperature" and o.depth == "column" for o in subject.origins)
    is_number = change.scale is not None or change.add is not None
    if is_warming and is_number and not subject.steps and not change.knows_depth:
        raise InputError(
            f"'{subject.name}' is the whole water column, which does not warm alike at all depths. "
            "Give the share at each depth, such as `profile: {0: 1, 200: 0.4, 1000: 0}`."
        )


def reached_inputs(subject: Subject, lineage: Lineage, knows_depth: bool) -> list[bool]:
    """For each of a variable's inputs, whether it is the subject."""
    if subject.steps:
        is_later = lineage.steps[: len(subject.steps)] == subject.steps
        return [is_later and lineage.origins == subject.origins] * len(lineage.origins)
    return [
        any(_is_part_of(origin, own, knows_depth) for own in subject.origins)
        for origin in lineage.origins
    ]


def _is_part_of(origin: Origin, subject: Origin, knows_depth: bool) -> bool:
    is_same_data = origin[:2] == subject[:2]
    if origin.depth is None or subject.depth is None:
        return is_same_data and origin.depth == subject.depth
    if not is_same_data and not (origin.quantity == subject.quantity in _OF_THE_WATER):
        return False
    depths = origin.depth, subject.depth
    are_at_the_surface = all(not isinstance(d, str) and d <= SURFACE_LAYER for d in depths)
    return knows_depth or subject.depth in ("column", origin.depth) or are_at_the_surface


def box_among(steps: Steps) -> Box | None:
    """Where an index such as Niño 3.4 is taken, which may be far from the cube."""
    return next((box_of(**settings) for name, settings in steps if name == "box_mean"), None)


def carried(change: Change, steps: Steps, step: str) -> Change | None:
    """The change of a derived variable, if that follows from the change of its input alone."""
    for name, settings in steps:
        if name in ("lag", "rolling_mean") and change.varies_in_time:
            found = _earlier(change, name, settings, step)
        elif name in ("log", "log10") and change.add is None and not change.fields:
            factor = 1.0 if change.scale is None else float(change.scale)
            # What lies below a floor does not move with the rest.
            moves_whole = factor and not settings.get("floor")
            found = Change(add=getattr(math, name)(factor)) if moves_whole else None
        elif name == "front_strength" and not change.fields:
            found = Change(scale=change.scale)
        else:
            found = change if _passes(change, name) else None
        if found is None:
            return None
        change = found
    return change


def _passes(change: Change, step: str) -> bool:
    if step == "anomaly":
        # The usual state stays that of the unchanged ocean.
        return change.scale is None
    if step in ("box_mean", "layer_mean", "layer_minimum"):
        return not (change.fields or change.knows_depth)
    return step in AVERAGES


def _earlier(change: Change, name: str, settings: dict, step: str) -> Change | None:
    """Amounts are lagged or averaged as their variable is; before a series, its first one holds."""
    amounts = {key: getattr(change, key) for key in ("scale", "add")}
    amounts = {key: own for key, own in amounts.items() if hasattr(own, "dims") and timing_of(own)}
    steps = {time_step(own) if "time" in own.dims else timing_of(own) for own in amounts.values()}
    if steps != {step} or (name == "rolling_mean" and change.scale is not None):
        return None
    for key, own in amounts.items():
        moved = DERIVATIONS[name].function(own, **settings)
        amounts[key] = moved.fillna(own.isel(time=0, drop=True)) if "time" in own.dims else moved
    return replace(change, **amounts)

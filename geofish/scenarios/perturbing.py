"""`perturb`: a scenario's changes, made to each variable that they reach."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import xarray as xr

from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, listing
from geofish.core.feature import Feature
from geofish.core.lineage import LINEAGE, derived, lineage_of, main_variables
from geofish.core.steps import cube_step
from geofish.core.units import display_unit
from geofish.cube.building import CubePlan
from geofish.scenarios.changes import Change
from geofish.scenarios.reach import (
    AVERAGES,
    Steps,
    Subject,
    box_among,
    carried,
    reached_inputs,
    require_profile,
    subject_of,
)
from geofish.scenarios.reading import EXAMPLE, Wanted, describe_change, read_change
from geofish.scenarios.remaking import (
    as_derive,
    cut_like,
    is_made_from,
    planned_again,
    redone,
    require_as_built,
    stand_in,
)
from geofish.scenarios.spreading import in_steps_of, require_covering

Changes = Mapping[str, Mapping[str, Any]]
SHIFTED, DERIVED_AGAIN, REPLACED = "shifted", "derived again", "from another run"


@dataclass(frozen=True)
class Effect:
    """What becomes of one variable. `finish` takes that variable of each of the `plans`."""

    how: str
    finish: Callable[..., xr.DataArray]
    plans: list[CubePlan] = field(default_factory=list)
    causes: tuple[str, ...] = ()
    reads_its_source: bool = False


class Scenario(NamedTuple):
    """The changed cube, the changes in words, and how each variable that they reach was changed."""

    cube: xr.Dataset
    description: str
    reached: dict[str, str]


class _Cause(NamedTuple):
    subject: Subject
    wanted: Wanted


def perturb(cube: xr.Dataset, changes: Changes) -> xr.Dataset:
    """The cube with some variables changed, lazily, such as ``{"sst": {"add": 2.2}}``.

    A change also reaches the variables that are derived from its own, and with a `profile`, other
    depths. Every other variable stays as it is. docs/scenarios.md has the kinds of change.
    """
    cube = as_dataset(cube)
    return scenario_of(cube, changes, effects_of(cube, changes)).cube


def scenario_of(
    cube: xr.Dataset,
    changes: Changes,
    effects: Mapping[str, Effect],
    build: Callable[[CubePlan], xr.Dataset] | None = None,
) -> Scenario:
    """`build` is that of a run, whose cube has only just been made from its sources."""
    changed = {}
    for name, effect in effects.items():
        if effect.reads_its_source and build is None:
            require_as_built(cube, name)
        made = (build(plan) if build else plan.fetched().dataset for plan in effect.plans)
        values = effect.finish(*(cut_like(own[name], cube[name]) for own in made))
        attrs = derived(values, f"{effect.how}, for {_in_words(cube, changes, effect.causes)}")
        # Its source no longer gives these values.
        attrs[LINEAGE] = lineage_of(cube[name])._replace(built=None).attrs[LINEAGE]
        changed[name] = values.drop_attrs(deep=False).assign_attrs(attrs)
    reached = {name: effect.how for name, effect in effects.items()}
    return Scenario(cube.assign(changed), _in_words(cube, changes, changes), reached)


def _in_words(cube: xr.Dataset, changes: Changes, names: Collection[str]) -> str:
    alike: dict[str, list[str]] = {}
    for name in names:
        unit = display_unit(cube[name].attrs.get("units")) if name in cube.data_vars else ""
        alike.setdefault(describe_change(changes[name], unit), []).append(name)
    return "; ".join(f"{' and '.join(own)} {change}" for change, own in alike.items())


def effects_of(
    cube: xr.Dataset, changes: Changes, variables: Collection[str] | None = None
) -> dict[str, Effect]:
    """On those of the `variables` that change; by default on all. Nothing is downloaded."""
    if not isinstance(changes, Mapping) or not changes:
        raise InputError(f"Found the changes {changes!r:.80}; expected some, {EXAMPLE}.")
    subjects = [subject_of(name, cube) for name in changes]
    causes = [_Cause(own, read_change(own, changes[own.name])) for own in subjects]
    for subject, wanted in causes:
        require_profile(subject, wanted.change)
    names = dict.fromkeys([*main_variables(cube), *(name for name in changes if name in cube)])
    effects = {n: _effect_on(cube, n, causes) for n in names if variables is None or n in variables}
    return {name: effect for name, effect in effects.items() if effect}


def _effect_on(cube: xr.Dataset, name: str, causes: list[_Cause]) -> Effect | None:
    lineage = lineage_of(cube[name])
    own = next((cause for cause in causes if cause.subject.variable == name), None)
    inputs = [own] * max(len(lineage.origins), 1) if own else _causes_of_inputs(name, cube, causes)
    if not (found := list({c.subject.name: c for c in inputs if c}.values())):
        if (parent := Feature.from_name(name).variable) in [c.subject.name for c in causes]:
            raise _cannot_follow(name, parent)
        return None
    if not own and lineage.name != name:
        effect = _by_hand(cube, name, found[0])
    elif any(isinstance(cause.wanted.replacement, Mapping) for cause in found):
        effect = _from_another_run(cube, name, found[0], inputs)
    elif own:
        how = SHIFTED if own.wanted.replacement is None else REPLACED
        effect = Effect(how, _constant(_changed(cube, own)))
    else:
        changes = [cause and _as_change(cube, cause) for cause in inputs]
        effect = _from_the_source(cube, name, found[0].subject, changes)
    return effect and replace(effect, causes=tuple(cause.subject.name for cause in found))


def _causes_of_inputs(name: str, cube: xr.Dataset, causes: list[_Cause]) -> list[_Cause | None]:
    """The nearest of its ancestors that the scenario names."""
    lineage = lineage_of(cube[name])
    reaches = [reached_inputs(s, lineage, wanted.change.knows_depth) for s, wanted in causes]
    result = []
    for is_reached in zip(*reaches, strict=True):
        found = [cause for cause, is_own in zip(causes, is_reached, strict=True) if is_own]
        nearest = max((len(cause.subject.steps) for cause in found), default=0)
        found = [cause for cause in found if len(cause.subject.steps) == nearest]
        if len(found) > 1:
            raise InputError(
                f"The changes of {listing(cause.subject.name for cause in found)} all reach "
                f"'{name}'. Change one of them, or give '{name}' a change of its own."
            )
        result.append(found[0] if found else None)
    return result


def _constant(values: xr.DataArray) -> Callable[[], xr.DataArray]:
    return lambda: values


def _shifted(own: xr.DataArray, change: Change) -> xr.DataArray:
    for amount in change.fields:
        own = in_steps_of(own, amount) if "time" not in amount.dims else own
        require_covering(amount, own, f"The change of '{own.name}'")
    return change(own)


def _at_its_depth(change: Change, name: str, depth: Any) -> Change:
    if isinstance(depth, str) or not change.knows_depth:
        return change
    if depth is None:
        raise InputError(
            f"The change depends on depth, but the depth of '{name}' is not known. Give the "
            "variable a `depth`, or give a change without one."
        )
    return change.at(depth)


def _changed(cube: xr.Dataset, cause: _Cause, run: xr.DataArray | None = None) -> xr.DataArray:
    """The variable that a scenario names."""
    name, (replacement, change) = cause.subject.name, cause.wanted
    replacement = replacement if run is None else run
    own = stand_in(cube, name, replacement) if isinstance(replacement, xr.DataArray) else cube[name]
    own = own.rename(name).assign_attrs(cube[name].attrs | own.attrs)
    depth = cause.subject.origins[0].depth if cause.subject.origins else None
    has_one_depth = not isinstance(depth, str) or "depth" in own.dims
    return _shifted(own, _at_its_depth(change, name, depth if has_one_depth else None))


def _as_change(cube: xr.Dataset, cause: _Cause) -> Change:
    """To what is derived from it, a field that stands in is one that is added."""
    name = cause.subject.name
    if not isinstance(cause.wanted.replacement, xr.DataArray):
        return cause.wanted.change
    if cause.subject.variable is None:
        raise InputError(f"The cube has no '{name}' to put a field in the place of. Give a path.")
    after = _changed(cube, cause)
    before = in_steps_of(cube[name], after)
    return Change(add=(in_steps_of(after, before) - before).drop_attrs(deep=False))


def _from_the_source(
    cube: xr.Dataset, name: str, subject: Subject, changes: list[Change | None]
) -> Effect | None:
    own, lineage = cube[name], lineage_of(cube[name])
    changes = [
        change and _at_its_depth(change, name, origin.depth)
        for change, origin in zip(changes, lineage.origins, strict=True)
    ]
    first, is_at_the_floor = changes[0], lineage.origins[0].depth == "bottom"
    is_single = len(changes) == 1 and first and not (is_at_the_floor and first.knows_depth)
    steps = lineage.steps[len(subject.steps) :]
    if is_single and first and (direct := carried(first, steps, cube_step(cube))):
        is_idle = direct.scale is None and direct.add is None
        return None if is_idle else Effect(SHIFTED, _constant(_shifted(own, direct)))
    if subject.steps or not lineage.built:
        raise _cannot_follow(name, subject.name)
    box = box_among(steps)
    for amount in [amount for change in changes if change for amount in change.fields]:
        require_covering(amount, cube, f"The change of '{subject.name}'", box)
    return _built_again(cube, name, DERIVED_AGAIN, {}, tuple(changes))


def _from_another_run(
    cube: xr.Dataset, name: str, cause: _Cause, inputs: list[Any]
) -> Effect | None:
    lineage, run = lineage_of(cube[name]), cause.wanted.replacement
    if lineage.name != name or not lineage.built:
        raise InputError(
            f"'{name}' was not made by build_cube, so it cannot be built from another run. Give "
            "the replacement as a field."
        )
    if not isinstance(run, Mapping) or any(not c or c.wanted.replacement != run for c in inputs):
        raise InputError(
            f"'{name}' is made of several variables, which must all come from one run. Give "
            f"'{name}' a `replace` of its own."
        )
    if cause.subject.variable == name:
        effect = _built_again(cube, name, REPLACED, run, ())
        return replace(effect, finish=lambda *f: _changed(cube, cause, effect.finish(*f)))
    if cause.subject.steps and (cause.wanted.change.scale, cause.wanted.change.add) != (None, None):
        raise _cannot_follow(name, cause.subject.name)
    changes = [
        _at_its_depth(c.wanted.change, name, origin.depth)
        for c, origin in zip(inputs, lineage.origins, strict=True)
    ]
    run = {key: value for key, value in run.items() if key not in ("derive", "depth")}
    return _built_again(cube, name, REPLACED, run, tuple(changes))


def _built_again(
    cube: xr.Dataset, name: str, how: str, run: Mapping[str, Any], changes: tuple
) -> Effect:
    lineage = lineage_of(cube[name])
    if "derive" in run or (plain := _without_anomaly(name, lineage.steps)) is None:
        plan = planned_again(cube, lineage, run, changes)
        return Effect(how, partial(stand_in, cube, name), [plan], reads_its_source=not run)
    keys = {"derive": as_derive(plain)}
    plans = [
        planned_again(cube, lineage, {**run, **keys}, changes),
        planned_again(cube, lineage, keys),
    ]
    return Effect(how, partial(_moved_by, cube, name), plans, reads_its_source=True)


def _without_anomaly(name: str, steps: Steps) -> Steps | None:
    """An anomaly from the changed ocean's own mean would hide the change. None if there is none."""
    names = [step for step, _ in steps]
    if "anomaly" not in names:
        return None
    if later := [step for step in names[names.index("anomaly") + 1 :] if step not in AVERAGES]:
        raise InputError(
            f"'{name}' is the {later[0]} of an anomaly, which no change can be carried through. "
            f"Give '{name}' a change of its own; {{add: 0}} holds it fixed."
        )
    return [step for step in steps if step[0] != "anomaly"]


def _moved_by(
    cube: xr.Dataset, name: str, after: xr.DataArray, before: xr.DataArray
) -> xr.DataArray:
    own = cube[name]
    after, before = (in_steps_of(stand_in(cube, name, each), own) for each in (after, before))
    return own.copy(data=(own + after - before).transpose(*own.dims).data)


def _by_hand(cube: xr.Dataset, name: str, cause: _Cause) -> Effect | None:
    """Of a variable that the user made, the lineage counts only where the values bear it out."""
    own, (origins, steps, *_) = cube[name], lineage_of(cube[name])
    subject, change = cause.subject, cause.wanted.change
    is_elsewhere = subject.variable is None or origins[0].depth != subject.origins[0].depth
    if not steps and is_elsewhere and cause.wanted.replacement is None:
        return _from_the_source(cube, name, subject, [change])
    steps = steps[len(subject.steps) :]
    if (
        subject.variable is None
        or isinstance(cause.wanted.replacement, Mapping)
        or not is_made_from(own, cube[subject.variable], steps)
    ):
        raise _cannot_follow(name, subject.name)
    after = _changed(cube, cause)
    if (plain := _without_anomaly(name, steps)) is None:
        return Effect(DERIVED_AGAIN, _constant(redone(after, steps).rename(name)))
    both = (redone(each, plain) for each in (after, cube[subject.variable]))
    return Effect(SHIFTED, _constant(_moved_by(cube, name, *both)))


def _cannot_follow(name: str, changed: str) -> InputError:
    return InputError(
        f"'{name}' seems to be made from '{changed}', but the change cannot be carried over to it. "
        f"Build it with build_cube and change what it is made from, or give '{name}' a change of "
        "its own; {add: 0} holds it fixed."
    )

"""The keys of one change, checked and put in words."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from geofish.core.axes import DIMENSION_ORDER
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, UnitsError, listing, require_choice, require_type
from geofish.core.hashes import digest
from geofish.core.steps import CYCLES, all_seasons
from geofish.core.units import display_unit
from geofish.cube.derived.gaps import fill_gaps
from geofish.scenarios.changes import CONTENT, Change
from geofish.scenarios.factors import (
    USUAL_CAP,
    change_factors,
    ends_of,
    trend_change,
    years_between,
)
from geofish.scenarios.reach import Subject
from geofish.spatial.regridding import is_map

EXAMPLE = "such as {sst: {add: 2.2}} or {chl: {scale: 0.9}}"
# A climate model's coast is coarse; a cell takes the change of the nearest sea this far away.
REACH_KM = 500
_TOGETHER = (("trend", "since", "until"), ("future", "historical"))
_KEYS = ("add", "scale", "replace", "profile", *_TOGETHER[0], *_TOGETHER[1], "method", "cap")


class Wanted(NamedTuple):
    """`replacement` is a field, or the keys of a variable; `change` comes after it."""

    replacement: xr.DataArray | Mapping[str, Any] | None
    change: Change


def read_change(subject: Subject, keys: Any) -> Wanted:
    name = subject.name
    if not isinstance(keys, Mapping) or not keys:
        raise InputError(f"Found {keys!r:.80} for '{name}'; expected a change, {EXAMPLE}.")
    for key in keys:
        require_choice("change", key, _KEYS)
    _require_one_way(name, set(keys))
    if "trend" in keys:
        change = trend_change(_field(name, "trend", keys), keys["since"], keys["until"])
    elif "future" in keys:
        before, after = (_field(name, key, keys) for key in ("historical", "future"))
        change = change_factors(
            subject, before, after, keys.get("method"), keys.get("cap", USUAL_CAP)
        )
    else:
        change = Change(*(_amount(name, key, keys) for key in ("scale", "add")))
    if "profile" in keys:
        if change.knows_depth:
            raise InputError(f"The change of '{name}' has depths of its own. Leave out `profile`.")
        change = replace(change, profile=_profile(name, keys["profile"]))
    amounts: Any = {key: _ready(getattr(change, key), keys) for key in ("scale", "add")}
    return Wanted(_replacement(name, keys.get("replace")), replace(change, **amounts))


def _require_one_way(name: str, keys: set[str]) -> None:
    for together in _TOGETHER:
        if keys & set(together) and (lacking := [key for key in together if key not in keys]):
            raise InputError(
                f"The change of '{name}' lacks `{lacking[0]}`; {listing(together)} go together."
            )
    ways = [way for way in ({"add", "scale"}, {"trend"}, {"future"}) if way & keys]
    is_idle = keys & {"method", "cap"} and "future" not in keys
    if len(ways) > 1 or is_idle or not (ways or keys == {"replace"}):
        raise InputError(
            f"The change of '{name}' has {listing(sorted(keys))}; expected `add` or `scale`, or a "
            "`trend`, or a `future` with its `method` and `cap`."
        )


def _amount(name: str, key: str, keys: Mapping[str, Any]) -> Any:
    amount = keys.get(key)
    if isinstance(amount, xr.DataArray):
        if key == "scale" and display_unit(amount.attrs.get("units")) not in ("", "-", "ratio"):
            raise UnitsError(
                f"The factor for '{name}' is in {amount.attrs['units']}; expected a ratio, with "
                "the unit 1."
            )
        return _field(name, key, keys)
    if isinstance(amount, Mapping):
        depths, values = _profile(name, amount)
        return xr.DataArray(values.astype(np.float32), {"depth": depths})
    if key in keys and (not _is_number(amount) or (key == "scale" and keys[key] < 0)):
        raise InputError(
            f"Cannot {key} '{name}' by {amount!r:.80}; expected a number, a field or numbers by "
            "depth, and for `scale` a factor of 0 or more: 0.9 is a tenth less."
        )
    return None if amount is None else float(amount)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))


def _profile(name: str, given: Any) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(given.items()) if isinstance(given, Mapping) else []
    if not pairs or not all(_is_number(a) and _is_number(b) and a >= 0 for a, b in pairs):
        raise InputError(
            f"The profile of '{name}' is {given!r:.80}; expected numbers by metres of depth, such "
            "as {0: 1, 200: 0.4, 1000: 0}."
        )
    depths, values = np.array(sorted(pairs), float).T
    return depths, values


def _field(name: str, key: str, keys: Mapping[str, Any]) -> xr.DataArray:
    require_type(f"`{key}` of '{name}'", keys[key], xr.DataArray, "a field, as open_field gives")
    field = as_dataset(keys[key].rename(key))[key].rename(keys[key].name)
    is_placed = ("lat" in field.dims) == ("lon" in field.dims)
    if not (set(field.dims) <= {*DIMENSION_ORDER} & set(field.coords) and is_placed):
        raise InputError(
            f"`{key}` of '{name}' has the dimensions {listing(field.dims)}; expected coordinates "
            f"among {listing(DIMENSION_ORDER)}. Regrid it first."
        )
    for cycle in [cycle for cycle in CYCLES if cycle in field.dims]:
        if sorted(field[cycle].values) != all_seasons(cycle).tolist():
            raise InputError(f"`{key}` of '{name}' lacks some {cycle}s; expected a whole year.")
    field = field.sortby("depth") if "depth" in field.dims else field
    return field.reset_coords(drop=True)


def _ready(amount: Any, keys: Mapping[str, Any]) -> Any:
    """With values up to the coast, and the name of its content if its makings have theirs."""
    if not isinstance(amount, xr.DataArray):
        return amount
    if is_map(amount) and min(amount.sizes["lat"], amount.sizes["lon"]) > 1:
        amount = fill_gaps(amount.rename("amount"), km=REACH_KM)["amount"]
    makings = {k: v.attrs.get(CONTENT) if hasattr(v, "dims") else v for k, v in keys.items()}
    return amount.assign_attrs({CONTENT: None if None in makings.values() else digest(makings)})


def _replacement(name: str, given: Any) -> Any:
    if isinstance(given, str | PathLike):
        return {"path": given}
    if given is not None:
        expected = "a field, a path, or the keys of a variable"
        require_type(f"The replacement of '{name}'", given, xr.DataArray | Mapping, expected)
    return given


def describe_change(keys: Mapping[str, Any], unit: str = "") -> str:
    def amount(key: str, of_number: str) -> str:
        if isinstance(keys[key], Mapping):
            pairs = sorted(keys[key].items())
            return listing(f"{of_number.format(value)} at {depth:g} m" for depth, value in pairs)
        if _is_number(keys[key]):
            return of_number.format(keys[key])
        return f"{of_number[0]} the field".replace("{", "+") + _source(keys[key])

    parts = ["from another run"] * ("replace" in keys)
    parts += [amount("scale", "× {:g}")] if "scale" in keys else []
    parts += (
        [amount("add", "{:+g} " + unit.replace("{", "{{").replace("}", "}}"))]
        if "add" in keys
        else []
    )
    if "trend" in keys:
        since, until = (
            "-".join(map(str, dict.fromkeys(ends_of(keys[k])))) for k in ("since", "until")
        )
        years = years_between(keys["since"], keys["until"])
        parts.append(f"carried along its trend from {since} to {until} ({years:.0f} years)")
    if "future" in keys:
        parts.append(f"changed by the factors of the run{_source(keys['future'])}")
    text = ", then ".join(part.strip() for part in parts)
    if "profile" in keys:
        shares = (f"{share:.0%} at {depth:g} m" for depth, share in sorted(keys["profile"].items()))
        text += f" ({listing(shares)})"
    return text


def _source(field: xr.DataArray) -> str:
    return f" in {field.attrs['source']}" if field.attrs.get("source") else ""

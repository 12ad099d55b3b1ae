"""A scenario with a list of amounts, as one scenario for each."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from geofish.core.errors import InputError

MOST_SCENARIOS = 100
_LABELS = {"add": "{:+g}", "scale": "×{:g}", "until": "{:g}"}


def swept(scenarios: Mapping[str, Any]) -> dict[str, Any]:
    """`warmer: {sst: {add: [1, 2]}}` gives "warmer +1" and "warmer +2". Lists go in step."""
    result: dict[str, Any] = {}
    for name, changes in scenarios.items():
        for label, own in _members(name, changes):
            if label in result:
                raise InputError(f"Two scenarios are called '{label}'. Rename or remove one.")
            result[label] = own
    if len(result) > MOST_SCENARIOS:
        raise InputError(f"There are {len(result):,} scenarios; the limit is {MOST_SCENARIOS}.")
    return result


def _members(name: str, changes: Any) -> list[tuple[str, Any]]:
    is_nested = type(changes) is dict and all(isinstance(c, Mapping) for c in changes.values())
    lists = {
        (variable, key): list(values)
        for variable, change in (changes.items() if is_nested else ())
        for key, values in change.items()
        if key in _LABELS and _is_list(values)
    }
    if not lists:
        return [(name, changes)]
    (_, first_key), first = next(iter(lists.items()))
    are_numbers = all(isinstance(value, Real) for value in first)
    if not first or not are_numbers or any(len(own) != len(first) for own in lists.values()):
        raise InputError(
            f"Scenario '{name}' sweeps {list(lists.values())!r:.80}; expected lists of numbers, "
            "all of one length."
        )
    return [
        (
            f"{name} {_LABELS[first_key].format(value)}",
            {
                variable: {
                    k: lists[variable, k][n] if (variable, k) in lists else v
                    for k, v in change.items()
                }
                for variable, change in changes.items()
            },
        )
        for n, value in enumerate(first)
    ]


def _is_list(values: Any) -> bool:
    is_plain_array = getattr(values, "ndim", 0) == 1 and not hasattr(values, "dims")
    return isinstance(values, list | tuple | range) or is_plain_array

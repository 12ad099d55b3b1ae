"""The errors that a user can put right. Each says what was found, expected, and what to do."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Any

MOST_NAMES_SHOWN = 25


class GeofishError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(GeofishError, ValueError):
    """A file or an argument cannot be used as it is."""


class UnitsError(InputError):
    """A unit is missing, unknown, or at odds with the values."""


class RecipeError(InputError):
    """A recipe has a wrong key or value."""


class MissingFileError(GeofishError, FileNotFoundError):
    """A path names nothing."""


class StoreError(GeofishError):
    """An output is damaged, busy, or not geofish's to replace."""


class DiskFullError(GeofishError, OSError):
    """A disk or a quota has no room for what is being written."""


class ServiceError(GeofishError):
    """A data service cannot be reached, refuses, or answers with something else than was asked."""


class CredentialsError(ServiceError):
    """A service's login is missing or wrong."""


class ClusterError(GeofishError):
    """A dask cluster cannot be reached, is lost, or cannot run the work."""


class MissingExtraError(GeofishError, ImportError):
    """An optional library is needed, and is not installed."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse to go on without a library that one of the project's extras installs."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{purpose} needs {module}, which is not installed. In geofish's folder, run: "
            f'pip install ".[{extra}]"'
        )


def without_secrets(text: str) -> str:
    """Text whose addresses have lost their logins and queries, either of which may hold one."""
    return re.sub(r"(://)(?:[^/\s]*@)?([^?#\s'\"]*)[^\s'\"]*", r"\1\2", text)


def listing(names: Iterable[object]) -> str:
    """Names joined for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:MOST_NAMES_SHOWN]) or "none"
    hidden = len(texts) - MOST_NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """The end of a message about a wrong name: the nearest right one, then all of them."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in choices}
    close = get_close_matches(str(wrong).lower(), by_lower_case, n=1)
    guess = f"Did you mean '{by_lower_case[close[0]]}'? " if close else ""
    return f"{guess}Choose from: {listing(by_lower_case.values())}."


def require_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"Unknown {what} '{value}'. {suggestion(value, choices)}")


def require_type(what: str, value: object, kind: Any, expected: str | None = None) -> None:
    if not isinstance(value, kind):
        expected = expected or f"a {kind.__name__}"
        raise InputError(f"{what} is of type {type(value).__name__}; expected {expected}.")


def require_share(name: str, value: float) -> None:
    """Refuse a share outside 0..1, such as a percentage."""
    if not 0 <= value <= 1:
        raise InputError(f"{name} is {value}; expected a share from 0 to 1.")

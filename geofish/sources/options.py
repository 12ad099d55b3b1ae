"""What a user can state about a file that does not say it itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from geofish.core.errors import require_choice, require_type
from geofish.core.files import PathLike
from geofish.core.quantities import QUANTITIES
from geofish.core.steps import step_seconds

CALENDARS = ("standard", "noleap", "all_leap", "360_day", "julian", "proleptic_gregorian")
STAMPS = ("start", "middle", "end")


@dataclass(frozen=True)
class FileOptions:
    """The keyword arguments of `open_field`, which describes them."""

    units: str | None = None
    quantity: str | None = None
    missing_value: float | None = None
    valid_range: str | None = None
    depth_units: str | None = None
    step: str | None = None
    stamp: str | None = None
    select: Mapping[str, Any] | None = None
    time_origin: str | None = None
    calendar: str | None = None
    grid_file: PathLike | None = None
    # A catalog's, for a file that states none.
    usual_units: str | None = None

    def __post_init__(self) -> None:
        for name, kind, expected in (
            ("units", str, "text"),
            ("missing_value", Real, "a number"),
            ("select", Mapping, "keys"),
        ):
            if (value := getattr(self, name)) is not None:
                require_type(f"`{name}`", value, kind, expected)
        if self.quantity is not None:
            require_choice("quantity", self.quantity, [*QUANTITIES, "other"])
        if self.valid_range is not None:
            require_choice("valid_range", self.valid_range, ("use", "ignore"))
        if self.stamp is not None:
            require_choice("stamp", self.stamp, STAMPS)
        if self.calendar is not None:
            require_choice("calendar", self.calendar, CALENDARS)
        if self.step not in (None, "static"):
            step_seconds(str(self.step))


OPTION_NAMES = tuple(name for name in FileOptions.__dataclass_fields__ if name != "usual_units")

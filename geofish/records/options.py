"""What a user can state about a table of records."""

from collections.abc import Mapping
from dataclasses import dataclass

from geofish.core.errors import InputError, require_choice

# Longline CPUE is counted per this many hooks.
HOOKS_PER_CPUE = 1000


@dataclass(frozen=True)
class TableOptions:
    """The keyword arguments of `read_records`, which describes them."""

    species: str | None = None
    unit: str | None = None
    per: float | None = None
    columns: Mapping[str, str] | None = None
    cell_size: float | None = None
    position: str | None = None
    date_format: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.position is not None:
            require_choice("position", self.position, ("centre", "southwest"))
        if self.per is not None and not self.per > 0:
            raise InputError(f"`per` is {self.per}; expected an amount of effort above 0.")
        if self.cell_size is not None and not 0 <= self.cell_size <= 90:
            raise InputError(f"`cell_size` is {self.cell_size}; expected degrees from 0 to 90.")

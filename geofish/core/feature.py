"""A model's inputs, bound by name and unit."""

import re
from dataclasses import dataclass

from geofish.core.steps import CYCLES

# Features that `predict` rebuilds from a cube's coordinates.
POSITION = ("lon", "lat")
COORDINATE_FEATURES = (*POSITION, *CYCLES, "year")


@dataclass(frozen=True)
class Feature:
    """One input of a model: a cube's `variable` in `unit`, taken `lag` steps earlier.

    A categorical feature has `levels` instead, and is mapped at the one that is its `level`.
    """

    variable: str
    unit: str | None = None
    lag: int = 0
    levels: tuple[str, ...] = ()
    level: str | None = None

    @property
    def name(self) -> str:
        """The feature's column in a matched table."""
        return f"{self.variable}_lag{self.lag}" if self.lag else self.variable

    @classmethod
    def from_name(cls, name: str, unit: str | None = None) -> Feature:
        lagged = re.fullmatch(r"(.+)_lag([1-9]\d*)", name)
        return cls(lagged[1], unit, int(lagged[2])) if lagged else cls(name, unit)

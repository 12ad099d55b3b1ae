"""What is wanted of a service."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from geofish.core.grid import Box
from geofish.core.steps import Spans, step_range
from geofish.sources.catalog import TIMELESS, Entry, Variable
from geofish.sources.options import FileOptions
from geofish.spatial.weights import time_weights

BYTES_IN_A_VALUE = 4
# For estimates of a dataset that states no resolution.
USUAL_DEGREES = 1.0


@dataclass(frozen=True)
class Request:
    """One variable of a catalog's dataset, within a box and some ascending periods.

    `step` says which of the dataset's ids is meant. `levels` is about how many will be read.
    """

    source: str
    entry: Entry
    variable: Variable
    step: str
    options: FileOptions
    box: Box
    periods: Spans
    levels: int
    partial: bool
    select: dict[str, Any]

    @property
    def id(self) -> str:
        return (self.variable.id or self.entry.id)[self.step]

    @property
    def is_series(self) -> bool:
        return self.step not in TIMELESS

    @property
    def steps(self) -> Spans:
        """The dataset's own steps that overlap the periods."""
        every = step_range(self.periods.starts[0], self.periods.ends[-1], self.step)
        used = np.unique(time_weights(every, self.periods).indices)
        return Spans(every.starts[used], every.ends[used])

    @property
    def step_count(self) -> int:
        return len(self.steps.starts) if self.is_series else 12 if self.step == "climatology" else 1

    def final_from(self, end: np.datetime64) -> np.datetime64 | None:
        return self.entry.final_from(end) if self.is_series else None

    def shape(self, box: Box | None = None) -> tuple[int, int]:
        west, east, south, north = box or self.box
        degrees = self.entry.degrees or USUAL_DEGREES
        return ceil((north - south) / degrees), ceil((east - west) / degrees)

    def bytes_in(self, box: Box | None = None) -> float:
        """The size of the values, before any compression."""
        rows, columns = self.shape(box)
        return float(BYTES_IN_A_VALUE * rows * columns * self.levels * self.step_count)

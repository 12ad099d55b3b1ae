"""What a run made of its model, besides the maps."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from geofish.maps.indicators import WHOLE_MAP
from geofish.model.fitted import Model
from geofish.scenarios.perturbing import Scenario
from geofish.validation.intervals import Gain


class PositionCost(NamedTuple):
    """The selected learner's score without and with position, and its gain in RMSE with it."""

    metric: str
    without: float
    with_position: float
    gain: Gain


@dataclass(frozen=True)
class Projection:
    """`indicators` has a table for each grouping, or none. `zones` are theirs.

    `first_comparison` says how the first of two comparisons differs from the one of the maps.
    """

    scenarios: dict[str, Scenario]
    ensembles: dict[str, list[str]]
    zones: Any
    indicators: dict[str, pd.DataFrame]
    replicates: list[Model]
    position: PositionCost | None
    first_comparison: str
    outlook: xr.Dataset | None
    composites: xr.DataArray | None
    composite_index: tuple[str, float] | None

    def __post_init__(self) -> None:
        table = self.indicators.get(
            "period", pd.DataFrame(columns=["scenario", "zone", "indicator"])
        )
        ends = table.reindex(columns=["value", "low", "high"]).to_numpy(float)
        keys = zip(table["scenario"], table["indicator"], table["zone"], strict=True)
        object.__setattr__(self, "_overall", dict(zip(keys, ends, strict=True)))

    def overall(self, scenario: str, indicator: str, zone: str = WHOLE_MAP) -> Gain:
        """An indicator over the whole period, with its interval; NaN for what there is not."""
        return Gain(*self.__dict__["_overall"].get((scenario, indicator, zone), np.full(3, np.nan)))

    @property
    def zone_names(self) -> list[str]:
        return [] if self.zones is None else list(self.zones["zone"])

    @property
    def threshold(self) -> float:
        return self.indicators["period"].attrs["threshold"]

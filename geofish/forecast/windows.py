"""A series as a learner sees it: windows of steps, filled only from what each origin knew."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geofish.forecast.panels import Series
from geofish.predictors import Predictor

# The last columns of a row: time itself, as a control, and the season on a circle.
CALENDAR = ("time", "season", "season")
PRODUCTION = "production"


def usual_seasons(series: Series, values: np.ndarray) -> np.ndarray:
    """The mean of each season; for one without a value, of all."""
    is_known = ~np.isnan(values)
    seasons, known = series.seasons(np.flatnonzero(is_known)), values[is_known]
    counts, sums = (np.bincount(seasons, own, series.period) for own in (None, known))
    return np.where(counts, sums / np.maximum(counts, 1), known.sum() / max(len(known), 1))


def known_at(values: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Departures at (origin, step). A gap that has ended by the origin is interpolated.

    An open one, and the future, hold the last value; before the first value, that holds.
    """
    numbers, is_known = np.arange(len(values)), ~np.isnan(values)
    earlier = np.maximum.accumulate(np.where(is_known, numbers, -1))
    later = np.minimum.accumulate(np.where(is_known, numbers, len(values))[::-1])[::-1]
    steps = np.clip(steps, 0, origins[:, None])
    before, after = earlier[steps], np.where(later[steps] <= origins[:, None], later[steps], -1)
    before, after = np.where(before < 0, after, before), np.where(after < 0, before, after)
    share = (steps - before) / np.maximum(after - before, 1)
    return np.where(before < 0, 0, values[before] + share * (values[after] - values[before]))


@dataclass(frozen=True, eq=False)
class Windows:
    """A row has the last `size` logarithms of production less their mean, the same steps of each of
    the `variables`, and the `CALENDAR`. The target is the next logarithm, less that mean.

    A nowcast's variables `lead` by a step. `usual` has the seasons of production and of each
    variable. Time stands still after the step `last`, counted from 1970.
    """

    variables: tuple[str, ...]
    usual: np.ndarray
    size: int
    lead: int
    last: int

    @classmethod
    def of(cls, known: Series, variables: Sequence[str], size: int, lead: int = 0) -> Windows:
        channels = known.logs, *(known.ocean[name] for name in variables)
        usual = np.stack([usual_seasons(known, values) for values in channels])
        return cls(tuple(variables), usual, size, lead, known.start + len(known) - 1)

    @property
    def sources(self) -> list[str]:
        """What each column is made from."""
        return [*np.repeat([PRODUCTION, *self.variables], self.size).tolist(), *CALENDAR]

    def rows(self, series: Series, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and targets of those origins that have a whole window and a value after them."""
        origins = usable_origins(series, origins, self.size)
        matrix, level = self._matrix(series, origins, self._channels(series, origins, 0), 0)
        return matrix, series.logs[origins + 1] - level

    def matrix(self, series: Series, origins: np.ndarray) -> np.ndarray:
        return self._matrix(series, origins, self._channels(series, origins, 0), 0)[0]

    def ahead(
        self, predictor: Predictor, series: Series, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Logarithms at (origin, horizon). Each forecast is fed in for the next."""
        channels = self._channels(series, origins, horizon)
        for step in range(horizon):
            matrix, level = self._matrix(series, origins, channels, step)
            channels[:, 0, self.size + step] = level + predictor(matrix)[:, 0]
        return channels[:, 0, self.size :]

    def _channels(self, series: Series, origins: np.ndarray, horizon: int) -> np.ndarray:
        """(origin, channel, step)."""
        steps, seasons = (
            origins[:, None] + np.arange(1 - self.size, horizon + 1),
            series.seasons(np.arange(len(series))),
        )
        channels = [(series.logs, 0), *((series.ocean[name], self.lead) for name in self.variables)]
        filled = [
            known_at(values - usual[seasons], origins + lead, steps + lead)
            + usual[series.seasons(steps + lead)]
            for (values, lead), usual in zip(channels, self.usual, strict=True)
        ]
        return np.stack(filled, axis=1)

    def _matrix(
        self, series: Series, origins: np.ndarray, channels: np.ndarray, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        window, targets = channels[:, :, step : step + self.size].copy(), origins + step + 1
        level = window[:, 0].mean(axis=1)
        window[:, 0] -= level[:, None]
        years = 1970 + np.minimum(series.start + targets, self.last) / series.period
        angle = 2 * np.pi * series.seasons(targets) / series.period
        columns = window.reshape(len(window), len(self.usual) * self.size)
        return np.column_stack(
            [columns, years, np.cos(angle).round(9), np.sin(angle).round(9)]
        ), level


def usable_origins(series: Series, origins: np.ndarray, window: int) -> np.ndarray:
    is_known = ~np.isnan(series.logs)
    return origins[is_known[origins + 1] & (origins >= is_known.argmax() + window - 1)]

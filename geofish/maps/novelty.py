"""`novelty`: how unlike its training records the ocean is that a model is applied to."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from geofish.core.compiling import anew, njit
from geofish.core.datasets import as_dataset
from geofish.core.errors import InputError, listing, require_choice
from geofish.core.steps import all_seasons
from geofish.maps.applying import on_cells, on_rows, table_matrix
from geofish.maps.layers import Layers, feature_layers
from geofish.model.fitted import Model, require_model
from geofish.model.reference import squared_distances, whitening
from geofish.predictors.combined import Grouped

MEASURES = {
    "mess": {
        "mess": "similarity to the training records (MESS); below 0 is outside their range",
        "mess_feature": "the least similar feature",
    },
    "exdet": {
        "exdet": "ExDet; below 0 is outside the training range, and above 1 a new combination",
        "exdet_feature": "the feature that makes it novel",
    },
    "aoa": {
        "dissimilarity": "distance to the nearest training record, over their mean distance",
        "applicable": "1 in the area of applicability, 0 outside",
        "aoa_feature": "the feature that differs most from the nearest training record",
    },
}
_MOST_ROWS_IN_PAIRS, _SHUFFLES = 3000, 16
# Rounding must not make the farthest training record novel.
_SLACK = 1 + 1e-6


def novelty(
    model: Model,
    data: xr.Dataset | xr.DataArray | pd.DataFrame,
    measures: str | Sequence[str] = tuple(MEASURES),
    *,
    weights: Mapping[str, float] | None = None,
) -> Any:
    """MESS, ExDet and the area of applicability, each with the feature to blame.

    A lazy Dataset for a cube, and a DataFrame for a table. They compare the ocean's features only:
    not position, season or levels. docs/scenarios.md has the formulas.

    Parameters
    ----------
    measures : some of "mess", "exdet" and "aoa"
    weights : mapping of feature to importance, optional
        For "aoa". By default, how far the prediction moves when that feature is shuffled.
    """
    require_model(model)
    known = Known(model, weights)
    if not isinstance(data, pd.DataFrame):
        return novelty_maps(known, feature_layers(model, as_dataset(data)), measures)
    matrix, columns = table_matrix(model, data), {}
    for measure, function in known.functions(measures).items():
        values = on_rows(function, matrix, len(MEASURES[measure]))
        for name, own in zip(MEASURES[measure], values.T, strict=True):
            codes = np.nan_to_num(own, nan=-1).astype(int) if name.endswith("_feature") else None
            columns[name] = own if codes is None else pd.Categorical.from_codes(codes, known.names)
    return pd.DataFrame(columns, data.index)


def novelty_maps(known: Known, layers: Layers, measures: str | Sequence[str]) -> xr.Dataset:
    maps = {}
    for measure, function in known.functions(measures).items():
        token = f"{measure}-{known.model.token}-{known.given_weights}"
        values = on_cells(function, layers, {"output": np.array([*MEASURES[measure]])}, token)
        for name, label in MEASURES[measure].items():
            attrs = flags_of(known.names) if name.endswith("_feature") else {"units": "1"}
            attrs |= {"threshold": known.area.threshold} if name == "dissimilarity" else {}
            maps[name] = values.sel(output=name, drop=True).assign_attrs(long_name=label, **attrs)
    return xr.Dataset(maps)


def flags_of(names: Sequence[str]) -> dict[str, Any]:
    meanings = " ".join("_".join(name.split()) for name in names)
    return {"flag_values": list(range(len(names))), "flag_meanings": meanings}


class Known:
    """The ocean that a model was trained in. Its methods take rows of all the model's features."""

    def __init__(self, model: Model, weights: Mapping[str, float] | None = None) -> None:
        self.model, self.given_weights = model, weights
        self.names = [feature.name for feature in model.ocean_features]
        self.columns = np.array([model.feature_names.index(name) for name in self.names], int)
        self.rows = model.reference[:, :-1].astype(np.float64)
        self.centre, self.inverse = whitening(self.rows)
        self.farthest = squared_distances(self.rows, self.rows).max(initial=0) or 1.0

    def functions(self, measures: str | Sequence[str]) -> dict[str, Callable]:
        measures = [measures] if isinstance(measures, str) else list(measures)
        for measure in measures or [""]:
            require_choice("measure of novelty", measure, MEASURES)
        if not self.names:
            raise InputError("The model uses no variable of the ocean, so none can be novel.")
        spreads = zip(self.names, np.ptp(self.rows, axis=0), strict=True)
        if constant := [name for name, spread in spreads if spread == 0]:
            raise InputError(
                f"{listing(constant)} had one value in all the training records, so there is no "
                "range to measure novelty in. Fit the model without it."
            )
        functions: dict[str, Callable] = {
            "mess": partial(_mess, np.sort(self.rows, axis=0).T.copy()),
            "exdet": self._exdet,
        }
        functions |= {"aoa": self.area} if "aoa" in measures else {}
        return {name: partial(self._of_the_ocean, functions[name]) for name in measures}

    def blame(self, matrix: np.ndarray) -> np.ndarray:
        """The feature that is farthest outside its range, or that makes a new combination; or -1.

        Position has a range too, a season may be unseen, and a group's model knows only its own.
        """

        def within(envelope: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return self._measured(rows, self.columns, envelope)[1]

        if isinstance(grouped := self.model.predictor, Grouped):
            blame = grouped.by_member(lambda n, rows: within(grouped.envelopes[n], rows), matrix)
        else:
            blame = within(self.model.envelope, matrix)
        # Surveys from November to February have the whole year for a range.
        for name, seen in self.model.training.get("seasons", {}).items():
            column = self.model.feature_names.index(name)
            if len(seen) < len(all_seasons(name)):
                blame = np.where((blame < 0) & ~np.isin(matrix[:, column], seen), column, blame)
        return blame

    @cached_property
    def area(self) -> _Applicability:
        return _Applicability(self.rows, self.model.reference[:, -1], self._weights())

    def _of_the_ocean(self, function: Callable, matrix: np.ndarray) -> np.ndarray:
        self.model.require_plausible(matrix)
        return function(matrix[:, self.columns])

    def _exdet(self, matrix: np.ndarray) -> np.ndarray:
        columns = np.arange(len(self.columns))
        value, blame = self._measured(matrix, columns, self.model.envelope[self.columns])
        return np.column_stack([value, np.where(blame < 0, np.nan, blame)])

    def _measured(self, matrix: np.ndarray, columns: np.ndarray, envelope: np.ndarray) -> Any:
        values = np.ascontiguousarray(matrix.T, np.float32)
        ranges = np.ascontiguousarray(envelope, np.float32)
        return _exdet(values, ranges, columns, self.centre, self.inverse / self.farthest)

    def _weights(self) -> np.ndarray:
        if self.given_weights is None:
            weights = np.array([self._importance(n) for n in range(len(self.names))])
            return weights if weights.any() else np.ones(len(weights))
        for name in self.given_weights:
            require_choice("feature in `weights`", name, self.names)
        weights = np.array([self.given_weights.get(name, np.nan) for name in self.names], float)
        if not np.isfinite(weights).all() or weights.max() <= 0:
            raise InputError(
                f"`weights` needs a number for each of {listing(self.names)}, some above 0."
            )
        return weights.clip(0)

    def _importance(self, number: int) -> float:
        rows = np.tile(self.model.background, (_SHUFFLES, 1))
        shuffled, drawn = (
            rows.copy(),
            np.random.default_rng(0).choice(self.rows[:, number], len(rows)),
        )
        shuffled[:, self.columns[number]] = drawn
        return float(np.abs(self.model.evaluate(shuffled) - self.model.evaluate(rows)).mean())


class _Applicability:
    def __init__(self, rows: np.ndarray, folds: np.ndarray, weights: np.ndarray) -> None:
        self.centre, scale = rows.mean(axis=0), weights / rows.std(axis=0, ddof=1)
        some = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS_IN_PAIRS]
        self.scale = scale / pdist(some * scale).mean()
        points = (rows - self.centre) * self.scale
        # A sliding midpoint suits queries far from the data, as a scenario's are.
        self.tree = KDTree(np.unique(points, axis=0), balanced_tree=False)
        if len(labels := np.unique(folds)) == len(folds):
            own = KDTree(points).query(points, [2])[0][:, 0]
        else:
            own = np.concatenate(
                [KDTree(points[folds != k]).query(points[folds == k])[0] for k in labels]
            )
        low, high = np.quantile(own, [0.25, 0.75])
        self.threshold = float(min(high + 1.5 * (high - low), own.max()))

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        points = (matrix - self.centre) * self.scale
        distance, nearest = self.tree.query(points)
        is_applicable = distance <= self.threshold
        farthest = np.abs(points - self.tree.data[nearest]).argmax(axis=1)
        return np.column_stack([distance, is_applicable, np.where(is_applicable, np.nan, farthest)])


def _mess(ranked: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    least, blame = np.full(len(matrix), np.inf), np.zeros(len(matrix))
    for number, (own, values) in enumerate(zip(ranked, matrix.T, strict=True)):
        share = np.searchsorted(own, values, "right") / len(own)
        beyond = np.where(share == 0, values - own[0], own[-1] - values) / (own[-1] - own[0])
        similarity = 100 * np.where(share % 1 == 0, beyond, 2 * np.minimum(share, 1 - share))
        blame[similarity < least] = number
        np.minimum(least, similarity, out=least)
    return np.column_stack([least, blame])


_TILE = 1000


@njit(nogil=True, cache=True, fastmath={"contract", "nnan"})
def _exdet(
    values: np.ndarray,
    ranges: np.ndarray,
    columns: np.ndarray,
    centre: np.ndarray,
    inverse: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Of (feature, row). All the features have ranges, and those in `columns` a covariance.

    Leaving out feature j takes (inverse · departure)ⱼ² / inverseⱼⱼ from the squared distance.
    """
    count = values.shape[1]
    result, blame = np.empty(count, np.float32), np.empty(count, np.float32)
    departures = np.empty((len(columns), _TILE))
    pull, squared, most, culprit = np.empty((4, _TILE))
    outside, worst, stray = np.empty((3, _TILE), np.float32)
    # Each loop over rows has no branch, and indexes by `row` alone, so it is vectorised.
    for start in range(0, count, _TILE):
        size = min(_TILE, count - start)
        outside[:], worst[:], stray[:], squared[:], most[:], culprit[:] = 0, 0, -1, 0, 0, 0
        for feature in range(len(values)):
            low, high = ranges[feature]
            scale, own = np.float32(1 / (high - low or 1)), values[feature, start : start + size]
            for row in range(size):
                beyond = min(min(own[row] - low, high - own[row]), np.float32(0)) * scale
                outside[row] += beyond
                blamed, least = stray[row], worst[row]
                stray[row] = anew(np.float32(feature) if beyond < least else blamed)
                worst[row] = anew(min(least, beyond))
        for j in range(len(columns)):
            own, mean, departure = values[columns[j], start:][:size], centre[j], departures[j]
            for row in range(size):
                departure[row] = own[row] - mean
        for j in range(len(columns)):
            pull[:] = 0
            for k in range(len(columns)):
                weight, departure = inverse[j, k], departures[k]
                for row in range(size):
                    pull[row] += weight * departure[row]
            share = 1 / inverse[j, j] if inverse[j, j] > 0 else 0.0
            departure, column = departures[j], float(columns[j])
            for row in range(size):
                squared[row] += pull[row] * departure[row]
                part, largest, earlier = pull[row] * pull[row] * share, most[row], culprit[row]
                culprit[row] = anew(column if part > largest else earlier)
                most[row] = anew(max(largest, part))
        measures, blames = result[start : start + size], blame[start : start + size]
        for row in range(size):
            distance = squared[row] * (outside[row] == 0)
            measures[row] = outside[row] + distance
            blames[row] = stray[row] + (culprit[row] + 1) * (distance > _SLACK)
    return result, blame

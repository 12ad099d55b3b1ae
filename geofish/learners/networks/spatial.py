"""Geographically and neurally weighted regression, and a graph network over neighbouring sites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from geofish.core.errors import InputError
from geofish.learners.base import Count, Positive, Regressor, Sample, SpatialEstimator
from geofish.learners.penalised import ridge, solve, standardising, with_intercept
from geofish.predictors import Predictor
from geofish.predictors.layers import Layer
from geofish.predictors.places import NearestSites, distances, distinct, spread_out
from geofish.predictors.regional import GraphNetworks, SiteGraph
from geofish.predictors.varying import CoefficientNetworks

if TYPE_CHECKING:
    from geofish.learners.networks.training import Networks

# A sample's inputs and target, each row's site, and what makes a predictor of trained layers.
Prepared = tuple[
    tuple[np.ndarray, ...], np.ndarray, np.ndarray, Callable[[list[np.ndarray]], Predictor]
]
_MOST_STEPS_IN_AN_EPOCH, _LARGEST_BATCH = 64, 512


@dataclass(eq=False, repr=False, kw_only=True)
class _Networks(SpatialEstimator):
    """The mean of `seeds` networks, each stopped by its own `validation` share of the sites."""

    epochs: Count = 2000
    patience: Count = 200
    batch_size: Annotated[Count, Field(ge=2)] | None = None
    learning_rate: Positive = 0.001
    weight_decay: Annotated[float, Field(ge=0, le=100)] = 0.0
    validation: Annotated[float, Field(gt=0, le=0.5)] = 0.15
    seeds: Annotated[Count, Field(le=100)] = 1

    usual_batch: ClassVar[int] = 16
    fits_many: ClassVar[bool] = True

    def _prepared(self, sample: Sample) -> Prepared:
        raise NotImplementedError

    def _networks(self, lessons: Sequence[Any]) -> Networks:
        raise NotImplementedError

    def _fit(self, sample: Sample) -> Predictor:
        return self._fit_many([sample])[0]

    def _fit_many(self, samples: Sequence[Sample]) -> list[Predictor]:
        from geofish.learners.networks.training import Lesson, Schedule, alone_on_a_gpu, train

        prepared, seed = [self._prepared(sample) for sample in samples], self.random_state or 0
        lessons = [
            Lesson(inputs, target, *self._split(site, own), own, sample.weights)
            for (inputs, target, site, _), sample in zip(prepared, samples, strict=True)
            for own in np.random.SeedSequence(seed).generate_state(self.seeds).tolist()
        ]
        rows = max(len(lesson.training) for lesson in lessons)
        size = self.batch_size or int(
            np.clip(rows // _MOST_STEPS_IN_AN_EPOCH, self.usual_batch, _LARGEST_BATCH)
        )
        schedule = Schedule(
            self.epochs, self.patience, size, self.learning_rate, self.weight_decay, seed
        )
        with alone_on_a_gpu():
            networks = self._networks(lessons)
            train(networks, lessons, schedule)
            layers = [np.split(layer, len(samples)) for layer in networks.plain_layers()]
        return [finish(list(own)) for (*_, finish), *own in zip(prepared, *layers, strict=True)]

    def _split(self, site: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """A site's rows stay together."""
        if site.max() == 0:
            raise InputError("All the rows lie at one site; a spatial network needs two or more.")
        order = np.random.default_rng(seed).permutation(site.max() + 1)
        is_held = order[site] < max(round(self.validation * len(order)), 1)
        return np.flatnonzero(~is_held), np.flatnonzero(is_held)


@dataclass(eq=False, repr=False, kw_only=True)
class Gnnwr(_Networks):
    """Least squares, whose coefficients a network changes by a place's distances to `anchors`.

    The usual form multiplies each coefficient by an output. Adding the output gives the same
    family of models, and lets a slope vary even if its overall value is near zero.
    """

    widths: Annotated[
        tuple[Annotated[Count, Field(le=4096)], ...], Field(min_length=1, max_length=10)
    ] = (128, 64, 32)
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    slope: Annotated[float, Field(ge=0, lt=1)] = 0.2
    anchors: Annotated[Count, Field(le=5000)] = 64

    own_scaling: ClassVar[str] = "none"

    def _prepared(self, sample: Sample) -> Prepared:
        X, (sites, site) = sample.X[:, :-2], distinct(sample.X[:, -2:], self.is_planar)
        middles, spreads = standardising(X)
        design, spread = with_intercept((X - middles) / spreads), sample.y.std() or 1.0
        prior = [ridge(1, X.shape[1], 1e-3)]
        overall = solve(design, sample.y, "identity", prior, weights=sample.weights).coefficients
        # Too few sites are repeated, so that all the networks of a batch have one shape.
        anchors = np.resize(spread_out(sites, self.anchors, self.is_planar), (self.anchors, 2))
        apart = distances(sites, anchors, self.is_planar)
        usual, mixing = apart.mean(axis=0), _half_whitening(apart)

        def finish(layers: list[np.ndarray]) -> Predictor:
            layers[0][:, :-1] = mixing @ layers[0][:, :-1]
            layers[0][:, -1] -= usual @ layers[0][:, :-1]
            layers[-1] *= spread
            layers[-1][:, -1] += overall
            return CoefficientNetworks(
                middles, spreads, self.is_planar, anchors, tuple(map(Layer, layers)), self.slope
            )

        return (
            ((apart - usual) @ mixing, site, design),
            (sample.y - design @ overall) / spread,
            site,
            finish,
        )

    def _networks(self, lessons: Sequence[Any]) -> Networks:
        from geofish.learners.networks import training

        return training.CoefficientNetworks(lessons, self.widths, self.dropout, self.slope)


def _half_whitening(apart: np.ndarray) -> np.ndarray:
    """Distances to anchors are so alike that a network learns their differences very slowly.

    This matrix takes the spread of each of their principal components to its square root. It goes
    into the first layer afterwards, so the model stays the same kind.
    """
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(apart.T, ddof=0)))
    variances = np.maximum(variances, 1e-7 * variances[-1] + 1e-100)
    return directions * variances**-0.25 / np.sqrt(np.sqrt(variances).mean())


@dataclass(eq=False, repr=False, kw_only=True)
class Graph(_Networks):
    """One round of messages with attention, from a row's `neighbours` nearest training sites.

    A row never hears from its own site, in training or after.
    """

    epochs: Count = 300
    patience: Count = 40
    learning_rate: Positive = 0.005
    weight_decay: Annotated[float, Field(ge=0, le=100)] = 0.5
    neighbours: Annotated[Count, Field(le=64)] = 8
    width: Annotated[Count, Field(le=1024)] = 32

    usual_batch: ClassVar[int] = 64

    def _prepared(self, sample: Sample) -> Prepared:
        sites, site = distinct(sample.X[:, -2:], self.is_planar)
        level, spread = float(sample.y.mean()), float(sample.y.std() or 1)
        target = (sample.y - level) / spread
        means = (
            np.stack([np.bincount(site, own) for own in (*sample.X.T[:-2], target)], axis=1)
            / np.bincount(site)[:, None]
        )
        reach = float(np.median(NearestSites(sites, self.is_planar)(sites, 2)[0][:, -1])) or 1.0
        graph = SiteGraph(sites, means, self.neighbours, reach, self.is_planar)

        def finish(layers: list[np.ndarray]) -> Predictor:
            return GraphNetworks(graph, tuple(map(Layer, layers)), level, spread, sample.link)

        return (graph.edges(sample.X).astype(np.float32),), target, site, finish

    def _networks(self, lessons: Sequence[Any]) -> Networks:
        from geofish.learners.networks import training

        return training.MessageNetworks(lessons, self.width)


class GnnwrRegressor(Gnnwr, Regressor): ...


class GraphRegressor(Graph, Regressor): ...

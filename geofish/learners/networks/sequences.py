"""A multilayer perceptron, and the LSTM, GRU and Transformer, which read a window of steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from geofish.core.errors import InputError
from geofish.learners.base import Classifier, Count, Estimator, Positive, Regressor, Sample
from geofish.predictors import Predictor, sequences
from geofish.predictors.layers import Layer

Width = Annotated[Count, Field(le=2048)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
_MOST_STEPS_IN_AN_EPOCH = 64


@dataclass(eq=False, repr=False, kw_only=True)
class _Network(Estimator):
    """Trained by Adam for all its `epochs`; a search finds how many are best."""

    epochs: Count = 100
    width: Width = 64
    layers: Annotated[Count, Field(le=8)] = 1
    learning_rate: Positive = 0.003
    weight_decay: Annotated[float, Field(ge=0, le=100)] = 0.0
    batch_size: Count | None = None

    stage_setting: ClassVar[str | None] = "epochs"
    idle_stages: ClassVar[int] = 10

    def _module(self, shape: tuple[int, ...]) -> Any:
        raise NotImplementedError

    def _predictor(self, **parts: Any) -> Predictor:
        raise NotImplementedError

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        return X

    def _epochs(self, sample: Sample) -> tuple[Iterator[Any], float, float]:
        """Also gives the level and the spread that the outputs are counted in."""
        from geofish.learners.networks.modules import epochs

        level, spread = (
            (0, 1) if sample.is_classification else (sample.y.mean(), sample.y.std() or 1)
        )
        inputs = self._inputs(sample.X)
        modules = epochs(
            lambda: self._module(inputs.shape[1:]),
            inputs,
            (sample.y - level) / spread,
            weights=sample.weights,
            is_logistic=sample.is_classification,
            batch_size=self.batch_size or max(len(inputs) // _MOST_STEPS_IN_AN_EPOCH, 16),
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            seed=self.random_state or 0,
        )
        return islice(modules, self.epochs), float(level), float(spread)

    def _fit(self, sample: Sample) -> Predictor:
        from geofish.learners.networks.modules import plain_layer

        modules, level, spread = self._epochs(sample)
        *_, module = modules
        head = plain_layer(module.head).weights.astype(float) * spread
        head[:, -1] += level
        return self._predictor(**module.plain(), head=Layer(head), link=sample.link)

    def _stages(self, sample: Sample, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        from geofish.learners.networks.modules import outputs

        (modules, level, spread), inputs = self._epochs(sample), self._inputs(rows)
        for epoch, module in enumerate(modules, 1):
            yield epoch, level + spread * outputs(module, inputs).astype(float)


@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(_Network):
    layers: Annotated[Count, Field(le=8)] = 2
    activation: Literal["relu", "tanh"] = "relu"

    def _module(self, shape: tuple[int, ...]) -> Any:
        from geofish.learners.networks import modules

        return modules.Perceptron([shape[0], *[self.width] * self.layers], self.activation)

    def _predictor(self, **parts: Any) -> Predictor:
        return sequences.Perceptron(**parts, activation=self.activation)


@dataclass(eq=False, repr=False, kw_only=True)
class _Sequence(_Network):
    """A channel has `window` columns, the oldest first. The last `shared` hold throughout."""

    window: Count = 1
    shared: Annotated[int, Field(ge=0)] = 0
    dropout: Dropout = 0.1

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1] <= self.shared or (X.shape[1] - self.shared) % self.window:
            raise InputError(
                f"Found {X.shape[1]} columns; expected {self.window} for each channel, and "
                f"{self.shared} shared ones."
            )
        return sequences.as_window(X, self.window, self.shared)


@dataclass(eq=False, repr=False, kw_only=True)
class Lstm(_Sequence):
    cell: ClassVar[str] = "lstm"

    def _module(self, shape: tuple[int, ...]) -> Any:
        from geofish.learners.networks import modules

        return modules.Recurrent(self.cell, shape[1], self.width, self.layers, self.dropout)

    def _predictor(self, **parts: Any) -> Predictor:
        return sequences.Recurrent(**parts, cell=self.cell, window=self.window, shared=self.shared)


@dataclass(eq=False, repr=False, kw_only=True)
class Gru(Lstm):
    cell: ClassVar[str] = "gru"


@dataclass(eq=False, repr=False, kw_only=True)
class Transformer(_Sequence):
    width: Annotated[Width, Field(multiple_of=8)] = 32
    heads: Literal[1, 2, 4, 8] = 4
    feedforward: Width = 64

    def _module(self, shape: tuple[int, ...]) -> Any:
        from geofish.learners.networks import modules

        block = self.heads, self.feedforward, self.dropout
        return modules.Attention(shape[0], shape[1], self.width, self.layers, *block)

    def _predictor(self, **parts: Any) -> Predictor:
        return sequences.Attention(**parts, heads=self.heads, shared=self.shared)


class PerceptronRegressor(Perceptron, Regressor): ...


class PerceptronClassifier(Perceptron, Classifier): ...


class LstmRegressor(Lstm, Regressor): ...


class GruRegressor(Gru, Regressor): ...


class TransformerRegressor(Transformer, Regressor): ...

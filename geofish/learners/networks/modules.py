"""The torch modules of the perceptron and the sequence networks, and their training."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from geofish.predictors.layers import Layer

# torch draws first weights and dropout from one generator for the whole process.
_GENERATOR = threading.Lock()


class Perceptron(nn.Module):
    def __init__(self, sizes: list[int], activation: str) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.head, self.activation = nn.Linear(sizes[-1], 1), getattr(torch, activation)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            rows = self.activation(layer(rows))
        return self.head(rows)

    def plain(self) -> dict[str, Any]:
        return {"layers": tuple(map(plain_layer, self.layers))}


class Recurrent(nn.Module):
    def __init__(self, cell: str, channels: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        kind = nn.LSTM if cell == "lstm" else nn.GRU
        self.cells = kind(channels, width, layers, batch_first=True, dropout=dropout * (layers > 1))
        self.dropout, self.head = nn.Dropout(dropout), nn.Linear(width, 1)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return self.head(self.dropout(self.cells(steps)[0][:, -1]))

    def plain(self) -> dict[str, Any]:
        parts: Any = self.cells.all_weights
        return {"layers": tuple(_layer(own[n], own[n + 2]) for own in parts for n in (0, 1))}


class _Block(nn.Module):
    """A post-norm encoder layer. On a few steps, torch's own spends most of its time on checks."""

    def __init__(self, width: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.mix, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, feedforward), nn.Linear(feedforward, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.heads, self.dropout = heads, dropout

    def forward(self, values: torch.Tensor, is_last: bool) -> torch.Tensor:
        """Of the last block, only the last step is read."""
        query, key, value = (
            self.mix(values).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        if is_last:
            query, values = query[:, :, -1:], values[:, -1:]
        heard = (
            functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        )
        values = self.norms[0](
            values + functional.dropout(self.out(heard), self.dropout, self.training)
        )
        change = self.narrow(self.widen(values).relu())
        return self.norms[1](values + functional.dropout(change, self.dropout, self.training))


class Attention(nn.Module):
    def __init__(self, window: int, channels: int, width: int, layers: int, *block: Any) -> None:
        super().__init__()
        self.embedding, self.head = nn.Linear(channels, width), nn.Linear(width, 1)
        self.positions = nn.Parameter(0.3 * torch.randn(window, width))
        self.blocks: Any = nn.ModuleList(_Block(width, *block) for _ in range(layers))

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        values = self.embedding(steps) + self.positions
        for number, block in enumerate(self.blocks, 1):
            values = block(values, number == len(self.blocks))
        return self.head(values[:, -1])

    def plain(self) -> dict[str, Any]:
        linear = [each for b in self.blocks for each in (b.mix, b.out, b.widen, b.narrow)]
        norms = [[[_array(n.weight), _array(n.bias)] for n in block.norms] for block in self.blocks]
        return {
            "layers": tuple(map(plain_layer, [self.embedding, *linear])),
            "positions": _array(self.positions),
            "norms": np.array(norms),
        }


def epochs(
    build: Callable[[], nn.Module],
    inputs: np.ndarray,
    target: np.ndarray,
    *,
    weights: np.ndarray | None,
    is_logistic: bool,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
    seed: int,
) -> Iterator[Any]:
    """The module after each epoch of Adam, without end."""
    generator = np.random.default_rng(seed)
    rows, truth = (torch.tensor(each, dtype=torch.float32) for each in (inputs, target[:, None]))
    loss = functional.binary_cross_entropy_with_logits if is_logistic else functional.mse_loss
    shares = None if weights is None else torch.tensor(weights[:, None], dtype=torch.float32)
    with _seeded(seed):
        module = build()
    parameters = list(module.parameters())
    optimiser = torch.optim.AdamW(parameters, learning_rate, weight_decay=weight_decay, fused=True)
    for _ in count():
        order = torch.as_tensor(generator.permutation(len(rows)))
        with _seeded(int(generator.integers(2**32))):
            module.train()
            for batch in order.tensor_split(-(-len(rows) // batch_size)):
                optimiser.zero_grad()
                if shares is None:
                    loss(module(rows[batch]), truth[batch]).backward()
                else:
                    errors = loss(module(rows[batch]), truth[batch], reduction="none")
                    (errors * shares[batch]).mean().backward()
                optimiser.step()
        yield module.eval()


def outputs(module: nn.Module, inputs: np.ndarray) -> np.ndarray:
    with torch.inference_mode(), _seeded(0):
        return module(torch.tensor(inputs, dtype=torch.float32))[:, 0].numpy()


def plain_layer(layer: Any) -> Layer:
    return _layer(layer.weight, layer.bias)


def _layer(weights: torch.Tensor, biases: torch.Tensor) -> Layer:
    return Layer(np.vstack([_array(weights).T, _array(biases)])[None])


def _array(values: torch.Tensor) -> np.ndarray:
    return values.detach().numpy().copy()


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """On one thread, and leaving the caller's random numbers as they were."""
    with _GENERATOR:
        threads, state = torch.get_num_threads(), torch.get_rng_state()
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_rng_state(state)
            torch.set_num_threads(threads)

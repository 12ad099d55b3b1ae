"""Networks of one shape, trained side by side as one batched network.

Every tensor has the network as its first axis. No gradient crosses it, and Adam treats each number
alone, so each network learns only from its own rows.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import pairwise
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from geofish.predictors.regional import passed_messages

_VALIDATED_AT_ONCE = 4000
_NETWORKS_FOR_A_THREAD = 16
_SHARE_STILL_GOING = 0.9
_GPU = Lock()


class Schedule(NamedTuple):
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    seed: int


class Lesson(NamedTuple):
    """One network's rows, and the numbers of those to train on and to stop by."""

    inputs: tuple[np.ndarray, ...]
    target: np.ndarray
    training: np.ndarray
    validation: np.ndarray
    seed: int
    weights: np.ndarray | None = None


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def alone_on_a_gpu() -> AbstractContextManager:
    """While one thread records a CUDA graph, no other may use the GPU."""
    return _GPU if device().type == "cuda" else nullcontext()


class Networks:
    """`layers` are (weights, biases), as (network, input, output) and (network, 1, output).

    `each` has the numbers of the lessons whose networks are still there.
    """

    def __init__(self, lessons: Sequence[Lesson], shapes: Sequence[tuple[int, int]]) -> None:
        generators = [np.random.default_rng(lesson.seed) for lesson in lessons]
        self.layers = []
        for number, shape in enumerate(shapes, 1):
            # A small last layer starts each network at the plain model that it is added to.
            limit = np.sqrt(6 / shape[0]) * (0.05 if number == len(shapes) else 1)
            weights = np.stack(
                [generator.uniform(-limit, limit, shape) for generator in generators]
            )
            self.layers.append(
                (_parameter(weights), _parameter(np.zeros((len(lessons), 1, shape[1]))))
            )
        self.parameters = [each for layer in self.layers for each in layer]
        self.statistics: list[torch.Tensor] = []
        self.inputs = [
            _padded(own) for own in zip(*(lesson.inputs for lesson in lessons), strict=True)
        ]
        self.each = torch.arange(len(lessons), device=device())[:, None]

    def outputs(self, rows: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
        """For (network, row) numbers. Training has a `generator`."""
        raise NotImplementedError

    def plain_layers(self) -> list[np.ndarray]:
        """Each as (network, input and then the bias, output)."""
        return [
            torch.cat(layer, 1).detach().cpu().numpy().astype(np.float64) for layer in self.layers
        ]


class CoefficientNetworks(Networks):
    """The inputs are each site's distances to the anchors, each row's site, and its features."""

    def __init__(
        self, lessons: Sequence[Lesson], widths: Sequence[int], dropout: float, slope: float
    ) -> None:
        distances, _, features = lessons[0].inputs
        sizes = [distances.shape[1], *widths, features.shape[1]]
        super().__init__(lessons, list(pairwise(sizes)))
        self.widths, self.dropout, self.slope = list(widths), dropout, slope
        # Batch norm sees each network's units as channels of their own.
        self.norms = [
            [
                torch.full((len(lessons), width), value, device=device())
                for value in (0.0, 1.0, 1.0, 0.0)
            ]
            for width in widths
        ]
        self.statistics = [each for norm in self.norms for each in norm[:2]]
        self.parameters += [each.requires_grad_() for norm in self.norms for each in norm[2:]]

    def outputs(self, rows: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
        distances, site, features = self.inputs
        values, is_training = distances[self.each, site[self.each, rows]].mT, generator is not None
        if is_training:
            # One mask serves all the networks, since drawing it is a large part of a step.
            draws = torch.rand(
                (sum(self.widths), rows.shape[1]), generator=generator, device=rows.device
            )
            masks = ((draws >= self.dropout) / (1 - self.dropout)).split(self.widths)
        for number, ((weights, _), norm) in enumerate(zip(self.layers, self.norms, strict=False)):
            values = weights.mT @ values
            mean, variance, gain, shift = (each.view(-1) for each in norm)
            flat = values.reshape(1, -1, values.shape[2])
            flat = functional.batch_norm(flat, mean, variance, gain, shift, is_training)
            values = functional.leaky_relu(flat, self.slope).view(values.shape)
            values = values * masks[number] if is_training else values
        weights, biases = self.layers[-1]
        return (torch.baddbmm(biases, values.mT, weights) * features[self.each, rows]).sum(2)

    def plain_layers(self) -> list[np.ndarray]:
        """With batch norm folded in."""
        layers = super().plain_layers()
        for layer, norm in zip(layers, self.norms, strict=False):
            mean, variance, gain, shift = (each.detach().cpu().numpy() for each in norm)
            factor = gain / np.sqrt(variance + 1e-5)
            layer[:, :-1] *= factor[:, None]
            layer[:, -1] = shift - mean * factor
        return layers


class MessageNetworks(Networks):
    """The one input is each row's edges."""

    def __init__(self, lessons: Sequence[Lesson], width: int) -> None:
        values = lessons[0].inputs[0].shape[2]
        super().__init__(lessons, [(values, width), (width, 1), (width, width), (width, 1)])
        self.layers[1][0].data *= 0.05

    def outputs(self, rows: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
        layers = [
            lambda values, layer=layer: torch.baddbmm(layer[1], values, layer[0])
            for layer in self.layers
        ]
        return passed_messages(self.inputs[0][self.each, rows], layers, torch)


@contextmanager
def _threads_for(networks: int) -> Iterator[None]:
    """Few networks are too little work to share, and waiting threads stall a busy machine."""
    usual = torch.get_num_threads()
    torch.set_num_threads(min(usual, max(networks // _NETWORKS_FOR_A_THREAD, 1)))
    try:
        yield
    finally:
        torch.set_num_threads(usual)


class _Replayed:
    """An epoch as a CUDA graph, since launching its small kernels takes longer than they run."""

    def __init__(self, learn: Callable[[torch.Tensor], Any], generator: torch.Generator) -> None:
        self.learn, self.generator = learn, generator
        self.graph: Any = None
        self.orders: Any = None
        self.loss: Any = None

    def __call__(self, orders: torch.Tensor) -> Any:
        if self.graph is not None:
            self.orders.copy_(orders)
            self.graph.replay()
            return self.loss
        # The first epoch makes the optimiser's state. Recording the next runs nothing.
        stream, self.orders = torch.cuda.Stream(), orders
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            first = self.learn(orders)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        self.graph.register_generator_state(self.generator)
        with torch.cuda.graph(self.graph, stream=stream):
            self.loss = self.learn(orders)
        return first


def train(networks: Networks, lessons: Sequence[Lesson], schedule: Schedule) -> None:
    """Leave each network with the weights of its best epoch in validation.

    An epoch is one pass over the longest lesson. A network that has gone `patience` epochs without
    gain is done, and on the CPU soon leaves the batch.
    """
    target, size = _padded([lesson.target for lesson in lessons]), schedule.batch_size
    steps = max(-(-max(len(lesson.training) for lesson in lessons) // size), 1)
    shufflers = [np.random.default_rng([lesson.seed, 1]) for lesson in lessons]
    generator, is_cuda = torch.Generator(device()).manual_seed(schedule.seed), target.is_cuda
    optimiser = torch.optim.AdamW(
        networks.parameters,
        schedule.learning_rate,
        weight_decay=schedule.weight_decay,
        fused=True,
        capturable=is_cuda,
    )
    held = _padded([lesson.validation for lesson in lessons])
    shares = _padded([np.full(len(own.validation), 1 / len(own.validation)) for own in lessons])
    state = [*networks.parameters, *networks.statistics]
    best = [each.detach().clone() for each in state]
    least, best_epoch = np.full(len(lessons), np.inf), np.zeros(len(lessons), int)
    present = np.arange(len(lessons))
    weights = _padded([np.ones(len(o.target)) if o.weights is None else o.weights for o in lessons])

    def errors(rows: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
        misses = networks.outputs(rows, generator) - target[networks.each, rows]
        return weights[networks.each, rows] * misses**2

    def learn(orders: torch.Tensor) -> Any:
        """One epoch; gives each network's loss in validation."""
        for rows in orders.split(size, 1):
            optimiser.zero_grad()
            (errors(rows, generator).sum() / size).backward()
            optimiser.step()
        with torch.no_grad():
            at_once = max(_VALIDATED_AT_ONCE // len(orders), 64)
            parts = (each[networks.each[:, 0]].split(at_once, 1) for each in (held, shares))
            return sum((errors(rows, None) * own).sum(1) for rows, own in zip(*parts, strict=True))

    one_epoch = _Replayed(learn, generator) if is_cuda else learn
    for epoch in range(1, schedule.epochs + 1):
        orders = [
            np.resize(shufflers[n].permutation(lessons[n].training), steps * size)
            for n in present.tolist()
        ]
        with _threads_for(len(present)):
            total = one_epoch(torch.as_tensor(np.stack(orders), device=device()))
        loss, is_going = total.cpu().numpy(), epoch - best_epoch[present] <= schedule.patience
        if (better := np.flatnonzero(is_going & (loss < least[present]))).size:
            least[present[better]], best_epoch[present[better]] = loss[better], epoch
            places, own = (torch.as_tensor(n, device=device()) for n in (present[better], better))
            for kept, current in zip(best, state, strict=True):
                kept[places] = current.detach()[own]
        if not is_going.any():
            break
        if is_going.mean() <= _SHARE_STILL_GOING and not is_cuda:
            present, going = present[is_going], np.flatnonzero(is_going)
            moments = [
                own[key] for own in optimiser.state.values() for key in ("exp_avg", "exp_avg_sq")
            ]
            optimiser.zero_grad()
            for each in (*state, *moments, networks.each):
                each.data = each.data[going]
    for kept, current in zip(best, state, strict=True):
        current.data = kept


def _parameter(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device(), requires_grad=True)


def _padded(arrays: Sequence[np.ndarray]) -> torch.Tensor:
    """Stacked, with zeros after the shorter ones."""
    shape = np.max([array.shape for array in arrays], axis=0)
    stacked = np.zeros(
        (len(arrays), *shape), np.float32 if arrays[0].dtype.kind == "f" else np.int64
    )
    for target, array in zip(stacked, arrays, strict=True):
        target[tuple(map(slice, array.shape))] = array
    return torch.as_tensor(stacked, device=device())

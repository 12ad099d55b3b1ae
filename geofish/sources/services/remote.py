"""A dataset that stays on its server, of which only the windows asked for are read."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise, product

import numpy as np
import xarray as xr

from geofish.core.axes import find_axis
from geofish.core.errors import InputError, ServiceError, suggestion
from geofish.core.files import Location
from geofish.core.steps import MONTHS_IN
from geofish.sources.computed import Ingredient, Window, computed
from geofish.sources.joining import source_of
from geofish.sources.producers.habits import PLAIN_COORDINATES
from geofish.sources.services.request import Request
from geofish.sources.services.transfer import PassingError, with_retries
from geofish.sources.source import Source

# Short enough that a broken run loses little, and long enough to hide the cost of a request.
MONTHS_AT_ONCE, DAYS_AT_ONCE = 6, 31
Reader = Callable[[Window], np.ndarray]


def remote_source(
    request: Request, datasets: dict[Location, xr.Dataset], version: str = ""
) -> Source:
    """The request's variable in datasets that `guarded` has made safe to read."""
    stamps = {label: f"{label} {version}" for label in datasets}
    source = source_of(
        datasets, stamps, str(next(iter(datasets))), request.variable.name, request.options
    )
    array = replace(
        source.array, most_steps=MONTHS_AT_ONCE if request.step in MONTHS_IN else DAYS_AT_ONCE
    )
    return replace(source, array=array, attrs={**source.attrs, "source_version": version})


def guarded(
    dataset: xr.Dataset,
    label: str,
    request: Request,
    guard: Callable[[Reader, Window], np.ndarray],
    *,
    omits_empty_chunks: bool = False,
) -> xr.Dataset:
    """The dataset with its coordinates read, and the request's variable read through `guard`."""
    name = request.variable.name
    if name not in dataset.data_vars:
        raise ServiceError(
            f"{label} has no variable '{name}'; the catalog may be out of date. "
            f"{suggestion(name, dataset.data_vars)}"
        )
    stored = Ingredient(
        dataset,
        name,
        label,
        replace(request.options, valid_range=request.options.valid_range or "ignore"),
    )
    read: Reader = partial(guard, stored)
    time = find_axis(dataset[name], "time")
    if omits_empty_chunks and time in stored.sizes and not request.entry.gaps:
        read = _WholeChunks(read, stored.sizes, stored.chunks, str(time), label)
    variable = computed(stored.sizes, partial(_retried, read), stored.attrs, stored.chunks)
    coords = dict(dataset[name].coords.variables)
    coords |= {
        other: values.variable
        for other, values in dataset.items()
        if str(other).lower() in PLAIN_COORDINATES
    }
    bounds = dataset[time].attrs.get("bounds") if time else None
    others = {bounds: dataset.variables[bounds]} if bounds in dataset.variables else {}
    loaded = {key: _loaded(values, guard) for key, values in {**coords, **others}.items()}
    return xr.Dataset(
        {name: variable, **{key: loaded[key] for key in others}},
        xr.Coordinates({key: loaded[key] for key in coords}, indexes={}),
        dataset.attrs,
    )


def _loaded(variable: xr.Variable, guard: Callable[[Reader, Window], np.ndarray]) -> xr.Variable:
    values = with_retries(lambda: guard(lambda window: variable.values, {}))
    return xr.Variable(variable.dims, values, variable.attrs)


def _retried(read: Reader, window: Window) -> np.ndarray:
    return with_retries(partial(read, window))


def as_passing(label: str, read: Reader, window: Window) -> np.ndarray:
    """A guard for libraries that report a failed transfer as a failure to decode."""
    try:
        return read(window)
    except ServiceError, InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise PassingError(f"A read from {label} failed ({type(error).__name__}).") from None


class _WholeChunks:
    """Tells a lost chunk from land.

    Zarr leaves out a chunk that is all land, and a refusal to send one looks the same. But land
    does not move: a chunk that is empty at one time and not at another has been lost.
    """

    def __init__(
        self, read: Reader, sizes: dict[str, int], chunks: dict, time: str, label: str
    ) -> None:
        self.read, self.sizes, self.time, self.label = read, sizes, time, label
        self.chunks = {dim: int(np.max(chunks.get(dim, size))) for dim, size in sizes.items()}
        self._has_data = cache(self._probe)

    def __call__(self, window: Window) -> np.ndarray:
        values = self.read(window)
        by_step = np.moveaxis(values, list(self.sizes).index(self.time), 0)
        space = [dim for dim in self.sizes if dim != self.time]
        steps, length = window[self.time], self.chunks[self.time]
        for tile in product(*(self._pieces(dim, window[dim]) for dim in space)):
            within = (
                slice(a - window[dim].start, b - window[dim].start)
                for dim, (a, b) in zip(space, tile, strict=True)
            )
            piece = by_step[(slice(None), *within)]
            is_empty = np.isnan(np.fmax.reduce(piece, axis=tuple(range(1, piece.ndim))))
            ends = [
                end for end in (0, self.sizes[self.time] - 1)
                if not steps.start // length <= end // length <= (steps.stop - 1) // length
            ]  # fmt: skip
            if is_empty.any() and (
                not is_empty.all() or any(self._has_data(end, tile) for end in ends)
            ):
                raise PassingError(
                    f"{self.label} sent no values for part of its step number "
                    f"{steps.start + int(np.argmax(is_empty)) + 1}, where it has them at other "
                    "times. If the dataset is still being filled there, end the period sooner."
                )
        return values

    def _pieces(self, dim: str, part: slice) -> list[tuple[int, int]]:
        length = self.chunks[dim]
        return list(
            pairwise(
                [
                    part.start,
                    *range((part.start // length + 1) * length, part.stop, length),
                    part.stop,
                ]
            )
        )

    def _probe(self, step: int, tile: tuple) -> bool:
        space = [dim for dim in self.sizes if dim != self.time]
        window = {dim: slice(*bounds) for dim, bounds in zip(space, tile, strict=True)}
        return bool(np.isfinite(self.read({**window, self.time: slice(step, step + 1)})).any())

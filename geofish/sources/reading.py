"""A tidy array that reads from its files only the blocks asked of it."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
from dask.array.core import getter

from geofish.core.errors import GeofishError, InputError
from geofish.core.files import Location
from geofish.core.hashes import digest, input_stamp
from geofish.sources.decoding import Decoding
from geofish.sources.formats import NETCDF_LOCK, release
from geofish.sources.hdf5 import Hdf5Variable

# Large enough to hide the cost of a task, and of opening its file.
CELLS_IN_A_CHUNK = 4_000_000
# A block of columns is reduced at once, so it can afford to be larger.
CELLS_IN_WHOLE_COLUMNS = 7_000_000
# In a variable's encoding: it does its own reading, and takes any lock that this needs.
IS_COMPUTED = "geofish_is_computed"

# The array behind each lazy one, by dask's name, so that it can be read in other blocks.
_BEHIND: weakref.WeakValueDictionary[str, TidyArray] = weakref.WeakValueDictionary()


def stored_numbers(
    dataset: xr.Dataset, variable: xr.Variable, hdf5: Hdf5Variable | None, window: tuple[slice, ...]
) -> np.ndarray:
    if hdf5 and (values := hdf5.read(window)) is not None:
        return values
    if "netcdf_store" not in dataset.encoding or IS_COMPUTED in variable.encoding:
        return variable[window].values
    with NETCDF_LOCK:
        try:
            return variable[window].values
        finally:
            release(dataset)


def array_behind(array: Any) -> TidyArray | None:
    """What a lazy array reads from, if it comes straight from its files."""
    name = getattr(array, "name", "")
    # An array that has been persisted keeps its name, but not the layer that holds its source.
    return _BEHIND[name] if name in _BEHIND and f"original-{name}" in array.dask.layers else None


def in_longer_blocks(array: Any, steps: int) -> Any:
    """An array straight from its files, in blocks that give up area for about so many steps."""
    if (tidy := array_behind(array)) is None:
        return array
    chunks = tidy.chunks(steps=steps)
    return tidy.lazy(digest(array.name, chunks), chunks)


def in_whole_columns(arrays: list[Any], axis: int, count: int) -> list[da.Array]:
    """The first `count` levels of arrays of one shape, in blocks that hold all those levels.

    Straight from a file, such blocks are read as they are needed. Any other array is rechunked,
    which holds every level of its own chunks at once.
    """
    behind = [array_behind(array) for array in arrays]
    cut = [tidy and tidy.take(axis, slice(count)) for tidy in behind]
    lazy = [da.asarray(array)[(slice(None),) * axis + (slice(count),)] for array in arrays]
    if cut[0]:
        chunks = cut[0].chunks(whole=axis)
    else:
        sizes = [max(lengths) for lengths in lazy[0].chunks]
        sizes[axis] = lazy[0].shape[axis]
        for other in [other for other in range(len(sizes) - 1) if other != axis]:
            sizes[other] = min(
                sizes[other], max(CELLS_IN_WHOLE_COLUMNS * sizes[other] // prod(sizes), 1)
            )
        chunks = lazy[0].rechunk(tuple(sizes)).chunks
    return [
        tidy.lazy(digest(array.name, chunks), chunks) if tidy else array.rechunk(chunks)
        for array, tidy in zip(lazy, cut, strict=True)
    ]


class StoredArray(NamedTuple):
    """One file's variable, with the file's own name for each tidy axis (None if it has none)."""

    path: Location
    stamp: str
    dataset: xr.Dataset
    variable: xr.Variable
    dims: tuple[str | None, ...]
    decoding: Decoding
    hdf5: Hdf5Variable | None

    def read(self, window: tuple[slice, ...]) -> np.ndarray:
        return self.decoded(self.numbers(window))

    def decoded(self, numbers: np.ndarray) -> np.ndarray:
        is_done = IS_COMPUTED in self.variable.encoding and self.decoding.would_keep(numbers)
        return numbers if is_done else self.decoding(numbers)

    def numbers(self, window: tuple[slice, ...]) -> np.ndarray:
        """The numbers as they are stored, on the tidy axes."""
        present = {dim: part for dim, part in zip(self.dims, window, strict=True) if dim}
        try:
            is_file = isinstance(self.path, Path) and not self.path.is_dir()
            if is_file and input_stamp(Path(self.path)) != self.stamp:
                raise InputError(f"{self.path} has changed since it was opened. Open it again.")
            parts = tuple(present[str(dim)] for dim in self.variable.dims)
            stored = stored_numbers(self.dataset, self.variable, self.hdf5, parts)
        except GeofishError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot read {self.decoding.origin} ({error}): the file is damaged."
            ) from error
        own = [dim for dim in present if dim in self.variable.dims]
        values = stored.transpose([self.variable.dims.index(dim) for dim in own])
        values = np.expand_dims(
            values, tuple(axis for axis, dim in enumerate(self.dims) if dim not in own)
        )
        if self.dims[0] and self.dims[0] not in own:
            # The depths of a model without a free surface serve for every time.
            return np.repeat(values, window[0].stop - window[0].start, 0)
        return values

    def stored_chunks(self) -> list[int]:
        preferred = self.variable.encoding.get("preferred_chunks", {})
        return [int(np.max(preferred.get(dim, 1))) for dim in self.dims]


@dataclass(frozen=True)
class TidyArray:
    """Files joined along the first axis, with every axis put in order.

    `indices` holds, for each axis, where each tidy position lies in its file.
    `file_of_step` says which file that is. Axes that are not `shown` have one position.
    A block has at most `most_steps`, or one stored chunk of them.
    """

    files: tuple[StoredArray, ...]
    file_of_step: np.ndarray
    indices: tuple[np.ndarray, ...]
    shown: tuple[int, ...]
    most_steps: int | None = None
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.indices[axis]) for axis in self.shown)

    @property
    def ndim(self) -> int:
        return len(self.shown)

    def take(self, axis: int, positions: np.ndarray | slice) -> TidyArray:
        """The array cut along one of its shown axes."""
        axis = self.shown[axis]
        indices = (*self.indices[:axis], self.indices[axis][positions], *self.indices[axis + 1 :])
        files = self.file_of_step[positions] if axis == 0 else self.file_of_step
        return replace(self, indices=indices, file_of_step=files)

    def cut(self, key: tuple[slice | int, ...]) -> TidyArray:
        part = self
        for axis, positions in enumerate(key):
            part = part.take(
                axis, positions if isinstance(positions, slice) else np.array([positions])
            )
        return part

    def __getitem__(self, key: tuple[slice | int, ...]) -> np.ndarray:
        part = self.cut(key)
        values = part._read().reshape(part.shape)
        return values[
            tuple(slice(None) if isinstance(positions, slice) else 0 for positions in key)
        ]

    def lazy(self, token: str, chunks: tuple | None = None) -> da.Array:
        _BEHIND[f"field-{token}"] = self
        return da.from_array(
            self,
            chunks=chunks or self.chunks(),
            name=f"field-{token}",
            getitem=getter,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )

    def _read(self) -> np.ndarray:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        return _join([file.decoded(numbers) for file, numbers in self.numbers_by_file()], 0)

    def numbers_by_file(self) -> Iterator[tuple[StoredArray, np.ndarray]]:
        """The stored numbers of each run of steps that lies in one file."""
        for start, stop in _spans(np.diff(self.file_of_step) != 0):
            file = self.files[self.file_of_step[start]]
            yield file, _gather(file.numbers, (self.indices[0][start:stop], *self.indices[1:]))

    def chunks(self, whole: int | None = None, steps: int = 1) -> tuple[tuple[int, ...], ...]:
        """Whole stored chunks, grown from the last axis back until they are large enough.

        They begin with all of the axis `whole`, and with `steps` if those fit and share a file.
        """
        sizes = [len(index) for index in self.indices]
        stored = self.files[0].stored_chunks()
        lengths = [min(chunk, size) for chunk, size in zip(stored, sizes, strict=True)]
        most = CELLS_IN_A_CHUNK if whole is None else CELLS_IN_WHOLE_COLUMNS
        if whole is not None:
            lengths[self.shown[whole]] = sizes[self.shown[whole]]
        steps = min(steps, int(np.bincount(self.file_of_step, minlength=1).max()))
        lengths[0] *= max(min(steps // lengths[0], most // prod(lengths)), 1)
        for axis in reversed(range(len(sizes))):
            room = max(most // prod(lengths), 1)
            lengths[axis] = min(lengths[axis] * room, sizes[axis])
        lengths[0] = min(lengths[0], self.most_steps or lengths[0])

        return tuple(grouped(self.breaks(axis), lengths[axis]) for axis in self.shown)

    def breaks(self, axis: int) -> np.ndarray:
        """Between which neighbours on a tidy axis a cut decompresses no stored chunk twice."""
        is_break = np.diff(self.indices[axis] // self.files[0].stored_chunks()[axis]) != 0
        return is_break | (np.diff(self.file_of_step) != 0) if axis == 0 else is_break


def grouped(is_break: np.ndarray, most: int) -> tuple[int, ...]:
    """The lengths of runs that end at breaks: up to `most`, or as far as the next break."""
    edges = np.flatnonzero(np.concatenate([[True], is_break, [True]]))
    cuts = [0]
    while (last := cuts[-1]) < len(edges) - 1:
        cuts.append(max(int(edges.searchsorted(edges[last] + most, "right")) - 1, last + 1))
    return tuple(np.diff(edges[cuts]).tolist())


def _spans(is_break: np.ndarray) -> Iterator[tuple[int, int]]:
    return pairwise([0, *(np.flatnonzero(is_break) + 1).tolist(), len(is_break) + 1])


def _gather(
    read: Callable[[tuple[slice, ...]], np.ndarray],
    indices: tuple[np.ndarray, ...],
    window: tuple[slice, ...] = (),
) -> np.ndarray:
    """Read each run of neighbours as one slice: NetCDF is very slow at lists of indices."""
    axis = len(window)
    if axis == len(indices):
        return read(window)
    index, pieces = indices[axis], []
    if (index[1:] - index[:-1] == 1).all():
        return _gather(read, indices, (*window, slice(int(index[0]), int(index[-1]) + 1)))
    firsts = np.flatnonzero(np.diff(index, prepend=-1))
    if len(firsts) < len(index):
        once = _gather(read, (*indices[:axis], index[firsts], *indices[axis + 1 :]), window)
        return np.repeat(once, np.diff(firsts, append=len(index)), axis)
    for start, stop in _spans(np.abs(np.diff(index)) != 1):
        first, last = int(index[start]), int(index[stop - 1])
        piece = _gather(read, indices, (*window, slice(min(first, last), max(first, last) + 1)))
        pieces.append(np.flip(piece, axis) if first > last else piece)
    return _join(pieces, axis)


def _join(pieces: list[np.ndarray], axis: int) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)

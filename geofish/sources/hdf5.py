"""Reading a large NetCDF-4 variable faster than the NetCDF library does.

That library takes milliseconds to open a file, and inflates chunks one at a time, under a lock.
HDF5 can say where each chunk lies in the file, so here any thread reads and inflates its own.
"""

from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from geofish.core.compiling import njit

# HDF5's numbers for its filters.
_DEFLATE, _SHUFFLE = 1, 2
# Below this many cells, the NetCDF library is done before h5py has loaded.
WORTHWHILE_CELLS = 250_000


class _Layout(NamedTuple):
    """`places` has the offset and size of each deflated chunk, by its first index.

    `offset` is where a variable begins that is stored in one piece.
    """

    dtype: np.dtype
    chunks: tuple[int, ...]
    filters: list[int]
    places: dict[tuple[int, ...], tuple[int, int]]
    offset: int | None


class Hdf5Variable:
    """A variable whose layout is looked up when it is first read."""

    def __init__(self, path: Path, name: str, shape: tuple[int, ...]) -> None:
        self.path, self.name, self.shape = path.resolve(), name, shape

    @classmethod
    def of(cls, path: Path | str, name: str, variable: xr.Variable) -> Hdf5Variable | None:
        """None unless `variable` is the whole of a large one in a NetCDF-4 file."""
        is_whole = variable.encoding.get("original_shape") == variable.shape
        # Only NetCDF-4 has filters to report.
        is_large = "zlib" in variable.encoding and variable.size >= WORTHWHILE_CELLS
        if is_large and is_whole and isinstance(path, Path):
            return cls(path, name, variable.shape)
        return None

    def read(self, window: tuple[slice, ...]) -> np.ndarray | None:
        """The stored numbers in a window, or None if only the NetCDF library can tell them."""
        import h5py

        if self._layout is None:
            return None
        if self._layout.filters:
            return self._inflated(window, self._layout)
        if self._layout.offset is not None:
            return np.asarray(
                np.memmap(self.path, self._layout.dtype, "r", self._layout.offset, self.shape)[
                    window
                ]
            )
        with h5py.File(self.path, "r", locking=False) as file:
            return file[self.name][window]

    def _inflated(self, window: tuple[slice, ...], layout: _Layout) -> np.ndarray | None:
        spans = [range(*part.indices(size)) for part, size in zip(window, self.shape, strict=True)]
        starts, in_chunks, in_window = zip(
            *map(_overlaps, spans, layout.chunks, strict=True), strict=True
        )
        corners = list(product(*starts))
        if not all(corner in layout.places for corner in corners):
            return None
        values = np.empty([len(span) for span in spans], layout.dtype)
        with self.path.open("rb") as file:
            parts = zip(corners, product(*in_chunks), product(*in_window), strict=True)
            for corner, in_chunk, in_values in parts:
                offset, size = layout.places[corner]
                file.seek(offset)
                values[in_values] = _inflate(file.read(size), layout)[in_chunk]
        return values

    @cached_property
    def _layout(self) -> _Layout | None:
        import h5py

        chunks: list = []
        with h5py.File(self.path, "r", locking=False) as file:
            stored = file.get(self.name)
            if stored is None or stored.shape != self.shape or file.userblock_size:
                return None
            settings = stored.id.get_create_plist()
            filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
            if filters not in ([], [_DEFLATE], [_SHUFFLE, _DEFLATE]):
                return None
            if filters:
                stored.id.chunk_iter(chunks.append)
            places = {c.chunk_offset: (c.byte_offset, c.size) for c in chunks if c.filter_mask == 0}
            return _Layout(stored.dtype, stored.chunks, filters, places, stored.id.get_offset())


def _overlaps(span: range, length: int) -> tuple[range, list[slice], list[slice]]:
    """Along one axis: where each chunk starts, and what it shares with `span`, seen from each."""
    starts = range(span.start // length * length, span.stop, length)
    in_chunks = [slice(max(span.start - start, 0), span.stop - start) for start in starts]
    in_span = [slice(max(start - span.start, 0), start + length - span.start) for start in starts]
    return starts, in_chunks, in_span


def _inflate(deflated: bytes, layout: _Layout) -> np.ndarray:
    from isal import isal_zlib

    try:
        content = isal_zlib.decompress(
            deflated, bufsize=prod(layout.chunks) * layout.dtype.itemsize
        )
    except isal_zlib.error as error:  # type: ignore[misc]
        raise OSError(f"a chunk does not inflate: {error}") from None
    octets = np.frombuffer(content, np.uint8)
    if _SHUFFLE in layout.filters:
        numbers = np.empty(prod(layout.chunks), f"u{layout.dtype.itemsize}")
        _unshuffle(octets.reshape(layout.dtype.itemsize, numbers.size), numbers)
        octets = numbers.view(np.uint8)
    return octets.view(layout.dtype).reshape(layout.chunks)


@njit(nogil=True, cache=True)
def _unshuffle(octets: np.ndarray, numbers: np.ndarray) -> None:
    """Shuffling stores the first byte of every number, then every second byte, and so on."""
    for index in range(len(numbers)):
        numbers[index] = octets[0, index]
    for place in range(1, len(octets)):
        row, shift = octets[place], numbers.dtype.type(8 * place)
        for index in range(len(numbers)):
            numbers[index] |= numbers.dtype.type(row[index]) << shift

"""Reading a compressed NetCDF-4 variable on every core.

The NetCDF library inflates chunks one at a time, under a lock. HDF5 can say where each chunk lies
in the file, so here any thread reads and inflates its own.
"""

from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
import xarray as xr

# HDF5's numbers for its filters.
_DEFLATE, _SHUFFLE = 1, 2
# Below this many cells, the NetCDF library is done before h5py has loaded.
WORTHWHILE_CELLS = 250_000


class DeflatedVariable:
    """A variable's chunks, found when they are first wanted."""

    def __init__(
        self, path: Path, name: str, shape: tuple[int, ...], chunks: tuple[int, ...]
    ) -> None:
        self.path, self.name, self.shape, self.chunks = path.resolve(), name, shape, chunks

    @classmethod
    def of(cls, path: Path, variable: xr.DataArray) -> "DeflatedVariable | None":
        """None unless `variable` is the whole of a large, compressed one."""
        encoding = variable.encoding
        is_whole = encoding.get("original_shape") == variable.shape
        if not (encoding.get("zlib") and is_whole and variable.size >= WORTHWHILE_CELLS):
            return None
        return cls(path, str(variable.name), variable.shape, tuple(encoding["chunksizes"]))

    def read(self, window: tuple[slice, ...]) -> np.ndarray | None:
        """The stored numbers in a window, or None if only the NetCDF library can tell them."""
        spans = [range(*part.indices(size)) for part, size in zip(window, self.shape, strict=True)]
        starts = (
            range(s.start // n * n, s.stop, n) for s, n in zip(spans, self.chunks, strict=True)
        )
        corners = list(product(*starts))
        dtype, is_shuffled, places = self._layout
        if not all(corner in places for corner in corners):
            return None
        values = np.empty([len(span) for span in spans], dtype)
        with self.path.open("rb") as file:
            for corner in corners:
                offset, size = places[corner]
                file.seek(offset)
                chunk = _inflate(file.read(size), dtype, self.chunks, is_shuffled=is_shuffled)
                in_chunk, in_values = zip(*map(_overlap, spans, corner, self.chunks), strict=True)
                values[in_values] = chunk[in_chunk]
        return values

    @cached_property
    def _layout(self) -> tuple[np.dtype, bool, dict[tuple[int, ...], tuple[int, int]]]:
        """The type, whether bytes are shuffled, and each deflated chunk's offset and size."""
        import h5py

        chunks: list = []
        with h5py.File(self.path, "r", locking=False) as file:
            stored = file.get(self.name)
            if (
                stored is None
                or (stored.shape, stored.chunks) != (self.shape, self.chunks)
                or file.userblock_size
            ):
                return np.dtype(float), False, {}
            settings = stored.id.get_create_plist()
            filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
            if filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
                stored.id.chunk_iter(chunks.append)
            places = {c.chunk_offset: (c.byte_offset, c.size) for c in chunks if c.filter_mask == 0}
            return stored.dtype, _SHUFFLE in filters, places


def _overlap(span: range, start: int, length: int) -> tuple[slice, slice]:
    first, stop = max(span.start, start), min(span.stop, start + length)
    return slice(first - start, stop - start), slice(first - span.start, stop - span.start)


def _inflate(
    deflated: bytes, dtype: np.dtype, shape: tuple[int, ...], *, is_shuffled: bool
) -> np.ndarray:
    from isal import isal_zlib

    try:
        content = isal_zlib.decompress(deflated, bufsize=prod(shape) * dtype.itemsize)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise OSError(f"a chunk does not inflate: {error}") from None
    octets = np.frombuffer(content, np.uint8)
    if is_shuffled:
        # Shuffling stores the first byte of every number, then every second byte ...
        octets = np.stack(list(octets.reshape(dtype.itemsize, -1)), axis=1)
    return octets.view(dtype).reshape(shape)

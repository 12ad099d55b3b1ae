"""The blocks of a stored variable: how it is cut up, and how each is written on its own.

A block is one chunk along every axis but latitude and longitude, and the whole map along those.
Its key names its content, so a finished block serves wherever that content is wanted again.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from pathlib import Path
from typing import Any

import dask.array as da
import google_crc32c
import numpy as np
import xarray as xr
from dask.task_spec import Task, TaskRef
from numcodecs import Blosc
from zarr.codecs import BloscCodec, Crc32cCodec

from geofish.core.buckets import Place
from geofish.core.hashes import digest
from geofish.core.steps import CYCLES, time_step
from geofish.core.tasks import array_of_tasks
from geofish.core.writing import atomic_file

LONGEST_TILE_SIDE = 512
CELLS_IN_A_CHUNK = 1_000_000
# Extending a store rewrites at most its last, partly filled chunk in time.
MOST_STEPS_IN_A_CHUNK = {"day": 128, "month": 12, "quarter": 4, "year": 1}
TILED = ("lat", "lon")
CODECS = (BloscCodec(cname="lz4", clevel=3, shuffle="shuffle", typesize=4), Crc32cCodec())
_CHECKSUM_BYTES = 4

# What a variable's values depend on, given the block's labels along its untiled axes.
Identity = Callable[[dict[str, np.ndarray]], object]


@dataclass(frozen=True)
class Block:
    variable: str
    index: tuple[int, ...]
    tiles: tuple[int, ...]
    key: str

    def files_in_store(self, store: Place) -> list[Any]:
        return [
            store.joinpath(self.variable, "c", *map(str, (*self.index, *tile)))
            for tile in np.ndindex(*self.tiles)
        ]

    def files_apart(self, folder: Place) -> list[Any]:
        """Where the block's chunks wait until the store is put together."""
        return [folder / f"{self.key}-{number}" for number in range(prod(self.tiles))]


def map_last(dataset: xr.Dataset) -> xr.Dataset:
    return dataset.transpose(..., *(dim for dim in TILED if dim in dataset.dims))


def chunk_shape(field: xr.DataArray) -> tuple[int, ...]:
    """Chunks that depend on the grid and the step, never on the length of the series."""
    sizes = dict(field.sizes)
    tiles: dict[str, int] = {
        d: ceil(sizes[d] / ceil(sizes[d] / LONGEST_TILE_SIDE)) for d in TILED if d in sizes
    }
    room = max(CELLS_IN_A_CHUNK // prod(sizes[dim] for dim in tiles), 1)
    lengths: dict[str, int] = {dim: min(room, sizes[dim]) for dim in CYCLES if dim in sizes}
    if "time" in sizes:
        lengths["time"] = min(room, MOST_STEPS_IN_A_CHUNK.get(time_step(field), 128))
    return tuple(lengths.get(str(dim)) or tiles.get(str(dim), 1) for dim in field.dims)


def blocks_of(field: xr.DataArray, identity: Identity) -> Iterator[Block]:
    chunks = dict(zip(map(str, field.dims), chunk_shape(field), strict=True))
    counts = {dim: ceil(field.sizes[dim] / length) for dim, length in chunks.items()}
    untiled = {dim: field[dim].values for dim in chunks if dim not in TILED}
    tiles = tuple(counts[dim] for dim in chunks if dim in TILED)
    layout = digest(chunks, [field[dim].values.tolist() for dim in chunks if dim in TILED])
    uses: Counter[str] = Counter()
    for index in product(*(range(counts[dim]) for dim in untiled)):
        labels = {
            dim: values[position * chunks[dim] :][: chunks[dim]]
            for (dim, values), position in zip(untiled.items(), index, strict=True)
        }
        plain = {dim: values.tolist() for dim, values in labels.items()}
        key = digest(field.name, layout, plain, identity(labels))
        # An axis may hold a label twice, with other values under it.
        uses[key] += 1
        yield Block(str(field.name), index, tiles, digest(key, uses[key]))


def block_writes(field: xr.DataArray, blocks: list[Block], folder: Place) -> da.Array:
    """A lazy array whose computation writes `blocks` into `folder`."""
    chunks = chunk_shape(field)
    whole_maps = tuple(-1 if dim in TILED else n for dim, n in zip(field.dims, chunks, strict=True))
    array = da.asarray(field.data).astype(np.float32).rechunk(whole_maps)
    name = f"write-{digest(array.name, str(folder), [block.key for block in blocks])}"
    tasks = []
    for number, block in enumerate(blocks):
        values = TaskRef((array.name, *block.index, *[0] * len(block.tiles)))
        tasks.append(Task((name, number), _write_block, values, chunks, block.files_apart(folder)))
    return array_of_tasks(name, tasks, ((1,) * len(blocks),), [array], bool)


def _write_block(values: np.ndarray, chunks: tuple[int, ...], files: list[Place]) -> np.ndarray:
    """Each chunk appears whole or not at all, so a cluster may run this twice."""
    corners = product(*(range(0, n, size) for n, size in zip(values.shape, chunks, strict=True)))
    for corner, file in zip(corners, files, strict=True):
        window: Any = [slice(at, at + size) for at, size in zip(corner, chunks, strict=True)]
        content = _packed(values[*window, ...], chunks)
        if isinstance(file, Path):
            with atomic_file(file) as temporary:
                temporary.write_bytes(content)
        else:
            file.write_bytes(content)
    return np.ones(1, bool)


def _packed(values: np.ndarray, chunks: tuple[int, ...]) -> bytes:
    """As zarr does with `CODECS`, but on this thread, and not through its one event loop."""
    if values.shape != chunks:
        lacking = [(0, size - n) for n, size in zip(values.shape, chunks, strict=True)]
        values = np.pad(values, lacking, constant_values=np.nan)
    body = Blosc("lz4", 3, Blosc.SHUFFLE).encode(np.ascontiguousarray(values, "<f4"))
    return body + _checksum(body)


def checked_body(chunk: bytes) -> bytes | None:
    """A stored chunk without its checksum; None if the two do not match."""
    body = chunk[:-_CHECKSUM_BYTES]
    return body if body and _checksum(body) == chunk[-_CHECKSUM_BYTES:] else None


def _checksum(body: bytes) -> bytes:
    return google_crc32c.value(body).to_bytes(_CHECKSUM_BYTES, "little")

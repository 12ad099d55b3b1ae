"""The blocks of a stored variable: how it is cut up, and how each is written on its own.

A block is one chunk along every axis but latitude and longitude, and the whole map along those.
Its key names its content, so a finished block serves wherever that content is wanted again.
"""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
import zarr
from dask.task_spec import Task, TaskRef
from zarr.codecs import BloscCodec, Crc32cCodec

from geofish.core.files import digest, link_or_copy
from geofish.core.steps import CYCLES, time_step
from geofish.core.tasks import array_of_tasks

LONGEST_TILE_SIDE = 512
CELLS_IN_A_CHUNK = 1_000_000
# Extending a store rewrites at most its last, partly filled chunk in time.
MOST_STEPS_IN_A_CHUNK = {"day": 128, "month": 12, "quarter": 4, "year": 1}
TILED = ("lat", "lon")
CODECS = (BloscCodec(cname="lz4", clevel=3, shuffle="shuffle", typesize=4), Crc32cCodec())

# What a variable's values depend on, given the block's labels along its untiled axes.
Identity = Callable[[dict[str, np.ndarray]], object]


@dataclass(frozen=True)
class Block:
    variable: str
    index: tuple[int, ...]
    tiles: tuple[int, ...]
    key: str

    def files_in_store(self, store: Path) -> list[Path]:
        return self._files(store / self.variable, self.index)

    def files_apart(self, folder: Path) -> list[Path]:
        """Where the block waits, as a zarr array of its own, until the store is put together."""
        return self._files(folder / self.key, (0,) * len(self.index))

    def _files(self, array: Path, index: tuple[int, ...]) -> list[Path]:
        tiles = product(*(range(count) for count in self.tiles))
        return [array.joinpath("c", *map(str, (*index, *tile))) for tile in tiles]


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
    for index in product(*(range(counts[dim]) for dim in untiled)):
        labels = {
            dim: values[position * chunks[dim] :][: chunks[dim]]
            for (dim, values), position in zip(untiled.items(), index, strict=True)
        }
        plain = {dim: values.tolist() for dim, values in labels.items()}
        yield Block(
            str(field.name), index, tiles, digest(field.name, layout, plain, identity(labels))
        )


def block_writes(field: xr.DataArray, blocks: list[Block], folder: Path) -> da.Array:
    """A lazy array whose computation writes `blocks` into `folder`."""
    chunks = chunk_shape(field)
    whole_maps = tuple(-1 if dim in TILED else n for dim, n in zip(field.dims, chunks, strict=True))
    array = da.asarray(field.data).astype(np.float32).rechunk(whole_maps)
    name = f"write-{digest(array.name, str(folder), [block.key for block in blocks])}"
    tasks = []
    for number, block in enumerate(blocks):
        values = TaskRef((array.name, *block.index, *[0] * len(block.tiles)))
        tasks.append(Task((name, number), _write_block, values, chunks, folder / block.key))
    return array_of_tasks(name, tasks, ((1,) * len(blocks),), [array], bool)


def link_block(sources: list[Path], targets: list[Path]) -> None:
    for source, target in zip(sources, targets, strict=True):
        link_or_copy(source, target)


def _write_block(values: np.ndarray, chunks: tuple[int, ...], target: Path) -> np.ndarray:
    """The folder gets its name last, so a block that has its name is whole."""
    unfinished = target.with_name(f"unfinished-{uuid.uuid4().hex}")
    array = zarr.create_array(
        unfinished,
        shape=values.shape,
        chunks=chunks,
        dtype=np.float32,
        fill_value=np.nan,
        compressors=CODECS,
        zarr_format=3,
        config={"write_empty_chunks": True},
    )
    array[...] = values
    unfinished.rename(target)
    return np.ones(1, bool)

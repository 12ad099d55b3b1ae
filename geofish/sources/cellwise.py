"""Functions of each cell, applied while a file's numbers are unpacked.

A block that is unpacked whole takes fresh memory, and has left the processor's cache before it is
used. Here the task that needs a block reads it, and unpacks a piece at a time.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from math import prod
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from geofish.core.compiling import njit
from geofish.core.errors import GeofishError
from geofish.sources.decoding import Decoding
from geofish.sources.reading import IS_COMPUTED, StoredArray, TidyArray, array_behind, grouped

# Small enough for the cache, and large enough to hide the cost of a call.
CELLS_IN_A_PIECE = 400_000
# Each read has its price; but numbers that take as much room as the result make malloc hand its
# memory back after every task, and the next task pays for each page again.
PIECES_IN_A_READ = 5
# A table must save several times the work of filling it.
_CELLS_FOR_EACH_ENTRY = 4

Block = np.ndarray | TidyArray


def unread(arrays: list[da.Array]) -> list[da.Array] | None:
    """Arrays whose blocks only say what to read, for `in_pieces` and `cell_by_cell`.

    None unless all come straight from local files, which are cheap to read again for another use.
    """
    blocks = []
    for array in arrays:
        tidy = array_behind(array)
        if tidy is None or not array.ndim or not array.size or not all(map(_is_cheap, tidy.files)):
            return None
        name = f"unread-{array.name}"
        blocks.append(
            da.from_array(tidy, array.chunks, name, asarray=False, getitem=_cut, meta=array._meta)
        )
    return blocks


def in_pieces(*blocks: Block) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """Runs along the first axis of equal blocks, each with the blocks' values there."""
    count, *others = blocks[0].shape
    length = max(CELLS_IN_A_PIECE // max(prod(others), 1), 1)
    breaks = [block.breaks(block.shown[0]) for block in blocks if isinstance(block, TidyArray)]
    reads = grouped(np.all(breaks, axis=0), length * PIECES_IN_A_READ) if breaks else (count,)
    for first, stop in pairwise(accumulate(reads, initial=0)):
        read = slice(first, stop)
        parts = [Packed(b.take(0, read)) if isinstance(b, TidyArray) else b[read] for b in blocks]
        for start in range(0, stop - first, length):
            run = slice(first + start, min(first + start + length, stop))
            yield run, [part[start : start + length] for part in parts]
        del parts


def cell_by_cell(function: Callable[..., Any], *blocks: Block) -> np.ndarray:
    """The float32 that `function(*values, out=...)` writes, which depends on each cell alone."""
    first = blocks[0]
    result = np.empty(first.shape, np.float32)
    if not isinstance(first, TidyArray):
        function(*blocks, out=result)
    elif len(blocks) == 1 and _holds_short_integers(first.files[0].variable.dtype):
        for start, decoding, numbers in Packed(first).runs:
            part = result[start : start + len(numbers)]
            if not _by_table(function, decoding, numbers, part):
                function(decoding(numbers), out=part)
    else:
        for run, values in in_pieces(*blocks):
            function(*values, out=result[run])
    return result


class Packed:
    """A block's stored numbers, of which any run along the first axis can be unpacked."""

    def __init__(self, block: TidyArray) -> None:
        self.shape, start = block.shape, 0
        self.runs: list[tuple[int, Decoding, np.ndarray]] = []
        for file, numbers in block.numbers_by_file():
            numbers = numbers.reshape(-1, *self.shape[1:])
            self.runs.append((start, file.decoding, numbers))
            start += len(numbers)

    def __getitem__(self, run: slice) -> np.ndarray:
        first, stop, _ = run.indices(self.shape[0])
        parts = [
            decoding(numbers[max(first - start, 0) : stop - start])
            for start, decoding, numbers in self.runs
            if first < start + len(numbers) and start < stop
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _is_cheap(file: StoredArray) -> bool:
    return isinstance(file.path, Path) and IS_COMPUTED not in file.variable.encoding


def _cut(array: TidyArray, key: tuple[slice, ...], *_: Any) -> TidyArray:
    return array.cut(key)


def _holds_short_integers(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and dtype.itemsize <= 2


def _by_table(
    function: Callable[..., Any], decoding: Decoding, stored: np.ndarray, result: np.ndarray
) -> bool:
    """Short integers take few values, so each is worked out once. Says if that could be done."""
    if not _holds_short_integers(stored.dtype):
        return False
    flat = decoding.flattened(stored)
    kind, places = np.iinfo(flat.dtype), f"u{flat.itemsize}"
    fills = [fill for fill in decoding.fills if kind.min <= fill <= kind.max and fill % 1 == 0]
    skipped = np.array(fills[:2], flat.dtype)
    least, most = _extremes(flat, skipped, np.array([kind.min, kind.max], flat.dtype))
    if (most - least) * _CELLS_FOR_EACH_ENTRY > len(flat):
        return False
    # Only what lies in the block's own range is likely to pass the checks.
    numbers = np.concatenate([skipped, np.arange(least, most + 1).astype(flat.dtype)])
    values, table = np.empty(len(numbers), np.float32), np.empty(256**flat.itemsize, np.float32)
    try:
        function(decoding(numbers), out=values)
    except GeofishError:
        # The block may not hold the number that was refused.
        return False
    table[numbers.view(places)] = values
    _look_up(flat.view(places), table, result.reshape(-1))
    return True


@njit(nogil=True, cache=True)
def _extremes(numbers: np.ndarray, skipped: np.ndarray, limits: np.ndarray) -> tuple[int, int]:
    """The least and the greatest number, other than up to two that are `skipped`."""
    lowest, highest = limits
    keeps_all = len(skipped) == 0
    first, second = (lowest, lowest) if keeps_all else (skipped[0], skipped[-1])
    least, most = highest, lowest
    for index in range(len(numbers)):
        number = numbers[index]
        is_data = keeps_all | ((number != first) & (number != second))
        least = min(least, number if is_data else highest)
        most = max(most, number if is_data else lowest)
    return least, most


@njit(nogil=True, cache=True)
def _look_up(places: np.ndarray, table: np.ndarray, result: np.ndarray) -> None:
    for index in range(len(places)):
        result[index] = table[places[index]]

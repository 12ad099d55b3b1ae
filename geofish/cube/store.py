"""The zarr store of cubes and maps.

Blocks are written beside the store, each under the key of its content. When all are there, a new
store takes the old one's place. So a reader never sees a mixture of the two, a killed write
resumes, and blocks that have not changed are never rewritten.
"""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from dask.array.core import getter

from geofish.core import progress
from geofish.core.buckets import Place, place
from geofish.core.cluster import current_client
from geofish.core.errors import InputError, StoreError, listing
from geofish.core.files import BROWSER_LITTER, MANIFEST
from geofish.core.hashes import digest
from geofish.core.lineage import ancillaries_of, located, main_variables, source_files
from geofish.core.notes import read_json
from geofish.core.tasks import in_rounds
from geofish.core.whereabouts import note_whereabouts, whereabouts
from geofish.cube.blocks import (
    CODECS,
    Block,
    Identity,
    block_writes,
    blocks_of,
    chunk_shape,
    map_last,
)
from geofish.cube.chunk_reader import ChunkReader
from geofish.cube.shelves.choosing import Shelf, shelf_of

FORMAT_VERSION = 1
_OF_AN_ARRAY = re.compile(r"zarr\.json|c(/\d+)*|")
# Fixed, so that times added later can never be rounded to the units of the first.
TIME_ENCODING = {
    "units": "seconds since 1970-01-01",
    "calendar": "proleptic_gregorian",
    "dtype": "int64",
}


@contextmanager
def writing(path: Place) -> Iterator[Shelf]:
    """Hold the store at `path`. Its finished blocks are kept for a rerun unless all goes well."""
    shelf = shelf_of(path)
    with shelf.held():
        yield shelf


def write_store(
    dataset: xr.Dataset,
    shelf: Shelf,
    identities: Mapping[str, Identity],
    *,
    kind: str,
    reuse: Place | None = None,
    unchanged: Callable[[Block], bool] = lambda block: False,
) -> None:
    """Write `dataset`, computing only the blocks that neither the store nor `reuse` already holds.

    `kind` (cube, maps of a run, or predictions) keeps one sort of output from replacing the other.
    Blocks that are `unchanged` keep the key that they have at the same place in the store.
    `shelf` is what `writing` gives.
    """
    path = shelf.path
    require_replaceable(path, kind)
    dataset = _storable(dataset)
    blocks = [b for name, field in dataset.items() for b in blocks_of(field, identities[str(name)])]
    listed = read_json(path / MANIFEST).get("blocks", {})
    kept = {(variable, tuple(index)): key for key, (variable, index, _) in listed.items()}
    blocks = [replace(b, key=kept[b.variable, b.index]) if unchanged(b) else b for b in blocks]
    found = _reusable(blocks, dict.fromkeys((path, reuse or path)))
    sources = {b: found.get(b.key) or b.files_apart(shelf.apart) for b in blocks}

    waiting = shelf.waiting()
    pending = [b for b in blocks if b.key not in found and not waiting.issuperset(sources[b])]
    writes = {
        name: block_writes(dataset[name], [b for b in pending if b.variable == name], shelf.apart)
        for name in dict.fromkeys(block.variable for block in pending)
    }
    # Maps share their predictions. A cube's variables go one by one: a series and its climatology,
    # computed together, would want the same chunks in different orders and pile them up.
    if kind == "cube":
        for name in main_variables(dataset):
            together = [writes[n] for n in (name, *ancillaries_of(dataset, name)) if n in writes]
            if together:
                _compute(f"Building {name}", together)
    elif writes:
        _compute("Predicting", list(writes.values()))

    if pending and not shelf.waiting() >= {file for block in pending for file in sources[block]}:
        raise StoreError(
            f"What the workers wrote is not in {shelf.work}. Choose a place that they share with "
            "this machine: a common file system, or one S3 endpoint."
        )
    manifest = {
        "format": FORMAT_VERSION,
        "kind": kind,
        "arrays": sorted(map(str, dataset.variables)),
    }
    # Someone may have put a file there while the blocks were computed.
    require_replaceable(path, kind)
    shelf.replace(partial(_write_skeleton, dataset), sources, manifest)
    note_whereabouts(path, source_files(*dataset.values()))


def _compute(description: str, writes: list[da.Array]) -> None:
    # A cluster's many workers would wait for each other at the end of every round.
    rounds = [writes] if current_client() else in_rounds(writes)
    for number, part in enumerate(rounds, 1):
        which = f", part {number} of {len(rounds)}" if len(rounds) > 1 else ""
        progress.compute(description + which, *part)


def require_replaceable(path: Place, kind: str) -> None:
    """Refuse a path that holds anything but a store of this kind, as geofish left it."""
    shelf, manifest = shelf_of(path), read_json(path / MANIFEST)
    if manifest.get("kind") != kind:
        if not shelf.names():
            return
        raise StoreError(
            f"{path} exists, and is not a {kind} store that geofish wrote. "
            "Move it away, or choose another place."
        )
    _require_known_format(manifest, path)
    if foreign := sorted(file for file in shelf.files() if _is_foreign(file, manifest["arrays"])):
        raise StoreError(
            f"{path} holds {listing(foreign)}, which geofish did not write and would be lost. "
            "Move that out of the store, or choose another place."
        )


def _is_foreign(file: str, arrays: list[str]) -> bool:
    array, _, within = file.partition("/")
    if file in (MANIFEST, "zarr.json") or file.rpartition("/")[2] in BROWSER_LITTER:
        return False
    return array not in arrays or not _OF_AN_ARRAY.fullmatch(within)


def is_store(path: Place) -> bool:
    """Whether geofish wrote a store there; an error if it began one and did not finish."""
    return bool(_finished_manifest(path))


def _finished_manifest(path: Place) -> dict:
    shelf, manifest = shelf_of(path), read_json(path / MANIFEST)
    if manifest.get("unfinished") or (not manifest and shelf.is_begun() and not shelf.names()):
        raise StoreError(f"{path} is not finished. Run the command again; it resumes.")
    return manifest


def open_store(path: Place) -> xr.Dataset:
    """A store that geofish wrote, lazily. Reading a chunk that has been lost is an error."""
    shelf = shelf_of(place(path))
    version, manifest = shelf.version(), _finished_manifest(path)
    _require_known_format(manifest, path)
    try:
        dataset = xr.open_dataset(
            shelf.for_zarr(), engine="zarr", consolidated=True, mask_and_scale=False, cache=False
        )
    except (OSError, ValueError, KeyError) as error:
        raise StoreError(f"{path} is damaged ({error}). Build it again.") from None
    token, files = digest(shelf.path, version, manifest), whereabouts(path)
    for name, field in dataset.data_vars.items():
        field.attrs.pop("_FillValue", None)
        chunks = field.encoding["chunks"]
        reader = ChunkReader(field.variable, str(name), shelf, version)
        meta = np.empty((0,) * field.ndim, np.float32)
        data = da.from_array(
            reader, chunks, name=f"store-{name}-{token}", getitem=getter, meta=meta
        )
        dataset[name] = (field.dims, data, located(field.attrs, files))
    return dataset.drop_encoding()


def content_key(path: Place, variables: list[str]) -> str:
    """Changes whenever the values of these variables in a store may have."""
    blocks = _finished_manifest(path)["blocks"]
    return digest(sorted(key for key, (variable, _, _) in blocks.items() if variable in variables))


def _require_known_format(manifest: dict, path: Place) -> None:
    if manifest.get("format") != FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {manifest.get('format')}, and this geofish reads format "
            f"{FORMAT_VERSION}. Upgrade geofish."
        )


def _reusable(blocks: list[Block], stores: Iterable[Place]) -> dict[str, list[Place]]:
    found = {}
    for store in stores:
        listed, stamp_of = read_json(store / MANIFEST).get("blocks", {}), shelf_of(store).stamps()
        for block in [block for block in blocks if block.key in listed]:
            variable, index, stamp = listed[block.key]
            files = Block(variable, tuple(index), block.tiles, block.key).files_in_store(store)
            if stamp_of(files) == stamp:
                found[block.key] = files
    return found


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    """Without any source's packing, which would overflow, and with the map's axes last."""
    for name, variable in dataset.variables.items():
        if name in dataset.data_vars and variable.dtype.kind not in "biuf":
            raise InputError(
                f"'{name}' holds {variable.dtype} values; a cube's variables are numbers."
            )
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w .+-]*", name):
            raise InputError(
                f"Cannot store a variable named {name!r}. Use letters, digits and underscores."
            )
    dataset = map_last(dataset.drop_encoding())
    fields = {name: field.astype(np.float32, copy=False) for name, field in dataset.items()}
    return dataset.assign(fields).assign_attrs(Conventions="CF-1.10", geofish_format=FORMAT_VERSION)


def _write_skeleton(dataset: xr.Dataset, path: Path) -> None:
    """Metadata and coordinates, without the variables' chunks."""
    encoding: dict = {name: {"_FillValue": None} for name in dataset.coords}
    if "time" in dataset.coords:
        encoding["time"] = TIME_ENCODING
    encoding = {name: own | {"compressors": CODECS} for name, own in encoding.items()}
    empty = {}
    for name, field in dataset.items():
        empty[name] = (field.dims, da.empty(field.shape, chunks=-1, dtype=np.float32), field.attrs)
        encoding[name] = {"chunks": chunk_shape(field), "compressors": CODECS, "fill_value": np.nan}
    skeleton = xr.Dataset(empty, dataset.coords.to_dataset().compute().coords, dataset.attrs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        skeleton.to_zarr(
            path,
            encoding=encoding,
            zarr_format=3,
            consolidated=True,
            compute=False,
            write_empty_chunks=True,
        )

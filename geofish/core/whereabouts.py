"""Where a store's source files are. That is noted beside it, so a shared store names no folder."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from geofish.core.buckets import Place, S3Path
from geofish.core.errors import MissingFileError, StoreError
from geofish.core.files import find_files
from geofish.core.hashes import digest
from geofish.core.notes import read_json, write_json


def file_label(path: Path) -> str:
    """Its name, and a mark that tells it from its namesakes in other folders."""
    return f"{path.name} #{digest(str(path))[:8]}"


def note_whereabouts(store: Place, files: Mapping[str, Path]) -> None:
    """`files` are by their labels."""
    if not files:
        _note_of(store).unlink(missing_ok=True)
        return
    paths = {label: str(path.parent.resolve() / path.name) for label, path in files.items()}
    write_json(_note_of(store), {"folder": str(_note_of(store).parent), "files": paths})


def whereabouts(store: Place) -> dict[str, Path]:
    """Files that were moved along with the store are found in their new place."""
    note = {}
    # Only deriving again needs the note, and says so if it lacks a file.
    with suppress(StoreError, PermissionError):
        note = read_json(_note_of(store))
    folder = _note_of(store).parent
    return {
        label: _moved(Path(path), Path(note["folder"]), folder)
        for label, path in note.get("files", {}).items()
    }


def _moved(path: Path, old: Path, new: Path) -> Path:
    if new == old:
        return path
    try:
        moved = Path(os.path.normpath(new / os.path.relpath(path, old)))
        find_files(moved)
    # Windows has no way from one drive to another.
    except MissingFileError, ValueError:
        return path
    return moved


def _note_of(store: Place) -> Path:
    if isinstance(store, S3Path):
        from geofish.core.cache import cache_folder

        # A bucket is shared whole, and the paths are this machine's.
        return cache_folder("sources", digest(store.url))
    return store.resolve().with_name(f".{store.resolve().name}.geofish-sources")

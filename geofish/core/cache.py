"""The folder where downloads, and what is made from them, are kept between runs."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from geofish.core.errors import StoreError
from geofish.core.files import expanded, files_in
from geofish.core.notes import read_note, write_note
from geofish.core.steps import DAY
from geofish.core.writing import needing_room, remove_folder

# Named so that they cannot be taken for a user's own folders, wherever the cache is put.
_PARTS = {name: f"geofish-{name}" for name in ("downloads", "series", "unpacked", "sources")}
# When data are final that their producer has yet to complete.
NEVER = np.datetime64("2262-01-01", "s")
_CLEARED = "geofish-cleared.json"


def cache_root() -> Path:
    from platformdirs import user_cache_path

    return expanded(os.environ.get("GEOFISH_CACHE") or user_cache_path("geofish"))


def cache_folder(part: str, key: str) -> Path:
    return cache_root().resolve() / _PARTS[part] / key


def cache_bytes() -> int:
    files = (file for part in _PARTS.values() for file in files_in(cache_root() / part))
    return sum(file.stat().st_size for file in files)


def clear_cache() -> None:
    for part in _PARTS.values():
        remove_folder(cache_root() / part)
    write_note(cache_root() / _CLEARED, {"time": time.time()})


def cache_generation() -> object:
    """Changes each time the cache is cleared, so that a finished run fetches its data anew."""
    return read_note(cache_root() / _CLEARED)


@contextmanager
def in_turn(folder: Path) -> Iterator[None]:
    """Wait until no other run is filling this folder of the cache."""
    from filelock import FileLock

    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise StoreError(
            f"Cannot write to the cache, {cache_root()} ({error.strerror}). Name another folder "
            "in the environment variable GEOFISH_CACHE."
        ) from None
    try:
        with needing_room(folder):
            yield
    finally:
        lock.release()


def expiry(file: Path, final_from: np.datetime64 | None) -> float:
    """Until when a cached file can stand for what its producer has, in seconds since 1970.

    The producer changes the data until `final_from`; a copy made before then lasts a day.
    """
    if not file.exists():
        return 0
    made = file.stat().st_mtime
    is_final = final_from is None or np.datetime64(int(made), "s") >= final_from
    return np.inf if is_final else made + DAY


def is_current(file: Path, final_from: np.datetime64 | None) -> bool:
    return time.time() < expiry(file, final_from)

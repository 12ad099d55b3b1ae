"""Whole files, kept in the cache once they have been checked."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

from geofish.core.cache import cache_folder, in_turn, is_current
from geofish.core.errors import InputError, without_secrets
from geofish.core.hashes import digest, file_sha256, input_stamp
from geofish.core.notes import read_note, write_note
from geofish.core.writing import remove_folder, replace_folder
from geofish.sources.archives import unpacked
from geofish.sources.formats import NETCDF_LOCK
from geofish.sources.services.transfer import RefusedError, download

Check = Callable[[list[Path]], object]


def download_folder(*identity: object) -> Path:
    return cache_folder("downloads", digest(*identity))


def held_files(folder: Path, final_from: np.datetime64 | None) -> list[Path] | None:
    """What a finished download left, unless some is lost or its producer may have changed it."""
    if not is_current(folder / "done.json", final_from):
        return None
    listed = read_note(folder / "done.json")
    sizes = {folder / "files" / name: size for name, (size, _) in listed.items()}
    is_whole = all(file.is_file() and file.stat().st_size == size for file, size in sizes.items())
    return list(sizes) if sizes and is_whole else None


def kept(
    folder: Path, final_from: np.datetime64 | None, make: Callable[[Path], list[Path]]
) -> list[Path]:
    """The files in `folder`. If they are not there, `make` puts them in the folder that it gets."""
    with in_turn(folder):
        files, listed = held_files(folder, final_from), read_note(folder / "done.json")
        if files and list(map(_hash_of, files)) == [own for _, own in listed.values()]:
            return files
        new = folder / "new"
        remove_folder(new)
        new.mkdir()
        listed = {
            file.relative_to(new).as_posix(): [file.stat().st_size, file_sha256(file)]
            for file in make(new)
        }
        (folder / "done.json").unlink(missing_ok=True)
        replace_folder(new, folder / "files", folder / "old")
        write_note(folder / "done.json", listed)
        return [folder / "files" / name for name in listed]


def _hash_of(file: Path) -> str:
    """Several variables may come from one large file, which is then checked once."""
    return _hash_at(file, input_stamp(file))


@cache
def _hash_at(file: Path, stamp: str) -> str:
    return file_sha256(file)


def checked_download(
    url: str, partial: Path, new: Path, check: Check, size: int | None = None
) -> list[Path]:
    """Download by way of `partial`, unpack into `new`, and refuse what `check` does."""
    download(url, partial, size)
    name = re.sub(r"[^\w.-]", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-100:].lstrip(
        "."
    )
    arrived = partial.replace(new / (name or "download"))
    try:
        files = unpacked(arrived, new / "unpacked")
        with NETCDF_LOCK:
            check(files)
    except InputError as error:
        remove_folder(new)
        found = re.sub(rf"{re.escape(str(new))}\S*[/\\]", "", str(error))
        raise RefusedError(
            f"What {without_secrets(url)} sent is not what was asked for, and was not kept. {found}"
        ) from None
    if files != [arrived]:
        arrived.unlink()
    return files


def cached_download(url: str, final_from: np.datetime64 | None, check: Check) -> list[Path]:
    """The file at `url`, or those packed in it."""
    folder = download_folder(url)
    return kept(
        folder, final_from, lambda new: checked_download(url, folder / "partial", new, check)
    )

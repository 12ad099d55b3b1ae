"""Finding files, atomic writes, locks, and the hashes that decide what must be redone."""

import errno
import glob
import hashlib
import json
import lzma
import os
import re
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from geofish.core.errors import (
    DiskFullError,
    GeofishError,
    InputError,
    MissingFileError,
    StoreError,
    require_choice,
    suggestion,
)

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
# A file, or the name of a dataset that a service holds.
Location = Path | str
# What file browsers leave in any folder that they show.
BROWSER_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
# The list of finished blocks, which also marks a zarr store as written by geofish.
MANIFEST = "geofish.json"
# What zipfile and gzip raise, by where the damage lies. A RuntimeError may also be a password.
DAMAGED_ARCHIVE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 1 << 20
# Published tables whose own address changes with each release, by the start of their names.
_DOWNLOAD_PAGES = {
    "WCPFC_": "https://www.wcpfc.int/sustainability/scientific-data/"
    "wcpfc-public-domain-aggregated-catcheffort-data-download-page",
    "PUBLICLL": "https://www.iattc.org/en-US/Data/Public-domain",
}


def expanded(path: PathLike) -> Path:
    """With ~ as the home folder. pathlib's own method fails on a name such as ~old.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def existing_path(path: PathLike) -> Path:
    """`path`, or an error that says what is there instead."""
    _refuse_address(path)
    found = expanded(path)
    if found.exists():
        return found
    if not found.parent.is_dir():
        raise MissingFileError(f"Cannot find {found}: there is no folder {found.parent}.")
    neighbours = sorted(entry.name for entry in found.parent.glob("[!.]*"))
    advice = [suggestion(found.name, neighbours) if neighbours else "That folder is empty."]
    advice += [
        f"Its publisher offers it at {page}"
        for start, page in _DOWNLOAD_PAGES.items()
        if found.name.upper().startswith(start)
    ]
    raise MissingFileError(f"Cannot find {found}. {' '.join(advice)}")


def _refuse_address(path: PathLike) -> None:
    """As a path, it would name a folder called `s3:` on this machine."""
    if any(re.fullmatch(r"(?i)s3a?:|gc?s:|az:|abfss?:|https?:|ftp:", p) for p in Path(path).parts):
        raise InputError(
            "Found an address; expected a path on this machine. Only cubes and .zarr maps can be "
            "on s3://, and a catalog can name data to download."
        )


def output_path(path: PathLike, content: str, suffixes: Collection[str], overwrite: bool) -> Path:
    """`path`, if it has one of the suffixes and writing to it loses nothing unasked."""
    path = expanded(path)
    require_choice(f"suffix for {content}", path.suffix.lower(), suffixes)
    if path.exists() and not overwrite:
        raise StoreError(f"{path} exists. Choose another name, or pass overwrite=True.")
    return path


def find_files(path: Paths) -> list[Path]:
    """The file or zarr store at `path`, or all that match it as a glob, in name order."""
    if not isinstance(path, str | os.PathLike):
        if not isinstance(path, Iterable) or not (paths := list(path)):
            raise InputError(f"Found {path!r:.80}; expected a path, a glob or a list of paths.")
        return [file for each in paths for file in find_files(each)]
    literal = expanded(path)
    if literal.exists() or not re.search(r"[*?\[]", str(literal)):
        return [existing_path(literal)]
    # Folders that exist are taken as written, even with brackets in their names.
    base = next(parent for parent in literal.parents if parent.is_dir())
    pattern = str(literal.relative_to(base))
    matches = sorted(base / match for match in glob.glob(pattern, root_dir=base, recursive=True))  # noqa: PTH207
    if not matches:
        raise MissingFileError(f"No file matches {literal}. Check the folder and the pattern.")
    return matches


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block ends without an error."""
    _refuse_address(path)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    with needing_room(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        except Exception as error:
            if not isinstance(error, GeofishError):
                require_room(temporary)
            raise
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """Say where a disk ran full; the system's own error seldom does."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise DiskFullError(
            f"There is no room to write {path} ({os.strerror(error.errno)}). Free some space, or "
            "choose another place, and run the command again."
        ) from None


def require_room(unwanted: Path) -> None:
    """Try to lengthen a failed file, since HDF5 and GDAL do not say when the disk is full."""
    with unwanted.open("ab") as file:
        file.write(os.urandom(_PROBE_BYTES))


def replace_folder(new: Path, path: Path, aside: Path) -> None:
    """Move `new` to `path`. The old folder waits at `aside`, where a kill would leave it whole."""
    remove_folder(aside)
    if path.exists():
        path.rename(aside)
    new.rename(path)
    remove_folder(aside)


def restore_folder(path: Path, aside: Path) -> None:
    """Put back the old folder if `replace_folder` was killed between its two moves."""
    if aside.exists() and not path.exists():
        aside.rename(path)
    remove_folder(aside)


def remove_folder(folder: Path) -> None:
    """It loses its name first, so that a kill leaves no half of it to be taken for the whole."""
    doomed = folder.with_name(f".{folder.name}.removed")
    if doomed.exists():
        shutil.rmtree(doomed)
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder.rename(doomed))


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name; file systems without hard links get a copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


@contextmanager
def exclusive(lock_file: Path, output: Path) -> Iterator[None]:
    """Keep other writers away from `output`. The lock dies with the process that holds it."""
    from filelock import FileLock, Timeout

    _refuse_address(output)
    lock = FileLock(lock_file)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise busy_error(output) from None
    except OSError as error:
        raise StoreError(
            f"Cannot write to {output} ({error.strerror}). Choose another place."
        ) from None
    try:
        with needing_room(output):
            yield
    finally:
        lock.release()


def busy_error(output: object) -> StoreError:
    return StoreError(
        f"Another geofish run is writing to {output}. Wait for it, or choose another place."
    )


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Any) -> Any:
    """The content of one of geofish's own lists; empty if there is none yet."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (ValueError, RecursionError) as error:
        raise StoreError(
            f"{path} is damaged ({error}). Delete the folder that holds it and run again."
        ) from None


def write_note(path: Path, content: dict[str, Any]) -> None:
    """Keep a record of finished work, as JSON under a line with its hash."""
    text = json.dumps(content).encode()
    with atomic_file(path) as temporary:
        temporary.write_bytes(_hash_of(text) + b"\n" + text)


def read_note(path: Path) -> dict[str, Any]:
    """Empty if the note is lost or damaged, so that the work is done again."""
    try:
        check, _, text = path.read_bytes().partition(b"\n")
    except FileNotFoundError, NotADirectoryError:
        return {}
    return json.loads(text) if check == _hash_of(text) else {}


def _hash_of(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def digest(*parts: object) -> str:
    """A short hash of plain values; anything that JSON lacks counts by its `repr`."""
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]


def digest_of_arrays(*arrays: Any) -> str:
    return digest([(array.shape, hashlib.sha256(array.tobytes()).hexdigest()) for array in arrays])


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashes_in(folder: Path) -> dict[str, str]:
    """The hash of each file below a folder, by its name there."""
    return {file.relative_to(folder).as_posix(): file_sha256(file) for file in files_in(folder)}


def format_size(count: float) -> str:
    power = min(len(str(int(count * 1.0005))) - 1, 14) // 3
    return f"{count / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"


def files_in(path: Path) -> list[Path]:
    """`path` itself if it is a file, else every file below it."""
    if path.is_file():
        return [path]
    below = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sorted(file for file in below if file.name not in BROWSER_LITTER)


def input_stamp(path: Path) -> str:
    """Changes whenever a file or folder does, even if it is replaced by one with the same date."""
    states = ((str(file), file.stat()) for file in (*files_in(path.resolve()), *_sidecars(path)))
    return digest(
        [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in states]
    )


def _sidecars(path: Path) -> list[Path]:
    """GDAL takes a GeoTIFF's scale, missing value, mask and place from these, if they exist."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return []
    names = [path.name + end for end in (".aux.xml", ".msk")]
    names += [path.stem + end for end in (".tfw", ".tifw", ".wld")]
    return [file for name in names if (file := path.resolve().with_name(name)).is_file()]


def output_stamp(files: list[Path]) -> str:
    """Changes when one of `files` is edited or lost, but not when it is moved or linked."""
    stats = (file.stat() for file in files if file.exists())
    return digest([(stat.st_size, stat.st_mtime_ns) for stat in stats])


def mark_damaged(file: Path) -> None:
    """Change its `output_stamp`, under each of its names, so that a rerun makes it again."""
    with suppress(OSError):
        os.utime(file)


def shipped(name: str) -> Path:
    """A folder that a wheel holds inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


@cache
def code_digest(*packages: str) -> str:
    """A hash of geofish's own code, so that no result outlives a fix to what computed it."""
    root = Path(__file__).parents[1]
    files = (file for package in packages for file in files_in(root / package))
    return digest([file_sha256(file) for file in files if file.parent.name != "__pycache__"])

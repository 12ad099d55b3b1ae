"""The hashes and stamps that decide what must be redone."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from geofish.core.files import files_in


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


@cache
def code_digest(*packages: str) -> str:
    """A hash of geofish's own code, so that no result outlives a fix to what computed it."""
    root = Path(__file__).parents[1]
    files = (file for package in packages for file in files_in(root / package))
    return digest([file_sha256(file) for file in files if file.parent.name != "__pycache__"])

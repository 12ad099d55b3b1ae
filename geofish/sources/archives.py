"""Zipped and gzipped fields, unpacked once into the cache."""

import gzip
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO

from geofish.core.cache import cache_folder, in_turn
from geofish.core.errors import GeofishError, InputError, listing
from geofish.core.files import DAMAGED_ARCHIVE
from geofish.core.hashes import input_stamp, output_stamp
from geofish.core.notes import read_note, write_note
from geofish.core.writing import atomic_file

MAX_UNPACKED_BYTES = 100_000_000_000
MAX_MEMBERS = 20_000
FIELD_SUFFIXES = (
    ".nc",
    ".nc4",
    ".cdf",
    ".grib",
    ".grb",
    ".grib2",
    ".grb2",
    ".hdf",
    ".tif",
    ".tiff",
)


def first_bytes(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4)


def holds_fields(path: Path) -> bool:
    """Whether an archive has a gridded file in it, as opposed to tables."""
    if path.suffix.lower() == ".gz":
        return path.stem.lower().endswith(FIELD_SUFFIXES)
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_field_members(archive))
    except DAMAGED_ARCHIVE:
        return False


def unpacked(path: Path, folder: Path | None = None) -> list[Path]:
    """The fields in an archive, or else the file itself. The CDS sends zips whatever their name."""
    magic = first_bytes(path)
    is_zip = magic == b"PK\x03\x04"
    if not is_zip and not magic.startswith(b"\x1f\x8b"):
        return [path]
    folder = folder or cache_folder("unpacked", input_stamp(path))
    try:
        with in_turn(folder):
            if is_zip:
                return _unzipped(path, folder)
            with gzip.open(path) as member:
                return [_copied(member, folder / path.name.removesuffix(".gz"), path)]
    except GeofishError:
        raise
    except DAMAGED_ARCHIVE as error:
        raise InputError(
            f"Cannot unpack {path} ({error}). It may be cut short or damaged."
        ) from None


def _field_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(FIELD_SUFFIXES) and "__MACOSX" not in member.filename
    ]


def _unzipped(path: Path, folder: Path) -> list[Path]:
    with zipfile.ZipFile(path) as archive:
        members, files = _field_members(archive), []
        if not 0 < len(members) <= MAX_MEMBERS:
            raise InputError(
                f"{path} holds {listing(archive.namelist())}; expected 1 to {MAX_MEMBERS:,} "
                f"files ending in {listing(FIELD_SUFFIXES)}."
            )
        _require_within_limit(sum(member.file_size for member in members), path)
        for number, member in enumerate(members):
            name = PurePosixPath(member.filename.replace("\\", "/")).name
            with archive.open(member) as content:
                files.append(_copied(content, folder / str(number) / name, path))
        return files


def _copied(content: IO[bytes] | gzip.GzipFile, target: Path, archive: Path) -> Path:
    note = target.with_name(f".{target.name}.note")
    if read_note(note).get("stamp") != output_stamp([target]):
        with atomic_file(target) as temporary, temporary.open("wb") as file:
            while piece := content.read(1 << 22):
                file.write(piece)
                _require_within_limit(file.tell(), archive)
        write_note(note, {"stamp": output_stamp([target])})
    return target


def _require_within_limit(size: int, archive: Path) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{archive} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes, which is the limit. "
            "Unpack it yourself, and name the files."
        )

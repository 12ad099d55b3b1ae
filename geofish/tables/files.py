"""The table in a file: text, a workbook or Parquet; plain, gzipped or zipped."""

import gzip
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from geofish.core.errors import GeofishError, InputError, listing, require_choice
from geofish.core.files import DAMAGED_ARCHIVE
from geofish.tables.cells import (
    HEAD_BYTES,
    TEXT_SUFFIXES,
    HeaderError,
    IsHeader,
    Table,
    has_header,
    require_small,
    table_in_text,
)
from geofish.tables.typed import table_in_parquet, table_in_workbook

TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".xlsm", ".xls", ".parquet")


class Wanted(NamedTuple):
    """How to know the table. `expected` describes its header; `prefer` narrows a zip's tables."""

    is_header: IsHeader
    expected: str
    encoding: str
    member: str | None
    sheet: str | None
    prefer: Callable[[list[str]], list[str]]


def read_table(path: Path, wanted: Wanted) -> Table:
    """The table under the first line that is a wanted header."""
    try:
        if path.suffix.lower() == ".zip":
            content, origin = _from_zip(path, wanted)
        else:
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                require_small(path.stat().st_size, str(path))
                content, origin = _read_bounded(file, str(path)), str(path)
    except GeofishError, PermissionError:
        raise
    except RuntimeError as error:  # zipfile: a password, or a compression that it lacks
        raise InputError(f"Cannot unpack {path} ({error}). Unpack it yourself first.") from None
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"Cannot read {path} ({error}). It may be damaged or cut short.") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return table_in_workbook(content, origin, wanted.is_header, wanted.expected, wanted.sheet)
    if content.startswith(b"PAR1"):
        return table_in_parquet(content, origin, wanted.is_header, wanted.expected)
    if content.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02")):
        raise InputError(f"{origin} is NetCDF; expected CSV, Excel or Parquet.")
    text = _decode(content, wanted.encoding, origin)
    return table_in_text(text, origin, wanted.is_header, wanted.expected)


def _from_zip(path: Path, wanted: Wanted) -> tuple[bytes, str]:
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if name.lower().endswith(TABLE_SUFFIXES) and not name.startswith("__MACOSX")
        ]

        def holds_records(name: str) -> bool:
            with archive.open(name) as file:
                head = _decode(file.read(HEAD_BYTES), wanted.encoding, name, errors="ignore")
            return name.lower().endswith(TEXT_SUFFIXES) and has_header(head, wanted.is_header)

        if wanted.member is not None:
            require_choice("member", wanted.member, names)
            found = [wanted.member]
        else:
            typed = [name for name in names if not name.lower().endswith(TEXT_SUFFIXES)]
            found = names if len(names) == 1 else list(filter(holds_records, names)) or typed
            found = wanted.prefer(found)
        if not found:
            raise HeaderError(
                f"{path} holds {listing(archive.namelist())}, and none is a table of records. "
                f"Expected {wanted.expected}"
            )
        if len(found) > 1:
            raise InputError(f"{path} holds the tables {listing(found)}. Name one with `member`.")
        origin = f"{found[0]} in {path}"
        require_small(archive.getinfo(found[0]).file_size, origin)
        with archive.open(found[0]) as file:
            return _read_bounded(file, origin), origin


def _read_bounded(file: IO | gzip.GzipFile, origin: str) -> bytes:
    pieces, size = [], 0
    while piece := file.read(1 << 24):
        pieces.append(piece)
        size += len(piece)
        require_small(size, origin)
    return b"".join(pieces)


def _decode(content: bytes, encoding: str, origin: str, errors: str = "strict") -> str:
    try:
        return content.decode(encoding, errors).removeprefix("\ufeff")
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(
            f"{origin} is not text in the encoding {encoding} ({error}). Save it as UTF-8, or "
            "name its `encoding`, such as cp1252 or utf-16."
        ) from None

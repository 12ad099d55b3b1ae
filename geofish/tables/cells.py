"""A delimited text table, plain or zipped, as text cells indexed by their line in the file."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing, require_choice

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 2_000
LINES_ABOVE_HEADER = 50
SEPARATORS = (",", ";", "\t", "|")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_HEAD_BYTES = 1 << 18

IsHeader = Callable[[list[str]], bool]


class Table(NamedTuple):
    """`cells` has the header's names as columns, and line numbers as its index."""

    cells: pd.DataFrame
    origin: str
    separator: str


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def plain_name(name: str) -> str:
    """A column's name without its case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"[\W_]+", "", re.sub(r"[(\[].*", "", name) or name).casefold()


def read_table(
    path: Path, is_header: IsHeader, expected: str, encoding: str, member: str | None
) -> Table:
    """The table under the first line that `is_header`, which `expected` describes."""
    try:
        if path.suffix.lower() == ".zip":
            content, origin = _from_zip(path, is_header, expected, encoding, member)
        else:
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                _require_small(path.stat().st_size, str(path))
                content, origin = _read_bounded(file, str(path)), str(path)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path} ({error}). It may be damaged or cut short.") from None
    if content.startswith(
        (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x89HDF", b"CDF\x01", b"CDF\x02")
    ):
        raise InputError(f"{origin} is not a text table. Save the records as CSV.")
    return table_in_text(_decode(content, encoding, origin), origin, is_header, expected)


def read_text(path: Path) -> str:
    _require_small(path.stat().st_size, str(path))
    return path.read_text("utf-8-sig", errors="replace")


def table_in_text(text: str, origin: str, is_header: IsHeader, expected: str) -> Table:
    header = _find_header(text, is_header)
    if header is None:
        first = next((line for line in _head_lines(text) if line.strip()), "")
        raise InputError(
            f"Found no header in the first {LINES_ABOVE_HEADER} lines of {origin}, which begins "
            f"{first[:200]!r}. Expected {expected}"
        )
    return Table(_cells(text, header, origin), origin, header.separator)


def _from_zip(
    path: Path, is_header: IsHeader, expected: str, encoding: str, member: str | None
) -> tuple[bytes, str]:
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if name.lower().endswith(TABLE_SUFFIXES) and not name.startswith("__MACOSX")
        ]

        def holds_records(name: str) -> bool:
            with archive.open(name) as file:
                head = _decode(file.read(_HEAD_BYTES), encoding, name, errors="ignore")
            return _find_header(head, is_header) is not None

        if member is not None:
            require_choice("member", member, names)
        found = (
            [member] if member else names if len(names) == 1 else list(filter(holds_records, names))
        )
        if not found:
            raise InputError(
                f"{path} holds {listing(archive.namelist())}, and none is a table of records. "
                f"Expected {expected}"
            )
        if len(found) > 1:
            raise InputError(f"{path} holds the tables {listing(found)}. Name one with `member`.")
        origin = f"{found[0]} in {path}"
        _require_small(archive.getinfo(found[0]).file_size, origin)
        with archive.open(found[0]) as file:
            return _read_bounded(file, origin), origin


def _read_bounded(file: IO | gzip.GzipFile, origin: str) -> bytes:
    pieces, size = [], 0
    while piece := file.read(1 << 24):
        pieces.append(piece)
        size += len(piece)
        _require_small(size, origin)
    return b"".join(pieces)


def _require_small(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{origin} has more than {MAX_BYTES:,} bytes once unpacked, which is the limit. "
            "Split it, or drop the columns that the study does not use."
        )


def _decode(content: bytes, encoding: str, origin: str, errors: str = "strict") -> str:
    try:
        return content.decode(encoding, errors).removeprefix("\ufeff")
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(
            f"{origin} is not text in the encoding {encoding} ({error}). Save it as UTF-8, or "
            "name its `encoding`, such as cp1252 or utf-16."
        ) from None


def _head_lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text[:_HEAD_BYTES])[:LINES_ABOVE_HEADER]


def _find_header(text: str, is_header: IsHeader) -> _Header | None:
    for number, line in enumerate(_head_lines(text), 1):
        for separator in SEPARATORS:
            rows = csv.reader(
                [line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True
            )
            names = [name.strip() for name in next(rows)]
            if is_header(names):
                return _Header(number, separator, names)
    return None


def _cells(text: str, header: _Header, origin: str) -> pd.DataFrame:
    if len(header.names) > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {len(header.names):,} columns; the limit is {MAX_COLUMNS:,}."
        )
    stream = io.StringIO(text, newline=None)
    for _ in range(header.line - 1):
        stream.readline()
    width = len(header.names)
    try:
        # One spare column takes a separator at the end of each line.
        cells = pd.read_csv(
            stream,
            sep=header.separator,
            header=None,
            names=range(width + 1),
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{origin} is not a regular table, counting lines from its header: "
            f"{str(error).strip()}. "
            "Put quotes around values that hold the separator."
        ) from None
    cells.index = np.arange(len(cells)) + header.line
    cells = cells.apply(_stripped)
    for line in cells.index[cells[width] != ""][:1]:
        raise InputError(
            f"Line {line} of {origin} has more values than the header's {width}. "
            "Put quotes around values that hold the separator."
        )
    is_empty, is_header = (cells == "").all(axis=1), (cells == cells.iloc[0]).all(axis=1)
    names = [name or f"column_{number}" for number, name in enumerate(header.names, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{origin} has two columns called '{repeated[0]}'. Rename or delete one.")
    used = [i for i, name in enumerate(header.names) if name or (cells[i] != "").any()]
    return cells.loc[~(is_empty | is_header), used].set_axis([names[i] for i in used], axis=1)


def _stripped(column: pd.Series) -> pd.Series:
    """Cells without outer spaces. As categories, each distinct text is handled once."""
    codes, texts = pd.factorize(column.cat.categories.astype(str).str.strip())
    return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], texts), column.index)

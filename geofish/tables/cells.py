"""A delimited text table, as text cells indexed by their line in the file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from geofish.core.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
LINES_ABOVE_HEADER = 50
SEPARATORS = (",", ";", "\t", "|")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
HEAD_BYTES = 1 << 18

IsHeader = Callable[[list[str]], bool]


class HeaderError(InputError):
    """A file lacks the columns of the kind of table that was asked for."""


class Table(NamedTuple):
    """`cells` has the header's names as columns, and line numbers as its index.

    `title` is the text above the header.
    """

    cells: pd.DataFrame
    origin: str
    separator: str
    title: str = ""


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def with_brackets(name: str) -> str:
    """R saves the header "Catch (kg)" as "Catch..kg."."""
    return re.sub(r"(?<=\w)\.\.+(\w.*)\.$", r" (\1)", name)


def plain_name(name: str) -> str:
    """A column's name without its case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"[\W_]+", "", re.sub(r"[(\[].*", "", with_brackets(name)) or name).casefold()


def words_of(name: str) -> list[str]:
    """The words of a header, in lower case; a capital after a small letter begins one."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|[º°]", " ", name).lower())


def read_text(path: Path) -> str:
    require_small(path.stat().st_size, str(path))
    return path.read_text("utf-8-sig", errors="replace")


def table_in_text(text: str, origin: str, is_header: IsHeader, expected: str) -> Table:
    header = _find_header(text, is_header)
    if header is None:
        first = next((line for line in _head_lines(text) if line.strip()), "")
        raise HeaderError(
            f"Found no header in the first {LINES_ABOVE_HEADER} lines of {origin}, which begins "
            f"{first[:200]!r}. Expected {expected}"
        )
    title = " ".join(_head_lines(text)[: header.line - 1])
    return Table(_cells(text, header, origin), origin, header.separator, title)


def has_header(text: str, is_header: IsHeader) -> bool:
    return _find_header(text, is_header) is not None


def require_within(rows: int, columns: int, origin: str) -> None:
    for count, most, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > most:
            raise InputError(f"{origin} has {count:,} {what}; the limit is {most:,}. Split it.")


def require_small(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{origin} has more than {MAX_BYTES:,} bytes once unpacked, which is the limit. "
            "Split it, or drop the columns that the study does not use."
        )


def _head_lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text[:HEAD_BYTES])[:LINES_ABOVE_HEADER]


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
    require_within(max(map(text.count, "\n\r")), len(header.names), origin)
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
    for line in np.flatnonzero(_stripped(cells.pop(width)) != "")[:1]:
        raise InputError(
            f"Line {line + header.line} of {origin} has more values than the header's {width}. "
            "Put quotes around values that hold the separator."
        )
    return tidy_cells(cells, header.line, origin)


def tidy_cells(cells: pd.DataFrame, line: int, origin: str) -> pd.DataFrame:
    """Columns of categories under the header in their first row, which is on `line`."""
    cells = cells.set_axis(np.arange(len(cells)) + line).apply(_stripped)
    header = [str(name) for name in cells.iloc[0]]
    is_empty = (cells == "").all(axis=1)
    is_header = np.all([own == own.iloc[0] for _, own in cells.items()], axis=0)
    names = [name or f"column_{number}" for number, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{origin} has two columns called '{repeated[0]}'. Rename or delete one.")
    used = [i for i, name in enumerate(header) if name or (cells[i] != "").any()]
    return cells.loc[~(is_empty | is_header), used].set_axis([names[i] for i in used], axis=1)


def _stripped(column: pd.Series) -> pd.Series:
    """Cells without outer spaces. As categories, each distinct text is handled once."""
    texts = column.cat.categories.astype(str).str.strip()
    # macOS may save an accent apart from its letter, which would make two fleets of one.
    is_plain = texts.str.isascii().all()
    codes, texts = pd.factorize(texts if is_plain else texts.str.normalize("NFC"))
    return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], texts), column.index)

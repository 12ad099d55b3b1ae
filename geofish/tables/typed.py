"""Workbooks and Parquet files as the same text cells that a CSV gives."""

import io
import re
import zipfile
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, listing, require_choice
from geofish.core.files import DAMAGED_ARCHIVE
from geofish.tables.cells import (
    LINES_ABOVE_HEADER,
    HeaderError,
    IsHeader,
    Table,
    require_small,
    require_within,
    tidy_cells,
)

# A sheet is held as one block, from A1 to its furthest value.
MAX_SHEET_CELLS = 100_000_000
_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def table_in_workbook(
    content: bytes, origin: str, is_header: IsHeader, expected: str, sheet: str | None
) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if content.startswith(b"PK"):
            _require_bounded(content, origin)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None:
            require_choice("sheet", sheet, book.sheet_names)
        found: dict[str, Any] = {}
        for name in [sheet] if sheet else book.sheet_names:
            page = book.get_sheet_by_name(name, load_merged_cells=True)
            head = page.to_python(skip_empty_area=False, nrows=LINES_ABOVE_HEADER)
            lines = [n for n, row in enumerate(head) if is_header([_text(v).strip() for v in row])]
            found |= {name: (page, lines[0])} if lines else {}
    except InputError:
        raise
    except (CalamineError, *DAMAGED_ARCHIVE) as error:
        raise InputError(
            f"Cannot read {origin} as a workbook ({error}). Save it again as .xlsx, without a "
            "password, or as CSV."
        ) from None
    if not found:
        raise HeaderError(
            f"Found no header in the first {LINES_ABOVE_HEADER} rows of {origin}, whose sheets are "
            f"{listing(book.sheet_names)}. Expected {expected}"
        )
    if len(found) > 1:
        raise InputError(
            f"{origin} has records on the sheets {listing(found)}. Name one with `sheet`."
        )
    ((name, (page, line)),) = found.items()
    values = np.array(page.to_python(skip_empty_area=False), object)
    for (top, left), (bottom, right) in page.merged_cell_ranges or ():
        # A date or a name that is merged down holds for each row; an amount would count twice.
        if line < top < len(values) and left == right < values.shape[1]:
            first = values[top, left]
            values[top + 1 : bottom + 1, left] = first if isinstance(first, str | date) else ""
    origin = f"the sheet '{name}' of {origin}"
    require_within(len(values), values.shape[1], origin)
    cells = pd.DataFrame({n: _as_text(column) for n, column in enumerate(values[line:].T)})
    title = " ".join(_text(value) for value in values[:line].ravel())
    return Table(tidy_cells(cells, line + 1, origin), origin, ",", title)


def table_in_parquet(content: bytes, origin: str, is_header: IsHeader, expected: str) -> Table:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(content), page_checksum_verification=True)
        about, names = file.metadata, file.schema_arrow.names
        require_within(about.num_rows, len(names), origin)
        groups = map(about.row_group, range(about.num_row_groups))
        require_small(sum(group.total_byte_size for group in groups), origin)
        if not is_header(names):
            raise HeaderError(f"{origin} has the columns {listing(names)}. Expected {expected}")
        columns = {}
        for name, column in zip(names, file.read().combine_chunks().columns, strict=True):
            kind = column.type
            if "pandas.period" in str(kind):
                column, kind = pa.chunked_array([column.to_pandas().astype(str)]), pa.string()
            is_opaque = pa.types.is_nested(kind) or "binary" in str(kind)
            if not is_opaque and not name.startswith("__index_level_"):
                coded = column.combine_chunks().dictionary_encode()
                texts = pc.cast(coded.dictionary, pa.string())
                if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
                    texts = pc.replace_substring_regex(texts, r"(\.\d\d\d)$", r"\10")
                codes = coded.indices.cast(pa.int64()).fill_null(len(texts) + 1).to_numpy()
                columns[name] = _coded(
                    np.append(len(texts), codes), [texts.to_pandas(), [name, ""]]
                )
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {origin} as Parquet ({error}). It may be damaged.") from None
    return Table(
        tidy_cells(pd.DataFrame(dict(enumerate(columns.values()))), 0, origin), origin, ","
    )


def _require_bounded(content: bytes, origin: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_small(sum(member.file_size for member in archive.infolist()), origin)
        sheets = [name for name in archive.namelist() if re.search(r"sheets/[^/]+\.xml$", name)]
        if not sheets:
            raise InputError(f"{origin} is not an Excel workbook. Save it as .xlsx or as CSV.")
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} in it is damaged")
        for sheet in sheets:
            cells = _CELL_WITH_VALUE.findall(archive.read(sheet)) or [(b"A", b"1")]
            letters = max({column for column, _ in cells}, key=lambda text: (len(text), text))
            width = sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))
            height = max(map(int, {row for _, row in cells}))
            if width * height > MAX_SHEET_CELLS:
                raise InputError(
                    f"{origin} has values as far as column {letters.decode()} and row {height:,}; "
                    f"the limit is {MAX_SHEET_CELLS:,} cells. Delete those outside the table."
                )


def _text(value: Any) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from looking like a thousand with a dot in it.
        return re.sub(r"(?<=\.\d\d\d)$", "0", f"{value:.15g}")
    if isinstance(value, datetime | time):
        return value.isoformat(timespec="seconds")
    return str(value)


def _as_text(column: np.ndarray) -> pd.Series:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return _coded(codes, [[_text(value) for value in distinct]])


def _coded(codes: np.ndarray, texts: list) -> pd.Series:
    """Categories from codes into some lists of texts, which may repeat one another."""
    places, distinct = pd.factorize(pd.concat([pd.Series(part, dtype=str) for part in texts]))
    return pd.Series(pd.Categorical.from_codes(places[codes], distinct))

"""Numbers and positions as people type them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from geofish.core.errors import InputError, require_choice

MISSING = (
    "",
    "na",
    "n/a",
    "nan",
    "null",
    "none",
    "#n/a",
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    "?",
    "...",
)
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"
_DEGREE, _MINUTE, _DECIMAL = "°º˚", "'\u2019\u2032\u00b4", r"(\d\d?(?:[.,]\d+)?)"
_WITH_MINUTES = (
    rf"^([+-]?)(\d{{1,3}}) ?[{_DEGREE}D:\- ] ?{_DECIMAL}"
    rf"(?: ?[{_MINUTE}M:\- ] ?{_DECIMAL} ?(?:[\"\u201d\u2033]|[{_MINUTE}]{{2}})?| ?[{_MINUTE}M]?)$"
)
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
HEMISPHERES = {"lat": ("N", "S"), "lon": ("E", "W")}


def texts_of(cells: pd.Series) -> pd.Series:
    """The distinct texts of a column, in the order of its codes."""
    return pd.Series(cells.cat.categories, dtype=str)


def digits_of(cells: pd.Series) -> pd.Series:
    """As `texts_of`, with the wide digits and signs of East Asian keyboards as plain ones."""
    texts = texts_of(cells)
    return texts.str.translate(_NARROW) if texts.str.contains("[\uff01-\uff5e]").any() else texts


def is_missing(cells: pd.Series) -> np.ndarray:
    return texts_of(cells).str.lower().isin(MISSING).to_numpy()[cells.cat.codes]


def is_nonzero(cells: pd.Series) -> np.ndarray:
    """Whether each cell holds a number other than 0, without the cost of reading it."""
    return texts_of(cells).str.contains("[1-9\uff11-\uff19]").to_numpy()[cells.cat.codes]


def unreadable(cells: pd.Series, is_bad: np.ndarray, origin: str, expected: str) -> InputError:
    """The error for the first cell that `is_bad` marks."""
    first = int(np.argmax(is_bad))
    others = f" (and {is_bad.sum() - 1:,} more)" if is_bad.sum() > 1 else ""
    return InputError(
        f"Line {cells.index[first]} of {origin} has {cells.iloc[first][:60]!r} in the column "
        f"'{cells.name}'{others}; expected {expected}"
    )


def require_readable(is_good: np.ndarray, cells: pd.Series, origin: str, expected: str) -> None:
    """Every cell must be good or empty."""
    if np.any(is_bad := ~is_good & ~is_missing(cells)):
        raise unreadable(cells, is_bad, origin, expected)


def read_numbers(
    columns: Mapping[str, pd.Series], origin: str, separator: str, decimal: str | None
) -> dict[str, np.ndarray]:
    """Each column as floats, NaN where it is empty. "lat" and "lon" may have minutes and letters.

    A column's own values settle its decimal mark; failing that, those of the other columns do.
    """
    if decimal is not None:
        require_choice("decimal mark", decimal, ".,")
    columns = {role: cells.cat.remove_unused_categories() for role, cells in columns.items()}
    split = {role: _signs_and_digits(digits_of(cells), role) for role, cells in columns.items()}
    marks = {role: _decimal_marks(digits, role) for role, (_, digits) in split.items()}
    # Positions often come from an instrument that ignores the office's decimal comma.
    proven = (found - {"."} if role in HEMISPHERES else found for role, found in marks.items())
    of_file = set().union(*proven) or ({"."} if separator == "," else set())
    numbers = {}
    for role, cells in columns.items():
        signs, digits = split[role]
        is_settled = role in HEMISPHERES and len(marks[role]) == 1
        candidates = {decimal} if decimal and not is_settled else marks[role] or of_file
        readings = [_to_floats(digits, mark) for mark in sorted(candidates or ".,", reverse=True)]
        values = (signs * readings[0])[cells.cat.codes]
        if len(readings) > 1 and not np.array_equal(readings[0], readings[1], equal_nan=True):
            is_marked = digits.str.contains("[.,]").to_numpy()[cells.cat.codes]
            raise unreadable(
                cells, is_marked, origin, "one decimal mark, but both '.' and ',' would fit the "
                "file. Say which it is with `decimal`, and use it throughout.",
            )  # fmt: skip
        kind = "degrees, such as -12.5, 12.5S or 12°30'S" if role in HEMISPHERES else "a number"
        require_readable(np.isfinite(values), cells, origin, f"{kind}, or an empty cell.")
        numbers[role] = values
    return numbers


def numbers_or_text(cells: pd.Series) -> pd.Series:
    """A column that geofish only carries along: numbers if it is plainly so, else its text."""
    cells = cells.cat.remove_unused_categories()
    texts = texts_of(cells)
    values = pd.to_numeric(texts, errors="coerce")
    is_code = texts.str.match(r"0\d|\d{16}").any()
    is_numeric = values.notna().any() and (values.notna() | texts.str.lower().isin(MISSING)).all()
    distinct = values if is_numeric and not is_code else texts
    return distinct.iloc[cells.cat.codes].set_axis(cells.index)


def _signs_and_digits(texts: pd.Series, role: str) -> tuple[np.ndarray, pd.Series]:
    texts = texts.str.replace("−", "-").str.replace(
        "(?<=\\d)[ '\u2019\u00a0\u202f](?=\\d{3}\\b)", "", regex=True
    )
    if role not in HEMISPHERES:
        return np.ones(len(texts)), texts
    positive, negative = HEMISPHERES[role]
    is_plain = texts.str.fullmatch(r"[+-]?[\d.,]*")
    signs, written = np.ones(len(texts)), texts[~is_plain].str.upper()
    letter = f"[{positive}{negative}]"
    has_letter = written.str.fullmatch(rf"{letter} ?\d[^NEW]*|\d[^NEW]*{letter}")
    ends = written.str.extract(rf"^({letter})|({letter})$")
    is_negative = has_letter & (ends[0].fillna(ends[1]) == negative)
    bare = written.mask(has_letter, written.str.replace(f"^{letter} ?", "", regex=True))
    bare = bare.mask(has_letter & ends[0].isna(), bare.str[:-1].str.rstrip())
    # A logsheet's 1730S is 17°30'S.
    fewest = 1 if role == "lat" and bare.str.match(r"\d{4}").any() else 2
    packed = rf"^(\d{{{fewest},3}})(\d\d([.,]\d+)?)$"
    bare = bare.mask(has_letter, bare.str.replace(packed, r"\1 \2", regex=True))
    parts = bare.str.extract(_WITH_MINUTES)
    degrees, minutes, seconds = (parts[n].str.replace(",", ".").astype(float) for n in (1, 2, 3))
    is_sound = (minutes < 60) & ~(seconds >= 60) & (seconds.isna() | (minutes % 1 == 0))
    value = (degrees + minutes / 60 + seconds.fillna(0) / 3600).where(is_sound)
    signs[~is_plain] = np.where(is_negative | (is_sound & (parts[0] == "-")), -1.0, 1.0)
    # An exponent suits either decimal mark.
    exact = (value * 1e10).round().map("{:.0f}e-10".format).astype(str)
    bare = exact.where(is_sound, bare.str.replace(f" ?[{_DEGREE}]$", "", regex=True))
    return signs, texts.mask(~is_plain, bare)


def _decimal_marks(digits: pd.Series, role: str) -> set[str]:
    """The marks that some value proves to be decimal; 1,234 proves nothing."""
    proven = set()
    for mark, other in ((".", ","), (",", ".")):
        if not (has_mark := digits.str.contains(mark, regex=False)).any():
            continue
        marked = digits[has_mark & digits.str.contains(r"\d")]
        could_group = marked.str.fullmatch(_GROUPED % f"[{mark}]" + rf"(?:[{other}]\d*)?")
        if len(marked) and (role in HEMISPHERES or not could_group.all()):
            proven.add(mark)
    return proven


def _to_floats(digits: pd.Series, mark: str) -> np.ndarray:
    group = "," if mark == "." else "."
    has_group = digits.str.contains(group, regex=False)
    if has_group.any():
        is_grouped = digits.str.fullmatch(_GROUPED % f"[{group}]" + rf"(?:[{mark}]\d*)?")
        digits = digits.mask(has_group & ~is_grouped, "").str.replace(group, "", regex=False)
    numbers = pd.to_numeric(digits.str.replace(",", ".", regex=False), errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    # -0 degrees gives its sign to the minutes.
    return np.where(digits.str.startswith("-") & (values == 0), -0.0, values)

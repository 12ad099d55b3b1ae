"""How long a classic NetCDF file must be. The library reads a lost end as zeros, silently.

It does not tell where a variable begins, and writers may leave a gap after the header, so the
header is read here, by the "File Format Specifications" of the NetCDF User's Guide.
"""

from io import SEEK_CUR
from math import prod
from pathlib import Path
from typing import BinaryIO

from geofish.core.errors import InputError

# The bytes of a count and of an offset, in each version.
_WIDTHS = {b"CDF\x01": (4, 4), b"CDF\x02": (4, 8), b"CDF\x05": (8, 8)}
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), 1))


def require_whole(path: Path) -> None:
    """Refuse a classic file that lacks some of its values. Any other kind of file passes."""
    with path.open("rb") as file:
        if not (widths := _WIDTHS.get(file.read(4))):
            return
        try:
            expected = _Header(file, *widths).end_of_values()
        except EOFError, LookupError, OSError, OverflowError, ValueError:
            raise InputError(
                f"The header of {path} is cut short or damaged. Download or copy it again."
            ) from None
    if path.stat().st_size < expected:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes, but its header promises {expected:,}: it "
            "is cut short. Download or copy it again."
        )


class _Header:
    def __init__(self, file: BinaryIO, count_bytes: int, offset_bytes: int) -> None:
        self.file, self.count_bytes, self.offset_bytes = file, count_bytes, offset_bytes

    def end_of_values(self) -> int:
        records = self._count()
        lengths = [self._dimension() for _ in self._list()]
        self._skip_attributes()
        variables = [self._variable(lengths) for _ in self._list()]
        sizes = [size for _, size, has_records in variables if has_records]
        # A lone variable's records are not padded.
        stride = sizes[0] if len(sizes) == 1 else sum(map(_padded, sizes))
        ends = (
            start + size + has_records * (records - 1) * stride
            for start, size, has_records in variables
            if records or not has_records
        )
        return max(ends, default=0)

    def _dimension(self) -> int:
        self._skip(self._count())
        return self._count()

    def _variable(self, lengths: list[int]) -> tuple[int, int, bool]:
        """Where it starts, its bytes (in one record, if it has those), and whether it does."""
        self._skip(self._count())
        shape = [lengths[self._count()] for _ in range(self._count())]
        self._skip_attributes()
        size = _TYPE_BYTES[self._number(4)] * prod(filter(None, shape))
        self._count()  # its size again, but capped at 4 GB
        return self._number(self.offset_bytes), size, 0 in shape

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip(self._count())
            self._skip(_TYPE_BYTES[self._number(4)] * self._count())

    def _list(self) -> range:
        self._skip(4)
        return range(self._count())

    def _count(self) -> int:
        return self._number(self.count_bytes)

    def _number(self, width: int) -> int:
        if len(content := self.file.read(width)) < width:
            raise EOFError
        return int.from_bytes(content)

    def _skip(self, size: int) -> None:
        self.file.seek(_padded(size), SEEK_CUR)


def _padded(size: int) -> int:
    return -(-size // 4) * 4

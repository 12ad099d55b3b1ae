"""numba's decorators, with a cache that can only cost time.

numba's own stops the program if it cannot be written or is damaged. It also updates its index
before its code, so after a full disk or a kill it can serve the code of an earlier version.
"""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from geofish.core.hashes import digest
from geofish.core.writing import atomic_file


def njit(*, cache: bool, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        if cache:
            dispatcher._cache = _cache_of(function)
        return dispatcher

    return compiled


def vectorize(*, cache: bool) -> Callable[[Callable[..., Any]], Any]:
    def compiled(function: Callable[..., Any]) -> Any:
        ufunc = numba.vectorize(function)
        if cache:
            ufunc._dispatcher.cache = _cache_of(function)
        return ufunc

    return compiled


def _cache_of(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # neither the install nor the home can be written to
        return NullCache()


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        own: Any = self
        version = numba.__version__, own._impl.locator.get_source_stamp()
        self._cache_file = _Entries(Path(own.cache_path, own._impl.filename_base), version)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _Entries:
    """A file for each signature. Its checksum covers the version of the source too."""

    def __init__(self, stem: Path, version: object) -> None:
        self.stem, self.seed = stem, zlib.crc32(repr(version).encode())

    def load(self, key: Any) -> Any:
        try:
            content = self._file(key).read_bytes()
        except OSError:
            return None
        if content[:4] != self._checksum(content[4:]):
            return None
        own_key, code = pickle.loads(content[4:])
        return code if own_key == key else None

    def save(self, key: Any, code: Any) -> None:
        content = dumps((key, code))
        with atomic_file(self._file(key)) as temporary:
            temporary.write_bytes(self._checksum(content) + content)

    def _file(self, key: Any) -> Path:
        return Path(f"{self.stem}.{digest(key)[:12]}.nbc")

    def _checksum(self, content: bytes) -> bytes:
        return zlib.crc32(content, self.seed).to_bytes(4)


@njit(cache=True, forceinline=True)
def anew(value: Any) -> Any:
    """The same number, for a loop to store where it may have just read it.

    LLVM would otherwise store through a mask, which AMD's processors do several times slower.
    """
    return value + np.float32(0)

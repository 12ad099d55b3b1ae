"""Reading a stored variable chunk by chunk, with errors that name its store."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numcodecs import blosc

from geofish.core.errors import StoreError
from geofish.core.hashes import mark_damaged
from geofish.core.notes import read_json
from geofish.cube.blocks import checked_body
from geofish.cube.shelves.choosing import Shelf


class ChunkReader:
    """It notices when the store is replaced. A window never spans two chunks.

    zarr passes every chunk through one event loop and copies it once more, so those in geofish's
    own codecs are unpacked here, on dask's threads.
    """

    def __init__(self, variable: xr.Variable, name: str, shelf: Shelf, version: str) -> None:
        self.variable, self.name, self.path = variable, name, shelf.path
        self.shape, self.ndim, self.dtype = variable.shape, variable.ndim, variable.dtype
        self._shelf, self._version, self._chunk = shelf, version, variable.encoding["chunks"]
        about = read_json(self.path / name / "zarr.json")
        codecs = [
            (c["name"], c.get("configuration", {}).get("endian")) for c in about.get("codecs", ())
        ]
        self._is_own = codecs == [("bytes", "little"), ("blosc", None), ("crc32c", None)]

    def __getitem__(self, key: tuple) -> np.ndarray:
        try:
            values = self._unpacked(key) if self._is_own else None
            values = self.variable[key].values if values is None else values
        except (ValueError, RuntimeError) as error:
            raise StoreError(
                f"A chunk of '{self.name}' in {self.path} is damaged ({error}). "
                "Run the command that built it again: only what is damaged is redone."
            ) from error
        if self._shelf.version() != self._version:
            raise StoreError(f"{self.path} has been rewritten since it was opened. Open it again.")
        return values

    def _unpacked(self, key: tuple) -> np.ndarray | None:
        """None for what zarr handles better: a lost chunk, or a window that is no plain box."""
        if len(key) != self.ndim or not all(isinstance(part, slice) for part in key):
            return None
        spans = [range(*part.indices(size)) for part, size in zip(key, self.shape, strict=True)]
        places = [divmod(span.start, size) for span, size in zip(spans, self._chunk, strict=True)]
        file = self.path.joinpath(self.name, "c", *(str(number) for number, _ in places))
        if any(span.step != 1 for span in spans):
            return None
        try:
            content = file.read_bytes()
        except FileNotFoundError:
            return None
        if (body := checked_body(content)) is None:
            if isinstance(file, Path):
                mark_damaged(file)
            raise ValueError("its checksum does not match")
        values = np.empty(self._chunk, self.dtype)
        if int.from_bytes(body[4:8], "little") != values.nbytes:
            raise ValueError("it has another size than the array's chunks")
        blosc.decompress(body, values)
        window: Any = [
            slice(at, at + len(span)) for (_, at), span in zip(places, spans, strict=True)
        ]
        return values[*window, ...]

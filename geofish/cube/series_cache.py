"""A remote variable's steps, kept in the cache on the cube's grid as each is finished."""

import io
import zipfile
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr

from geofish.core import progress
from geofish.core.axes import coordinate
from geofish.core.cache import NEVER, expiry, is_current
from geofish.core.errors import StoreError
from geofish.core.files import DAMAGED_ARCHIVE
from geofish.core.hashes import digest, output_stamp
from geofish.core.notes import read_note, write_note
from geofish.core.writing import atomic_file
from geofish.cube.reducing import Parts

CELLS_IN_A_BLOCK = 4_000_000


class SeriesCache:
    """One file for each step, or one in all for a field without time, and a description.

    A step that its producer has yet to complete has another name, and lasts a day.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._description = folder, folder / "series.json"

    @property
    def is_described(self) -> bool:
        return "attrs" in read_note(self._description)

    def held(self, label: str, final_from: np.datetime64 | None) -> Path | None:
        files = ((self._file(label, True), final_from), (self._file(label, False), NEVER))
        return next((file for file, date in files if is_current(file, date)), None)

    def expiry(self, label: str, final_from: np.datetime64 | None) -> float:
        return max(
            expiry(self._file(label, True), final_from), expiry(self._file(label, False), NEVER)
        )

    def keep_only(self, version: str) -> None:
        """Steps of two versions of a dataset must never make one series."""
        if version != read_note(self._description).get("version"):
            self._description.unlink(missing_ok=True)
            for file in self.folder.glob("*.npz"):
                file.unlink()
            write_note(self._description, {"version": version})

    def describe(self, parts: Parts, version: str) -> None:
        field = parts[""]
        axes = {
            str(dim): field[dim].values.tolist()
            for dim in field.dims
            if dim in ("month", "quarter", "depth")
        }
        attrs = {suffix: part.attrs for suffix, part in parts.items()}
        write_note(
            self._description,
            {"version": version, "dims": field.dims, "axes": axes, "attrs": attrs},
        )

    def store(self, description: str, parts: Parts, labels: list[str], is_final: Any) -> None:
        """Compute `parts`, saving each step once done. `is_final` gets its number and values."""
        arrays = [da.asarray(part.data) for part in parts.values()]
        arrays = arrays if "time" in parts[""].dims else [array[None] for array in arrays]
        first = arrays[0].rechunk(dict.fromkeys(range(1, arrays[0].ndim), -1))
        edges = np.cumsum([0, *first.chunks[0]])

        def save(*blocks: np.ndarray, block_id: Any = None) -> np.ndarray:
            for number, steps in enumerate(zip(*blocks, strict=True), edges[block_id[0]]):
                self._save(labels[number], steps, is_final(number, steps[0]))
            return np.zeros(1, bool)

        saves = da.map_blocks(
            save,
            first,
            *(array.rechunk(first.chunks) for array in arrays[1:]),
            name=f"save-{digest(first.name, labels)}",
            drop_axis=tuple(range(1, first.ndim)),
            chunks=(1,),
            meta=np.empty(0, bool),
        )
        progress.compute(description, saves)

    def store_empty(self, labels: list[str], like: Parts) -> None:
        shape = like[""].shape[1:]
        for label in labels:
            self._save(label, [np.full(shape, np.nan, np.float32)] * len(like), False)

    def kept(
        self,
        name: str,
        values: Any,
        final_from: np.datetime64 | None,
        description: str,
        *,
        is_final: bool,
    ) -> Any:
        """An array that the steps are made from, computed only if it is not held."""
        if not (file := self.held(name, final_from)):
            self._save(name, progress.compute(description, values), is_final)
            file = self._file(name, is_final)
        return _load(file)[0]

    def parts(self, files: list[Path], coords: dict[str, tuple]) -> Parts:
        """The stored steps, lazily. `coords` has the time and the grid."""
        described = read_note(self._description)
        coords = coords | {
            dim: coordinate(dim, np.array(values)) for dim, values in described["axes"].items()
        }
        coords = {dim: coords[dim] for dim in described["dims"]}
        shape = [len(axis[1]) for dim, axis in coords.items() if dim != "time"]
        count, length = len(described["attrs"]), max(CELLS_IN_A_BLOCK // int(np.prod(shape)), 1)
        blocks = [
            da.from_delayed(
                dask.delayed(_stacked, traverse=False)(
                    own, dask_key_name=f"cached-{digest(own, output_stamp(own))}"
                ),
                (count, len(own), *shape),
                np.float32,
            )
            for own in (files[start : start + length] for start in range(0, len(files), length))
        ]
        stacked = da.concatenate(blocks, 1) if "time" in coords else blocks[0][:, 0]
        return {
            suffix: xr.DataArray(stacked[number], coords, tuple(coords), attrs=attrs)
            for number, (suffix, attrs) in enumerate(described["attrs"].items())
        }

    def _file(self, label: str, is_final: bool) -> Path:
        return self.folder / f"{label}{'' if is_final else '.incomplete'}.npz"

    def _save(self, label: str, arrays: Any, is_final: bool) -> None:
        with atomic_file(self._file(label, is_final)) as temporary:
            np.savez(temporary, values=np.stack(arrays).astype(np.float32, copy=False))
        self._file(label, not is_final).unlink(missing_ok=True)


def _stacked(files: list[Path]) -> np.ndarray:
    return np.stack([_load(file) for file in files], axis=1)


def _load(file: Path) -> np.ndarray:
    try:
        # Read whole, as the checksum is compared only at the end.
        with zipfile.ZipFile(file) as archive:
            return np.load(io.BytesIO(archive.read("values.npy")))
    except (*DAMAGED_ARCHIVE, KeyError):
        file.unlink(missing_ok=True)
        raise StoreError(
            f"{file} in the cache was damaged or lost. Run the command again to fetch that step "
            "anew."
        ) from None

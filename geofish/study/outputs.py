"""A run's output folder: geofish replaces only what it wrote, and only when all is ready."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geofish.core.errors import StoreError
from geofish.core.files import (
    exclusive,
    file_sha256,
    files_in,
    output_stamp,
    read_json,
    remove_folder,
    replace_folder,
    restore_folder,
    write_json,
)
from geofish.core.whereabouts import note_whereabouts, whereabouts

STORES = {"cube.zarr": "cube", "maps.zarr": "maps"}
ZONE_FILES = ("zones.gpkg", "zones.geojson")


class OutputFolder:
    """Outputs are made under `.geofish`, and move into the folder together at the end.

    Stores wait in `stores`, where a killed run finds them again; other files in `files`.
    A list beside them holds a hash of each file that geofish has put in the folder.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.private = self.root / ".geofish"
        self.stores = self.private / "stores"
        self.files = self.private / "files"
        self._list = self.private / "outputs.json"

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if an output would take the place of someone else's file."""
        own = read_json(self._list).get("files", {})
        for name in names:
            path = self.root / name
            for folder in [folder for folder in path.parents if folder.is_file()]:
                raise StoreError(
                    f"{folder} is a file, where a folder is needed. Choose another --out."
                )
            if name in STORES:
                from geofish.cube.store import require_replaceable

                require_replaceable(path, STORES[name])
            elif path.exists() and not _is_one_of(path, own.get(name, ())):
                what = (
                    "has been edited since geofish wrote it"
                    if name in own
                    else "was not written by geofish"
                )
                raise StoreError(f"{path} {what}. Move it away, or choose another --out.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        with exclusive(self.private / "lock", self.root):
            for name in STORES:
                restore_folder(self.root / name, self.private / f"old-{name}")
            remove_folder(self.files)
            self.files.mkdir()
            yield
            remove_folder(self.files)

    def finished(self, key: str) -> dict[str, Any] | None:
        """What the last run noted, if it had this key and its outputs are as it left them."""
        listed = read_json(self._list)
        if listed.get("key") == key and listed["stamp"] == self._stamp(listed["files"]):
            return listed["summary"]
        return None

    def publish(self, key: str, summary: dict[str, Any]) -> None:
        """Move all that is waiting into the folder, and remove outputs that are no longer made."""
        new = {f.relative_to(self.files).as_posix(): [file_sha256(f)] for f in files_in(self.files)}
        stores = [name for name in STORES if (self.stores / name).exists()]
        self.require_free([*new, *stores])
        old = read_json(self._list).get("files", {})
        # Both versions count as ours until the last has moved, in case of a kill in between.
        both = {name: [*old.get(name, ()), *new.get(name, ())] for name in {**old, **new}}
        write_json(self._list, {"files": both})
        for name in stores:
            replace_folder(self.stores / name, self.root / name, self.private / f"old-{name}")
            note_whereabouts(self.root / name, whereabouts(self.stores / name))
        for name in new:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.files / name, self.root / name)
        for name in set(old) - set(new):
            path = self.root / name
            if path.resolve().is_relative_to(self.root) and _is_one_of(path, old[name]):
                path.unlink()
        write_json(
            self._list, {"files": new, "key": key, "stamp": self._stamp(new), "summary": summary}
        )

    def _stamp(self, names: Iterable[str]) -> str:
        return output_stamp(
            [file for name in (*names, *STORES) for file in files_in(self.root / name)]
        )


def kept(folder: Path, key: str, make: Callable[[Path], Any]) -> Any:
    """What `make` gave, as JSON, if the files that it wrote are still those of this key."""
    summary = read_json(folder / "summary.json")
    if summary.get("key") != key or summary["stamp"] != output_stamp(files_in(folder / "results")):
        remove_folder(folder)
        made = make(folder / "results")
        stamp = output_stamp(files_in(folder / "results"))
        write_json(folder / "summary.json", {"key": key, "stamp": stamp, "made": made})
    return read_json(folder / "summary.json")["made"]


def _is_one_of(path: Path, hashes: Iterable[str]) -> bool:
    return path.is_file() and file_sha256(path) in hashes

"""A run's output folder: geofish replaces only what it wrote, and only when all is ready."""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from geofish.core.buckets import Place, S3Path
from geofish.core.errors import StoreError, listing
from geofish.core.files import expanded, files_in
from geofish.core.hashes import digest, file_sha256, hashes_in, output_stamp
from geofish.core.notes import read_note, write_note
from geofish.core.whereabouts import note_whereabouts, whereabouts
from geofish.core.writing import exclusive, remove_folder, replace_folder, restore_folder

STORES = {"cube.zarr": "cube", "maps.zarr": "maps"}
ZONE_FILES = ("zones.gpkg", "zones.geojson")


class OutputFolder:
    """Outputs are made under `.geofish`, and move into the folder together at the end.

    Stores wait in `stores`, where a killed run finds them again; other files in `files`.
    A list beside them holds a hash of each file that geofish has put in the folder.
    With a `bucket`, each store is written there instead, and replaced as soon as it is complete.
    """

    def __init__(self, root: Path, bucket: S3Path | None = None) -> None:
        self.root, self.bucket = expanded(root).resolve(), bucket
        self.private = self.root / ".geofish"
        self.stores = self.private / "stores"
        self.files = self.private / "files"
        self._list = self.private / "outputs.json"

    def waiting(self, store: str) -> Place:
        """Where a run writes this store."""
        return (self.bucket or self.stores) / store

    def published(self, store: str) -> Place:
        return (self.bucket or self.root) / store

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if an output would take the place of someone else's file."""
        own, foreign = read_note(self._list).get("files", {}), []
        for name in names:
            path = self.root / name
            for folder in [folder for folder in path.parents if folder.is_file()]:
                raise StoreError(
                    f"{folder} is a file, where a folder is needed. Choose another --out."
                )
            if name in STORES:
                from geofish.cube.store import require_replaceable

                for store in {path, self.published(name)}:
                    require_replaceable(store, STORES[name])
            elif path.exists(follow_symlinks=False) and not _is_one_of(path, own.get(name, ())):
                foreign.append(name)
        if not foreign:
            return
        if self._list.exists() and not own:
            what = f"may not be geofish's, as its list {self._list} is damaged"
        elif set(foreign) <= set(own):
            what = f"{'have' if foreign[1:] else 'has'} been edited since geofish wrote it"
        else:
            what = f"{'were' if foreign[1:] else 'was'} not written by geofish"
        raise StoreError(
            f"In {self.root}, {listing(foreign)} {what}. Move that away, or choose another --out."
        )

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
        listed = read_note(self._list)
        if listed.get("key") == key and listed["stamp"] == self._stamp(listed["files"]):
            return listed["summary"]
        return None

    def publish(self, key: str, summary: dict[str, Any], stores: Collection[str] = ()) -> None:
        """Move the files and these stores into the folder, and remove what is no longer made."""
        stores = () if self.bucket else stores
        new = {name: [own] for name, own in hashes_in(self.files).items()}
        self.require_free([*new, *stores])
        listed = read_note(self._list)
        old, dropped = listed.get("files", {}), sorted(set(listed.get("stores", ())) - set(stores))
        # Both versions count as ours until the last has moved, in case of a kill in between.
        both = {name: [*old.get(name, ()), *new.get(name, ())] for name in {**old, **new}}
        write_note(self._list, {"files": both, "stores": [*stores, *dropped]})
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
        for name in dropped:
            # A store that someone has added to is theirs.
            with suppress(StoreError, FileNotFoundError):
                self.require_free([name])
                remove_folder(self.stores / name)
                self.stores.mkdir(exist_ok=True)
                (self.root / name).rename(self.stores / name)
        remove_folder(self.stores)
        listed = {"files": new, "stores": list(stores), "key": key, "summary": summary}
        write_note(self._list, listed | {"stamp": self._stamp(new)})

    def _stamp(self, names: Iterable[str]) -> str:
        files = [file for name in (*names, *STORES) for file in files_in(self.root / name)]
        stores = [self.bucket / name for name in STORES] if self.bucket else []
        return digest(output_stamp(files), [sorted(own.objects().values()) for own in stores])


def kept(folder: Path, key: str, make: Callable[[Path], Any]) -> Any:
    """What `make` gave, as JSON, if the files that it wrote are still those of this key."""
    summary = read_note(folder / "summary.json")
    if summary.get("key") != key or summary["hashes"] != hashes_in(folder / "results"):
        remove_folder(folder)
        made = make(folder / "results")
        hashes = hashes_in(folder / "results")
        write_note(folder / "summary.json", {"key": key, "hashes": hashes, "made": made})
    return read_note(folder / "summary.json")["made"]


def _is_one_of(path: Path, hashes: Iterable[str]) -> bool:
    return path.is_file() and file_sha256(path) in hashes

"""A store on S3, which cannot rename.

All that the new store needs is first put beside the old, with a journal of the copies to make.
While they are made, the store is marked unfinished. The next writer completes a journal it finds.
"""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.storage import FsspecStore

from geofish.core.buckets import S3Path
from geofish.core.files import MANIFEST, files_in
from geofish.core.hashes import digest
from geofish.core.notes import read_json
from geofish.cube.blocks import Block
from geofish.cube.shelves.lease import leased
from geofish.sources.chunks import CompleteStore


class InBucket:
    def __init__(self, path: S3Path) -> None:
        self.path, self.work = path, path.with_name(f".{path.name}.geofish-work")
        self.apart, self._journal = self.work / "blocks", self.work / "journal.json"
        self._renew_lease: Callable[[], None]

    def names(self) -> list[str]:
        """What the place holds, at its top level."""
        return list({file.partition("/")[0] for file in self.files()})

    def files(self) -> list[str]:
        return [self.path.name_of(own) for own in self.path.objects()]

    def is_begun(self) -> bool:
        return bool(self.work.objects())

    def version(self) -> str:
        """Quick, and changes whenever the store is replaced."""
        return str((self.path / MANIFEST).etag())

    def stamps(self) -> Callable[[list[Any]], str]:
        return _stamps_by(self.path.objects())

    def waiting(self) -> set[Any]:
        return set(self.apart.objects())

    def for_zarr(self) -> Any:
        # Given the address, zarr would open a session of its own and never close it.
        with self.path.storage() as storage:
            shared = AsyncFileSystemWrapper(storage, asynchronous=True)
        key = self.path.url.removeprefix("s3://")
        return CompleteStore(FsspecStore(shared, read_only=True, path=key))

    @contextmanager
    def held(self) -> Iterator[None]:
        lock = self.work / "lock"
        with leased(lock, self.path) as self._renew_lease:
            self._complete_journal()
            yield
            self.work.remove(set(self.work.objects()) - {lock})

    def replace(
        self,
        write_skeleton: Callable[[Path], None],
        sources: Mapping[Block, list[Any]],
        manifest: dict[str, Any],
    ) -> None:
        copies, rescued, stored = {}, {}, self.path.objects()
        with tempfile.TemporaryDirectory() as folder:
            write_skeleton(new := Path(folder, "new"))
            for file in files_in(new):
                name = file.relative_to(new).as_posix()
                (waiting := self.work / "new" / name).write_bytes(file.read_bytes())
                copies[name] = waiting.url
        for block, files in sources.items():
            places = block.files_apart(self.apart), block.files_in_store(self.path)
            for source, apart, target in zip(files, *places, strict=True):
                if source != target:
                    copies[self.path.name_of(target)] = apart.url
                # A block that moves within the store could be overwritten before its turn.
                if source not in (apart, target):
                    rescued[self.apart.name_of(apart)] = source.url
        self.apart.copy_in(rescued)
        kept = {file for block in sources for file in block.files_in_store(self.path)}
        dropped = {self.path.name_of(own) for own in set(stored) - kept} - {*copies, MANIFEST}
        # A block that stays keeps its stamp, so that harm to it after a kill is still noticed.
        stamp = _stamps_by(stored)
        blocks = [
            (astuple(block), stamp(files) if files == block.files_in_store(self.path) else None)
            for block, files in sources.items()
        ]
        journal = {"copies": copies, "dropped": [*dropped], "blocks": blocks, "manifest": manifest}
        self._renew_lease()
        self._journal.write_bytes(json.dumps(journal).encode())
        self._complete_journal()

    def _complete_journal(self) -> None:
        """One whose sources have been deleted is given up."""
        if not (journal := read_json(self._journal)):
            return
        if set(journal["copies"].values()) <= {own.url for own in self.work.objects()}:
            self._carry_out(journal)
        self.work.remove([self._journal])

    def _carry_out(self, journal: dict[str, Any]) -> None:
        manifest, target = journal["manifest"], self.path / MANIFEST
        arrays = sorted({*manifest["arrays"], *read_json(target).get("arrays", ())})
        target.write_bytes(json.dumps(manifest | {"arrays": arrays, "unfinished": True}).encode())
        self.path.copy_in(journal["copies"])
        self.path.remove(self.path / name for name in journal["dropped"])
        stamp, listed = self.stamps(), {}
        for fields, earlier in journal["blocks"]:
            block = Block(*fields)
            files = block.files_in_store(self.path)
            listed[block.key] = [block.variable, block.index, earlier or stamp(files)]
        self._renew_lease()
        target.write_bytes(json.dumps(manifest | {"blocks": listed}).encode())


def _stamps_by(etags: Mapping[S3Path, str]) -> Callable[[list[Any]], str]:
    return lambda files: digest([etags.get(file) for file in files])

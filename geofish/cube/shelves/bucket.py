"""A store on S3, which cannot rename.

All that the new store needs is first put beside the old, with a journal of the copies to make.
While they are made, the store is marked unfinished. The next writer completes a journal it finds.
"""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.storage import FsspecStore

from geofish.core.buckets import S3Path
from geofish.core.files import MANIFEST, digest, files_in, read_json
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
        return list({self.path.name_of(own).partition("/")[0] for own in self.path.objects()})

    def is_begun(self) -> bool:
        return bool(self.work.objects())

    def version(self) -> str:
        """Quick, and changes whenever the store is replaced."""
        return str((self.path / MANIFEST).etag())

    def stamps(self) -> Callable[[list[Any]], str]:
        etags = self.path.objects()
        return lambda files: digest([etags.get(file) for file in files])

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
        blocks = [(b.variable, b.index, b.tiles, b.key) for b in sources]
        journal = {"copies": copies, "dropped": [*dropped], "blocks": blocks, "manifest": manifest}
        self._renew_lease()
        self._journal.write_bytes(json.dumps(journal).encode())
        self._complete_journal()

    def _complete_journal(self) -> None:
        if not (journal := read_json(self._journal)):
            return
        manifest, target = journal["manifest"], self.path / MANIFEST
        arrays = sorted({*manifest["arrays"], *read_json(target).get("arrays", ())})
        target.write_bytes(json.dumps(manifest | {"arrays": arrays, "unfinished": True}).encode())
        self.path.copy_in(journal["copies"])
        self.path.remove(self.path / name for name in journal["dropped"])
        stamp = self.stamps()
        listed = {
            block.key: [block.variable, block.index, stamp(block.files_in_store(self.path))]
            for block in (Block(*own) for own in journal["blocks"])
        }
        self._renew_lease()
        target.write_bytes(json.dumps(manifest | {"blocks": listed}).encode())
        self.work.remove([self._journal])

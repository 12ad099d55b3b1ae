"""A store in a folder. The new one is put together from hard links, then takes the old's name."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geofish.core.files import MANIFEST, files_in
from geofish.core.hashes import output_stamp
from geofish.core.notes import write_json
from geofish.core.writing import (
    exclusive,
    link_or_copy,
    remove_folder,
    replace_folder,
    restore_folder,
)
from geofish.cube.blocks import Block, checked_body
from geofish.sources.chunks import zarr_store


class OnDisk:
    def __init__(self, path: Path) -> None:
        self.path, self.work = path, path.with_name(f".{path.name}.geofish-work")
        self.apart = self.work / "blocks"

    def names(self) -> list[str]:
        """What the place holds, at its top level."""
        if self.path.is_dir():
            return [entry.name for entry in self.path.iterdir()]
        return [self.path.name] * self.path.exists()

    def files(self) -> list[str]:
        """By their paths within the store; a link to a folder counts as one."""
        return [
            (folder / name).relative_to(self.path).as_posix()
            for folder, _, names in self.path.walk()
            for name in names
        ]

    def is_begun(self) -> bool:
        return self.work.exists()

    def version(self) -> str:
        """Quick, and changes whenever the store is replaced."""
        return output_stamp([self.path / MANIFEST])

    def stamps(self) -> Callable[[list[Any]], str]:
        return output_stamp

    def waiting(self) -> set[Any]:
        return set(files_in(self.apart))

    def for_zarr(self) -> Any:
        return zarr_store(self.path)

    @contextmanager
    def held(self) -> Iterator[None]:
        with exclusive(self.work / "lock", self.path):
            restore_folder(self.path, self.work / "old")
            # After a power cut, a damaged block could take the place of stored steps.
            for file in self.waiting():
                if checked_body(file.read_bytes()) is None:
                    file.unlink()
            try:
                yield
            except Exception:
                if not self.waiting() and not (self.work / "old").exists():
                    shutil.rmtree(self.work, ignore_errors=True)
                raise
            # Windows keeps the lock's own file until it is released; that one does no harm.
            shutil.rmtree(self.work, ignore_errors=True)

    def replace(
        self,
        write_skeleton: Callable[[Path], None],
        sources: Mapping[Block, list[Any]],
        manifest: dict[str, Any],
    ) -> None:
        new, listed = self.work / "new", {}
        remove_folder(new)
        write_skeleton(new)
        for block, files in sources.items():
            targets = block.files_in_store(new)
            for source, target in zip(files, targets, strict=True):
                link_or_copy(source, target)
            listed[block.key] = [block.variable, block.index, output_stamp(targets)]
        write_json(new / MANIFEST, manifest | {"blocks": listed})
        replace_folder(new, self.path, self.work / "old")

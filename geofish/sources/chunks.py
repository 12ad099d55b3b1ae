"""Reading a zarr store so that a lost chunk is an error, not land."""

import re
from pathlib import Path
from typing import Any

from zarr.storage import LocalStore, WrapperStore

from geofish.core.errors import StoreError
from geofish.core.files import MANIFEST


class CompleteStore(WrapperStore):
    """A store that geofish wrote. It holds every chunk, even those that are all NaN."""

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        content = await super().get(key, *args, **kwargs)
        if content is None and re.search(r"/c(/\d+)*$", key):
            inner = self._store
            raise StoreError(
                f"{inner.root if isinstance(inner, LocalStore) else inner.path} has lost the chunk "
                f"{key}. Run the command that built it again: only what is missing is redone."
            )
        return content

    async def list_dir(self, prefix: str) -> Any:
        async for name in super().list_dir(prefix):
            if name != MANIFEST:
                yield name


def zarr_store(path: Path) -> Any:
    """The store at `path`, for reading. Other writers may leave out empty chunks."""
    store = LocalStore(path.resolve(), read_only=True)
    return CompleteStore(store) if (path / MANIFEST).is_file() else store

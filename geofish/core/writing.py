"""Writing files and folders whole or not at all, and one run at a time."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geofish.core.errors import DiskFullError, GeofishError, StoreError
from geofish.core.files import refuse_address

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 1 << 20


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block ends without an error."""
    refuse_address(path)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    with needing_room(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(path)
        except Exception as error:
            if not isinstance(error, GeofishError):
                require_room(temporary)
            raise
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """Say where a disk ran full; the system's own error seldom does."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise DiskFullError(
            f"There is no room to write {path} ({os.strerror(error.errno)}). Free some space, or "
            "choose another place, and run the command again."
        ) from None


def require_room(unwanted: Path) -> None:
    """Try to lengthen a failed file, since HDF5 and GDAL do not say when the disk is full."""
    with unwanted.open("ab") as file:
        file.write(os.urandom(_PROBE_BYTES))


def replace_folder(new: Path, path: Path, aside: Path) -> None:
    """Move `new` to `path`. The old folder waits at `aside`, where a kill would leave it whole."""
    remove_folder(aside)
    if path.exists():
        path.rename(aside)
    new.rename(path)
    remove_folder(aside)


def restore_folder(path: Path, aside: Path) -> None:
    """Put back the old folder if `replace_folder` was killed between its two moves."""
    if aside.exists() and not path.exists():
        aside.rename(path)
    remove_folder(aside)


def remove_folder(folder: Path) -> None:
    """It loses its name first, so that a kill leaves no half of it to be taken for the whole."""
    doomed = folder.with_name(f".{folder.name}.removed")
    if doomed.exists():
        shutil.rmtree(doomed)
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder.rename(doomed))


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name; file systems without hard links get a copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


@contextmanager
def exclusive(lock_file: Path, output: Path) -> Iterator[None]:
    """Keep other writers away from `output`. The lock dies with the process that holds it."""
    from filelock import FileLock, Timeout

    refuse_address(output)
    lock = FileLock(lock_file)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise busy_error(output) from None
    except OSError as error:
        raise StoreError(
            f"Cannot write to {output} ({error.strerror}). Choose another place."
        ) from None
    try:
        with needing_room(output):
            yield
    finally:
        lock.release()


def busy_error(output: object) -> StoreError:
    return StoreError(
        f"Another geofish run is writing to {output}. Wait for it, or choose another place."
    )

"""A lock on object storage, which lapses when its holder stops renewing it."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from geofish.core.buckets import S3Path
from geofish.core.errors import GeofishError
from geofish.core.writing import busy_error

LEASE_SECONDS = 30.0
_RENEWALS_IN_A_LEASE = 10


@contextmanager
def leased(lock: S3Path, output: S3Path) -> Iterator[Callable[[], None]]:
    """Keep other writers away from `output`. Gives a renewal that fails if the lock was lost."""
    busy = busy_error(output)
    pause, etag = LEASE_SECONDS / _RENEWALS_IN_A_LEASE, lock.etag()
    # Watching for a renewal needs no clock that two machines agree on.
    for _ in range(_RENEWALS_IN_A_LEASE if etag else 0):
        time.sleep(pause)
        if lock.etag() != etag:
            raise busy
    ended, one_at_a_time = threading.Event(), threading.Lock()

    def renew() -> None:
        nonlocal etag
        with one_at_a_time:
            if (renewed := lock.swap(uuid.uuid4().bytes, etag)) is None:
                raise busy
            etag = renewed

    def keep() -> None:
        while not ended.wait(pause):
            with suppress(GeofishError):
                renew()

    renew()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield renew
    finally:
        ended.set()
        keeper.join()
        with suppress(GeofishError):
            if lock.etag() == etag:
                lock.remove([lock])

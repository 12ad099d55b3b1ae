"""Work on a dask.distributed cluster, whenever a client of one is open."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask

from geofish.core.errors import ClusterError, listing, require_extra, without_secrets
from geofish.core.files import existing_path
from geofish.core.hashes import code_digest
from geofish.core.progress import Update

log = logging.getLogger("geofish")


def current_client() -> Any:
    """The open client; None without one, and within a task, which must not wait for others."""
    if dask.config.get("scheduler", None) != "dask.distributed":
        return None
    import distributed

    try:
        distributed.get_worker()
    except ValueError:
        return distributed.get_client()
    return None


@contextmanager
def connected(scheduler: str) -> Iterator[None]:
    """A client of the scheduler at this address, or of the one that wrote this `.json` file."""
    require_extra("distributed", "cluster", "--scheduler")
    from distributed import Client

    # dask would wait for ever for a file that is not there.
    is_file = scheduler.endswith(".json")
    where = {"scheduler_file": str(existing_path(scheduler))} if is_file else {"address": scheduler}
    try:
        client = Client(**where)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No dask scheduler answers at {without_secrets(f'{scheduler} ({error})')}. Expected "
            "an address such as tcp://10.0.0.5:8786, or a scheduler file that ends in .json."
        ) from None
    with client:
        if not client.nthreads():
            log.info("Waiting for the cluster's first worker.")
            client.wait_for_workers(1)
        yield


def compute(collections: Sequence[Any], update: Update) -> tuple[Any, ...]:
    with _running():
        return dask.compute(*_persisted(collections, update))


def results_of(graph: dict, keys: list, update: Update) -> list[Any]:
    with _running() as client:
        futures = client.get(graph, keys, sync=False)
        _await(futures, update)
        return client.gather(futures)


@contextmanager
def gathered(dataset: Any, update: Update) -> Iterator[Any]:
    """The dataset for writing to one file, which only this machine can do.

    The workers compute and hold its blocks, and threads here fetch a few at a time.
    """
    from dask.task_spec import Task
    from distributed import futures_of

    from geofish.core.tasks import array_of_tasks

    with _running():
        (held,), fetched = _persisted([dataset], update), {}
        for variable, field in held.items():
            if field.chunks is not None:
                name = f"fetched-{field.data.name}"
                tasks = [Task((name, *own.key[1:]), own.result) for own in futures_of(field.data)]
                data = array_of_tasks(name, tasks, field.chunks, [], field.dtype)
                fetched[variable] = field.copy(data=data)
        with dask.config.set(scheduler="threads"):
            yield held.assign(fetched)


def _persisted(collections: Sequence[Any], update: Update) -> tuple[Any, ...]:
    from dask.base import unpack_collections
    from distributed import futures_of

    held = dask.persist(*collections)
    _await(futures_of(unpack_collections(*held)[0]), update)
    return held


def _await(futures: list, update: Update) -> None:
    """Stops at the first error."""
    from distributed import as_completed

    for done, future in enumerate(as_completed(futures), 1):
        if future.status != "finished":
            future.result()
        update(done, len(futures))


@contextmanager
def _running() -> Iterator[Any]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError
    from distributed.comm import CommClosedError

    client = current_client()
    try:
        _require_same_code(client)
        yield client
        # Workers may have joined meanwhile.
        _require_same_code(client)
    except KilledWorker as error:
        raise ClusterError(
            f"{error.allowed_failures + 1} workers died on the task {error.task}. Give each more "
            "memory or fewer threads, and run the command again; it resumes."
        ) from None
    except FutureCancelledError, CommClosedError:
        raise ClusterError(
            "The cluster's scheduler has gone. Start it and run the command again; it resumes."
        ) from None


def _require_same_code(client: Any) -> None:
    """Functions travel by name, so a worker with other code would give other numbers."""
    found = client.run(code_digest, ".", on_error="return")
    # An OSError is a worker that has just left.
    others = [
        w for w, own in found.items() if own != code_digest(".") and not isinstance(own, OSError)
    ]
    if others:
        raise ClusterError(
            f"The workers {listing(others)} lack geofish, or have another version of it than this "
            "machine. Install the same one everywhere, and start them again."
        )

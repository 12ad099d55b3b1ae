"""Progress of long work. The library only reports it; the command line draws it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

Update = Callable[[int, int], None]
Display = Callable[[str], AbstractContextManager[Update]]


def _no_display(description: str) -> AbstractContextManager[Update]:
    return nullcontext(lambda done, total: None)


_display: ContextVar[Display] = ContextVar("display", default=_no_display)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the progress of everything inside the block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def track(description: str) -> AbstractContextManager[Update]:
    """A block of work; call the value that it gives with the parts done and their total."""
    return _display.get()(description)


def compute(description: str, *collections: Any) -> tuple[Any, ...]:
    """`dask.compute`, with its progress reported."""
    import dask
    from dask.callbacks import Callback

    from geofish.core import cluster

    with track(description) as update:
        if cluster.current_client():
            return cluster.compute(collections, update)

        def report(key: Any, result: Any, graph: Any, state: dict, worker: Any) -> None:
            done = len(state["finished"])
            update(done, done + sum(len(state[kind]) for kind in ("ready", "waiting", "running")))

        with nullcontext() if _display.get() is _no_display else Callback(posttask=report):
            return dask.compute(*collections)

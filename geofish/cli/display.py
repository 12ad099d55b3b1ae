"""Progress bars and messages, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from geofish.core import progress
from geofish.core.errors import GeofishError


class _Echo(logging.Handler):
    """Looks up standard error for each line, since a progress bar replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def _bar(description: str) -> Iterator[progress.Update]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description:<20}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True)) as bars:
        task = bars.add_task(description, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
        bars.update(task, completed=1, total=1)


@contextmanager
def for_a_person(*, show_log: bool = True) -> Iterator[None]:
    """Show progress, and turn what a user can put right into one message and a failing exit."""
    log, handler = logging.getLogger("geofish"), _Echo()
    level = log.level
    log.setLevel(logging.INFO if show_log else logging.WARNING)
    log.addHandler(handler)
    try:
        with progress.shown_by(_bar):
            yield
    except (GeofishError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)

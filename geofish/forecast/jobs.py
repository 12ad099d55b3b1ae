"""Jobs through dask, on worker processes, with their results kept so that a killed run resumes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT

from geofish.core import progress
from geofish.core.cluster import current_client
from geofish.core.hashes import code_digest, digest, digest_of_arrays
from geofish.core.notes import read_note, write_note
from geofish.forecast.panels import Series

# Fewer fits than this do not repay starting the workers.
_FITS_WORTH_WORKERS = 200
# The workers of a killed run leave after so many seconds.
_IDLE_SECONDS = 30
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # loky would take the import of torch for a leak, and start the worker anew.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "3e9",
}
_LIBRARIES = (
    "numpy",
    "scikit-learn",
    "optuna",
    "xgboost",
    "xgboost-cpu",
    "lightgbm",
    "catboost",
    "torch",
)


class Jobs:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.used: set[Path] = set()

    def run(
        self,
        description: str,
        work: Callable[..., Any],
        jobs: Sequence[tuple],
        *,
        is_kept: bool = True,
    ) -> list[Any]:
        """A result that `is_kept` must be fit for JSON."""
        paths = [self._path(work, job) if is_kept else None for job in jobs]
        found: list = [read_note(path) if path else {} for path in paths]
        tasks = {
            number: dask.delayed(_done)(work, dask.delayed(job, traverse=False), path)
            for number, (job, path) in enumerate(zip(jobs, paths, strict=True))
            if not found[number]
        }
        results = progress.compute(description, tasks)[0] if tasks else {}
        return [results[n] if n in results else own["result"] for n, own in enumerate(found)]

    def forget_unused(self) -> None:
        """For a folder that is the jobs' alone."""
        for path in set(self.folder.glob("*.json") if self.folder else ()) - self.used:
            path.unlink()

    def _path(self, work: Callable, job: tuple) -> Path | None:
        if self.folder is None:
            return None
        self.used.add(
            path := self.folder
            / f"{digest(work.__name__, [_token(part) for part in job], _code())}.json"
        )
        return path


@contextmanager
def workers_for(fits: int, workers: int | None) -> Iterator[None]:
    """Processes, since small fits spend their time in Python; or a dask client, if one is open."""
    workers = workers or (CPU_COUNT if fits >= _FITS_WORTH_WORKERS else 1)
    if current_client():
        yield
    elif workers == 1:
        with dask.config.set(scheduler="synchronous"):
            yield
    else:
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS, env=_ENVIRONMENT)
        try:
            with dask.config.set(scheduler=pool):
                yield
        finally:
            pool.shutdown(kill_workers=True)


def _done(work: Callable[..., Any], job: tuple, path: Path | None) -> Any:
    result = work(*job)
    if path:
        write_note(path, {"result": result})
    return result


def _token(part: Any) -> Any:
    """A series counts by its values, whatever it has worked out from them so far."""
    if isinstance(part, Series):
        return (
            part.start,
            part.period,
            list(part.ocean),
            digest_of_arrays(part.values, *part.ocean.values()),
        )
    return getattr(part, "__name__", part)


@cache
def _code() -> str:
    versions = [each.version for name in _LIBRARIES for each in metadata.distributions(name=name)]
    return digest(
        code_digest(
            "forecast", "attribution", "model", "learners", "predictors", "trees", "validation"
        ),
        versions,
    )

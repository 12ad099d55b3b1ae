"""Jobs side by side, each on one thread of its libraries."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from dask.task_spec import Task
from threadpoolctl import ThreadpoolController, threadpool_limits

from geofish.core import cluster, progress
from geofish.core.tasks import shared


def in_parallel(
    work: Callable[..., Any], jobs: Sequence[tuple], threads: int, description: str
) -> list[Any]:
    """Whole fits side by side use the cores better than one fit at a time on several threads."""
    if cluster.current_client():
        return _on_cluster(work, jobs, description)
    if threads == 1:
        return [work(*job) for job in jobs]
    results, libraries = [], ThreadpoolController()
    # BLAS has one limit for the process, and OpenMP one for each thread.
    limit_openmp = partial(libraries.limit, limits=1, user_api="openmp")
    pool = ThreadPoolExecutor(threads, initializer=limit_openmp)
    with libraries.limit(limits=1, user_api="blas"), progress.track(description) as update:
        try:
            for result in pool.map(lambda job: work(*job), jobs):
                results.append(result)
                update(len(results), len(jobs))
        finally:
            pool.shutdown(cancel_futures=True)
    return results


def _on_cluster(work: Callable[..., Any], jobs: Sequence[tuple], description: str) -> list[Any]:
    """`work` holds the rows, and goes to each worker once."""
    name = uuid.uuid4().hex
    carried = shared(f"work-{name}", work)
    tasks = [
        Task((f"job-{name}", number), partial(_on_one_thread, job), carried.ref())
        for number, job in enumerate(jobs)
    ]
    graph = {node.key: node for node in (carried, *tasks)}
    with progress.track(description) as update:
        return cluster.results_of(graph, [task.key for task in tasks], update)


def _on_one_thread(job: tuple, work: Callable[..., Any]) -> Any:
    # Never lifted, since the worker's other threads may be in the middle of their jobs.
    threadpool_limits(1)
    return work(*job)

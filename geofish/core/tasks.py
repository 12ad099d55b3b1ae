"""Dask arrays made from tasks, for work that does not map one block to one block."""

from collections.abc import Iterable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task


def array_of_tasks(
    name: str, tasks: Iterable[Task], chunks: tuple, sources: Sequence[Any], dtype: Any = np.float32
) -> da.Array:
    """The array whose blocks are the tasks keyed `(name, *index)`, which read from `sources`."""
    layer: Any = {task.key: task for task in tasks}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=sources)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

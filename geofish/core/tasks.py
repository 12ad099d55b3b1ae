"""Dask arrays made from tasks, for work that does not map one block to one block."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from math import ceil
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.tokenize import tokenize

# dask keeps about 5 kB for each task of a computation until its end.
TASKS_IN_A_ROUND = 4_000
_MOST_REPEATED = 0.05


def array_of_tasks(
    name: str, tasks: Iterable[Task], chunks: tuple, sources: Sequence[Any], dtype: Any = np.float32
) -> da.Array:
    """The array whose blocks are the tasks keyed `(name, *index)`, which read from `sources`."""
    layer: Any = {task.key: task for task in tasks}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=sources)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def shared(name: str, value: Any) -> Any:
    """A value for many tasks to refer to. Held by each, it would travel to a worker with each."""
    return DataNode(name, value)


def in_rounds(arrays: list[da.Array]) -> list[list[da.Array]]:
    """Arrays of one dimension, cut into parts that have few tasks, to be computed in turn.

    They stay whole if the parts would repeat much work, as with the climatology of an anomaly.
    """
    length, *others = set(map(len, arrays))
    if others:
        return [arrays]
    tasks = _count_tasks(arrays)
    count = min(ceil(tasks / TASKS_IN_A_ROUND), length)
    if count == 1:
        return [arrays]
    edges = np.linspace(0, length, count + 1).astype(int)
    rounds = [[array[start:stop] for array in arrays] for start, stop in pairwise(edges)]
    # Cutting adds a task for each block.
    allowed = (1 + _MOST_REPEATED) * tasks + sum(array.npartitions for array in arrays)
    is_cheap = all(total <= allowed for total in accumulate(map(_count_tasks, rounds)))
    return rounds if is_cheap else [arrays]


def _count_tasks(arrays: list[da.Array]) -> int:
    keys = set(flatten([array.__dask_keys__() for array in arrays]))
    graph = HighLevelGraph.merge(*(array.dask for array in arrays))
    return len(graph.cull(keys))


def computed_after(array: da.Array, awaited: Sequence[da.Array]) -> da.Array:
    """The same values from tasks of their own, none of which starts before `awaited` is there.

    dask's `bind` is meant for this, but does not copy `Task` objects.
    """
    token = tokenize([each.name for each in awaited])
    name = f"after-{tokenize(array.name, token)}"
    blocks = list(flatten(array.__dask_keys__()))
    graph = convert_legacy_graph(dict(array.__dask_optimize__(array.dask, blocks)))
    data = {key: node for key, node in graph.items() if isinstance(node, DataNode)}
    renamed: dict[Any, Any] = {key: (f"copy-{name}", str(key)) for key in graph if key not in data}
    needed = (TaskRef(key) for each in awaited for key in flatten(each.__dask_keys__()))
    ready = Task(f"ready-{token}", _first, None, *needed)
    tasks: list[Any] = [ready, *data.values()]
    for block in blocks:
        # Arrays that wait for the same share a gate for each block, and so are read side by side.
        gate = Task((f"gate-{token}", *block[1:]), _first, ready.ref())
        tasks += [gate, Alias((name, *block[1:]), renamed.get(block, block))]
        pending = [block]
        while pending:
            if (key := pending.pop()) in graph and key not in data:
                node = graph.pop(key)
                task = node.substitute(renamed, renamed[key])
                inputs = [other for other in node.dependencies if other not in data]
                tasks.append(task if inputs else Task(task.key, _first, task, gate.ref()))
                pending += sorted(inputs, key=str)
    return array_of_tasks(name, tasks, array.chunks, awaited, array.dtype)


def _first(value: Any, *_awaited: Any) -> Any:
    return value

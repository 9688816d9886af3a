"""Independent pieces of work, on the caller's Dask cluster if one is active, else by joblib."""

import os
import platform
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

from unknot._cluster import active_client
from unknot._errors import UnknotWarning
from unknot._progress import track
from unknot._threads import side_by_side

T = TypeVar("T")

_caught: ContextVar[list[Warning | str] | None] = ContextVar("unknot_warnings", default=None)
_show = warnings.showwarning


def map_tasks(
    work: Callable[[Any], T], items: Sequence[Any], description: str, *, in_threads: bool = False
) -> list[T]:
    """``work`` of each item, in order. Warnings given on a worker are given again here.

    ``in_threads`` says that, with no other workers, the items may run side by side here.
    """
    if in_threads and not active_client() and effective_n_jobs(None) == 1:
        with threadpool_limits(1):
            return list(track(side_by_side(work, items), description, len(items)))
    finished = as_finished(partial(_run, work, _process()), items)
    results = dict(track(finished, description, len(items)))
    for index in range(len(items)):
        for message in results[index][1]:
            warnings.warn(message, stacklevel=2)
    return [results[index][0] for index in range(len(items))]


def as_finished(
    work: Callable[[Any], T], items: Sequence[Any], n_jobs: int | None = None, lost: T | None = None
) -> Iterator[tuple[int, T]]:
    """Each item's position and result, as it comes.

    ``lost`` stands for the result of an item on which every worker of a cluster that tried it died.
    """
    # Bound to its task, the data stays with the scheduler, which can run the task again elsewhere.
    tasks = [partial(_numbered, work, index, item) for index, item in enumerate(items)]
    if (client := active_client()) is None:
        run = Parallel(n_jobs, batch_size=1, return_as="generator_unordered")
        yield from run(delayed(task)() for task in tasks)
        return
    from distributed import KilledWorker, as_completed

    futures = {client.submit(task, pure=False): index for index, task in enumerate(tasks)}
    try:
        for future in as_completed(futures):
            try:
                yield future.result()
            except KilledWorker:
                if lost is None:
                    raise
                yield futures[future], lost
    finally:
        client.cancel(list(futures))


def _numbered(work: Callable[[Any], T], index: int, item: Any) -> tuple[int, T]:
    return index, work(item)


def _run(work: Callable[[Any], T], caller: object, item: Any) -> tuple[T, list[Warning | str]]:
    if caller != _process():
        # catch_warnings would lose warnings when a worker runs tasks on several threads.
        warnings.showwarning = _keep
        warnings.simplefilter("always", UnknotWarning)
    caught: list[Warning | str] = []
    token = _caught.set(caught)
    try:
        with parallel_config("sequential"):
            return work(item), caught
    finally:
        _caught.reset(token)


def _keep(message: Warning | str, *place: Any, **more: Any) -> None:
    if (caught := _caught.get()) is None:
        _show(message, *place, **more)
    else:
        caught.append(message)


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()

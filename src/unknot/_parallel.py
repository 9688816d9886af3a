"""Independent pieces of work, run by joblib: on the caller's Dask cluster if one is active."""

import os
import platform
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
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
    # joblib would scatter large arguments, and those die with their worker. Bound to its task,
    # the data stays with the scheduler, which can then run the task again elsewhere.
    tasks = (delayed(partial(_run, work, item, _process()))() for item in items)
    with parallel_config("dask", n_jobs=-1) if active_client() else nullcontext() as config:
        if config:  # joblib would run here, not on the cluster, if that had a single thread.
            count = config["backend"].effective_n_jobs
            config["backend"].effective_n_jobs = lambda n_jobs: max(count(n_jobs), 2)
        run = Parallel(batch_size=1, return_as="generator")
    results = []
    for result, caught in track(run(tasks), description, len(items)):
        for message in caught:
            warnings.warn(message, stacklevel=2)
        results.append(result)
    return results


def _run(work: Callable[[Any], T], item: Any, caller: object) -> tuple[T, list[Warning | str]]:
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

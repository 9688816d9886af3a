"""Run a kernel that releases the GIL on several threads.

Numba's own ``parallel=True`` would do, but depending on what is installed it aborts when two
threads call it at once (Dask workers do) or after a fork. A plain pool does neither.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

T = TypeVar("T")

# Below this many matrix entries a thread costs more to wake than it saves.
_ENTRIES_PER_THREAD = 200_000
_FEWEST_CELLS_FOR_LIBRARIES = 4_000_000


@cache
def _thread_count() -> int:
    """Every core, unless the variables that joblib and Dask set for their workers say fewer."""
    limits = (os.environ.get(name, "") for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"))
    return max(1, min([cpu_count(), *(int(limit) for limit in limits if limit.isdigit())]))


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_thread_count(), thread_name_prefix="unknot")


def over_rows(work: Callable[[slice], T], n_rows: int, n_columns: int) -> list[T]:
    """Split the rows of a matrix among threads, and return each share's result in order."""
    n_shares = max(1, min(_thread_count(), n_rows, n_rows * n_columns // _ENTRIES_PER_THREAD))
    edges = [n_rows * share // n_shares for share in range(n_shares + 1)]
    first, *rest = (slice(start, stop) for start, stop in pairwise(edges))
    others = [_pool(os.getpid()).submit(work, rows) for rows in rest]
    return [work(first), *(other.result() for other in others)]


def side_by_side(work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
    """``work`` of each item, in order. It has threads of its own, so it may call `over_rows`."""
    with ThreadPoolExecutor(_thread_count()) as pool:
        yield from pool.map(work, items)


def alongside(work: Callable[[], T]) -> Callable[[], T]:
    """Start ``work`` on a thread of its own, if there are cores. The result waits for it to end."""
    if _thread_count() == 1:
        return work
    pool = ThreadPoolExecutor(1)
    started = pool.submit(work)
    pool.shutdown(wait=False)
    return started.result


def meanwhile(work: Callable[[], T], n_cells: int) -> Callable[[], T]:
    """As `alongside`, but only for a small table, which leaves a core idle."""
    return work if threads_for(n_cells) == _thread_count() else alongside(work)


def suited_to(n_cells: int) -> AbstractContextManager[object]:
    """Keep BLAS and OpenMP to one thread on a small table, where their pools fight for cores."""
    return threadpool_limits(1) if n_cells < _FEWEST_CELLS_FOR_LIBRARIES else nullcontext()


def threads_for(n_cells: int) -> int:
    """As `suited_to`, for a library that takes its number of threads as an argument."""
    return 1 if n_cells < _FEWEST_CELLS_FOR_LIBRARIES else _thread_count()

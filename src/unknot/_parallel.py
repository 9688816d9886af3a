"""Independent pieces of work: here, or on the caller's Dask cluster if one is active."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from unknot._cluster import active_client
from unknot._progress import track

T = TypeVar("T")


def map_tasks(work: Callable[[Any], T], items: Sequence[Any], description: str) -> list[T]:
    """``work`` of each item, in order. Warnings given on a worker are given again here."""
    client = active_client()
    if client is None:
        return [work(item) for item in track(items, description)]
    # The work holds the data, so it is sent once, not with every item.
    [shared] = client.scatter([work], hash=False)
    futures = [client.submit(_with_warnings, shared, item, pure=False) for item in items]
    results = []
    for future in track(futures, description):
        result, caught = future.result()
        for message in caught:
            warnings.warn(message, stacklevel=2)
        results.append(result)
    return results


def _with_warnings(work: Callable[[Any], T], item: Any) -> tuple[T, list[Warning | str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return work(item), [warning.message for warning in caught]

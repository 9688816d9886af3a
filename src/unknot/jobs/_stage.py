"""A step of unknown length, shown while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from unknot._progress import track


@contextmanager
def stage(description: str) -> Iterator[None]:
    for _ in track(iter([None]), description):
        yield

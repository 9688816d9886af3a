"""Long work announces its progress here. The library is silent; the command line listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int | None], None]
"""Called with a description, the steps done, and their total if it is known."""

_listener: ContextVar[Listener | None] = ContextVar("unknot_progress", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield ``steps``, telling the listener of each. The last call has ``done == total``."""
    listener = _listener.get()
    if listener is None:
        yield from steps
        return
    if total is None and isinstance(steps, Sized):
        total = len(steps)
    done = 0
    try:
        for step in steps:
            listener(description, done, total)
            yield step
            done += 1
    finally:
        listener(description, done, done)

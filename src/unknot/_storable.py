"""The classes that a model file may hold, each under a name that never changes.

A file stores an object as that name and its ``__getstate__()``. Loading builds only registered
classes, so code can move freely. Renaming a stored attribute needs a format migration.
"""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T", bound=type)

CLASSES: dict[str, type] = {}


def storable(name: str) -> Callable[[T], T]:
    """Register a class. ``name`` starts with the package that defines it: ``"adapt.jcpot"``."""

    def register(cls: T) -> T:
        CLASSES[name] = cls
        return cls

    return register

"""The training loop, and where and how reproducibly it runs."""

from unknot.deep.training._workers import find_device

__all__ = [
    "find_device",
]

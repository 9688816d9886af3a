"""A string that few rows share may name a person, so a model knows it only by a short digest.

The digest is too short to be undone: about one in a hundred of all strings has that of a rare one.
"""

from collections.abc import Iterable
from zlib import crc32

import numpy as np

from unknot._typing import Array, Ints

_MARK = " #"
"""Starts a digest. No category or word starts with a space."""
_FEWEST_ROWS, _LEAST_SHARE, _FEW_VALUES = 10, 0.02, 16
_BUCKETS_PER_STRING, _SIZES_TRIED = 100, 8


def are_rare(counts: Ints, n_rows: int) -> Array:
    """From the number of rows that have each string."""
    if len(counts) <= _FEW_VALUES:
        return counts < _FEWEST_ROWS
    # Among many strings, some pass a low bar by chance.
    return counts < max(2 * _FEWEST_ROWS, _LEAST_SHARE * n_rows)


def count_buckets(rare: Iterable[str]) -> int:
    """How many digests to allow, so that few of these strings share one. 0 if there are none."""
    hashes = _hashes(rare)
    sizes = _BUCKETS_PER_STRING * len(hashes) + np.arange(_SIZES_TRIED)
    return int(max(sizes, key=lambda size: len(np.unique(hashes % size))))


def digests(strings: Iterable[str], n_buckets: int) -> list[str]:
    return [f"{_MARK}{bucket}" for bucket in (_hashes(strings) % n_buckets).tolist()]


def is_digest(string: str) -> bool:
    return string.startswith(_MARK)


def _hashes(strings: Iterable[str]) -> Ints:
    return np.fromiter(map(crc32, map(str.encode, strings)), np.int64)

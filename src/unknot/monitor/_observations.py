"""Rows that a monitor has read, and hashes by which it knows them when they come again."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from unknot._typing import Array, Ints
from unknot.estimate.few_labels._picking import Picked
from unknot.outcomes._batch import Batch


class Observations(NamedTuple):
    """A batch, its labels as indices into the classes, and its codes in each column of segments."""

    batch: Batch
    y: Ints
    picked: Picked | None = None
    segments: Sequence[Ints] = ()

    def take(self, rows: Ints) -> "Observations":
        picked, segments = self.picked and self.picked.among(rows), [s[rows] for s in self.segments]
        return Observations(self.batch.take(rows), self.y[rows], picked, segments)

    @property
    def digest(self) -> int:
        """The same in any order."""
        actual = self.batch.actual
        labels = self.y if actual is None else np.nan_to_num(actual, nan=np.inf).view(np.uint64)
        return int(_hashed(row_keys(self.batch), (labels, *self.segments)).sum() >> 1)


def row_keys(batch: Batch) -> Array:
    """A hash of all that a batch holds of each row."""
    scores = (column.astype(np.float32).view(np.uint32) for column in batch.outputs.T)
    return _hashed(batch.decisions.astype(np.uint64), chain(scores, batch.bins.T))


def _hashed(keys: Array, columns: Iterable[Array]) -> Array:
    for column in columns:
        keys = (keys ^ (keys >> 29) ^ column.astype(np.uint64)) * 0x9E3779B97F4A7C15
    return keys ^ (keys >> 32)

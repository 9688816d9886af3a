"""What was missing, stray or new in one feature's cells, and how the user is told of it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from unknot._errors import DataWarning, InputError, QuotingMessage
from unknot._labels import describe
from unknot._typing import Array, Floats
from unknot.data._feature import Feature

_WANTED = {"number": "a finite number", "flag": "true or false"}


@dataclass
class Tally:
    """Counts over any number of chunks, of a file or of a frame."""

    feature: Feature
    rows: int = 0
    missing: int = 0
    odd: int = 0
    examples: list[tuple[str, Any]] = field(default_factory=list)
    """The place and the content of the first odd cells."""

    def read(
        self, cells: Array | pl.Series, place: Callable[[int], str], decimal: str | None = None
    ) -> Floats:
        values, odd = self.feature.read(cells, decimal)
        self.rows += len(values)
        self.missing += int(np.isnan(values).sum())
        self.odd += int(odd.sum())
        for at in np.flatnonzero(odd)[: 3 - len(self.examples)].tolist():
            cell = cells.item(at)
            self.examples.append((place(at), cell[:60] if isinstance(cell, str) else cell))
        return values

    def check(self) -> None:
        """Refuse numbers or flags that are mostly something else here. Infinities are just gaps."""
        if self.feature.kind in _WANTED and self.odd > max(self.rows - self.missing, 2):
            place, cell = self.examples[0]
            if self.feature.kind == "flag" or not isinstance(cell, float):
                raise InputError(
                    f"{place}: {cell!r} is not {_WANTED[self.feature.kind]}, nor is most of this "
                    "column, unlike in the source. Write it as the source does, or fit without it."
                )

    def report(self) -> None:
        self.check()
        if not self.odd:
            return
        (place, cell), *others = self.examples
        wanted = _WANTED.get(self.feature.kind)
        fault = f"{wanted}, so it counts as missing" if wanted else "among the source's categories"
        same = f". The same goes for {self.odd - 1:,} more" * bool(others)
        more = describe(dict.fromkeys(other for _, other in others if other != cell))
        message = QuotingMessage(
            f"{place}: {cell!r} is not {fault}{same}{more and ', such as '}{more}.",
            f"{place}: this cell is not {fault}{same}.",
        )
        warnings.warn(message, DataWarning, stacklevel=6)

"""A column that divides the rows, and the segment that each of the reference's rows is in."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from unknot._storable import storable
from unknot._typing import Ints
from unknot.data._cells import as_text, fold, match_names, tidy
from unknot.data._containers import as_frame, cells_of
from unknot.data._feature import FLAGS, as_strings
from unknot.learners._bins import MISSING_BIN, N_BINS
from unknot.learners._reference import Reference

FEWEST_IN_SEGMENT = 30
"""Fewer rows are no reference, and a value that fewer share may name a person."""
_OTHER, _BLANK = "(other)", "(blank)"


@storable("monitor.segments")
@dataclass(frozen=True, eq=False)
class Segments:
    """The code after those of ``values`` is for every rare or new value."""

    column: str
    values: tuple[str, ...]
    codes: Ints

    @classmethod
    def learn(cls, column: str, cells: pl.Series) -> Self:
        counts, spelt = Counter[str](), dict[str, str]()
        written = as_text(cells).alias("cell").value_counts()
        for cell, count in written.sort("count", "cell", descending=True).rows():
            counts[key := _key(cell)] += count
            spelt.setdefault(key, _without_zeros(tidy(cell)))
        common = {key for key in counts if counts[key] >= FEWEST_IN_SEGMENT} - {_OTHER, _BLANK}
        values = tuple(sorted(spelt[key] for key in common))
        return cls(column, values, _codes(values, cells))

    @classmethod
    def of_watched(cls, column: str, reference: Reference) -> Self | None:
        """From a feature's bins, once the table is gone. None unless each bin is one value."""
        watched = reference.watched
        names = [fold(name) for name in watched.names] if watched else []
        if not watched or fold(column) not in names:
            return None
        if (bins := watched.bins[at := names.index(fold(column))]).are_edges:
            return None
        own = bins.feature.categories or [f"{value:.15g}" for value in bins.values]
        if bins.feature.kind == "flag":
            own = ["yes" if value else "no" for value in bins.values]
        cells = np.array([*own, *[_OTHER] * (N_BINS - len(own))], object)
        cells[MISSING_BIN] = ""
        return cls.learn(column, pl.Series(cells[reference.batch.bins[:, at]].tolist()))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={value or _BLANK}" for value in (*self.values, _OTHER)]

    def code(self, cell: str) -> int:
        return int(self.read(pl.Series([cell]))[0])

    def read(self, cells: pl.Series) -> Ints:
        return _codes(self.values, cells)


def cells_named(X: Any, column: str) -> pl.Series | None:
    """A frame's column as text, if it has one of that name."""
    if (frame := as_frame(X)) is None or not (found := match_names([column], frame.columns, "X")):
        return None
    return as_text(as_strings(cells_of(frame, found[column])))


def _codes(values: tuple[str, ...], cells: pl.Series) -> Ints:
    places, text = {_key(value): code for code, value in enumerate(values)}, as_text(cells)
    codes = {cell: places.get(_key(cell), len(values)) for cell in text.unique()}
    return text.replace_strict(codes, return_dtype=pl.Int16).to_numpy()


def _key(cell: str) -> str:
    key = _without_zeros(fold(cell))
    return f"{FLAGS[key]:g}" if key in FLAGS else key


def _without_zeros(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)

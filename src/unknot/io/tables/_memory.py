"""Tables that are already in memory: arrays and data frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from unknot._errors import InputError
from unknot._labels import as_exact_array
from unknot._typing import Array
from unknot.data._containers import as_frame, in_seconds
from unknot.data._feature import as_strings
from unknot.io import _limits
from unknot.io.tables._table import Table, TableRows


class MatrixTable(Table):
    """The columns ``feature_1``, ``feature_2``, ... of one matrix, then some named vectors."""

    def __init__(
        self, name: str, matrix: Any, vectors: Mapping[str, Array], first: int = 1
    ) -> None:
        height, width = matrix.shape
        _limits.COLUMNS.check(width, name)
        _limits.ROWS.check(height, name)
        super().__init__(name, [f"feature_{i}" for i in range(first, first + width)] + [*vectors])
        self._matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
        self._vectors = dict(zip(self.columns[width:], vectors.values(), strict=True))
        self._position = {column: index for index, column in enumerate(self.columns[:width])}
        self.lines: Array = np.arange(1, height + 1)

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        wanted = [name for name in columns if name in self._position]
        for start in range(0, len(self.lines), self.chunk_rows):
            part = slice(start, start + self.chunk_rows)
            block = self._matrix[part][:, [self._position[name] for name in wanted]]
            block = block.toarray() if sparse.issparse(block) else block
            values = dict(zip(wanted, block.T, strict=True))
            values |= {name: vector[part] for name, vector in self._vectors.items()}
            yield TableRows(
                self, {name: _series(values[name]) for name in columns}, self.lines[part]
            )


class FrameTable(Table):
    """A pandas, Polars or other data frame."""

    def __init__(self, frame: Any, name: str) -> None:
        super().__init__(name, [str(column) for column in frame.columns])
        self._columns = dict(zip(self.columns, frame.iter_columns(), strict=True))

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        for start in range(0, len(self._columns[columns[0]]), self.chunk_rows):
            parts = {n: self._columns[n][start : start + self.chunk_rows] for n in columns}
            cells = {name: _series(part.to_native()) for name, part in parts.items()}
            yield TableRows(self, cells, np.arange(len(cells[columns[0]])) + start + 1)


def in_memory(data: Any, name: str | None = None) -> Table:
    if (frame := as_frame(data)) is not None:
        return FrameTable(frame, name or "the data frame")
    matrix = data if sparse.issparse(data) else np.asarray(data)
    if matrix.ndim != 2:
        raise InputError(f"X must be a data frame or a matrix, but has shape {matrix.shape}.")
    table = MatrixTable(name or "the array", matrix, {})
    table.named = False
    return table


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    values = as_exact_array(cells)
    if values.dtype.kind in "biu":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    if values.dtype.kind in "fm":
        return pl.Series(in_seconds(values).astype(float))
    is_bytes = values.dtype.kind == "S"
    return as_strings(np.char.decode(values, "utf-8", "replace") if is_bytes else values)

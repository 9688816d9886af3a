"""Tables that are already in memory: arrays and data frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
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

    def __init__(self, name: str, matrix: Any, vectors: Mapping[str, Any], first: int = 1) -> None:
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
            values |= {name: self._vectors[name][part] for name in columns if name not in values}
            yield TableRows(
                self, {name: _series(values[name]) for name in columns}, self.lines[part]
            )


def in_memory(data: Any, name: str | None = None) -> Table:
    if (frame := as_frame(data)) is not None:
        columns = {str(cells.name): cells for cells in frame.iter_columns()}
        return MatrixTable(name or "the data frame", np.empty((len(frame), 0)), columns)
    matrix = data if sparse.issparse(data) else np.asarray(data)
    if matrix.ndim != 2:
        raise InputError(f"X must be a data frame or a matrix, but has shape {matrix.shape}.")
    table = MatrixTable(name or "the array", matrix, {})
    table.named = False
    return table


def _series(cells: Any) -> pl.Series:
    if isinstance(cells := nw.to_native(cells, pass_through=True), pl.Series):
        return cells
    values = as_exact_array(cells)
    if values.dtype.kind in "biu":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    if values.dtype.kind in "fm":
        return pl.Series(in_seconds(values).astype(float))
    is_bytes = values.dtype.kind == "S"
    return as_strings(np.char.decode(values, "utf-8", "replace") if is_bytes else values)

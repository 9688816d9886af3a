"""Tables that are already in memory: arrays and data frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from scipy import sparse

from unknot._errors import InputError
from unknot._labels import as_exact_array, is_missing
from unknot._typing import Array
from unknot.data._containers import as_frame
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

    def __init__(self, frame: Any) -> None:
        frame = as_frame(frame)
        super().__init__("the data frame", [str(name) for name in frame.columns])
        self._frame = frame
        self._original = dict(zip(self.columns, frame.columns, strict=True))

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        for start in range(0, len(self._frame), self.chunk_rows):
            part = self._frame[start : start + self.chunk_rows]
            cells = {name: _convert(part.get_column(self._original[name])) for name in columns}
            yield TableRows(self, cells, np.arange(len(part)) + start + 1)


def in_memory(data: Any) -> Table:
    if nw.dependencies.is_into_dataframe(data):
        return FrameTable(data)
    matrix = data if sparse.issparse(data) else np.asarray(data)
    if matrix.ndim != 2:
        raise InputError(f"X must be a data frame or a matrix, but has shape {matrix.shape}.")
    table = MatrixTable("the array", matrix, {})
    table.named = False
    return table


def _convert(column: nw.Series[Any]) -> pl.Series:
    native = column.to_native()
    return native if isinstance(native, pl.Series) else _series(as_exact_array(native))


def _series(values: Array) -> pl.Series:
    if values.dtype.kind in "biu":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")))
    if values.dtype.kind == "f":
        return pl.Series(values.astype(float))
    if values.dtype.kind == "m":
        return pl.Series(values / np.timedelta64(1, "s"))
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    cells = zip(values, is_missing(values), strict=True)
    return pl.Series([None if missing else str(cell) for cell, missing in cells], dtype=pl.String)

"""ARFF, the format of Weka and OpenML. SciPy's reader knows neither strings nor sparse rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot.io.tables._table import Table, TableRows, counted
from unknot.io.tables._text import TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COMMENT = re.compile(rf"(?<![^\s,{{])({_QUOTED})|%.*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_CELL = re.compile(rf"\s*({_QUOTED}|[^,\t]*?) *[,\t]")
_SPARSE_CELL = re.compile(rf"\s*(\d+)\s+({_QUOTED}|[^,]*?)\s*(?:,|$)")
_WEIGHT = re.compile(r"(?<=.),?\s*\{\s*[\d.]+\s*\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class ArffTable(Table):
    unit = "line"

    def __init__(self, file: TextFile) -> None:
        self._file, names = file, list[str]()
        self._nominal: list[bool] = []
        self._unwritten: list[str] = []
        for number, line in _statements(file):
            if line.lower().startswith("@data") and names:
                super().__init__(str(file.path), names, ".")
                self._data_line = number
                return
            if found := _ATTRIBUTE.match(line):
                name, kind = found.groups()
                if kind.lower().startswith("relational"):
                    raise InputError(
                        f"{file.path}, line {number}: {name} holds a table in each cell. "
                        "Flatten it to one row per sample."
                    )
                names.append(_unquote(name))
                self._nominal.append(kind[0] == "{")
                # In a sparse row, a nominal attribute that is left out has its first value.
                self._unwritten.append(_cells(kind[1:-1])[0] if kind[0] == "{" else "0")
        raise InputError(f"{file.path} is ARFF, but lacks @attribute or @data. Export it again.")

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        data = (line for line in _statements(self._file) if line[0] > self._data_line)
        while block := list(islice(data, self.chunk_rows)):
            written = zip(*(self._row(*line) for line in block), strict=True)
            cells = {
                name: pl.Series(values, dtype=pl.Categorical if nominal else pl.String)
                for name, values, nominal in zip(self.columns, written, self._nominal, strict=True)
            }
            yield TableRows(self, cells, np.array([number for number, _ in block])).of(columns)

    def _row(self, number: int, line: str) -> list[str]:
        line, is_weighted = _WEIGHT.subn("", line)
        if is_weighted:
            self.note("the rows' weights were ignored.")
        if not line.startswith("{"):
            cells = _cells(line)
            if len(cells) > len(self.columns) and line.endswith(","):
                cells.pop()
        elif line.endswith("}") and not _SPARSE_CELL.sub("", line[1:-1]).strip():
            written = {int(at): _unquote(cell) for at, cell in _SPARSE_CELL.findall(line[1:-1])}
            cells = list((dict(enumerate(self._unwritten)) | written).values())
        else:
            raise InputError(f"{self.place(number)} is no sparse row. Write {{index value, ...}}.")
        if len(cells) != len(self.columns):
            raise InputError(
                f"{self.place(number)} has {counted(len(cells), 'value')}, but the file declares "
                f"{counted(len(self.columns), 'attribute')}. Correct the line, or delete it."
            )
        return cells


def _statements(file: TextFile) -> Iterator[tuple[int, str]]:
    for number, line in file.lines():
        if statement := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, statement


def _cells(line: str) -> list[str]:
    return [_unquote(cell) for cell in _CELL.findall(line + ",")]


def _unquote(cell: str) -> str:
    if not re.fullmatch(_QUOTED, cell := cell.strip()):
        return "" if cell == "?" else cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])

"""Spreadsheets: xlsx, and the xls and ods formats that the same reader knows."""

from collections.abc import Collection, Iterator
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Ints
from unknot.data._cells import fold
from unknot.io import _limits
from unknot.io.tables._layout import HEAD_ROWS, GridRow, GridTable, find_layout
from unknot.io.tables._table import Dialect


class WorkbookTable(GridTable):
    def __init__(
        self, path: Path, sheet: str | None, dialect: Dialect, expected: Collection[str]
    ) -> None:
        name = f"{path}:{sheet}" if sheet else str(path)
        try:
            book = fastexcel.read_excel(path.read_bytes())
            chosen = _choose_sheet(book, path, sheet, expected)
            self._frame = _read_sheet(book, chosen, name)
        except fastexcel.FastExcelError as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"{path} is damaged or password-protected ({cause}). Save it again as xlsx or CSV."
            ) from None
        head = self._frame.head(HEAD_ROWS).fill_null("").iter_rows()
        records = [GridRow(number, list(cells)) for number, cells in enumerate(head, 1)]
        super().__init__(name, find_layout(name, records, expected, dialect.header), dialect)
        if self._frame.width > len(self.columns):
            self._refuse_cells_beside_the_table()
        if not sheet and len(book.sheet_names) > 1:
            self.note(f"read the sheet {chosen!r}. For another, pass {path.name}:SHEET.")

    def _refuse_cells_beside_the_table(self) -> None:
        first = self.layout.first_line
        for cells in self._frame[first - 1 :, len(self.columns) :].iter_columns():
            if len(filled := cells.is_not_null().arg_true()):
                raise InputError(
                    f"{self.place(first + filled[0])} has a cell to the right of the table. "
                    "Delete it, or give its column a name."
                )

    def _blocks(self) -> Iterator[tuple[pl.DataFrame, Ints]]:
        for start in range(self.layout.first_line - 1, self._frame.height, self.chunk_rows):
            frame = self._frame[start : start + self.chunk_rows, : len(self.columns)]
            yield frame, np.arange(frame.height) + start + 1


def _choose_sheet(
    book: fastexcel.ExcelReader, path: Path, wanted: str | None, expected: Collection[str]
) -> str:
    names = book.sheet_names
    if wanted:
        for name in names:
            if fold(name) == fold(wanted):
                return name
        raise InputError(f"{path} has no sheet {wanted!r}. Its sheets are {describe(names)}.")
    keys = {fold(name) for name in expected}

    def merit(name: str) -> tuple[bool, bool, bool]:
        sheet = book.load_sheet(name, header_row=None, n_rows=30, dtypes="string")
        cells = {fold(cell) for row in sheet.to_polars().iter_rows() for cell in row if cell}
        is_table = sheet.width > 1 and sheet.height > 2
        return sheet.visible == "visible", is_table, 2 * len(cells & keys) > len(keys)

    return max(names, key=merit) if len(names) > 1 else names[0]


def _read_sheet(book: fastexcel.ExcelReader, sheet: str, name: str) -> pl.DataFrame:
    as_text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    _limits.COLUMNS.check(as_text.width, name)
    _limits.VALUES.check(as_text.width * as_text.height, name)
    as_numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float")
    columns = []
    for text, number in zip(as_text.to_polars(), as_numbers.to_polars(), strict=True):
        # The reader rounds to nine decimals when it makes text of a number.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text))
    return pl.DataFrame(columns)

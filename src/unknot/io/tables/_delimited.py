"""CSV and its relatives. Polars splits the cells.

It pads short rows and keeps no line numbers, so the records are found and counted here.
"""

import re
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._typing import Ints
from unknot.data._cells import name_key
from unknot.io import _limits
from unknot.io.tables._layout import HEAD_ROWS, GridRow, GridTable, find_layout
from unknot.io.tables._table import Dialect, counted
from unknot.io.tables._text import WINDOWS, TextFile

# On a tie the earlier wins: a file with semicolons may have a comma in every number.
_SEPARATORS = ("\t", ";", "|", ",")
_NO_SEPARATOR = "\x1f"
_HEAD_CHARACTERS, _BLOCK_CHARACTERS = 2**16, 2**24
_OPENED = r'"[^"]*(?:""[^"]*)*'
_COMMENT = r"^(```|# |#\w*$)"


class _Syntax:
    """RFC 4180 with any separator. Without ``quoting``, a quote is text, as in plain TSV."""

    def __init__(self, separator: str, *, quoting: bool = True) -> None:
        self.separator, self.quoting = separator, quoting
        self._gap = gap = f"\\U{ord(separator):08x}"
        pad = "" if separator == " " else " *"
        self._cell = rf'{pad}{_OPENED}(?:"{pad}|$)|[^{gap}\n]*'

    def records(self, text: str) -> pl.Series:
        """The text's lines, joined where a quoted cell spans them."""
        block = pl.Series([text.removesuffix("\n") + "\n"])
        if self.separator == " ":
            block = block.str.replace_all(r"[ \t]+", " ").str.replace_all("(?m)^ | $", "")
        if not self.quoting or '"' not in text:
            return block.str.split("\n")[0][:-1]
        record = rf"(?:{self._cell})(?:{self._gap}(?:{self._cell}))*(?:\n|$)"
        return block.str.extract_all(record)[0].str.strip_suffix("\n")

    def are_standard(self, records: pl.Series) -> pl.Series:
        cell = f'(?:{_OPENED}"|[^"{self._gap}]*)'
        return records.str.contains(f"^{cell}(?:{self._gap}{cell})*$")

    def standardise(self, records: pl.Series) -> tuple[pl.Series, list[int]]:
        """Quote cells like ``5" nail`` as the standard asks. Also tells where a quote is open."""
        if not self.quoting or not len(at := (~self.are_standard(records)).arg_true()):
            return records, []
        mended, unclosed, pattern = [], [], f"{self._gap}({self._cell})(?={self._gap}|$)"
        for index, record in zip(at, records.gather(at), strict=True):
            cells = re.findall(pattern, self.separator + record)
            if any(cell.lstrip()[:1] == '"' and cell.count('"') % 2 for cell in cells):
                unclosed.append(index)
            mended.append(self.separator.join(map(_quoted, cells)))
        return records.clone().scatter(at, mended), unclosed

    def widths(self, records: pl.Series) -> Ints:
        bare = records.str.replace_all('"[^"]*"', "") if self.quoting else records
        return bare.str.count_matches(self.separator, literal=True).to_numpy().astype(int) + 1

    def trimmed(self, records: pl.Series) -> pl.Series:
        """Without the empty cells at their ends."""
        return records.str.replace(rf'({self._gap} *("")? *)+$', "")

    def split(self, records: pl.Series, width: int) -> pl.DataFrame:
        # Polars takes a separator of one byte. An added first column keeps empty lines as rows.
        byte = self.separator if self.separator.isascii() else _NO_SEPARATOR
        header = byte.join(map(str, range(width + 1)))
        text = f"{header}\n{byte}" + records.str.join(f"\n{byte}").item() + "\n"
        frame = pl.read_csv(
            text.replace(self.separator, byte).encode(),
            separator=byte,
            quote_char='"' if self.quoting else None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        return frame.drop("0")


def _quoted(cell: str) -> str:
    is_quoted = re.fullmatch(f' *{_OPENED}" *', cell)
    return cell.strip() if is_quoted else '"' + cell.replace('"', '""') + '"'


class DelimitedTable(GridTable):
    unit = "line"

    def __init__(self, file: TextFile, dialect: Dialect, expected: Collection[str]) -> None:
        self._file = file
        with file.open() as text:
            first = file.read_line(text)
        hint = re.fullmatch(r'"?sep=(.)"?\n', first)
        separator = dialect.separator or (hint[1] if hint else self._find_separator(expected))
        # R quotes every name, and escapes the quotes within cells in a way of its own.
        is_plain = separator == "\t" and not re.match('"[^"]*"\t"', first) and self._is_plain_tsv()
        self._syntax = syntax = _Syntax(separator, quoting=not is_plain)
        records, lines = self._head(syntax, skip=bool(hint))
        widths, name = syntax.widths(records), str(file.path)
        _limits.COLUMNS.check(int(widths.max()), name)
        rows = syntax.split(records, widths.max()).fill_null("").iter_rows()
        head = [GridRow(int(n), list(r[:w])) for n, r, w in zip(lines, rows, widths, strict=True)]
        super().__init__(name, find_layout(name, head, expected, dialect.header), dialect)
        if separator == ";":
            self.usual_decimal = None
        if is_plain:
            self.note("read as plain TSV, with a row on each line and quotes as text.")
        if file.encoding == WINDOWS and not dialect.encoding:
            self.note("not UTF-8, so read as Windows-1252. Pass --encoding if names look wrong.")

    def _records(self, syntax: _Syntax, skip: int, size: int) -> Iterator[tuple[pl.Series, Ints]]:
        """Blocks of whole records after the first ``skip`` lines, and the line of each."""
        with self._file.open() as file:
            line, rest = 1 + sum(bool(self._file.read_line(file)) for _ in range(skip)), ""
            while fresh := file.read(size):
                records = syntax.records(rest + fresh + self._file.read_line(file))
                spans = records.str.count_matches("\n", literal=True).to_numpy().astype(int) + 1
                lines = line + np.cumsum(spans) - spans
                if len(fresh) < size or len(records[-1]) > _limits.LINE_LENGTH.most:
                    yield records, lines
                    line, rest = lines[-1] + spans[-1], ""
                else:  # The last record may go on in the next block.
                    line, rest = lines[-1], records[-1] + "\n"
                    yield records[:-1], lines[:-1]
            if rest:
                yield syntax.records(rest), np.array([line])

    def _head(self, syntax: _Syntax, skip: int = 0) -> tuple[pl.Series, Ints]:
        records, lines = pl.Series([""]), np.zeros(1, int)
        for block, numbers in self._records(syntax, skip, _HEAD_CHARACTERS):
            records, lines = pl.concat([records, block]), np.append(lines, numbers)
            if len(lines) > HEAD_ROWS or (len(lines) > 6 and records.estimated_size() > 2**21):
                break
        return syntax.standardise(records[:HEAD_ROWS])[0], lines[:HEAD_ROWS]

    def _find_separator(self, expected: Collection[str]) -> str:
        """The one that splits the most records alike, or none for a single column."""
        shares, names = {_NO_SEPARATOR: 0.0}, set(map(name_key, expected))
        for separator in (*_SEPARATORS, " "):
            records, _ = self._head(syntax := _Syntax(separator))
            records = records.filter(~records.str.contains(r"^\s*$|^# |^```"))
            if not len(records) or (len(records) > 1 and name_key(records[0].strip('"')) in names):
                return _NO_SEPARATOR
            if not (split := (widths := syntax.widths(records)) > 1).any():
                continue
            alike = widths == np.bincount(widths[split]).argmax()
            # A first line in one piece is a title only if a table follows. Else it names texts.
            below = alike[alike.argmax() :]
            is_table = split[0] or (separator != " " and len(below) > 1 and below.mean() >= 0.8)
            if is_table and (separator != " " or max(shares.values()) < 0.5 < alike.mean()):
                shares[separator] = alike.mean()
        return max(shares, key=shares.__getitem__)

    def _is_plain_tsv(self) -> bool:
        """Whether a quote is out of place for CSV, or quoting would only join whole rows."""
        syntax, joins_rows = _Syntax("\t"), False
        for records, _ in self._records(syntax, 0, _BLOCK_CHARACTERS):
            if not syntax.are_standard(records).all():
                return True
            joined = records.filter(records.str.contains("\n", literal=True))
            for record, width in zip(joined, syntax.widths(joined), strict=True):
                if any(line.count("\t") + 1 != width for line in record.split("\n") if line):
                    return False
                joins_rows = width > 1
        return bool(joins_rows)

    def _blocks(self) -> Iterator[tuple[pl.DataFrame, Ints]]:
        syntax, width = self._syntax, len(self.columns)
        for written, lines in self._records(syntax, self.layout.first_line - 1, _BLOCK_CHARACTERS):
            records, unclosed = syntax.standardise(written)
            widths, keep = syntax.widths(records), np.ones(len(lines), bool)
            odd = np.flatnonzero(widths != width)
            keep[odd] = ~written.gather(odd).str.contains(_COMMENT).to_numpy()
            filled = syntax.trimmed(records.gather(odd))
            is_short = (widths[odd] < width) & filled.str.contains(r'[^\s"]').to_numpy()
            ragged = odd[keep[odd] & (is_short | (syntax.widths(filled) > width))]
            for at in sorted([*unclosed[:1], *ragged[:1]])[:1]:
                raise self._malformed(lines[at], None if at in unclosed else widths[at])
            if not keep.all():
                self.note("skipped comment lines.")
            if keep.any():
                yield syntax.split(records.filter(keep), width), lines[keep]

    def _malformed(self, line: int, cells: int | None) -> InputError:
        if cells is None:
            return InputError(
                f"{self.place(line)}: a quote opens here and is not closed. Close it, or quote "
                'the cell and write its quotes as "".'
            )
        remedy = "Complete the line, or delete it if it is not data."
        if cells > len(self.columns):
            remedy = f"Put quotes around a cell that contains {self._syntax.separator!r}."
        return InputError(
            f"{self.place(line)} has {counted(cells, 'cell')}, but the table has "
            f"{counted(len(self.columns), 'column')}. {remedy}"
        )

"""Tell a file's format from its content, and open it as a table."""

import datetime
import os
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from unknot._addresses import is_url
from unknot._errors import InputError
from unknot.io import _limits
from unknot.io.tables._arff import ArffTable
from unknot.io.tables._arrays import NPY_MAGIC, ArrayFile
from unknot.io.tables._delimited import DelimitedTable
from unknot.io.tables._parquet import ParquetTable, is_parquet, parquet_parts
from unknot.io.tables._sql import SqlTable
from unknot.io.tables._table import Dialect, NoRowsError, Table, caution
from unknot.io.tables._text import TextFile, unpacked

_LIBSVM_LINE = re.compile(r"([^\s,]+\s+)?(qid:\d+\s+)?\d+:[^\s:,;]+(\s+\d+:[^\s:,;]+)*\s*")
_JSON_OR_HTML = re.compile(r'\s*(\[\s*([{\[]|$)|\{\s*("|$)|<!doctype|<html)')
_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)(\2)(\d\d)(?!\d)")
_EXPORT = "Export it as CSV or Parquet"
# Formats that are not read, by how their content starts.
_OTHER_FORMATS = {
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive. Unpack it, and name what is inside",
    rb"7z\xbc\xaf|Rar!\x1a": "an archive. Unpack it, and name what is inside",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": f"a Stata file. {_EXPORT}",
    rb"\$FL[23]@": f"an SPSS file. {_EXPORT}",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_EXPORT}",
    rb"RDX[23]\n|X\n\0\0\0": f"an R data file. {_EXPORT}",
    rb"ARROW1\0|FEA1\0": f"an Arrow or Feather file. {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file. {_EXPORT}",
    rb"SQLite format 3\0": "an SQLite database. Name a table in it, as sqlite:///FILE#TABLE",
    rb"\x80[\x02-\x05]": f"a Python pickle, which cannot be read safely. {_EXPORT}",
    rb"PAR1\x15|PK\x03\x04|\x93NUMPY|MATLAB 5": "a compressed binary file. Unpack it first",
}


def open_table(
    path: str | os.PathLike[str], dialect: Dialect | None = None, expected: Collection[str] = ()
) -> Table:
    """Open a table. ``expected`` column names help to find its header, sheet or arrays."""
    dialect = dialect or Dialect()
    if is_url(path):
        return SqlTable(str(path), dialect)
    file, part = split_part(path)
    match find_format(file):
        case "arrays":
            return ArrayFile(file, part, expected).table()
        case "workbook":
            from unknot.io.tables._workbook import WorkbookTable

            return WorkbookTable(file, part, dialect, expected)
        case _ if part:
            raise InputError(f"{file} has no sheets or arrays to choose from. Remove ':{part}'.")
        case "parquet":
            return ParquetTable(file, dialect)
        case _:
            _refuse_other_formats(file)
            return _open_text(TextFile(file, dialect.encoding), dialect, expected)


def open_tables(path: str, dialect: Dialect) -> list[Table]:
    """One table, or each file of a folder. Parquet parts are one, unless each is a day's."""
    if is_url(path) or not (folder := Path(path)).is_dir():
        return [open_table(path, dialect)]
    files = sorted(file for file in folder.iterdir() if file.name[0] not in "._~")
    if parquet_parts(folder) and not all(file.is_file() and day_in(file.name) for file in files):
        return [open_table(path, dialect)]
    tables = []
    for file in files:
        try:
            next((table := open_table(file, dialect)).chunks(table.columns[:1]))
            tables.append(table)
        except NoRowsError:  # One quiet day must not stop every later night.
            caution(f"{file} has no rows, so it is passed over.")
    if not tables:
        raise InputError(f"{folder} has no table with rows. Check that the export completed.")
    return tables


def day_in(name: str) -> datetime.date | None:
    """The one date in a file's name, with its year first."""
    found = _DAY.findall(Path(name).name) if not is_url(name) else []
    with suppress(ValueError):
        return datetime.date(*map(int, found[0][::2])) if len(set(found)) == 1 else None
    return None


def split_part(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """``book.xlsx:March`` names a sheet, and ``digits.npz:test`` some arrays."""
    stem, _, part = os.fspath(path).rpartition(":")
    if not Path(path).exists() and stem and Path(stem).is_file():
        return Path(stem), part
    return Path(path), None


def find_format(path: Path) -> Literal["parquet", "arrays", "workbook", "text"]:
    if path.is_dir() and parquet_parts(path):
        return "parquet"
    require_file(path)
    if is_parquet(path):
        return "parquet"
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith((NPY_MAGIC, b"MATLAB 5", b"MATLAB 7")):
        return "arrays"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return "workbook"
    return _find_zip_format(path) if start.startswith((b"PK\x03", b"PK\x05")) else "text"


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, and not one of Parquet parts. Name a file in it.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_file():
        raise InputError(f"{path} is a pipe, but it must be read twice. Save it to a file first.")


def _find_zip_format(path: Path) -> Literal["arrays", "workbook"]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile:
        raise InputError(f"{path} is cut short or damaged. Save or copy it again.") from None
    _limits.UNPACKED_BYTES.check(sum(member.file_size for member in members), str(path))
    names = [member.filename for member in members]
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        return "workbook"
    if any(name.endswith(".npy") for name in names):
        return "arrays"
    raise InputError(f"{path} is a zip archive, not a table. Unpack it and name the table inside.")


def _refuse_other_formats(path: Path) -> None:
    with unpacked(path) as file:
        start = file.read(512)
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(f"{path} is {what}.")


def _open_text(file: TextFile, dialect: Dialect, expected: Collection[str]) -> Table:
    head = list(islice((line for _, line in file.lines() if line.strip()[:1] not in "#%"), 20))
    first = "".join(head[:1]).lower()
    if re.match(r"\s*@relation\b", first):
        return ArffTable(file)
    row = next((line.partition("#")[0] for line in head if len(line.split()) > 1), "")
    if _LIBSVM_LINE.fullmatch(row) and not dialect.separator:
        from unknot.io.tables._libsvm import read_libsvm

        return read_libsvm(file, expected)
    if _JSON_OR_HTML.match(first):
        raise InputError(f"{file.path} is JSON or HTML, not a table. Save it as CSV or Parquet.")
    return DelimitedTable(file, dialect, expected)

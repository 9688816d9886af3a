"""Text files in the encodings and compressions that tables commonly come in."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from unknot._errors import InputError
from unknot.io import _limits

WINDOWS = "cp1252"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", WINDOWS)
_DETECTION_BYTES = 2**25


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    # Given a file without a name, xopen goes by the content.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        content = xopen(file, "rb", threads=0)
        try:
            with content:
                yield content
        except Exception as error:  # Each unpacker has error classes of its own.
            if content is file or isinstance(error, ValueError | MemoryError):
                raise
            raise InputError(
                f"{path} is compressed, but cut short or damaged ({error}). Copy it again."
            ) from None


class TextFile:
    """A file that opens as text with ``\\n`` line ends, however it was saved."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        if not encoding:
            with unpacked(path) as file:
                encoding = chardet.detect(
                    file.read(_DETECTION_BYTES),
                    max_bytes=_DETECTION_BYTES,
                    include_encodings=_ENCODINGS,
                    compat_names=False,
                )["encoding"]
        self.path, self.encoding = path, encoding if encoding and encoding != "ascii" else "utf-8"
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {encoding!r} is not known. Try utf-8, cp1252 or shift_jis."
            ) from None

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        try:
            with unpacked(self.path) as file:
                yield io.TextIOWrapper(file, self.encoding)
        except UnicodeError:
            raise InputError(
                f"{self.path} is not {self.encoding} text, or not a table in a known format. "
                "Save it as UTF-8 CSV or Parquet, or name its encoding with --encoding."
            ) from None

    def read_line(self, file: IO[str]) -> str:
        line = file.readline(_limits.LINE_LENGTH.most + 1)
        _limits.LINE_LENGTH.check(len(line), str(self.path))
        return line

    def lines(self) -> Iterator[tuple[int, str]]:
        with self.open() as file:
            yield from enumerate(iter(lambda: self.read_line(file), ""), 1)

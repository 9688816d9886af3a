"""Results on disk: folders that change all at once, and CSV that is safe to open."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from unknot._atomic import replace_together, replacing, scratch_folder, taking_turns
from unknot._errors import InputError

_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


@contextmanager
def staged(folder: str | os.PathLike[str], updates: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder`` if the block ends without error.

    ``updates`` names a file there that the block may read first. Such runs take turns.
    """
    folder = Path(folder)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                if updates:
                    stack.enter_context(taking_turns(folder / updates))
                scratch = stack.enter_context(scratch_folder(folder))
            except OSError as error:
                cause = "it is a file" if folder.is_file() else error.strerror
                message = f"Cannot write into {folder}: {cause}. Choose another --out."
                raise InputError(message) from None
            read = updates and _version(folder / updates)
            yield scratch
            if updates and _version(folder / updates) != read:
                raise InputError(
                    f"Another program changed {folder / updates} during this run, so nothing was "
                    "written. Run the command again."
                )
            replace_together({file: folder / file.name for file in scratch.iterdir()})
    finally:
        with suppress(OSError):  # Only a folder that stayed empty goes.
            for path in created:
                path.rmdir()


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


@contextmanager
def writing(out: Path | None) -> Iterator[IO[bytes]]:
    """A file that is replaced only when it is complete, or else stdout."""
    if out is None:
        yield sys.stdout.buffer
    elif out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as {out / 'new.csv'}.")
    elif out.exists() and not out.is_file():  # A device or a pipe cannot be replaced.
        with out.open("wb") as file:
            yield file
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as scratch, scratch.open("wb") as file:
            yield file


def refuse_overwriting(inputs: Iterable[str | os.PathLike[str]], outputs: Iterable[Path]) -> None:
    existing = [path for path in outputs if path.exists()]
    for path in map(Path, inputs):
        if path.exists() and any(path.samefile(output) for output in existing):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")


def write_csv(file: IO[bytes], columns: Mapping[str, pl.Series], *, header: bool = True) -> None:
    """Append rows. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = _defuse(pl.Series(list(columns), dtype=pl.String))
    cells = [_defuse(c) if c.dtype == pl.String else c for c in columns.values()]
    frame = pl.DataFrame(dict(zip(names, cells, strict=True)))
    file.write(frame.write_csv(include_header=header).encode())


def _defuse(text: pl.Series) -> pl.Series:
    live = (text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(live, text) if live.any() else text


def to_json(record: Mapping[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False) + "\n"

"""Writes that either complete or leave the earlier files as they were."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from unknot._errors import InputError

_SCRATCH, _TURN = ".unfinished-", ".unknot.lock"
_OLD, _NEW, _SHOWN = "old-files", "new-files", "shown"
# On Windows the files made in a private folder stay private after they have left it.
_SCRATCH_MODE = 0o777 if os.name == "nt" else 0o700


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in ``parent``, and clear those that killed runs left there."""
    for other in parent.glob(f"{_SCRATCH}*/"):
        with suppress(OSError, NotImplementedError), _lock(other):  # A live run holds its lock.
            _remove(other)
    scratch = parent / f"{_SCRATCH}{uuid.uuid4().hex[:12]}"
    with ExitStack() as stack:
        stack.callback(_remove, scratch)
        parent.stat()  # The lock would create a folder that is not there.
        with suppress(OSError, NotImplementedError):  # Some network drives have no locks.
            stack.enter_context(_lock(scratch))
        scratch.mkdir(_SCRATCH_MODE)
        yield scratch


def _lock(scratch: Path) -> FileLock:
    return FileLock(f"{scratch}.lock", blocking=False)


def _remove(scratch: Path) -> None:
    for file in list(scratch.glob(f"{_NEW}/*")):
        link = scratch.parent / file.name
        if link.is_symlink() and link.readlink() == Path(scratch.name, _SHOWN, file.name):
            link.resolve().replace(link) if link.exists() else link.unlink()
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        Path(f"{scratch}.lock").unlink()


@contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Wait for any other run that reads ``path`` in order to replace it."""
    lock = FileLock(path.with_name(_TURN))
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # Some network drives have no locks.
            stack.enter_context(lock)
        try:
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()


def replace_together(moves: Mapping[Path, Path]) -> None:
    """Move each file to its destination, or none of them. Links and file modes there are kept."""
    # The last needs no backup, so it is the largest.
    files = sorted(moves, key=lambda file: file.stat().st_size)
    with ExitStack() as cleanup, ExitStack() as undo:
        ready = []
        for file in files:
            final = moves[file].resolve()
            if final.exists() and not final.is_file():
                kind = "a folder" if final.is_dir() else "not a file"
                raise InputError(f"{moves[file]} is {kind}. Choose another path.")
            beside = cleanup.enter_context(scratch_folder(final.parent))
            new, old = beside / "new", beside / "old"
            shutil.move(file, new)  # A link may lead to another disk.
            with new.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                with suppress(OSError):  # Some file systems have no modes.
                    shutil.copymode(final, new)
            ready.append((new, old, final))
        if os.name != "nt" and len(ready) > 1 and len({final.parent for *_, final in ready}) == 1:
            with suppress(OSError):  # Not every system has links.
                _switch({final: new for new, _, final in ready})
                return
        for new, old, final in ready:
            try:
                if final.exists() and final != ready[-1][2]:
                    shutil.copy2(final, old)
                new.replace(final)
            except PermissionError:
                raise InputError(
                    f"{final} is open in another program, or protected, so nothing was written. "
                    "Close it, or choose another path."
                ) from None
            undo.callback(*((old.replace, final) if old.exists() else (Path.unlink, final)))
        undo.pop_all()


def _switch(files: Mapping[Path, Path]) -> None:
    """Replace files of one folder by a single rename, so that a kill leaves all old or all new.

    For a moment each is a link through one shared link. `_remove` makes them files again.
    """
    with scratch_folder(next(iter(files)).parent) as scratch:

        def point(link: Path, target: Path) -> None:
            (scratch / "link").symlink_to(target)
            (scratch / "link").replace(link)

        scratch.chmod(0o755)  # Others who may read the files must get through.
        for side in (_OLD, _NEW):
            (scratch / side).mkdir()
        for final, new in files.items():
            (scratch / _NEW / final.name).hardlink_to(new)
            if final.exists():
                (scratch / _OLD / final.name).hardlink_to(final)
        point(scratch / _SHOWN, Path(_OLD))
        for final in files:
            point(final, Path(scratch.name, _SHOWN, final.name))
        point(scratch / _SHOWN, Path(_NEW))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` if the block ends without error."""
    final = Path(path)
    with scratch_folder(final.resolve().parent) as scratch:
        yield scratch / final.name
        replace_together({scratch / final.name: final})


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")

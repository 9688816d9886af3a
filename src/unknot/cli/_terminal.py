"""Progress bars and messages, all on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from unknot._progress import listening


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each piece of tracked work inside the block, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield
        return

    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.TaskID] = {}

    def update(description: str, done: int, total: int | None) -> None:
        if description not in tasks:
            tasks[description] = bars.add_task(printable(description), total=total)
        bars.update(tasks[description], completed=done, total=total)
        if done == total:
            bars.remove_task(tasks.pop(description))

    with bars, listening(update):
        yield

"""Gathering warnings and notes, and writing a summary with its page."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unknot import io
from unknot._errors import QuotingMessage, UnknotWarning
from unknot.jobs._summary import Summary
from unknot.report import Pictures

_FOR_PROGRAMMERS = (
    SyntaxWarning,
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ResourceWarning,
)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gather the warnings that bear on a result, each once, in place of printing them."""
    messages: list[str] = []

    def collect(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        text = " ".join(str(message).split())
        if isinstance(own := next(iter(getattr(message, "args", ())), None), QuotingMessage):
            text = own
        if text not in messages and not issubclass(category, _FOR_PROGRAMMERS):
            messages.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UnknotWarning)
        warnings.showwarning = collect
        yield messages


def notes_of(*tables: io.Table) -> list[str]:
    """How the tables were read. What holds for all of them is said once."""
    own = [[note.removeprefix(f"{table.name}: ") for note in table.notes] for table in tables]
    common = [text for text in own[0] if all(text in notes for notes in own)]
    notes = [f"In every file: {text}" for text in common] + [
        f"{table.name}: {text}"
        for table, texts in zip(tables, own, strict=True)
        for text in texts
        if text not in common
    ]
    return list(dict.fromkeys(notes))


def write_results(folder: Path, summary: Summary, pictures: Pictures | None = None) -> None:
    (folder / "summary.json").write_text(io.to_json(summary.to_dict()), encoding="utf-8")
    (folder / "report.html").write_text(summary.to_html(pictures), encoding="utf-8")

"""What every command's summary has in common."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from unknot import io
from unknot._errors import UnknotWarning
from unknot._labels import MISSING, describe
from unknot._plain import plain
from unknot._typing import Array, Ints
from unknot._version import __version__

FORMAT_VERSION = 1
_FOR_PROGRAMMERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)
Summary = dict[str, Any]


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gather the warnings that bear on a result, each once, in place of printing them."""
    messages: list[str] = []

    def collect(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        text = " ".join(str(message).split())
        if text not in messages and not issubclass(category, _FOR_PROGRAMMERS):
            messages.append(text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UnknotWarning)
        warnings.showwarning = collect
        yield messages


def new_summary(
    command: str, fields: Summary, cautions: list[str], notes: Iterable[str]
) -> Summary:
    head = {"format_version": FORMAT_VERSION, "unknot_version": __version__, "command": command}
    return plain(head | fields | {"warnings": cautions, "notes": list(dict.fromkeys(notes))})


def by_class(classes: Sequence[str], values: Array) -> dict[str, float]:
    return dict(zip(classes, values.tolist(), strict=True))


def shares(classes: Sequence[str], codes: Ints) -> dict[str, float]:
    """Each class's share of the labelled rows."""
    counts = np.bincount(codes[codes != MISSING], minlength=len(classes))
    return by_class(classes, counts[: len(classes)] / counts.sum())


def accuracy(predicted: Ints | None, truth: Ints | None) -> float | None:
    """On the rows that have a label, if there are any."""
    if predicted is None or truth is None or not (labelled := truth != MISSING).any():
        return None
    return float(np.mean(predicted[labelled] == truth[labelled]))


def describe_labels(labels: io.Labels | None, classes: Sequence[str]) -> Summary:
    """What the target's own labels say, if it has any."""
    if labels is None:
        return {"n_target_labelled": 0, "target_proportions": None}
    if labels.unknown:
        rows = io.counted(int((labels.codes >= len(classes)).sum()), "row")
        io.caution(
            f"The target has labels that the source lacks ({describe(labels.unknown)}), in {rows}. "
            "They count as errors in its true accuracy, and no estimate allows for them."
        )
    return {
        "n_target_labelled": (labels.codes != MISSING).sum(),
        "target_proportions": shares(classes, labels.codes),
    }


def describe_inputs(sources: io.Sources, target: io.Target) -> Summary:
    counts = sources.counts
    return {
        "sources": [
            {"name": name, "rows": rows}
            for name, rows in zip(sources.domain_names, counts.sum(axis=1), strict=True)
        ],
        "target": target.table.name,
        "label": sources.schema.label,
        "n_source": counts.sum(),
        "n_target": target.count,
        "n_source_fitted": len(sources.X),
        "n_target_fitted": len(target.X),
        "features": [feature.name for feature in sources.schema.features],
        "set_aside": sources.set_aside,
        "classes": sources.classes,
        "source_proportions": by_class(sources.classes, counts.sum(axis=0) / counts.sum()),
    }


def notes_of(*tables: io.Table) -> list[str]:
    """How the tables were read. What holds for all of them is said once."""
    own = [[note.removeprefix(f"{table.name}: ") for note in table.notes] for table in tables]
    common = [text for text in own[0] if all(text in notes for notes in own)]
    return [f"In every file: {text}" for text in common] + [
        f"{table.name}: {text}"
        for table, notes in zip(tables, own, strict=True)
        for text in notes
        if text not in common
    ]


def reading_notes(sources: io.Sources, target: io.Target) -> list[str]:
    notes = notes_of(*sources.tables, target.table)
    if len(sources.X) < sources.counts.sum():
        notes.append(
            f"Fitted on {len(sources.X):,} of {sources.counts.sum():,} source rows, sampled by "
            "source and class so that rare classes stay. --max-rows changes this."
        )
    if len(target.X) < target.count:
        notes.append(
            f"Fitted on {len(target.X):,} of {target.count:,} target rows, sampled at random. "
            "The estimates come from that sample."
        )
    return notes


def write_results(folder: Path, summary: Summary, page: str) -> None:
    (folder / "summary.json").write_text(io.to_json(summary), encoding="utf-8")
    (folder / "report.html").write_text(page, encoding="utf-8")

"""The rows of every target file together, with their labels and their groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Array, Ints
from unknot.jobs._scores import warn_of_unknown
from unknot.jobs._to_label import SheetLabels, read_labelled
from unknot.jobs.monitoring._logs import Log, class_names
from unknot.monitor import Monitor, Observations, Segments


def read_rows(
    monitor: Monitor, logs: list[Log], sheets: Sequence[str]
) -> tuple[Observations, list[str]]:
    """Also gives the labels that the source lacks, which the codes go on to index."""
    is_regression = monitor.task == "regression"
    rows, unknown = (_of_amounts if is_regression else _of_classes)(monitor, logs, sheets)
    segments = [
        np.concatenate([_segment_codes(own, log) for log in logs]) for own in monitor.segments_
    ]
    return rows._replace(segments=segments), unknown


def narrowed(logs: list[Log], rows: Observations, is_kept: Array) -> tuple[list[Log], Observations]:
    rows = rows.take(np.flatnonzero(is_kept))
    parts = np.split(is_kept, np.cumsum([len(log.lines) for log in logs])[:-1])
    each = zip(logs, parts, strict=True)
    return [replace(log, batch=rows.batch, lines=log.lines[own]) for log, own in each], rows


def _segment_codes(segments: Segments, log: Log) -> Ints:
    if not (column := log.table.find(segments.column)):
        io.caution(f"{log.table.name} lacks {segments.column!r}, so it has no such segments.")
        return np.full(len(log.lines), MISSING, np.int16)
    return np.concatenate([segments.read(r.cells[column]) for r in log.table.chunks([column])])


def _of_classes(
    monitor: Monitor, logs: list[Log], sheets: Sequence[str]
) -> tuple[Observations, list[str]]:
    classes, picked = class_names(monitor), None
    parts = [
        (log.labels.codes, log.labels.unknown)
        if log.labels
        else (np.full(len(log.batch), MISSING, np.int32), [])
        for log in logs
    ]
    if sheets:
        answers = _answers(monitor, logs[0], sheets, bool(logs[0].labels))
        codes, picked = answers.among(np.arange(len(logs[0].batch)))
        parts = [(codes, answers.unknown)]
    unknown = list(dict.fromkeys(name for _, names in parts for name in names))
    every = [*classes, *unknown]
    recoded = [
        np.array([*map(every.index, [*classes, *names]), MISSING], np.int32)[codes]
        for codes, names in parts
    ]
    y = np.concatenate(recoded)
    warn_of_unknown(y, classes, unknown)
    return Observations(logs[0].batch.joined(*(log.batch for log in logs[1:])), y, picked), unknown


def _of_amounts(
    monitor: Monitor, logs: list[Log], sheets: Sequence[str]
) -> tuple[Observations, list[str]]:
    batch, picked = logs[0].batch.joined(*(log.batch for log in logs[1:])), None
    if sheets:
        answers = _answers(monitor, logs[0], sheets, not np.isnan(batch.outcomes).all())
        y, picked = answers.amounts(np.arange(len(batch)))
        batch = replace(batch, actual=y)
    return Observations(batch, monitor.amounts_.strata(batch.outcomes), picked), []


def _answers(monitor: Monitor, log: Log, sheets: Sequence[str], has_own: bool) -> SheetLabels:
    label, classes = monitor.file_columns_.label, class_names(monitor)
    answers = read_labelled(sheets, log.table, label, classes)
    if has_own:
        io.caution("The target's own labels are passed over, since --labels was given.")
    if not len(answers.answered):
        raise InputError(f"{describe(sheets)} has no label yet. Fill in its label column.")
    return answers

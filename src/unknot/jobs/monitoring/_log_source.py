"""Fit a monitor on the labelled log that the shell is given."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot.data import ROW_ID, Feature, fold
from unknot.estimate import parse_rules
from unknot.jobs._decision import find_positive
from unknot.jobs.monitoring._logs import (
    Log,
    LogColumns,
    Logging,
    feature_encoder,
    prediction_column,
    read_batch,
    refuse_decisions,
)
from unknot.monitor import LogFormat, Logged, Monitor

_AN_OUTPUT = re.compile(r"(?i)(y[_ ])?(pred(ict(ed|ions?))?|proba(bility)?)([_ .]|$)")


def open_source(path: str, options: Logging) -> io.Table:
    table = io.open_table(path, options.dialect, [options.label] if options.label else [])
    if options.label is None:
        raise InputError(f"{table.name}: name the column of labels with --label. {table.choices}")
    return table


def fit_monitor(
    table: io.Table,
    options: Logging,
    alerts: Sequence[str],
    targets: Sequence[io.Table],
    by: str | None,
) -> tuple[Monitor, Log, io.TableRows, dict[str, str]]:
    """The monitor, the source's labelled rows, the cells of those that it kept, and the columns
    that were set aside, with why."""
    assert options.label is not None
    label = table.require(options.label, "--label")
    score = options.score and table.require(options.score, "--score")
    decision = options.decision and table.require(options.decision, "--decision")
    if label in (score, decision):
        raise InputError(f"{label!r} is the label, so it cannot be --score or --decision too.")
    # Outputs that name classes, or a decision, settle what the label is.
    is_of_classes = decision or options.positive or len(io.prefixed_columns(table)) > 1
    task = options.task or ("classification" if is_of_classes else io.find_task([(table, label)]))
    parse_rules(alerts, task)
    origins = {table.require(name, f"--{role}"): role for role, name in options.origins.items()}
    if label in origins:
        raise InputError(f"{label!r} is the label, so it cannot be --{origins[label]} too.")
    if task == "regression":
        refuse_decisions(options)
        score, y = prediction_column(table, score), io.read_source_amounts(table, label)
        predicted, lines = io.read_amounts(table, score, may_be_missing=False)
        known, monitor = np.flatnonzero(~np.isnan(y)), Monitor(alerts=tuple(alerts), task=task)
        kept = monitor.fit_amounts(predicted[known], y[known], f"{table.name}: column {label!r}")
        source = Log(table, monitor.amounts_.batch(predicted[known], y[known]), lines[known], None)
        used = {label, score, *map(table.find, ("low", "high") * (score == "prediction"))}
    else:
        classes, labels = _read_classes(table, label, score, decision, bool(options.task))
        score, columns = _find_outputs(table, classes, score, decision, options.threshold)
        typed, index = io.typed(classes), _named_positive(table, score, options.positive, classes)
        positive = None if index is None else typed.tolist()[index]
        outputs = io.read_outputs(table, columns) if columns else None
        values, is_decided = outputs.values if outputs else typed, bool(outputs and decision)
        log = LogFormat.learn(Logged(values), typed, positive, options.threshold, is_decided)
        batch, lines = read_batch(table, log, classes, outputs, decision)
        known = np.flatnonzero(labels.codes != MISSING)
        labels = replace(labels, codes=labels.codes[known])
        source = Log(table, batch.take(known), lines[known], labels)
        monitor = Monitor(options.threshold, positive, typed, tuple(alerts))
        remedy = "Name the score's class with --positive." if score and index is None else None
        kept = monitor.fit_batch(log, source.batch, labels.codes, remedy)
        used = {label, decision, *columns}
    monitor.file_columns_ = LogColumns(label, score, decision, tuple(options.ids))
    sample = table.take(known[kept])
    set_aside = _watch(monitor, sample, len(kept) / len(lines), used, options, targets, by)
    if origins:
        monitor.rehearse(io.read_origins(table, known, options), kept)
    return monitor, source, sample, set_aside


def _find_outputs(
    table: io.Table,
    classes: list[str],
    score: str | None,
    decision: str | None,
    threshold: float | None,
) -> tuple[str | None, list[str]]:
    """The column of a lone score, if there is one, and every column of scores."""
    columns = [score] if score else io.class_columns(table, classes) or []
    if not columns and len(classes) == 2 and len(lone := io.prefixed_columns(table)) == 1:
        columns = [score := next(iter(lone.values()))]
    if not (columns or decision):
        raise io.no_outputs(table)
    if not columns and threshold is not None:
        raise InputError("--threshold needs a score. Name it with --score.")
    if threshold is None and not decision:
        table.note("the most likely class is taken as the decision. See --threshold, --decision.")
    return score, columns


def _named_positive(
    table: io.Table, score: str | None, given: str | None, classes: list[str]
) -> int | None:
    """By ``--positive``, or by a score that is named after a class, such as ``p_fraud``."""
    index = None if given is None else find_positive(given, classes)
    if score and io.class_of(score) in map(fold, classes):
        if index not in (None, named := find_positive(io.class_of(score), classes)):
            raise InputError(f"{score!r} is not the score of --positive {given}. Pick one.")
        return named
    if score and given is None and len(classes) == 2:
        table.note(f"{score!r} is taken as the score of {classes[-1]!r}. --positive changes that.")
    return index


def _read_classes(
    table: io.Table, label: str, score: str | None, decision: str | None, is_told: bool
) -> tuple[list[str], io.Labels]:
    written, prefixed = io.Spellings.read(table, label), io.prefixed_columns(table)
    classes = (
        list(prefixed)
        if len(prefixed) > 1 and not score
        else io.find_classes([written], is_told=is_told)
    )
    if decision and not score and len(prefixed) < 2:
        # A class may be decided though no labelled row has it.
        decided = io.Spellings.read(table, decision)
        said = io.match_labels(decided, classes)
        if 0 < np.mean(said.codes >= len(classes)) < 0.5:
            classes = io.in_order({*classes, *said.unknown})
    labels = io.match_labels(written, classes)
    if labels.unknown:
        name = labels.unknown[0]
        place = written.place(written.codes[np.argmax(labels.codes == len(classes))])
        raise InputError(
            f"{place}: the label {name!r} has no column proba_{name}. Add it, or use the classes "
            f"{describe(classes)}."
        )
    if (labels.codes == MISSING).all():
        raise InputError(f"{table.name}: column {label!r} is empty. The source needs its labels.")
    io.warn_of_unlabelled(labels)
    return classes, labels


def _watch(
    monitor: Monitor,
    sample: io.TableRows,
    share: float,
    used: set[Any],
    options: Logging,
    targets: Sequence[io.Table],
    by: str | None,
) -> dict[str, str]:
    """Give the monitor the source's other columns as features. Returns those set aside."""
    table = sample.table
    forced = [table.require(name, "--features") for name in table.listed(options.features)]
    if clash := used.intersection(forced):
        raise InputError(f"{describe(clash)} is a label or an output, so it cannot be a feature.")
    told = {table.locate(name): ROW_ID for name in table.listed(options.ids)}
    told |= {table.locate(name): "dropped on request" for name in table.listed(options.drop)}
    told |= {table.locate(name): role for role, name in options.origins.items()}
    for name in table.listed(options.drop):
        if not any(other.locate(name) for other in targets):
            table.require(name, "--drop")
    features, set_aside = [], {}
    for name in (name for name in table.columns if name not in used):
        role: Feature | str
        if name in told:
            role = told[name]
        elif forced and name not in forced:
            role = "not in --features"
        elif not any(target.find(name) for target in targets):
            role = "not in the target"
        elif not forced and by and name == table.find(by):
            role = "the --by column"
        elif not forced and _AN_OUTPUT.match(name):
            role = "an output of the model"
        else:
            role = io.find_role(name, [(sample, name)], share, None, forced=bool(forced))
        if isinstance(role, Feature) and role.kind != "text":
            features.append(role)
        else:
            set_aside[name] = role if isinstance(role, str) else "free text"
    if features:
        encoder = feature_encoder(features, table)
        monitor.watch(encoder.encode(sample), {f.name: f.kind for f in features})
        encoder.finish()
    return set_aside

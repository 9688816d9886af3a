"""Prediction logs: from the shell's options and files to a `Monitor` and its batches."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unknot import io, persist
from unknot._errors import InputError
from unknot._labels import describe
from unknot._storable import storable
from unknot._typing import Ints
from unknot.data import Feature
from unknot.jobs._decision import find_positive, refuse_class_options
from unknot.monitor import CellError, LogFormat, Monitor
from unknot.outcomes import Batch


@dataclass(frozen=True)
class Logging(io.Reading):
    """What the user says about a log, beyond what is said of any table."""

    score: str | None = None
    decision: str | None = None
    positive: str | None = None
    threshold: float | None = None
    outcomes: str | None = None

    @property
    def origins(self) -> dict[str, str]:
        """The source's columns that say where its rows come from, by their option's name."""
        return {role: name for role in ("domain", "time", "group") if (name := vars(self)[role])}


@storable("jobs.log_columns")
@dataclass(frozen=True)
class LogColumns:
    """What a saved monitor remembers of its files."""

    label: str | None = None
    score: str | None = None
    decision: str | None = None
    ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Log:
    """Rows of one file, with their labels if there are any."""

    table: io.Table
    batch: Batch
    lines: Ints
    labels: io.Labels | None


def is_monitor(path: str) -> bool:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "model.json" in archive.namelist()
    return Path(path).suffix == ".unknot"


def class_names(monitor: Monitor) -> list[str]:
    """Empty for a regressor."""
    classes = [] if monitor.task == "regression" else monitor.classes_.tolist()
    return [io.canonical(str(label)) for label in classes]


def load_monitor(path: str, options: Logging) -> Monitor:
    """The options may rename its columns, but not change what it has learnt."""
    if not isinstance(monitor := persist.load(path), Monitor):
        raise InputError(
            f"{path} is a model, not a monitor. Pass the monitor.unknot that diagnose wrote, or "
            "write the model's outputs with unknot predict."
        )
    if options.task not in (None, monitor.task):
        raise InputError(f"{path} is for {monitor.task}, not for --task {options.task}.")
    for role in options.origins:
        raise InputError(f"--{role} is for the labelled table. Pass that as SOURCE, not {path}.")
    known = monitor.file_columns_ or LogColumns()
    given = {name: vars(options)[name] for name in ("label", "score", "decision")}
    given["ids"] = tuple(options.ids) or None
    monitor.file_columns_ = replace(known, **{k: v for k, v in given.items() if v is not None})
    if monitor.task == "regression":
        refuse_decisions(options)
        return monitor
    log, names = monitor.log_format_, class_names(monitor)
    is_other = (
        options.positive is not None and find_positive(options.positive, names) != log.positive
    )
    if is_other or options.threshold not in (None, monitor.threshold):
        raise InputError(
            f"{path} was made with another --positive or --threshold. To change them, pass the "
            "labelled table as SOURCE again."
        )
    if not (log.has_decisions or log.unit == "class") and options.decision:
        raise InputError(f"{path} was made without --decision. Pass the labelled table again.")
    return monitor


def refuse_decisions(options: Logging) -> None:
    names = ("threshold", "positive", "decision")
    refuse_class_options({f"--{name}": vars(options)[name] is not None for name in names})


def prediction_column(table: io.Table, score: str | None) -> str:
    """A regressor's: the one that ``--score`` names, or that ``unknot predict`` writes."""
    if not (column := table.require(score, "--score") if score else table.find("prediction")):
        raise InputError(f"{table.name}: name the predicted numbers with --score. {table.choices}")
    return column


def read_log(monitor: Monitor, table: io.Table, hidden: Sequence[str] = ()) -> Log:
    """A target, read as the monitor's source was. Features in ``hidden`` are not looked at."""
    names: LogColumns = monitor.file_columns_ or LogColumns()
    label, labels = names.label and table.find(names.label), None
    if monitor.task == "regression":
        predicted, lines = io.read_amounts(table, prediction_column(table, names.score), False)
        actual = io.read_amounts(table, label)[0] if label else None
        batch = monitor.amounts_.batch(predicted, actual)
    else:
        batch, lines = _read_decided(monitor, table, names)
        labels = io.read_target_labels(table, label, class_names(monitor))
    return Log(table, replace(batch, **_binned(monitor, table, len(batch), hidden)), lines, labels)


def _read_decided(monitor: Monitor, table: io.Table, names: LogColumns) -> tuple[Batch, Ints]:
    log, classes = monitor.log_format_, class_names(monitor)
    outputs = None
    if log.unit != "class":
        named = [column for name in log.columns if (column := table.find(name))]
        if not named or len(named) < len(log.columns):
            named = _output_columns(table, names.score, classes)
        outputs = io.read_outputs(table, named)
    decision = None
    if log.has_decisions or outputs is None:
        if not (wanted := names.decision or (outputs is None and names.score)):
            raise InputError(f"{table.name}: name the decisions with --decision. {table.choices}")
        decision = table.require(wanted, "--decision")
    batch, lines = read_batch(table, log, classes, outputs, decision)
    # A log may have tens of millions of rows, and each byte of a row counts.
    ones = np.broadcast_to(1.0, len(batch))
    return replace(batch, weights=ones, decisions=batch.decisions.astype(np.int32)), lines


def _output_columns(table: io.Table, score: str | None, classes: list[str]) -> list[str]:
    if not (score and table.locate(score)) and (columns := io.class_columns(table, classes)):
        return columns
    if score is None:
        raise io.no_outputs(table)
    return [table.require(score, "--score")]


def read_batch(
    table: io.Table,
    log: LogFormat,
    classes: list[str],
    outputs: io.LoggedOutputs | None,
    decision: str | None,
) -> tuple[Batch, Ints]:
    coded = replace(log, classes=np.arange(len(classes)))
    decided = io.read_decisions(table, decision, classes, log.positive) if decision else None
    if outputs is None:
        assert decision is not None
        assert decided is not None
        lines = np.concatenate([rows.lines for rows in table.chunks([decision])])
        return coded.read(decided, decided if log.has_decisions else None), lines
    values = outputs.values
    if log.unit == "class":  # A score that only ever names a class.
        coded = replace(coded, classes=log.classes)
        decided = None if decided is None else log.classes[decided]
    try:
        return coded.read(values, decided), outputs.lines
    except CellError as error:
        raise outputs.located(error) from None
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None


def _binned(
    monitor: Monitor, table: io.Table, n_rows: int, hidden: Sequence[str]
) -> dict[str, Any]:
    """The batch's fields for its features, which are binned a chunk at a time."""
    if (watched := monitor.watched_) is None:
        return {}
    wanted = [bins.feature for bins in watched.bins if bins.feature.name not in hidden]
    if absent := [feature.name for feature in wanted if not table.find(feature.name)]:
        table.note(f"the features {describe(absent)} are not there, so they are not watched.")
    features = [feature for feature in wanted if feature.name not in absent]
    # An array's columns have no names, so a monitor that was fitted on one needs them all.
    if not features or (
        watched.columns.input_names is None and len(features) < watched.columns.n_inputs
    ):
        return watched.read(None, n_rows)._asdict()
    encoder = feature_encoder(features, table)
    shape, start = (n_rows, len(watched.bins)), 0
    bins, values = np.empty(shape, np.int8, "F"), np.empty(shape, np.float32, "F")
    for rows in table.chunks(encoder.columns):
        part, start = slice(start, start + len(rows)), start + len(rows)
        bins[part], values[part] = watched.read(encoder.encode(rows), len(rows))
    encoder.finish()
    return {"bins": bins, "values": values}


def feature_encoder(features: list[Feature], table: io.Table) -> io.TableEncoder:
    others = [name for name in table.columns if name not in {table.find(f.name) for f in features}]
    return io.TableEncoder(
        io.Schema(tuple(features), (*(f.name for f in features), *others)), table
    )

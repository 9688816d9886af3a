"""A model's outputs in a table: a column per class, one score, or the classes that it predicted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Array, Ints
from unknot.data._cells import as_text, fold
from unknot.data._feature import FLAGS
from unknot.io import _limits
from unknot.io._classes import Spellings, canonical, match_labels
from unknot.io.tables._table import Table
from unknot.monitor._logged import CellError

CLASS_PREFIX = re.compile(
    r"^(?:y_pred_|pred_)?(?:probability|proba|prob|score|p)[_ .]", re.IGNORECASE
)
_LIKELY_NAMES = ("score", "probability", "proba", "prediction", "predicted", "y_pred")


@dataclass(frozen=True)
class LoggedOutputs:
    """The numbers of some columns, as they were written."""

    table: Table
    columns: list[str]
    values: Array
    """A vector if there is one column."""
    lines: Ints

    def located(self, error: CellError) -> InputError:
        column = None if error.column is None else self.columns[error.column]
        return InputError(f"{self.table.place(self.lines[error.row], column)}: {error.problem}")


def prefixed_columns(table: Table) -> dict[str, str]:
    """The ``proba_<class>`` columns, by class. They name the classes themselves."""
    names = [name for name in table.columns if name.lower().startswith(("proba_", "proba "))]
    columns = {canonical(name[len("proba_") :]): name for name in names}
    if len(columns) < len(names):
        raise InputError(f"{table.name}: two of {describe(names)} are one class. Remove one.")
    _limits.CLASSES.check(len(columns), table.name)
    return columns


def class_of(column: str) -> str:
    """The class that a column such as ``p_cat`` is named after, in the form that is compared."""
    return fold(canonical(CLASS_PREFIX.sub("", column)))


def class_columns(table: Table, classes: Sequence[str]) -> list[str] | None:
    """A column for each class, in their order: ``proba_cat``, ``p_cat``, ``cat`` and the like."""
    if len(prefixed := prefixed_columns(table)) > 1:
        folded = {fold(name): column for name, column in prefixed.items()}
        columns = [prefixed.get(name) or folded.get(fold(name), "") for name in classes]
        if sorted(columns) != sorted(prefixed.values()):
            raise InputError(
                f"{table.name} has outputs for the classes {describe(prefixed)}, but the source "
                f"has {describe(classes)}. Write both files from the same model."
            )
        return columns
    families: dict[str, dict[str, str]] = {}
    for column in table.columns:
        prefix = CLASS_PREFIX.match(column)
        families.setdefault(prefix[0].lower() if prefix else "", {})[class_of(column)] = column
    for _, family in sorted(families.items(), reverse=True):
        if all(fold(name) in family for name in classes):
            return [family[fold(name)] for name in classes]
    return None


def no_outputs(table: Table) -> InputError:
    likely = [name for name in table.columns if any(part in name.lower() for part in _LIKELY_NAMES)]
    return InputError(
        f"{table.name} needs a column proba_<class> for each class, or else name its one score "
        f"with --score, or its predicted classes with --decision. "
        + (f"Perhaps {describe(likely, 3)}?" if likely else table.choices)
        + " For a table of features, use unknot adapt."
    )


def read_outputs(table: Table, columns: list[str]) -> LoggedOutputs:
    blocks, lines, count = [], [], 0
    for rows in table.chunks(columns):
        count += len(rows)
        _limits.VALUES.check(count * len(columns), table.name)
        block = np.column_stack([rows.numbers(name) for name in columns])
        # A threshold is compared in the precision that the scores were stored in.
        is_single = all(rows.cells[name].dtype == pl.Float32 for name in columns)
        blocks.append(block.astype(np.float32) if is_single else block)
        lines.append(rows.lines)
        for row, index in np.argwhere(np.isnan(blocks[-1]))[:1]:
            cell = as_text(rows.cells[columns[index]])[int(row)]
            remedy = "Fill it in, or remove the row."
            if cell and np.isnan(block).all() and len(columns) == 1:
                remedy = "If the column holds classes, name it with --decision."
            raise InputError(
                f"{rows.place(row, columns[index])}: {cell!r} is not a probability. {remedy}"
            )
    values = np.concatenate(blocks)
    return LoggedOutputs(
        table, columns, values if len(columns) > 1 else values[:, 0], np.concatenate(lines)
    )


def read_decisions(table: Table, column: str, classes: Sequence[str], positive: int | None) -> Ints:
    """Each row's class. With two classes, a yes or a 1 may stand for the positive one."""
    written = Spellings.read(table, column)
    flags = [FLAGS.get(fold(name)) for name in written.names]
    named = {fold(name) for name in classes} & set(map(fold, written.names))
    if positive is not None and None not in flags and not named:
        return np.where(np.array(flags)[written.codes] == 1, positive, 1 - positive)
    codes = match_labels(written, classes).codes
    for row in np.flatnonzero((codes == MISSING) | (codes >= len(classes)))[:1]:
        index = written.codes[row]
        raise InputError(
            f"{written.place(index)}: the decision {written.values[index]!r} is not one of the "
            f"classes {describe(classes)}. Write decisions as the labels are written."
        )
    return codes

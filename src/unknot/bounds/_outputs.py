"""Check a model's outputs and the labels that go with them."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from unknot._errors import DataWarning, InputError, UnknotWarning
from unknot._labels import MISSING, as_labels, describe, encode, find_classes, is_missing
from unknot._tensors import from_tensor
from unknot._typing import Array, Floats, Ints
from unknot.bounds._output_columns import Logged, as_written, order_problem

# Wide enough for probabilities that were saved with two decimals.
_SUM_TOLERANCE = 0.021


def as_outputs(values: Any, name: str, n_classes: int | None = None) -> Floats:
    """Class probabilities as a fresh float64 matrix."""
    try:
        outputs = np.array(from_tensor(values), dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers: pass the model's predict_proba.") from None
    if outputs.ndim != 2 or outputs.shape[1] < 2 or not len(outputs):
        raise InputError(
            f"{name} must hold a row of class probabilities for each sample, but has shape "
            f"{outputs.shape}. Pass predict_proba, or np.column_stack([1 - p, p]) for two classes. "
            "For predicted numbers, diagnose takes loss='absolute'."
        )
    if n_classes not in (None, outputs.shape[1]):
        raise InputError(
            f"{name} has {outputs.shape[1]} columns but the source has {n_classes}. "
            "Pass the same classes in the same order."
        )
    if not (finite := np.isfinite(outputs).all(axis=1)).all():
        raise InputError(
            f"{name} holds NaN or infinity in row {finite.argmin()}. "
            "Pass finite probabilities: drop such rows, or fix the model."
        )
    if (outside := ((outputs < -1e-6) | (outputs > 1 + 1e-6)).any(axis=1)).any():
        raise InputError(
            f"{name} has values outside [0, 1] in row {outside.argmax()}, as logits or scores do. "
            "Pass probabilities: predict_proba, or scipy.special.softmax(logits, axis=1)."
        )
    if (off := np.abs(outputs.sum(axis=1) - 1) > _SUM_TOLERANCE).any():
        row = off.argmax()
        raise InputError(
            f"Row {row} of {name} sums to {outputs[row].sum():.4g}, but probabilities sum to 1. "
            "Pass a column for every class, or divide each row by its sum."
        )
    return np.clip(outputs, 0, 1, out=outputs) + 0.0


def labels_for(outputs: Floats, labels: Any, name: str) -> Array:
    array = as_labels(labels, name)
    if len(array) != len(outputs):
        raise InputError(f"{name} has {len(array)} labels for {len(outputs)} rows of outputs.")
    return array


def column_classes(classes: Any, n_columns: int, labels: Sequence[Array]) -> Array:
    """The class of each output column. ``labels`` starts with the source's, which are complete."""
    found = find_classes(labels[0], "source_labels")
    if classes is not None:
        given = as_labels(classes, "classes")
        if len(given) != n_columns or len(set(given.tolist())) != n_columns:
            raise InputError(
                f"classes must name each of the {n_columns} output columns once, "
                f"but is {describe(given.tolist())}."
            )
        return given
    if len(found) < n_columns:
        seen = {x for part in labels for x in part[~is_missing(part)].tolist()}
        found = find_classes(as_labels(list(seen), "labels"), "the labels")
    if len(found) == n_columns:
        return found
    if all(isinstance(x, Real) and 0 <= float(x) < n_columns for x in found.tolist()):
        if found[0] != 0:
            message = f"Taking the columns as classes 0 to {n_columns - 1}; else pass classes=."
            warnings.warn(message, UnknotWarning, stacklevel=4)
        return np.arange(n_columns)
    raise InputError(
        f"The outputs have {n_columns} columns but the labels have {len(found)} classes "
        f"({describe(found.tolist())}). Pass classes= with the class of each column."
    )


def name_columns(
    logged: Logged, classes: Any, labels: Sequence[Array]
) -> tuple[Array, Logged, bool]:
    """The classes, the columns in their order, and whether that order is only assumed."""
    width = logged.values.shape[1]
    if classes is not None:
        found = column_classes(classes, width, labels)
        columns = None if logged.has_default_names else logged.columns_of(found)
        return found, logged.take(columns) if columns else logged, False
    found = find_classes(labels[0], "source_labels")
    if set(found.tolist()) < set(logged.names):
        found = np.array(sorted(logged.names), object)  # The labels lack some of the classes.
    else:
        found = column_classes(None, width, labels)
    if (columns := logged.columns_of(found)) is None:
        return found, logged, True
    return found, logged.take(columns), logged.has_default_names


def read_pair(
    source_outputs: Any,
    source_labels: Any,
    target_outputs: Any,
    target_labels: Any,
    classes: Any,
    *,
    strict: bool = False,
) -> tuple[Array, list[Floats], list[Ints]]:
    """The classes, then the outputs and the class indices of source and target.

    Where the labels refute an order of columns that was only assumed, it warns, or if ``strict``
    stops: a bound holds for any model, but an estimate would be of another one than the user's.
    """
    known = Logged.read(source_outputs, "source_outputs")
    unknown = Logged.read(target_outputs, "target_outputs")
    source = as_outputs(known.values, "source_outputs")
    if source_labels is None:
        raise InputError("source_labels is required: the source is the labelled domain.")
    labels = {"source_labels": labels_for(source, source_labels, "source_labels")}
    if target_labels is not None:
        target = as_outputs(unknown.values, "target_outputs", source.shape[1])
        labels["target_labels"] = labels_for(target, target_labels, "target_labels")
    found, known, is_assumed = name_columns(known, classes, list(labels.values()))
    values = unknown.like(known.names, found, "target_outputs")
    source, target = (
        as_outputs(as_written(part) if part.dtype.kind == "f" else part, name, len(found))
        for part, name in ((known.values, "source_outputs"), (values, "target_outputs"))
    )
    codes = [encode(values, found, name) for name, values in labels.items()]
    if target_labels is None:
        codes.append(np.full(len(target), MISSING))
    if is_assumed and (problem := order_problem(source, codes[0], found)):
        if strict:
            raise InputError(f"{problem} Pass classes= with the class of each column.")
        warnings.warn(f"{problem} classes= sets it.", DataWarning, stacklevel=3)
    return found, [source, target], codes

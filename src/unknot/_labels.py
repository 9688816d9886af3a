"""Labels as users give them, to and from class indices."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

from unknot._errors import InputError
from unknot._tensors import from_tensor
from unknot._typing import Array, Ints

MISSING = -1
LARGEST_EXACT = 2**53
"""Beyond this, neighbouring whole numbers are one float."""
MOST_CODES = 100
_NO_LABEL = ("", "?", "-", "na", "n/a", "nan", "none", "null")
_STEADY_USE, _THOROUGH = 3, 10


def as_labels(labels: Any, name: str) -> Array:
    """A one-dimensional array that keeps each label's type, tuples and mixed types included."""
    if isinstance(labels, str):
        raise InputError(f"{name} must hold a value for each row, not the column name {labels!r}.")
    labels = from_tensor(labels)
    if isinstance(labels, list | tuple | range):
        kinds = {type(label) for label in labels}
        if tuple in kinds or (len(kinds) > 1 and not all(issubclass(k, Real) for k in kinds)):
            return np.fromiter(labels, dtype=object, count=len(labels))
    array = as_exact_array(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must hold one label per row, but has shape {array.shape}.")
    return array


def as_exact_array(values: Any) -> Array:
    """As ``np.asarray``, which drops a mask, and rounds long codes if one of them is missing."""
    array = np.asarray(values)
    if np.ma.is_masked(values):
        is_float = array.dtype.kind == "f"
        return np.where(values.mask, np.nan if is_float else np.array(None), array)
    if (
        array.dtype.kind == "f"
        and array.ndim == 1
        and (np.abs(array, dtype=float) >= LARGEST_EXACT).any()
    ):
        cells = np.fromiter(values, object, len(array))
        if any(isinstance(cell, Integral) for cell in cells):
            return cells
    return array


def is_missing(labels: Array) -> Array:
    """True for None, NaN, NaT and pandas' NA."""
    if labels.dtype.kind in "fmM":
        return np.isnan(labels)
    if labels.dtype.kind == "O" and not set(map(type, labels)) <= {str, int, bool}:
        return np.fromiter((_is_missing(label) for label in labels), bool, len(labels))
    return np.zeros(len(labels), bool)


def _is_missing(label: object) -> bool:
    equals_itself = label == label
    return label is None or not (isinstance(equals_itself, bool | np.bool_) and equals_itself)


def find_classes(labels: Array, name: str) -> Array:
    """The distinct labels, sorted. Refuses missing and continuous values."""
    if (missing := is_missing(labels)).any():
        raise InputError(
            f"{name} has no label (None, NaN or masked) in row {missing.argmax()}. "
            "Remove unlabelled rows, or pass them as the target."
        )
    classes = _distinct(labels)
    for label in classes.tolist():
        if isinstance(label, float) and not label.is_integer():
            raise InputError(
                f"Unknown label type: continuous. {name} holds {label!r}, but this is for "
                "classification. For numbers use RegressionAdapter, or Monitor(task='regression')."
            )
    return classes


def are_amounts(numbers: list[Any]) -> bool:
    """Whether distinct labels are too many whole numbers to be classes, and do not count them."""
    if len(numbers) <= MOST_CODES or not all(isinstance(number, Real) for number in numbers):
        return False
    return min(numbers) not in (0, 1) or max(numbers) > 1.1 * len(numbers)


def _distinct(labels: Array) -> Array:
    if labels.dtype.kind != "O":
        return np.unique(labels)
    distinct = set(labels)
    try:
        ordered = sorted(distinct)
    except TypeError:
        ordered = sorted(distinct, key=repr)
    return np.fromiter(ordered, dtype=object, count=len(ordered))


def encode(labels: Array, classes: Array, name: str) -> Ints:
    """Each label's position in ``classes``, or ``MISSING`` where there is no label."""
    position = {label: index for index, label in enumerate(classes.tolist())}
    present = ~is_missing(labels)
    codes = np.full(len(labels), MISSING)
    try:
        if labels.dtype.kind == "O":
            codes[present] = [position[label] for label in labels[present]]
        else:
            distinct, inverse = np.unique(labels[present], return_inverse=True)
            codes[present] = np.array([position[x] for x in distinct.tolist()], int)[inverse]
    except KeyError as error:
        raise InputError(
            f"{name} holds {error.args[0]!r}, which is not one of the classes "
            f"({describe(classes.tolist())})."
        ) from None
    return codes


def with_taught(classes: Array, labels: Array | None) -> Array:
    """The classes, and then those that only the target's ``labels`` have."""
    if labels is None:
        return classes
    counts, known = Counter(labels[~is_missing(labels)].tolist()), classes.tolist()
    new = [label for label in counts if label not in known]
    for label in new:
        if doubt := doubt_of_new(label, counts, known):
            raise InputError(
                f"y_target holds {label!r}, which is not one of the classes ({describe(known)}). "
                + doubt
            )
    if classes.dtype.kind in "iu":  # Labels with gaps come as floats.
        new = [int(x) if isinstance(x, float) and x.is_integer() else x for x in new]
    return as_labels(known + new, "y_target") if new else classes


def misspelling(label: Any, counts: Mapping[Any, int], classes: Sequence[Any]) -> str | None:
    """The question to ask, if a label is nearly a class's name or a commoner label's."""

    def plain(name: Any) -> str:
        return "".join(str(name).casefold().split())

    commoner = [name for name in counts if counts[name] > counts[label]]
    names = {plain(name): name for name in (*commoner, *classes)}
    jumbled = [name for name in names if sorted(name) == sorted(plain(label)) and name.isalpha()]
    for close in get_close_matches(plain(label), names, n=1, cutoff=0.75) or jumbled[:1]:
        # Names as near as "B cell" and "T cell" are two classes, if both are in steady use.
        is_steady = min(counts[label], counts.get(names[close], 0)) >= _STEADY_USE
        if close in (plain(label), *jumbled) or not is_steady:
            return f"Did you mean {names[close]!r}?"
    return None


def doubt_of_new(label: Any, counts: Mapping[Any, int], classes: Sequence[Any]) -> str | None:
    """Why a label that is none of the ``classes`` may be a slip. None if it is a new class."""
    if question := misspelling(label, counts, classes):
        return question
    if str(label).strip().casefold() in _NO_LABEL:
        return "Write None for a row that has no label."
    if not any(isinstance(label, str) == isinstance(name, str) for name in classes):
        return "Write it as the classes are written."
    absent = [name for name in classes if name not in counts]
    is_thorough = sum(counts.values()) >= _THOROUGH * len(classes)
    if len(absent) == len(classes) or (is_thorough and len(counts) == len(classes)):
        return f"No row has {describe(absent, 3)}, so it looks like another name for a class."
    if counts[label] < 2:
        return "One row cannot tell a new class from a slip: label another, or clear this one."
    return None


def describe(labels: Iterable[object], limit: int = 8) -> str:
    """A short list of labels, for messages."""
    names = [repr(label) for label in labels]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest

"""The arguments of ``fit``, from either calling convention."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import DataConversionWarning

from unknot._errors import InputError
from unknot._labels import as_labels
from unknot._tensors import from_tensor
from unknot._typing import Array, Floats
from unknot.data._containers import count_rows, take_rows, without_mask
from unknot.data._feature import Kind


@dataclass(frozen=True)
class Target:
    """Wraps ``X_target`` so that a grid search hands it to every fit whole.

    scikit-learn splits any fit argument that has as many rows as ``X``.
    """

    rows: Any


@dataclass(frozen=True)
class Declared:
    """Wraps a frame ``X`` whose columns' roles are settled, as the shell's are by its options."""

    frame: Any
    kinds: Mapping[str, Kind]
    standardise: bool = False
    """Whether to put the columns in like units, for a method that measures distances."""


class Rows(NamedTuple):
    """Source and target rows, apart, still in the caller's containers."""

    X: Any
    y: Array
    X_target: Any
    domains: Array | None
    weights: Floats | None
    target_weights: Floats | None
    declared: Declared | None = None
    times: Array | None = None
    groups: Array | None = None


def separate(
    X: Any,
    y: Any,
    X_target: Any,
    sample_domain: Any,
    sample_weight: Any = None,
    sample_time: Any = None,
    groups: Any = None,
) -> Rows:
    """Take any stacked target rows out of ``X``. Their labels go no further than here."""
    declared = X if isinstance(X, Declared) else None
    X = declared.frame if declared else without_mask(from_tensor(X))
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
    labels, n_rows = as_labels(y, "y"), count_rows(X)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(labels)} labels.")
    X_target = X_target.rows if isinstance(X_target, Target) else X_target
    X_target = without_mask(from_tensor(X_target))
    weights = None if sample_weight is None else _as_weights(sample_weight, n_rows)
    given = {"sample_domain": sample_domain, "sample_time": sample_time, "groups": groups}
    domains, *others = (of_each_row(values, name, n_rows) for name, values in given.items())

    in_target = np.zeros(n_rows, bool) if domains is None else is_target(domains)
    counted = np.ones(n_rows, bool) if weights is None else weights > 0
    if counted.all() and not in_target.any():
        return Rows(X, labels, X_target, domains, weights, None, declared, *others)
    source, target = np.flatnonzero(counted & ~in_target), np.flatnonzero(counted & in_target)
    if not len(source):
        raise InputError("No source row is left: each has a negative sample_domain or zero weight.")
    if in_target.any() and X_target is not None:
        raise InputError("Pass the target as X_target or as negative sample_domain, not as both.")
    return Rows(
        take_rows(X, source),
        as_labels(labels[source].tolist(), "y") if labels.dtype == object else labels[source],
        take_rows(X, target) if len(target) else X_target,
        None if domains is None else domains[source],
        None if weights is None else weights[source],
        weights[target] if weights is not None and len(target) else None,
        declared,
        *(None if values is None else values[source] for values in others),
    )


def of_each_row(values: Any, name: str, n_rows: int) -> Array | None:
    if values is not None and len(values := as_labels(values, name)) != n_rows:
        raise InputError(f"There are {n_rows} rows but {name} has {len(values)}.")
    return values


def is_target(domains: Array) -> Array:
    """Negative numbers mark the target, also beside names, where NumPy may have made them text."""
    if domains.dtype.kind in "if":
        return domains < 0
    names, inverse = np.unique([str(name) for name in domains], return_inverse=True)
    return np.array([bool(re.fullmatch(r"-[1-9]\d*(\.0*)?", name)) for name in names])[inverse]


def _as_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = np.asarray(without_mask(from_tensor(sample_weight)), dtype=float)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must hold {n_rows} weights, not shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero; at least one must be positive.")
    return weights

"""From the arguments of ``fit`` to checked domains."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from unknot._errors import InputError
from unknot._labels import MISSING, as_labels, encode, find_classes
from unknot._typing import Array
from unknot.deep.data._inputs import Domain, Inputs, dataset_labels, is_dataset


@dataclass(frozen=True)
class SourceDomain:
    """The labelled domain, which fixes the classes and the input shape for all others."""

    domain: Domain
    classes: Array

    @classmethod
    def read(cls, X: Any, y: Any) -> "SourceDomain":
        inputs = Inputs(X, "X")
        if y is None and not is_dataset(X):
            raise InputError("DeepAdapter requires y to be passed, but the target y is None.")
        labels = _labels(dataset_labels(X) if y is None else y, inputs, "y")
        classes = find_classes(labels, "y")
        if len(classes) < 2:
            raise InputError("y holds one class. A classifier needs at least two.")
        return cls(Domain(inputs, encode(labels, classes, "y")), classes)

    def alike(self, X: Any, y: Any, name: str) -> Domain:
        """Another domain with the same inputs and classes. ``y`` may be None."""
        inputs = Inputs(X, name)
        inputs.require_shape(self.domain.inputs.shape)
        if y is None:
            return Domain(inputs)
        codes = encode(_labels(y, inputs, f"the labels of {name}"), self.classes, name)
        if (codes == MISSING).any():
            raise InputError(f"Row {np.argmax(codes == MISSING)} of {name} has no label.")
        return Domain(inputs, codes)


def unstack(X: Any, y: Any, X_target: Any, sample_domain: Any) -> tuple[Any, Any, Any]:
    """Move the rows whose ``sample_domain`` is negative to the target, dropping their labels."""
    if sample_domain is None:
        return X, y, X_target
    is_target = np.asarray(sample_domain) < 0
    if not is_target.any():
        return X, y, X_target
    if X_target is not None or is_dataset(X):
        raise InputError(
            "Stacked target rows need an array X and no X_target. Pass the target one way only."
        )
    X, labels = X.tocsr() if sparse.issparse(X) else np.asarray(X), as_labels(y, "y")
    if not is_target.shape == labels.shape == X.shape[:1]:
        raise InputError(f"sample_domain and y need one value for each of X's {X.shape[0]} rows.")
    return X[~is_target], labels[~is_target], X[is_target]


def _labels(y: Any, inputs: Inputs, name: str) -> Array:
    labels = as_labels(y, name)
    if len(labels) != len(inputs):
        raise InputError(
            f"{name}: {len(labels)} labels for the {len(inputs)} rows of {inputs.name}."
        )
    return labels

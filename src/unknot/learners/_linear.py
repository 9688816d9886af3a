"""Linear classifiers as plain arrays, so that a saved one outlives scikit-learn's internals."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sklearn.exceptions
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from unknot._errors import ConvergenceWarning
from unknot._storable import storable
from unknot._typing import Floats, Ints

_STEPS = 2_000


@contextmanager
def without_solver_warnings() -> Iterator[None]:
    """Threads share the filters, so whoever fits on several must enter this around them all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


@storable("learners.linear", shapes={"coefficients": "d classes", "intercepts": "classes"})
@dataclass
class Linear:
    """A softmax of linear scores."""

    coefficients: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, X: Any, y: Ints, weights: Floats, n_classes: int, strength: float = 1.0) -> Self:
        """Logistic regression on dense or sparse rows. ``strength`` is scikit-learn's ``C``."""
        coefficients, intercepts = np.zeros((X.shape[1], n_classes)), np.full(n_classes, -1e3)
        present = np.unique(y)
        intercepts[present] = 0
        if len(present) == 1:
            return cls(coefficients, intercepts)
        with without_solver_warnings():
            # Weights do what C does, which scikit-learn 1.10 has renamed.
            model = LogisticRegression(max_iter=_STEPS).fit(X, y, strength * weights)
        if model.n_iter_.max() >= _STEPS:
            warnings.warn("Logistic regression did not converge.", ConvergenceWarning, stacklevel=2)
        scored = present[-len(model.coef_) :]  # With two classes, only the second has a score.
        coefficients[:, scored], intercepts[scored] = model.coef_.T, model.intercept_
        return cls(coefficients, intercepts)

    @classmethod
    def fit_standardised(cls, X: Floats, y: Ints, weights: Floats, n_classes: int) -> Self:
        # StandardScaler's weighted variance of a constant column can round to below zero.
        mean = np.average(X, axis=0, weights=weights)
        scale = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
        scale[scale <= 1e-12 * np.abs(mean)] = 1
        model = cls.fit((X - mean) / scale, y, weights, n_classes)
        coefficients = model.coefficients / scale[:, None]
        return cls(coefficients, model.intercepts - mean @ coefficients)

    @classmethod
    def discriminant(cls, X: Floats, beliefs: Floats, shrinkage: float) -> Self:
        """Linear discriminant analysis on soft labels, none of whose columns is zero."""
        X, sizes = X.astype(float), beliefs.sum(axis=0)
        means = beliefs.T @ X / sizes[:, None]
        within = (X.T @ X - (means.T * sizes) @ means) / len(X)
        within += (shrinkage * np.trace(within) / len(within) + 1e-9) * np.eye(len(within))
        coefficients = np.linalg.solve(within, means.T)
        return cls(coefficients, np.log(sizes) - np.sum(means.T * coefficients, axis=0) / 2)

    def proba(self, X: Any) -> Floats:
        return softmax(X @ self.coefficients + self.intercepts, axis=1)

"""The classifier inside a named adapter: it takes finite arrays, and gives every class a column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from unknot._errors import InputError
from unknot._labels import as_labels, encode
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints, normalised
from unknot.data._containers import take_rows
from unknot.data._folds import folds_of
from unknot.data._problem import FiniteProblem
from unknot.data._sampling import resample
from unknot.learners._linear import Linear
from unknot.learners._trees import Trees
from unknot.outcomes._calibration import Calibration


class Model(Protocol):
    def proba(self, X: Floats) -> Floats:
        """A column for every class of the problem."""


@storable("adapt.wrapped", indices={"positions": "n_classes"})
@dataclass
class Wrapped:
    """A user's fitted classifier, in terms of the problem's class indices."""

    estimator: Any
    n_classes: int
    positions: Ints | None = None
    """Where each of its classes is among the problem's. None in files of format 2, whose
    classifiers were fitted on the indices, and decided for the highest score."""

    @classmethod
    def of(cls, estimator: Any, classes: Array) -> Self:
        own = as_labels(estimator.classes_, "classes_")
        return cls(estimator, len(classes), encode(own, classes, "the estimator"))

    @classmethod
    def fit(cls, fit: Callable[[Array], Any], y: Ints, classes: Array) -> Self:
        """``fit`` gets the labels as given, which arguments such as class_weight may name."""
        if classes.dtype == object and {*map(type, classes)} in ({bool}, {int}, {float}):
            classes = np.array(classes.tolist())
        indices = np.arange(len(classes))
        if classes.dtype == object and not all(isinstance(name, str) for name in classes):
            classes = indices
        try:
            return cls.of(fit(classes[y]), classes)
        except ValueError:  # Some, like XGBoost, take only labels that count from 0.
            if np.array_equal(classes, indices):
                raise
            return cls.of(fit(y), indices)

    def proba(self, X: Any) -> Floats:
        known = _probabilities(self.estimator, X)
        out = np.zeros((len(known), self.n_classes))
        out[:, self.estimator.classes_ if self.positions is None else self.positions] = known
        return out

    def decide(self, X: Any) -> Ints:
        """Its own ``predict``, which need not be the class with the highest score."""
        if self.positions is None:
            return self.proba(X).argmax(axis=1)
        return self.positions[_predicted(self.estimator, X)]


@storable("adapt.calibrated")
@dataclass
class Calibrated:
    models: list[Model]
    calibration: Calibration
    threshold: float | None = None
    """That of a user's estimator, as `threshold_of` reads it."""

    def decide(self, X: Floats) -> Ints:
        return decide_at(self.threshold, self.proba(X))

    def proba(self, X: Floats) -> Floats:
        return self.calibration.apply([model.proba(X) for model in self.models])


def threshold_of(outputs: Floats, decisions: Ints) -> float | None:
    """Of two classes, the second's score from which a model predicts that, if not a half."""
    if outputs.shape[1] != 2 or np.array_equal(decisions, outputs.argmax(axis=1)):
        return None
    scores = np.concatenate([[0], np.sort(outputs[:, 1]), [1]])
    below = np.sum(decisions == 0)
    return float(scores[below : below + 2].mean())


def decide_at(threshold: float | None, outputs: Floats) -> Ints:
    """Adapted probabilities meet the model's threshold, since it stands for the user's costs."""
    return outputs.argmax(axis=1) if threshold is None else (outputs[:, 1] >= threshold).astype(int)


def innermost(estimator: Any) -> Any:
    """The classifier inside any freezing, search or pipeline."""
    if isinstance(estimator, FrozenEstimator):
        return innermost(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return innermost(estimator[-1])
    best = getattr(estimator, "best_estimator_", None)
    return estimator if best is None else innermost(best)


def _predicted(estimator: Any, X: Any) -> Ints:
    classes = as_labels(estimator.classes_, "classes_")
    return encode(as_labels(estimator.predict(X), "predict"), classes, "The estimator's predict")


def _probabilities(estimator: Any, X: Any) -> Floats:
    """Probabilities, or the nearest thing on offer, in the order of ``estimator.classes_``."""
    n_classes = len(estimator.classes_)
    if hasattr(estimator, "predict_proba"):
        scores = np.asarray(estimator.predict_proba(X), float)
        if n_classes == 2 and scores.size == len(scores):
            scores = np.column_stack([1 - scores, scores])
        if scores.shape[1:] != (n_classes,) or not (np.isfinite(scores) & (scores > -1e-6)).all():
            raise InputError(
                f"{type(innermost(estimator)).__name__}.predict_proba must give {n_classes} "
                f"probabilities a row, but gave shape {scores.shape}, from {scores.min():g} to "
                f"{scores.max():g}. Scores of another kind belong in decision_function."
            )
        # One-versus-rest models score each class apart.
        is_shared = np.abs(scores.sum(axis=1, keepdims=True) - 1) < 1e-5
        return np.where(is_shared, scores, normalised(scores))
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), float)
        if scores.size == len(scores):
            return softmax(np.column_stack([-scores, scores]), axis=1)
        # Three classes make three pairs, so the shape cannot tell.
        is_pairwise = getattr(innermost(estimator), "decision_function_shape", None) == "ovo"
        if scores.shape[1] == n_classes and not is_pairwise:
            return softmax(scores, axis=1)
    return np.eye(n_classes)[_predicted(estimator, X)]


def seeded_clone(estimator: Any, seed: int, kind: str = "classifier") -> Any:
    """An unfitted copy, with ``seed`` wherever it had no ``random_state``."""
    is_of_kind = is_classifier if kind == "classifier" else is_regressor
    if not (hasattr(estimator, "get_params") and is_of_kind(estimator)):
        raise InputError(f"estimator must be a scikit-learn {kind}, not {estimator!r}.")
    copy = clone(estimator)
    unset = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
    return copy.set_params(**dict.fromkeys(unset, seed)) if unset else copy


def fit_classifier(estimator: Any, problem: FiniteProblem, seed: int) -> Model:
    """Fit on the problem's source. ``estimator`` is None or "linear", "trees", or a classifier."""
    X, y, weights, n_classes = problem.X, problem.y, problem.weights, problem.n_classes
    if estimator in (None, "linear") or (y == y[0]).all():
        return Linear.fit_standardised(X, y, weights, n_classes)
    if estimator == "trees":
        return Trees.fit(X, y, weights, n_classes, np.zeros(X.shape[1], int), seed)
    if isinstance(estimator, FrozenEstimator):
        raise InputError("This adapter refits its estimator. AutoAdapter takes a FrozenEstimator.")
    return Wrapped.fit(partial(fit_clone, estimator, X, weights, seed), y, problem.classes)


def fit_clone(
    estimator: Any, X: Any, weights: Floats, seed: int, y: Array, kind: str = "classifier"
) -> Any:
    """Pass the weights on, to a pipeline's last step too, or resample for one that takes none."""
    estimator = seeded_clone(estimator, seed, kind)
    name, last = "sample_weight", estimator
    while isinstance(last, Pipeline):
        step, last = last.steps[-1]
        name = name.replace("sample_weight", f"{step}__sample_weight")
    if np.ptp(weights) == 0:
        estimator.fit(X, y)
    elif has_fit_parameter(last, "sample_weight"):
        # The weights may be ours, as for copies of a row, so the user could not have routed them.
        with config_context(enable_metadata_routing=False):
            estimator.fit(X, y, **{name: weights})
    else:
        rows = resample(weights, seed)
        estimator.fit(take_rows(X, rows), y[rows])
    return estimator


def cross_fit(estimator: Any, problem: FiniteProblem, seed: int) -> Floats:
    """Each source row's probabilities, from a classifier that did not see it."""
    outputs = np.empty((len(problem.y), problem.n_classes))
    for held_out in folds_of(problem.y, 5, seed):
        rest = problem.with_source(np.delete(np.arange(len(problem.y)), held_out))
        outputs[held_out] = fit_classifier(estimator, rest, seed).proba(problem.X[held_out])
    return outputs

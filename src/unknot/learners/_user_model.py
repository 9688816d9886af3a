"""A user's own model or pipeline, on the user's own columns wherever it can take them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from unknot._errors import DataWarning, InputError
from unknot._labels import as_labels, describe
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._cells import match_names
from unknot.data._columns import Columns
from unknot.data._containers import as_frame, declared_levels, with_categories, with_names
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._classifiers import Wrapped, decide_at, fit_clone, innermost, threshold_of
from unknot.outcomes._amounts import as_amounts


@storable("learners.user_model", indices={"positions": "n_classes"})
@dataclass
class UserModel:
    estimator: Any
    positions: Ints
    """Where each of the estimator's classes is among the problem's."""
    n_classes: int
    columns: Columns
    takes_own_columns: bool
    decides: bool = False
    """Whether its own ``predict`` is asked. In files of format 2, the highest score decided."""
    threshold: float | None = None
    """Of two classes, the second's score from which it predicts that, if not a half."""
    levels: dict[str, tuple[list[Any], bool]] = field(default_factory=dict)
    """Those of the source's categorical columns, whose codes some libraries read."""

    @classmethod
    def fit(
        cls, estimator: Any, problem: Problem, seed: int, like: Self | None = None
    ) -> "UserModel":
        """``like`` is an earlier fit, whose choice of input this one follows."""

        def fit_on(X: Any, own: bool) -> "UserModel":
            fit = partial(fit_clone, estimator, X, problem.weights, seed)
            if problem.amounts is not None:
                regressor = fit(problem.amounts, "regressor")
                wrapped = Wrapped(regressor, 0, np.empty(0, int))
                return replace(cls.of(wrapped, problem, own), decides=False)
            return cls.of(Wrapped.fit(fit, problem.y, problem.classes), problem, own)

        if isinstance(estimator, FrozenEstimator):
            if problem.amounts is not None:
                return fit_on(problem.rows, own=True)  # Its fit does nothing.
            return cls.of(Wrapped.of(estimator, problem.classes), problem, True)
        if not (like.takes_own_columns if like else _wants_own_columns(estimator, problem)):
            return fit_on(problem.columns.finite(problem.X), own=False)
        try:
            return fit_on(problem.rows, own=True)
        except Exception as refusal:  # Each library has its own error for text, gaps or names.
            if like:
                raise
            try:
                return fit_on(problem.columns.finite(problem.X), own=False)
            except Exception:  # So the fault is not in the columns, and the first error says more.
                raise refusal from None

    @classmethod
    def of(cls, fitted: Wrapped, problem: Problem, takes_own_columns: bool) -> Self:
        return cls(
            fitted.estimator,
            np.asarray(fitted.positions),
            fitted.n_classes,
            problem.columns,
            takes_own_columns,
            decides=True,
            levels=declared_levels(problem.rows) if takes_own_columns else {},
        )

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return self._ask(Wrapped.proba, X, rows)

    def predict(self, X: Matrix, rows: Any) -> Floats:
        """A regressor's number for each row."""
        predicted = self._ask(lambda model, X: model.estimator.predict(X), X, rows)
        return as_amounts(predicted, f"The prediction of {self.name}")

    def decide(self, X: Matrix, rows: Any) -> Ints:
        """The class that its own ``predict`` gives each row."""
        if not self.decides:
            return self.proba(X, rows).argmax(axis=1)
        return self._ask(Wrapped.decide, X, rows)

    def with_threshold_of(self, outputs: Floats, decisions: Ints) -> Self:
        """Read its threshold off its held-out outputs, for `decide_from`."""
        return replace(self, threshold=threshold_of(outputs, decisions))

    def decide_from(self, outputs: Floats) -> Ints:
        return decide_at(self.threshold, outputs)

    def _ask(self, question: Callable[[Wrapped, Any], Array], X: Matrix, rows: Any) -> Array:
        model = Wrapped(self.estimator, self.n_classes, self.positions)
        if not self.takes_own_columns:
            return question(model, self.columns.finite(X))
        # Many libraries read a frame by position, whatever its names.
        names = self._names
        given = with_categories(with_names(rows, names), self.levels) if names else rows
        try:
            return question(model, given)
        except Exception as error:
            present = names if (frame := as_frame(given)) is None else frame.columns
            if absent := [name for name in names if name not in present]:
                message = f"The rows lack the columns {describe(absent)}, which {self.name} reads."
                raise InputError(message) from error
            gaps = np.isnan(X.dense).sum(axis=0) > 0
            gaps &= [self.columns.is_held_as(j, "number", "flag") for j in range(len(gaps))]
            if not gaps.any():
                raise
            # It was fitted on complete rows, and these have missing numbers.
            filled = np.where(np.isnan(X.dense), self.columns.medians, X.dense)
            values = {int(j): filled[:, j] for j in np.flatnonzero(gaps)}
            rows = self.columns.with_values(rows, values)
            return self._ask(question, replace(X, dense=filled), rows)

    @property
    def _names(self) -> list[Any]:
        """The columns that it was fitted on, or else the source's."""
        source = self.columns.input_names or []
        own = [*map(str, getattr(self.estimator, "feature_names_in_", ()))]
        # Some libraries make up names for the columns of an array.
        return own if match_names(own, source, "X") else source

    @property
    def is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    @property
    def name(self) -> str:
        return type(innermost(self.estimator)).__name__


def with_classes_of(estimator: Any, problem: Problem) -> Problem:
    """The problem with, at the end, any classes that a frozen estimator knows and ``y`` lacks."""
    if not isinstance(estimator, FrozenEstimator):
        return problem
    if not hasattr(estimator, "classes_"):
        raise InputError("A FrozenEstimator must hold a fitted classifier. Fit it first.")
    known, own = problem.classes.tolist(), np.asarray(estimator.classes_).tolist()
    extra = [label for label in own if label not in known]
    if len(extra) == len(own):
        raise InputError(
            f"The frozen estimator predicts none of the classes in y: it gives {describe(own)}, "
            f"and y holds {describe(known)}. Give y in the estimator's own labels."
        )
    if unknown := [label for label in known if label not in own]:
        warnings.warn(
            f"y holds {describe(unknown)}, which the frozen estimator never predicts: it gives "
            f"{describe(own)}. Check that y is in the estimator's own labels.",
            DataWarning,
            stacklevel=3,
        )
    return replace(problem, classes=as_labels(known + extra, "classes")) if extra else problem


def _wants_own_columns(estimator: Any, problem: Problem) -> bool:
    """A bare classifier would learn from ids and dates. A pipeline chooses its own columns."""
    while not isinstance(estimator, Pipeline) and hasattr(estimator, "estimator"):
        estimator = estimator.estimator
    return isinstance(estimator, Pipeline) or not problem.columns.set_aside

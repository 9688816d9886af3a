"""What every adapter shares: the calling conventions, input checks and chunked prediction."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from inspect import get_annotations
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from unknot._errors import InputError
from unknot._labels import as_labels, describe, is_missing
from unknot._tensors import from_tensor
from unknot._typing import Array, Floats, Ints
from unknot.data._arguments import Rows, separate
from unknot.data._columns import Columns
from unknot.data._containers import take_rows, without_mask
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem, encode_problem
from unknot.data._sampling import sample_rows
from unknot.learners._classifiers import Calibrated, Wrapped, fit_classifier

_CHUNK_ROWS, _CHUNK_CELLS = 20_000, 2**26
_REMEMBERED_ROWS, _MARKED_CELLS = 2_000, 2_000_000


def _mark(X: Matrix) -> float:
    """One number that other rows would hardly give, whatever their order."""
    words = 0 if X.sparse is None else abs(X.sparse).sum()
    cells = X.dense[:, :: 1 + X.dense.size // _MARKED_CELLS]
    return float(len(X) + words + np.nansum(np.abs(np.arcsinh(cells)), dtype=float))


class TargetEstimator(BaseEstimator):
    """What a classifier and a regressor for a target share."""

    # Requested by default: with metadata routing on, there is nothing to set up.
    __metadata_request__fit: ClassVar = {"X_target": True, "sample_domain": True}

    estimator: Any = None
    random_state: Any = 0
    n_features_in_: int
    feature_names_in_: Array
    _columns: Columns
    _model: Any
    _n_rows: tuple[int, int]
    _target_mark: float

    @property
    def set_aside_(self) -> dict[str, str]:
        return dict(self._columns.set_aside)

    def _remember(self, problem: Problem) -> None:
        self._n_rows = len(problem.X), len(problem.X_target)
        self._target_mark = _mark(problem.X_target)
        self.n_features_in_, names = self._columns.n_inputs, self._columns.input_names
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _require_own_target(self, X: ArrayLike) -> None:
        """What was found of one target says nothing of other rows."""
        if hasattr(self, "_target_mark"):
            mark = _mark(
                self._columns.encode(without_mask(from_tensor(X)), owner=type(self).__name__)
            )
            if not np.isclose(mark, self._target_mark, rtol=1e-5):
                raise InputError(
                    "These are not the target rows that fit was given, and its findings hold only "
                    "for those. Fit again with these as X_target, or check them with a Monitor."
                )

    def _forget(self) -> None:
        """Drop what an earlier fit left: public results, and the declared private state."""
        declared = {name for cls in type(self).__mro__ for name in get_annotations(cls)}
        for name in list(vars(self)):
            if name in (*declared, "_target_sample") if name[0] == "_" else name[-1] == "_":
                delattr(self, name)

    def _in_chunks(self, ask: Callable[..., Array], model: Any, X: ArrayLike) -> Array:
        X = without_mask(from_tensor(X))
        matrix = self._columns.encode(X, owner=type(self).__name__)
        size = min(_CHUNK_ROWS, 1 + _CHUNK_CELLS // self._columns.n_inputs)
        if len(matrix) <= size:
            return ask(model, matrix, X)
        parts = (slice(start, start + size) for start in range(0, len(matrix), size))
        return np.concatenate([ask(model, matrix[part], take_rows(X, part)) for part in parts])

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def __getstate__(self) -> dict[str, Any]:
        # Only `label_free_scorer` needs these rows, and a saved model should not carry them.
        return {name: value for name, value in vars(self).items() if name != "_target_sample"}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Adapter(ClassifierMixin, TargetEstimator, ABC):
    """A classifier for the target, fitted on labelled sources and the unlabelled target.

    A new method is a subclass with one method, `adapt`. It inherits both ways of passing the
    target, data frames with categories and missing cells, labels of any type, grid search and
    saving. The shell runs it as ``--method module:Class``.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        What is fitted when there is no target. By default, logistic regression.
    random_state : int or None
        Seeds all randomness.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    set_aside_ : dict
        The columns that are no features, such as ids and dates, each with the reason.
    """

    classes_: Array
    proportions_: Floats
    _always_fitted: ClassVar[tuple[str, ...]] = ("classes_", "_columns", "_model")

    def __init__(self, estimator: Any = None, random_state: int | None = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    @abstractmethod
    def adapt(self, problem: Problem) -> Any:
        """Fit a classifier for the target. `fit` calls this whenever there is a target.

        Parameters
        ----------
        problem : Problem
            The sources and the target. ``problem.finite()`` has them as plain arrays.

        Returns
        -------
        classifier
            A fitted scikit-learn classifier. It is given rows like ``problem.finite().X_target``,
            and its classes are those of ``problem.y``. Unless this method sets ``proportions_``,
            that is the mean of its probabilities for the target.
        """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        X_target: Any = None,
        sample_domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from the labelled rows, and adapt to the target.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The sources' rows.
        y : array_like
            Their labels.
        X_target : array, sparse matrix or data frame, optional
            The target's rows. With no target, this is plain training on the source.
        sample_domain : array_like, optional
            Each row's source. A negative number marks a target row stacked in ``X``, whose ``y``
            is ignored.
        sample_weight : array_like, optional
            A weight for each row of ``X``.
        """
        return self._fit_rows(separate(X, y, X_target, sample_domain, sample_weight))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Class probabilities for rows of the target domain, whether or not `fit` saw them."""
        check_is_fitted(self)
        return self._in_chunks(self._proba, self._model, X)

    def predict(self, X: ArrayLike) -> Array:
        """Each row's class: the most probable, unless your own estimator decides otherwise."""
        check_is_fitted(self)
        return self.classes_[self._in_chunks(self._decide, self._model, X)]

    def _fit_source_only(self, problem: Problem) -> Any:
        return fit_classifier(self.estimator, problem.finite(), self._seed())

    def _proba(self, model: Any, matrix: Matrix, rows: Any) -> Floats:
        """A model's probabilities for a chunk, given encoded and in the user's own container."""
        return model.proba(self._columns.finite(matrix))

    def _decide(self, model: Any, matrix: Matrix, rows: Any) -> Ints:
        if isinstance(model, Wrapped | Calibrated):
            return model.decide(self._columns.finite(matrix))
        return self._proba(model, matrix, rows).argmax(axis=1)

    def _check_params(self) -> None:
        """Raise `InputError` for an argument of the constructor that cannot be used."""

    def _fit_rows(self, rows: Rows) -> Self:
        self._check_params()
        return self._fit_problem(encode_problem(rows), self.adapt)

    def _fit_problem(self, problem: Problem, adapt: Callable[[Problem], Any]) -> Self:
        self._forget()
        self._columns, n_target = problem.columns, len(problem.X_target)
        model = adapt(problem) if n_target else self._fit_source_only(problem)
        indices = np.arange(problem.n_classes)
        self._model = Wrapped.of(model, indices) if hasattr(model, "classes_") else model
        if not hasattr(self._model, "proba"):
            raise InputError(
                f"{type(self).__name__}.adapt must return a fitted classifier, not {model!r}."
            )
        if n_target:
            remembered = sample_rows(n_target, _REMEMBERED_ROWS, seed=0).rows
            self._target_sample = take_rows(problem.target_rows, remembered)
            if not hasattr(self, "proportions_"):
                proba = self._in_chunks(self._proba, self._model, problem.target_rows)
                self.proportions_ = np.average(proba, axis=0, weights=problem.target_weights)
        self._remember(problem)
        self.classes_ = problem.classes
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy on the rows with a label. With the target's, this is an oracle's figure."""
        predicted, labels = self.predict(X), as_labels(y, "y")
        if len(labels) != len(predicted):
            raise InputError(f"X has {len(predicted)} rows but y has {len(labels)} labels.")
        if not (known := ~is_missing(labels)).any():
            raise InputError("y has no label to score against.")
        given, classes = set(labels[known].tolist()), self.classes_.tolist()
        if given.isdisjoint(classes) and {*map(str, given)} & {*map(str, classes)}:
            raise InputError(f"y holds {describe(given)}, but the classes are {describe(classes)}.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == labels[known], weights=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

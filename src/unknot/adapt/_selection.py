"""Grid search without target labels."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline

from unknot._errors import DataWarning, InputError, UnknotWarning
from unknot._labels import as_labels, encode, find_classes
from unknot._typing import Ints
from unknot.adapt._base import Adapter
from unknot.data._arguments import is_target
from unknot.data._containers import count_rows
from unknot.data._folds import folds_of


class SourceKFold(BaseCrossValidator):
    """Stratified folds of the source rows. Every target row trains, and none is scored.

    Parameters
    ----------
    sample_domain : array_like or None
        The same array that ``fit`` gets. None only if the target is passed as ``X_target``, so that
        every row is a source row.
    n_splits : int
        The number of folds.
    random_state : int
        Seeds the folds.
    """

    def __init__(
        self, sample_domain: ArrayLike | None, n_splits: int = 5, random_state: int = 0
    ) -> None:
        self.sample_domain = sample_domain
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        everything = source = np.arange(count_rows(X))
        if self.sample_domain is not None:
            domains = as_labels(self.sample_domain, "sample_domain")
            if len(domains) != len(everything):
                raise InputError(
                    f"X has {len(everything)} rows but sample_domain has {len(domains)}."
                )
            source = np.flatnonzero(~is_target(domains))
        if not 2 <= self.n_splits <= len(source):
            raise InputError(f"n_splits must be between 2 and the {len(source)} source rows.")
        labels = np.zeros(len(source)) if y is None else as_labels(y, "y")[source]
        codes = encode(labels, find_classes(labels, "y"), "y")
        for held_out in folds_of(codes, self.n_splits, self.random_state):
            yield np.delete(everything, source[held_out]), source[held_out]


def label_free_scorer(estimator: Any, X: ArrayLike, y: ArrayLike) -> float:
    """Reverse validation, for ``scoring=`` in a grid search. ``X``, ``y`` are held-out source rows.

    The fitted adapter labels its target. A copy learns from those labels and adapts back to
    ``X``, where the truth is known. The score is its accuracy there: a way to rank settings, not
    an estimate of target accuracy.
    """
    adapter = estimator
    if isinstance(estimator, Pipeline):
        adapter = estimator[-1]
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
    if not (isinstance(adapter, Adapter) and hasattr(adapter, "_target_sample")):
        raise InputError("label_free_scorer needs an unknot adapter that was fitted with a target.")
    if len(set(adapter._n_rows)) == 1:
        warnings.warn(
            "The target is exactly as long as the training fold. If X_target is as long as X, the "
            "search has split it: pass X_target=unknot.Target(rows) to keep it whole.",
            UnknotWarning,
            stacklevel=2,
        )
    target = adapter._target_sample
    guessed = adapter.predict(target)
    predicted = guessed[:1]
    if len(set(guessed)) > 1:
        reverse = clone(adapter)
        if "source_weights" in reverse.get_params(deep=False):
            reverse.set_params(source_weights="uniform")
        with warnings.catch_warnings():
            # Cautions about the guessed labels would read as if they were about the user's data.
            warnings.simplefilter("ignore", DataWarning)
            predicted = reverse.fit(target, guessed, X_target=X).predict(X)
    return float(np.mean(predicted == as_labels(y, "y")))

"""Two baselines of Redko et al. that are no adapters of ours."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from unknot._typing import Floats, Ints
from unknot.adapt import largest_shares
from unknot.experiments._jcpot_tasks import LabelShiftTask


class Scott:
    """Logistic regression, moved to the mix that `largest_shares` gives."""

    def fit(self, X: Floats, y: Ints, X_target: Floats, domains: Any = None) -> Self:
        self._model = _logistic().fit(X, y)
        self.classes_, counts = np.unique(y, return_counts=True)
        held_out = cross_val_predict(_logistic(), X, y, cv=_folds(), method="predict_proba")
        shares = largest_shares(held_out, y, self._model.predict_proba(X_target))
        self.proportions_ = shares / shares.sum()
        self._weights = self.proportions_ / counts
        return self

    def score(self, X: Floats, y: Ints) -> float:
        best = (self._model.predict_proba(X) * self._weights).argmax(axis=1)
        return float(np.mean(self.classes_[best] == y))


def target_only(task: LabelShiftTask) -> float:
    """An oracle: the cross-validated accuracy of logistic regression on the target's own labels."""
    X, y = task.X_target, task.y_target
    right = 0
    for train, test in _folds().split(X):
        is_mixed = len(np.unique(y[train])) > 1
        guesses = _logistic().fit(X[train], y[train]).predict(X[test]) if is_mixed else y[train[0]]
        right += int(np.sum(guesses == y[test]))
    return right / len(y)


def _logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


def _folds() -> KFold:
    return KFold(5, shuffle=True, random_state=0)

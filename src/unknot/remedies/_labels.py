"""An adapted model that has also learnt from some labelled target rows."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse

from unknot._labels import MISSING
from unknot._storable import storable
from unknot._typing import Floats, Ints, normalised
from unknot.data._folds import copies, folds_of
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.data._sampling import sample_rows
from unknot.learners._blend import Blend
from unknot.remedies._adapted import Predictor
from unknot.remedies._residuals import Residuals

_FOLDS, _RESIDUAL_FOLDS, _MOST_CENTRES = 3, 10, 500
_LABELLED_SHARE = 0.375
"""What a hundred labelled rows weigh, beside the whole source. It grows as their square root."""


@storable("remedies.taught")
@dataclass
class Taught:
    adapted: Predictor
    retrained: Blend
    """One member, fitted again on the source and the labelled rows."""
    units: Floats
    importances: Floats
    balance: float
    """What the model's opinion is multiplied by, to count beside the columns that matter."""
    residuals: Residuals
    floor: float = 1e-3
    rivals: list[Predictor] = field(default_factory=list)
    """The other remedies that the labels gave a share to."""

    @classmethod
    def fit(
        cls,
        adapted: Predictor,
        rivals: list[Predictor],
        blend: Blend,
        problem: Problem,
        labels: Ints,
        seed: int,
    ) -> tuple[Self, Floats]:
        """Also gives the target's probabilities, each from a fit without that row's label."""
        known = np.flatnonzero(labels != MISSING)
        X, rows, y = problem.X_target, problem.target_rows, labels[known]
        points = blend.embedding.points(X)
        units = np.maximum(points.std(axis=0), 0.2)
        units[np.count_nonzero(blend.embedding.cardinalities == 0) :] = 1
        retrained = _retrained(blend, problem, X[known], y, seed)
        own, again = adapted.proba(X, rows), retrained.proba(X, None)
        importances = _importances(blend)
        spread = np.linalg.norm(points.std(axis=0) / units * importances)
        balance = float(spread / (2 * own.std(axis=0).max() + 1e-6))
        taught = cls(adapted, retrained, units, importances, balance, Residuals(np.ones(2), []))

        for fold in folds_of(np.zeros_like(y), _FOLDS, seed, copies(X[known])):
            rest = np.delete(known, fold)
            model = _retrained(blend, problem, X[rest], labels[rest], seed)
            again[known[fold]] = model.proba(X[known[fold]], None)
        views, priors = taught._inputs(X, own, again, [each.proba(X, rows) for each in rivals])

        def residuals_of(rows: Ints) -> Residuals:
            truth = np.eye(problem.n_classes)[labels[rows]]
            return Residuals.fit([v[rows] for v in views], [p[rows] for p in priors], truth)

        centres = known[sample_rows(y, _MOST_CENTRES, seed).rows]
        taught.residuals = residuals_of(centres)
        scores = taught.residuals.scores(views, priors)
        # Its settings are chosen on the labels too, so leaving one row out would still flatter it.
        for fold in folds_of(np.zeros_like(centres), _RESIDUAL_FOLDS, seed, copies(X[centres])):
            at, rest = centres[fold], np.delete(centres, fold)
            inputs = [v[at] for v in views], [p[at] for p in priors]
            scores[at] = residuals_of(rest).scores(*inputs) if len(rest) else own[at]
        shares = taught.residuals.shares.reshape(-1, 2)
        is_used = np.r_[True, shares[1:].any(axis=1)]
        taught.rivals = [*compress(rivals, is_used[1:])]
        taught.residuals.shares = shares[is_used].ravel()
        return taught, normalised(np.maximum(scores, taught.floor))

    def proba(self, X: Matrix, rows: Any) -> Floats:
        own, *others = (each.proba(X, rows) for each in (self.adapted, *self.rivals))
        inputs = self._inputs(X, own, self.retrained.proba(X, None), others)
        return normalised(np.maximum(self.residuals.scores(*inputs), self.floor))

    def _inputs(
        self, X: Matrix, own: Floats, again: Floats, others: list[Floats]
    ) -> tuple[list[Floats], list[Floats]]:
        """Rows may be alike in all columns, in those that matter, in what the model says of
        them, or in both. The last view learns a class that has changed its meaning."""
        points = (self.retrained.embedding.points(X) / self.units).astype(float)
        weighted = points * self.importances
        views = [points, weighted, np.c_[weighted, self.balance * own]] if points.shape[1] else []
        return [*views, own], [p for each in (own, *others) for p in (each, (each + again) / 2)]


def _retrained(blend: Blend, problem: Problem, X: Matrix, y: Ints, seed: int) -> Blend:
    weight = _LABELLED_SHARE * problem.weights.sum() / (10 * np.sqrt(max(len(y), 100)))
    words = None if X.sparse is None else sparse.vstack([problem.X.sparse, X.sparse], format="csr")
    both = replace(
        problem,
        X=Matrix(np.vstack([problem.X.dense, X.dense]), words),
        y=np.r_[problem.y, y],
        weights=np.r_[problem.weights, np.full(len(y), max(weight, 1))],
    )
    has_trees = blend.weights.get("trees", 0) >= blend.weights["linear"]
    return Blend.fit(both, blend.embedding, ["trees" if has_trees else "linear"], None, seed)


def _importances(blend: Blend) -> Floats:
    """For each coordinate, the root of how often the trees split on its column."""
    embedding, trees = blend.embedding, blend.trees
    splits = np.ones(len(embedding.cardinalities)) + (trees.n_splits if trees else 0)
    is_number, widths = embedding.cardinalities == 0, [len(codes) for codes in embedding.common]
    return np.sqrt(np.r_[splits[is_number], np.repeat(splits[~is_number], widths)])

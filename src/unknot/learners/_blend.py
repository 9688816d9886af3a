"""The classifier that adaptation starts from: a weighted mean of a few unlike members."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from unknot._errors import InputError
from unknot._storable import storable
from unknot._threads import meanwhile
from unknot._typing import Floats, Ints, normalised
from unknot.data._columns import Columns
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._embedding import Embedding, on_sphere
from unknot.learners._kernel_ridge import KernelRidge
from unknot.learners._linear import Linear
from unknot.learners._trees import Trees
from unknot.learners._user_model import UserModel
from unknot.learners._word_scales import fit_on_words
from unknot.outcomes._batch import Batch
from unknot.outcomes._calibration import Calibration
from unknot.outcomes._metrics import brier

LIFT = 1.5
SHARPNESS = 6.0
"""Turns ridge scores into log-probabilities, before any calibration."""
_KERNEL_ROWS, _MOST_CLASSES_FOR_TREES = 10_000, 30
_SHARES = {"yours": 1.0, "trees": 0.5, "linear": 0.25, "kernel": 0.25}
"""The members' weights, before cross-validation lowers those of the weaker ones."""
_SKILL_SCALE = 0.15
_FEW_ROWS = 600
"""What flexible models learn from so few rows travels badly, and the linear share is doubled."""


@storable("learners.blend")
@dataclass
class Blend:
    embedding: Embedding
    weights: dict[str, float]
    """Only the members named here are consulted."""
    yours: UserModel | None = None
    trees: Trees | None = None
    linear: Linear | None = None
    kernel: KernelRidge | None = None
    kernel_calibration: Calibration | None = None
    power: float = 1.0
    """Calibrates the mean, without changing a decision."""
    lift: float = LIFT
    sharpness: float = SHARPNESS

    @classmethod
    def outline(cls, problem: Problem, estimator: Any) -> Self:
        """With its members named, and none fitted. ``estimator`` is as in `SourceFit.of`."""
        names = ["linear"]
        if problem.X.dense.shape[1]:
            has_trees = problem.n_classes <= _MOST_CLASSES_FOR_TREES or estimator == "trees"
            names += ["kernel", *["trees"] * has_trees]
        embedding = Embedding.fit(problem.X, problem.columns.cardinalities)
        identity = Calibration.identity(problem.n_classes) if "kernel" in names else None
        return cls(embedding, equal_shares(names, estimator), kernel_calibration=identity)

    @classmethod
    def fit(
        cls,
        problem: Problem,
        embedding: Embedding,
        names: Collection[str],
        yours: UserModel | None,
        seed: int,
    ) -> Self:
        X, y, weights, n_classes = problem.X, problem.y, problem.weights, problem.n_classes
        blend = cls(embedding, dict.fromkeys(names, 1 / len(names)), yours)
        grow = partial(Trees.fit, X.dense, y, weights, n_classes, embedding.cardinalities, seed)
        trees = meanwhile(grow, X.dense.size) if "trees" in names else lambda: None
        points = on_sphere(embedding.points(X), LIFT)
        if "linear" in names:
            wide = embedding.wide(X)
            design = sparse.hstack([points, *wide], "csr") if wide else points
            if X.sparse is None:
                blend.linear = Linear.fit(design, y, weights, n_classes, linear_strength(points))
            else:
                words = slice(points.shape[1], points.shape[1] + X.sparse.shape[1])
                blend.linear = fit_on_words(sparse.csr_array(design), words, y, weights, n_classes)
        if "kernel" in names:
            sample, rows = problem.sample(_KERNEL_ROWS, seed)
            truth = np.eye(n_classes)[sample.y]
            blend.kernel = KernelRidge.fit(points[rows], truth, sample.weights, seed)
            blend.kernel_calibration = Calibration.identity(n_classes)
        blend.trees = trees()
        return blend

    def fitted(self, problem: Problem, seed: int) -> Self:
        """With the members fitted again, and all that cross-validation chose as it is."""
        learnt = {name: vars(self)[name] for name in ("weights", "power", "kernel_calibration")}
        return replace(self.fit(problem, self.embedding, self.weights, self.yours, seed), **learnt)

    def validated(
        self, votes: dict[str, Floats], problem: Problem
    ) -> tuple[dict[str, Any], dict[str, Floats]]:
        """The fields that held-out ``votes`` choose, and those votes as they then are."""
        y, weights, kernel = problem.y, problem.weights, None
        if "kernel" in votes:
            kernel = Calibration.fit([votes["kernel"]], y, weights)
            votes = votes | {"kernel": kernel.apply([votes["kernel"]])}
        # Brier's skill score is 1 if every row is certain and right, and 0 for the class mix alone.
        losses = np.array([np.average(brier(each, y), weights=weights) for each in votes.values()])
        skills = 1 - losses / max(1 - float(np.sum(problem.proportions**2)), 1e-12)
        priors = _SHARES | {"linear": _SHARES["linear"] * (1 + _FEW_ROWS / len(y))}
        shares = softmax(skills / _SKILL_SCALE + np.log([priors[name] for name in votes])) + 1e-9
        members = dict(zip(votes, (shares / shares.sum()).tolist(), strict=True))
        mean = replace(self, weights=members).combine(votes)
        power = np.clip(Calibration.fit([mean], y, weights, biased=False).sharpness[0], 0.5, 2)
        return {"weights": members, "power": float(power), "kernel_calibration": kernel}, votes

    def blind_votes(self, problem: Problem, n_rows: int) -> Floats:
        return np.full((n_rows, problem.n_classes), 1 / problem.n_classes)

    def votes(self, X: Matrix, rows: Any) -> dict[str, Floats]:
        """Each member's probabilities. ``rows`` is ``X`` in the user's own container."""
        votes = {}
        if self.yours and "yours" in self.weights:
            votes["yours"] = self.yours.proba(X, rows)
        if self.trees and "trees" in self.weights:
            votes["trees"] = self.trees.proba(X.dense)
        if len(votes) == len(self.weights):
            return votes
        points = on_sphere(self.embedding.points(X), self.lift)
        if self.linear and "linear" in self.weights:
            scores, start = self.linear.intercepts, 0
            for block in (points, *self.embedding.wide(X)):
                scores = scores + block @ self.linear.coefficients[start : start + block.shape[1]]
                start += block.shape[1]
            votes["linear"] = softmax(scores, axis=1)
        if self.kernel and self.kernel_calibration and "kernel" in self.weights:
            outputs = softmax(self.sharpness * self.kernel.scores(points), axis=1)
            votes["kernel"] = self.kernel_calibration.apply([outputs])
        return votes

    def combine(self, votes: dict[str, Floats]) -> Floats:
        mean = np.sum([weight * votes[name] for name, weight in self.weights.items()], axis=0)
        return mean if self.power == 1 else normalised(mean**self.power)

    def output(self, votes: dict[str, Floats]) -> Floats:
        """What a user is given."""
        return self.combine(votes)

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return self.combine(self.votes(X, rows))

    def decide(self, X: Matrix, rows: Any, outputs: Floats | None = None) -> Ints:
        """A user's model, while it is alone, decides for itself."""
        if self.yours and self.weights.keys() == {"yours"}:
            return self.yours.decide(X, rows)
        return self.decide_from(self.proba(X, rows) if outputs is None else outputs)

    def decide_from(self, outputs: Floats) -> Ints:
        """From adapted probabilities, which meet any threshold that a user's model has."""
        return self.yours.decide_from(outputs) if self.yours else outputs.argmax(axis=1)

    @property
    def own_columns(self) -> Columns | None:
        """The encoding, if a member reads the user's own rows."""
        is_asked = self.yours and self.yours.takes_own_columns and "yours" in self.weights
        return self.yours.columns if self.yours and is_asked else None

    def batch(self, X: Matrix, rows: Any) -> Batch:
        outputs = self.proba(X, rows)
        return Batch.of(outputs, self.decide(X, rows, outputs))

    def only(self, *names: str) -> Self:
        """Some of the members, alone."""
        total = sum(self.weights[name] for name in names)
        return replace(self, weights={n: self.weights[n] / total for n in names}, power=1.0)


def equal_shares(names: list[str], estimator: Any) -> dict[str, float]:
    """Of these members, and of a user's own model if ``estimator`` is one."""
    if estimator == "trees" and "trees" not in names:
        raise InputError('The "trees" need dense columns. For words or sparse rows, use "linear".')
    names = names if isinstance(estimator, str | None) else [*names, "yours"]
    return dict.fromkeys(names, 1 / len(names))


def linear_strength(points: Floats) -> float:
    return float(10 / (points.var(axis=0).sum() + 1e-3))

"""The regressor that adaptation starts from."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from scipy.stats import skew
from sklearn.linear_model import Ridge, RidgeCV

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._blend import Blend, equal_shares
from unknot.learners._embedding import Embedding, on_sphere
from unknot.learners._kernel_ridge import KernelRidge
from unknot.learners._source_fit import SourceFit
from unknot.learners._trees import Trees
from unknot.outcomes._amounts import Amounts
from unknot.outcomes._batch import Batch

_SHARES = {"yours": 2.0, "trees": 1.0, "median": 3.0, "hybrid": 2.0, "kernel": 1.5, "linear": 1.0}
"""The members' weights, before cross-validation lowers those of the weaker ones."""
_ERROR_SCALE = 0.15
_STRAYING, _SKEWED, _SEARCHED_ROWS = 2.0, 2.0, 10_000
_PENALTIES = np.logspace(-2.5, 1, 8)
_MEAN = {"objective": "l2", "learning_rate": 0.15}
_MEDIAN = {"objective": "l1", "extra_trees": True, "learning_rate": 0.225}


@storable("learners.regressor")
@dataclass(kw_only=True)
class Regressor(Blend):
    """A blend whose votes are numbers. Its ``proba`` is of the outcome's strata.

    Its members are boosted ``trees``, others for the ``median``, ridge regression (``linear``),
    the ``hybrid`` of that with trees on its residuals, and ``kernel`` ridge regression.

    Attributes
    ----------
    bend : all members but ``trees`` learn a skewed outcome as asinh(y / bend). 0 if none do.
    centre, scale : they standardise what those members learn.
    limits : no outcome of the source's sign gets a prediction of the other.
    straying : how far the linear members may stray from the trees before they fade out.
    """

    amounts: Amounts
    bend: float
    centre: float
    scale: float
    limits: tuple[float, float]
    straying: dict[str, float] = field(default_factory=dict)
    slopes: Floats = field(default_factory=lambda: np.empty(0))
    intercept: float = 0.0
    median: Trees | None = None
    residual: Trees | None = None

    @classmethod
    def outline(cls, problem: Problem, estimator: Any) -> Self:
        y, has_columns = problem.outcomes, bool(problem.X.dense.shape[1])
        names = ["linear", *["trees", "median", "hybrid", "kernel"] * has_columns]
        is_skewed = y.min() > 0 and skew(y / y.max()) > _SKEWED
        bend = float(np.quantile(y, 0.1)) * is_skewed
        learnt = np.arcsinh(y / bend) if bend else y
        return cls(
            Embedding.fit(problem.X, problem.columns.cardinalities),
            equal_shares(names, estimator),
            amounts=Amounts.learn(y),
            bend=bend,
            centre=float(learnt.mean()),
            scale=float(learnt.std()),
            limits=(0.0 if y.min() >= 0 else -np.inf, 0.0 if y.max() <= 0 else np.inf),
        )

    def fitted(self, problem: Problem, seed: int) -> Self:
        X, y, weights, own = problem.X, problem.outcomes, problem.weights, replace(self)
        z = ((np.arcsinh(y / self.bend) if self.bend else y) - self.centre) / self.scale
        points, (sample, rows) = self.embedding.points(X), problem.sample(_SEARCHED_ROWS, seed)
        own.intercept, own.slopes = _ridge(points, self.embedding.wide(X), z, weights, rows)
        if "trees" not in self.weights:
            return own
        cardinalities = self.embedding.cardinalities
        grow = partial(Trees.fit_amounts, X.dense, weights, cardinalities, seed)
        own.trees, own.median = grow(y, _MEAN), grow(z, _MEDIAN)
        rest = z - own._linear(X, points)
        robust = {"objective": "huber", "alpha": np.abs(rest).mean() + 1e-9, "learning_rate": 0.225}
        own.residual = grow(rest, robust)
        own.kernel = KernelRidge.fit(
            on_sphere(points[rows], self.lift), z[rows, None], sample.weights, seed
        )
        return own

    def validated(
        self, votes: dict[str, Floats], problem: Problem
    ) -> tuple[dict[str, Any], dict[str, Floats]]:
        straying = _straying(votes, self.amounts)
        return {"weights": _weights(votes, problem), "straying": straying}, votes

    def blind_votes(self, problem: Problem, n_rows: int) -> Floats:
        return np.full(n_rows, problem.outcomes.mean())

    def votes(self, X: Matrix, rows: Any) -> dict[str, Floats]:
        wanted, votes = self.weights.keys(), {}
        if wanted - {"yours", "trees"}:
            points = self.embedding.points(X).astype(float)
            learnt = {"linear": self._linear(X, points)}
            if self.residual and "hybrid" in wanted:
                learnt["hybrid"] = learnt["linear"] + self.residual.scores(X.dense)[:, 0]
            if self.median and "median" in wanted:
                learnt["median"] = self.median.scores(X.dense)[:, 0]
            if self.kernel and "kernel" in wanted:
                learnt["kernel"] = self.kernel.scores(on_sphere(points, self.lift))[:, 0]
            for name in wanted & learnt.keys():
                vote = self.centre + self.scale * learnt[name]
                votes[name] = self.bend * np.sinh(vote.clip(-1, 20)) if self.bend else vote
        if self.trees and "trees" in wanted:
            votes["trees"] = self.trees.scores(X.dense)[:, 0]
        if self.yours and "yours" in wanted:
            votes["yours"] = self.yours.predict(X, rows)
        return votes

    def output(self, votes: dict[str, Floats]) -> Floats:
        """A user's model, while it is alone, is taken at its word."""
        if self.weights.keys() == {"yours"}:
            return votes["yours"]
        votes = dict(votes)
        for name in self.straying.keys() & self.weights.keys() if "trees" in self.weights else ():
            # Off its support a linear model explodes, which shows against the trees.
            gap = votes[name] - votes["trees"]
            votes[name] = votes["trees"] + gap / (1 + (gap / self.straying[name]) ** 8)
        return np.sum([w * votes[name] for name, w in self.weights.items()], 0).clip(*self.limits)

    def predict(self, X: Matrix, rows: Any) -> Floats:
        return self.output(self.votes(X, rows))

    def combine(self, votes: dict[str, Floats]) -> Floats:
        return self.amounts.chances(self.output(votes))

    def decide_from(self, outputs: Floats) -> Ints:
        """The stratum of the prediction, which is the median of its chances."""
        return np.sum(outputs.cumsum(axis=1)[:, :-1] < 0.5, axis=1)

    def batch(self, X: Matrix, rows: Any) -> Batch:
        return self.amounts.batch(self.predict(X, rows))

    def _linear(self, X: Matrix, points: Floats) -> Floats:
        total, start = np.full(len(X), self.intercept), 0
        for block in (points, *self.embedding.wide(X)):
            total += block @ self.slopes[start : start + block.shape[1]]
            start += block.shape[1]
        return total


def _ridge(
    points: Floats, wide: list[sparse.csr_array], y: Floats, weights: Floats, searched: Ints
) -> tuple[float, Floats]:
    """The penalty of the dense columns is chosen by leaving rows out. Words fit what is left."""
    intercept, slopes = float(np.average(y, weights=weights)), np.zeros(points.shape[1])
    if points.shape[1] and len(y) > 2:
        search = RidgeCV(len(searched) * _PENALTIES)
        search.fit(points[searched].astype(float), y[searched], weights[searched])
        dense = Ridge(search.alpha_).fit(points.astype(float), y, weights)
        intercept, slopes = float(dense.intercept_), dense.coef_
    if not wide:
        return intercept, slopes
    rest = Ridge(1.0, solver="lsqr")
    rest.fit(sparse.hstack(wide, "csr", float), y - intercept - points @ slopes, weights)
    return intercept + float(rest.intercept_), np.r_[slopes, rest.coef_]


@dataclass(frozen=True, eq=False)
class RegressionFit(SourceFit):
    """Its ``outputs`` are of strata, and its ``predicted`` the held-out numbers behind them."""

    model: Regressor
    blend: Regressor
    kind = Regressor

    def _held_out(self) -> tuple[Batch, Ints]:
        amounts, y = self.model.amounts, self.source.outcomes
        return amounts.batch(self.model.output(self.votes), y), amounts.strata(y)

    def _losses(self) -> Floats:
        return np.abs(self.reference.batch.errors)


def _weights(votes: dict[str, Floats], problem: Problem) -> dict[str, float]:
    """By absolute and squared error alike. The first alone would predict 0 for rare demand."""
    errors = (np.array([*votes.values()]) - problem.outcomes) / problem.outcomes.std()
    sizes = [np.average(np.abs(errors) ** p, 1, problem.weights) ** (1 / p) for p in (1, 2)]
    scores = -np.log(np.array(sizes) + 1e-9).mean(axis=0) / _ERROR_SCALE
    shares = softmax(scores + np.log([_SHARES[name] for name in votes])) + 1e-12
    return dict(zip(votes, (shares / shares.sum()).tolist(), strict=True))


def _straying(votes: dict[str, Floats], amounts: Amounts) -> dict[str, float]:
    return {
        name: float(_STRAYING * np.quantile(np.abs(votes[name] - votes["trees"]), 0.9))
        + 1e-9 * amounts.spread
        for name in ("linear", "hybrid")
        if "trees" in votes
    }

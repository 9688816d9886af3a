"""The regressor that adaptation starts from, and its cross-fitting."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from scipy.stats import skew
from sklearn.linear_model import Ridge, RidgeCV

from unknot._errors import InputError
from unknot._parallel import map_tasks
from unknot._storable import storable
from unknot._threads import threads_for
from unknot._typing import Floats, Ints
from unknot.data._copies import sorted_by_value, true_copies, without_copies
from unknot.data._folds import folds_of, kept_together
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._blend import Blend
from unknot.learners._embedding import Embedding, on_sphere
from unknot.learners._kernel_ridge import KernelRidge
from unknot.learners._reference import SAMPLED_ROWS, Reference
from unknot.learners._source_fit import SourceFit
from unknot.learners._trees import Trees
from unknot.learners._user_model import UserModel
from unknot.outcomes._amounts import Amounts
from unknot.outcomes._batch import Batch

_SHARES = {"yours": 2.0, "trees": 1.0, "median": 3.0, "hybrid": 2.0, "kernel": 1.5, "linear": 1.0}
"""The members' weights, before cross-validation lowers those of the weaker ones."""
_ERROR_SCALE = 0.15
_STRAYING, _SKEWED, _SEARCHED_ROWS = 2.0, 2.0, 10_000
_PENALTIES = np.logspace(-2.5, 1, 8)
_MEDIAN = {"objective": "l1", "extra_trees": True, "learning_rate": 0.15}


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
    def outline(cls, problem: Problem, names: Collection[str]) -> Self:
        y = problem.outcomes
        is_skewed = y.min() > 0 and skew(y / y.max()) > _SKEWED
        bend = float(np.quantile(y, 0.1)) * is_skewed
        learnt = np.arcsinh(y / bend) if bend else y
        return cls(
            Embedding.fit(problem.X, problem.columns.cardinalities),
            dict.fromkeys(names, 1 / len(names)),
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
        own.trees, own.median = grow(y, {"objective": "l2"}), grow(z, _MEDIAN)
        rest = z - own._linear(X, points)
        robust = {"objective": "huber", "alpha": np.abs(rest).mean() + 1e-9, "learning_rate": 0.15}
        own.residual = grow(rest, robust)
        own.kernel = KernelRidge.fit(
            on_sphere(points[rows], self.lift), z[rows, None], sample.weights, seed
        )
        return own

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

    def mean_of(self, votes: dict[str, Floats]) -> Floats:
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
        return self.mean_of(self.votes(X, rows))

    def combine(self, votes: dict[str, Floats]) -> Floats:
        return self.amounts.chances(self.mean_of(votes))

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

    @classmethod
    def of(cls, problem: Problem, estimator: Any, seed: int) -> tuple[Self, Floats]:
        """Fit on the problem's source alone. Also gives every source row's held-out prediction."""
        groups = true_copies(problem.X)
        values = np.unique(problem.outcomes, return_inverse=True)[1]
        distinct = without_copies(groups * len(values) + values, problem.weights)
        distinct = sorted_by_value(distinct, problem.X)
        kept = replace(problem.with_source(distinct.rows), weights=distinct.weights)
        has_columns, is_own = bool(kept.X.dense.shape[1]), not isinstance(estimator, str | None)
        if estimator == "trees" and not has_columns:
            raise InputError(
                'The "trees" need dense columns. For words or sparse rows, use "linear".'
            )
        names = ["linear", *["trees", "median", "hybrid", "kernel"] * has_columns]
        outline = Regressor.outline(kept, [*names, *["yours"] * is_own])
        yours = UserModel.fit(estimator, problem, seed) if is_own else None

        def without(held_out: Ints) -> tuple[Regressor, dict[str, Floats]]:
            rest = np.delete(np.arange(len(kept.y)), held_out)
            fold = outline.fitted(kept.with_source(rest) if len(rest) > 1 else kept, seed)
            if not len(held_out):
                return replace(fold, yours=yours), {}
            if yours:  # It is fitted on the rows as they were given.
                given = problem.with_source(np.flatnonzero(~np.isin(distinct.places, held_out)))
                fold.yours = UserModel.fit(estimator, given, seed, like=yours)
            tested = kept.with_source(held_out)
            return fold, fold.votes(tested.X, tested.rows)

        n_folds = 5 if len(kept.y) < 1_000 else 3 if len(kept.y) < 20_000 else 2
        held_out = folds_of(
            kept.y, n_folds, seed, kept_together(groups[distinct.rows], kept.groups)
        )
        in_threads = yours is None and threads_for(kept.X.dense.size) == 1
        work = [np.empty(0, int), *held_out]
        fitted = map_tasks(without, work, "Cross-fitting", in_threads=in_threads)
        (blend, *folds), (_, *parts) = zip(*fitted, strict=True)
        order = np.argsort(np.concatenate(held_out))
        votes = {n: np.concatenate([part[n] for part in parts])[order] for n in outline.weights}

        learnt = {"weights": _weights(votes, kept), "straying": _straying(votes, blend.amounts)}
        blend, *folds = (replace(each, **learnt) for each in (blend, *folds))
        model = blend if estimator is None else blend.only("yours" if is_own else estimator)
        sample, rows = kept.sample(SAMPLED_ROWS, seed)
        fit = cls(sample, model, blend, {n: vote[rows] for n, vote in votes.items()}, folds, None)
        return fit, model.mean_of(votes)[distinct.places]

    @cached_property
    def reference(self) -> Reference:
        source = self.source
        batch = self.model.amounts.batch(self.model.mean_of(self.votes), source.outcomes)
        strata = self.model.amounts.strata(source.outcomes)
        reference = Reference.of(replace(batch, weights=source.weights), strata)
        return replace(reference, domains=source.domains, groups=source.groups)

    @cached_property
    def at_its_best(self) -> Self:
        own, blended = (np.abs(fit.reference.batch.errors) for fit in (self, self.blended))
        saved = self.source.weights * (own - blended)
        return self.blended if saved.mean() > 2 * saved.std() / np.sqrt(len(saved)) + 1e-9 else self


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

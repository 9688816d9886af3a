"""A model fitted here, with what it says of source rows that it did not see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from unknot._typing import Floats, Ints
from unknot.data._containers import take_rows
from unknot.data._copies import sorted_by_value, true_copies, without_copies
from unknot.data._folds import kept_together
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._blend import Blend
from unknot.learners._cross_fitting import cross_fit
from unknot.learners._reference import SAMPLED_ROWS, Reference
from unknot.learners._user_model import UserModel
from unknot.outcomes._batch import Batch
from unknot.outcomes._calibration import Calibration
from unknot.outcomes._metrics import brier


@dataclass(frozen=True, eq=False)
class SourceFit:
    """It is fitted once, and serves any number of targets.

    Attributes
    ----------
    source : a weighted sample of the labelled rows.
    model : the classifier to adapt: ``blend``, or the one member of it that the user chose.
    votes : each member's held-out outputs for ``source``.
    folds : the blends that gave those.
    own_decisions : a user's model's held-out ``predict``, which may differ from its highest score.
    """

    source: Problem
    model: Blend
    blend: Blend
    votes: dict[str, Floats]
    folds: list[Blend]
    own_decisions: Ints | None
    kind: ClassVar[type[Blend]] = Blend

    @classmethod
    def of(cls, problem: Problem, estimator: Any, seed: int) -> tuple[Self, Floats]:
        """Fit on the problem's source alone. Also gives every source row's held-out outputs.

        ``estimator`` is None, "linear", "trees", or a user's model, which may be frozen.
        """
        groups, labels = true_copies(problem.X), np.unique(problem.truth, return_inverse=True)[1]
        distinct = without_copies(groups * len(labels) + labels, problem.weights)
        distinct = sorted_by_value(distinct, problem.X)
        kept = replace(problem.with_source(distinct.rows), weights=distinct.weights)
        together = kept_together(groups[distinct.rows], kept.groups)
        outline = cls.kind.outline(kept, estimator)
        blend, votes, folds, own = cross_fit(
            outline, kept, estimator, together, seed, given=(problem, distinct.places)
        )
        sample, rows = kept.sample(SAMPLED_ROWS, seed)
        sampled = {name: vote[rows] for name, vote in votes.items()}
        fit = cls(sample, blend, blend, sampled, folds, None if own is None else own[rows])
        if estimator is not None:
            fit = replace(
                fit, model=blend.only(estimator if isinstance(estimator, str) else "yours")
            )
        return fit, fit.model.output(votes)[distinct.places]

    def refitted(self, rows: Ints, estimator: Any, seed: int) -> Self:
        """On these rows of ``source`` alone. Their held-out outputs stay, which saves the folds."""
        rest, yours = self.source.with_source(rows), self.blend.yours
        blend = self.blend.fitted(rest, seed)
        if yours:
            own = UserModel.fit(estimator, rest, seed, like=yours)
            blend.yours = replace(own, threshold=yours.threshold)
        model = blend if self.model is self.blend else blend.only(*self.model.weights)
        votes = {name: vote[rows] for name, vote in self.votes.items()}
        own_decisions = None if self.own_decisions is None else self.own_decisions[rows]
        return type(self)(rest, model, blend, votes, [blend], own_decisions)

    def using(self, model: Blend) -> Self:
        """The same fit, for other members of the blend."""
        return self if model is self.model else replace(self, model=model, own_decisions=None)

    @cached_property
    def outputs(self) -> Floats:
        return self.model.combine(self.votes)

    @property
    def decisions(self) -> Ints:
        own = self.own_decisions
        return self.model.decide_from(self.outputs) if own is None else own

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.fit([self.outputs], self.source.y, self.source.weights)

    @cached_property
    def reference(self) -> Reference:
        """Without features, some of which may depend on the target."""
        source, (batch, strata) = self.source, self._held_out()
        reference = Reference.of(replace(batch, weights=source.weights), strata)
        return replace(reference, domains=source.domains, groups=source.groups)

    def _held_out(self) -> tuple[Batch, Ints]:
        return Batch.of(self.outputs, self.decisions), self.source.y

    def _losses(self) -> Floats:
        return brier(self.calibration.apply([self.outputs]), self.source.y)

    @cached_property
    def blended(self) -> Self:
        return self.using(self.blend)

    @cached_property
    def at_its_best(self) -> Self:
        """`blended`, if the held-out rows surely favour it."""
        saved = self.source.weights * (self._losses() - self.blended._losses())
        return self.blended if is_sure_gain(saved) else self

    def batch_as_if_held_out(self, X: Matrix, rows: Any) -> Batch:
        """From the folds' models. Unlike the full fit's, their outputs match the reference's in
        distribution when nothing has shifted."""
        batches, model = [], self.model
        for turn, fold in enumerate(self.folds[: len(X)]):
            at = np.arange(turn, len(X), len(self.folds))
            own = replace(fold, weights=model.weights, power=model.power)
            batches.append(own.batch(X[at], take_rows(rows, at)))
        order = np.argsort(np.argsort(np.arange(len(X)) % len(self.folds), kind="stable"))
        batch = batches[0].joined(*batches[1:]).take(order)
        if self.own_decisions is None:
            return replace(batch, decisions=model.decide_from(batch.outputs))
        return batch


def is_sure_gain(saved: Floats) -> bool:
    """Whether the mean of the rows' gains is over twice its noise."""
    return bool(saved.mean() > 2 * saved.std() / np.sqrt(len(saved)) + 1e-9)

"""Everything that is learnt from labelled rows alone."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._containers import take_rows
from unknot.data._copies import sorted_by_value, true_copies, without_copies
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.data._sampling import sample_rows
from unknot.learners._calibration import Calibration
from unknot.learners._cross_fitting import brier, cross_fit_blend, skill

SAMPLED_ROWS = 20_000
_LEAST_SKILL = 0.05


@storable("learners.reference")
@dataclass(frozen=True, eq=False)
class Reference:
    """A weighted sample of the labelled rows, with a model's held-out outputs on them.

    It is fitted once, and serves any number of targets.

    Attributes
    ----------
    classes : the labels as given. ``y`` and the columns of ``outputs`` are in their order.
    rows : the sample's positions among the labelled rows.
    weights : how many labelled rows each sampled row stands for.
    outputs : the model's own probabilities, from a fit that did not see the row.
    calibration : turns ``outputs`` into the chance of each class under the reference's class mix.
    X, columns : the sample's encoded features, and the encoding, if there are features.
    model : the `Blend` that gave ``outputs``, if it was fitted here. It may have one member.
    blend, votes : the same with all its members, and the held-out outputs of each.
    folds : the blends that gave those.
    own_decisions : a user's model's held-out ``predict``, which may differ from its highest score.
    """

    classes: Array
    rows: Ints
    y: Ints
    weights: Floats
    outputs: Floats
    calibration: Calibration
    X: Any = None
    columns: Any = None
    model: Any = None
    blend: Any = None
    votes: dict[str, Floats] = field(default_factory=dict)
    folds: list[Any] = field(default_factory=list)
    own_decisions: Ints | None = None

    @classmethod
    def from_outputs(cls, classes: Array, outputs: Floats, y: Ints, seed: int = 0) -> Self:
        """Sample so that rare classes stay, and calibrate. ``y`` holds positions in ``classes``."""
        rows = sample_rows(y, SAMPLED_ROWS, seed)[0]
        sampled = y[rows]
        weights = np.bincount(y)[sampled] / np.bincount(sampled)[sampled]
        calibration = Calibration.fit([outputs[rows]], sampled, weights)
        return cls(classes, rows, sampled, weights, outputs[rows], calibration)

    @classmethod
    def fit(cls, problem: Problem, estimator: Any, seed: int) -> tuple[Self, Floats]:
        """Fit on the problem's source alone. Also gives every source row's held-out outputs.

        ``estimator`` is None, "linear", "trees", or a user's classifier, which may be frozen.
        """
        groups = true_copies(problem.X)
        distinct = without_copies(groups * problem.n_classes + problem.y, problem.weights)
        distinct = sorted_by_value(distinct, problem.X)
        kept = replace(problem.with_source(distinct.rows), weights=distinct.weights)
        blend, votes, folds, own = cross_fit_blend(
            kept, estimator, groups[distinct.rows], seed, given=(problem, distinct.places)
        )
        model = blend
        if estimator is not None:
            model = blend.only(estimator if isinstance(estimator, str) else "yours")
        outputs = model.combine(votes)
        sample, rows = kept.sample(SAMPLED_ROWS, seed)
        reference = cls(
            classes=problem.classes,
            rows=distinct.rows[rows],
            y=sample.y,
            weights=sample.weights,
            outputs=outputs[rows],
            calibration=Calibration.fit([outputs[rows]], sample.y, sample.weights),
            X=sample.X,
            columns=problem.columns,
            model=model,
            blend=blend,
            folds=folds,
            votes={name: vote[rows] for name, vote in votes.items()},
            own_decisions=None if own is None else own[rows],
        )
        return reference, outputs[distinct.places]

    @cached_property
    def blended(self) -> Self:
        """The reference for all the members together, where ``model`` is only one of them."""
        if self.model is self.blend:
            return self
        outputs = self.blend.combine(self.votes)
        calibration = Calibration.fit([outputs], self.y, self.weights)
        return replace(
            self, model=self.blend, outputs=outputs, calibration=calibration, own_decisions=None
        )

    @cached_property
    def at_its_best(self) -> Self:
        """`blended`, if the held-out rows favour it by more than twice their noise."""
        own, blended = (brier(r.calibration.apply([r.outputs]), r.y) for r in (self, self.blended))
        saved = self.weights * (own - blended)
        return self.blended if saved.mean() > 2 * saved.std() / np.sqrt(len(saved)) + 1e-9 else self

    def within(self, problem: Problem) -> Problem:
        """The problem that it was fitted on, with this weighted sample for its source."""
        return replace(problem.with_source(self.rows), weights=self.weights)

    def skill_share(self, member: str) -> float:
        """A member's skill on held-out rows, as a share of the whole blend's."""
        own, whole = (
            skill(outputs, self.y, self.weights) + _LEAST_SKILL
            for outputs in (self.votes[member], self.blended.outputs)
        )
        return own / max(whole, _LEAST_SKILL)

    def outputs_as_if_held_out(self, X: Matrix, rows: Any) -> Floats:
        """The blend's outputs from its folds. Unlike the full fit's, they match ``votes`` exactly
        in distribution when nothing has shifted."""
        parts = zip(self.folds, np.array_split(np.arange(len(X)), len(self.folds)), strict=True)
        return np.vstack([fold.proba(X[at], take_rows(rows, at)) for fold, at in parts if len(at)])

    @property
    def decisions(self) -> Ints:
        """The class that the model predicts for each held-out row."""
        return self.outputs.argmax(axis=1) if self.own_decisions is None else self.own_decisions

    @property
    def proportions(self) -> Floats:
        return np.bincount(self.y, self.weights, len(self.classes)) / self.weights.sum()

"""A fitted source beside one target: what every remedy works from, and what it gives back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from unknot._typing import Array, Floats, Ints
from unknot.data._feature import Feature
from unknot.data._problem import Problem
from unknot.evidence._evidence import Evidence
from unknot.evidence._shift import Cause
from unknot.learners._blend import LIFT
from unknot.learners._embedding import Topics, on_sphere
from unknot.learners._source_fit import SourceFit
from unknot.learners._watched import Binning, Watched
from unknot.outcomes._batch import Batch
from unknot.remedies._adapted import Adapted, Predictor
from unknot.remedies._standardising import Realignment, Standardised

_SAMPLED_ROWS, _NEIGHBOURS, _FEW_VALUES = 3_000, 8, 10


class Declined(Exception):
    """A remedy does not apply. The message tells the user why."""


class Proposal(NamedTuple):
    model: Predictor
    outputs: Floats
    """The model's, for the target rows of the case's ``sample``."""
    held_out: Floats | None = None
    """Its held-out outputs for the source, if it has any."""


class Remedy(NamedTuple):
    name: str
    description: str
    cause: Cause
    """The one that it is for."""
    propose: Callable[["Case"], Proposal]
    maps_columns: bool = False
    """Whether it would spoil rows that read as the source's did."""


@dataclass(frozen=True, eq=False)
class Case:
    """``problem`` has the fit's source rows, and the target rows that the evidence is of."""

    fit: SourceFit
    problem: Problem
    evidence: Evidence
    seed: int
    binning: Binning

    @classmethod
    def of(cls, fit: SourceFit, target: Problem, seed: int, required: Collection[str] = ()) -> Self:
        """Compare the domains as a monitor would. The ``required`` columns are all watched."""
        X, rows, weights = target.X_target, target.target_rows, target.target_weights
        problem = replace(fit.source, X_target=X, target_rows=rows, target_weights=weights)
        columns, old, new = problem.columns, problem.X.dense, X.dense
        topics = None
        if X.sparse is not None:  # No single word is common enough to be watched.
            topics = Topics.fit(fit.blend.embedding, problem.X, X, seed)
            before, after = topics.of(problem.X), topics.of(X)
            extra = [Feature(f"topic {k + 1} of the words", "text") for k in range(before.shape[1])]
            columns = replace(columns, features=[*columns.features, *extra])
            old, new = np.hstack([old, before]), np.hstack([new, after])
        watched = Watched.learn(columns, old, fit.outputs, required)
        reference = fit.reference.watching(watched, watched.binned(columns.features, old).bins)
        binned = watched.binned(columns.features, new)._asdict()
        batch, held_out = replace(fit.model.batch(X, rows), weights=weights, **binned), None
        if not (fit.own_decisions is not None and fit.model.yours and fit.model.yours.is_frozen):
            held_out = fit.batch_as_if_held_out(X, rows)
        binning = Binning(watched.bins, [*columns.features], topics)
        return cls(fit, problem, Evidence(reference, batch, held_out), seed, binning)

    @cached_property
    def rows(self) -> Ints:
        """Where the sample has its target rows from."""
        n_rows = len(self.problem.X_target)
        return np.sort(np.random.default_rng(self.seed).permutation(n_rows)[:_SAMPLED_ROWS])

    @cached_property
    def sample(self) -> Problem:
        """Enough of both domains to fit a remedy on."""
        return self.problem.sample(_SAMPLED_ROWS, self.seed)[0].with_target_rows(self.rows)

    @cached_property
    def batch(self) -> Batch:
        """What the unadapted model says of the sample's target rows."""
        return self.evidence.batch.take(self.rows)

    @cached_property
    def guesses(self) -> dict[str, Floats]:
        return {name: guess[self.rows] for name, guess in self.evidence.guesses.items()}

    @cached_property
    def votes(self) -> dict[str, Floats]:
        return self.fit.blend.votes(self.sample.X_target, self.sample.target_rows)

    @cached_property
    def calibrated_blend(self) -> Proposal:
        blend, calibration = self.fit.blend, self.fit.blended.calibration
        outputs = calibration.apply([blend.combine(self.votes)])
        return Proposal(Adapted(blend, calibration=calibration), outputs)

    @cached_property
    def is_reading(self) -> Array:
        """For each dense column, whether it is a number with many values."""
        n_values = np.array([len(np.unique(column)) for column in self.sample.X.dense.T], int)
        return (self.problem.columns.cardinalities == 0) & (n_values > _FEW_VALUES)

    def require_readings(self) -> None:
        """Decline, unless the rows could be an instrument's."""
        varies = np.nan_to_num(np.fmax.reduce(X := self.sample.X.dense) - np.fmin.reduce(X)) > 0
        if self.problem.X.sparse is not None or self.is_reading.sum() < max(varies.sum() / 2, 2):
            raise Declined("It is for tables that are mostly continuous readings.")

    @cached_property
    def _realigned(self) -> tuple[Realignment, Floats]:
        return Realignment.fit(self.sample, self.fit.blend.embedding, self.seed)

    @property
    def realignment(self) -> Realignment:
        return self._realigned[0]

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        """The sample's source and target, each domain standardised, on shared axes."""
        sample, topics = self.sample, self.binning.topics
        if topics is None:
            return self._realigned[1], self.realignment.points(sample.X_target)
        old, new = topics.of(sample.X), topics.of(sample.X_target)
        return on_sphere(old / old.std(), LIFT), on_sphere(new / old.std(), LIFT)

    @cached_property
    def standardised(self) -> Proposal:
        self.require_readings()
        model = Standardised.fit(self.realignment, self.points[0], self.sample, self.seed)
        return Proposal(model, model.proba_at(self.points[1]))

    @cached_property
    def neighbours(self) -> Ints:
        """Of each target row in the sample, without itself."""
        return neighbours_of(self.points[1], self.problem.n_classes)


def neighbours_of(points: Floats, n_classes: int) -> Ints:
    # A small table has small classes, which many neighbours would swamp.
    count = int(np.clip(len(points) // (2 * n_classes), 1, _NEIGHBOURS))
    search = NearestNeighbors(n_neighbors=count, algorithm="brute")
    return search.fit(points).kneighbors(return_distance=False)

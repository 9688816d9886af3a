"""All that labelled rows teach. It is fitted once, and serves any batch."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints, totals
from unknot.data._folds import inflation
from unknot.data._problem import RARE
from unknot.data._sampling import sample_rows
from unknot.learners._error_sizes import ErrorSizes
from unknot.learners._watched import Watched
from unknot.outcomes._batch import Batch
from unknot.outcomes._classes import Classes
from unknot.outcomes._numbers import Numbers
from unknot.outcomes._outcome import Outcome
from unknot.outcomes._tilting import agreement

SAMPLED_ROWS = 20_000
_BANDS = (0.05, 0.15, 0.3, 0.5, 0.75)


@storable("learners.reference", shapes={"y": "rows", "domains": "rows", "groups": "rows"})
@dataclass(frozen=True, eq=False)
class Reference:
    """A weighted sample of labelled rows, with a model's outputs from a fit that did not see them.

    Attributes
    ----------
    y : each row's stratum.
    outcome : what those outputs mean.
    watched : how the features in ``batch.bins`` were binned. None if there are none.
    domains : each row's source, where that is known.
    groups : the unit that each row repeats, as a number.
    repeats : the `inflation` to assume without ``groups``, which late labels do not come with.
    surprise : how far late labels have lately been from what was expected. None before any came.
    misses : how far each hypothesis has been from the accuracy that they showed, in all.
    """

    batch: Batch
    y: Ints
    outcome: Outcome
    watched: Watched | None = None
    domains: Ints | None = None
    surprise: float | None = None
    misses: dict[str, float] = field(default_factory=dict)
    groups: Ints | None = None
    repeats: float = 1.0

    @classmethod
    def of(cls, batch: Batch, y: Ints, watched: Watched | None = None) -> Self:
        outcome = Classes if batch.predicted is None else Numbers
        return cls(replace(batch, values=None), y, outcome.learn(batch, y), watched)

    @classmethod
    def sampling(cls, batch: Batch, y: Ints) -> tuple[Self, Ints]:
        """From any number of unweighted rows. Also gives those kept: all, of a rare class."""
        rows = sample_rows(y, SAMPLED_ROWS, seed=0).rows
        weights = np.bincount(y)[y[rows]] / np.bincount(y[rows])[y[rows]]
        return cls.of(batch.take(rows, weights), y[rows]), rows

    def among(self, rows: Ints) -> Self:
        """What those rows alone teach."""
        own = self.of(self.batch.take(rows), self.y[rows], self.watched)
        return replace(own, groups=None if self.groups is None else self.groups[rows])

    def watching(self, watched: Watched, bins: Ints) -> Self:
        return replace(self, batch=replace(self.batch, bins=bins), watched=watched)

    def inflation(self, codes: Ints) -> float:
        """How much repeated units add to the variance of a histogram of these codes. A batch is
        taken to repeat its own units as much."""
        if self.groups is None:
            return self.repeats
        members = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
        return inflation(members, self.groups, self.batch.weights)

    @cached_property
    def score_inflation(self) -> float:
        """The same, for the variance of the first metric."""
        if self.groups is None:
            return self.repeats
        scores = self.outcome.scores(self.batch, self.truth).astype(float)
        return inflation(scores[:, None] / (scores.mean() or 1), self.groups, self.batch.weights)

    @property
    def truth(self) -> Array:
        return self.outcome.truth(self.batch, self.y)

    @cached_property
    def error_sizes(self) -> ErrorSizes:
        return ErrorSizes.learn(self.batch)

    def expected_score(self, batch: Batch) -> float:
        """Of the first metric, if an output means what it meant."""
        if isinstance(self.outcome, Classes):
            return agreement(self.outcome.chances(batch), batch.decisions, batch.weights)
        return float(np.average(self.error_sizes.of(batch.amounts, batch.bins), 0, batch.weights))

    @cached_property
    def cells(self) -> Ints:
        return self.outcome.cells(self.batch)

    @cached_property
    def confidence_bands(self) -> tuple[Floats, Ints]:
        """Their edges, and each row's."""
        confidence, weights = self.batch.confidence, self.batch.weights
        edges = np.quantile(confidence, _BANDS, method="inverted_cdf", weights=weights)
        return edges, np.searchsorted(edges, confidence)

    @cached_property
    def halves(self) -> tuple[Batch, Batch]:
        rows = np.arange(len(self.y))
        return self.batch.take(rows[::2]), self.batch.take(rows[1::2])

    @cached_property
    def proportions(self) -> Floats:
        weights = self.batch.weights
        return totals(self.y, weights, self.batch.n_classes) / weights.sum()

    @property
    def is_unlabelled(self) -> Array:
        """For each stratum, whether it has too few rows to check the model on."""
        return np.bincount(self.y, minlength=self.batch.n_classes) < RARE

    @cached_property
    def accuracy(self) -> float:
        return float(np.average(self.batch.decisions == self.y, weights=self.batch.weights))

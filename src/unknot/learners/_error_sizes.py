"""How large a regressor's error is in each row, if a prediction means what it meant."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._sampling import effective_rows, resample
from unknot.learners._additive import additive_effects
from unknot.learners._bins import N_BINS
from unknot.outcomes._batch import UNSEEN, Batch

LEVELS = np.r_[np.arange(1, 100) / 100, 0.995, 0.999, 0.9999]
_MOST_KNOTS, _ROWS_PER_KNOT, _LEAST_FACTOR, _LARGEST_RATIO = 8, 100, 0.25, 8.0


@storable("learners.error_sizes", shapes={"knots": "knots", "heights": "knots"})
@dataclass(frozen=True, eq=False)
class ErrorSizes:
    """The expected absolute error: a curve of the prediction, times the features' effects.

    Attributes
    ----------
    effects : for each watched feature and bin, the share that it adds to the error.
    below, above : at each of `LEVELS`, how many sizes the outcome may lie from the prediction.
    """

    knots: Floats
    heights: Floats
    effects: Floats
    below: Floats
    above: Floats

    @classmethod
    def learn(cls, batch: Batch) -> Self:
        """From labelled rows that the model did not train on."""
        predicted, sizes, weights = batch.amounts, np.abs(batch.errors), batch.weights
        rows = np.argsort(predicted, kind="stable")
        n_knots = int(np.clip(effective_rows(weights) // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
        shares = (weights[rows].cumsum() - weights[rows] / 2) / weights.sum()
        parts = np.split(rows, np.flatnonzero(np.diff((shares * n_knots).astype(int))) + 1)
        knots, heights = np.transpose(
            [np.average([predicted[at], sizes[at]], 1, weights[at]) for at in parts]
        )
        heights = np.maximum(heights, 0.02 * heights.mean() + 1e-300)
        curve = np.interp(predicted, knots, heights)
        effects, held_out = _effects(batch.bins, sizes / curve, weights)
        expected = curve * np.maximum(1 + held_out, _LEAST_FACTOR)
        ratios, ends = batch.errors / expected, (1 + LEVELS) / 2
        below, above = (upper_quantiles(side, weights, ends) for side in (ratios, -ratios))
        return cls(knots, heights, effects, below, above)

    def of(self, predicted: Floats, bins: Ints) -> Floats:
        factors = np.ones(len(predicted))
        for effects, column in zip(self.effects, bins.T, strict=False):
            factors += np.where(column == UNSEEN, 0, effects[column])
        return np.interp(predicted, self.knots, self.heights) * np.maximum(factors, _LEAST_FACTOR)

    def measured(self, ratios: Floats, weights: Floats) -> Self:
        """With the reach of a few new errors, each over its size. Both tails share them."""
        reach = upper_quantiles(np.abs(ratios), weights, LEVELS)
        return replace(self, below=reach, above=reach)

    def reach(self, level: float) -> Floats:
        return np.array([np.interp(level, LEVELS, side) for side in (self.below, self.above)])


def upper_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """As in conformal prediction, a new value is one more among these. Beyond the largest, the
    tail is taken to be exponential."""
    order, n = np.argsort(values, kind="stable"), effective_rows(weights)
    places = weights[order].cumsum() / weights.sum() * n / (n + 1)
    beyond = np.maximum(np.log1p(-levels) / np.log1p(-places[-1]) - 1, 0)
    return np.maximum(np.interp(levels, places, values[order]) + beyond * abs(values.max()), 0)


def _effects(bins: Ints, ratios: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Shrunk as far as each half of the rows fails to predict the other. Also those predictions."""
    effects, held_out = np.zeros((2, bins.shape[1], N_BINS)), np.zeros(len(ratios))
    seen = np.flatnonzero((bins != UNSEEN).all(axis=0))
    if not len(seen) or effective_rows(weights) < _ROWS_PER_KNOT:
        return effects[0], held_out
    excess = np.minimum(ratios, _LARGEST_RATIO)
    excess -= np.average(excess, weights=weights)
    halves = np.array_split(np.random.default_rng(0).permutation(len(ratios)), 2)
    for own, learnt, tested in zip(effects, halves, halves[::-1], strict=True):
        rows = learnt[resample(weights[learnt], 0)]
        own[seen] = additive_effects(bins[rows][:, seen], excess[rows, None])[..., 0]
        held_out[tested] = own[seen, bins[tested][:, seen]].sum(axis=1)
    trust = np.clip((weights * held_out) @ excess / (weights @ held_out**2 + 1e-300), 0, 1)
    return trust * effects.mean(axis=0), trust * held_out

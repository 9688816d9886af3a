"""Scores that say nothing of their rows: joined to the wrong ones, or stuck at one value."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from unknot._typing import Floats, Ints, totals
from unknot.estimate.monitoring._baseline import Baseline
from unknot.estimate.monitoring._batch import Batch
from unknot.estimate.monitoring._comparison import Comparison
from unknot.estimate.monitoring._guess import Guess
from unknot.shift._shift import FEWEST_ROWS, LEVEL
from unknot.shift.population._bins import N_BINS

_STEADY, _STANDARD_ERRORS, _MOST_CLASSES = 0.1, 4, 10
_NOTABLE_LOSS, _NEAR_TOTAL_LOSS, _STRONG_TIE = 0.15, 0.8, 0.7


def unpaired_share(reference: Batch, batch: Batch, comparison: Comparison) -> float:
    """About what share of the scores is not of the row that it stands in. 0 unless that is plain.

    The measure is how much less the scores follow the features that stayed as they were.
    """
    if _is_stuck(reference, batch):
        return 1.0
    is_steady = [feature.distance(LEVEL) < _STEADY for feature in comparison.features]
    if not any(is_steady) or len(batch) < FEWEST_ROWS:
        return 0.0
    columns = comparison.columns[is_steady]
    common = np.argsort(-reference.outputs.mean(axis=0))[:_MOST_CLASSES]
    learnt, held_out = (reference.take(np.arange(start, len(reference), 2)) for start in (0, 1))
    ranks = _ranks(learnt, common)
    effects = [_bin_means(learnt.bins[:, j], ranks) for j in columns]

    def agreement(rows: Batch) -> float:
        expected = sum(means[rows.bins[:, j]] for j, means in zip(columns, effects, strict=True))
        a, b = _centred(np.asarray(expected), rows), _ranks(rows, common)
        ab, aa, bb = (rows.weights @ np.sum(x * y, axis=1) for x, y in ((a, b), (a, a), (b, b)))
        return float(ab / (np.sqrt(aa * bb) + 1e-300))

    before, after = agreement(held_out), agreement(batch)
    if before - max(after, 0) < _STANDARD_ERRORS * np.sqrt(1 / len(held_out) + 1 / len(batch)):
        return 0.0
    loss = 1 - max(after, 0) / before
    # Another population weakens a tie too, but cannot end one that explained most of the score.
    if comparison.shift.kind == "none" or before > _STRONG_TIE:
        least = _NOTABLE_LOSS if comparison.shift.kind == "none" else _NEAR_TOTAL_LOSS
        return loss * (loss > least)
    return 0.0


def allowing_for(share: float, guess: Guess, baseline: Baseline) -> Guess:
    """Such rows have the reference's class mix, unless it is the features that are misplaced."""
    blind = np.broadcast_to(baseline.proportions, guess.posteriors.shape)
    posteriors = guess.posteriors + share * (blind - guess.posteriors)
    return replace(
        guess, posteriors=posteriors, alternatives=[*guess.alternatives, guess.posteriors]
    )


def _is_stuck(reference: Batch, batch: Batch) -> bool:
    """Whether every row has one score, which the reference's rows seldom have."""
    if not batch.has_scores or len(batch) < FEWEST_ROWS or np.ptp(batch.outputs, axis=0).any():
        return False
    is_alike = (reference.outputs == batch.outputs[0]).all(axis=1)
    return bool(np.average(is_alike, weights=reference.weights) < LEVEL)


def _ranks(rows: Batch, classes: Ints) -> Floats:
    return _centred(rankdata(rows.outputs[:, classes], axis=0) / len(rows), rows)


def _centred(values: Floats, rows: Batch) -> Floats:
    return (values - np.average(values, axis=0, weights=rows.weights)).round(12)


def _bin_means(bins: Ints, values: Floats) -> Floats:
    sums = np.column_stack([totals(bins, column, N_BINS) for column in values.T])
    return sums / (np.bincount(bins, minlength=N_BINS)[:, None] + 1)

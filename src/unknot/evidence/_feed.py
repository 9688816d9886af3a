"""Logged scores that are not their rows': reversed, joined to the wrong ones, or stuck."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints
from unknot.data._sampling import FEWEST_ROWS
from unknot.evidence._shift import LEVEL, STEADY
from unknot.learners._additive import bin_means, summed
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch

_STANDARD_ERRORS, _MOST_CLASSES = 4, 10
_NOTABLE_LOSS, _NEAR_TOTAL_LOSS, _STRONG_TIE = 0.15, 0.8, 0.7


class Feed(NamedTuple):
    is_reversed: bool = False
    """Whether the scores are those of the other of two classes."""
    unpaired: float = 0.0
    """About what share of the scores says nothing of its row. 0 unless that is plain."""

    @property
    def is_faulty(self) -> bool:
        return self.is_reversed or self.unpaired > 0


def check_feed(
    labelled: Reference, batch: Batch, columns: Ints, moves: Floats, is_quiet: bool
) -> Feed:
    """By how the scores follow the features that stayed as they were."""
    if _is_stuck(reference := labelled.batch, batch):
        return Feed(unpaired=1.0)
    if not len(steady := columns[moves < STEADY]) or min(len(batch), len(reference)) < FEWEST_ROWS:
        return Feed()
    common = np.argsort(-reference.outputs.mean(axis=0))[
        : _MOST_CLASSES if batch.n_classes > 2 else 1
    ]
    learnt, held_out = labelled.halves
    ranks = _ranks(learnt, common)
    effects = np.array([bin_means(learnt.bins[:, j], ranks) for j in steady])

    def tie(rows: Batch) -> float:
        a, b = _centred(summed(effects, rows.bins[:, steady]), rows), _ranks(rows, common)
        ab, aa, bb = (rows.weights @ np.sum(x * y, axis=1) for x, y in ((a, b), (a, a), (b, b)))
        return float(ab / (np.sqrt(aa * bb) + 1e-300))

    before, after = tie(held_out), tie(batch)
    noise = _STANDARD_ERRORS * np.sqrt(1 / len(held_out) + 1 / len(batch))
    if before - max(after, 0) < noise:
        return Feed()
    if batch.n_classes == 2 and after < -max(noise, before / 2):
        return Feed(is_reversed=True)
    loss = 1 - max(after, 0) / before
    # Another population weakens a tie too, but cannot end one that explained most of the score.
    least = _NOTABLE_LOSS if is_quiet else _NEAR_TOTAL_LOSS if before > _STRONG_TIE else 1
    return Feed(unpaired=loss * (loss > least))


def as_meant(reference: Batch, batch: Batch) -> Batch:
    """The other class's scores, with the decisions that the reference makes at such scores."""
    outputs = batch.outputs[:, ::-1]
    cut = np.quantile(reference.outputs[:, 1], np.mean(reference.decisions == 0))
    return replace(batch, outputs=outputs, decisions=(outputs[:, 1] > cut).astype(np.int64))


def _is_stuck(reference: Batch, batch: Batch) -> bool:
    """Whether every row has one score, which the reference's rows seldom have."""
    if not batch.has_scores or len(batch) < FEWEST_ROWS or np.ptp(batch.outputs, axis=0).any():
        return False
    is_alike = (reference.outputs == batch.outputs[0]).all(axis=1)
    return bool(np.average(is_alike, weights=reference.weights) < LEVEL)


def _ranks(rows: Batch, classes: Ints) -> Floats:
    return _centred(rows.ranks[:, classes], rows)


def _centred(values: Floats, rows: Batch) -> Floats:
    return (values - np.average(values, axis=0, weights=rows.weights)).round(12)

"""Scores that were logged for the wrong one of two classes. Only the features can show it."""

from dataclasses import replace

import numpy as np

from unknot._typing import Floats, Ints, totals
from unknot.estimate.monitoring._batch import Batch
from unknot.estimate.monitoring._comparison import Comparison
from unknot.shift._shift import LEVEL
from unknot.shift.population._bins import N_BINS

_STEADY, _MOST_OF_IT, _STANDARD_ERRORS = 0.1, 0.5, 4


def are_reversed(reference: Batch, batch: Batch, comparison: Comparison) -> bool:
    """Whether the features that stayed as they were now push the score the opposite way."""
    is_steady = [feature.distance(LEVEL) < _STEADY for feature in comparison.features]
    if batch.n_classes != 2 or not any(is_steady):
        return False
    columns = comparison.columns[is_steady]
    learnt, held_out = (reference.take(np.arange(start, len(reference), 2)) for start in (0, 1))
    centred = learnt.outputs[:, 1] - learnt.outputs[:, 1].mean()
    effects = np.array([_bin_means(learnt.bins[:, j], centred) for j in columns])

    def agreement(rows: Batch) -> float:
        expected = effects[np.arange(len(columns)), rows.bins[:, columns]].sum(axis=1)
        a, b = (values - values.mean() for values in (expected, rows.outputs[:, 1]))
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-300))

    before, after = agreement(held_out), agreement(batch)
    least = _STANDARD_ERRORS / np.sqrt(min(len(held_out), len(batch)))
    return bool(before > least and after < -max(least, _MOST_OF_IT * before))


def as_meant(reference: Batch, batch: Batch) -> Batch:
    """The other class's scores, with the decisions that the reference makes at such scores."""
    outputs = batch.outputs[:, ::-1]
    cut = np.quantile(reference.outputs[:, 1], np.mean(reference.decisions == 0))
    return replace(batch, outputs=outputs, decisions=(outputs[:, 1] > cut).astype(np.int64))


def _bin_means(bins: Ints, values: Floats) -> Floats:
    return totals(bins, values, N_BINS) / (np.bincount(bins, minlength=N_BINS) + 1)

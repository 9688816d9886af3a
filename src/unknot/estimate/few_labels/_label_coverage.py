"""Labels that cover one part of a log, such as its older rows or one branch's."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from unknot._errors import SelectionWarning
from unknot._interval import Interval
from unknot._labels import MISSING
from unknot._typing import Array, Floats, Ints, totals
from unknot.data._sampling import sample_rows
from unknot.estimate._estimation import Estimation
from unknot.estimate._ranges import guessed_metrics, guessed_proportions
from unknot.estimate.few_labels._label_weights import LabelWeights, is_even
from unknot.estimate.few_labels._labelled import Labelled
from unknot.evidence._evidence import Evidence
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics, spanning

_LEVEL, _TESTED_ROWS, _BANDS, _STRETCHES = 0.001, 200_000, 20, 10


def is_a_part_apart(batch: Batch, has_label: Array) -> bool:
    """Whether the labelled rows differ from the rest in more than their scores. Warns if so.

    Rows that were chosen by their score can be reweighted. These cannot.
    """
    rows = sample_rows(len(batch), _TESTED_ROWS, seed=0).rows
    sample, is_labelled = batch.take(rows), has_label[rows]
    confidence = sample.outputs[np.arange(len(rows)), sample.decisions]
    edges = np.quantile(confidence, np.arange(1, _BANDS) / _BANDS)
    strata = sample.decisions * _BANDS + np.searchsorted(edges, confidence)
    rates = (totals(strata, is_labelled) / np.maximum(np.bincount(strata), 1))[strata]
    # The first rows of a shuffled file are a fair draw, so place counts only if the scores differ.
    stretches = [] if is_even(strata, is_labelled) else [rows * _STRETCHES // len(batch)]
    p_values = [_p_value(bins + 1, is_labelled, rates) for bins in (*sample.bins.T, *stretches)]
    if min(p_values, default=1) * max(len(p_values), 1) > _LEVEL:
        return False
    message = (
        f"The {has_label.sum():,} labelled rows are unlike the others, as when only the older rows "
        "have labels. They count only for themselves, and the others are estimated."
    )
    warnings.warn(message, SelectionWarning, stacklevel=5)
    return True


def part_by_part(
    whole: Estimation, batch: Batch, y: Ints
) -> tuple[Metrics, list[Interval], Labelled]:
    """The metrics and the class mix, from the labels where there are some and else from guesses.

    The ranges also reach to what the labels would say if they did speak for the other rows.
    """
    known, others = np.flatnonzero(y != MISSING), np.flatnonzero(y == MISSING)
    unlabelled = batch.take(others)
    rest = Estimation(Evidence(whole.evidence.reference, unlabelled.sample()[0], is_logged=True))
    counted, rows = batch.take(known).sample()
    mass = batch.take(known).mass(y[known])
    extra = mass.shape[1] - batch.n_classes  # For classes that the model does not know.

    def after(labels: Floats, posteriors: Floats) -> Floats:
        return np.vstack([labels, np.pad(posteriors, [(0, 0), (0, extra)])])

    covariance = rest.guess.mix_covariance
    guess = replace(
        rest.guess,
        posteriors=after(mass[rows], rest.guess.posteriors),
        alternatives={n: after(mass[rows], p) for n, p in rest.guess.alternatives.items()},
        extremes=[after(mass[rows], p) for p in rest.guess.extremes],
        mix_covariance=None if covariance is None else np.pad(covariance, (0, extra)),
    )
    weights = np.r_[
        counted.weights * len(known) / len(counted),
        rest.batch.weights * len(others) / len(rest.batch),
    ]
    metrics = guessed_metrics(counted.joined(rest.batch).predictions, weights, guess)
    with warnings.catch_warnings(action="ignore", category=SelectionWarning):
        as_sample = Labelled.of(whole.posteriors(batch), batch.decisions, y)
    guesses = after(mass, rest.posteriors(unlabelled))[np.argsort(np.r_[known, others])]
    own = LabelWeights(known, np.ones(len(known)), y != MISSING, False)
    return (
        spanning(metrics, as_sample.metrics(batch.predictions, whole.metrics)),
        guessed_proportions(weights, guess),
        Labelled(guesses, as_sample.y, own),
    )


def _p_value(bins: Ints, has_label: Array, rates: Floats) -> float:
    """Pearson's test against each row's chance of a label, damped where few are expected."""
    excess, variances = totals(bins, has_label - rates), totals(bins, rates * (1 - rates))
    freedom = max(np.count_nonzero(variances) - 1, 1)
    return float(chdtrc(freedom, np.sum(excess**2 / (variances + 0.5))))

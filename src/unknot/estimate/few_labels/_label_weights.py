"""How many rows each labelled row stands for, and whether the labelled rows are a fair draw."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unknot._errors import InputError, SelectionWarning
from unknot._labels import MISSING
from unknot._typing import Array, Floats, Ints, totals
from unknot.data._sampling import FEWEST_ROWS
from unknot.estimate.few_labels._picking import Picked

_LEVEL = 0.005
_FEWEST_EXPECTED, _LEAST_COVERED_SHARE = 5, 0.7
_LABELS_PER_STRATUM, _MOST_BANDS = 10, 20


class LabelWeights(NamedTuple):
    rows: Ints
    weights: Floats
    covered: Array
    """False for the target rows of a kind in which nothing was labelled."""
    is_random: bool


def weigh_labels(
    posteriors: Floats, decisions: Ints, has_label: Array, picked: Picked | None
) -> LabelWeights:
    """By the design if there is one, or else as a simple random sample, unless a test refutes it.

    Labels that were chosen by the model's output are reweighted within strata of that output.
    """
    n, everywhere = len(decisions), np.ones(len(decisions), bool)
    candidates: Ints = np.arange(n)
    weights = np.where(has_label, n / has_label.sum(), 0)
    if picked is not None:
        picked.check(n)
    if picked is not None and not has_label.all():
        candidates, answered = picked.rows, has_label[picked.rows]
        if not answered.any():
            raise InputError("None of the picked rows has a label. Pass labels[picked.rows].")
        # A row that was labelled without being picked stands only for itself.
        weights = has_label.astype(float)
        weights[candidates] = picked.weights(answered)
        weights[candidates] *= 1 - (has_label.sum() - answered.sum()) / n
    rows = np.flatnonzero(has_label)

    strata = _strata(posteriors, decisions, len(rows))
    # A round that nobody has started is no sign of choosing.
    if picked is not None and not has_label.all():
        candidates = candidates[np.isin(picked.rounds, picked.rounds[answered])]
    if is_even(strata[candidates], has_label[candidates]):
        return LabelWeights(rows, weights[rows], everywhere, True)

    sizes, stood_for = np.bincount(strata), totals(strata, weights)
    covered = stood_for[strata] > 0
    message = (
        f"The {len(rows):,} labelled rows are not a random draw: whether a row has a label depends "
        "on what the model said of it. They are reweighted to allow for that"
    )
    if not covered.all():
        message += (
            f", but {np.mean(~covered):.0%} of the rows are of a kind that has no label at all, "
            "and are only estimated"
        )
    message += ". If they were also chosen by their true class, the figures are wrong: use pick."
    warnings.warn(message, SelectionWarning, stacklevel=4)
    reweighted = weights[rows] * sizes[strata[rows]] / stood_for[strata[rows]]
    return LabelWeights(rows, reweighted, covered, False)


def is_chosen_by_class(posteriors: Floats, decisions: Ints, y: Ints, picked: Picked | None) -> bool:
    """Whether having a label may depend on the label, as when only confirmed frauds get one.

    No weights can undo that. Warns if so.
    """
    if (has_label := y != MISSING).all():
        return False
    candidates: Ints = np.arange(len(y))
    if picked is not None:
        picked.check(len(y))
        if not (answered := has_label[picked.rows]).any():
            return False
        started = [picked.rounds == number for number in np.unique(picked.rounds[answered])]
        # Each round's rows, down to its last answer.
        tops = [np.flatnonzero(own)[: np.flatnonzero(answered[own])[-1] + 1] for own in started]
        reach = min(np.sum(1 / picked.probabilities[own]) for own in started)
        is_whole = reach > _LEAST_COVERED_SHARE * (len(y) - len(picked))
        if is_whole and answered[np.concatenate(tops)].all():
            return False
        if is_whole:
            candidates = picked.rows[np.concatenate(tops)]
    strata, is_drawn = _strata(posteriors, decisions, has_label.sum()), len(candidates) < len(y)
    # A design favours doubtful rows, so only its own rows can show who was skipped.
    is_uneven = (is_drawn or picked is None) and not is_even(
        strata[candidates], has_label[candidates]
    )
    seen = np.unique(np.minimum(y[has_label], posteriors.shape[1] - 1))
    # All the candidates set the odds, since rows that were chosen by class look like that class.
    unseen = has_label.sum() * np.delete(posteriors[candidates].mean(axis=0), seen)
    lacks_class = unseen.max(initial=0) >= _FEWEST_EXPECTED
    if len(seen) == 1 and unseen.sum() >= FEWEST_ROWS:
        sign = "are all of one class"
    elif lacks_class and (is_uneven or is_drawn):
        sign = "lack a class that a fair draw would have"
    elif is_uneven and is_drawn:
        sign = "skip picked rows of one kind"
    else:
        return False
    message = (
        f"The {has_label.sum():,} labels {sign}, so they are no fair sample, and are not used. "
        "Label the rows that were skipped. If an empty label means another class, fill it in."
    )
    warnings.warn(message, SelectionWarning, stacklevel=4)
    return True


def _strata(posteriors: Floats, decisions: Ints, n_labelled: int) -> Ints:
    """Each decision, in as many bands of confidence as a random draw would fill."""
    right = posteriors[np.arange(len(decisions)), decisions]
    strata = decisions * _MOST_BANDS
    for decision, count in enumerate(np.bincount(decisions)):
        n_bands = min(count * n_labelled // (len(decisions) * _LABELS_PER_STRATUM), _MOST_BANDS)
        if (n_bands := max(n_bands, 2 * (count * n_labelled >= 4 * len(decisions)))) > 1:
            own = decisions == decision
            edges = np.quantile(right[own], np.arange(1, n_bands) / n_bands)
            strata[own] += np.searchsorted(edges, right[own])
    return strata


def is_even(strata: Ints, has_label: Array) -> bool:
    """Pearson's test that every stratum is labelled at one rate, damped where few are expected."""
    sizes, rate = np.bincount(strata), has_label.mean()
    excess = (totals(strata, has_label) - rate * sizes)[sizes > 0]
    statistic = np.sum(excess**2 / (sizes[sizes > 0] * rate * (1 - rate) + 0.5))
    return bool(chdtrc(max(len(excess) - 1, 1), statistic) > _LEVEL)

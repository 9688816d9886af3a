"""Metrics, with ranges, from a guess of the labels."""

from dataclasses import replace

import numpy as np

from unknot._interval import Interval, fraction
from unknot._typing import Floats, Ints
from unknot.estimate._guess import Guess, reach_terms
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import METRICS, Metrics, Predictions

Z = 1.96
SHARE = "share"
"""Stands for a class's share, among the metrics that a policy has ranges for."""


def guessed_metrics(predictions: Predictions, weights: Floats, guess: Guess) -> Metrics:
    """Each range joins the sampling error to the reach of the shift, as independent errors."""
    guess = guess.whole
    others = [*guess.alternatives.values(), *guess.extremes]
    found = predictions.values_of_each(weights * np.array([p.T for p in others])) if others else {}
    metrics: Metrics = dict.fromkeys(METRICS)
    is_constant = not np.ptp(predictions.decisions)
    for name, (value, gradient) in predictions.linearised(
        weights[:, None] * guess.posteriors
    ).items():
        if is_constant and weights @ np.ptp(gradient, axis=1) < 1e-9:  # No label could change it.
            metrics[name] = fraction(value)
            continue
        margins = _margins(value, gradient, weights, guess)
        metrics[name] = _ranged(name, value, margins, found.get(name, np.empty(0)), guess)
    return metrics


def guessed_proportions(weights: Floats, guess: Guess) -> list[Interval]:
    """Among the rows of known classes."""
    shares, p = guess.known(weights) / guess.known(weights).sum(), guess.posteriors
    others = np.array([shares @ other for other in (*guess.alternatives.values(), *guess.extremes)])
    mix = shares @ p
    # The rows themselves are a draw from the population whose class mix is wanted.
    variances = shares @ shares * mix * (1 - mix) + (guess.noise - 1) * shares**2 @ (p * (1 - p))
    if guess.mix_covariance is not None:
        slopes = np.diag(mix) - p.T @ (shares[:, None] * p)
        variances += np.einsum("cd,cd->c", slopes @ guess.mix_covariance, slopes)
    return [
        _ranged(SHARE, share, wilson(share, max(variance, 0), shares @ shares), other, guess)
        for share, variance, other in zip(
            mix, variances, others.reshape(-1, len(mix)).T, strict=True
        )
    ]


def guessed_accuracy(decisions: Ints, weights: Floats, guess: Guess) -> Interval:
    accuracy = guessed_metrics(Predictions(decisions, None, None), weights, guess)["accuracy"]
    assert accuracy is not None
    return accuracy


def guessed_gain(after: Ints, batch: Batch, guess: Guess) -> Interval:
    """Of the decisions ``after``, over the batch's. Only rows that changed can gain or lose."""
    before, weights, guess = batch.decisions, batch.weights, guess.whole
    rows, shares = np.flatnonzero(after != before), weights / weights.sum()

    chances, each = guess.posteriors[rows], np.arange(len(rows))
    moves = np.zeros_like(chances)
    moves[each, after[rows]], moves[each, before[rows]] = 1, -1
    leads, changed = np.sum(chances * moves, axis=1), float(shares[rows].sum())
    value, variance = (
        float(shares[rows] @ leads),
        _variance(moves - leads[:, None], chances, shares[rows], guess),
    )
    # A shift's errors fall on all rows alike, so those on a share of them grow as its root.
    whole, sampled = (
        guessed_accuracy(after, weights, g).width for g in (guess, replace(guess, reaches={}))
    )
    reach = float(np.sqrt(Z**2 * variance + changed * max(whole**2 - sampled**2, 0) / 4))
    return Interval(value, max(value - reach, 0 - changed), min(value + reach, changed))


def wilson(value: float, variance: float, step: float) -> tuple[float, float]:
    """How far a 95% score interval reaches below and above, if a label moves the value by ``step``.

    The variance is that at each end, not at the estimate, which allows for errors that the
    labelled rows happened to miss. For a plain random sample this is Wilson's interval.
    """
    curve, skew = 1 + Z**2 * step, Z**2 * step * (2 * value - 1)
    root = np.sqrt(skew**2 + 4 * curve * Z**2 * variance)
    # The last term corrects for continuity.
    return (root + skew) / (2 * curve) + step / 4, (root - skew) / (2 * curve) + step / 4


def _margins(value: float, gradient: Floats, weights: Floats, guess: Guess) -> tuple[float, float]:
    moves = gradient - np.einsum("ic,ic->i", guess.posteriors, gradient)[:, None]
    steps = weights * np.abs(moves).max(axis=1)
    variance = _variance(moves, guess.posteriors, weights, guess)
    return wilson(value, variance, min(steps @ steps / (steps.sum() + 1e-300), 1))


def _variance(moves: Floats, chances: Floats, weights: Floats, guess: Guess) -> float:
    """Of a figure that each row's label ``moves`` from what is expected of that row."""
    expected = chances * moves
    variance = guess.noise * np.einsum("i,ic,ic->", weights**2, expected, moves)
    if guess.mix_covariance is not None:
        variance += (by_class := weights @ expected) @ guess.mix_covariance @ by_class
    return max(float(variance), 0)


def _ranged(
    name: str, value: float, margins: tuple[float, float], others: Floats, guess: Guess
) -> Interval:
    """``others`` has the figure under each alternative, and then under each extreme."""
    named, extremes = (
        dict(zip(guess.alternatives, others, strict=False)),
        others[len(guess.alternatives) :],
    )
    ends = []
    for side, margin, reach in zip(
        (-1, 1), margins, guess.reaches.get(name, ({}, {})), strict=True
    ):
        terms = reach_terms(np.asarray(value), named, side)
        shifted = sum(multiple * terms.get(term, 0) for term, multiple in reach.items())
        allowed = np.fmax.reduce(side * (extremes - value), initial=0)
        ends.append(float(np.sqrt(margin**2 + shifted**2 + allowed**2)))
    return fraction(value, *ends)

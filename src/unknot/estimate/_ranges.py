"""Metrics, with ranges, from a guess of the labels."""

from collections.abc import Sequence

import numpy as np

from unknot._typing import Floats
from unknot.estimate._accuracy_estimate import AccuracyEstimate, lean, lean_to_reach
from unknot.estimate._metrics import METRICS, Metric, Metrics, Predictions
from unknot.estimate.monitoring._guess import Guess

Z = 1.96


def guessed_metrics(predictions: Predictions, weights: Floats, guess: Guess) -> Metrics:
    """Each range joins the 95% sampling error to the reach of the guess's alternatives."""
    others = predictions.values_of_each(weights * np.array([p.T for p in guess.alternatives]))
    metrics: Metrics = dict.fromkeys(METRICS)
    for name, metric in predictions.linearised(weights[:, None] * guess.posteriors).items():
        reach = others[name][~np.isnan(others[name])].tolist()
        metrics[name] = _ranged(metric.value, _margin(metric.gradient, weights, guess), reach)
    return metrics


def guessed_proportions(weights: Floats, guess: Guess) -> list[Metric]:
    shares, p = weights / weights.sum(), guess.posteriors
    mix, others = shares @ p, np.array([shares @ other for other in guess.alternatives])
    slopes = np.diag(mix) - p.T @ (shares[:, None] * p)
    # The rows themselves are a draw from the population whose class mix is wanted.
    variances = shares @ shares * mix * (1 - mix) + (guess.noise - 1) * shares**2 @ (p * (1 - p))
    variances += np.einsum("cd,cd->c", slopes @ guess.mix_covariance, slopes)
    margins = np.hypot(Z * np.sqrt(variances), 3 / (len(p) + 3))
    return [_ranged(*each) for each in zip(mix, margins, others.T, strict=True)]


def metrics_from_posteriors(
    predictions: Predictions, posteriors: Floats, accuracy: AccuracyEstimate | Metric
) -> Metrics:
    """Every metric, for a model whose accuracy has been estimated by other means.

    ``accuracy`` is that of the highest score, whatever ``predictions.decisions`` are. The
    posteriors are made more or less sure of that class to match its value and each end of its
    range, so that all the metrics tell one story.
    """
    scores = predictions.scores
    top = predictions.decisions if scores is None else scores.argmax(axis=1)
    middle, *ends = (
        lean(posteriors, top, lean_to_reach(posteriors, top, level))
        for level in (accuracy.value, accuracy.low, accuracy.high)
    )
    guess = Guess(middle, ends, 1.0, np.zeros((middle.shape[1],) * 2))
    metrics = guessed_metrics(predictions, np.ones(len(top)), guess)
    if np.array_equal(top, predictions.decisions):
        metrics["accuracy"] = Metric(accuracy.value, accuracy.low, accuracy.high)
    return metrics


def measured_metrics(predictions: Predictions, mass: Floats) -> Metrics:
    """From a label in every row."""
    values = predictions.values(mass)
    return dict.fromkeys(METRICS) | {name: Metric.around(x, 0, 0) for name, x in values.items()}


def _margin(gradient: Floats, weights: Floats, guess: Guess) -> float:
    moves = gradient - np.einsum("ic,ic->i", guess.posteriors, gradient)[:, None]
    expected = guess.posteriors * moves
    by_class = weights @ expected
    variance = guess.noise * np.einsum("i,ic,ic->", weights**2, expected, moves)
    variance += by_class @ guess.mix_covariance @ by_class
    # Labels move a metric in steps, and half a step matters where few rows decide it.
    steps = weights * np.abs(moves).max(axis=1)
    return Z * float(np.sqrt(max(variance, 0))) + steps @ steps / (2 * steps.sum() + 1e-300)


def _ranged(value: float, margin: float, others: Sequence[float] | Floats) -> Metric:
    below, above = value - min([value, *others]), max([value, *others]) - value
    return Metric.around(value, np.hypot(margin, below), np.hypot(margin, above))

"""What can be said of a batch without its labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unknot._typing import Array, Floats, normalised
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._metrics import Metric, Metrics, spanning
from unknot.estimate._ranges import guessed_metrics, guessed_proportions
from unknot.estimate.monitoring._baseline import Baseline
from unknot.estimate.monitoring._batch import Batch
from unknot.estimate.monitoring._comparison import Comparison
from unknot.estimate.monitoring._guess import Guess, guess_labels, with_mix
from unknot.estimate.monitoring._pairing import allowing_for, unpaired_share
from unknot.estimate.monitoring._reversal import are_reversed, as_meant


@dataclass(frozen=True, eq=False)
class Assessment:
    """The one path from outputs to estimates: compare, guess the labels, and score the guess."""

    baseline: Baseline
    batch: Batch
    comparison: Comparison
    guess: Guess
    is_reversed: bool = False
    """Whether the scores are those of the other class."""
    unpaired: float = 0.0
    """The share of the scores that say nothing of their rows."""

    @classmethod
    def of(cls, baseline: Baseline, batch: Batch, importances: Floats) -> Self:
        comparison = Comparison.of(baseline, batch)
        meant, seen = batch, comparison
        if is_reversed := are_reversed(baseline.batch, batch, comparison):
            meant = as_meant(baseline.batch, batch)
            seen = Comparison.of(baseline, meant)
        guess = guess_labels(baseline, meant, seen, importances)
        if unpaired := unpaired_share(baseline.batch, meant, seen):
            guess = allowing_for(unpaired, guess, baseline)
        return cls(baseline, batch, comparison, guess, is_reversed, unpaired)

    @cached_property
    def metrics(self) -> Metrics:
        batch, guess = self.batch, self.guess
        metrics = guessed_metrics(batch.predictions, batch.weights, guess)
        is_present = np.array([batch.positive is not None or p.low > 0 for p in self.proportions])
        if is_present.all() or not is_present.any():
            return metrics
        # A macro average jumps when a class is wholly absent, which no small chance of it shows.
        without = normalised((guess.posteriors + 1e-300) * is_present)
        guess = replace(guess, posteriors=without, alternatives=[without])
        return spanning(metrics, guessed_metrics(batch.predictions, batch.weights, guess))

    @cached_property
    def proportions(self) -> list[Metric]:
        return guessed_proportions(self.batch.weights, self.guess)

    def posteriors(self, whole: Batch) -> Floats:
        """For every row of the batch that this one is a sample of."""
        if len(whole) == len(self.batch):
            return self.guess.posteriors
        mix = np.average(self.guess.posteriors, axis=0, weights=self.batch.weights)
        meant = as_meant(self.baseline.batch, whole) if self.is_reversed else whole
        calibrated = self.baseline.posteriors(meant, self.guess.factors)
        return with_mix(calibrated, whole.weights / whole.weights.sum(), mix)

    def accuracy(self, classes: Array, signals: dict[str, float]) -> AccuracyEstimate:
        mass, metric = self.batch.weights[:, None] * self.guess.posteriors, self.metrics["accuracy"]
        assert metric is not None
        confusion = self.batch.predictions.confusion(mass / mass.sum())
        return AccuracyEstimate(
            metric.value, metric.low, metric.high, "auto", classes, confusion, signals
        )

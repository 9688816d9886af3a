"""Estimates from a few labels, which hold whatever has shifted.

Each is the guessed figure, corrected by the guesses' weighted errors on the labelled rows: the
difference estimator of survey sampling, or prediction-powered inference. Poor guesses make the
interval wider, and do not move it.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from unknot._interval import Interval, fraction
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.estimate._ranges import Z, wilson
from unknot.estimate.few_labels._label_weights import LabelWeights, weigh_labels
from unknot.estimate.few_labels._picking import Picked
from unknot.outcomes._metrics import METRICS, Metrics, Predictions, label_mass

_RIDGE = 4.0


@dataclass(frozen=True, eq=False)
class Labelled:
    """A target of which some rows have a label.

    Attributes
    ----------
    guesses : ndarray of shape (n_rows, n_classes)
        The control variate: the guesses of every row's label, recalibrated on the labelled rows.
    """

    guesses: Floats
    y: Ints
    sample: LabelWeights

    @classmethod
    def of(
        cls, posteriors: Floats, decisions: Ints, labels: Ints, picked: Picked | None = None
    ) -> Self:
        """``labels`` has ``MISSING`` where there is none. Warns if they are no random draw.

        ``posteriors`` must not have been fitted to the label of the row that they are for.
        """
        n_classes = posteriors.shape[1]
        sample = weigh_labels(posteriors, decisions, labels != MISSING, picked)
        y = np.minimum(labels[sample.rows], n_classes)
        if y.max() == n_classes:  # A class that the model does not know.
            posteriors = np.column_stack([posteriors, np.zeros(len(posteriors))])
        guesses = _recalibrated(posteriors, decisions, y, sample)
        return cls(np.where(sample.covered[:, None], guesses, posteriors), y, sample)

    @classmethod
    def fully(cls, mass: Floats, y: Ints) -> Self:
        """A target with a label in every row. ``mass`` has them as one-hot rows."""
        ones, y = np.broadcast_to(1.0, len(y)), np.minimum(y, mass.shape[1] - 1)
        return cls(mass, y, LabelWeights(np.arange(len(y)), ones, ones > 0, True))

    def metrics(self, predictions: Predictions, label_free: Metrics | None = None) -> Metrics:
        """``label_free`` steadies the values, and speaks for kinds of row that have no label."""
        metrics: Metrics = dict.fromkeys(METRICS)
        for name, metric in predictions.linearised(self.guesses).items():
            free = (label_free or {}).get(name)
            metrics[name] = self._corrected(*metric, free, is_diluted=name == "average_precision")
        return metrics

    def proportions(self, label_free: list[Interval] | None = None) -> list[Interval]:
        """The class mix. A last entry is for classes that the model lacks, if any were seen."""
        known = dict(enumerate(label_free or []))
        tables = np.eye(self.guesses.shape[1])
        return [self.mean(table, known.get(c)) for c, table in enumerate(tables)]

    def mean(self, table: Floats, label_free: Interval | None = None) -> Interval:
        """The mean over all rows of ``table[row, label]``, whose entries lie in [0, 1]."""
        gradient = np.broadcast_to(table / len(self.guesses), self.guesses.shape)
        return self._corrected(np.einsum("ic,ic->", self.guesses, gradient), gradient, label_free)

    def _corrected(
        self,
        guessed: float,
        gradient: Floats,
        label_free: Interval | None,
        is_diluted: bool = False,
    ) -> Interval:
        """``is_diluted`` if positives that no label found would lower the value, however low."""
        rows, weights = self.sample.rows, self.sample.weights
        own, guesses = gradient[rows], self.guesses[rows]
        found = own[np.arange(len(rows)), self.y]
        errors = found - np.einsum("ic,ic->i", own, guesses)
        value = float(np.clip(guessed + weights @ errors, 0, 1))

        # A row that stands only for itself adds no error. The recalibration used up a few rows.
        exposure = weights * np.maximum(weights - 1, 0)
        variance = exposure @ errors**2 * (len(rows) + 2) / len(rows)
        swings = np.ptp(gradient, axis=1)
        seen, whole = weights @ swings[rows], swings[self.sample.covered].sum()
        step = exposure @ swings[rows] ** 2 / seen if seen > 1e-3 * whole else float(whole > 0)
        below, above = wilson(value, variance, step)
        if is_diluted and value > 0:  # What is left of the value is a share, estimated at 1.
            below = max(below, value * wilson(1, variance / value**2, step / value)[0])
        # Labels that all fall one way cannot rule out that every row does, whatever was guessed.
        if swings[rows].all():
            below = value if (found == own.min(axis=1)).all() else below
            above = 1 - value if (found == own.max(axis=1)).all() else above

        if unseen := swings[~self.sample.covered].sum() / (swings.sum() + 1e-300):
            free = label_free or Interval(value, 0, 1)
            below = np.hypot(below, np.sqrt(unseen) * (free.value - free.low))
            above = np.hypot(above, np.sqrt(unseen) * (free.high - free.value))
        metric = fraction(value, below, above)
        return _steadied(metric, label_free) if label_free else metric


def labels_needed(metric: Interval, width: float, n_labelled: int, n_rows: int) -> int:
    """About how many more labels, picked alike, would narrow an interval to ``width``."""
    if metric.high - metric.low <= width:
        return 0
    shrink = (width / (metric.high - metric.low)) ** 2
    return math.ceil(1 / (shrink * (1 / n_labelled - 1 / n_rows) + 1 / n_rows)) - n_labelled


def _steadied(metric: Interval, label_free: Interval) -> Interval:
    """Move the value toward a label-free estimate that agrees with it. The interval stays.

    A gap between the two counts as that estimate's error, so the move is never more than half a
    standard error, and fades as they disagree.
    """
    own, other = (((m.high - m.low) / (2 * Z)) ** 2 for m in (metric, label_free))
    gap = label_free.value - metric.value
    value = metric.value + gap * own / (own + other + gap**2 + 1e-300)
    return Interval(float(np.clip(value, metric.low, metric.high)), metric.low, metric.high)


def _recalibrated(posteriors: Floats, decisions: Ints, y: Ints, sample: LabelWeights) -> Floats:
    """A temperature, a bonus for the decided class and a bias per class, all held near 0."""
    n_classes, rows = posteriors.shape[1], sample.rows
    logs, decided = np.log(posteriors + 1e-3 / n_classes), label_mass(decisions, n_classes)
    weights = sample.weights / sample.weights.mean()
    truth, own_logs, own_decided = label_mass(y, n_classes, weights), logs[rows], decided[rows]
    ridge = np.r_[_RIDGE, _RIDGE, np.full(n_classes, _RIDGE * n_classes / 4)]

    def loss(x: Floats) -> tuple[float, Floats]:
        log_p = log_softmax((1 + x[0]) * own_logs + x[1] * own_decided + x[2:], axis=1)
        excess = np.exp(log_p) * weights[:, None] - truth
        gradient = np.r_[np.sum(excess * own_logs), np.sum(excess * own_decided), excess.sum(0)]
        return ridge @ x**2 / 2 - np.sum(truth * log_p), gradient + ridge * x

    x = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x
    return softmax((1 + x[0]) * logs + x[1] * decided + x[2:], axis=1)

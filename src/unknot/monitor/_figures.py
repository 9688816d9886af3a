"""What is kept of each metric in a period: its estimate, its labels' figure, and their worth."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from unknot._interval import Interval
from unknot._typing import Array, Floats, Ints, totals
from unknot.data._folds import inflation
from unknot.estimate._ranges import Z, wilson
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import ERROR_METRICS, measured_errors
from unknot.outcomes._metrics import METRICS, Metrics
from unknot.results import Assessment

_BOUNDS = {"mae": (0, np.inf), "rmse": (0, np.inf), "bias": (-np.inf, np.inf), "r2": (-np.inf, 1)}


class Figures(NamedTuple):
    """Arrays of one shape, whose last axis is the metrics. NaN where a figure is undefined.

    Attributes
    ----------
    measured, low, high : by the labels, with a 95% interval for the system that made the rows.
    slack : how much of a fall in a macro average may be due to classes that had no row.
    information : for a share, the coin tosses that it is worth; else one over its variance.
    weight : the rows that it is a mean over.
    """

    estimate: Floats
    estimate_low: Floats
    estimate_high: Floats
    measured: Floats
    low: Floats
    high: Floats
    slack: Floats
    information: Floats
    weight: Floats

    @classmethod
    def unstacked(cls, stacked: Floats) -> Self:
        return cls(*np.moveaxis(stacked, -1, 0))


class Baseline(NamedTuple):
    """All the reference's rows, or a segment's.

    Attributes
    ----------
    is_known : marks the classes that they have.
    repeats : for each metric, how much repeated units add to its variance. A period is taken to
        repeat its own units as much.
    """

    figures: Figures
    is_known: Array
    repeats: Floats
    size: int

    @classmethod
    def of(cls, metrics: Metrics, batch: Batch, y: Ints, units: Ints | None) -> Self:
        """The rows may be a weighted sample."""
        sides, width = (y, batch.decisions), batch.n_classes
        counts = np.array([np.bincount(side, minlength=width) for side in sides])
        is_known, repeats = counts[0] > 0, np.ones(len(metrics))
        if units is not None:
            repeats = np.array([inflation(x, units, batch.weights) for x in _influences(batch, y)])
        if batch.predicted is None:
            figures = _of_shares(metrics, metrics, counts, batch.positive, is_known, repeats)
            masses = np.array([totals(side, batch.weights, width) for side in sides])
            weight = _supports(masses, batch.positive, is_known)[1]
        else:
            figures = _of_amounts(metrics, metrics, batch, np.inf, repeats)
            weight = np.full(len(metrics), batch.weights.sum())
        return cls(figures._replace(weight=weight), is_known, repeats, len(y))

    def emptied(self) -> Self:
        """For a segment that has no row in the reference."""
        return self._replace(figures=Figures._make(x * np.nan for x in self.figures), size=0)

    def figures_of(self, found: Assessment, batch: Batch) -> Figures:
        """Of the like rows in a period, from their check."""
        sides, repeats = (found.estimated, found.measured), self.repeats
        if batch.predicted is not None:
            per_row = np.nan_to_num(self.figures.information / self.figures.weight, nan=np.inf)
            n_rows = found.n_labelled if found.measured else len(batch)
            return _of_amounts(*sides, batch, per_row * n_rows, repeats)
        decided = np.bincount(batch.decisions, minlength=batch.n_classes)
        counts = np.array([(found.proportions.values * len(batch)).round(6), decided])
        return _of_shares(*sides, counts, batch.positive, self.is_known, repeats)


def bounds_of(metrics: Sequence[str]) -> Floats:
    """The least and the most that each can be."""
    return np.transpose([_BOUNDS.get(name, (0, 1)) for name in metrics])


def _influences(batch: Batch, y: Ints) -> Floats:
    """For each metric, a column of how far each row moves it, on a scale near 1."""
    if batch.predicted is None:
        slopes, rows = batch.predictions.linearised(batch.mass(y)), np.arange(len(y))
        each = [slopes[name].gradient[rows, y] if name in slopes else 0.0 * y for name in METRICS]
    else:
        squares, around = batch.errors**2, (batch.outcomes - batch.outcomes.mean()) ** 2
        of_r2 = squares * around.mean() - around * squares.mean()
        each = [np.abs(batch.errors), squares, batch.errors, of_r2]
    return np.array([x / (np.abs(x).max() or 1) for x in each])[..., None]


def _of_shares(
    estimated: Metrics,
    measured: Metrics | None,
    counts: Array,
    positive: int | None,
    is_known: Array,
    repeats: Floats,
) -> Figures:
    tosses, weight, slack = _supports(counts, positive, is_known)
    value, low, high = _ends(measured, METRICS)
    # A few labels add the error that their own interval shows, read as Wilson's.
    upper, reach = high.clip(0.01, 0.99), np.nan_to_num(high - value)
    steps = repeats / np.maximum(tosses, 1e-9)
    steps += np.nan_to_num((reach / Z) ** 2 / (upper * (1 - upper)))
    below, above = wilson(value, value * (1 - value) * steps, steps)
    low, high = np.minimum(low, value - below).clip(0), np.maximum(high, value + above).clip(0, 1)
    return Figures._make([*_ends(estimated, METRICS), value, low, high, slack, 1 / steps, weight])


def _supports(counts: Floats, positive: int | None, is_known: Array) -> Floats:
    """The information, weight and slack of each metric, from the true and decided counts."""
    actual, decided = counts
    n, fewer = decided.sum(), np.minimum(actual, decided.sum() - actual)
    found = [(n, n, 0.0)]
    for name, rows in zip(
        METRICS[1:], (actual, decided, actual, (actual + decided) / 2, fewer, actual), strict=True
    ):
        if positive is not None and name != "balanced_accuracy":
            found.append((rows[positive], n if name == "roc_auc" else rows[positive], 0.0))
        else:
            own = rows[is_known]
            found.append((len(own) ** 2 / np.sum(1 / np.maximum(own, 0.5)), n, np.mean(own < 0.5)))
    return np.transpose(found)


def _of_amounts(
    estimated: Metrics,
    measured: Metrics | None,
    batch: Batch,
    most: Floats | float,
    repeats: Floats,
) -> Figures:
    value, low, high = _ends(measured, ERROR_METRICS)
    if measured:
        own = batch.take(np.flatnonzero(~np.isnan(batch.outcomes)))
        drawn = _ends(measured_errors(own.amounts, own.outcomes, own.weights, 0), ERROR_METRICS)
        _, below, above = (drawn - drawn[0]) * np.sqrt(repeats)
        low, high = np.fmin(low, value + below), np.fmax(high, value + above)
    # The nearer end is on the side of a good model, and that side is what an alert must rule out.
    variance = (np.minimum(value - low, high - value) / Z) ** 2
    # One wild outcome takes R² to 0 and holds it there, so its doubt is at least the RMSE's.
    rmse, r2 = (ERROR_METRICS.index(name) for name in ("rmse", "r2"))
    variance[r2] = np.maximum(
        variance[r2], variance[rmse] * (2 * (1 - value[r2]) / (value[rmse] + 1e-100)) ** 2
    )
    information = np.fmin(1 / (variance + 1e-200), most)
    zeros = np.zeros(len(value))
    ends = _ends(estimated, ERROR_METRICS)
    low, high = np.clip([low, high], *bounds_of(ERROR_METRICS))
    return Figures._make([*ends, value, low, high, zeros, information, zeros + len(batch)])


def _ends(metrics: Metrics | None, names: tuple[str, ...]) -> Floats:
    found = [(metrics or {}).get(name) or Interval(np.nan, np.nan, np.nan) for name in names]
    return np.array([[each.value, each.low, each.high] for each in found]).T

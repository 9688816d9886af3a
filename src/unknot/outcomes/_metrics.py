"""The seven metrics, as differentiable functions of the mass that each row gives each class.

Labels put all of a row's mass on one class, and posteriors spread it, so one formula serves both.
The gradient says how far one row's label moves a metric, which gives every interval.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unknot._interval import Interval, fraction
from unknot._typing import Array, Floats, Ints, totals

METRICS = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "roc_auc",
    "average_precision",
)
"""The names of the metrics, as keys of a check's ``metrics`` and in alerts."""
_RATIOS = {"balanced_accuracy": 1.0, "precision": 0.0, "recall": 1.0, "f1": 0.5}
"""The share of each one's denominator that is the actual mass. The rest is the decided mass."""
_OF_ACTUAL = np.array([*_RATIOS.values()])[:, None]


Metrics = dict[str, Interval | None]


def spanning(metrics: Metrics, others: Metrics) -> Metrics:
    """The first figures, with ranges that also hold those of another reading."""
    return {
        name: own and Interval(own.value, min(own.low, other.low), max(own.high, other.high))
        if (other := others[name])
        else own
        for name, own in metrics.items()
    }


class Linearised(NamedTuple):
    value: float
    gradient: Floats
    """With respect to the mass, and of its shape."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model said of some rows.

    Attributes
    ----------
    decisions : the class decided for each row.
    scores : a column per class, by which rows are ranked. None if only decisions were logged.
    positive : the class that two-class metrics are for. None gives macro averages.
    """

    decisions: Ints
    scores: Floats | None
    positive: int | None

    def take(self, rows: Ints) -> "Predictions":
        scores = None if self.scores is None else self.scores[rows]
        return Predictions(self.decisions[rows], scores, self.positive)

    def values(self, mass: Floats) -> dict[str, float]:
        """The metrics that are defined, as scikit-learn defines them."""
        found = self.values_of_each(mass.T[None])
        return {name: float(value) for name, [value] in found.items() if not np.isnan(value)}

    def values_by_labels(self, y: Ints, n_classes: int) -> dict[str, float]:
        """As `values` with a label in each row, without a number for each row and class."""
        cells = np.bincount(y.astype(int) * n_classes + self.decisions, minlength=n_classes**2)
        found = _Ratios.of(cells.reshape(1, n_classes, -1).astype(float), self.positive).values()
        values = {name: float(value) for name, [value] in found.items() if not np.isnan(value)}
        areas = [
            _areas(column[is_hit], column[~is_hit])
            for c, column in self._scored.items()
            if (is_hit := y == c).any() and not is_hit.all()
        ]
        means = zip(_CURVES, np.mean(areas, axis=0).tolist(), strict=True) if areas else ()
        return values | dict(means)

    def values_of_each(self, masses: Floats) -> dict[str, Floats]:
        """For a stack of shape (guesses, classes, rows). A metric that is not defined is NaN."""
        values = _Ratios.of(
            _totals(self.decisions, masses, masses.shape[1]), self.positive
        ).values()
        if rankings := self._by_rank(masses).values():
            counts = sum(ranking.is_defined for ranking in rankings)
            for name, (area, _) in _CURVES.items():
                areas = sum(area(ranking) * ranking.is_defined for ranking in rankings)
                values[name] = areas / np.where(counts, counts, np.nan)
        return values

    def linearised(self, mass: Floats) -> dict[str, Linearised]:
        ratios = _Ratios.of(self.confusion(mass), self.positive)
        gradients = ratios.gradients()
        metrics = {
            name: Linearised(float(value), gradients[name].take(self.decisions, axis=1).T)
            for name, value in ratios.values().items()
            if not np.isnan(value)
        }
        return metrics | self._of_ranking(mass)

    def confusion(self, mass: Floats) -> Floats:
        """The mass of each true (row) and decided (column) class."""
        return _totals(self.decisions, mass.T, mass.shape[1])

    @property
    def _scored(self) -> dict[int, Floats]:
        if self.scores is None:
            return {}
        scored = range(self.scores.shape[1]) if self.positive is None else [self.positive]
        return {c: self.scores[:, c] for c in scored}

    @cached_property
    def _ranks(self) -> dict[int, Ints]:
        """For each class that is scored, each row's rank from the top. Ties share one."""
        return {c: np.unique(-s, return_inverse=True)[1] for c, s in self._scored.items()}

    def _by_rank(self, masses: Floats) -> dict[int, "_Ranking"]:
        weights = masses.sum(axis=-2)
        return {
            c: _Ranking.of(
                *_totals(ranks, np.stack([masses[..., c, :], weights - masses[..., c, :]]))
            )
            for c, ranks in self._ranks.items()
        }

    def _of_ranking(self, mass: Floats) -> dict[str, Linearised]:
        ranked = {c: ranking for c, ranking in self._by_rank(mass.T).items() if ranking.is_defined}
        metrics = {}
        for name, (area, slopes) in _CURVES.items() if ranked else ():
            value, own, shared = 0.0, np.zeros_like(mass), np.zeros(len(mass))
            for c, ranking in ranked.items():
                value += float(area(ranking))
                by_hit, by_miss = slopes(ranking)
                own[:, c] = (by_hit - by_miss)[self._ranks[c]]
                shared += by_miss[self._ranks[c]]
            metrics[name] = Linearised(value / len(ranked), (own + shared[:, None]) / len(ranked))
        return metrics


def measured_metrics(predictions: Predictions, mass: Floats) -> Metrics:
    """From a label in every row."""
    return dict.fromkeys(METRICS) | {n: fraction(x) for n, x in predictions.values(mass).items()}


def brier(outputs: Floats, y: Ints) -> Floats:
    """Each row's squared distance from its label."""
    return np.einsum("ic,ic->i", outputs, outputs) - 2 * outputs[np.arange(len(y)), y] + 1


def label_mass(y: Ints, n_classes: int, weights: Floats | float = 1.0) -> Floats:
    mass = np.zeros((len(y), n_classes))
    mass[np.arange(len(y)), y] = weights
    return mass


def _areas(hits: Floats, misses: Floats) -> tuple[float, float]:
    """ROC AUC and average precision, from the scores of one class and of the others. Sorts both."""
    hits.sort()
    misses.sort()
    beaten = misses.searchsorted(hits)
    roc_auc = (beaten.mean() + misses.searchsorted(hits, "right").mean()) / 2 / len(misses)
    found = len(hits) - hits.searchsorted(hits)
    return float(roc_auc), float(np.mean(found / (found + len(misses) - beaten)))


def _totals(groups: Ints, masses: Floats, size: int = 0) -> Floats:
    """The sum in each group, along the last axis."""
    sums = [totals(groups, each, size) for each in masses.reshape(-1, len(groups))]
    return np.reshape(sums, (*masses.shape[:-1], -1))


class _Ratios(NamedTuple):
    """Four metrics at once: each is a mean, over some classes, of their hits over a blend of the
    actual and the decided mass. Leading axes are for several confusion matrices."""

    hits: Floats
    total: Floats
    scales: Floats
    """For each metric and class, 1 over that blend and the number of classes. 0 if left out."""
    counts: Ints

    @classmethod
    def of(cls, confusion: Floats, positive: int | None) -> "_Ratios":
        actual, decided = confusion.sum(axis=-1), confusion.sum(axis=-2)
        scored = actual + decided > 0
        if positive is not None:
            scored[...] = np.arange(actual.shape[-1]) == positive
        among = np.stack([actual > 0, scored, scored, scored], axis=-2)
        counts = among.sum(axis=-1, keepdims=True)
        blends = _OF_ACTUAL * actual[..., None, :] + (1 - _OF_ACTUAL) * decided[..., None, :]
        sizes, hits = counts * among * blends, confusion.diagonal(axis1=-2, axis2=-1)
        return cls(hits, actual.sum(axis=-1), 1 / np.where(sizes, sizes, np.inf), counts)

    def values(self) -> dict[str, Floats]:
        """With accuracy."""
        sums = np.vecdot(self.scales, self.hits[..., None, :])
        ratios = np.where(self.scales.any(axis=-1), sums, np.nan).T
        accuracy = self.hits.sum(axis=-1) / self.total
        return {"accuracy": accuracy, **dict(zip(_RATIOS, ratios, strict=True))}

    def gradients(self) -> dict[str, Floats]:
        """With respect to the confusion matrix."""
        losses = self.scales**2 * self.counts * self.hits
        each = zip(_RATIOS.items(), self.scales, losses, strict=True)
        return {
            "accuracy": (np.eye(len(self.hits)) - self.hits.sum() / self.total) / self.total
        } | {
            name: np.diag(scales) - share * loss[:, None] - (1 - share) * loss
            for (name, share), scales, loss in each
        }


class _Ranking(NamedTuple):
    """The mass of one class, and of the others, at each rank and down to each rank."""

    hits: Floats
    misses: Floats
    hits_so_far: Floats
    misses_so_far: Floats

    @classmethod
    def of(cls, hits: Floats, misses: Floats) -> "_Ranking":
        return cls(hits, misses, hits.cumsum(axis=-1), misses.cumsum(axis=-1))

    @property
    def is_defined(self) -> Array:
        """Whether some rows have the class and some lack it."""
        n_hits, n_misses = self.hits_so_far[..., -1], self.misses_so_far[..., -1]
        return (n_hits > 0) & (n_misses > 1e-12 * n_hits)

    def roc_auc(self) -> Floats:
        pairs = np.vecdot(self.misses, self.hits_so_far) - np.vecdot(self.misses, self.hits) / 2
        return pairs / np.maximum(self.hits_so_far[..., -1] * self.misses_so_far[..., -1], 1e-100)

    def roc_auc_slopes(self) -> tuple[Floats, Floats]:
        """With respect to the hits, and to the misses."""
        area, n_hits, n_misses = self.roc_auc(), self.hits_so_far[-1], self.misses_so_far[-1]
        beaten = 1 - (self.misses_so_far - self.misses / 2) / n_misses
        beating = (self.hits_so_far - self.hits / 2) / n_hits
        return (beaten - area) / n_hits, (beating - area) / n_misses

    @property
    def flagged(self) -> Floats:
        return self.hits_so_far + self.misses_so_far + 1e-100

    def average_precision(self) -> Floats:
        precision = self.hits_so_far / self.flagged
        return np.vecdot(self.hits, precision) / np.maximum(self.hits_so_far[..., -1], 1e-100)

    def average_precision_slopes(self) -> tuple[Floats, Floats]:
        flagged, n_hits = self.flagged, self.hits_so_far[-1]
        precision = self.hits_so_far / flagged
        diluted, lifted = ((self.hits * x / flagged)[::-1].cumsum()[::-1] for x in (precision, 1))
        return (precision - self.average_precision() + lifted - diluted) / n_hits, -diluted / n_hits


_CURVES = {
    "roc_auc": (_Ranking.roc_auc, _Ranking.roc_auc_slopes),
    "average_precision": (_Ranking.average_precision, _Ranking.average_precision_slopes),
}

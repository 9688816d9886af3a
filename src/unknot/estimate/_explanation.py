"""Why a metric has changed: which features, which segments, and which kind of shift."""

from typing import NamedTuple

import numpy as np

from unknot._interval import Interval
from unknot._typing import Floats, Ints, totals
from unknot.estimate._estimation import Estimation
from unknot.evidence._density_ratio import COVERED
from unknot.evidence._shift import LEVEL
from unknot.learners._bins import N_BINS
from unknot.learners._watched import Watched
from unknot.outcomes._metrics import Metrics
from unknot.outcomes._tilting import with_mix

_FEWEST_ROWS, _SMALLEST_SHARE, _MOST_SEGMENTS = 30, 0.02, 5


class Effect(NamedTuple):
    """The change in a metric that one feature's shift is estimated to cause."""

    name: str
    effect: float


class Segment(NamedTuple):
    """Target rows that have one feature in one range: their share, and their estimated accuracy."""

    name: str
    share: float
    accuracy: float


class Attribution(NamedTuple):
    """A metric's change since the reference, as the sum of three parts.

    Attributes
    ----------
    class_mix : float
        From the classes' new shares.
    population : float
        From other kinds of rows arriving, each scored as well as its kind was before.
    entanglement : float
        The rest, which only labels show: the same output now goes with other labels.
    """

    class_mix: float
    population: float
    entanglement: float


def feature_effects(estimation: Estimation, watched: Watched) -> dict[str, list[Effect]]:
    """For each metric, every feature's effect, the most harmful first.

    A feature's own effect is what reweighting the reference to its new histogram does.
    What no reweighting explains, as when a sensor drifts, is shared among the features that moved,
    by how far each did and how much the model relies on it.
    """
    evidence, reference = estimation.evidence, estimation.evidence.reference
    own, names = reference.batch, watched.names
    if not evidence.features:
        return {}
    moved, blame = evidence.moves, evidence.moves * evidence.importances
    mass = own.mass(reference.y)
    explained = own.predictions.values(mass * evidence.density_ratio.factors[:, None])
    changes = [
        _reweighting(
            own.bins[:, j], own.weights, estimation.batch.bins[:, j], estimation.batch.weights
        )
        for j in evidence.columns
    ]

    effects = {}
    for name, metric in own.predictions.linearised(mass).items():
        if (estimate := estimation.metrics[name]) is None or name not in explained:
            continue
        influence = np.einsum("ic,ic->i", metric.gradient, mass)
        values = (moved > 0) * np.array([influence @ change for change in changes])
        # Features that the model hardly uses are not blamed for want of others.
        values += (estimate.value - explained[name]) * blame / (blame.sum() + LEVEL)
        order = np.lexsort((-blame, values))
        effects[name] = [Effect(names[evidence.columns[j]], float(values[j] + 0.0)) for j in order]
    return effects


def worst_segments(estimation: Estimation, watched: Watched) -> list[Segment]:
    """The worst bin of each of a few features, by the guesses and the reference's own errors."""
    reference, batch = estimation.evidence.reference, estimation.batch
    own, columns = reference.batch, estimation.evidence.columns
    if not len(columns):
        return []
    right = estimation.guess.whole.posteriors[np.arange(len(batch)), batch.decisions]
    expected = estimation.evidence.hypotheses.outcome.chances(own)[
        np.arange(len(own)), own.decisions
    ]
    surplus, weights = (own.decisions == reference.y) - expected, own.weights / own.weights.mean()
    shares, segments = batch.weights / batch.weights.sum(), []
    for j in columns:
        sizes = totals(batch.bins[:, j], shares, N_BINS)
        accuracy = totals(batch.bins[:, j], shares * right, N_BINS) / np.maximum(sizes, 1e-300)
        seen = totals(own.bins[:, j], weights, N_BINS) + _FEWEST_ROWS
        accuracy += totals(own.bins[:, j], weights * surplus, N_BINS) / seen
        accuracy[(sizes < max(_SMALLEST_SHARE, _FEWEST_ROWS / len(batch))) | (sizes > 0.9)] = 1
        if accuracy[worst := int(accuracy.argmin())] < shares @ right - _SMALLEST_SHARE:
            name = watched.bins[j].describe(worst)
            segments.append(Segment(name, float(sizes[worst]), float(max(accuracy[worst], 0))))
    return sorted(segments, key=lambda segment: segment.accuracy)[:_MOST_SEGMENTS]


def attribute(
    estimation: Estimation, before: Metrics, after: Metrics, mix: list[Interval]
) -> dict[str, Attribution]:
    """Step from the reference to the labels: first the new rows, and then their true class mix.

    New rows bring some change of mix with them, which counts as the population's. If the tests
    found only a new class mix, both steps are the class mix's.
    """
    batch = estimation.batch
    shares = batch.weights / batch.weights.sum()
    calibrated = estimation.evidence.guesses["as before"]
    seen = np.array([share.value for share in mix[: batch.n_classes]]) + 1e-9
    first, second = (
        batch.predictions.values(shares[:, None] * posteriors)
        for posteriors in (calibrated, with_mix(calibrated, shares, seen / seen.sum()))
    )
    parts = {}
    for name in filter(first.__contains__, second):
        if (start := before[name]) and (end := after[name]):
            step = start.value if estimation.evidence.kind == "label" else first[name]
            parts[name] = Attribution(
                second[name] - step, step - start.value, end.value - second[name]
            )
    return parts


def _reweighting(source: Ints, weights: Floats, target: Ints, shares: Floats) -> Floats:
    """The relative change in each source row's weight, as far as the source covers the target."""
    before, after = (
        totals(b, w / w.sum(), N_BINS) for b, w in ((source, weights), (target, shares))
    )
    trusted = COVERED + before * len(source) / _FEWEST_ROWS
    return np.minimum(after / np.maximum(before, 1e-300), trusted)[source] - 1

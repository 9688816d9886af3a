"""Column by column, is the target some mixture of the source's classes?"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, rel_entr

from unknot._typing import Array, Floats, Ints, totals
from unknot.shift._common_values import common_values
from unknot.shift._shift import FEWEST_ROWS, LEVEL
from unknot.shift.class_mix._histograms import effective_rows
from unknot.shift.class_mix._simplex_fit import closest_mixture

_BINS = 24


class Comparison(NamedTuple):
    mix: Floats
    p_values: Floats
    """One for each column, after Bonferroni's correction for all of them."""
    distances: Floats
    excess: Floats
    """The squared part of each distance that sampling cannot explain."""

    @property
    def p_value(self) -> float:
        return float(self.p_values.min(initial=1))

    @property
    def moved(self) -> Array:
        return self.p_values <= LEVEL


@dataclass(frozen=True, eq=False)
class Profile:
    """Each class's distribution in each column: cumulative for a number, shares for a category."""

    cuts: list[Floats]
    """A number's edges, which lie between the source's values, or a category's commonest codes."""
    is_category: Array
    bins: Ints
    y: Ints
    weights: Floats
    classes: Floats
    class_rows: Floats

    @classmethod
    def of(cls, X: Floats, is_category: Array, y: Ints, weights: Floats, n_classes: int) -> Self:
        cuts = [_cuts(*pair) for pair in zip(X.T, is_category, strict=True)]
        bins, members = _bins(X, cuts, is_category), [y == c for c in range(n_classes)]
        classes = np.array([_shares(bins[rows], weights[rows], is_category) for rows in members])
        class_rows = np.array([max(effective_rows(weights[rows]), 1) for rows in members])
        return cls(cuts, is_category, bins, y, weights, classes, class_rows)

    @property
    def proportions(self) -> Floats:
        return totals(self.y, self.weights, len(self.classes)) / self.weights.sum()

    def shares(self, X: Floats, weights: Floats) -> Floats:
        return _shares(_bins(X, self.cuts, self.is_category), weights, self.is_category)

    def compare(self, X: Floats, weights: Floats, mix: Floats | None = None) -> Comparison:
        """With the mixture ``mix``, or else with the one that fits best."""
        target = self.shares(X, weights)
        mix = self._fit_mix(target) if mix is None else mix
        source, n_source = np.tensordot(mix, self.classes, 1), 1 / np.sum(mix**2 / self.class_rows)
        return _compared(mix, source, n_source, target, effective_rows(weights))

    def compare_reweighted(self, factors: Floats, X: Floats, weights: Floats) -> Comparison:
        """With the source's rows reweighted. Uneven weights excuse only so much misfit."""
        own = self.weights * factors
        source = _shares(self.bins, own, self.is_category)
        n_source = max(effective_rows(own), effective_rows(self.weights) / 4)
        mix = totals(self.y, own, len(self.classes)) / own.sum()
        return _compared(mix, source, n_source, self.shares(X, weights), effective_rows(weights))

    def _fit_mix(self, target: Floats) -> Floats:
        """Least squares, reweighted so that a few broken columns do not set the answer."""
        prior = self.proportions
        mix, trust, present = prior.copy(), np.ones(len(target)), prior > 0
        pooled = (np.tensordot(prior, self.classes, 1) + target) / 2
        units = np.sqrt(pooled * (1 - pooled) + 0.01)
        classes, wanted = self.classes[present] / units, target / units
        for _ in range(4):
            design = (classes * trust[:, None]).reshape(len(classes), -1).T
            mix[present] = closest_mixture(
                design, (wanted * trust[:, None]).ravel(), prior[present]
            )
            misfit = np.abs(np.tensordot(mix[present], classes, 1) - wanted).max(axis=1)
            trust = 1 / np.maximum(misfit / (2 * np.median(misfit) + 1e-3), 1)
        return mix


def feature_p_value(
    source: Floats,
    y: Ints,
    target: Floats,
    weights: Floats | None = None,
    target_weights: Floats | None = None,
) -> float | None:
    """The test on two arrays of numbers. None with too few rows."""
    if min(len(source), len(target)) < FEWEST_ROWS:
        return None
    weights = np.ones(len(source)) if weights is None else weights
    target_weights = np.ones(len(target)) if target_weights is None else target_weights
    profile = Profile.of(source, np.zeros(source.shape[1], bool), y, weights, int(y.max()) + 1)
    return profile.compare(target, target_weights).p_value


def _compared(mix: Floats, source: Floats, n: float, target: Floats, m: float) -> Comparison:
    """A likelihood-ratio test of two proportions in every cell."""
    source, target = source.clip(0, 1), target.clip(0, 1)
    pooled = np.clip((n * source + m * target) / (n + m), 1e-12, 1 - 1e-12)
    statistics = 2 * sum(
        size * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
        for size, shares in ((n, source), (m, target))
    )
    n_tests = max(np.count_nonzero(np.diff(pooled, prepend=0)), 1)
    p_values = np.minimum(n_tests * chdtrc(1, np.max(statistics, axis=1).clip(0)), 1)
    gaps, noise = np.abs(source - target), np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
    return Comparison(mix, p_values, gaps.max(axis=1), (gaps - 3 * noise).clip(0).max(axis=1) ** 2)


def _cuts(column: Floats, is_category: bool) -> Floats:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if is_category:
        return common_values(values, counts, _BINS - 2)
    if not len(values):
        return values
    marks = np.linspace(0, counts.sum(), _BINS - 3)[1:-1]
    below = np.searchsorted(np.cumsum(counts), marks)
    below = np.unique(np.r_[0, below, len(values) - 1] if len(values) > 1 else 0)
    padded = np.r_[values, np.nextafter(values[-1], np.inf) + np.ptp(values) / 100]
    low = np.nextafter(values[0], -np.inf) - np.ptp(values) / 100
    return np.r_[low, (padded[below] + padded[below + 1]) / 2][: _BINS - 2]


def _bins(X: Floats, cuts: list[Floats], is_category: Array) -> Ints:
    bins = np.empty(X.shape, np.int64, order="F")
    for j, column in enumerate(X.T):
        bins[:, j] = np.searchsorted(cuts[j], column)
        if is_category[j]:
            bins[~np.isin(column, cuts[j]), j] = _BINS - 2
    bins[np.isnan(X)] = _BINS - 1
    return bins


def _shares(bins: Ints, weights: Floats, is_category: Array) -> Floats:
    width = bins.shape[1]
    cells = (bins + _BINS * np.arange(width)).ravel(order="F")
    shares = totals(cells, np.tile(weights / (weights.sum() or 1), width), _BINS * width)
    shares = shares.reshape(width, _BINS)
    return np.where(is_category[:, None], shares, shares.cumsum(axis=1))

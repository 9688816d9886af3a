"""Fit a target's histogram as a mixture of the source classes' histograms, and test the fit.

The cost is linear in the rows, and needs no kernel or resampling.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtrc, chdtri

from unknot._typing import Floats, Ints, totals
from unknot.data._sampling import effective_rows

_SUM_TO_ONE = 1e5


class HistogramFit(NamedTuple):
    mix: Floats
    covariance: Floats
    """Of ``mix``, from sampling both domains."""
    p_value: float
    """Against "the target is a mixture of the classes". 1 if any target would be."""
    mix_p_value: float
    """Against "the mix is the source's"."""
    misfit: float
    """The distance from the mixture that sampling cannot explain: about a share of the rows."""


@dataclass(frozen=True, eq=False)
class Histograms:
    """The share of each source class, and of the target, in each bin."""

    classes: Floats
    class_rows: Floats
    source_mix: Floats
    target: Floats
    target_rows: float

    @classmethod
    def of(
        cls, bins: Ints, y: Ints, weights: Floats, n_classes: int, target: Ints, shares: Floats
    ) -> Self:
        """``weights`` are the source rows', and ``shares`` the target rows'."""
        size = max(bins.max(), target.max()).item() + 1
        mass = totals(bins.astype(int) * n_classes + y, weights, size * n_classes)
        mass, counts = mass.reshape(size, n_classes), totals(target, shares, size)
        used, sizes = mass.any(axis=1) | (counts > 0), mass.sum(axis=0)
        rows = sizes**2 / np.maximum(totals(y, weights**2, n_classes), 1e-300)
        return cls(
            mass[used] / np.maximum(sizes, 1e-300),
            np.maximum(rows, 1),
            sizes / sizes.sum(),
            counts[used] / counts.sum(),
            effective_rows(shares),
        )

    def inflated(self, factor: float) -> Self:
        """For rows that count as so many times fewer."""
        rows = np.maximum(self.class_rows / factor, 1), max(self.target_rows / factor, 1)
        return replace(self, class_rows=rows[0], target_rows=rows[1]) if factor > 1 else self

    @property
    def source(self) -> Floats:
        return self.classes @ self.source_mix

    @property
    def separation(self) -> float:
        """Cramér's V between bin and class: 0 if the bins say nothing of it, 1 if everything."""
        squares = (self.classes**2 @ self.source_mix) / np.maximum(self.source, 1e-300)
        freedom = max(int(np.count_nonzero(self.source_mix)) - 1, 1)
        return float(np.sqrt(max(squares.sum() - 1, 0) / freedom))

    def fit(self) -> HistogramFit:
        """Minimum chi-squared, with one row's pull to the source's mix, which settles ties."""
        present = self.source_mix > 0
        root, mix = np.sqrt(self.source_mix[present]), self.source_mix.copy()
        pull = np.vstack([np.diag(1 / root), np.full(len(root), _SUM_TO_ONE)])
        for _ in range(2):
            errors = np.sqrt(self._variances(mix))
            design = np.vstack([self.classes[:, present] / errors[:, None], pull])
            best = nnls(design, np.r_[self.target / errors, root, _SUM_TO_ONE])[0]
            mix[present] = best / best.sum()
        covariance = np.zeros((len(mix), len(mix)))
        inverse = np.linalg.pinv(design)
        covariance[np.ix_(present, present)] = inverse @ inverse.T

        left, total = self._chi_squared(mix), self._chi_squared(self.source_mix)
        mix_p_value = float(chdtrc(max(len(root) - 1, 1), max(total - left, 0)))
        # A share that is held at 0, or by the pull, absorbs less than one degree of freedom.
        active, bins = design[:, best > 0], len(self.target)
        absorbed = float(np.sum(active[:bins] * np.linalg.pinv(active).T[:bins]))
        freedom = max(self._freedom(mix) - absorbed, 1)
        misfit = self._distance(mix, freedom, 0.05)
        return HistogramFit(mix, covariance, float(chdtrc(freedom, left)), mix_p_value, misfit)

    def p_value_given(self, fit: HistogramFit) -> float:
        """Against "the target is the mixture that other histograms gave"."""
        excess = self.target - self.classes @ fit.mix
        spread = np.diag(self._variances(fit.mix)) + self.classes @ fit.covariance @ self.classes.T
        return float(chdtrc(self._freedom(fit.mix), excess @ np.linalg.solve(spread, excess)))

    def distance(self, level: float, mix: Floats | None = None) -> float:
        """From the source, or a mix of its classes. 0 unless a test at ``level`` parts them."""
        mix = self.source_mix if mix is None else mix
        return self._distance(mix, self._freedom(mix), level)

    def _distance(self, mix: Floats, freedom: float, level: float) -> float:
        """Le Cam's distance from a mixture, less the part that sampling could explain."""
        unexplained = 1 - chdtri(freedom, level) / max(self._chi_squared(mix), 1e-300)
        return float(le_cam(self.classes @ mix, self.target) * np.sqrt(max(unexplained, 0)))

    def _chi_squared(self, mix: Floats) -> float:
        return float(np.sum((self.target - self.classes @ mix) ** 2 / self._variances(mix)))

    def _variances(self, mix: Floats) -> Floats:
        """Of each bin's difference between the target and the mixture, were they the same."""
        noise, n = mix**2 / self.class_rows, self.target_rows
        expected, n_source = self.classes @ mix, 1 / noise.sum()
        pooled = (expected * n_source + self.target * n) / (n_source + n)
        per_share = (self.classes @ noise + 1e-12 / n_source) / (expected + 1e-12)
        return pooled * (1 / n + per_share) + self._padding(mix)

    def _padding(self, mix: Floats) -> float:
        """A variance that keeps one row in a nearly empty bin from counting as evidence."""
        return float(1 / self.target_rows**2 + np.sum(mix**2 / self.class_rows) ** 2)

    def _freedom(self, mix: Floats) -> float:
        """A bin counts as far as its variance is its own."""
        return max(float(np.sum(1 - self._padding(mix) / self._variances(mix))) - 1, 1)


def le_cam(first: Floats, second: Floats) -> Floats:
    """The distance between histograms that lie along the last axis: 0 if alike, 1 if disjoint."""
    return np.sqrt(np.sum((first - second) ** 2 / (first + second + 1e-300), axis=-1) / 2)

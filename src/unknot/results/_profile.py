"""A regressor's predictions and errors, as the page draws them."""

from typing import NamedTuple, Self

import numpy as np

from unknot._typing import Floats, totals
from unknot.learners._error_sizes import ErrorSizes

_BARS, _POOLED, _FEWEST_IN_BAR = 24, 3, 5


class Profile(NamedTuple):
    """The predictions in equal bars, and the absolute errors along them. It holds no single row.

    Attributes
    ----------
    edges : ndarray
        Of the bars. The outer two also count what lies beyond.
    source, target : ndarray
        Each side's share of the predictions in each bar.
    source_errors : ndarray
        The mean absolute error of such predictions on the source. NaN where it had none.
    errors, biases : ndarray or None
        The same on the target, and the mean of prediction less outcome, by its labels, for
        every three bars.
    """

    edges: Floats
    source: Floats
    target: Floats
    source_errors: Floats
    errors: Floats | None = None
    biases: Floats | None = None

    @classmethod
    def of(cls, source: Floats, target: Floats, sizes: ErrorSizes) -> Self:
        ends = np.array([np.quantile(side, [0.005, 0.995]) for side in (source, target)])
        edges = np.histogram_bin_edges(ends, _BARS)
        before, after = (
            np.histogram(side.clip(edges[0], edges[-1]), edges)[0] / len(side)
            for side in (source, target)
        )
        curve = np.interp((edges[1:] + edges[:-1]) / 2, sizes.knots, sizes.heights)
        return cls(edges, before, after, np.where(before > 0, curve, np.nan))

    def measuring(self, predicted: Floats, y: Floats, weights: Floats) -> Self:
        bars = np.searchsorted(self.edges[1:-1], predicted) // _POOLED
        is_filled = np.bincount(bars, minlength=_BARS // _POOLED) >= _FEWEST_IN_BAR
        mass = np.where(is_filled, totals(bars, weights, len(is_filled)), np.nan)
        errors, biases = (
            totals(bars, weights * each, len(mass)) / mass
            for each in (abs(predicted - y), predicted - y)
        )
        return self._replace(errors=errors, biases=biases)

"""What a `RegressionAssessment` holds, and what follows from that before it is put into words."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._interval import Interval
from unknot._typing import Floats, totals
from unknot.estimate._explanation import Effect
from unknot.estimate._ranges import Z
from unknot.learners._error_sizes import ErrorSizes
from unknot.results._facts import Facts

NOTABLE_SHARE, WIDEST_RATIO = 0.03, 2.0
"""A share of the error that is worth a mention, and of the ends of a range too wide to act on."""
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


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionFacts(Facts):
    positive: Any = field(default=None, repr=False)
    proportions: Any = field(default=None, repr=False)
    estimated_proportions: Any = field(default=None, repr=False)
    estimated_accuracy: Any = field(default=None, repr=False)
    source_only_error: Interval | None = field(default=None, repr=False)
    profile: Profile = field(repr=False)

    @property
    def features(self) -> list[Effect]:
        return self.effects.get("mae", [])

    @property
    def leading(self) -> str:
        return "mae"

    @property
    def notable(self) -> float:
        """A difference in the absolute error that is worth a mention."""
        return NOTABLE_SHARE * self.figure.value

    @property
    def is_vague(self) -> bool:
        return self.figure.high > WIDEST_RATIO * self.figure.low

    @property
    def is_refuted(self) -> bool:
        guessed, measured = self.estimated["mae"], (self.measured or {}).get("mae")
        if guessed is None or measured is None:
            return False
        return max(guessed.low - measured.high, measured.low - guessed.high) > self.notable

    @property
    def is_gain_open(self) -> bool:
        gain = self.gain
        return bool(self.adapted and gain and gain.low < -self.notable and gain.high >= 0)

    @property
    def missed_classes(self) -> dict[Any, float]:
        return {}

    def labels_needed(self, width: float, metric: str = "mae") -> int | None:
        """About how many more labels would narrow a metric's interval to ``width``, in its unit."""
        known, rmse = self.metrics[metric], self.metrics["rmse"]
        if known is None or rmse is None:
            return None
        if self.n_labelled and (self.is_measured or self.n_trained):
            needed = self.n_labelled * (known.width / width) ** 2
        else:
            spread = 2 * (1 - known.value) if metric == "r2" else rmse.value
            needed = (2 * Z * spread * (0.7 if metric == "mae" else 1) / width) ** 2
        return int(np.clip(math.ceil(needed), self.n_labelled, self.n_rows)) - self.n_labelled

"""Evidence, gathered over periods until it is too much for chance.

Each period gives a log likelihood ratio. Page's CUSUM adds them up and forgets a healthy past. By
Ville's inequality it is above a bar ``h`` in at most a share ``exp(-h)`` of sound periods.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from unknot._typing import Floats
from unknot.monitor._breaks import MOST_EVIDENCE
from unknot.monitor._figures import Figures

_PLAIN = 4
"""In standard errors. A few wild outcomes widen the error as much as they move the mean."""


class Episode(NamedTuple):
    """Positions of periods: where the evidence began, passed the bar, peaked, and was undone."""

    since: int
    fired: int
    peak: int
    cleared: int
    """The number of periods, if it still fires."""
    evidence: float


def runs(evidence: Floats, bar: float) -> Iterator[Episode]:
    """A run ends once there is as much evidence for a sound model as the bar asks."""
    sums = np.r_[0, np.cumsum(np.nan_to_num(evidence).clip(-MOST_EVIDENCE, MOST_EVIDENCE))]
    start = 0
    while (is_over := (rises := _above_least(sums[start:])) >= bar).any():
        fired = start + int(is_over.argmax())
        since = start + int(np.flatnonzero(rises[: fired - start] <= 0)[-1])
        is_undone = _above_least(-sums[fired:]) >= bar
        start = fired + int(is_undone.argmax()) if is_undone.any() else len(sums)
        peak = fired + int(sums[fired:start].argmax())
        yield Episode(since, fired - 1, peak - 1, start - 1, sums[peak] - sums[since])


def _above_least(sums: Floats) -> Floats:
    return sums - np.minimum.accumulate(sums)


class Fall(NamedTuple):
    """The test that one metric has fallen by ``size``. With a ``sign`` of -1, that it has risen.

    Evidence grows past ``limit``, and fades on the other side. The rate of false alarms holds while
    the truth is on the good side by at least half of ``size``.
    """

    limit: float
    size: float
    sign: int
    is_share: bool

    @classmethod
    def against(cls, usual: Figures, size: float, sign: int, is_share: bool, rate: float) -> "Fall":
        """The reference's own error is the same every night, so the limit must clear it."""
        value, n = float(usual.measured), float(usual.information)
        share = (value * n + 2) / (n + 4)
        error = np.sqrt((share * (1 - share) if is_share else 1) / n)
        return cls(value - sign * max(size, size / 4 - ndtri(rate) * error), size, sign, is_share)

    def of_labels(self, figures: Figures) -> Floats:
        return self._evidence(figures.measured + figures.slack, figures.information)

    def of_estimates(self, figures: Figures, excused: Floats) -> Floats:
        """An estimate's error does not average out, so its whole range must rule out a sound
        model. ``excused`` is what late labels add to it, which counts only in the model's favour.
        """
        end = figures.estimate_high if self.sign > 0 else figures.estimate_low
        best = np.maximum(self.sign * figures.estimate, self.sign * end - self.size / 2)
        best += np.maximum(self.sign * excused, 0) + figures.slack
        return self._evidence(self.sign * best, figures.information)

    def _evidence(self, value: Floats, information: Floats) -> Floats:
        if not self.is_share:
            past = self.sign * (self.limit - value) * np.sqrt(information)
            of_size = past * self.size * np.sqrt(information)
            # Vast errors vary so much that a step of ``size`` is lost in them, yet they are plain.
            return np.where(past > _PLAIN, np.maximum(of_size, past - _PLAIN), of_size)
        if not self.limit > 0:
            return np.zeros(len(value))
        sound, value = self.limit + self.size / 2, value.clip(0, 1)
        fallen = max(self.limit - self.size / 2, self.limit / 2)
        odds = np.log(fallen / sound), np.log((1 - fallen) / (1 - sound))
        return information * (value * odds[0] + (1 - value) * odds[1])

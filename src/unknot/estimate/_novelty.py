"""Whether a batch holds a class that the reference lacks, its share, and which rows are of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from unknot._interval import Interval
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints, totals
from unknot.estimate import _policy
from unknot.estimate._guess import ONLY_TOLD, Guess
from unknot.evidence._evidence import Evidence
from unknot.evidence._shift import Shift, Trait
from unknot.evidence._strangeness import Strangeness, Strangers
from unknot.learners._bins import N_BINS
from unknot.outcomes._batch import Batch

FEWEST_ROWS = 40
"""On either side. Fewer cannot show a group that stands apart."""
_LEAST_GAP, _MOST_TRAITS = 0.25, 5
UNTESTED = Interval(0.0, 0.0, 1.0)


@storable("estimate.novelty")
@dataclass(frozen=True, eq=False)
class Novelty:
    """A row's chance of being new is ``scale`` times a logistic curve of its strangeness."""

    share: Interval
    strangeness: Strangeness
    middle: float
    slope: float
    scale: float
    is_suspected: bool = False
    """There are signs of one, which are too often wrong to act on."""

    @classmethod
    def fit(cls, evidence: Evidence, strangers: Strangers, is_expected: bool) -> Self:
        batch, (strangeness, numbers) = evidence.batch, strangers
        policy = _policy.shipped()
        chance, (low, share, high) = policy.odds_of_new_class(numbers), policy.new_share(numbers)
        is_found = chance > policy.fitted["new class"]["cut"] and is_testable(evidence)
        if is_found or is_expected:
            low = low if is_found else min(low, ONLY_TOLD)
            found, scale = Interval(float(share), float(low), float(high)), 1.0
        else:
            value = float(share if chance > 0.5 else chance * share)
            reach = max(float(high * min(chance / _policy.POSSIBLE, 1)), value)
            found, scale = Interval(value, 0.0, reach), min(float(chance), 0.5)
        scores, slope = strangeness.of(batch), float(policy.novelty_slope(numbers))

        def excess(middle: float) -> float:
            return (
                float(np.average(expit(slope * (scores - middle)), weights=batch.weights)) - share
            )

        middle = brentq(excess, scores.min() - 20 / slope, scores.max() + 20 / slope)
        is_suspected = bool(chance >= 0.5) and not (is_found or is_expected)
        return cls(found, strangeness, float(middle), slope, scale, is_suspected)

    @property
    def is_announced(self) -> bool:
        return self.share.low > 0

    def of(self, batch: Batch) -> Floats:
        return self.scale * expit(self.slope * (self.strangeness.of(batch) - self.middle))

    def marked(self, guess: Guess, batch: Batch) -> Guess:
        """With the rows of the new class, which must be announced."""
        return replace(guess, novelty=self.of(batch), new_share=self.share)

    def known_rows(self, batch: Batch) -> Ints:
        """A draw of the rows, each as likely to stay as it is to be of a known class."""
        chances = self.of(batch)
        order = np.argsort(chances, kind="stable")
        stays = np.diff(np.floor(np.cumsum(1 - chances[order]) + 0.5), prepend=0) > 0
        stays[: FEWEST_ROWS // 2] = True
        return np.sort(order[stays])


def with_new_class(of_known: Shift, evidence: Evidence, novelty: Novelty) -> Shift:
    """``of_known`` is the shift among the other rows."""
    batch, watched = evidence.batch, evidence.reference.watched
    assert watched is not None
    new = novelty.of(batch)
    traits = []
    for j in evidence.columns:
        if watched.bins[j].feature.kind != "text":
            among = (totals(batch.bins[:, j], batch.weights * w, N_BINS) for w in (new, 1 - new))
            traits.append(Trait.best(watched.bins[j], *(each / each.sum() for each in among)))
    traits = sorted((t for t in traits if t.gap > _LEAST_GAP), key=lambda trait: -trait.gap)
    return replace(
        of_known,
        kind="feature",
        cause="new_class",
        feature_p_value=evidence.p_value,
        label_p_value=None,
        traits=tuple(traits[:_MOST_TRAITS]),
    )


def judged_new(novelty: Floats) -> Array:
    """No row is, unless a new class is announced."""
    return novelty > 0.5


def is_testable(evidence: Evidence) -> bool:
    """A fault, or a class that the model knows and the labels lack, also sets rows apart."""
    is_broken = evidence.feed.is_faulty or any(fault.is_certain for fault in evidence.faults)
    return not (is_broken or evidence.unchecked)

"""One period's evidence that a column or the feed of scores is broken, or that a class is new.

Each sign is a count of rows, against a share that leaves room for ordinary drift. Its evidence is a
log likelihood ratio, less the price of having chosen the sign after seeing the rows.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from unknot._labels import MISSING
from unknot._typing import Floats, Ints, totals
from unknot.data._sampling import FEWEST_ROWS, effective_rows, sample_rows
from unknot.learners._additive import additive_effects, summed
from unknot.learners._bins import MISSING_BIN, N_BINS, OTHER, Bins
from unknot.learners._reference import SAMPLED_ROWS, Reference
from unknot.outcomes._batch import Batch
from unknot.results import Assessment

MOST_EVIDENCE = 1e3
_MOST_OF_A_SUSPICION = 3.5
"""So that one must last about three periods."""
_LEAST_IMPORTANCE, _RANKED_CLASSES, _UNMET_ROWS = 0.01, 10, 7
# What drift may add to a share of the rows.
_MORE_MISSING, _MORE_UNSEEN, _MORE_MOVED = 0.1, 0.3, 0.1
_MORE_PILED, _MORE_REPEATED = 0.15, 0.5
_RARE_SCORE, _SMALL_BIN, _NEARLY_ALL = 0.01, 0.25, 0.9
_PER_DECADE, _LEAST_MENDED = 100, 0.6
_LEAST_FACTOR, _PLAIN_FACTOR = 1.9, 5
_FACTORS = np.geomspace(1e-7, 1e7, 14 * _PER_DECADE + 1)
_SOUND_TIE, _BROKEN_TIE, _WEAKEST_TIE = 0.75, 0.45, 0.2


class Break(IntEnum):
    """The numbers are stored."""

    NONE = 0
    MISSING = 1
    STUCK = 2
    RESCALED = 3
    UNSEEN = 4
    UNPAIRED = 5
    REVERSED = 6
    NEW_LABEL = 7
    NEW_ROWS = 8


class Symptom(NamedTuple):
    """``share`` is of the rows that show it. ``detail`` is the value, or the factor."""

    evidence: float = 0.0
    kind: int = Break.NONE
    share: float = 0.0
    usual: float = 0.0
    detail: float = 0.0


_SOUND = Symptom(-MOST_EVIDENCE)


def count_evidence(count: Floats | float, n: float, allowed: Floats | float) -> Floats:
    """Against a share of at most ``allowed``, for one a little above it or for nearly all."""
    allowed = np.clip(allowed, 1e-9, 1 - 1e-9)
    each = [
        xlogy(count, 1 + step * (1 / allowed - 1)) + (n - count) * np.log1p(-step)
        for step in (np.minimum(0.15, 2 * allowed), 0.05, 0.95)
    ]
    return np.logaddexp.reduce(np.broadcast_arrays(*each)) - np.log(len(each))


class _ShareTest(NamedTuple):
    """Where units repeat, it takes ``repeats`` rows to say as much as one, on either side."""

    n_reference: float
    repeats: float

    def at_most(self, share: Floats | float) -> Floats:
        """What a share of the reference's rows could be in its population."""
        n = self.n_reference / self.repeats
        return np.minimum(share + 3 * np.sqrt(np.abs(share * (1 - share)) / n) + 5 / n, 1)

    def evidence(self, count: Floats | float, n: int, allowed: Floats | float) -> Floats:
        return count_evidence(count / self.repeats, n / self.repeats, allowed)

    def sign(self, kind: Break, count: float, n: int, usual: float, room: float) -> Symptom:
        most = self.at_most(usual)
        evidence = self.evidence(count, n, min(most + room, (1 + most) / 2))
        return Symptom(float(evidence), kind, count / n, usual)

    def piled(self, count: int, n: int, usual: float, room: float, value: float) -> Symptom:
        """Many rows may come to share a common value, but not nearly all."""
        most = float(self.at_most(usual))
        allowed = max(_NEARLY_ALL, (1 + most) / 2)
        allowed = min(most + room, allowed) if usual < _SMALL_BIN else allowed
        evidence = self.evidence(count, n, allowed) + np.log((usual + 1 / N_BINS) / 2)
        return Symptom(float(evidence), Break.STUCK, count / n, usual, value)


@dataclass(frozen=True, eq=False)
class Breaks:
    reference: Reference
    _ties: dict[bytes, tuple[Floats, Floats]] = field(default_factory=dict)

    def signs(self, batch: Batch) -> list[Symptom]:
        """Of the scores, and then of each watched column. One that was not given has none."""
        batch = batch.take(sample_rows(len(batch), SAMPLED_ROWS, seed=0).rows)
        watched, given = self.reference.watched, self.reference.batch.shared_features(batch)
        signs = [_strongest([self._stuck_scores(batch), *self._unpaired(batch, given)])]
        for j, bins in enumerate(watched.bins if watched else ()):
            assert watched is not None
            matters = watched.importances[j] >= min(_LEAST_IMPORTANCE, 0.5 / len(watched.bins))
            signs.append(self._of_column(bins, j, batch) if matters and j in given else Symptom())
        # A handful of rows that show nothing do not clear an alert.
        is_few = len(batch) < FEWEST_ROWS
        return [Symptom() if is_few and sign is _SOUND else sign for sign in signs]

    def new_class(self, found: Assessment, y: Ints) -> Symptom:
        """By the labels if they show one, or leave no room for one. Else by the search of the rows,
        which is as sure as the test of shift is that anything has changed."""
        known, share = y[y != MISSING], found.new_class_share
        count = int(np.sum(known >= self.reference.batch.n_classes))
        if count or len(known) == len(y):
            # The reference may have missed a class that was always this rare.
            test = self._test(self.reference.y)
            unmet = _UNMET_ROWS * test.repeats / len(self.reference.y)
            evidence = test.evidence(count, len(known), unmet)
            size = share.value if share and found.measured else count / len(y)
            return Symptom(round(float(evidence), 2), Break.NEW_LABEL, size)
        if share is None or not (share.low or found.shift.new_class_suspected):
            return _SOUND if share and share.high < 1 else Symptom()
        shown = float(-np.log(4 * max(found.shift.feature_p_value or 0, 1e-300)) / 2)
        shown = shown if share.low else min(shown, _MOST_OF_A_SUSPICION)
        return Symptom(round(shown, 2), Break.NEW_ROWS, share.value)

    def _test(self, codes: Ints) -> _ShareTest:
        """For a count of rows that goes with these codes of the reference's."""
        reference = self.reference
        return _ShareTest(effective_rows(reference.batch.weights), reference.inflation(codes))

    def _of_column(self, bins: Bins, j: int, batch: Batch) -> Symptom:
        assert batch.values is not None
        own, found, n = self.reference.batch, batch.bins[:, j], len(batch)
        before = totals(own.bins[:, j], own.weights / own.weights.sum(), N_BINS)
        counts, usual = np.bincount(found, minlength=N_BINS), before[MISSING_BIN]
        test = self._test(own.bins[:, j])
        signs = [test.sign(Break.MISSING, counts[MISSING_BIN], n, usual, _MORE_MISSING + 2 * usual)]
        is_known = found != MISSING_BIN
        if not is_known.any() or usual > 1 - 1e-9:
            return _strongest(signs)

        # Every category that has no bin may be read as one value, which is then no pile.
        is_number = bins.feature.kind == "number"
        if len(named := np.flatnonzero(is_known & (is_number | (found != OTHER)))):
            values, firsts, sizes = np.unique(
                batch.values[named, j], return_index=True, return_counts=True
            )
            top, usual = sizes.argmax(), before[found[named[firsts[sizes.argmax()]]]]
            room = _MORE_PILED if bins.is_continuous else _MORE_REPEATED if bins.are_edges else 1
            signs.append(test.piled(sizes[top], n, usual, room, values[top]))
        if bins.are_edges:
            signs.append(_rescaled(test, bins, before, np.sort(batch.values[is_known, j])))
        strange = [0, len(bins.values)] if bins.are_edges else [OTHER]
        # A column that is mostly 0 shows another unit only in its other rows.
        room = _MORE_UNSEEN * (max(1 - before.max(), 0.1) if is_number else 1)
        signs.append(test.sign(Break.UNSEEN, counts[strange].sum(), n, before[strange].sum(), room))
        return _strongest(signs)

    def _stuck_scores(self, batch: Batch) -> Symptom:
        own = self.reference.batch
        if not own.has_scores:
            return _SOUND
        mixer = np.sqrt(2 + np.arange(_scores(own).shape[1]))
        before, after = ((_scores(r).astype(np.float32) * mixer).sum(axis=1) for r in (own, batch))
        values, counts = np.unique(after, return_counts=True)
        is_alike = before == values[counts.argmax()]
        usual = float(np.average(is_alike, weights=own.weights))
        room = _MORE_PILED if usual < _RARE_SCORE else 1
        return self._test(self.reference.cells).piled(counts.max(), len(batch), usual, room, 0.0)

    @cached_property
    def _ordered(self) -> dict[int, Floats]:
        """The reference's scores in order, for each of the commonest classes."""
        scores = _scores(self.reference.batch)
        common = np.argsort(-scores.mean(axis=0))[: _RANKED_CLASSES if scores.shape[1] > 2 else 1]
        return {c: np.sort(scores[:, c]) for c in common}

    def _ranks(self, batch: Batch) -> Floats:
        """Among the reference's scores, from -1/2 to 1/2."""
        ranks = [
            own.searchsorted(_scores(batch)[:, c]) + own.searchsorted(_scores(batch)[:, c], "right")
            for c, own in self._ordered.items()
        ]
        return np.transpose(ranks) / (2 * len(self.reference.y)) - 0.5

    def _unpaired(self, batch: Batch, given: Ints) -> list[Symptom]:
        """Whether the scores still follow the features, as a model of the model predicts them."""
        own = self.reference.batch
        if not len(given) or min(len(batch), len(own) // 2) < FEWEST_ROWS:
            return []
        if (key := given.tobytes()) not in self._ties:
            learnt, held = (own.take(np.arange(start, len(own), 2)) for start in (0, 1))
            effects = additive_effects(learnt.bins[:, given], self._ranks(learnt))
            moments = _moments(summed(effects, held.bins[:, given]), self._ranks(held), held)
            self._ties[key] = effects, moments
        effects, (usual, usual_error, covariance, _) = self._ties[key]
        guessed = summed(effects, batch.bins[:, given])
        tie, error, _, spread = _moments(guessed, self._ranks(batch), batch)
        repeats = self.reference.inflation(self.reference.cells)
        if (sound := usual - 3 * (1 - usual**2) / np.sqrt(len(own) / 2 / repeats)) < _WEAKEST_TIE:
            return []
        # A narrower population weakens the tie too, but leaves the errors as they were.
        lost = min(1 - tie / usual, (error - usual_error) / (2 * covariance))
        high, low, seen = np.arctanh(
            np.clip([_SOUND_TIE * sound, _BROKEN_TIE * sound, (1 - lost) * usual], -0.99, 0.99)
        )
        # Scores that mostly tie, as bare decisions do, are worth fewer rows.
        n = max(len(batch) / repeats - 3, 0)
        evidence = (high - low) * ((high + low) / 2 - seen) * n * min(12 * spread, 1)
        kind = Break.REVERSED if tie < -usual / 2 else Break.UNPAIRED
        return [Symptom(float(evidence), kind, float(np.clip(lost, 0, 1)))]


def _rescaled(test: _ShareTest, bins: Bins, before: Floats, values: Floats) -> Symptom:
    """A far move of the whole column, which one factor would undo."""
    n, edges = len(values), bins.values.astype(np.float32)[:-1]
    below = np.cumsum(before[: len(edges)]) / (1 - before[MISSING_BIN])
    counts = np.searchsorted(values, edges)
    most = test.at_most(np.r_[below, 1 - below])
    allowed = np.minimum(most + _MORE_MOVED, (1 + most) / 2)
    evidence = test.evidence(np.r_[counts, n - counts], n, allowed).max() - np.log(len(most))
    if evidence < 0:
        return _SOUND
    left = np.abs(np.searchsorted(values, np.outer(_FACTORS, edges)) / n - below).max(axis=1)
    # Of the factors that do about as well, a power of ten is the likeliest.
    noise = 0.03 + 1 / np.sqrt(n)
    best = (left - noise / 2 * (np.arange(len(left)) % _PER_DECADE == 0)).argmin()
    factor, move = _FACTORS[best], np.abs(counts / n - below).max()
    size, most_left = max(factor, 1 / factor), (1 - _LEAST_MENDED) * move
    if size < _PLAIN_FACTOR:  # Real amounts double too, but seldom keep their very shape.
        most_left = min(most_left, noise)
    if size < _LEAST_FACTOR or left.min() > most_left:
        return _SOUND
    return Symptom(float(evidence), Break.RESCALED, 1.0, 0.0, factor)


def _strongest(signs: list[Symptom]) -> Symptom:
    """Named after the first that shows, since a stuck column is often beyond its range too."""
    evidence = max(sign.evidence for sign in signs) - np.log(len(signs))
    if evidence <= 0:
        return _SOUND
    named = next(sign for sign in signs if sign.evidence > 0)
    return named._replace(evidence=round(min(evidence, MOST_EVIDENCE), 2))


def _scores(batch: Batch) -> Floats:
    return batch.outputs if batch.predicted is None else batch.predicted[:, None]


def _moments(guessed: Floats, ranks: Floats, rows: Batch) -> Floats:
    """The correlation, the squared error, the covariance and the ranks' variance."""
    shares = rows.weights / rows.weights.sum()
    a, b = guessed - shares @ guessed, ranks - shares @ ranks
    ab, aa, bb, error = (
        shares @ x.mean(axis=1) for x in (a * b, a * a, b * b, (guessed - ranks) ** 2)
    )
    return np.array([ab / (np.sqrt(aa * bb) + 1e-12), error, ab, bb])

"""From evidence to estimates, without the batch's labels. Every front comes through here."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unknot._interval import Interval, fraction
from unknot._typing import Floats, normalised
from unknot.estimate import _policy
from unknot.estimate._guess import Guess, Guesser
from unknot.estimate._misses import Misses
from unknot.estimate._novelty import FEWEST_ROWS, Novelty, is_testable, with_new_class
from unknot.estimate._ranges import SHARE, guessed_metrics, guessed_proportions
from unknot.evidence._evidence import Evidence
from unknot.evidence._feed import as_meant
from unknot.evidence._moved_column import ColumnFault
from unknot.evidence._numbers import numbers_of, numbers_of_task
from unknot.evidence._shift import Cause, ColumnShift, Shift
from unknot.evidence._strangeness import Strangers, find_strangers
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import METRICS, Metrics, spanning

_LISTED_COLUMNS, _NOTABLE = 16, 0.02


@dataclass(frozen=True, eq=False)
class Estimation:
    evidence: Evidence
    novelty: Novelty | None = None
    misses: Misses | None = None

    def screened(self, expects_new_class: bool = False) -> Self:
        """After a search for rows of a new class, if there are the features and rows for one."""
        evidence = self.evidence
        if not evidence.features or min(len(self.batch), len(evidence.reference.y)) < FEWEST_ROWS:
            return self
        novelty = Novelty.fit(evidence, self.strangers, expects_new_class)
        screened = copy(self)  # It keeps what was computed.
        vars(screened)["novelty"] = novelty
        return screened

    @cached_property
    def strangers(self) -> Strangers:
        """With all the numbers that the policy reads of them."""
        evidence, batch = self.evidence, self.batch
        held_out = replace(evidence.as_if_held_out or batch, bins=batch.bins, weights=batch.weights)
        found = find_strangers(evidence.reference, held_out)
        task = self.numbers if evidence.kind == "feature" else numbers_of_task(evidence)
        return found._replace(numbers=task | found.numbers)

    @property
    def has_new_class(self) -> bool:
        return self.novelty is not None and self.novelty.is_announced

    @cached_property
    def known(self) -> "Estimation":
        """Of the rows of known classes."""
        if self.novelty is None or not self.has_new_class:
            return self
        evidence, rows = self.evidence, self.novelty.known_rows(self.batch)
        held_out = evidence.as_if_held_out and evidence.as_if_held_out.take(rows)
        return Estimation(replace(evidence, batch=self.batch.take(rows), as_if_held_out=held_out))

    @property
    def batch(self) -> Batch:
        return self.evidence.batch

    @cached_property
    def meant(self) -> Evidence:
        """The evidence of the scores as they were meant, if they were logged reversed."""
        evidence = self.evidence
        if not evidence.feed.is_reversed:
            return evidence
        return Evidence(evidence.reference, as_meant(evidence.reference.batch, evidence.batch))

    @cached_property
    def numbers(self) -> dict[str, float]:
        return numbers_of(self.meant)

    @cached_property
    def guesser(self) -> Guesser:
        guesser, known = self._unrehearsed, self.known.meant
        if self.novelty and self.novelty.is_suspected:
            guesser = replace(guesser, suspected=self.novelty.share.value)
        if self.misses is None:
            return guesser
        guess = guesser.guess(known.batch, each=known.guesses)
        return self.misses.applied(guesser, guess, known.batch, known.kind == "feature")

    @property
    def _unrehearsed(self) -> Guesser:
        """Statistics suffice while each class looks as it did. Beyond that, the policy speaks."""
        if self.has_new_class:
            return self.known.guesser
        evidence, policy = self.meant, _policy.shipped()
        guesser = Guesser(evidence.hypotheses, {"as before": 1.0}, evidence.n_source)
        if evidence.unchecked:  # Only the model's own scores speak for those rows.
            return replace(guesser, allowance=evidence.unchecked)
        if share := evidence.feed.unpaired:
            reach = {"as before": 1.0, "chance": 1.0}  # It may be the features that are misplaced.
            reaches = dict.fromkeys((*METRICS, SHARE), (reach, reach))
            return replace(
                guesser, weights={"as before": 1 - share, "chance": share}, reaches=reaches
            )

        view: _policy.View = "features" if evidence.features else "outputs"
        view = view if evidence.reference.surprise is None else "late labels"
        if evidence.kind == "feature":
            weights = {h: float(w) for h, w in policy.weights(view, self.numbers).items()}
            return replace(guesser, weights=weights, reaches=policy.reaches(view, self.numbers))
        guesser = _for_class_mix(guesser, evidence)
        # Without features, other shifts pass for a new class mix. Late labels have shown some.
        is_open = evidence.kind == "label" and not (evidence.features or evidence.expects_class_mix)
        if is_open or evidence.reference.surprise:
            return replace(guesser, reaches=policy.reaches(view, self.numbers))
        return guesser

    @cached_property
    def guess(self) -> Guess:
        if self.novelty and self.has_new_class:
            return self.novelty.marked(self.guesser.guess(self.batch), self.batch)
        return self.guesser.guess(self.meant.batch, each=self.meant.guesses)

    def guess_of(self, whole: Batch) -> Guess:
        """`posteriors`, and the rows of a new class if one is announced. It has no ranges."""
        guess = Guess(self.posteriors(whole))
        if self.novelty and self.has_new_class and whole.bins.shape[1]:
            return self.novelty.marked(guess, whole)
        return guess

    def posteriors(self, whole: Batch) -> Floats:
        """For every row of the batch that this one is a sample of."""
        if len(whole) == len(self.batch):
            return self.guess.posteriors
        if self.evidence.feed.is_reversed:
            whole = as_meant(self.evidence.reference.batch, whole)
        return self.guesser.guess(whole).posteriors

    @property
    def new_class_share(self) -> Interval | None:
        return self.novelty.share if self.novelty else None

    @cached_property
    def metrics(self) -> Metrics:
        return metrics_of(self.batch, self.guess)

    @cached_property
    def proportions(self) -> list[Interval]:
        return guessed_proportions(self.batch.weights, self.guess)

    @cached_property
    def _blame(self) -> dict[str, float]:
        """Each watched feature's move, by how far the model relies on it."""
        evidence, watched = self.evidence, self.evidence.reference.watched
        names = [watched.names[j] for j in evidence.columns] if watched else []
        blame = evidence.distances * (evidence.importances + 0.1 / max(len(names), 1))
        return dict(zip(names, blame.tolist(), strict=True))

    @cached_property
    def faults(self) -> list[ColumnFault]:
        """Those that are certain, and the suspicions that would matter to the model."""
        faults = self.evidence.faults if self.evidence.kind == "feature" else []
        least = max(_NOTABLE, sum(self._blame.values()) / 5)
        return [f for f in faults if f.is_certain or (f.kind and self._blame[f.name] > least)]

    @cached_property
    def cause(self) -> Cause:
        evidence, half = self.evidence, sum(self._blame.values()) / 2
        if evidence.kind != "feature":
            return "none" if evidence.kind == "none" else "class_mix"
        certain = sum(self._blame[f.name] for f in self.faults if f.is_certain)
        if evidence.feed.is_faulty or certain > half:
            return "measurement"
        suspected = sum(self._blame[f.name] for f in self.faults if f.kind in ("unit", "offset"))
        if not evidence.moves.any() or evidence.unchecked or suspected > half:
            return "unclear"
        return _policy.shipped().cause(self.numbers)

    @cached_property
    def shift(self) -> Shift:
        if self.novelty and self.has_new_class:
            return with_new_class(self.known.shift, self.evidence, self.novelty)
        is_suspected = self.novelty and self.novelty.is_suspected and is_testable(self.evidence)
        return replace(self._shift, new_class_suspected=bool(is_suspected))

    @property
    def _shift(self) -> Shift:
        evidence, faults = self.evidence, {fault.name: fault for fault in self.faults}
        if evidence.kind != "feature":
            return Shift(evidence.kind, evidence.p_value, evidence.mix_change.p_value, self.cause)
        distances, blame = dict(zip(self._blame, evidence.distances, strict=True)), self._blame
        bins = evidence.reference.watched.bins if evidence.reference.watched else []
        moved = [b.feature.name for b in bins if b.feature.kind != "text"]
        moved = sorted(filter(distances.get, moved), key=lambda name: (-blame[name], name))
        columns = []
        for name in dict.fromkeys([*faults, *moved[:_LISTED_COLUMNS]]):
            column = ColumnShift(name, None, float(distances[name]))
            if (fault := faults.get(name)) and fault.is_certain:
                column = replace(column, fault=fault.kind)
            elif fault:
                column = replace(column, suspected=fault.kind)
            if fault and fault.kind == "unit" and not fault.offset:
                column = replace(column, factor=1 / fault.scale)
            columns.append(column)
        return Shift("feature", evidence.p_value, None, self.cause, tuple(columns))


def metrics_of(batch: Batch, guess: Guess) -> Metrics:
    """The metrics of the batch's decisions and scores, were its labels as guessed."""
    metrics = guessed_metrics(batch.predictions, batch.weights, guess)
    if batch.positive is not None:
        return metrics
    is_present = np.array([share.low > 0 for share in guessed_proportions(batch.weights, guess)])
    if is_present.all() or not is_present.any():
        return metrics
    # A macro average jumps when a class is wholly absent, which no small chance of it shows.
    known = normalised((guess.posteriors + 1e-300) * is_present)
    without = batch.weights[:, None] * replace(guess, posteriors=known).whole.posteriors
    moved: Metrics = dict.fromkeys(metrics)
    for name, value in batch.predictions.values(without).items():
        if name != "accuracy" and (own := metrics[name]):
            moved[name] = fraction(value, own.value - own.low, own.high - own.value)
    return spanning(metrics, moved)


def _for_class_mix(guesser: Guesser, evidence: Evidence) -> Guesser:
    """The ranges reach to the likeliest mix, as far as the outputs could have shown a change."""
    fit, separation = evidence.fit, evidence.outputs.separation
    change = np.abs(evidence.mix_change.likeliest - evidence.reference.proportions).sum() / 2
    plausible = float(_policy.plausibility(change, separation))
    support = evidence.mix_change.support * (1 if evidence.features else plausible)
    share = 1.0 if evidence.kind == "label" else plausible * separation
    scale = share / (np.maximum(fit.mix, np.sqrt(fit.covariance.diagonal())) + 1e-12)
    reach = {"new mix": share}
    return replace(
        guesser,
        weights={"as before": 1 - support, "new mix": support},
        reaches=dict.fromkeys((*METRICS, SHARE), (reach, reach)),
        mix_covariance=fit.covariance * np.outer(scale, scale),
    )

"""Run the real remedies and estimates on a source that was left out, against its true labels."""

from dataclasses import dataclass, replace
from functools import cached_property

from unknot._interval import Interval
from unknot._typing import Ints
from unknot.adapt._choice import Choice, TrackRecord, numbers_for
from unknot.adapt._guessing import Guessing
from unknot.adapt._sources import Stage
from unknot.estimate import _policy
from unknot.estimate._estimation import Estimation
from unknot.estimate._misses import Misses
from unknot.estimate._ranges import guessed_accuracy
from unknot.outcomes._batch import Batch
from unknot.remedies._case import Case
from unknot.remedies._proposals import REMEDIES, Candidate, propose

_FEW_CHANGES = 0.02
"""A gain on fewer of the rows than this is mostly luck, and is shrunk towards 0."""


@dataclass(frozen=True, eq=False)
class _Trial:
    case: Case
    truth: Ints

    @cached_property
    def estimation(self) -> Estimation:
        return Estimation(self.case.evidence)

    @cached_property
    def candidates(self) -> dict[str, Candidate]:
        found = propose(self.case, REMEDIES)[0] if self.case.evidence.kind != "none" else []
        return {candidate.remedy.name: candidate for candidate in found}

    def outcome(self, name: str) -> tuple[float, float]:
        """A remedy's true gain, and the share of the rows that it changed."""
        if (candidate := self.candidates.get(name)) is None:
            return 0.0, 0.0
        before = self.case.batch
        after = replace(before, decisions=candidate.decisions)
        gain = self._score(after) - self._score(before)
        return gain, candidate.signs["changed"]

    def estimate(self, name: str | None) -> tuple[Interval, float]:
        """The accuracy that would have been said with this remedy or none, and the true one."""
        judged, guess = self.case.batch, self.estimation.guess
        if name and (candidate := self.candidates.get(name)):
            gains = _policy.shipped().gains(numbers_for(candidate, self.estimation))
            choice, model = (
                Choice([], candidate, Interval(*map(float, gains[:3]))),
                self.case.fit.model,
            )
            judged = replace(
                judged, outputs=candidate.proposal.outputs, decisions=candidate.decisions
            )
            guessing = Guessing.of(model, candidate.proposal.model, self.estimation, choice, judged)
            guess = guessing.after.guess(self.case.batch, judged, self.case.guesses)
        said = guessed_accuracy(judged.decisions, judged.weights, guess)
        return said, self._score(judged)

    def _score(self, batch: Batch) -> float:
        return self.case.evidence.reference.outcome.score(batch, self.truth)


class Rehearsal:
    """Remedies are tried only once the target turns out to need them."""

    def __init__(self, stages: list[Stage], seed: int) -> None:
        self._trials = [_Trial(Case.of(fit, problem, seed), y) for fit, problem, y in stages]

    def record(self, name: str) -> TrackRecord:
        outcomes = [trial.outcome(name) for trial in self._trials]
        rates = [gain / (changed + _FEW_CHANGES) for gain, changed in outcomes]
        return TrackRecord([gain for gain, _ in outcomes], rates)

    def misses(self, name: str | None) -> Misses:
        return Misses.of([trial.estimate(name) for trial in self._trials])

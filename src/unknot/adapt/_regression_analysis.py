"""Take a fitted regressor and a target through the engine, and apply a remedy that is safe."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unknot._interval import Interval
from unknot._typing import Floats
from unknot.adapt._analysis import JUDGED_ROWS, described, faults_to_mend, warn_if_too_few
from unknot.adapt._choice import NO_GAIN, RemedyRow, repair_rows, row
from unknot.adapt._sources import Stage
from unknot.data._copies import with_distinct_target
from unknot.data._problem import Problem
from unknot.estimate import _regression_policy
from unknot.estimate._errors import ErrorEstimation, for_numbers
from unknot.estimate._estimation import Estimation
from unknot.estimate._misses import Misses
from unknot.evidence._evidence import Evidence
from unknot.evidence._shift import Cause, Shift
from unknot.learners._regressor import RegressionFit
from unknot.learners._support import Support
from unknot.learners._watched import Binning
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics
from unknot.remedies._adapted import Routed
from unknot.remedies._case import Case
from unknot.remedies._fault_signs import UnlikeSource
from unknot.remedies._mending import mend
from unknot.remedies._transfer import TRANSFERS, Transfer, disagreement, transfers

_CLEAR_CHANGE = 0.05


@dataclass(frozen=True, eq=False)
class RegressionAnalysis:
    """What was found and done, for a sample of the target.

    Attributes
    ----------
    model : the adapted model, or the source's own if nothing was applied.
    rivals : other opinions, which labels may weigh.
    after, metrics : the estimates for ``model``.
    """

    shift: Shift
    remedies: list[RemedyRow]
    model: Any
    rivals: list[Any]
    after: ErrorEstimation
    metrics: Metrics
    source_only_error: Interval
    gain: Interval
    evidence: Evidence
    binning: Binning

    @classmethod
    def of(
        cls,
        fit: RegressionFit,
        problem: Problem,
        estimator: Any,
        seed: int,
        expect: Cause | None = None,
        repair: Collection[str] = (),
        stages: Sequence[Stage] = (),
    ) -> Self:
        sample = with_distinct_target(problem).at_most(len(problem.y), JUDGED_ROWS, seed)
        first = Case.of(fit, sample, seed, repair)
        warn_if_too_few(first.evidence)
        rehearsed = [_ErrorTrial.of(stage, seed) for stage in stages]
        misses = Misses.of([trial.unadapted for trial in rehearsed], as_ratios=True)
        as_given, before = Estimation(first.evidence), replace(estimation_of(first), misses=misses)
        mended = mend(first, faults_to_mend(as_given, expect, repair), problem, estimator)
        case, error, repaired = mended.case, before.metrics["mae"], NO_GAIN
        after = replace(estimation_of(case), misses=misses) if mended.remedies else before
        if mended.remedies:
            error, now = after.error_of(first.evidence.batch.amounts), after.metrics["mae"]
            assert now is not None
            ends = error.value - now.value, error.high - now.high, error.low - now.low
            repaired = Interval(ends[0], min(ends), max(ends))
        assert error is not None

        candidates = candidates_of(case, after)
        records = {c.name: [trial.ratio(c.name) for trial in rehearsed] for c in candidates}
        applied, gain, rows = _choose(candidates, after, expect, records)
        model: Any = case.fit.model
        metrics = after.metrics
        if applied:
            sign = UnlikeSource.fit(fit.blend.embedding, case.sample.X, case.sample.X_target)
            model, reached = Routed(sign, applied.model, model), once_applied(applied, after)
            change = float(applied.numbers["change"] * after.expected["mae"])
            metrics, after = _within(reached.metrics, metrics, change), reached
            # Three rough figures must not contradict each other.
            assert metrics["mae"] is not None
            value = metrics["mae"].value + gain.value + repaired.value
            error = Interval(value, min(error.low, value), max(error.high, value))
        blend = case.fit.blend
        rivals = [*map(blend.only, blend.weights), *(each.model for each in candidates[1:])]
        is_sure = gain.low > 0 if applied else None
        return cls(
            shift=for_numbers(described(as_given, first, mended, is_sure, expect)),
            remedies=[*repair_rows(as_given.faults, mended.remedies, repaired), *rows],
            model=mended.around(model),
            rivals=[*map(mended.around, rivals)],
            after=after,
            metrics=metrics,
            source_only_error=error,
            gain=Interval(*np.add(astuple(repaired), astuple(gain)).tolist()),
            evidence=first.evidence,
            binning=case.binning,
        )


@dataclass(frozen=True, eq=False)
class _ErrorTrial:
    """A rehearsal on a source that was left out."""

    case: Case
    estimation: ErrorEstimation
    truth: Floats

    @classmethod
    def of(cls, stage: Stage, seed: int) -> Self:
        case = Case.of(stage.fit, stage.problem, seed)
        return cls(case, estimation_of(case), stage.truth)

    @property
    def unadapted(self) -> tuple[Interval, float]:
        said = self.estimation.metrics["mae"]
        assert said is not None
        return said, self._error(self.case.batch)

    @cached_property
    def _errors(self) -> dict[str, float]:
        found = candidates_of(self.case, self.estimation)
        return {transfer.name: self._error(transfer.batch) for transfer in found}

    def _error(self, batch: Batch) -> float:
        return self.case.evidence.reference.outcome.score(batch, self.truth)

    def ratio(self, name: str) -> float:
        """A remedy's true error over the unadapted model's."""
        before = self.unadapted[1] + 1e-300
        return self._errors.get(name, before) / before


def estimation_of(case: Case) -> ErrorEstimation:
    problem, watched = case.problem, case.evidence.reference.watched
    assert watched is not None
    assert isinstance(case.fit, RegressionFit)
    support = Support.learn(
        watched, watched.binned(problem.columns.features, problem.X.dense).values
    )
    known = {"disagreement": disagreement(case.fit, case.sample.X_target)}
    return ErrorEstimation(case.evidence, support, known)


def candidates_of(case: Case, estimation: ErrorEstimation) -> list[Transfer]:
    if estimation.support is None or case.evidence.kind == "none":
        return []
    return transfers(case, estimation.support, estimation.expected["mae"])


def once_applied(transfer: Transfer, before: ErrorEstimation) -> ErrorEstimation:
    """The mapped rows look like the source's by design, so it is the first evidence that counts."""
    evidence = Evidence(before.evidence.reference, transfer.batch)
    return ErrorEstimation(evidence, before.support, before.numbers | transfer.numbers)


def _within(after: Metrics, before: Metrics, change: float) -> Metrics:
    """A remedy cannot add more to the absolute error than it changes the predictions by."""
    own, other = after["mae"], before["mae"]
    assert own is not None
    assert other is not None
    return after | {"mae": replace(own, high=max(min(own.high, other.high + change), own.value))}


def _choose(
    candidates: list[Transfer],
    estimation: ErrorEstimation,
    expect: Cause | None,
    records: dict[str, list[float]],
) -> tuple[Transfer | None, Interval, list[RemedyRow]]:
    if not candidates or expect == "population":
        reason = "It is for continuous readings, and there are none."
        if estimation.evidence.kind == "none":
            reason = "Nothing has shifted that it would mend."
        elif candidates:
            reason = "You expect the cause to be population."
        return None, NO_GAIN, [row(name, reason) for name in TRANSFERS]
    policy, error = _regression_policy.shipped(), estimation.expected["mae"]
    gains, applied = {}, None
    for candidate in candidates:
        numbers = estimation.numbers | candidate.numbers
        low, value, high = (float(error * end) for end in policy.gain(candidate.name, numbers))
        if expect == "measurement":  # The user has ruled out what the policy fears.
            value, high = max(value, 0.0), float(error * numbers["change"])
        is_safe = value > 0 and policy.is_safe(candidate.name, numbers)
        # A record decides only if every source that was left out agrees.
        if len(record := records[candidate.name]) > 1 and max(record) < 1 - _CLEAR_CHANGE:
            value = min(max(value, error * (1 - max(record))), error * numbers["change"])
            high, is_safe = max(high, value), True
        elif len(record) > 1 and min(record) > 1 + _CLEAR_CHANGE:
            is_safe = False
        gains[candidate.name] = Interval(value, low, high)
        if expect == "measurement" or is_safe:
            applied = candidate
    otherwise = "The outcomes may really have changed, and it would then do harm."
    rows = [
        row(name, TRANSFERS[name], gain, applied=True)
        if applied and name == applied.name
        else row(
            name, "The whole remedy is safe." if applied is candidates[-1] else otherwise, gain
        )
        for name, gain in gains.items()
    ]
    return applied, gains[applied.name] if applied else NO_GAIN, rows

"""Take a fitted source and a target through the engine, and apply a remedy that is safe.

`AutoAdapter`, `estimate_accuracy` and `estimate_proportions` all rest on this one analysis.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np

from unknot._errors import DataWarning, RareClassWarning
from unknot._interval import Interval
from unknot._labels import describe
from unknot.adapt._choice import NO_GAIN, Choice, RemedyRow, choose, repair_rows
from unknot.adapt._guessing import Guessing
from unknot.adapt._rehearsal import Rehearsal
from unknot.adapt._sources import Stage
from unknot.data._copies import with_distinct_target
from unknot.data._problem import Problem
from unknot.estimate._estimation import Estimation
from unknot.estimate._guess import Guess
from unknot.estimate._novelty import Novelty, with_new_class
from unknot.estimate._ranges import guessed_gain
from unknot.evidence._evidence import Evidence
from unknot.evidence._moved_column import ColumnFault
from unknot.evidence._shift import Cause, ColumnShift, Shift
from unknot.label_shift._identifiability import warn_of_mixtures
from unknot.learners._source_fit import SourceFit
from unknot.outcomes._batch import Batch
from unknot.remedies._adapted import Predictor, Routed, batch_of
from unknot.remedies._case import Case
from unknot.remedies._column_effects import with_effects
from unknot.remedies._fault_signs import UnlikeSource
from unknot.remedies._mending import Mended, mend

JUDGED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Analysis:
    """What was found and done, for a sample of the target.

    Attributes
    ----------
    model : the adapted model, or the source's own if nothing was applied.
    rivals : the models that were proposed and not applied.
    before, after : what the two models say of the sample, and the guess that judges each.
    evidence : of the rows as they were given.
    """

    sample: Problem
    shift: Shift
    remedies: list[RemedyRow]
    model: Predictor
    rivals: list[Predictor]
    guessing: Guessing
    before: tuple[Batch, Guess]
    after: tuple[Batch, Guess]
    gain: Interval
    evidence: Evidence

    @classmethod
    def of(
        cls,
        fit: SourceFit,
        problem: Problem,
        estimator: Any,
        seed: int,
        expect: Cause | None = None,
        repair: Collection[str] = (),
        searches: bool = True,
        stages: Sequence[Stage] = (),
    ) -> Self:
        """``fit`` is of the problem's source, with ``estimator``. If it ``searches`` for a new
        class and finds one, all else is found and done for the other rows. ``stages`` are for
        rehearsing on sources that were left out."""
        sample = with_distinct_target(problem).at_most(len(problem.y), JUDGED_ROWS, seed)
        first = _expecting(Case.of(fit, sample, seed, repair), expect)
        as_given = Estimation(first.evidence)
        if searches and expect in (None, "new_class") and not repair:
            as_given = as_given.screened(expect == "new_class")
        novelty, expect = as_given.novelty, None if expect == "new_class" else expect
        if novelty and novelty.is_announced:
            known = sample.with_target_rows(novelty.known_rows(first.evidence.batch))
            found = cls.of(fit, known, estimator, seed, searches=False, stages=stages)
            return found._with_new_class(first, novelty, sample)
        if not warn_if_too_few(first.evidence):
            _warn(first)
        mended = mend(first, faults_to_mend(as_given, expect, repair), problem, estimator)
        case = _expecting(mended.case, expect) if mended.remedies else first
        estimation = Estimation(case.evidence) if mended.remedies else as_given
        rehearsal = Rehearsal([*stages], seed)
        choice = choose(case, estimation, expect, rehearsal.record)

        base, remedied, judged = mended.around(case.fit.model), None, None
        if choice.applied:
            own = _for_rows_with_the_fault(choice, case)
            remedied, judged = mended.around(own), _batch_of(own, case)
        guessing = Guessing.of(base, remedied, estimation, choice, judged)
        guessing = replace(guessing, novelty=novelty, binning=first.binning if novelty else None)
        evidence = case.evidence
        if stages:
            misses = rehearsal.misses(choice.applied.remedy.name if choice.applied else None)
            guessing = guessing.after_rehearsal(misses, evidence, judged)
        before = first.evidence.batch, guessing.before.guess(evidence.batch, each=evidence.guesses)
        after = (
            judged or evidence.batch,
            guessing.after.guess(evidence.batch, judged, evidence.guesses),
        )
        repaired = NO_GAIN
        if mended.remedies:
            repaired = guessed_gain(evidence.batch.decisions, before[0], before[1])
        is_sure = (
            choice.gain.low > 0 if choice.applied and choice.applied.remedy.maps_columns else None
        )
        return cls(
            sample=sample,
            shift=described(as_given, first, mended, is_sure, expect),
            remedies=[*repair_rows(as_given.faults, mended.remedies, repaired), *choice.rows],
            model=remedied or base,
            rivals=[mended.around(model) for model in choice.rivals],
            guessing=guessing,
            before=before,
            after=after,
            gain=_sum(repaired, choice.gain),
            evidence=first.evidence,
        )

    def _with_new_class(self, case: Case, novelty: Novelty, sample: Problem) -> Self:
        """From the analysis of the known classes' rows, that of the whole ``sample``."""
        guessing = replace(self.guessing, novelty=novelty, binning=case.binning)
        target, share = (sample.X_target, sample.target_rows, case.fit.model), novelty.share
        weights, after = sample.target_weights, guessing.judge(*target)
        ends = (end * (1 - share.value) for end in astuple(self.gain))
        return replace(
            self,
            sample=sample,
            shift=with_new_class(self.shift, case.evidence, novelty),
            guessing=guessing,
            before=(case.evidence.batch, guessing.judge(*target, unadapted=True).guess),
            after=(replace(after.batch, weights=weights), after.guess),
            gain=Interval(*ends),
        )


def _expecting(case: Case, expect: Cause | None) -> Case:
    if expect != "class_mix":
        return case
    return replace(case, evidence=replace(case.evidence, expects_class_mix=True))


def warn_if_too_few(evidence: Evidence) -> bool:
    if are_too_few := evidence.p_value is None:
        message = "A domain has fewer than 10 rows, too few to judge reliably."
        warnings.warn(message, DataWarning, stacklevel=6)
    return are_too_few


def _warn(case: Case) -> None:
    evidence, problem = case.evidence, case.problem
    if evidence.unchecked:
        warn_of_unlabelled(evidence, problem)
    elif evidence.kind != "feature":
        warn_of_mixtures(case.fit.blended.outputs, problem.y, problem.classes)


def warn_of_unlabelled(evidence: Evidence, problem: Problem) -> None:
    lacking = problem.classes[evidence.reference.is_unlabelled].tolist()
    warnings.warn(
        f"The model predicts {describe(lacking)} for {evidence.unchecked:.0%} of the target, and y "
        "has too few such rows to check that. It is left as it is, and the ranges are wide. Add "
        "labelled rows of every class.",
        RareClassWarning,
        stacklevel=6,
    )


def faults_to_mend(
    estimation: Estimation, expect: Cause | None, repair: Collection[str]
) -> list[ColumnFault]:
    faults = {f.name: f for f in estimation.evidence.faults if f.name in repair}
    if unmoved := [name for name in repair if name not in faults]:
        message = (
            f"repair names {describe(unmoved)}, where no fault was found that could be undone."
        )
        warnings.warn(message, DataWarning, stacklevel=6)
    if expect != "population":
        faults |= {f.name: f for f in estimation.faults if f.is_certain or expect == "measurement"}
    return [*faults.values()]


def _for_rows_with_the_fault(choice: Choice, case: Case) -> Predictor:
    assert choice.applied is not None
    model, sample = choice.applied.proposal.model, case.sample
    if not choice.applied.remedy.maps_columns:
        return model
    sign = UnlikeSource.fit(case.fit.blend.embedding, sample.X, sample.X_target)
    return Routed(sign, model, case.fit.model)


def _batch_of(model: Predictor, case: Case) -> Batch:
    target = case.problem
    batch = batch_of(model, target.X_target, target.target_rows, case.fit.model)
    return replace(batch, weights=target.target_weights)


def described(
    estimation: Estimation, case: Case, mended: Mended, is_sure: bool | None, expect: Cause | None
) -> Shift:
    """An adapter can rerun its model, so it knows each column's effect, and what a remedy did.

    ``is_sure`` is whether mapping the columns surely gains, or None if they were not mapped.
    """
    shift = estimation.shift
    if shift.kind != "feature":
        return shift
    cause = shift.cause
    if is_sure is not None and cause != "measurement":
        cause = "measurement" if is_sure else "unclear"
    columns: list[ColumnShift] = []
    for column in with_effects(case, shift.columns):
        if remedy := mended.remedies.get(column.name):
            column = replace(
                column, fault=column.fault or column.suspected, suspected=None, remedy=remedy
            )
            cause = cause if columns or cause == "new_class" else "measurement"
        elif is_sure is not None:
            column = replace(column, suspected=None)
        columns.append(column)
    return replace(shift, cause=expect or cause, columns=tuple(columns))


def _sum(first: Interval, second: Interval) -> Interval:
    """Of independent estimates."""
    value = first.value + second.value
    below = np.hypot(first.value - first.low, second.value - second.low)
    above = np.hypot(first.high - first.value, second.high - second.value)
    return Interval(value, float(value - below), float(value + above))

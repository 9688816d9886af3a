"""Find the cause of the shift, and give it the remedy that suits it.

`AutoAdapter`, `estimate_accuracy` and `estimate_proportions` all rest on this one analysis.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

from unknot._errors import DataWarning
from unknot.data._copies import with_distinct_target
from unknot.data._problem import Problem
from unknot.learners._cross_fitting import skill
from unknot.learners._reference import Reference
from unknot.shift._effects import rank_columns
from unknot.shift._evidence import Evidence
from unknot.shift._finding import Finding, Remedy
from unknot.shift._sample import Sample
from unknot.shift._shift import FEWEST_ROWS, LEVEL, Cause, ColumnShift, Shift
from unknot.shift._unlabelled_classes import for_unlabelled_classes
from unknot.shift.class_mix._identifiability import warn_of_mixtures
from unknot.shift.class_mix._remedy import for_class_mix
from unknot.shift.measurement._faults import find_faults, with_gaps
from unknot.shift.measurement._remedy import for_drift, for_rescaled_columns, repaired
from unknot.shift.population._remedy import for_population
from unknot.shift.words._remedy import for_words_alone, with_new_words

_TESTED_ROWS = 5_000
_ENOUGH_SKILL = 0.7


@dataclass(frozen=True)
class Analysis:
    shift: Shift
    finding: Finding
    reference: Reference
    """The one that the finding rests on. If cells went missing, it has learnt to do without."""

    @classmethod
    def of_class_mix(cls, finding: Finding, reference: Reference, p_value: float | None) -> Self:
        shift = Shift("label" if finding.remedies else "none", p_value, finding.label_p_value)
        return cls(shift, finding, reference)


def analyse(
    reference: Reference, problem: Problem, estimator: Any, expect: Cause | None, seed: int
) -> Analysis:
    """``reference`` was fitted on the problem's source, with ``estimator``."""
    problem = with_distinct_target(problem)
    if min(len(reference.y), len(problem.X_target)) < FEWEST_ROWS:
        message = f"A domain has fewer than {FEWEST_ROWS} rows, too few to judge reliably."
        warnings.warn(message, DataWarning, stacklevel=5)
        return Analysis.of_class_mix(for_class_mix(reference, problem, seed), reference, None)

    sample = Sample.of(reference, problem, _TESTED_ROWS, seed)
    if unjudged := for_unlabelled_classes(reference, problem, seed):
        return Analysis(Shift("feature", sample.p_value, None, "unclear"), unjudged, reference)
    if sample.p_value > LEVEL or expect == "class_mix":
        warn_of_mixtures(reference.blended.outputs, reference.y, reference.classes)
        finding = for_class_mix(reference, problem, seed, expected=expect == "class_mix")
        return Analysis.of_class_mix(finding, reference, sample.p_value)

    if not problem.X.dense.shape[1]:
        finding = for_words_alone(reference, problem, expect or "unclear", seed)
        return Analysis(Shift("feature", sample.p_value, None, finding.cause), finding, reference)

    faults = find_faults(sample)
    columns = rank_columns(sample, reference.model, faults.kinds)
    if not faults.kinds:
        finding = _for_feature_shift(reference, problem, sample, expect)
    else:
        problem = with_gaps(
            repaired(problem, faults.repair, reference), faults.gaps, reference, seed
        )
        remedies: list[Remedy] = ["repair"] if faults.repair.rescalings else []
        if faults.matter_to(reference, problem, seed):
            reference = Reference.fit(problem, estimator, seed)[0].at_its_best
            remedies.append("gaps")
        rest = Sample.of(reference, problem, _TESTED_ROWS, seed).without(list(faults.gaps))
        if rest.p_value > LEVEL:
            finding = replace(for_class_mix(reference, problem, seed), cause="measurement")
        else:
            finding = _for_feature_shift(reference, problem, rest, expect)
        finding = finding.behind(faults.repair, *remedies) if remedies else finding

    def with_remedy(j: int, column: ColumnShift) -> ColumnShift:
        if j in faults.gaps and "gaps" in finding.remedies:
            return replace(column, remedy="left out")
        return replace(column, remedy="repaired") if j in finding.repaired else column

    described = tuple(with_remedy(j, column) for j, column in columns.items())
    return Analysis(
        Shift("feature", sample.p_value, None, finding.cause, described), finding, reference
    )


def _for_feature_shift(
    reference: Reference, problem: Problem, sample: Sample, expect: Cause | None
) -> Finding:
    evidence = Evidence.of(sample, skill(reference.blended.outputs, reference.y, reference.weights))
    seed, expected = sample.seed, expect == "measurement"
    cause = expect or evidence.cause
    if expect != "population":
        # Realigning hands the prediction to smooth models, so they must be up to it.
        smooth = max(
            reference.skill_share(name) for name in {"linear", "kernel"} & {*reference.votes}
        )
        can_realign = evidence.is_instrument and smooth > _ENOUGH_SKILL
        if evidence.columns_were_rescaled or (expected and not can_realign):
            return for_rescaled_columns(reference, problem, evidence.repair, seed)
        if can_realign and (evidence.has_drifted or expected):
            return for_drift(reference, problem, cause, evidence, expected, seed)
    finding = for_population(reference, sample, cause, evidence, expect == "population")
    return (
        finding if problem.X.sparse is None else with_new_words(finding, reference, problem, seed)
    )

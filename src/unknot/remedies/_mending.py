"""Repair the columns whose fault is certain, or that the user has confirmed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unknot.data._problem import Problem
from unknot.evidence._moved_column import ColumnFault
from unknot.evidence._shift import Mending
from unknot.remedies._adapted import Adapted, Predictor, Routed
from unknot.remedies._case import Case
from unknot.remedies._fault_signs import HasGaps, UnlikeSource
from unknot.remedies._repair import Repair, Rescaling, with_numbers

_TRIAL_ROWS, _LEAST_EFFECT, _NEARLY_ALL = 500, 0.01, 0.8


class Mended(NamedTuple):
    case: Case
    """With the target repaired, and a source that lacks cells as it does."""
    around: Callable[[Predictor], Predictor]
    """Makes a model for that case into one for rows that have yet to be repaired."""
    remedies: dict[str, Mending]
    """What was done about each column."""


def mend(case: Case, faults: list[ColumnFault], whole: Problem, estimator: Any) -> Mended:
    """``whole`` is the problem that the case's source was fitted on, with ``estimator``."""
    problem, start = case.problem, case.fit
    found = {problem.columns.names.index(fault.name): fault for fault in faults}
    unseen = problem.columns.cardinalities - 1
    maps = {
        j: Rescaling(f.scale, f.offset, sizes=f.sizes, step=f.step)
        for j, f in found.items()
        if not f.gaps
    }
    codes = {
        j: float(unseen[j]) if f.code == np.inf else f.code
        for j, f in found.items()
        if f.code is not None
    }
    # A unit or a code shows in the cell itself. An offset shows only against the other columns.
    columns = start.blend.own_columns
    plain = Repair({j: maps.pop(j) for j in [*maps] if found[j].kind == "unit"}, codes, columns)
    offsets = Repair(maps, columns=columns)
    X, rows = plain.apply(problem.X_target, problem.target_rows)
    sign = UnlikeSource.fit(start.blend.embedding, case.sample.X, X) if maps else None
    X, rows = offsets.apply(X, rows)

    fit, gaps = start, {j: fault.gaps for j, fault in found.items() if fault.gaps}
    remedies: dict[str, Mending] = {
        fault.name: "repaired" for j, fault in found.items() if j not in gaps or j in codes
    }
    if gaps and _matter(gaps, case):
        fit = type(start).of(_with_gaps(whole, gaps, case), estimator, case.seed)[0].at_its_best
        remedies |= {found[j].name: "left out" for j in gaps}
    else:  # New categories that the model ignores are as good as left out already.
        remedies = {
            f.name: remedies[f.name] for f in faults if f.name in remedies and f.code != np.inf
        }

    def around(model: Predictor) -> Predictor:
        if fit is not start and (lost := [j for j in gaps if gaps[j] > _NEARLY_ALL]):
            model = Routed(HasGaps(lost), model, start.model)
        if sign:
            model = Routed(sign, Adapted(model, offsets), model)
        return Adapted(model, plain)

    if not remedies:
        return Mended(case, lambda model: model, {})
    target = replace(problem, X_target=X, target_rows=rows)
    return Mended(Case.of(fit, target, case.seed), around, remedies)


def _matter(gaps: dict[int, float], case: Case) -> bool:
    """Whether the gaps, planted in the source, move the model's probabilities there."""
    trial, blend = case.problem.sample(_TRIAL_ROWS, case.seed)[0], case.fit.blend
    model = blend.only(*(name for name in blend.weights if name != "yours"))
    whole, gapped = (model.proba(each.X, None) for each in (trial, _with_gaps(trial, gaps, case)))
    return bool(np.abs(whole - gapped).sum(axis=1).mean() / 2 > _LEAST_EFFECT)


def _with_gaps(problem: Problem, gaps: dict[int, float], case: Case) -> Problem:
    """The problem whose source lacks cells as the target does, so that a model learns to cope."""
    # A stream of its own: made-up labels often come from the very same seed.
    dense, [rng] = problem.X.dense.copy(), np.random.default_rng(case.seed).spawn(1)
    # Columns that are as often empty tend to be so in the same rows.
    luck = rng.random(len(dense))
    for j, share in gaps.items():
        dense[luck < share, j] = np.nan
    X, columns = replace(problem.X, dense=dense), case.fit.blend.own_columns
    rows = with_numbers(X, problem.rows, columns, [*gaps]) if columns else problem.rows
    return replace(problem, X=X, rows=rows)

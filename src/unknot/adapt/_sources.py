"""Fit on several sources: leave out any that dissent, weigh recent rows, and prepare rehearsals."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from unknot._errors import DataWarning
from unknot._labels import describe
from unknot._parallel import map_tasks
from unknot._threads import threads_for
from unknot._typing import Array, Floats, Ints
from unknot.data._problem import Problem
from unknot.estimate._left_out import FEWEST_ROWS, Fold, LeftOutFolds, scored_sources
from unknot.evidence._dissent import dissenters, is_unforeseen
from unknot.evidence._sources import Source, Sources
from unknot.learners._linear import without_solver_warnings
from unknot.learners._source_fit import SourceFit, is_sure_gain
from unknot.outcomes._batch import Batch

Fit = TypeVar("Fit", bound=SourceFit)
FitOn = Callable[[Problem, Any, int], tuple[Fit, Floats]]
_TRAINED_ROWS, _LATEST_SHARE, _HALF_LIVES = 6_000, 0.2, 4
_DISSENTS = "Its labels do not go with the columns as the others' do, so it was left out."
_FADED = "Older rows count for less, since that served the latest ones better."


class Stage(NamedTuple):
    """A fit without one source, and a problem whose target is some of that source's rows."""

    fit: SourceFit
    problem: Problem
    truth: Array


@dataclass(frozen=True, eq=False)
class FittedSources(Generic[Fit]):
    """``problem`` is without any source that dissents, and the arrays are for all the rows."""

    fit: Fit
    problem: Problem
    held_out: Floats
    is_kept: Array
    sources: Sources
    stages: list[Stage]

    @classmethod
    def of(cls, fit_on: FitOn[Fit], whole: Problem, estimator: Any, seed: int) -> Self:
        left, problem, (fit, held_out) = _without_dissent(fit_on, whole, estimator, seed)
        is_left = np.isin(whole.domains, left)
        if is_faded := _fading_helps(fit, estimator, seed):
            problem = _faded(problem)
            fit, held_out = fit_on(problem, estimator, seed)

        sources, stages = _left_out(fit, problem, estimator, seed)
        each = [replace(source, note=_FADED * is_faded) for source in sources.each]
        outputs = np.empty((len(is_left), *held_out.shape[1:]))
        outputs[~is_left] = held_out
        for number in left:
            own = whole.with_source(rows := np.flatnonzero(whole.domains == number))
            batch, outcome = _said(fit, own), fit.reference.outcome
            outputs[rows], score = outcome.said(batch), outcome.score(batch, own.truth)
            each.insert(number, Source(len(rows), 0.0, score, note=_DISSENTS))
        sources = replace(sources, names=_names(whole), each=each)
        return cls(fit, problem, outputs, ~is_left, sources, stages)


def _without_dissent(
    fit_on: FitOn[Fit], whole: Problem, estimator: Any, seed: int
) -> tuple[list[int], Problem, tuple[Fit, Floats]]:
    """A source goes if the model of the others confirms the linear test, and it does not hold
    most of a class, which the model would then hardly know."""
    left = dissenters(whole, seed)
    is_kept, counts = ~np.isin(whole.domains, left), np.bincount(whole.y)
    if not left or (np.bincount(whole.y, is_kept) < np.minimum(counts / 2, FEWEST_ROWS)).any():
        return [], whole, fit_on(whole, estimator, seed)
    problem = whole.with_source(np.flatnonzero(is_kept))
    fit, _ = found = fit_on(problem, estimator, seed)
    reference, confirmed = fit.reference, []
    for number in left:
        own = whole.with_source(np.flatnonzero(whole.domains == number))
        own = own.sample(_TRAINED_ROWS, seed)[0]
        if is_unforeseen(_said(fit, own), own.truth, reference):
            confirmed.append(number)
    if confirmed != left:
        problem = whole.with_source(np.flatnonzero(~np.isin(whole.domains, confirmed)))
        found = fit_on(problem, estimator, seed)
    if confirmed and whole.domain_names is not None:
        warnings.warn(
            f"The labels of {describe(whole.domain_names[confirmed].tolist())} do not go with the "
            "columns as the other sources' do, so those rows are left out. Check how they are "
            "coded. To keep them, pool the sources.",
            DataWarning,
            stacklevel=6,
        )
    return confirmed, problem, found


def _said(fit: SourceFit, rows: Problem) -> Batch:
    return replace(fit.model.batch(rows.X, rows.rows), weights=rows.weights)


def _names(problem: Problem) -> list[Any]:
    return [0] if problem.domain_names is None else problem.domain_names.tolist()


def _some(rows: Ints, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:_TRAINED_ROWS])


def _left_out(
    fit: SourceFit, problem: Problem, estimator: Any, seed: int
) -> tuple[Sources, list[Stage]]:
    source = fit.source
    plan = LeftOutFolds.of(source.domains, source.y, source.times)

    def without(fold: Fold) -> tuple[SourceFit, dict[int, Batch]]:
        own = fit.refitted(_some(fold.rest, seed), estimator, seed)
        scored = source.with_source(rows := np.flatnonzero(np.isin(source.domains, fold.sources)))
        batch, domains = _said(own, scored), source.domains[rows]
        return own, {s: batch.take(np.flatnonzero(domains == s)) for s in fold.sources}

    in_threads = fit.blend.yours is None and threads_for(source.X.dense.size) == 1
    with without_solver_warnings():
        found = map_tasks(without, plan.folds, "Leaving sources out", in_threads=in_threads)
    stages = []
    for turn, rows in plan.rehearsals(seed).items():
        own, target = found[turn][0], source.with_source(rows)
        sides = {"X_target": target.X, "target_rows": target.rows, "target_weights": target.weights}
        stages.append(Stage(own, replace(own.source, **sides), target.truth))
    left_out = {number: batch for _, batches in found for number, batch in batches.items()}
    # A source whose rows are all copies of another's has none of its own left in the fit.
    names = _names(source)
    given = _names(problem)
    sizes = dict(zip(given, np.bincount(problem.domains).tolist(), strict=True))
    scored = scored_sources(
        fit.reference, plan, left_out, names, np.array([*map(sizes.get, names)])
    )
    copied = "Its rows are all copies of other sources' rows."
    each = [scored.get(name) or Source(sizes[name], 0.0, note=copied) for name in given]
    return replace(scored, each=each), stages


def _faded(problem: Problem) -> Problem:
    assert problem.times is not None
    ages = (problem.times.max() - problem.times) / (np.ptp(problem.times) or 1)
    weights = problem.weights * 0.5 ** (_HALF_LIVES * ages)
    return replace(problem, weights=weights / weights.mean())


def _fading_helps(fit: SourceFit, estimator: Any, seed: int) -> bool:
    """Whether the earlier rows surely predict the latest better, if the older count for less."""
    source = fit.source
    if source.times is None:
        return False
    is_early = source.times < np.quantile(source.times, 1 - _LATEST_SHARE)
    if min(is_early.sum(), (~is_early).sum()) < FEWEST_ROWS or not np.ptp(source.y[is_early]):
        return False
    rows, latest = (
        _some(np.flatnonzero(is_early), seed),
        source.with_source(np.flatnonzero(~is_early)),
    )
    losses = []
    for weighed in (source, _faded(source)):
        weighed = replace(weighed, weights=weighed.weights / weighed.weights[rows].mean())
        batch = _said(replace(fit, source=weighed).refitted(rows, estimator, seed), latest)
        losses.append(fit.reference.outcome.losses(batch, latest.truth))
    return is_sure_gain(losses[0] - losses[1])

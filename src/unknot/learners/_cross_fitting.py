"""Fit a blend, and weigh its members by how they do on rows that they did not see."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unknot._parallel import map_tasks
from unknot._threads import threads_for
from unknot._typing import Floats, Ints
from unknot.data._folds import folds_of
from unknot.data._problem import Problem
from unknot.learners._blend import Blend
from unknot.learners._linear import without_solver_warnings
from unknot.learners._user_model import UserModel


class CrossFit(NamedTuple):
    blend: Blend
    votes: dict[str, Floats]
    """Each member's held-out outputs."""
    folds: list[Blend]
    """The blends that gave them."""
    decisions: Ints | None
    """What a user's classifier, if there is one, predicts for the held-out rows."""


def cross_fit(
    outline: Blend,
    problem: Problem,
    estimator: Any,
    groups: Ints,
    seed: int,
    given: tuple[Problem, Ints],
) -> CrossFit:
    """A user's ``estimator`` is fitted on the rows as they were ``given``, in their order, with
    their copies and their weights: the problem before any of these changed, and each of its rows'
    place in ``problem``.
    """
    yours = UserModel.fit(estimator, given[0], seed) if "yours" in outline.weights else None
    n_rows = len(problem.y)
    held_out = folds_of(
        problem.y, 5 if n_rows < 1_000 else 3 if n_rows < 20_000 else 2, seed, groups
    )
    work = partial(_fit_without, problem, given, replace(outline, yours=yours), estimator, seed)
    # A user's estimator may not bear threads, and the trees of a large table use every core.
    in_threads = yours is None and threads_for(problem.X.dense.size) == 1
    with without_solver_warnings() if in_threads else nullcontext():
        fitted = map_tasks(work, [None, *held_out], "Cross-fitting", in_threads=in_threads)
    (whole, *folds), (_, *parts), (_, *decided) = zip(*fitted, strict=True)
    order, decisions = np.argsort(np.concatenate(held_out)), None
    votes = {name: np.concatenate([part[name] for part in parts])[order] for name in whole.weights}
    if yours and yours.decides:
        decisions = np.concatenate(decided)[order]
        yours = yours.with_threshold_of(votes["yours"], decisions)
    learnt, votes = whole.validated(votes, problem)
    blend = replace(whole, yours=yours, **learnt)
    return CrossFit(blend, votes, [replace(fold or blend, **learnt) for fold in folds], decisions)


def _fit_without(
    problem: Problem,
    given: tuple[Problem, Ints],
    outline: Blend,
    estimator: Any,
    seed: int,
    held_out: Ints | None,
) -> tuple[Blend | None, dict[str, Floats], Ints | None]:
    """A blend of the other rows; its members' votes on these, and a user's model's decisions."""
    if held_out is None:
        return outline.fitted(problem, seed), {}, None
    rest = problem.with_source(np.delete(np.arange(len(problem.y)), held_out))
    if len(np.unique(rest.truth)) < 2:  # Nothing could be learnt, so these rows show no skill.
        votes = dict.fromkeys(outline.weights, outline.blind_votes(problem, len(held_out)))
        return None, votes, np.zeros(len(held_out), int)
    if yours := outline.yours:
        own = given[0].with_source(np.flatnonzero(~np.isin(given[1], held_out)))
        yours = UserModel.fit(estimator, own, seed, like=yours)
    fold, tested = replace(outline.fitted(rest, seed), yours=yours), problem.with_source(held_out)
    decisions = yours.decide(tested.X, tested.rows) if yours and yours.decides else None
    return fold, fold.votes(tested.X, tested.rows), decisions

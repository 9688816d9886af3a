"""Fit a blend, and weigh its members by how they do on rows that they did not see."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from unknot._errors import InputError
from unknot._parallel import map_tasks
from unknot._threads import threads_for
from unknot._typing import Floats, Ints
from unknot.data._folds import folds_of
from unknot.data._problem import Problem
from unknot.learners._blend import Blend
from unknot.learners._embedding import Embedding
from unknot.learners._linear import without_solver_warnings
from unknot.learners._user_model import UserModel
from unknot.outcomes._calibration import Calibration

_SHARES = {"yours": 1.0, "trees": 0.5, "linear": 0.25, "kernel": 0.25}
"""The members' weights, before cross-validation lowers those of the weaker ones."""
_SKILL_SCALE = 0.15
_FEW_ROWS = 600
"""What flexible models learn from so few rows travels badly, and the linear share is doubled."""
_MOST_CLASSES_FOR_TREES = 30


class CrossFit(NamedTuple):
    blend: Blend
    votes: dict[str, Floats]
    """Each member's held-out probabilities."""
    folds: list[Blend]
    """The blends that gave them."""
    decisions: Ints | None
    """What a user's model, if there is one, predicts for the held-out rows."""


def cross_fit_blend(
    problem: Problem,
    estimator: Any,
    groups: Ints | None,
    seed: int,
    given: tuple[Problem, Ints] | None = None,
) -> CrossFit:
    """``estimator`` is None, the name of a member that must be there, or a user's classifier.

    That is fitted on the rows as they were ``given``, in their order, with their copies and their
    weights: the problem before any of these changed, and each of its rows' place in ``problem``.
    """
    given = given or (problem, np.arange(len(problem.y)))
    names, yours = ["linear"], None
    if problem.X.dense.shape[1]:
        names.append("kernel")
        if problem.n_classes <= _MOST_CLASSES_FOR_TREES or estimator == "trees":
            names.append("trees")
    elif estimator == "trees":
        raise InputError('The "trees" need dense columns. For words or sparse rows, use "linear".')
    if not isinstance(estimator, str | None):
        names.append("yours")
        yours = UserModel.fit(estimator, given[0], seed)
    embedding = Embedding.fit(problem.X, problem.columns.cardinalities)
    outline = Blend(embedding, dict.fromkeys(names, 1 / len(names)), yours)

    y, weights = problem.y, problem.weights
    held_out = folds_of(y, 5 if len(y) < 1_000 else 3 if len(y) < 20_000 else 2, seed, groups)
    work = partial(_fit_without, problem, given, outline, estimator, seed)
    # A user's estimator may not bear threads, and the trees of a large table use every core.
    in_threads = yours is None and threads_for(problem.X.dense.size) == 1
    with without_solver_warnings() if in_threads else nullcontext():
        fitted = map_tasks(work, [None, *held_out], "Cross-fitting", in_threads=in_threads)
    (whole, *folds), (_, *parts), (_, *decided) = zip(*fitted, strict=True)
    order = np.argsort(np.concatenate(held_out))
    votes = {name: np.vstack([part[name] for part in parts])[order] for name in names}
    decisions = np.concatenate(decided)[order] if yours else None
    if yours and decisions is not None:
        yours = yours.with_threshold_of(votes["yours"], decisions)
    blend = replace(whole, yours=yours)

    if "kernel" in names:
        blend.kernel_calibration = Calibration.fit([votes["kernel"]], y, weights)
        votes["kernel"] = blend.kernel_calibration.apply([votes["kernel"]])
    skills = np.array([skill(votes[name], y, weights) for name in names])
    priors = _SHARES | {"linear": _SHARES["linear"] * (1 + _FEW_ROWS / len(y))}
    shares = softmax(skills / _SKILL_SCALE + np.log([priors[name] for name in names])) + 1e-9
    blend.weights = dict(zip(names, (shares / shares.sum()).tolist(), strict=True))
    calibration = Calibration.fit([blend.combine(votes)], y, weights, biased=False)
    blend.power = float(np.clip(calibration.sharpness[0], 0.5, 2))
    learnt = {name: vars(blend)[name] for name in ("weights", "power", "kernel_calibration")}
    return CrossFit(blend, votes, [replace(fold or blend, **learnt) for fold in folds], decisions)


def brier(outputs: Floats, y: Ints) -> Floats:
    """Each row's squared distance from its label."""
    return np.einsum("ic,ic->i", outputs, outputs) - 2 * outputs[np.arange(len(y)), y] + 1


def skill(outputs: Floats, y: Ints, weights: Floats) -> float:
    """Brier's skill score: 1 if every row is certain and right, 0 for the class mix alone."""
    mix = np.bincount(y, weights) / weights.sum()
    return float(1 - np.average(brier(outputs, y), weights=weights) / max(1 - mix @ mix, 1e-12))


def _fit_without(
    problem: Problem,
    given: tuple[Problem, Ints],
    outline: Blend,
    estimator: Any,
    seed: int,
    held_out: Ints | None,
) -> tuple[Blend | None, dict[str, Floats], Ints | None]:
    """A blend of the other rows; its members' votes on these, and a user's model's decisions."""
    fit = partial(Blend.fit, embedding=outline.embedding, names=outline.weights, seed=seed)
    if held_out is None:
        return fit(problem, yours=None), {}, None
    rest = problem.with_source(np.delete(np.arange(len(problem.y)), held_out))
    if len(np.unique(rest.y)) < 2:  # Nothing could be learnt, so these rows show no skill.
        uniform = np.full((len(held_out), problem.n_classes), 1 / problem.n_classes)
        return None, dict.fromkeys(outline.weights, uniform), uniform.argmax(axis=1)
    if yours := outline.yours:
        own = given[0].with_source(np.flatnonzero(~np.isin(given[1], held_out)))
        yours = UserModel.fit(estimator, own, seed, like=yours)
    fold, tested = fit(rest, yours=yours), problem.with_source(held_out)
    return (
        fold,
        fold.votes(tested.X, tested.rows),
        yours.decide(tested.X, tested.rows) if yours else None,
    )

"""Learn the target's own words from the texts that are already classified with confidence."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from unknot._progress import track
from unknot._typing import Floats, totals
from unknot.data._folds import folds_of
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._blend import Blend
from unknot.remedies._case import Case, Declined, Proposal, Remedy

_SHARES = (0.2, 0.4, 0.6, 0.8)
"""Of the rows predicted as each class, the most confident share that a round learns from."""
_FEWEST_ROWS, _NOVELTY, _KEPT_SKILL = 100, 1.25, 0.75


def _self_trained(case: Case) -> Proposal:
    """The blend with its linear member trained on guessed labels too.

    A fifth of the source sits out the rounds. The target must have more new words than those rows
    do. They must also show that the model has skill to pass on, and keeps most of it to the end.
    """
    blend, problem, seed = case.fit.at_its_best.model, case.problem, case.seed
    if problem.X.sparse is None:
        raise Declined("It is for texts.")
    if "linear" not in blend.weights:
        raise Declined("Your model is no worse than the linear one that it would train.")
    if min(len(problem.X), len(problem.X_target)) < _FEWEST_ROWS:
        raise Declined(f"It needs {_FEWEST_ROWS} texts in each domain.")
    held_out = folds_of(problem.y, 5, seed)[0]
    check = problem.with_source(held_out)
    rest = problem.with_source(np.delete(np.arange(len(problem.y)), held_out))

    novel, usual = (_unseen_share(X.sparse, rest.X.sparse) for X in (problem.X_target, check.X))
    if novel <= _NOVELTY * usual:
        raise Declined("The target has hardly any new words.")

    def outputs(model: Blend) -> Floats:
        return model.only("linear").proba(check.X, check.rows)

    model = _refitted(blend, rest, seed)
    skill, noise = _skill(outputs(model), check)
    if skill <= 2 * noise:
        raise Declined("The model has no skill to pass on.")
    for share in track(_SHARES, "Self-training"):
        model = _refitted(blend, _with_guesses(rest, model, share), seed)
    if _skill(outputs(model), check)[0] < _KEPT_SKILL * skill:
        raise Declined("It lost too much of its skill on held-out source texts.")
    model = _refitted(blend, _with_guesses(problem, model, _SHARES[-1]), seed)
    return Proposal(model, model.proba(case.sample.X_target, case.sample.target_rows))


WORDS = Remedy(
    "new words",
    "It learns the target's own words from the texts that it is surest of.",
    "population",
    _self_trained,
)


def _unseen_share(X: Any, known: Any) -> float:
    """The share of the words in ``X`` that ``known`` never has."""
    is_seen = np.bincount(known.indices, minlength=known.shape[1]) > 0
    return float(np.sum(~is_seen[X.indices]) / max(X.nnz, 1))


def _refitted(blend: Blend, problem: Problem, seed: int) -> Blend:
    return replace(blend, linear=Blend.fit(problem, blend.embedding, ["linear"], None, seed).linear)


def _with_guesses(problem: Problem, model: Blend, share: float) -> Problem:
    """The source, and the target's most confident rows as if their predictions were labels."""
    outputs = model.proba(problem.X_target, problem.target_rows)
    guessed, confidence = outputs.argmax(axis=1), outputs.max(axis=1)
    by_class = (np.flatnonzero(guessed == c) for c in np.unique(guessed))
    rows = np.concatenate(
        [rows[confidence[rows] >= np.quantile(confidence[rows], 1 - share)] for rows in by_class]
    )
    y, weights, X = guessed[rows], problem.target_weights[rows], problem.X_target[rows]
    # At any other mix than the source's, the target's topic would come to speak for a class.
    weights = weights * problem.proportions[y] / totals(y, weights)[y]
    weights *= problem.weights.mean() / weights.mean()
    assert problem.X.sparse is not None
    words = sparse.vstack([problem.X.sparse, X.sparse], format="csr")
    return replace(
        problem,
        X=Matrix(np.vstack([problem.X.dense, X.dense]), words),
        y=np.append(problem.y, y),
        weights=np.append(problem.weights, weights),
    )


def _skill(outputs: Floats, check: Problem) -> tuple[float, float]:
    """The lead in accuracy over always saying the commonest class, and its standard error."""
    right, is_commonest = outputs.argmax(axis=1) == check.y, check.y == check.proportions.argmax()
    lead = (right.astype(int) - is_commonest) * check.weights / check.weights.sum()
    return float(lead.sum()), float(np.linalg.norm(lead))

"""Choose JCPOT's ``reg`` without target labels, by letting source rows play the target."""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.data._folds import folds_of
from unknot.data._problem import FiniteProblem
from unknot.label_shift._decoding import LabelPropagation
from unknot.label_shift._jcpot_solver import Shard, Solution, StackedSources, solve_jcpot
from unknot.transport._cost import Cost
from unknot.transport.entropic._gibbs import DEFAULT_MEMORY

# In units of the median cost. Anything smoother can give every row the same class, and that wins
# the search whenever the held-out source is unlike the others.
GRID = (0.1, 0.05, 0.025, 0.012)
_TOL, _STEPS = 5e-3, 60
_SOURCE_ROWS, _HELD_OUT_ROWS = 1500, 400


def median_cost(X: Floats, X_target: Floats) -> float:
    costs = Cost(X_target, X, "sqeuclidean").sample(128)
    return float(np.median(costs) or costs.mean() or 1.0)


def choose_reg(problem: FiniteProblem, seed: int) -> float:
    """The value of `GRID`, as an absolute ``reg``, that best predicts the held-out rows.

    They are reweighted to a first estimate of the target's class mix, since the best ``reg``
    falls as that mix departs from the sources'. The search runs on a sample, goes from smooth to
    sharp, and stops when the score stops improving.
    """
    unit, rng = median_cost(problem.X, problem.X_target), np.random.default_rng(seed)
    held_out = _held_out_rows(problem, seed)
    rest = problem.with_source(np.delete(np.arange(len(problem.y)), held_out))
    if len(np.unique(rest.y)) < problem.n_classes:
        return GRID[0] * unit
    rest = rest.at_most(_SOURCE_ROWS, _HELD_OUT_ROWS, rng)
    trial = problem.with_source(held_out).at_most(_HELD_OUT_ROWS, 0, rng)
    sources, equal = StackedSources.of(rest), np.full(rest.n_sources, 1 / rest.n_sources)

    def solve(X: Floats, weights: Floats, reg: float) -> Solution:
        target = Shard(X, weights / weights.sum(), sources, reg, DEFAULT_MEMORY)
        return solve_jcpot(sources, target, equal, _TOL, _STEPS)

    mix = solve(rest.X_target, rest.target_weights, GRID[0] * unit).proportions
    weights = trial.weights * (mix + 1e-3)[trial.y] / trial.proportions[trial.y]
    truth = np.eye(problem.n_classes)[trial.y]
    best_reg, best_loss = GRID[0] * unit, np.inf
    for reg in np.multiply(GRID, unit):
        model = LabelPropagation.of(sources, solve(trial.X, weights, reg).logits, equal, reg)
        errors = model.proba(trial.X) - truth
        brier = np.average(np.square(errors).sum(axis=1), weights=weights)
        loss = brier + np.abs(np.average(errors, axis=0, weights=weights)).sum() / 4
        if loss > best_loss:
            break
        best_reg, best_loss = float(reg), loss
    return best_reg


def _held_out_rows(problem: FiniteProblem, seed: int) -> Ints:
    """Whole sources if the others still cover every class, as in the paper; else a random third."""
    if problem.n_sources > 1:
        by_size = np.argsort(np.bincount(problem.domains), kind="stable")
        chosen = np.isin(problem.domains, by_size[(len(by_size) - 1) // 2 % 4 :: 4])
        covered = min(len(np.unique(problem.y[part])) for part in (chosen, ~chosen))
        if covered == problem.n_classes and min(chosen.sum(), (~chosen).sum()) >= 50:
            return np.flatnonzero(chosen)
    return folds_of(problem.y, 3, seed)[0]

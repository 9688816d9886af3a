"""Entropic transport, balanced or not: Sinkhorn's iteration, annealed and accelerated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kl_div

from unknot._errors import InputError
from unknot._typing import Floats
from unknot.transport._cost import Cost
from unknot.transport._result import Transport
from unknot.transport.entropic._anderson import Ascent
from unknot.transport.entropic._gibbs import Gibbs

_FIRST_REG, _COOLING, _STAGE_STEPS = 0.03, 4, 400
_FINEST_TOL, _HEADROOM = 1e-9, 1e3
_LARGEST_PLAN = 2**32


@dataclass(frozen=True)
class Marginal:
    """Positive weights, and the price of missing them: ``penalty`` times a KL divergence."""

    weights: Floats
    penalty: float

    def damping(self, reg: float) -> float:
        return 1 / (1 + reg / self.penalty)

    def primal(self, mass: Floats) -> float:
        if np.isinf(self.penalty):
            return 0.0
        return self.penalty * float(kl_div(mass, self.weights).sum())

    def dual(self, potential: Floats) -> float:
        if np.isinf(self.penalty):
            return float(np.sum(self.weights * potential))
        exponent = np.minimum(-potential / self.penalty, 600)
        return -self.penalty * float(np.sum(self.weights * np.expm1(exponent)))


class _DualState(NamedTuple):
    """Column potentials ``g``, the best ``f`` for them, and the plan's marginals."""

    f: Floats
    g: Floats
    sent: Floats
    received: Floats
    next_g: Floats
    dual: float
    error: float


def entropic(
    cost: Cost,
    a: Marginal,
    b: Marginal,
    reg: float,
    tol: float,
    max_iter: int,
    dtype: Any,
    memory: float,
) -> Transport:
    """Minimise ``<plan, cost> + reg · KL(plan | a ⊗ b)`` plus the marginals' penalties."""
    rows, columns = np.flatnonzero(a.weights), np.flatnonzero(b.weights)
    live_a, live_b = replace(a, weights=a.weights[rows]), replace(b, weights=b.weights[columns])
    gibbs = Gibbs(cost.subset(rows, columns), reg, dtype, memory)

    def is_blurred(g: Floats, scale: float) -> bool:
        size = np.average(np.abs(g), weights=live_b.weights)
        return bool(np.finfo(float).eps * size > max(tol, _FINEST_TOL) * scale)

    def mean_costs(g: Floats) -> Floats:
        return gibbs.mean_costs(g / reg + np.log(live_b.weights))

    span, n_iter = float(np.ptp(gibbs.cost.sample())), 0
    while True:
        start, steps = _anneal(gibbs, live_a, live_b, reg, span, tol, max_iter - n_iter)
        n_iter += steps
        # Annealing from the cost between far clusters can leave potentials so large that their
        # rounding blurs the plan. Then it starts again, from the answer's own scale.
        if not is_blurred(start, reg):
            break
        answer = np.average(np.abs(mean_costs(start)), weights=live_a.weights) + reg
        if span <= 10 * _HEADROOM * answer:
            break
        span = _HEADROOM * answer
    state, steps = _ascend(gibbs, live_a, live_b, start, tol, max_iter - n_iter)

    value = float(state.sent @ mean_costs(state.g))
    surplus = a.weights.sum() * b.weights.sum() - state.sent.sum()
    primal = state.sent @ state.f + state.received @ state.g + reg * surplus
    primal += live_a.primal(state.sent) + live_b.primal(state.received)

    f, g = np.empty(len(a.weights)), np.empty(len(b.weights))
    f[rows], g[columns] = state.f, state.g
    for mine, side, flat, other_side, other in (
        (f, a, cost.subset(columns=columns), live_b, state.g),
        (g, b, cost.subset(rows=rows).T, live_a, state.f),
    ):
        if len(empty := np.flatnonzero(side.weights == 0)):
            logits = other / reg + np.log(other_side.weights)
            norms = Gibbs(flat.subset(empty), reg, dtype, memory=0).norms(logits)
            mine[empty] = -side.damping(reg) * reg * norms[:, 0]
    return Transport(
        cost=value,
        objective=state.dual,
        potentials=(f, g),
        gap=abs(float(primal) - state.dual),
        converged=state.error <= tol and not is_blurred(state.g, abs(value) + reg),
        n_iter=n_iter + steps,
        _build_plan=partial(
            _dense_plan, cost, a.weights, b.weights, f, g, reg, max(memory, _LARGEST_PLAN)
        ),
    )


def _anneal(
    gibbs: Gibbs, a: Marginal, b: Marginal, reg: float, span: float, tol: float, max_iter: int
) -> tuple[Floats, int]:
    """Potentials to start ``reg`` from, by way of values that suit costs of range ``span``."""
    g: Floats = np.zeros(len(b.weights))
    n_iter = 0
    for stage_reg, stage_tol in _stages(span, reg):
        gibbs.set_reg(stage_reg)
        if allowed := min(_STAGE_STEPS, (max_iter - n_iter) // 4):
            state, steps = _ascend(gibbs, a, b, g, max(stage_tol, tol), allowed)
            g, n_iter = state.next_g, n_iter + steps
    gibbs.set_reg(reg)
    return g, n_iter


def _stages(span: float, reg: float) -> Iterator[tuple[float, float]]:
    """Falling values of ``reg``, each a warm start for the next, and how well to solve each.

    The tolerance falls too, because mass that is still misplaced gets ever harder to move.
    """
    share = _FIRST_REG
    while share * span > 2 * reg:
        yield share * span, share / 5
        share /= _COOLING


def _ascend(
    gibbs: Gibbs, a: Marginal, b: Marginal, g: Floats, tol: float, max_iter: int
) -> tuple[_DualState, int]:
    reg, root_b = gibbs.reg, np.sqrt(b.weights)
    ascent = Ascent(len(g), noise=4 * float(np.finfo(gibbs.dtype).eps))
    state, n_iter = _evaluate(gibbs, a, b, g), 1
    while state.error > tol and n_iter < max_iter:
        proposal = reg * ascent.propose(state.next_g / reg, root_b * (state.next_g - state.g))
        trial, n_iter = _evaluate(gibbs, a, b, proposal), n_iter + 1
        if ascent.accepts(trial.dual / reg, state.dual / reg):
            state = trial
    return state, n_iter


def _evaluate(gibbs: Gibbs, a: Marginal, b: Marginal, g: Floats) -> _DualState:
    reg, log_a, log_b = gibbs.reg, np.log(a.weights), np.log(b.weights)
    row_norms, log_received = gibbs.step(g / reg + log_b, log_a, a.damping(reg))
    f = -a.damping(reg) * reg * row_norms[:, 0]
    sent = np.exp(np.minimum(log_a - f / a.penalty, 600))
    received = np.exp(np.minimum(log_received, 600))
    wanted = np.exp(np.minimum(log_b - g / b.penalty, 600))
    surplus = a.weights.sum() * b.weights.sum() - sent.sum()
    return _DualState(
        f=f,
        g=g,
        sent=sent,
        received=received,
        next_g=b.damping(reg) * (g + reg * (log_b - log_received)),
        dual=a.dual(f) + b.dual(g) + reg * float(surplus),
        error=float(np.abs(received - wanted).sum() / max(wanted.sum(), 1e-300)),
    )


def _dense_plan(
    cost: Cost, a: Floats, b: Floats, f: Floats, g: Floats, reg: float, limit: float
) -> Floats:
    if (size := 8 * len(a) * len(b)) > limit:
        raise InputError(
            f"A dense plan of {len(a):,} × {len(b):,} needs {size / 2**30:.1f} GiB. Work from "
            "`cost` and `potentials`, solve exactly for a sparse plan, or raise `memory`."
        )
    row_logits, logits = (
        np.where(weights > 0, potential / reg + np.log(weights + (weights == 0)), -1e300)
        for weights, potential in ((a, f), (b, g))
    )
    return Gibbs(cost, reg, np.float64, memory=0).dense(logits, row_logits)

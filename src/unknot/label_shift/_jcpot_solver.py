"""The iteration of Redko et al.'s Proposition 4, on scaling vectors in the log domain."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from unknot._typing import Floats, Ints
from unknot.data._problem import FiniteProblem
from unknot.transport._cost import Cost
from unknot.transport.entropic._anderson import Ascent
from unknot.transport.entropic._gibbs import Gibbs

# The published step and the true KL projection differ by a Jensen gap. Below this, what is left
# of it no longer moves the answer, and the faster iteration takes over.
_SMALL_GAP = 3e-4


@dataclass(frozen=True)
class StackedSources:
    """All source rows, source after source. A source that lacks a class borrows rows of it."""

    X: Floats
    y: Ints
    edges: Ints
    weights: Floats
    n_classes: int

    @classmethod
    def of(cls, problem: FiniteProblem) -> Self:
        parts = []
        for source in range(problem.n_sources):
            rows = np.flatnonzero(problem.domains == source)
            present = np.bincount(problem.y[rows], minlength=problem.n_classes) > 0
            quota = max(len(rows) // int(present.sum()), 50)
            lent = [np.flatnonzero(problem.y == c) for c in np.flatnonzero(~present)]
            parts.append(np.concatenate([rows, *(r[:: 1 + len(r) // quota] for r in lent)]))
        rows, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
        return cls(
            problem.X[rows], problem.y[rows], edges, problem.weights[rows], problem.n_classes
        )

    @property
    def n_sources(self) -> int:
        return len(self.edges) - 1

    @property
    def groups(self) -> Ints:
        """Each row's source and class, as one index."""
        return np.repeat(np.arange(self.n_sources), np.diff(self.edges)) * self.n_classes + self.y


class Receiver(Protocol):
    """The target's side of the plans, in this process or spread over a cluster."""

    def step(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each source row's log mass once every target row is served, and each source's
        mass-weighted sum of the target rows' log normalisers."""

    def barycentres(self, logits: Floats) -> Floats:
        """The mean of the target rows that each source row is sent to."""


class Shard:
    """Target rows held in this process, each with its share of the whole target's mass."""

    def __init__(
        self,
        X: Floats,
        mass: Floats,
        sources: StackedSources,
        reg: float,
        memory: float,
        tol: float = 0.0,
    ) -> None:
        cost = Cost(np.ascontiguousarray(X), sources.X, "sqeuclidean")
        self._gibbs = Gibbs(cost, reg, np.float32, memory, sources.edges, tol)
        self._mass, self._log_mass = mass, np.log(mass)

    def step(self, logits: Floats) -> tuple[Floats, Floats]:
        row_norms, log_columns = self._gibbs.step(logits, self._log_mass)
        return log_columns, np.einsum("j,jk->k", self._mass, row_norms)

    def barycentres(self, logits: Floats) -> Floats:
        cost, reg, edges = self._gibbs.cost, self._gibbs.reg, self._gibbs.edges
        row_logits = (self._log_mass[:, None] - self._gibbs.norms(logits)).T.copy()
        centre = cost.x.mean(axis=0)
        return centre + np.vstack(
            [
                Gibbs(cost.subset(columns=part).T, reg, memory=0).average(own, cost.x - centre)
                for part, own in zip(map(slice, edges[:-1], edges[1:]), row_logits, strict=True)
            ]
        )


class Solution(NamedTuple):
    logits: Floats
    """The log of each source row's scaling."""
    proportions: Floats
    mass: Floats
    """The mass that each source row sends, times its source's weight."""
    error: float
    """The plans' L1 error in their source marginals, averaged over the sources."""
    n_iter: int


class _Iterate(NamedTuple):
    logits: Floats
    published: Floats
    """The next logits by the paper's step."""
    projected: Floats
    """The next logits by the KL projection."""
    proportions: Floats
    wanted: Floats
    gap: float
    error: float
    dual: float


def solve_jcpot(
    sources: StackedSources, target: Receiver, source_weights: Floats, tol: float, max_iter: int
) -> Solution:
    """Find the class proportions under which the sources move most cheaply onto the target.

    The paper's step takes each class's total mass where the KL projection would take a geometric
    mean, so its limit depends on its path and it cannot be extrapolated. But the two agree once
    rows of a class carry similar mass. From there the projection, which is a concave ascent, is
    accelerated to the same limit.
    """
    groups, y = sources.groups, sources.y
    shares = sources.weights / np.bincount(groups, sources.weights)[groups]
    log_shares, row_weights = np.log(shares), source_weights[groups // sources.n_classes]
    shape = sources.n_sources, sources.n_classes

    def evaluate(logits: Floats) -> _Iterate:
        log_mass, norms = target.step(logits)
        mass, log_ratio = np.exp(log_mass), log_mass - log_shares
        log_means = np.bincount(groups, shares * log_ratio)
        totals = np.bincount(groups, mass)
        # A class that underflowed whole takes its largest row's mass, which is nearly the sum.
        log_totals = np.log(np.maximum(totals, 1e-300))
        for group in np.flatnonzero(totals < 1e-290):
            log_totals[group] = log_mass[groups == group].max()
        log_h, log_g = (source_weights @ logs.reshape(shape) for logs in (log_totals, log_means))
        proportions = np.exp(log_h - log_h.max())
        proportions /= proportions.sum()
        wanted = proportions[y] * shares
        scaled = logits - log_ratio
        return _Iterate(
            logits=logits,
            published=scaled + log_h[y],
            projected=scaled + log_g[y],
            proportions=proportions,
            wanted=wanted,
            gap=float(proportions @ (log_h - log_g)),
            error=float(np.sum(row_weights * np.abs(mass - wanted))),
            dual=-float(source_weights @ norms),
        )

    state, n_iter = evaluate(np.log(sources.weights)), 1
    while state.gap > _SMALL_GAP and state.error > tol and n_iter < max_iter:
        state, n_iter = evaluate(state.published), n_iter + 1

    ascent = Ascent(len(y), noise=5e-7)
    while state.error > tol and n_iter < max_iter:
        residual = np.sqrt(row_weights * state.wanted) * (state.projected - state.logits)
        trial, n_iter = evaluate(ascent.propose(state.projected, residual)), n_iter + 1
        if ascent.accepts(trial.dual, state.dual):
            state = trial
    return Solution(
        state.logits, state.proportions, row_weights * state.wanted, state.error, n_iter
    )

"""Optimal transport domain adaptation (Courty, Flamary, Tuia and Rakotomamonjy, 2017)."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Floats
from unknot.adapt._transport_adapter import TransportAdapter
from unknot.data._problem import FiniteProblem, Problem
from unknot.label_shift._decoding import LabelPropagation, nearest_rows
from unknot.label_shift._jcpot_solver import Shard, Solution, StackedSources, solve_jcpot
from unknot.learners._classifiers import Model
from unknot.transport.entropic._gibbs import DEFAULT_MEMORY

_CLASS_ROUNDS = 5


@storable("adapt.otda")
class OTDA(TransportAdapter):
    """Merge the sources and transport them onto the target, keeping their class mix.

    Strong under feature shift alone, and harmful when the class mix has changed.

    Parameters
    ----------
    reg : float
        Entropic regularisation.
    class_reg : float
        Weight of the class regulariser, in units of ``reg``. It charges each target row the square
        roots of its shares of each class, so that a row draws on few classes.
    cost_scale, decoding, estimator, tol, max_iter, memory, random_state
        As in `JCPOT`.
    """

    def __init__(
        self,
        reg: float = 0.05,
        cost_scale: Literal["median"] | None = "median",
        decoding: Literal["lp", "pt"] = "lp",
        *,
        class_reg: float = 0.0,
        estimator: Any = None,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        memory: float = DEFAULT_MEMORY,
        random_state: int | None = 0,
    ) -> None:
        self.reg = reg
        self.cost_scale = cost_scale
        self.decoding = decoding
        self.class_reg = class_reg
        self.estimator = estimator
        self.tol = tol
        self.max_iter = max_iter
        self.memory = memory
        self.random_state = random_state

    def adapt(self, problem: Problem) -> Model:
        return self._transport(problem.finite())

    def _transport(self, problem: FiniteProblem) -> Model:
        if not (isinstance(self.class_reg, Real) and 0 <= float(self.class_reg) < np.inf):
            raise InputError(f"class_reg must be a number of at least 0, not {self.class_reg!r}.")
        self.reg_ = self._absolute_reg(problem.X, problem.X_target)
        sources = StackedSources.of(replace(problem, domains=np.zeros_like(problem.y)))
        target, solution = self._solve(sources, problem.X_target, problem)
        model: Model = LabelPropagation.of(sources, solution.logits, np.ones(1), self.reg_)

        # Majorise the regulariser by a price per target row and class. Extra coordinates add it
        # to the squared distance, up to a constant per row, so the same kernels serve.
        root = np.sqrt(self.reg_)
        marked = replace(
            sources, X=np.hstack([sources.X, root * np.eye(problem.n_classes)[sources.y]])
        )
        for _ in range(_CLASS_ROUNDS if self.class_reg else 0):
            prices = self.class_reg / (2 * np.sqrt(model.proba(problem.X_target) + 1e-3))
            extra = -root * prices / 2
            target, solution = self._solve(
                marked, np.hstack([problem.X_target, extra]), problem, solution
            )
            propagation = LabelPropagation.of(marked, solution.logits, np.ones(1), self.reg_)
            model = _Priced(propagation, problem.X_target.copy(), extra)
        self._record(solution)

        if self.decoding == "pt":
            moved = target.barycentres(solution.logits)[:, : problem.X.shape[1]]
            model = self._fit_on_moved(problem, sources, moved, solution.mass)
        # The plan keeps the source's mix by construction, so the decisions say more than it does.
        decisions = model.proba(problem.X_target).argmax(axis=1)
        counts = np.bincount(decisions, problem.target_weights, problem.n_classes)
        self.proportions_ = counts / counts.sum()
        return model

    def _solve(
        self,
        sources: StackedSources,
        X_target: Floats,
        problem: FiniteProblem,
        earlier: Solution | None = None,
    ) -> tuple[Shard, Solution]:
        """With one source and one class, JCPOT's iteration is Sinkhorn's."""
        unlabelled = replace(sources, y=np.zeros_like(sources.y), n_classes=1)
        mass = problem.target_weights / problem.target_weights.sum()
        target = Shard(X_target, mass, unlabelled, self.reg_, self.memory, self.tol)
        solution = solve_jcpot(unlabelled, target, np.ones(1), self.tol, self.max_iter)
        if earlier is not None:
            solution = solution._replace(error=max(solution.error, earlier.error))
        return target, solution


@storable("adapt.priced_propagation", shapes={"X_target": "rows features", "extra": "rows k"})
@dataclass
class _Priced:
    """Label propagation in which a row pays the class prices of its nearest target row."""

    propagation: LabelPropagation
    X_target: Floats
    extra: Floats

    def proba(self, X: Floats) -> Floats:
        return self.propagation.proba(np.hstack([X, self.extra[nearest_rows(X, self.X_target)]]))

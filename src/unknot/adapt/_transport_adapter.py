"""What JCPOT and OTDA share: the cost's scale, the solve, and the two decodings."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from unknot._checks import check_choice
from unknot._errors import ConvergenceWarning, InputError
from unknot._typing import Floats
from unknot.adapt._base import Adapter
from unknot.data._problem import FiniteProblem, Problem
from unknot.label_shift._decoding import NearestNeighbour
from unknot.label_shift._jcpot_solver import Solution, StackedSources
from unknot.label_shift._regularisation import median_cost
from unknot.learners._classifiers import Model, fit_classifier
from unknot.transport._solve import check_limits

SAMPLE_ROWS = 2_000


class TransportAdapter(Adapter):
    reg: Any
    cost_scale: Any
    decoding: str
    tol: float
    max_iter: int
    reg_: float
    n_iter_: int
    converged_: bool

    def _check_params(self) -> None:
        check_choice("cost_scale", self.cost_scale, ("median", None))
        check_choice("decoding", self.decoding, ("lp", "pt"))
        check_limits(self.tol, self.max_iter)

    def _absolute_reg(self, X: Floats, X_target: Floats) -> float:
        if not (isinstance(self.reg, Real) and 0 < float(self.reg) < np.inf):
            raise InputError(f"reg must be a positive number, not {self.reg!r}.")
        return float(self.reg) * (median_cost(X, X_target) if self.cost_scale else 1.0)

    def _record(self, solution: Solution) -> None:
        self.n_iter_, self.converged_ = solution.n_iter, solution.error <= self.tol
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} did not converge in {solution.n_iter} iterations (marginal "
                f"error {solution.error:.1e}, tol {self.tol:g}). Raise max_iter or reg.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _fit_source_only(self, problem: Problem) -> Model:
        self.n_iter_, self.converged_ = 1, True
        return super()._fit_source_only(problem)

    def _fit_on_moved(
        self, problem: FiniteProblem, sources: StackedSources, moved: Floats, mass: Floats
    ) -> Model:
        """PT decoding: a classifier on the source rows, moved to their barycentres."""
        if self.estimator is None:
            # One neighbour cannot weigh rows, but a row with next to no mass should not vote.
            kept = mass > 0.01 * np.average(mass, weights=mass)
            return NearestNeighbour.fit(moved[kept], sources.y[kept], problem.n_classes)
        weights = np.maximum(mass / mass.mean(), 1e-9)
        transported = replace(problem, X=moved, y=sources.y, weights=weights)
        return fit_classifier(self.estimator, transported, self._seed())

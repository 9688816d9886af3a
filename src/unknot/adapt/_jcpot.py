"""Joint class proportion and optimal transport (Redko, Courty, Flamary and Tuia, 2019)."""

import warnings
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from unknot._errors import AssumptionWarning, InputError
from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.adapt._transport_adapter import SAMPLE_ROWS, TransportAdapter
from unknot.data._arguments import Rows
from unknot.data._problem import FiniteProblem, Problem
from unknot.data._sampling import FEWEST_ROWS, sample_rows
from unknot.evidence._neighbourhood import stand_apart
from unknot.label_shift._decoding import LabelPropagation
from unknot.label_shift._identifiability import warn_if_unidentifiable
from unknot.label_shift._jcpot_solver import Receiver, Shard, StackedSources, solve_jcpot
from unknot.label_shift._regularisation import choose_reg
from unknot.label_shift._sharded import ShardedTarget, in_row_blocks, is_dask_array
from unknot.learners._classifiers import Model
from unknot.transport.entropic._gibbs import DEFAULT_MEMORY


@storable("adapt.jcpot")
class JCPOT(TransportAdapter):
    """Estimate the target's class proportions and transport each source onto it, jointly.

    Made for label shift across several sources. The cost is squared Euclidean distance on the
    features as given, so put a scaler first if their units differ. ``X_target`` may be a Dask
    array, whose blocks then stay on their workers.

    Parameters
    ----------
    reg : float or "auto"
        Entropic regularisation. Larger is faster and smoother, but pulls the proportions toward the
        sources' mix. "auto" chooses it on held-out source rows.
    cost_scale : "median" or None
        "median" measures ``reg`` in median costs; None makes it absolute.
    decoding : {"lp", "pt"}
        "lp" scores a row by the class mass sent to it. "pt" fits ``estimator`` on the source rows
        after moving them into the target.
    source_weights : array_like, "uniform" or "size"
        λ, one weight per source in sorted order of ``sample_domain``. "size" weighs by rows.
    estimator : scikit-learn classifier, optional
        For "pt" (one nearest neighbour by default), and for fitting without a target (logistic
        regression by default).
    tol : float
        Stop when the plans' marginals are within this L1 distance.
    max_iter : int
        Stop here in any case, with a warning.
    memory : float
        Bytes that the kernel may take, on each machine. A larger one is streamed.
    random_state : int or None
        Seeds all randomness.

    Attributes
    ----------
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    reg_ : float
        The absolute regularisation that was used.
    source_weights_ : ndarray
        The sources' weights, which sum to 1.
    n_iter_ : int
        The iterations that it took.
    converged_ : bool
        Whether it reached ``tol``.
    """

    source_weights_: Floats

    def __init__(
        self,
        reg: float | Literal["auto"] = "auto",
        cost_scale: Literal["median"] | None = "median",
        decoding: Literal["lp", "pt"] = "lp",
        *,
        source_weights: ArrayLike | Literal["uniform", "size"] = "uniform",
        estimator: Any = None,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        memory: float = DEFAULT_MEMORY,
        random_state: int | None = 0,
    ) -> None:
        self.reg = reg
        self.cost_scale = cost_scale
        self.decoding = decoding
        self.source_weights = source_weights
        self.estimator = estimator
        self.tol = tol
        self.max_iter = max_iter
        self.memory = memory
        self.random_state = random_state

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Class probabilities for any rows of the target domain. Lazy for a Dask array."""
        if not is_dask_array(X):
            return super().predict_proba(X)
        check_is_fitted(self)
        rows = in_row_blocks(X)
        chunks = rows.chunks[0], (len(self.classes_),)
        return rows.map_blocks(partial(_block_proba, self), chunks=chunks, meta=np.empty((0, 0)))

    def predict(self, X: ArrayLike) -> Array:
        """Each row's class. Lazy for a Dask array."""
        if not is_dask_array(X):
            return super().predict(X)
        check_is_fitted(self)
        predict = partial(_block_classes, self)
        return in_row_blocks(X).map_blocks(predict, drop_axis=1, meta=self.classes_[:0])

    def _fit_rows(self, rows: Rows) -> Self:
        if not is_dask_array(rows.X_target):
            return super()._fit_rows(rows)
        # Scales and choices come from the same sample as they would in a local fit.
        remote = in_row_blocks(rows.X_target)
        self._remote = remote
        try:
            sample = remote[sample_rows(len(remote), SAMPLE_ROWS, self._seed()).rows]
            return super()._fit_rows(rows._replace(X_target=sample.compute()))
        finally:
            del self._remote

    def adapt(self, problem: Problem) -> Model:
        finite = problem.finite()
        # A class of a few rows cannot show how far it reaches.
        is_testable = np.bincount(finite.y).min() >= FEWEST_ROWS and not hasattr(self, "_remote")
        if is_testable and (apart := stand_apart(finite.X, finite.X_target)).any():
            warnings.warn(
                f"{apart.mean():.0%} of the target lies apart from every source class, as a new "
                "class would. Those rows are left out of the transport and of proportions_, and "
                "their predictions mean little.",
                AssumptionWarning,
                stacklevel=5,
            )
            finite = finite.with_target_rows(np.flatnonzero(~apart))
        return self._transport(finite)

    def _transport(self, problem: FiniteProblem) -> Model:
        warn_if_unidentifiable(problem)
        self.source_weights_ = self._weigh_sources(problem)
        if isinstance(self.reg, str) and self.reg == "auto":
            sample = problem.at_most(len(problem.y), SAMPLE_ROWS, self._seed())
            self.reg_ = choose_reg(sample, self._seed())
        else:
            self.reg_ = self._absolute_reg(problem.X, self._evenly_spaced_target(problem))

        sources = StackedSources.of(problem)
        target: Receiver
        if hasattr(self, "_remote"):
            target = ShardedTarget(
                self._remote, self._columns, sources, self.reg_, self.memory, self.tol
            )
        else:
            mass = problem.target_weights / problem.target_weights.sum()
            target = Shard(problem.X_target, mass, sources, self.reg_, self.memory, self.tol)
        solution = solve_jcpot(sources, target, self.source_weights_, self.tol, self.max_iter)
        self._record(solution)
        self.proportions_ = solution.proportions

        if self.decoding == "lp":
            return LabelPropagation.of(sources, solution.logits, self.source_weights_, self.reg_)
        return self._fit_on_moved(
            problem, sources, target.barycentres(solution.logits), solution.mass
        )

    def _evenly_spaced_target(self, problem: FiniteProblem) -> Floats:
        """Rows to take the median cost on. No seed picks them, so none changes a given ``reg``."""
        target: Any = getattr(self, "_remote", problem.X_target)
        rows = target[:: -(-len(target) // SAMPLE_ROWS)]
        if not is_dask_array(rows):
            return rows
        return self._columns.finite(self._columns.encode(rows.compute(), "X_target"))

    def _weigh_sources(self, problem: FiniteProblem) -> Floats:
        given = self.source_weights
        if isinstance(given, str):
            sizes = np.bincount(problem.domains, problem.weights)
            given = {"uniform": np.ones(problem.n_sources), "size": sizes}.get(given, ())
        weights = np.asarray(given, dtype=float)
        if weights.shape != (problem.n_sources,) or not (
            weights.min() >= 0 < weights.sum() < np.inf
        ):
            raise InputError(
                f'source_weights must be "uniform", "size" or {problem.n_sources} weights of at '
                f"least 0, one per source, not {self.source_weights!r}."
            )
        return weights / weights.sum()


def _block_classes(model: JCPOT, block: Floats) -> Array:
    return model.predict(block) if len(block) else model.classes_[:0]


def _block_proba(model: JCPOT, block: Floats) -> Floats:
    return model.predict_proba(block) if len(block) else np.empty((0, len(model.classes_)))

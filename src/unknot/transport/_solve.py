"""The entry points: check the problem, pick a solver, and speak up if it falls short."""

import warnings
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

from unknot._errors import ConvergenceWarning, InputError
from unknot._tensors import from_tensor
from unknot._typing import Floats
from unknot.transport._cost import KINDS, Cost, Metric
from unknot.transport._result import Transport
from unknot.transport.entropic._entropic import Marginal, entropic
from unknot.transport.entropic._gibbs import DEFAULT_MEMORY, precision_for
from unknot.transport.exact._exact import exact
from unknot.transport.exact._shortlist import shortlist_for

EXACT_TOL, EXACT_ROUNDS = 1e-7, 200
ENTROPIC_TOL, ENTROPIC_STEPS = 1e-6, 10_000


def solve(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    metric: Metric | Literal["cosine"] = "euclidean",
    reg: float | None = None,
    *,
    reg_marginals: float | tuple[float, float] | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    dtype: DTypeLike | None = None,
    memory: float = DEFAULT_MEMORY,
) -> Transport:
    """Find the cheapest way to move the points ``x`` onto the points ``y``.

    Minimises ``<plan, costs> + reg · KL(plan | a ⊗ b)`` over plans with marginals ``a`` and ``b``.

    Parameters
    ----------
    x, y : array_like or tensor
        Points, of shape (n, d) and (m, d), or (n,) and (m,) on a line. Tensors are read from any
        device, and the result carries no gradient: see `unknot.deep.wasserstein_loss`.
    a, b : array_like, optional
        Their weights, uniform by default. Balanced transport scales each to sum to 1.
    metric : {"euclidean", "sqeuclidean", "cityblock", "cosine"} or callable
        A function maps two arrays of points to their matrix of costs.
    reg : float, optional
        None for exact transport; else the entropic regularisation, in units of cost.
    reg_marginals : float or pair of float, optional
        Makes entropic transport unbalanced. Each marginal may then stray from its weights, at this
        price times their KL divergence. A pair sets the two sides; ``inf`` is strict.
    tol : float, optional
        Exact: the duality gap to reach, relative to the cost (1e-7). Entropic: the L1 error
        allowed in the marginals (1e-6).
    max_iter : int, optional
        Rounds of column generation (200), or Sinkhorn steps (10,000).
    dtype : {float32, float64}, optional
        The precision of the entropic kernel. By default float32 where the problem is large and
        ``tol`` allows. Potentials and results are always float64.
    memory : float
        Bytes that the entropic kernel may take. A larger one is recomputed at each step.

    Returns
    -------
    Transport
        The cost, plan and potentials, and whether they converged.

    Examples
    --------
    >>> solve([[0, 0], [1, 0]], [[3, 4], [4, 4]]).cost
    5.0
    """
    cost = _as_cost(x, y, metric)
    reg, reg_marginals = from_tensor(reg), from_tensor(reg_marginals)
    balanced = reg_marginals is None
    weights = _as_weights(a, len(cost.x), "a", balanced), _as_weights(b, len(cost.y), "b", balanced)
    default_tol, default_steps = (
        (EXACT_TOL, EXACT_ROUNDS) if reg is None else (ENTROPIC_TOL, ENTROPIC_STEPS)
    )
    tol = default_tol if tol is None else tol
    max_iter = default_steps if max_iter is None else max_iter
    check_limits(tol, max_iter)

    if reg is None:
        if not balanced:
            raise InputError("Unbalanced transport is entropic: pass reg with reg_marginals.")
        result = exact(cost, *weights, tol, max_iter, shortlist_for(*cost.shape))
    else:
        if not (isinstance(reg, Real) and 0 < float(reg) < np.inf):
            raise InputError(f"reg must be positive, or None for exact transport, not {reg!r}.")
        source, target = map(Marginal, weights, _as_penalties(reg_marginals, *weights))
        precision = precision_for(cost, tol) if dtype is None else _as_precision(dtype)
        result = entropic(cost, source, target, float(reg), tol, max_iter, precision, memory)

    return _with_warning(
        result, tol, max_iter, "max_iter or tol" if reg is None else "max_iter, tol or reg"
    )


def solve_part(cost: Cost, a: Floats, b: Floats, whole: tuple[int, int]) -> Transport:
    """Exact transport for one of many parts of a problem, which share its wait for the compiler."""
    result = exact(cost, a, b, EXACT_TOL, EXACT_ROUNDS, shortlist_for(*whole))
    return _with_warning(result, EXACT_TOL, EXACT_ROUNDS, "max_iter or tol")


def _with_warning(result: Transport, tol: float, max_iter: int, limits: str) -> Transport:
    if not result.converged:
        remedy = f"Raise {limits}."
        if result.n_iter < max_iter:
            remedy = "The costs span too many digits for float64 to prove more. Raise tol."
        warnings.warn(
            f"Transport did not converge to tol={tol:g} in {result.n_iter} iterations "
            f"(cost {result.cost:.6g}, duality gap {result.gap:.2g}). {remedy}",
            ConvergenceWarning,
            stacklevel=3,
        )
    return result


@dataclass(frozen=True)
class Divergence:
    """A Sinkhorn divergence, and whether all three of its solves converged.

    Attributes
    ----------
    value : float
        The divergence. ``float(divergence)`` gives it too.
    converged : bool
        If false, a `ConvergenceWarning` was given.
    """

    value: float
    converged: bool

    def __float__(self) -> float:
        return self.value


def sinkhorn_divergence(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    metric: Metric | Literal["cosine"] = "sqeuclidean",
    *,
    reg: float,
    **options: Any,
) -> Divergence:
    """Entropic transport without its bias: ``OT(x, y) - OT(x, x) / 2 - OT(y, y) / 2``.

    It is zero for equal clouds, and tends to the exact cost as ``reg`` shrinks.

    Parameters
    ----------
    x, y, a, b, metric, reg
        As in `solve`.
    **options
        Those of `solve`, but for ``reg_marginals``.

    Returns
    -------
    Divergence
        The value, and whether it converged.
    """
    if "reg_marginals" in options:
        raise InputError("sinkhorn_divergence is balanced: it takes no reg_marginals.")
    across, within_x, within_y = solves = [
        solve(*problem, metric, reg, **options)
        for problem in ((x, y, a, b), (x, x, a, a), (y, y, b, b))
    ]
    value = across.objective - (within_x.objective + within_y.objective) / 2
    return Divergence(value, all(result.converged for result in solves))


def check_limits(tol: object, max_iter: object) -> None:
    if not (isinstance(tol, Real) and 0 <= float(tol) < np.inf):
        raise InputError(f"tol must be a number of at least 0, not {tol!r}.")
    if not (isinstance(max_iter, Integral) and int(max_iter) >= 1):
        raise InputError(f"max_iter must be a whole number of at least 1, not {max_iter!r}.")


def _as_cost(x: ArrayLike, y: ArrayLike, metric: Metric | Literal["cosine"]) -> Cost:
    source, target = _as_points(x, "x"), _as_points(y, "y")
    if source.shape[1] != target.shape[1]:
        raise InputError(
            f"x has {source.shape[1]} columns but y has {target.shape[1]}. They must match."
        )
    if metric == "cosine":
        return Cost(_on_sphere(source, "x"), _on_sphere(target, "y"), "sqeuclidean")
    if not callable(metric) and metric not in KINDS:
        names = ", ".join(map(repr, [*KINDS, "cosine"]))
        raise InputError(f"metric must be a function or one of {names}, not {metric!r}.")
    return Cost(source, target, metric)


def _as_numbers(values: Any, name: str) -> Floats:
    try:
        array = values.toarray() if sparse.issparse(values) else np.asarray(from_tensor(values))
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        array = np.array(array, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from None
    if not (finite := np.isfinite(array)).all():
        row = np.argwhere(~np.atleast_1d(finite))[0][0]
        raise InputError(f"{name} holds NaN or infinity, first in row {row}.")
    return array


def _as_points(values: ArrayLike, name: str) -> Floats:
    points = _as_numbers(values, name)
    if points.ndim not in (1, 2) or not points.size:
        raise InputError(f"{name} must hold a row for each point, but has shape {points.shape}.")
    if np.abs(points).max() > 1e150:
        raise InputError(f"{name} holds values above 1e150, whose costs overflow. Rescale them.")
    return points.reshape(len(points), -1)


def _on_sphere(points: Floats, name: str) -> Floats:
    """On a sphere of radius 1/√2, squared distance is the cosine distance."""
    norms = np.linalg.norm(points, axis=1, keepdims=True)
    if not norms.all():
        raise InputError(f"Row {norms.argmin()} of {name} is zero, so it has no cosine distance.")
    return points / (norms * np.sqrt(2))


def _as_weights(values: ArrayLike | None, n: int, name: str, normalise: bool) -> Floats:
    if values is None:
        return np.full(n, 1 / n)
    weights = _as_numbers(values, name)
    if weights.shape != (n,):
        raise InputError(f"{name} must hold {n} weights, one a point, not shape {weights.shape}.")
    if weights.min() < 0:
        raise InputError(f"{name} holds a negative weight, in row {weights.argmin()}.")
    if not weights.any():
        raise InputError(f"Every weight in {name} is zero, so there is nothing to move.")
    return weights / weights.sum() if normalise else weights


def _as_penalties(reg_marginals: Any, a: Floats, b: Floats) -> Floats:
    if reg_marginals is None:
        return np.full(2, np.inf)
    penalties = np.asarray(reg_marginals)
    is_numeric = penalties.dtype.kind in "fiu" and penalties.shape in ((), (2,))
    if not (is_numeric and (penalties > 0).all()):
        raise InputError(
            f"reg_marginals must be a positive number or a pair of them, not {reg_marginals!r}."
        )
    if np.isinf(penalties).all() and not np.isclose(a.sum(), b.sum(), rtol=1e-9):
        raise InputError("a and b differ in total, so reg_marginals cannot be inf on both sides.")
    return np.broadcast_to(penalties.astype(float), 2)


def _as_precision(dtype: DTypeLike) -> np.dtype[Any]:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64, not {dtype!r}.")
    return np.dtype(dtype)

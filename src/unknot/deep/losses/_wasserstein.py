"""A differentiable Wasserstein loss between two mini-batches."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor
from torch.autograd.function import once_differentiable

from unknot._errors import ConvergenceWarning, InputError
from unknot.deep.losses import _sinkhorn_torch
from unknot.deep.losses._annealed import annealed_divergence

_COOLING = 6.0  # The ratio of one regularisation to the next, on the way down to blur ** p.
_SIMPLEX_PIVOTS = 10**9
_TOL, _MAX_ITER = 1e-2, 100_000


def wasserstein_loss(
    x: Tensor,
    y: Tensor,
    p: int = 1,
    blur: float | None = None,
    *,
    tol: float = _TOL,
    max_iter: int = _MAX_ITER,
    annealed: bool = False,
) -> Tensor:
    """The cost of transporting the rows of ``x`` to those of ``y``, differentiable in both.

    The ground cost is ‖u − v‖ᵖ / p, as in GeomLoss, and no root is taken: ``p=1`` gives W₁ and
    ``p=2`` gives W₂² / 2. Input that is not finite gives NaN, as with PyTorch's own losses.

    Parameters
    ----------
    x, y : Tensor
        Of shapes (n, d) and (m, d). Rows weigh equally.
    p : {1, 2}
        The power of the distance.
    blur : float, optional
        None for exact transport. Otherwise the debiased Sinkhorn divergence
        OT(x, y) − OT(x, x) / 2 − OT(y, y) / 2, with regularisation ``blur ** p``.
    tol : float
        The L1 error of the Sinkhorn plan's marginals at which to stop.
    max_iter : int
        Sinkhorn iterations for each regularisation. Running out gives a `ConvergenceWarning`.
    annealed : bool
        With a ``blur``, make one sweep for each halving from the clouds' diameter down to it, as
        GeomLoss does, whatever ``tol``. The result is not converged, and needs no wait for a GPU.

    Returns
    -------
    Tensor
        A scalar on the inputs' device.

    Examples
    --------
    >>> x = torch.tensor([[0.0, 0.0], [1.0, 0.0]])
    >>> wasserstein_loss(x, x + torch.tensor([3.0, 4.0]), p=2)
    tensor(12.5000)
    """
    _check(x, y, p, blur, tol, max_iter)
    if not x.is_floating_point():
        x = x.float()
    if annealed and blur is not None:
        precision = torch.promote_types(x.dtype, torch.float32)
        return annealed_divergence(x.to(precision), y.to(precision), p, blur)
    if blur is None and len(x) == len(y):
        return _matched_cost(x, y, p)
    return _TransportCost.apply(x, y, p, blur, tol, max_iter)  # type: ignore[no-untyped-call]


def exact_plan(cost: Tensor) -> Tensor:
    """An optimal plan between uniform marginals. It carries no gradient."""
    costs = cost.detach().cpu().double().numpy()
    n, m = costs.shape
    if not np.isfinite(costs).all():
        plan = np.full((n, m), np.nan)
    elif n == m:
        plan = np.zeros((n, n))
        plan[linear_sum_assignment(costs)] = 1 / n
    else:
        import ot

        plan = ot.emd(np.full(n, 1 / n), np.full(m, 1 / m), costs, numItermax=_SIMPLEX_PIVOTS)
    return torch.from_numpy(plan).to(cost)


def entropic_plan(cost: Tensor, reg: float) -> Tensor:
    """The Sinkhorn plan between uniform marginals, on the cost's device. It carries no gradient."""
    cost = cost.detach()
    if not cost.isfinite().all():
        return torch.full_like(cost, math.nan)
    plan, _, error = _sinkhorn_torch.between(cost, reg, _COOLING, _TOL, _MAX_ITER)
    _warn_if_short(error, _TOL, _MAX_ITER)
    return plan


def _matched_cost(x: Tensor, y: Tensor, p: int) -> Tensor:
    """Between equal batches the optimal plan is a matching, so only n costs need a gradient."""
    u, v = (cloud.detach().cpu().double().numpy() for cloud in (x, y))
    costs = cdist(u, v, "euclidean" if p == 1 else "sqeuclidean")
    if not math.isfinite(costs.sum()):
        return (x - y).sum() * math.nan
    partners = torch.from_numpy(linear_sum_assignment(costs)[1]).to(y.device)
    distances = torch.linalg.vector_norm(x - y.index_select(0, partners), dim=1)
    return (distances if p == 1 else distances.square() / 2).mean()


class _TransportCost(torch.autograd.Function):
    """The plans are optimal, so holding them fixed gives the right gradient."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, y: Tensor, p: int, blur: float | None, tol: float, max_iter: int
    ) -> Tensor:
        precision = torch.float32 if x.device.type == "mps" else torch.float64
        u, v = (cloud.detach().to(precision).contiguous() for cloud in (x, y))
        if blur is None or not math.isfinite(u.square().sum() + v.square().sum()):
            cost = _sinkhorn_torch.ground_cost(u, v, p)
            plan = exact_plan(cost)
            ctx.gradients = _sinkhorn_torch.gradients(plan, cost, u, v, p)
            return (plan * cost).sum().to(x.dtype)
        value, *ctx.gradients = _divergence(u, v, p, blur**p, tol, max_iter)
        return x.new_tensor(max(value, 0.0))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        in_x, in_y = ctx.gradients
        return outer * in_x, outer * in_y, None, None, None, None


def _divergence(
    x: Tensor, y: Tensor, p: int, reg: float, tol: float, max_iter: int
) -> tuple[float, Tensor, Tensor]:
    settings = int(p), float(reg), _COOLING, float(tol), max_iter
    if _is_compiled_for(x.device):
        from unknot.deep.losses import _sinkhorn_cpu

        value, in_x, in_y, error = _sinkhorn_cpu.divergence(x.numpy(), y.numpy(), *settings)
    else:
        value, in_x, in_y, error = _sinkhorn_torch.divergence(x, y, *settings)
    _warn_if_short(error, tol, max_iter)
    return value, torch.as_tensor(in_x), torch.as_tensor(in_y)


def _warn_if_short(error: float, tol: float, max_iter: int) -> None:
    if not error <= tol:
        warnings.warn(
            f"Sinkhorn stopped after {max_iter} iterations with a marginal error of {error:.1e}, "
            f"above tol={tol:g}. Raise max_iter or blur, or pass blur=None for exact transport.",
            ConvergenceWarning,
            stacklevel=6,
        )


def _is_compiled_for(device: torch.device) -> bool:
    return device.type == "cpu"


def _check(x: Tensor, y: Tensor, p: int, blur: float | None, tol: float, max_iter: int) -> None:
    for name, cloud in (("x", x), ("y", y)):
        if not isinstance(cloud, Tensor):
            raise InputError(f"{name} must be a torch.Tensor, not {type(cloud).__name__}.")
        if cloud.ndim != 2 or len(cloud) == 0:
            raise InputError(
                f"{name} must have shape (rows, features) with at least one row, but has shape "
                f"{tuple(cloud.shape)}. Flatten images with {name}.flatten(1)."
            )
    if x.shape[1] != y.shape[1]:
        raise InputError(f"x has {x.shape[1]} features and y has {y.shape[1]}; they must match.")
    if p not in (1, 2):
        raise InputError(f"p must be 1 or 2, not {p!r}.")
    if blur is not None and not blur > 0:
        raise InputError(f"blur must be positive, or None for exact transport, not {blur!r}.")
    if not tol > 0 or max_iter < 2:
        raise InputError("tol must be positive and max_iter at least 2.")

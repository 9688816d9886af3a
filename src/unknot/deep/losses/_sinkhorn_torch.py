"""The Sinkhorn divergence in the log domain, in plain PyTorch, for tensors on any device.

Marginals are uniform. Each solve gives a plan, its dual value and the L1 error of its marginals.
"""

import math

import torch
from torch import Tensor

_CHECK_EVERY = 10  # Reading the error makes the host wait for the device.


def divergence(
    x: Tensor, y: Tensor, p: int, reg: float, cooling: float, tol: float, max_iter: int
) -> tuple[float, Tensor, Tensor, float]:
    """The value, its gradients in ``x`` and in ``y``, and the worst error of the three solves."""
    cost = ground_cost(x, y, p)
    plan, value, error = between(cost, reg, cooling, tol, max_iter)
    in_x, in_y = gradients(plan, cost, x, y, p)
    for cloud, gradient in ((x, in_x), (y, in_y)):
        cost = ground_cost(cloud, cloud, p)
        plan, bias, own_error = _within(cost, reg, tol, max_iter)
        gradient -= gradients(plan, cost, cloud, cloud, p)[0]
        value, error = value - bias / 2, max(error, own_error)
    return value, in_x, in_y, error


def ground_cost(x: Tensor, y: Tensor, p: int) -> Tensor:
    if x.is_mps:  # There, cdist has no gradient in PyTorch 2.6.
        distances = torch.linalg.vector_norm(x.unsqueeze(-2) - y.unsqueeze(-3), dim=-1)
    else:  # The matrix-product form would put equal points a small distance apart.
        distances = torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist")
    return distances if p == 1 else distances.square() / 2


def gradients(plan: Tensor, cost: Tensor, x: Tensor, y: Tensor, p: int) -> tuple[Tensor, Tensor]:
    """The gradients of Σ plan × cost in ``x`` and in ``y``."""
    pull = plan if p == 2 else (plan / cost).masked_fill_(cost == 0, 0.0)
    return pull.sum(1)[:, None] * x - pull @ y, pull.sum(0)[:, None] * y - pull.T @ x


def between(
    cost: Tensor, final_reg: float, cooling: float, tol: float, max_iter: int
) -> tuple[Tensor, float, float]:
    """Entropic transport at falling regularisations, each started from the last."""
    stages = int(math.log(max(float(cost.mean()) / final_reg, 1.0), cooling))
    f, g = cost.new_zeros(cost.shape[0]), cost.new_zeros(cost.shape[1])
    for stage in range(stages, -1, -1):
        reg = final_reg * cooling**stage
        for step in range(max_iter):
            g = _soft_min(cost.T, f, reg)
            f = _soft_min(cost, g, reg)
            if step % _CHECK_EVERY == 0 and _error(_plan(cost, g, reg)) <= tol:
                break
    plan = _plan(cost, g, reg)
    return plan, float(f.mean() + g.mean()), _error(plan)


def _within(cost: Tensor, reg: float, tol: float, max_iter: int) -> tuple[Tensor, float, float]:
    """Entropic transport of a cloud to itself. Averaged updates converge in a few steps."""
    f = cost.new_zeros(len(cost))
    for step in range(1, max_iter + 1):
        f = (f + _soft_min(cost, f, reg)) / 2
        if step % _CHECK_EVERY == 0 and _error(_plan(cost, f, reg)) <= tol:
            break
    plan = _plan(cost, f, reg)
    return plan, 2 * float(f.mean()), _error(plan)


def _soft_min(cost: Tensor, potential: Tensor, reg: float) -> Tensor:
    return reg * (math.log(len(potential)) - torch.logsumexp((potential - cost) / reg, dim=1))


def _plan(cost: Tensor, column_potential: Tensor, reg: float) -> Tensor:
    return torch.softmax((column_potential - cost) / reg, dim=1) / len(cost)


def _error(plan: Tensor) -> float:
    return float((plan.sum(0) - 1 / plan.shape[1]).abs().sum())

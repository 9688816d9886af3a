"""Sinkhorn's iteration in the log domain, in plain PyTorch, for tensors on any device.

The functions mirror those of ``_sinkhorn_cpu``.
"""

import math

import torch
from torch import Tensor

from unknot._typing import Floats

_CHECK_EVERY = 10  # Reading the error makes the host wait for the device.


def between(
    cost: Tensor, schedule: Floats, tol: float, max_iter: int
) -> tuple[Tensor, float, float]:
    f, g = cost.new_zeros(cost.shape[0]), cost.new_zeros(cost.shape[1])
    for reg in schedule.tolist():
        for step in range(max_iter):
            g = _soft_min(cost.T, f, reg)
            f = _soft_min(cost, g, reg)
            if step % _CHECK_EVERY == 0 and _error(_plan(cost, g, reg)) <= tol:
                break
    plan = _plan(cost, g, reg)
    return plan, float(f.mean() + g.mean()), _error(plan)


def within(cost: Tensor, reg: float, tol: float, max_iter: int) -> tuple[Tensor, float, float]:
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

"""Sinkhorn's iteration for mini-batches on the CPU, where PyTorch's call overhead would dominate.

Both functions take uniform marginals and return the plan, the dual value and the L1 error of the
plan's marginals. ``_sinkhorn_torch`` does the same on any device.
"""

import numpy as np

from unknot._compile import kernel
from unknot._typing import Floats

_NEGLIGIBLE = -60.0  # Smaller exponents cannot matter, and denormal numbers are slow.
_LARGEST_SCALING = 1e6


@kernel
def between(
    cost: Floats, schedule: Floats, tol: float, max_iter: int
) -> tuple[Floats, float, float]:
    """Entropic transport at each regularisation of ``schedule``, each started from the last."""
    n, m = cost.shape
    f, g = np.zeros(n), np.zeros(m)
    plan = np.empty((n, m))
    error = np.inf
    for reg in schedule:
        left = max_iter
        while left > 0:
            _fit_rows(cost, reg, f, g, plan)
            u, v, error, used = _scale(plan, tol, left)
            f += reg * np.log(u)
            g += reg * np.log(v)
            left -= used
            if error <= tol:
                break
    return plan * u.reshape(n, 1) * v, f.mean() + g.mean(), error


@kernel
def within(cost: Floats, reg: float, tol: float, max_iter: int) -> tuple[Floats, float, float]:
    """Entropic transport of a cloud to itself. Averaged updates converge in a few steps."""
    n = len(cost)
    plan = np.zeros((n, n))
    for i in range(n):
        for j in range(n):
            if -cost[i, j] / reg > _NEGLIGIBLE:
                plan[i, j] = np.exp(-cost[i, j] / reg) / n
    u = np.ones(n)
    for _ in range(max_iter):
        sums = _times(plan, u)
        # These steps are cheap, so they go well past the tolerance.
        if np.abs(u * sums - 1).mean() <= tol / 100:
            break
        u = np.sqrt(u / sums)
    error = np.abs(u * _times(plan, u) - 1).mean()
    return plan * u.reshape(n, 1) * u / n, 2 * reg * np.log(u).mean(), error


@kernel
def _fit_rows(cost: Floats, reg: float, f: Floats, g: Floats, plan: Floats) -> None:
    """One row update in the log domain. It leaves in ``plan`` a kernel that is safe to scale."""
    n, m = cost.shape
    for i in range(n):
        top = -np.inf
        for j in range(m):
            top = max(top, g[j] - cost[i, j])
        total = 0.0
        for j in range(m):
            exponent = (g[j] - cost[i, j] - top) / reg
            plan[i, j] = np.exp(exponent) if exponent > _NEGLIGIBLE else 0.0
            total += plan[i, j]
        for j in range(m):
            plan[i, j] /= total * n
        f[i] = -top - reg * np.log(total / m)


@kernel
def _scale(gibbs: Floats, tol: float, max_iter: int) -> tuple[Floats, Floats, float, int]:
    """Scale rows and columns in turn, until they fit or a scaling grows too large to trust."""
    n, m = gibbs.shape
    u, v, sums = np.ones(n), np.ones(m), np.empty(m)
    for step in range(1, max_iter + 1):
        sums[:] = 0.0
        for i in range(n):
            for j in range(m):
                sums[j] += u[i] * gibbs[i, j]
        error = 0.0
        for j in range(m):
            error += abs(v[j] * sums[j] - 1 / m)
        if error <= tol or step == max_iter or v.max() >= _LARGEST_SCALING:
            break
        for j in range(m):
            v[j] = min(1 / (m * sums[j]), _LARGEST_SCALING)
        for i in range(n):
            total = 0.0
            for j in range(m):
                total += gibbs[i, j] * v[j]
            u[i] = 1 / (n * total)
    return u, v, error, step


@kernel
def _times(matrix: Floats, vector: Floats) -> Floats:
    product = np.zeros(len(matrix))
    for i in range(len(matrix)):
        for j in range(len(vector)):
            product[i] += matrix[i, j] * vector[j]
    return product

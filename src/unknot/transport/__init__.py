"""Optimal transport between weighted point clouds: exact, entropic and unbalanced."""

from unknot.transport._result import Transport
from unknot.transport._solve import Divergence, sinkhorn_divergence, solve

__all__ = ["Divergence", "Transport", "sinkhorn_divergence", "solve"]

"""Maximum mean discrepancy between outputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from unknot.deep.losses._sinkhorn_torch import ground_cost
from unknot.deep.methods._base import PAPER, Loss, Method, Space, Step

_SMALLEST_EXPONENT = -50.0  # Further down lie denormal numbers, which are slow.


class MMD(Method):
    """The squared MMD under the kernel Σ exp(−γ‖u − v‖), summed over ``gammas``.

    With ``squared``, the kernels are Gaussian: the distance in them is squared.
    """

    recipe = PAPER
    gammas: Tensor

    def __init__(
        self,
        weight: float = 1.0,
        gammas: Sequence[float] = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3),
        loss: Loss = "cross_entropy",
        on: Space = "logits",
        squared: bool = False,
    ) -> None:
        super().__init__(loss, on)
        self.weight = weight
        self.squared = squared
        self.register_buffer("gammas", torch.tensor(tuple(gammas)), persistent=False)

    def penalty(self, step: Step) -> Tensor:
        u, v = self.points(step.source), self.points(step.target)
        points = torch.cat([u, v])
        signs = torch.cat([u.new_full([len(u)], 1 / len(u)), v.new_full([len(v)], -1 / len(v))])
        distances = ground_cost(points, points, 1)
        exponents = -self.gammas[:, None, None] * distances ** (2 if self.squared else 1)
        kernel = exponents.clamp_min(_SMALLEST_EXPONENT).exp().sum(0)
        return self.weight * signs @ kernel @ signs

"""Maximum mean discrepancy between outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unknot.deep.losses._sinkhorn_torch import ground_cost
from unknot.deep.methods._base import PAPER, Method, Step

_WIDTHS = (0.5, 1.0, 2.0, 4.0)  # In mean distances between the batch's outputs.
_SMALLEST_EXPONENT = -50.0  # Further down lie denormal numbers, which are slow.


@dataclass(eq=False)
class MMD(Method):
    """The squared MMD under a sum of kernels exp(−γ‖u − v‖).

    Parameters
    ----------
    gammas : sequence of float, optional
        Fixed values of γ. By default the kernels' widths follow the batch. The authors' code has
        the powers of ten from 1e-3 to 1e3, whose narrow kernels can hold a new network's outputs
        together, so that it predicts one class.
    squared : bool
        Whether the kernels are Gaussian: the distance in them is squared.
    """

    recipe = PAPER

    weight: float = 1.0
    gammas: Sequence[float] | None = None
    squared: bool = False

    def penalty(self, step: Step) -> Tensor:
        u, v = self.points(step.source), self.points(step.target)
        points = torch.cat([u, v])
        signs = torch.cat([u.new_full([len(u)], 1 / len(u)), v.new_full([len(v)], -1 / len(v))])
        distances = ground_cost(points, points, 1) ** (2 if self.squared else 1)
        gammas: Sequence[float | Tensor] | None = self.gammas
        weight: float | Tensor = self.weight
        if gammas is None:
            # A new network's outputs are nearly equal. So that the penalty does not keep them so,
            # it fades in as they spread, and the kernels are never narrow.
            scale = distances.detach().mean()
            gammas = [1 / (width * scale.clamp_min(1.0)) for width in _WIDTHS]
            weight = weight * scale.clamp_max(1.0)
        exponents = torch.stack([-gamma * distances for gamma in gammas])
        return weight * (signs @ exponents.clamp_min(_SMALLEST_EXPONENT).exp().sum(0) @ signs)

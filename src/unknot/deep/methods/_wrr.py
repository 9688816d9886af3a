"""Wasserstein-regularised risk (Koç et al. 2025, Def. 4.1 and Eqs. 16 and 19)."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.distributions import MultivariateNormal, kl_divergence

from unknot._checks import check_choice
from unknot.deep.losses._wasserstein import wasserstein_loss
from unknot.deep.methods._base import PAPER, Method, Step
from unknot.deep.networks._network import Activations

Distance = Literal["wasserstein", "kl", "js"]
_LOSS_DIAMETER = math.sqrt(2)
_RIDGE = 1e-2


@dataclass(eq=False)
class WRR(Method):
    """ϰ² × source risk + ϰ × weight × the distance between source and target outputs.

    Parameters
    ----------
    p, blur, annealed
        As in `wasserstein_loss`.
    kappa : float
        ϰ, the slack in the loss's triangle inequality: 2 for ``squared_euclidean``.
    distance : {"wasserstein", "kl", "js"}
        The last two are the sides of Eq. 19, √2·√(D / 2). D is the smaller of the two KL
        divergences, or their mean, which the paper calls Jensen-Shannon. The KL between two samples
        is infinite, so it is taken between Gaussians fitted to the batches.
    """

    recipe = PAPER

    weight: float = 1.0
    p: int = 2
    blur: float | None = 0.05
    kappa: float = 1.0
    distance: Distance = "wasserstein"
    annealed: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("distance", self.distance, get_args(Distance))

    def risk(self, outputs: Activations, labels: Tensor) -> Tensor:
        return self.kappa**2 * super().risk(outputs, labels)

    def penalty(self, step: Step) -> Tensor:
        source, target = self.points(step.source), self.points(step.target)
        if self.distance == "wasserstein":
            apart = wasserstein_loss(source, target, self.p, self.blur, annealed=self.annealed)
        else:
            p, q = _gaussian(source), _gaussian(target)
            both = torch.stack([kl_divergence(p, q), kl_divergence(q, p)])
            divergence = both.amin() if self.distance == "kl" else both.mean()
            apart = _LOSS_DIAMETER * (divergence / 2).clamp_min(1e-12).sqrt()
        return self.kappa * self.weight * apart


def _gaussian(points: Tensor) -> MultivariateNormal:
    ridge = _RIDGE * torch.eye(points.shape[1], device=points.device)
    centred = points - points.mean(0)
    # Unlike cholesky, this lets NaN through to the trainer, which explains it.
    root = torch.linalg.cholesky_ex(centred.T @ centred / (len(points) - 1) + ridge).L
    return MultivariateNormal(points.mean(0), scale_tril=root, validate_args=False)

"""KL-guided adaptation with a probabilistic feature layer (Nguyen et al. 2022)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unknot.deep.methods._base import PAPER, Method, Step
from unknot.deep.networks._architectures import double_last_hidden
from unknot.deep.networks._network import Activations, Network

_SMALLEST_SCALE = 1e-2  # Keeps the expanded quadratic form below accurate in float32.
_SMALLEST_EXPONENT = -30.0  # Further down, gradients become denormal numbers, which are slow.


class GaussianLayer(nn.Module):
    """Splits features into a mean and a scale. Training draws from them; evaluation takes the mean.

    Features that are not already twice ``width`` get a linear layer that makes them so.
    """

    def __init__(self, width: int, is_doubled: bool) -> None:
        super().__init__()
        self.linear = nn.Identity() if is_doubled else nn.Linear(width, 2 * width)
        self.floor = 0.0 if is_doubled else _SMALLEST_SCALE  # After a ReLU, scales exceed log 2.

    def moments(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self.linear(features).chunk(2, dim=1)
        return mean, F.softplus(raw.clamp_min(_SMALLEST_EXPONENT)) + self.floor

    def forward(self, features: Tensor) -> Tensor:
        mean, scale = self.moments(features)
        return mean + scale * torch.randn_like(mean) if self.training else mean


@dataclass(eq=False)
class ReverseKL(Method):
    """``weight`` × KL(q‖p) + ``forward_weight`` × KL(p‖q), each domain a mixture over its batch.

    As in the authors' code, the last hidden layer is doubled to give the mean and the scale, and
    one draw serves the classifier and the divergences. Where that layer cannot be resized, as in
    ``resnet18`` and the user's own modules, one is added and the divergences draw anew.
    """

    recipe = PAPER
    uses_features = True

    weight: float = 0.1
    forward_weight: float = 0.1

    def prepare(self, network: Network, example: Activations) -> None:
        self.doubled = double_last_hidden(network)
        network.bottleneck = layer = GaussianLayer(example.features.shape[1], self.doubled)
        self.moments = layer.moments

    def penalty(self, step: Step) -> Tensor:
        n = len(step.source.features)
        mean, scale = self.moments(torch.cat([step.source.features, step.target.features]))
        if self.doubled:
            draws = torch.cat([step.source.bottleneck, step.target.bottleneck])
        else:
            draws = mean + scale * torch.randn_like(mean)
        densities = _log_densities(draws, mean, scale)
        log_ratio = _log_mean_exp(densities[:, n:]) - _log_mean_exp(densities[:, :n])
        return self.weight * log_ratio[n:].mean() - self.forward_weight * log_ratio[:n].mean()


def _log_densities(points: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """Each point's log density under each Gaussian, up to a constant, by matrix products."""
    precision = scale.pow(-2)
    squared = points.square() @ precision.T - 2 * points @ (mean * precision).T
    return -(squared + (mean.square() * precision).sum(1)) / 2 - scale.log().sum(1)


def _log_mean_exp(values: Tensor) -> Tensor:
    top = values.detach().amax(1, keepdim=True)
    total = (values - top).clamp_min(_SMALLEST_EXPONENT).exp().sum(1)
    return top[:, 0] + total.log() - math.log(values.shape[1])

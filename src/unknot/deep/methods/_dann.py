"""Domain-adversarial training (Ganin et al. 2016)."""

import math
from typing import Literal, get_args

from torch import Tensor, nn
from torch.nn import functional as F

from unknot._checks import check_choice
from unknot._errors import InputError
from unknot.deep.methods._base import PAPER, Loss, Method, Space, Step
from unknot.deep.networks._network import Activations, Network

Discriminator = Literal["dense", "convolutional"]


class DANN(Method):
    """A classifier learns the domain from the trunk's features, which learn to defeat it.

    Parameters
    ----------
    weight : float
        The final strength of the reversed gradient.
    width : int
        The discriminator's hidden units or channels.
    discriminator : {"dense", "convolutional"}
        The authors' code has one dense layer, and Appendix F two convolutions. Both take a domain
        at a time, so that batch norm centres each.
    fast_ramp : bool
        Whether finished epochs count twice in the ramp of the strength, as in the authors' code.
        Otherwise the ramp is that of Ganin et al.
    """

    recipe = PAPER
    uses_features = True

    def __init__(
        self,
        weight: float = 1.0,
        width: int = 100,
        loss: Loss = "cross_entropy",
        on: Space = "logits",
        discriminator: Discriminator = "dense",
        fast_ramp: bool = True,
    ) -> None:
        super().__init__(loss, on)
        check_choice("discriminator", discriminator, get_args(Discriminator))
        self.weight = weight
        self.width = width
        self.kind = discriminator
        self.fast_ramp = fast_ramp

    def prepare(self, network: Network, example: Activations) -> None:
        if self.kind == "convolutional":
            hidden = _convolutions(network.feature_maps, self.width)
        else:
            dense = nn.Linear(example.trunk.shape[1], self.width)
            hidden = [dense, nn.BatchNorm1d(self.width), nn.ReLU()]
        self.discriminator = nn.Sequential(*hidden, nn.Linear(self.width, 2))

    def penalty(self, step: Step) -> Tensor:
        strength = self.weight * ramp(step.progress + self.fast_ramp * step.epoch_start)
        features = [reverse_gradient(side.trunk, strength) for side in (step.source, step.target)]
        return domain_loss(*(self.discriminator(side).diff(dim=1) for side in features))


def ramp(progress: float) -> float:
    return 2 / (1 + math.exp(-10 * progress)) - 1


def reverse_gradient(values: Tensor, strength: float) -> Tensor:
    """The same values, with their gradient multiplied by ``-strength``."""
    return values.detach() - strength * (values - values.detach())


def domain_loss(source: Tensor, target: Tensor) -> Tensor:
    """The sum of the two domains' cross-entropies, from log-odds of being a target row."""
    return F.softplus(source).mean() + F.softplus(-target).mean()


def _convolutions(maps: tuple[int, ...] | None, width: int) -> list[nn.Module]:
    if maps is None:
        raise InputError(
            "A convolutional discriminator needs small_cnn, lenet, conv1 or conv2 as the network."
        )
    layers: list[nn.Module] = [nn.Unflatten(1, maps)]
    for channels in (maps[0], width):
        layers += [nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()]

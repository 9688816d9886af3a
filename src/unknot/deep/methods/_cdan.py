"""Conditional adversarial training (Long et al. 2018)."""

from dataclasses import dataclass

from torch import Tensor, nn

from unknot.deep.methods._base import PAPER, Method, Step
from unknot.deep.methods._dann import domain_loss, ramp, reverse_gradient
from unknot.deep.networks._network import Activations, Network


@dataclass(eq=False)
class CDAN(Method):
    """DANN on the outer product of features and predictions, so that classes are aligned apart."""

    recipe = PAPER
    uses_features = True

    weight: float = 1.0
    width: int = 100

    def prepare(self, network: Network, example: Activations) -> None:
        self.discriminator = nn.Sequential(
            nn.Linear(example.features.shape[1] * example.logits.shape[1], self.width),
            nn.ReLU(),
            nn.Linear(self.width, self.width),
            nn.ReLU(),
            nn.Linear(self.width, 1),
        )

    def penalty(self, step: Step) -> Tensor:
        strength = self.weight * ramp(step.progress)

        def log_odds(outputs: Activations) -> Tensor:
            predictions = self.probabilities(outputs.logits.detach())
            product = predictions[:, :, None] * outputs.features[:, None]
            return self.discriminator(reverse_gradient(product.flatten(1), strength))

        return domain_loss(log_odds(step.source), log_odds(step.target)) / 2

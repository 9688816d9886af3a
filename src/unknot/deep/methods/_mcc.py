"""Minimum class confusion (Jin et al. 2020)."""

from dataclasses import dataclass

from torch import Tensor

from unknot._errors import InputError
from unknot.deep.methods._base import PAPER, Method, Step


@dataclass(eq=False)
class MCC(Method):
    """How much of each class's target probability is shared with others. Sure rows count more."""

    recipe = PAPER

    weight: float = 1.0
    temperature: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.temperature > 0:
            raise InputError(f"temperature must be positive, not {self.temperature!r}.")

    def penalty(self, step: Step) -> Tensor:
        logs = (step.target.logits / self.temperature).log_softmax(1)
        probabilities = logs.exp()
        certainty = 1 + (probabilities * logs).sum(1, keepdim=True).detach().exp()
        confusion = (certainty * probabilities).T @ probabilities
        kept = confusion.diagonal() / confusion.sum(1).clamp_min(1e-12)
        return self.weight * (1 - kept.mean())

"""What a method is: a source loss and a penalty. The trainer does everything else."""

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unknot._checks import check_choice
from unknot.deep.data._inputs import Domain, Inputs
from unknot.deep.networks._network import Activations, Network

Loss = Literal["cross_entropy", "euclidean", "squared_euclidean"]
Space = Literal["logits", "probabilities"]


@dataclass(frozen=True)
class Recipe:
    """The training settings that a method gets unless the user gives others."""

    epochs: int = 10
    steps: int | None = None
    """Takes the place of ``epochs``."""
    learning_rate: float = 1e-3
    schedule: str = "constant"
    augment: bool = False
    protocol: str = "standardised"


PAPER = Recipe(protocol="paper")


@dataclass(frozen=True)
class TrainingBatch:
    """The inputs of one training step."""

    source: Tensor
    labels: Tensor
    target: Tensor
    """Empty for a method that does not use the target."""
    target_labels: Tensor | None
    """None unless the method is an ``Oracle``."""
    progress: float
    """From 0 at the first step toward 1."""
    epoch_start: float = 0.0
    """The progress at which this epoch began."""


@dataclass(frozen=True)
class Step:
    """The network's answers in one training step.

    Attributes
    ----------
    source, target : Activations
        Each has ``trunk`` (the flattened convolutional features), ``features`` (the last hidden
        layer) and ``logits``, with a row for each input.
    labels : Tensor
        The source rows' class indices.
    progress : float
        From 0 at the first step toward 1.
    epoch_start : float
        The progress at which this epoch began.
    target_labels : Tensor or None
        Only the oracles get them.
    """

    source: Activations
    labels: Tensor
    target: Activations
    progress: float
    epoch_start: float = 0.0
    target_labels: Tensor | None = None


@dataclass(eq=False)
class Method(nn.Module):
    """A training objective. Subclasses override ``penalty``.

    Layers and buffers that a method holds are trained, moved and checkpointed with the network.

    Parameters
    ----------
    loss : {"cross_entropy", "euclidean", "squared_euclidean"}
        The supervised loss.
    on : {"logits", "probabilities"}
        Whether the Euclidean losses and the penalty compare raw outputs, as the authors' code
        does, or probabilities, as the bounds do.
    """

    recipe: ClassVar[Recipe] = Recipe()
    uses_target: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False
    augments_images = False
    """Whether this run perturbs images at random. It is set before ``prepare``."""

    loss: Loss = "cross_entropy"
    on: Space = "logits"

    def __post_init__(self) -> None:
        super().__init__()
        check_choice("loss", self.loss, get_args(Loss))
        check_choice("on", self.on, get_args(Space))

    def prepare(self, network: Network, example: Activations) -> None:
        """Create any layers, once, before training. ``example`` shows the network's widths."""

    def penalty(self, step: Step) -> Tensor:
        """The term that is added to the source loss."""
        raise NotImplementedError

    def objective(self, network: Network, batch: TrainingBatch, augment: nn.Module) -> Tensor:
        """The whole loss. Override it only to choose what passes through the network."""
        source, target = network.both(augment(batch.source), augment(batch.target))
        step = Step(
            source, batch.labels, target, batch.progress, batch.epoch_start, batch.target_labels
        )
        return self.risk(source, batch.labels) + self.penalty(step)

    def review(
        self, network: Network, source: Domain, target: Inputs, step: int, steps: int
    ) -> str | None:
        """Look at whole domains after each step. A returned message becomes a warning."""
        return None

    def risk(self, outputs: Activations, labels: Tensor) -> Tensor:
        """The mean supervised loss."""
        return self.losses(outputs).gather(1, labels[:, None]).mean()

    def losses(self, outputs: Activations) -> Tensor:
        """Each row's loss under each possible label, (rows, classes)."""
        if self.loss == "cross_entropy":
            return -F.log_softmax(outputs.logits, dim=1)
        points = self.points(outputs)
        squared = points.square().sum(1, keepdim=True) - 2 * points + 1
        return squared if self.loss == "squared_euclidean" else squared.clamp_min(1e-12).sqrt()

    def points(self, outputs: Activations) -> Tensor:
        """The outputs in the space that ``on`` names."""
        return outputs.logits if self.on == "logits" else outputs.logits.softmax(1)

    def probabilities(self, logits: Tensor) -> Tensor:
        """Class probabilities from raw outputs."""
        if self.loss == "cross_entropy" or self.on == "probabilities":
            return logits.softmax(1)
        # These outputs were fitted to one-hot labels, so a softmax would flatten them.
        return _nearest_on_simplex(logits)


class Oracle(Method):
    """A method that trains on target labels, to show what a network could reach.

    The trainer holds target labels only for subclasses of this class.
    """


def _nearest_on_simplex(points: Tensor) -> Tensor:
    ranks = torch.arange(1, points.shape[1] + 1, device=points.device)
    excess = (points.sort(1, descending=True).values.cumsum(1) - 1) / ranks
    return (points - excess.amax(1, keepdim=True)).clamp_min(0)

"""Labels for target rows from their neighbours, by label spreading (Zhou et al. 2004)."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unknot.deep.data._inputs import Inputs
from unknot.deep.methods._guard import PROBE_ROWS
from unknot.deep.networks._network import Network, Outputs

_NEIGHBOURS = 5
_FROM_NEIGHBOURS, _SWEEPS = 0.9, 30
_TEMPERATURE = 2.0  # A trained network is too sure for its second choices to count otherwise.


def spread(features: Tensor, logits: Tensor) -> Tensor:
    """Each row's score for each class, after rows have shared their predictions with neighbours.

    A shift leaves some classes weakly predicted everywhere. Scaling each class by its peak restores
    them and, unlike scaling by its total, assumes nothing about how common the class is. A class
    that never reaches chance may be absent, and is not raised to 1.
    """
    unit = F.normalize(features)
    likeness = (unit @ unit.T).fill_diagonal_(-1.0)
    neighbours = likeness.topk(min(_NEIGHBOURS, len(unit))).indices
    scores = own = (logits / _TEMPERATURE).softmax(1)
    for _ in range(_SWEEPS):
        scores = own.lerp(scores[neighbours].mean(1), _FROM_NEIGHBOURS)
    return scores / scores.amax(0).clamp_min(1 / scores.shape[1])


class NeighbourTeacher(nn.Module):
    """A frozen network, and the spread scores of a sample of the target in its feature space."""

    features: Tensor
    scores: Tensor

    def __init__(self, network: Network, example: Outputs) -> None:
        super().__init__()
        self.frozen = copy.deepcopy(network).requires_grad_(False)
        self.register_buffer("features", torch.zeros(PROBE_ROWS, example.features.shape[1]))
        self.register_buffer("scores", torch.zeros(PROBE_ROWS, example.logits.shape[1]))

    def fit(self, network: Network, target: Inputs) -> None:
        rows = target.spread(PROBE_ROWS)
        features, logits = (network.read(target, rows, layer) for layer in ("features", "logits"))
        self.frozen.load_state_dict(network.state_dict())
        self.features[: len(rows)] = F.normalize(features)
        self.scores[: len(rows)] = spread(features, logits)

    def forward(self, inputs: Tensor) -> Tensor:
        """The log of the mean score of each input's nearest rows in the sample."""
        likeness = self.frozen.infer(inputs).features @ self.features.T
        is_unused = ~self.scores.any(1)
        nearest = likeness.masked_fill(is_unused, -math.inf).topk(_NEIGHBOURS).indices
        return self.scores[nearest].mean(1).log()

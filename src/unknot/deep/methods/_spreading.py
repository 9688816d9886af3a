"""Labels for target rows from their neighbours, by label spreading (Zhou et al. 2004)."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unknot.deep.data._inputs import Inputs
from unknot.deep.networks._network import Activations, Network

_SAMPLE_ROWS, _ROWS_AT_ONCE = 8192, 256
_TRUNK_WIDTH = 256
_NEIGHBOURS = 5
_MAX_NEIGHBOUR_SHARE, _SWEEPS = 0.98, 100
_TEMPERATURE = 3.0  # A trained network is too sure for its second choices to count otherwise.


def spread(places: Tensor, logits: Tensor) -> Tensor:
    """Each row's score for each class, after rows have shared their predictions with neighbours.

    A shift leaves some classes weakly predicted everywhere. Scaling each class by its peak restores
    them and, unlike scaling by its total, assumes nothing about how common the class is. A class
    that never reaches chance may be absent, and is not raised to 1.
    """
    starts, ends = _links(F.normalize(places))
    degrees = starts.bincount()[:, None]
    predicted = logits.argmax(1)
    # Where links often join rows of different classes, a long reach would blur the classes.
    crossing = (predicted[starts] != predicted[ends]).float().mean()
    from_neighbours = min(_MAX_NEIGHBOUR_SHARE, 1 - float(crossing) ** 2)
    scores = own = (logits / _TEMPERATURE).softmax(1)
    for _ in range(_SWEEPS):
        around = torch.zeros_like(own).index_add_(0, starts, scores[ends]) / degrees
        scores = own.lerp(around, from_neighbours)
    return scores / scores.amax(0).clamp_min(1 / scores.shape[1])


def _links(unit: Tensor) -> tuple[Tensor, Tensor]:
    """Each row to its nearest, and back: one way, a few central rows would outvote the rest."""
    count = min(_NEIGHBOURS + 1, len(unit))  # A row is its own nearest.
    nearest = torch.cat([(part @ unit.T).topk(count).indices for part in unit.split(_ROWS_AT_ONCE)])
    others = nearest[:, -_NEIGHBOURS:]
    rows = torch.arange(len(unit))[:, None].expand_as(others)
    return torch.cat([rows, others]).flatten(), torch.cat([others, rows]).flatten()


class NeighbourTeacher(nn.Module):
    """A frozen network, and the spread scores of a sample of the target in its feature space."""

    projection: Tensor
    places: Tensor
    scores: Tensor

    def __init__(self, network: Network, example: Activations) -> None:
        super().__init__()
        self.frozen = copy.deepcopy(network).requires_grad_(False)
        full = example.trunk.shape[1]
        kept = min(full, _TRUNK_WIDTH)
        self.register_buffer("projection", nn.init.orthogonal_(torch.empty(full, kept)))
        self.register_buffer("places", torch.zeros(_SAMPLE_ROWS, kept + example.features.shape[1]))
        self.register_buffer("scores", torch.zeros(_SAMPLE_ROWS, example.logits.shape[1]))

    def fit(self, network: Network, target: Inputs) -> None:
        self.frozen.load_state_dict(network.state_dict())
        rows = target.spread(_SAMPLE_ROWS)
        parts = [(self._place(part), part.logits) for part in network.scan(target, rows)]
        places, logits = (torch.cat(pieces).cpu() for pieces in zip(*parts, strict=True))
        self.places[: len(rows)] = places
        self.scores[: len(rows)] = spread(places, logits)

    def forward(self, inputs: Tensor) -> Tensor:
        """The log of the scores of each input's nearest row in the sample."""
        similarity = self._place(self.frozen.infer(inputs)) @ self.places.T
        is_unused = ~self.scores.any(1)
        return self.scores[similarity.masked_fill(is_unused, -math.inf).argmax(1)].log()

    def _place(self, outputs: Activations) -> Tensor:
        """The trunk keeps apart rows that the last layer, fitted to the source, has merged."""
        layers = outputs.trunk @ self.projection, outputs.features
        return torch.cat([F.normalize(layer) for layer in layers], 1)

"""The close-conditionals oracle."""

from dataclasses import dataclass

import torch
from torch import Tensor

from unknot.deep.losses._wasserstein import wasserstein_loss
from unknot.deep.methods._base import PAPER, Oracle, Step


@dataclass(eq=False)
class CC(Oracle):
    """The largest transport cost between one class's source outputs and its target outputs.

    Parameters
    ----------
    p, blur, annealed
        As in `wasserstein_loss`.
    least_rows : int
        A class counts if both batches hold at least this many rows of it.
    """

    recipe = PAPER

    p: int = 2
    blur: float | None = 0.05
    annealed: bool = True
    least_rows: int = 6

    def penalty(self, step: Step) -> Tensor:
        assert step.target_labels is not None
        # A few rows for each class: the CPU solves these sooner than a GPU is handed them.
        source, target = self.points(step.source).cpu(), self.points(step.target).cpu()
        labels, target_labels = step.labels.cpu(), step.target_labels.cpu()
        pairs = ((source[labels == c], target[target_labels == c]) for c in labels.unique())
        distances = [
            wasserstein_loss(u, v, self.p, self.blur, annealed=self.annealed)
            for u, v in pairs
            if min(len(u), len(v)) >= self.least_rows
        ]
        return torch.stack([source.new_zeros(()), *distances]).max().to(step.labels.device)

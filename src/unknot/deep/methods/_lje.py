"""The low-joint-error oracle."""

from torch import Tensor

from unknot.deep.methods._base import PAPER, Oracle, Step


class LJE(Oracle):
    """Supervised training on both domains."""

    recipe = PAPER

    def penalty(self, step: Step) -> Tensor:
        assert step.target_labels is not None
        return self.risk(step.target, step.target_labels)

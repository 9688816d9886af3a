"""Source-only training."""

from torch import Tensor, nn

from unknot.deep.methods._base import PAPER, Method, TrainingBatch
from unknot.deep.networks._network import Network


class ERM(Method):
    """Empirical risk minimisation. The trainer gives it no target rows."""

    recipe = PAPER
    uses_target = False

    def objective(self, network: Network, batch: TrainingBatch, augment: nn.Module) -> Tensor:
        return self.risk(network(augment(batch.source)), batch.labels)

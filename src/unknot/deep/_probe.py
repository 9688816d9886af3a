"""What a network in training answers on a fixed sample of each domain."""

from dataclasses import dataclass

import numpy as np

from unknot._typing import Floats, Ints
from unknot.deep._monitor import PAPER_BATCH_SIZE, PAPER_BATCHES, measure
from unknot.deep.data._inputs import Domain, Inputs
from unknot.deep.methods._base import Method
from unknot.deep.networks._network import Network

_MEASURED_ROWS = PAPER_BATCH_SIZE * PAPER_BATCHES
_LEAST_SKILL = 0.05


def probabilities(
    network: Network, method: Method, inputs: Inputs, rows: Ints | None = None
) -> Floats:
    return method.probabilities(network.read(inputs, rows).double()).numpy()


@dataclass
class Probe:
    network: Network
    method: Method
    source: Domain
    target: Domain | None
    only_guesses: bool | None = None
    """On the source, as of the latest row. None before the first."""

    def history_row(self) -> dict[str, float | None]:
        outputs, labels = self._answers(self.source)
        assert labels is not None
        self.only_guesses = _only_guesses(outputs, labels)
        if self.target is None:
            return measure(outputs, labels, None, None)
        return measure(outputs, labels, *self._answers(self.target))

    def _answers(self, domain: Domain) -> tuple[Floats, Ints | None]:
        rows = domain.inputs.spread(_MEASURED_ROWS)
        outputs = probabilities(self.network, self.method, domain.inputs, rows)
        if not np.isfinite(outputs).all():
            message = "The weights are finite, but so large that the outputs overflow."
            raise FloatingPointError(message)
        return outputs, None if domain.labels is None else domain.labels[rows]


def _only_guesses(outputs: Floats, labels: Ints) -> bool:
    """Judged by the mean recall, so that always naming the commonest class counts as a guess."""
    recalls = [np.mean(outputs[labels == c].argmax(1) == c) for c in np.unique(labels)]
    chance = 1 / len(recalls)
    return bool(np.mean(recalls) - chance < _LEAST_SKILL * (1 - chance))

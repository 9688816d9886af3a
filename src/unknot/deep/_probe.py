"""What a network in training answers on a fixed sample of each domain."""

from dataclasses import dataclass

import numpy as np

from unknot._typing import Floats, Ints
from unknot.deep._monitor import PAPER_BATCH_SIZE, PAPER_BATCHES, measure
from unknot.deep.data._inputs import Domain, Inputs
from unknot.deep.methods._base import Method
from unknot.deep.networks._network import Network

_MEASURED_ROWS = PAPER_BATCH_SIZE * PAPER_BATCHES
_MIN_GAIN_OVER_CHANCE = 0.05


def probabilities(
    network: Network,
    method: Method,
    inputs: Inputs,
    rows: Ints | None = None,
    *,
    is_source: bool = False,
) -> Floats:
    return method.probabilities(network.read(inputs, rows, is_source=is_source).double()).numpy()


@dataclass
class Probe:
    network: Network
    method: Method
    source: Domain
    target: Domain | None
    is_at_chance: bool | None = None
    """On the source, as of the latest row. None before the first."""

    def history_row(self) -> dict[str, float | None]:
        outputs, labels = self._answers(self.source, is_source=True)
        assert labels is not None
        self.is_at_chance = _is_at_chance(outputs, labels)
        if self.target is None:
            return measure(outputs, labels, None, None)
        return measure(outputs, labels, *self._answers(self.target, is_source=False))

    def _answers(self, domain: Domain, *, is_source: bool) -> tuple[Floats, Ints | None]:
        rows = domain.inputs.spread(_MEASURED_ROWS)
        outputs = probabilities(self.network, self.method, domain.inputs, rows, is_source=is_source)
        if not np.isfinite(outputs).all():
            message = "The weights are finite, but so large that the outputs overflow."
            raise FloatingPointError(message)
        return outputs, None if domain.labels is None else domain.labels[rows]


def _is_at_chance(outputs: Floats, labels: Ints) -> bool:
    """Judged by the mean recall, so that always naming the commonest class counts as a guess."""
    recalls = [np.mean(outputs[labels == c].argmax(1) == c) for c in np.unique(labels)]
    chance = 1 / len(recalls)
    return bool(np.mean(recalls) - chance < _MIN_GAIN_OVER_CHANCE * (1 - chance))

"""The bounds of Koç et al., followed through training."""

import numpy as np
import torch
from torch import Tensor

from unknot import bounds
from unknot._errors import InputError
from unknot._typing import Array, Floats, Ints

PAPER_BATCH_SIZE, PAPER_BATCHES = 64, 30
_FIGURES = (
    *("source_accuracy", "source_risk", "marginal_distance", "wrr"),
    *("target_accuracy", "target_risk", "label_distance", "label_entanglement", "oracle_bound"),
    "joint_minus_marginal",
)


class BoundMonitor:
    """Collects the outputs of your own training loop and evaluates the bounds on them.

    Parameters
    ----------
    from_logits : bool
        Whether `update` gets raw outputs, rather than probabilities.
    max_rows : int
        How many of each domain's latest rows to keep.

    Attributes
    ----------
    history : list of Diagnosis
        The result of every `compute` so far.
    """

    def __init__(self, *, from_logits: bool = True, max_rows: int = 2048) -> None:
        self.from_logits = from_logits
        self.max_rows = max_rows
        self.history: list[bounds.Diagnosis] = []
        self._kept: dict[str, Tensor] = {}

    def update(
        self,
        source_outputs: Tensor,
        source_labels: Tensor,
        target_outputs: Tensor,
        target_labels: Tensor | None = None,
    ) -> None:
        """Keep a batch, detached from its graph.

        Parameters
        ----------
        source_outputs, target_outputs : Tensor of shape (rows, classes)
            The network's outputs.
        source_labels, target_labels : Tensor
            Class indices. Pass the target's to every update, or to none.
        """
        batch = {"source": source_outputs, "labels": source_labels, "target": target_outputs}
        if target_labels is not None:
            batch["target_labels"] = target_labels
        if self._kept and self._kept.keys() != batch.keys():
            raise InputError("Pass target_labels to every update of an epoch, or to none.")
        for name, rows in batch.items():
            earlier = [self._kept[name]] if name in self._kept else []
            self._kept[name] = torch.cat([*earlier, rows.detach()])[-self.max_rows :]

    def compute(self) -> bounds.Diagnosis:
        """Diagnose the rows kept since the last call, with ``pool=False``, and forget them."""
        if not self._kept:
            raise InputError("The monitor is empty: call update before compute.")
        kept, self._kept = self._kept, {}
        source, target = (self._probabilities(kept[name]) for name in ("source", "target"))
        target_labels = kept["target_labels"].cpu().numpy() if "target_labels" in kept else None
        labels, classes = kept["labels"].cpu().numpy(), np.arange(source.shape[1])
        found = bounds.diagnose(source, labels, target, target_labels, classes, pool=False)
        self.history.append(found)
        return self.history[-1]

    def _probabilities(self, outputs: Tensor) -> Array:
        outputs = outputs.cpu().double()
        return (outputs.softmax(1) if self.from_logits else outputs).numpy()


def measure(
    source: Floats, labels: Ints, target: Floats | None, target_labels: Ints | None
) -> dict[str, float | None]:
    """A row of figures from probabilities, with None for those that the data cannot give.

    Distances are the paper's estimate: a mean over mini-batches.
    """
    one_hot = np.eye(source.shape[1])
    row: dict[str, float | None] = dict.fromkeys(_FIGURES)
    row["source_accuracy"], row["source_risk"] = _accuracy_and_risk(source, one_hot[labels])
    if target is None:
        return row
    truth = None if target_labels is None else one_hot[target_labels]
    # As posteriors, labels give the entanglement without the costly terms that a row leaves out.
    diagnosis = bounds.diagnose(
        source,
        labels,
        target,
        classes=np.arange(len(one_hot)),
        target_posteriors=truth,
        batch_size=PAPER_BATCH_SIZE,
        n_batches=PAPER_BATCHES,
    )
    row["marginal_distance"], row["wrr"] = diagnosis.marginal_distance, diagnosis.wrr
    if truth is not None and target_labels is not None:
        row["target_accuracy"], row["target_risk"] = _accuracy_and_risk(target, truth)
        variation = np.abs(diagnosis.source_proportions - truth.mean(0)).sum() / 2
        row["label_distance"] = float(diagnosis.diameter * variation)
        row["label_entanglement"] = diagnosis.estimated_entanglement
        row["oracle_bound"] = diagnosis.wrr + (diagnosis.estimated_entanglement or 0.0)
        row["joint_minus_marginal"] = bounds.joint_minus_marginal(
            source,
            labels,
            target,
            target_labels,
            np.arange(len(one_hot)),
            batch_size=PAPER_BATCH_SIZE,
            n_batches=PAPER_BATCHES,
        )
    return row


def _accuracy_and_risk(outputs: Floats, truth: Floats) -> tuple[float, float]:
    accuracy = np.mean(outputs.argmax(1) == truth.argmax(1))
    return float(accuracy), float(np.linalg.norm(outputs - truth, axis=1).mean())

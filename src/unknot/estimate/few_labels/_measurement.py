"""What a batch's own labels say, whether it has a few or all."""

import warnings
from dataclasses import replace
from typing import NamedTuple

from unknot._errors import SelectionWarning
from unknot._interval import Interval, fraction
from unknot._labels import MISSING
from unknot._typing import Array, Ints
from unknot.data._sampling import FEWEST_ROWS
from unknot.estimate._estimation import Estimation
from unknot.estimate.few_labels._entanglement import entanglement_from_labels
from unknot.estimate.few_labels._label_coverage import is_a_part_apart, part_by_part
from unknot.estimate.few_labels._label_weights import is_chosen_by_class
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import Picked
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import METRICS, Metrics


class Measurement(NamedTuple):
    metrics: Metrics
    proportions: list[Interval]
    labelled: Labelled
    reference: Reference
    batch: Batch

    def entanglement(self, loss: str = "euclidean") -> Interval:
        source, y = self.reference.batch, self.reference.y
        return entanglement_from_labels(
            source.outputs, y, self.batch.outputs, self.labelled, loss, source.weights
        )


def measure(
    estimation: Estimation,
    reference: Reference,
    batch: Batch,
    y: Ints,
    picked: Picked | None,
) -> Measurement | None:
    """None if there are no labels that can be used."""
    if picked is not None:
        picked.check(len(batch))
    if (has_label := y != MISSING).all():
        mass = batch.mass(y)
        labelled = Labelled.fully(mass, y)
        values = batch.predictions.values_by_labels(labelled.y, mass.shape[1])
        metrics = dict.fromkeys(METRICS) | {name: fraction(x) for name, x in values.items()}
        mix = [fraction(share, 0, 0) for share in mass.mean(axis=0)]
    elif not are_enough(has_label):
        return None
    else:
        posteriors = estimation.posteriors(batch)
        if is_chosen_by_class(posteriors, batch.decisions, y, picked):
            return None
        if picked is None and is_a_part_apart(batch, has_label):
            metrics, mix, labelled = part_by_part(estimation, batch, y)
            return Measurement(metrics, mix, labelled, reference, batch)
        labelled = Labelled.of(posteriors, batch.decisions, y, picked)
        metrics = labelled.metrics(batch.predictions, estimation.metrics)
        mix = labelled.proportions(estimation.proportions)
    return Measurement(metrics, mix, labelled, reference, batch)


def are_enough(has_label: Array) -> bool:
    """Whether the labels can measure anything. It warns of those that are passed over."""
    is_enough = bool(has_label.all() or has_label.sum() >= FEWEST_ROWS)
    if has_label.any() and not is_enough:
        message = f"Fewer than {FEWEST_ROWS} labels measure nothing, so they are not used."
        warnings.warn(message, SelectionWarning, stacklevel=4)
    return is_enough


def new_class_share(estimation: Estimation, measured: Measurement | None) -> Interval | None:
    """By the labels, if they hold a class that the reference lacks or leave no row unlabelled."""
    if measured and len(shares := measured.proportions) > measured.batch.n_classes:
        # One such label proves the class, whatever the sampling error of its share.
        return replace(shares[-1], low=max(shares[-1].low, 1 / len(measured.batch)))
    if measured and len(measured.labelled.y) == len(measured.batch):
        return fraction(0)
    return estimation.new_class_share

"""Accuracy and class proportions from a model's outputs alone, in one call each."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from unknot._checks import check_choice
from unknot._errors import AssumptionWarning
from unknot._interval import fraction
from unknot._typing import Array, Floats, Ints
from unknot.bounds._outputs import read_pair
from unknot.data._sampling import sample_rows
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate._estimation import Estimation
from unknot.estimate._proportions import (
    FEATURE_SHIFT,
    ON_OUTPUTS,
    Proportions,
    output_margin,
    proportions_within,
    recording_warnings,
    warn_of_assumption,
)
from unknot.estimate._published import NAMED_METHODS, published_estimates
from unknot.estimate._ranges import wilson
from unknot.evidence._evidence import Evidence
from unknot.learners._reference import SAMPLED_ROWS, Reference
from unknot.outcomes._batch import Batch


def accuracy_from_outputs(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    target_outputs: ArrayLike,
    classes: ArrayLike | None = None,
    method: str = "auto",
) -> AccuracyEstimate:
    """Estimate the target accuracy of a model known only by its class probabilities.

    `Monitor` gives the same figure, with six more metrics, and can use the features too.

    Parameters
    ----------
    source_outputs : array of shape (n_source, n_classes)
        Probabilities on rows that the model was not trained on.
    source_labels : array of shape (n_source,)
        Those rows' classes.
    target_outputs : array of shape (n_target, n_classes)
        Probabilities on the target.
    classes : array, optional
        The class of each column. By default the one that a frame's column is named after, or else
        the sorted labels.
    method : {"auto", "atc", "doc", "cot", "cbpe"}
        "auto" is `Monitor`'s estimate, and only its interval allows for shift. "atc" counts target
        rows above the confidence that matches the source's error rate (Garg et al., 2022). "doc"
        subtracts the fall in mean confidence (Guillory et al., 2021). "cot" transports the outputs
        onto the source's labels (Lu et al., 2023). "cbpe" is the mean confidence after isotonic
        calibration, which is NannyML's method.
    """
    check_choice("method", method, ("auto", *NAMED_METHODS))
    found, (source, target), (y, _) = read_pair(
        source_outputs, source_labels, target_outputs, None, classes, strict=True
    )
    return accuracy_by(method, estimation_from(source, y, target), found)


def accuracy_by(method: str, estimation: Estimation, classes: Array) -> AccuracyEstimate:
    reference, batch, guess = estimation.evidence.reference, estimation.batch, estimation.guess
    if method == "auto":
        return AccuracyEstimate.guessed(batch, guess, classes)
    value, step = (
        published_estimates(reference, batch)[method],
        1 / len(reference.y) + 1 / len(batch),
    )
    # The predictions of a class that the labels lack may all be right, or all be wrong.
    margins = np.add(wilson(value, value * (1 - value) * step, step), estimation.evidence.unchecked)
    return AccuracyEstimate.of(fraction(value, *margins), batch, guess.posteriors, method, classes)


def proportions_from_outputs(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    target_outputs: ArrayLike,
    classes: ArrayLike | None = None,
    method: str = "auto",
) -> Proportions:
    """Estimate the target's class mix from a model's class probabilities.

    Parameters
    ----------
    source_outputs, source_labels, target_outputs, classes : array
        As in `accuracy_from_outputs`.
    method : {"auto", "em", "em_plain", "bbse"}
        "auto" is `Monitor`'s estimate, whose intervals widen if no class mix explains the outputs.
        The others assume that one does.
    """
    check_choice("method", method, ("auto", *ON_OUTPUTS))
    found, outputs, (y, _) = read_pair(
        source_outputs, source_labels, target_outputs, None, classes, strict=True
    )

    def estimate() -> Proportions:
        estimation = estimation_from(outputs[0], y, outputs[1])
        shift, source_mix = estimation.shift, estimation.evidence.reference.proportions
        if method == "auto":
            if shift.kind == "feature":
                message = FEATURE_SHIFT + "The intervals are widened."
                warnings.warn(message, AssumptionWarning, stacklevel=2)
            return Proportions.of(found, estimation.proportions, method, source_mix, shift)
        if shift.kind == "feature":
            warn_of_assumption()
        # These estimators take no weights, so their samples are plain.
        rows = sample_rows(len(y), SAMPLED_ROWS, seed=0).rows
        source, labels = outputs[0][rows], y[rows]
        target = outputs[1][sample_rows(len(outputs[1]), 5 * SAMPLED_ROWS, seed=0).rows]
        values = ON_OUTPUTS[method](source, labels, target)
        margin = output_margin(ON_OUTPUTS[method], source, labels, values, len(target), seed=0)
        return proportions_within(found, values, margin, method, source_mix, shift)

    return recording_warnings(estimate)


def estimation_from(
    source: Floats, y: Ints, target: Floats, decisions: tuple[Ints, Ints] | None = None
) -> Estimation:
    before, after = decisions or (source.argmax(axis=1), target.argmax(axis=1))
    reference = Reference.sampling(Batch.of(source, before), y)[0]
    return Estimation(Evidence(reference, Batch.of(target, after).sample()[0], is_logged=True))

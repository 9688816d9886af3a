"""Accuracy and class proportions from a model's outputs alone, in one call each."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from unknot._checks import check_choice
from unknot._errors import AssumptionWarning
from unknot._typing import Array, Floats, Ints
from unknot.bounds._outputs import read_pair
from unknot.data._sampling import sample_rows
from unknot.estimate._accuracy_estimate import (
    AccuracyEstimate,
    lean,
    lean_to_reach,
    sampling_margin,
)
from unknot.estimate._proportions import (
    FEATURE_SHIFT,
    ON_OUTPUTS,
    Proportions,
    canonical_method,
    output_margin,
    proportions_within,
    recording_warnings,
    warn_of_assumption,
)
from unknot.estimate._published import NAMED_METHODS, published_estimates
from unknot.estimate.monitoring._assessment import Assessment
from unknot.estimate.monitoring._baseline import Baseline
from unknot.estimate.monitoring._batch import Batch
from unknot.learners._reference import SAMPLED_ROWS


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
    return from_outputs(source, y, target, found, method)


def from_outputs(
    source: Floats,
    y: Ints,
    target: Floats,
    classes: Array,
    method: str,
    decisions: tuple[Ints, Ints] | None = None,
) -> AccuracyEstimate:
    assessment = _assess(source, y, target, decisions)
    batch, signals = assessment.batch, published_estimates(assessment.baseline, assessment.batch)
    if method == "auto":
        return assessment.accuracy(classes, signals)
    posteriors, value = assessment.baseline.posteriors(batch), signals[method]
    log_odds = lean_to_reach(posteriors, batch.decisions, value, batch.weights)
    mass = lean(posteriors, batch.decisions, log_odds) * batch.weights[:, None]
    margin = sampling_margin(value, len(y), len(target))
    low, high = max(value - margin, 0.0), min(value + margin, 1.0)
    confusion = batch.predictions.confusion(mass / mass.sum())
    return AccuracyEstimate(value, low, high, method, classes, confusion, signals)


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
    method = canonical_method(method, ("auto", *ON_OUTPUTS))
    found, outputs, (y, _) = read_pair(
        source_outputs, source_labels, target_outputs, None, classes, strict=True
    )

    def estimate() -> Proportions:
        assessment = _assess(outputs[0], y, outputs[1])
        shift, source_mix = assessment.comparison.shift, assessment.baseline.proportions
        if method == "auto":
            if shift.kind == "feature":
                message = FEATURE_SHIFT + "The intervals are widened."
                warnings.warn(message, AssumptionWarning, stacklevel=2)
            return Proportions.of(found, assessment.proportions, method, source_mix, shift)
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


def _assess(
    source: Floats, y: Ints, target: Floats, decisions: tuple[Ints, Ints] | None = None
) -> Assessment:
    positive = 1 if source.shape[1] == 2 else None
    before, after = decisions or (source.argmax(axis=1), target.argmax(axis=1))
    known, unknown = Batch.of(source, before, positive), Batch.of(target, after, positive)
    return Assessment.of(Baseline.learn(known, y)[0], unknown.sample()[0], np.empty(0))

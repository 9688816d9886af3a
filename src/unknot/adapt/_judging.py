"""Estimate any classifier's target accuracy from its agreement with the analysis's judge."""

from typing import NamedTuple

import numpy as np

from unknot._typing import Array, Floats, Ints
from unknot.adapt._accuracy_estimate import (
    AccuracyEstimate,
    agreement,
    lean,
    lean_to_reach,
    sampling_margin,
)
from unknot.adapt._calibration import Calibrated
from unknot.adapt._feature_shift import FeatureShiftModel

_SIGNALS = ("as is", "realigned", "as is, smoothed", "realigned, smoothed")
# Under feature shift the guesses can all be wrong together. These widen the interval for that.
_BASE_MARGIN, _MARGIN_PER_DOUBT = 0.04, 0.12


class Evidence(NamedTuple):
    """Guesses of the labels of some target rows."""

    pooled: Floats
    guesses: Floats | None
    """Under feature shift, the separate guesses."""


def gather(judge: Calibrated | FeatureShiftModel, X: Floats) -> Evidence:
    if isinstance(judge, Calibrated):
        return Evidence(judge.proba(X), None)
    guesses = judge.guesses(judge.consult(X))
    return Evidence(judge.pool(guesses), guesses)


def source_lean(judged: Floats, predicted: Ints, y: Ints, weights: Floats) -> float:
    """How much agreement with the judge understates this classifier's accuracy on the source.

    A mean of many votes is too timid, and a classifier may know what the judge does not.
    """
    right = np.sum(weights * (predicted == y)) / weights.mean()
    return lean_to_reach(judged, predicted, (right + 0.5) / (len(y) + 1), weights)


def judge_accuracy(
    evidence: Evidence, predicted: Ints, log_odds: float, classes: Array, n_source: int
) -> AccuracyEstimate:
    if evidence.guesses is None:
        posteriors = lean(evidence.pooled, predicted, log_odds)
        value = agreement(posteriors, predicted)
        margin = sampling_margin(value, n_source, len(predicted))
        signals = {"calibrated for the new class mix": value}
        return AccuracyEstimate.of(posteriors, predicted, margin, "auto", classes, signals)

    posteriors = lean(evidence.pooled, predicted, LEAN * log_odds)
    value = agreement(posteriors, predicted)
    signals = {
        name: agreement(lean(guess, predicted, LEAN * log_odds), predicted)
        for name, guess in zip(_SIGNALS, evidence.guesses, strict=True)
    }
    doubt = 1 - evidence.pooled.max(axis=1).mean()
    margin = np.hypot(
        _BASE_MARGIN + _MARGIN_PER_DOUBT * doubt + np.ptp(list(signals.values())) / 2,
        sampling_margin(value, n_source, len(predicted)),
    )
    return AccuracyEstimate.of(posteriors, predicted, float(margin), "auto", classes, signals)


LEAN = 0.0

"""Name the cause of a feature shift, from the binned features that a monitor keeps."""

from dataclasses import replace

import numpy as np

from unknot._typing import Floats, Ints, totals
from unknot.estimate.monitoring._assessment import Assessment
from unknot.estimate.monitoring._watched import Watched
from unknot.shift._shift import LEVEL, Shift
from unknot.shift.population._bins import MISSING_BIN, N_BINS, Bins

_SLIGHT, _MOST, _WHOLLY = 0.1, 0.5, 0.95


def with_cause(assessment: Assessment, watched: Watched | None) -> Shift:
    """It stays "unclear" without features, and wherever the signs disagree.

    The measurement has changed if columns broke while the others stayed as they were. The
    population has if the rows lie within the source's ranges, and reweighting gives their outputs.
    """
    comparison, shift = assessment.comparison, assessment.comparison.shift
    if assessment.is_reversed or assessment.unpaired:
        # Symmetric scores look the same when reversed, so the tests alone may find nothing.
        return replace(shift, kind="feature", label_p_value=None, cause="measurement")
    if shift.kind != "feature" or watched is None or not comparison.features:
        return shift
    sides = assessment.baseline.batch, assessment.batch
    broken, unseen = [], []
    for j in comparison.columns:
        before, after = (_shares(side.bins[:, j], side.weights) for side in sides)
        unseen.append(after[before == 0].sum())
        broken.append(_is_broken(watched.bins[j], before, after))
    distances = np.array([feature.distance(LEVEL) for feature in comparison.features])
    if any(broken):
        others = distances[np.logical_not(broken)]
        return shift if np.any(others > _SLIGHT) else replace(shift, cause="measurement")
    is_population = max(unseen) < _SLIGHT and distances.any() and not assessment.guess.unexplained
    return replace(shift, cause="population") if is_population else shift


def _shares(bins: Ints, weights: Floats) -> Floats:
    return totals(bins, weights / weights.sum(), N_BINS)


def _is_broken(bins: Bins, before: Floats, after: Floats) -> bool:
    """Whether cells went missing, or are crammed into one bin, as after a change of unit."""
    if after[MISSING_BIN] - 2 * before[MISSING_BIN] > _SLIGHT:
        return True
    fullest = after.argmax()
    return bool(after[fullest] > _WHOLLY and before[fullest] < (_MOST if bins.are_edges else LEVEL))

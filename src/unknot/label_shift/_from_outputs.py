"""The class mix, from a classifier's outputs."""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.data._problem import RARE
from unknot.label_shift._em import most_likely_mix
from unknot.label_shift._simplex_fit import closest_mixture
from unknot.outcomes._calibration import Calibration


def mix_of(y: Ints, n_classes: int) -> Floats:
    return np.bincount(y, minlength=n_classes) / len(y)


def em_mix(source: Floats, y: Ints, target: Floats, calibrate: bool = True) -> Floats:
    posteriors = Calibration.fit([source], y).apply([target]) if calibrate else target
    return most_likely_mix(posteriors, mix_of(y, source.shape[1]), y, prior_rows=0)


def black_box_mix(source: Floats, y: Ints, target: Floats, weights: Floats | None = None) -> Floats:
    """The mix under which the source's confusion matrix gives the target's predicted classes."""
    n_classes = source.shape[1]
    cells = np.bincount(source.argmax(axis=1) * n_classes + y, weights, n_classes**2)
    mix = cells.reshape(n_classes, n_classes).sum(axis=0) / cells.sum()
    # A rare class keeps its share, since a few rows say nothing of how it is confused.
    if not len(present := np.flatnonzero(np.bincount(y) >= RARE)):
        return mix
    confusion = cells.reshape(n_classes, n_classes)[:, present]
    mix[present] = mix[present].sum() * closest_mixture(
        confusion / confusion.sum(axis=0),
        mix_of(target.argmax(axis=1), n_classes),
        mix[present] / mix[present].sum(),
    )
    return mix

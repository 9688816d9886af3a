"""Four published estimates of accuracy from outputs, to compare with."""

import numpy as np
from sklearn.isotonic import IsotonicRegression

from unknot._typing import Floats, normalised
from unknot.data._sampling import sample_rows
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._calibration import Calibration
from unknot.outcomes._tilting import agreement
from unknot.transport import solve

NAMED_METHODS = ("atc", "doc", "cot", "cbpe")
_TRANSPORTED_ROWS = 2_000


def published_estimates(reference: Reference, batch: Batch) -> dict[str, float]:
    """For a model that decides for its most likely class."""
    own = reference.batch
    accuracy = np.average(own.decisions == reference.y, weights=own.weights)
    calibration = Calibration.fit([own.outputs], reference.y, own.weights)
    known, unknown = (calibration.apply([rows.outputs]) for rows in (own, batch))
    before, after = (agreement(rows.outputs, rows.decisions, rows.weights) for rows in (own, batch))
    return {
        "atc": _above_threshold(known, own, float(accuracy), unknown, batch),
        "doc": float(np.clip(accuracy - before + after, 0, 1)),
        "cot": _transported_confidence(unknown, batch.weights, reference.proportions),
        "cbpe": agreement(_isotonic(reference, batch), batch.decisions, batch.weights),
    }


def _above_threshold(
    known: Floats, source: Batch, accuracy: float, unknown: Floats, target: Batch
) -> float:
    """Rows that tie with the threshold count in the same proportion as they do in the source."""
    before, after = (
        chances[np.arange(len(rows)), rows.decisions].round(9)  # Or rounding errors break ties.
        for chances, rows in ((known, source), (unknown, target))
    )
    level = np.quantile(before, 1 - accuracy, method="inverted_cdf", weights=source.weights)
    (above, tied), (now_above, now_tied) = (
        np.average([confidence > level, confidence == level], axis=1, weights=rows.weights)
        for confidence, rows in ((before, source), (after, target))
    )
    return float(now_above + np.clip((accuracy - above) / tied, 0, 1) * now_tied)


def _transported_confidence(posteriors: Floats, weights: Floats, mix: Floats) -> float:
    """The most that the outputs can agree with labels whose mix is ``mix``."""
    rows = sample_rows(len(posteriors), _TRANSPORTED_ROWS, seed=0).rows
    shares = weights[rows] / weights[rows].sum()
    return 1 - solve(posteriors[rows], np.eye(len(mix)), shares, mix, lambda p, e: 1 - p @ e.T).cost


def _isotonic(reference: Reference, batch: Batch) -> Floats:
    """Each class against the rest, and then normalised."""
    own = reference.batch
    columns = [
        IsotonicRegression(out_of_bounds="clip")
        .fit(own.outputs[:, c], reference.y == c, own.weights)
        .predict(batch.outputs[:, c])
        for c in range(batch.n_classes)
    ]
    return normalised(np.column_stack(columns))

"""Calibration transfer: map another instrument's readings onto the source's."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unknot._typing import Floats
from unknot.data._matrix import Matrix
from unknot.evidence._shift import LEVEL
from unknot.learners._embedding import winsorised
from unknot.learners._regressor import RegressionFit
from unknot.learners._support import Support
from unknot.outcomes._batch import Batch
from unknot.remedies._adapted import Adapted, Mean
from unknot.remedies._case import Case
from unknot.remedies._repair import Repair, Rescaling

TRANSFERS = {
    "half standardising": "Averages the predictions with and without standardising.",
    "standardising": "Moves each reading to the source's mean and spread.",
}
"""From the more cautious to the bolder."""
_LARGEST_GAIN = 10.0


class Transfer(NamedTuple):
    name: str
    model: Any
    batch: Batch
    """The case's batch, with this model's predictions."""
    numbers: dict[str, float]
    """What the policy judges it by."""


def disagreement(fit: RegressionFit, X: Matrix) -> float:
    """How far the linear member strays from the trees, as a logarithm. It is 0 on the source."""
    if "trees" not in fit.votes:
        return 0.0
    now = fit.blend.only("trees", "linear").votes(X, None)
    gaps = [np.abs(votes["linear"] - votes["trees"]).mean() for votes in (fit.votes, now)]
    least = 1e-6 * fit.blend.amounts.spread
    return max(float(np.log((gaps[1] + least) / (gaps[0] + least))), 0.0)


def transfers(case: Case, support: Support, error: float) -> list[Transfer]:
    """Each of `TRANSFERS`, or none without continuous readings. ``error`` is the MAE to expect."""
    fit, problem, evidence = case.fit, case.problem, case.evidence
    watched, before = evidence.reference.watched, evidence.batch
    assert isinstance(fit, RegressionFit)
    assert watched is not None
    columns = np.flatnonzero(case.is_reading & ~np.isnan(problem.X_target.dense).all(axis=0))
    if not len(columns):
        return []
    centre, spread = _moments(problem.X.dense[:, columns], problem.weights)
    now, spread_now = _moments(problem.X_target.dense[:, columns], problem.target_weights)
    gains = np.divide(spread, spread_now, np.ones(len(columns)), where=spread * spread_now > 0)
    gains = gains.clip(1 / _LARGEST_GAIN, _LARGEST_GAIN)
    maps = map(Rescaling, gains.tolist(), (centre - gains * now).tolist())
    repair = Repair(dict(zip(columns.tolist(), maps, strict=True)), columns=fit.blend.own_columns)
    X, rows = repair.apply(problem.X_target, problem.target_rows)
    model, change = Adapted(fit.model, repair), fit.model.predict(X, rows) - before.amounts

    bins, values = watched.binned(problem.columns.features, X.dense)
    is_count = np.array([not watched.bins[j].are_edges for j in evidence.columns])
    numbers = {
        "outputs_shifted": np.sqrt(evidence.outputs.distance(LEVEL)),
        # Selecting rows narrows a column, and moves categories too. An instrument does neither.
        "narrowest": np.log(gains).max(),
        "others_moved": np.sqrt(evidence.moves[is_count].max(initial=0)),
        "remoteness_left": max(np.log(support.distance(values, evidence.columns)), 0),
        "disagreement_left": disagreement(fit, X),
    }
    size = np.average(np.abs(change), weights=before.weights) / error
    return [
        Transfer(
            name,
            own,
            replace(before, predicted=before.amounts + share * change, bins=bins),
            numbers | {"change": share * size, "log_change": np.log1p(size), "left": 1 - share},
        )
        for name, own, share in zip(
            TRANSFERS, (Mean([fit.model, model], [1, 1]), model), (0.5, 1), strict=True
        )
    ]


def _moments(readings: Floats, weights: Floats) -> tuple[Floats, Floats]:
    known = np.ma.masked_invalid(winsorised(readings))
    mean = np.ma.average(known, axis=0, weights=weights)
    variance = np.ma.average((known - mean) ** 2, axis=0, weights=weights)
    return np.ma.filled(mean, 0), np.sqrt(np.ma.filled(variance, 0))

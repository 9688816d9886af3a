"""What a monitor refuses, or warns of, in the rows that it is given."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from unknot._errors import DataWarning, InputError, RareClassWarning
from unknot._labels import describe
from unknot._typing import Array, Ints
from unknot.data._containers import count_rows
from unknot.data._sampling import FEWEST_ROWS
from unknot.estimate._alerts import Rule
from unknot.evidence._evidence import Evidence
from unknot.monitor._history import History, Period, Record
from unknot.outcomes._batch import Batch


def warn_of_the_feed(evidence: Evidence) -> None:
    if evidence.feed.is_reversed:
        message = (
            "The scores follow the features the opposite way from the reference's. Check that "
            "they are logged for the same class. The estimates take them to be reversed."
        )
    elif evidence.feed.unpaired and not np.ptp(evidence.batch.outputs, axis=0).any():
        message = "Every row has the same score. Check that the model runs, and how it is logged."
    elif evidence.feed.unpaired:
        message = (
            f"About {evidence.feed.unpaired:.0%} of the scores no longer follow their rows' "
            "features. Check how the two are joined, and that the model is the same. The estimates "
            "take those scores to say nothing."
        )
    else:
        return
    warnings.warn(message, DataWarning, stacklevel=4)


def check_length(X: Any, n_rows: int) -> Any:
    if count_rows(X) != n_rows:
        raise InputError(f"X has {count_rows(X):,} rows, but outputs has {n_rows:,}.")
    return X


def check_rate(false_alarms: Any) -> float:
    if not (isinstance(false_alarms, Real) and 0 < float(false_alarms) < 1):
        raise InputError(
            f"The rate of false alarms is {false_alarms!r}, but must lie between 0 and 1. "
            "0.001 allows one in 1,000 periods."
        )
    return float(false_alarms)


def warn_of_a_loss(history: History, period: Period, record: Record) -> None:
    if (at := history.index(period)) is not None and any(record.rows[0] < history.rows[at, 0]):
        message = (
            f"{period.name} was observed with more rows or labels than it has now, and those are "
            "forgotten. Give a period whole, with every label that it has so far."
        )
        warnings.warn(message, DataWarning, stacklevel=4)


def check_reference(classes: Array, y: Ints, rules: list[Rule], batch: Batch) -> None:
    for rule in rules:
        if rule.metric in ("roc_auc", "average_precision") and not batch.has_scores:
            raise InputError(f"The alert {rule.text!r} needs scores, but the outputs are classes.")
    if len(rare := classes[np.bincount(y, minlength=len(classes)) < FEWEST_ROWS]):
        message = (
            f"The reference has fewer than {FEWEST_ROWS} rows of {describe(rare.tolist())}, "
            "so the estimates say little of them."
        )
        warnings.warn(message, RareClassWarning, stacklevel=3)

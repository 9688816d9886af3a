"""The policy, and the metrics and ranges that it gives, with a few labels or none."""

from unknot.estimate._alerts import Alert, Incident, parse_rules
from unknot.estimate._explanation import Attribution, Effect, Segment
from unknot.estimate.few_labels._label_weights import is_even
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import Picked
from unknot.outcomes._metrics import METRICS

__all__ = [
    "METRICS",
    "Alert",
    "Attribution",
    "Effect",
    "Incident",
    "Labelled",
    "Picked",
    "Segment",
    "is_even",
    "parse_rules",
]

"""The policy, and the metrics and ranges that it gives, with a few labels or none."""

from unknot.estimate._alerts import Alert, Incident, parse_rules
from unknot.estimate._doubts import LEVEL, Doubts, Triage
from unknot.estimate._explanation import Attribution, Effect, Segment
from unknot.estimate._novelty import judged_new
from unknot.estimate.few_labels._label_weights import is_even
from unknot.estimate.few_labels._labelled import Labelled
from unknot.estimate.few_labels._picking import Picked
from unknot.outcomes._metrics import METRICS

__all__ = [
    "LEVEL",
    "METRICS",
    "Alert",
    "Attribution",
    "Doubts",
    "Effect",
    "Incident",
    "Labelled",
    "Picked",
    "Segment",
    "Triage",
    "is_even",
    "judged_new",
    "parse_rules",
]
